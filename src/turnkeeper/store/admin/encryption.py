"""Which master key a database is under, and the columns that hold content."""

from collections.abc import Callable
from typing import NamedTuple

from turnkeeper.store.admin import archive
from turnkeeper.store.database import RawTransaction
from turnkeeper.store.transaction import Tx

# The table, the column, and the rest of the primary key.
_SEALED = (
    ("tk_events", "body", "position"),
    ("tk_conversations", "state", "id"),
    ("tk_conversations", "overview", "id"),
    ("tk_notes", "body", "conversation, position, number"),
    ("tk_chunks", "body", "turn, start"),
    ("tk_segments", "body", "position"),
    ("tk_vectors", "body", "space, position"),
)
_PAGE = 200


class Setting(NamedTuple):
    salt: bytes | None
    master: bytes | None
    complete: int
    """Whether every owner is encrypted."""


def setting(raw: RawTransaction, lock: str = "") -> Setting:
    """Whoever makes an owner holds a `share` of it, so that none is made under a key that is being replaced."""
    return Setting(*raw.read(f"SELECT salt, master, complete FROM tk_encryption {lock and f'{{{lock}}}'}")[0])


def set_setting(raw: RawTransaction, new: Setting) -> None:
    raw.write("UPDATE tk_encryption SET salt = ?, master = ?, complete = ?", *new)


def has_owners(raw: RawTransaction) -> bool:
    return bool(raw.read("SELECT 1 FROM tk_owners LIMIT 1"))


def rewrap(raw: RawTransaction, change: Callable[[bytes, bytes], bytes]) -> None:
    after = b""
    sql = "SELECT owner, secret FROM tk_owners WHERE owner > ? ORDER BY owner LIMIT ? {lock}"
    while page := raw.read(sql, after, _PAGE):
        for after, secret in page:
            raw.write("UPDATE tk_owners SET secret = ? WHERE owner = ?", change(after, secret), after)


def seal_everything(tx: Tx) -> None:
    """For an owner who has just been given a cipher."""
    for name, column, key in _SEALED:
        table = archive.Table(name, [*key.split(", "), column], key.count(",") + 1)
        where = " AND ".join(f"{part} = ?" for part in table.columns[:-1])
        for *at, content in archive.rows(tx, table):
            if content is not None:
                tx.update(name, where, *at, **{column: tx.seal(content)})
