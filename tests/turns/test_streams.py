"""Streams outlive their reader, resume on any worker, and stop when any worker says so."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest

from tests.support.basics import assistant, count_of, sql, texts, wait_until
from tests.support.commands import PROCESSES
from turnkeeper import Keeper, ModelUnavailable, NotFound, StreamInterrupted, TurnCancelled
from turnkeeper.testing import MockOpenAIServer, Response, ScriptedModel, tool_call

WORDS = [f"word{number} " for number in range(1, 21)]
TEXT = "".join(WORDS)


def garden(keeper):
    return keeper.user("ada").conversation("garden")


def test_a_stream_gives_the_text_in_pieces_and_a_retry_replays_it(chat, model):
    model.replies = [TEXT]
    first = chat.stream("Go", idempotency_key="k")
    assert (list(first), first.reply.text, first.reply.replayed) == (WORDS, TEXT, False)
    again = chat.stream("Go", idempotency_key="k")
    assert ("".join(again), again.reply.id, again.reply.replayed, len(model.prompts)) == (TEXT, first.reply.id, True, 1)


def test_a_reply_commits_when_its_reader_has_gone(open_keeper, chat):
    worker = open_keeper(model=ScriptedModel(TEXT, pace=0.01))
    with garden(worker).stream("Go") as stream:
        next(stream)
    worker.close()
    assert texts(chat) == ["Go", TEXT]


def test_a_reader_resumes_on_another_worker_with_each_chunk_once(database, open_keeper, chat):
    halfway = threading.Event()

    def model(messages):
        yield from WORDS[:10]
        halfway.wait(20)
        yield from WORDS[10:]

    stream = garden(open_keeper(model=model)).stream("Go")
    assert list(islice(stream, 3)) == WORDS[:3]
    stream.close()

    resumed = chat.resume(stream.id, offset=stream.offset)
    live = next(resumed)
    assert len(sql(database, "SELECT 1 FROM tk_chunks")) < 3
    halfway.set()
    assert live + "".join(resumed) == "".join(WORDS[3:])
    assert "".join(chat.resume(offset=stream.offset)) == "".join(WORDS[3:])
    assert (resumed.reply.text, sql(database, "SELECT 1 FROM tk_chunks")) == (TEXT, [])


def test_a_stream_is_resumed_only_by_its_owner_in_its_conversation(keeper, ada, chat):
    stream = chat.stream("Go")
    for other in (keeper.user("bob").conversation("garden"), ada.conversation("other")):
        with pytest.raises(NotFound):
            other.resume(stream.id)
    assert stream.reply.text == "Reply 1"


@pytest.mark.parametrize("pace", [0.2, 60])
def test_cancel_from_another_worker_ends_the_upstream_call_and_keeps_the_text(open_keeper, chat, model, pace):
    with MockOpenAIServer(TEXT, pace=pace) as server:
        stream = garden(open_keeper(model=server.model())).stream("Go", idempotency_key="k")
        seen = next(stream)
        reply = chat.cancel()
        assert server.disconnected.wait(10)

    assert (seen + "".join(stream), stream.reply.id, reply.cancelled) == (reply.text, reply.id, True)
    assert TEXT.startswith(reply.text)
    assert len(seen) <= len(reply.text) < len(TEXT)
    assert (chat.messages()[1].cancelled, chat.send("Go", idempotency_key="k").cancelled) == (True, True)
    chat.send("Next", wait=0)
    assert (model.prompts[0][1], chat.cancel()) == (assistant(reply.text), None)


def test_cancel_frees_a_conversation_from_a_turn_that_does_not_stream(open_keeper, chat):
    release = threading.Event()
    with ThreadPoolExecutor() as threads:
        sending = threads.submit(garden(open_keeper(model=lambda _: release.wait(20) and "Late")).send, "Go")
        wait_until(chat.cancel)
        chat.send("Next", wait=0)
        release.set()
    assert (sending.result().cancelled, texts(chat)) == (True, ["Go", "Next", "Reply 1"])


def test_a_cancelled_turn_runs_no_more_steps(chat):
    with chat.turn("Go") as turn:
        chat.cancel()
        for step in (lambda: turn.add([tool_call("step")]), lambda: turn.once("charge", pytest.fail)):
            with pytest.raises(TurnCancelled):
                step()
        assert turn.commit("Late").cancelled
    assert (texts(chat), count_of(chat, "usage")) == (["Go"], 1)


def test_a_stream_that_ends_early_commits_nothing_and_its_offsets_die_with_it(open_keeper, chat):
    with MockOpenAIServer(Response(TEXT, cut_after=3), "Other words") as server:
        worker = garden(open_keeper(model=server.model()))
        broken = worker.stream("Go", idempotency_key="k")
        with pytest.raises(ModelUnavailable):
            list(broken)
        assert (broken.offset, texts(chat)) == (len("".join(WORDS[:3])), ["Go"])
        assert "".join(worker.stream("Go", idempotency_key="k")) == "Other words"
    with pytest.raises(StreamInterrupted):
        next(chat.resume(broken.id, offset=3))


def die_mid_stream(database):
    def model(messages):
        yield "Half a "
        wait_until(lambda: sql(database, "SELECT 1 FROM tk_chunks"))
        os.kill(os.getpid(), signal.SIGKILL)

    list(garden(Keeper(database, model=model, lease=0.5)).stream("Go"))


def test_a_dead_workers_stream_ends_for_its_reader_and_can_be_cancelled(database, chat):
    process = PROCESSES.Process(target=die_mid_stream, args=(database,))
    process.start()
    process.join()
    resumed = chat.resume()
    assert next(resumed) == "Half a "
    with pytest.raises(StreamInterrupted):
        next(resumed)
    assert chat.cancel().text == "Half a "


def test_an_emoji_split_between_chunks_stays_whole(open_keeper):
    stream = garden(open_keeper(model=lambda _: iter(["Hi \ud83d", "\ude00!"]))).stream("Go")
    assert "".join(stream) == stream.reply.text == "Hi 😀!"
