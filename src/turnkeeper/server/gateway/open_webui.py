"""Open WebUI sends its own requests, and the documents that it retrieves, as if the user had typed them."""

import re
from base64 import urlsafe_b64decode

import msgspec

from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.messages import INSTRUCTION_ROLES, Json
from turnkeeper.server.callers import Caller

_TASK = "### Task:"
_TEMPORARY = "temporary:", "local:"
# How its prompts for choosing a tool, reacting with an emoji and merging replies begin. They quote no chat history.
_OTHER_TASKS = "Available Tools: ", "Your task is to reflect the speaker's", "You have been provided with a set of resp"
# Its older template repeats the user's words in this tag.
_REPEATED_QUERY = re.compile(r"\A\s*<user_query>.*?</user_query>", re.DOTALL)


class _Claims(msgspec.Struct):
    sub: str


def user_of(caller: Caller) -> str | None:
    """A token's signature is not checked, since the key that came with it may name any user anyway."""
    if (token := caller.header("x-openwebui-user-jwt")) is None:
        return caller.header("x-openwebui-user-id")
    try:
        return msgspec.json.decode(urlsafe_b64decode(token.split(".")[1] + "=="), type=_Claims).sub
    except IndexError, ValueError:
        raise InvalidInput("X-OpenWebUI-User-Jwt must be a JWT that has a 'sub'.") from None


def is_an_aside(caller: Caller, messages: list[Json]) -> bool:
    """Whether it is a temporary chat, or a request for a title, tags, follow-ups or the like."""
    if caller.header("x-openwebui-task") or (caller.header("x-openwebui-chat-id") or "").startswith(_TEMPORARY):
        return True
    match [each for each in messages if each.get("role") not in INSTRUCTION_ROLES]:
        case [{"role": "user", "content": str(text)}]:
            before, quoted, _ = text.partition("<chat_history>")
            if quoted and "</chat_history>" in text and "<context>" not in before:
                return _is_the_sender(caller) or text.startswith(_TASK)
            return _is_the_sender(caller) and any(
                str(each.get("content")).startswith(_OTHER_TASKS) for each in messages
            )
    return False


def without_documents(caller: Caller, messages: list[Json]) -> tuple[list[Json], str]:
    """The messages with only the user's own words, and the text that had been put before the last question."""
    at = next((at for at in reversed(range(len(messages))) if messages[at].get("role") == "user"), None)
    match messages[at].get("content") if at is not None else None:
        case str(text):
            rest = None
        case [{"type": "text", "text": str(text)}, *rest]:
            pass
        case _:
            return messages, ""
    documents, end, words = text.rpartition("</context>")
    words = _REPEATED_QUERY.sub("", words).strip()
    if not (words and "<source" in documents and (_is_the_sender(caller) or text.startswith(_TASK))):
        return messages, ""
    content = words if rest is None else [{"type": "text", "text": words}, *rest]
    return [each | {"content": content} if n == at else each for n, each in enumerate(messages)], documents + end


def _is_the_sender(caller: Caller) -> bool:
    return any(name.startswith("x-openwebui-") for name in caller.request.headers)
