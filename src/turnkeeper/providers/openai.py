"""The client for OpenAI, and for any server that speaks its Chat Completions protocol."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from turnkeeper.domain.errors import ModelError, ModelUnavailable, NotConfigured
from turnkeeper.domain.messages import INSTRUCTION_ROLES, Json
from turnkeeper.providers import transport
from turnkeeper.providers.failures import translated
from turnkeeper.providers.model import Completion, Connection, Listener, Model, read_completion

if TYPE_CHECKING:
    import openai

_NOT_IN_NAMES = re.compile(r"[\s<|\\/>]")
# How the chat templates of Gemma, Mistral and Qwen refuse two user messages in a row or a late system one.
_STRICT_TEMPLATE = re.compile(r"must alternate|system message must be at the beginning", re.IGNORECASE)
# Stream fields that are repeated or sent once. All other strings arrive in fragments.
_WHOLE = ("role", "id", "type", "name")


class OpenAIModel(Model):
    """`OpenAIModel("NAME")` is `"openai:NAME"`. Pass a `client` to set its URL, key, retries or timeout."""

    def __init__(self, name: str, *, client: openai.OpenAI | None = None) -> None:
        self.name = f"openai:{name}"
        self._model = name
        self._given = client
        self._alternating = False

    def generate(
        self, messages: list[Json], tools: Sequence[Json], options: Mapping[str, Any], listener: Listener | None
    ) -> Completion:
        alternating = self._alternating
        try:
            return self._request(_alternating(messages) if alternating else messages, tools, options, listener)
        except ModelError as error:
            if alternating or not _STRICT_TEMPLATE.search(str(error.__cause__)):
                raise
        self._alternating = True
        return self.generate(messages, tools, options, listener)

    def structured(self, schema: Json) -> Json:
        return {
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "answer", "strict": True, "schema": schema},
            }
        }

    @cached_property
    def _own_client(self) -> openai.OpenAI:
        return client_from_environment(self.timeout)

    def _request(
        self, messages: list[Json], tools: Sequence[Json], options: Mapping[str, Any], listener: Listener | None
    ) -> Completion:
        import openai

        rest = dict(options)
        sdk_options: Any = {"headers": rest.pop("extra_headers", {}), "params": rest.pop("extra_query", {})}
        sdk_options["security"] = {"bearer_auth": True}  # As the SDK does for this route: never send an admin key.
        if "timeout" in rest:
            sdk_options["timeout"] = rest.pop("timeout")
        body: Json = {"model": self._model, "stream_options": {"include_usage": True} if listener else None}
        body |= {**rest.pop("extra_body", {}), **rest}
        body |= {"messages": [_named(m) for m in messages], "tools": tools or None, "stream": bool(listener) or None}
        body = {field: value for field, value in body.items() if value is not None}
        # Plain dicts in and out keep unknown fields, and skip the SDK's slow walk over every message.
        client: Any = self._given or self._own_client
        with translated(openai, self.name, client.base_url, messages):
            answer = client.post(
                "/chat/completions",
                body=body,
                options=sdk_options,
                cast_to=object,
                stream=bool(listener),
                stream_cls=openai.Stream[object],
            )
            if listener is None:
                return read_completion(answer if isinstance(answer, dict) else None)
            with answer:
                listener.attach(Connection(answer.response))
                try:
                    return self._gather(answer, listener)
                finally:
                    listener.attach(None)

    def _gather(self, chunks: Iterable[Json], listener: Listener) -> Completion:
        message: Json = {"role": "assistant", "content": None}
        calls: list[tuple[int, Json]] = []
        latest: dict[int | None, Json] = {}
        usage = finished = None
        for chunk in chunks:
            usage = chunk.get("usage") or usage
            for choice in chunk.get("choices") or ():
                if choice.get("index"):
                    continue
                delta = choice.get("delta") or {}
                for fragment in delta.pop("tool_calls", None) or ():
                    # Gemini's endpoints send whole calls with no index, or all with the same one.
                    call = latest.get(index := fragment.pop("index", None))
                    given = fragment.get("id")
                    if call is None or (given and (index is None or call.get("id") not in (None, given))):
                        call = latest[index] = {"type": "function", "function": {"arguments": ""}}
                        calls.append((index or 0, call))
                    _merge(call, fragment)
                _merge(message, delta)
                listener.emit(text if isinstance(text := delta.get("content") or delta.get("refusal"), str) else "")
                finished = finished or choice.get("finish_reason")
        if not finished:
            raise ModelUnavailable(f"The model {self.name} ended its stream before its reply. Retry the turn.")
        if calls:
            message["tool_calls"] = [call for _, call in sorted(calls, key=itemgetter(0))]
        return read_completion({"choices": [{"message": message, "finish_reason": finished}], "usage": usage})


def client_from_environment(timeout: float | None) -> openai.OpenAI:
    import openai

    key = os.environ.get("OPENAI_API_KEY")
    if not (key or os.environ.get("OPENAI_BASE_URL")):
        raise NotConfigured("Set OPENAI_API_KEY, or set OPENAI_BASE_URL to a compatible server.")
    # The SDK insists on a key, which local servers do not have.
    return openai.OpenAI(api_key=key or "none", **transport.settings(openai, timeout))


def _merge(whole: Json, delta: Json) -> None:
    for field, value in delta.items():
        held = whole.get(field)
        if isinstance(value, dict) and isinstance(held, dict):
            _merge(held, value)
        elif isinstance(value, str | list) and type(held) is type(value) and field not in _WHOLE:
            whole[field] += value
        elif value is not None and not (held and value == ""):
            whole[field] = value


def _named(message: Json) -> Json:
    if "name" not in message:
        return message
    return {**message, "name": _NOT_IN_NAMES.sub("_", message["name"])[:64] or "_"}


def _alternating(messages: list[Json]) -> list[Json]:
    """The same prompt with one system message at most, and then the user and the assistant in turn."""
    merged: list[Json] = []
    for message in messages:
        last = merged[-1]["role"] if merged else "system"
        role = message["role"]
        if role in INSTRUCTION_ROLES:
            role = "system" if last == "system" else "user"
        if role == "assistant" and last == "system":
            merged.append({"role": "user", "content": "[Please begin.]"})
        if merged and merged[-1]["role"] == role != "tool":
            message = {**message, "content": _concatenated(merged.pop()["content"], message["content"])}
        merged.append({**message, "role": role})
    return merged


def _concatenated(*contents: str | list[Json] | None) -> str | list[Json]:
    texts = [content for content in contents if isinstance(content, str)]
    if not any(isinstance(content, list) for content in contents):
        return "\n\n".join(texts)
    lists = ([{"type": "text", "text": c}] if isinstance(c, str) else c or [] for c in contents)
    return [part for parts in lists for part in parts]
