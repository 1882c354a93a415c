"""Word lists and patterns, one module for each language. Both apply to every text, as users mix them."""

import re
from functools import cache

from turnkeeper.text import english, korean


@cache
def pattern(*alternatives: str) -> re.Pattern[str]:
    """Compiled on first use. Ranges as wide as Hangul are slow to compile, and importing should be quick."""
    return re.compile("|".join(alternatives))


@cache
def loose(source: str) -> re.Pattern[str]:
    return pattern(f"(?i){source}")


@cache
def either(name: str) -> re.Pattern[str]:
    """Both languages' pattern of that name."""
    return loose(f"{getattr(english, name)}|{getattr(korean, name)}")


def says(name: str, text: str) -> bool:
    """Whether `either(name)` is found in `text`. Most text is ASCII, where there is a way several times quicker."""
    return bool(_in_lower_case(name).search(text.lower()) if text.isascii() else either(name).search(text))


def occurs(ours: str, theirs: str, folded: str) -> bool:
    """The same, for an English and a Korean pattern and text that is in lower case already."""
    return bool((_in_ascii(ours) if folded.isascii() else pattern(ours, theirs)).search(folded))


@cache
def _in_lower_case(name: str) -> re.Pattern[str]:
    return _in_ascii(re.sub(r"(?<!\\)(?<!\(\?)[A-Z]", lambda letter: letter[0].lower(), getattr(english, name)))


@cache
def _in_ascii(source: str) -> re.Pattern[str]:
    return re.compile(source, re.ASCII)
