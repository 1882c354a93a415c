"""Reads chats from ChatGPT's and Claude's exports, and from OpenAI-format JSON Lines."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from hashlib import blake2b
from itertools import chain
from typing import Any, NamedTuple

import msgspec

from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.inputs import check_json, check_moment
from turnkeeper.domain.messages import Json
from turnkeeper.formats.files import END, Value

_SPOKEN = ("text", "multimodal_text")
# ChatGPT's page draws these as links and cards. In an entity, the second field is the name that it shows.
_ENTITY = re.compile(r'\ue200entity\ue202\["[^"]*", ?"([^"]*)"[^\ue200\ue201]*\ue201')
_CITATION = re.compile(r" ?(?:\ue200[^\ue200\ue201]*\ue201|【[\d:]+†[^【】]*】)|[\ue203\ue204\ue206]")
_THINKING = re.compile(r"(?s)<antThinking>.*?(?:</antThinking>\s*|\Z)")


class Chat(NamedTuple):
    id: str
    messages: list[Json]
    """In OpenAI's format, each with an id that is the same on every reading."""
    remembered: bool = True


def gathered(values: Iterable[Value]) -> Iterator[Value]:
    """Group consecutive bare messages, in an array or one to a line, into one chat."""
    run: list[Value] = []
    for value in chain(chain.from_iterable(map(_unwrapped, values)), [Value("", END)]):
        if isinstance(value.data, dict) and "role" in value.data:
            run.append(value)
            continue
        if run and not value.problem:
            yield Value(run[0].where, [each.data for each in run])
            run = []
        if value.data is not END:
            yield value


def _unwrapped(value: Value) -> Iterable[Value]:
    match value.data:
        case {"conversations": [{"mapping": _} | {"chat_messages": _} | {"messages": _}, *_] as chats}:
            return (Value(f"{value.where}, chat {number}", chat) for number, chat in enumerate(chats, 1))
    return [value]


def name_of(value: Value) -> str:
    """How an error names a chat: by its place and id. Its title would put the user's text in the error."""
    identity = _id_of(value.data) if isinstance(value.data, dict) else None
    return f"{value.where} ({str(identity)[:64]})" if identity else value.where


def read(data: Any) -> Chat:
    try:
        match data:
            case {"mapping": dict()}:
                return _chatgpt(data)
            case {"chat_messages": list()}:
                return _claude(data)
            case {"messages": list()} | list():
                return _openai(data if isinstance(data, dict) else {"messages": data})
    except InvalidInput:
        raise
    except (KeyError, TypeError, AttributeError, ValueError, OverflowError, OSError) as error:
        missing = f"It lacks {str(error)[:70]}" if isinstance(error, KeyError) else "One of its fields is malformed"
        raise InvalidInput(f"{missing}.") from None
    raise InvalidInput("It is not a chat: it has no 'mapping', 'chat_messages' or 'messages'.")


def _id_of(chat: Json) -> Any:
    return chat.get("conversation_id") or chat.get("uuid") or chat.get("id")


def _chatgpt(chat: Json) -> Chat:
    """Only the branch that the user last saw, without tools' output, reasoning or hidden messages."""
    nodes, at = chat["mapping"], chat.get("create_time")
    identity, messages = f"chatgpt:{_id_of(chat) or _digest([chat.get('title'), at])}", []
    last = chat.get("current_node") or max(
        nodes, key=lambda n: (nodes[n].get("message") or {}).get("create_time") or 0, default=None
    )
    for node in _path({name: node.get("parent") for name, node in nodes.items()}, last):
        message = nodes[node].get("message") or {}
        role, content = (message.get("author") or {}).get("role"), message.get("content") or {}
        at = message.get("create_time") or at
        hidden = (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
        if (
            role in ("user", "assistant")
            and not hidden
            and message.get("recipient") in (None, "all")
            and content.get("content_type", "text") in _SPOKEN
        ):
            # A voice message's words are in a part of their own.
            parts = (part if isinstance(part, str) else (part or {}).get("text") for part in content.get("parts") or ())
            if role == "assistant":
                parts = (part and _CITATION.sub("", _ENTITY.sub(r"\1", part)) for part in list(parts))
            messages += _message(f"{identity}:{node}", role, parts, at)
    return Chat(identity, messages, not chat.get("is_do_not_remember"))


def _claude(chat: Json) -> Chat:
    """Attachments are documents and not the user's words, so they are left out, as are thinking and tool use."""
    identity, messages = f"claude:{chat['uuid']}", []
    given = {each.get("uuid") or str(number): each for number, each in enumerate(chat["chat_messages"])}
    # The file's order is not the chat's, and a question and its reply may have the same time.
    if all(each.get("created_at") for each in given.values()):
        times = {name: check_moment(_moment(each["created_at"]), "time of a message") for name, each in given.items()}
        tied = Counter(times.values())
        is_the_reply = {name: tied[times[name]] == 2 and each["sender"] != "human" for name, each in given.items()}
        given = dict(sorted(given.items(), key=lambda pair: (times[pair[0]], is_the_reply[pair[0]])))
    parents = {name: p if (p := each.get("parent_message_uuid")) in given else None for name, each in given.items()}
    last = leaf if (leaf := chat.get("current_leaf_message_uuid")) in given else next(reversed(given), None)
    for name in _path(parents, last) if any(parents.values()) else given:
        message = given[name]
        blocks = [block.get("text") for block in message.get("content") or () if block.get("type") == "text"]
        role = {"human": "user", "assistant": "assistant"}[message["sender"]]
        at = message.get("created_at") or chat.get("created_at")
        parts = blocks if any(blocks) else [message.get("text")]
        if role == "assistant":
            parts = [part and _THINKING.sub("", part) for part in parts]
        messages += _message(f"{identity}:{name}", role, parts, at)
    return Chat(identity, messages)


def _openai(chat: Json) -> Chat:
    given = check_json(chat["messages"], "chat")
    identity, messages = str(_id_of(chat) or f"import:{_digest(given)}"), []
    for number, message in enumerate(given):
        # Remove fields that providers would refuse in a prompt: the times, and the `weight` of fine-tuning files.
        times = [message.pop(field, None) for field in ("at", "created_at", "timestamp")] + [chat.get("created_at")]
        message.pop("weight", None)
        own = message.pop("id", None) or number
        messages.append({**message, "id": f"{identity}:{own}", "at": _moment(next(filter(None, times), None))})
    return Chat(identity, messages)


def _path(parents: dict[str, str | None], last: str | None) -> list[str]:
    path: list[str] = []
    while last:
        if len(path) > len(parents) or last not in parents:
            raise InvalidInput("Its messages do not lead back to a first one.")
        path.append(last)
        last = parents[last]
    return path[::-1]


def _message(identity: str, role: str, parts: Iterable[str | None], at: Any) -> list[Json]:
    text = "\n".join(filter(None, parts))
    return (
        [check_json({"id": identity, "role": role, "content": text, "at": _moment(at)}, "message")]
        if text.strip()
        else []
    )


def _moment(given: Any) -> Any:
    """A number is seconds since 1970 or, if too large for that, milliseconds."""
    if isinstance(given, int | float):
        return datetime.fromtimestamp(given / 1000 if given > 1e11 else given, UTC).isoformat()
    return given


def _digest(data: object) -> str:
    return blake2b(msgspec.json.encode(check_json(data, "chat"), order="sorted"), digest_size=10).hexdigest()
