"""Routes for turns: answered whole, streamed, or begun here and committed by a caller who runs their own model."""

import logging
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Header, Response

from turnkeeper import AsyncStream
from turnkeeper.domain.errors import InvalidInput, TurnkeeperError
from turnkeeper.domain.inputs import optional_id
from turnkeeper.domain.messages import Json
from turnkeeper.domain.records import Begun
from turnkeeper.server import schemas
from turnkeeper.server.callers import Calling, TheChat
from turnkeeper.server.encoding import as_json, event, events, with_text
from turnkeeper.server.problems import problem_of
from turnkeeper.server.routing import route

router = APIRouter(prefix="/v1/users/{user_id}/conversations/{conversation_id}", tags=["Turns"])

IdempotencyKey = Annotated[str | None, Header(description="A retry with the same key gets the same reply.")]
_STREAMS: dict[int | str, Json] = {200: {"content": {"text/event-stream": {}}}}


def unquoted(key: str | None) -> str | None:
    """Strip the quotes from an Idempotency-Key header. The standard requires them, but most clients leave them out."""
    return key[1:-1] if key and len(key) > 1 and key[0] == key[-1] == '"' else key


def failure(error: Exception) -> Json:
    """The problem to send as a stream's last event, since the HTTP status has already been sent."""
    if not isinstance(error, TurnkeeperError):
        logging.getLogger("turnkeeper").error("A stream failed with %s.", type(error).__name__)
    return problem_of(error)


@router.post("/turns", response_model=schemas.ReplyWithText, responses=_STREAMS)
async def send(caller: Calling, chat: TheChat, body: schemas.Sent, idempotency_key: IdempotencyKey = None) -> Response:
    """Send, edit or regenerate. With `stream`, the events are `start`, each `text`, and then `reply` or `error`."""
    if body.budget is not None:
        caller.require_tenant()
    options = body.options or {}
    named = body.model or optional_id(options.get("model"), "model's name")
    routed = route(caller, named, options | {"tools": body.tools})
    arguments: Json = body.given("stream") | {"idempotency_key": unquoted(idempotency_key)}
    arguments |= {"model": routed.name, "options": routed.options, "tools": routed.tools}
    if body.stream:
        return _streamed(await chat.astream(**arguments))
    return as_json(with_text(await chat.asend(**arguments)))


@router.get("/stream", responses=_STREAMS, response_class=Response)
async def resume(chat: TheChat, last_event_id: Annotated[str | None, Header()] = None) -> Response:
    """Carry on reading a stream, from any worker. With no `Last-Event-ID`, the latest turn's from its start."""
    identity, _, offset = (last_event_id or ":0").rpartition(":")
    if not (offset.isascii() and offset.isdigit() and len(offset) < 10):
        raise InvalidInput("Last-Event-ID must be the id of one of this server's events.")
    return _streamed(await chat.aresume(identity or None, offset=int(offset)))


@router.post("/cancel", response_model=schemas.ReplyWithText | None)
async def cancel(chat: TheChat) -> Response:
    """Stop the running turn, on whichever worker, and keep its text so far."""
    reply = await chat.acancel()
    return as_json(reply and with_text(reply))


@router.post("/preview", response_model=schemas.Prompted)
async def preview(caller: Calling, chat: TheChat, body: schemas.Asked) -> Response:
    """The prompt and plan that a turn would get now. It writes nothing."""
    caller.require_tenant()
    return as_json((await chat.apreview(**body.given()))._asdict())


@router.post("/begin", response_model=Begun)
async def begin(
    caller: Calling, chat: TheChat, body: schemas.Beginning, idempotency_key: IdempotencyKey = None
) -> Response:
    """Begin a turn and get its prompt, to run your own model."""
    caller.require_tenant()
    return as_json(await chat.abegin(**body.given(), idempotency_key=unquoted(idempotency_key)))


@router.post("/commit", response_model=schemas.ReplyWithText)
async def commit(caller: Calling, chat: TheChat, body: schemas.Committed) -> Response:
    """End a begun turn with its reply."""
    caller.require_tenant()
    return as_json(with_text(await chat.acommit(**body.given())))


@router.post("/renew", status_code=204)
async def renew(caller: Calling, chat: TheChat, body: schemas.Held) -> None:
    """Start a begun turn's lease again."""
    caller.require_tenant()
    await chat.arenew(body.token)


@router.post("/fail", status_code=204)
async def fail(caller: Calling, chat: TheChat, body: schemas.Held) -> None:
    """Give up a begun turn. Its key may run again."""
    caller.require_tenant()
    await chat.afail(body.token)


def _streamed(stream: AsyncStream) -> Response:
    async def source() -> AsyncIterator[bytes]:
        yield event({"id": stream.id}, "start", f"{stream.id}:{stream.offset}")
        try:
            async for text in stream:
                yield event({"text": text}, "text", f"{stream.id}:{stream.offset}")
            yield event(with_text(stream.reply), "reply")
        except Exception as error:
            yield event(failure(error), "error")

    return events(source())
