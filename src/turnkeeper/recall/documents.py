"""What the index keeps of one text: its terms, the sentences that each stands in, and a few traits."""

from datetime import date
from enum import IntEnum
from typing import NamedTuple

from turnkeeper.text import dates, english, korean
from turnkeeper.text.patterns import loose, pattern, says
from turnkeeper.text.terms import key_of, keys, sentences, split_words, terms

# A text's sentences are dealt, in order, into at most this many stretches. A term's mask has a bit for each.
STRETCHES = 16
_DATING = frozenset(english.DATING)
_COUNTING = frozenset(english.COUNTING)
_FIRST_PERSON = frozenset(english.FIRST_PERSON + korean.FIRST_PERSON)
_AMENDING = english.MISTAKEN, english.ANAPHORIC, korean.MISTAKEN, korean.ANAPHORIC
# Traits are read from the start of a text. A correction is short.
_READ, _BRIEF = 1500, 200


class Trait(IntEnum):
    ASSISTANT = 1
    MEMORY = 2
    TIMED = 4
    NUMBERED = 8
    FIRST_PERSON = 16
    PREFERRING = 32
    CORRECTING = 64
    STATING = 128
    AMENDING = 256
    """It corrects what was just said, as "make that 92" does."""
    BRIEF = 512


class Origin(NamedTuple):
    position: int
    conversation: int = 0
    parent: int = 0
    recall_scope: int = 0


class Row(NamedTuple):
    """Every field fits in 32 signed bits."""

    position: int
    conversation: int
    parent: int
    recall_scope: int
    speaker: int
    day: int
    meant_first: int
    meant_last: int
    """The days that its first relative date means, or 0."""
    length: int
    asking: int
    """The mask of the stretches that hold a question."""
    traits: int


class Document(NamedTuple):
    row: Row
    masks: dict[int, int]
    """By key."""


def read(text: str, origin: Origin, day: date, role: str = "user", name: str | None = None) -> Document:
    masks: dict[int, int] = {}
    words: set[str] = set()
    asking = traits = 0
    found = sentences(text)
    for number, sentence in enumerate(found):
        bit = 1 << number * STRETCHES // max(len(found), STRETCHES)
        its_words = split_words(sentence[0])
        words.update(its_words)
        for key in keys(its_words):
            masks[key] = masks.get(key, 0) | bit
        if sentence[0].endswith(("?", "？")):
            asking |= bit
        else:
            traits = Trait.STATING
    start = text[:_READ].lower()
    timed = not _DATING.isdisjoint(words) or (not start.isascii() and pattern(korean.DATING).search(start))
    brief = role == "user" and len(text) <= _BRIEF and masks and not says("PASSING", text)
    correcting = brief and says("CORRECTING", text)
    for trait, holds in (
        (Trait.ASSISTANT, role == "assistant"),
        (Trait.MEMORY, role == "memory"),
        (Trait.TIMED, timed),
        (Trait.NUMBERED, not _COUNTING.isdisjoint(words) or pattern(r"\d").search(start)),
        (Trait.FIRST_PERSON, not _FIRST_PERSON.isdisjoint(words)),
        (Trait.PREFERRING, role != "assistant" and says("PREFERS", start)),
        (Trait.BRIEF, brief),
        (Trait.CORRECTING, correcting),
        (Trait.AMENDING, correcting and any(loose(source).search(text) for source in _AMENDING)),
    ):
        traits |= trait if holds else 0
    meant = next(iter(dates.relative(start, day)), (0, 0)) if timed and role != "assistant" else (0, 0)
    position, conversation, parent, recall_scope = origin
    place = position, conversation, parent, narrowed(recall_scope), speaker_key(name), day.toordinal()
    return Document(Row(*place, *meant, len(masks), asking, traits), masks)


def speaker_key(name: str | None) -> int:
    """People are asked about by their given name, which in Korean comes last."""
    if not name:
        return 0
    found = terms(name) or [name]
    return narrowed(key_of(found[-1 if "가" <= name[0] <= "힣" else 0]))


def narrowed(number: int) -> int:
    """To 31 bits, and 0 only for 0."""
    return number and number % (2**31 - 1) + 1
