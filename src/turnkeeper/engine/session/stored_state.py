"""Stores a conversation's state. Each change is an event, and applies while its message is on the branch."""

from turnkeeper.domain.records import Kind
from turnkeeper.domain.session import StateChange, StoredState
from turnkeeper.engine.core.events import append_event
from turnkeeper.session import state
from turnkeeper.store import branches, conversations, hidden, log, summary_items
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.transaction import Tx


def current(tx: Tx, conversation: ConversationRow, upto: int = branches.END) -> StoredState:
    """The state as of the message at `upto`, so that a regeneration does not see the replaced reply's changes."""
    if conversation.state is None:
        return StoredState()
    stored: StoredState = tx.decode(conversation.state, StoredState)
    return stored if upto >= conversation.head else _replayed(tx, conversation, upto)


def change(
    tx: Tx, number: int, changed: StateChange, *, attached_to: int | None = None, turn: str | None = None
) -> StoredState:
    """The row is read afresh, since the state may change while a turn is running."""
    conversation = conversations.numbered(tx, number)
    stored = state.applied(current(tx, conversation), changed)
    event = append_event(tx, number, Kind.STATE, changed, turn=turn)
    summary_items.attach(tx, number, event, last_input(tx, conversation) if attached_to is None else attached_to)
    conversations.set_state(tx, conversation, tx.encode(stored))
    return stored


def realign(tx: Tx, conversation: ConversationRow) -> None:
    if conversations.numbered(tx, conversation.number).state is not None:
        conversations.set_state(tx, conversation, tx.encode(_replayed(tx, conversation, branches.END)))


def realign_all(tx: Tx) -> None:
    for conversation in conversations.newest_first(tx):
        if conversation.state is not None:
            realign(tx, conversation)


def last_input(tx: Tx, conversation: ConversationRow) -> int:
    """The position of the message to attach an event to: the newest one or, if that is a reply, the one before it.

    An event that was attached to a reply would be lost when the reply is regenerated.
    """
    last = next(iter(log.at_positions(tx, [conversation.head])), None)
    return (last.parent or 0) if last and last.role == "assistant" else conversation.head


def _replayed(tx: Tx, conversation: ConversationRow, upto: int) -> StoredState:
    # Each change to a list repeats its earlier entries, so a request to forget drops every change that was inferred
    # before it.
    stored, last_forget = (
        StoredState(),
        hidden.last_forgetting(tx, conversation.number) if tx.owner.last_retired_at else 0,
    )
    for _, event in summary_items.attached(tx, conversation.number, Kind.STATE, 0, upto):
        change: StateChange = tx.decode(event.body, StateChange)
        if not change.source_id or event.position > last_forget:
            stored = state.applied(stored, change)
    return stored
