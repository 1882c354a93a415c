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
