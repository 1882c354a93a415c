"""A stored message as a prompt sees it: the form that goes upstream, and what that costs."""

import msgspec

from turnkeeper.context.tags import without_imitations
from turnkeeper.context.tokens import CountTokens
from turnkeeper.domain.messages import Json, attachments_of, calls_of, is_blank, text_of, transcript_of

# A chat template spends three to five tokens on a message's role and delimiters.
MESSAGE_TOKENS = 5
# About the most that OpenAI or Anthropic charge for one image of ordinary size.
ATTACHMENT_TOKENS = 1600
_LOW_DETAIL_TOKENS = 85

# Anthropic's signature on these covers everything before them, so they are valid only while the prompt is appended to.
_SIGNED = "thinking_blocks"
# Providers want these back beside a tool call, and ignore or refuse them on a finished reply.
REASONING = ("reasoning", "reasoning_content", "reasoning_details")
# The items that an API adapter converted into this message, kept so that the adapter can return them unchanged.
ORIGINALS = "original_items"
COUNTED_APART = ("role", "content", "tool_calls", "tool_call_id")


class Entry(msgspec.Struct, frozen=True):
    """Entries are cached and shared between turns, so nothing may change `message`."""

    position: int
    id: str
    role: str
    message: Json
    tokens: int
    blank: bool = False
    signed: Entry | None = None
    """The same entry with its signed reasoning, if it has any."""
    shortened: bool = False
    said_at: int = 0


def entry_for(position: int, identity: str, body: Json, count: CountTokens, said_at: int = 0) -> Entry:
    message = _sendable(body)
    message["content"] = without_imitations(message["content"], body["role"])
    signed = None
    if body.get(_SIGNED):
        whole = {**message, _SIGNED: body[_SIGNED]}
        signed = Entry(position, identity, body["role"], whole, message_tokens(whole, count))
    tokens = message_tokens(message, count)
    return Entry(position, identity, body["role"], message, tokens, is_blank(body), signed, said_at=said_at)


def reworded(entry: Entry, message: Json, count: CountTokens, *, shortened: bool = False) -> Entry:
    tokens = message_tokens(message, count)
    return Entry(entry.position, entry.id, entry.role, message, tokens, shortened=shortened or entry.shortened)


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
        elif value and field not in COUNTED_APART:
            tokens += 1 + (count(value) if isinstance(value, str) else json_tokens(value, count))
    return tokens


def json_tokens(value: object, count: CountTokens) -> int:
    """Providers render calls and tool definitions in their own ways; spaced JSON is the usual longest."""
    return count(msgspec.json.format(msgspec.json.encode(value), indent=0).decode())


def _sendable(body: Json) -> Json:
    """The message without what providers refuse: null fields, an empty list of calls, blank parts."""
    dropped = (_SIGNED, ORIGINALS) if calls_of(body) else (_SIGNED, ORIGINALS, "tool_calls", *REASONING)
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
