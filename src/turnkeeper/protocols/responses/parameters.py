"""Converts a request's parameters between the terms of the Responses API and those of Chat Completions."""

from turnkeeper.domain.fields import only, without
from turnkeeper.domain.messages import ORIGINAL_ITEMS, Json
from turnkeeper.protocols.protocol import Protocol, refuse, refuse_any
from turnkeeper.protocols.responses.items import part_of

_RESPONSES, _CHAT = "speaks Responses", "speaks Chat Completions"
_LOGPROBS = "message.output_text.logprobs"
# These steer a provider's caching, billing or own tools, and a request means the same without them.
_HINTS = (
    *("include", "truncation", "metadata", "max_tool_calls", "stream_options", "context_management"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "safety_identifier", "client_metadata"),
)
_CHATS_HINTS = "frequency_penalty", "presence_penalty", "seed", "logit_bias", "prediction", "modalities"


def tool_of(tool: Json) -> Json:
    """A tool that is not in the Chat Completions form is taken to be in that of the Responses API."""
    match tool:
        case {"function": dict(function)}:
            # The two protocols differ in whether a function is strict by default.
            return {"type": "function", "strict": False, "parameters": {"type": "object", "properties": {}}, **function}
        case {"custom": {"format": {"grammar": dict(grammar)}} as custom}:
            return {"type": "custom", **custom, "format": {"type": "grammar", **grammar}}
        case {"custom": dict(custom)}:
            return {"type": "custom", **custom}
    return tool


def _to_chat(given: Json) -> Json:
    refuse_any(given, ("prompt",), _RESPONSES)
    found = without(given, *_HINTS, "max_output_tokens", "text", "reasoning", "top_logprobs", "tools")
    text = given.get("text") or {}
    found |= only(text, "verbosity")
    if "max_output_tokens" in given:
        found["max_tokens"] = given["max_output_tokens"]
    if effort := (given.get("reasoning") or {}).get("effort"):
        found["reasoning_effort"] = effort
    if given.get("top_logprobs") or _LOGPROBS in (given.get("include") or ()):
        found |= {"logprobs": True, **only(given, "top_logprobs")}
    match text.get("format"):
        case {"type": "json_schema", **schema}:
            found["response_format"] = {"type": "json_schema", "json_schema": schema}
        case {"type": "json_object"} as shape:
            found["response_format"] = shape
    if not given.get("tools"):
        # Unlike Responses, Chat Completions refuses these when there are no tools.
        return without(found, "tool_choice", "parallel_tool_calls")
    found["tools"] = list(map(_chat_tool, given["tools"]))
    match given.get("tool_choice"):
        case {"type": "allowed_tools", "tools": allowed, "mode": mode}:
            choice = {"mode": mode, "tools": list(map(_chat_tool, allowed))}
            found["tool_choice"] = {"type": "allowed_tools", "allowed_tools": choice}
        case dict(choice):
            found["tool_choice"] = _chat_tool(choice)
    return found


def _from_chat(given: Json) -> Json:
    refuse_any(given, ("stop", "audio", "web_search_options", "functions"), _CHAT)
    renamed = "max_tokens", "max_completion_tokens", "response_format", "verbosity", "reasoning_effort", "logprobs"
    found, text = without(given, *_CHATS_HINTS, *renamed, "stop", "store"), only(given, "verbosity")
    if most := given.get("max_completion_tokens") or given.get("max_tokens"):
        found["max_output_tokens"] = most
    if effort := given.get("reasoning_effort"):
        found["reasoning"] = given.get("reasoning", {}) | {"effort": effort}
    if given.get("logprobs"):
        found["include"] = [_LOGPROBS]
    if shape := given.get("response_format"):
        text["format"] = {"type": shape["type"], **shape.get("json_schema", {})}
    match given.get("tool_choice"):
        case {"allowed_tools": {"tools": allowed, "mode": mode}}:
            named = [only(tool_of(tool), "type", "name") for tool in allowed]
            found["tool_choice"] = {"type": "allowed_tools", "mode": mode, "tools": named}
        case {"function": _} | {"custom": _}:
            found["tool_choice"] = only(tool_of(given["tool_choice"]), "type", "name")
    return found | ({"text": text} if text else {})


def _chat_tool(tool: Json) -> Json:
    if (kind := tool["type"]) not in ("function", "custom"):
        refuse(f"A tool of type '{kind}'", _RESPONSES)
    inner = {"name": tool["name"], **only(tool, "description", "parameters", "strict", "format")}
    if inner.get("format", {}).get("type") == "grammar":
        inner["format"] = {"type": "grammar", "grammar": without(inner["format"], "type")}
    return {"type": kind, kind: inner}


RESPONSES = Protocol("responses", ORIGINAL_ITEMS, 64, part_of, _to_chat, _from_chat)
