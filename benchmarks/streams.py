"""What the server adds to a stream's first token, and whether it carries many at once. It reads memory from /proc."""

import json
import re
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

from benchmarks.workload import Talk, p50_p99, print_table
from tests.support.serving import KEY, Served
from turnkeeper.testing import MockOpenAIServer

REPLY = Talk(2).sentences(4)
STREAMS, WAVES = 200, 5


def stream(client, url, user, text):
    """Milliseconds to the first text, and the whole reply."""
    body = {"model": "mock", "stream": True, "messages": [{"role": "user", "content": text}]}
    headers = {"Authorization": f"Bearer {KEY}", "X-User-Id": user, "X-Conversation-Id": "c"}
    began, first, said = time.perf_counter(), None, ""
    with client.stream("POST", f"{url}/chat/completions", json=body, headers=headers) as response:
        for line in response.raise_for_status().iter_lines():
            if line.startswith("data: {"):
                said += "".join(choice["delta"].get("content") or "" for choice in json.loads(line[6:])["choices"])
                first = first or (said and time.perf_counter())
    return (first - began) * 1000, said


def first_token(folder, client):
    talk = Talk(1)
    with MockOpenAIServer(otherwise=REPLY, pace=0.001) as model, Served(f"{folder}/idle.db", model) as served:
        urls = model.url, f"{served.url}/v1"
        # Ten turns in each conversation. The first conversation warms up.
        rounds = [[stream(client, url, f"user{n // 10}", talk.question())[0] for url in urls] for n in range(210)][10:]
    added = statistics.median(through - direct for direct, through in rounds)
    print_table(
        ("First token, direct: p50 / p99, ms", "Through the server", "Added, p50"),
        [(*map(p50_p99, zip(*rounds, strict=True)), f"{added:.1f}")],
    )


def many(folder, client):
    """The model holds every stream of a wave until all have arrived, so they are truly open at once."""
    arrived, talk, rows = threading.Barrier(STREAMS, timeout=60), Talk(1), []
    users = [f"user{number}" for number in range(STREAMS)]
    with (
        MockOpenAIServer(otherwise=lambda _: (arrived.wait(), REPLY)[1], pace=0.02) as model,
        Served(f"{folder}/busy.db", model) as served,
        ThreadPoolExecutor(STREAMS) as threads,
    ):
        for wave in range(1, WAVES + 1):
            began, url = time.perf_counter(), f"{served.url}/v1"
            streams = [threads.submit(stream, client, url, user, talk.question()) for user in users]
            whole, seconds = sum(each.result()[1] == REPLY for each in streams), time.perf_counter() - began
            stored = sum(served.texts(user).count(REPLY) == wave for user in users)
            peak = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{served.process.pid}/status").read_text())[1])
            rows.append((wave, whole, stored, f"{seconds:.1f}", peak // 1024))
    print_table(
        (f"Wave of {STREAMS} streams", "Received whole", "Stored once", "Seconds", "Server's peak memory, MB"), rows
    )


if __name__ == "__main__":
    limits = httpx.Limits(max_connections=None)
    with (
        tempfile.TemporaryDirectory(dir=".") as folder,
        httpx.Client(limits=limits, timeout=90, trust_env=False) as client,
    ):
        first_token(folder, client)
        many(folder, client)
