"""What real providers refuse in a prompt. It shares no code with the assembler, so that it can judge it."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

_ROLES = ("system", "developer", "user", "assistant", "tool")


def prompt_problems(messages: Sequence[dict[str, Any]]) -> list[str]:
    """Each reason for which OpenAI or Anthropic would answer 400. Empty if the prompt is valid."""
    problems = [] if messages else ["messages must not be empty"]
    unanswered: list[str] = []
    for index, message in enumerate(messages):
        found = list(_message_problems(message))
        if message.get("role") != "tool":
            if unanswered:
                found.append("the tool calls before it must each be followed by a tool message")
            unanswered = [call.get("id") for call in message.get("tool_calls") or ()]
            if len(set(unanswered)) < len(unanswered):
                found.append("tool call ids must be distinct")
        elif message.get("tool_call_id") in unanswered:
            unanswered.remove(message["tool_call_id"])
        else:
            found.append("a tool message must answer a call in the assistant message before it")
        problems += [f"messages[{index}]: {problem}" for problem in found]
    return problems + ["the last tool calls must each be followed by a tool message"] * bool(unanswered)


def _message_problems(message: dict[str, Any]) -> Iterator[str]:
    role, content = message.get("role"), message.get("content")
    if role not in _ROLES:
        yield "unknown role"
    if message.get("tool_calls") == []:
        yield "tool_calls must not be an empty array"
    if "name" in message and not re.fullmatch(r"[^\s<|\\/>]+", str(message["name"])):
        yield "name must not hold spaces, angle brackets, bars or slashes"
    if isinstance(content, list):
        if not content or any(part.get("type") == "text" and not part["text"].strip() for part in content):
            yield "text parts must not be blank"
    elif role == "tool":
        if not isinstance(content, str):
            yield "content must be a string or a list of parts"
    elif not (isinstance(content, str) and content.strip()) and not message.get("tool_calls"):
        yield "content must not be blank"
    if any(
        not isinstance(call.get("function", {}).get("arguments", ""), str) for call in message.get("tool_calls") or ()
    ):
        yield "a call's arguments must be a string"
    if re.search(r"[\ud800-\udfff]", json.dumps(message, ensure_ascii=False)):
        yield "text must not hold a lone surrogate"
