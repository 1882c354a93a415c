"""An owner's primary rows, to copy them out and in. Everything else derives from these."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from turnkeeper.store.database import Row
from turnkeeper.store.owners import Tx


class Table(NamedTuple):
    name: str
    columns: Sequence[str]
    """All of them in order, after the owner."""
    key: int
    """How many of the first columns order its rows."""


_PAGE = 200


def rows(tx: Tx, table: Table) -> Iterator[Row]:
    columns = table.columns
    key = ", ".join(columns[: table.key])
    sql = f"SELECT {', '.join(columns)} FROM {table.name} WHERE owner = ? AND {{}} ORDER BY {key} LIMIT {_PAGE}"
    page = tx.read(sql.format("TRUE"))
    while page:
        yield from page
        page = tx.read(sql.format(f"({key}) > ({', '.join('?' * table.key)})"), *page[-1][: table.key])


def add(tx: Tx, table: Table, new: Sequence[Row]) -> None:
    if table.name in ("tk_turns", "tk_erased"):
        # These outlast an erased user, and whoever restores that user wants their turns back.
        tx.write("DELETE FROM tk_erased WHERE owner = ? AND turn IN [?]", [row[0] for row in new])
    tx.insert(table.name, new)
    # PostgreSQL's writes are held back until the next read.
    tx.session.read("SELECT 1")
