"""Writes JSON and server-sent events."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import Any, Protocol

import msgspec
from fastapi import Response
from fastapi.responses import StreamingResponse

from turnkeeper.domain.errors import NotFound
from turnkeeper.domain.records import Reply


class _Identified(Protocol):
    @property
    def id(self) -> str: ...


def as_json(
    value: object, status: int = 200, headers: Mapping[str, str] | None = None, media_type: str = "application/json"
) -> Response:
    return Response(msgspec.json.encode(value), status, headers, media_type)


def with_text(reply: Reply) -> dict[str, Any]:
    return {**msgspec.to_builtins(reply), "text": reply.text, "model": reply.model}


def page(fetched: Sequence[_Identified], limit: int, shown: Callable[[Any], object] = lambda item: item) -> Response:
    """One page of a list. Pass more than `limit` items in `fetched` if there is a next page."""
    return as_json(
        {"data": list(map(shown, fetched[:limit])), "next": fetched[limit - 1].id if len(fetched) > limit else None}
    )


def following(items: Sequence[_Identified], after: str | None) -> Sequence[_Identified]:
    ids = [item.id for item in items]
    if after is not None and after not in ids:
        raise NotFound("The list has no item with the id in `after`. Start again from its beginning.")
    return items[0 if after is None else ids.index(after) + 1 :]


def event(data: object, name: str | None = None, identity: str | None = None) -> bytes:
    fields = (f"event: {name}\n" if name else "") + (f"id: {identity}\n" if identity else "")
    return b"%sdata: %s\n\n" % (fields.encode(), msgspec.json.encode(data))


def events(source: AsyncIterator[bytes], headers: Mapping[str, str] | None = None) -> Response:
    # `x-accel-buffering` tells nginx not to buffer the stream.
    return StreamingResponse(source, 200, {**(headers or {}), "x-accel-buffering": "no"}, "text/event-stream")
