"""Search time beside LangGraph's SqliteStore, on the same texts and vectors. It needs SQLite extensions."""

import statistics
import sys
import tempfile

from langgraph.store.base import PutOp
from langgraph.store.sqlite import SqliteStore

from benchmarks.first_search import first_search
from benchmarks.workload import DIMENSIONS, Talk, apart, embed, fill, interleaved, p50_p99, print_table
from turnkeeper import Keeper

QUERIES = 100


def open_store(path):
    return SqliteStore.from_conn_string(path, index={"dims": DIMENSIONS, "embed": embed, "fields": ["content"]})


def fill_store(store, size):
    store.setup()
    messages = list(Talk(0).history(size))
    for start in range(0, size, 500):
        store.batch([PutOp(("ada",), str(at), messages[at]) for at in range(start, min(start + 500, size))])


def measure(folder, size):
    path, talk = f"{folder}/turnkeeper-{size}.db", Talk(1)
    with (
        Keeper(path, embedder=embed, background=False) as embedding,
        Keeper(path, background=False) as plain,
        open_store(f"{folder}/langgraph-{size}.db") as store,
    ):
        fill(embedding.user("ada").conversation("long"), size)
        embedding.settle()
        fill_store(store, size)
        calls = {
            "peer": lambda query: store.search(("ada",), query=query, limit=10),
            "embedding": embedding.user("ada").recall,
            "plain": plain.user("ada").recall,
        }
        times = interleaved(calls, [talk.sentences(1) for _ in range(QUERIES + 1)])
        peer, ours = (statistics.median(times[name][1:]) for name in ("peer", "embedding"))
        firsts = (f"{apart(first_search, path, embedder):.0f}" for embedder in (embed, None))
        return size, *(p50_p99(each[1:]) for each in times.values()), f"{peer / ours:.1f}×", " / ".join(firsts)


def among_others(folder):
    talk, calls = Talk(1), {}
    with (
        Keeper(f"{folder}/alone.db", background=False) as alone,
        Keeper(f"{folder}/crowd.db", background=False) as crowd,
    ):
        for number in range(100):
            fill(crowd.user(str(number)).conversation("long"), 1000, number)
        for name, keeper in (("alone", alone), ("crowd", crowd)):
            fill(keeper.user("ada").conversation("long"), 1000)
            keeper.settle()
            calls[name] = keeper.user("ada").recall
        return [
            p50_p99(each[1:]) for each in interleaved(calls, [talk.sentences(1) for _ in range(QUERIES + 1)]).values()
        ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=".") as folder:
        heading = (
            "Items",
            "LangGraph p50 / p99, ms",
            "Turnkeeper, same vectors",
            "Turnkeeper, defaults",
            "Ratio, same vectors",
        )
        sizes = list(map(int, sys.argv[1:])) or (1_000, 10_000, 100_000)
        print_table(
            (*heading, "First in a new process, ms: vectors / defaults"), (measure(folder, size) for size in sizes)
        )
        if not sys.argv[1:]:
            print_table(("1,000 messages alone, ms", "Among 100,000 of other users"), [among_others(folder)])
