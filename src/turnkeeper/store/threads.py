"""Finds replies by what they say, for clients that send a transcript and name no conversation."""

from turnkeeper.store.owners import Tx

_MOST = 16


def add(tx: Tx, position: int, digest: int) -> None:
    tx.write("INSERT INTO tk_replies VALUES (?, ?, ?) ON CONFLICT DO NOTHING", digest, position)


def saying(tx: Tx, digest: int) -> list[tuple[int, int]]:
    """(position, conversation) of the newest replies with this digest."""
    return tx.read(
        "SELECT r.position, e.conversation FROM tk_replies r CROSS JOIN tk_events e WHERE r.owner = ? AND r.digest = ? "
        "AND e.owner = r.owner AND e.position = r.position ORDER BY r.position DESC LIMIT ?",
        *(digest, _MOST),
    )
