"""Stops a running turn from any worker, and keeps its text so far."""

import time

from turnkeeper.domain.records import Reply, Usage
from turnkeeper.engine.core.conversation_ref import ConversationRef
from turnkeeper.engine.turns import replies
from turnkeeper.engine.turns.runtime import TurnRuntime
from turnkeeper.store import turns
from turnkeeper.store.conversations import Access
from turnkeeper.store.turns import TurnStatus

# How long `cancel` lets a stream's worker commit its newest text, before committing the stored text itself.
_CANCEL_GRACE = 2.0


def cancel(runtime: TurnRuntime, ref: ConversationRef) -> Reply | None:
    deadline, identity = time.monotonic() + _CANCEL_GRACE, None
    while True:
        with runtime.db.write(ref.identity) as tx:
            conversation, occupancy = ref.find(tx)
            identity = identity or (conversation.turn if occupancy.running else None)
            turn = turns.find(tx, identity) if identity else None
            if turn is None or turn.status is TurnStatus.FAILED:
                return None
            if turn.status is TurnStatus.DONE:
                return replies.stored(tx, turn, replayed=False)
            if turn.streaming and not turn.lapsed and time.monotonic() < deadline:
                if not turn.cancelling:
                    turns.ask_to_cancel(tx, turn.id)
            else:
                text = turns.streamed(tx, turn.id)
                usage = Usage(turns.unpack_plan(turn.plan).tokens, runtime.prompt.settings.count(text), estimated=True)
                message = {"role": "assistant", "content": text}
                ref = ref._replace(access=Access.FEED if turn.opening.feeds else Access.NONE)
                replies.write(
                    runtime,
                    tx,
                    ref,
                    conversation,
                    turn,
                    after=turn.opening.last,
                    message=message,
                    usage=usage,
                    cancelled=True,
                )
                continue
        time.sleep(0.02)
