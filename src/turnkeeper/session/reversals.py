"""Finds the goal, constraint or decision that a later message takes back.

A wrong match loses something that still holds, while a missed one only leaves both in the summary, in order. So a match
needs words that say something changed, or the same sentence with another value.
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
    """The item that `text` takes back, if any.

    `items` are oldest first, and `previous` is the position of the user's message before `text`.
    """
    if wording.hedges(text, text, text) & {"consider", "condition"} or says("TENTATIVE", text):
        return None
    text_words = subject_words(text)
    # Ignore the new choice when looking for the old one: "switch the logs to Postgres" does not drop Postgres.
    dropped = subject_words(either("ADOPTING").sub(" ", text))
    scored = [
        (score, item.position, item)
        for item in items
        if item.kind in _REVERSIBLE
        and (score := _reversal_score(item, text, text_words, dropped, item.position == previous))
    ]
    return max(scored, key=lambda each: each[:2])[2] if scored else None


def _reversal_score(
    item: StoredItem, text: str, text_words: frozenset[str], dropped: frozenset[str], adjacent: bool
) -> float:
    item_words = subject_words(item.text)
    shared = item_words & dropped
    if not item_words or not (shared or adjacent) or repeats(item.text, text):
        return 0
    if corrections.revise(item.text, text, adjacent=adjacent, alone=False):
        return 2 + len(shared) / len(item_words)
    is_decision, share = item.kind is ItemKind.DECISION, len(shared) / len(item_words)
    if either("REVERSING").search(text):
        # If the item matches what is being switched to, the message is changing something else.
        if (item_words & text_words) - dropped and not shared & value_words(item.text):
            return 0
        if is_decision and not shared:
            return 0.1 if says("TAKING_BACK", text) else 0
        return share if share >= (0.25 if is_decision else 0.6) else 0
    if not is_decision or not says("DECIDING", text):
        return 0
    if says("REJECTING", text) and share >= 0.5 and not wording.is_negated(item.text):
        return share
    removed, added = item_words - text_words, text_words - item_words
    swapped = len(removed) == len(added) == 1 and kinds_in(item.text) == kinds_in(text)
    # The word that differs must be a value: "Postgres for invoices" does not reverse "Postgres for orders".
    changes_value = removed <= value_words(item.text) or (
        wording.is_korean(text) and wording.content_stems(text)[0] in item_words
    )
    return share if swapped and changes_value and not says("BESIDES", text) else 0


def bears_on(text: str, items: Sequence[StoredItem], previous: int) -> bool:
    """Whether `text` comes right after a decision, or mentions one. It may then be a reversal that the rules miss."""
    if any(item.kind is ItemKind.DECISION and item.position == previous and not item.follows for item in items):
        return bool(subject_words(text))
    decided = [item.text for item in items if item.kind is ItemKind.DECISION]
    text_words = subject_words(text) if decided else frozenset()
    return any(
        (shared := item_words & text_words)
        and text_words - item_words
        and (2 * len(shared) >= len(item_words) or shared & value_words(each))
        for each, item_words in zip(decided, map(subject_words, decided), strict=True)
    )
