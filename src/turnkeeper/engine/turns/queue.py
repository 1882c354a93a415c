"""Lets one writer at a time into a conversation, in order of arrival, across all workers."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

from turnkeeper.domain.errors import ConversationBusy, DatabaseError, Erased, LeaseLost
from turnkeeper.engine.core.conversation_ref import ConversationRef
from turnkeeper.engine.core.heartbeat import new_token
from turnkeeper.engine.turns.commit import abandon
from turnkeeper.engine.turns.runtime import TurnRuntime
from turnkeeper.store import conversations, turns
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.database import Mode
from turnkeeper.store.transaction import Tx

_FIRST_PAUSE, _LONGEST_PAUSE = 0.002, 0.05


class Waiter:
    """One caller's place in a conversation's queue. Use it in `with`, and `pause` between tries to enter."""

    def __init__(self, runtime: TurnRuntime, ref: ConversationRef, wait: float | None = None) -> None:
        self._runtime, self._ref, self._caller = runtime, ref, new_token()
        self._wait = runtime.wait if wait is None else wait
        self._deadline, self._pause = time.monotonic() + self._wait, _FIRST_PAUSE
        self._queued_for = 0
        """The number of the conversation, once this caller has had to queue for it."""
        self._entered = False

    def try_to_enter(self, tx: Tx) -> ConversationRow | None:
        """The conversation, if no turn is running in it and nobody came first. Otherwise the caller is queued."""
        (conversation, occupancy), self._entered = self._ref.open(tx), False
        if (occupancy.running and not occupancy.lapsed) or occupancy.next_caller not in (None, self._caller):
            if time.monotonic() >= self._deadline:
                raise ConversationBusy(
                    f"Another turn is running in this conversation, and did not end within {self._wait:g} s. Retry."
                )
            self._queued_for = conversation.number
            conversations.join_queue(tx, self._queued_for, self._caller)
            return None
        if occupancy.running and (lapsed := turns.find(tx, conversation.turn or "")):
            abandon(self._runtime.ingest, tx, conversation, lapsed, LeaseLost.code)
        if self._queued_for:
            conversations.leave_queue(tx, self._queued_for, self._caller)
        self._entered = True
        return conversation

    def pause(self) -> None:
        """Call it outside the transaction. A turn that ends in this process cuts the pause short."""
        with self._runtime.executor.freed.watch(self._ref.key) as freed:
            freed.wait(self._pause)
        self._pause = min(self._pause * 1.5, _LONGEST_PAUSE)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        # A failure rolls back the transaction in which the caller left the queue.
        if self._queued_for and (failure or not self._entered):
            # If this write fails, the queue entry expires by itself. Its error must not hide the caller's own.
            with (
                suppress(DatabaseError, Erased),
                self._runtime.db.write(self._ref.identity, Mode.WRITE, existing=True) as tx,
            ):
                conversations.leave_queue(tx, self._queued_for, self._caller)


@contextmanager
def when_free(runtime: TurnRuntime, ref: ConversationRef) -> Iterator[tuple[Tx, ConversationRow]]:
    """A durable transaction in the conversation, once no turn is running there."""
    with Waiter(runtime, ref) as waiter:
        while True:
            with runtime.db.write(ref.identity) as tx:
                if conversation := waiter.try_to_enter(tx):
                    yield tx, conversation
                    return
            waiter.pause()
