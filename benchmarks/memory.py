"""Claims and corrections through the public API, with a memory model or with none.

The sets in benchmarks/sets are model-written and model-labelled. Work on the code with their dev halves only.
"""

import argparse
import itertools
import random
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks import recorded
from benchmarks.workload import lines, print_table, share
from turnkeeper import Keeper
from turnkeeper.testing import FakeClock
from turnkeeper.testing.evaluation.recording import Unanswered

SETS = Path(__file__).with_name("sets")
names = map(str, itertools.count())


@contextmanager
def new_user(models, **options):
    """In a database of their own, so that one who waits for an answer holds up no other."""
    name, clock = next(names), FakeClock("2026-03-04T12:00:00Z")
    settings = {"memory_model": models.new(name), "clock": clock, "background": False, "backoff": ()}
    with suppress(Unanswered), Keeper(":memory:", **settings, **options) as keeper:
        yield keeper, keeper.user(name)
        assert not keeper.jobs(), keeper.jobs()


def acceptance(models, rows, show):
    """Each claim is proposed with confidence 0.99 and its true source."""
    accepted, totals = Counter(), Counter()
    for row in rows:
        with new_user(models, rules=False) as (_, user):
            said = {"role": "user", "content": row["source"], "at": "2026-03-04T11:00:00Z"}
            (source,) = user.conversation("c").append([said])
            memory = user.propose(row["claim"], source_ids=[source.id], confidence=0.99)
            totals[row["supported"]] += 1
            accepted[row["supported"]] += memory.status == "active"
            if show and row["supported"] != (memory.status == "active"):
                print(row["supported"], memory.reason, row["source"], "=>", row["claim"])
    return share(accepted[False], totals[False]), share(accepted[True], totals[True])


def corrections(models, rows, show):
    counts = Counter()
    for row in rows:
        with new_user(models) as (keeper, user):
            later = "first" if row["same_conversation"] else "later"
            for name, part in (("other", "unrelated"), ("first", "old"), (later, "new")):
                with user.conversation(name).turn(row[part]) as turn:
                    turn.commit("Noted.")
                keeper.settle()
            told, stale, lost = after_a_correction(user, row)
            counts.update(corrected=told and not stale, told=told, lost=lost)
            if show and (stale or lost or not told):
                parts = (row[part] for part in ("old", "new", "same_conversation", "question", "unrelated"))
                print("LOST" if lost else "STALE" if stale else "MISSING", *parts, sep=" | ")
                print("     ", [(memory.status.value, memory.content) for memory in user.memories(None)])
    return [share(counts[name], len(rows)) for name in ("corrected", "told", "lost")]


def after_a_correction(user, row):
    """Whether a new chat is told the new value, whether it is told the old one, and whether the other fact is lost."""
    messages, plan = user.conversation("fresh").preview(row["question"])
    text, everything = "\n".join(message["content"] for message in messages[:-1]), user.memories(None)
    old, unrelated = (user.conversation(name).messages()[0].id for name in ("first", "other"))
    # The old statement may return as an excerpt, or in a memory's own words. Then it need not spell the value.
    from_old = [m for m in everything if m.id in plan.memory_ids and m.source_ids == [old]]
    with_old = [line for line in text.splitlines() if row["old_value"] in line and row["new_value"] not in line]
    quoted = old in plan.recalled_ids and any(
        line.rpartition("] ")[2].strip("- .") not in row["unrelated"] for line in with_old
    )
    corrected = any(m.status == "superseded" and old in m.source_ids for m in everything)
    stale = quoted or any(row["old_value"].lower() in m.content.lower() or not corrected for m in from_old)
    statuses = {memory.status for memory in everything if unrelated in memory.source_ids}
    retired = bool(statuses & {"superseded", "hidden"}) or ("retracted" in statuses and "active" not in statuses)
    hidden = all(unrelated not in hit.source_ids for hit in user.recall(row["unrelated"]))
    return row["new_value"].lower() in text.lower(), stale, retired or hidden


def memora(models, rows, show):
    """A memory is right if it cites a message that the data set marks as carrying one."""
    counts = Counter()
    for row in rows:
        with new_user(models) as (keeper, user):
            stored = user.conversation("c").append(
                [{"role": m["role"], "content": m["content"]} for m in row["messages"]]
            )
            keeper.settle()
            carrying = {message.id for message, m in zip(stored, row["messages"], strict=True) if m["carries_memory"]}
            found = user.memories()
            right = [memory for memory in found if carrying.intersection(memory.source_ids)]
            counts.update(memories=len(found), right=len(right))
            counts.update(
                {"chats": 1, "covered": bool(right)} if row["operation"] else {"empty": 1, "noisy": bool(found)}
            )
            if show and not row["operation"]:
                print(*(f"{memory.content}\n" for memory in found), end="")
    return [share(counts[a], counts[b]) for a, b in (("right", "memories"), ("covered", "chats"), ("noisy", "empty"))]


def sampled(name, count):
    rows = lines(SETS / f"{name}.jsonl")
    return random.Random(0).sample(rows, min(count, len(rows))) if count else rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["claims", "corrections", "memora"])
    parser.add_argument("--held", action="store_true", help="Measure the held-back halves, not the dev ones.")
    parser.add_argument("--sample", type=int, help="Take this many rows of each set, by a fixed seed.")
    parser.add_argument("--data", type=Path, help="A folder with klue-nli, summedits and memora-preferences.jsonl.")
    parser.add_argument("--show", action="store_true", help="Print the misses of the dev halves.")
    recorded.add_options(parser)
    arguments = parser.parse_args()
    models, half, show = (
        recorded.Models(arguments),
        "held" if arguments.held else "dev",
        arguments.show and not arguments.held,
    )

    if arguments.what == "claims":
        sets = {name: sampled(name, arguments.sample) for name in (f"claims-en-{half}", f"claims-ko-{half}")}
        sets |= {name: lines(arguments.data / f"{name}.jsonl") for name in ("klue-nli", "summedits") if arguments.data}
        heading = "Claims", "False ones accepted", "True ones accepted"
        rows = [(name, *acceptance(models, each, show)) for name, each in sets.items()]
    elif arguments.what == "corrections":
        heading = "Corrections", "New in, old out", "New in", "Unrelated lost"
        rows = [(half, *corrections(models, sampled(f"corrections-{half}", arguments.sample), show))]
    else:
        heading = "Memora: precision", "Chats with a memory, covered", "Chats with none, remembered"
        rows = [memora(models, lines(arguments.data / "memora-preferences.jsonl"), show)]
    models.stop_if_unanswered()
    print_table(heading, rows)
