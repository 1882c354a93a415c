"""Reads the full text of a tool result that a prompt shows only in part."""

from turnkeeper.domain.messages import text_of
from turnkeeper.engine import stale_filter
from turnkeeper.session import search_tool, tool_digests
from turnkeeper.store import branches, log
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.transaction import Tx


def fetch(tx: Tx, conversation: ConversationRow, wanted: tool_digests.Fetch) -> str:
    """A page of it, or what the model should be told instead."""
    on_branch = branches.holds(tx, conversation.number, wanted.result)
    event = next(iter(log.at_positions(tx, [wanted.result] * on_branch)), None)
    if event is None or event.role != "tool" or stale_filter.hidden_at(tx, [event.position]):
        return f"This conversation has no result {wanted.result}."
    text = text_of(tx.decode(event.body))
    if search_tool.is_a_result(text):
        return "That was a search of memory, which may have changed since. Search again."
    if tx.owner.last_retired_at:
        text = stale_filter.without_hidden_facts(tx, text, event.said_at, event.position, event.role)
    return tool_digests.page(text, wanted)
