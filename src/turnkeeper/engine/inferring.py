"""Lets the memory model keep a conversation's state, as far as the messages bear it out."""

from collections.abc import Sequence

from turnkeeper.domain.messages import Json
from turnkeeper.domain.session import StateChange
from turnkeeper.engine import states
from turnkeeper.engine.summarising import borne_out
from turnkeeper.memory.extractor import Progress
from turnkeeper.session import state
from turnkeeper.store import branches, conversations
from turnkeeper.store.log import EventRow
from turnkeeper.store.owners import Tx

_MOST_SHOWN = 30


def entries(tx: Tx, messages: Sequence[EventRow]) -> list[Json]:
    """What the model itself has put in these messages' conversations. The application's state is not sent to it."""
    found = []
    for number in dict.fromkeys(message.conversation or 0 for message in messages):
        bench = states.current(tx, conversations.numbered(tx, number))
        for name in bench.inferred:
            held = bench.fields[name] if name in state.LISTS else [bench.fields[name]]
            found += [{"field": name, "content": text} for text in held if text]
    return found[-_MOST_SHOWN:]


def apply(tx: Tx, progress: Progress, source: EventRow | None) -> None:
    if source is None or not branches.holds(tx, number := source.conversation or 0, source.position):
        return
    if progress.done:
        quote = progress.quote.strip()
        text = progress.content if quote and quote in tx.text(source.body) else None
    else:
        text = (borne_out(tx, progress.content, progress.quote, source) or [None])[0]
    bench = states.current(tx, conversations.numbered(tx, number))
    if text and (fields := state.inferring(bench, progress.field, text, done=progress.done)):
        states.change(tx, number, StateChange(fields, {}, source.id, source.said), anchor=source.position)
