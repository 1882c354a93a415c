"""Lets the memory model keep a conversation's state, as far as the verifier finds that the messages bear it out."""

from collections.abc import Sequence

from turnkeeper.domain.messages import Json
from turnkeeper.domain.session import StateChange
from turnkeeper.engine import briefings, states
from turnkeeper.engine.ingest.model_batch import Shown
from turnkeeper.engine.ingest.operations import Question
from turnkeeper.engine.runtime import Runtime
from turnkeeper.memory.extraction_prompt import Progress
from turnkeeper.memory.verification import Check, Verdict
from turnkeeper.session import state
from turnkeeper.store import branches, conversations
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.log import EventRow
from turnkeeper.store.owners import Tx

_MOST_SHOWN, _LONGEST = 30, 600


def entries(runtime: Runtime, tx: Tx, conversation: ConversationRow) -> list[Json]:
    """What the model itself has put in the state. The application's state is not sent to it."""
    bench, found = briefings.workbench(runtime, tx, conversation, branches.END), []
    for name in bench.inferred:
        held = bench.fields[name] if name in state.LISTS else [bench.fields[name]]
        found += [{"field": name, "text": text} for text in held or () if text]
    return found[-_MOST_SHOWN:]


def questions(changes: Sequence[Progress], shown: Shown) -> list[tuple[Progress, EventRow, Question]]:
    found = []
    for change in changes:
        if (quote := shown.quote(change.message, change.quote)) and 0 < len(change.text) <= _LONGEST:
            done = Check("done", change.message, quote, old=(change.text,))
            check = done if change.done else Check("note", change.message, quote, change.text)
            found.append((change, shown.events[change.message], Question(check)))
    return found


def apply(tx: Tx, progress: Progress, source: EventRow, verdict: Verdict) -> None:
    number = source.conversation or 0
    if not verdict.holds or not branches.holds(tx, number, source.position):
        return
    text = tx.guard.loggable(tx.guard.memorable(tx, progress.text, mask=True))
    bench = states.current(tx, conversations.numbered(tx, number))
    if fields := state.inferring(bench, progress.field, text, done=progress.done):
        states.change(tx, number, StateChange(fields, {}, source.id, source.said), anchor=source.position)
