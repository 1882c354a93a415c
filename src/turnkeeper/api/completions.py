"""Turns for clients that speak a provider's protocol. The server's gateway routes run on this."""

import re
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from turnkeeper.api.async_calls import delegate, offload
from turnkeeper.api.conversation import Conversation
from turnkeeper.api.keeper import Keeper
from turnkeeper.api.user import User
from turnkeeper.context.entries import json_tokens, message_tokens
from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.inputs import check_json
from turnkeeper.domain.messages import Json
from turnkeeper.domain.records import Reply
from turnkeeper.engine.core import usage
from turnkeeper.engine.core.conversation_ref import ConversationRef
from turnkeeper.engine.lifecycle import Engine
from turnkeeper.engine.transcripts import allowance, stateless, sync
from turnkeeper.engine.turns import run, stream_writer
from turnkeeper.engine.turns.request import TurnRequest, check_request
from turnkeeper.engine.turns.stream_reader import Source
from turnkeeper.protocols.pieces import Piece
from turnkeeper.providers import embedders
from turnkeeper.providers.anthropic import AnthropicModel
from turnkeeper.store.owners import ANONYMOUS as ANONYMOUS

# In seconds: after this long with nothing to pass on, a stream gives a sign of life.
_QUIET = 15.0
_PAST_THE_END = 2**31


class Transcript(NamedTuple):
    """One request, with its messages in the Chat Completions form."""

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
    model: str | None = None
    only_new: bool = False
    """Whether all the messages are new, and so are not matched against the stored ones."""
    after: str | None = None
    """With `only_new`, the id of the message that they follow, if not the newest."""
    aside: bool = False
    """With `after`, whether the conversation then goes back to the branch that it was on."""
    preface: str = ""
    """Text that the model gets before the user's message. It is not stored."""
    note: Json | None = None
    """To be kept in the reply's details."""
    payer: User | None = None
    """For a turn that is not stored, the user in whose totals it counts."""


class TurnAddress(NamedTuple):
    turn_id: str
    conversation_id: str | None
    """None if nothing is kept."""
    owner: bytes | None


class Completions:
    """Runs gateway requests as turns. Make one for each keeper, and close it after closing the keeper."""

    def __init__(self, keeper: Keeper) -> None:
        self._engine = keeper._engine
        self._stateless = stateless.engine_beside(self._engine)
        self.models = self._engine.turns.models

    @property
    def is_overloaded(self) -> bool:
        return self._engine.turns.capacity.is_full

    async def acomplete(self, transcript: Transcript) -> tuple[TurnAddress, Reply]:
        engine, ref, done = self._route(transcript)

        def send() -> tuple[TurnAddress, Reply]:
            request = _request_for(engine, ref, transcript)
            return _address(request, transcript), self._counted(transcript, run.send(engine.turns, request))

        try:
            return await offload(self._engine, send)
        finally:
            done()

    async def astream(self, transcript: Transcript) -> tuple[TurnAddress, AsyncGenerator[Piece | Reply | None]]:
        """The pieces, then the reply, with None now and then during a silence.

        It waits for the provider's first event, so a refusal raises here.
        """
        import asyncio

        (engine, ref, done), loop = self._route(transcript), asyncio.get_running_loop()
        queue: asyncio.Queue[Piece | None] = asyncio.Queue()

        def relay(piece: Piece | None = None) -> None:
            with suppress(RuntimeError):  # The reader's loop has closed.
                loop.call_soon_threadsafe(queue.put_nowait, piece)

        def start() -> tuple[TurnAddress, Source]:
            request = _request_for(engine, ref, transcript)
            source = stream_writer.start(engine.turns, request._replace(relay=relay))
            source.when_ended(relay) if isinstance(source, stream_writer.StreamWriter) else relay()
            return _address(request, transcript), source

        async def following() -> Piece | Reply:
            if (piece := await queue.get()) is not None:
                return piece
            reply = source.read(_PAST_THE_END)
            assert isinstance(reply, Reply)
            return await offload(self._engine, lambda: self._counted(transcript, reply)) if transcript.payer else reply

        try:
            address, source = await offload(self._engine, start, undo=done)
        except Exception:
            done()
            raise
        try:
            first = await following()
        except BaseException:
            done()
            raise

        async def pieces() -> AsyncGenerator[Piece | Reply | None]:
            piece: Piece | Reply | None = first
            try:
                while not isinstance(piece, Reply):
                    yield piece
                    piece = None
                    with suppress(TimeoutError):
                        piece = await asyncio.wait_for(following(), _QUIET)
                yield piece
            finally:
                done()

        return address, pieces()

    def count_tokens(self, transcript: Transcript) -> int:
        """The input tokens of the request, with an estimate of what memory would add. It stores nothing."""
        turns, count = self._engine.turns, self._engine.config.prompt.count
        sent, model = sync.read(turns, transcript.messages), self.models.named(transcript.model)
        tools, dialogue = check_json(transcript.tools or [], "list of tools"), [*sent.earlier, *sent.new]
        messages = [{"role": "system", "content": sent.system}] * bool(sent.system) + dialogue
        if not dialogue:
            raise InvalidInput("The request has no message to count.")
        if isinstance(model, AnthropicModel):
            screened = self._engine.db.redactor.screens.model.data(messages)
            tokens = model.count_tokens(screened, tools, transcript.options or {})
        else:
            tokens = sum(message_tokens(each, count) for each in messages) + (json_tokens(tools, count) if tools else 0)
        question = next((each for each in reversed(dialogue) if each["role"] == "user"), None)
        if transcript.conversation is None or question is None:
            return tokens
        request = check_request(turns, _ref_of(transcript.conversation, transcript), question, system=sent.system)
        plan = run.preview(turns, allowance.with_room(turns, request, sent, "")).plan
        theirs = min(sum(message_tokens(each, count) for each in sent.earlier), plan.sections["history"])
        return tokens + plan.tokens - plan.sections["current"] - plan.sections["system"] * bool(sent.system) - theirs

    def embed(self, request: Json, *, listed_only: bool) -> Json:
        """Pass an Embeddings request to the provider, and return its answer."""
        screened = request | {"input": self._engine.db.redactor.screens.model.data(request["input"], "input")}
        return embedders.pass_through(screened, self._engine.config.embedder, self.models, listed_only=listed_only)

    acount_tokens = delegate(count_tokens)
    aembed = delegate(embed)

    def close(self) -> None:
        self._stateless.close(0)

    def _counted(self, transcript: Transcript, reply: Reply) -> Reply:
        if transcript.payer and not reply.notice:
            with self._engine.db.write(transcript.payer._identity) as tx:
                usage.add(tx, replace(reply.usage, purpose="aside"))
        return reply

    def _route(self, transcript: Transcript) -> tuple[Engine, ConversationRef, Callable[[], object]]:
        """Where the turn runs, and what must be called once it has ended."""
        if transcript.conversation is None:
            nobody = stateless.new_ref()
            return (
                self._stateless,
                nobody,
                lambda: self._engine.executor.spawn(stateless.discard, self._stateless, nobody),
            )
        return self._engine, _ref_of(transcript.conversation, transcript), lambda: None


def _ref_of(conversation: Conversation, transcript: Transcript) -> ConversationRef:
    return conversation._ref._replace(id="") if transcript.find_conversation else conversation._ref


def for_one_call(conversation: Conversation) -> Conversation:
    """The same handle, except that a limit on its memory does not pass to a conversation that it creates."""
    return Conversation(conversation._engine, conversation._ref._replace(for_one_call=True))


def is_anonymous(user_id: str) -> bool:
    return bool(re.fullmatch(f"{ANONYMOUS}[0-9a-f]{{32}}", user_id))


def _request_for(engine: Engine, ref: ConversationRef, transcript: Transcript) -> TurnRequest:
    turns, sent = engine.turns, sync.read(engine.turns, transcript.messages)
    arguments: Json = {"tools": transcript.tools, "options": transcript.options, "model": transcript.model}
    arguments |= {"key": transcript.idempotency_key, "retry": transcript.is_retry}
    if transcript.only_new:
        request = sync.continuation(turns, ref, sent, transcript.after, **arguments)._replace(aside=transcript.aside)
    else:
        request = sync.request_for(turns, ref, sent, **arguments)
    request = allowance.with_room(turns, request._replace(note=transcript.note or {}), sent, transcript.preface)
    if transcript.conversation is None:
        reader = request.compiler.settings.reader._replace(verbatim=True)
        return request._replace(compiler=request.compiler.changed(reader=reader))
    return request


def _address(request: TurnRequest, transcript: Transcript) -> TurnAddress:
    if transcript.conversation is None:
        return TurnAddress(request.turn_id, None, None)
    return TurnAddress(request.turn_id, request.ref.id, request.ref.identity.key)
