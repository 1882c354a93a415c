"""Finds the words that say what a value is, such as "contraseña" or "passport number"."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cached_property
from itertools import groupby

from turnkeeper.text.patterns import pattern

Span = tuple[int, int]

# Letters that people replace when their keyboard lacks them, and that Unicode does not take apart.
_PLAIN_LETTERS = str.maketrans("łıøðđ", "liodd")
_SPELLED_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "'": "’"})
# A digest adds these two signs to ASCII text. No label has them, and the patterns for all scripts are slow to compile.
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f…→]")


def lower(text: str) -> str:
    """Lower case with every character in its place. İ is the one letter that `str.lower` turns into two."""
    return text.replace("İ", "i").lower()


class Labels:
    """Lists from `text.secret_words`, ready to be searched for. Nothing is compiled until it is needed."""

    def __init__(self, *lists: str) -> None:
        self._lists = lists

    def may_occur(self, lowered: str) -> bool:
        """A quick check, which ignores word boundaries."""
        plain = lowered.isascii() or not _BEYOND_ASCII.search(lowered)
        return bool((self._any_in_ascii if plain else self._any).search(lowered))

    def find(self, lowered: str) -> list[Span]:
        """Where the labels are, in order. Of labels that overlap, the first and longest counts."""
        if not self.may_occur(lowered):
            return []
        found: list[Span] = []
        for word in filter(lowered.__contains__, self._forms):
            found += (each.span() for each in pattern(self._forms[word]).finditer(lowered))
        apart: list[Span] = []
        for start, end in sorted(found, key=lambda span: (span[0], -span[1])):
            if not apart or start >= apart[-1][1]:
                apart.append((start, end))
        return apart

    @cached_property
    def _forms(self) -> dict[str, str]:
        entries = [entry.strip() for listed in self._lists for entry in re.split("[,\n]", listed.strip())]
        return {word: _form(word, entry) for entry in entries for word in _spellings(entry.strip("*"))}

    @cached_property
    def _any(self) -> re.Pattern[str]:
        return re.compile(_trie(self._forms))

    @cached_property
    def _any_in_ascii(self) -> re.Pattern[str]:
        return re.compile(_trie(filter(str.isascii, self._forms)))


def _trie(words: Iterable[str]) -> str:
    """A pattern for the start of any of the words. Shared beginnings are tested once, which makes it quick."""
    if "" in (ordered := sorted(words)):
        return ""
    groups = groupby(ordered, lambda word: word[0])
    return f"(?:{'|'.join(re.escape(first) + _trie(word[1:] for word in group) for first, group in groups)})"


def _spellings(word: str) -> set[str]:
    if not word[0].islower():
        return {word}
    decomposed = unicodedata.normalize("NFD", word)
    plain = "".join(letter for letter in decomposed if not unicodedata.combining(letter)).translate(_PLAIN_LETTERS)
    return {word, decomposed, plain, word.translate(_SPELLED_OUT)}


def _form(word: str, entry: str) -> str:
    """Scripts with no capitals join particles to a word, or have no spaces, so only the others need word boundaries."""
    if not word[0].islower():
        return re.escape(word)
    letter = "[a-zß-ɏ]" if word[0] < "\u0370" else "[ά-ӿ]"
    before = "" if entry.startswith("*") else f"(?<!{letter}.{{{len(word)}}})"
    after = f"{letter}{{0,12}}" if entry.endswith("*") else f"(?!{letter})" if word[-1].isalpha() else ""
    return re.escape(word) + before + after
