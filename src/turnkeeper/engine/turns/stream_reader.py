"""Reads a streamed reply from the database, on any worker."""

import time
from collections.abc import Callable
from typing import NamedTuple

from turnkeeper.domain.errors import NotFound, StreamInterrupted
from turnkeeper.domain.records import Reply
from turnkeeper.engine.core.conversation_ref import ConversationRef
from turnkeeper.engine.turns import replies
from turnkeeper.engine.turns.runtime import TurnRuntime
from turnkeeper.store import turns
from turnkeeper.store.turns import TurnStatus

_POLL = 0.05


class Source(NamedTuple):
    """Where a stream's text comes from."""

    id: str
    read: Callable[[int], str | Reply]
    """Waits for the text from an offset on, and gives the reply once there is no more."""


def resume(runtime: TurnRuntime, ref: ConversationRef, identity: str | None) -> Source:
    with runtime.db.read(ref.identity) as tx:
        conversation, _ = ref.find(tx)
        turn = turns.find(tx, identity.partition(".")[0] if identity else conversation.turn or "")
    if turn is None or turn.conversation != conversation.number:
        raise NotFound("This conversation has no such stream to resume.")
    # An id names one attempt. A retry writes other text, in which the reader's offset would mean nothing.
    wanted = identity if identity and "." in identity else turn.token
    turn_id = turn.id

    def read(offset: int) -> str | Reply:
        while True:
            with runtime.db.read(ref.identity) as tx:
                turn = turns.find(tx, turn_id)
                if turn is None or turn.token != wanted or turn.status is TurnStatus.FAILED:
                    break
                if turn.status is TurnStatus.DONE:
                    reply = replies.stored(tx, turn, replayed=True)
                    return reply.text[offset:] or reply
                if text := turns.streamed(tx, turn_id, offset):
                    return text
                if turn.lapsed:
                    break
            time.sleep(_POLL)
        raise StreamInterrupted("This stream's turn failed or its worker died. Retry it with the same key.")

    return Source(wanted, read)
