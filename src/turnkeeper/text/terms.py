"""Cuts text into sentences, content words and search terms. Case, accents and Unicode form do not matter."""

import re
import threading
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise
from zlib import crc32

import Stemmer

from turnkeeper.domain import pacing
from turnkeeper.domain.cache import per_word
from turnkeeper.text import english, hangul, korean
from turnkeeper.text.patterns import pattern

_FUNCTION_WORDS = frozenset(english.FUNCTION_WORDS + korean.FUNCTION_WORDS)
_PRESENT = {form: verb for verb, *forms in english.IRREGULAR for form in forms} | {"got": "get"}
_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff"
_WORDS = rf"[가-힣]+|[{_UNSPACED}]+|[^\W_가-힣{_UNSPACED}]+"
# Thai, Lao, Myanmar and Khmer put no spaces between words either.
_SOUTHEAST_ASIAN = r"\u0e01-\u0e4e\u0e81-\u0ece\u1000-\u103f\u1780-\u17d3"
# Python's `\w` leaves out combining marks, such as the vowel signs of Indic scripts.
MARKED_WORD = r"(?:[^\W_]|[\u0300-\u036f\u0900-\u0963\u0970-\u0df3])+"
_SEARCH_WORDS = (
    rf"[가-힣]+|[{_UNSPACED}]+|[{_SOUTHEAST_ASIAN}]+"
    rf"|(?:[^\W_가-힣{_UNSPACED}{_SOUTHEAST_ASIAN}]|[\u0900-\u0963\u0970-\u0df3])+"
)
# The vowel points of Hebrew and Arabic, which most writers leave out.
POINTS = r"[\u0591-\u05bd\u05bf-\u05c7\u0640\u064b-\u0652]"
_CAMEL_CASE, _HUMPS = re.compile(r"[a-z][A-Z]|[A-Z]{2}[a-z]{2}"), re.compile(r"[A-Z]{2,}(?![a-z])|[A-Z]?[a-z]{2,}")
_LETTERS = re.compile(r"(?<![A-Za-z])[A-Za-z]{4,63}(?![A-Za-z])")
# C++, F# and 3.12.4, whose signs `split_words` drops.
_SIGNED = re.compile(r"(?<![A-Za-z0-9])[A-Za-z](?:\+\+|#)(?![A-Za-z0-9])|(?<![\d.])\d{1,9}(?:\.\d{1,9}){1,5}")
_ACCENTS = re.compile(r"[\u0300-\u036f]")
# Base64, and the commas in 1,200.
_NOISE = re.compile(r"(?<![A-Za-z0-9+/=])[A-Za-z0-9+/=]{64,}|,(?<=\d,)(?=\d{3}\b)")
_THOUSANDS = re.compile(r",\d{3}")
_ASCII_WORDS = bytes(ord(chr(code).lower()) if chr(code).isalnum() and code < 128 else 32 for code in range(256))
_PIECES = re.compile(r".{1,400}(?:\s|$)|.{400}", re.DOTALL)
_NO_ABBREVIATION = "".join(rf"(?<!\b{re.escape(short)}\.)" for short in english.ABBREVIATIONS)
_SENTENCE = re.compile(rf"\S.*?(?:[.!?…]{_NO_ABBREVIATION}[\"'”’)]{{0,3}}(?=\s|$)|[。！？]|$)", re.MULTILINE)
_WHOLE = re.compile(r"(?s)\S.*")
_LONGEST_WORD, _MOST_IN_A_PIECE = 64, 128

# A stemmer is not thread-safe, so it is used under a lock.
_stemmer, _stemming = Stemmer.Stemmer("english", 0), threading.Lock()


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    # Normalising a long run of combining marks takes quadratic time, so it is done in pieces.
    decomposed = "".join(unicodedata.normalize("NFKD", piece) for piece in _PIECES.findall(text.casefold()))
    pieces = _PIECES.findall(_ACCENTS.sub("", decomposed))
    return "".join(unicodedata.normalize("NFC", piece) for piece in pieces).replace("’", "'")


def sentences(text: str) -> Iterator[re.Match[str]]:
    """One at a time, since keeping all the matches of a long text brings on a full garbage collection."""
    if len(text) <= pacing.LONG_TEXT:
        yield from _SENTENCE.finditer(text)
        return
    for span in pacing.spans(text):
        # A piece of countless tiny sentences is data, and counts as one.
        in_piece = list(islice(_SENTENCE.finditer(text, *span), _MOST_IN_A_PIECE))
        yield from in_piece if len(in_piece) < _MOST_IN_A_PIECE else _WHOLE.finditer(text, *span)


def passage_spans(text: str, characters: int) -> list[tuple[int, int]]:
    """Whole sentences, gathered into pieces of about this size."""
    found: list[tuple[int, int]] = []
    for sentence in sentences(text):
        start, end = sentence.span()
        if found and end - found[-1][0] <= characters:
            start = found.pop()[0]
        while end - start > 2 * characters:
            limit = start + characters
            cut = max(text.rfind(" ", limit - 60, limit), 0) or limit
            found.append((start, cut))
            start = cut
        found.append((start, end))
    return found


def split_words(text: str) -> list[str]:
    if text.isascii():
        # Most text has no noise, and is cut several times faster without a pattern.
        plain = ("," not in text or not _THOUSANDS.search(text)) and max(
            map(len, text.split()), default=0
        ) < _LONGEST_WORD
        if plain:
            return text.encode().translate(_ASCII_WORDS).decode().split()
    found = pattern("[a-z0-9]+" if text.isascii() else _WORDS).findall(fold(_NOISE.sub("", text)))
    return [word[:_LONGEST_WORD] for word in found]


def search_words(text: str) -> list[str]:
    return whole_words(text) + identifiers(text)


def whole_words(text: str) -> list[str]:
    """Like `split_words`, but it keeps the words of Indic scripts and the runs of unspaced ones whole.

    Tombstones hold hashes of what `split_words` gives, so that cannot change. An index can be made again.
    """
    if text.isascii():
        return split_words(text)
    runs = pattern(_SEARCH_WORDS).findall(pattern(POINTS).sub("", fold(_NOISE.sub("", text))))
    return [piece for run in runs for piece in _pieces(run)]


def identifiers(text: str) -> list[str]:
    """The parts of names such as `BasketTotals`, and names with signs, such as `C++` and `3.12.4`."""
    found = []
    if _CAMEL_CASE.search(text):
        names = (name for name in _LETTERS.findall(_NOISE.sub("", text)) if _CAMEL_CASE.search(name))
        found += [part.lower() for name in names for part in _HUMPS.findall(name)]
    if "." in text[:-1] or "+" in text or "#" in text:
        found += map(str.lower, _SIGNED.findall(text))
    return found


def _pieces(run: str) -> list[str]:
    """A long run of an unspaced script is a whole clause. Its pieces overlap, so that no bigram is lost."""
    if len(run) <= _LONGEST_WORD or run[0] < "\u0e00":
        return [run[:_LONGEST_WORD]]
    return [run[start : start + _LONGEST_WORD] for start in range(0, len(run), _LONGEST_WORD - 8)]


def terms(text: str) -> list[str]:
    """The search terms of `text`: its content words' stems. Korean and unspaced scripts are cut into bigrams."""
    return [term for piece in pacing.pieces(text) for word in search_words(piece) for term in terms_of(word)]


def terms_of(word: str) -> list[str]:
    return _pairs(stem) if (stem := stem_of(_PRESENT.get(word, word))) else []


def key_of(term: str) -> int:
    """The number that stands for a term in the index. Collisions are rare, and cost only a wrong match."""
    return crc32(term.encode())


def keys(words: Iterable[str]) -> Iterator[int]:
    """What the words are indexed by: their terms, and fragments that catch what a rough Korean stem misses."""
    return chain.from_iterable(map(_keys_of, words))


@per_word
def _keys_of(word: str) -> tuple[int, ...]:
    found = terms_of(word)
    if found and "가" <= word[0] <= "힣":
        found += [f"{word[0]}-", *map("".join, pairwise(word))]
    return tuple(dict.fromkeys(map(key_of, found)))


@per_word
def stem_of(word: str) -> str:
    """Empty for a function word, or for a particle that followed a word of another script."""
    # Bare jamo (Korean letters), as in ㅋㅋ, stand for laughter or tears and carry no content.
    if word in _FUNCTION_WORDS or "\u1100" <= word[0] <= "\u11ff":
        return ""
    if "가" <= word[0] <= "힣":
        stem = hangul.stem(word)
        return "" if stem in _FUNCTION_WORDS or word in hangul.PARTICLES else stem
    with _stemming:
        return str(_stemmer.stemWord(word))


def _pairs(stem: str) -> list[str]:
    if "\u0e00" <= stem[0] < "\u1800" and pattern(f"[{_SOUTHEAST_ASIAN}]").match(stem):
        letters = pattern(r"(?s).\W*").findall(stem)  # Each with its vowel and tone marks.
        return [first + second for first, second in pairwise(letters)] or [stem]
    if not "\u3040" <= stem[0] <= "힣" or len(stem) == 1:
        return [stem]
    pairs = [first + second for first, second in pairwise(stem)]
    # One Chinese character is often a word by itself.
    return pairs + [character for character in stem if "\u3400" <= character <= "\u9fff"]
