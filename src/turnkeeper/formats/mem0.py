"""Reads what mem0's `get_all` returns: a list, `{"results": [...]}`, or the hosted platform's pages of those."""

import os
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, timedelta
from itertools import islice
from typing import Any, NamedTuple

from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.inputs import check_json, check_moment, check_text, optional_id
from turnkeeper.domain.messages import Json
from turnkeeper.domain.metadata import Metadata, check_metadata
from turnkeeper.formats import files
from turnkeeper.formats.files import END, Value

Source = str | os.PathLike[str] | Json | list[Any]
"""The path of a file of JSON or JSON Lines, or the data itself."""

# Fields that have no counterpart in a memory. They are kept in its metadata, as `mem0_id` and so on.
_KEPT = "id", "run_id", "app_id", "role", "attributed_to", "categories"


class Entry(NamedTuple):
    where: str
    """Its place and id, for a message about it."""
    data: Json
    user_id: str | None


class Record(NamedTuple):
    id: str | None
    text: str
    created_at: datetime | None
    updated_at: datetime | None
    expires_at: datetime | None
    agent: str | None
    speaker: str | None
    category: str | None
    metadata: Metadata


def is_mem0(path: str | os.PathLike[str]) -> bool:
    for value in islice(files.values(path), 1):
        match value.data:
            case {"messages": _} | {"mapping": _} | {"chat_messages": _} | {"content": _}:
                return False
            case {"results": list() | dict()} | {"memories": list()} | {"memory": _} | [{"memory": _}, *_]:
                return True
    return False


def entries(source: Source, problems: list[str]) -> list[Entry]:
    """Each memory with its user. What cannot be read so far is named in `problems`."""
    is_file = isinstance(source, str | os.PathLike)
    given = list(files.values(source)) if isinstance(source, str | os.PathLike) else [Value("", source)]
    if not given:
        raise InvalidInput(f"{source} is empty.")
    given = [value for value in given if value.data is not END]
    problems += [f"{value.where}: {value.problem}" for value in given if value.problem]
    found = []
    for number, data in enumerate(_unwrapped(value.data for value in given if not value.problem), 1):
        where = f"memory {number}"
        try:
            if not isinstance(data, dict) or "memory" not in data:
                raise InvalidInput("It is not one of mem0's memories: it has no 'memory'.")
            where += f" ({check_json(str(data['id'])[:64], 'id')})" if data.get("id") else ""
            found.append(Entry(where, data, _name(data, "user_id")))
        except InvalidInput as error:
            problems.append(f"{where}: {error}")
    if is_file and given and isinstance(last := given[-1].data, dict) and last.get("next"):
        problems.append("the next page: The last page in the file names one that is not there. Save every page.")
    return found


def is_an_agents_own(entry: Entry) -> bool:
    """mem0 also keeps memories for an agent or a run alone. Those may come from anyone who talked to it."""
    return entry.user_id is None and any(_field(entry.data, name) for name in ("agent_id", "run_id", "app_id"))


def read(data: Json) -> Record:
    created, updated = _moment(data, "created_at"), _moment(data, "updated_at")
    categories = data.get("categories") or [None]
    if not isinstance(categories, list):
        raise InvalidInput("The categories must be a list.")
    kept = {f"mem0_{name}": value for name in _KEPT if (value := _field(data, name))}
    return Record(
        id=_name(data, "id"),
        text=check_text(data["memory"], "memory"),
        created_at=created or updated,
        updated_at=max(filter(None, (created, updated)), default=None),
        expires_at=_expiry(data),
        agent=_name(data, "agent_id"),
        speaker=_name(data, "actor_id"),
        category=optional_id(categories[0], "category"),
        metadata=(check_metadata(data.get("metadata")) or {}) | check_json(kept, "memory"),
    )


def _unwrapped(values: Iterable[Any], depth: int = 0) -> Iterator[Any]:
    """The deepest real form is a list of pages whose `results` hold `results` again."""
    for data in values:
        match data:
            case {"results": inner} | {"memories": inner} if depth < 6:
                yield from _unwrapped([inner], depth + 1)
            case list() if depth < 6:
                yield from _unwrapped(data, depth + 1)
            case _:
                yield data


def _field(data: Json, name: str) -> Any:
    """mem0's JavaScript library writes `userId` for `user_id`."""
    first, *rest = name.split("_")
    return data.get(name, data.get(first + "".join(map(str.title, rest))))


def _name(data: Json, name: str) -> str | None:
    given = _field(data, name)
    return optional_id(str(given) if type(given) is int else None if given == "" else given, name)


def _moment(data: Json, name: str) -> datetime | None:
    return check_moment(given, name) if (given := _field(data, name)) else None


def _expiry(data: Json) -> datetime | None:
    """A memory with a plain date holds until that day ends, in UTC."""
    try:
        last_day = date.fromisoformat(_field(data, "expiration_date"))
        return datetime.combine(last_day + timedelta(1), datetime.min.time(), UTC)
    except TypeError, ValueError, OverflowError:
        return _moment(data, "expiration_date")
