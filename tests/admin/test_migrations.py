"""What the first release stored opens whole. tests/fixtures/v1/make.py made the files."""

import gzip
import json
from pathlib import Path

import psycopg
import pytest

from tests.fixtures.v1.make import KEY
from tests.support.basics import ROOT, flat, sql
from tests.support.minds import answer, update
from turnkeeper import Keeper

V1 = ROOT / "tests/fixtures/v1"


def fixture(name):
    return gzip.decompress((V1 / f"{name}.gz").read_bytes())


def check_whole(keeper, mind, made_as):
    ada, expected = keeper.user("ada", org="acme"), json.loads(fixture("expected.json"))[made_as]
    for _ in range(2):
        assert [[m.id, m.content, m.status, m.source_ids] for m in ada.memories(None)] == expected["memories"]
        assert {chat.id: [[m.id, m.text] for m in chat.messages()] for chat in ada.conversations()} == expected[
            "messages"
        ]
        prompt = flat(ada.conversation("new").preview("Where is my locker in Seoul? Any bees?").messages[:-1])
        assert all(
            text in prompt for text in ("Busan", "is 40", "kiwi", "jazz", "고수", "gold plan", "Fridays", "crypt")
        )
        assert not any(text in prompt for text in ("Seoul", "is 12", "bees", "Fernworks"))
        assert keeper.verify() == []
        keeper.rebuild()

    garden = ada.conversation("garden")
    assert (garden.send("I live in Seoul.", idempotency_key="key-0").replayed, garden.state.goal) == (
        True,
        "Plant ferns",
    )
    mind.replies = [answer(update("Prefers choral music", "The choir meets", "jazz"), title="Choir")]
    keeper.settle()
    ada.remember("The user is on the silver plan", key="plan", method="application")
    assert {"I love jazz", "The user is on the gold plan"} <= {memory.content for memory in ada.memories("superseded")}
    assert (len(mind.prompts), ada.conversation("late").overview().title, keeper.verify()) == (1, "Choir", [])


@pytest.mark.parametrize(("kind", "key"), [("plain", None), ("encrypted", KEY)])
@pytest.mark.changes_the_schema
def test_a_database_of_schema_1_is_migrated(database, open_keeper, mind, clock, kind, key):
    if postgres := database.startswith("postgres"):
        with psycopg.connect(database, autocommit=True) as connection:
            connection.execute(fixture(f"postgres-{kind}.sql"))
    else:
        Path(database).write_bytes(fixture(f"sqlite-{kind}.db"))
    assert sql(database, "SELECT max(version) FROM tk_schema") == [(1,)]
    keeper = open_keeper(encryption_key=key, memory_model=mind, background=False, clock=clock)
    check_whole(keeper, mind, f"{'postgres' if postgres else 'sqlite'}-{kind}")
    assert sql(database, "SELECT max(version) FROM tk_schema") == [(2,)]


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
@pytest.mark.changes_the_schema
def test_a_migrated_user_is_indexed_again_in_the_background(database, open_keeper, clock):
    Path(database).write_bytes(fixture("sqlite-plain.db"))
    keeper = open_keeper(background=False, clock=clock)
    assert ("ada", "reindex") in [(job.user_id, job.kind) for job in keeper.jobs()]
    assert keeper.user("ada").recall("kiwi")
    sql(database, "DELETE FROM tk_memory_terms")
    keeper.settle()
    assert ([job.kind for job in keeper.jobs()], keeper.user("ada").recall("kiwi")[0].kind, keeper.verify()) == (
        ["extract"],
        "memory",
        [],
    )


@pytest.mark.parametrize("key", [None, KEY])
def test_an_export_of_version_1_is_restored(open_keeper, mind, clock, tmp_path, key):
    (path := tmp_path / "old.jsonl").write_bytes(fixture("export.jsonl"))
    keeper = open_keeper(encryption_key=key, memory_model=mind, background=False, clock=clock)
    assert keeper.restore(path).problems == []
    check_whole(keeper, mind, "sqlite-plain")


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
@pytest.mark.changes_the_schema
def test_old_replies_are_counted_once_and_their_prompts_are_marked_unavailable(database, open_keeper, tmp_path):
    Path(database).write_bytes(fixture("sqlite-plain.db"))
    (keeper := open_keeper(background=False)).settle()
    ((charged,),) = sql(database, "SELECT count(*) FROM tk_events WHERE kind = 'usage'")
    keeper.export(path := tmp_path / "all.jsonl")
    with Keeper(":memory:") as restored:
        restored.restore(path)
        assert [(row.model, row.calls) for row in restored.usage()] == [("unknown", charged)]
    answered = next(chat for chat in keeper.user("ada").conversations() if "usage" in [e.kind for e in chat.events()])
    assert {message.status for message in answered.prompt().messages} == {"unavailable"}
