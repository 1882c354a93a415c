"""Messages in OpenAI's chat format: reading them, and checking those that callers and models hand us."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from turnkeeper.domain import pacing
from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.inputs import check_moment, check_size, check_text, optional_id

Json = dict[str, Any]
Content = str | Mapping[str, Any] | Iterable[Any] | None

INSTRUCTION_ROLES = ("system", "developer")
ROLES = ("user", "assistant", "tool", *INSTRUCTION_ROLES)

# Fields that a message may have beyond those of OpenAI's format.
SIGNED = "thinking_blocks"
"""Anthropic's signature on these covers all before them, so they are valid only while the prompt is appended to."""
REASONING = ("reasoning", "reasoning_content", "reasoning_details")
ORIGINAL_ITEMS, ORIGINAL_BLOCKS = "original_items", "original_blocks"
"""The Responses items or Anthropic blocks that it was translated from, if they hold more than it does."""
NOTE = "turnkeeper"
"""What Turnkeeper stores with a reply, and shows to no model: its `writer`, and the `details` of the answer."""


class Draft(NamedTuple):
    """A checked message that is not stored yet."""

    body: Json
    id: str | None = None
    at: datetime | None = None
    imported: bool = False
    undated: bool = False
    """True if it was said at an unknown time in the past, so it must not override any stored fact."""
    feeds: bool = True
    """False if it must reach neither memory nor recall, whatever its conversation allows."""


def text_of(message: Json) -> str:
    """What the message says, without its images, files, reasoning or tool calls."""
    content = message.get("content")
    if isinstance(content, list):
        content = "\n".join(part["text"] for part in content if part["type"] == "text")
    return content or message.get("refusal") or transcript_of(message)


def transcript_of(message: Json) -> str:
    """The words of a spoken reply."""
    match message.get("audio"):
        case {"transcript": str(transcript)}:
            return transcript
    return ""


def reasoning_of(message: Json) -> str:
    """The reasoning that came with a reply, as far as it is readable."""
    for field in REASONING:
        if (text := message.get(field)) and isinstance(text, str):
            return text
    thoughts = [block.get("thinking") for block in message.get(SIGNED) or ()]
    items = (item for item in message.get(ORIGINAL_ITEMS) or () if item.get("type") == "reasoning")
    thoughts += [part.get("text") for item in items for part in item.get("summary") or item.get("content") or ()]
    return "".join(filter(None, thoughts))


def attachments_of(message: Json) -> list[Json]:
    """The parts that are not text: images, audio and files."""
    content = message.get("content")
    return [part for part in content if part["type"] != "text"] if isinstance(content, list) else []


def calls_of(message: Json) -> list[Json]:
    return message.get("tool_calls") or []


def is_blank(message: Json) -> bool:
    """Whether providers would refuse the message as empty. An empty tool result is allowed."""
    if message["role"] == "tool" or calls_of(message):
        return False
    return not text_of(message).strip() and not attachments_of(message)


def check_messages(messages: Iterable[Json], now: datetime, *, limited: bool = True) -> Iterator[Draft]:
    """Check plain JSON messages one by one, so that a request past the size limit is refused early.

    The limit applies to their total size or, if `limited` is false, to each message alone.
    """
    size = 0
    for number, body in enumerate(pacing.paced(messages), 1):
        name = f"message {number}"
        _check_shape(body, name)
        size = size * limited + len(msgspec.json.encode(body))
        check_size(size)
        body.pop(NOTE, None)
        identity, at = optional_id(body.pop("id", None), f"id of {name}"), body.pop("at", None)
        if at is not None:
            at = check_moment(at, f"'at' of {name}")
            # A sender's clock may run a little ahead of ours.
            if (at - now).total_seconds() > 300:
                raise InvalidInput(f"The 'at' of {name} is in the future. Give its time zone, or leave it out.")
        yield Draft(body, identity, at)


def _check_shape(message: Json, name: str) -> None:
    role, content = message.get("role"), message.get("content")
    if role not in ROLES:
        raise InvalidInput(f"The role of {name} must be one of: {', '.join(ROLES)}.")
    if isinstance(content, list):
        if not all(map(_is_part, content)):
            raise InvalidInput(f"Each content part of {name} needs a 'type', and a value under that name.")
    elif not (isinstance(content, str) or (content is None and role == "assistant")):
        raise InvalidInput(f"The content of {name} must be a string or a list of parts.")
    for field in ("name", "refusal", "tool_call_id"):
        if not isinstance(message.get(field), str | None):
            raise InvalidInput(f"The '{field}' of {name} must be a string.")
    for field in (SIGNED, ORIGINAL_ITEMS, ORIGINAL_BLOCKS):
        if not isinstance(kept := message.get(field) or [], list) or not all(isinstance(each, dict) for each in kept):
            raise InvalidInput(f"The '{field}' of {name} must be a list of objects.")
    if role == "tool" and message.get("tool_call_id") is None:
        raise InvalidInput(f"The tool result in {name} needs a 'tool_call_id'.")
    calls = calls_of(message)
    if calls and not (role == "assistant" and isinstance(calls, list) and all(map(_is_call, calls))):
        raise InvalidInput(
            f"The 'tool_calls' of {name} must be an assistant's list of calls, each with an 'id' and a "
            "'function' that has a 'name' and a string of 'arguments'."
        )
    arguments = "".join(call["function"]["arguments"] for call in calls if "function" in call)
    check_text(text_of(message) + arguments, f"text of {name}")


def _is_part(part: object) -> bool:
    match part:
        case {"type": "text", "text": str()} | {"type": "image_url", "image_url": {"url": str()}}:
            return True
        case {"type": str(kind)}:
            return kind not in ("text", "image_url")
    return False


def _is_call(call: object) -> bool:
    match call:
        case {"id": str(), "function": {"name": str(), "arguments": str()}}:
            return True
        case {"id": str(), "custom": {"name": str(), "input": str()}, **rest}:
            return "function" not in rest
    return False
