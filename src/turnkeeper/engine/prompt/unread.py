"""Quotes what the user has just said, while the memory model has yet to turn it into facts."""

from turnkeeper.context.blocks import Item
from turnkeeper.domain.plan import Exclusion, Reason
from turnkeeper.engine import stale_filter
from turnkeeper.engine.prompt.quoting import is_too_private, item_for
from turnkeeper.engine.prompt.retrieval_context import RetrievalContext
from turnkeeper.memory import evidence
from turnkeeper.store import log
from turnkeeper.store.transaction import Tx
from turnkeeper.text.terms import terms
from turnkeeper.text.wording import normalise

_UNREAD_CANDIDATES, _MOST_UNREAD, _LONGEST_UNREAD = 40, 6, 320


def statements(tx: Tx, retrieval: RetrievalContext, excluded: list[Exclusion]) -> list[Item]:
    """The newest of the user's messages that the memory model has yet to read. Any of them may change a fact."""
    if not tx.owner.first_unread:
        return []
    in_history = {entry.position for entry in retrieval.history}
    found = log.newest_unread(tx, retrieval.boundary, retrieval.recall_scope, _UNREAD_CANDIDATES)
    # Those that were read as history are offered too, in case the window has no room for them.
    messages = [m for m in found if m.position not in in_history][:_MOST_UNREAD]
    messages += [m for m in found if m.position in in_history][-_MOST_UNREAD:]
    texts = [evidence.without_documents(tx.text(message)) for message in messages]
    items, question = [], normalise(retrieval.question)
    for message, (fresh, stale) in zip(messages, stale_filter.quotable(tx, messages, texts), strict=True):
        text, reason = evidence.abridged(fresh.strip(), _LONGEST_UNREAD), None
        if not text:
            reason = stale or Reason.BLANK
        elif question and question in normalise(text):
            reason = Reason.DUPLICATE
        elif is_too_private(text, retrieval) and set(terms(text)).isdisjoint(terms(retrieval.question[:4000])):
            reason = Reason.SENSITIVE
        if reason is None:
            items.append(
                item_for(
                    tx, message, text, retrieval, cut=text != fresh.strip(), suffix=", newer than the stored facts"
                )
            )
        elif message.position not in in_history:
            excluded.append(Exclusion(message.id, reason))
    return items
