"""Keyed hashes of the secrets in a user's messages, by which a repeat of one is known."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from turnkeeper.domain.cache import OwnerCache
from turnkeeper.store import search
from turnkeeper.store.transaction import Tx

_WHERE_TYPED = (
    "SELECT s.word, e.conversation FROM tk_secrets s CROSS JOIN tk_events e WHERE s.owner = ? AND e.owner = s.owner "
    "AND e.position = s.position UNION SELECT s.word, b.conversation FROM tk_secrets s CROSS JOIN tk_branches b "
    "WHERE s.owner = ? AND b.owner = s.owner AND b.position = s.position"
)


class Known(NamedTuple):
    everywhere: frozenset[int]
    by_conversation: Mapping[int | None, set[int]]
    """Those that were typed in it, or that it has from the conversation that it was forked from."""


_known: OwnerCache[tuple[object, Known]] = OwnerCache(500_000)


def known(tx: Tx) -> Known:
    version = tx.hash_key, tx.owner.index_version
    if (cached := _known.get(tx.identity.key, None)) and cached[0] == version:
        return cached[1]
    rows = tx.read(_WHERE_TYPED, tx.identity.key)
    found = Known(frozenset(word for word, _ in rows), by_conversation := dict[int | None, set[int]]())
    for word, conversation in rows:
        by_conversation.setdefault(conversation, set()).add(word)
    if tx.sees_its_index_version:
        _known.put(tx.identity.key, None, (version, found), min(1 + len(rows), _known.capacity))
    return found


def add(tx: Tx, position: int, words: Iterable[int]) -> None:
    for word in set(words):
        tx.write("INSERT INTO tk_secrets VALUES (?, ?, ?) ON CONFLICT DO NOTHING", position, word)
    tx.owner.has_secrets = 1
    search.invalidate_caches(tx)


def of_messages(tx: Tx, positions: Sequence[int]) -> set[int]:
    sql = "SELECT word FROM tk_secrets WHERE owner = ? AND position IN [?]"
    return {word for (word,) in tx.read(sql, list(positions))} if tx.owner.has_secrets else set()
