"""Answers questions about whole conversations and days, such as "what did we talk about last time?"."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from turnkeeper.context.blocks import Item
from turnkeeper.engine.prompt.quoting import Wanted, is_too_private
from turnkeeper.engine.prompt.retrieval_context import RetrievalContext
from turnkeeper.engine.search.query import Search
from turnkeeper.engine.session import overviews
from turnkeeper.recall.query import Overview, Purpose, Query
from turnkeeper.store import conversations, log

if TYPE_CHECKING:
    from turnkeeper.recall.browse import Browser

TOKENS = 1600
_CONVERSATIONS = {Overview.USER: 8, Overview.LAST_CONVERSATION: 1, Overview.SEQUENCE: 30, Overview.PERIOD: 30}
_MOST_MESSAGES, _CHARACTERS = 72, 240


def kind_of(query: Query, coverage: float) -> Overview | None:
    """A question about some days whose other words match nothing is taken to be about the days alone."""
    unmatched = query.spans and query.asks and query.purpose is Purpose.RECALL and not coverage
    return query.overview or (Overview.PERIOD if unmatched else None)


def gather(
    search: Search, browser: Browser, retrieval: RetrievalContext, kind: Overview | None, private: Collection[str]
) -> tuple[list[Item], list[Wanted]]:
    """The summaries of the conversations in question, and the messages to quote from them. Both are best first.

    `private` has the ids of the source messages of sensitive facts that this turn does not need.
    """
    query, tx = search.query, search.tx
    if kind is None:
        return [], []
    # A day's talk may include this conversation's, which the window may no longer show.
    other_than = 0 if kind is Overview.PERIOD else retrieval.conversation
    matches = [position for position, ranked in search.messages if ranked.coverage]
    among = matches if kind is Overview.SEQUENCE and query.has_subject else None
    found = browser.conversations(query.spans, among, _CONVERSATIONS[kind], other_than)
    # Only someone who asks outright what was said then is shown the private part of it too.
    asked_for = query.overview in (Overview.LAST_CONVERSATION, Overview.PERIOD) and not query.has_subject
    sensitive = {message.conversation for message in log.with_ids(tx, sorted(private)).values()}
    last_messages = {each.position: each for each in log.at_positions(tx, [said[-1] for said in found.values()])}
    summaries, unsummarised = [], []
    for number, said in found.items():
        row, last = conversations.numbered(tx, number), last_messages[said[-1]]
        overview = overviews.of(tx, row) if last.recall_scope == retrieval.recall_scope else None
        text = ": ".join(filter(None, (overview.title, overview.summary))) if overview else ""
        if text and (asked_for or not (number in sensitive or is_too_private(text, retrieval))):
            summaries.append(Item(row.id, text, retrieval.day_of(last), last.said_at))
        else:
            unsummarised.append(said)
    if kind is Overview.USER:
        return summaries, []
    if kind is Overview.SEQUENCE:
        return summaries, [Wanted(browser.opening(said), _CHARACTERS) for said in unsummarised]
    # Each conversation's opening and last messages, then those next to them, and so on inwards.
    turns = [(min(number, len(said) - 1 - number), at) for said in found.values() for number, at in enumerate(said)]
    ordered = sorted(turns, key=lambda turn: turn[0])[:_MOST_MESSAGES]
    return summaries, [Wanted(at, _CHARACTERS, asked_for=asked_for) for _, at in ordered]
