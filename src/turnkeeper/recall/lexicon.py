"""Looks up an English word's search weight and its synonyms.

The table ships with the package, and `scripts/lexicon.py` makes it.
"""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

PATH = Path(__file__).with_name("lexicon.npy")
SYNONYMS = 48
ENTRY = np.dtype([("key", "<u4"), ("telling", "u1"), ("kin", "<u2", SYNONYMS), ("closeness", "u1", SYNONYMS)])


class Entries(NamedTuple):
    weight: NDArray[np.float64]
    """From 0 to 1. A word that the table lacks, such as a name, has 1."""
    synonyms: NDArray[np.uint32]
    """A row of keys for each word, the closest first."""
    closeness: NDArray[np.float64]


def look_up(keys: NDArray[np.uint32]) -> Entries:
    known, table = _table()
    at = np.minimum(known.searchsorted(keys), len(known) - 1)
    found, rows = known[at] == keys, table[at]
    return Entries(
        np.where(found, rows["telling"] / 255, 1.0), known[rows["kin"]], rows["closeness"] / 255 * found[:, None]
    )


@cache
def _table() -> tuple[NDArray[np.uint32], NDArray[Any]]:
    table = np.load(PATH)
    return table["key"].copy(), table
