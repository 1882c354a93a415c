"""Writes a request to the memory model, and reads its answer. Nothing that it says is trusted."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import msgspec

from turnkeeper.domain.errors import UnreadableAnswer
from turnkeeper.domain.inputs import check_json
from turnkeeper.domain.messages import Json

Shape = TypeVar("Shape")
_MOST_ITEMS = 200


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


def schema_of(shape: type[msgspec.Struct]) -> Json:
    """Providers' strict modes want every field required, no others allowed, and no defaults."""
    fields = {field.name: msgspec.json.schema(field.type) for field in msgspec.structs.fields(shape)}
    return record(**{name: {"type": "string", **each} for name, each in fields.items()})


def record(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def list_of(items: Json) -> Json:
    return {"type": "array", "items": items}


def read(answer: str, key: str) -> Json:
    """The JSON object with a list under `key`, past any reasoning or prose. Having none is never "nothing new"."""
    text = answer.partition("</think>")[2] or ("" if answer.lstrip().startswith("<think>") else answer)
    decoder, end = json.JSONDecoder(strict=False), 0
    found: Json | None = None
    for start in [each.start() for each in re.finditer(r'\{\s*"', text)]:
        if start < end:
            continue
        try:
            data, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            continue
        found = data if isinstance(data.get(key), list) else found
    if found is None:
        raise UnreadableAnswer(f"The memory model's answer is not whole JSON with a list of {key}.")
    return found


def items(given: object, shape: type[Shape], *, required: bool = True) -> tuple[list[Shape], int]:
    """The items that have this shape, and how many do not. One bad item does not cost the others."""
    listed: list[Any] = given if isinstance(given, list) else []
    good = []
    for item in listed[:_MOST_ITEMS]:
        try:
            fields = {name: value for name, value in check_json(item, "answer").items() if value is not None}
            good.append(msgspec.convert(fields, shape, strict=False))
        except (msgspec.ValidationError, ValueError, AttributeError):
            continue
    if required and len(listed) > 1 and not good:
        raise UnreadableAnswer("Nothing in the memory model's answer has the fields that it was asked for.")
    return good, len(listed) - len(good)
