"""One turn, its retries, and its failures."""

import pytest

from tests.support.basics import assistant, count_of, flat, texts, user
from turnkeeper import Closed, IdempotencyConflict, InvalidInput, NotFound, TurnNotCommitted, TurnOvertaken, Usage
from turnkeeper.testing import FakeClock, prompt_problems


def test_a_conversation_carries_on_after_a_restart(open_keeper, model):
    first = open_keeper(system="Be brief.")
    first.user("ada").conversation("garden").send("My fern is called Juniper.")
    first.close()

    reply = open_keeper(system="Be brief.").user("ada").conversation("garden").send("What is it called?")

    assert model.prompts[-1] == [
        {"role": "system", "content": "Be brief."},
        user("My fern is called Juniper."),
        assistant("Reply 1"),
        user("What is it called?"),
    ]
    assert (reply.text, len(reply.plan.history_ids), len(reply.plan.current_ids)) == ("Reply 2", 2, 1)


def test_retry_after_commit_replays_the_reply(chat, open_keeper, model):
    first = chat.send("Hello", idempotency_key="k")
    again = open_keeper().user("ada").conversation("garden").send("Hello", idempotency_key="k", system="Other.")

    assert (again.id, again.text, again.usage, again.plan) == (first.id, first.text, first.usage, first.plan)
    assert (first.replayed, again.replayed) == (False, True)
    assert (len(model.prompts), count_of(chat, "usage"), texts(chat)) == (1, 1, ["Hello", "Reply 1"])


def test_a_key_cannot_be_reused_for_another_request(ada, chat):
    chat.send("Hello", idempotency_key="k")
    for other, text in ((chat, "Goodbye"), (ada.conversation("other"), "Hello")):
        with pytest.raises(IdempotencyConflict):
            other.send(text, idempotency_key="k")
    assert (len(texts(chat)), [each.id for each in ada.conversations()]) == (2, ["garden"])


@pytest.mark.parametrize("keys", [("k", "k"), (None, None), ("k", "another")])
def test_a_failed_turn_runs_again_on_the_same_message(chat, model, keys):
    model.replies = [ConnectionError("down")]
    with pytest.raises(ConnectionError):
        chat.send("Hello", idempotency_key=keys[0])
    chat.send("Hello", idempotency_key=keys[1])

    assert model.prompts == [[user("Hello")], [user("Hello")]]
    assert [event.kind for event in chat.events()] == ["message", "failure", "message", "usage"]


@pytest.mark.parametrize("move_on", [lambda chat: chat.send("Next"), lambda chat: chat.append([user("Next")])])
def test_a_failed_turn_that_was_overtaken_is_refused(chat, model, move_on):
    model.replies = [ConnectionError()]
    with pytest.raises(ConnectionError):
        chat.send("Hello", idempotency_key="k")
    move_on(chat)
    with pytest.raises(TurnOvertaken):
        chat.send("Hello", idempotency_key="k")


def test_a_message_saved_before_sending_is_in_the_prompt_once(chat, model):
    chat.append([user("Hello"), user("Hello")])
    chat.send("Hello")
    assert model.prompts == [[user("Hello")]]


def test_saying_the_same_thing_again_is_a_new_message(chat):
    for _ in range(2):
        chat.send("again")
    assert texts(chat) == ["again", "Reply 1", "again", "Reply 2"]


def test_order_does_not_depend_on_the_clock(open_keeper, model):
    clock = FakeClock()
    chat = open_keeper(clock=clock).user("ada").conversation("garden")
    chat.send("one")
    chat.send("two")
    clock.advance(hours=-1)
    chat.send("three")
    chat.send("four")

    expected = ["one", "Reply 1", "two", "Reply 2", "three", "Reply 3", "four"]
    assert [message["content"] for message in model.prompts[-1]] == texts(chat)[:-1] == expected


def test_the_assistant_can_speak_first(chat, model):
    chat.send(None)
    chat.send("Hi")
    assert prompt_problems(model.prompts[0]) == []
    assert texts(chat) == ["Reply 1", "Hi", "Reply 2"]


def test_none_answers_a_message_that_is_waiting(chat):
    (asked,) = chat.append([user("Anyone there?")])
    assert chat.send(None).plan.current_ids == [asked.id]


def test_your_own_model_call_commits_once(chat, model):
    for _ in range(2):
        with chat.turn("Hello", idempotency_key="k") as turn:
            reply = turn.reply or turn.commit(model(turn.messages), usage={"prompt_tokens": 7, "completion_tokens": 2})
    assert (reply.replayed, reply.usage, len(model.prompts)) == (True, Usage(7, 2), 1)


def test_leaving_a_turn_without_a_commit_fails_it(chat):
    with pytest.raises(TurnNotCommitted), chat.turn("Hello", idempotency_key="k") as turn:
        pass
    with pytest.raises(Closed):
        turn.commit("Too late")
    assert chat.send("Hello", idempotency_key="k", wait=0).text == "Reply 1"


def test_a_turn_takes_one_reply(chat):
    with chat.turn("Hello") as turn:
        with pytest.raises(InvalidInput):
            turn.commit(user("not a reply"))
        turn.commit("First")
        with pytest.raises(Closed):
            turn.commit("Second")
    assert texts(chat) == ["Hello", "First"]


def test_once_replays_an_effect_on_every_later_attempt(keeper, chat):
    keys = []

    def charge(key):
        keys.append(key)
        return {"receipt": (len(keys),)}

    with pytest.raises(TimeoutError), chat.turn("Pay", idempotency_key="k") as turn:
        first = turn.once("charge", charge)
        raise TimeoutError
    for _ in range(2):
        with chat.turn("Pay", idempotency_key="k") as turn:
            assert turn.once("charge", charge) == first == {"receipt": [1]}
            turn.commit("Paid")
    with keeper.user("bob").conversation("garden").turn("Pay", idempotency_key="k") as turn:
        turn.once("charge", charge)
        turn.commit("Paid")
    assert len(keys) == len(set(keys)) == 2


def test_an_effect_that_failed_is_tried_again_with_the_same_key(chat):
    keys = []

    def charge(key):
        keys.append(key)
        raise TimeoutError

    for _ in range(2):
        with pytest.raises(TimeoutError), chat.turn("Pay", idempotency_key="k") as turn:
            turn.once("charge", charge)
    assert keys == [keys[0], keys[0]]


def test_preview_shows_the_next_prompt_and_writes_nothing(ada, chat, model):
    assert ada.conversation("new").preview("Hi").messages == [user("Hi")]
    assert ada.conversations() == []
    ada.conversation("old").send("My fern is called Juniper.")
    ada.remember("I am allergic to kiwi.")
    chat.send("Hello")
    before = chat.events()

    preview = chat.preview("What is my fern called?")

    assert chat.events() == before
    assert chat.send("What is my fern called?").plan.tokens == preview.plan.tokens
    assert model.prompts[-1] == preview.messages


def test_changing_a_prompt_changes_no_later_one(chat, model):
    chat.append([user([{"type": "text", "text": "Hello"}]), assistant("Hi")])
    chat.preview("Next").messages[0]["content"][0]["text"] = "Tampered"
    assert "Tampered" not in flat(chat.preview("Next").messages)


def test_with_no_model_a_notice_answers_and_enters_no_prompt(open_keeper, ada, model):
    ada.remember("I am allergic to kiwi.")
    bare = open_keeper(model=None).user("ada").conversation("garden")
    notices = [bare.send("again", idempotency_key=key) for key in "aba"]
    assert [(reply.notice, reply.replayed) for reply in notices] == [(True, False), (True, False), (True, True)]
    assert all(word in notices[0].text for word in ("No model is set", "--model", "kiwi"))

    for name in ("garden", "other"):
        ada.conversation(name).send("Is no model set for a real reply?")
    assert "--model" not in flat(model.prompts)
    assert texts(bare)[:2] == ["again", "again"]


def test_the_plan_is_stored_with_the_turn(keeper, ada, chat):
    first, second = chat.send("One"), chat.send("Two")
    assert (ada.plan(first.id), chat.plan(), chat.plan(first.turn_id)) == (first.plan, second.plan, first.plan)
    assert sum(second.plan.sections.values()) == second.plan.tokens
    with pytest.raises(NotFound):
        keeper.user("bob").plan(first.id)


def test_users_share_nothing_even_with_the_same_ids(keeper, model):
    people = [keeper.user(name, tenant=tenant) for name in ("u1", "u10", "u_", "U1") for tenant in ("a", "b")]
    for number, person in enumerate(people):
        person.conversation("c").send([user(f"secret{number} fern", id="m")], idempotency_key="k")
        person.remember(f"fact{number} fern", key="k")
    for number, person in enumerate(people):
        replay = person.conversation("c").send([user(f"secret{number} fern", id="m")], idempotency_key="k")
        assert replay.text == f"Reply {number + 1}"
        assert {hit.text for hit in person.recall("fern")} == {f"secret{number} fern", f"fact{number} fern"}


def test_generated_ids_differ_between_users(keeper):
    assert len({keeper.user(name).conversation("c").send("Hi").id for name in ("ada", "bob")}) == 2


def test_an_effect_whose_result_cannot_be_stored_does_not_run_twice(chat):
    runs = []
    for _ in range(2):
        with pytest.raises(InvalidInput, match="ran"), chat.turn("Pay", idempotency_key="k") as turn:
            turn.once("charge", lambda: runs.append(1) or object())
    assert runs == [1]
