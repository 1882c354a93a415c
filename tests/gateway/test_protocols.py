"""Each protocol's client, through its own SDK, before each protocol's provider."""

import json
import re
import threading

import anthropic
import httpx
import openai
import pytest

from tests.support.basics import sql
from tests.support.gateway import BOTH_WAYS, EACH_CLIENT, EACH_PROVIDER, Gateway
from tests.support.serving import KEY
from tests.support.upstream import PROTOCOLS, Refuses, Says

CALLS = [("weather", '{"location": "Seoul"}'), ("weather", '{"location": "부산"}'), ("weather", "{}")]
FAILURES = openai.APIError, anthropic.APIError


def parsed(calls):
    return [(call[-2], json.loads(call[-1])) for call in calls]


@EACH_CLIENT
@EACH_PROVIDER
@BOTH_WAYS
def test_a_chat_with_reasoning_and_parallel_calls_is_stored_once(gateway, upstream, name, client, provider, stream):
    upstream.script = [Says("Hello there."), Says("Let me look.", "Two places.", CALLS), Says("Sunny."), Says("Bye.")]
    chat = gateway.chat(client, provider, name, stream)
    first = chat.say("Hi", tools=True)
    asked = chat.say("How is the weather?", tools=True, think=True)
    chat.answer(asked.calls, tools=True, think=True)
    chat.say("Thanks", tools=True)

    assert (first.text, first.model, first.reasoning_tokens) == ("Hello there.", f"{provider}-model-0101", 3)
    assert (asked.text, asked.thought, parsed(asked.calls)) == ("Let me look.", "Two places.", parsed(CALLS))
    said = ["Hi", "Hello there.", "How is the weather?", "Let me look.", *["Sunny"] * 3, "Sunny.", "Thanks", "Bye."]
    assert (gateway.stored(name), len(upstream.requests), upstream.last.count("Thanks")) == ([said], 4, 1)
    # Within the loop the provider gets its own reasoning back, whatever the client could carry.
    kept = {"chat": "Two places.", "responses": "c2VhbGVk", "messages": "c2ln"}[provider]
    assert kept in json.dumps(upstream.requests[2])


@EACH_CLIENT
@EACH_PROVIDER
def test_a_request_with_no_user_gets_just_what_it_sent(gateway, upstream, client, provider):
    chat, before = gateway.chat(client, provider, None, True), sql(gateway.database, "SELECT count(*) FROM tk_events")
    options = {"tools": True, "think": True} | ({"store": False} if client == "responses" else {})
    chat.answer(chat.say("How is the weather?", **options).calls, **options)
    assert (len(upstream.requests), sql(gateway.database, "SELECT count(*) FROM tk_events")) == (2, before)
    kept = {"chat": "Let me think.", "responses": "c2VhbGVk", "messages": "c2ln"}[provider]
    assert kept in upstream.last or client != provider


@EACH_CLIENT
def test_a_fact_told_through_one_protocol_is_known_through_the_others(gateway, upstream, name, client):
    gateway.chat(client, client, name).say("I am allergic to kiwi.")
    for other in PROTOCOLS:
        gateway.chat(other, client, name).say("What should I cook?")
        assert "kiwi" in upstream.last
        gateway.chat(other, client, f"{name}2").say("What should I cook?")
        assert "kiwi" not in upstream.last


@EACH_CLIENT
@EACH_PROVIDER
def test_a_retry_replays_the_reply_whole_or_streamed(gateway, upstream, name, client, provider):
    upstream.script = [Says("Let me look.", "Two places.", CALLS)]
    said = [
        gateway.chat(client, provider, name, stream).say(
            "Hi", tools=True, think=True, extra_headers={"x-stainless-retry-count": retry}
        )
        for stream, retry in ((True, "0"), (False, "1"), (True, "2"))
    ]
    said = [each._replace(calls=parsed(each.calls)) for each in said]
    assert (said[1:], len(upstream.requests), gateway.stored(name)) == (said[:1] * 2, 1, [["Hi", "Let me look."]])


@EACH_CLIENT
@EACH_PROVIDER
def test_reasoning_and_calls_arrive_before_the_provider_has_finished(gateway, upstream, name, client, provider):
    upstream.script = [Says("", "Hmm, yes.", CALLS[:1], gate=(gate := threading.Event()))]
    path, field = {"chat": ("chat/completions", "messages"), "responses": ("responses", "input")}.get(
        client, (client,) * 2
    )
    body = {"model": f"{provider}-model", field: [{"role": "user", "content": "Hi"}], "stream": True}
    body |= {"max_tokens": 9} if client == "messages" else {}
    headers, seen = {"x-api-key": KEY, "x-user-id": name}, ""
    with httpx.stream("POST", f"{gateway.url}/v1/{path}", json=body, headers=headers, trust_env=False) as response:
        lines = response.iter_lines()
        while "Seoul" not in seen:
            seen += next(lines)
        assert ("yes." in seen, gateway.stored(name)) == (True, [["Hi"]])
        gate.set()
        list(lines)
    assert gateway.stored(name) == [["Hi", ""]]


@EACH_CLIENT
@EACH_PROVIDER
@BOTH_WAYS
def test_a_providers_error_keeps_its_class_and_its_wait(gateway, upstream, name, client, provider, stream):
    classes = {400: "BadRequest", 403: "PermissionDenied", 404: "NotFound", 429: "RateLimit", 401: "InternalServer"}
    for status, kind in classes.items():
        upstream.script = [Refuses(status, {"message": "Not today.", "code": "theirs"}, {"Retry-After": "7"})]
        with pytest.raises(FAILURES, match="Not today") as raised:
            gateway.chat(client, provider, name, stream).say("Hi")
        assert (type(raised.value).__name__, raised.value.response.headers["retry-after"]) == (f"{kind}Error", "7")
        if client == "messages" and status == 429:
            assert (raised.value.body["type"], raised.value.body["error"]["type"]) == ("error", "rate_limit_error")
        elif "messages" not in (client, provider):
            assert raised.value.code == "theirs"


@EACH_CLIENT
@EACH_PROVIDER
def test_a_reply_that_is_broken_off_fails_the_stream_and_is_not_kept(gateway, upstream, name, client, provider):
    failed = {"status": "failed", "error": {"code": "server_error", "message": "Oops"}}
    endings = {"chat": {"finish_reason": "error"}, "responses": failed, "messages": {"stop_reason": "error"}}
    upstream.script = [Says("Half a", extra=endings[provider])]
    with pytest.raises(FAILURES, match="broke off"):
        gateway.chat(client, provider, name, True).say("Hi")
    assert gateway.stored(name) == [["Hi"]]


@EACH_CLIENT
@EACH_PROVIDER
def test_a_reply_that_ran_out_of_room_says_so(gateway, upstream, name, client, provider):
    cut = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    endings = {"chat": {"finish_reason": "length"}, "responses": cut, "messages": {"stop_reason": "max_tokens"}}
    upstream.script = [Says("Half a", extra=endings[provider])]
    (chat := gateway.chat(client, provider, name)).say("Hi")
    answer = chat.last.model_dump()
    assert endings[client].items() <= (answer["choices"][0] if client == "chat" else answer).items()


PDF, PNG = "data:application/pdf;base64,JVBERg==", "data:image/png;base64,iVBORw=="
NOTES = "data:text/plain;base64,V2F0ZXIgd2Vla2x5"
ATTACHED = {
    "chat": [
        {"type": "image_url", "image_url": {"url": PNG}},
        {"type": "file", "file": {"filename": "a.pdf", "file_data": PDF}},
    ],
    "responses": [
        {"type": "input_image", "image_url": PNG},
        {"type": "input_file", "filename": "a.pdf", "file_data": PDF},
        {"type": "input_file", "filename": "a.txt", "file_data": NOTES},
    ],
    "messages": [
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "iVBORw=="}},
        {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "JVBERg=="}},
        {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "Water weekly"}},
    ],
}


@EACH_CLIENT
@EACH_PROVIDER
def test_images_and_files_reach_the_model_now_and_later(gateway, upstream, name, client, provider):
    chat = gateway.chat(client, provider, name)
    chat.say(ATTACHED[client])
    chat.say("And now?")
    assert (len(upstream.requests), upstream.last.count("iVBORw=="), upstream.last.count("JVBERg==")) == (2, 1, 1)
    assert client == "chat" or "Water weekly" in upstream.last or NOTES in upstream.last


SHAPE = {"type": "object", "properties": {"a": {"type": "integer"}}}
ASKED = {
    "chat": {
        "max_completion_tokens": 50,
        "response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": SHAPE}},
        "tool_choice": {"type": "function", "function": {"name": "weather"}},
        "parallel_tool_calls": False,
        "reasoning_effort": "high",
    },
    "responses": {
        "max_output_tokens": 50,
        "text": {"format": {"type": "json_schema", "name": "answer", "schema": SHAPE}},
        "tool_choice": {"type": "function", "name": "weather"},
        "parallel_tool_calls": False,
        "reasoning": {"effort": "high"},
    },
    "messages": {
        "max_tokens": 50,
        "output_config": {"format": {"type": "json_schema", "schema": SHAPE}, "effort": "high"},
        "tool_choice": {"type": "tool", "name": "weather", "disable_parallel_tool_use": True},
    },
}


@EACH_CLIENT
@EACH_PROVIDER
def test_parameters_are_put_in_the_providers_terms(gateway, upstream, name, client, provider):
    gateway.chat(client, provider, name).say("Hi", tools=True, **ASKED[client])
    sent, wanted = upstream.requests[-1], dict(ASKED[provider])
    if provider == "chat" != client:
        wanted["max_tokens"] = wanted.pop("max_completion_tokens")
    assert {field: sent.get(field) for field in wanted} == wanted


@pytest.mark.parametrize("effort", [{"reasoning_effort": "low"}, {"reasoning": {"effort": "low", "summary": "auto"}}])
def test_a_chat_request_may_ask_for_reasoning_as_responses_does(gateway, upstream, name, effort):
    for provider in ("responses", "messages"):
        gateway.chat("chat", provider, name).say("Hi", extra_body={"reasoning": {"summary": "auto"}} | effort)
    wanted = {"effort": "low", "summary": "auto"}, {"effort": "low"}
    assert (upstream.requests[0]["reasoning"], upstream.requests[1]["output_config"]) == wanted


@pytest.mark.parametrize(
    ("client", "provider", "options", "cause"),
    [
        ("responses", "chat", {"tools": [{"type": "web_search"}]}, "web_search"),
        ("responses", "messages", {"tools": [{"type": "custom", "name": "patch"}]}, "custom tool"),
        ("responses", "chat", {"prompt": {"id": "p"}}, "'prompt'"),
        ("responses", "responses", {"background": True}, "Background"),
        ("messages", "responses", {"tools": [{"type": "bash_20250124", "name": "bash"}]}, "bash_20250124"),
        ("messages", "responses", {"stop_sequences": ["END"]}, "'stop'"),
        ("messages", "chat", {"tools": [{"name": "no_schema"}]}, "input_schema"),
        ("chat", "messages", {"logprobs": True}, "logprobs"),
        ("chat", "messages", {"response_format": {"type": "json_object"}}, "no schema"),
    ],
)
def test_what_cannot_be_translated_is_refused_by_name(gateway, upstream, name, client, provider, options, cause):
    with pytest.raises((openai.BadRequestError, anthropic.BadRequestError), match=cause):
        gateway.chat(client, provider, name).say("Hi", **options)
    assert (upstream.requests, gateway.stored(name)) == ([], [])


@pytest.mark.parametrize("client", ["chat", "responses"])
def test_logprobs_reach_the_client(gateway, upstream, name, client):
    tokens = [{"token": "Hi", "logprob": -0.5, "bytes": [72, 105], "top_logprobs": []}]
    upstream.script = [Says("Hi", extra={"logprobs": {"content": tokens}})]
    chat = gateway.chat(client, "chat", name)
    chat.say("Hi", **({"logprobs": True} if client == "chat" else {"include": ["message.output_text.logprobs"]}))
    got = chat.last.choices[0].logprobs.content if client == "chat" else chat.last.output[0].content[0].logprobs
    assert ([each.model_dump() for each in got], upstream.requests[0]["logprobs"]) == (tokens, True)


@EACH_CLIENT
def test_the_budget_bounds_only_what_is_added(gateway, upstream, name, client):
    contract = " ".join(f"Clause {number} binds the supplier to deliver." for number in range(1500))
    chat = gateway.chat(client, client, name)
    chat.TOOLS = {"tools": chat.TOOLS["tools"] * 150}
    chat.answer(chat.say(f"{contract} And the weather?", tools=True, think=True).calls, tools=True, think=True)
    chat.say("What does it say?")
    assert all(contract in json.dumps(request) for request in upstream.requests)
    assert client != "messages" or "c2ln" in json.dumps(upstream.requests[1])

    identity = gateway.keeper.user(name).conversations()[0].id
    gateway.chat(client, client, name, x_conversation_id=identity).say("Only this is sent.")
    assert contract not in upstream.last
    assert gateway.keeper.user(name).conversation(identity).plan().tokens < 8100


@EACH_CLIENT
def test_a_header_turns_memory_off_for_one_call(gateway, upstream, name, client):
    ada = gateway.keeper.user(name)
    ada.remember("Is allergic to kiwi", standing=True)
    gateway.chat(client, "chat", name, x_conversation_id="c", x_memory="off").say("I live in Seoul.")
    assert "kiwi" not in upstream.last
    gateway.chat(client, "chat", name, x_conversation_id="c").say("I work as a nurse.")
    assert "kiwi" in upstream.last
    facts = " ".join(memory.content for memory in ada.memories())
    assert ("Seoul" in facts, "nurse" in facts) == (False, True)


@pytest.mark.parametrize("client", ["chat", "responses"])
def test_a_safety_identifier_names_the_user(gateway, name, client):
    gateway.chat(client, "chat", None).say("Hi", safety_identifier=name)
    assert gateway.stored(name) == [["Hi", "Reply number 1."]]


@EACH_CLIENT
def test_a_users_key_speaks_for_no_other_user(gateway, name, client):
    key = gateway.keeper.keys.issue(user=name)[0]
    gateway.chat(client, "chat", None, key=key).say("Hi")
    with pytest.raises((openai.PermissionDeniedError, anthropic.PermissionDeniedError)):
        gateway.chat(client, "chat", "another", key=key).say("Hi")
    with pytest.raises((openai.AuthenticationError, anthropic.AuthenticationError)):
        gateway.chat(client, "chat", name, key="wrong").say("Hi")
    assert gateway.stored(name) == [["Hi", "Reply number 1."]]


def test_under_a_log_rule_no_stream_shows_a_masked_value(upstream, tmp_path):
    with Gateway(str(tmp_path / "chat.db"), upstream, privacy={"email": {"log": "mask"}}) as gateway:
        for client in PROTOCOLS:
            upstream.script = [Says("Write. To ada@example.com now.", "It is ada@example.com.", CALLS[:1])]
            said = gateway.chat(client, client, "ada", True).say("Hi", tools=True, think=True)
            assert (said.text, said.thought) == ("Write. To [email] now.", "It is [email].")
            assert parsed(said.calls) == parsed(CALLS[:1])


def test_a_masked_value_hides_in_no_document_token_or_split_block(upstream, tmp_path):
    card = "4111 1111 1111 1111"
    tokens = [{"token": text, "logprob": 0, "bytes": [], "top_logprobs": []} for text in card.split()]
    said = {"type": "output_text", "text": card, "annotations": [], "logprobs": tokens}
    upstream.script = [
        Says(raw=[{"type": "text", "text": text, "citations": []} for text in (card[:9], card[9:])]),
        Says(raw=[{"type": "message", "id": "m", "role": "assistant", "content": [said]}]),
    ]
    with Gateway(str(tmp_path / "chat.db"), upstream, privacy={"card": "mask"}) as gateway:
        document = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": card}}
        chats = [gateway.chat(each, each, "ada") for each in ("messages", "responses")]
        chats[0].say([document])
        chats[1].say("Hi")
        stored = [record["body"] for record in gateway.keeper.user("ada").export() if record.get("role")]
    assert not re.search(r"\b4111\b", repr([stored, upstream.requests, [chat.history[1:] for chat in chats]]))


def test_one_request_that_is_too_long_trims_no_other(gateway, upstream, name):
    too_long = Refuses(400, {"message": "This model's maximum context length is 4000 tokens."})
    upstream.guard = lambda request: len(request["messages"]) > 101 and too_long
    for user, count in ((name, 60), (f"{name}2", 50)):
        chat = gateway.chat("chat", "limited", user)
        chat.history = [
            {"role": role, "content": f"Line {n} " * 100} for n in range(count) for role in ("user", "assistant")
        ]
        chat.say("Go on")
    assert len(upstream.requests[-1]["messages"]) == 101
