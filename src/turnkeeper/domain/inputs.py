"""The limits on what callers pass in, and the checks that enforce them."""

import math
import re
from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from enum import StrEnum
from typing import Any

import msgspec

from turnkeeper.domain.errors import InvalidInput, LimitExceeded

MAX_ID_CHARACTERS = 256
MAX_TEXT_BYTES = 2**20
MAX_REQUEST_BYTES = 32 * 2**20
MAX_DEPTH = 64

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")


def check_id(value: object, name: str) -> str:
    """An id is compared exactly, so one that cannot be stored exactly is refused rather than repaired."""
    if not isinstance(value, str):
        raise InvalidInput(f"The {name} must be a string, not {type(value).__name__}.")
    if len(value) > MAX_ID_CHARACTERS:
        raise LimitExceeded(f"The {name} has {len(value):,} characters; the limit is {MAX_ID_CHARACTERS}.")
    if not value.strip():
        raise InvalidInput(f"The {name} is empty.")
    if _UNSTORABLE.search(value):
        raise InvalidInput(f"The {name} holds a NUL or a lone surrogate.")
    return value


def optional_id(value: object, name: str) -> str | None:
    return None if value is None else check_id(value, name)


def check_text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise InvalidInput(f"The {name} must be a string, not {type(value).__name__}.")
    if len(value) > MAX_TEXT_BYTES or len(value.encode(errors="surrogatepass")) > MAX_TEXT_BYTES:
        raise LimitExceeded(f"The {name} is over the limit of 1 MB of text. Split it or send less.")
    return well_formed(value)


def check_number(value: object, name: str, least: float, most: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not least <= value <= most:
        bounds = f"of at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
        raise InvalidInput(f"The {name} must be a number {bounds}.")
    return value


def check_count(value: object, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value < 2**31:
        raise InvalidInput(f"The {name} must be a whole number from {least} to {2**31 - 1:,}.")
    return value


def check_choice[Choice: StrEnum](value: str, choices: type[Choice], name: str) -> Choice:
    try:
        return choices(value)
    except ValueError:
        raise InvalidInput(f"The {name} must be one of: {', '.join(choices)}.") from None


def check_moment(value: object, name: str) -> datetime:
    """A datetime or an ISO 8601 string, in UTC. One with no zone is taken to be UTC."""
    try:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(value)  # type: ignore[arg-type]
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except TypeError, ValueError, OverflowError:
        raise InvalidInput(f"The {name} must be an ISO 8601 time, such as 2026-03-01T09:30:00Z.") from None


def well_formed(text: str) -> str:
    """`text` with surrogate pairs joined and each lone surrogate replaced by U+FFFD."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def check_json(value: object, name: str, depth: int = 1) -> Any:
    """A copy of `value` as plain JSON data. SDK objects and dataclasses become dicts."""
    if isinstance(value, str):
        return well_formed(value.value if isinstance(value, StrEnum) else str(value))
    if value is None or type(value) in (bool, int):
        return value
    if isinstance(value, float):
        if not math.isfinite(value):
            raise InvalidInput(f"The {name} holds NaN or an infinity, which JSON cannot store.")
        return float(value)
    if depth > MAX_DEPTH:
        raise LimitExceeded(f"The {name} is nested more than {MAX_DEPTH} levels deep.")
    if isinstance(value, Mapping):
        return {well_formed(str(key)): check_json(item, name, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [check_json(item, name, depth + 1) for item in value]
    if hasattr(value, "model_dump"):
        return check_json(value.model_dump(exclude_unset=True, warnings=False), name, depth)
    try:
        return check_json(msgspec.to_builtins(value), name, depth)
    except TypeError:
        raise InvalidInput(f"The {name} holds a {type(value).__name__}, which is not JSON data.") from None


def json_object(text: str | None) -> dict[str, Any] | None:
    """A filter on metadata, as a query string or a command line gives it."""
    try:
        return None if text is None else msgspec.json.decode(text, type=dict)
    except msgspec.DecodeError, UnicodeError:
        raise InvalidInput('The metadata must be a JSON object, such as {"plan": "pro"}.') from None


def check_size(size: int) -> None:
    if size > MAX_REQUEST_BYTES:
        raise LimitExceeded("The request is over the limit of 32 MB. Send it in smaller parts.")


def check_payload(value: object, name: str) -> Any:
    """`check_json` plus the size limit, for a value that makes up a whole request."""
    data = check_json(value, name)
    check_size(len(msgspec.json.encode(data)))
    return data


def with_weekday(day: date) -> str:
    """The date and its weekday, which models need to resolve "next Friday". Avoids the locale-bound `strftime`."""
    return f"{day.isoformat()} {('Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat', 'Sun')[day.weekday()]}"


def to_micros(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def from_micros(micros: int) -> datetime:
    return _EPOCH + micros * _MICROSECOND
