"""Adds messages to a conversation outside any turn, as `chat.append` and imports do."""

from collections.abc import Iterator
from contextlib import contextmanager

from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.messages import Draft
from turnkeeper.domain.records import Kind, Message
from turnkeeper.engine.core.conversation_ref import ConversationRef
from turnkeeper.engine.core.events import as_message
from turnkeeper.engine.ingest import pipeline
from turnkeeper.engine.turns.queue import when_free
from turnkeeper.engine.turns.runtime import TurnRuntime
from turnkeeper.store import log
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.log import EventRow
from turnkeeper.store.transaction import Tx

# More messages than this at once, or any with a date of its own, are an import.
MOST_LIVE = 50


def append_when_free(runtime: TurnRuntime, ref: ConversationRef, drafts: list[Draft]) -> list[Message]:
    with appending(runtime, ref, drafts) as (tx, conversation):
        stored = append(runtime, tx, ref, conversation, drafts)
    return [as_message(tx, event) for event in stored]


@contextmanager
def appending(runtime: TurnRuntime, ref: ConversationRef, drafts: list[Draft]) -> Iterator[tuple[Tx, ConversationRow]]:
    """The transaction in which to `append` these drafts, with the slow work done before it and after it."""
    pipeline.prepare(runtime.ingest, (draft.body for draft in drafts))
    with when_free(runtime, ref) as (tx, conversation):
        yield tx, conversation
    pipeline.after_commit(runtime.ingest, tx, conversation.number)


def append(
    runtime: TurnRuntime, tx: Tx, ref: ConversationRef, conversation: ConversationRow, drafts: list[Draft]
) -> list[EventRow]:
    """Store the drafts whose ids are new, and return the stored message for every draft."""
    known = log.with_ids(tx, [draft.id for draft in drafts if draft.id])
    if clash := next((event.id for event in known.values() if event.kind != Kind.MESSAGE), None):
        raise InvalidInput(f"The id {clash!r} belongs to an event that is not a message.")
    # Of several drafts with one id, the first is stored.
    new: dict[str | int, Draft] = {}
    for number, draft in enumerate(drafts):
        if draft.id not in known:
            new.setdefault(draft.id or number, draft)
    stored = dict(zip(new, ref.add_messages(tx, conversation, list(new.values())), strict=True))
    if new:
        conversation.turn = None
        if any(draft.body["role"] != "tool" for draft in new.values()):
            conversation.frame = None
        pipeline.after_messages(runtime.ingest, tx, conversation)
    keys = (draft.id or number for number, draft in enumerate(drafts))
    return [stored.get(key) or known[str(key)] for key in keys]
