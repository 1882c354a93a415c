"""Keyword search of a user's past messages."""

from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from turnkeeper.domain.messages import text_of
from turnkeeper.domain.plan import Exclusion
from turnkeeper.engine import staleness
from turnkeeper.engine.indexing import term_in
from turnkeeper.engine.runtime import Runtime
from turnkeeper.recall import ranker
from turnkeeper.recall.ranker import Match
from turnkeeper.store import log
from turnkeeper.store.log import EventRow
from turnkeeper.store.owners import Tx

# What the user said is better evidence than the assistant's longer echo of it.
_ASSISTANT_WEIGHT = 0.8


class Found(NamedTuple):
    message: EventRow
    match: Match


class Results(NamedTuple):
    found: list[Found]
    """Best first."""
    weights: Mapping[str, float]
    stale: list[Exclusion]


def search(
    runtime: Runtime,
    tx: Tx,
    terms: Sequence[str],
    realms: Sequence[int],
    upto: int,
    limit: int,
    apart: Container[int] = (),
) -> Results:
    """Live messages up to a position. Those in `apart` do not count towards `limit`."""
    if not terms or not tx.owner.indexed:
        return Results([], dict.fromkeys(terms, 1.0), [])
    weights, lists = _postings(tx, terms, realms, upto)
    messages = log.at_positions(tx, ranker.shortlist(lists, apart, limit), live=True)
    texts = [text_of(tx.decode(message.body)) for message in messages]
    found, stale = [], []
    for message, (text, reason) in zip(messages, staleness.quotable(runtime, tx, messages, texts), strict=True):
        if match := ranker.best_match(text, weights):
            weight = _ASSISTANT_WEIGHT if message.role == "assistant" else 1
            found.append(Found(message, match._replace(score=match.score * weight)))
        elif reason:
            stale.append(Exclusion(message.id, reason))
    found.sort(key=lambda hit: (-hit.match.score, -hit.message.said, -hit.message.position))
    return Results(found, weights, stale)


def _postings(
    tx: Tx, terms: Sequence[str], realms: Sequence[int], upto: int
) -> tuple[dict[str, float], list[tuple[float, list[int]]]]:
    def read(groups: Sequence[Sequence[str]]) -> list[list[int]]:
        hashed = [[term_in(tx, realm, term) for term in group] for group in groups for realm in realms]
        lists = tx.session.postings(tx.identity.key, hashed, upto, ranker.MOST_POSTINGS)
        if len(realms) == 1:
            return lists
        return [
            sorted(a + b, reverse=True)[: ranker.MOST_POSTINGS] for a, b in zip(lists[::2], lists[1::2], strict=True)
        ]

    postings = dict(zip(terms, read([[term] for term in terms]), strict=True))
    weights = {term: ranker.posting_weight(found, upto) for term, found in postings.items()}
    lists = [(weights[term], found) for term, found in postings.items()]
    # Lists that were cut short miss old messages. One that holds all of those terms is still found.
    if len(common := [term for term, found in postings.items() if len(found) == ranker.MOST_POSTINGS]) > 1:
        seen = min(postings[term][-1] for term in common)
        lists.append((sum(weights[term] for term in common), [at for at in read([common])[0] if at < seen]))
    return weights, lists
