"""The default token estimate: no download, and high rather than low in every script.

Text is cut where byte-pair tokenizers cut it. A piece that is one token in both cl100k and o200k counts
as one. Any other ASCII piece is priced as if it were random, and other characters cost what they cost
on their own. `scripts/token_table.py` builds the table.
"""

import math
import re
from bisect import bisect_right
from collections.abc import Callable
from functools import cache
from pathlib import Path

import msgspec

from turnkeeper.domain import pacing
from turnkeeper.domain.cache import WordTable, once_for_long_texts

CountTokens = Callable[[str], int]

# Headroom for tokenizers that the table does not describe.
_MARGIN = 1.04
_RUNS = " \n", " \r", "\t"
_PIECES = re.compile(
    r"'(?:[sdmt]|ll|ve|re)(?![a-z])"
    r"|[ _]?[A-Za-z]+"
    r"|[0-9]{1,3}"
    r"| ?[^\x00-\x7f]"
    r"| ?[!-/:-@\[-`{-~]+[\r\n]*"
    r"|[ \t\r\n]*[\r\n]|[ \t]+(?![^ \t])|.",
    re.DOTALL,
)
_VOWELS = frozenset("aeiouAEIOU")
# Words, numbers, runs of punctuation, and pairs of Chinese, Japanese or Korean characters.
_AT_LEAST_ONE = r"[\u3040-\ud7a3]{1,2}|[0-9]{1,3}|[^\s0-9!-/:-@]+|[!-/:-@]{2,}"


class _Table(msgspec.Struct):
    pieces: list[str]
    alone: list[tuple[int, int]]
    after_space: list[tuple[int, int]]


@cache
def _table() -> tuple[frozenset[str], _Table]:
    table = msgspec.json.decode(Path(__file__).with_name("token_table.json").read_bytes(), type=_Table)
    return frozenset(table.pieces), table


def _price(piece: str) -> float:
    whole, table = _table()
    if piece in whole:
        return 1
    if not piece.isascii():
        runs = table.alone if len(piece) == 1 else table.after_space
        return runs[bisect_right(runs, (ord(piece[-1]), math.inf)) - 1][1]
    if len(piece) == 1 or piece.isdigit():
        return 1
    if piece.isspace():
        return 1 + len(piece) * (0.1 if set(piece) in ({" "}, {"\n"}, {"\t"}) else 1)
    if not piece[-1].isalpha():
        return len(piece) * 0.8
    word = piece.lstrip(" _")
    if word.islower() or word.istitle():
        if f" {word.lower()}" in whole:
            return 1.5 + len(word) * 0.1
        if not _VOWELS.isdisjoint(word):
            return 0.6 + len(word) * 0.55
    return 0.6 + len(word) * 0.75


_piece_prices = WordTable(_price)
_word_prices = WordTable(lambda word: _price_of(f" {word}"))


def _price_of(text: str) -> float:
    return sum(map(_piece_prices.__getitem__, _PIECES.findall(text)))


def estimate_tokens(text: str) -> int:
    """The tokens that `text` needs in cl100k or o200k, whichever needs more. The estimate errs high."""
    return _estimate(text) if len(text) <= pacing.LONG_TEXT else _estimate_by_pieces(text)


@once_for_long_texts
def _estimate_by_pieces(text: str) -> int:
    return sum(map(_estimate, pacing.pieces(text)))


def _estimate(text: str) -> int:
    first, *words = text.split(" ")
    # No piece spans a single space between words, so prose is priced a word at a time, which is far quicker.
    if len(words) * 12 < len(text) or "" in words or not first or any(map(text.__contains__, _RUNS)):
        return math.ceil(round(_price_of(text), 6) * _MARGIN)
    return math.ceil(round(_price_of(first) + sum(map(_word_prices.__getitem__, words)), 6) * _MARGIN)


def fewest_tokens(text: str) -> int:
    """A lower bound on the tokens in `text`. A provider that reports fewer has truncated its input."""
    return sum(len(re.findall(_AT_LEAST_ONE, piece)) for piece in pacing.pieces(text)) * 5 // 6
