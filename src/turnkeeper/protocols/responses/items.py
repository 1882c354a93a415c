"""Converts between the items of the Responses API and messages in the Chat Completions form."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import msgspec

from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.fields import only, without
from turnkeeper.domain.messages import ORIGINAL_ITEMS, ROLES, Json, calls_of, text_of
from turnkeeper.protocols.parts import placeholder, portable, text_part
from turnkeeper.protocols.pieces import arguments_of
from turnkeeper.protocols.protocol import shaped
from turnkeeper.protocols.responses.ids import is_ours

_PLAIN_CALLS = "function_call", "custom_tool_call"
# Built-in tools that the client runs. To other models they look like functions.
_OTHER_CALLS = "computer_call", "shell_call", "local_shell_call", "apply_patch_call"
_RESULTS = {f"{kind}_output" for kind in (*_PLAIN_CALLS, *_OTHER_CALLS)}
_PLAIN_INPUT = "message", "function_call_output", "custom_tool_call_output"
_BREAKPOINT = "prompt_cache_breakpoint"
_NOT_SAID = "type", "id", "call_id", "status"


def as_messages(items: Iterable[Json], *, exact: bool = False) -> list[Json]:
    """A reply's reasoning, text and calls are one message, which also keeps its items if they hold more.

    With `exact`, the user's messages and tool results keep theirs too, down to their ids.
    """
    messages: list[Json] = []
    with shaped("items"):
        for item in items:
            kind, role = item.get("type") or ("message" if "role" in item else "item_reference"), item.get("role")
            if kind in _RESULTS:
                messages.append({"role": "tool", "tool_call_id": _call_id(item), "content": _output(item)})
            elif kind == "message" and role != "assistant":
                messages.append({"role": role if role in ROLES else None, "content": _content(item["content"])})
            elif kind == "mcp_approval_response":
                messages.append({"role": "user", "content": "[Approved.]" if item["approve"] else "[Denied.]"})
            else:
                if not messages or messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant", "content": None})
                _add_to_reply(messages[-1], kind, item)
            if exact or messages[-1]["role"] == "assistant" or kind not in _PLAIN_INPUT:
                messages[-1].setdefault(ORIGINAL_ITEMS, []).append(item)
        return [without(each, ORIGINAL_ITEMS) if as_items(each) == _translated(each) else each for each in messages]


def is_a_reference(item: Json) -> bool:
    return item.get("type") == "item_reference" or (item.get("type") is None and "role" not in item)


def is_only_for_responses(item: Json) -> bool:
    """Whether it changes what the model is to do or holds its history, in a way that no message can."""
    return str(item.get("type")).startswith(("compaction", "additional_tools", "tool_search", "mcp_approval"))


def as_items(message: Json) -> list[Json]:
    """The items that a stored message was made from, or else its translation."""
    return list(message.get(ORIGINAL_ITEMS) or _translated(message))


def listed(message: Json, identity: str) -> list[Json]:
    """A stored message's items as the API lists them, with an id, a type and content in parts."""
    items = [
        {"id": f"{identity}_{at}", "type": "message"} | only(each, *each) for at, each in enumerate(as_items(message))
    ]
    for item in (each for each in items if each["type"] == "message"):
        part = {"type": "output_text", "annotations": []} if item["role"] == "assistant" else {"type": "input_text"}
        item.setdefault("status", "completed")
        if isinstance(item["content"], str):
            item["content"] = [part | {"text": item["content"]}]
    return items


def to_input(messages: Sequence[Json]) -> list[Json]:
    """A prompt as items. A call and its result go back as they came only if neither was shortened or escaped."""
    items: list[Json] = []
    kinds: dict[str, str] = {}
    intact = [_is_intact(message) for message in messages]
    whole_results = {each.get("tool_call_id") for each, whole in zip(messages, intact, strict=True) if whole}
    for message, whole in zip(messages, intact, strict=True):
        if message["role"] == "tool":
            kind = f"{kinds.get(message['tool_call_id'], 'function_call')}_output"
            whole = whole and message[ORIGINAL_ITEMS][0]["type"] == kind
            items += as_items(message) if whole else [_translated(message)[0] | {"type": kind}]
            continue
        if whole and any(
            item.get("type") in _OTHER_CALLS and _call_id(item) not in whole_results for item in as_items(message)
        ):
            whole = False
        items += (own := _without_our_ids(as_items(message)) if whole else _translated(message))
        kinds |= {_call_id(item): item["type"] for item in own if item.get("type") in (*_PLAIN_CALLS, *_OTHER_CALLS)}
    return items


def part_of(part: Json) -> Json | None:
    match part:
        case {"type": "input_file" | "input_image"}:
            return part
        case {"type": "file", "file": {"file_id": identity}}:
            return {"type": "input_file", "file_id": identity}
    match portable(part):
        case {"type": "text", "text": text}:
            return {"type": "input_text", "text": text} | only(part, _BREAKPOINT)
        case {"image_url": image}:
            return {"type": "input_image", "image_url": image["url"], **only(image, "detail")}
        case {"file": file}:
            return {"type": "input_file", **file}
    return None


def call_of(item: Json) -> Json:
    if item["type"] == "custom_tool_call":
        return {"id": item["call_id"], "type": "custom", "custom": {"name": item["name"], "input": item["input"]}}
    if item["type"] == "function_call":
        function = {"name": item["name"], "arguments": item["arguments"]}
    else:
        function = {"name": item["type"].removesuffix("_call"), "arguments": _as_text(without(item, *_NOT_SAID))}
    return {"id": _call_id(item), "type": "function", "function": function}


def item_of(call: Json) -> Json:
    kind, field = ("function_call", "arguments") if "function" in call else ("custom_tool_call", "input")
    name = (call.get("function") or call["custom"]).get("name", "")
    return {"type": kind, "call_id": call.get("id", ""), "name": name, field: arguments_of(call)}


def _add_to_reply(message: Json, kind: str, item: Json) -> None:
    if kind in (*_PLAIN_CALLS, *_OTHER_CALLS):
        message.setdefault("tool_calls", []).append(call_of(item))
    elif kind == "message":
        parts = [text_part(item["content"])] if isinstance(item["content"], str) else item["content"]
        for field, name in (("content", "text"), ("refusal", "refusal")):
            if text := "".join(part[name] for part in parts if name in part):
                message[field] = f"{message[field]}\n\n{text}" if message.get(field) else text


def _translated(message: Json) -> list[Json]:
    role, content = message["role"], message.get("content")
    if role == "assistant":
        said = [{"role": role, "content": text}] if (text := text_of(message)) else []
        return said + list(map(item_of, calls_of(message)))
    if isinstance(content, list):
        content = [part_of(part) or part_of(placeholder(part)) for part in content]
    if role == "tool":
        return [{"type": "function_call_output", "call_id": message["tool_call_id"], "output": content}]
    return [{"role": role, "content": content}] * bool(content)


def _without_our_ids(items: list[Json]) -> list[Json]:
    """A client has sent back a reply of the gateway's. No provider knows its ids, or takes reasoning under another."""
    if not any(is_ours(item.get("id")) for item in items):
        return items
    return [without(each, "id") if is_ours(each.get("id")) else each for each in items if "summary" not in each]


def _is_intact(message: Json) -> bool:
    def said(each: Json) -> object:
        return each["role"], each.get("tool_call_id"), text_of(each), calls_of(each)

    with suppress(InvalidInput):
        return list(map(said, as_messages(message.get(ORIGINAL_ITEMS) or ()))) == [said(message)]
    return False


def _call_id(item: Json) -> str:
    """The result of a local shell call has the call's id as its own."""
    identity: str = (
        item["id"] if item["type"] == "local_shell_call_output" and "call_id" not in item else item["call_id"]
    )
    return identity


def _output(item: Json) -> str | list[Json]:
    match item.get("output", ""):
        case str(text):
            return text
        case {"type": "computer_screenshot", "image_url": str(url)}:
            return [{"type": "image_url", "image_url": {"url": url}}]
        case list(parts) if parts and all("type" in part for part in parts):
            return _content(parts)
        case other:
            return _as_text(other)


def _content(content: str | list[Json]) -> str | list[Json]:
    return content if isinstance(content, str) else list(map(_chat_part, content))


def _chat_part(part: Json) -> Json:
    if part["type"] in ("input_text", "output_text"):
        return text_part(part["text"]) | only(part, _BREAKPOINT)
    if part["type"] == "input_image" and part.get("image_url"):
        return {"type": "image_url", "image_url": {"url": part["image_url"], **only(part, "detail")}}
    return part


def _as_text(value: object) -> str:
    return msgspec.json.encode(value).decode()
