"""The server's keys. Only a hash of each is stored."""

from turnkeeper.store.database import Row, Session

_SELECT = "SELECT id, tenant, name, org, created, expires FROM tk_keys"


def add(session: Session, digest: bytes, owner: bytes | None, row: Row, now: int) -> None:
    session.write("DELETE FROM tk_keys WHERE expires < ?", now)
    session.insert("tk_keys", [(digest, owner, *row)])


def find(session: Session, digest: bytes, now: int) -> list[Row]:
    return session.read(f"{_SELECT} WHERE digest = ? AND coalesce(expires > ?, TRUE)", digest, now)


def listed(session: Session, now: int) -> list[Row]:
    return session.read(f"{_SELECT} WHERE coalesce(expires > ?, TRUE) ORDER BY created, id", now)


def revoke(session: Session, identity: str) -> bool:
    return bool(session.read("DELETE FROM tk_keys WHERE id = ? RETURNING 1", identity))
