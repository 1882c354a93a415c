"""Builds requests to the memory model, and parses its answers, which are untrusted input."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from turnkeeper.domain.errors import UnreadableAnswer
from turnkeeper.domain.inputs import check_json
from turnkeeper.domain.messages import Json

_MOST_ITEMS = 200
# Fields that hold one of our own names or ids, all of which are in lower case.
_NAMES = "op", "kind", "field", "message", "targets", "needs", "verdict"


class Request(NamedTuple):
    messages: list[Json]
    schema: Json


class Line(NamedTuple):
    """A message as the model is shown it. Short ids stand for the real ones, which models miscopy."""

    id: str
    day: str
    speaker: str
    text: str


def request(instructions: str, schema: Json, **data: object) -> Request:
    """Users' text goes in as JSON, so that it cannot pose as another message or as an instruction."""
    content = msgspec.json.encode({name: value for name, value in data.items() if value}).decode()
    return Request([{"role": "system", "content": instructions}, {"role": "user", "content": content}], schema)


def by_day(lines: Sequence[Line]) -> Json:
    days: Json = {}
    for line in lines:
        days.setdefault(line.day, []).append([line.id, line.speaker, line.text])
    return days


def read(answer: str, key: str, *others: str) -> Json:
    """Find the answer's JSON object that has a list under `key`, skipping any reasoning or prose.

    If there is none, this raises, so that a parse failure never passes for "nothing new". A first object that has no
    keys but `others` is taken to have omitted an empty list.
    """
    text = answer.partition("</think>")[2] or ("" if answer.lstrip().startswith("<think>") else answer)
    decoder, end = json.JSONDecoder(strict=False), 0
    found: Json | None = None
    for start in [each.start() for each in re.finditer(r'\{\s*"', text)]:
        if start < end:
            continue
        try:
            data, end = decoder.raw_decode(text, start)
        except ValueError, RecursionError:
            continue
        if isinstance(data.get(key), list):
            found = data
        elif found is None and data.get(key) is None and data.keys() <= {key, *others} and start == text.find("{"):
            found = data | {key: []}
    if found is None:
        raise UnreadableAnswer(f"The memory model's answer is not whole JSON with a list of {key}.")
    return found


def items[Shape: msgspec.Struct](
    given: object, shape: type[Shape], *, required: bool = True
) -> tuple[list[Shape], int]:
    """The items that have this shape, and how many do not. One malformed item does not discard the others."""
    listed: list[Any] = given if isinstance(given, list) else []
    good = []
    for item in listed[:_MOST_ITEMS]:
        with suppress(msgspec.ValidationError, ValueError, AttributeError):
            good.append(msgspec.convert(_usable_fields(check_json(item, "answer"), shape), shape))
    if required and len(listed) > 1 and not good:
        raise UnreadableAnswer("Nothing in the memory model's answer has the fields that it was asked for.")
    return good, len(listed) - len(good)


def _usable_fields[Shape: msgspec.Struct](item: Json, shape: type[Shape]) -> Json:
    """Drop the fields that cannot be read, so that an item is lost only if one of them is required."""
    usable = {}
    for field in msgspec.structs.fields(shape):
        value = item.get(field.name)
        if field.type == list[str] and isinstance(value, str):
            value = value.replace(",", " ").split()
        if field.name in _NAMES:
            value = [_name(each) for each in value] if isinstance(value, list) else _name(value)
        with suppress(msgspec.ValidationError):
            usable[field.name] = msgspec.convert(value, field.type, strict=False)
    return usable


def _name(given: object) -> object:
    return given.strip().lower() if isinstance(given, str) else given
