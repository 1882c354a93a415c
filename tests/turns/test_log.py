"""Appending, reading and auditing history, and refusing bad input."""

import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from tests.support.basics import assistant, calls, exchanges, flat, result, sql, texts, user
from turnkeeper import (
    BudgetExceeded,
    Closed,
    DatabaseError,
    InvalidInput,
    Keeper,
    LimitExceeded,
    NotATurnkeeperDatabase,
    SchemaTooNew,
)
from turnkeeper.testing import prompt_problems, tool_call


def test_append_keeps_ids_names_and_dates_and_adds_a_known_id_once(chat):
    said = [user("Hi", id="m1", name="Ada Lovelace", at="2024-03-01T09:00:00+09:00"), assistant("Hello", id="m2")]
    first, again = chat.append([*said, said[0]]), chat.append([*said, user("New")])

    assert first[:2] == again[:2] == chat.messages()[:2]
    assert texts(chat) == ["Hi", "Hello", "New"]
    assert (first[0].at, first[0].raw) == (datetime(2024, 3, 1, tzinfo=UTC), user("Hi", name="Ada Lovelace"))


def test_history_and_events_come_in_pages(chat):
    stored = chat.append(exchanges(3))
    assert chat.messages(after=stored[1].id, limit=3) == stored[2:5]
    assert [event.id for event in chat.events(after=stored[4].id)] == [stored[5].id]


def test_conversations_are_listed_by_latest_activity(ada):
    for name in "abca":
        ada.conversation(name).send("Hi")
    assert [chat.id for chat in ada.conversations()] == ["a", "c", "b"]


def test_a_recorded_event_is_in_the_log_and_in_no_prompt(chat):
    with chat.turn("Refund me") as turn:
        event = chat.record("approval", by="supervisor", amount=12)
        turn.commit("Done")
    assert [each.kind for each in chat.events()] == ["message", "approval", "message", "usage"]
    assert chat.events()[1] == event
    assert event.data == {"by": "supervisor", "amount": 12}
    assert "supervisor" not in flat(chat.preview("Who was the approval by?").messages)


def test_nul_round_trips_and_a_lone_surrogate_is_replaced(ada, chat, model):
    odd, clean = "fern\x00nul \ud83d end", "fern\x00nul \ufffd end"
    call = tool_call("note")
    call["tool_calls"][0]["function"]["arguments"] = odd
    model.replies = [call, odd]
    chat.send(odd)
    reply = chat.send([result(odd)])

    assert texts(chat) == [clean, "", clean, clean]
    assert reply.text == chat.messages()[1].raw["tool_calls"][0]["function"]["arguments"] == clean
    assert ada.remember(odd).content == clean
    assert {hit.text for hit in ada.recall(odd)} == {clean}
    assert prompt_problems(model.prompts[-1]) == []


def nested(depth):
    return [nested(depth - 1)] if depth else 0


@pytest.mark.parametrize(
    ("attempt", "error", "names"),
    [
        (lambda ada, chat: ada.conversation(""), InvalidInput, "conversation id is empty"),
        (lambda ada, chat: ada.conversation("a\x00b"), InvalidInput, "NUL"),
        (lambda ada, chat: ada.conversation("x" * 257), LimitExceeded, "256"),
        (lambda ada, chat: ada.conversation("garden", project="p").send("Hi"), InvalidInput, "another project"),
        (lambda ada, chat: chat.send("Hi", idempotency_key=""), InvalidInput, "idempotency key is empty"),
        (lambda ada, chat: chat.send(" \n"), InvalidInput, "empty"),
        (lambda ada, chat: chat.send([]), InvalidInput, "empty"),
        (lambda ada, chat: chat.send(42), InvalidInput, "int"),
        (lambda ada, chat: chat.send("가" * 400_000), LimitExceeded, "1 MB"),
        (lambda ada, chat: chat.send("many words " * 9000), BudgetExceeded, "budget is 8,000"),
        (lambda ada, chat: chat.send("Hi", budget=0), InvalidInput, "budget"),
        (lambda ada, chat: chat.send("Hi", tools=["x"]), InvalidInput, "tools"),
        (lambda ada, chat: chat.send("Hi", context=[3]), InvalidInput, "context document 1"),
        (lambda ada, chat: chat.send([result("stray")]), InvalidInput, "tool result"),
        (lambda ada, chat: chat.send([user("Hi", id="first")]), InvalidInput, "already stored"),
        (lambda ada, chat: chat.append([user("Hi"), {"role": "robot"}]), InvalidInput, "role of message 2"),
        (lambda ada, chat: chat.append([user("Hi"), "text"]), InvalidInput, "Message 2"),
        (lambda ada, chat: chat.append([user(7)]), InvalidInput, "content"),
        (lambda ada, chat: chat.append([user([{"type": "text"}])]), InvalidInput, "part"),
        (lambda ada, chat: chat.append([{"role": "tool", "content": "x"}]), InvalidInput, "tool_call_id"),
        (lambda ada, chat: chat.append([assistant(None, tool_calls=[{}])]), InvalidInput, "tool_calls"),
        (lambda ada, chat: chat.append([user("Hi", at="yesterday")]), InvalidInput, "ISO 8601"),
        (lambda ada, chat: chat.append([user("Hi", at="2999-01-01")]), InvalidInput, "future"),
        (lambda ada, chat: chat.append([user("Hi", x=nested(64))]), LimitExceeded, "nested"),
        (lambda ada, chat: chat.append([user("Hi", x=object())]), InvalidInput, "not JSON"),
        (lambda ada, chat: chat.append([user("x" * 10**6)] * 34), LimitExceeded, "32 MB"),
        (lambda ada, chat: chat.record("usage"), InvalidInput, "own"),
        (lambda ada, chat: ada.remember(" "), InvalidInput, "empty"),
        (lambda ada, chat: ada.remember("x", method="extracted"), InvalidInput, "propose"),
        (lambda ada, chat: ada.propose("x", source_ids="first", confidence=1), InvalidInput, "list"),
        (lambda ada, chat: ada.propose("x", source_ids=[], confidence=float("nan")), InvalidInput, "confidence"),
        (lambda ada, chat: ada.memories("gone"), InvalidInput, "active"),
    ],
)
def test_bad_input_names_its_cause_and_stores_nothing(ada, chat, model, attempt, error, names):
    chat.append([user("Hello", id="first"), calls("a"), result("ok", "a"), assistant("Hi")])
    before = chat.events()
    with pytest.raises(error, match=names):
        attempt(ada, chat)
    assert (chat.events(), ada.memories(None), model.prompts) == (before, [], [])
    assert chat.send("Still works", wait=0).text == "Reply 1"


@pytest.mark.parametrize(
    "options", [{"model": "gpt"}, {"budget": -1}, {"window": "all"}, {"lease": 0}, {"count_tokens": 3}]
)
def test_bad_settings_are_refused_before_a_file_is_made(tmp_path, options):
    with pytest.raises(InvalidInput):
        Keeper(tmp_path / "chat.db", **options)
    assert list(tmp_path.iterdir()) == []


def test_a_file_that_is_not_ours_is_left_untouched(tmp_path):
    (tmp_path / "notes.txt").write_text("Shopping list\n" * 100)
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE orders (id)")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for path in before:
        with pytest.raises(NotATurnkeeperDatabase, match=path.name):
            Keeper(path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_path_that_cannot_be_a_database_says_why(tmp_path):
    for path, options in ((tmp_path, {}), (tmp_path / "no/such.db", {}), (tmp_path / "a.db", {"create": False})):
        with pytest.raises(DatabaseError, match=tmp_path.name):
            Keeper(path, **options)


def test_a_new_file_is_private(tmp_path):
    with Keeper(tmp_path / "chat.db") as keeper:
        keeper.user("ada").remember("A fact")
        assert {os.stat(path).st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}


@pytest.mark.changes_the_schema
def test_a_newer_schema_is_refused(open_keeper, database):
    open_keeper().close()
    sql(database, "INSERT INTO tk_schema VALUES (99)")
    with pytest.raises(SchemaTooNew, match="Upgrade"):
        open_keeper()


def test_a_closed_keeper_says_so(keeper, chat):
    keeper.close()
    with pytest.raises(Closed):
        chat.send("Hello")
