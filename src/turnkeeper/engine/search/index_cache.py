"""Keeps the indexes of recently active users in memory, and brings one up to date before each search.

A cached index is checked against the owner's row and the log in the searching transaction, so another worker's
writes and erasures are seen at once.
"""

from typing import Any, NamedTuple

from turnkeeper.engine.search import indexer
from turnkeeper.engine.search.runtime import SearchRuntime
from turnkeeper.recall.index import Index, Numbers
from turnkeeper.recall.postings import Postings
from turnkeeper.recall.vectors import Embedded, Vectors
from turnkeeper.store import log, search
from turnkeeper.store.log import EventRow
from turnkeeper.store.transaction import Tx

# A cached index that is this many positions behind is read afresh, which is quicker than reading their messages.
_FAR_BEHIND, _FAR_BEHIND_IN_BYTES = 400, 60_000
_PAGE = 8192


class _CachedIndex(NamedTuple):
    messages: Index
    last: int
    """A hash of the last indexed message. A database restored from a backup may have another at that position."""
    branched: int | None
    abandoned: list[int]

    @property
    def nbytes(self) -> int:
        return self.messages.nbytes + 40 * len(self.abandoned)


def messages(runtime: SearchRuntime, tx: Tx, upto: int) -> tuple[Index, Numbers]:
    """The index of the messages up to a position, and the document numbers of those that are on no live branch."""
    upto = min(upto, tx.owner.index_cursor) if indexer.is_behind(tx) else upto
    cached: _CachedIndex | None = _get(runtime, tx, None)
    last = int(cached.messages.position[-1]) if cached else 0
    new = (
        log.searchable(tx, last - 1, _PAGE, max(upto, last))
        if cached and tx.owner.index_cursor - last < _FAR_BEHIND
        else []
    )
    stored = sum(len(message.body) for message in new[1:] if message.position <= tx.owner.index_cursor)
    if cached and new and _hash_of(new[0]) == cached.last and stored < _FAR_BEHIND_IN_BYTES:
        index, last_hash, new = cached.messages, cached.last, new[1:]
    else:
        index = Index().extended([Postings.unpacked(content) for _, content in search.segments(tx)], merge=False)
        last = int(index.position[-1])
        new = log.searchable(tx, last - 1, _PAGE, max(upto, last))
        last_hash, new = (_hash_of(new[0]), new[1:]) if new and new[0].position == last else (0, new)
    same_branches = cached and cached.branched == tx.owner.branches_version
    abandoned = (
        cached.abandoned if cached and same_branches else search.abandoned(tx) if tx.owner.branches_version else []
    )
    committed = [message for message in new if message.position <= tx.committed]
    if committed:
        index, last_hash = index.extended([indexer.postings_of(tx, committed)]), _hash_of(committed[-1])
    if index.position[-1] <= tx.committed:
        _put(runtime, tx, None, _CachedIndex(index, last_hash, tx.owner.branches_version, abandoned))
    if len(committed) < len(new):
        index = index.extended([indexer.postings_of(tx, new[len(committed) :])])
    index = index.upto(upto)
    return index, index.numbers(abandoned)


def vectors_of(runtime: SearchRuntime, tx: Tx, query: Embedded) -> Vectors:
    vectors: Vectors = _get(runtime, tx, query.space) or Vectors()
    while rows := search.vectors(tx, query.space, vectors.upto, _PAGE):
        vectors = vectors.extended(rows, len(query.vector))
        if len(rows) < _PAGE:
            break
    _put(runtime, tx, query.space, vectors)
    return vectors


def _get(runtime: SearchRuntime, tx: Tx, space: int | None) -> Any:
    """The cached vectors of an embedding `space`, or the cached word index if `space` is None."""
    version, cached = runtime.indexes.get(tx.identity.key, space) or (None, None)
    return cached if version == (tx.owner.secret, tx.owner.index_version) else None


def _put(runtime: SearchRuntime, tx: Tx, space: int | None, cached: _CachedIndex | Vectors) -> None:
    """The size is capped at the cache's capacity, so that a huge index evicts all others rather than go uncached."""
    version, size = (tx.owner.secret, tx.owner.index_version), min(cached.nbytes + 2000, runtime.indexes.capacity)
    if tx.sees_its_index_version:
        runtime.indexes.put(tx.identity.key, space, (version, cached), size)


def _hash_of(message: EventRow) -> int:
    return hash((message.position, message.id, message.said_at, message.body))
