"""Finds the goal, constraint or decision that a later message takes back.

A wrong match loses something that still holds, and a missed one leaves both in order. So it takes words that
say something changed, or the same sentence with another value.
"""

from collections.abc import Sequence

from turnkeeper.domain.languages import either, english, korean, says
from turnkeeper.domain.memo import memoised
from turnkeeper.domain.session import Note, NoteKind
from turnkeeper.memory import wording
from turnkeeper.memory.rules import corrections
from turnkeeper.memory.values import kinds_in, value_words
from turnkeeper.session.extracts import repeats, words_of

_GENERIC = frozenset(
    wording.meaning(" ".join(english.CHOOSING + korean.CHOOSING + english.CUE_WORDS + korean.CUE_WORDS))
)
_REVERSIBLE = (NoteKind.GOAL, NoteKind.CONSTRAINT, NoteKind.DECISION, NoteKind.DETAIL)


@memoised(8192)
def subject_words(text: str) -> frozenset[str]:
    return words_of(text) - _GENERIC


def may_reverse(text: str) -> bool:
    return any(says(name, text) for name in ("REVERSING", "DECIDING", "CORRECTING"))


def reversed_by(text: str, notes: Sequence[Note], previous: int) -> Note | None:
    """`notes` are oldest first, and `previous` is the position of the user's message before `text`."""
    if wording.hedges(text, text, text) & {"consider", "condition"} or says("TENTATIVE", text):
        return None
    said = subject_words(text)
    # What is being chosen is not what is being dropped: "switch the logs to Postgres".
    dropped = subject_words(either("ADOPTING").sub(" ", text))
    scored = [
        (fit, note.position, note)
        for note in notes
        if note.kind in _REVERSIBLE and (fit := _fit(note, text, said, dropped, note.position == previous))
    ]
    return max(scored, key=lambda each: each[:2])[2] if scored else None


def _fit(note: Note, text: str, said: frozenset[str], dropped: frozenset[str], adjacent: bool) -> float:
    known = subject_words(note.text)
    shared = known & dropped
    if not known or not (shared or adjacent) or repeats(note.text, text):
        return 0
    if corrections.revise(note.text, text, adjacent=adjacent, alone=False):
        return 2 + len(shared) / len(known)
    chosen, share = note.kind is NoteKind.DECISION, len(shared) / len(known)
    if either("REVERSING").search(text):
        # A change that keeps the old choice as its destination is a change of something else.
        if (known & said) - dropped and not shared & value_words(note.text):
            return 0
        if chosen and not shared:
            return 0.1 if says("TAKING_BACK", text) else 0
        return share if share >= (0.25 if chosen else 0.6) else 0
    if not chosen or not says("DECIDING", text):
        return 0
    if says("REJECTING", text) and share >= 0.5 and not wording.is_negated(note.text):
        return share
    gone, fresh = known - said, said - known
    swapped = len(gone) == len(fresh) == 1 and kinds_in(note.text) == kinds_in(text)
    # "Postgres for orders" does not give way to "Postgres for invoices".
    valued = gone <= value_words(note.text) or (wording.is_korean(text) and wording.meaning(text)[0] in known)
    return share if swapped and valued and not says("BESIDES", text) else 0


def bears_on(text: str, notes: Sequence[Note], previous: int) -> bool:
    """Whether it follows a decision at once, or speaks of one. It may then be a reversal that no rule can make out."""
    if any(note.kind is NoteKind.DECISION and note.position == previous and not note.follows for note in notes):
        return bool(subject_words(text))
    decided = [note.text for note in notes if note.kind is NoteKind.DECISION]
    said = subject_words(text) if decided else frozenset()
    return any(
        (shared := known & said) and said - known and (2 * len(shared) >= len(known) or shared & value_words(each))
        for each, known in zip(decided, map(subject_words, decided), strict=True)
    )
