"""Moves a conversation's live branch. The log keeps everything; only the branch feeds prompts."""

from turnkeeper.domain.errors import InvalidInput, NotFound
from turnkeeper.domain.records import Kind
from turnkeeper.engine import noting, states
from turnkeeper.engine.memory import rederive
from turnkeeper.engine.place import Place, note
from turnkeeper.store import branches, conversations, log, notes, search
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.log import EventRow
from turnkeeper.store.owners import Tx


def message_in(tx: Tx, conversation: ConversationRow, identity: str) -> EventRow:
    """A message that was written in this conversation, or that it has from the one it was forked from."""
    event = log.with_ids(tx, [identity]).get(identity)
    if (
        event
        and event.role
        and (event.conversation == conversation.number or branches.holds(tx, conversation.number, event.position))
    ):
        return event
    raise NotFound(f"This conversation has no message {identity!r}.")


def move(tx: Tx, conversation: ConversationRow, head: int, turn: str | None = None) -> None:
    """Make the message at `head` the last on the branch, whether it is on it or was abandoned. 0 empties it.

    Recall and memory follow: they hold what some live branch holds, and nothing else.
    """
    if conversation.head == head:
        return
    base, returning = branches.way_back(tx, conversation.number, head)
    revived = branches.abandoned(tx, returning)
    dead = branches.abandoned(tx, branches.cut(tx, conversation, base))
    messages = log.at_positions(tx, returning)
    branches.add(tx, conversation, messages)
    for message in messages:
        branches.advance(conversation, message)
    conversation.frame = None
    note(tx, conversation.number, Kind.REWIND, {"position": head}, turn=turn)
    search.abandon(tx, dead, revived)
    rederive.follow_branch(tx, dead, revived)
    if any(message.role == "user" for message in log.at_positions(tx, dead)):
        conversations.set_overview(tx, [conversation.number], None)
    noting.realign(tx, conversation, base)
    states.realign(tx, conversation)


def fork(tx: Tx, place: Place, source: ConversationRow, identity: str, at: str | None) -> ConversationRow:
    if conversations.find(tx, identity):
        raise InvalidInput(f"The conversation {identity!r} already exists. Fork to a new id.")
    head = message_in(tx, source, at).position if at else source.head
    target = conversations.create(tx, identity, source.project, source.agent, min(source.memory, place.access))
    branches.copy(tx, source, target, branches.way_back(tx, source.number, head)[0])
    notes.copy(tx, source.number, target.number)
    target.noted = source.noted
    conversations.annotate(tx, target)
    conversations.set_state(tx, target, source.state)
    noting.realign(tx, target, target.head)
    states.realign(tx, target)
    move(tx, target, head)
    conversations.save(tx, target)
    note(tx, target.number, Kind.FORK, {"conversation": source.id, "position": head})
    return target
