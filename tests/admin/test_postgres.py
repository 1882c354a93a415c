"""What only PostgreSQL can do to us: restart, go away, and sit behind a pooler."""

import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.support import postgres
from tests.support.basics import require, result, sql, texts, together, wait_until
from turnkeeper import DatabaseUnavailable, InvalidInput, Keeper, LeaseLost, TurnkeeperError
from turnkeeper.testing import ScriptedModel, tool_call


@pytest.fixture
def server():
    require("initdb")
    with postgres.Server() as server:
        yield server


def test_an_unreachable_database_is_a_retryable_error_and_the_process_recovers(server):
    with Keeper(server.url, model=ScriptedModel()) as keeper:
        chat = keeper.user("ada").conversation("c")
        chat.send("Before")
        server.crash()
        for attempt in (lambda: chat.send("During", idempotency_key="k"), chat.messages, lambda: Keeper(server.url)):
            with pytest.raises(DatabaseUnavailable) as raised:
                attempt()
            assert raised.value.retryable
            assert postgres.PASSWORD not in "".join(traceback.format_exception(raised.value))
        server.start()
        chat.send("During", idempotency_key="k")

        server.crash()
        server.start()
        chat.send("After an unnoticed restart")
        assert texts(chat)[::2] == ["Before", "During", "After an unnoticed restart"]


def test_a_commit_rides_out_a_restart(server):
    with Keeper(server.url) as keeper:
        chat = keeper.user("ada").conversation("c")
        with chat.turn("Pay") as turn:
            turn.once("charge", lambda: "receipt")
            server.crash()
            threading.Timer(0.3, server.start).start()
            turn.commit("Paid")
        assert texts(chat) == ["Pay", "Paid"]


def test_a_turn_whose_beginning_was_lost_cannot_commit_half(server):
    with Keeper(server.url, model=ScriptedModel()) as keeper:
        chat = keeper.user("ada").conversation("c")
        try:
            with chat.turn("Hello", idempotency_key="k") as turn:
                server.crash()
                server.start()
                turn.commit("Reply 1")
        except LeaseLost:
            chat.send("Hello", idempotency_key="k")
        assert (texts(chat), keeper.verify()) == (["Hello", "Reply 1"], [])


def test_everything_works_behind_a_transaction_mode_pooler(server):
    require("pgbouncer")

    def work(number):
        with Keeper(url, model=ScriptedModel()) as keeper:
            ada = keeper.user("ada")
            for turn in range(12):
                ada.conversation("c").stream(f"Fern {turn}", idempotency_key=str(turn)).reply  # noqa: B018
                ada.remember(f"Worker {number} saw turn {turn}", key="last")
            return len(texts(ada.conversation("c"))), len(ada.memories()), len(ada.recall("fern")), keeper.verify()

    with server.pooler(connections=2) as url:
        assert together(work, range(6)) == [(24, 1, 10, [])] * 6


def test_a_wrong_or_malformed_password_is_never_shown(server):
    for password in ("wrong-hunter2", "hunter2%zz", "hunter2%00"):
        with pytest.raises(TurnkeeperError) as raised:
            Keeper(server.url.replace(postgres.PASSWORD, password))
        assert "hunter2" not in str(raised.value)


def test_backup_points_to_pg_dump(server, tmp_path):
    with Keeper(server.url) as keeper, pytest.raises(InvalidInput, match="pg_dump"):
        keeper.backup(tmp_path / "copy.db")


def test_a_turns_steps_survive_a_crash(server):
    with Keeper(server.url) as keeper:
        chat = keeper.user("ada").conversation("c")
        with chat.turn("Go") as turn:
            turn.once("charge", lambda: "receipt")
            turn.add([tool_call("step"), result("42")])
            server.crash()
            server.start()
            turn.commit("Done")
        assert texts(chat) == ["Go", "", "42", "Done"]


def test_one_blocked_user_does_not_take_the_pool_from_the_others(server):
    with Keeper(server.url, model=ScriptedModel()) as keeper, ThreadPoolExecutor(30) as threads:
        keeper.user("busy").remember("A fact")
        with psycopg.connect(server.url) as blocker:
            blocker.execute("SELECT 1 FROM tk_owners FOR UPDATE")
            stuck = [threads.submit(keeper.user("busy").conversation(str(n)).send, "Hi") for n in range(30)]
            wait_until(lambda: sql(server.url, "SELECT 1 FROM pg_locks WHERE NOT granted"))
            assert keeper.user("other").conversation("c").send("Hi").text == "Reply 1"
        assert len({future.result().id for future in stuck}) == 30


def test_a_server_that_turns_read_only_is_unavailable_and_its_connections_are_dropped(server):
    keywords = f"host=127.0.0.1 port={server.port} dbname = postgres user=turnkeeper password='{postgres.PASSWORD}'"
    with Keeper(keywords, background=False) as keeper, psycopg.connect(server.url, autocommit=True) as admin:
        ada = keeper.user("ada")
        # A session keeps the setting that it began with, as it would keep its server.
        admin.execute("ALTER ROLE turnkeeper SET default_transaction_read_only = on")
        admin.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = 'turnkeeper'"
        )
        with pytest.raises(DatabaseUnavailable, match="read-only"):
            ada.remember("During")
        admin.execute("ALTER ROLE turnkeeper RESET default_transaction_read_only")
        assert ada.remember("After").content == "After"
    with pytest.raises(DatabaseUnavailable) as raised:
        Keeper(f"{server.url};password=hunter2")
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    "name",
    [
        "jdbc:postgresql://127.0.0.1/chat?user=app&password=hunter2",
        "Host=127.0.0.1;Database=chat;Username=app;Password=hunter2",
        "Server=127.0.0.1; User Id=app; Pwd=hunter2://",
        "Host=127.0.0.1;Database=chat",
        "host=127.0.0.1;password=hunter2",
        "HOST=127.0.0.1 PASSWORD=hunter2",
        "host=127.0.0.1 user= password=hunter2",
        "host=127.0.0.1 password=my hunter2",
        " postgresql://app:hunter2@127.0.0.1/chat",
        "postgresql://app:hunter2@127.0.0.1/chat\n",
        "POSTGRESQL://app:hunter2@127.0.0.1/chat",
        "postgresql:/app:hunter2@127.0.0.1/chat",
        "postgresql://127.0.0.1:hunter2/x@127.0.0.1/chat",
        "app:hunter2@127.0.0.1/chat",
    ],
)
def test_a_connection_string_of_another_form_is_refused_and_names_no_file(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InvalidInput, match="URL") as raised:
        Keeper(name)
    assert ("hunter2" in str(raised.value), list(tmp_path.iterdir())) == (False, [])


@pytest.mark.parametrize("name", ["a=b", "user=ada.db", "host=web.db", "host=web/chat", "./dbname=chat"])
def test_a_path_may_have_an_equals_sign(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    Keeper(name, background=False).close()
    assert (tmp_path / name).is_file()
