"""Word lists and patterns, one module for each language. Both apply to every text, as users mix them."""

import re
from functools import cache

from turnkeeper.domain.languages import english, korean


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
