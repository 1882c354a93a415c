"""Records which master key encrypts the database, and encrypts the rows that were stored without one."""

from collections.abc import Callable
from typing import NamedTuple

from turnkeeper.store.admin import archive
from turnkeeper.store.database import RawTransaction
from turnkeeper.store.transaction import Tx

# Each column that holds content, as (table, column, the primary key after `owner`).
_SEALED = (
    ("tk_events", "body", "position"),
    ("tk_conversations", "state", "id"),
    ("tk_conversations", "overview", "id"),
    ("tk_conversations", "labels", "id"),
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
    """The database's encryption setting. `lock` is "share" or "lock", to lock its row in that mode.

    Creating an owner takes the shared lock, so that no owner is created under a master key that is being replaced.
    """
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
    """Encrypt the existing content of an owner who has just been given a data key."""
    for name, column, key in _SEALED:
        table = archive.Table(name, [*key.split(", "), column], key.count(",") + 1)
        where = " AND ".join(f"{part} = ?" for part in table.columns[:-1])
        for *key_values, content in archive.rows(tx, table):
            if content is not None:
                tx.update(name, where, *key_values, **{column: tx.seal(content)})
