"""Turn time, memory and disk on SQLite as one conversation grows. The model is fake and instant."""

import multiprocessing
import os
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor

from benchmarks.workload import Talk, p50_p99, print_table, timed
from turnkeeper import Keeper

SIZES = (100, 1_000, 10_000, 100_000)
# Small enough that 100 messages already fill it, so that every size compiles a prompt of the same length.
BUDGET = 3000
TURNS = 300


def fill(path, size, recall):
    talk = Talk(size)
    with Keeper(path, recall=recall, background=False) as keeper:
        for start in range(0, size, 1000):
            keeper.user("ada").conversation("long").append(talk.history(min(1000, size - start)))


def converse(path, turns, recall):
    """Runs in a new process, so that its peak memory is that of the turns alone."""
    talk = Talk(1)
    questions, answers = [talk.question() for _ in range(turns)], iter([talk.answer() for _ in range(turns)])
    with Keeper(path, model=lambda _: next(answers), budget=BUDGET, recall=recall) as keeper:
        chat = keeper.user("ada").conversation("long")
        times = [timed(chat.send, text, idempotency_key=os.urandom(8).hex()) for text in questions]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return times, peak


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def by_size(folder, recall):
    for size in SIZES:
        apart(fill, path := f"{folder}/{recall}-{size}.db", size, recall)
        stored = os.path.getsize(path)
        times, peak = apart(converse, path, TURNS, recall)
        yield size, p50_p99(times[1:]), f"{times[0]:.1f}", f"{peak:.0f}", f"{stored / 1e6:.2f}"


def by_turns(folder):
    for turns in (100, 1_000, 10_000):
        apart(converse, path := f"{folder}/turns-{turns}.db", turns, True)
        yield turns, f"{os.path.getsize(path) / 1e6:.2f}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=".") as folder:
        for recall in (False, True):
            heading = (
                f"Messages, recall={recall}",
                "Turn p50 / p99, ms",
                "First turn, ms",
                "Peak memory, MB",
                "Disk, MB",
            )
            print_table(heading, by_size(folder, recall))
        print_table(("Turns sent, recall=True", "Disk, MB"), by_turns(folder))
