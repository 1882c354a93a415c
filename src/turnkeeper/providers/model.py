"""The interface of a chat model, and readers for the messages, replies and usage that callers and SDKs give."""

import socket
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

from turnkeeper.domain.errors import InvalidInput, ModelUnavailable
from turnkeeper.domain.inputs import check_count, check_json
from turnkeeper.domain.messages import Json
from turnkeeper.domain.records import Usage
from turnkeeper.providers.anthropic_format import from_anthropic

_CUT_OFF = {
    **dict.fromkeys(("length", "max_tokens", "model_length", "model_context_window_exceeded", "pause_turn"), "length"),
    **dict.fromkeys(("content_filter", "refusal"), "content_filter"),
}
# With these, the provider says that it failed partway. They come with HTTP 200 and the text so far.
_BROKEN_OFF = "error", "abort", "insufficient_system_resource", "schema_enforcement_failed"


class Completion(NamedTuple):
    message: Json
    usage: Usage | None = None


class Listener(Protocol):
    """Receives a reply as it is written."""

    length: int
    """Characters emitted so far."""

    def emit(self, text: str) -> None:
        """Take the next piece of text, or "" as a sign of life. Raises once the reply is no longer wanted."""

    def attach(self, connection: Connection | None) -> None:
        """Keep the provider's connection, to interrupt it if the reply is no longer wanted. None releases it."""


class Connection:
    """The socket under an SDK's streaming response."""

    def __init__(self, response: Any) -> None:
        # An HTTP/2 socket is shared with other requests, and a mock transport has none.
        stream = response.extensions.get("network_stream") if response.http_version == "HTTP/1.1" else None
        self._socket = stream.get_extra_info("socket") if stream else None

    def interrupt(self) -> None:
        """Unlike closing the response, this wakes a thread that is waiting on a silent provider."""
        if self._socket is not None:
            with suppress(OSError):  # The peer closed it first.
                self._socket.shutdown(socket.SHUT_RDWR)


class Client(ABC):
    name: str

    def forget_connections(self) -> Any:
        """Drop the SDK client that a subclass made for itself, if any. The next call makes another."""
        return vars(self).pop("_own_client", None)

    def close(self) -> None:
        if client := self.forget_connections():
            client.close()


class Model(Client):
    timeout: float | None = None
    """Seconds for which it may be silent."""
    _given: Any = None
    """An SDK client that the application made."""

    def set_timeout(self, seconds: float) -> None:
        """A client that the application made keeps its own timeout."""
        self.timeout = None if self._given else seconds

    @abstractmethod
    def generate(
        self, messages: list[Json], tools: Sequence[Json], options: Mapping[str, Any], listener: Listener | None
    ) -> Completion:
        """One reply. With a `listener`, its text is also emitted as it arrives."""

    def options_for(self, parameters: Json) -> Json:
        """The options that stand for a Chat Completions request's parameters."""
        return parameters

    def structured(self, schema: Json) -> Json:
        """The options that make the reply JSON of this shape, if the provider has any."""
        return {}


def read_messages(content: object) -> list[Json]:
    """A string, a message or several, as plain OpenAI-format dicts. Anthropic's blocks are converted."""
    if isinstance(content, str):
        content = {"role": "user", "content": content}
    if isinstance(content, Mapping) or hasattr(content, "model_dump") or hasattr(content, "raw"):
        content = [content]
    if isinstance(content, bytes) or not hasattr(content, "__iter__"):
        raise InvalidInput(f"Expected a string or a list of messages, not {type(content).__name__}.")
    messages = []
    for number, given in enumerate(content, 1):
        if hasattr(given, "raw"):
            given = {**given.raw, "id": given.id, "at": given.at}
        message = check_json(given, f"message {number}")
        if not isinstance(message, dict):
            raise InvalidInput(f"Message {number} must be a dict with a 'role' and 'content'.")
        messages += from_anthropic(message)
    return messages


def read_completion(answer: object) -> Completion:
    """A reply as callers and SDKs give it: a string, a message, or a whole OpenAI or Anthropic response."""
    data = check_json(answer, "reply")
    match data:
        case str():
            return Completion({"role": "assistant", "content": data})
        case {"choices": [{"message": dict(message), **choice}, *_]}:
            ending = "error" if choice.get("error") else choice.get("finish_reason")
        case {"error": {"code": 408 | 429 | 500 | 502 | 503 | 504}}:
            message, ending = {}, "error"
        case {"role": "assistant"} | {"content": _} | {"tool_calls": _}:
            message = {field: value for field, value in data.items() if field != "usage"}
            ending = data.get("stop_reason")
        case _:
            raise InvalidInput("A reply must be a string, an assistant message or a provider's response.")
    if ending in _BROKEN_OFF:
        raise ModelUnavailable(f"The provider broke off its reply, and gave the reason {ending!r}. Retry the turn.")
    if message.setdefault("role", "assistant") != "assistant":
        raise InvalidInput("The role of a reply must be 'assistant'.")
    usage = read_usage(data.get("usage"))
    if cut_off := _CUT_OFF.get(str(ending)):
        usage = replace(usage or Usage(), cut_off=cut_off)
    return Completion(from_anthropic(message)[0], usage)


def read_usage(usage: object) -> Usage | None:
    """Token counts in our, OpenAI's or Anthropic's form."""
    if usage is None or isinstance(usage, Usage):
        return usage
    data = check_json(usage, "usage")
    if not isinstance(data, dict):
        raise InvalidInput("The usage must be a Usage, or a provider's usage record.")

    def total(source: Json, *fields: str) -> int:
        return sum(check_count(source.get(field) or 0, f"usage's {field}", 0) for field in fields)

    details = data.get("prompt_tokens_details") or data.get("input_tokens_details") or {}
    found = Usage(
        # Anthropic's input_tokens leaves out what was read from or written to its cache.
        total(data, "prompt_tokens")
        or total(data, "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
        total(data, "completion_tokens") or total(data, "output_tokens"),
        total(details, "cached_tokens") or total(data, "cached_tokens", "cache_read_input_tokens"),
    )
    return found if found != Usage() else None
