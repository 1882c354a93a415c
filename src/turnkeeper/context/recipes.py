"""A prompt's recipe: what it takes, beside the log, to put it together again. It holds no user's text."""

import zlib
from collections.abc import Sequence
from typing import Any

import msgspec

from turnkeeper.context import sketches
from turnkeeper.context.blocks import Section
from turnkeeper.context.entries import Entry
from turnkeeper.context.request import Added, Prompt
from turnkeeper.context.sketches import Hash


class Line(msgspec.Struct, array_like=True):
    id: str
    heading: list[Any] | None
    label: list[Any]
    text: list[Any]
    cites: Sequence[str] = ()
    """The ids of other memories that it quotes."""


class AddedStep(msgspec.Struct, array_like=True, tag=0):
    blocks: list[tuple[str, list[Line]]]
    has_preface: bool


class MessageStep(msgspec.Struct, array_like=True, omit_defaults=True, tag=1):
    position: int
    """0 for a message that is not stored."""
    role: str
    check: int
    change: Any = None
    """How it differed from the stored message, before it was shortened."""
    keep: int | None = None
    """How many characters of it were kept, if it was shortened."""


class SystemStep(msgspec.Struct, array_like=True, tag=2):
    hash: int


class Recipe(msgspec.Struct, array_like=True):
    hash: int
    steps: list[AddedStep | MessageStep | SystemStep]


def pack(prompt: Prompt, hashed: Hash, whole: int) -> bytes:
    """`whole` is the keyed hash of the encoded prompt."""
    steps = [
        SystemStep(hashed(each))
        if isinstance(each, str)
        else _added(each, hashed)
        if isinstance(each, Added)
        else _message(each, hashed)
        for each in prompt.layout
    ]
    return zlib.compress(msgspec.msgpack.encode(Recipe(whole, steps)), 1)


def unpack(packed: bytes) -> Recipe:
    return msgspec.msgpack.decode(zlib.decompress(packed), type=Recipe)


def check_of(message: object) -> int:
    """Short, so that it tells nothing of an erased message. It only says which message no longer rebuilds."""
    return zlib.crc32(msgspec.json.encode(message)) & 0xFF


def _message(entry: Entry, hashed: Hash) -> MessageStep:
    before, keep = entry.clipped or (entry.message, None)
    if entry.id:
        change = entry.stored and sketches.difference(before, entry.stored, hashed)
    else:
        change = {"literal": entry.message} if entry.role == "user" else {"result_of": entry.message["tool_call_id"]}
    return MessageStep(entry.position * bool(entry.id), entry.role, check_of(entry.message), change, keep)


def _added(added: Added, hashed: Hash) -> AddedStep:
    def label(text: str) -> sketches.Sketch:
        return sketches.sketch(text, sketches.IN_LABEL, hashed)

    blocks = []
    for section, items in added.blocks:
        lines = [
            # An application's documents are not stored, and neither is anything that would identify their text.
            Line(item.id, None, [], [])
            if section is Section.CONTEXT
            else Line(
                item.id,
                None if heading is None else label(heading),
                label(item.label),
                label(item.text)
                if section is Section.DATE
                else sketches.sketch(item.text, sketches.IN_CUT_TEXT if item.cut else sketches.IN_TEXT, hashed),
                item.uncertain_ids,
            )
            for heading, item in items
        ]
        blocks.append((section.name, lines))
    return AddedStep(blocks, bool(added.preface))
