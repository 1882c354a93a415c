"""Which model answers."""

import anthropic
import httpx
import openai
import pytest

from tests.support.gateway import EACH_CLIENT
from tests.support.serving import KEY
from turnkeeper import InvalidInput, Keeper, NotFound


def asked(upstream):
    return [request["model"] for request in upstream.requests]


@EACH_CLIENT
def test_the_requested_model_answers(gateway, upstream, name, client):
    names = "any", "default", "cheap", "llama3:8b", "anthropic:messages-model", "anthropic:haiku", "responses-model"
    said = [gateway.chat(client, each, name).say("Hi").model for each in names]
    wanted = ["chat-model", "chat-model", "cheap", "llama3:8b", "messages-model", "haiku", "responses-model"]
    assert (asked(upstream), said) == (wanted, [f"{each}-0101" for each in wanted])


def test_a_users_key_reaches_only_the_listed_models(gateway, upstream, name):
    key = gateway.keeper.keys.issue(user=name)[0]
    gateway.chat("chat", "messages", name, key=key).say("Hi")
    with pytest.raises(openai.PermissionDeniedError, match="chat-model, responses-model, messages-model"):
        gateway.chat("chat", "costly", name, key=key).say("Hi")
    with pytest.raises(openai.PermissionDeniedError):
        gateway.openai(key).embeddings.create(model="costly", input="Hi")
    url, headers = f"{gateway.url}/v1/users/{name}/conversations/c/turns", {"x-api-key": key}
    for body in ({"model": "costly"}, {"options": {"model": "costly"}}):
        assert httpx.post(url, json={"content": "Hi"} | body, headers=headers, trust_env=False).status_code == 403
    assert asked(upstream) == ["messages-model"]


def test_the_library_and_the_native_api_take_a_model(gateway, upstream, name):
    chat = gateway.keeper.user(name).conversation("c")
    replies = [chat.send("Hi", model="messages-model", idempotency_key="k") for _ in range(2)]
    replies.append(chat.stream("Hi", model="responses:other").reply)
    url, body = f"{gateway.url}/v1/users/{name}/conversations/c/turns", {"content": "Hi", "model": "cheap"}
    native = httpx.post(url, json=body, headers={"x-api-key": KEY}, trust_env=False).json()
    assert [reply.model for reply in replies] == ["messages-model-0101"] * 2 + ["other-0101"]
    assert (native["model"], native["usage"]["reasoning_tokens"]) == ("cheap-0101", 3)


def test_models_are_listed_for_both_sdks(gateway):
    for sdk in (gateway.openai(), gateway.anthropic()):
        assert [model.id for model in sdk.models.list()] == ["chat-model", "responses-model", "messages-model"]
        assert sdk.models.retrieve("messages-model").id == "messages-model"
    with pytest.raises(openai.NotFoundError):
        gateway.openai().models.retrieve("org/unlisted")


def test_embeddings_pass_through(gateway, upstream):
    answer = gateway.openai().embeddings.create(model="small", input=["a fern"], dimensions=2, encoding_format="float")
    assert answer.data[0].embedding == [0.5, 0.25]
    assert upstream.requests == [{"model": "small", "input": ["a fern"], "dimensions": 2, "encoding_format": "float"}]


def test_models_may_be_given_names_and_a_provider_must_be_configured(upstream):
    with Keeper(":memory:", model=upstream.model("chat"), models={"fast": lambda _: "Quick."}) as keeper:
        chat = keeper.user("ada").conversation("c")
        assert chat.send("Hi", model="fast").text == "Quick."
        with pytest.raises(NotFound, match="'anthropic'"):
            chat.send("Hi", model="anthropic:haiku")
        assert len(chat.messages()) == 2
    for settings in ({"models": ["openai:a"]}, {"model": "openai:a", "models": {"any": "openai:b"}}):
        with pytest.raises(InvalidInput):
            Keeper(":memory:", **settings)


def test_a_users_key_reaches_nothing_else_at_the_provider(gateway, upstream, name):
    key = gateway.keeper.keys.issue(user=name)[0]
    with pytest.raises(anthropic.PermissionDeniedError, match="fallbacks"):
        gateway.chat("messages", "messages", name, key=key).say("Hi", extra_body={"fallbacks": [{"model": "costly"}]})
    with pytest.raises(openai.NotFoundError):
        gateway.chat("responses", "responses", name, key=key).send(
            [{"id": "msg_theirs"}, {"role": "user", "content": "Hi"}]
        )
    gateway.chat("chat", "responses", name, key=key).say("Hi", store=True)
    assert [request["store"] for request in upstream.requests] == [False]
