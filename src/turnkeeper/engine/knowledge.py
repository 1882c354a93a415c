"""Gathers what memory and recall offer one prompt. Corrections are resolved here, before assembly."""

from collections.abc import Mapping, Sequence

from turnkeeper.context.blocks import Item
from turnkeeper.context.request import Correction, Knowledge
from turnkeeper.domain.inputs import from_micros
from turnkeeper.domain.memory import MemoryType, Scope, Status
from turnkeeper.domain.plan import Exclusion, Reason
from turnkeeper.domain.records import Hit
from turnkeeper.engine import excerpts, staleness
from turnkeeper.engine.curation import described, strength_of
from turnkeeper.engine.excerpts import Occasion
from turnkeeper.engine.indexing import ANY_REALM
from turnkeeper.engine.ledger import searchable_text
from turnkeeper.engine.place import realm_of, scopes_of
from turnkeeper.engine.runtime import Runtime
from turnkeeper.engine.search import Results, search
from turnkeeper.memory import dates, marks, standing
from turnkeeper.memory.statements import either, fact_in
from turnkeeper.memory.wording import gist
from turnkeeper.recall import ranker
from turnkeeper.store import branches, memories
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.memories import Version
from turnkeeper.store.owners import Identity, Tx

_MEMORY_CANDIDATES = 32
_MESSAGE_CANDIDATES = 12
_MOST_IN_PROFILE = 12
_MOST_RELEVANT = 10
_MOST_PAST = 3
_WIDTH = {scope: width for width, scope in enumerate(Scope)}


def gather(runtime: Runtime, tx: Tx, occasion: Occasion) -> Knowledge:
    if not (tx.owner.remembered or runtime.config.recall or occasion.org):
        return Knowledge()
    terms = ranker.query_terms(occasion.question)
    results = Results([], dict.fromkeys(terms, 1.0), [])
    if runtime.config.recall:
        read = {entry.position for entry in occasion.history}
        results = search(runtime, tx, terms, [occasion.realm], occasion.boundary, _MESSAGE_CANDIDATES, read)
    excluded = list(results.stale)
    quoted = excerpts.relevant(results, occasion, excluded)
    if not (tx.owner.remembered or occasion.org):
        return Knowledge(excerpts=quoted, excluded=excluded)

    stale = staleness.corrected_history(runtime, tx, occasion.history)
    for_profile, matching, others = _candidates(tx, terms, occasion.scopes, occasion.horizon, occasion.now)
    correcting = memories.holders(tx, list(stale))
    own = _usable(runtime, tx, [*for_profile, *matching, *others, *correcting], occasion, excluded)
    shared: dict[str, Version] = {}
    if occasion.org:
        org = Tx(tx.session, occasion.org, tx.now, lock=False)
        its_profile, its_matching, _ = _candidates(org, terms, [0], 0, occasion.now)
        shared = _usable(runtime, org, its_profile + its_matching, occasion._replace(horizon=branches.END), excluded)
        for_profile, matching = for_profile + its_profile, matching + its_matching
    usable = _narrowest(own | shared, excluded)

    profile = _profile([version for version in for_profile if version.id in usable], occasion.now)
    scored = ranked([version for version in matching if version.id in usable], results.weights, occasion.now)
    relevant = [version for version, _ in scored if version.status is Status.ACTIVE][:_MOST_RELEVANT]
    corrections = [version for version in correcting if version.id in usable]
    facts = [*profile, *corrections, *relevant]
    mine = [version for version in facts if version.id in own]
    # Doubt about a fact is shown wherever the fact is.
    beside = memories.holders(tx, [version.slot for version in mine], Status.UNCERTAIN)
    doubts = {v.id: v for v, _ in scored if v.status is Status.UNCERTAIN} | _usable(runtime, tx, beside, occasion, [])

    offered = {version.id for version in facts} | set(doubts)
    excluded += [Exclusion(v.id, _why_not(v, occasion.now)) for v in usable.values() if v.id not in offered]
    excluded += [Exclusion(v.supersedes, Reason.SUPERSEDED) for v in facts if v.supersedes]
    used = {version.id for version in relevant}
    newer = excerpts.unread(runtime, tx, mine, occasion)
    return Knowledge(
        profile=[_item(version, occasion, used=version.id in used) for version in profile],
        corrections=[Correction(_item(version, occasion), frozenset(stale[version.slot])) for version in corrections],
        memories=[_item(v, occasion, used=True) for v in relevant]
        + _past(tx, [v for v in relevant if v.id in own], occasion),
        uncertain=[Item(v.id, v.claim.quote or "", occasion.day(v.said), v.position) for v in doubts.values()],
        excerpts=newer + [item for item in quoted if all(item.id != other.id for other in newer)],
        excluded=excluded,
    )


def hits(
    runtime: Runtime, tx: Tx, org: Identity | None, terms: Sequence[str], limit: int, within: ConversationRow | None
) -> list[Hit]:
    """What a direct search finds: everywhere, or `within` the project, agent and scopes of one conversation."""
    candidates = 2 * limit + 20
    realms, scopes = ([realm_of(tx, within)], scopes_of(tx, within)) if within else ([0, ANY_REALM], None)
    results = search(runtime, tx, terms, realms, tx.owner.position, candidates)
    found, repeated = [], set()
    for owner in (tx, *([Tx(tx.session, org, tx.now, lock=False)] if org else [])):
        matching = (
            memories.matching(owner, [*map(owner.digest, terms)], scopes, candidates) if owner.owner.remembered else []
        )
        active = [version for version in memories.at_positions(owner, matching) if version.status is Status.ACTIVE]
        best = ranked(active, results.weights, tx.now)[:limit]
        for fact, (version, score) in zip(described(owner, [version for version, _ in best]), best, strict=True):
            found.append(Hit(fact.id, "memory", fact.content, fact.source_ids, score, fact.created_at))
            repeated |= {(source, gist(fact.content)) for source in fact.source_ids if version.claim.by_rule}
    for message, match in results.found:
        if not repeated or (message.id, gist(match.text)) not in repeated:
            found.append(
                Hit(message.id, message.role or "", match.text, [message.id], match.score, from_micros(message.at))
            )
    return sorted(found, key=lambda hit: -hit.score)[:limit]


def ranked(versions: Sequence[Version], weights: Mapping[str, float], now: int) -> list[tuple[Version, float]]:
    """By relevance, weighed by importance, confidence, provenance, and what age and failures have left."""
    scored = []
    for version in versions:
        claim, strength = version.claim, strength_of(version, now)
        match = ranker.best_match(searchable_text(version), weights)
        if match and (strength >= standing.FADED or match.covered >= sum(weights.values()) / 2):
            trust = claim.confidence * (1.1 if claim.vouched else 1)
            scored.append((version, match.score * (1 + claim.importance / 2) * trust * (1 + strength) / 2))
    return sorted(scored, key=lambda pair: (-pair[1], -pair[0].position))


def _candidates(tx: Tx, terms: Sequence[str], scopes: Sequence[int], upto: int, now: int) -> list[list[Version]]:
    if not tx.owner.remembered:
        return [[], [], []]
    lists = memories.candidates(tx, [*map(tx.digest, terms)], scopes, upto, now, _MEMORY_CANDIDATES)
    found = {version.position: version for version in memories.at_positions(tx, [at for each in lists for at in each])}
    return [[found[at] for at in each if at in found and not found[at].merged] for each in lists]


def _usable(
    runtime: Runtime, tx: Tx, versions: Sequence[Version], occasion: Occasion, excluded: list[Exclusion]
) -> dict[str, Version]:
    """The active and uncertain versions that this turn may see, by id."""
    doubts = [version for version in versions if version.status is Status.UNCERTAIN]
    sources = memories.sources(tx, [version.position for version in doubts])
    quotes = {
        v.id: staleness.statement(runtime, tx, v.claim.quote or "", v.said, sources[v.position][0].position)
        for v in doubts
    }
    against = [mark for _, mark in staleness.marks_against(tx, list(quotes.values()))]
    question, usable = gist(occasion.question), {}
    for version in {version.id: version for version in versions}.values():
        if not _in_scope(tx, version, occasion) or (version.position > occasion.horizon and not version.supersedes):
            continue
        claim, quote = version.claim, quotes.get(version.id)
        status = standing.status_at(version.status, claim, occasion.now)
        shown = gist(claim.quote or "" if quote else claim.content)
        restated = shown == question or (claim.by_rule and shown in question)
        if status not in (Status.ACTIVE, Status.UNCERTAIN):
            reason = standing.exclusion(status, claim)
        elif restated or (claim.source_ids and occasion.current_ids.issuperset(claim.source_ids)):
            reason = Reason.DUPLICATE
        else:
            reason = next((mark.reason for mark in against if quote and marks.stale_parts(quote, mark)), None)
        if reason:
            excluded.append(Exclusion(version.id, reason))
        else:
            usable[version.id] = version
    return usable


def _in_scope(tx: Tx, version: Version, occasion: Occasion) -> bool:
    """The versions of one fact may lie in different scopes, so whatever is found by its slot is checked here."""
    return memories.scope_of(tx, version.claim) in (0, *occasion.scopes)


def _narrowest(usable: dict[str, Version], excluded: list[Exclusion]) -> dict[str, Version]:
    """Where scopes disagree on one fact, the narrowest holds."""
    if len({version.claim.scope for version in usable.values()}) < 2:
        return usable
    holding: dict[str, Scope] = {}
    for version in sorted(usable.values(), key=lambda version: _WIDTH[version.claim.scope]):
        claim, fact = version.claim, fact_in(version.claim.content)
        name = claim.key or (fact.topic if fact and (fact.exclusive or fact.kind == "wish") else None)
        if name and version.status is Status.ACTIVE and holding.setdefault(name, claim.scope) is not claim.scope:
            excluded.append(Exclusion(version.id, Reason.OVERRIDDEN))
            del usable[version.id]
    return usable


def _profile(best_first: Sequence[Version], now: int) -> list[Version]:
    always = [version for version in best_first if version.claim.standing or version.claim.scope is Scope.SESSION]
    rest = [version for version in best_first if version not in always and strength_of(version, now) >= standing.FADED]
    return always + rest[:_MOST_IN_PROFILE]


def _past(tx: Tx, relevant: Sequence[Version], occasion: Occasion) -> list[Item]:
    """What a fact used to be, for a question that asks just that."""
    corrected = next((version for version in relevant if version.supersedes), None)
    if corrected is None or not either("ABOUT_THE_PAST").search(occasion.question[-300:]):
        return []
    items, until = [], corrected.said
    for version in memories.predecessors(tx, corrected.slot, _MOST_PAST):
        label = f"no longer true, since {occasion.day(until)}"
        if _in_scope(tx, version, occasion):
            text = dates.annotated(version.claim.content, version.claim.dates)
            items.append(Item(version.id, text, label, version.position))
        until = version.said
    return items


def _why_not(version: Version, now: int) -> Reason:
    return version.claim.reason or (Reason.FADED if strength_of(version, now) < standing.FADED else Reason.NOT_RELEVANT)


def _item(version: Version, occasion: Occasion, *, used: bool = False) -> Item:
    claim = version.claim
    label = f"{claim.type} on {occasion.day(version.said)}" if claim.type is MemoryType.EPISODE else ""
    if version.successes or version.failures:
        label = f"worked {version.successes} of {version.successes + version.failures} times"
    # A rule only repeats the user's sentence, which is no use while the window still shows it.
    source = next((e.position for e in occasion.history if e.id in claim.source_ids), 0) if claim.by_rule else 0
    renews = used and not claim.vouched and occasion.now - max(version.used, version.said) >= standing.DAY
    return Item(version.id, dates.annotated(claim.content, claim.dates), label, version.position, source, renews)
