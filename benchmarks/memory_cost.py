"""What the memory model costs at a human pace. The model is a script, so this counts calls and tokens, not quality.

Each chat of 5 to 30 messages from the user is played once, with one every 45 s and 50 facts stored. Time is simulated.
"""

import argparse
import itertools
import json
import tempfile
from contextlib import closing

import apsw
import bpe_openai

from benchmarks.memory import SETS
from benchmarks.workload import lines, print_table
from turnkeeper import Keeper
from turnkeeper.providers.model import Completion, Model
from turnkeeper.testing import FakeClock

PACE, TICK, FACTS = 45, 15, 50


class Counting(Model):
    """Finds a fact in every third message. Its verifier refuses them, so that the 50 stay 50."""

    name = "counting"

    def __init__(self, clock):
        self.calls = self.tokens = self.longest_wait = 0
        self.clock, self.unread, self._encode = clock, [], bpe_openai.get_encoding("o200k_base").encode_ordinary

    def structured(self, schema):
        return {"schema": json.dumps(schema, separators=(",", ":"))}

    def generate(self, messages, tools, options, listener):
        self.calls += 1
        self.tokens += sum(
            len(self._encode(text)) + 3 for text in (options["schema"], *(m["content"] for m in messages))
        )
        shown = json.loads(messages[-1]["content"])
        if "checks" in shown:
            answer = {"verdicts": [{"n": check["n"], "verdict": "no"} for check in shown["checks"]]}
        elif "running summary" in messages[0]["content"]:
            name, _, text = next(line for day in shown["messages"].values() for line in day)
            answer = {"items": [{"text": text[:60], "message": name, "quote": text[:30]}]}
        else:
            said = [line for day in shown["messages"].values() for line in day if line[1] == "user"]
            self.longest_wait = max(self.longest_wait, (self.clock() - self.unread[0]).total_seconds())
            del self.unread[: len(said)]
            found = [
                {"op": "add", "message": name, "quote": text[:60], "text": text[:60]} for name, _, text in said[::3]
            ]
            answer = {"operations": found, "title": said[0][2][:30], "summary": said[0][2][:120]}
        return Completion({"role": "assistant", "content": json.dumps(answer)})


def measure(language, path):
    lives = [life for life in lines(SETS / "lives-fresh.jsonl") if life["language"] == language]
    texts = [m["content"] for life in lives for chat in life["conversations"] for m in chat["messages"]]
    said, clock = itertools.cycle(texts), FakeClock()
    facts = [fact for fact in lines(SETS / "other-facts.jsonl") if fact["language"] == language][:: 500 // FACTS]
    model, count = Counting(clock), 0
    with (
        Keeper(path, memory_model=model, rules=False, clock=clock, background=False) as keeper,
        closing(apsw.Connection(path)) as database,
    ):
        user = keeper.user("u")

        def wait(seconds):
            for _ in range(seconds // TICK):
                clock.advance(TICK)
                database.execute("UPDATE tk_jobs SET due = due - ?1, deadline = deadline - ?1", (TICK,))
                while keeper._worker.step() == 0:
                    pass

        for fact in facts:
            user.remember(fact["content"], category=fact["category"])
        for length in range(5, 31):
            for _ in range(length):
                model.unread.append(clock())
                with user.conversation(str(length)).turn(next(said)) as turn:
                    turn.commit(" ".join(texts[count % 100 :][:8]))
                count += 1
                wait(PACE)
            wait(900)
        assert not model.unread
    return language, f"{model.calls / count:.2f}", round(model.tokens / count), f"{model.longest_wait / 60:.1f}"


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rows = [measure(language, f"{folder}/{language}.db") for language in ("en", "ko")]
    print_table(("For each message from the user", "Calls", "Input tokens", "Longest wait, minutes"), rows)
