"""Cuts a long message into passages, and picks the one to quote."""

from collections import Counter
from collections.abc import Mapping
from itertools import chain
from typing import NamedTuple

from turnkeeper.domain import pacing
from turnkeeper.domain.cache import UNKNOWN_OWNER, OwnerCache
from turnkeeper.text import stemmers
from turnkeeper.text.terms import fold, keys, passage_spans, search_words, terms

CHARACTERS = 320
_HUGE, _PIECES_READ, _MOST_SOUGHT = 50_000, 4, 64

TermWeights = Mapping[int, tuple[int, float]]
"""For each key, the index of the query term that it stands for, and its weight."""


class Passage(NamedTuple):
    text: str
    keys: frozenset[int]


_passages: OwnerCache[list[Passage]] = OwnerCache(2_000_000)


def best(text: str, weights: TermWeights) -> str | None:
    """The first passage that matches the greatest weight of query terms, or None if none matches any."""
    chosen, most = None, 0.0
    for passage in _cut(text):
        matched = dict(sorted(weights[key] for key in passage.keys.intersection(weights)))
        if (total := sum(matched.values())) > most:
            chosen, most = passage.text, total
    return chosen


def quoted(text: str, weights: TermWeights) -> str:
    """The best passage. A message that was found without a matching term, say by its neighbours, gives its first."""
    if len(text) <= CHARACTERS or not text.strip():
        return text.strip()
    return best(text, weights) or _cut(text)[0].text


def narrowed(text: str, query: str) -> str:
    """Of a huge text, its opening and the few pieces that have most of the query's words.

    Reading all of it by sentences would take seconds. This looks only for the words' stems as substrings, which is
    quick.
    """
    if len(text) <= _HUGE:
        return text
    # The stem of "study" is "studi".
    wanted = sorted({term.removesuffix("i") for term in terms(query[:_HUGE])[:_MOST_SOUGHT]})
    found = [(piece, list(filter(fold(piece).__contains__, wanted))) for piece in pacing.pieces(text)]
    counts = Counter(each for _, held in found for each in held)
    best = sorted(range(len(found)), key=lambda at: -sum(1 / counts[each] for each in found[at][1]))[:_PIECES_READ]
    return "\n".join(found[at][0] for at in sorted({0, *best}))


def keys_in(text: str, words: list[str] | None = None) -> frozenset[int]:
    words = search_words(text) if words is None else words
    stems = stemmers.stems_in(text, stemmers.languages_of(set(words)))
    return frozenset(chain(keys(words), *stems.values()))


def _cut(text: str) -> list[Passage]:
    if (found := _passages.get(UNKNOWN_OWNER, text)) is not None:
        return found
    pieces = (text[start:end].strip() for start, end in passage_spans(text, CHARACTERS))
    return _passages.put(
        UNKNOWN_OWNER, text, [Passage(each, keys_in(each)) for each in pacing.paced(pieces)], len(text) + 100
    )
