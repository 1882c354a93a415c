"""What real providers do beyond the protocol's plain case."""

import json

import httpx2
import openai
import pytest
from fastapi.testclient import TestClient

from tests.support.basics import assistant, count_of, exchanges, user
from tests.support.providers import garden
from turnkeeper import Keeper, ModelUnavailable, OpenAIEmbedder, OpenAIModel
from turnkeeper.protocols.anthropic.messages import to_anthropic
from turnkeeper.server import create_app

pytestmark = pytest.mark.sqlite_only


def client(answer):
    """The real SDK, with `answer` from a request's body to its response in place of the network."""
    transport = httpx2.MockTransport(lambda request: answer(json.loads(request.content)))
    return openai.OpenAI(
        base_url="http://127.0.0.1/v1", api_key="mock", max_retries=0, http_client=httpx2.Client(transport=transport)
    )


def model(answer):
    return {"model": OpenAIModel("m", client=client(answer)), "memory_model": False}


def said(text, finish="stop"):
    return httpx2.Response(200, json={"choices": [{"message": assistant(text), "finish_reason": finish}]})


@pytest.mark.parametrize("finish", ["error", "abort", "insufficient_system_resource", None])
def test_a_reply_that_was_broken_off_is_not_committed(open_keeper, finish):
    broken = said("The dose is", finish) if finish else httpx2.Response(200, json={"error": {"code": 502}})
    answers = [said("The dose is 5 ml."), broken]
    chat = garden(open_keeper(**model(lambda _: answers.pop())))
    with pytest.raises(ModelUnavailable, match="broke off"):
        chat.send("Dose?", idempotency_key="k")
    assert (chat.send("Dose?", idempotency_key="k").text, count_of(chat, "usage")) == ("The dose is 5 ml.", 1)


@pytest.mark.parametrize("reason", ["model_length", "model_context_window_exceeded", "pause_turn"])
def test_a_reply_that_ran_out_of_room_says_so(chat, reason):
    with chat.turn("Dose?") as turn:
        assert turn.commit(assistant("The dose is", stop_reason=reason)).usage.cut_off == "length"


def test_one_requests_max_tokens_lowers_nobody_elses_budget(open_keeper):
    def answer(body):
        if len(body["messages"]) * 100 + body.get("max_tokens", 0) > 16_000:
            return httpx2.Response(400, json={"error": {"message": "This model's maximum context length is 16000."}})
        return said("ok")

    keeper = open_keeper(**model(answer))
    ada, bob = (keeper.user(name).conversation("c") for name in ("ada", "bob"))
    ada.append(exchanges(20))
    assert ada.send("Hi", options={"max_tokens": 15_000}).plan.budget < 8000
    assert bob.send("Hi").plan.budget == 8000


@pytest.mark.parametrize("index", [{"index": 0}, {}])
def test_streamed_calls_that_share_an_index_stay_apart(open_keeper, index):
    fragments = [
        {"id": "a", "function": {"name": "read", "arguments": '{"p":'}},
        {"function": {"arguments": '"x"}'}},
        {"id": "b", "function": {"name": "delete", "arguments": '{"p":"y"}'}},
    ]
    choices = [*({"delta": {"tool_calls": [each | index]}} for each in fragments), {"finish_reason": "tool_calls"}]
    events = "".join(f"data: {json.dumps({'choices': [choice]})}\n\n" for choice in choices)
    reply = garden(open_keeper(**model(lambda _: httpx2.Response(200, text=events)))).stream("Go").reply
    assert [(call["id"], *call["function"].values()) for call in reply.tool_calls] == [
        ("a", '{"p":"x"}', "read"),
        ("b", '{"p":"y"}', "delete"),
    ]


def test_texts_are_embedded_a_hundred_at_a_time_and_in_order():
    def answer(body):
        assert len(body["input"]) <= 100
        data = [{"index": number, "embedding": [float(text)]} for number, text in enumerate(body["input"])]
        return httpx2.Response(200, json={"data": data[::-1]})

    assert OpenAIEmbedder("e", client=client(answer)).embed(list(map(str, range(250)))) == [[n] for n in range(250)]


def test_only_the_newest_cache_marks_go_to_anthropic_and_the_messages_keep_theirs():
    marked = [user([{"type": "text", "text": str(n), "cache_control": {"type": "ephemeral"}}]) for n in range(6)]
    (sent,) = to_anthropic(marked)["messages"]
    assert [block["text"] for block in sent["content"] if "cache_control" in block] == ["3", "4", "5"]
    assert json.dumps(marked).count("cache_control") == 6


def test_a_spoken_reply_is_history_and_is_recalled_by_its_transcript(ada, chat):
    audio = {"id": "audio_1", "data": "aGk=", "expires_at": 1, "transcript": "Water the fern on Mondays."}
    chat.append([user("When?"), assistant(None, audio=audio)])
    assert chat.preview("Thanks").messages[-2] == assistant("Water the fern on Mondays.")
    assert ada.recall("fern")[0].text == "Water the fern on Mondays."


@pytest.mark.parametrize(("code", "retry"), [("rate_limit_exceeded", "true"), ("insufficient_quota", "false")])
def test_a_providers_rate_limit_reaches_its_client(tmp_path, code, retry):
    refusal = {"json": {"error": {"message": "No.", "code": code}}, "headers": {"retry-after": "45"}}
    keeper = Keeper(tmp_path / "a.db", **model(lambda _: httpx2.Response(429, **refusal)))
    with TestClient(create_app(keeper, api_key="k"), headers={"Authorization": "Bearer k"}) as http:
        refused = http.post("/v1/chat/completions", json={"model": "any", "messages": [user("Hi")]})
        native = http.post("/v1/users/ada/conversations/c/turns", json={"content": "Hi"})
    assert (refused.status_code, refused.json()["error"]["code"]) == (429, code)
    assert [(each.headers["retry-after"], each.headers["x-should-retry"]) for each in (refused, native)] == [
        ("45", retry)
    ] * 2
