"""A provider on loopback that speaks all three protocols and holds requests to their rules.

It shares no code with Turnkeeper's translations, so that it can judge them. Unless an answer is scripted, it calls the
first tool when the user's last message has "weather" in it, thinks when asked to, and otherwise says a few words.
"""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anthropic
import openai
from anthropic.types.message_create_params import MessageCreateParamsBase
from openai.types.chat.completion_create_params import CompletionCreateParamsBase
from openai.types.responses.response_create_params import ResponseCreateParamsBase

from turnkeeper import AnthropicModel, OpenAIModel, ResponsesModel
from turnkeeper.testing.rules import prompt_problems

PROTOCOLS = "chat", "responses", "messages"
_PATHS = {"/v1/chat/completions": "chat", "/v1/responses": "responses", "/v1/messages": "messages"}
_FIELDS = {
    "chat": {*CompletionCreateParamsBase.__annotations__, "stream"},
    "responses": {*ResponseCreateParamsBase.__annotations__, "stream"},
    "messages": {*MessageCreateParamsBase.__annotations__, "stream", "temperature", "top_p", "top_k"},
}


@dataclass
class Says:
    text: str = ""
    thought: str = ""
    calls: list = field(default_factory=list)
    """(name, arguments as text)"""
    raw: list | None = None
    """Anthropic's blocks or Responses items, in place of the above."""
    extra: dict = field(default_factory=dict)
    """More fields for the answer or, in Chat Completions, for its choice."""
    gate: threading.Event | None = None
    """A stream waits for this before its last events."""


@dataclass
class Refuses:
    status: int
    error: dict
    headers: dict = field(default_factory=dict)


class Upstream(ThreadingHTTPServer):
    def __init__(self, **extensions):
        """By protocol, the parameters that it takes beyond those of the protocol's maker."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.fields = {protocol: {*names, *extensions.get(protocol, ())} for protocol, names in _FIELDS.items()}
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()

    def reset(self):
        self.requests, self.headers, self.script, self.guard = [], [], [], lambda request: None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def model(self, protocol, name=None):
        name = name or f"{protocol}-model"
        if protocol == "messages":
            return AnthropicModel(name, client=anthropic.Anthropic(base_url=self.url, api_key="mock", max_retries=0))
        client = openai.OpenAI(base_url=f"{self.url}/v1", api_key="mock", max_retries=0)
        return (OpenAIModel if protocol == "chat" else ResponsesModel)(name, client=client)

    @property
    def last(self):
        return json.dumps(self.requests[-1], ensure_ascii=False)


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self):
        server, path = self.server, self.path.partition("?")[0]
        server.requests.append(request := json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        server.headers.append(self.headers)
        if path == "/v1/embeddings":
            data = [{"object": "embedding", "index": 0, "embedding": [0.5, 0.25]}]
            return self._send(200, {"object": "list", "model": request["model"], "data": data})
        if path == "/v1/messages/count_tokens":
            return self._send(200, {"input_tokens": 1000})
        protocol = _PATHS[path]
        problem = next(_problems(protocol, request, server.fields[protocol]), None)
        says = Refuses(400, {"message": problem}) if problem else server.guard(request)
        says = says or (server.script.pop(0) if server.script else _default(request, len(server.requests)))
        if isinstance(says, Refuses):
            error = {"type": "invalid_request_error", **says.error}
            return self._send(says.status, {"type": "error", "error": error}, says.headers)
        whole, events = _WRITERS[protocol](says, request, len(server.requests))
        if not request.get("stream"):
            return self._send(200, whole)
        self._begin(200, {"Content-Type": "text/event-stream"})
        for number, event in enumerate(events):
            if says.gate and number == len(events) - 1:
                says.gate.wait(20)
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        return None

    def _send(self, status, body, headers=None):
        self._begin(status, {"Content-Type": "application/json", **(headers or {})})
        self.wfile.write(json.dumps(body).encode())

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


def _default(request, number):
    last = json.dumps((request.get("messages") or request["input"])[-1])
    is_a_result = any(mark in last for mark in ('"tool_result"', '"role": "tool"', '_call_output"'))
    thought = "Let me think." if {"reasoning", "reasoning_effort", "thinking"} & request.keys() else ""
    if request.get("tools") and "weather" in last and not is_a_result:
        tool = request["tools"][0]
        return Says(thought=thought, calls=[(tool.get("function", tool)["name"], '{"location": "Seoul"}')])
    return Says(f"Reply number {number}.", thought)


def _problems(protocol, request, fields):
    yield from (f"Unknown parameter: '{name}'." for name in request.keys() - fields)
    yield from {"chat": _chat_problems, "responses": _responses_problems, "messages": _messages_problems}[protocol](
        request
    )


def _parts(message):
    return message["content"] if isinstance(message.get("content"), list) else []


def _chat_problems(request):
    yield from prompt_problems(request["messages"])
    yield from ("A tool needs its definition." for tool in request.get("tools", ()) if tool["type"] not in tool)
    yield from ["'tool_choice' needs 'tools'."] * ("tool_choice" in request and "tools" not in request)
    for message in request["messages"]:
        known = {"user": ("text", "image_url", "file", "input_audio")}.get(message["role"], ("text", "refusal"))
        yield from (f"Invalid part: {part['type']}." for part in _parts(message) if part["type"] not in known)
        yield from ("A call's id is too long." for call in message.get("tool_calls", ()) if len(call["id"]) > 40)
        yield from (f"Unknown field: {name}." for name in message if name.startswith(("original", "thinking", "turn")))


def _responses_problems(request):
    waiting = {}
    yield from ("A tool needs a name." for tool in request.get("tools", ()) if "function" in tool or "custom" in tool)
    for item in request["input"]:
        kind = item.get("type", "message")
        if kind.endswith("_call_output"):
            yield from ["No call found for this output."] * (waiting.pop(item["call_id"], None) != kind[:-7])
        elif "call_id" in item:
            waiting[item["call_id"]] = kind
        elif kind == "message":
            known = (
                ("output_text", "refusal")
                if item["role"] == "assistant"
                else ("input_text", "input_image", "input_file")
            )
            yield from (f"Invalid part: {part['type']}." for part in _parts(item) if part["type"] not in known)
        yield from ["Item not found."] * (len(item.get("id", "")) > 20 or kind == "item_reference")
    yield from ["No output found for a call."] * bool(waiting)


def _messages_problems(request):
    expected = []
    yield from ["At most 4 cache marks."] * (json.dumps(request).count('"cache_control"') > 4)
    yield from ("A tool needs a schema." for tool in request.get("tools", ()) if "name" not in tool)
    for number, message in enumerate(request["messages"]):
        blocks = message["content"]
        yield from ["Roles must alternate."] * (message["role"] != ("user", "assistant")[number % 2])
        yield from ["Results come first."] * (
            [block.get("tool_use_id") for block in blocks[: len(expected)]] != expected
        )
        expected = [block["id"] for block in blocks if block["type"] == "tool_use"]
        for block in blocks:
            yield from ["Invalid block."] * block["type"].startswith(("input_", "image_", "file"))
            yield from ["Invalid signature."] * (block["type"] == "thinking" and block["signature"] != "c2ln")
            if block["type"] == "document" and block["source"]["type"] == "base64":
                yield from ["Input should be a PDF."] * (block["source"]["media_type"] != "application/pdf")


def _halves(text):
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def _chat(says, request, number):
    calls = [
        {"id": f"call_{number}_{at}", "type": "function", "function": {"name": name, "arguments": arguments}}
        for at, (name, arguments) in enumerate(says.calls)
    ]
    message = {"role": "assistant", "content": says.text or None}
    message |= ({"reasoning_content": says.thought} if says.thought else {}) | ({"tool_calls": calls} if calls else {})
    usage = {"prompt_tokens": 9, "completion_tokens": 7, "completion_tokens_details": {"reasoning_tokens": 3}}
    head = {"id": "c", "created": 1, "model": f"{request['model']}-0101"}
    end = {"index": 0, "finish_reason": "tool_calls" if calls else "stop", **says.extra}
    deltas = [{"role": "assistant"}, *({"reasoning_content": half} for half in _halves(says.thought))]
    deltas += [{"content": half} for half in _halves(says.text)]
    # Parallel calls arrive interleaved.
    halves = [(at, call, _halves(call["function"]["arguments"])) for at, call in enumerate(calls)]
    for at, call, (first, _) in halves:
        deltas.append({"tool_calls": [{**call, "index": at, "function": call["function"] | {"arguments": first}}]})
    deltas += [{"tool_calls": [{"index": at, "function": {"arguments": rest}}]} for at, _, (_, rest) in halves]
    chunks = [head | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks.append(head | {"choices": [end | {"delta": {}}], "usage": usage})
    return head | {"choices": [{"message": message} | end], "usage": usage}, chunks


def _responses(says, request, number):
    thought = {"type": "reasoning", "id": f"rs_{number}", "encrypted_content": "c2VhbGVk"}
    said = {"type": "message", "id": f"msg_{number}", "role": "assistant", "status": "completed"}
    items = says.raw or [
        *[thought | {"summary": [{"type": "summary_text", "text": says.thought}]}] * bool(says.thought),
        *[said | {"content": [{"type": "output_text", "text": says.text, "annotations": []}]}] * bool(says.text),
        *(
            {
                "type": "function_call",
                "id": f"fc_{number}_{at}",
                "call_id": f"call_{number}_{at}",
                "status": "completed",
            }
            | {"name": name, "arguments": arguments}
            for at, (name, arguments) in enumerate(says.calls)
        ),
    ]
    usage = {"input_tokens": 9, "output_tokens": 7, "output_tokens_details": {"reasoning_tokens": 3}}
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": f"{request['model']}-0101", "output": []}
    head["instructions"] = request.get("instructions")
    whole = head | {"status": "completed", "output": items, "usage": usage} | says.extra
    events = [{"type": "response.created", "response": head | {"status": "in_progress"}}]
    for at, item in enumerate(items):
        place, empty = {"item_id": item["id"], "output_index": at}, {"content": [], "summary": [], "arguments": ""}
        begun = item | {name: value for name, value in empty.items() if name in item}
        events.append({"type": "response.output_item.added", "output_index": at, "item": begun})
        for part in item.get("content") or item.get("summary") or ():
            is_text = part["type"] == "output_text"
            kind, name = ("content", "output_text") if is_text else ("reasoning_summary", "reasoning_summary_text")
            inner = place | {"content_index" if is_text else "summary_index": 0}
            events.append({"type": f"response.{kind}_part.added", **inner, "part": part | {"text": ""}})
            events += [{"type": f"response.{name}.delta", **inner, "delta": half} for half in _halves(part["text"])]
            events.append({"type": f"response.{name}.done", **inner, "text": part["text"]})
            events.append({"type": f"response.{kind}_part.done", **inner, "part": part})
        for half in _halves(item.get("arguments", "")):
            events.append({"type": "response.function_call_arguments.delta", **place, "delta": half})
        if item["type"] == "web_search_call":
            events.append({"type": "response.web_search_call.searching", **place})
        events.append({"type": "response.output_item.done", "output_index": at, "item": item})
    events.append({"type": f"response.{whole['status']}", "response": whole})
    return whole, [event | {"sequence_number": at} for at, event in enumerate(events)]


def _messages(says, request, number):
    blocks = says.raw or [
        *[{"type": "thinking", "thinking": says.thought, "signature": "c2ln"}] * bool(says.thought),
        *[{"type": "text", "text": says.text}] * bool(says.text),
        *(
            {"type": "tool_use", "id": f"toolu_{number}_{at}", "name": name, "input": json.loads(arguments)}
            for at, (name, arguments) in enumerate(says.calls)
        ),
    ]
    usage = {"input_tokens": 9, "output_tokens": 7, "output_tokens_details": {"thinking_tokens": 3}}
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": f"{request['model']}-0101", "usage": usage}
    end = {"stop_reason": "tool_use" if says.calls else "end_turn", "stop_sequence": None} | says.extra
    events = [{"type": "message_start", "message": head | {"content": [], "stop_reason": None}}]
    for at, block in enumerate(blocks):
        empty = {"text": "", "thinking": "", "signature": "", "input": {}, "citations": []}
        begun = block | {name: value for name, value in empty.items() if name in block}
        deltas = [{"type": "citations_delta", "citation": each} for each in block.get("citations", ())]
        for name in ("text", "thinking"):
            deltas += [{"type": f"{name}_delta", name: half} for half in _halves(block.get(name, ""))]
        deltas += [{"type": "signature_delta", "signature": "c2ln"}] * ("signature" in block)
        if block.get("input"):
            deltas += [
                {"type": "input_json_delta", "partial_json": half} for half in _halves(json.dumps(block["input"]))
            ]
        events.append({"type": "content_block_start", "index": at, "content_block": begun})
        events += [{"type": "content_block_delta", "index": at, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": at})
    events += [{"type": "message_delta", "delta": end, "usage": usage}, {"type": "message_stop"}]
    return head | end | {"content": blocks}, events


_WRITERS = {"chat": _chat, "responses": _responses, "messages": _messages}
