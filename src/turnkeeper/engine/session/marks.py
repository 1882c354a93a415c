"""Hashes by which stored messages are known when a client's transcript brings them back."""

from collections.abc import Sequence

from turnkeeper.domain import pacing
from turnkeeper.session import transcripts
from turnkeeper.store import conversations, log
from turnkeeper.store.log import EventRow
from turnkeeper.store.transaction import Tx


def marks_of(tx: Tx, messages: Sequence[EventRow], conversation_id: str | None = None) -> set[int]:
    """Pass `conversation_id` if their conversation's row is already gone."""
    parents = {each.position: each for each in log.at_positions(tx, [message.parent or 0 for message in messages])}
    numbers = {message.conversation or 0 for message in messages}
    ids = {number: conversation_id or conversations.numbered(tx, number).id for number in numbers}
    return {
        tx.keyed_hash(mark)
        for message in pacing.paced(messages)
        for parent in [parents.get(message.parent or 0)]
        for mark in transcripts.marks(
            tx.decode(message.body), tx.decode(parent.body) if parent else None, ids[message.conversation or 0]
        )
    }
