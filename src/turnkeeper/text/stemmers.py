"""Stems words of languages other than English and Korean, so that search finds their other forms.

A stem is an extra key beside the word's own term, and is marked with its language. A stored text is long enough to tell
its language. A query may be one word, so it is tried in all that it could be in.
"""

import threading
import unicodedata
from collections.abc import Collection
from functools import cache

import Stemmer

from turnkeeper.domain.cache import memoised
from turnkeeper.text import english, other_languages
from turnkeeper.text.patterns import pattern
from turnkeeper.text.terms import MARKED_WORD, POINTS, fold, key_of

_COMMON = {language: frozenset(words.split()) for language, words in other_languages.COMMON_WORDS.items()}
_ENGLISH = frozenset(english.FUNCTION_WORDS)
_NOT_ENGLISH = frozenset().union(*_COMMON.values()) - _ENGLISH
_SHORTEST, _LONGEST = 3, 40
# A stemmer keeps state during a call.
_stemming = threading.Lock()


def languages_of(words: Collection[str]) -> list[str]:
    """The likeliest two languages in Latin letters of a text with these distinct words. None if it may be English."""
    if _NOT_ENGLISH.isdisjoint(words):
        return []
    counts = sorted(((len(common.intersection(words)), name) for name, common in _COMMON.items()), reverse=True)
    least = max(len(_ENGLISH.intersection(words)) + 1, counts[0][0] - 1)
    return [name for count, name in counts[:2] if count >= least]


def is_english(text: str, words: Collection[str]) -> bool:
    """Whether it is mostly in Latin letters, and of no other language that is known here."""
    return (text.isascii() or len(text.encode()) < 1.3 * len(text)) and not languages_of(words)


def candidates_for(words: Collection[str]) -> list[str]:
    """The languages in which to try a query."""
    return [] if len(_ENGLISH.intersection(words)) > len(_NOT_ENGLISH.intersection(words)) else list(_COMMON)


def common_words(languages: Collection[str]) -> frozenset[str]:
    return frozenset().union(*(_COMMON[name] for name in languages))


def stems_in(text: str, languages: Collection[str]) -> dict[str, tuple[int, ...]]:
    """By word, the keys of its stems: in the languages of its script or, if that is Latin, in these."""
    if text.isascii() and not languages:
        return {}
    # Stemmers need the accents that `fold` takes away.
    words = pattern(MARKED_WORD).findall(pattern(POINTS).sub("", text.casefold()))
    return {
        word: found for word in words if _SHORTEST <= len(word) <= _LONGEST if (found := _keys(word, tuple(languages)))
    }


@memoised(50_000)
def _keys(word: str, latin: tuple[str, ...]) -> tuple[int, ...]:
    by_script = (names for first, last, names in other_languages.SCRIPTS if first <= word[0] <= last)
    languages = latin if word[0] < "\u0250" and word[0].isalpha() else next(by_script, ())
    composed = unicodedata.normalize("NFC", word)
    return tuple(key_of(f"{language}:{fold(_stem(composed, language))}") for language in languages)


def _stem(word: str, language: str) -> str:
    if language == "hebrew":
        return pattern(other_languages.HEBREW_AFFIXES).sub("", word)
    with _stemming:
        return str(_stemmer(language).stemWord(word))


@cache
def _stemmer(language: str) -> Stemmer.Stemmer:
    return Stemmer.Stemmer(language, 0)
