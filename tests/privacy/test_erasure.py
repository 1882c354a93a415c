"""Erasure and retention."""

import random
import threading
from contextlib import closing

import apsw
import pytest

from tests.support import scenes
from tests.support.basics import assistant, flat, is_cached, sql, texts, traces, user, wait_until
from tests.support.minds import Mind, add, answer
from turnkeeper import DatabaseUnavailable, Erased, InvalidInput, Keeper
from turnkeeper.domain import cache
from turnkeeper.engine.turns.queue import Waiter
from turnkeeper.store import erasure
from turnkeeper.store.dialects import sqlite
from turnkeeper.testing import FakeClock, ScriptedModel


def test_an_erased_user_is_in_no_byte_and_others_are_untouched(open_keeper, keeper, database):
    ada, bob = keeper.user("adalovelace", org="acme"), keeper.user("bob", org="acme")
    scenes.live_a_little(ada, "garden", "Juniperus")
    scenes.live_a_little(bob, "garden", "Clover")
    ada.grant("writer", org="acme")
    ada.share(ada.remember("The office fern is Juniperus").id)
    other_worker, before = open_keeper().user("adalovelace"), bob.export()
    assert (bool(other_worker.recall("Juniperus")), traces(database, "Juniperus")) == (True, ["Juniperus"])

    assert (ada.erase(), ada.erase()) == (True, False)
    assert traces(database, "Juniperus", "adalovelace", "Clover") == ["Clover"]
    assert (ada.conversations(), ada.memories(None), other_worker.recall("Juniperus"), bob.export()) == (
        [],
        [],
        [],
        before,
    )
    with pytest.raises(Erased):
        ada.conversation("garden").send("We must always water Juniperus first.", idempotency_key="garden-1")
    assert traces(database, "Juniperus", "adalovelace") == []
    assert ada.conversation("garden").send("Hello again").plan.history_ids == []


def test_erasure_covers_every_table_that_has_an_owner(tmp_path):
    Keeper(path := str(tmp_path / "chat.db")).close()
    owned = sql(path, "SELECT m.name FROM sqlite_schema m, pragma_table_info(m.name) c WHERE c.name = 'owner'")
    assert {name for (name,) in owned} == {*erasure.OWNED, "tk_erased"}


def test_rows_that_sqlite_moved_between_pages_leave_no_copy(tmp_path):
    chance, path = random.Random(0), str(tmp_path / "chat.db")
    with Keeper(path, rules=False, recall=False, summary=False) as keeper:
        for _ in range(1500):
            name = f"word{chance.randrange(30):02}"
            keeper.user(name).conversation("c").append([user(f"{name} " * chance.randint(2, 40))])
        for name in (f"word{number:02}" for number in range(28)):
            keeper.user(name).erase()
            assert traces(path, name) == []


def test_a_deleted_conversation_takes_all_that_derives_from_it(keeper, ada, database):
    chat = scenes.live_a_little(ada, "garden", "Juniperus")
    scenes.live_a_little(ada, "shed", "Clover")
    assert (chat.delete(), chat.delete()) == (True, False)
    assert (traces(database, "Juniperus", "Clover"), ada.recall("Juniperus"), chat.events()) == (["Clover"], [], [])
    with pytest.raises(Erased):
        chat.send("We must always water Juniperus first.", idempotency_key="garden-1")
    keeper.rebuild()
    assert "Clover" in flat(chat.preview("What is my fern called?").messages)


def test_an_erased_message_leaves_its_conversation_working(keeper, ada, chat, database):
    chat.send("Hello")
    chat.update_state(step=2)
    middle = chat.send("My fern is called Juniperus. It must always stay indoors.", idempotency_key="k")
    chat.update_state(goal="repot")
    chat.send("Thanks")
    fork = chat.fork("copy")
    assert ada.erase_message(middle.plan.current_ids[0])
    assert (traces(database, "Juniperus", "indoors"), ada.memories(None)) == ([], [])
    assert texts(chat) == texts(fork) == ["Hello", "Reply 1", "Reply 2", "Thanks", "Reply 3"]
    assert (chat.state.step, chat.state.goal) == (2, "repot")
    with pytest.raises(Erased):
        chat.send("My fern is called Juniperus. It must always stay indoors.", idempotency_key="k")
    for message in chat.messages()[::-2]:
        ada.erase_message(message.id)
    assert len(chat.send("Again").plan.history_ids) == 2
    chat.regenerate()


def test_a_fork_keeps_what_it_shares_until_it_goes_too(ada, chat, database):
    shared = chat.send("My fern is called Juniperus.")
    chat.update_state(goal="repot")
    chat.send("The shed is Magenta.")
    fork = chat.fork("copy", at=shared.id)
    chat.delete()
    assert (texts(fork), fork.state.goal, len(ada.memories())) == (
        ["My fern is called Juniperus.", "Reply 1"],
        "repot",
        1,
    )
    assert (traces(database, "Magenta"), len(fork.send("Hi").plan.history_ids)) == ([], 2)
    fork.delete()
    assert traces(database, "Juniperus", "repot") == []


def test_erasing_a_correction_revives_nothing_and_erasing_the_old_statement_leaves_no_trace(keeper, ada, database):
    for name, text in (("a", "I live in Gwangju."), ("b", "I moved to Busan."), ("c", "I moved to Daegu.")):
        ada.conversation(name).send(text)
    ada.conversation("a").delete()
    assert (traces(database, "Gwangju"), ["Daegu" in memory.content for memory in ada.memories()]) == ([], [True])
    ada.conversation("c").delete()
    for _ in range(2):
        assert (ada.memories(), "Busan" in flat(ada.conversation("d").preview("Am I moving?").messages)) == ([], False)
        keeper.rebuild()


def test_a_correction_gives_back_the_words_that_it_took_from_an_erased_statement(ada, chat, database):
    first = chat.send("My daughter Zorblat is 7 years old.").plan.current_ids[0]
    chat.send("Sorry, she is 8, not 7.")
    assert "Zorblat" in ada.memories()[0].content
    ada.erase_message(first)
    assert (traces(database, "Zorblat"), ["8" in memory.content for memory in ada.memories()]) == ([], [True])


def test_erasing_a_reversal_does_not_revive_the_decision(keeper, ada, chat):
    chat.send("Let's go with the terrace.")
    ada.erase_message(chat.send("Actually, scrap the terrace. We'll sit inside instead.").plan.current_ids[0])
    for _ in range(2):
        assert (chat.summary().items, ada.recall("terrace")) == ([], [])
        keeper.rebuild()


def test_a_forks_running_edit_and_old_branches_survive_its_parent(chat):
    first, second = chat.send("one"), chat.send("two")
    editing, edited = chat.fork("editing"), chat.fork("edited")
    third = edited.send("three")
    edited.edit(second.plan.current_ids[0], "deux")
    editing.begin("x", replaces=second.plan.current_ids[0])
    chat.delete()
    assert texts(editing) == ["one", first.text, "two", second.text]
    editing.delete()
    edited.rewind(third.id)
    assert texts(edited) == ["one", first.text, "three", third.text]


def test_a_handoff_goes_with_its_origin_however_far_it_was_passed_on(ada, database):
    first, second, third = (ada.conversation(name, agent=name) for name in "abc")
    second.handoff(third, issues=first.handoff(second, issues=["Juniperus needs light"]).issues)
    first.delete()
    assert traces(database, "Juniperus") == []


def test_a_shared_fact_stays_while_another_writer_stands_by_it(keeper):
    ada, bob, eve = (keeper.user(name, org="acme") for name in ("ada", "bob", "eve"))
    for writer in (ada, bob):
        writer.grant("writer", org="acme")
        writer.remember("We ship on Fridays", scope="org")
    assert [writer.erase() and len(eve.memories()) for writer in (ada, bob)] == [1, 0]


def test_a_fact_that_was_also_said_elsewhere_stays(ada):
    ada.conversation("a").send("I am allergic to kiwi.")
    kept = ada.conversation("b").send("I am allergic to kiwi.").plan.current_ids
    ada.conversation("a").delete()
    assert [memory.source_ids for memory in ada.memories()] == [kept]


@pytest.mark.parametrize("erase", [lambda ada: ada.conversation("c").delete(), lambda ada: ada.erase()])
def test_a_running_extraction_cannot_write_what_was_erased(open_keeper, database, erase):
    reading, erased = threading.Event(), threading.Event()

    def extract(messages):
        reading.set()
        erased.wait(20)
        return answer(add("Keeps Juniperus", "I keep Juniperus."))(messages)

    keeper = open_keeper(memory_model=Mind(extract), rules=False, background=False)
    (ada := keeper.user("ada")).conversation("c").send("I keep Juniperus.")
    (worker := threading.Thread(target=keeper.settle)).start()
    assert reading.wait(20)
    erase(ada)
    ada.conversation("c").append([assistant("A new start.")])
    erased.set()
    worker.join()
    assert (traces(database, "Juniperus"), ada.memories(None), keeper.jobs(), keeper.verify()) == ([], [], [], [])


@pytest.mark.parametrize("whole_user", [False, True])
def test_a_running_turn_cannot_write_after_its_erasure(keeper, database, whole_user):
    ada = keeper.user("adalovelace")
    chat = ada.conversation("c")
    with pytest.raises(Erased), chat.turn("About Juniperus") as turn:
        with pytest.raises(Erased):
            turn.once("effect", lambda: (ada.erase() if whole_user else chat.delete()) and "Juniperus")
        turn.commit("Juniperus it is")
    assert (traces(database, "Juniperus", "adalovelace"), ada.conversations()) == (
        ["adalovelace"] * (not whole_user),
        [],
    )


def test_a_streams_buffer_is_erased_and_the_stream_ends(open_keeper, database):
    chat = open_keeper(model=ScriptedModel("Juniperus " * 200, pace=0.02)).user("ada").conversation("c")
    stream = chat.stream("Go")
    wait_until(lambda: sql(database, "SELECT 1 FROM tk_chunks"))
    chat.delete()
    with pytest.raises(Erased):
        list(stream)
    assert traces(database, "Juniperus") == []


def test_a_reader_that_holds_the_wal_makes_erasure_fail_until_it_is_done(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "SCRUB_WAIT", 0.1)
    with Keeper(path := str(tmp_path / "chat.db")) as keeper, closing(apsw.Connection(path)) as reader:
        keeper.user("ada").remember("Juniperus")
        reader.execute("BEGIN; SELECT count(*) FROM tk_events").fetchall()
        with pytest.raises(DatabaseUnavailable, match="reader"):
            keeper.user("ada").erase()
        reader.execute("COMMIT")
        keeper.user("ada").erase()
        assert traces(path, "Juniperus") == []


def test_an_empty_id_erases_nothing(keeper, ada, chat):
    chat.send("Hello")
    for erase in (
        lambda: keeper.user("").erase(),
        lambda: ada.conversation(" ").delete(),
        lambda: ada.erase_message(""),
    ):
        with pytest.raises(InvalidInput):
            erase()
    assert len(texts(chat)) == 2


def test_what_is_past_its_retention_is_erased(open_keeper, database):
    clock, retention = FakeClock(), {"conversations": 30, "memories": 100}
    keeper = open_keeper(clock=clock, retention=retention, background=False)
    ada = keeper.user("ada")
    ada.conversation("idle").send("About Juniperus")
    ada.conversation("busy").send("About Clover")
    ada.conversation("busy").handoff(ada.conversation("helper"), facts=[ada.remember("Magenta")])
    clock.advance(days=31)
    for name in ("busy", "helper"):
        ada.conversation(name).send("Still here")
    assert keeper.apply_retention() == {"conversations": 1, "memories": 0}
    assert traces(database, "Juniperus", "Clover", "Magenta") == ["Clover", "Magenta"]
    clock.advance(days=70)
    open_keeper(clock=clock, retention=retention)
    wait_until(lambda: not traces(database, "Clover", "Magenta"))
    assert keeper.verify() == []


@pytest.mark.parametrize("what", ["user", "conversation", "message"])
def test_an_erasure_evicts_the_caches_of_that_user_alone(open_keeper, what):
    counted = []
    keeper = open_keeper(count_tokens=lambda text: counted.append(text) or len(text) // 3)
    ada, bob = keeper.user("ada"), keeper.user("bob", tenant="other")
    for each in (ada, bob):
        each.conversation("kept").append([user(f"A long line from {each.id}"), assistant("Noted")])
        each.conversation("kept").send("I live in Seoul.")
        each.conversation("kept").preview("Where do I live?")
    (going,) = ada.conversation("going").append([user("Zebedee")])
    owners = {each.id: each._identity.key for each in (ada, bob)}

    def cached(name):
        return {(id(each), key) for each in cache._caches for key in each._values if key[0] == owners[name]}

    before = cached("bob")
    assert before and cached("ada")
    {
        "user": ada.erase,
        "conversation": ada.conversation("going").delete,
        "message": lambda: ada.erase_message(going.id),
    }[what]()
    assert (cached("ada"), cached("bob")) == (set(), before)
    counted.clear()
    bob.conversation("kept").preview("Where do I live?")
    assert counted and "A long line from bob" not in counted


def test_an_erased_authors_shared_memory_leaves_its_readers_caches(keeper):
    ada, bob = (keeper.user(name, org="acme") for name in ("ada", "bob"))
    ada.grant("writer", org="acme")
    ada.remember("The payroll contact is Zebulon Quax.", scope="org")
    assert "Zebulon" in flat(bob.conversation("c").preview("Who is the payroll contact?").messages)
    assert is_cached("Zebulon")
    ada.erase()
    assert not is_cached("Zebulon")


def test_a_caller_who_leaves_the_queue_does_not_bring_an_erased_user_back(open_keeper, database):
    keeper = open_keeper(background=False)
    chat = keeper.user("ada").conversation("c")
    chat.begin("Hello")
    with Waiter(keeper._engine.turns, chat._ref) as waiter:
        with keeper._engine.db.write(chat._ref.identity) as tx:
            assert waiter.try_to_enter(tx) is None
        keeper.user("ada").erase()
    assert sql(database, "SELECT name FROM tk_owners") == []
