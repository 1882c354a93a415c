"""Converts between OpenAI's chat format, which the log keeps, and Anthropic's."""

import re
from collections.abc import Iterator, Sequence

import msgspec

from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.messages import INSTRUCTION_ROLES, Json, calls_of, text_of

# Anthropic allows four. One is left for the `cache_control` option, which counts too.
_MOST_CACHE_MARKS = 3
_DATA_URL = re.compile(r"data:([^;,]+)[^,]*;base64,")
_THINKING = ("thinking", "redacted_thinking")
_NATIVE = ("tool_use", "tool_result", "image", *_THINKING)
# Anthropic requires the first and last messages to be the user's. This text fills in where one is not.
_CUE = "[Please continue.]"


def to_anthropic(messages: Sequence[Json], tools: Sequence[Json] = ()) -> Json:
    """The `system`, `messages` and `tools` arguments of `client.messages.create`."""
    system: list[str] = []
    turns: list[Json] = []
    call_ids: dict[str, str] = {}
    used: set[str] = set()
    for message in messages:
        if message["role"] in INSTRUCTION_ROLES and not turns:
            system.append(text_of(message))
            continue
        role = "assistant" if message["role"] == "assistant" else "user"
        if not turns and role == "assistant":
            turns.append({"role": "user", "content": [_text(_CUE)]})
        if not turns or turns[-1]["role"] != role:
            turns.append({"role": role, "content": []})
        for call in calls_of(message):
            call_ids[call["id"]] = _unique_id(call["id"], used)
        turns[-1]["content"] += _blocks(message, call_ids)
    if not turns or turns[-1]["role"] == "assistant":
        turns.append({"role": "user", "content": [_text(_CUE)]})
    definitions = [_tool(tool) for tool in tools]
    _keep_newest_cache_marks(turns, _MOST_CACHE_MARKS - sum("cache_control" in tool for tool in definitions))
    request = {"system": "\n\n".join(system), "messages": turns, "tools": definitions}
    return {name: value for name, value in request.items() if value}


def from_anthropic(message: Json) -> list[Json]:
    """`message` in OpenAI's format. One that is not in Anthropic's is returned as it is."""
    blocks = message.get("content")
    if not isinstance(blocks, list) or not all(isinstance(block, dict) for block in blocks):
        return [message]
    is_response = message.get("type") == "message" and "stop_reason" in message
    if not is_response and not any(block.get("type") in _NATIVE for block in blocks):
        return [message]
    try:
        return list(_converted({"role": "assistant"} if is_response else message, blocks))
    except (KeyError, TypeError) as error:
        raise InvalidInput(f"A content block in Anthropic's format is incomplete: {error}.") from None


def _keep_newest_cache_marks(turns: list[Json], most: int) -> None:
    """A client marks its newest message each time, so the marks pile up in the stored history."""
    for turn in reversed(turns):
        for block in reversed(turn["content"]):
            inner = block.get("content") if block["type"] == "tool_result" else None
            for each in (block, *reversed(inner if isinstance(inner, list) else ())):
                if "cache_control" in each and (most := most - 1) < 0:
                    del each["cache_control"]


def _converted(message: Json, blocks: list[Json]) -> Iterator[Json]:
    rest: Json = {**message, "content": []}
    for block in blocks:
        if block["type"] == "tool_result":
            result = block.get("content") or ""
            parts = result if isinstance(result, str) else _joined([_part(item) for item in result])
            failed = {"is_error": True} if block.get("is_error") else {}
            yield {"role": "tool", "tool_call_id": block["tool_use_id"], "content": parts, **failed}
        elif block["type"] == "tool_use":
            function = {"name": block["name"], "arguments": msgspec.json.encode(block["input"]).decode()}
            rest.setdefault("tool_calls", []).append({"id": block["id"], "type": "function", "function": function})
        elif block["type"] in _THINKING:
            rest.setdefault("thinking_blocks", []).append(block)
        else:
            rest["content"].append(_part(block))
    if rest["content"] or rest["role"] == "assistant":
        yield {**rest, "content": _joined(rest["content"]) or None}


def _part(block: Json) -> Json:
    if block["type"] != "image":
        return _text(block["text"]) if block["type"] == "text" else block
    source = block["source"]
    url = source["url"] if source["type"] == "url" else f"data:{source['media_type']};base64,{source['data']}"
    return {"type": "image_url", "image_url": {"url": url}}


def _joined(parts: list[Json]) -> str | list[Json]:
    return "".join(part["text"] for part in parts) if all(part["type"] == "text" for part in parts) else parts


def _blocks(message: Json, call_ids: dict[str, str]) -> list[Json]:
    content = message.get("content") or ""
    parts = [_text(content)] if isinstance(content, str) else content
    blocks = [_block(part) for part in parts if part["type"] != "text" or part["text"].strip()]
    if message["role"] == "tool":
        result = {"type": "tool_result", "tool_use_id": call_ids[message["tool_call_id"]]}
        extras = {"content": blocks, "is_error": message.get("is_error")}
        return [result | {name: value for name, value in extras.items() if value}]
    calls = [_tool_use(call, call_ids[call["id"]]) for call in calls_of(message)]
    return [*message.get("thinking_blocks", ()), *blocks, *calls]


def _block(part: Json) -> Json:
    match part:
        case {"type": "image_url", "image_url": {"url": url}}:
            return {"type": "image", "source": _source(url)}
        case {"type": "file", "file": {"file_data": str(url)}}:
            return {"type": "document", "source": _source(url)}
        case {"type": "file" | "input_audio" as kind}:
            return _text(f"[An attachment of type {kind} that this model cannot read]")
    return dict(part)


def _source(url: str) -> Json:
    if inline := _DATA_URL.match(url):
        return {"type": "base64", "media_type": inline[1], "data": url[inline.end() :]}
    return {"type": "url", "url": url}


def _tool_use(call: Json, identity: str) -> Json:
    function = call.get("function") or {"name": call["custom"]["name"], "arguments": call["custom"]["input"]}
    try:
        arguments = msgspec.json.decode(function["arguments"] or "{}", type=Json)
    except msgspec.DecodeError:
        # Other models do write arguments that are no JSON object, and history must still be sendable.
        arguments = {"arguments": function["arguments"]}
    return {"type": "tool_use", "id": identity, "name": function["name"], "input": arguments}


def _unique_id(given: str, used: set[str]) -> str:
    """Anthropic refuses an id that occurs twice in a request or holds other than [A-Za-z0-9_-]."""
    identity = re.sub(r"[^A-Za-z0-9_-]", "_", given)
    while identity in used:
        identity += f"_{len(used)}"
    used.add(identity)
    return identity


def _tool(tool: Json) -> Json:
    if "function" not in tool:
        return tool
    function = tool["function"]
    kept = {field: function[field] for field in ("name", "description", "strict") if function.get(field)}
    return {**kept, "input_schema": {"type": "object", **(function.get("parameters") or {})}}


def _text(text: str) -> Json:
    return {"type": "text", "text": text}
