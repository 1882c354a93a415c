"""Replays recorded conversations over a sweep of budgets, and checks every prompt with real tokenizers.

Takes a folder of JSON Lines files, each line holding OpenAI-format `messages` and optionally `tools`.
"""

import argparse
import json
import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.workload import print_table
from tests.support.basics import TOKENIZERS, real_tokens
from turnkeeper import BudgetExceeded, Keeper
from turnkeeper.testing import prompt_problems

BUDGETS = (100, 150, 200, 300, 400, 600, 800, 1200, 1600, 2000, 3000, 4000, 6000, 8000)


def replay(keepers, name, transcript, budget):
    """Each point at which the model was called becomes a turn. Yields where, and its prompt and plan or None."""
    chat, mirror = (keeper.user(name).conversation("c") for keeper in keepers)
    tools, messages, start = transcript.get("tools"), transcript["messages"], 0
    for end in range(1, len(messages) + 1):
        reply = messages[end] if end < len(messages) else {"role": "assistant", "content": "Goodbye."}
        if reply["role"] != "assistant" or messages[end - 1]["role"] not in ("user", "tool"):
            continue
        chat.append(messages[start : end - 1])
        start, current = end + 1, [messages[end - 1]]
        try:
            expected = mirror.preview(current, tools=tools, budget=budget).messages
            with chat.turn(current, tools=tools, budget=budget) as turn:
                yield end, (turn.messages, turn.plan, turn.messages == expected)
                turn.commit(reply)
        except BudgetExceeded:
            chat.append([*current, reply])
            yield end, None


def check(path, keepers):
    counts, shares = Counter(), {name: [] for name in (*TOKENIZERS, "larger")}
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines()):
        transcript = json.loads(line)
        for budget in BUDGETS:
            for _, outcome in replay(keepers, f"{path.name} {number} {budget}", transcript, budget):
                counts["refused" if outcome is None else "prompts"] += 1
                if outcome is None:
                    continue
                messages, plan, repeatable = outcome
                real = {name: real_tokens(messages, name, transcript.get("tools")) for name in TOKENIZERS}
                real["larger"] = max(real.values())
                counts["invalid"] += bool(prompt_problems(messages))
                counts["not repeatable"] += not repeatable
                counts["over budget"] += real["larger"] > budget
                if plan.shortened_ids or any(left.reason == "over_budget" for left in plan.excluded):
                    for name, tokens in real.items():
                        shares[name].append(tokens / budget)
    return counts, shares


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    paths = sorted(parser.parse_args().folder.glob("*.jsonl")) or sys.exit("The folder has no .jsonl file.")
    # A second keeper, with caches of its own, previews each prompt before the first compiles it.
    with tempfile.TemporaryDirectory() as scratch, Keeper(f"{scratch}/c.db") as one, Keeper(f"{scratch}/c.db") as two:
        results = {path.stem: check(path, (one, two)) for path in paths}
    columns = ("prompts", "refused", "invalid", "not repeatable", "over budget")
    print_table(("Corpus", *columns), [(name, *(counts[c] for c in columns)) for name, (counts, _) in results.items()])
    print_table(
        ("Corpus", "Counted by", "Trimmed prompts", "Least of budget used", "Median", "Under half"),
        [
            (
                name,
                by,
                len(used),
                f"{min(used):.0%}",
                f"{statistics.median(used):.0%}",
                sum(share < 0.5 for share in used),
            )
            for name, (_, shares) in results.items()
            for by, used in shares.items()
            if used
        ],
    )
    sys.exit(any(counts[fault] for counts, _ in results.values() for fault in columns[2:]))
