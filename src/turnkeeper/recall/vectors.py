"""One user's embeddings from one model, and their similarity to a query's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from turnkeeper.domain.errors import ModelError
from turnkeeper.recall import tiers
from turnkeeper.recall.index import Numbers

# Whole numbers this small add up exactly in 32-bit floats, so every processor gets the same products.
_SCALE = 1000


class Embedded(NamedTuple):
    """A query's embedding."""

    space: int
    vector: Numbers
    background: Numbers
    """Its dot products with unrelated sentences: a baseline for users with too few messages to give their own."""


class Similarity(NamedTuple):
    positions: Numbers
    is_memory: Numbers
    deviations: Numbers

    def by_position(self, wanted: Numbers) -> Numbers:
        """The similarity of each position's best passage. A message that is not embedded yet counts as average."""
        best = np.full(max(self.positions[-1], wanted[-1]) + 1, -np.inf)
        np.maximum.at(best, self.positions, self.deviations)
        found: Numbers = best.take(wanted)
        found[found == -np.inf] = 0
        return found

    def memories(self, least: float, most: int) -> dict[int, float]:
        at = np.flatnonzero(self.is_memory & (self.deviations >= least))
        at = at[np.argsort(-self.deviations[at], kind="stable")[:most]][::-1]
        return dict(zip(self.positions[at].tolist(), self.deviations[at].tolist(), strict=True))


class Vectors(NamedTuple):
    parts: Sequence[Numbers] = ()
    positions: Numbers = np.zeros(0, np.int64)
    is_memory: Numbers = np.zeros(0, bool)
    upto: int = 0

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self.parts)

    def extended(self, rows: Sequence[tuple[int, int, bytes]], width: int) -> Vectors:
        """Each row is a position, whether it is a memory's, and its passages' vectors as `packed` gives them."""
        positions, is_memory, bodies = zip(*rows, strict=True)
        counts = np.array(list(map(len, bodies))) // width
        parts = [*self.parts, _unpacked(b"".join(bodies), width)]
        if (count := tiers.mergeable(list(map(len, parts)))) > 1:
            parts[-count:] = [np.concatenate(parts[-count:])]
        return Vectors(
            parts,
            np.concatenate([self.positions, np.repeat(positions, counts)]),
            np.concatenate([self.is_memory, np.repeat(is_memory, counts).astype(bool)]),
            positions[-1],
        )

    def similarity(self, query: Embedded, upto: int) -> Similarity | None:
        if not (end := int(self.positions.searchsorted(upto, "right"))):
            return None
        products = np.concatenate([part @ query.vector for part in self.parts])[:end]
        # The products are whole numbers, so these sums are exact enough to be the same on every processor.
        everything = np.concatenate([query.background, products], dtype=np.float64)
        everything -= round(everything.sum() / len(everything))
        spread = max(round((np.square(everything).sum() / len(everything)) ** 0.5), 0.02 * _SCALE**2)
        return Similarity(self.positions[:end], self.is_memory[:end], everything[len(query.background) :] / spread)


def packed(vectors: object, count: int) -> Numbers:
    """Check what an embedder returned for `count` texts, and quantise it to a byte for each number."""
    try:
        matrix = np.asarray(vectors, np.float64)
    except TypeError, ValueError:
        matrix = np.zeros(0)
    if matrix.ndim != 2 or len(matrix) != count or not matrix.size or not np.isfinite(matrix).all():
        raise ModelError("The embedder must return one vector of finite numbers for each text, all of one length.")
    largest = np.abs(matrix).max(axis=1, keepdims=True)
    quantised: Numbers = (matrix * 127 / np.where(largest, largest, 1)).round().astype(np.int8)
    return quantised


def normalised(quantised: Numbers) -> Numbers:
    """Scale the vectors to length `_SCALE`, so that a dot product is proportional to the cosine."""
    matrix = quantised.astype(np.float32)
    matrix *= _SCALE / np.sqrt(np.maximum(np.einsum("ij,ij->i", matrix, matrix), 1))[:, None]
    return np.rint(matrix, out=matrix)


def are_the_same(stored: bytes, quantised: Numbers) -> bool:
    """Whether two sets of vectors are from one model. A service's answers vary a little from call to call."""
    if len(stored) != quantised.size:
        return False
    apart = _unpacked(stored, quantised.shape[1]) - normalised(quantised)
    return bool(np.linalg.norm(apart, axis=1).max() < 0.15 * _SCALE)


def _unpacked(stored: bytes, width: int) -> Numbers:
    return normalised(np.frombuffer(stored, np.int8).reshape(-1, width))
