"""An OpenAI-compatible server on loopback that refuses what real providers refuse."""

import json
import select
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from turnkeeper.context.entries import message_tokens
from turnkeeper.context.tokens import CountTokens, estimate_tokens
from turnkeeper.domain.messages import Json, calls_of, text_of
from turnkeeper.providers.openai import OpenAIModel
from turnkeeper.providers.reading import read_completion
from turnkeeper.testing.rules import prompt_problems
from turnkeeper.testing.scripted import ScriptedModel, in_words


@dataclass(frozen=True)
class Response:
    """A scripted reply that goes wrong: an HTTP error, or a stream that ends after some of its words."""

    text: str
    status: int = 200
    cut_after: int | None = None
    finish_reason: str | None = None


class MockOpenAIServer:
    """Serves `replies` as a `ScriptedModel` would. Use it in a `with` block, at `url` or through `model()`.

    A prompt over `context_window` tokens is refused or, with `truncate`, cut silently as Ollama does.
    """

    def __init__(
        self,
        *replies: Any,
        otherwise: Any = None,
        context_window: int | None = None,
        truncate: bool = False,
        count_tokens: CountTokens = estimate_tokens,
        delay: float = 0,
        pace: float = 0,
        embedder: Callable[[list[str]], Any] | None = None,
    ) -> None:
        self._embedder = embedder
        self.script = ScriptedModel(*replies, otherwise=otherwise, delay=delay)
        self.requests: list[Json] = []
        """The body of every request, refused ones included."""
        self.disconnected = threading.Event()
        """Set when a client hangs up in the middle of a stream."""
        self._window, self._truncate, self._count, self._pace = context_window, truncate, count_tokens, pace
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.mock = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def model(self, *, max_retries: int = 0) -> OpenAIModel:
        """A model for `Keeper` that reaches this server through the real SDK."""
        import openai

        return OpenAIModel("mock", client=openai.OpenAI(base_url=self.url, api_key="mock", max_retries=max_retries))

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _embed(self, request: Json, handler: _Handler) -> None:
        if self._embedder is None:
            return handler.refuse(404, "This server has no embedding model.")
        if not all(text.strip() for text in request["input"]):
            return handler.refuse(400, "input must not be empty")
        vectors = enumerate(self._embedder(request["input"]))
        data = [{"object": "embedding", "index": index, "embedding": list(vector)} for index, vector in vectors]
        return handler.answer(200, {"object": "list", "model": request["model"], "data": data})

    def _serve(self, request: Json, handler: _Handler) -> None:
        self.requests.append(request)
        problems = prompt_problems(request.get("messages") or [])
        problems += ["model is required"] * (not request.get("model"))
        problems += ["tools must not be an empty array"] * (request.get("tools") == [])
        problems += ["stream_options needs stream"] * ("stream_options" in request and not request.get("stream"))
        if problems:
            return handler.refuse(400, problems[0])
        read = sum(message_tokens(message, self._count) for message in request["messages"])
        if self._window and read > self._window and not self._truncate:
            return handler.refuse(400, f"This model's maximum context length is {self._window} tokens.")

        reply, cut_after, ending = self.script(request["messages"]), None, None
        if isinstance(reply, Response):
            if reply.status != 200:
                return handler.refuse(reply.status, reply.text)
            cut_after, ending, reply = reply.cut_after, reply.finish_reason, reply.text
        message = read_completion(reply).message
        read, written = min(read, self._window or read), self._count(text_of(message))
        usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        head = {"id": f"chatcmpl-{len(self.requests)}", "created": 0, "model": request["model"]}
        end = {"index": 0, "finish_reason": ending or ("tool_calls" if calls_of(message) else "stop")}
        if not request.get("stream"):
            whole = {"object": "chat.completion", "choices": [{**end, "message": message}], "usage": usage}
            return handler.answer(200, head | whole)
        chunks: list[Json] = [{"choices": [{"index": 0, "delta": d, "finish_reason": None}]} for d in _deltas(message)]
        chunks.append({"choices": [{**end, "delta": {}}]})
        if (request.get("stream_options") or {}).get("include_usage"):
            chunks.append({"choices": [], "usage": usage})
        events = [json.dumps({**head, "object": "chat.completion.chunk", **chunk}) for chunk in chunks] + ["[DONE]"]
        if not handler.stream(events if cut_after is None else events[: cut_after + 1], self._pace):
            self.disconnected.set()
        return None


def _deltas(message: Json) -> Iterator[Json]:
    """The calls' arguments come in two halves, interleaved, as parallel calls may."""
    yield {field: value for field, value in message.items() if field not in ("content", "tool_calls")}
    yield from ({"content": word} for word in in_words(text_of(message)))
    calls = [(index, call, call["function"]["arguments"]) for index, call in enumerate(calls_of(message))]
    for index, call, text in calls:
        function = {**call["function"], "arguments": text[: len(text) // 2]}
        yield {"tool_calls": [{**call, "index": index, "function": function}]}
    for index, _, text in calls:
        yield {"tool_calls": [{"index": index, "function": {"arguments": text[len(text) // 2 :]}}]}


class _Server(ThreadingHTTPServer):
    request_queue_size = 256
    mock: MockOpenAIServer


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        mock = self.server.mock
        serve = {"/v1/chat/completions": mock._serve, "/v1/embeddings": mock._embed}.get(self.path.partition("?")[0])
        if serve is None:
            return self.refuse(404, "Unknown path.")
        try:
            serve(json.loads(body), self)
        except Exception as error:
            self.refuse(400 if isinstance(error, json.JSONDecodeError) else 500, f"{type(error).__name__}: {error}")
        return None

    def refuse(self, status: int, message: str) -> None:
        kind = "invalid_request_error" if status < 500 else "server_error"
        self.answer(status, {"error": {"message": message, "type": kind, "param": None, "code": None}})

    def answer(self, status: int, body: Json) -> None:
        encoded = json.dumps(body).encode()
        self._begin(status, {"Content-Type": "application/json", "Content-Length": str(len(encoded))})
        self.wfile.write(encoded)

    def stream(self, events: list[str], pace: float) -> bool:
        """Whether the client stayed to the end."""
        self._begin(200, {"Content-Type": "text/event-stream", "Connection": "close"})
        try:
            for number, event in enumerate(events):
                # The client has nothing more to say, so a readable socket means that it hung up.
                if number > 1 and select.select([self.connection], [], [], pace)[0]:
                    return False
                self.wfile.write(f"data: {event}\n\n".encode())
        except ConnectionError:
            return False
        return True

    def log_message(self, format: str, *args: Any) -> None:
        """Tests need no access log."""

    def _begin(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
