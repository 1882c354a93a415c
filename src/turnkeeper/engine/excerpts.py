"""Chooses the passages of past messages that a turn is reminded of."""

import math
from collections.abc import Sequence
from datetime import tzinfo
from typing import TYPE_CHECKING, NamedTuple

from turnkeeper.context.blocks import Item
from turnkeeper.context.entries import Entry
from turnkeeper.domain.inputs import from_micros
from turnkeeper.domain.plan import Exclusion, Reason
from turnkeeper.engine import staleness
from turnkeeper.engine.runtime import Runtime
from turnkeeper.engine.search import Search
from turnkeeper.memory import corrections, standing
from turnkeeper.memory.wording import gist
from turnkeeper.recall import passages
from turnkeeper.recall.terms import key_of, sentences, terms
from turnkeeper.store import log
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Version
from turnkeeper.store.owners import Tx

if TYPE_CHECKING:
    from turnkeeper.recall.vectors import Embedded

_MOST_EXCERPTS, _MOST_FROM_HISTORY = 12, 4
# An excerpt that scores this far below the best is some fifty times less likely to be the one wanted.
_BELOW_THE_BEST = 4.0
# What is private is quoted only for a message that is mostly about it, or is private itself.
_MOSTLY = 0.5
_UNREAD_CANDIDATES, _MOST_UNREAD = 12, 3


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
        return from_micros(moment).astimezone(self.zone).date().isoformat()


def relevant(search: Search, occasion: Occasion, excluded: list[Exclusion]) -> list[Item]:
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
        elif (
            ranked.cover < _MOSTLY and standing.is_private(quote) and not standing.is_private(occasion.question[:4000])
        ):
            reason = Reason.SENSITIVE
        elif (
            not ranked.relevant
            or ranked.score < least
            or (ranked.follows and not corrections.may_amend(quotes.get(ranked.follows), quote))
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
        items.append(_item(message, text, occasion))
    return items


def unread(runtime: Runtime, tx: Tx, facts: Sequence[Version], occasion: Occasion) -> list[Item]:
    """The user's newest statements that touch these facts, and that the memory model has yet to read."""
    if not tx.owner.unread or not facts:
        return []
    messages = log.newest_from_the_user(tx, tx.owner.unread, occasion.boundary, occasion.realm, _UNREAD_CANDIDATES)
    texts = staleness.quotable(runtime, tx, messages, [tx.text(message.body) for message in messages])
    items = []
    for message, (text, _) in zip(messages, texts, strict=True):
        older = [fact.claim.content for fact in facts if fact.said < message.said]
        # A correction need not share a word with its fact: "it's 40 now".
        wanted = terms(" ".join(older)) + (terms(text[:300]) if older and corrections.is_correcting(text[:300]) else [])
        match = passages.best(text, {key: (key, 1.0) for key in map(key_of, wanted)})
        if match and gist(occasion.question) not in gist(match) and gist(match) not in map(gist, older):
            items.append(_item(message, match, occasion, ", newer than the stored facts"))
    return items[:_MOST_UNREAD]


def _item(message: EventRow, text: str, occasion: Occasion, note: str = "") -> Item:
    return Item(message.id, text, f"{occasion.day(message.at)} {message.role}{note}", message.said, message.position)
