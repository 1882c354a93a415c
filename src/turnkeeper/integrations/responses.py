"""Converts between the items of OpenAI's Responses API and chat messages."""

from collections.abc import Iterable
from typing import Any

import msgspec

from turnkeeper.context.entries import ORIGINALS
from turnkeeper.domain.messages import ROLES, Json, calls_of, text_of


def as_messages(items: Iterable[Json]) -> list[Json]:
    """Each keeps the items that it was made from. A reply's reasoning, text and calls are one message."""
    messages: list[Json] = []
    for item in items:
        kind, role = item.get("type", "message"), item.get("role")
        if kind == "function_call_output":
            output = item["output"]
            text = output if isinstance(output, str) else msgspec.json.encode(output).decode()
            messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": text, ORIGINALS: []})
        elif kind == "message" and role in ROLES and role != "assistant":
            messages.append({"role": role, "content": _content(item["content"]), ORIGINALS: []})
        else:
            if not messages or messages[-1]["role"] != "assistant" or (kind == "message" and messages[-1]["content"]):
                messages.append({"role": "assistant", "content": None, ORIGINALS: []})
            if kind == "message":
                messages[-1]["content"] = _content(item["content"])
            elif kind == "function_call":
                function = {"name": item["name"], "arguments": item["arguments"]}
                messages[-1].setdefault("tool_calls", []).append(
                    {"id": item["call_id"], "type": "function", "function": function}
                )
        messages[-1][ORIGINALS].append(item)
    return list(map(_lean, messages))


def as_items(message: Json) -> list[Json]:
    if ORIGINALS in message:
        return list(message[ORIGINALS])
    role, content = message["role"], message.get("content")
    if role == "tool":
        return [{"type": "function_call_output", "call_id": message["tool_call_id"], "output": text_of(message)}]
    if isinstance(content, list):
        content = text_of(message) if role == "assistant" else list(map(_input_part, content))
    calls = [
        {"type": "function_call", "call_id": call["id"], **call["function"]}
        for call in calls_of(message)
        if "function" in call
    ]
    return [{"role": role, "content": content}] * bool(content) + calls


def _lean(message: Json) -> Json:
    """Most of the user's items are chat messages already."""
    plain = {field: value for field, value in message.items() if field != ORIGINALS}
    return plain if as_items(plain) == message[ORIGINALS] else message


def _content(content: Any) -> Any:
    return content if isinstance(content, str) else list(map(_chat_part, content))


def _chat_part(part: Json) -> Json:
    if part["type"] in ("input_text", "output_text", "refusal"):
        return {"type": "text", "text": part.get("text") or part.get("refusal") or ""}
    if part["type"] == "input_image" and part.get("image_url"):
        return {"type": "image_url", "image_url": {"url": part["image_url"], "detail": part.get("detail", "auto")}}
    return part


def _input_part(part: Json) -> Json:
    if part["type"] == "image_url":
        return {
            "type": "input_image",
            "image_url": part["image_url"]["url"],
            "detail": part["image_url"].get("detail", "auto"),
        }
    return {"type": "input_text", "text": part["text"]} if part["type"] == "text" else part
