"""Turn time, memory and disk on SQLite as one conversation grows. The model is fake and instant."""

import os
import resource
import sys
import tempfile

from benchmarks.workload import Talk, apart, fill, p50_p99, print_table, timed
from turnkeeper import Keeper

SIZES = (100, 1_000, 10_000, 100_000)
# Small enough that 100 messages already fill it, so that every size compiles a prompt of the same length.
BUDGET = 3000
TURNS = 300
SETTINGS = {"recall and rules off": {"recall": False, "rules": False}, "recall off": {"recall": False}, "defaults": {}}


def prepare(path, size, settings):
    with Keeper(path, background=False, **settings) as keeper:
        fill(keeper.user("ada").conversation("long"), size, size)
        keeper.settle()
        return len(keeper.user("ada").memories())


def converse(path, turns, settings):
    """Runs in a new process, so that its peak memory is that of the turns alone."""
    talk = Talk(1)
    questions, answers = [talk.question() for _ in range(turns)], iter([talk.answer() for _ in range(turns)])
    with Keeper(path, model=lambda _: next(answers), budget=BUDGET, **settings) as keeper:
        chat = keeper.user("ada").conversation("long")
        times = [timed(chat.send, text, idempotency_key=os.urandom(8).hex()) for text in questions]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return times, peak


def by_size(folder, name, settings):
    for size in SIZES:
        memories = apart(prepare, path := f"{folder}/{name}-{size}.db", size, settings)
        stored = os.path.getsize(path)
        times, peak = apart(converse, path, TURNS, settings)
        yield size, memories, p50_p99(times[1:]), f"{times[0]:.1f}", f"{peak:.0f}", f"{stored / 1e6:.2f}"


def by_turns(folder):
    for turns in (100, 1_000, 10_000):
        apart(converse, path := f"{folder}/turns-{turns}.db", turns, {})
        yield turns, f"{os.path.getsize(path) / 1e6:.2f}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=".") as folder:
        for name, settings in SETTINGS.items():
            heading = (
                f"Messages, {name}",
                "Memories",
                "Turn p50 / p99, ms",
                "First turn, ms",
                "Peak memory, MB",
                "Disk, MB",
            )
            print_table(heading, by_size(folder, name, settings))
        print_table(("Turns sent, defaults", "Disk, MB"), by_turns(folder))
