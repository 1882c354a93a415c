"""The OpenAI-compatible routes: Chat Completions, with memory and exactly-once turns."""

import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from hashlib import blake2b
from urllib.parse import quote

from fastapi import APIRouter, Response

from turnkeeper import Conversation, Reply
from turnkeeper.api.completions import Transcript, TurnAddress
from turnkeeper.domain.messages import Json
from turnkeeper.server import schemas
from turnkeeper.server.callers import Caller, Calling, identifier
from turnkeeper.server.encoding import as_json, event, events
from turnkeeper.server.turns import IdempotencyKey, failure, options_for, unquoted

router = APIRouter(prefix="/v1", tags=["OpenAI"])


@router.get("/models")
async def models(caller: Calling) -> Response:
    """The server's one model."""
    model = {"id": _model(caller), "object": "model", "created": 0, "owned_by": "turnkeeper"}
    return as_json({"object": "list", "data": [model]})


@router.post("/chat/completions", responses={200: {"content": {"text/event-stream": {}}}})
async def complete(caller: Calling, body: schemas.Completion, idempotency_key: IdempotencyKey = None) -> Response:
    """The user is named by `X-User-Id` or `user`, and the conversation by `X-Conversation-Id`."""
    key = unquoted(idempotency_key)
    transcript = Transcript(
        body.messages,
        *_conversation(caller, body, key),
        idempotency_key=key,
        is_retry=caller.request.headers.get("x-stainless-retry-count", "0") != "0",
        tools=body.tools,
        options=options_for(caller, body.model_extra),
    )
    head: Json = {"created": int(time.time()), "model": _model(caller)}
    if body.stream:
        address, pieces = await caller.completions.astream(transcript)
        head = {"id": address.turn_id, "object": "chat.completion.chunk", **head}
        return events(_chunks(pieces, head, bool((body.stream_options or {}).get("include_usage"))), _headers(address))
    address, reply = await caller.completions.acomplete(transcript)
    choice = {
        "index": 0,
        "message": {"content": None, **reply.message},
        "finish_reason": _finish_reason(reply),
        "logprobs": None,
    }
    whole = {"id": reply.turn_id, "object": "chat.completion", **head, "choices": [choice], "usage": _usage(reply)}
    return as_json(whole, headers=_headers(address))


def _conversation(caller: Caller, body: schemas.Completion, key: str | None) -> tuple[Conversation | None, bool]:
    """The conversation to store the request in, if any, and whether to find it by its transcript instead of its id."""
    user = caller.header("x-user-id", "x-openwebui-user-id") or (body.user and identifier(body.user.encode()))
    user, conversation = user or caller.key.user_id, caller.header("x-conversation-id", "x-openwebui-chat-id")
    owner = caller.user(user) if user else None
    # Open WebUI's own requests, for a title or tags, are no part of the chat.
    if caller.header("x-openwebui-task") or not (owner or conversation or key):
        return None, False
    if owner is None:
        name = blake2b(f"{conversation}\0{None if conversation else key}".encode(), digest_size=16).hexdigest()
        return caller.user(f"anonymous:{name}").conversation(conversation or "only", memory=False), False
    project, agent = caller.header("x-project-id"), caller.header("x-agent-id")
    return owner.conversation(conversation or "unknown", project=project, agent=agent), not conversation


async def _chunks(pieces: AsyncGenerator[str | Reply], head: Json, with_usage: bool) -> AsyncIterator[bytes]:
    def chunk(delta: Json, ending: str | None = None) -> bytes:
        return event({**head, "choices": [{"index": 0, "delta": delta, "finish_reason": ending}]})

    role = {"role": "assistant"}
    try:
        async with aclosing(pieces):
            async for piece in pieces:
                if isinstance(piece, str):
                    yield chunk({**role, "content": piece})
                    role = {}
                    continue
                others = {
                    name: value for name, value in piece.message.items() if name not in ("role", "content") and value
                }
                if piece.tool_calls:
                    others["tool_calls"] = [{"index": index, **call} for index, call in enumerate(piece.tool_calls)]
                usage = event({**head, "choices": [], "usage": _usage(piece)}) if with_usage else b""
                yield (
                    (chunk(others) if others else b"") + chunk({}, _finish_reason(piece)) + usage + b"data: [DONE]\n\n"
                )
    except Exception as error:
        yield event({"error": failure(error)["error"]})


def _model(caller: Caller) -> str:
    return (caller.completions.model_name or "none").split(":", 1)[-1]


def _headers(address: TurnAddress) -> dict[str, str]:
    if address.conversation_id is None:
        return {}
    return {"x-conversation-id": quote(address.conversation_id, safe=":"), "x-turn-id": address.turn_id}


def _finish_reason(reply: Reply) -> str:
    return reply.usage.cut_off or ("tool_calls" if reply.tool_calls else "stop")


def _usage(reply: Reply) -> Json:
    usage = reply.usage
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
    }
