"""Cuts text into sentences, content words and search terms. Case, accents and Unicode form do not matter."""

import re
import threading
import unicodedata
from functools import lru_cache
from itertools import chain, pairwise

import Stemmer

from turnkeeper.domain.languages import english, korean, pattern
from turnkeeper.recall import hangul

_FUNCTION_WORDS = frozenset(english.FUNCTION_WORDS + korean.FUNCTION_WORDS)
_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff"
_WORDS = rf"[가-힣]+|[{_UNSPACED}]+|[^\W_가-힣{_UNSPACED}]+"
_ACCENTS = re.compile(r"[\u0300-\u036f]")
# Base64, and the commas in 1,200.
_NOISE = re.compile(r"(?<![A-Za-z0-9+/=])[A-Za-z0-9+/=]{64,}|,(?<=\d,)(?=\d{3}\b)")
_PIECES = re.compile(r".{1,400}(?:\s|$)|.{400}", re.DOTALL)
_NO_ABBREVIATION = "".join(rf"(?<!\b{re.escape(short)}\.)" for short in english.ABBREVIATIONS)
_SENTENCE = re.compile(rf"\S.*?(?:[.!?…]{_NO_ABBREVIATION}[\"'”’)]{{0,3}}(?=\s|$)|[。！？]|$)", re.MULTILINE)
_LONGEST_WORD = 64

# A stemmer keeps its working state in itself.
_stemmer, _stemming = Stemmer.Stemmer("english", 0), threading.Lock()


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    # Normalising a long run of combining marks takes quadratic time, so it is done in pieces.
    decomposed = "".join(unicodedata.normalize("NFKD", piece) for piece in _PIECES.findall(text.casefold()))
    pieces = _PIECES.findall(_ACCENTS.sub("", decomposed))
    return "".join(unicodedata.normalize("NFC", piece) for piece in pieces).replace("’", "'")


def sentences(text: str) -> list[re.Match[str]]:
    return list(_SENTENCE.finditer(text))


def split_words(text: str) -> list[str]:
    found = pattern("[a-z0-9]+" if text.isascii() else _WORDS).findall(fold(_NOISE.sub("", text)))
    return [word[:_LONGEST_WORD] for word in found]


def terms(text: str) -> list[str]:
    """What `text` is indexed and searched by. Scripts that join their words are cut into pairs."""
    stems = list(filter(None, map(stem_of, split_words(text))))
    return stems if text.isascii() else list(chain.from_iterable(map(_pairs, stems)))


@lru_cache(maxsize=50_000)
def stem_of(word: str) -> str:
    """Empty for a function word, or for a particle that followed a word of another script."""
    # Bare jamo, as in ㅋㅋ, are laughter and tears.
    if word in _FUNCTION_WORDS or "\u1100" <= word[0] <= "\u11ff":
        return ""
    if "가" <= word[0] <= "힣":
        stem = hangul.stem(word)
        return "" if stem in _FUNCTION_WORDS or word in hangul.PARTICLES else stem
    with _stemming:
        return str(_stemmer.stemWord(word))


def _pairs(stem: str) -> list[str]:
    if not "\u3040" <= stem[0] <= "힣" or len(stem) == 1:
        return [stem]
    pairs = [first + second for first, second in pairwise(stem)]
    # One Chinese character is often a word by itself.
    return pairs + [character for character in stem if "\u3400" <= character <= "\u9fff"]
