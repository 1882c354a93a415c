"""Appends an event to the log, and converts stored events to public records."""

from datetime import date, timedelta

from turnkeeper.domain.fields import without
from turnkeeper.domain.inputs import from_micros
from turnkeeper.domain.messages import NOTE, text_of
from turnkeeper.domain.records import Event, Message
from turnkeeper.store import log
from turnkeeper.store.log import EventRow
from turnkeeper.store.transaction import Tx

_DAY = 86_400_000_000


def append_event(
    tx: Tx, conversation: int | None, kind: str, data: object, *, turn: str | None = None, identity: str | None = None
) -> EventRow:
    """Log an event that is not a message."""
    event = log.new_event(tx, str(kind), data, conversation=conversation, turn=turn, identity=identity)
    log.add(tx, event)
    return event


def speaker_of(tx: Tx, message: EventRow) -> str:
    """The name of the message's author in a group chat, or "" if it has none."""
    return str(tx.decode(message.body).get("name") or "")


def is_undated(said_at: int) -> bool:
    """An import with no date counts as said before everything else, just after the epoch."""
    return 0 <= said_at < _DAY


def day_of(event: EventRow) -> date:
    return (from_micros(event.at) + timedelta(minutes=event.zone)).date()


def as_message(tx: Tx, event: EventRow) -> Message:
    body = without(tx.decode(event.body), NOTE)
    return Message(
        event.id, body["role"], text_of(body), from_micros(event.at), body, bool(event.cancelled), event.turn
    )


def as_event(tx: Tx, event: EventRow) -> Event:
    return Event(event.id, event.position, event.kind, from_micros(event.at), event.turn, tx.decode(event.body))
