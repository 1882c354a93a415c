"""Computes a message's ranking signals, from its own words and from the messages around it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from turnkeeper.recall.documents import STRETCHES, Trait
from turnkeeper.recall.focus import CLOSE, Focus
from turnkeeper.recall.index import Index, Matches, Numbers
from turnkeeper.recall.query import Query
from turnkeeper.text.dates import Span

_K1, _B = 1.2, 0.6
# For the length signal, a text's number of distinct terms is clamped to this range. A longer text is judged by its
# best sentences and loses no more for its length, and a shorter one gains nothing.
_SHORT, _LONG = 12, 300
# How many messages on each side count as nearby, and the factor by which a match fades with each step away.
REACH, _FADING = 4, 0.85
_FADED = _FADING ** np.abs(np.arange(-REACH, REACH + 1))
_BITS = 1 << np.arange(STRETCHES, dtype=np.uint16)
# People mostly talk of events within a week of them, so the date signal decays over this many days.
_DAYS = 7


class Measured(NamedTuple):
    signals: dict[str, Numbers]
    """Each has a value for each candidate."""
    among_people: Numbers
    """Whether the candidate is from a conversation between named people, rather than a user and an assistant."""
    coverage: Numbers
    """The share of the query's topical weight that the candidate matches, by a term or a close synonym."""
    coverage_with_question: Numbers
    """The same, but also counting the terms of a question in the message before it."""
    held: Numbers
    """By candidate and term, whether the candidate has the term itself, not just a synonym."""
    around: Numbers
    """By candidate, the documents from `REACH` before it to `REACH` after."""


def damping(index: Index) -> Numbers:
    """BM25's length normalisation, for each document."""
    length = np.minimum(index.length, _LONG)
    damped: Numbers = length * (_K1 * _B * index.size / max(int(length.sum()), 1)) + _K1 * (1 - _B)
    return damped


def dated(index: Index, query: Query, which: Numbers | slice) -> Numbers:
    """From 0 to 1, how well the day on which a message was said, or that it speaks of, fits the query's."""
    day, first, last = index.day[which], index.meant_first[which], index.meant_last[which]
    fit = np.zeros(len(day))
    for span in query.spans:
        if span.last + 5 * _DAYS >= index.day[1:].min() - 365:
            distance = np.maximum(np.maximum(2 * (span.first - day), day - span.last), 0)
            distance *= (first > span.last) | (last < span.first) | (last - first > 31)
            length = span.last - span.first
            fit = np.maximum(fit, np.exp(-distance / _DAYS) * (1 if length < 7 else 0.8 if length < 32 else 0.4))
    return fit


def within(index: Index, spans: Sequence[Span], which: Numbers | slice) -> Numbers:
    """Whether each message was said on one of these days."""
    day = index.day[which]
    found = np.zeros(len(day), bool)
    for span in spans:
        found |= (span.first <= day) & (day <= span.last)
    return found


def measure(index: Index, query: Query, focus: Focus, found: Matches, damp: Numbers, chosen: Numbers) -> Measured:
    around = np.empty((len(chosen), 2 * REACH + 1), np.intp)
    around[:, REACH] = chosen
    for step in range(1, REACH + 1):
        around[:, REACH - step] = index.previous.take(around[:, REACH - step + 1])
        around[:, REACH + step] = index.following.take(around[:, REACH + step - 1])
    # Only the candidates and their neighbours get a row in the match tables. A document that is listed twice uses one
    # of its two rows, and all other documents map to the empty row 0.
    row_of = np.zeros(index.size + 1, np.intp)
    row_of[around.ravel()] = np.arange(1, around.size + 1)
    row_of[0] = 0
    at, weights = row_of.take(around), focus.weights
    near, masks = _matches(focus, found, row_of, around.size + 1)
    own, earlier, before, after = (at[:, REACH + step] for step in (0, -2, -1, 1))
    nearness, own_masks = near[own], masks[own]

    counts = np.bitwise_count(own_masks)
    terms = _bm25(counts, damp[chosen], weights)
    both = _bm25(np.maximum(counts, nearness), damp[chosen], weights)
    replied = _bm25(np.maximum(np.bitwise_count(masks[after]), near[after]), damp[around[:, REACH + 1]], weights)
    in_question = masks[before] & index.asking[around[:, REACH - 1], None].astype(np.uint16) > 0
    conversation_day = index.conversation[chosen].astype(np.int64) << 32 | index.day[chosen]
    traits, speakers = index.traits[around[:, REACH - 1 : REACH + 2]], index.speaker[around[:, REACH - 1 : REACH + 2]]
    assistant = traits & Trait.ASSISTANT > 0
    has = {
        trait: traits[:, 1] & trait > 0 for trait in (Trait.TIMED, Trait.NUMBERED, Trait.FIRST_PERSON, Trait.PREFERRING)
    }
    # Word signals are scaled by the best match, so that the other signals count the same for short and long queries.
    scale = 1 / max(both.max(), 0.05)
    signals = {
        "terms": terms * scale,
        "meaning": (both - terms) * scale,
        "sentence": (weights @ (own_masks[:, :, None] & _BITS > 0)).max(axis=1) * scale,
        "answers": in_question @ weights * scale,
        "continues": np.maximum(near[earlier] - nearness, 0) @ weights * scale,
        "reply": replied * assistant[:, 2] * scale,
        "nearby": (near[at.T] * _FADED[:, None, None]).max(axis=0) @ weights * scale,
        "conversation": ((conversation_day[:, None] == conversation_day) * both).max(axis=1) * scale,
        "speaker": (speakers[:, 1:2] == focus.speakers).any(axis=1),
        "date": dated(index, query, chosen),
        "says_when": has[Trait.TIMED] & query.asks_when,
        "says_how_many": has[Trait.NUMBERED] & query.asks_how_many,
        "assistant": assistant[:, 1],
        "assistant_asked_for": assistant[:, 1] & query.about_the_assistant,
        "length": np.log1p(index.length[chosen].clip(_SHORT, _LONG)),
        "first_person": has[Trait.FIRST_PERSON],
        "opening": (around[:, REACH - 2] == 0) & (around[:, REACH + 2] > 0),
        "preference": has[Trait.PREFERRING],
    }
    close = nearness * (nearness >= CLOSE)
    people = (speakers[:, 1] > 0) & ~(assistant & (speakers == 0)).any(axis=1)
    coverages = close @ focus.topical, np.maximum(close, in_question) @ focus.topical
    return Measured(signals, people, *coverages, own_masks > 0, around)


def _matches(focus: Focus, found: Matches, row_of: Numbers, size: int) -> tuple[Numbers, Numbers]:
    """By row and term: the closeness of the document's best matching word, and the mask of the term's stretches."""
    terms = len(focus.weights)
    kept = row_of.take(found.document).nonzero()[0]
    key = found.key.take(kept)
    cells = row_of.take(found.document.take(kept)) * terms + focus.term.take(key)
    near, masks = np.zeros(size * terms), np.zeros(size * terms, np.uint16)
    np.maximum.at(near, cells, focus.closeness.take(key))
    exact = (key < terms).nonzero()[0]
    masks[cells.take(exact)] = found.mask.take(kept.take(exact))
    return near.reshape(size, terms), masks.reshape(size, terms)


def _bm25(counts: Numbers, damp: Numbers, weights: Numbers) -> Numbers:
    scores: Numbers = counts * (_K1 + 1) / (counts + damp[:, None]) @ weights
    return scores
