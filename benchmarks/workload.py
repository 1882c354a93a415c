"""Seeded text with a natural spread of common and rare words, and the measures that benchmarks share."""

import functools
import itertools
import json
import multiprocessing
import random
import statistics
import time
import zlib
from concurrent.futures import ProcessPoolExecutor

DIMENSIONS = 256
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


@functools.cache
def _word_vector(word):
    import numpy as np

    return np.random.default_rng(zlib.crc32(word.encode())).standard_normal(DIMENSIONS, np.float32)


def embed(texts):
    """A stand-in for an embedding model, the same for every side: the sum of a random vector for each word."""
    return [sum(map(_word_vector, text.split()), _word_vector("")).tolist() for text in texts]


def interleaved(calls, arguments):
    """Each side's milliseconds for each argument. The sides take turns, so that they share the machine's moods."""
    times = {name: [] for name in calls}
    for argument in arguments:
        for name, call in calls.items():
            times[name].append(timed(call, argument))
    return times


def apart(function, *arguments):
    """In a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def fill(chat, size, seed=0):
    talk = Talk(seed)
    for start in range(0, size, 1000):
        chat.append(talk.history(min(1000, size - start)))
