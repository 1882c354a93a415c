"""When to merge an index's newest parts, on disk and in memory alike."""

from collections.abc import Sequence

# The largest part. It bounds the work of one merge or one erasure, and documents are numbered in 16 bits within a part.
MOST_DOCUMENTS = 8192
_RATIO = 6


def mergeable(sizes: Sequence[int]) -> int:
    """How many of the last parts to merge. Each is kept far larger than the next, so they are few and seldom merged."""
    total, count = sizes[-1], 1
    while count < len(sizes) and sizes[-count - 1] <= min(_RATIO * total, MOST_DOCUMENTS - total):
        total, count = total + sizes[-count - 1], count + 1
    return count
