"""Each feature through each interface, on both databases, for a user with a short log and one with a long log."""

import argparse
import asyncio
import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mcp import Client, StdioServerParameters

from benchmarks.workload import lines, print_table
from tests.support import postgres
from tests.support.serving import Served
from turnkeeper import Keeper
from turnkeeper.testing import MockOpenAIServer

SIZES = 300, 3000
REPEATS = 9
INTERFACES = "Sync", "Async", "HTTP", "MCP", "CLI"
CHAT = "/conversations/c"


def features(user, text, fact):
    """By name: the library's call, the route, the MCP tool and the command."""
    chat = user.conversation("c")
    reply = chat.latest(1)[0].id
    said = [{"role": "user", "content": text}]
    return {
        "Turn": ((chat, "send", text), ("POST", f"{CHAT}/turns", {"content": text}), None, None),
        "Preview": ((chat, "preview", text), ("POST", f"{CHAT}/preview", {"content": text}), None, None),
        "Append": (
            (user.conversation("d"), "append", said),
            ("POST", "/conversations/d/messages", {"messages": said}),
            None,
            None,
        ),
        "Recall": (
            (user, "recall", text),
            ("POST", "/recall", {"query": text}),
            ("recall", {"query": text}),
            ("search", "--", text),
        ),
        "Remember": (
            (user, "remember", fact),
            ("POST", "/memories", {"content": fact}),
            ("remember", {"content": fact}),
            None,
        ),
        "List memories": ((user, "memories"), ("GET", "/memories", None), None, ("memories",)),
        "Explain": (
            (user, "explain", reply),
            ("GET", f"/messages/{reply}/explanation", None),
            None,
            ("explain", reply),
        ),
        "Summary": ((chat, "summary"), ("GET", f"{CHAT}/summary", None), None, None),
        "Fork": ((chat, "fork"), ("POST", f"{CHAT}/fork", {}), None, None),
        "Export": ((user, "export"), ("GET", "/export", None), None, None),
    }


async def measure(keeper, served, name, texts):
    """By feature and interface, the median in milliseconds."""
    user, command = keeper.user(name), [sys.executable, "-m", "turnkeeper"]
    where = ["--db", served.database, "--user", name]
    user.conversation("c").send(next(texts))
    async with Client(StdioServerParameters(command=command[0], args=[*command[1:], "mcp", *where])) as mcp:

        async def call(interface, how):
            if interface == "Sync":
                getattr(how[0], how[1])(*how[2:])
            elif interface == "Async":
                await getattr(how[0], f"a{how[1]}")(*how[2:])
            elif interface == "HTTP":
                served.http.request(how[0], f"/v1/users/{name}{how[1]}", json=how[2]).raise_for_status()
            elif interface == "MCP":
                assert not (await mcp.call_tool(*how)).is_error
            else:
                subprocess.run([*command, how[0], *where, *how[1:]], check=True, capture_output=True)

        times, numbers = {}, itertools.count()
        for feature, (interface, column) in itertools.product(
            features(user, "", ""), zip(INTERFACES, (0, 0, 1, 2, 3), strict=True)
        ):
            for _ in range(3 if interface == "CLI" or feature in ("Fork", "Export") else REPEATS):
                if how := features(user, next(texts), f"The user has visited town {next(numbers)}")[feature][column]:
                    began = time.perf_counter()
                    await call(interface, how)
                    times.setdefault(feature, {}).setdefault(interface, []).append(time.perf_counter() - began)
    began = time.perf_counter()
    user.erase()
    times["Erase the user"] = {"Sync": [time.perf_counter() - began]}
    return {
        feature: {face: statistics.median(each) * 1000 for face, each in row.items()} for feature, row in times.items()
    }


def table(title, database, messages):
    texts = itertools.cycle(each["content"] for each in reversed(messages) if each["role"] == "user")
    with (
        MockOpenAIServer() as model,
        Keeper(database, model=model.model(), memory_model=False) as keeper,
        Served(database, model) as served,
    ):
        results = []
        for size in SIZES:
            chat, history = keeper.user(f"user{size}").conversation("c"), itertools.cycle(messages)
            for _ in range(size // 100):
                chat.append(itertools.islice(history, 100))
            keeper.settle()
            results.append(asyncio.run(measure(keeper, served, f"user{size}", texts)))
    print_table(
        (f"{title}: ms at {SIZES[0]:,} / {SIZES[1]:,} messages", *INTERFACES),
        [
            (
                feature,
                *(
                    " / ".join(f"{each[feature][face]:.1f}" for each in results) if face in row else ""
                    for face in INTERFACES
                ),
            )
            for feature, row in results[0].items()
        ],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chats", type=Path, help="JSON Lines, each with `messages`.")
    messages = [
        {"role": each["role"], "content": each["content"]}
        for chat in lines(parser.parse_args().chats)
        for each in chat["messages"]
        if each["role"] in ("user", "assistant") and each.get("content")
    ]
    with tempfile.TemporaryDirectory(dir=".") as folder:
        table("SQLite", f"{folder}/chat.db", messages)
    with postgres.Server() as server:
        table("PostgreSQL", server.url, messages)
