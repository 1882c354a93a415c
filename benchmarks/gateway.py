"""Time that the gateway adds to the first word of a stream, for each protocol before a provider of the same one."""

import os
import statistics
import sys
import tempfile
import time

import httpx

from benchmarks.workload import print_table
from tests.support.serving import KEY, Served
from tests.support.upstream import Upstream

TURNS = 60
PROTOCOLS = {
    "Chat Completions": ("/v1/chat/completions", "openai:m", "messages", {}),
    "Responses": ("/v1/responses", "responses:m", "input", {}),
    "Messages": ("/v1/messages", "anthropic:m", "messages", {"max_tokens": 99}),
}


def first_words(http, path, field, body, headers):
    """The median milliseconds over one chat, in which each request holds only its new message."""
    times = []
    for number in range(TURNS):
        message = {"role": "user", "content": [{"type": "text", "text": f"What should I plant in bed {number}?"}]}
        message["content"] = message["content"] if "max_tokens" in body else message["content"][0]["text"]
        began = time.perf_counter()
        with http.stream("POST", path, json=body | {field: [message], "stream": True}, headers=headers) as response:
            lines = response.raise_for_status().iter_lines()
            next(line for line in lines if "Reply" in line)
            times.append((time.perf_counter() - began) * 1000)
            list(lines)
    return statistics.median(times)


def main():
    with Upstream() as upstream, tempfile.TemporaryDirectory() as folder:
        os.environ.update(
            OPENAI_BASE_URL=f"{upstream.url}/v1", ANTHROPIC_BASE_URL=upstream.url, ANTHROPIC_API_KEY="mock"
        )
        models = ",".join(model for _, model, _, _ in PROTOCOLS.values())
        with (
            Served(f"{folder}/chat.db", None, "--model", "openai:m", "--models", models) as served,
            httpx.Client(base_url=upstream.url, trust_env=False) as direct,
        ):
            rows = []
            for name, (path, model, field, rest) in PROTOCOLS.items():
                body, named = {"model": model, **rest}, {"x-api-key": KEY, "x-user-id": name, "x-conversation-id": "c"}
                alone = first_words(direct, path, field, body, {})
                through = (first_words(served.http, path, field, body, headers) for headers in ({}, named))
                rows.append([name, f"{alone:.1f}", *(f"+{each - alone:.1f}" for each in through)])
    print_table(["Median ms to the first word", "Direct", "With no user", "With a user and history"], rows)


if __name__ == "__main__":
    sys.exit(main())
