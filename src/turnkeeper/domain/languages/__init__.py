"""Word lists and patterns, one module for each language. Both apply to every text, as users mix them."""

import re
from functools import cache


@cache
def pattern(*alternatives: str) -> re.Pattern[str]:
    """Compiled on first use. Ranges as wide as Hangul are slow to compile, and importing should be quick."""
    return re.compile("|".join(alternatives))
