"""Summarises with no model, by picking the user's sentences that set a goal, a constraint or a decision."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from turnkeeper.domain import pacing
from turnkeeper.domain.cache import memoised
from turnkeeper.domain.session import ItemKind
from turnkeeper.memory import compare
from turnkeeper.memory.rules import statements
from turnkeeper.memory.values import kinds_in
from turnkeeper.text import english, wording
from turnkeeper.text.patterns import loose, says
from turnkeeper.text.terms import sentences

_MOST_CHARACTERS = 6000
_NUMBERS = re.compile(r"\d+")
_LONGEST = 400
_MOST_PER_MESSAGE = 12
# A message of up to this many characters is also read as a whole, since its sentences explain one another.
BRIEF = 240
# Each kind of item, with the name of a pattern that signals it. The first match decides.
_CUES = (
    (ItemKind.DECISION, "REVERSING"),
    (ItemKind.CONSTRAINT, "CONSTRAINING"),
    (ItemKind.ATTEMPT, "TRYING"),
    (ItemKind.REMAINING, "PENDING"),
    (ItemKind.GOAL, "AIMING"),
    (ItemKind.DECISION, "DECIDING"),
    (ItemKind.CONSTRAINT, "LIMITING"),
    (ItemKind.DETAIL, "IDENTIFYING"),
)


class RuleItem(NamedTuple):
    offset: int
    kind: ItemKind
    text: str


@memoised(64)
def items_in(message: str, *, opening: bool) -> list[RuleItem]:
    """An `opening` message sets the scene, so its sentences are kept as details even if they match no cue."""
    found = []
    for offset, text in pacing.paced(statements_in(message)):
        words = wording.content_stems(text)
        specific = len(words) >= 2 and kinds_in(text) & {"name", "number", "date", "weekday"}
        default_kind = ItemKind.DETAIL if specific or (opening and len(words) >= 3) else None
        if words and (kind := next((kind for kind, name in _CUES if says(name, text)), default_kind)):
            found.append(RuleItem(offset, kind, text))
    # When a message has too many items, details are dropped first, so that its constraints survive.
    return sorted(sorted(found, key=lambda item: item.kind is ItemKind.DETAIL)[:_MOST_PER_MESSAGE])


def statements_in(message: str) -> Iterator[tuple[int, str]]:
    """(offset, text) of each statement in the user's own words. Questions, role-play and pasted text are skipped."""
    own = wording.own_words(message[:_MOST_CHARACTERS])
    if "play" in wording.hedges("", "", own):
        return
    found = list(sentences(own))
    for sentence in found if len(message) <= _MOST_CHARACTERS else found[:-1]:
        text = sentence[0].strip()
        if len(text) > _LONGEST or wording.is_question(text):
            clauses = [c for c in wording.clauses(text[: 4 * _LONGEST])[:-1] if not wording.is_question(c)]
            text = " ".join(clauses) if len(text) <= 4 * _LONGEST and not wording.hedges("", text, "") else ""
        if text and not says("PASSING", statements.trimmed(text)):
            # Two statements in one sentence become separate items, since the user may later take back just one.
            parts = loose(english.AND_ALSO).split(text)
            if len(parts) > 1 and (wording.hedges("", text, "") or len(wording.content_stems(parts[0])) < 2):
                parts = [text]
            yield from ((sentence.start() + text.index(part), part[: 2 * _LONGEST]) for part in parts if part)


@memoised(8192)
def words_of(text: str) -> frozenset[str]:
    return frozenset(wording.content_stems(text))


def is_routine(text: str, earlier: Sequence[str]) -> bool:
    """Whether at least two earlier texts are the same as this one, apart from their numbers."""
    shape = _NUMBERS.sub("", text)
    return sum(_NUMBERS.sub("", other) == shape for other in earlier) >= 2


def repeats(old: str, new: str) -> bool:
    return words_of(old) == words_of(new) and compare.same_text(statements.trimmed(old), statements.trimmed(new))
