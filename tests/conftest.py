import gc
import os
from collections import Counter
from contextlib import ExitStack, closing

import pytest
from hypothesis import HealthCheck, settings

from tests.support import postgres
from tests.support.basics import require
from tests.support.commands import run_command
from tests.support.minds import Mind, answer
from tests.support.serving import Served
from turnkeeper import Keeper
from turnkeeper.engine.core import keyring
from turnkeeper.testing import FakeClock, MockOpenAIServer, ScriptedModel

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=35, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


# The SDKs make the heap large, so at the default threshold much of a run goes on collecting garbage.
gc.set_threshold(50_000)
# These differ from one another in their text, and run the same few queries.
SAMPLED = (
    *(
        "memory/test_extraction",
        "memory/test_memory",
        "memory/test_forgetting",
        "prompt/test_prompts",
        "prompt/test_profile",
    ),
    *("recall/test_excerpts", "recall/test_overviews", "recall/test_recall", "providers/test_openai", "turns/test_log"),
    *("session/test_summary", "invariants/test_no_leaks"),
)


def pytest_addoption(parser):
    parser.addoption("--all-postgres", action="store_true", help="Run all of the sampled files on PostgreSQL too.")


def pytest_collection_modifyitems(config, items):
    seen = Counter()

    def is_a_repeat(item):
        if getattr(item, "callspec", None) is None or item.callspec.params.get("database") != "postgres":
            return False
        name = item.nodeid.removeprefix("tests/").partition(".py")[0]
        seen[name] += 1
        is_skipped = name in SAMPLED and seen[name] % 4 != 1 and not config.getoption("all_postgres")
        return is_skipped or bool(item.get_closest_marker("sqlite_only"))

    items[:] = [item for item in items if not is_a_repeat(item)]


@pytest.fixture(autouse=True)
def no_outside_models(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "TURNKEEPER_")) and not name.startswith("TURNKEEPER_TEST_"):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def cheap_master_keys(monkeypatch):
    """Other processes keep the real cost, so they cannot open a database that a test has encrypted in this one."""
    monkeypatch.setattr(keyring, "COST", 2**4)


@pytest.fixture(scope="session")
def postgres_url():
    if url := os.environ.get("TURNKEEPER_TEST_POSTGRES_URL"):
        yield url
        return
    require("initdb")
    with postgres.Server(durable=False) as server:
        yield server.url


@pytest.fixture(scope="session")
def reused_schema(postgres_url):
    with closing(postgres.Reused(postgres_url)) as schema:
        yield schema


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    if request.param == "postgres" and not request.node.get_closest_marker("changes_the_schema"):
        return request.getfixturevalue("reused_schema").emptied()
    return new_database(request, tmp_path)


def new_database(request, folder):
    if request.param == "sqlite":
        return str(folder / "chat.db")
    return postgres.new_schema(request.getfixturevalue("postgres_url"))


@pytest.fixture
def model():
    return ScriptedModel()


@pytest.fixture
def open_keeper(database, model):
    """Opens keepers on the test's database. Each stands for another worker, or for a restart."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Keeper(database, **{"model": model, **options}))


@pytest.fixture
def keeper(open_keeper):
    """Whatever a test does through it, the database must pass the audit afterwards."""
    keeper = open_keeper()
    yield keeper
    assert open_keeper(background=False).verify() == []


@pytest.fixture
def ada(keeper):
    return keeper.user("ada")


@pytest.fixture
def chat(ada):
    return ada.conversation("garden")


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def servers(request, tmp_path_factory):
    """Two server processes on one database and one mock model. Tests keep apart by their users' ids."""
    database = new_database(request, tmp_path_factory.mktemp("served"))
    with (
        MockOpenAIServer(pace=0.02) as upstream,
        Served(database, upstream) as first,
        Served(database, upstream) as second,
    ):
        yield first, second
        assert "Traceback" not in first.output + second.output
    with Keeper(database, background=False) as keeper:
        assert keeper.verify() == []


@pytest.fixture
def served(servers):
    upstream = servers[0].upstream
    for record in (upstream.requests, upstream.script.prompts, upstream.script.replies):
        record.clear()
    upstream.disconnected.clear()
    return servers[0]


@pytest.fixture
def name():
    return f"user{os.urandom(4).hex()}"


@pytest.fixture
def mind():
    return Mind()


@pytest.fixture
def clock():
    return FakeClock("2026-03-04T12:00:00Z")


@pytest.fixture
def tell(keeper, ada, mind):
    """Says something, and has the memory model answer with these operations. The keeper must have `mind` as that."""

    def tell(text, *operations, where="garden", place=None, **rest):
        mind.replies = [answer(*operations, **rest)]
        reply = ada.conversation(where, **place or {}).send(text)
        keeper.settle()
        assert (mind.replies, keeper.jobs()) == ([], [])
        return reply.plan.current_ids[0]

    return tell


@pytest.fixture
def run(tmp_path):
    def run(*arguments, lines="", **variables):
        piped = lines.encode() if isinstance(lines, str) else lines
        return run_command(arguments, tmp_path, os.environ | variables, piped)

    return run
