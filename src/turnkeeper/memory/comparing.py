"""An earlier statement and a sentence that may correct it, and the ways in which the two are compared."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from turnkeeper.domain.languages import english, korean, loose, says
from turnkeeper.domain.memo import memoised
from turnkeeper.memory import statements, wording
from turnkeeper.memory.statements import language_of, plain
from turnkeeper.memory.swapping import CUES

TIME = frozenset(wording.meaning(" ".join(english.TIME_WORDS)))
GENERIC = frozenset(wording.meaning(" ".join(english.GENERIC + korean.GENERIC)))
UNITS = frozenset(korean.COUNTERS)


class Revision(NamedTuple):
    content: str
    strength: int
    """Of several statements that a sentence could correct, it corrects the strongest."""


class Old(NamedTuple):
    text: str
    words: list[str]
    """Its content words in order, without those of time."""
    adjacent: bool


class New(NamedTuple):
    text: str
    clauses: tuple[str, ...]
    brief: bool
    message: str


def other_subject(old: Old, new: New) -> bool:
    """Whether the new sentence is an order, or is about something that the old one does not mention."""
    text = plain(new.text)
    named = loose(language_of(text).OTHER_SUBJECT).match(text)
    return bool(
        says("ORDERING", text)
        or (named and set(words_in(named["subject"])).isdisjoint({*old.words, *CUES}) and words_in(named["subject"]))
    )


def withdrawn_in(new: New) -> set[str]:
    """The words that the sentence names as what no longer holds."""
    named = [*matches("WITHDRAWING", plain(new.text)), *matches("ENDING", new.text)]
    return {word for found in named for word in words_in(found.groupdict().get("old") or found["thing"])}


def same_unit(text: str, old: Old) -> bool:
    """ "It's 30 degrees now" does not correct a locker, nor "11시" an age."""
    allowed = {*wording.meaning(old.text), *CUES, *TIME}
    if (
        loose(english.MONEY).search(text)
        and loose(english.ORDINAL).search(old.text)
        and not loose(english.MONEY).search(old.text)
    ):
        return False
    for kind, found in statements.values(text):
        unit = loose(r" ?\w+").match(text, found.end()) if kind == "number" else None
        if unit and unit[0][:1] in korean.COUNTERS and unit[0][:1] in old.text:
            continue
        if unit and not any(
            word.startswith(known) for word in wording.meaning(unit[0]) or [""] for known in (allowed if word else [""])
        ):
            return False
    return True


@memoised(4096)
def value_words(text: str) -> frozenset[str]:
    return frozenset(wording.meaning(" ".join(found[0] for _, found in statements.values(text))))


def matches(name: str, *texts: str) -> Iterator[re.Match[str]]:
    patterns = map(loose, getattr(language_of(texts[-1]), name))
    return (found for each in patterns for text in texts if (found := each.search(text)))


def words_in(text: str) -> list[str]:
    return [word for word in wording.meaning(text) if word not in TIME]


def subject_of(old: Old) -> set[str]:
    """The subject of a statement that says what something is. "My favourite" is not "my favourite cake"."""
    named = loose(english.COPULAR).match(plain(old.text))
    return set(wording.meaning(named["subject"])) if named else set()


def means_now(new: New) -> bool:
    return says("NOWADAYS", new.text) and not says("BESIDES", new.text)


def article(text: str) -> bool:
    return bool(loose(english.IS_A).search(text))


def linking(text: str) -> str | None:
    """The preposition straight after the verb: "work at" is not "work from"."""
    return found["link"].lower() if (found := loose(english.LINK).match(plain(text))) else None


def is_value(text: str, words: set[str]) -> bool:
    return wording.is_korean(text) or words <= value_words(text)


def beside_values(given: str, old: Old) -> set[str]:
    named = " ".join(found[0] for _, found in statements.values(f"is {given}"))
    known = wording.tokens(f"{named} {old.text}")
    return {token.stem for token in wording.tokens(given, known)} - {token.stem for token in known} - TIME - {""}
