"""The real OpenAI SDK against the mock server."""

import threading

import openai
import pytest

from tests.support import providers
from tests.support.basics import assistant, calls, count_of, exchanges, flat, result, texts, together, user
from tests.support.postgres import free_port
from tests.support.providers import BOTH_WAYS, IMAGE, TOOLS
from turnkeeper import ModelError, ModelUnavailable, NotConfigured, OpenAIModel, PromptTooLong, Usage
from turnkeeper.testing import MockOpenAIServer, Response, tool_call


@BOTH_WAYS
def test_tools_images_options_and_unknown_fields_make_the_round_trip(open_keeper, monkeypatch, send):
    asked = calls("a", "b") | {"vendor": {"trace": [1, 2]}}
    asked["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": "c2ln"}}
    question = user([{"type": "text", "text": "What is this?"}, IMAGE], name="Ada Lovelace")
    with MockOpenAIServer(asked, "A fern.") as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        first = send(providers.garden(open_keeper(model="openai:m")), [question], tools=TOOLS, options={"top_k": 5})
        restarted = providers.garden(open_keeper(model="openai:m"))
        send(restarted, [result("1", "a"), result("2", "b")], tools=TOOLS)
        send(restarted, "Thanks")

    assert (first.message, first.usage.estimated, first.usage.input_tokens > 1600) == (asked, False, True)
    assert [server.requests[0][field] for field in ("model", "tools", "top_k")] == ["m", TOOLS, 5]
    assert server.requests[2]["messages"][:2] == [{**question, "name": "Ada_Lovelace"}, asked]


def test_the_sdks_objects_can_be_added_and_committed(chat):
    with MockOpenAIServer(tool_call("look_up"), "Found") as server, chat.turn("Go", tools=TOOLS) as turn:
        client = openai.OpenAI(base_url=server.url, api_key="mock")
        step = client.chat.completions.create(model="m", messages=turn.messages, tools=TOOLS)
        turn.add([step.choices[0].message, result("42")])
        response = client.chat.completions.create(model="m", messages=turn.messages, tools=TOOLS)
        reply = turn.commit(response)
    assert (texts(chat), reply.usage) == (["Go", "", "42", "Found"], Usage(response.usage.prompt_tokens, 2))


@BOTH_WAYS
def test_a_refused_length_lowers_the_budget_for_that_model(open_keeper, send):
    with MockOpenAIServer(context_window=2048) as server:
        chat = providers.garden(open_keeper(model=server.model()))
        chat.append(exchanges(400))
        first = send(chat, "Next")
        tries = len(server.requests)
        second = send(chat, "And next")

    assert (first.plan.requested_budget, 1024 < first.plan.budget < 2300) == (8000, True)
    assert (second.plan.budget, len(server.requests), chat.plan(first.id)) == (first.plan.budget, tries + 1, first.plan)


def test_silent_truncation_is_noticed_and_the_prompt_compiled_again(open_keeper):
    with MockOpenAIServer("Half read", "All read", context_window=2050, truncate=True) as server:
        chat = providers.garden(open_keeper(model=server.model(), budget=9000))
        chat.append(exchanges(500))
        reply = chat.send("Next")

    assert (reply.text, reply.plan.requested_budget, reply.plan.budget <= 2050) == ("All read", 9000, True)
    assert (reply.usage.input_tokens > 2050 + 1000, count_of(chat, "usage")) == (True, 1)
    assert chat.preview("And next").plan.budget == reply.plan.budget


def test_a_truncated_stream_is_marked_and_lowers_the_next_budget(open_keeper):
    with MockOpenAIServer(context_window=2050, truncate=True) as server:
        chat = providers.garden(open_keeper(model=server.model(), budget=9000))
        chat.append(exchanges(500))
        plans = [chat.stream("Next").reply.plan for _ in range(2)]
    assert [(plan.truncated, plan.budget <= 2050) for plan in plans] == [(True, False), (False, True)]


def test_a_frugal_tokenizer_is_not_mistaken_for_truncation(open_keeper):
    with MockOpenAIServer(count_tokens=lambda text: len(text.split())) as server:
        chat = providers.garden(open_keeper(model=server.model()))
        chat.append([user("Сегодня прекрасная погода для долгой прогулки " * 10), assistant("Да")] * 30)
        reply = chat.send("Дальше")
    assert (reply.usage.input_tokens < reply.plan.tokens / 3, reply.plan.budget, len(server.requests)) == (
        True,
        8000,
        1,
    )


def test_a_message_too_long_for_the_model_fails_and_lowers_nothing(open_keeper):
    with MockOpenAIServer(context_window=100) as server:
        chat = providers.garden(open_keeper(model=server.model()))
        with pytest.raises(PromptTooLong):
            chat.send("word " * 500)
    assert chat.preview("Hi").plan.budget == 8000


def test_a_template_that_wants_roles_to_alternate_gets_them(open_keeper, ada):
    ada.conversation("old").append([user("My fern is Juniper.")])
    with MockOpenAIServer(Response("Conversation roles must alternate user/assistant", 400)) as server:
        providers.garden(open_keeper(model=server.model())).send("My fern?")
    (merged,) = server.requests[1]["messages"]
    assert ("Juniper" in merged["content"], merged["content"].endswith("\n\nMy fern?")) == (True, True)


@BOTH_WAYS
@pytest.mark.parametrize(
    ("response", "error", "says"),
    [
        (Response("Incorrect API key", 401), ModelError, "HTTP 401: Incorrect API key"),
        (Response("Slow down", 429), ModelUnavailable, "HTTP 429"),
        (Response("Invalid input: 'My private diary entry'", 400), ModelError, "quotes the prompt"),
    ],
)
def test_a_refusal_is_explained_without_the_users_text(open_keeper, send, response, error, says):
    with MockOpenAIServer(response) as server, pytest.raises(error, match=says) as raised:
        send(providers.garden(open_keeper(model=server.model())), "My private diary entry")
    assert ("diary" in str(raised.value), raised.value.retryable) == (False, error is ModelUnavailable)


def test_a_provider_that_is_down_loses_nothing(open_keeper, chat, model):
    client = openai.OpenAI(base_url=f"http://me:hunter2@127.0.0.1:{free_port()}/v1", api_key="k", max_retries=0)
    with pytest.raises(ModelUnavailable, match="could not be reached") as raised:
        providers.garden(open_keeper(model=OpenAIModel("m", client=client))).send("Hello", idempotency_key="k")
    chat.send("Hello", idempotency_key="k")
    assert ("hunter2" in str(raised.value), model.prompts) == (False, [[user("Hello")]])


@pytest.mark.parametrize("name", ["openai", "anthropic"])
def test_a_missing_key_is_named(open_keeper, name):
    with pytest.raises(NotConfigured, match=f"{name.upper()}_API_KEY"):
        providers.garden(open_keeper(model=f"{name}:m")).send("Hello")


@pytest.mark.parametrize(
    "messages",
    [
        [],
        [user(" ")],
        [user("Hi"), assistant("", tool_calls=[])],
        [user("Hi"), calls("a"), user("Well?")],
        [user("Hi"), calls("a", "a"), result("1", "a"), result("2", "a")],
        [user("Hi"), result("stray")],
        [user("Hi", name="Ada Lovelace")],
        [{"role": "robot", "content": "Hi"}],
    ],
)
def test_the_mock_server_refuses_what_providers_refuse(messages):
    with MockOpenAIServer() as server, pytest.raises(openai.BadRequestError):
        openai.OpenAI(base_url=server.url, api_key="mock").chat.completions.create(model="m", messages=messages)


def test_a_callable_gets_the_tools_and_options_that_it_takes(open_keeper):
    def model(messages, tools=None, temperature=1):
        return flat([len(tools), temperature])

    assert (
        providers.garden(open_keeper(model=model)).send("A", tools=TOOLS, options={"temperature": 0}).text == "[1, 0]"
    )
    assert providers.garden(open_keeper(model=lambda messages: "Plain")).send("B", tools=TOOLS).text == "Plain"
    with pytest.raises(ModelError, match="did not return a reply"):
        providers.garden(open_keeper(model=lambda messages: None)).send("C")


def test_a_burst_of_first_turns_makes_one_client(monkeypatch):
    made, second = [], threading.Event()

    def slow_client(timeout):
        made.append(client := object())
        # Only a second client ends the first one's wait early.
        second.set() if len(made) > 1 else second.wait(0.2)
        return client

    monkeypatch.setattr("turnkeeper.providers.openai.client_from_environment", slow_client)
    model = OpenAIModel("m")
    assert list(together(lambda _: model.client, range(8))) == made * 8
