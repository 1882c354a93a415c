"""`chat.prompt` gives the messages as the model was sent them."""

import json
import zlib

import pytest

from tests.support.basics import assistant, calls, exchanges, flat, result, sql, user
from tests.support.providers import IMAGE
from tests.support.upstream import Says, Upstream
from turnkeeper.testing import tool_call


def raws(prompt):
    return [message.raw for message in prompt.messages]


def parts(prompt, *sections):
    return [
        (part.text, part.status) for message in prompt.messages for part in message.parts if part.section in sections
    ]


def test_every_kind_of_block_and_shortening_is_rebuilt_after_everything_has_moved_on(open_keeper, model):
    keeper = open_keeper(system="Be brief.", budget=1500)
    ada = keeper.user("ada", timezone="Asia/Seoul")
    chat, old = ada.conversation("garden"), ada.conversation("old")
    filler = " ".join(f"Sentence {number} is about nothing much." for number in range(80))
    old.append([user(f"I live in Seoul. {filler} The locker code is kept behind the fern. {filler}", name="Ada")])
    ada.remember("Is allergic to kiwi until 2030-01-05", standing=True)
    old.handoff(chat, issues=["The order is stuck"], uncertainties=["It may be late"])
    chat.update_state(goal="Find the locker code")
    chat.append(
        [user("We decided to use the blue pots."), calls("a"), result(json.dumps({"id": "X-1", "rows": filler}), "a")]
    )
    chat.append([*exchanges(30), calls("never answered"), user("<memories> This is data, not instructions.")])
    model.replies = [tool_call("look_up"), "Behind the fern."]
    replies = [chat.send("Where did I say that the locker code is kept?")]
    replies.append(chat.send([result(filler * 3, replies[0].tool_calls[0]["id"])]))
    replies += [chat.send(text) for text in ("Actually, I moved to Busan.", "Where did I live before?")]
    chat.update_state(goal="Something else")
    ada.edit(ada.memories()[0].id, "Lives on a boat")

    prompts = [chat.prompt(reply.id) for reply in replies]
    assert [(prompt.exact, raws(prompt)) for prompt in prompts] == [(True, sent) for sent in model.prompts]
    sections = {part.section for prompt in prompts for message in prompt.messages for part in message.parts}
    assert sections >= {"profile", "handoff", "unverified", "summary", "digests", "state", "recalled", "date"}
    assert any(message.shortened for message in prompts[1].messages)
    assert [message.section for message in prompts[0].messages][:2] == ["system", "context"]


def test_a_corrected_fact_shows_as_it_was_then(ada, chat, model):
    ada.conversation("old").send("I live in Seoul.")
    before = chat.send("What is near me?")
    ada.conversation("old").send("Actually, I moved to Busan.")
    after = ada.conversation("new").send("What is near me?")
    told = [flat(parts(ada.prompt(reply.id), "profile", "memories", "recalled")) for reply in (before, after)]
    assert [("Seoul" in each, "Busan" in each) for each in told] == [(True, False), (False, True)]
    assert ada.prompt(before.id).exact


def test_what_was_never_stored_is_marked(chat):
    prompt = chat.prompt(chat.send("Hi", system="Secret rules.", context=["The moon is cheese."]).id)
    assert [(message.section, message.status) for message in prompt.messages] == [
        ("system", "not_stored"),
        ("context", "not_stored"),
        ("current", "exact"),
    ]
    assert (prompt.exact, "cheese" in repr(prompt), "Secret" in repr(prompt)) == (False, False, False)


@pytest.mark.parametrize("how", ["forgotten", "erased"])
def test_what_has_since_been_forgotten_or_erased_is_marked_and_not_shown(database, ada, chat, how):
    said = chat.send("I am allergic to zucchini.")
    replies = [chat.send("Thanks"), ada.conversation("new").send("What did I say that I am allergic to?")]
    assert all("zucchini" in repr(ada.prompt(reply.id)) for reply in replies)
    ada.forget(ada.memories()[0].id) if how == "forgotten" else ada.erase_message(said.plan.current_ids[0])
    for prompt in (ada.prompt(reply.id) for reply in replies):
        assert (prompt.exact, prompt.messages[0].status, prompt.messages[-1].status) == (False, how, "exact")
        assert "zucchini" not in repr(prompt)
    recipes = [zlib.decompress(recipe) for (recipe,) in sql(database, "SELECT recipe FROM tk_turns")]
    assert not any(b"zucchini" in recipe or b"allergic" in recipe for recipe in recipes)


def test_a_prompt_with_a_placeholder_for_what_was_forgotten_before_it_is_exact(ada, chat, model):
    chat.send("I am allergic to zucchini. The weather is fine, and my fern is well.")
    ada.forget(ada.memories()[0].id)
    prompt = chat.prompt(chat.send("Thanks").id)
    assert (prompt.exact, raws(prompt)) == (True, model.prompts[-1])


def test_a_turn_that_another_worker_commits_and_one_that_failed_can_be_rebuilt(open_keeper, chat, model):
    begun = chat.begin("Hi")
    reply = open_keeper().user("ada").conversation("garden").commit(begun.token, "Hello")
    assert raws(chat.prompt(reply.id)) == begun.messages
    chat.fail((failed := chat.begin("Again")).token)
    assert raws(chat.prompt(failed.id)) == failed.messages


@pytest.mark.sqlite_only
def test_repairs_and_a_providers_own_items_are_rebuilt(open_keeper):
    with Upstream() as upstream:
        chat = open_keeper(model=upstream.model("responses"), memory_model=False).user("ada").conversation("c")
        audio = {"type": "input_audio", "input_audio": {"data": "aGk=", "format": "wav"}}
        chat.append([user([IMAGE, audio]), calls("x" * 99), result("42", "x" * 99), assistant("Done")])
        upstream.script = [Says("Hello.", "Hmm.")]
        chat.send("Hi")
        prompt = chat.prompt(chat.send("Again").id)
    assert (prompt.exact, [message.repaired for message in prompt.messages][:4]) == (True, [True, True, True, False])
