"""Applies the memory model's changes to a conversation's state, if the verifier finds that messages support them."""

from collections.abc import Sequence

from turnkeeper.domain.messages import Json
from turnkeeper.domain.session import StateChange
from turnkeeper.engine.ingest.operations import PendingCheck
from turnkeeper.engine.memory.model_batch import Shown
from turnkeeper.engine.session import current, stored_state
from turnkeeper.memory.extraction_prompt import StateOperation
from turnkeeper.memory.verification import Check, Verdict
from turnkeeper.session import state
from turnkeeper.store import branches, conversations
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.log import EventRow
from turnkeeper.store.transaction import Tx

_MOST_SHOWN, _LONGEST = 30, 600


def entries(tx: Tx, conversation: ConversationRow) -> list[Json]:
    """What the model itself has put in the state. The application's state is not sent to it."""
    stored, found = current.current_state(tx, conversation, branches.END), []
    for name in stored.inferred:
        texts = stored.fields[name] if name in state.LISTS else [stored.fields[name]]
        found += [{"field": name, "text": text} for text in texts or () if text]
    return found[-_MOST_SHOWN:]


def questions(changes: Sequence[StateOperation], shown: Shown) -> list[tuple[StateOperation, EventRow, PendingCheck]]:
    found = []
    for change in changes:
        if (quote := shown.quote(change.message, change.quote)) and 0 < len(change.text) <= _LONGEST:
            done = Check("done", change.message, quote, old=(change.text,))
            check = done if change.done else Check("note", change.message, quote, change.text)
            found.append((change, shown.events[change.message], PendingCheck(check)))
    return found


def apply(tx: Tx, progress: StateOperation, source: EventRow, verdict: Verdict) -> None:
    number = source.conversation or 0
    if not verdict.holds or not branches.holds(tx, number, source.position):
        return
    text = tx.redactor.for_log(tx.redactor.for_memory(tx, progress.text, mask=True))
    stored = stored_state.current(tx, conversations.numbered(tx, number))
    if fields := state.inferring(stored, progress.field, text, done=progress.done):
        stored_state.change(tx, number, StateChange(fields, {}, source.id, source.said_at), attached_to=source.position)
