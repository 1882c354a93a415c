"""The OpenAI-compatible endpoint, through the real SDK."""

import asyncio
import time

import openai
import pytest

from tests.support.basics import assistant, exchanges, flat, is_cached, result, sql, together, user, wait_until
from turnkeeper import Keeper
from turnkeeper.api.completions import Completions, Transcript
from turnkeeper.testing import Response, tool_call

TOOLS = [{"type": "function", "function": {"name": "water", "parameters": {"type": "object"}}}]


def say(sdk, *messages, **parameters):
    return sdk.create(model="any", messages=list(messages), **parameters).choices[0].message


def converse(sdk, transcript, *texts):
    for text in texts:
        transcript = [*transcript, user(text)]
        transcript.append(say(sdk, *transcript).model_dump())
    return transcript


def chats(served, name):
    return [
        served.texts(name, each["id"]) for each in served.http.get(f"/v1/users/{name}/conversations").json()["data"]
    ]


@pytest.mark.parametrize("conversation", ["c", None])
def test_a_resent_transcript_adds_only_what_is_new(servers, served, name, conversation):
    served.upstream.script.replies += ["ok"] * 4
    transcript = []
    for number, text in enumerate(["hi", "again", "again", "bye"]):
        transcript = converse(servers[number % 2].sdk(name, conversation), transcript, text)
    assert chats(served, name) == [["hi", "ok", "again", "ok", "again", "ok", "bye", "ok"]]
    assert [len(request["messages"]) for request in served.upstream.requests] == [1, 3, 5, 7]


def test_a_client_may_send_only_its_new_message_or_trim_or_summarise(served, name):
    sdk = served.sdk(name, "c")
    whole = converse(sdk, [], "one", "two")
    last = say(sdk, *whole[-2:], user("three"))
    last = say(sdk, *whole[:1], assistant("Summary: one to three"), last.model_dump(), user("four"))
    say(sdk, {"role": "system", "content": "Summary so far"}, assistant("In short: four things"), user("five"))
    for _ in range(2):
        say(sdk, user("more"))
    assert served.texts(name)[::2] == ["one", "two", "three", "four", "five", "more", "more"]
    assert len(served.texts(name)) == 14


def test_an_edit_or_a_regeneration_is_a_branch_and_the_client_can_go_back(served, name):
    sdk = served.sdk(name, "c")
    first = converse(sdk, [], "one", "two", "three")
    say(sdk, *first[:5])
    assert served.texts(name)[-3:] == ["Reply 2", "three", "Reply 4"]
    edited = converse(sdk, first[:2], "deux")
    assert served.texts(name) == ["one", "Reply 1", "deux", "Reply 5"]
    converse(sdk, [*edited[:-1], assistant("Put better")], "trois")
    assert served.texts(name)[2:] == ["deux", "Put better", "trois", "Reply 6"]
    converse(sdk, first, "four")
    assert served.texts(name) == ["one", "Reply 1", "two", "Reply 2", "three", "Reply 3", "four", "Reply 7"]


def test_an_edit_further_back_is_a_branch_but_a_shortened_message_is_not(served, name):
    sdk = served.sdk(name, "c")
    _, *rest = converse(sdk, [], "Context: notes. Question: I live in Seoul.", "ok")
    rest = converse(sdk, [user("I live in Seoul."), *rest], "more")[1:]
    assert served.texts(name)[0].startswith("Context")
    converse(sdk, [user("I live in Busan."), *rest], "where?")
    assert (served.texts(name)[::2], "Seoul" in flat(served.upstream.requests[-1])) == (
        ["I live in Busan.", "ok", "more", "where?"],
        False,
    )


def test_a_greeting_before_every_new_message_is_no_edit(served, name):
    for text in ("one", "two"):
        say(served.sdk(name, "c"), assistant("Welcome!"), user(text))
    assert served.texts(name) == ["Welcome!", "one", "Reply 1", "two", "Reply 2"]
    say(served.sdk(name), assistant("Welcome!"), user("three"))
    assert chats(served, name)[0] == ["Welcome!", "three", "Reply 3"]


def test_a_resent_transcript_does_not_undo_an_erasure(served, name):
    transcript = converse(sdk := served.sdk(name, "c"), [], "hello", "I live in Zanzibar.")
    served.http.delete(f"/v1/users/{name}/conversations/c")
    converse(sdk, transcript, "again", "more")
    assert (served.texts(name)[::2], "Zanzibar" in flat(served.upstream.requests[-1])) == (["again", "more"], False)


def test_a_transcript_is_matched_only_within_its_agent(served, name):
    served.upstream.script.replies += ["Hello"] * 2
    transcript = converse(sdk := served.sdk(name), [], "hi")
    theirs = sdk.with_raw_response.create(model="any", messages=[user("hi")], extra_headers={"X-Agent-Id": "hr"})
    converse(sdk, transcript, "more")
    assert served.texts(name, theirs.headers["x-conversation-id"]) == ["hi", "Hello"]


def test_history_from_before_the_switch_is_kept_for_its_conversation_alone(served, name):
    converse(served.sdk(name), [user("I am allergic to kiwi."), *exchanges(40)[1:]], "I live in Seoul.", "again")
    assert list(map(len, chats(served, name))) == [84]
    assert "kiwi" in flat(served.upstream.requests[-1]["messages"])
    say(served.sdk(), user("What can I eat near me?"), user=name)
    assert [word in flat(served.upstream.requests[-1]["messages"]) for word in ("kiwi", "Seoul")] == [False, True]


def test_two_chats_that_begin_alike_stay_two(served, name):
    served.upstream.script.replies += ["Hello"] * 2
    sdk = served.sdk(name)
    first, second = (converse(sdk, [], "hi") for _ in range(2))
    converse(sdk, first, "cats")
    converse(sdk, second, "dogs")
    assert sorted(chat[::2] for chat in chats(served, name)) == [["hi", "cats"], ["hi", "dogs"]]


def test_strangers_never_merge_and_nothing_of_them_is_stored(served, name):
    before = sql(served.database, "SELECT count(*) FROM tk_events")
    for text in ("I am allergic to kiwi.", "I am allergic to kiwi.", "hi"):
        say(served.sdk(), user(text))
    list(served.sdk().create(model="any", messages=[user("a"), assistant("b"), user("c")], stream=True))
    say(served.sdk(name, "c"), user("### Task: a title"), extra_headers={"X-OpenWebUI-Task": "title_generation"})
    assert [len(request["messages"]) for request in served.upstream.requests] == [1, 1, 1, 3, 1]
    assert sql(served.database, "SELECT count(*) FROM tk_events") == before


def test_a_request_that_is_not_kept_leaves_nothing_that_an_erasure_cannot_reach():
    keeper = Keeper(":memory:", model=lambda messages: "A title")
    completions = Completions(keeper)
    _, reply = asyncio.run(completions.acomplete(Transcript([user("Title this: I have xanthoma")], None)))
    assert reply.text == "A title"
    wait_until(lambda: not (keeper.user("ada").erase() or is_cached("xanthoma")))
    keeper.close()
    completions.close()


def test_with_no_user_a_conversation_has_history_and_no_memory(served, name):
    for conversation, text in ((name, "I am allergic to kiwi."), (name, "Hi"), (f"{name}2", "Am I allergic to kiwi?")):
        say(served.sdk(conversation=conversation), user(text))
    assert [len(request["messages"]) for request in served.upstream.requests] == [1, 3, 1]


@pytest.mark.parametrize("conversation", ["c", None])
def test_the_sdks_own_retry_makes_no_second_reply(served, name, conversation):
    sdk = served.sdk(name, conversation, timeout=0.7, max_retries=5)
    transcript = converse(sdk, [], "one")
    served.upstream.script.replies.append(lambda _: time.sleep(1.5) or "Slow")
    assert converse(sdk, transcript, "two")[-1]["content"] == "Slow"
    assert (chats(served, name), len(served.upstream.requests)) == ([["one", "Reply 1", "two", "Slow"]], 2)


def test_a_retry_of_a_request_that_never_arrived_is_answered(served, name):
    sdk, retry = served.sdk(name, "c"), {"x-stainless-retry-count": "1"}
    asked = [({"role": "system", "content": f"To {language}"}, user("cat")) for language in ("French", "German")]
    assert [say(sdk, *messages, extra_headers=retry).content for messages in asked] == ["Reply 1", "Reply 2"]


def test_a_key_replays_on_any_server_and_only_for_its_user(servers, served, name):
    key, names = {"Idempotency-Key": '"k"'}, [f"{name}{end}" for end in ("1", "10", "_")]
    served.upstream.script.replies += [lambda messages: messages[-1]["content"].upper()] * 3
    replies = together(
        lambda pair: say(pair[0].sdk(pair[1], "c"), user(pair[1]), extra_headers=key).content,
        [(s, n) for s in servers for n in names],
    )
    assert (replies, len(served.upstream.requests)) == ([each.upper() for each in names] * 2, 3)
    usage = [
        e
        for e in served.http.get(f"/v1/users/{names[0]}/conversations/c/events").json()["data"]
        if e["kind"] == "usage"
    ]
    assert (served.texts(names[0]), len(usage)) == ([names[0], names[0].upper()], 1)
    with pytest.raises(openai.UnprocessableEntityError, match="other content"):
        say(served.sdk(names[0], "c"), user("Something else"), extra_headers=key)


@pytest.mark.parametrize("stream", [False, True])
def test_tools_images_the_system_message_and_unknown_parameters_pass_through(served, name, stream):
    served.upstream.script.replies += [tool_call("water", {"plant": "fern"}), "Watered it well."]
    sdk, image = served.sdk(name, "c"), {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    messages = [{"role": "system", "content": "Be brief."}, user([{"type": "text", "text": "Water this"}, image])]
    asked = {"model": "any", "tools": TOOLS, "temperature": 0, "extra_body": {"top_k": 3, "extra_headers": {"a": "b"}}}

    def answer():
        if not stream:
            return sdk.create(messages=messages, **asked)
        with sdk.stream(messages=messages, stream_options={"include_usage": True}, **asked) as chunks:
            return chunks.get_final_completion()

    call = answer().choices[0]
    messages += [call.message.model_dump(exclude_none=True), result("done")]
    final = answer()
    assert (call.finish_reason, call.message.tool_calls[0].function.arguments) == ("tool_calls", '{"plant": "fern"}')
    assert (final.choices[0].message.content, final.choices[0].finish_reason, final.usage.total_tokens > 0) == (
        "Watered it well.",
        "stop",
        True,
    )
    sent = served.upstream.requests[-1]
    assert (sent["messages"][:2], sent["tools"], sent["temperature"], sent["top_k"], sent["model"]) == (
        messages[:2],
        TOOLS,
        0,
        3,
        "mock",
    )
    assert (len(served.texts(name)), "extra_headers" in sent) == (4, False)


@pytest.mark.parametrize("stream", [False, True])
def test_a_reply_that_was_cut_off_says_so(served, name, stream):
    served.upstream.script.replies.append(Response("Half a", finish_reason="length"))
    answer = served.sdk(name, "c").create(model="any", messages=[user("Go")], stream=stream)
    assert (list(answer)[-1] if stream else answer).choices[0].finish_reason == "length"


def test_a_providers_failure_reaches_the_client_with_its_cause(served, name):
    served.upstream.script.replies += [Response("temperature is too high", 400), Response("one two three", cut_after=2)]
    create = served.sdk(name, "c", max_retries=0).create
    with pytest.raises(openai.BadRequestError, match="too high"):
        create(model="any", messages=[user("Go")], stream=True)
    with pytest.raises(openai.APIError, match="ended its stream"):
        list(create(model="any", messages=[user("Go")], stream=True))
    assert (say(served.sdk(name, "c"), user("Go")).content, served.texts(name)) == ("Reply 3", ["Go", "Reply 3"])


def test_a_placeholder_that_was_never_filled_in_is_refused(served):
    with pytest.raises(openai.BadRequestError, match="placeholder"):
        say(served.sdk("{{LIBRECHAT_USR_ID}}"), user("hi"))
    assert [model["id"] for model in served.http.get("/v1/models").json()["data"]] == ["mock"]
