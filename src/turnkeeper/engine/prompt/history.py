"""Reads the newest part of a branch for the assembler: a bounded number of rows, however long it is."""

from collections.abc import Iterator, Sequence
from itertools import chain

from turnkeeper.context.entries import Entry, entry_for
from turnkeeper.context.window import weight
from turnkeeper.domain.messages import Json
from turnkeeper.engine.prompt.runtime import PromptRuntime
from turnkeeper.store import branches, log
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.log import EventRow
from turnkeeper.store.transaction import Tx
from turnkeeper.store.turns import Opening

_FIRST_PAGE, _LEAST_PAGE, _LARGEST_PAGE = 48, 16, 1024
_BYTES_OF_AN_ENTRY = 1100


def entry(runtime: PromptRuntime, tx: Tx, row: tuple[int, str, bytes, int]) -> Entry:
    """The entry for a row, cached to save decoding and counting tokens. The row is the key, so it cannot go stale."""
    if found := runtime.entries.get(tx.identity.key, row):
        return found
    position, identity, body, said_at = row
    made = new_entry(runtime, position, identity, tx.decode(body), said_at)
    return runtime.entries.put(tx.identity.key, row, made, 2 * len(body) + _BYTES_OF_AN_ENTRY)


def new_entry(runtime: PromptRuntime, position: int, identity: str, body: Json, said_at: int = 0) -> Entry:
    return entry_for(position, identity, runtime.db.redactor.screens.model.data(body), runtime.settings.count, said_at)


def entry_of(runtime: PromptRuntime, tx: Tx, event: EventRow) -> Entry:
    return entry(runtime, tx, (event.position, event.id, event.body, event.said_at))


def unwritten(tx: Tx, entries: Sequence[Entry]) -> list[Entry]:
    """The entries that this transaction has logged, but cannot read back because its writes are held back."""
    return [each for each in entries if each.position > tx.committed and tx.is_deferred]


def between(
    runtime: PromptRuntime, tx: Tx, conversation: int, after: int, upto: int, limit: int = 2**31
) -> list[Entry]:
    rows = branches.newest(tx, conversation, after, upto, limit) if after < upto else []
    return [entry(runtime, tx, row) for row in reversed(rows)]


def instructions(runtime: PromptRuntime, tx: Tx, conversation: ConversationRow, boundary: int) -> list[Entry]:
    return between(runtime, tx, conversation.number, 0, min(conversation.preamble, boundary))


def recent(
    runtime: PromptRuntime,
    tx: Tx,
    conversation: ConversationRow,
    opening: Opening,
    upto: int,
    budget: int,
    unsaved: Sequence[Entry],
) -> list[Entry]:
    """Enough of the newest messages up to `upto` to overfill `budget`, plus the turn's input and its question."""
    found: list[Entry] = []
    filled = 0

    def stored(upto: int) -> Iterator[Entry]:
        start, size = min(conversation.preamble, opening.boundary), _FIRST_PAGE
        while upto > start:
            rows = branches.newest(tx, conversation.number, start, upto, size)
            yield from (entry(runtime, tx, row) for row in rows)
            if len(rows) < size:
                break
            still_needed = len(found) * max(budget - filled, 0) // max(filled, 1)
            upto, size = rows[-1][0] - 1, min(still_needed + _LEAST_PAGE, _LARGEST_PAGE)

    for oldest in chain(reversed(unsaved), stored(upto)):
        found.append(oldest)
        if oldest.position not in opening.inputs:
            filled += 1 if oldest.blank else weight(oldest.tokens, budget)
        # Stopping at a tool result would part it from its call, but a long run of orphans must end too.
        if filled > budget and (oldest.role != "tool" or len(found) > budget + _LARGEST_PAGE):
            return _with_opening(runtime, tx, conversation, opening, found[::-1])
    return found[::-1]


def _with_opening(
    runtime: PromptRuntime, tx: Tx, conversation: ConversationRow, opening: Opening, found: list[Entry]
) -> list[Entry]:
    """Add the turn's input and its question, if a long tool loop pushed them out of the rows that were read."""
    missing = log.at_positions(tx, [position for position in opening.inputs if position < found[0].position])
    # Tool results among the inputs are skipped: they cannot be sent without their call, which was not read.
    found = [entry_of(runtime, tx, event) for event in missing if event.role != "tool"] + found
    last_input = max(opening.inputs, default=opening.boundary)
    if any(each.role == "user" and each.position <= last_input for each in reversed(found)):
        return found
    return [entry(runtime, tx, row) for row in branches.last_question(tx, conversation.number, last_input)] + found
