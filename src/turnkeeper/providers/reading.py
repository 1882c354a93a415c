"""Reads the messages, replies and usage that callers and SDKs give, in any protocol."""

from collections.abc import Mapping
from dataclasses import replace

from turnkeeper.domain.errors import InvalidInput, ModelError, ModelUnavailable, PromptTooLong
from turnkeeper.domain.fields import only, without
from turnkeeper.domain.inputs import check_count, check_json
from turnkeeper.domain.messages import Json
from turnkeeper.domain.records import Usage
from turnkeeper.protocols.anthropic.messages import from_anthropic
from turnkeeper.protocols.anthropic.parameters import MESSAGES
from turnkeeper.protocols.chat.messages import CHAT
from turnkeeper.protocols.protocol import shaped
from turnkeeper.protocols.responses.items import as_messages
from turnkeeper.protocols.responses.parameters import RESPONSES
from turnkeeper.providers.model import Completion

_TOO_LONG = "length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded", "pause_turn"
_CUT_OFF = {**dict.fromkeys(_TOO_LONG, "length"), **dict.fromkeys(("content_filter", "refusal"), "content_filter")}
# With these, the provider says that it failed partway. They come with HTTP 200 and the text so far.
_BROKEN_OFF = "error", "abort", "insufficient_system_resource", "schema_enforcement_failed"
_PASSING = None, "server_error", "rate_limit_exceeded", "vector_store_timeout"
# Fields of an answer that the gateway writes itself. The instructions and tools of a response repeat our own prompt.
_OURS = "id", "object", "type", "role", "created", "created_at", "model", "choices", "content", "output", "output_text"
_REPEATED = "instructions", "tools", "store", "previous_response_id", "conversation"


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
    """A reply as callers and SDKs give it: a string, a message, or a whole answer in any of the three protocols."""
    data, details = check_json(answer, "reply"), dict[str, object]()
    match data:
        case str():
            return Completion({"role": "assistant", "content": data})
        case {"choices": [{"message": dict(message), **choice}, *_]}:
            ending = "error" if choice.get("error") else choice.get("finish_reason")
            details = {CHAT.name: without(data, *_OURS), **only(data["choices"][0], "logprobs")}
        case {"object": "response", "output": list()}:
            with shaped("response"):
                message, ending, logprobs = _read_response(data)
            details = {RESPONSES.name: without(data, *_OURS, *_REPEATED), **logprobs}
        case {"error": {"code": 408 | 429 | 500 | 502 | 503 | 504}}:
            message, ending = {}, "error"
        case {"role": "assistant"} | {"content": _} | {"tool_calls": _}:
            message, ending = without(data, "usage"), data.get("stop_reason")
            details = {MESSAGES.name: without(data, *_OURS)} if data.get("type") == "message" else {}
        case _:
            raise InvalidInput("A reply must be a string, an assistant message or a provider's response.")
    if ending in _BROKEN_OFF:
        raise ModelUnavailable(f"The provider broke off its reply, and gave the reason {ending!r}. Retry the turn.")
    if message.setdefault("role", "assistant") != "assistant":
        raise InvalidInput("The role of a reply must be 'assistant'.")
    model = data.get("model") if details and isinstance(data.get("model"), str) else None
    usage, cut_off = read_usage(data.get("usage")), _CUT_OFF.get(str(ending))
    if cut_off or model:
        usage = replace(usage or Usage(), cut_off=cut_off, model=model)
    return Completion(from_anthropic(message)[0], usage, details)


def _read_response(response: Json) -> tuple[Json, object, Json]:
    """The message, why it ended early, and its `logprobs`."""
    status, code = response.get("status") or "completed", (response.get("error") or {}).get("code")
    if status == "failed" and code not in _PASSING:
        error = PromptTooLong if code == "context_length_exceeded" else ModelError
        raise error(f"The provider failed the response, and gave the code {code!r}.")
    reason = (response.get("incomplete_details") or {}).get("reason")
    ending = None if status == "completed" else reason if reason in _CUT_OFF else "error"
    said = (part for item in response["output"] if item["type"] == "message" for part in item["content"])
    tokens = [token for part in said for token in part.get("logprobs") or ()]
    replies = (each for each in as_messages(response["output"]) if each["role"] == "assistant")
    return next(replies, {"content": ""}), ending, {"logprobs": {"content": tokens, "refusal": None}} if tokens else {}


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
    written = data.get("completion_tokens_details") or data.get("output_tokens_details") or {}
    if not isinstance(details, dict) or not isinstance(written, dict):
        raise InvalidInput("The details of the usage must be objects.")
    found = Usage(
        # Anthropic's input_tokens leaves out what was read from or written to its cache.
        total(data, "prompt_tokens")
        or total(data, "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
        total(data, "completion_tokens") or total(data, "output_tokens"),
        total(details, "cached_tokens") or total(data, "cached_tokens", "cache_read_input_tokens"),
        reasoning_tokens=total(written, "reasoning_tokens", "thinking_tokens") or total(data, "reasoning_tokens"),
    )
    return found if found != Usage() else None
