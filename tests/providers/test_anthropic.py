"""The real Anthropic SDK against a loopback server that holds requests to the Messages API's rules."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anthropic
import pytest

from tests.support.basics import assistant, calls, exchanges, result, texts, user
from tests.support.providers import BOTH_WAYS, IMAGE, TOOLS, garden
from turnkeeper import ModelUnavailable, Usage

THINKING = {"type": "thinking", "thinking": "I should look.", "signature": "c2ln"}
TOOL_USE = {"type": "tool_use", "id": "toolu_1", "name": "look_up", "input": {"plant": "고사리"}}
USAGE = {"input_tokens": 3, "cache_read_input_tokens": 40, "cache_creation_input_tokens": 7, "output_tokens": 5}


def text(words):
    return {"type": "text", "text": words}


def problem(request, window):
    messages, seen, expected = request["messages"], set(), []
    if len(json.dumps(messages)) > window:
        return "prompt is too long: 9000 tokens > 4000 maximum"
    if [message["role"] for message in messages] != ["user", "assistant"] * (len(messages) // 2) + ["user"]:
        return "roles"
    for message in messages:
        blocks = message["content"]
        if not blocks or any(block["type"] == "text" and not block["text"].strip() for block in blocks):
            return "text content blocks must be non-empty"
        if sorted(block.get("tool_use_id", "") for block in blocks[: len(expected)]) != sorted(expected):
            return "tool_result blocks must come first"
        expected = [block["id"] for block in blocks if block["type"] == "tool_use"]
        if seen.intersection(expected) or not all(re.fullmatch(r"[\w-]+", id) for id in expected):
            return "tool_use ids must be unique and match the pattern"
        seen.update(expected)
    return None


def events(message):
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        empty, deltas = {
            "text": lambda b: (
                {"text": ""},
                [{"type": "text_delta", "text": part} for part in b["text"].partition(" ")],
            ),
            "tool_use": lambda b: (
                {"input": {}},
                [{"type": "input_json_delta", "partial_json": json.dumps(b["input"])}],
            ),
            "thinking": lambda b: ({"signature": ""}, [{"type": "signature_delta", "signature": b["signature"]}]),
        }[block["type"]](block)
        yield {"type": "content_block_start", "index": index, "content_block": {**block, **empty}}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 5}}
    yield {"type": "message_stop"}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        server.requests.append(request := json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        status, kind = 200, "application/json"
        if refusal := problem(request, server.window):
            status, body = 400, json.dumps({"type": "error", "error": {"type": "invalid", "message": refusal}})
        else:
            content = server.replies.pop(0) if server.replies else [text("All done.")]
            message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": content}
            body = json.dumps(message := {**message, "stop_reason": "end_turn", "usage": USAGE})
            if request.get("stream"):
                lines = [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events(message)]
                kind, body = "text/event-stream", "".join(lines[: server.cut])
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.replies, server.window, server.cut = [], [], 10**6, None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("ANTHROPIC_API_KEY", "mock")
        yield server
        server.shutdown()


@pytest.fixture
def claude(server, open_keeper):
    return garden(open_keeper(model="anthropic:m", system="Be brief."))


@BOTH_WAYS
def test_a_tool_loop_with_thinking_images_and_recall(server, claude, ada, send):
    ada.conversation("old").append([user("My plant is on the sill.")])
    server.replies = [[THINKING, text("Let me see."), TOOL_USE]]
    first = send(claude, [user([text("Which plant?"), IMAGE])], tools=TOOLS, options={"temperature": 0})
    second = send(claude, [result("A fern", "toolu_1")], tools=TOOLS)
    send(claude, "Thanks")

    opening, looped, later = server.requests
    assert (opening["system"], opening["temperature"]) == ("Be brief.", 0)
    assert opening["tools"] == [{"name": "look_up", "input_schema": {"type": "object"}}]
    assert opening["messages"][0]["content"][2]["source"] == {
        "type": "base64",
        "media_type": "image/png",
        "data": "aGk=",
    }
    assert looped["messages"][:2] == [opening["messages"][0], assistant([THINKING, text("Let me see."), TOOL_USE])]
    assert later["messages"][1] == assistant([text("Let me see."), TOOL_USE])
    assert json.loads(first.tool_calls[0]["function"]["arguments"]) == TOOL_USE["input"]
    assert (second.message, second.usage) == (assistant("All done."), Usage(50, 5, 40))


def test_history_from_another_provider_is_made_acceptable(claude):
    broken = calls("functions.look_up:0")
    broken["tool_calls"][0]["function"]["arguments"] = '{"cut off'
    step = [broken, result("", "functions.look_up:0")]
    claude.append([assistant("Welcome"), user("Go"), *step, *step, calls("unanswered"), user("Skip"), assistant("\n")])
    assert [claude.send("Next").text, claude.send(None).text] == ["All done."] * 2


def test_your_own_anthropic_loop_runs_in_a_turn(server, chat):
    server.replies = [[THINKING, TOOL_USE]]
    client = anthropic.Anthropic()
    with chat.turn("Go", tools=TOOLS) as turn:
        step = client.messages.create(model="m", max_tokens=9, **turn.anthropic)
        turn.add([step, user([{"type": "tool_result", "tool_use_id": "toolu_1", "content": "42"}])])
        reply = turn.commit(client.messages.create(model="m", max_tokens=9, **turn.anthropic))
    assert server.requests[1]["messages"][1] == assistant([THINKING, TOOL_USE])
    assert (texts(chat), reply.usage) == (["Go", "", "42", "All done."], Usage(50, 5, 40))


def test_a_prompt_that_is_too_long_is_compiled_again(server, claude):
    server.window = 15_000
    claude.append(exchanges(300))
    assert claude.send("Next").plan.requested_budget == 8000


@pytest.mark.parametrize("cut", [0, 3])
def test_a_stream_that_ends_early_is_no_reply(server, claude, cut):
    server.cut = cut
    with pytest.raises(ModelUnavailable):
        list(claude.stream("Go"))
    assert texts(claude) == ["Go"]
