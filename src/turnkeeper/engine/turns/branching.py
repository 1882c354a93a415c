"""Moves a conversation's live branch. The log keeps everything; only the branch feeds prompts."""

from turnkeeper.domain.errors import InvalidInput, NotFound
from turnkeeper.domain.records import Kind
from turnkeeper.engine.core.conversation_ref import ConversationRef
from turnkeeper.engine.core.events import append_event
from turnkeeper.engine.memory import rederive
from turnkeeper.engine.session import stored_state, summary_writer
from turnkeeper.store import branches, conversations, log, search, summary_items
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.log import EventRow
from turnkeeper.store.transaction import Tx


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
    """Make the message at `head` the last on the branch, even if it was abandoned. 0 empties the branch.

    Recall and memory are updated to match: they draw only on messages that are on some live branch.
    """
    if conversation.head == head:
        return
    tx.need_the_lock()
    base, returning = branches.path_to(tx, conversation.number, head)
    revived = branches.abandoned(tx, returning)
    dead = branches.abandoned(tx, branches.cut(tx, conversation, base))
    messages = log.at_positions(tx, returning)
    branches.add(tx, conversation, messages)
    for message in messages:
        branches.advance(conversation, message)
    conversation.frame = None
    append_event(tx, conversation.number, Kind.REWIND, {"position": head}, turn=turn)
    search.abandon(tx, dead, revived)
    if rederive.follow_branch(tx, dead, revived):
        stored_state.realign_all(tx)
    if any(message.role == "user" for message in log.at_positions(tx, dead)):
        conversations.set_overview(tx, [conversation.number], None)
    summary_writer.realign(tx, conversation, base)
    stored_state.realign(tx, conversation)


def rewind(tx: Tx, conversation: ConversationRow, head: int) -> None:
    """Move the branch outside any turn. The latest turn can then no longer be retried."""
    move(tx, conversation, head)
    conversation.turn = None
    conversations.save(tx, conversation)


def fork(tx: Tx, ref: ConversationRef, source: ConversationRow, identity: str, at: str | None) -> ConversationRow:
    if conversations.find(tx, identity):
        raise InvalidInput(f"The conversation {identity!r} already exists. Fork to a new id.")
    head = message_in(tx, source, at).position if at else source.head
    target = conversations.create(tx, identity, source.project, source.agent, min(source.memory, ref.access))
    branches.copy(tx, source, target, branches.path_to(tx, source.number, head)[0])
    summary_items.copy(tx, source.number, target.number)
    target.summary_cursor = source.summary_cursor
    conversations.set_has_summary(tx, target)
    conversations.set_state(tx, target, source.state)
    summary_writer.realign(tx, target, target.head)
    stored_state.realign(tx, target)
    move(tx, target, head)
    conversations.save(tx, target)
    if tx.owner.has_secrets:
        search.invalidate_caches(tx)
    append_event(tx, target.number, Kind.FORK, {"conversation": source.id, "position": head})
    return target
