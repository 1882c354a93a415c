"""Reads a streamed reply from the database, on any worker."""

import time
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple, Protocol

from turnkeeper.domain.errors import NotFound, StreamInterrupted
from turnkeeper.domain.records import Reply
from turnkeeper.engine.core.conversation_ref import ConversationRef
from turnkeeper.engine.turns import replies
from turnkeeper.engine.turns.runtime import TurnRuntime
from turnkeeper.store import turns
from turnkeeper.store.turns import TurnStatus

# In seconds. The pause between polls grows while a stream is silent.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 0.5


class Source(Protocol):
    """Where a stream's text comes from."""

    @property
    def id(self) -> str: ...

    def read(self, offset: int) -> str | Reply:
        """Waits for the text from an offset on, and gives the reply once there is no more."""

    async def aread(self, offset: int) -> str | Reply: ...


class Finished(NamedTuple):
    reply: Reply

    @property
    def id(self) -> str:
        return self.reply.turn_id

    def read(self, offset: int) -> str | Reply:
        return self.reply.text[offset:] or self.reply

    async def aread(self, offset: int) -> str | Reply:
        return self.read(offset)


class Stored(NamedTuple):
    """Polls only while someone waits, so a reader who has left costs nothing."""

    runtime: TurnRuntime
    ref: ConversationRef
    id: str

    def read(self, offset: int) -> str | Reply:
        pauses = _pauses()
        while (piece := self._poll(offset)) is None:
            time.sleep(next(pauses))
        return piece

    async def aread(self, offset: int) -> str | Reply:
        import asyncio

        pauses = _pauses()
        while (piece := await asyncio.wrap_future(self.runtime.executor.spawn(self._poll, offset))) is None:
            await asyncio.sleep(next(pauses))
        return piece

    def _poll(self, offset: int) -> str | Reply | None:
        with self.runtime.db.read(self.ref.identity) as tx:
            turn = turns.find(tx, self.id.partition(".")[0])
            if turn and turn.token == self.id and turn.status is not TurnStatus.FAILED:
                if turn.status is TurnStatus.DONE:
                    return Finished(replies.stored(tx, turn, replayed=True)).read(offset)
                if (text := turns.streamed(tx, turn.id, offset)) or not turn.lapsed:
                    return text or None
        raise StreamInterrupted("This stream's turn failed or its worker died. Retry it with the same key.")


def resume(runtime: TurnRuntime, ref: ConversationRef, identity: str | None) -> Source:
    with runtime.db.read(ref.identity) as tx:
        conversation, _ = ref.find(tx)
        turn = turns.find(tx, identity.partition(".")[0] if identity else conversation.turn or "")
    if turn is None or turn.conversation != conversation.number:
        raise NotFound("This conversation has no such stream to resume.")
    # An id names one attempt. A retry writes other text, in which the reader's offset would mean nothing.
    return Stored(runtime, ref, identity if identity and "." in identity else turn.token)


def _pauses() -> Iterator[float]:
    return (min(_FIRST_PAUSE * (1 + polls / 10), _LONGEST_PAUSE) for polls in count())
