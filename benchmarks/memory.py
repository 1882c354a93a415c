"""The evidence check, the rules and corrections, through the public API.

The sets in benchmarks/sets are model-written and model-labelled. Work on the code with their dev halves only.
"""

import argparse
import itertools
from collections import Counter
from pathlib import Path

from benchmarks.workload import lines, print_table, share
from turnkeeper import Keeper

SETS = Path(__file__).with_name("sets")
names = map(str, itertools.count())


def acceptance(keeper, rows, show):
    """Each claim is proposed with confidence 0.99 and its true source."""
    accepted, totals = Counter(), Counter()
    for row in rows:
        user = keeper.user(next(names))
        (source,) = user.conversation("c").append([{"role": "user", "content": row["source"]}])
        memory = user.propose(row["claim"], source_ids=[source.id], confidence=0.99)
        totals[row["supported"]] += 1
        accepted[row["supported"]] += memory.status == "active"
        if show and row["supported"] != (memory.status == "active"):
            print(row["supported"], memory.reason, row["source"], "=>", row["claim"])
    return share(accepted[False], totals[False]), share(accepted[True], totals[True])


def corrections(keeper, rows, show):
    counts = Counter()
    for row in rows:
        user = keeper.user(next(names))
        for name, part in (
            ("other", "unrelated"),
            ("first", "old"),
            ("first" if row["same_conversation"] else "later", "new"),
        ):
            with user.conversation(name).turn(row[part]) as turn:
                turn.commit("Noted.")
            keeper.settle()
        fresh, unrelated = user.conversation("fresh"), user.conversation("other").messages()[0].id
        plan = (preview := fresh.preview(row["question"])).plan
        cited = {memory.id: memory.source_ids for memory in user.memories(None)}
        old = user.conversation("first").messages()[0].id
        text = "\n".join(message["content"] for message in preview.messages[:-1])
        # The old statement may return in other words as a memory, or in part as an excerpt.
        lines_with_old = [
            line for line in text.splitlines() if row["old_value"] in line and row["new_value"] not in line
        ]
        from_old = old in plan.recalled_ids or any(cited[id] == [old] for id in plan.memory_ids)
        stale = from_old and any(
            line.rpartition("] ")[2].strip("- .") not in row["unrelated"] for line in lines_with_old
        )
        corrected = row["new_value"].lower() in text.lower() and not stale
        retired = any(
            m.status not in ("active", "uncertain") and unrelated in m.source_ids for m in user.memories(None)
        )
        hidden = all(unrelated not in hit.source_ids for hit in user.recall(row["unrelated"]))
        counts.update(corrected=corrected, told=row["new_value"].lower() in text.lower(), lost=retired or hidden)
        if show and (not corrected or retired or hidden):
            print(
                "LOST" if retired or hidden else "STALE" if stale else "MISSING",
                *(row[part] for part in ("old", "new", "same_conversation", "question", "unrelated")),
                sep=" | ",
            )
            print("     ", [(memory.status.value, memory.content) for memory in user.memories(None)])
    return [share(counts[name], len(rows)) for name in ("corrected", "told", "lost")]


def bystanders(keeper, rows, show):
    """The correction is sent with the unrelated statement alone, so that it has nothing better to take."""
    lost = 0
    for row in rows:
        user = keeper.user(next(names))
        for name, part in (("other", "unrelated"), ("later", "new")):
            user.conversation(name).append([{"role": "user", "content": row[part]}])
        keeper.settle()
        lost += (retired := bool(user.memories("superseded")))
        if show and retired:
            print("TAKEN", row["unrelated"], row["new"], sep=" | ")
    return share(lost, len(rows))


def memora(keeper, rows, show):
    """A memory is right if it cites a message that the data set marks as carrying one."""
    counts = Counter()
    for row in rows:
        user = keeper.user(next(names))
        stored = user.conversation("c").append([{"role": m["role"], "content": m["content"]} for m in row["messages"]])
        if keeper.jobs():
            keeper.settle()
        carrying = {message.id for message, m in zip(stored, row["messages"], strict=True) if m["carries_memory"]}
        lasting = [memory for memory in user.memories() if memory.scope != "session"]
        right = [memory for memory in lasting if carrying.intersection(memory.source_ids)]
        counts.update(memories=len(lasting), right=len(right))
        counts.update(
            {"chats": 1, "covered": bool(right)} if row["operation"] else {"empty": 1, "noisy": bool(lasting)}
        )
        if show and not row["operation"]:
            print(*(f"{memory.content}\n" for memory in lasting), end="")
    return [share(counts[a], counts[b]) for a, b in (("right", "memories"), ("covered", "chats"), ("noisy", "empty"))]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--held", action="store_true", help="Also measure the held-back halves.")
    parser.add_argument("--data", type=Path, help="A folder with klue-nli, summedits and memora-preferences.jsonl.")
    parser.add_argument("--memory-model", help="Measure extraction with this model in place of the rules.")
    parser.add_argument("--show", action="store_true", help="Print the misses, except those of the held-back halves.")
    arguments = parser.parse_args()
    halves = [("dev", arguments.show), *[("held", False)] * arguments.held]
    extraction = {"memory_model": arguments.memory_model, "rules": not arguments.memory_model}

    with Keeper(":memory:", rules=False, background=False) as keeper:
        sets = [(SETS / f"claims-{language}-{half}.jsonl", show) for language in ("en", "ko") for half, show in halves]
        sets += [(arguments.data / f"{name}.jsonl", False) for name in ("klue-nli", "summedits") if arguments.data]
        rows = [(path.stem, *acceptance(keeper, lines(path), show)) for path, show in sets]
        print_table(("Claims", "False ones accepted", "True ones accepted"), rows)
    with Keeper(":memory:", background=False, **extraction) as keeper:
        pairs = [(half, lines(SETS / f"corrections-{half}.jsonl"), show) for half, show in halves]
        rows = [(half, *corrections(keeper, each, show), bystanders(keeper, each, show)) for half, each, show in pairs]
        print_table(("Corrections", "New in, old out", "New in", "Unrelated lost", "Lost with no old statement"), rows)
        if arguments.data:
            row = memora(keeper, lines(arguments.data / "memora-preferences.jsonl"), arguments.show)
            print_table(("Memora: precision", "Chats with a memory, covered", "Chats with none, remembered"), [row])
