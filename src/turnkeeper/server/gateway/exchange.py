"""What the three protocols' routes share: whose turn a request is, which model it reaches, and how it is answered."""

import json
import os
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable
from contextlib import aclosing
from hashlib import blake2b
from typing import Annotated, Literal, NamedTuple
from urllib.parse import quote

from fastapi import Depends, Header, Response

from turnkeeper import Conversation, Reply, User
from turnkeeper.api.completions import ANONYMOUS, Transcript, TurnAddress, for_one_call, is_anonymous
from turnkeeper.domain.inputs import well_formed
from turnkeeper.domain.messages import Json
from turnkeeper.protocols.chat.messages import CHAT
from turnkeeper.protocols.pieces import Piece, Writer
from turnkeeper.protocols.protocol import Protocol
from turnkeeper.server import problems
from turnkeeper.server.callers import ACCESS, Caller, Calling, identifier
from turnkeeper.server.encoding import as_json, events
from turnkeeper.server.gateway import open_webui
from turnkeeper.server.routing import Route
from turnkeeper.server.turns import IdempotencyKey, failure, unquoted

STREAMS: dict[int | str, Json] = {200: {"content": {"text/event-stream": {}}}}


class Place(NamedTuple):
    """Where a turn is stored. With no conversation, it is not."""

    conversation: Conversation | None = None
    find: bool = False
    """Whether the conversation is to be found by the transcript."""


class Exchange(NamedTuple):
    caller: Caller
    key: str | None
    memory: bool | Literal["read"]

    def named_user(self, *in_the_body: str | None) -> User | None:
        """A header outranks the body, which outranks a user's own key."""
        caller, given = self.caller, next(filter(None, in_the_body), None)
        name = caller.header("x-user-id") or open_webui.user_of(caller)
        name = name or (given and identifier(well_formed(given).encode())) or caller.key.user_id
        return caller.user(name) if name else None

    def anonymous_user(self, conversation: str | None = None) -> User:
        """The same conversation id, or else the same key, gives the same one."""
        seed = f"{conversation}\0{None if conversation else self.key or os.urandom(16).hex()}"
        return self.caller.user(ANONYMOUS + blake2b(seed.encode(), digest_size=16).hexdigest())

    def conversation(self, user: User, identity: str) -> Conversation:
        if is_anonymous(user.id):
            return user.conversation(identity, memory=False)
        project, agent = self.caller.header("x-project-id"), self.caller.header("x-agent-id")
        return for_one_call(user.conversation(identity, project=project, agent=agent, memory=self.memory))

    def place(self, user: User | None, *, kept: bool = False) -> Place:
        """With `kept`, the turn is stored even if it names neither a user nor a conversation."""
        named = self.caller.header("x-conversation-id", "x-openwebui-chat-id")
        if user:
            return Place(self.conversation(user, named or "unknown"), not named)
        if named or self.key or kept:
            return Place(self.conversation(self.anonymous_user(named), named or "only"))
        return Place()

    def transcript(self, messages: list[Json], place: Place, routed: Route) -> Transcript:
        preface = ""
        if open_webui.is_an_aside(self.caller, messages):
            place = Place()
        elif place.conversation:
            messages, preface = open_webui.without_documents(self.caller, messages)
        is_retry = self.caller.request.headers.get("x-stainless-retry-count", "0") != "0"
        return Transcript(
            messages, *place, self.key, is_retry, routed.tools, routed.options, routed.name, preface=preface
        )

    async def answer(
        self, transcript: Transcript, protocol: Protocol, writer: Callable[[TurnAddress], Writer], *, stream: bool
    ) -> Response:
        if not stream:
            address, reply = await self.caller.completions.acomplete(transcript)
            return as_json(writer(address).whole(reply), headers=_headers(address))
        address, pieces = await self.caller.completions.astream(transcript)
        return events(_written(pieces, writer(address), protocol), _headers(address))


async def _exchange(
    caller: Calling,
    idempotency_key: IdempotencyKey = None,
    x_memory: Annotated[
        Literal["on", "read", "off"], Header(description="Whether this one call reads and feeds memory.")
    ] = "on",
) -> Exchange:
    return Exchange(caller, unquoted(idempotency_key), ACCESS[x_memory])


Exchanging = Annotated[Exchange, Depends(_exchange)]


async def _written(
    pieces: AsyncGenerator[Piece | Reply | None], writer: Writer, protocol: Protocol
) -> AsyncIterator[bytes]:
    def encoded(written: Iterable[Json]) -> bytes:
        # A provider may split a surrogate pair between two events. Each half then goes on as its JSON escape.
        lines = (
            ("" if protocol is CHAT else f"event: {each['type']}\n")
            + f"data: {json.dumps(each, ensure_ascii=False, separators=(',', ':'))}\n\n"
            for each in written
        )
        return "".join(lines).encode(errors="backslashreplace")

    try:
        async with aclosing(pieces):
            async for piece in pieces:
                if isinstance(piece, Reply):
                    yield encoded(writer.finish(piece)) + b"data: [DONE]\n\n" * (protocol is CHAT)
                elif written := b": keep-alive\n\n" if piece is None else encoded(writer.feed(piece)):
                    yield written
    except Exception as error:
        problem = problems.for_the_gateway(failure(error), error, anthropic=protocol.name == "messages")
        yield encoded(writer.fail(problem["error"]))


def _headers(address: TurnAddress) -> dict[str, str]:
    if address.conversation_id is None:
        return {}
    return {"x-conversation-id": quote(address.conversation_id, safe=":"), "x-turn-id": address.turn_id}
