"""Gathers what memory and recall offer one prompt. Corrections are resolved here, before assembly."""

from collections.abc import Sequence

from turnkeeper.context.blocks import Item
from turnkeeper.context.request import Correction, Knowledge
from turnkeeper.domain.languages import says
from turnkeeper.domain.memory import MemoryType, Scope, Status
from turnkeeper.domain.plan import Exclusion, Reason
from turnkeeper.engine import excerpts, sharing, staleness
from turnkeeper.engine.excerpts import Occasion
from turnkeeper.engine.ledger import strength_of
from turnkeeper.engine.runtime import Runtime
from turnkeeper.engine.search import Search
from turnkeeper.memory import dates, marks, standing
from turnkeeper.memory.statements import fact_in
from turnkeeper.memory.wording import gist
from turnkeeper.store import branches, memories
from turnkeeper.store.memories import Version
from turnkeeper.store.owners import Tx

_MEMORY_CANDIDATES = 32
_MESSAGE_CANDIDATES = 72
_MOST_IN_PROFILE = 12
_MOST_RELEVANT = 10
_MOST_PAST = 3
_WIDTH = {scope: width for width, scope in enumerate(Scope)}


def gather(runtime: Runtime, tx: Tx, occasion: Occasion) -> Knowledge:
    if not (tx.owner.remembered or runtime.config.recall or occasion.shared):
        return Knowledge()
    search = Search(runtime, tx, occasion.question, occasion.now, occasion.zone, occasion.embedded)
    excluded: list[Exclusion] = []
    if not (tx.owner.remembered or occasion.shared):
        _rank(runtime, search, [], occasion)
        return Knowledge(excerpts=excerpts.relevant(search, occasion, excluded), excluded=excluded)

    alike: dict[str, float] = {}
    stale = staleness.corrected_history(runtime, tx, occasion.history)
    for_profile, matching, others = _candidates(search, tx, occasion.scopes, occasion.horizon, alike)
    correcting = memories.holders(tx, list(stale))
    own = _usable(runtime, tx, [*for_profile, *matching, *others, *correcting], occasion, excluded)
    shared: dict[str, Version] = {}
    for group in occasion.shared:
        there = occasion._replace(horizon=branches.END, scopes=sharing.scopes_in(group))
        its_profile, its_matching, _ = _candidates(search, group, there.scopes, 0, alike)
        shared |= _usable(runtime, group, its_profile + its_matching, there, excluded)
        for_profile, matching = for_profile + its_profile, matching + its_matching
    usable = _narrowest(own | shared, excluded)

    profile = _profile([version for version in for_profile if version.id in usable], occasion.now)
    _rank(runtime, search, [(v, alike.get(v.id, 0.0)) for v in matching if v.id in usable], occasion)
    quoted = excerpts.relevant(search, occasion, excluded)
    scored = [fact.version for fact in search.facts if fact.ranked.relevant or not _is_private(fact.version)]
    relevant = [version for version in scored if version.status is Status.ACTIVE][:_MOST_RELEVANT]
    corrections = [version for version in correcting if version.id in usable]
    facts = [*profile, *corrections, *relevant]
    mine = [version for version in facts if version.id in own]
    # Doubt about a fact is shown wherever the fact is.
    beside = memories.holders(tx, [version.slot for version in mine], Status.UNCERTAIN)
    doubts = {v.id: v for v in scored if v.status is Status.UNCERTAIN} | _usable(runtime, tx, beside, occasion, [])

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


def _rank(runtime: Runtime, search: Search, versions: Sequence[tuple[Version, float]], occasion: Occasion) -> None:
    upto, read = occasion.boundary if runtime.config.recall else 0, [entry.position for entry in occasion.history]
    search.rank(versions, upto=upto, realm=occasion.realm, size=_MESSAGE_CANDIDATES, history=read)


def _candidates(
    search: Search, tx: Tx, scopes: Sequence[int], upto: int, alike: dict[str, float]
) -> list[list[Version]]:
    """For the profile, for the query, and the newest. `alike` is told the likeness of those that have an embedding."""
    if not tx.owner.remembered:
        return [[], [], []]
    lists = memories.candidates(tx, *search.terms(tx), scopes, upto, search.now, _MEMORY_CANDIDATES)
    close = search.alike(tx, upto or tx.owner.position)
    lists[1].extend(at for at in close if at not in lists[1])
    found = {version.position: version for version in memories.at_positions(tx, [at for each in lists for at in each])}
    alike |= {found[at].id: likeness for at, likeness in close.items() if at in found}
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
            against = staleness.marks_of(tx).against(quote) if quote else []
            reason = next((mark.reason for _, mark in against if quote and marks.stale_parts(quote, mark)), None)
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
    if corrected is None or not says("ABOUT_THE_PAST", occasion.question[-300:]):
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
    unasked = Reason.SENSITIVE if _is_private(version) else Reason.NOT_RELEVANT
    return version.claim.reason or (Reason.FADED if strength_of(version, now) < standing.FADED else unasked)


def _is_private(version: Version) -> bool:
    return not version.claim.standing and standing.is_private(version.claim.content)


def _item(version: Version, occasion: Occasion, *, used: bool = False) -> Item:
    claim = version.claim
    label = f"{claim.type} on {occasion.day(version.said)}" if claim.type is MemoryType.EPISODE else ""
    if version.successes or version.failures:
        label = f"worked {version.successes} of {version.successes + version.failures} times"
    # A rule only repeats the user's sentence, which is no use while the window still shows it.
    source = next((e.position for e in occasion.history if e.id in claim.source_ids), 0) if claim.by_rule else 0
    renews = used and not claim.vouched and occasion.now - max(version.used, version.said) >= standing.DAY
    why = {"reason": "relevant" if used else "standing", "method": str(claim.method), "source_ids": claim.source_ids}
    text = dates.annotated(claim.content, claim.dates)
    return Item(version.id, text, label, version.position, source, renews, provenance=why)
