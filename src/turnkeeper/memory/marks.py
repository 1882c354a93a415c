"""Recognises statements of a fact that was corrected or forgotten, so that no path brings it back.

Everything here works on keyed hashes of words, so a forgotten fact leaves no text behind.
"""

from collections.abc import Sequence
from typing import NamedTuple

from turnkeeper.domain.memory import Mark
from turnkeeper.domain.plan import Reason

# The share of a fact's words that a message must hold to be about the same thing.
_SAME_SUBJECT = 0.6

Words = frozenset[int]


class Statement(NamedTuple):
    position: int
    said: int
    words: Words
    asked: "Statement | None" = None
    """For the assistant, the user's message that it answers. An echo takes its subject from there."""


def mark(reason: Reason, old: Words, new: Words, before: int, sources: Sequence[int]) -> Mark:
    """If the correction repeats every word, as "no longer" does, then all of them are the old value."""
    return Mark(reason, before, old, (old - new) or old, frozenset(sources))


def is_stale(statement: Statement, retired: Mark) -> bool:
    if statement.said >= retired.before:
        return False
    if statement.position in retired.sources:
        return True
    if retired.value.isdisjoint(statement.words):
        return False
    asked = statement.asked
    if asked and asked.position in retired.sources:
        return True
    shared = retired.terms & (statement.words | asked.words if asked else statement.words)
    return len(shared) >= _SAME_SUBJECT * len(retired.terms)


def fresh_sentences(sentences: Sequence[Words], against: Sequence[Mark]) -> list[int]:
    """Which sentences of a stale message may still be quoted. None may, if the stale one cannot be told."""
    keep = set(range(len(sentences)))
    for retired in against:
        stale = {number for number, words in enumerate(sentences) if not retired.value.isdisjoint(words)}
        keep = keep - stale if stale else set()
    return sorted(keep)
