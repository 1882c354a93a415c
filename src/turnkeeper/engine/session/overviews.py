"""Stores a conversation's title and one-line summary. They are not logged, so clearing them leaves no copy."""

from turnkeeper.domain.session import Overview
from turnkeeper.engine import stale_filter
from turnkeeper.store import branches, conversations
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.transaction import Tx


def keep(tx: Tx, conversation: int, title: str, summary: str) -> None:
    if title or summary:
        screened = (tx.redactor.for_log(tx.redactor.for_memory(tx, text, mask=True)) for text in (title, summary))
        conversations.set_overview(tx, [conversation], tx.encode(Overview(*screened)))


def of(tx: Tx, conversation: ConversationRow) -> Overview | None:
    """The overview. Its title or summary is blank if it has a value from this conversation that no longer holds."""
    if conversation.overview is None:
        return None
    stored: Overview = tx.decode(conversation.overview, Overview)
    title, summary = ("" if _is_stale(tx, conversation, text) else text for text in (stored.title, stored.summary))
    return Overview(title, summary) if title or summary else None


def _is_stale(tx: Tx, conversation: ConversationRow, text: str) -> bool:
    words = stale_filter.words_of(tx, text)
    suspects = (
        tombstone for _, tombstone in stale_filter.tombstones_of(tx).all if not tombstone.value.isdisjoint(words)
    )
    return any(
        branches.holds(tx, conversation.number, source) for tombstone in suspects for source in tombstone.sources
    )
