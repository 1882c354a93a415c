"""One worker process: reads requests from standard input, and reports what became of each."""

import json
import os
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from turnkeeper import DatabaseUnavailable, Keeper, ModelUnavailable, TurnkeeperError


def report(**fields):
    """One short write to a pipe is atomic, so a kill never leaves half a line."""
    os.write(1, json.dumps(fields).encode() + b"\n")


def model(messages, seed=0):
    chance = random.Random(seed)
    question = messages[-1]["content"]
    if json.dumps(messages).count(question) != 1:
        report(broken=f"{question} was in its prompt twice")
    time.sleep(0.3 if chance.random() < 0.01 else chance.random() * 0.01)
    yield f"Answer to {question.removeprefix('Question ')}"
    if chance.random() < 0.05:
        raise ModelUnavailable("The model failed on purpose.")
    yield f" number {seed}"


def mind(messages):
    """A memory model that makes one fact of each question, agrees with every check, and sometimes fails."""
    shown = json.loads(messages[-1]["content"])
    if random.random() < 0.05:
        raise ModelUnavailable("The memory model failed on purpose.")
    if "checks" in shown:
        return json.dumps({"verdicts": [{"n": check["n"], "verdict": "yes"} for check in shown["checks"]]})
    if "operations" not in messages[0]["content"]:
        return json.dumps({"items": []})
    asked = {name: text for day in shown["messages"].values() for name, _, text in day if text.startswith("Question")}
    made = [
        {"op": "add", "message": name, "quote": text, "text": fact_for(text.split()[1].rstrip("."))}
        for name, text in asked.items()
    ]
    return json.dumps({"operations": made})


def fact_for(key):
    return f"Raised the matter {key}"


MEMORY = {"memory_model": mind, "memory_delay": 0.2, "backoff": (0.05,) * 50}


def run(keeper, request):
    key, seed = request["key"], request["seed"]
    chat, text = keeper.user(request["user"]).conversation(request["chat"]), f"Question {key}."
    if request["how"] == "send":
        return chat.send(text, idempotency_key=key, options={"seed": seed})
    if request["how"] == "stream":
        return chat.stream(text, idempotency_key=key, options={"seed": seed}).reply
    with chat.turn(text, idempotency_key=key) as turn:
        if not turn.reply:
            turn.once("charge", lambda remote_key: report(key=key, charge=remote_key))
        return turn.reply or turn.commit("".join(model(turn.messages, seed)))


def serve(keeper, request):
    try:
        reply = run(keeper, request)
        report(ticket=request["ticket"], reply=[reply.id, reply.text])
    except TurnkeeperError as error:
        report(ticket=request["ticket"], error=error.code, retryable=error.retryable)
    except Exception as error:
        report(ticket=request["ticket"], error=repr(error), retryable=False)


def main(database, lease):
    while True:
        try:
            keeper = Keeper(database, model=model, lease=float(lease), budget=1000, **MEMORY)
            break
        except DatabaseUnavailable:
            time.sleep(0.1)
    with keeper, ThreadPoolExecutor(32) as threads:
        report(ready=True)
        for line in sys.stdin:
            threads.submit(serve, keeper, json.loads(line))


if __name__ == "__main__":
    main(*sys.argv[1:])
