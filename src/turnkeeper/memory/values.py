"""Finds the names, numbers, days and the like in a text."""

import re
from collections.abc import Iterator
from functools import cache

from turnkeeper.domain.cache import memoised
from turnkeeper.text import english, korean, wording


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
