"""The summary with no model: the user's own sentences that set a goal, a constraint or a decision."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from turnkeeper.domain.languages import english, loose, says
from turnkeeper.domain.memo import memoised
from turnkeeper.domain.session import NoteKind
from turnkeeper.memory import consolidate, wording
from turnkeeper.memory.rules import statements
from turnkeeper.memory.values import kinds_in
from turnkeeper.recall.terms import sentences

_MOST_CHARACTERS = 6000
_NUMBERS = re.compile(r"\d+")
_LONGEST = 400
_MOST_PER_MESSAGE = 12
# In a message this short, the sentences explain one another.
BRIEF = 240
# The first that matches decides.
_CUES = (
    (NoteKind.DECISION, "REVERSING"),
    (NoteKind.CONSTRAINT, "CONSTRAINING"),
    (NoteKind.ATTEMPT, "TRYING"),
    (NoteKind.REMAINING, "PENDING"),
    (NoteKind.GOAL, "AIMING"),
    (NoteKind.DECISION, "DECIDING"),
    (NoteKind.CONSTRAINT, "LIMITING"),
    (NoteKind.DETAIL, "IDENTIFYING"),
)


class Extract(NamedTuple):
    offset: int
    kind: NoteKind
    text: str


def extracts(message: str, *, opening: bool) -> list[Extract]:
    """A conversation's `opening` message sets the scene, even with no such words."""
    found = []
    for offset, text in statements_in(message):
        words = wording.meaning(text)
        specific = len(words) >= 2 and kinds_in(text) & {"name", "number", "date", "weekday"}
        plain = NoteKind.DETAIL if specific or (opening and len(words) >= 3) else None
        if words and (kind := next((kind for kind, name in _CUES if says(name, text)), plain)):
            found.append(Extract(offset, kind, text))
    # A long brief must not lose its constraints to its details.
    return sorted(sorted(found, key=lambda extract: extract.kind is NoteKind.DETAIL)[:_MOST_PER_MESSAGE])


def statements_in(message: str) -> Iterator[tuple[int, str]]:
    """What the user says in their own words and in earnest, without the questions that they go on to ask."""
    own = wording.own_words(message[:_MOST_CHARACTERS])
    if "play" in wording.hedges("", "", own):
        return
    found = sentences(own)
    for sentence in found if len(message) <= _MOST_CHARACTERS else found[:-1]:
        text = sentence[0].strip()
        if len(text) > _LONGEST or wording.is_question(text):
            clauses = [c for c in wording.clauses(text[: 4 * _LONGEST])[:-1] if not wording.is_question(c)]
            text = " ".join(clauses) if len(text) <= 4 * _LONGEST and not wording.hedges("", text, "") else ""
        if text and not says("PASSING", statements.trimmed(text)):
            # Two statements in one sentence are noted apart, since only one may be taken back.
            parts = loose(english.AND_ALSO).split(text)
            if len(parts) > 1 and (wording.hedges("", text, "") or len(wording.meaning(parts[0])) < 2):
                parts = [text]
            yield from ((sentence.start() + text.index(part), part[: 2 * _LONGEST]) for part in parts if part)


@memoised(8192)
def words_of(text: str) -> frozenset[str]:
    return frozenset(wording.meaning(text))


def is_routine(text: str, earlier: Sequence[str]) -> bool:
    """Whether it has been said twice before but for its numbers."""
    shape = _NUMBERS.sub("", text)
    return sum(_NUMBERS.sub("", other) == shape for other in earlier) >= 2


def repeats(old: str, new: str) -> bool:
    return words_of(old) == words_of(new) and consolidate.same_text(statements.trimmed(old), statements.trimmed(new))
