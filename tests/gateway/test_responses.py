"""What only the Responses API has: stored responses, references and conversations."""

import json

import openai
import pytest

from tests.support.basics import together, user
from tests.support.gateway import BOTH_DATABASES, BOTH_WAYS, EACH_PROVIDER
from tests.support.upstream import Says

pytestmark = BOTH_DATABASES
TOOLS = [{"type": "function", "name": "weather", "parameters": {"type": "object"}}]


def create(sdk, text, model="any", **options):
    return sdk.responses.create(model=model, input=text, **options)


def user_texts(upstream):
    return [each["content"] for each in upstream.requests[-1]["messages"] if each["role"] == "user"]


@pytest.mark.parametrize("named", [True, False])
def test_a_chain_needs_its_user_only_once_and_an_older_response_branches(gateway, upstream, name, named):
    sdk = gateway.openai()
    first = create(sdk, "one", instructions="Be brief.", **{"user": name} if named else {})
    second = create(sdk, "two", previous_response_id=first.id)
    assert upstream.requests[-1]["messages"][0] == {"role": "user", "content": "one"}
    create(sdk, "deux", previous_response_id=first.id)
    assert user_texts(upstream) == ["one", "deux"]
    third = create(sdk, "three", previous_response_id=second.id)
    assert (user_texts(upstream), third.previous_response_id) == (["one", "two", "three"], second.id)
    assert [chat[::2] for chat in gateway.stored(name)] == [["one", "two", "three"]] * named


def test_continuations_that_run_at_once_each_see_only_their_own_branch(gateway, upstream, name):
    first = create(sdk := gateway.openai(x_user_id=name), "root")
    together(lambda text: create(sdk, text, previous_response_id=first.id), list("abcd"))
    prompts = sorted([each["content"] for each in request["messages"]] for request in upstream.requests[1:])
    assert prompts == [["root", "Reply number 1.", text] for text in "abcd"]


@EACH_PROVIDER
def test_a_tool_loop_by_previous_response_keeps_a_long_question_and_its_reasoning(gateway, upstream, name, provider):
    question = "Clause one binds the supplier to deliver. " * 1500 + "And the weather?"
    sdk, options = gateway.openai(), {"model": f"{provider}-model", "tools": TOOLS, "reasoning": {"effort": "low"}}
    asked = create(sdk, question, user=name, **options)
    result = {"type": "function_call_output", "call_id": asked.output[-1].call_id, "output": "Sunny"}
    for retry in "01":
        headers = {"x-stainless-retry-count": retry}
        create(sdk, [result], previous_response_id=asked.id, extra_headers=headers, **options)
    kept = {"chat": "Let me think.", "responses": "c2VhbGVk", "messages": "c2ln"}[provider]
    assert (len(upstream.requests), question in upstream.last, kept in upstream.last) == (2, True, True)


@EACH_PROVIDER
@BOTH_WAYS
@pytest.mark.parametrize("named", [True, False])
def test_references_stand_for_the_items_of_a_reply(gateway, upstream, name, provider, stream, named):
    upstream.script = [Says("Hello there.", "A greeting.")]
    chat = gateway.chat("responses", provider, name if named else None, stream)
    chat.say("Hi")
    chat.history[1:] = [{"type": "item_reference", "id": item.id} for item in chat.last.output]
    chat.say("Again")
    assert upstream.last.count("Hello there.") == 1
    assert gateway.stored(name) == [["Hi", "Hello there.", "Again", "Reply number 2."]] * named
    with pytest.raises(openai.NotFoundError):
        gateway.chat("responses", provider, "another").send(chat.history[:3])


def test_a_response_can_be_read_again_and_erased_with_what_it_taught(gateway, upstream, name):
    sdk = gateway.openai()
    made = create(sdk, "I am allergic to kiwi.", user=name, metadata={"ticket": "7"}, reasoning={"effort": "low"})
    later = create(sdk, "Thanks", previous_response_id=made.id)
    read = sdk.responses.retrieve(made.id)
    assert read.model_dump(exclude={"completed_at"}) == made.model_dump(exclude={"completed_at"})
    assert [item.content[0].text for item in sdk.responses.input_items.list(made.id)] == ["I am allergic to kiwi."]

    sdk.responses.delete(made.id)
    for call in (sdk.responses.retrieve, sdk.responses.delete, lambda id: create(sdk, "x", previous_response_id=id)):
        with pytest.raises(openai.NotFoundError):
            call(made.id)
    create(sdk, "Go on", previous_response_id=later.id)
    assert ("kiwi" in upstream.last, gateway.keeper.user(name).memories()) == (False, [])
    create(sdk, [{"id": made.output[-1].id}, {"role": "user", "content": "And now?"}], user=name)


def test_an_id_reaches_no_further_than_its_key(gateway, name):
    made = create(gateway.openai(), "Hi", user=name)
    opened = gateway.openai(x_user_id=name).conversations.create()
    keys = gateway.keeper.keys
    others = [gateway.openai(keys.issue(user="another")[0]), gateway.openai(keys.issue(tenant="other")[0])]
    for sdk in (*others, gateway.openai(x_user_id="another")):
        for call in (
            lambda: sdk.responses.retrieve(made.id),  # noqa: B023
            lambda: sdk.responses.delete(made.id),  # noqa: B023
            lambda: create(sdk, "x", previous_response_id=made.id),  # noqa: B023
            lambda: create(sdk, "x", conversation=opened.id),  # noqa: B023
            lambda: sdk.conversations.items.list(opened.id),  # noqa: B023
        ):
            with pytest.raises(openai.NotFoundError):
                call()
    assert gateway.openai(keys.issue(user=name)[0]).responses.retrieve(made.id).output_text == "Reply number 1."


def test_a_response_that_is_not_to_be_stored_has_memory_but_cannot_be_fetched(gateway, name):
    made = create(sdk := gateway.openai(x_user_id=name), "I am allergic to kiwi.", store=False)
    with pytest.raises(openai.NotFoundError):
        sdk.responses.retrieve(made.id)
    assert (made.store, len(gateway.keeper.user(name).memories())) == (False, 1)


@pytest.mark.parametrize("named_in", ["header", "body", "nothing"])
def test_a_conversation_is_opened_continued_listed_and_erased(gateway, upstream, name, named_in):
    sdk = gateway.openai(**{"x_user_id": name} if named_in == "header" else {})
    named = {"user": name} if named_in == "body" else {}
    opened = sdk.conversations.create(items=[{"role": "user", "content": "one"}], metadata={"topic": "ferns"})
    made = create(sdk, "two", conversation=opened.id, reasoning={"effort": "low"}, **named)
    sdk.conversations.items.create(opened.id, items=[{"role": "user", "content": "three"}])
    create(sdk, [], conversation={"id": opened.id})
    assert (user_texts(upstream), made.conversation.id) == (["one", "two", "three"], opened.id)
    assert sdk.conversations.retrieve(opened.id).metadata == {"topic": "ferns"}
    assert len(gateway.stored(name)) == (named_in != "nothing")

    items = list(sdk.conversations.items.list(opened.id, order="asc", limit=2))
    assert [item.type for item in items] == ["message", "message", "reasoning", "message", "message", "message"]
    assert [item.id for item in items[2:4]] == [item.id for item in made.output]
    assert list(sdk.conversations.items.list(opened.id, limit=4)) == items[::-1]
    for at in reversed(range(3, 6)):
        assert sdk.conversations.items.retrieve(items[at].id, conversation_id=opened.id) == items[at]
        sdk.conversations.items.delete(items[at].id, conversation_id=opened.id)
    assert list(sdk.conversations.items.list(opened.id, order="asc")) == items[:3]

    assert sdk.conversations.delete(opened.id).deleted
    with pytest.raises(openai.NotFoundError):
        create(sdk, "four", conversation=opened.id, **named)


@BOTH_WAYS
def test_hosted_and_custom_tools_lose_nothing_with_a_responses_provider(gateway, upstream, name, stream):
    cited = {"type": "url_citation", "url": "https://example.com", "title": "t", "start_index": 0, "end_index": 4}
    said = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "phase": "commentary"}
    raw = [
        {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"type": "search", "query": "q"}},
        said | {"content": [{"type": "output_text", "text": "Nine.", "annotations": [cited]}]},
        {"type": "custom_tool_call", "id": "ctc_1", "call_id": "c1", "name": "patch", "input": "*** Begin"},
    ]
    upstream.script, tools = [Says(raw=raw)], [{"type": "web_search"}, {"type": "custom", "name": "patch"}]
    chat = gateway.chat("responses", "responses", name, stream)
    chat.say("When?", tools=tools, store=False)
    assert chat.history[1:] == raw
    assert not stream or "response.web_search_call.searching" in [event.type for event in chat.events]
    chat.send([result := {"type": "custom_tool_call_output", "call_id": "c1", "output": "Done"}], tools=tools)
    assert (upstream.requests[-1]["input"][1:], upstream.requests[-1]["tools"]) == ([*raw, result], tools)

    chat.model = "messages-model"
    chat.say("And then?")
    assert ("Nine." in upstream.last, "*** Begin" in upstream.last, "ws_1" in upstream.last) == (True, True, False)


def test_a_response_never_repeats_the_keepers_own_prompt(gateway, upstream, name):
    gateway.keeper.user(name).conversation("c").append([{"role": "system", "content": "House rules."}])
    chat = gateway.chat("responses", "responses", name, True, x_conversation_id="c")
    chat.say("Hi")
    assert "House rules." in upstream.last
    assert "House rules." not in json.dumps([event.model_dump(warnings=False) for event in chat.events])


def test_only_a_copy_of_the_models_newest_reply_is_not_added_again(gateway, name):
    sdk = gateway.openai(x_user_id=name)
    made = create(sdk, "Hi", conversation=(opened := sdk.conversations.create().id), reasoning={"effort": "low"})
    copy, own = [item.to_dict() for item in made.output], {"role": "assistant", "content": "Still there?"}
    added = sdk.conversations.items.create(opened, items=[*copy, own]).data
    assert ([item.id for item in added[:2]], len(added)) == ([item.id for item in made.output], 3)
    sdk.conversations.items.create(opened, items=[own])
    assert gateway.stored(name) == [["Hi", "Reply number 1.", "Still there?", "Still there?"]]


@pytest.mark.parametrize(("client", "waiting"), [("Agents/Python", 2), ("Another", 1)])
def test_a_request_joins_no_waiting_conversation_by_a_guess(gateway, name, client, waiting):
    sdk = gateway.openai(x_user_id=name)
    for _ in range(waiting):
        sdk.conversations.create(items=[{"role": "user", "content": "Hi"}])
    create(sdk, "Hi", extra_headers={"User-Agent": client})
    assert gateway.stored(name) == [["Hi", "Reply number 1."], *[["Hi"]] * waiting]


def test_the_ids_of_listed_items_do_not_reach_the_provider(gateway, upstream):
    call = {"type": "function_call", "call_id": "c1", "name": "weather", "arguments": "{}"}
    result = {"type": "function_call_output", "call_id": "c1", "output": "Sunny"}
    opened = (sdk := gateway.openai()).conversations.create(items=[{"role": "user", "content": "Hi"}, call, result])
    listed = [item.to_dict() for item in sdk.conversations.items.list(opened.id, order="asc")]
    create(sdk, listed, "responses-model", store=False)
    assert upstream.requests[-1]["input"][1:] == [call, result]


@pytest.mark.parametrize("by", ["previous_response_id", "conversation"])
def test_developer_items_last_and_instructions_do_not(gateway, upstream, name, by):
    sdk = gateway.openai(x_user_id=name)
    link = {by: sdk.conversations.create().id} if by == "conversation" else {}
    made = create(sdk, [{"role": "developer", "content": "Rhyme."}, user("one")], instructions="Be brief.", **link)
    for text in ("two", "three"):
        made = create(sdk, text, **link or {by: made.id})
    assert upstream.requests[-1]["messages"][0] == {"role": "system", "content": "Rhyme."}


def test_what_was_forgotten_does_not_return_as_supplied_history(gateway, upstream, name):
    sdk, ada = gateway.openai(x_user_id=name), gateway.keeper.user(name)
    upstream.script = [Says("Noted: no zucchini for you, ever.")]
    made, other = create(sdk, said := "I am allergic to zucchini."), create(sdk, "Hello")
    ada.forget(ada.memories()[0].id)
    for link in ({"previous_response_id": other.id}, {"conversation": sdk.conversations.create().id}):
        create(sdk, [user(said), {"id": made.output[0].id}, user("Go on")], **link)
        assert ("zucchini" in upstream.last, "Go on" in upstream.last) == (False, True)


def test_a_side_request_on_an_older_response_leaves_the_conversation_as_it_was(gateway, name):
    first = create(sdk := gateway.openai(x_user_id=name), "Hello")
    create(sdk, "I am allergic to kiwi.", previous_response_id=first.id)
    create(sdk, "Title this chat", previous_response_id=first.id, store=False)
    assert (gateway.stored(name)[0][::2], len(gateway.keeper.user(name).memories())) == (
        ["Hello", "I am allergic to kiwi."],
        1,
    )


@pytest.mark.parametrize("opened_by", ["nobody", "the user"])
def test_items_from_a_call_with_no_memory_give_no_facts_and_later_turns_do(gateway, name, opened_by):
    off = gateway.openai(x_user_id=name, x_memory="off")
    opened = (gateway.openai() if opened_by == "nobody" else off).conversations.create(items=[user("I live in Seoul.")])
    create(off, "Hello", conversation=opened.id)
    create(gateway.openai(x_user_id=name), "I am allergic to kiwi.", conversation=opened.id)
    assert ["kiwi" in memory.content for memory in gateway.keeper.user(name).memories()] == [True]


def test_items_are_added_once_for_a_key_and_a_reference_is_refused(gateway, name):
    opened = (sdk := gateway.openai(x_user_id=name)).conversations.create()
    for _ in range(2):
        sdk.conversations.items.create(opened.id, items=[user("Hi")], extra_headers={"Idempotency-Key": "k"})
    with pytest.raises(openai.BadRequestError, match="reference"):
        sdk.conversations.items.create(opened.id, items=[{"id": "msg_abc"}])
    assert gateway.stored(name) == [["Hi"]]


def test_a_deleted_response_takes_only_its_own_developer_items_from_later_ones(gateway, upstream, name):
    sdk, made = gateway.openai(x_user_id=name), []
    for rule in ("Rhyme.", "Say xanthoma.", "Be kind."):
        link = {"previous_response_id": made[-1].id} if made else {}
        made.append(create(sdk, [{"role": "developer", "content": rule}, user("Hi")], **link))
    sdk.responses.delete(made[1].id)
    create(sdk, "Go on", previous_response_id=made[2].id)
    assert upstream.requests[-1]["messages"][0] == {"role": "system", "content": "Rhyme.\n\nBe kind."}
    assert "xanthoma" not in json.dumps(gateway.keeper.user(name).export())
