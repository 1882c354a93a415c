"""Moves a conversation's live branch. The log keeps everything; only the branch feeds prompts."""

from turnkeeper.domain.errors import InvalidInput, NotFound
from turnkeeper.domain.records import Kind
from turnkeeper.engine import remembering
from turnkeeper.engine.place import Place, note
from turnkeeper.store import branches, conversations, log
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.log import EventRow
from turnkeeper.store.owners import Tx


def on_branch(tx: Tx, conversation: ConversationRow, identity: str) -> EventRow:
    event = log.with_ids(tx, [identity]).get(identity)
    if event is None or not branches.holds(tx, conversation.number, event.position):
        raise NotFound(f"This conversation has no message {identity!r} on its live branch.")
    return event


def rewind(tx: Tx, conversation: ConversationRow, after: int, turn: str | None = None) -> None:
    """Take the messages after a position off the branch, and out of recall and memory unless a fork has them."""
    if conversation.head <= after:
        return
    dead = branches.cut(tx, conversation, after)
    conversation.frame = None
    note(tx, conversation.number, Kind.REWIND, {"position": conversation.head}, turn=turn)
    tx.session.unindex(tx.identity.key, dead)
    if tx.owner.remembered:
        remembering.retract(tx, dead)


def fork(tx: Tx, place: Place, source: ConversationRow, identity: str, at: str | None) -> ConversationRow:
    if conversations.find(tx, identity):
        raise InvalidInput(f"The conversation {identity!r} already exists. Fork to a new id.")
    upto = on_branch(tx, source, at).position if at else source.head
    target = conversations.create(tx, identity, source.project, source.agent, min(source.memory, place.access))
    branches.copy(tx, source, target, upto)
    conversations.save(tx, target)
    note(tx, target.number, Kind.FORK, {"conversation": source.id, "position": upto})
    return target
