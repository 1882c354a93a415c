"""Finds the names, numbers, days and the like in a text."""

import re
from collections.abc import Iterator
from functools import cache

from turnkeeper.domain.cache import memoised
from turnkeeper.text import english, korean, wording

# Four digits or more, and not a year.
_LONG_NUMBER = r"(?!(?:19|20)\d\d$)\d{4,}"


def values(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    """(kind, match) for each value in the text, in order."""
    for found in _pattern().finditer(text):
        # A capitalised stop word, such as "The" or "It", is not a name.
        if found.lastgroup != "name" or wording.content_stems(found[0].split()[0]):
            yield found.lastgroup or "", found


def kind_of(value: str) -> str:
    return next((kind for kind, _ in values(f"is {value}")), "")


def kinds_in(text: str) -> set[str]:
    return {kind for kind, _ in values(f"is {text[:1].lower()}{text[1:]}")}


@memoised(4096)
def value_words(text: str) -> frozenset[str]:
    return frozenset(wording.content_stems(" ".join(found[0] for _, found in values(text))))


@cache
def _pattern() -> re.Pattern[str]:
    kinds = {kind: "|".join(filter(None, (korean.VALUES.get(kind), source))) for kind, source in english.VALUES.items()}
    # ASCII, so that a number ends where its Korean counter begins.
    return re.compile("|".join(f"(?P<{kind}>{source})" for kind, source in kinds.items()), re.IGNORECASE | re.ASCII)


def phrases_of(fact: str, stated_value: str = "") -> list[frozenset[str]]:
    """The stems of each name or number that gives a fact away by itself: a long one, or the only one that it has."""
    texts = [found[0] for kind, found in values(fact) if kind in ("name", "number")]
    found = [frozenset(wording.content_stems(text)) for text in (*texts, stated_value)]
    # A script with no capitals does not mark its names, so there the stated value counts as one.
    names = texts or [stated_value] * (not stated_value.isascii())
    only_name = len(names) == 1 and not names[0][0].isdigit() and found[0]
    return [
        stems
        for stems in dict.fromkeys(found)
        if len(stems) > 1 or stems == only_name or any(re.fullmatch(_LONG_NUMBER, stem) for stem in stems)
    ]


def short_forms(text: str) -> set[str]:
    """How a reply may shorten the text's large numbers: 85,000 as 85k, 85 thousand or 8만 5천."""
    numbers = [int(word) for word in wording.content_stems(text) if word.isascii() and word.isdigit()]
    leading = {str(n // unit) for n in numbers for unit in (10**3, 10**4, 10**6) if n >= max(unit, 3000)}
    return {digits + unit for digits in leading for unit in ("", "k", "m")}
