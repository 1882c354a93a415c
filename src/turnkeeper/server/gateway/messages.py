"""Anthropic's Messages routes."""

from fastapi import APIRouter, Response

from turnkeeper.api.completions import Transcript, TurnAddress
from turnkeeper.domain.fields import only
from turnkeeper.domain.inputs import check_json
from turnkeeper.protocols.anthropic.messages import blocks_of, from_anthropic
from turnkeeper.protocols.anthropic.parameters import MESSAGES, PREFILL
from turnkeeper.protocols.anthropic.replies import MessagesWriter
from turnkeeper.protocols.protocol import shaped
from turnkeeper.server.encoding import as_json
from turnkeeper.server.gateway import bodies
from turnkeeper.server.gateway.exchange import STREAMS, Exchange, Exchanging
from turnkeeper.server.routing import Route, route

router = APIRouter(prefix="/v1/messages", tags=["Anthropic"])


@router.post("", responses=STREAMS)
async def create(exchange: Exchanging, body: bodies.Message) -> Response:
    """The user is named by `X-User-Id` or `metadata.user_id`, and the conversation by `X-Conversation-Id`."""
    transcript, routed = _read(exchange, body)

    def writer(address: TurnAddress) -> MessagesWriter:
        return MessagesWriter(address.turn_id.replace("turn_", "msg_"), routed.label, native=routed.native)

    return await exchange.answer(transcript, MESSAGES, writer, stream=bool(body.stream))


@router.post("/count_tokens")
async def count_tokens(exchange: Exchanging, body: bodies.Counted) -> Response:
    """The request's input tokens, with an estimate of what memory would add. It stores nothing."""
    transcript, _ = _read(exchange, body)
    tokens = await exchange.caller.completions.acount_tokens(transcript)
    return as_json({"input_tokens": tokens})


def _read(exchange: Exchange, body: bodies.Counted) -> tuple[Transcript, Route]:
    routed = route(exchange.caller, body.model, body.parameters(), MESSAGES)
    messages = [
        each
        for given in body.messages
        for each in from_anthropic(check_json(only(given, "role", "content"), "message"), certain=True)
    ]
    if routed.native:
        if isinstance(body.system, list) and body.system:
            routed.options["system"] = check_json(body.system, "system text")
        if beta := ",".join(exchange.caller.request.headers.getlist("anthropic-beta")):
            routed.options["extra_headers"] = {"anthropic-beta": beta}
        match messages:
            case [*_, {"role": "assistant", "original_blocks": _}]:
                # A turn that a server tool paused goes on from its reply so far.
                routed.options[PREFILL] = []
            case [*_, {"role": "user" | "tool"}, {"role": "assistant"} as start]:
                # The start of the reply is no history, and must not make history of the message before it.
                with shaped("last message"):
                    routed.options[PREFILL] = blocks_of(start)
                messages.pop()
    messages = [{"role": "system", "content": body.system}] * bool(body.system) + messages
    place = exchange.place(exchange.named_user((body.metadata or {}).get("user_id")))
    return exchange.transcript(messages, place, routed), routed
