"""Small builders and measures that several test files use."""

import asyncio
import glob
import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache
from pathlib import Path

import apsw
import bpe_openai
import psycopg
import pytest

from tests.support.commands import PROCESSES
from tests.support.postgres import find_program
from turnkeeper.api.completions import Completions, Transcript
from turnkeeper.domain.cache import _caches

ROOT = Path(__file__).parents[2]
TOKENIZERS = ("o200k_base", "cl100k_base")
# A new process would spend over a second on imports, so they are forked from a clean one that has done those.


def user(text, **fields):
    return {"role": "user", "content": text, **fields}


def assistant(text, **fields):
    return {"role": "assistant", "content": text, **fields}


def result(text, call_id="call_1"):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def calls(*ids):
    function = {"name": "look_up", "arguments": "{}"}
    return assistant(None, tool_calls=[{"id": id, "type": "function", "function": function} for id in ids])


def exchanges(count, words=8):
    pairs = ((user(f"question {n} " + "about things " * (words // 2)), assistant(f"answer {n}")) for n in range(count))
    return [message for pair in pairs for message in pair]


def flat(messages):
    return json.dumps(messages, ensure_ascii=False)


def texts(chat):
    return [message.text for message in chat.messages()]


def count_of(chat, kind):
    return sum(event.kind == kind for event in chat.events())


def reasons(plan):
    return {left.id: left.reason for left in plan.excluded}


@cache
def tokenizer(name):
    return bpe_openai.get_encoding(name)


def real_tokens(messages, name, tools=None):
    """Three tokens a message and three for the reply, as OpenAI counts, plus every field that is sent."""
    pieces = [json.dumps(tools, ensure_ascii=False)] if tools else []
    for message in messages:
        pieces += [value if isinstance(value, str) else flat(value) for value in message.values() if value]
    return 3 + 3 * len(messages) + sum(len(tokenizer(name).encode_ordinary(piece)) for piece in pieces)


def together(function, arguments):
    arguments = list(arguments)
    with ThreadPoolExecutor(len(arguments)) as threads:
        return list(threads.map(function, arguments))


def in_processes(function, count, *arguments):
    """Runs `function(number, barrier, *arguments)` in each of `count` new processes, and gives the results."""
    barrier, results = PROCESSES.Barrier(count), PROCESSES.Queue()
    processes = [
        PROCESSES.Process(target=_report, args=(results, function, n, barrier, *arguments)) for n in range(count)
    ]
    for process in processes:
        process.start()
    try:
        outcomes = dict(results.get(timeout=120) for _ in processes)
    finally:
        for process in processes:
            process.join(5)
            process.kill()
    for outcome in outcomes.values():
        if isinstance(outcome, Exception):
            raise outcome
    return [outcomes[number] for number in range(count)]


def _report(results, function, number, *arguments):
    try:
        results.put((number, function(number, *arguments)))
    except Exception as error:
        results.put((number, error))


def wait_until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "The condition never held."
        time.sleep(0.01)
    return value


def sql(database, statement):
    """Go behind the library's back, as an operator or a fault would."""
    if database.startswith("postgres"):
        with psycopg.connect(database, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []
    with closing(apsw.Connection(database)) as connection:
        connection.set_busy_timeout(10_000)
        return connection.execute(statement).fetchall()


def require(program):
    if not find_program(program):
        stop = pytest.fail if os.environ.get("TURNKEEPER_TEST_REQUIRE_PROGRAMS") else pytest.skip
        stop(f"{program} is not installed")


def everything_stored(database):
    """The bytes of a SQLite file and its WAL, or every value of every row on PostgreSQL."""
    if not database.startswith("postgres"):
        # In another process: closing a file here would drop this process's locks on it.
        return subprocess.run(["cat", *glob.glob(f"{database}*")], capture_output=True, check=True).stdout
    tables = sql(database, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
    values = (value for (table,) in tables for row in sql(database, f"SELECT * FROM {table}") for value in row)
    return b"\n".join(value if isinstance(value, bytes) else str(value).encode() for value in values)


def traces(database, *words):
    stored = everything_stored(database).lower()
    return [word for word in words if word.lower().encode() in stored]


def is_cached(word):
    """Whether any of this process's caches by owner holds it."""
    return any(word in repr(entry) for each in list(_caches) for entry in list(each._values.items()))


def shown(chat, question):
    """All of the prompt that a question would get, but for the question."""
    return flat(chat.preview(question).messages[:-1])


def facts(owner):
    return [memory.content for memory in owner.memories()]


def exported_apart_from_messages(owner):
    return flat([record for record in owner.export() if not record.get("role")])


def resend(keeper, chat, *texts):
    """Sends a transcript that alternates between the user and the assistant, and gives it back with the reply."""
    messages = [(user, assistant)[number % 2](text) for number, text in enumerate(texts)]
    with closing(Completions(keeper)) as completions:
        return [*texts, asyncio.run(completions.acomplete(Transcript(messages, chat)))[1].text]
