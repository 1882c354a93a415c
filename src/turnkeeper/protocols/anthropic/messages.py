"""Converts messages between the Chat Completions form, which the log keeps, and Anthropic's."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec

from turnkeeper.domain.fields import only, without
from turnkeeper.domain.messages import INSTRUCTION_ROLES, ORIGINAL_BLOCKS, SIGNED, Json, calls_of, text_of
from turnkeeper.protocols.parts import placeholder, portable, source_of, text_part, url_of
from turnkeeper.protocols.pieces import arguments_of
from turnkeeper.protocols.protocol import refuse, shaped

THINKING = ("thinking", "redacted_thinking")
MARK = "cache_control"
_MOST_CACHE_MARKS = 4
_TELLING = ("tool_use", "tool_result", "server_tool_use", "image", *THINKING)
_NOT_ANTHROPICS = ("image_url", "file", "input_audio", "video_url", "audio_url", "input_file", "input_image")
# Anthropic requires the first and last messages to be the user's. This text fills in where one is not.
_CUE = "[Please continue.]"


def to_anthropic(
    messages: Sequence[Json], tools: Sequence[Json] = (), *, other_marks: int = 1, prefill: list[Json] | None = None
) -> Json:
    """The `system`, `messages` and `tools` arguments of `client.messages.create`.

    `other_marks` is how many cache marks the rest of the request may have. With a `prefill`, the prompt ends
    with those blocks from the assistant, for the model to continue.
    """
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
            turns.append({"role": "user", "content": [text_part(_CUE)]})
        if not turns or turns[-1]["role"] != role:
            turns.append({"role": role, "content": []})
        for call in calls_of(message):
            call_ids[call["id"]] = _unique_id(call["id"], used)
        turns[-1]["content"] += _with_ids(blocks_of(message), call_ids)
    if not turns or (turns[-1]["role"] == "assistant" and prefill is None):
        turns.append({"role": "user", "content": [text_part(_CUE)]})
    turns += [{"role": "assistant", "content": prefill}] if prefill else []
    definitions = [tool_of(tool) for tool in tools]
    _keep_newest_cache_marks(turns, _MOST_CACHE_MARKS - other_marks - sum(MARK in tool for tool in definitions))
    request = {"system": "\n\n".join(system), "messages": turns, "tools": definitions}
    return {name: value for name, value in request.items() if value}


def from_anthropic(message: Json, *, certain: bool = False) -> list[Json]:
    """`message` in the Chat Completions form. Unless `certain`, one with no sign of being Anthropic's is unchanged."""
    blocks = message.get("content")
    if not isinstance(blocks, list) or not all(isinstance(block, dict) for block in blocks):
        return [message]
    is_response = message.get("type") == "message" and "stop_reason" in message
    if not (certain or is_response or any(map(_is_telling, blocks))):
        return [message]
    with shaped("content in Anthropic's format"):
        if is_response or message["role"] == "assistant":
            return [({"role": "assistant"} if is_response else message) | _reply(blocks)]
        return list(_from_the_user(message, blocks))


def blocks_of(message: Json) -> list[Json]:
    """A reply goes back as it came, unless it has since been shortened or escaped."""
    if (kept := message.get(ORIGINAL_BLOCKS)) and _says_the_same(message, kept):
        return [block for block in kept if SIGNED in message or block["type"] not in THINKING]
    content = message.get("content") or message.get("refusal") or ""
    parts = [text_part(content)] if isinstance(content, str) else content
    blocks = [block_of(part) or placeholder(part) for part in parts if part["type"] != "text" or part["text"].strip()]
    if message["role"] == "tool":
        extras = {"content": blocks, **only(message, "is_error", MARK)}
        result = {"type": "tool_result", "tool_use_id": message["tool_call_id"]}
        return [result | {name: value for name, value in extras.items() if value}]
    return [*message.get(SIGNED, ()), *blocks, *map(tool_use, calls_of(message))]


def block_of(part: Json) -> Json | None:
    if part["type"] not in _NOT_ANTHROPICS:
        return part
    match found := portable(part):
        case {"image_url": {"url": url}}:
            return {"type": "image", "source": source_of(url), **only(part, MARK)}
        case {"file": {"file_data": url} | {"file_url": url}}:
            return {"type": "document", "source": source_of(url), **only(part, MARK)}
    return found


def tool_use(call: Json) -> Json:
    try:
        arguments = msgspec.json.decode(arguments_of(call) or "{}", type=Json)
    except msgspec.DecodeError:
        # Other models do write arguments that are no JSON object, and history must still be sendable.
        arguments = {"arguments": arguments_of(call)}
    name = (call.get("function") or call["custom"])["name"]
    return {"type": "tool_use", "id": call["id"], "name": name, "input": arguments}


def call_of(block: Json) -> Json:
    function = {"name": block["name"], "arguments": msgspec.json.encode(block["input"]).decode()}
    return {"id": block["id"], "type": "function", "function": function}


def tool_of(tool: Json) -> Json:
    """A tool that is not in the Chat Completions form is taken to be in Anthropic's."""
    if "custom" in tool:
        refuse("A custom tool", "speaks Responses or Chat Completions")
    if "function" not in tool:
        return tool
    function = tool["function"]
    kept = {field: function[field] for field in ("name", "description", "strict") if function.get(field)}
    return {**kept, "input_schema": {"type": "object", **(function.get("parameters") or {})}, **only(tool, MARK)}


def _is_telling(block: Json) -> bool:
    # Mistral has a `thinking` part too, which holds a list.
    return block.get("type") in _TELLING and not isinstance(block.get("thinking"), list)


def _reply(blocks: list[Json]) -> Json:
    """Text that is split at citations is joined. The blocks are kept too, if the rest does not give them back."""
    thoughts = [block for block in blocks if block["type"] in THINKING]
    # Thinking with no signature is another provider's, which we showed to an Anthropic client.
    unsigned = [block for block in thoughts if block["type"] == "thinking" and not block.get("signature")]
    fields = {
        SIGNED: [block for block in thoughts if block not in unsigned],
        "reasoning_content": "".join(block["thinking"] for block in unsigned),
        "tool_calls": [call_of(block) for block in blocks if block["type"] == "tool_use"],
    }
    message: Json = {"role": "assistant", "content": "".join(b["text"] for b in blocks if b["type"] == "text") or None}
    message |= {name: value for name, value in fields.items() if value}
    kept = [_lean(block) for block in blocks if block not in unsigned and (block["type"] != "text" or block["text"])]
    return message if blocks_of(message) == kept else message | {ORIGINAL_BLOCKS: kept}


def _lean(block: Json) -> Json:
    lean = {name: value for name, value in block.items() if value is not None}
    return without(lean, "caller") if lean.get("caller") == {"type": "direct"} else lean


def _says_the_same(message: Json, blocks: list[Json]) -> bool:
    with suppress(KeyError, TypeError):
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        calls = [call_of(block) for block in blocks if block["type"] == "tool_use"]
        return (text, calls) == (text_of(message), calls_of(message))
    return False


def _from_the_user(message: Json, blocks: list[Json]) -> Iterator[Json]:
    for block in blocks:
        if block["type"] == "tool_result":
            result = block.get("content") or ""
            content = result if isinstance(result, str) else _content(result)
            extras = {name: block[name] for name in ("is_error", MARK) if block.get(name)}
            yield {"role": "tool", "tool_call_id": block["tool_use_id"], "content": content, **extras}
    if rest := [block for block in blocks if block["type"] != "tool_result"]:
        yield {**message, "content": _content(rest)}


def _content(blocks: list[Json]) -> str | list[Json]:
    match blocks:
        case [{"type": "text", "text": str(text), **rest}] if not rest:
            return text
    return [
        {"type": "image_url", "image_url": {"url": url_of(block["source"])}, **only(block, MARK)}
        if block["type"] == "image" and block["source"]["type"] in ("url", "base64")
        else block
        for block in blocks
    ]


def _with_ids(blocks: list[Json], call_ids: dict[str, str]) -> Iterator[Json]:
    for block in blocks:
        field = {"tool_use": "id", "tool_result": "tool_use_id"}.get(block["type"])
        yield block | {field: call_ids.get(block[field], block[field])} if field in block and field else dict(block)


def _keep_newest_cache_marks(turns: list[Json], most: int) -> None:
    """A client marks its newest message each time, so the marks pile up in the stored history."""
    for turn in reversed(turns):
        for block in reversed(turn["content"]):
            if block["type"] == "tool_result" and isinstance(block.get("content"), list):
                inner = block["content"] = list(map(dict, block["content"]))
            else:
                inner = []
            for each in (block, *reversed(inner)):
                if MARK in each and (most := most - 1) < 0:
                    del each[MARK]


def _unique_id(given: str, used: set[str]) -> str:
    """Anthropic refuses an id that occurs twice in a request or holds other than [A-Za-z0-9_-]."""
    identity = re.sub(r"[^A-Za-z0-9_-]", "_", given)
    while identity in used:
        identity += f"_{len(used)}"
    used.add(identity)
    return identity
