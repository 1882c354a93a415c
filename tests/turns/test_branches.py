"""Edit, regenerate, rewind and fork: only the live branch counts."""

import pytest

from tests.support.basics import assistant, count_of, flat, result, texts, user
from turnkeeper import BudgetExceeded, IdempotencyConflict, InvalidInput, NotFound
from turnkeeper.testing import tool_call


def said_and_remembered(ada, chat, text):
    source = chat.send(text).plan.current_ids[0]
    ada.propose(text, source_ids=[source], confidence=1, key="party")
    return source


def test_an_edit_leaves_nothing_of_the_old_branch_but_the_log(ada, chat, model):
    chat.send("Hello")
    source = said_and_remembered(ada, chat, "The party is on the 3rd")
    chat.send("Remind me about the party on the 3rd")
    replies = [chat.edit(source, "The party is on the 9th", idempotency_key="k") for _ in range(2)]

    assert texts(chat) == ["Hello", "Reply 1", "The party is on the 9th", "Reply 4"]
    assert [reply.replayed for reply in replies] == [False, True]
    assert "3rd" not in flat([model.prompts[-1], ada.conversation("other").preview("When is the party?").messages])
    assert [hit.text for hit in ada.recall("party 3rd")] == ["The party is on the 9th"]
    assert [memory.status for memory in ada.memories(None)] == ["retracted"]
    assert "3rd" in flat([event.data for event in chat.events()])


def test_an_edit_that_is_refused_changes_nothing(ada, chat):
    reply = chat.send("Hello", idempotency_key="k")
    asked, before = reply.plan.current_ids[0], chat.events()
    for error, attempt in (
        (BudgetExceeded, lambda: chat.edit(asked, "word " * 100, budget=20)),
        (InvalidInput, lambda: chat.edit(reply.id, "Not yours to edit")),
        (NotFound, lambda: ada.conversation("other").edit(asked, "Wrong conversation")),
        (IdempotencyConflict, lambda: chat.edit(asked, "Hello", idempotency_key="k")),
    ):
        with pytest.raises(error):
            attempt()
    assert (chat.events(), texts(chat)) == (before, ["Hello", "Reply 1"])


def test_regenerate_replaces_the_reply_once_and_never_sees_it(ada, chat, model):
    model.replies = ["A fern likes shade."]
    chat.send("Tell me about a fern")
    ada.remember("I am new to plants")
    for _ in range(2):
        chat.regenerate(idempotency_key="k")

    assert [word in flat(model.prompts[-1]) for word in ("shade", "new to plants")] == [False, True]
    assert (texts(chat), count_of(chat, "usage"), ada.recall("shade")) == (["Tell me about a fern", "Reply 2"], 2, [])


def test_a_failed_regeneration_keeps_the_old_reply(chat, model):
    model.replies = ["Old", ConnectionError(), "New"]
    chat.send("Hello")
    with pytest.raises(ConnectionError):
        chat.regenerate(idempotency_key="k")
    assert texts(chat) == ["Hello", "Old"]
    chat.regenerate(idempotency_key="k")
    assert texts(chat) == ["Hello", "New"]


def test_regenerate_keeps_the_tool_results_and_handles_an_opening_line(ada, chat, model):
    chat.append([user("Go"), tool_call("step"), result("42"), assistant("Old")])
    chat.regenerate()
    opening = ada.conversation("opening")
    opening.send(None)
    opening.regenerate()
    assert (texts(chat), texts(opening)) == (["Go", "", "42", "Reply 1"], ["Reply 3"])
    with pytest.raises(InvalidInput, match="no reply"):
        ada.conversation("empty").regenerate()


def test_edits_and_regenerations_stream_and_take_your_own_model(chat):
    asked = chat.send("Hello").plan.current_ids[0]
    assert "".join(chat.stream("Hi", replaces=asked)) == "Reply 2"
    with chat.turn(None, regenerate=True) as turn:
        assert turn.messages == [user("Hi")]
        turn.commit("Mine")
    assert texts(chat) == ["Hi", "Mine"]


def test_rewinding_a_correction_brings_back_what_it_replaced(ada, chat):
    first = said_and_remembered(ada, chat, "The party is on the 3rd")
    said_and_remembered(ada, chat, "The party is on the 9th")
    chat.rewind(first)

    assert texts(chat) == [memory.content for memory in ada.memories()] == ["The party is on the 3rd"]
    assert [hit.text for hit in ada.recall("party")] == ["The party is on the 3rd"] * 2
    chat.rewind(None)
    assert (texts(chat), ada.memories(), ada.recall("party")) == ([], [], [])


def test_a_fork_shares_its_past_and_keeps_its_memories_alive(ada, chat):
    source = said_and_remembered(ada, chat, "The party is on the 3rd")
    chat.send("Only in the parent")
    fork = chat.fork("what-if", at=chat.messages()[1].id)
    assert fork.send("Only in the fork").plan.history_ids == [message.id for message in chat.messages()[:2]]
    assert "Only in the fork" not in texts(chat)

    chat.rewind(None)
    assert ([memory.source_ids for memory in ada.memories()], len(ada.recall("party"))) == ([[source]], 2)
    fork.rewind(None)
    assert (ada.memories(), ada.recall("party")) == ([], [])
    with pytest.raises(InvalidInput, match="already exists"):
        chat.fork("what-if")


def test_a_fork_of_a_private_conversation_is_private(ada):
    private = ada.conversation("private", memory=False)
    private.send("Hello")
    ada.conversation(private.fork().id).send("The key is under the fern")
    assert ada.recall("key") == []


@pytest.mark.parametrize("key", ["k", None])
def test_a_failed_edit_puts_everything_back_and_can_be_retried(ada, chat, model, key):
    source = said_and_remembered(ada, chat, "The party is on the 3rd")
    before = chat.messages(), [memory.id for memory in ada.memories()], [hit.id for hit in ada.recall("party")]
    model.replies = [ConnectionError()]
    with pytest.raises(ConnectionError):
        chat.edit(source, "The party is on the 9th", idempotency_key=key)
    assert (
        chat.messages(),
        [memory.id for memory in ada.memories()],
        [hit.id for hit in ada.recall("party")],
    ) == before

    chat.edit(source, "The party is on the 9th", idempotency_key=key)
    assert (texts(chat), ada.memories()) == (["The party is on the 9th", "Reply 3"], [])
    assert [hit.text for hit in ada.recall("party")] == ["The party is on the 9th"]


def test_a_regeneration_that_fails_after_a_step_keeps_the_old_reply(chat):
    chat.send("Hello")
    with pytest.raises(TimeoutError), chat.turn(None, regenerate=True) as turn:
        turn.add([tool_call("step"), result("42")])
        raise TimeoutError
    assert texts(chat) == ["Hello", "Reply 1"]


def test_rewinding_to_an_abandoned_message_switches_branch(ada, chat):
    chat.send("Hello")
    source = said_and_remembered(ada, chat, "The party is on the 3rd")
    old = chat.messages()
    edited = chat.edit(source, "The party is on the 9th")
    ada.propose("The party is on the 9th", source_ids=edited.plan.current_ids, confidence=1, key="party")

    chat.rewind(old[-1].id)
    assert chat.messages() == old
    assert [hit.text for hit in ada.recall("party")] == ["The party is on the 3rd"] * 2
    assert texts(chat.fork(at=edited.id)) == ["Hello", "Reply 1", "The party is on the 9th", "Reply 3"]
    assert [hit.text for hit in ada.recall("party")] == ["The party is on the 9th"] * 2


def test_losing_one_source_does_not_make_a_confirmed_fact_older(ada, chat):
    early, _, late = chat.append([user("I live in Lisbon"), assistant("Nice"), user("Yes, Lisbon")])
    ada.remember("I live in Porto", key="home")
    ada.remember("I live in Lisbon", key="home", source_ids=[early.id, late.id])
    chat.rewind(early.id)
    assert [memory.content for memory in ada.memories()] == ["I live in Lisbon"]
