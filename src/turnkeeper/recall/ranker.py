"""Keyword ranking, in two steps: postings choose the candidates, and BM25 orders their passages."""

import math
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import filterfalse, islice
from typing import NamedTuple

from turnkeeper.domain.memo import Memo
from turnkeeper.recall.terms import sentences, terms

# Postings are read newest first, up to this many for each term, so a query's cost has a ceiling.
MOST_POSTINGS = 400
_MOST_QUERY_TERMS = 32
_QUERY_CHARACTERS = 4000
_PASSAGE_CHARACTERS = 320
_USUAL_TERMS = 16
_K1, _B = 1.2, 0.5


class Passage(NamedTuple):
    text: str
    counts: Counter[str]
    length: int


class Match(NamedTuple):
    text: str
    score: float
    covered: float
    """The summed weight of the query's terms that the text holds."""


_passages: Memo[list[Passage]] = Memo(4_000_000)


def query_terms(query: str) -> list[str]:
    """A long message usually asks at its start or its end, so the terms come from both."""
    half, most = _QUERY_CHARACTERS // 2, _MOST_QUERY_TERMS // 2
    found = list(dict.fromkeys(terms(query if len(query) <= 2 * half else f"{query[:half]} {query[-half:]}")))
    return found if len(found) <= 2 * most else found[:most] + found[-most:]


def rarity(holders: float, among: int) -> float:
    return math.log(1 + (max(among - holders, 0) + 0.5) / (holders + 0.5))


def posting_weight(postings: Sequence[int], newest: int) -> float:
    """A list that was cut short covers only the log's latest stretch, so its rarity is taken there."""
    if not postings:
        # No message can match it, so it should not make those that match the rest look irrelevant.
        return rarity(1, newest) / 2
    among = newest if len(postings) < MOST_POSTINGS else newest - postings[-1]
    return rarity(len(postings), among)


def shortlist(lists: Iterable[tuple[float, Sequence[int]]], apart: Container[int], limit: int) -> list[int]:
    """The best `limit` positions outside `apart` and a few inside, so that those cannot crowd the rest out."""
    scores: dict[int, float] = {}
    score_of = scores.get
    for weight, positions in lists:
        for position in positions:
            scores[position] = score_of(position, 0.0) + weight
    # The sort is stable, so of two equal scores the newer comes first.
    ranked = sorted(sorted(scores, reverse=True), key=scores.__getitem__, reverse=True)
    inside = islice(filter(apart.__contains__, ranked), limit // 2)
    return [*islice(filterfalse(apart.__contains__, ranked), limit), *inside]


def passages(text: str) -> list[Passage]:
    """Whole sentences, gathered into pieces that are short enough to quote."""
    if (found := _passages.get(text)) is not None:
        return found
    spans: list[tuple[int, int]] = []
    for sentence in sentences(text):
        start, end = sentence.span()
        if spans and end - spans[-1][0] <= _PASSAGE_CHARACTERS:
            start = spans.pop()[0]
        while end - start > 2 * _PASSAGE_CHARACTERS:
            limit = start + _PASSAGE_CHARACTERS
            cut = max(text.rfind(" ", limit - 60, limit), 0) or limit
            spans.append((start, cut))
            start = cut
        spans.append((start, end))
    found = []
    for start, end in spans:
        its_terms = terms(text[start:end])
        found.append(Passage(text[start:end].strip(), Counter(its_terms), len(its_terms)))
    return _passages.put(text, found, len(text) + 100)


def best_match(text: str, weights: Mapping[str, float]) -> Match | None:
    best = None
    for passage in passages(text):
        score = covered = 0.0
        damping = _K1 * (1 - _B + _B * passage.length / _USUAL_TERMS)
        for term, weight in weights.items():
            if count := passage.counts.get(term):
                score += weight * count * (_K1 + 1) / (count + damping)
                covered += weight
        if score > (best.score if best else 0):
            best = Match(passage.text, score, covered)
    return best


def enough(weights: Mapping[str, float]) -> float:
    """The `covered` at which an excerpt is worth a prompt's tokens: a fair part of the query, or two rare terms."""
    return min(0.3 * sum(weights.values()), 1.8 * max(weights.values(), default=0))
