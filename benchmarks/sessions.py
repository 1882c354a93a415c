"""What long conversations keep: constraints, reversals, the values that tool calls need, and their prefix.

The sets in benchmarks/sets are model-written and model-labelled. Work on the code with their dev half only.
"""

import argparse
import json
import statistics
from collections import Counter
from pathlib import Path

from benchmarks.transcripts import replay
from benchmarks.workload import Talk, lines, print_table, share
from turnkeeper import Keeper, estimate_tokens

SETS = Path(__file__).with_name("sets")


def say(chat, text, answer="Noted."):
    with chat.turn(text) as turn:
        turn.commit(answer)
    return turn


def threads(rows, show):
    """Each thread's messages are set far apart among filler, and the last prompt is asked about none of them."""
    counts = Counter()
    for row in rows:
        talk = Talk(len(row["goal"]))
        with Keeper(":memory:", budget=2000, background=False) as keeper:
            chat = keeper.user("ada").conversation("c")
            before, between, after = row["chatter"]
            parts = ("constraint", "decision", "other_decision", "reversal")
            constraint, decision, other, reversal = (row[part] for part in parts)
            for text in (row["goal"], before, None, constraint, between, decision, other, None, reversal, after, None):
                for _ in range(1 if text else 12):
                    say(chat, text or talk.question(), talk.answer())
            text = json.dumps(chat.preview("Go on.").messages, ensure_ascii=False)
        holds = {name: json.dumps(row[name], ensure_ascii=False)[1:-1] in text for name in row if name != "chatter"}
        found = {
            "goal": holds["goal"],
            "constraint": holds["constraint_value"],
            "other": holds["other_value"],
            "new": holds["new_value"],
            "old gone": holds["new_value"] and not holds["decision"],
            "stale": holds["decision"] and not holds["new_value"],
            "chatter": any(each in text for each in row["chatter"]),
        }
        counts.update(found)
        for name, part in (("goal",) * 2, ("constraint",) * 2, ("other", "other_decision"), ("new", "reversal")):
            print(f"No {name}: {row[part]}\n" * (show and not found[name]), end="")
        print(f"Stays: {decision} | {reversal}\n" * (show and found["new"] and holds["decision"]), end="")
    return [share(counts[name], len(rows)) for name in found]


def argument_values(value):
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from argument_values(item)
    # A shorter value, such as 0 or "no", occurs in any text by chance.
    elif len(str(value)) >= 3:
        yield str(value)


def plainly_trimmed(messages, budget):
    """The system message, and as many of the newest messages as fit. A result never comes without its call."""
    size = [5 + estimate_tokens(said([message])) for message in messages]
    start, room = len(messages), budget - size[0]
    while start > 1 and (room := room - size[start - 1]) >= 0:
        start -= 1
    while start < len(messages) and messages[start]["role"] == "tool":
        start += 1
    return messages[:1] + messages[start:]


def said(messages):
    calls = (call["function"]["arguments"] for message in messages for call in message.get("tool_calls") or ())
    return "\n".join([*(message["content"] or "" for message in messages), *calls])


def needed_values(path, budget):
    """Of the values that calls take from earlier messages other than the system's, how many each prompt misses."""
    counts = Counter()
    with Keeper(":memory:") as ours, Keeper(":memory:", summary=False) as without:
        for number, transcript in enumerate(lines(path)):
            messages = transcript["messages"]
            runs = (replay([keeper] * 2, str(number), transcript, budget) for keeper in (ours, without))
            for (end, first), (_, second) in zip(*runs, strict=True):
                calls = messages[end].get("tool_calls") or () if end < len(messages) else ()
                taken = {v for call in calls for v in argument_values(json.loads(call["function"]["arguments"]))}
                taken = {value for value in taken if value in said(messages[1:end])}
                counts["values"] += len(taken)
                prompts = {"plain": plainly_trimmed(messages[:end], budget), "off": second[0], "on": first[0]}
                for name, prompt in prompts.items():
                    counts[name] += sum(value in said(prompt) for value in taken)
    return [share(counts[name], counts["values"]) for name in ("plain", "off", "on")]


def shared_prefix(budget, seeds=10):
    """One run varies by a point or two, with where its window happens to jump."""
    return f"{statistics.mean(shared_in_one_run(budget, seed) for seed in range(seeds)):.1%}"


def shared_in_one_run(budget, seed, turns=200):
    talk, last, shares = Talk(seed), "", []
    with Keeper(":memory:", budget=budget, system="You are a helpful assistant.") as keeper:
        chat = keeper.user("ada").conversation("c")
        for _ in range(turns):
            turn = say(chat, talk.question(), talk.answer())
            text = "\n".join(f"{message['role']}: {message['content']}" for message in turn.messages)
            same = next((n for n, (a, b) in enumerate(zip(last, text, strict=False)) if a != b), len(last))
            shares.append(estimate_tokens(text[:same]) / estimate_tokens(text))
            last = text
    return statistics.mean(shares[1:])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--held", action="store_true", help="Also measure the held-back half.")
    parser.add_argument("--transcripts", type=Path, help="A JSON Lines file of conversations with tool calls.")
    parser.add_argument("--show", action="store_true", help="Print the misses of the dev half.")
    arguments = parser.parse_args()
    halves = [("dev", arguments.show), *[("held", False)] * arguments.held]
    print_table(
        ("Threads", "Goal", "Constraint", "Other decision", "Reversal", "Reversal alone", "Old alone", "Small talk"),
        [(half, *threads(lines(SETS / f"threads-{half}.jsonl"), show)) for half, show in halves],
    )
    if arguments.transcripts:
        rows = [(budget, *needed_values(arguments.transcripts, budget)) for budget in (3000, 4000, 6000)]
        print_table(("Budget", "Plain trimming", "summary=False", "Defaults"), rows)
    print_table(("Budget", "Prefix of the last request"), [(n, shared_prefix(n)) for n in (2000, 4000, 8000)])
