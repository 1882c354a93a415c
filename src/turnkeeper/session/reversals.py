"""Finds the goal, constraint or decision that a later message takes back.

A wrong match loses something that still holds, and a missed one leaves both in order. So it takes words that
say something changed, or the same sentence with another value.
"""

from collections.abc import Sequence

from turnkeeper.domain.cache import memoised
from turnkeeper.domain.session import ItemKind, StoredItem
from turnkeeper.memory.rules import corrections
from turnkeeper.memory.values import kinds_in, value_words
from turnkeeper.session.summary_rules import repeats, words_of
from turnkeeper.text import english, korean, wording
from turnkeeper.text.patterns import either, says

_GENERIC = frozenset(
    wording.content_stems(" ".join(english.CHOOSING + korean.CHOOSING + english.CUE_WORDS + korean.CUE_WORDS))
)
_REVERSIBLE = (ItemKind.GOAL, ItemKind.CONSTRAINT, ItemKind.DECISION, ItemKind.DETAIL)


@memoised(8192)
def subject_words(text: str) -> frozenset[str]:
    return words_of(text) - _GENERIC


def may_reverse(text: str) -> bool:
    return any(says(name, text) for name in ("REVERSING", "DECIDING", "CORRECTING"))


def reversed_by(text: str, items: Sequence[StoredItem], previous: int) -> StoredItem | None:
    """`notes` are oldest first, and `previous` is the position of the user's message before `text`."""
    if wording.hedges(text, text, text) & {"consider", "condition"} or says("TENTATIVE", text):
        return None
    said = subject_words(text)
    # What is being chosen is not what is being dropped: "switch the logs to Postgres".
    dropped = subject_words(either("ADOPTING").sub(" ", text))
    scored = [
        (fit, item.position, item)
        for item in items
        if item.kind in _REVERSIBLE and (fit := _fit(item, text, said, dropped, item.position == previous))
    ]
    return max(scored, key=lambda each: each[:2])[2] if scored else None


def _fit(item: StoredItem, text: str, said: frozenset[str], dropped: frozenset[str], adjacent: bool) -> float:
    known = subject_words(item.text)
    shared = known & dropped
    if not known or not (shared or adjacent) or repeats(item.text, text):
        return 0
    if corrections.revise(item.text, text, adjacent=adjacent, alone=False):
        return 2 + len(shared) / len(known)
    chosen, share = item.kind is ItemKind.DECISION, len(shared) / len(known)
    if either("REVERSING").search(text):
        # A change that keeps the old choice as its destination is a change of something else.
        if (known & said) - dropped and not shared & value_words(item.text):
            return 0
        if chosen and not shared:
            return 0.1 if says("TAKING_BACK", text) else 0
        return share if share >= (0.25 if chosen else 0.6) else 0
    if not chosen or not says("DECIDING", text):
        return 0
    if says("REJECTING", text) and share >= 0.5 and not wording.is_negated(item.text):
        return share
    gone, fresh = known - said, said - known
    swapped = len(gone) == len(fresh) == 1 and kinds_in(item.text) == kinds_in(text)
    # "Postgres for orders" does not give way to "Postgres for invoices".
    valued = gone <= value_words(item.text) or (wording.is_korean(text) and wording.content_stems(text)[0] in known)
    return share if swapped and valued and not says("BESIDES", text) else 0


def bears_on(text: str, items: Sequence[StoredItem], previous: int) -> bool:
    """Whether it follows a decision at once, or speaks of one. It may then be a reversal that no rule can make out."""
    if any(item.kind is ItemKind.DECISION and item.position == previous and not item.follows for item in items):
        return bool(subject_words(text))
    decided = [item.text for item in items if item.kind is ItemKind.DECISION]
    said = subject_words(text) if decided else frozenset()
    return any(
        (shared := known & said) and said - known and (2 * len(shared) >= len(known) or shared & value_words(each))
        for each, known in zip(decided, map(subject_words, decided), strict=True)
    )
