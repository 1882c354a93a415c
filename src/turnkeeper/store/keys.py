"""Stores the server's API keys. Only a hash of each is kept."""

from turnkeeper.store.database import RawTransaction, Row

_SELECT = "SELECT id, tenant, name, org, created, expires FROM tk_keys"


def add(raw: RawTransaction, digest: bytes, owner: bytes | None, row: Row, now: int) -> None:
    raw.write("DELETE FROM tk_keys WHERE expires < ?", now)
    raw.insert("tk_keys", [(digest, owner, *row)])


def find(raw: RawTransaction, digest: bytes, now: int) -> list[Row]:
    return raw.read(f"{_SELECT} WHERE digest = ? AND coalesce(expires > ?, TRUE)", digest, now)


def listed(raw: RawTransaction, now: int) -> list[Row]:
    return raw.read(f"{_SELECT} WHERE coalesce(expires > ?, TRUE) ORDER BY created, id", now)


def revoke(raw: RawTransaction, identity: str) -> bool:
    return bool(raw.read("DELETE FROM tk_keys WHERE id = ? RETURNING 1", identity))
