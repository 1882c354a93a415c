"""Seeded text with a natural spread of common and rare words, and the measures that benchmarks share."""

import itertools
import json
import random
import statistics
import time

_COMMON = """
the I to a and you it of that is in for my we on with have this can be what about but not so do was at how if
time day work people plan week home trip order book garden price meeting friend dinner train report weather idea
good new small early cheap quiet busy think need want find make help check send start change leave buy cook read
""".split()
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstv" for vowel in "aeiou"]
_RARE = ["".join(parts) for parts in itertools.islice(itertools.product(_SYLLABLES, repeat=3), 0, None, 13)]
_WORDS = _COMMON + _RARE
# Zipf's law, a little steepened so that rare words are about as frequent as they are in chat.
_WEIGHTS = list(itertools.accumulate((rank + 2) ** -1.3 for rank in range(len(_WORDS))))


class Talk:
    def __init__(self, seed=0):
        self._chance = random.Random(seed)

    def sentences(self, count):
        lengths = [self._chance.randint(6, 16) for _ in range(count)]
        return " ".join(" ".join(self._chance.choices(_WORDS, cum_weights=_WEIGHTS, k=n)) + "." for n in lengths)

    def question(self):
        return self.sentences(self._chance.randint(1, 3))

    def answer(self, messages=None):
        return self.sentences(self._chance.randint(2, 6))

    def history(self, count):
        for number in range(count):
            yield (
                {"role": "assistant", "content": self.answer()}
                if number % 2
                else {"role": "user", "content": self.question()}
            )


def timed(call, *arguments, **keywords):
    """Milliseconds."""
    started = time.perf_counter()
    call(*arguments, **keywords)
    return (time.perf_counter() - started) * 1000


def p50_p99(times):
    cuts = statistics.quantiles(times, n=100)
    return f"{cuts[49]:.2f} / {cuts[98]:.2f}"


def print_table(heading, rows):
    for row in (heading, ["---"] * len(heading), *rows):
        print("|", " | ".join(f"{cell:,}" if isinstance(cell, int) else cell for cell in row), "|", flush=True)
    print()


def lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8-sig").split("\n") if line.strip()]


def share(count, total):
    return f"{count / total:.1%} ({count:,} of {total:,})" if total else "none"
