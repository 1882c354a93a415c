"""The search index as it is stored: segments of postings, embeddings, and the messages that are off every branch."""

import secrets
from collections.abc import Sequence

from turnkeeper.store.database import RawTransaction
from turnkeeper.store.transaction import Tx


def segments(tx: Tx, first: int = 0, last: int = 2**62) -> list[tuple[int, bytes]]:
    """(position of its last message, content) of each segment that ends between these positions, oldest first."""
    sql = "SELECT position, body FROM tk_segments WHERE owner = ? AND position >= ? AND position <= ? ORDER BY position"
    return [(position, tx.unseal(body)) for position, body in tx.read(sql, first, last)]


def sizes(tx: Tx) -> list[tuple[int, int]]:
    """(position, number of messages) of each segment, oldest first."""
    return tx.read("SELECT position, size FROM tk_segments WHERE owner = ? ORDER BY position")


def put_segment(tx: Tx, first: int, last: int, size: int, content: bytes) -> None:
    """Store one segment in place of the segments that end from `first` to `last`."""
    tx.write("DELETE FROM tk_segments WHERE owner = ? AND position >= ? AND position <= ?", first, last)
    tx.insert("tk_segments", [(last, size, tx.seal(content))] if size else [])


def abandoned(tx: Tx) -> list[int]:
    return [position for (position,) in tx.read("SELECT position FROM tk_abandoned WHERE owner = ?")]


def abandon(tx: Tx, left: Sequence[int], returned: Sequence[int]) -> None:
    if left or returned:
        tx.write("DELETE FROM tk_abandoned WHERE owner = ? AND position IN [?]", [*left, *returned])
        tx.insert("tk_abandoned", [(position,) for position in left])
        tx.owner.branches_version = secrets.randbits(62)


def invalidate_caches(tx: Tx) -> None:
    """Tell every worker that what it has cached of this owner is out of date."""
    tx.owner.index_version = secrets.randbits(62)


def clear(tx: Tx, keeping: int | None) -> None:
    """Delete the index's segments.

    Embeddings cost money to make again, so they stay. If `keeping` names a model, only that model's stay.
    """
    tx.write("DELETE FROM tk_segments WHERE owner = ?")
    if keeping is not None:
        tx.write("DELETE FROM tk_vectors WHERE owner = ? AND space <> ?", keeping)
    invalidate_caches(tx)


def vectors(tx: Tx, space: int, after: int, limit: int) -> list[tuple[int, int, bytes]]:
    sql = "SELECT position, memory, body FROM tk_vectors WHERE owner = ? AND space = ? AND position > ?"
    rows = tx.read(f"{sql} ORDER BY position LIMIT ?", space, after, limit)
    return [(position, memory, tx.unseal(body)) for position, memory, body in rows]


def embedded(tx: Tx, space: int) -> int:
    """The position up to which this model has embedded the log."""
    sql = "SELECT position FROM tk_vectors WHERE owner = ? AND space = ? ORDER BY position DESC LIMIT 1"
    return next((position for (position,) in tx.read(sql, space)), 0)


def add_vectors(tx: Tx, space: int, rows: Sequence[tuple[int, bool, bytes]]) -> None:
    tx.insert("tk_vectors", [(space, position, int(memory), tx.seal(body)) for position, memory, body in rows])


def empty_vectors(tx: Tx, positions: Sequence[int]) -> None:
    tx.update("tk_vectors", "position IN [?]", list(positions), body=tx.seal(b""))


def embedders(raw: RawTransaction, name: str) -> list[tuple[int, bytes]]:
    return raw.read("SELECT space, probe FROM tk_embedders WHERE name = ? ORDER BY space", name)


def add_embedder(raw: RawTransaction, name: str, probe: bytes) -> None:
    """If two workers add an embedder at once, one insert is ignored. That worker then finds the other's row."""
    sql = "INSERT INTO tk_embedders SELECT coalesce(max(space), 0) + 1, ?, ? FROM tk_embedders WHERE TRUE"
    raw.write(f"{sql} ON CONFLICT DO NOTHING", name, probe)
