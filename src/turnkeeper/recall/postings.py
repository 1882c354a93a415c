"""An inverted index of a range of the log. It never changes once made, so threads share it freely."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from turnkeeper.domain import pacing
from turnkeeper.recall.documents import Document, Row


class Postings(NamedTuple):
    rows: NDArray[np.int32]
    """A matrix with a row for each field of `Row`, and a column for each document."""
    keys: NDArray[np.uint32]
    """Ascending and distinct."""
    starts: NDArray[np.uint32]
    """Where each key's run begins in the two arrays below, and then where the last ends."""
    documents: NDArray[np.uint16]
    masks: NDArray[np.uint16]

    @classmethod
    def of(cls, documents: Sequence[Document]) -> Self:
        rows = np.array([each.row for each in documents], np.int32).reshape(-1, len(Row._fields)).T
        lengths = [len(each.masks) for each in documents]
        return cls._inverted(
            rows,
            _array(chain.from_iterable(each.masks for each in documents), np.uint32),
            np.arange(len(documents), dtype=np.uint16).repeat(lengths),
            _array(chain.from_iterable(each.masks.values() for each in documents), np.uint16),
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        firsts = np.cumsum([0, *(part.size for part in parts)], dtype=np.uint16)
        return cls._inverted(
            np.concatenate([part.rows for part in parts], axis=1),
            np.concatenate([part._key_per_posting() for part in parts]),
            np.concatenate([part.documents + first for part, first in zip(parts, firsts, strict=False)]),
            np.concatenate([part.masks for part in parts]),
        )

    @classmethod
    def unpacked(cls, packed: bytes) -> Self:
        arrays = map(np.frombuffer, msgspec.msgpack.decode(packed, type=list[memoryview]), _STORED, strict=False)
        rows, *rest = arrays
        return cls(rows.reshape(len(Row._fields), -1), *rest)

    def packed(self) -> bytes:
        return msgspec.msgpack.encode([np.asarray(a, kind).tobytes() for a, kind in zip(self, _STORED, strict=True)])

    @property
    def size(self) -> int:
        return int(self.rows.shape[1])

    @property
    def positions(self) -> NDArray[np.int32]:
        positions: NDArray[np.int32] = self.rows[0]
        return positions

    def only(self, kept: NDArray[np.bool_]) -> Self:
        """A copy with only the `kept` documents. Keys that only the others had are gone too."""
        kept_postings, numbers = kept[self.documents], (kept.cumsum() - 1).astype(np.uint16)
        return self._inverted(
            self.rows[:, kept],
            self._key_per_posting()[kept_postings],
            numbers[self.documents[kept_postings]],
            self.masks[kept_postings],
        )

    def without(self, positions: Sequence[int]) -> Self:
        return self.only(~np.isin(self.positions, positions))

    def runs(self, keys: NDArray[np.uint32]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Where each key's run starts, and its length."""
        first = self.starts[self.keys.searchsorted(keys)].astype(np.int64)
        return first, self.starts[self.keys.searchsorted(keys, "right")] - first

    def _key_per_posting(self) -> NDArray[np.uint32]:
        return self.keys.repeat(self.starts[1:] - self.starts[:-1])

    @classmethod
    def _inverted(
        cls, rows: NDArray[np.int32], keys: NDArray[np.uint32], documents: NDArray[Any], masks: NDArray[np.uint16]
    ) -> Self:
        order = keys.argsort(kind="stable")
        keys = keys[order]
        edges = np.ones(len(keys) + 1, bool)
        edges[1:-1] = keys[1:] != keys[:-1]
        starts = edges.nonzero()[0].astype(np.uint32)
        return cls(rows, keys[starts[:-1]], starts, documents[order], masks[order])


def _array[Kind: np.generic](numbers: Iterator[int], kind: type[Kind]) -> NDArray[Kind]:
    """In pieces, since no other thread can run while NumPy reads an iterator."""
    pieces = [np.fromiter(islice(numbers, _AT_ONCE), kind)]
    while len(pieces[-1]) == _AT_ONCE:
        pacing.give_way()
        pieces.append(np.fromiter(islice(numbers, _AT_ONCE), kind))
    return np.concatenate(pieces)


_AT_ONCE = 16_384
_STORED = "<i4", "<u4", "<u4", "<u2", "<u2"
