"""History that a client supplies is not a new statement, and what it deletes stays away from the model."""

from functools import partial

import pytest

from tests.support import basics
from tests.support.basics import facts, flat, reasons, shown, texts

NICKNAME = "My nickname is Zorblax."


@pytest.fixture
def send(keeper, ada):
    return lambda conversation, *said: basics.resend(keeper, ada.conversation(conversation), *said)


def converse(send, *said):
    transcript = []
    for text in said:
        transcript = send(*transcript, text)
    return transcript


def test_an_old_transcript_does_not_undo_a_correction(ada, model, send):
    old = send("c", "I live in Seoul.")
    send("d", "I moved to Busan.")
    send("copy", *old, "Hi")
    assert "Busan" in flat(model.prompts[-1])
    assert "Seoul" not in flat(facts(ada)) + shown(ada.conversation("new"), "Where do I live?")


def test_an_old_transcript_does_not_undo_forgetting_even_in_its_own_window(ada, model, send):
    model.replies = ["Okay.", "Shall I call you Zorby?"]
    old = converse(partial(send, "c"), NICKNAME, "Shorten it")
    ada.forget(ada.memories()[0].id)
    send("copy", *old, "Hi")
    assert ("Zorb" in flat(model.prompts[-1]), "Shorten it" in flat(model.prompts[-1]), facts(ada)) == (False, True, [])


def test_nor_a_request_to_forget_a_message_that_gave_no_fact(model, send):
    old = converse(partial(send, "c"), "the Zorblax business still keeps me up at night", "Forget what I just said.")
    send("copy", *old, "Hi")
    assert "Zorblax" not in flat(model.prompts[-1])


def test_an_old_transcript_does_not_undo_the_erasure_of_its_user(ada, model, send):
    old = send("c", NICKNAME)
    ada.erase()
    model.replies = ["Your nickname is Zorblax."]
    send("c", *old, "What is my nickname?")
    assert (facts(ada), ada.recall("Zorblax")) == ([], [])


def test_a_few_shot_example_is_not_the_user(ada, send):
    send("c", "My name is Ada.")
    send("d", "My name is John Doe.", '{"name": "John Doe"}', "I live in Seoul.")
    assert (facts(ada), ada.recall("John")) == (["My name is Ada", "I live in Seoul"], [])


def test_an_edit_keeps_what_the_later_messages_said(ada, send):
    old = converse(partial(send, "c"), "Hello", "My locker is 12.", "I live in Seoul.")
    send("c", *old[:2], "My locker is 40.", *old[3:], "Next")
    assert sorted(facts(ada)) == ["I live in Seoul", "My locker is 40"]


@pytest.mark.parametrize("later", [1, 30])
def test_a_deleted_pair_reaches_no_model_until_the_client_brings_it_back(ada, model, send, later):
    old = converse(partial(send, "c"), "Hello", NICKNAME, *(f"Question {n}" for n in range(later)))
    without = send("c", *old[:2], *old[4:], "What is my nickname?")
    assert "deleted" in reasons(ada.conversation("c").plan()).values()
    without = send("c", *without, "Sure?")
    assert "Zorblax" not in flat(model.prompts[-2:]) + shown(ada.conversation("new"), "What is my nickname?")
    assert (facts(ada), NICKNAME in texts(ada.conversation("c"))) == ([], True)
    send("c", *old[:4], *without[2:], "And now?")
    assert (facts(ada), "Zorblax" in flat(model.prompts[-1])) == (["My nickname is Zorblax"], True)


def test_a_client_that_keeps_the_opening_and_the_newest_is_only_trimming(ada, model, send):
    transcript = []
    for text in ("Hello", NICKNAME, "three", "four", "five", "six"):
        transcript += send("c", *transcript[:2], *transcript[2:][-2:], text)[-2:]
    assert (facts(ada), "Zorblax" in flat(model.prompts[-1])) == (["My nickname is Zorblax"], True)


def test_an_erased_yes_is_kept_out_of_its_own_transcript_and_no_other(ada, model, send):
    old = converse(partial(send, "c"), "Shall we go on a trip?", "yes")
    ada.erase_message(ada.conversation("c").messages()[2].id)
    send("copy", *old, "Hi")
    assert '"yes"' not in flat(model.prompts[-1])
    send("unrelated", "Shall I?", "Do you confirm?", "yes", "Done.", "What did I say?")
    assert '"yes"' in flat(model.prompts[-1])


def test_a_safety_fact_outlasts_what_may_be_only_a_first_trim(ada, send):
    old = converse(partial(send, "c"), "Hello", "I am allergic to peanuts.", "three")
    send("c", *old[:2], *old[4:], "four")
    assert facts(ada) == ["I am allergic to peanuts"]
