"""OpenAI's Chat Completions route."""

from fastapi import APIRouter, Response

from turnkeeper.api.completions import TurnAddress
from turnkeeper.domain.fields import without
from turnkeeper.domain.messages import ORIGINAL_BLOCKS, ORIGINAL_ITEMS
from turnkeeper.protocols.chat.messages import CHAT
from turnkeeper.protocols.chat.replies import ChatWriter
from turnkeeper.server.gateway import bodies
from turnkeeper.server.gateway.exchange import STREAMS, Exchanging
from turnkeeper.server.routing import route

router = APIRouter(prefix="/v1", tags=["OpenAI"])


@router.post("/chat/completions", responses=STREAMS)
async def complete(exchange: Exchanging, body: bodies.Completion) -> Response:
    """The user is named by `X-User-Id`, `user` or `safety_identifier`, and the conversation by `X-Conversation-Id`."""
    routed = route(exchange.caller, body.model, body.parameters("user", "stream_options"), CHAT)
    place = exchange.place(exchange.named_user(body.user, body.safety_identifier))
    with_usage = bool((body.stream_options or {}).get("include_usage"))

    def writer(address: TurnAddress) -> ChatWriter:
        identity = address.turn_id.replace("turn_", "chatcmpl-")
        return ChatWriter(identity, routed.label, native=routed.native, with_usage=with_usage)

    # Only our own translation may say what a message was made from.
    messages = [without(message, ORIGINAL_BLOCKS, ORIGINAL_ITEMS) for message in body.messages]
    transcript = exchange.transcript(messages, place, routed)
    return await exchange.answer(transcript, CHAT, writer, stream=bool(body.stream))
