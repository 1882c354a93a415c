"""The clients for OpenAI's two protocols, and for any server that speaks one."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

from turnkeeper.domain.errors import ModelError, NotConfigured
from turnkeeper.domain.fields import without
from turnkeeper.domain.messages import Json
from turnkeeper.protocols.chat.messages import CHAT, alternating, to_chat
from turnkeeper.protocols.chat.replies import Chunks
from turnkeeper.protocols.protocol import shaped
from turnkeeper.protocols.responses.items import to_input
from turnkeeper.protocols.responses.parameters import RESPONSES, tool_of
from turnkeeper.protocols.responses.replies import Events
from turnkeeper.providers import transport
from turnkeeper.providers.lazy import made_once
from turnkeeper.providers.model import Completion, Listener
from turnkeeper.providers.sdk_model import ProviderModel

if TYPE_CHECKING:
    import openai


def _with_roles_in_turn(body: Json) -> Json:
    return body | {"messages": alternating(body["messages"])}


def _with_the_newer_limit(body: Json) -> Json:
    most = body.get("max_completion_tokens", body.get("max_tokens"))
    return without(body, "max_tokens") | {"max_completion_tokens": most}


def _with_empty_reasoning(body: Json) -> Json:
    messages = body["messages"]
    return body | {"messages": [{"reasoning_content": ""} | m if m["role"] == "assistant" else m for m in messages]}


# How some servers refuse a request, and how it is changed for that model from then on.
_QUIRKS: dict[str, Callable[[Json], Json]] = {
    # The chat templates of Gemma, Mistral and Qwen, for two user messages in a row or a late system one.
    r"must alternate|system message must be at the beginning": _with_roles_in_turn,
    # OpenAI's reasoning models. Many other servers know only `max_tokens`.
    r"use 'max_completion_tokens' instead": _with_the_newer_limit,
    # DeepSeek, for a reply that another model wrote.
    r"reasoning_content.{0,60}must be passed back": _with_empty_reasoning,
}


class ThroughOpenAI(ProviderModel):
    _sdk = "openai"
    # As the SDK does for these routes: never send an admin key.
    _sdk_options: ClassVar = {"security": {"bearer_auth": True}}

    def __init__(self, name: str, *, client: openai.OpenAI | None = None) -> None:
        super().__init__(name, client=client)

    @made_once
    def _own_client(self) -> openai.OpenAI:
        return client_from_environment(self.timeout)


class OpenAIModel(ThroughOpenAI):
    """`OpenAIModel("NAME")` is `"openai:NAME"`. Pass a `client` to set its URL, key, retries or timeout."""

    provider, protocol = "openai", CHAT
    _quirks: tuple[str, ...] = ()

    def generate(
        self, messages: list[Json], tools: Sequence[Json], options: Mapping[str, Any], listener: Listener | None
    ) -> Completion:
        body: Json = {"stream_options": {"include_usage": True} if listener else None, **options}
        body |= {"messages": to_chat(messages), "tools": tools or None}
        for quirk in (known := self._quirks):
            body = _QUIRKS[quirk](body)
        try:
            return self._reply("/chat/completions", body, messages, listener, Chunks())
        except ModelError as error:
            new = [each for each in _QUIRKS if each not in known and re.search(each, str(error.__cause__), re.I)]
            if not new or (listener and listener.has_begun):
                raise
        self._quirks = (*known, *new)
        return self.generate(messages, tools, options, listener)

    def sibling(self, name: str) -> Self:
        other = super().sibling(name)
        other._quirks = ()
        return other

    def structured(self, schema: Json) -> Json:
        shape = {"name": "answer", "strict": True, "schema": schema}
        return {"response_format": {"type": "json_schema", "json_schema": shape}}


class ResponsesModel(ThroughOpenAI):
    """`ResponsesModel("NAME")` is `"responses:NAME"`, a model behind OpenAI's Responses API.

    Each request holds the whole prompt, so the provider is asked to store nothing.
    """

    provider, protocol = "responses", RESPONSES

    def generate(
        self, messages: list[Json], tools: Sequence[Json], options: Mapping[str, Any], listener: Listener | None
    ) -> Completion:
        with shaped("request"):
            body = {"store": False, **options, "input": to_input(messages), "tools": list(map(tool_of, tools)) or None}
        match body["input"]:
            case [{"role": "system", "content": str(system)}, *rest] if rest and "instructions" not in body:
                body |= {"instructions": system, "input": rest}
        return self._reply("/responses", body, messages, listener, Events())

    def structured(self, schema: Json) -> Json:
        return {"text": {"format": {"type": "json_schema", "name": "answer", "strict": True, "schema": schema}}}


def client_from_environment(timeout: float | None) -> openai.OpenAI:
    import openai

    key = os.environ.get("OPENAI_API_KEY")
    if not (key or os.environ.get("OPENAI_BASE_URL")):
        raise NotConfigured("Set OPENAI_API_KEY, or set OPENAI_BASE_URL to a compatible server.")
    # The SDK insists on a key, which local servers do not have.
    return openai.OpenAI(api_key=key or "none", **transport.settings(openai, timeout))
