"""Chooses the passages of past messages to quote in a prompt."""

import math
from collections.abc import Collection

from turnkeeper.context.blocks import Item
from turnkeeper.domain.plan import Exclusion, Reason
from turnkeeper.engine import stale_filter
from turnkeeper.engine.prompt.retrieval_context import RetrievalContext
from turnkeeper.engine.search.query import Search
from turnkeeper.memory import eligibility, evidence
from turnkeeper.recall import passages
from turnkeeper.recall.amending import may_amend
from turnkeeper.store import log
from turnkeeper.store.log import EventRow
from turnkeeper.store.transaction import Tx
from turnkeeper.text.terms import sentences, terms
from turnkeeper.text.wording import normalise

_MOST_EXCERPTS, _MOST_FROM_HISTORY = 12, 4
# An excerpt that scores this far below the best is some fifty times less likely to be the one wanted.
_BELOW_THE_BEST = 4.0
# A private message is quoted only if it has this much coverage of the question, or the question is private too.
_PRIVATE_COVERAGE = 0.5
_UNREAD_CANDIDATES, _MOST_UNREAD, _LONGEST_UNREAD = 40, 6, 320


def relevant(
    search: Search, retrieval: RetrievalContext, private: Collection[str], excluded: list[Exclusion]
) -> list[Item]:
    """Excerpts of the messages that the search found, best first.

    `private` has the ids of the source messages of sensitive facts that this turn does not need.
    """
    if not search.messages:
        return []
    in_history = {entry.position for entry in retrieval.history}
    outside = [pair for pair in search.messages if pair[0] not in in_history]
    # Those that were read as history are offered too, in case the window has no room for them.
    inside = [pair for pair in search.messages if pair[0] in in_history and pair[1].relevant][:_MOST_FROM_HISTORY]
    wanted = [pair for pair in outside if pair[1].relevant][:_MOST_EXCERPTS] or outside[:_MOST_FROM_HISTORY]
    seen = {normalise(sentence[0]) for sentence in sentences(retrieval.question)}
    least_score, items = -math.inf, []
    found = search.read(sorted(wanted + inside, key=lambda pair: -pair[1].score))
    quotes = {each.message.position: each.text for each in found}
    for message, quote, ranked, stale in found:
        reason = None
        if not quote:
            reason = stale or Reason.BLANK
        elif ranked.coverage < _PRIVATE_COVERAGE and (message.id in private or _is_too_private(quote, retrieval)):
            reason = Reason.SENSITIVE
        elif (
            not ranked.relevant
            or ranked.score < least_score
            or (ranked.follows and not may_amend(quotes.get(ranked.follows), quote))
        ):
            reason = Reason.NOT_RELEVANT
        else:
            parts = {normalise(sentence[0]): sentence[0] for sentence in sentences(quote)}
            text = quote if seen.isdisjoint(parts) else " ".join(parts[new] for new in parts if new not in seen)
            if text is not quote and not passages.best(text, search.weights_by_key):
                reason = Reason.DUPLICATE
        if reason:
            excluded += [Exclusion(message.id, reason)] if message.position not in in_history else []
            continue
        if message.position not in in_history:
            seen.update(parts)
            least_score = max(least_score, ranked.score - _BELOW_THE_BEST)
        items.append(_item(search.tx, message, text, retrieval))
    return items


def unread(tx: Tx, retrieval: RetrievalContext, excluded: list[Exclusion]) -> list[Item]:
    """The newest of the user's messages that the memory model has yet to read. Any of them may change a fact."""
    if not tx.owner.first_unread:
        return []
    in_history = {entry.position for entry in retrieval.history}
    found = log.newest_unread(tx, retrieval.boundary, retrieval.recall_scope, _UNREAD_CANDIDATES)
    # Those that were read as history are offered too, in case the window has no room for them.
    messages = [m for m in found if m.position not in in_history][:_MOST_UNREAD]
    messages += [m for m in found if m.position in in_history][-_MOST_UNREAD:]
    texts = [evidence.without_documents(tx.text(message.body)) for message in messages]
    items, question = [], normalise(retrieval.question)
    for message, (text, stale) in zip(messages, stale_filter.quotable(tx, messages, texts), strict=True):
        text, reason = evidence.abridged(text.strip(), _LONGEST_UNREAD), None
        if not text:
            reason = stale or Reason.BLANK
        elif question and question in normalise(text):
            reason = Reason.DUPLICATE
        elif _is_too_private(text, retrieval) and set(terms(text)).isdisjoint(terms(retrieval.question[:4000])):
            reason = Reason.SENSITIVE
        if reason is None:
            items.append(_item(tx, message, text, retrieval, ", newer than the stored facts"))
        elif message.position not in in_history:
            excluded.append(Exclusion(message.id, reason))
    return items


def _is_too_private(text: str, retrieval: RetrievalContext) -> bool:
    """Whether the text is about something private and the question is not."""
    return eligibility.is_private(text) and not eligibility.is_private(retrieval.question[:4000])


def _item(tx: Tx, message: EventRow, text: str, retrieval: RetrievalContext, suffix: str = "") -> Item:
    speaker = f"{message.role} {tx.decode(message.body).get('name') or ''}"[:80].rstrip()
    return Item(message.id, text, f"{retrieval.day(message.at)} {speaker}{suffix}", message.said_at, message.position)
