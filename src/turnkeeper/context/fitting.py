"""Fits stored messages to the model that is about to read them, so that no history can break a conversation.

What is known to be unacceptable is changed at once. If the provider still refuses, a `Repair` leaves out more.
"""

from collections.abc import Sequence
from enum import IntEnum
from hashlib import blake2b
from typing import NamedTuple

import msgspec

from turnkeeper.context.entries import Entry, message_tokens
from turnkeeper.context.tokens import CountTokens
from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.fields import only
from turnkeeper.domain.messages import ORIGINAL_BLOCKS, SIGNED, Json, attachments_of, calls_of, is_blank
from turnkeeper.protocols.parts import is_remote, placeholder, text_part
from turnkeeper.protocols.protocol import Protocol

_STANDARD = "role", "name", "tool_calls", "tool_call_id", "is_error"
REFUSED = "[A message that the model refused is left out.]"
UNREAD = "[An attachment that the model refused is left out.]"


class Level(IntEnum):
    """What a repair leaves out of the history. Each level includes those before it."""

    NOTHING = 0
    UNANSWERED = 1
    """Of a message that got no reply, its attachments or else its text."""
    FIELDS = 2
    """Providers' own fields, and their call ids."""
    LINKS = 3
    """Attachments that the provider must fetch."""
    ATTACHMENTS = 4
    QUOTES = 5
    """Unanswered messages as a whole, and quotes from other conversations. Only a content filter leads here."""
    FACTS = 6
    """Every memory but those on which the user's safety rests."""


class Repair(NamedTuple):
    level: Level = Level.NOTHING
    upto: int = 0
    """The last position that it applies to."""
    failed: frozenset[int] = frozenset()
    """The positions of the messages whose turns failed."""


class Reader(NamedTuple):
    """The model that a prompt is for. With no protocol, it is a callable or the caller's own."""

    protocol: Protocol | None = None
    name: str = ""
    has_tools: bool = False
    verbatim: bool = False
    """Whether the prompt is just what a client sent, so that signed reasoning still holds."""
    repair: Repair = Repair()


def fitted(
    entries: Sequence[Entry], reader: Reader, count: CountTokens, boundary: int, stale: int = 0, *, steps: bool = False
) -> list[Entry]:
    """`steps` are appended to a prompt that the model has seen, so they keep their signed reasoning.

    Reasoning from before the time `stale` may rest on what has since been corrected or forgotten, and is left out.
    """
    found, ids = list(entries), dict[str, str]()
    question = max((each.position for each in entries if each.role == "user"), default=0)
    for at, entry in enumerate(entries):
        level = reader.repair.level if entry.position <= reader.repair.upto else Level.NOTHING
        if entry.is_plain and not level:
            continue
        foreign = bool(reader.protocol) and entry.writer not in (None, reader.name)
        bare = foreign or level >= Level.FIELDS or (entry.said_at < stale and entry.position < question)
        message = _bare(entry.message) if bare and entry.role != "user" else entry.message
        if reader.protocol:
            message = _with_ids(message, ids, 0 if level >= Level.FIELDS else _longest_id(entry, reader))
            unanswered = entry.position in reader.repair.failed and _is_followed_by_the_user(entries, at)
            message = _with_parts(message, entry, reader, level, unanswered, entry.position > boundary)
        held = {} if bare else _wanted(entry.held, reader, steps or reader.verbatim)
        if held or message != entry.message:
            whole = message | held
            found[at] = msgspec.structs.replace(
                entry,
                message=whole,
                tokens=message_tokens(whole, count),
                blank=is_blank(whole) and not _shows_something(held, reader),
                stored=entry.original,
                repaired=message != entry.message,
            )
    return found


def _is_followed_by_the_user(entries: Sequence[Entry], at: int) -> bool:
    """A failed turn's input may have been answered by a later turn."""
    return entries[at].role == "user" and at + 1 < len(entries) and entries[at + 1].role == "user"


def short_id(given: str) -> str:
    """Nine letters and digits suit every provider."""
    return blake2b(given.encode()).hexdigest()[:9]


def _bare(message: Json) -> Json:
    bare = {"content": message["content"], **only(message, *_STANDARD)}
    if calls := calls_of(message):
        bare["tool_calls"] = [only(call, "id", "type", "function", "custom") for call in calls]
    return bare


def _wanted(held: Json, reader: Reader, signed: bool) -> Json:
    """The withheld fields that this model takes back. DeepSeek wants all its reasoning back, if it has tools."""
    if reader.protocol is None:
        return only(held, SIGNED, ORIGINAL_BLOCKS) if signed else {}
    if reader.protocol.originals is None:
        return only(held, "reasoning_content") if reader.has_tools else {}
    return only(held, reader.protocol.originals, *[SIGNED] * (signed and reader.protocol.originals == ORIGINAL_BLOCKS))


def _shows_something(held: Json, reader: Reader) -> bool:
    """A reply may be only the work of a provider's own tools."""
    originals = held.get(reader.protocol.originals or "") if reader.protocol else None
    return any(each.get("type") not in ("reasoning", "thinking", "message", "text") for each in originals or ())


def _longest_id(entry: Entry, reader: Reader) -> int:
    assert reader.protocol
    return 2**31 if entry.writer == reader.name or reader.verbatim else reader.protocol.longest_call_id


def _with_ids(message: Json, ids: dict[str, str], longest: int) -> Json:
    """`ids` carries the new ids from a call to its results."""
    if message["role"] == "tool":
        return message | {"tool_call_id": ids.get(message["tool_call_id"], message["tool_call_id"])}
    if not (calls := calls_of(message)):
        return message
    for given in (call["id"] for call in calls):
        ids[given] = given if len(given) <= longest else short_id(given)
    return message | {"tool_calls": [call | {"id": ids[call["id"]]} for call in calls]}


def _with_parts(message: Json, entry: Entry, reader: Reader, level: Level, unanswered: bool, is_new: bool) -> Json:
    assert reader.protocol
    attachments = attachments_of(message)
    if unanswered and level >= (Level.QUOTES if attachments else Level.UNANSWERED):
        return message | {"content": REFUSED}
    if not isinstance(message["content"], list):
        return message
    parts = []
    for part in message["content"]:
        if part["type"] == "text":
            parts.append(only(part, "type", "text") if level >= Level.FIELDS else part)
        elif entry.role == "assistant":
            is_its_own = entry.writer == reader.name or reader.verbatim or part["type"] == "refusal"
            parts += [part] * (is_its_own and level < Level.FIELDS)
        elif level >= (Level.UNANSWERED if unanswered else Level.LINKS if is_remote(part) else Level.ATTACHMENTS):
            parts.append(text_part(UNREAD))
        elif reader.protocol.part(part):
            parts.append(part)
        elif is_new and entry.role == "user":
            raise InvalidInput(f"This model cannot be sent this attachment of type '{part['type']}'. Leave it out.")
        else:
            parts.append(placeholder(part))
    return message | {"content": parts or None}
