"""Reads explicit statements with no model: what a clause is about, and the value that it gives.

The same patterns read a user's "I live in Seoul" and a memory's "The user lives in Seoul", so that a
correction finds its fact whoever stored it.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from turnkeeper.domain.languages import either, english, korean, loose, says
from turnkeeper.domain.memo import memoised
from turnkeeper.memory import wording

_LONGEST = 300


class Fact(NamedTuple):
    topic: str
    """The same for two statements of the same matter."""
    value: frozenset[str]
    exclusive: bool
    """Whether another value replaces this one."""
    kind: str
    """`"fact"`, `"preference"`, `"instruction"` or `"wish"`."""


def language_of(text: str) -> Any:
    return korean if wording.is_korean(text) else english


def trimmed(text: str) -> str:
    """The user's words without greetings, openers and the final stop."""
    text = unicodedata.normalize("NFC", text[:_LONGEST]).replace("’", "'").strip()
    return loose(language_of(text).OPENERS).sub("", text).rstrip(" .!,。~")


@memoised(4096)
def plain(text: str) -> str:
    """`trimmed`, in the first person and without adverbs, for patterns to match."""
    language, text = language_of(text), trimmed(text)
    for phrase, own in language.AS_THE_USER.items():
        text = loose(phrase).sub(own, text)
    # An instruction's leading "always" is its whole point.
    return (
        text[:1] + loose(language.ADVERBS).sub("", text[1:])
        if text[:6].lower() == "always"
        else loose(language.ADVERBS).sub("", text).strip()
    )


def is_asserted(clause: str, sentence: str, message: str, *, allowing: tuple[str, ...] = ()) -> bool:
    """Whether the clause is said outright: not asked, and with no hedge but those in `allowing`."""
    hedges = wording.hedges(clause, sentence, message) - set(allowing)
    return len(clause) <= _LONGEST and not hedges and not wording.is_question(clause)


@memoised(4096)
def fact_in(clause: str) -> Fact | None:
    text = plain(clause)
    if is_remark(text):
        return None
    situation = situation_of(text)
    # "In the morning I prefer tea" says what "I prefer tea in the morning" does.
    bare = either("SITUATION").sub("", text).strip(" ,") if situation else text
    for topic, exclusive, kind, source in language_of(text).FRAMES:
        if found := loose(source).match(bare if kind == "preference" else text):
            parts = {name: " ".join(wording.meaning(part)) for name, part in found.groupdict().items()}
            if all(parts.values()):
                value_kind = next((name for name, _ in values(f"is {found['value']}")), "")
                where = f" {' '.join(sorted(situation))}" if kind == "preference" and situation else ""
                return Fact(
                    topic.format(kind=value_kind, **parts) + where, frozenset(parts["value"].split()), exclusive, kind
                )
    return None


def is_remark(text: str) -> bool:
    return bool(either("REMARK").search(text))


def situation_of(text: str) -> frozenset[str]:
    """The words of the condition on a preference, if it has one."""
    if not says("PREFERRING", text):
        return frozenset()
    return frozenset(wording.meaning(" ".join(either("SITUATION").findall(text))))


def values(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    """The names, numbers, days and the like in `text`, in order, each with its kind."""
    for found in _values().finditer(text):
        # "The" and "It" have capitals too.
        if found.lastgroup != "name" or wording.meaning(found[0].split()[0]):
            yield found.lastgroup or "", found


@cache
def _values() -> re.Pattern[str]:
    kinds = {kind: "|".join(filter(None, (korean.VALUES.get(kind), source))) for kind, source in english.VALUES.items()}
    # ASCII, so that a number ends where its Korean counter begins.
    return re.compile("|".join(f"(?P<{kind}>{source})" for kind, source in kinds.items()), re.IGNORECASE | re.ASCII)


def requested(name: str, sentence: str) -> str | None:
    """What a sentence asks to have remembered or forgotten: empty for "that", None if it asks no such thing."""
    found = loose(getattr(language_of(sentence), name)).match(trimmed(sentence).rstrip("?").removesuffix(", please"))
    return next(filter(None, found.groupdict().values()), "") if found else None


def subjects(text: str) -> set[str]:
    """The people other than the user whom a statement is about."""
    return {person for _, people in wording.about_whom(plain(text)) for person in people}


def repeats(old: str, new: str) -> bool:
    if wording.gist(old) == wording.gist(new):
        return True
    before, after = fact_in(old), fact_in(new)
    by_frame = before and after and (before.exclusive or before.kind == "wish")
    if before != after or not (by_frame or wording.meaning(old) == wording.meaning(new) != []):
        return False
    return wording.is_negated(old) == wording.is_negated(new) and _hedges(old) == _hedges(new)


def contradicts(old: str, new: str) -> bool:
    """Whether both cannot hold, going by their words alone."""
    before, after = fact_in(old), fact_in(new)
    if not (before and after) or before.topic != after.topic or _hedges(old) or _hedges(new):
        return False
    if _is_against(old) != _is_against(new):
        return before.value == after.value
    nested = before.value <= after.value or after.value <= before.value
    return before.exclusive and not _is_against(new) and not nested


def _hedges(text: str) -> set[str]:
    return wording.hedges(text, text, text)


def _is_against(text: str) -> bool:
    return wording.is_negated(loose(english.IN_PLACE_OF).sub("", text)) != says("DISLIKING", text)
