"""Many threads and processes on one database."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.basics import count_of, in_processes, sql, texts, together, user, wait_until
from tests.support.commands import PROCESSES
from turnkeeper import ConversationBusy, Keeper, LeaseLost
from turnkeeper.testing import ScriptedModel


def send_from_process(number, barrier, database, same_key):
    model = ScriptedModel(f"From {number}", delay=0.3)
    with Keeper(database, model=model) as keeper:
        barrier.wait()
        text = "Hello" if same_key else f"Hello {number}"
        return keeper.user("ada").conversation("garden").send(text, idempotency_key=text), model.prompts


def assert_one_turn(chat, replies, prompts):
    assert (len(prompts), len({reply.id for reply in replies}), sum(not r.replayed for r in replies)) == (1, 1, 1)
    assert ([message.role for message in chat.messages()], count_of(chat, "usage")) == (["user", "assistant"], 1)


def test_five_threads_with_one_key_make_one_turn(open_keeper, chat):
    model = ScriptedModel(delay=0.2)
    shared = open_keeper(model=model).user("ada").conversation("garden")
    assert_one_turn(chat, together(lambda _: shared.send("Hello", idempotency_key="k"), range(5)), model.prompts)


def test_five_processes_with_one_key_make_one_turn(database, chat):
    outcomes = in_processes(send_from_process, 5, database, True)
    assert_one_turn(chat, [reply for reply, _ in outcomes], [prompt for _, prompts in outcomes for prompt in prompts])


def test_two_processes_make_two_whole_turns_and_the_second_sees_the_first(database, chat):
    outcomes = in_processes(send_from_process, 2, database, False)
    first = int(texts(chat)[0][-1])
    assert texts(chat) == [f"Hello {first}", f"From {first}", f"Hello {1 - first}", f"From {1 - first}"]
    assert [message["content"] for message in outcomes[1 - first][1][0]] == texts(chat)[:3]


def write_turns(number, barrier, database):
    barrier.wait()
    with Keeper(database, model=ScriptedModel()) as keeper:
        chat = keeper.user(f"user{number % 3}").conversation(f"chat{number % 6}")
        return [chat.send(f"{number} says {turn}").id for turn in range(50)]


@pytest.mark.changes_the_schema
def test_twelve_processes_migrate_and_write_to_a_new_database_at_once(database, open_keeper):
    in_processes(write_turns, 12, database)
    keeper = open_keeper()
    chats = [chat for number in range(3) for chat in keeper.user(f"user{number}").conversations()]
    assert [message.role for chat in chats for message in chat.messages()] == ["user", "assistant"] * 600
    assert (keeper.verify(), sql(database, "SELECT version FROM tk_schema")) == ([], [(1,), (2,)])


def test_waiting_turns_go_in_order_of_arrival_across_workers(database, open_keeper, chat):
    others = [open_keeper().user("ada").conversation("garden") for _ in range(4)]
    with ThreadPoolExecutor() as threads, chat.turn("First") as turn:
        for number, other in enumerate(others, 1):
            threads.submit(other.send, f"Waiter {number}")
            wait_until(lambda n=number: len(sql(database, "SELECT 1 FROM tk_waiters")) == n)
        turn.commit("Done")
        chat.send("Back again at once")
    assert texts(chat)[::2] == ["First", "Waiter 1", "Waiter 2", "Waiter 3", "Waiter 4", "Back again at once"]


@pytest.mark.parametrize("wait", [0, 0.1])
def test_a_busy_conversation_refuses_after_the_wait_and_stores_nothing(open_keeper, chat, wait):
    other = open_keeper(wait=wait).user("ada").conversation("garden")
    with chat.turn("First") as turn:
        for attempt in (lambda: other.send("Second"), lambda: other.append([user("Second")]), other.fork):
            with pytest.raises(ConversationBusy):
                attempt()
        turn.commit("Done")
    other.send("Third", wait=0)
    assert texts(chat)[::2] == ["First", "Third"]


def test_a_slow_worker_renews_its_lease(open_keeper, chat):
    model = ScriptedModel(delay=3.5)
    workers = [open_keeper(model=model, lease=1).user("ada").conversation("garden") for _ in range(2)]
    assert_one_turn(chat, together(lambda each: each.send("Hello", idempotency_key="k"), workers), model.prompts)


def freeze_mid_turn(database, outcomes):
    with Keeper(database, model=lambda _: os.kill(os.getpid(), signal.SIGSTOP) or "Stale", lease=0.5) as keeper:
        try:
            outcomes.put(keeper.user("ada").conversation("garden").send("Hello", idempotency_key="k").text)
        except LeaseLost as error:
            outcomes.put(error.code)


@pytest.mark.parametrize("then", [signal.SIGCONT, signal.SIGKILL])
def test_a_frozen_or_dead_workers_turn_is_taken_over_and_it_cannot_commit(database, chat, then):
    outcomes = PROCESSES.Queue()
    process = PROCESSES.Process(target=freeze_mid_turn, args=(database, outcomes))
    process.start()
    try:
        wait_until(chat.messages)
        with chat.turn("Hello", idempotency_key="k") as turn:
            os.kill(process.pid, then)
            if then == signal.SIGCONT:
                assert outcomes.get(timeout=20) == "lease_lost"
            turn.commit("Fresh")
    finally:
        process.kill()
        process.join()
    assert (texts(chat), count_of(chat, "usage")) == (["Hello", "Fresh"], 1)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_keeper_made_before_a_fork_works_on_both_sides(chat):
    "".join(chat.stream("Before"))
    if (child := os.fork()) == 0:
        try:
            "".join(chat.stream("In the child"))
        finally:
            os._exit(0)
    time.sleep(0.01)
    chat.send("In the parent")
    os.waitpid(child, 0)
    assert sorted(texts(chat)[::2]) == ["Before", "In the child", "In the parent"]
