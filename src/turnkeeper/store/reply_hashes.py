"""Finds replies by what they say, for clients that send a transcript and name no conversation."""

from collections.abc import Iterable

from turnkeeper.store.transaction import Tx

_MOST = 16


def add(tx: Tx, position: int, digest: int) -> None:
    tx.write("INSERT INTO tk_replies VALUES (?, ?, ?) ON CONFLICT DO NOTHING", digest, position)


def find(tx: Tx, digest: int) -> list[tuple[int, int]]:
    """(position, conversation) of the newest replies with this digest."""
    return tx.read(
        "SELECT r.position, e.conversation FROM tk_replies r CROSS JOIN tk_events e WHERE r.owner = ? AND r.digest = ? "
        "AND e.owner = r.owner AND e.position = r.position ORDER BY r.position DESC LIMIT ?",
        *(digest, _MOST),
    )


def in_use(tx: Tx) -> bool:
    return bool(tx.read("SELECT 1 FROM tk_replies WHERE owner = ? LIMIT 1"))


def add_erased(tx: Tx, digests: Iterable[int]) -> None:
    """Record the hashes of erased messages, so that a transcript cannot add them again.

    They are stored at position 0, which no event has.
    """
    for digest in set(digests):
        add(tx, 0, digest)


def erased(tx: Tx, digests: list[int]) -> set[int]:
    sql = "SELECT digest FROM tk_replies WHERE owner = ? AND digest IN [?] AND position = 0"
    return {digest for (digest,) in tx.read(sql, digests)} if digests else set()
