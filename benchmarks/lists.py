"""Time to list and search 100,000 users, and one user's 5,000 conversations, on SQLite and a throwaway PostgreSQL."""

import statistics
import tempfile

from benchmarks.workload import print_table, timed
from tests.support import postgres
from turnkeeper import Keeper
from turnkeeper.store import owners
from turnkeeper.store.database import Mode

USERS, CONVERSATIONS, PAGE, REPEATS = 100_000, 5000, 50, 5
TOPICS = "ferns", "visas", "running", "sourdough", "taxes", "Busan", "guitar"


def fill(keeper):
    """The other users are bare rows, written in bulk."""
    with keeper._engine.db.raw(Mode.WRITE) as raw:
        for number in range(USERS):
            identity = owners.Identity.of("default", f"user{number:06}@example.com")
            raw.write(owners.INSERT, *identity, bytes(32))
    ada = keeper.user("ada")
    for number in range(CONVERSATIONS):
        topic = TOPICS[number % len(TOPICS)]
        texts = f"Question {number} about {topic}", f"Some advice on {topic}.", f"And ticket T{number}X?", "It is open."
        roles = ("user", "assistant") * 2
        ada.conversation(f"c{number}").append([{"role": r, "content": t} for r, t in zip(roles, texts, strict=True)])
    keeper.settle()
    return ada


def calls(keeper, ada):
    late = ada.list_conversations(limit=CONVERSATIONS - 2 * PAGE).next
    return {
        "Users, a first page": lambda: keeper.users(limit=PAGE),
        "Users, a late page": lambda: keeper.users(after="user099000", limit=PAGE),
        "Users, a search that matches one": lambda: keeper.users(search="98765@", limit=PAGE),
        "Conversations, a first page": lambda: ada.list_conversations(limit=PAGE),
        "Conversations, a late page": lambda: ada.list_conversations(after=late, limit=PAGE),
        "Conversations, a common word": lambda: ada.list_conversations(search="sourdough", limit=PAGE),
        "Conversations, a word in one old message": lambda: ada.list_conversations(search="T17X", limit=PAGE),
    }


def measure(database):
    with Keeper(database, encryption_key="a passphrase for this benchmark only", background=False) as keeper:
        found = calls(keeper, fill(keeper))
        assert all(call().data for call in found.values())
        return {name: statistics.median(timed(call) for _ in range(REPEATS)) for name, call in found.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, postgres.Server(durable=False) as server:
        sqlite, other = measure(f"{folder}/chat.db"), measure(server.url)
    print_table(
        ["Median ms", "SQLite", "PostgreSQL"], [[name, f"{sqlite[name]:.1f}", f"{other[name]:.1f}"] for name in sqlite]
    )
