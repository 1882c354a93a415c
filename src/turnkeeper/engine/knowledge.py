"""Gathers what memory and recall offer one prompt. Corrections are resolved here, before assembly."""

from collections.abc import Mapping, Sequence
from datetime import tzinfo
from typing import NamedTuple

from turnkeeper.context.blocks import Item
from turnkeeper.context.entries import Entry
from turnkeeper.context.request import Correction, Knowledge
from turnkeeper.domain.inputs import from_micros
from turnkeeper.domain.memory import Status
from turnkeeper.domain.plan import Exclusion, Reason
from turnkeeper.engine import staleness
from turnkeeper.engine.runtime import Runtime
from turnkeeper.engine.search import Results, search
from turnkeeper.memory import marks, standing
from turnkeeper.memory.wording import gist
from turnkeeper.recall import ranker
from turnkeeper.recall.terms import sentences
from turnkeeper.store import memories
from turnkeeper.store.memories import Version
from turnkeeper.store.owners import Tx

_MEMORY_CANDIDATES = 32
_MOST_VOUCHED_IN_PROFILE = 12
_MESSAGE_CANDIDATES = 12
_MOST_EXCERPTS = 5
# An excerpt that scores far below the best one adds more noise than knowledge.
_SHARE_OF_BEST = 0.5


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
    zone: tzinfo


def gather(runtime: Runtime, tx: Tx, occasion: Occasion) -> Knowledge:
    if not tx.owner.remembered and not runtime.config.recall:
        return Knowledge()
    terms = ranker.query_terms(occasion.question)
    results = Results([], dict.fromkeys(terms, 1.0), [])
    if runtime.config.recall:
        read = {entry.position for entry in occasion.history}
        results = search(runtime, tx, terms, [occasion.realm], occasion.boundary, _MESSAGE_CANDIDATES, read)
    excluded = list(results.stale)
    excerpts = _excerpts(results, occasion, excluded)
    if not tx.owner.remembered:
        return Knowledge(excerpts=excerpts, excluded=excluded)

    for_profile, matching, newest = memories.candidates(
        tx, [*map(tx.digest, terms)], occasion.horizon, occasion.now, _MEMORY_CANDIDATES
    )
    stale = staleness.corrected_history(runtime, tx, occasion.history)
    versions = memories.at_positions(tx, [*{*for_profile, *matching, *newest}]) + memories.holders(tx, list(stale))
    usable = _usable(runtime, tx, versions, occasion, excluded)
    active = {position: version for position, version in usable.items() if version.status is Status.ACTIVE}
    profile = _profile([active[position] for position in for_profile if position in active])
    relevant = ranked([usable[position] for position in matching if position in usable], results.weights)
    corrections = [version for version in active.values() if version.slot in stale]

    offered = {version.id for version in (*profile, *corrections, *(version for version, _ in relevant))}
    excluded += [Exclusion(v.id, v.claim.reason or Reason.NOT_RELEVANT) for v in usable.values() if v.id not in offered]
    excluded += [Exclusion(v.supersedes, Reason.SUPERSEDED) for v in active.values() if v.supersedes]
    return Knowledge(
        profile=[_item(version) for version in profile],
        corrections=[Correction(_item(version), frozenset(stale[version.slot])) for version in corrections],
        memories=[_item(version) for version, _ in relevant if version.status is Status.ACTIVE],
        uncertain=[_item(version) for version, _ in relevant if version.status is Status.UNCERTAIN],
        excerpts=excerpts,
        excluded=excluded,
    )


def searchable_text(version: Version) -> str:
    return f"{version.claim.content} {version.claim.key or ''}"


def ranked(versions: Sequence[Version], weights: Mapping[str, float]) -> list[tuple[Version, float]]:
    matches = ((version, ranker.best_match(searchable_text(version), weights)) for version in versions)
    scored = [(version, match.score * (1 + version.claim.importance / 2)) for version, match in matches if match]
    return sorted(scored, key=lambda pair: (-pair[1], -pair[0].position))


def _usable(
    runtime: Runtime, tx: Tx, versions: Sequence[Version], occasion: Occasion, excluded: list[Exclusion]
) -> dict[int, Version]:
    """The active and uncertain versions that this turn may see, by position."""
    quotes = {
        version.position: staleness.statement(runtime, tx, version.claim.quote, version.said)
        for version in versions
        if version.status is Status.UNCERTAIN and version.claim.quote
    }
    against = [mark for _, mark in staleness.marks_against(tx, list(quotes.values()))]
    question = gist(occasion.question)
    usable = {}
    for version in versions:
        if version.position > occasion.horizon and not version.supersedes:
            continue
        claim, quote = version.claim, quotes.get(version.position)
        status = standing.status_at(version.status, claim, occasion.now)
        if status not in (Status.ACTIVE, Status.UNCERTAIN):
            reason = standing.exclusion(status, claim)
        elif gist(_item(version).text) == question or (
            claim.source_ids and occasion.current_ids >= {*claim.source_ids}
        ):
            reason = Reason.DUPLICATE
        else:
            reason = next((mark.reason for mark in against if quote and marks.stale_parts(quote, mark)), None)
        if reason:
            excluded.append(Exclusion(version.id, reason))
        else:
            usable[version.position] = version
    return usable


def _profile(best_first: Sequence[Version]) -> list[Version]:
    always = [version for version in best_first if version.claim.standing]
    return always + [version for version in best_first if not version.claim.standing][:_MOST_VOUCHED_IN_PROFILE]


def _item(version: Version) -> Item:
    """A doubtful claim appears in the user's own words, never in those of whoever proposed it."""
    claim = version.claim
    return Item(
        version.id,
        claim.content if version.status is Status.ACTIVE else claim.quote or "",
        order=version.position,
    )


def _excerpts(results: Results, occasion: Occasion, excluded: list[Exclusion]) -> list[Item]:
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
        label = f"{from_micros(message.at).astimezone(occasion.zone).date()} {message.role}"
        items.append(Item(message.id, text, label, message.said, message.position))
    return items
