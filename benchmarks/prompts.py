"""Evidence in the default prompt, and what excerpts cost a message that needs no memory.

The no-memory sets in benchmarks/sets are model-written. Work on the code with their dev half only.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from statistics import mean

from benchmarks import corpora
from benchmarks.workload import lines, print_table
from turnkeeper import Keeper

SETS = Path(__file__).with_name("sets")


def evidence_in(user, plan):
    """The messages that a prompt quotes, or holds a memory of."""
    cited = (source.id for memory in plan.memory_ids + plan.uncertain_ids for source in user.sources(memory))
    return {*plan.recalled_ids, *cited}


def measure(keeper, corpus, histories, unneeding, budget=None):
    """By kind of question, each one's share of evidence; each prompt's tokens; each other message's excerpts."""
    shares, tokens, wasted = defaultdict(list), [], []
    for history in histories:
        user = corpora.load(keeper, corpus, history)
        chat = user.conversation("a new one")
        for question in history["questions"]:
            plan = chat.preview(question["question"], budget=budget).plan
            shares[question["kind"]].append(corpora.found_share(question, evidence_in(user, plan)))
            tokens.append(plan.tokens)
        wasted += [chat.preview(each["text"], budget=budget).plan.sections["recalled"] for each in unneeding]
    return shares, tokens, wasted


def overall(shares):
    return mean(share for kind in shares.values() for share in kind)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="It holds a .jsonl file for each corpus.")
    parser.add_argument("--held", action="store_true", help="Use the held-back messages that need no memory.")
    parser.add_argument("--budget", type=int)
    arguments = parser.parse_args()
    unneeding = lines(SETS / f"no-memory-{'held' if arguments.held else 'dev'}.jsonl")
    rows, kinds = [], []
    with Keeper(":memory:", background=False) as keeper:
        for corpus, histories in corpora.histories(arguments.folder).items():
            shares, tokens, wasted = measure(keeper, corpus, histories, unneeding, arguments.budget)
            rows.append((corpus, f"{overall(shares):.3f}", f"{mean(tokens):,.0f}", f"{mean(wasted):,.0f}"))
            kinds += [(corpus, kind, len(each), f"{mean(each):.2f}") for kind, each in sorted(shares.items())]
    print_table(("Corpus", "Evidence in the prompt", "Mean prompt tokens", "Excerpt tokens with no need"), rows)
    print_table(("Corpus", "Kind", "Questions", "Evidence in the prompt"), kinds)
