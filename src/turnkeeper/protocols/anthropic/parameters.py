"""Converts a request's parameters between Anthropic's terms and those of Chat Completions."""

from turnkeeper.domain.fields import only, without
from turnkeeper.domain.messages import ORIGINAL_BLOCKS, Json
from turnkeeper.protocols.anthropic.messages import MARK, block_of, tool_of
from turnkeeper.protocols.protocol import Protocol, refuse, refuse_any

PREFILL = "prefill"
"""An option of ours: the blocks that the reply starts with, after any that the prompt ends with."""
_ANTHROPIC, _OPENAI = "Anthropic serves", "speaks one of OpenAI's protocols"
# These steer a provider's caching, billing or sampling, and a request means the same without them.
_ANTHROPICS_HINTS = (
    *(MARK, "metadata", "service_tier", "inference_geo", "speed", "diagnostics", "context_management"),
    *("user_profile_id", "workspace_id", "extra_headers", "system", PREFILL),
)
_OPENAIS_HINTS = (
    *("frequency_penalty", "presence_penalty", "seed", "logit_bias", "store", "metadata", "service_tier", "verbosity"),
    *("prediction", "prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "safety_identifier"),
    *("logprobs", "top_logprobs", "modalities"),
)
_RENAMED = {"max_completion_tokens": "max_tokens", "stop": "stop_sequences"}
# The effort that stands for a thinking budget of at least this many tokens.
_EFFORTS = (16_384, "high"), (4096, "medium"), (0, "low")


def _to_chat(given: Json) -> Json:
    refuse_any(given, ("container", "mcp_servers"), _ANTHROPIC)
    found = without(given, *_ANTHROPICS_HINTS, "stop_sequences", "tool_choice", "thinking", "output_config")
    if stop := given.get("stop_sequences"):
        found["stop"] = stop
    if "tools" in given:
        found["tools"] = list(map(_function, given["tools"]))
    if choice := given.get("tool_choice"):
        named = {"type": "function", "function": only(choice, "name")}
        found["tool_choice"] = {"tool": named, "any": "required"}.get(choice["type"], choice["type"])
        found |= {"parallel_tool_calls": False} if choice.get("disable_parallel_tool_use") else {}
    thinking, output = given.get("thinking") or {}, given.get("output_config") or {}
    if effort := output.get("effort"):
        found["reasoning_effort"] = "high" if effort == "max" else effort
    elif thinking.get("type") == "enabled":
        found["reasoning_effort"] = next((name for at, name in _EFFORTS if thinking["budget_tokens"] >= at), "low")
    if shape := output.get("format") or found.pop("output_format", None):
        schema = {"name": "answer", "schema": shape["schema"]}
        found["response_format"] = {"type": "json_schema", "json_schema": schema}
    return found


def _from_chat(given: Json) -> Json:
    refuse_any(given, ("logprobs", "audio", "web_search_options", "functions"), _OPENAI)
    kept = without(given, *_OPENAIS_HINTS, "parallel_tool_calls", "response_format", "reasoning_effort", "reasoning")
    found = {_RENAMED.get(name, name): value for name, value in kept.items()}
    found |= {"tools": list(map(tool_of, given["tools"]))} if "tools" in given else {}
    if isinstance(stop := found.get("stop_sequences"), str):
        found["stop_sequences"] = [stop]
    match found.get("tool_choice"):
        case str(choice):
            found["tool_choice"] = {"type": "any" if choice == "required" else choice}
        case {"function": {"name": name}}:
            found["tool_choice"] = {"type": "tool", "name": name}
    chosen: Json = found.get("tool_choice") or {"type": "auto"}
    if given.get("parallel_tool_calls") is False and given.get("tools") and chosen["type"] != "none":
        found["tool_choice"] = chosen | {"disable_parallel_tool_use": True}
    output: Json = {}
    match given.get("response_format"):
        case {"type": "json_schema", "json_schema": {"schema": schema}}:
            output["format"] = {"type": "json_schema", "schema": schema}
        case {"type": kind} if kind != "text":
            refuse("A response format with no schema", _OPENAI)
    # Several compatible servers take `reasoning` as Responses does.
    effort = given.get("reasoning_effort") or given.get("reasoning", {}).get("effort") or "none"
    if effort != "none":
        output["effort"] = "low" if effort == "minimal" else effort
        # Anthropic refuses to think when a tool call is forced.
        if chosen["type"] not in ("any", "tool"):
            found.setdefault("thinking", {"type": "adaptive"})
    return found | ({"output_config": output | found.get("output_config", {})} if output else {})


def _function(tool: Json) -> Json:
    if tool.get("type") not in (None, "custom"):
        refuse(f"A tool of type '{tool['type']}'", _ANTHROPIC)
    function = {"name": tool["name"], **only(tool, "description", "strict"), "parameters": tool["input_schema"]}
    return {"type": "function", "function": function}


MESSAGES = Protocol("messages", ORIGINAL_BLOCKS, 256, block_of, _to_chat, _from_chat)
