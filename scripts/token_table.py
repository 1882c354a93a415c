"""Rebuild the table behind the default token estimate: `python scripts/token_table.py`."""

import json
import re
from itertools import groupby
from pathlib import Path

import bpe_openai

TABLE = Path(__file__).parent.parent / "src/turnkeeper/context/token_table.json"
# Vocabularies are ordered by frequency. Past this rank, only plain words earn their loading time.
COMMON = 20_000
PLAIN_WORD = re.compile(r" [a-z]{4,}")
# Past the emoji, every character is priced at its four bytes.
LAST_PRICED = 0x1FAFF
CL100K, O200K = (bpe_openai.get_encoding(name) for name in ("cl100k_base", "o200k_base"))


def cost(text):
    return max(len(CL100K.encode_ordinary(text)), len(O200K.encode_ordinary(text)))


def single_tokens():
    for rank in range(100_000):
        piece = CL100K.decode_single_token_bytes(rank).decode(errors="replace")
        wanted = rank < COMMON or PLAIN_WORD.fullmatch(piece)
        if wanted and piece.isascii() and not piece.isdigit() and cost(piece) == 1:
            yield piece


def character_runs(prefix):
    """The cost of `prefix` plus each character, as [first code point, cost] wherever the cost changes."""
    points = (point for point in range(LAST_PRICED + 1) if not 0xD800 <= point <= 0xDFFF)
    for tokens, run in groupby(points, key=lambda point: cost(prefix + chr(point))):
        yield [next(run), tokens]
    yield [LAST_PRICED + 1, 4 + len(prefix)]


if __name__ == "__main__":
    table = {
        "pieces": sorted(single_tokens()),
        "alone": list(character_runs("")),
        "after_space": list(character_runs(" ")),
    }
    TABLE.write_text(json.dumps(table, separators=(",", ":")) + "\n")
