"""Recognises statements of a fact that was corrected or forgotten, so that they stay out of prompts and memory.

Tombstones hold keyed hashes of words, so a forgotten fact leaves no text behind.
"""

from collections.abc import Sequence, Set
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
    """The other people whom the clause is about, named in it or earlier in its sentence. Empty for the user."""


class Statement(NamedTuple):
    position: int
    said_at: int
    words: Words
    parts: Sequence[Part]
    asked: Statement | None = None
    """For a reply, the user's message that it answers. A reply often leaves its subject to that message."""
    echo: bool = False
    """True if the user did not write it. Only the user can state a fact anew, so this may be stale at any time."""


class Tombstones:
    """All of one user's tombstones, each with its fact's id, indexed by old value and by source message."""

    def __init__(self, by_fact: Sequence[tuple[int, Tombstone]]) -> None:
        self.all = by_fact
        self.requested = sorted((each for _, each in by_fact if each.hints), key=lambda each: each.before)
        """Those of the facts that the user asked to forget, the latest last."""
        self._by_word: dict[int, list[int]] = {}
        self._by_source: dict[int, list[int]] = {}
        for number, (_, each) in enumerate(by_fact):
            for index, keys in ((self._by_word, each.value), (self._by_source, each.sources)):
                for key in keys:
                    index.setdefault(key, []).append(number)

    @property
    def values(self) -> Set[int]:
        return self._by_word.keys()

    def against(self, statement: Statement, *, cited: bool = True) -> list[tuple[int, Tombstone]]:
        """Tombstones whose old value shares a word with the statement or, if `cited`, that cite it. Oldest first."""
        numbers = {number for word in self._by_word.keys() & statement.words for number in self._by_word[word]}
        numbers.update(self._by_source.get(statement.position, ()) if cited else ())
        return [self.all[number] for number in sorted(numbers)]


def new(reason: Reason, old: Words, new: Words, before: int, sources: Sequence[int], quoted: Words) -> Tombstone:
    """The old value is the words of `old` that `new` lacks or, if there are none (as with "no longer"), all of them."""
    return Tombstone(reason, before, old, (old - new) or old, frozenset(sources), quoted)


def stale_parts(statement: Statement, tombstone: Tombstone) -> set[int]:
    """The indexes of the statement's clauses that state the tombstone's fact."""
    if statement.said_at >= tombstone.before and not statement.echo:
        return set()
    return _stating(statement, tombstone) | {
        number
        for phrase in (tombstone.phrases if statement.said_at < tombstone.before else ())
        for number, part in enumerate(statement.parts)
        if phrase <= part.words
    }


def _stating(statement: Statement, tombstone: Tombstone) -> set[int]:
    cited, asked = statement.position in tombstone.sources, statement.asked
    if not cited:
        if tombstone.value.isdisjoint(statement.words):
            return set()
        shared = tombstone.terms & (statement.words | asked.words if asked else statement.words)
        if len(shared) < _SAME_SUBJECT * len(tombstone.terms) and not (asked and asked.position in tombstone.sources):
            return set()
        # If some of the fact's words are missing and others stand in their place, the user spoke of something else.
        if not statement.echo and tombstone.terms - statement.words and _has_other_words(statement, tombstone):
            return set()
    stale = {
        number
        for number, part in enumerate(statement.parts)
        if not tombstone.value.isdisjoint(part.words) and part.people <= tombstone.terms
    }
    if cited and tombstone.quoted.isdisjoint(tombstone.value):
        # The quote does not contain the old value, so the clauses that match the quote are stale too.
        stale |= {number for number, part in enumerate(statement.parts) if _overlaps(part.words, tombstone.quoted)}
    # If a cited message shares no word with its fact, as when it is in another language, all of it is stale.
    return stale or set(range(len(statement.parts) if cited else 0))


def _overlaps(words: Words, quoted: Words) -> bool:
    return bool(words and quoted) and (words <= quoted or quoted <= words)


def _has_other_words(statement: Statement, tombstone: Tombstone) -> bool:
    """Whether every clause that has the old value also has words that are not the fact's."""
    return all(part.words - tombstone.terms for part in statement.parts if not tombstone.value.isdisjoint(part.words))
