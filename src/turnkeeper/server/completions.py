"""OpenAI's Chat Completions, with memory and exactly-once turns."""

import time
from collections.abc import AsyncIterator, Callable
from functools import partial
from hashlib import blake2b
from urllib.parse import quote

from fastapi import APIRouter, Response

from turnkeeper.domain.messages import Json
from turnkeeper.domain.records import Reply
from turnkeeper.engine import generation, scratch, stream, transcripts
from turnkeeper.engine.asking import Ask
from turnkeeper.engine.asynchrony import offload
from turnkeeper.engine.place import Place
from turnkeeper.engine.runtime import Runtime
from turnkeeper.engine.stream import AsyncStream, Stream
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
    key, own = unquoted(idempotency_key), caller.keeper._runtime
    kept = _place(caller, body, key)
    runtime, place = (own, kept) if kept else (caller.request.app.state.scratch, scratch.nobody())
    retry = caller.request.headers.get("x-stainless-retry-count", "0") != "0"
    options = options_for(caller, body.model_extra)
    ask = partial(
        transcripts.ask_for, runtime, place, body.messages, key=key, retry=retry, tools=body.tools, options=options
    )
    done = (lambda: None) if kept else partial(own.spawn, scratch.discard, runtime, place)
    head: Json = {"created": int(time.time()), "model": _model(caller)}
    if body.stream:
        return await _streamed(own, runtime, ask, head, bool((body.stream_options or {}).get("include_usage")), done)
    try:
        asked, reply = await offload(own, lambda: (made := ask(), generation.run(runtime, made)))
    finally:
        done()
    choice = {
        "index": 0,
        "message": {"content": None, **reply.message},
        "finish_reason": _ending(reply),
        "logprobs": None,
    }
    whole = {"id": reply.turn_id, "object": "chat.completion", **head, "choices": [choice], "usage": _usage(reply)}
    return as_json(whole, headers=_headers(asked))


def _place(caller: Caller, body: schemas.Completion, key: str | None) -> Place | None:
    """None if nothing of the request is to be kept. With no `id`, the conversation is found by its transcript."""
    user = caller.header("x-user-id", "x-openwebui-user-id") or (body.user and identifier(body.user.encode()))
    user, conversation = user or caller.key.user_id, caller.header("x-conversation-id", "x-openwebui-chat-id")
    owner = caller.user(user) if user else None
    # Open WebUI's own requests, for a title or tags, are no part of the chat.
    if caller.header("x-openwebui-task") or not (owner or conversation or key):
        return None
    if owner is None:
        name = blake2b(f"{conversation}\0{None if conversation else key}".encode(), digest_size=16).hexdigest()
        return caller.user(f"anonymous:{name}").conversation(conversation or "only", memory=False)._place
    place = owner.conversation(
        conversation or "unknown", project=caller.header("x-project-id"), agent=caller.header("x-agent-id")
    )._place
    return place._replace(id=conversation or "")


async def _streamed(
    own: Runtime, runtime: Runtime, ask: Callable[[], Ask], head: Json, with_usage: bool, done: Callable[[], object]
) -> Response:
    def start() -> tuple[Ask, Stream, str]:
        """It waits for the first text, so that a provider's refusal still gets its own status."""
        begun = stream.start(runtime, asked := ask())
        return asked, begun, next(begun, "")

    try:
        asked, begun, first = await offload(own, start, undo=done)
    except Exception:
        done()
        raise
    head = {"id": asked.turn_id, "object": "chat.completion.chunk", **head}

    def chunk(delta: Json, ending: str | None = None) -> bytes:
        return event({**head, "choices": [{"index": 0, "delta": delta, "finish_reason": ending}]})

    async def source() -> AsyncIterator[bytes]:
        try:
            yield chunk({"role": "assistant", "content": first})
            async for text in (rest := AsyncStream.of(own, begun)):
                yield chunk({"content": text})
            reply = rest.reply
            others = {
                field: value for field, value in reply.message.items() if field not in ("role", "content") and value
            }
            if reply.tool_calls:
                others["tool_calls"] = [{"index": index, **call} for index, call in enumerate(reply.tool_calls)]
            usage = event({**head, "choices": [], "usage": _usage(reply)}) if with_usage else b""
            yield (chunk(others) if others else b"") + chunk({}, _ending(reply)) + usage + b"data: [DONE]\n\n"
        except Exception as error:
            yield event({"error": failure(error)["error"]})
        finally:
            done()

    return events(source(), _headers(asked))


def _model(caller: Caller) -> str:
    model = caller.keeper._runtime.config.model
    return model.name.split(":", 1)[-1] if model else "none"


def _headers(ask: Ask) -> dict[str, str]:
    place = ask.compiler.place
    return {"x-conversation-id": quote(place.id, safe=":"), "x-turn-id": ask.turn_id} if place.identity.tenant else {}


def _ending(reply: Reply) -> str:
    return reply.usage.cut_off or ("tool_calls" if reply.tool_calls else "stop")


def _usage(reply: Reply) -> Json:
    usage = reply.usage
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
    }
