"""Keeps the indexes of recently active users in memory, and brings one up to date before each search.

What is kept is checked against the owner's row and the log in the searching transaction, so another worker's
writes and erasures are seen at once.
"""

import threading
from collections.abc import Hashable
from typing import Any, NamedTuple

from cachetools import LRUCache

from turnkeeper.engine import indexing
from turnkeeper.recall.index import Index, Numbers
from turnkeeper.recall.postings import Postings
from turnkeeper.recall.vectors import Embedded, Vectors
from turnkeeper.store import log, search
from turnkeeper.store.log import EventRow
from turnkeeper.store.owners import Tx

# Bytes. One user's index that is larger than this is kept alone.
_CAPACITY = 256 * 2**20
# A cached index that is this many positions behind is read afresh, which is quicker than reading their messages.
_FAR_BEHIND = 400
_PAGE = 8192


class _Kept(NamedTuple):
    messages: Index
    last: int
    """A hash of its last message. A database that was restored may hold another at that position."""
    branched: int | None
    abandoned: list[int]

    @property
    def nbytes(self) -> int:
        return self.messages.nbytes + 40 * len(self.abandoned)


class Shelf:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: LRUCache[Hashable, tuple[object, Any]] = LRUCache(
            _CAPACITY, lambda pair: min(pair[1].nbytes + 2000, _CAPACITY)
        )

    def index(self, tx: Tx, upto: int) -> tuple[Index, Numbers]:
        """The index of the messages up to a position, and the numbers of those that no branch holds."""
        upto = min(upto, tx.owner.indexed) if indexing.is_behind(tx) else upto
        kept: _Kept | None = self._get(tx, None)
        last = int(kept.messages.position[-1]) if kept else 0
        new = (
            log.searchable(tx, last - 1, _PAGE, max(upto, last))
            if kept and tx.owner.indexed - last < _FAR_BEHIND
            else []
        )
        if kept and new and _stamp(new[0]) == kept.last:
            index, stamp, new = kept.messages, kept.last, new[1:]
        else:
            index = Index().extended([Postings.unpacked(content) for _, content in search.segments(tx)], merge=False)
            last = int(index.position[-1])
            new = log.searchable(tx, last - 1, _PAGE, max(upto, last))
            stamp, new = (_stamp(new[0]), new[1:]) if new and new[0].position == last else (0, new)
        same = kept and kept.branched == tx.owner.branched
        abandoned = kept.abandoned if kept and same else search.abandoned(tx) if tx.owner.branched else []
        settled = [message for message in new if message.position <= tx.committed]
        if settled:
            index, stamp = index.extended([indexing.postings_of(tx, settled)]), _stamp(settled[-1])
        if index.position[-1] <= tx.committed:
            self._put(tx, None, _Kept(index, stamp, tx.owner.branched, abandoned))
        if len(settled) < len(new):
            index = index.extended([indexing.postings_of(tx, new[len(settled) :])])
        index = index.upto(upto)
        return index, index.numbers(abandoned)

    def vectors(self, tx: Tx, query: Embedded) -> Vectors:
        vectors: Vectors = self._get(tx, query.space) or Vectors()
        while rows := search.vectors(tx, query.space, vectors.upto, _PAGE):
            vectors = vectors.extended(rows, len(query.vector))
            self._put(tx, query.space, vectors)
            if len(rows) < _PAGE:
                break
        return vectors

    def _get(self, tx: Tx, space: int | None) -> Any:
        with self._lock:
            version, kept = self._kept.get((tx.identity.key, space), (None, None))
        return kept if version == (tx.owner.secret, tx.owner.revision) else None

    def _put(self, tx: Tx, space: int | None, kept: _Kept | Vectors) -> None:
        with self._lock:
            self._kept[tx.identity.key, space] = (tx.owner.secret, tx.owner.revision), kept


def _stamp(message: EventRow) -> int:
    return hash((message.position, message.id, message.said, message.body))
