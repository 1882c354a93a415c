"""Users' roles in projects and orgs, and the author of each shared memory."""

from turnkeeper.store.database import RawTransaction
from turnkeeper.store.owners import Identity
from turnkeeper.store.transaction import Tx


def grants(tx: Tx) -> list[tuple[str, str, str]]:
    """(scope, name, role) of each role that the user was granted."""
    return sorted(tx.read("SELECT scope, name, role FROM tk_grants WHERE owner = ?")) if tx.owner.has_grants else []


def grant(tx: Tx, scope: str, name: str, role: str | None) -> None:
    tx.write("DELETE FROM tk_grants WHERE owner = ? AND scope = ? AND name = ?", scope, name)
    tx.insert("tk_grants", [(scope, name, role)] if role else [])
    tx.owner.has_grants = 1


def record_author(tx: Tx, author: Identity) -> None:
    """Record `author` as the writer of every event that this transaction has logged."""
    tx.insert("tk_authors", [(at, author.key) for at in range(tx.committed + 1, tx.owner.position + 1)])


def written_to(raw: RawTransaction, author: Identity) -> list[Identity]:
    sql = "SELECT owner, tenant, name FROM tk_owners WHERE owner IN (SELECT owner FROM tk_authors WHERE author = ?)"
    return [Identity(*row) for row in raw.read(sql, author.key)]


def remove_author(tx: Tx, author: Identity) -> list[int]:
    """Delete the record of what `author` wrote here, and return the positions of those events."""
    sql = "DELETE FROM tk_authors WHERE owner = ? AND author = ? RETURNING position"
    return [position for (position,) in tx.read(sql, author.key)]


def any_has_author(tx: Tx, positions: list[int]) -> bool:
    return bool(tx.read("SELECT 1 FROM tk_authors WHERE owner = ? AND position IN [?] LIMIT 1", positions))
