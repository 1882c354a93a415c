"""Reads and writes the rows that an export holds. An owner's other rows are rebuilt from these."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from turnkeeper.store.database import Row
from turnkeeper.store.transaction import Tx


class Table(NamedTuple):
    name: str
    columns: Sequence[str]
    """Its columns in order, without `owner`."""
    key: int
    """How many of the first columns order its rows."""


_PAGE = 200
# By the kind of record in an export: its table, and how many columns order it.
_TABLES = {
    "conversation": ("tk_conversations", 1),
    "event": ("tk_events", 1),
    "branch": ("tk_branches", 2),
    "abandoned": ("tk_abandoned", 1),
    "anchor": ("tk_anchors", 4),
    "turn": ("tk_turns", 1),
    "erased_turn": ("tk_erased", 1),
    "secret": ("tk_secrets", 2),
    "reply": ("tk_replies", 2),
    "grant": ("tk_grants", 2),
    "usage": ("tk_usage", 3),
    "author": ("tk_authors", 1),
}


def table_of(record: str, columns: Sequence[str]) -> Table:
    name, key = _TABLES[record]
    return Table(name, columns, key)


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
        # The ids of erased turns outlast their user. Left in place, they would clash with the restored turns.
        tx.write("DELETE FROM tk_erased WHERE owner = ? AND turn IN [?]", [row[0] for row in new])
    tx.insert(table.name, new)
    # PostgreSQL's writes are buffered until the next read, so read now to send this batch.
    tx.raw.read("SELECT 1")
