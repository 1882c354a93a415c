"""What the index keeps of one text: its terms, the sentences that each occurs in, and a few traits."""

from datetime import date
from enum import IntEnum
from itertools import chain
from typing import NamedTuple

from turnkeeper.domain import pacing
from turnkeeper.text import dates, disclosure, english, korean, stemmers
from turnkeeper.text.patterns import loose, pattern, says
from turnkeeper.text.terms import fold, identifiers, key_of, keys, sentences, terms, whole_words
from turnkeeper.text.wording import own_words

# A text is divided into at most this many stretches of consecutive sentences. A term's mask has a bit for each.
STRETCHES = 16
_DATING = frozenset(english.DATING)
_COUNTING = frozenset(english.COUNTING)
_FIRST_PERSON = frozenset(english.FIRST_PERSON + korean.FIRST_PERSON)
_AMENDING = english.MISTAKEN, english.ANAPHORIC, korean.MISTAKEN, korean.ANAPHORIC
# In characters: how much of a text is searched for traits, and the longest message that can count as a correction.
_TRAIT_CHARACTERS, _BRIEF = 1500, 200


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
    LIMITING = 1024
    """It states a lasting preference or constraint."""
    WITHDRAWING = 2048
    """It may ask for something to be forgotten."""
    PRIVATE = 4096


# The bits of a text's traits from this one up hold its `disclosure.level`.
DISCLOSURE = 13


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
    """The first and last day that the text's first relative date ("last week") means, as ordinals, or 0."""
    length: int
    asking: int
    """The mask of the stretches that hold a question."""
    traits: int


class Document(NamedTuple):
    row: Row
    masks: dict[int, int]
    """For each term's key, a bit mask of the stretches that have the term."""


def read(text: str, origin: Origin, day: date, role: str = "user", name: str | None = None) -> Document:
    masks: dict[int, int] = {}
    asking = traits = 0
    found = [sentence[0] for sentence in sentences(text)]
    by_sentence, words = [], set[str]()
    for sentence in pacing.paced(found):
        by_sentence.append(tuple(whole_words(sentence)))
        words.update(by_sentence[-1])
    languages = stemmers.languages_of(words)
    for number, (sentence, sentence_words) in enumerate(zip(pacing.paced(found), by_sentence, strict=True)):
        bit = 1 << number * STRETCHES // max(len(found), STRETCHES)
        for key in keys(sentence_words):
            masks[key] = masks.get(key, 0) | bit
        if sentence.endswith(("?", "？")):
            asking |= bit
        else:
            traits = Trait.STATING
    length = len(masks)
    # Other forms of its words find it, but make it no longer and count once each.
    for piece in pacing.pieces(text):
        for key in chain(keys(identifiers(piece)), *stemmers.stems_in(piece, languages).values()):
            masks.setdefault(key, 1)
    start = text[:_TRAIT_CHARACTERS].lower()
    timed = not _DATING.isdisjoint(words) or (not start.isascii() and pattern(korean.DATING).search(start))
    brief = role == "user" and len(text) <= _BRIEF and masks and not says("PASSING", text)
    correcting = brief and says("CORRECTING", text)
    for trait, applies in (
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
        traits |= trait if applies else 0
    if role == "user":
        traits |= _about_the_writer(text[:_TRAIT_CHARACTERS], words)
    meant = next(iter(dates.relative(start, day)), (0, 0)) if timed and role != "assistant" else (0, 0)
    position, conversation, parent, recall_scope = origin
    leading_fields = position, conversation, parent, to_31_bits(recall_scope), speaker_key(name), day.toordinal()
    return Document(Row(*leading_fields, *meant, length, asking, traits), masks)


def _about_the_writer(text: str, words: set[str]) -> int:
    folded, level = fold(text), disclosure.level(text, words, is_english=stemmers.is_english(text, words))
    limiting = disclosure.is_limiting(fold(own_words(text)))
    traits = disclosure.may_withdraw(folded) * Trait.WITHDRAWING | disclosure.is_private(folded) * Trait.PRIVATE
    return level << DISCLOSURE | limiting * Trait.LIMITING | traits


def speaker_key(name: str | None) -> int:
    """The key of the speaker's given name, which is what queries use. In a Korean name it comes last."""
    if not name:
        return 0
    found = terms(name) or [name]
    return to_31_bits(key_of(found[-1 if "가" <= name[0] <= "힣" else 0]))


def to_31_bits(number: int) -> int:
    """Reduce a number to 31 bits, to fit a `Row`. Only 0 maps to 0."""
    return number and number % (2**31 - 1) + 1
