"""Time to list, search and count one user's 10,000 memories, on SQLite and a throwaway PostgreSQL, both encrypted."""

import random
import statistics
import sys
import tempfile
import time

from benchmarks.workload import print_table, timed
from tests.support import postgres
from turnkeeper import Keeper

SIZE = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
PAGE, REPEATS = 100, 5
CATEGORIES = "people", "home", "work", "health", "money", "interests"
SYLLABLES = [first + last for first in "bdfgklmnprstvz" for last in "aeiou"]


def fill(user):
    """One in ten replaces the one before it. Returns the id of one near the end."""
    chance = random.Random(0)
    for number in range(SIZE):
        words = ("".join(chance.choices(SYLLABLES, k=3)) for _ in range(5))
        stored = user.remember(
            f"{' '.join(words).capitalize()} {chr(ord('가') + number % 10_000)}",
            key=f"fact{number - (number % 10 == 9)}",
            category=CATEGORIES[number % len(CATEGORIES)],
            metadata={"source": "crm", "ticket": number},
        )
        if number == SIZE - 2 * PAGE:
            late = stored.id
    return late


def calls(user, late):
    return {
        "First page": lambda: user.memories(limit=PAGE),
        "A late page": lambda: user.memories(after=late, limit=PAGE),
        "Newest superseded": lambda: user.memories("superseded", order="newest", limit=PAGE),
        "One category": lambda: user.memories(category="health", limit=PAGE),
        "Search, many match": lambda: user.memories(search="KA", limit=PAGE),
        "Search, one matches": lambda: user.memories(None, search=user.memory(late).content, limit=PAGE),
        "Metadata, one matches": lambda: user.memories(metadata={"ticket": SIZE - 1}, limit=PAGE),
        "Counts": lambda: user.memory_counts().status,
        "One memory": lambda: user.memory(late),
        "A page as of a time": lambda: user.memories(as_of="2999-01-01", limit=PAGE),
        "Recall by metadata": lambda: user.recall(metadata={"ticket": SIZE - 1}),
    }


def measure(keeper, late):
    medians = {}
    for name, call in calls(keeper.user("ada"), late).items():
        assert call(), name
        medians[name] = f"{statistics.median(timed(call) for _ in range(REPEATS)):.1f}"
    return medians


if __name__ == "__main__":
    began, settings = time.perf_counter(), {"encryption_key": "a benchmark's key, and no secret", "background": False}
    with tempfile.TemporaryDirectory(dir=".") as folder, postgres.Server() as server:
        with Keeper(":memory:", background=False) as keeper:
            late = fill(keeper.user("ada"))
            keeper.export(f"{folder}/all.jsonl")
        columns = []
        for database in (f"{folder}/chat.db", postgres.new_schema(server.url)):
            with Keeper(database, **settings) as keeper:
                assert not keeper.restore(f"{folder}/all.jsonl").problems
                columns.append(measure(keeper, late))
    print_table(
        (f"{SIZE:,} memories, pages of {PAGE}", "SQLite, median ms", "PostgreSQL"),
        ((name, *(column[name] for column in columns)) for name in columns[0]),
    )
    print(f"It took {time.perf_counter() - began:.0f} s.")
