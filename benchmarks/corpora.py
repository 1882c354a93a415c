"""Reads recall corpora, and loads each history through the public API."""

from itertools import groupby

from benchmarks.workload import lines


def histories(folder):
    """By corpus. Each line of a file is one history: its messages, and questions with their evidence."""
    return {path.stem: lines(path) for path in sorted(folder.glob("*.jsonl"))}


def load(keeper, corpus, history):
    user = keeper.user(f"{corpus} {history['name']}")
    for conversation, messages in groupby(history["messages"], lambda message: message["conversation"]):
        fields = ("id", "role", "name", "at", "content")
        user.conversation(conversation).append([{f: m[f] for f in fields if m.get(f) is not None} for m in messages])
    keeper.settle()
    return user


def found_share(question, found):
    evidence = set(question["evidence"])
    return len(evidence.intersection(found)) / len(evidence)
