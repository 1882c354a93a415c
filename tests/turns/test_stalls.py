"""One user's input, model or failure never holds up another's turn. Times are in the benchmarks; these count work."""

import asyncio
import gc
import multiprocessing
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import apsw
import pytest

from tests.support.basics import assistant, calls, count_of, exchanges, result, sql, texts, together, user
from turnkeeper import BudgetExceeded, Keeper, ModelUnavailable, Overloaded, StreamInterrupted
from turnkeeper.context.digests import IDENTIFIER
from turnkeeper.domain import pacing
from turnkeeper.engine import stale_filter
from turnkeeper.engine.session import summary_writer
from turnkeeper.engine.turns import stream_reader
from turnkeeper.privacy import echoes
from turnkeeper.privacy.labels import Labels
from turnkeeper.store.dialects.sqlite_connections import Connection
from turnkeeper.testing import MockOpenAIServer, Response


class Gate:
    """Stops the first thread that passes, until the block ends."""

    def __init__(self):
        self.reached, self._opened = threading.Event(), threading.Event()

    def __call__(self):
        if not self.reached.is_set():
            self.reached.set()
            assert self._opened.wait(30)

    @contextmanager
    def holding(self, work):
        with ThreadPoolExecutor(1) as thread:
            running = thread.submit(work)
            try:
                assert self.reached.wait(30)
                yield running
            finally:
                self._opened.set()


@pytest.fixture
def silent():
    """A model that says one word to "Hang", and then nothing until the test ends."""
    over = threading.Event()

    def model(messages):
        yield "Hello"
        over.wait(60 * (messages[-1]["content"] == "Hang"))

    yield model
    over.set()


@pytest.fixture
def slow_to_count(open_keeper):
    """A keeper that stops at the gate while it compiles a prompt with the system text "Slow"."""
    gate = Gate()
    return gate, open_keeper(count_tokens=lambda text: (text == "Slow" and gate()) or len(text) // 4)


def test_others_go_on_while_a_prompt_is_compiled(slow_to_count):
    gate, keeper = slow_to_count
    (chat := keeper.user("ada").conversation("c")).send("First")
    with gate.holding(lambda: chat.send("Second", system="Slow")):
        assert keeper.user("bob").conversation("c").send("Hi").text == "Reply 2"
    assert texts(chat) == ["First", "Reply 1", "Second", "Reply 3"]


def test_a_prompt_is_compiled_again_if_another_worker_corrects_a_fact_meanwhile(slow_to_count, ada, chat, model):
    gate, worker = slow_to_count
    ada.remember("I live in Seoul.", key="home")
    with gate.holding(lambda: worker.user("ada").conversation(chat.id).send("Where?", system="Slow")):
        ada.remember("I live in Busan.", key="home")
    assert ("Busan" in str(model.prompts), "Seoul" in str(model.prompts)) == (True, False)
    assert texts(chat) == ["Where?", "Reply 1"]


def test_an_erasure_waits_for_another_users_slow_prompt_and_does_not_fail(slow_to_count, monkeypatch):
    gate, keeper = slow_to_count
    monkeypatch.setattr("turnkeeper.store.dialects.sqlite.SCRUB_WAIT", 0.2)
    ada, bob = (keeper.user(name).conversation("c") for name in ("ada", "bob"))
    ada.send("Hi"), bob.send("Hi")
    with ThreadPoolExecutor(1) as thread:
        with gate.holding(lambda: bob.send("Second", system="Slow")):
            erasing = thread.submit(ada.delete)
            time.sleep(0.4)
        assert erasing.result()


def test_a_refusal_stores_nothing(ada, chat):
    chat.send("First")
    before = list(ada.export())
    for each in (chat, ada.conversation("new")):
        with pytest.raises(BudgetExceeded):
            each.send("My password is hunter2x. " * 5000)
    assert list(ada.export()) == before


@pytest.mark.parametrize("job", ["rebuild", "erase"])
def test_others_go_on_during_a_long_write_and_another_workers_write_is_not_lost(tmp_path, monkeypatch, model, job):
    gate, rebuild = Gate(), summary_writer.rebuild
    monkeypatch.setattr(summary_writer, "rebuild", lambda *arguments: gate() or rebuild(*arguments))
    with Keeper(tmp_path / "a.db", model=model) as keeper, Keeper(tmp_path / "a.db", model=model) as worker:
        said = (ada := keeper.user("ada")).conversation("c").append([user("I live in Seoul."), user("Oops")])
        with gate.holding(keeper.rebuild if job == "rebuild" else lambda: ada.erase_message(said[1].id)) as running:
            keeper.user("bob").conversation("c").send("Hi")
            worker.user("ada").conversation("d").send("I moved to Busan.")
        running.result()
        assert [memory.content for memory in ada.memories()] == ["I moved to Busan"]
        assert (len(texts(ada.conversation("c"))), keeper.verify()) == (1 + (job == "rebuild"), [])


def test_a_bulk_append_is_summarised_in_steps_and_whole_when_it_returns(open_keeper, database):
    keeper = open_keeper(background=False)
    chat = keeper.user("ada").conversation("c")
    chat.append([*exchanges(150), user("I live in Seoul. The budget must stay under 500 euros.")])
    assert sql(database, "SELECT writes > 3 FROM tk_owners") == [(True,)]
    assert "500 euros" in str(chat.summary().items)
    assert ([each.content for each in keeper.user("ada").memories()], keeper.jobs()) == (["I live in Seoul"], [])


def test_a_paste_is_read_once_after_a_correction_and_not_on_every_turn(chat, monkeypatch):
    chat.send("I live in Paris.")
    chat.append("12:00:01 INFO GET /items 200\n" * 2000)
    chat.send("Actually I live in Rome.")
    chat.send("Next")
    read, words_of = [], stale_filter.words_of
    monkeypatch.setattr(stale_filter, "words_of", lambda tx, text: read.append(text) or words_of(tx, text))
    assert "Rome" in str(chat.preview("And then?").messages)
    assert not any("INFO" in text for text in read)


def test_a_huge_result_keeps_its_identifiers_and_a_huge_message_is_quoted_where_it_matches(ada, chat, model):
    chat.append([user("Look it up"), calls("call_1")])
    chat.send([result("1234567," * 5000 + "order-77x," + "1234567," * 20_000)])
    assert "order-77x" in model.prompts[-1][-1]["content"]
    chat.append("Nothing to see here. " * 4000 + "The kiln is in the cellar. " + "Nothing to see here. " * 4000)
    assert "The kiln is in the cellar." in ada.recall("kiln")[0].text


def test_an_identifier_is_judged_by_itself_and_not_by_the_rest_of_its_line():
    """Looking further ahead made a result with no spaces take quadratic time."""
    assert IDENTIFIER.findall("word,other,a1b2c") == ["a1b2c"]


def test_sqlite_finds_a_conversation_by_its_number_without_a_scan(tmp_path):
    Keeper(tmp_path / "a.db").close()
    query = "EXPLAIN QUERY PLAN SELECT * FROM tk_conversations WHERE owner = x'00' AND number = 1"
    assert "number=? AND owner=?" in str(apsw.Connection(str(tmp_path / "a.db")).execute(query).fetchall())


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_threads_may_fork_at_once(keeper, chat):
    def fork(_):
        for _ in range(5):
            (process := multiprocessing.get_context("fork").Process(target=int)).start()
            process.join()

    chat.send("Before")
    (forking := threading.Thread(target=together, args=(fork, range(4)), daemon=True)).start()
    forking.join(60)
    assert not forking.is_alive()
    assert chat.send("After").text == "Reply 2"


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
@pytest.mark.parametrize("streaming", [False, True])
def test_a_silent_provider_times_out_and_is_not_asked_again(tmp_path, monkeypatch, provider, streaming):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        monkeypatch.setenv(f"{provider.upper()}_BASE_URL", f"http://127.0.0.1:{listener.getsockname()[1]}")
        monkeypatch.setenv(f"{provider.upper()}_API_KEY", "mock")
        with Keeper(tmp_path / "a.db", model=f"{provider}:m", memory_model=False, model_timeout=0.2) as keeper:
            chat = keeper.user("ada").conversation("c")
            with pytest.raises(ModelUnavailable, match=r"timed out|timeout"):
                chat.stream("Hi").reply if streaming else chat.send("Hi")
        listener.settimeout(0.8 if streaming else 0.01)
        asked = 0
        with suppress(TimeoutError):
            while not listener.accept()[0].close():
                asked += 1
    assert asked <= 1 and (asked or streaming)


def test_a_refusal_by_the_provider_is_still_tried_again(open_keeper, monkeypatch):
    with MockOpenAIServer(Response("Busy", status=503), "Hello") as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        assert open_keeper(model="openai:m", memory_model=False).user("a").conversation("c").send("Hi").text == "Hello"


def test_a_stream_that_goes_silent_fails_and_frees_its_conversation(open_keeper, silent):
    chat = open_keeper(model=silent, model_timeout=0.2).user("ada").conversation("c")
    with pytest.raises(ModelUnavailable, match="silent"):
        list(chat.stream("Hang"))
    assert (chat.send("Again", wait=0).text, count_of(chat, "usage")) == ("Hello", 1)


def test_turns_past_the_limit_are_refused_and_one_user_cannot_take_them_all(open_keeper, silent):
    keeper = open_keeper(model=silent, max_turns=4)
    for name in ("ada", "bob"):
        streams = [keeper.user(name).conversation(str(number)).stream("Hang") for number in range(2)]
        with pytest.raises(Overloaded, match="This user" if name == "ada" else "limit of 4"):
            keeper.user(name).conversation("more").send("Hi")
    assert keeper.user("ada").conversation("more").events() == []
    keeper.user("bob").conversation("0").cancel()
    assert streams[0].reply.cancelled
    assert keeper.user("eve").conversation("c").send("Hi").text == "Hello"
    keeper.close(timeout=0)


def test_closing_gives_up_on_a_silent_model_and_the_turn_can_be_retried(open_keeper, silent, chat):
    worker = open_keeper(model=silent)
    stream = worker.user("ada").conversation(chat.id).stream("Hang", idempotency_key="k")
    worker.close(timeout=0.1)
    with pytest.raises(StreamInterrupted):
        list(stream)
    assert chat.send("Hang", idempotency_key="k", wait=0).text == "Reply 1"


def test_a_silent_stream_holds_one_thread_and_readers_who_left_hold_none(open_keeper, silent, monkeypatch):
    keeper, polls, poll = open_keeper(model=silent), [], stream_reader.Stored._poll
    monkeypatch.setattr(stream_reader.Stored, "_poll", lambda *arguments: polls.append(1) or poll(*arguments))
    before = threading.active_count()

    async def main():
        chats = [keeper.user(f"u{number}").conversation("c") for number in range(30)]
        streams = [await chat.astream("Hang") for chat in chats] + [await chats[0].aresume()]
        readers = [asyncio.ensure_future(stream.areply()) for stream in streams]
        await asyncio.sleep(0.4)
        threads = threading.active_count() - before
        for reader in readers:
            reader.cancel()
        await asyncio.sleep(0.1)
        polled = len(polls)
        await asyncio.sleep(0.3)
        return threads, polled

    threads, polled = asyncio.run(main())
    assert (30 <= threads < 50, 0 < polled == len(polls)) == (True, True)
    keeper.close(timeout=0)


@pytest.mark.parametrize("sentence", ["今天很好。", "今日は晴れです！", "It is fine. "])
def test_under_a_log_rule_any_script_streams_by_sentences_and_a_split_card_is_masked(open_keeper, sentence):
    reply = [sentence] * 20 + ["Use 4111 1111 ", "1111 1111 for it. ", "Bye"]
    keeper = open_keeper(model=lambda _: iter(reply), privacy={"card": "mask"})
    stream = keeper.user("ada").conversation("c").stream("Hi")
    pieces = list(stream)
    assert (len(pieces) > 20, "".join(pieces)) == (True, sentence * 20 + "Use [card] for it. Bye")


def test_others_write_during_a_checkpoint_and_the_wal_stays_short(tmp_path, monkeypatch, model):
    gate, checkpoint = Gate(), Connection.checkpoint
    monkeypatch.setattr(Connection, "checkpoint", lambda connection: gate() or checkpoint(connection))
    with Keeper(tmp_path / "a.db", model=model, background=False) as keeper:
        ada = keeper.user("ada").conversation("c")
        with gate.holding(lambda: [ada.append([assistant(" " * 10**6 + "x")]) for _ in range(14)]) as running:
            assert keeper.user("bob").conversation("c").send("Hi").text == "Reply 1"
        running.result()
        assert (tmp_path / "a.db-wal").stat().st_size < 7 * 10**6 < (tmp_path / "a.db").stat().st_size


def test_a_checkpoint_that_fails_does_not_fail_its_write(tmp_path, monkeypatch, model):
    def fail(_):
        raise apsw.FullError

    monkeypatch.setattr("turnkeeper.store.dialects.sqlite._PAGES_FOR_A_CHECKPOINT", 1)
    monkeypatch.setattr(Connection, "checkpoint", fail)
    with Keeper(tmp_path / "a.db", model=model) as keeper:
        (chat := keeper.user("ada").conversation("c")).send("Hi")
        assert texts(chat) == ["Hi", "Reply 1"]


def test_a_paste_full_of_secrets_leaves_the_garbage_collector_little_to_visit(chat):
    chat.append("4111 1111 1111 1111, " * 1000)
    gc.collect()
    before = len(gc.get_objects())
    chat.append("4111 1111 1111 1111, " * 5000)
    gc.collect()
    assert len(gc.get_objects()) - before < 2000


def test_a_paste_is_searched_once_for_repeated_secrets_while_it_is_stored(open_keeper, monkeypatch):
    chat, searched, forms_in = open_keeper(background=False).user("ada").conversation("c"), [], echoes.forms_in
    chat.send("My password is hunter2x.")
    monkeypatch.setattr(echoes, "forms_in", lambda text, *span: searched.append(text) or forms_in(text, *span))
    chat.append(paste := "Nothing to see here. " * 1000)
    assert searched.count(pacing.ends(paste)) == 1


def test_the_signs_of_a_digest_need_no_pattern_for_other_scripts():
    labels = Labels("password, пароль")
    assert (labels.may_occur("fetch() → a … password"), "_any" in vars(labels)) == (True, False)
    assert labels.may_occur("fetch() → a … пароль")


def test_after_a_warm_up_no_turn_loads_numpy_or_an_sdk(tmp_path, monkeypatch):
    script = """
import sys, turnkeeper
with turnkeeper.Keeper(sys.argv[1], model="openai:m", memory_model=False) as keeper:
    keeper.warm_up()
    before = set(sys.modules)
    (chat := keeper.user("ada").conversation("c")).append("The kiln is in the cellar. " * 2000)
    keeper.user("ada").conversation("d").send("Where is the kiln?")
print(*(name for name in sys.modules.keys() - before if name in ("numpy", "openai") or "turnkeeper" in name))
"""
    with MockOpenAIServer("In the cellar.") as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.db"], text=True).split() == []


def test_a_warm_up_leaves_a_missing_key_to_the_turn(open_keeper, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    open_keeper(model="openai:m").warm_up()
