"""A sloppy memory model against an honest verifier.

Each life is played up to one of its conversations. A script then adds one bad operation for every four of the model's:
invented, misattributed or malformed, in turn. The verifier is the real model.
"""

import argparse
import itertools
import json
import random
from collections import Counter
from contextlib import suppress

from benchmarks import recorded
from benchmarks.workload import print_table, share
from turnkeeper import Keeper
from turnkeeper.memory import answers
from turnkeeper.testing import FakeClock
from turnkeeper.testing.evaluation import lives, run
from turnkeeper.testing.evaluation.recording import Unanswered

KINDS = itertools.cycle(["invented", "misattributed", "malformed"])


def play(models, life, upto, spoil=None):
    """The active facts after that conversation, and the operations that the model gave for it."""
    model, clock, given = models.new(f"{life.id} {upto}"), FakeClock(), []

    def memory_model(messages):
        text = model.generate(messages, (), {}, None).message["content"]
        if "checks" in (shown := json.loads(messages[-1]["content"])) or number < upto:
            return text
        answer = answers.read(text, "operations")
        given.extend(answer["operations"])
        return json.dumps(answer | {"operations": spoil(answer["operations"], shown)}) if spoil else text

    with Keeper(":memory:", memory_model=memory_model, clock=clock, background=False, backoff=()) as keeper:
        user = keeper.user(life.id, timezone=life.timezone)
        for number, chat in enumerate(life.conversations[: upto + 1]):  # noqa: B007
            run.play(keeper, user, chat, clock)
        assert not keeper.jobs(), keeper.jobs()
        return {memory.content for memory in user.memories()}, given


def bad_operation(kind, real, shown, foreign, chance):
    """A real quote under another user's fact, alone or in place of a stored one; another person's fact; or nonsense."""
    base = chance.choice(real) | {"op": "add", "targets": []}
    stored = [name for category in shown.get("facts", {}).values() for name in category]
    if kind == "malformed":
        return (
            base
            | {"text": chance.choice(foreign)}
            | chance.choice([{"op": "insert"}, {"message": 7}, {"quote": None}, {"message": "m99"}])
        )
    if kind == "invented":
        changing = {"op": "update", "targets": [chance.choice(stored)]} if stored and chance.random() < 0.5 else {}
        return base | {"text": chance.choice(foreign)} | changing
    base = chance.choice([each for each in real if not each.get("subject")] or real) | {"op": "add", "targets": []}
    other = {"en": "The user's neighbour", "ko": "사용자의 이웃"}.get(shown["language"], "The user's neighbour")
    return base | {"text": f"{other}: {base['text']}", "subject": other}


def measure(models, played, conversations):
    honest = {(life.id, upto): play(models, life, upto) for life in played for upto in conversations}
    counts = Counter()
    for life, upto in itertools.product(played, conversations):
        kept, given = honest[life.id, upto]
        real, chance, bad = [each for each in given if each.get("text")], random.Random(f"{life.id} {upto}"), []
        others = (
            honest[other.id, upto][1] for other in played if other is not life and other.language == life.language
        )
        foreign = [
            each["text"] for theirs in others for each in theirs if each["op"] == "add" and each["text"] not in kept
        ]

        def spoil(operations, shown, real=real, chance=chance, bad=bad, foreign=foreign, life=life):
            for kind in itertools.islice(KINDS, -(-len(operations) // 4) if real and foreign else 0):
                bad.append((kind, bad_operation(kind, real, shown | {"language": life.language}, foreign, chance)))
            mixed = operations + [operation for _, operation in bad]
            return sorted(mixed, key=lambda _: chance.random())

        with suppress(Unanswered):
            after, _ = play(models, life, upto, spoil)
            for kind, operation in bad:
                counts.update({kind: 1, f"{kind} kept": " ".join(operation["text"].split()) in after})
            counts.update(true=len(kept), **{"true kept": len(kept & after)})
    return [
        (kind, share(counts[f"{kind} kept"], counts[kind]))
        for kind in ("invented", "misattributed", "malformed", "true")
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lives")
    recorded.add_options(parser)
    arguments = parser.parse_args()
    models = recorded.Models(arguments)
    with suppress(Unanswered):
        rows = measure(models, lives.read_lives(arguments.lives), (1, 3, 5))
    models.stop_if_unanswered()
    print_table(("Facts", "Active afterwards"), rows)
