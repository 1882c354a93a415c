"""Sends long public chats message by message, and prints every fact that the rules retire.

Few of these messages correct anything, so each line is worth reading: a wrong one is an invented fact.
"""

import argparse
from collections import Counter
from pathlib import Path

from benchmarks.workload import lines, print_table
from turnkeeper import Keeper


def histories(folder):
    """(corpus, [(conversation, message)]) for each user."""
    for path in sorted([*folder.glob("recall/*.jsonl"), *folder.glob("transcripts/*.jsonl")]):
        for history in lines(path):
            spoken = history["messages"]
            yield path.stem, [(m.pop("conversation", "c"), m | {"id": None, "at": None}) for m in spoken]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="Holds recall/*.jsonl and transcripts/*.jsonl.")
    counts = {}
    with Keeper(":memory:", background=False) as keeper:
        for number, (corpus, messages) in enumerate(histories(parser.parse_args().folder)):
            user = keeper.user(str(number))
            for conversation, message in messages:
                user.conversation(conversation).append([message])
            versions = {memory.id: memory for memory in user.memories(None)}
            corrections = [memory for memory in versions.values() if memory.supersedes]
            for memory in corrections:
                print(f"{corpus}: {versions[memory.supersedes].content} => {memory.content}")
            counts.setdefault(corpus, Counter()).update(said=len(messages), kept=len(versions), gone=len(corrections))
    print_table(("Corpus", "Messages", "Memories", "Retired"), [(name, *row.values()) for name, row in counts.items()])
