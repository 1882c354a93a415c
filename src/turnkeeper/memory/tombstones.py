"""Recognises statements of a fact that was corrected or forgotten, so that no path brings it back.

Everything here works on keyed hashes of words, so a forgotten fact leaves no text behind.
"""

from collections.abc import Sequence
from typing import NamedTuple

from turnkeeper.domain.memory import Tombstone
from turnkeeper.domain.plan import Reason

# The share of a fact's words that a message must hold to be about the same thing.
_SAME_SUBJECT = 0.6

Words = frozenset[int]


class Part(NamedTuple):
    """One clause of a message."""

    text: str
    words: Words
    people: Words
    """Whom its sentence has named so far, unless the clause speaks of the user."""


class Statement(NamedTuple):
    position: int
    said_at: int
    words: Words
    parts: Sequence[Part]
    asked: "Statement | None" = None
    """The user's message that it answers. An echo takes its subject from there."""
    echo: bool = False
    """Whether anyone but the user wrote it. Only the user can state a fact anew."""


class Tombstones:
    """All of one user's marks, each with its fact's slot."""

    def __init__(self, by_fact: Sequence[tuple[int, Tombstone]]) -> None:
        self.marked = by_fact
        self._by_word: dict[int, list[int]] = {}
        self._by_source: dict[int, list[int]] = {}
        for number, (_, each) in enumerate(by_fact):
            for index, keys in ((self._by_word, each.value), (self._by_source, each.sources)):
                for key in keys:
                    index.setdefault(key, []).append(number)

    def against(self, statement: Statement, *, cited: bool = True) -> list[tuple[int, Tombstone]]:
        """Those whose old value it has a word of or, if `cited` counts, that cite it. Oldest first."""
        numbers = {number for word in self._by_word.keys() & statement.words for number in self._by_word[word]}
        numbers.update(self._by_source.get(statement.position, ()) if cited else ())
        return [self.marked[number] for number in sorted(numbers)]


def new(reason: Reason, old: Words, new: Words, before: int, sources: Sequence[int], quoted: Words) -> Tombstone:
    """If the correction repeats every word, as "no longer" does, then all of them are the old value."""
    return Tombstone(reason, before, old, (old - new) or old, frozenset(sources), quoted)


def stale_parts(statement: Statement, retired: Tombstone) -> set[int]:
    """Which of the statement's parts state the retired fact."""
    if statement.said_at >= retired.before and not statement.echo:
        return set()
    cited, asked = statement.position in retired.sources, statement.asked
    if not cited:
        if retired.value.isdisjoint(statement.words):
            return set()
        shared = retired.terms & (statement.words | asked.words if asked else statement.words)
        if len(shared) < _SAME_SUBJECT * len(retired.terms) and not (asked and asked.position in retired.sources):
            return set()
        # With some of the fact's subject missing and another word in its place, the user spoke of something else.
        if not statement.echo and retired.terms - statement.words and _all_have_more(statement, retired):
            return set()
    stale = {
        number
        for number, part in enumerate(statement.parts)
        if not retired.value.isdisjoint(part.words) and part.people <= retired.terms
    }
    if cited and retired.quoted.isdisjoint(retired.value):
        # The quote does not spell the old value, so the parts that it covers go too.
        stale |= {number for number, part in enumerate(statement.parts) if _overlaps(part.words, retired.quoted)}
    # A source that shares no word with its fact, as in another language, goes whole.
    return stale or set(range(len(statement.parts) if cited else 0))


def _overlaps(words: Words, quoted: Words) -> bool:
    return bool(words and quoted) and (words <= quoted or quoted <= words)


def _all_have_more(statement: Statement, retired: Tombstone) -> bool:
    return all(part.words - retired.terms for part in statement.parts if not retired.value.isdisjoint(part.words))
