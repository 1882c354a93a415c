"""One user's messages, ready to search: their postings, and which message follows which."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from turnkeeper.recall import tiers
from turnkeeper.recall.documents import Row
from turnkeeper.recall.postings import Postings

Numbers = NDArray[Any]
_FIELDS, _SPEAKER = len(Row._fields), Row._fields.index("speaker")


class Matches(NamedTuple):
    """The documents that have the query's keys, as parallel arrays with an entry for each key and document."""

    key: Numbers
    """The key's index among the keys that were looked up."""
    document: Numbers
    mask: Numbers


class Index:
    """Documents are numbered from 1 in the order of the log. Number 0 stands for none, and matches nothing."""

    def __init__(
        self, parts: Sequence[Postings] = (), table: Numbers | None = None, speakers: frozenset[int] = frozenset()
    ) -> None:
        self.parts, self.speakers = parts, speakers
        self._table: Numbers = np.zeros((_FIELDS + 2, 1), np.int32) if table is None else table
        self.position, self.conversation, self.parent, self.recall_scope, self.speaker, self.day = self._table[:6]
        self.meant_first, self.meant_last, self.length, self.asking, self.traits = self._table[6:_FIELDS]
        self.previous, self.following = self._table[_FIELDS:]
        self.size = self._table.shape[1] - 1

    @cached_property
    def nbytes(self) -> int:
        return self._table.nbytes + sum(array.nbytes for part in self.parts for array in part)

    def extended(self, added: Sequence[Postings], *, merge: bool = True) -> Index:
        if not any(part.size for part in added):
            return self
        table = np.zeros((_FIELDS + 2, 1 + self.size + sum(part.size for part in added)), np.int32)
        table[:, : self.size + 1] = self._table
        table[:_FIELDS, self.size + 1 :] = np.concatenate([part.rows for part in added], axis=1)
        parts = [*self.parts, *added]
        if merge:
            count = tiers.mergeable([part.size for part in parts])
            parts[-count:] = [Postings.joined(parts[-count:])]
        index = Index(parts, table, self.speakers.union(table[_SPEAKER, self.size + 1 :].tolist()) - {0})
        index._link(self.size + 1)
        return index

    def upto(self, position: int) -> Index:
        """The index as it was when the log ended at `position`."""
        if self.position[-1] <= position:
            return self
        parts = [part for part in self.parts if part.size and part.positions[0] <= position]
        return Index().extended(
            [*parts[:-1], *(last.only(last.positions <= position) for last in parts[-1:])], merge=False
        )

    def numbers(self, positions: Sequence[int] | Numbers) -> Numbers:
        """The document number for each log position, or 0 if it is not indexed."""
        at = np.minimum(self.position.searchsorted(np.asarray(positions, np.int32)), self.size)
        numbers: Numbers = at * (self.position[at] == positions)
        return numbers

    def runs(self, keys: Numbers) -> Numbers:
        """For each part of the index, where each key's run of postings starts, and its length."""
        return np.array([part.runs(keys) for part in self.parts])

    def matches(self, runs: Numbers) -> Matches:
        starts, lengths = runs[:, 0].ravel(), runs[:, 1].ravel()
        ends = lengths.cumsum()
        at = np.arange(ends[-1]) + (starts - ends + lengths).repeat(lengths)
        documents, masks = np.empty(len(at), np.intp), np.empty(len(at), np.uint16)
        cuts = [0, *ends[runs.shape[2] - 1 :: runs.shape[2]].tolist()]
        firsts = accumulate((part.size for part in self.parts), initial=1)
        for part, first, start, end in zip(self.parts, firsts, cuts, cuts[1:], strict=False):
            np.add(part.documents.take(at[start:end]), first, documents[start:end], dtype=np.intp)
            masks[start:end] = part.masks.take(at[start:end])
        return Matches((np.arange(len(lengths)) % runs.shape[2]).repeat(lengths), documents, masks)

    def _link(self, first: int) -> None:
        """Fill in `previous` and `following` for the documents from `first` on.

        A message follows its parent. If the parent is not indexed, as a tool result is not, the message follows the
        previous document of its conversation.
        """
        previous = self.numbers(self.parent[first:])
        if (parent_missing := (previous == 0) & (self.parent[first:] > 0)).any():
            order = self.conversation.argsort(kind="stable")
            before = np.zeros_like(order)
            before[order[1:]] = order[:-1] * (self.conversation[order[1:]] == self.conversation[order[:-1]])
            previous[parent_missing] = before[first:][parent_missing]
        self.previous[first:] = previous
        # Of a message's replies, the newest is as a rule the live one.
        np.maximum.at(self.following, previous, np.arange(first, self.size + 1, dtype=np.int32))
        self.following[0] = 0
