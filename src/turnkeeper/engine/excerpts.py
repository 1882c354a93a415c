"""Chooses the passages of past messages that a turn is reminded of."""

from collections.abc import Sequence
from datetime import tzinfo
from typing import NamedTuple

from turnkeeper.context.blocks import Item
from turnkeeper.context.entries import Entry
from turnkeeper.domain.inputs import from_micros
from turnkeeper.domain.messages import text_of
from turnkeeper.domain.plan import Exclusion, Reason
from turnkeeper.engine import staleness
from turnkeeper.engine.runtime import Runtime
from turnkeeper.engine.search import Results
from turnkeeper.memory import corrections
from turnkeeper.memory.wording import gist
from turnkeeper.recall import ranker
from turnkeeper.recall.terms import sentences, terms
from turnkeeper.store import log
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Version
from turnkeeper.store.owners import Identity, Tx

_MOST_EXCERPTS = 5
# An excerpt that scores far below the best one adds more noise than knowledge.
_SHARE_OF_BEST = 0.5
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
    org: Identity | None
    zone: tzinfo

    def day(self, moment: int) -> str:
        return from_micros(moment).astimezone(self.zone).date().isoformat()


def relevant(results: Results, occasion: Occasion, excluded: list[Exclusion]) -> list[Item]:
    if not results.found:
        return []
    seen = {gist(sentence[0]) for sentence in sentences(occasion.question)}
    read = {entry.position for entry in occasion.history}
    enough, best, taken = ranker.enough(results.weights), 0.0, 0
    items = []
    for message, match in results.found:
        # Those that were read as history are offered too, in case the window has no room for them.
        outside = message.position not in read
        reason = None
        if match.covered < enough or match.score < best * _SHARE_OF_BEST or (outside and taken == _MOST_EXCERPTS):
            reason = Reason.NOT_RELEVANT
        else:
            parts = {gist(sentence[0]): sentence[0] for sentence in sentences(match.text)}
            text = match.text if seen.isdisjoint(parts) else " ".join(parts[new] for new in parts if new not in seen)
            if text is not match.text and not ranker.best_match(text, results.weights):
                reason = Reason.DUPLICATE
        if reason:
            excluded += [Exclusion(message.id, reason)] if outside else []
            continue
        if outside:
            seen.update(parts)
            best, taken = best or match.score, taken + 1
        items.append(_item(message, text, occasion))
    return items


def unread(runtime: Runtime, tx: Tx, facts: Sequence[Version], occasion: Occasion) -> list[Item]:
    """The user's newest statements that touch these facts, and that the memory model has yet to read."""
    if not tx.owner.unread or not facts:
        return []
    messages = log.newest_from_the_user(tx, tx.owner.unread, occasion.boundary, occasion.realm, _UNREAD_CANDIDATES)
    texts = staleness.quotable(runtime, tx, messages, [text_of(tx.decode(message.body)) for message in messages])
    items = []
    for message, (text, _) in zip(messages, texts, strict=True):
        older = [fact.claim.content for fact in facts if fact.said < message.said]
        # A correction need not share a word with its fact: "it's 40 now".
        wanted = terms(" ".join(older)) + (terms(text[:300]) if older and corrections.is_correcting(text[:300]) else [])
        match = ranker.best_match(text, dict.fromkeys(wanted, 1.0))
        if match and gist(occasion.question) not in gist(match.text) and gist(match.text) not in map(gist, older):
            items.append(_item(message, match.text, occasion, ", newer than the stored facts"))
    return items[:_MOST_UNREAD]


def _item(message: EventRow, text: str, occasion: Occasion, note: str = "") -> Item:
    return Item(message.id, text, f"{occasion.day(message.at)} {message.role}{note}", message.said, message.position)
