"""Reads the newest part of a branch for the assembler: a bounded number of rows, however long it is."""

from collections.abc import Iterator, Sequence
from itertools import chain

from turnkeeper.context.entries import Entry, emptied, entry_for
from turnkeeper.context.window import weight
from turnkeeper.domain.messages import Json, text_of
from turnkeeper.domain.plan import Reason
from turnkeeper.engine import stale_filter
from turnkeeper.engine.prompt.runtime import PromptRuntime
from turnkeeper.store import branches, log
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.log import EventRow
from turnkeeper.store.transaction import Tx
from turnkeeper.store.turns import Opening

_FORGOTTEN = "[Removed: the user asked for this to be forgotten.]"
_FIRST_PAGE, _LEAST_PAGE, _LARGEST_PAGE = 48, 16, 1024


def entry(runtime: PromptRuntime, tx: Tx, row: tuple[int, str, bytes, int]) -> Entry:
    """The entry for a row, cached to save decoding and counting tokens. The row is the key, so it cannot go stale."""
    if found := runtime.entries.get(tx.identity.key, row):
        return found
    position, identity, body, said_at = row
    made = new_entry(runtime, position, identity, tx.decode(body), said_at)
    return runtime.entries.put(tx.identity.key, row, made, 2 * len(body) + 500)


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


def without_forgotten(
    runtime: PromptRuntime, tx: Tx, conversation: int, entries: list[Entry], boundary: int
) -> list[Entry]:
    """The entries with a placeholder for each that the user asked to have forgotten."""
    if not entries or not (hidden := stale_filter.hidden_of(tx)):
        return entries
    question_rows = branches.last_question(tx, conversation, entries[0].position) if entries[0].role != "user" else []
    question, found = question_rows[0][0] if question_rows else 0, []
    for each in entries:
        question = each.position if each.role == "user" else question
        forgotten = Reason.FORGOTTEN in (hidden.get(question), hidden.get(each.position))
        if each.position <= boundary and each.role in ("user", "assistant", "tool"):
            text = text_of(each.message)
            rest = (
                "" if forgotten else stale_filter.without_hidden_facts(tx, text, each.said_at, each.position, each.role)
            )
            if forgotten or rest != text:
                each = emptied(each, f"{rest} {_FORGOTTEN}".lstrip(), runtime.settings.count)
        found.append(each)
    return found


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
