"""Metadata: a small JSON object that an application attaches to a record, and filters by. No model sees it."""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from turnkeeper.domain.errors import InvalidInput, LimitExceeded
from turnkeeper.domain.inputs import check_json

MAX_METADATA_BYTES = 4096

Metadata = dict[str, Any]


def check_metadata(value: object) -> Metadata | None:
    if value is None:
        return None
    if not isinstance(value, Mapping):
        raise InvalidInput(f"The metadata must be a JSON object, not {type(value).__name__}.")
    checked: Metadata = check_json(value, "metadata")
    if (size := len(msgspec.json.encode(checked))) > MAX_METADATA_BYTES:
        raise LimitExceeded(f"The metadata has {size:,} bytes as JSON; the limit is {MAX_METADATA_BYTES:,}.")
    return checked


def parse_metadata(text: str | None) -> Metadata | None:
    """From a query parameter or a command's option."""
    try:
        return None if text is None else check_metadata(msgspec.json.decode(text))
    except msgspec.DecodeError, RecursionError, UnicodeError:
        raise InvalidInput('The metadata must be a JSON object, such as {"source": "crm"}.') from None


def screened_metadata(value: Any, screen: Callable[[Any], Any], key: str = "") -> Any:
    """Gives `screen` each key and value by itself. Given a whole object, it would spare a message's `id` and `type`."""
    if isinstance(value, dict):
        return {screen(name): screened_metadata(item, screen, name) for name, item in value.items()}
    if isinstance(value, list):
        return [screened_metadata(item, screen, key) for item in value]
    # A number is recognised with the help of its key.
    return screen(value) if isinstance(value, str) else screen({key: value})[key]


def has_pairs(metadata: Mapping[str, Any] | None, wanted: Mapping[str, Any] | None) -> bool:
    """Whether each of the wanted keys is there, with an equal value."""
    held = metadata or {}
    return all(key in held and _equal(held[key], value) for key, value in (wanted or {}).items())


def _equal(one: object, other: object) -> bool:
    """As JSON values. Python alone would take `true` for 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return len(one) == len(other) and has_pairs(one, other)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_equal, one, other, strict=True))
    return one == other and isinstance(one, bool) == isinstance(other, bool)
