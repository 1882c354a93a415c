"""A stored message as a prompt sees it: the form that goes upstream, and what that costs."""

import msgspec

from turnkeeper.context.tags import without_imitations
from turnkeeper.context.tokens import CountTokens
from turnkeeper.domain.fields import without
from turnkeeper.domain.messages import (
    NOTE,
    ORIGINAL_BLOCKS,
    ORIGINAL_ITEMS,
    REASONING,
    SIGNED,
    Json,
    attachments_of,
    calls_of,
    is_blank,
    text_of,
    transcript_of,
)

# A chat template spends three to five tokens on a message's role and delimiters.
MESSAGE_TOKENS = 5
# About the most that OpenAI or Anthropic charge for one image of ordinary size.
ATTACHMENT_TOKENS = 1600
_LOW_DETAIL_TOKENS = 85

_ORIGINALS = ORIGINAL_ITEMS, ORIGINAL_BLOCKS
# Encrypted reasoning and search results cost about a token for this many characters.
_SEALED, _CHARACTERS_OF_SEALED = ("encrypted_content", "signature"), 6
COUNTED_APART = ("role", "content", "tool_calls", "tool_call_id")


class Entry(msgspec.Struct, frozen=True):
    """Entries are cached and shared between turns, so nothing may change `message`."""

    position: int
    id: str
    role: str
    message: Json
    tokens: int
    blank: bool = False
    shortened: bool = False
    said_at: int = 0
    held: Json = {}
    """Fields that only some models take back. `fitting` adds them to the message."""
    writer: str | None = None
    """The model that wrote it, if it holds anything that another might refuse."""
    is_plain: bool = False
    """Whether it is only text, which suits every model."""
    repaired: bool = False
    stored: Json | None = None
    """If `message` has been changed, what it was, with the held fields."""
    clipped: tuple[Json, int] | None = None
    """If it has been shortened, what it was just before, and how many characters were kept."""

    @property
    def original(self) -> Json:
        return self.stored or self.message | self.held


def entry_for(position: int, identity: str, body: Json, count: CountTokens, said_at: int = 0) -> Entry:
    # Providers want reasoning back beside a tool call, and most ignore or refuse it on a finished reply.
    withheld = (SIGNED, *_ORIGINALS) if calls_of(body) else (SIGNED, *_ORIGINALS, *REASONING)
    message = _sendable(without(body, NOTE, *withheld))
    message["content"] = without_imitations(message["content"], body["role"])
    held, writer = {field: body[field] for field in withheld if body.get(field)}, body.get(NOTE, {}).get("writer")
    is_plain = not held and len(message) == 2 and isinstance(message["content"], str)
    tokens = message_tokens(message, count)
    return Entry(
        position, identity, body["role"], message, tokens, is_blank(body), False, said_at, held, writer, is_plain
    )


def reworded(entry: Entry, message: Json, count: CountTokens, *, shortened: bool = False) -> Entry:
    tokens = message_tokens(message, count)
    shortened = shortened or entry.shortened
    return Entry(
        entry.position,
        entry.id,
        entry.role,
        message,
        tokens,
        shortened=shortened,
        repaired=entry.repaired,
        stored=entry.original,
    )


def emptied(entry: Entry, placeholder: str, count: CountTokens) -> Entry:
    """The entry with `placeholder` as its text and no call arguments. Its role and call ids keep the history valid."""
    message: Json = {field: entry.message[field] for field in ("role", "tool_call_id") if field in entry.message}
    if calls := calls_of(entry.message):
        blanks = {"function": {"arguments": "{}"}, "custom": {"input": ""}}
        message["tool_calls"] = [
            call | {kind: call[kind] | blank for kind, blank in blanks.items() if kind in call} for call in calls
        ]
    return msgspec.structs.replace(
        reworded(entry, message | {"content": placeholder}, count, shortened=True), said_at=entry.said_at
    )


def message_tokens(message: Json, count: CountTokens) -> int:
    tokens = MESSAGE_TOKENS + count(text_of(message))
    for part in attachments_of(message):
        low = part["type"] == "image_url" and part["image_url"].get("detail") == "low"
        tokens += _LOW_DETAIL_TOKENS if low else ATTACHMENT_TOKENS
    if calls := calls_of(message):
        tokens += json_tokens(calls, count)
    for field, value in message.items():
        if value and field == "tool_call_id":
            tokens += count(value)
        elif value and field in _ORIGINALS:
            tokens += sum(_unseen_tokens(each, count) for each in value)
        elif value and field not in COUNTED_APART:
            tokens += 1 + (count(value) if isinstance(value, str) else json_tokens(value, count))
    return tokens


def json_tokens(value: object, count: CountTokens) -> int:
    """Providers render calls and tool definitions in their own ways; spaced JSON is the usual longest."""
    return count(msgspec.json.format(msgspec.json.encode(value), indent=0).decode())


def _unseen_tokens(original: Json, count: CountTokens) -> int:
    """The tokens of an original item or block, unless the message's own text or calls already stand for it."""
    kind = original.get("type", "message")
    if kind in ("message", "text", "tool_use", "function_call", "custom_tool_call") or str(kind).endswith("_output"):
        return 0
    return _value_tokens(original, "", count)


def _value_tokens(value: object, field: str, count: CountTokens) -> int:
    if isinstance(value, dict):
        return sum(1 + _value_tokens(item, name, count) for name, item in value.items())
    if isinstance(value, list):
        return sum(_value_tokens(item, field, count) for item in value)
    if not isinstance(value, str):
        return 1
    # A generated image comes back as a `result` in base64.
    sealed = field in _SEALED or (field == "result" and " " not in value)
    return min(len(value) // _CHARACTERS_OF_SEALED, ATTACHMENT_TOKENS) if sealed else count(value)


def _sendable(body: Json) -> Json:
    """The message without what providers refuse: null fields, an empty list of calls, blank parts."""
    dropped = () if calls_of(body) else ("tool_calls",)
    message = {
        field: value
        for field, value in body.items()
        if field not in dropped and (value is not None or field not in ("name", "refusal", "function_call", "audio"))
    }
    content = message.get("content")
    if isinstance(content, list):
        content = [part for part in content if part["type"] != "text" or part["text"].strip()] or ""
    if body["role"] == "assistant" and not (content.strip() if isinstance(content, str) else content):
        content = message.pop("refusal", None) or transcript_of(body) or None
    if transcript_of(body):
        # A provider keeps a reply's audio only for a short while, and refuses its id after that.
        del message["audio"]
    message["content"] = content
    return message
