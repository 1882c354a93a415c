"""Times one user's turns while another, in the same process, sends 1 MB messages, imports and rebuilds. SQLite."""

import argparse
import base64
import json
import random
import statistics
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks.workload import Talk, p50_p99, print_table, timed
from turnkeeper import BudgetExceeded, Keeper
from turnkeeper.engine.admin.rebuild import rebuild
from turnkeeper.store.dialects.sqlite import SqliteDatabase

SIZE = 2**20 - 200
THINKING = 0.02


def shapes(size=SIZE):
    """(name, text) of thirty kinds of text, each of about `size` bytes."""
    chance, talk = random.Random(1), Talk(1)

    def number():
        return chance.randrange(10**6, 10**7)

    def letters(first, last, count):
        return "".join(chr(chance.randint(first, last)) for _ in range(count))

    units = {
        "prose": lambda: talk.sentences(1) + " ",
        "prose with no stops": lambda: talk.sentences(1)[:-1] + " ",
        "statements": lambda: f"I live in Town{number()}. Actually, I moved to City{number()}. ",
        "questions": lambda: talk.sentences(1)[:-1] + "? ",
        "log": lambda: f"2026-03-01 12:{number() % 60:02} INFO 10.0.{number() % 255}.1 GET /items/{number()} 200\n",
        "numbers and commas": lambda: f"{number()},",
        "numbers and spaces": lambda: f"{number()} ",
        "digits": lambda: str(number()),
        "csv": lambda: f"{number()},{talk.sentences(1)[:20]},{number() / 100},true\n",
        "json": lambda: json.dumps({"id": f"a-{number()}", "note": talk.sentences(1)}) + ",",
        "tiny json": lambda: "{},",
        "html": lambda: f'<div class="c{number()}"><p>{talk.sentences(1)}</p></div>',
        "open tags": lambda: "<context <file <",
        "code": lambda: f"def step{number()}(itemCount):\n    return itemCount * {number()}\n",
        "base64": lambda: base64.b64encode(chance.randbytes(48)).decode(),
        "hashes": lambda: chance.randbytes(16).hex() + " ",
        "urls": lambda: f"https://example.com/{number()}?q={number()}&",
        "emails": lambda: f"name{number()}@example.com;",
        "passwords": lambda: f"password: x{number()}Z token is {chance.randbytes(12).hex()} ",
        "cards": lambda: "4111 1111 1111 1111, ",
        "one letter": lambda: "a" * 64,
        "spaces": lambda: " " * 500 + "x",
        "line breaks": lambda: "\n" * 200 + "x",
        "stops": lambda: "a. ",
        "quotes": lambda: "\"it 'is “so ",
        "korean": lambda: f"{letters(0xAC00, 0xD7A3, 2)}에서 {letters(0xAC00, 0xD7A3, 3)}를 먹었어요. ",
        "chinese": lambda: letters(0x4E00, 0x62FF, 20) + "。",
        "russian": lambda: letters(0x430, 0x44F, 7) + " ",
        "emoji": lambda: letters(0x1F600, 0x1F64F, 16),
        "combining marks": lambda: "a" + "\u0301\u0316" * 100,
    }
    for name, unit in units.items():
        parts, filled = [], 0
        while (filled := filled + len((part := unit()).encode())) < size - 4:
            parts.append(part)
        yield name, f"[{''.join(parts)}0]" if "json" in name else "".join(parts)


def send_large(user, texts):
    """Each text as a message, as a tool's result and as a refused turn, with a correction and a question after it."""
    call = {"id": "1", "type": "function", "function": {"name": "fetch", "arguments": "{}"}}
    for number, (name, text) in enumerate(texts):
        chat = user.conversation(name)
        chat.append(text)
        chat.append([{"role": "assistant", "content": None, "tool_calls": [call]}])
        chat.send([{"role": "tool", "tool_call_id": "1", "content": text[:-1] if "json" not in name else text}])
        chat.send(f"I moved to {('Oslo', 'Lima')[number % 2]}.")
        chat.send("What did the report say about the garden?")
        with suppress(BudgetExceeded):
            chat.send(text)


@contextmanager
def write_locks():
    """Collects for how many milliseconds each write transaction or checkpoint kept other writers waiting."""
    held, connection = [], SqliteDatabase._connection

    @contextmanager
    def timing(self, *, writing):
        began = None
        try:
            with connection(self, writing=writing) as lent:
                began = time.perf_counter()
                yield lent
        finally:
            if began and writing:
                held.append((time.perf_counter() - began) * 1000)

    SqliteDatabase._connection = timing
    try:
        yield held
    finally:
        SqliteDatabase._connection = connection


def beside(chat, talk, work):
    """The times of the turns that `chat` takes while `work` runs, the longest write, and the work's seconds."""
    thread, times, began = threading.Thread(target=work), [], time.perf_counter()
    with write_locks() as held:
        thread.start()
        while thread.is_alive() or len(times) < 100:
            times.append(timed(chat.send, talk.question()))
            time.sleep(THINKING)
    return times, max(held), time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", type=int, default=30)
    parser.add_argument("--imported", type=int, default=10_000, help="How many messages are imported.")
    arguments, talk = parser.parse_args(), Talk()
    texts = list(shapes())[: arguments.shapes]
    with tempfile.TemporaryDirectory() as folder, Keeper(f"{folder}/chat.db", model=talk.answer) as keeper:
        chats, history = Path(folder, "chats.jsonl"), Talk(2)
        lines = ({"id": f"old{n}", "messages": list(history.history(500))} for n in range(arguments.imported // 500))
        chats.write_text("".join(json.dumps(line) + "\n" for line in lines))
        heavy, rows, idle = keeper.user("heavy"), [], 0
        works = {
            "Nothing": lambda: time.sleep(15),
            f"1 MB messages of {len(texts)} shapes": lambda: (send_large(heavy, texts), keeper.settle()),
            f"An import of {arguments.imported:,} messages": lambda: (heavy.import_chats(chats), keeper.settle()),
            "A rebuild": lambda: (rebuild(keeper._engine.ingest, heavy._identity), keeper.settle()),
        }
        for number, (name, work) in enumerate(works.items()):
            # A new user each time, so that every row's turns have a history of the same size.
            chat = keeper.user(f"light{number}").conversation("c")
            chat.append(talk.history(1000))
            keeper.settle()
            for _ in range(50):
                chat.send(talk.question())
            times, longest, seconds = beside(chat, talk, work)
            p99 = statistics.quantiles(times, n=100)[98]
            idle = idle or p99
            rows.append((name, len(times), p50_p99(times), f"{p99 / idle:.1f}×", f"{longest:.0f}", f"{seconds:.0f}"))
    print_table(("The other user", "Turns", "p50 / p99 ms", "p99 to idle", "Longest write, ms", "Seconds"), rows)


if __name__ == "__main__":
    main()
