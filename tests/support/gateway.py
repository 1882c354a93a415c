"""The server in this process, before one model of each protocol, and a chat through each protocol's own SDK."""

import json
import socket
import threading
from typing import ClassVar, NamedTuple

import anthropic
import openai
import pytest
import uvicorn

from tests.support.basics import wait_until
from tests.support.serving import KEY
from tests.support.upstream import PROTOCOLS
from turnkeeper import Keeper
from turnkeeper.server import create_app

BOTH_DATABASES = pytest.mark.parametrize("running", ["sqlite", "postgres"], indirect=True)
EACH_CLIENT = pytest.mark.parametrize("client", PROTOCOLS)
EACH_PROVIDER = pytest.mark.parametrize("provider", PROTOCOLS)
BOTH_WAYS = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
SCHEMA = {"type": "object", "properties": {"location": {"type": "string"}}}


class Gateway:
    """Its models are called `chat-model`, `responses-model` and `messages-model`."""

    def __init__(self, database, upstream, **settings):
        own, *others = map(upstream.model, PROTOCOLS)
        self.upstream, self.database = upstream, database
        self.keeper = Keeper(database, **{"model": own, "models": others, "memory_model": False, **settings})

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self._server = uvicorn.Server(uvicorn.Config(create_app(self.keeper, api_key=KEY), log_config=None))
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        wait_until(lambda: self._server.started)
        self._openai = openai.OpenAI(base_url=f"{self.url}/v1", api_key=KEY, max_retries=0)
        self._anthropic = anthropic.Anthropic(base_url=self.url, api_key=KEY, max_retries=0)
        return self

    def __exit__(self, *_):
        self._openai.close()
        self._anthropic.close()
        self._server.should_exit = True
        self._thread.join(30)

    def openai(self, key=KEY, **headers):
        return self._openai.with_options(api_key=key, default_headers=_headers(headers))

    def anthropic(self, key=KEY, **headers):
        return self._anthropic.with_options(api_key=key, default_headers=_headers(headers))

    def chat(self, client, provider, user, stream=False, key=KEY, **headers):
        sdk = self.anthropic(key, **headers) if client == "messages" else self.openai(key, **headers)
        return _CHATS[client](sdk, f"{provider}-model" if provider in PROTOCOLS else provider, user, stream)

    def stored(self, user):
        """The texts of each conversation, newest conversation first."""
        return [[message.text for message in chat.messages()] for chat in self.keeper.user(user).conversations()]


class Said(NamedTuple):
    text: str
    thought: str
    calls: list
    """(id, name, arguments as text)"""
    model: str
    reasoning_tokens: int


class _Chat:
    """Sends its whole transcript each time, and names the user in the body."""

    def __init__(self, sdk, model, user, stream):
        self.sdk, self.model, self.user, self.stream, self.history = sdk, model, user, stream, []

    def say(self, content, **options):
        return self.send([{"role": "user", "content": content}], **options)

    def answer(self, calls, **options):
        return self.send(self._results([identity for identity, *_ in calls]), **options)

    def send(self, new, *, tools=False, think=False, **options):
        options = (
            (self.TOOLS if tools is True else {"tools": tools} if tools else {})
            | (self.THINK if think else {})
            | options
        )
        reply, said = self._ask([*self.history, *new], {"model": self.model} | options)
        self.history += [*new, *reply]
        return said


class _Completions(_Chat):
    TOOLS: ClassVar = {"tools": [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}]}
    THINK: ClassVar = {"reasoning_effort": "low"}

    def _results(self, ids):
        return [{"role": "tool", "tool_call_id": each, "content": "Sunny"} for each in ids]

    def _ask(self, messages, options):
        options |= {"messages": messages, "user": self.user or openai.omit}
        if self.stream:
            with self.sdk.chat.completions.stream(stream_options={"include_usage": True}, **options) as events:
                self.last = events.get_final_completion()
        else:
            self.last = self.sdk.chat.completions.create(**options)
        message, tokens = self.last.choices[0].message, self.last.usage.completion_tokens_details.reasoning_tokens
        calls = [(call.id, call.function.name, call.function.arguments) for call in message.tool_calls or ()]
        said = Said(message.content or "", getattr(message, "reasoning_content", ""), calls, self.last.model, tokens)
        return [message.model_dump(exclude_none=True)], said


class _Responses(_Chat):
    TOOLS: ClassVar = {"tools": [{"type": "function", "name": "weather", "parameters": SCHEMA}]}
    THINK: ClassVar = {"reasoning": {"effort": "low", "summary": "auto"}}

    def _results(self, ids):
        return [{"type": "function_call_output", "call_id": each, "output": "Sunny"} for each in ids]

    def _ask(self, items, options):
        options |= {"input": items, "user": self.user or openai.omit}
        if self.stream:
            with self.sdk.responses.stream(**options) as events:
                self.events = list(events)
                self.last = self.events[-1].response
            for kind, whole in (("output_text", self.last.output_text), ("function_call_arguments", None)):
                whole = "".join(getattr(item, "arguments", "") for item in self.last.output) if whole is None else whole
                assert "".join(each.delta for each in self.events if each.type == f"response.{kind}.delta") == whole
            done = [each.item.id for each in self.events if each.type == "response.output_item.done"]
            assert done == [item.id for item in self.last.output]
        else:
            self.last = self.sdk.responses.create(**options)
        output, tokens = self.last.output, self.last.usage.output_tokens_details.reasoning_tokens
        thought = "".join(part.text for item in output if item.type == "reasoning" for part in item.summary)
        calls = [(item.call_id, item.name, item.arguments) for item in output if item.type == "function_call"]
        said = Said(self.last.output_text, thought, calls, self.last.model, tokens)
        return [item.model_dump(exclude_none=True, warnings=False) for item in output], said


class _Messages(_Chat):
    TOOLS: ClassVar = {"tools": [{"name": "weather", "input_schema": SCHEMA}]}
    THINK: ClassVar = {"thinking": {"type": "enabled", "budget_tokens": 1024}}

    def _results(self, ids):
        results = [{"type": "tool_result", "tool_use_id": each, "content": "Sunny"} for each in ids]
        return [{"role": "user", "content": results}]

    def _ask(self, messages, options):
        options = {"max_tokens": 2000, "messages": messages, "metadata": {"user_id": self.user}} | options
        if self.stream:
            with self.sdk.messages.stream(**options) as events:
                self.events = list(events)
                self.last = events.get_final_message()
            steps = [each.type for each in self.events if each.type in ("content_block_start", "content_block_stop")]
            assert steps == ["content_block_start", "content_block_stop"] * len(self.last.content)
        else:
            self.last = self.sdk.messages.create(**options)
        blocks = self.last.content
        text, thought = ("".join(getattr(b, kind) for b in blocks if b.type == kind) for kind in ("text", "thinking"))
        calls = [(block.id, block.name, json.dumps(block.input)) for block in blocks if block.type == "tool_use"]
        said = Said(text, thought, calls, self.last.model, self.last.usage.output_tokens_details.thinking_tokens)
        return [{"role": "assistant", "content": blocks}], said


_CHATS = {"chat": _Completions, "responses": _Responses, "messages": _Messages}


def _headers(given):
    return {name.replace("_", "-"): value for name, value in given.items()}
