"""Chooses the passages of past messages that a turn is reminded of."""

import math
from collections.abc import Collection, Sequence
from datetime import date, tzinfo
from typing import TYPE_CHECKING, NamedTuple

from turnkeeper.context.blocks import Item
from turnkeeper.context.entries import Entry
from turnkeeper.domain.inputs import from_micros
from turnkeeper.domain.plan import Exclusion, Reason
from turnkeeper.engine import staleness
from turnkeeper.engine.runtime import Runtime
from turnkeeper.engine.search import Search
from turnkeeper.memory import evidence, standing
from turnkeeper.memory.wording import gist
from turnkeeper.recall import passages
from turnkeeper.recall.amending import may_amend
from turnkeeper.recall.terms import sentences, terms
from turnkeeper.store import log
from turnkeeper.store.log import EventRow
from turnkeeper.store.owners import Tx

if TYPE_CHECKING:
    from turnkeeper.recall.vectors import Embedded

_MOST_EXCERPTS, _MOST_FROM_HISTORY = 12, 4
# An excerpt that scores this far below the best is some fifty times less likely to be the one wanted.
_BELOW_THE_BEST = 4.0
# What is private is quoted only for a message that is mostly about it, or is private itself.
_MOSTLY = 0.5
_UNREAD_CANDIDATES, _MOST_UNREAD, _LONGEST_UNREAD = 40, 6, 320


class Occasion(NamedTuple):
    """The turn that knowledge is gathered for."""

    question: str
    current_ids: frozenset[str]
    history: Sequence[Entry]
    boundary: int
    horizon: int
    """Memories made after this position wait for the next turn, unless they are corrections."""
    now: int
    realm: int
    scopes: Sequence[int]
    shared: Sequence[Tx]
    """The project's and the org's rows, if the user may read them."""
    zone: tzinfo
    embedded: "Embedded | None"

    def day(self, moment: int) -> str:
        """An import with no date counts as said at the very start of time."""
        return (
            from_micros(moment).astimezone(self.zone).date().isoformat()
            if not 0 <= moment < standing.DAY
            else "undated"
        )

    def today(self) -> date:
        return from_micros(self.now).astimezone(self.zone).date()


def relevant(search: Search, occasion: Occasion, private: Collection[str], excluded: list[Exclusion]) -> list[Item]:
    """`private` are the ids of messages that sensitive facts, which this turn has no need of, came from."""
    if not search.messages:
        return []
    read = {entry.position for entry in occasion.history}
    outside = [pair for pair in search.messages if pair[0] not in read]
    # Those that were read as history are offered too, in case the window has no room for them.
    inside = [pair for pair in search.messages if pair[0] in read and pair[1].relevant][:_MOST_FROM_HISTORY]
    wanted = [pair for pair in outside if pair[1].relevant][:_MOST_EXCERPTS] or outside[:_MOST_FROM_HISTORY]
    seen = {gist(sentence[0]) for sentence in sentences(occasion.question)}
    least, items = -math.inf, []
    found = search.read(sorted(wanted + inside, key=lambda pair: -pair[1].score))
    quotes = {each.message.position: each.text for each in found}
    for message, quote, ranked, stale in found:
        reason = None
        if not quote:
            reason = stale or Reason.BLANK
        elif ranked.cover < _MOSTLY and (message.id in private or _is_unasked(quote, occasion)):
            reason = Reason.SENSITIVE
        elif (
            not ranked.relevant
            or ranked.score < least
            or (ranked.follows and not may_amend(quotes.get(ranked.follows), quote))
        ):
            reason = Reason.NOT_RELEVANT
        else:
            parts = {gist(sentence[0]): sentence[0] for sentence in sentences(quote)}
            text = quote if seen.isdisjoint(parts) else " ".join(parts[new] for new in parts if new not in seen)
            if text is not quote and not passages.best(text, search.worth):
                reason = Reason.DUPLICATE
        if reason:
            excluded += [Exclusion(message.id, reason)] if message.position not in read else []
            continue
        if message.position not in read:
            seen.update(parts)
            least = max(least, ranked.score - _BELOW_THE_BEST)
        items.append(_item(search.tx, message, text, occasion))
    return items


def unread(runtime: Runtime, tx: Tx, occasion: Occasion, excluded: list[Exclusion]) -> list[Item]:
    """The newest of the user's messages that the memory model has yet to read. Any of them may change a fact."""
    if not tx.owner.unread:
        return []
    window = {entry.position for entry in occasion.history}
    found = log.newest_unread(tx, occasion.boundary, occasion.realm, _UNREAD_CANDIDATES)
    # Those that were read as history are offered too, in case the window has no room for them.
    messages = [m for m in found if m.position not in window][:_MOST_UNREAD]
    messages += [m for m in found if m.position in window][-_MOST_UNREAD:]
    texts = [evidence.without_documents(tx.text(message.body)) for message in messages]
    items, question = [], gist(occasion.question)
    for message, (text, stale) in zip(messages, staleness.quotable(runtime, tx, messages, texts), strict=True):
        text, reason = evidence.abridged(text.strip(), _LONGEST_UNREAD), None
        if not text:
            reason = stale or Reason.BLANK
        elif question and question in gist(text):
            reason = Reason.DUPLICATE
        elif _is_unasked(text, occasion) and set(terms(text)).isdisjoint(terms(occasion.question[:4000])):
            reason = Reason.SENSITIVE
        if reason is None:
            items.append(_item(tx, message, text, occasion, ", newer than the stored facts"))
        elif message.position not in window:
            excluded.append(Exclusion(message.id, reason))
    return items


def _is_unasked(text: str, occasion: Occasion) -> bool:
    return standing.is_private(text) and not standing.is_private(occasion.question[:4000])


def _item(tx: Tx, message: EventRow, text: str, occasion: Occasion, note: str = "") -> Item:
    speaker = f"{message.role} {tx.decode(message.body).get('name') or ''}"[:80].rstrip()
    return Item(message.id, text, f"{occasion.day(message.at)} {speaker}{note}", message.said, message.position)
