"""Adds history that no turn wrote."""

from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.messages import Draft
from turnkeeper.domain.records import Kind
from turnkeeper.engine.ingest import pipeline
from turnkeeper.engine.place import Place
from turnkeeper.engine.runtime import Runtime
from turnkeeper.store import log
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.log import EventRow
from turnkeeper.store.owners import Tx


def append(
    runtime: Runtime, tx: Tx, place: Place, conversation: ConversationRow, drafts: list[Draft]
) -> list[EventRow]:
    """The stored message for each draft, be it new or known."""
    known = log.with_ids(tx, [draft.id for draft in drafts if draft.id])
    if clash := next((event.id for event in known.values() if event.kind != Kind.MESSAGE), None):
        raise InvalidInput(f"The id {clash!r} belongs to an event that is not a message.")
    # Of several drafts with one id, the first is stored.
    new: dict[str | int, Draft] = {}
    for number, draft in enumerate(drafts):
        if draft.id not in known:
            new.setdefault(draft.id or number, draft)
    stored = dict(zip(new, place.add_messages(tx, conversation, list(new.values())), strict=True))
    if new:
        conversation.turn = None
        if any(draft.body["role"] != "tool" for draft in new.values()):
            conversation.frame = None
        pipeline.follow_up(runtime, tx, conversation, pipeline.FOR_AN_APPEND)
    keys = (draft.id or number for number, draft in enumerate(drafts))
    return [stored.get(key) or known[str(key)] for key in keys]
