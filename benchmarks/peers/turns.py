"""Turns beside LangGraph and the OpenAI Agents SDK, on SQLite: time, throughput, disk and start-up."""

import argparse
import asyncio
import glob
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial

from benchmarks.peers import backends
from benchmarks.peers.search import fill_store, open_store
from benchmarks.workload import Talk, print_table, timed

TURNS, BLOCK = 300, 10
OURS = {
    "Turnkeeper, recall=False": {"recall": False},
    "Turnkeeper, history only": {"recall": False, "rules": False, "summary": False},
    "Turnkeeper, defaults": {},
}
PEERS = {
    "LangGraph": backends.langgraph,
    'LangGraph, durability="exit"': partial(backends.langgraph, durability="exit"),
    "Agents Runner": backends.agents,
}
OTHERS = {"Agents SQLiteSession alone": partial(backends.agents, runner=False), "Bare sqlite3": backends.floor}
OPENING = {
    "Turnkeeper": "from turnkeeper import Keeper; Keeper(path).close()",
    "LangGraph": "import sqlite3, langgraph.graph; from langgraph.checkpoint.sqlite import SqliteSaver; "
    "SqliteSaver(sqlite3.connect(path)).setup()",
    "Agents": "from agents import SQLiteSession; SQLiteSession('c', path).close()",
}


def path_in(folder):
    return f"{folder}/{backends.key()}.db"


def turn_times(folder, size):
    """By side: the median in milliseconds, and the mean CPU time of the whole process, its threads included."""
    sides = {name: partial(backends.turnkeeper, **settings) for name, settings in OURS.items()} | PEERS | OTHERS
    talk = Talk(1)
    with ExitStack() as stack:
        calls = {name: stack.enter_context(side(path_in(folder), size)) for name, side in sides.items()}
        fill_store(store := stack.enter_context(open_store(path_in(folder))), size)
        graph = stack.enter_context(backends.langgraph(path_in(folder), min(size, 100), durability="exit"))
        calls["LangGraph, with a store search"] = lambda text: (store.search(("ada",), query=text), graph(text))
        times, busy = {name: [] for name in calls}, dict.fromkeys(calls, 0.0)
        # The sides take turns in short blocks, so that they share the machine's moods. The first block warms up.
        for block in range(TURNS // BLOCK + 1):
            questions = [talk.question() for _ in range(BLOCK)]
            for name, call in calls.items():
                began = time.process_time()
                times[name] += [timed(call, text) for text in questions]
                busy[name] += (time.process_time() - began) * bool(block)
    return {name: (statistics.median(times[name][BLOCK:]), busy[name] * 1000 / TURNS) for name in calls}


def speed(folder):
    sizes = 10, 1_000, 10_000
    results = [turn_times(folder, size) for size in sizes]
    rows = [(name, *("{:.2f} / {:.2f}".format(*each[name]) for each in results)) for name in results[0]]
    for ours, peers in zip(OURS, (PEERS, PEERS, ["LangGraph, with a store search"]), strict=True):
        ratios = (min(each[peer][0] for peer in peers) / each[ours][0] for each in results)
        rows.append(
            (
                f"**{ours}, against {'the fastest peer' if peers is PEERS else peers[0]}**",
                *(f"**{r:.1f}×**" for r in ratios),
            )
        )
    print_table(("A turn's median / CPU time in ms, with this many messages stored", *sizes), rows)


async def turns_a_second(side, conversations=32, turns=40):
    talk = Talk(1)
    scripts = [[talk.question() for _ in range(turns)] for _ in range(conversations)]

    async def converse(turn, name, script):
        for text in script:
            await turn(name, text)

    async with side as turn:
        await turn("first", "Hello")
        began = time.perf_counter()
        await asyncio.gather(*(converse(turn, str(number), script) for number, script in enumerate(scripts)))
        return conversations * turns / (time.perf_counter() - began)


def concurrency(folder):
    sides = {name: partial(backends.async_turnkeeper, **settings) for name, settings in OURS.items()}
    sides |= dict(
        zip(
            PEERS,
            (backends.async_langgraph, partial(backends.async_langgraph, durability="exit"), backends.async_agents),
            strict=True,
        )
    )
    rounds = [
        {name: asyncio.run(turns_a_second(side(path_in(folder)))) for name, side in sides.items()} for _ in range(3)
    ]
    rates = {name: statistics.median(each[name] for each in rounds) for name in sides}
    best = max(rates[name] for name in PEERS)
    print_table(
        ("32 conversations at once, async", "Turns a second", "Against the fastest peer"),
        [(name, round(rate), f"{rate / best:.1f}×") for name, rate in rates.items()],
    )


def disk(folder):
    rows = []
    for name, side in ({"Turnkeeper, defaults": backends.turnkeeper} | PEERS).items():
        with side(path := path_in(folder), 0) as turn:
            talk = Talk(1)
            for _ in range(1000):
                turn(talk.question())
        rows.append((name, f"{sum(map(os.path.getsize, glob.glob(f'{path}*'))) / 1e6:.1f}"))
    print_table(("Disk after 1,000 turns", "MB"), rows)


def start_up(folder):
    def opened(code):
        timer = f"import time; began = time.perf_counter(); {code}; print(time.perf_counter() - began)"
        script = f"path = {path_in(folder)!r}; {timer}"
        return float(subprocess.check_output([sys.executable, "-c", script])) * 1000

    rounds = [{name: opened(code) for name, code in OPENING.items()} for _ in range(7)]
    print_table(
        ("Import, and open a new database", "ms"),
        [(name, round(statistics.median(each[name] for each in rounds))) for name in OPENING],
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, concurrency, disk, start_up)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory(dir=".") as folder:
        for name in [only] if only else parts:
            parts[name](folder)
