"""Compiles and applies the patterns of `english` and `korean`. Both apply to every text, as users mix languages."""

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
    """A case-insensitive pattern that matches the English or the Korean pattern of that name."""
    return loose(f"{getattr(english, name)}|{getattr(korean, name)}")


def says(name: str, text: str) -> bool:
    """Whether `either(name)` is found in `text`. ASCII text needs only the English one, which is much quicker."""
    return bool(_in_lower_case(name).search(text.lower()) if text.isascii() else either(name).search(text))


def occurs(in_english: str, in_korean: str, folded: str) -> bool:
    """Like `says`, but given the two patterns, and text that is in lower case already."""
    return bool((_in_ascii(in_english) if folded.isascii() else pattern(in_english, in_korean)).search(folded))


@cache
def _in_lower_case(name: str) -> re.Pattern[str]:
    return _in_ascii(re.sub(r"(?<!\\)(?<!\(\?)[A-Z]", lambda letter: letter[0].lower(), getattr(english, name)))


@cache
def _in_ascii(source: str) -> re.Pattern[str]:
    return re.compile(source, re.ASCII)
