"""Lets one writer at a time into a conversation, in order of arrival, across all workers."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from turnkeeper.domain.errors import ConversationBusy, DatabaseError, LeaseLost
from turnkeeper.domain.records import Kind
from turnkeeper.engine import branching
from turnkeeper.engine.ingest import pipeline
from turnkeeper.engine.place import Place, note
from turnkeeper.engine.runtime import Runtime, token
from turnkeeper.store import conversations, turns
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.database import Mode
from turnkeeper.store.owners import Tx
from turnkeeper.store.turns import TurnRow, TurnStatus

Result = TypeVar("Result")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.002, 0.05


def when_free(
    runtime: Runtime,
    place: Place,
    act: Callable[[Tx, ConversationRow], Result],
    *,
    mode: Mode = Mode.DURABLE,
    wait: float | None = None,
    instead: Callable[[Tx], Result | None] = lambda tx: None,
) -> Result:
    """Run `act` in a transaction once no turn is running. A result from `instead` ends the wait early."""
    wait = runtime.config.wait if wait is None else wait
    deadline, pause = time.monotonic() + wait, _FIRST_PAUSE
    caller, line = token(), 0

    def attempt(tx: Tx) -> Result | None:
        nonlocal line
        if (result := instead(tx)) is None:
            conversation, occupancy = place.open(tx)
            if (occupancy.running and not occupancy.lapsed) or occupancy.next_caller not in (None, caller):
                if time.monotonic() >= deadline:
                    raise ConversationBusy(
                        f"Another turn is running in this conversation, and did not end within {wait:g} s. Retry."
                    )
                line = conversation.number
                conversations.stand_in_line(tx, line, caller)
                return None
            if occupancy.running and (stalled := turns.find(tx, conversation.turn or "")):
                abandon(runtime, tx, conversation, stalled, LeaseLost.code)
            result = act(tx, conversation)
        if line:
            conversations.leave_line(tx, line, caller)
        return result

    try:
        while True:
            with runtime.write(place.identity, mode) as tx:
                result = attempt(tx)
            if result is not None:
                return result
            with runtime.freed.watch(place.key) as freed:
                freed.wait(pause)
            pause = min(pause * 1.5, _LONGEST_PAUSE)
    except BaseException:
        if line:
            # A place that cannot be given up lapses by itself, and the first error is the one to report.
            with suppress(DatabaseError), runtime.write(place.identity, Mode.WRITE) as tx:
                conversations.leave_line(tx, line, caller)
        raise


def abandon(runtime: Runtime, tx: Tx, conversation: ConversationRow, turn: TurnRow, cause: str) -> None:
    """End an attempt with no reply. Its key may run again, and what it was to replace is put back."""
    turns.end(tx, turn, TurnStatus.FAILED)
    note(tx, turn.conversation, Kind.FAILURE, {"cause": cause}, turn=turn.id)
    # While its input is still live: a retry may bring that back, and it is not read twice.
    pipeline.follow_up(runtime, tx, conversation)
    if turn.opening.replaced:
        branching.move(tx, conversation, turn.opening.replaced, turn.id)
        conversations.save(tx, conversation)
