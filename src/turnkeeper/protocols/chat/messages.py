"""A prompt as a Chat Completions server takes it."""

import re
from collections.abc import Sequence
from itertools import groupby

from turnkeeper.domain.fields import without
from turnkeeper.domain.messages import INSTRUCTION_ROLES, Json, attachments_of, text_of
from turnkeeper.protocols.parts import placeholder, portable, text_part
from turnkeeper.protocols.protocol import Protocol

_NOT_IN_NAMES = re.compile(r"[\s<|\\/>]")
_OF_OTHER_PROTOCOLS = "document", "search_result", "image", "container_upload", "input_file", "input_image"


def part_of(part: Json) -> Json | None:
    """A part of an unknown type passes, since compatible servers have their own, such as `video_url`."""
    if part["type"] not in _OF_OTHER_PROTOCOLS:
        return part
    match found := portable(part):
        case {"file": {"file_url": _}}:
            return None
    return found


CHAT = Protocol("chat", None, 40, part_of, dict, dict)


def to_chat(messages: Sequence[Json]) -> list[Json]:
    """Tool results can hold only text, so their attachments follow them in a message from the user."""
    sent: list[Json] = []
    for are_results, run in groupby(map(_sendable, messages), lambda message: message["role"] == "tool"):
        attached: list[Json] = []
        for message in run:
            if are_results and (found := attachments_of(message)):
                attached += [text_part(f"[Attached to the result of {message['tool_call_id']}]"), *found]
                message = message | {"content": text_of(message) or "[See the attachments below.]"}
            sent.append(message)
        sent += [{"role": "user", "content": attached}] if attached else []
    return sent


def alternating(messages: list[Json]) -> list[Json]:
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


def _sendable(message: Json) -> Json:
    if "name" in message:
        message = message | {"name": _NOT_IN_NAMES.sub("_", message["name"])[:64] or "_"}
    if isinstance(content := message.get("content"), list):
        message = message | {"content": [part_of(part) or placeholder(part) for part in content]}
    return without(message, "is_error", "cache_control") if message["role"] == "tool" else message


def _concatenated(*contents: str | list[Json] | None) -> str | list[Json]:
    texts = [content for content in contents if isinstance(content, str)]
    if not any(isinstance(content, list) for content in contents):
        return "\n\n".join(texts)
    lists = ([text_part(each)] if isinstance(each, str) else each or [] for each in contents)
    return [part for parts in lists for part in parts]
