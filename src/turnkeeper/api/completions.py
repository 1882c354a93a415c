"""Turns for clients that send the whole transcript each time. The OpenAI-compatible route runs on this."""

from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from typing import Any, NamedTuple

from turnkeeper.api.async_calls import offload
from turnkeeper.api.conversation import Conversation
from turnkeeper.api.keeper import Keeper
from turnkeeper.api.stream import AsyncStream, Stream
from turnkeeper.domain.messages import Json
from turnkeeper.domain.records import Reply
from turnkeeper.engine.core.conversation_ref import ConversationRef
from turnkeeper.engine.lifecycle import Engine
from turnkeeper.engine.transcripts import stateless, sync
from turnkeeper.engine.turns import run, stream_writer
from turnkeeper.engine.turns.request import TurnRequest


class Transcript(NamedTuple):
    """One Chat Completions request."""

    messages: object
    conversation: Conversation | None
    """The conversation to store the turn in. With None, nothing is stored."""
    find_conversation: bool = False
    """Whether to ignore that conversation's id, and find which of the user's conversations the messages continue."""
    idempotency_key: str | None = None
    is_retry: bool = False
    """Whether the client says that it has sent this request before."""
    tools: Sequence[Mapping[str, Any]] | None = None
    options: Mapping[str, Any] | None = None


class TurnAddress(NamedTuple):
    turn_id: str
    conversation_id: str | None
    """None if nothing is kept."""


class Completions:
    """Runs Chat Completions requests as turns. Make one for each keeper, and close it after closing the keeper."""

    def __init__(self, keeper: Keeper) -> None:
        self._engine = keeper._engine
        self._stateless = stateless.engine_beside(self._engine)

    @property
    def model_name(self) -> str | None:
        return self._engine.turns.model.name if self._engine.turns.model else None

    @property
    def is_overloaded(self) -> bool:
        return self._engine.turns.capacity.is_full

    def options_for(self, parameters: Json) -> Json:
        """Chat Completions parameters as the options that the keeper's model takes."""
        return self._engine.turns.model.options_for(parameters) if self._engine.turns.model else {}

    async def acomplete(self, transcript: Transcript) -> tuple[TurnAddress, Reply]:
        engine, ref, done = self._route(transcript)

        def send() -> tuple[TurnAddress, Reply]:
            request = _request_for(engine, ref, transcript)
            return _address(request, transcript), run.send(engine.turns, request)

        try:
            return await offload(self._engine, send)
        finally:
            done()

    async def astream(self, transcript: Transcript) -> tuple[TurnAddress, AsyncGenerator[str | Reply]]:
        """The pieces of text, then the reply. It waits for the first piece, so a provider's refusal raises here."""
        engine, ref, done = self._route(transcript)

        def start() -> tuple[TurnAddress, Stream]:
            request = _request_for(engine, ref, transcript)
            return _address(request, transcript), Stream(stream_writer.start(engine.turns, request))

        try:
            address, stream = await offload(self._engine, start, undo=done)
        except Exception:
            done()
            raise
        try:
            first = await anext(rest := AsyncStream.of(self._engine, stream), "")
        except BaseException:
            done()
            raise

        async def pieces() -> AsyncGenerator[str | Reply]:
            try:
                yield first
                async for text in rest:
                    yield text
                yield rest.reply
            finally:
                done()

        return address, pieces()

    def close(self) -> None:
        self._stateless.close(0)

    def _route(self, transcript: Transcript) -> tuple[Engine, ConversationRef, Callable[[], object]]:
        """Where the turn runs, and what must be called once it has ended."""
        if transcript.conversation is None:
            nobody = stateless.new_ref()
            return (
                self._stateless,
                nobody,
                lambda: self._engine.executor.spawn(stateless.discard, self._stateless, nobody),
            )
        ref = transcript.conversation._ref
        return self._engine, ref._replace(id="") if transcript.find_conversation else ref, lambda: None


def _request_for(engine: Engine, ref: ConversationRef, transcript: Transcript) -> TurnRequest:
    return sync.request_for(
        engine.turns,
        ref,
        transcript.messages,
        key=transcript.idempotency_key,
        retry=transcript.is_retry,
        tools=transcript.tools,
        options=transcript.options,
    )


def _address(request: TurnRequest, transcript: Transcript) -> TurnAddress:
    return TurnAddress(request.turn_id, request.ref.id if transcript.conversation else None)
