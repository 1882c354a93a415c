"""Gathers what memory and recall offer one prompt. Corrections are resolved here, before assembly."""

from collections.abc import Collection, Sequence
from itertools import chain, zip_longest

from turnkeeper.context.blocks import Item
from turnkeeper.context.request import Correction, Knowledge
from turnkeeper.domain.memory import Status
from turnkeeper.domain.plan import Exclusion, Reason
from turnkeeper.engine import excerpts, sharing, staleness
from turnkeeper.engine.excerpts import Occasion
from turnkeeper.engine.ledger import strength_of
from turnkeeper.engine.prompt.fact_lines import FactLines
from turnkeeper.engine.runtime import Runtime
from turnkeeper.engine.search import Search
from turnkeeper.memory import marks, relevance, standing
from turnkeeper.memory.wording import gist
from turnkeeper.store import branches, memories
from turnkeeper.store.memories import Version
from turnkeeper.store.owners import Tx

# More facts than this fit in no profile.
_MOST_CURRENT = 120
_MOST_AHEAD = 12
_MOST_MATCHING, _MOST_NEWEST, _MESSAGE_CANDIDATES = 32, 16, 72
_MOST_RELEVANT, _MOST_PAST, _MOST_DOUBTS = 24, 3, 3


def gather(runtime: Runtime, tx: Tx, occasion: Occasion) -> Knowledge:
    if not (tx.owner.remembered or tx.owner.unread or runtime.config.recall or occasion.shared):
        return Knowledge()
    search = Search(runtime, tx, occasion.question, occasion.now, occasion.zone, occasion.embedded)
    excluded: list[Exclusion] = []
    unread = excerpts.unread(runtime, tx, occasion, excluded)
    if not (tx.owner.remembered or occasion.shared):
        _rank(runtime, search, [], occasion)
        quoted = excerpts.relevant(search, occasion, (), excluded)
        return Knowledge(unread=unread, excerpts=quoted, excluded=excluded, today=occasion.today())

    alike: dict[str, float] = {}
    stale = staleness.corrected_history(runtime, tx, occasion.history)
    current, matching = _candidates(search, tx, occasion.scopes, occasion.horizon, alike)
    newest = memories.newest(tx, occasion.scopes, occasion.horizon, _MOST_NEWEST) if tx.owner.remembered else []
    correcting = memories.holders(tx, list(stale))
    own = _usable(runtime, tx, [*current, *matching, *newest, *correcting], occasion, excluded)
    shared: dict[str, Version] = {}
    for group in occasion.shared:
        there = occasion._replace(horizon=branches.END, scopes=sharing.scopes_in(group))
        its_current, its_matching = _candidates(search, group, there.scopes, 0, alike)
        shared |= _usable(runtime, group, its_current + its_matching, there, excluded)
        current, matching = current + its_current, matching + its_matching
    usable = own | shared
    for identity in relevance.overridden({v.id: v.claim for v in usable.values() if v.status is Status.ACTIVE}):
        excluded.append(Exclusion(usable.pop(identity).id, Reason.OVERRIDDEN))

    _rank(runtime, search, [(v, alike.get(v.id, 0.0)) for v in matching if v.id in usable], occasion)
    bearing = _bearing(search, list(usable.values()), occasion)
    holding = {v.id for v in usable.values() if standing.status_at(v.status, v.claim, occasion.now) is Status.ACTIVE}
    profile = _profile([version for version in current if version.id in holding], occasion)
    relevant = [version for version in bearing if version.id in holding][:_MOST_RELEVANT]
    over = [version for version in bearing if version.status is Status.ACTIVE and version.id not in holding][
        :_MOST_PAST
    ]
    corrections = {version.slot: version for version in correcting if version.id in usable}
    facts = list({v.id: v for v in (*profile, *corrections.values(), *relevant)}.values())

    # Doubt about a fact is shown wherever the fact is.
    disputed = memories.holders(tx, [version.slot for version in facts if version.id in own], Status.UNCERTAIN)
    disputes = _usable(runtime, tx, disputed, occasion, [])
    lines = FactLines(occasion, list(disputes.values()), {v.id for v in relevant}, shared.keys())
    doubts = [version for version in _doubts(bearing, newest, facts, usable) if version.id not in disputes]

    offered = {version.id for version in (*facts, *over, *doubts)} | set(disputes)
    left = [version for version in usable.values() if version.id not in offered]
    excluded += [Exclusion(version.id, _why_not(version, occasion.now)) for version in left]
    excluded += [Exclusion(version.supersedes, Reason.SUPERSEDED) for version in facts if version.supersedes]
    private = {
        source for version in left if standing.is_sensitive(version.claim) for source in version.claim.source_ids
    }
    return Knowledge(
        safety=[lines.fact(version) for version in profile if standing.is_safety(version.claim)],
        profile=[lines.fact(version) for version in profile if not standing.is_safety(version.claim)],
        corrections=_corrections(tx, stale, corrections, lines, occasion),
        memories=[
            *_past(tx, [version for version in bearing if version.id in own], lines, occasion),
            *map(lines.fact, relevant),
            *{version.claim.content: lines.fact(version) for version in over}.values(),
        ],
        uncertain=[lines.doubt(version) for version in doubts],
        unread=unread,
        excerpts=excerpts.relevant(search, occasion, private, excluded),
        excluded=excluded,
        today=occasion.today(),
    )


def _rank(runtime: Runtime, search: Search, versions: Sequence[tuple[Version, float]], occasion: Occasion) -> None:
    upto, read = occasion.boundary if runtime.config.recall else 0, [entry.position for entry in occasion.history]
    search.rank(versions, upto=upto, realm=occasion.realm, size=_MESSAGE_CANDIDATES, history=read)


def _candidates(
    search: Search, tx: Tx, scopes: Sequence[int], upto: int, alike: dict[str, float]
) -> tuple[list[Version], list[Version]]:
    """For the profile, and for the query. `alike` is told the likeness of those that have an embedding."""
    if not tx.owner.remembered:
        return [], []
    terms, kin = search.terms(tx)
    close = search.alike(tx, upto or tx.owner.position)
    current = memories.current(tx, scopes, _MOST_CURRENT)
    if (
        len(current) == _MOST_CURRENT
        and standing.profile_rank(current[_MOST_CURRENT // 2].claim) not in standing.ORDINARY
    ):
        current += memories.current(tx, scopes, _MOST_CURRENT // 2, standing.ORDINARY)
    found = {version.position: version for version in current}
    current = list(found.values())
    matching = list(dict.fromkeys([*memories.matching(tx, terms, scopes, _MOST_MATCHING, kin), *close]))
    found |= {
        version.position: version for version in memories.at_positions(tx, [at for at in matching if at not in found])
    }
    alike |= {found[at].id: likeness for at, likeness in close.items() if at in found}
    return current, [found[at] for at in matching if at in found]


def _usable(
    runtime: Runtime, tx: Tx, versions: Sequence[Version], occasion: Occasion, excluded: list[Exclusion]
) -> dict[str, Version]:
    """By id, the versions that this turn may see: current, uncertain, or over and fit to be shown as past."""
    sources = memories.sources(tx, [version.position for version in versions if version.status is Status.UNCERTAIN])
    question, usable = gist(occasion.question), {}
    for version in {version.id: version for version in versions}.values():
        if version.merged or not _in_scope(tx, version, occasion):
            continue
        if version.position > occasion.horizon and not version.supersedes:
            continue
        claim, doubtful = version.claim, version.status is Status.UNCERTAIN
        status = standing.status_at(version.status, claim, occasion.now)
        past = version.status is Status.ACTIVE and (claim.ends or claim.until)
        shown, reason = gist(claim.quote or "" if doubtful else claim.content), None
        if status not in (Status.ACTIVE, Status.UNCERTAIN) and not past:
            reason = standing.exclusion(status, claim)
        elif (
            shown == question
            or (claim.by_rule and shown in question)
            or (claim.source_ids and occasion.current_ids.issuperset(claim.source_ids))
        ):
            reason = Reason.DUPLICATE
        elif doubtful:
            source = sources[version.position][0].position
            quote = staleness.statement(runtime, tx, claim.quote or "", version.said, source)
            against = (mark for _, mark in staleness.marks_of(tx).against(quote) if marks.stale_parts(quote, mark))
            reason = staleness.hidden_of(tx).get(source) or next((mark.reason for mark in against), None)
        if reason:
            excluded.append(Exclusion(version.id, reason))
        else:
            usable[version.id] = version
    return usable


def _in_scope(tx: Tx, version: Version, occasion: Occasion) -> bool:
    """The versions of one fact may lie in different scopes, so whatever is found by its slot is checked here."""
    return memories.scope_of(tx, version.claim) in (0, *occasion.scopes)


def _bearing(search: Search, usable: Sequence[Version], occasion: Occasion) -> list[Version]:
    """The versions that bear on the message, best first. A sensitive one needs more than a stray word in common."""
    asked = relevance.stems(occasion.question[-4000:])
    keyed = [version for version in usable if relevance.is_asked_for(version.claim, asked)]
    ids = {version.id for version in keyed}
    ranked = [
        fact.version
        for fact in search.facts
        if fact.ranked.relevant or fact.version.id in ids or not standing.is_sensitive(fact.version.claim)
    ]
    # Someone who asks about one of their medicines should be answered with the others in view.
    raised = {(v.claim.subject, v.claim.category) for v in keyed if standing.is_sensitive(v.claim)}
    beside = (
        [v for v in usable if v.claim.sensitive and (v.claim.subject, v.claim.category) in raised] if raised else []
    )
    found = list({version.id: version for version in (*ranked, *keyed, *beside)}.values())
    # The profile has no sensitive fact, so this is their only way in.
    return sorted(found, key=lambda version: not (version.id in ids and standing.is_sensitive(version.claim)))


def _profile(best_first: Sequence[Version], occasion: Occasion) -> list[Version]:
    today, higher, ordinary = occasion.today(), list[Version](), list[Version]()
    for version in best_first:
        rank = standing.profile_rank(version.claim)
        if rank and not standing.is_sensitive(version.claim) and strength_of(version, occasion.now) >= standing.FADED:
            (ordinary if rank in standing.ORDINARY else higher).append(version)
    # Hundreds of facts from an application must not shut out all that the user has said, so the two take turns.
    ahead = sum(version.claim.standing for version in higher) + _MOST_AHEAD
    kept = [*higher[:ahead], *filter(None, chain.from_iterable(zip_longest(higher[ahead:], ordinary)))]
    return sorted(kept, key=lambda version: (not version.claim.standing, standing.has_passed(version.claim, today)))


def _doubts(
    bearing: Sequence[Version], newest: Sequence[Version], facts: Sequence[Version], usable: Collection[str]
) -> list[Version]:
    """Those that bear on the message, and the last few that a rule took for changes to it knew not which fact."""
    oldest = min((fact.said for fact in facts), default=branches.END)
    unplaced = [
        v
        for v in newest
        if v.claim.by_rule and v.id in usable and v.said > oldest and not standing.is_sensitive(v.claim)
    ]
    doubts = [[version for version in each if version.status is Status.UNCERTAIN] for each in (bearing, unplaced)]
    return list({version.id: version for version in doubts[0] + doubts[1][:_MOST_DOUBTS]}.values())


def _corrections(
    tx: Tx, stale: dict[int, set[int]], holders: dict[int, Version], lines: FactLines, occasion: Occasion
) -> list[Correction]:
    """If what replaced a value may not be shown here, or has expired, the window must still be told that it is old."""
    found = []
    for slot, positions in stale.items():
        if slot in holders:
            found.append(Correction(lines.fact(holders[slot]), frozenset(positions)))
        elif old := [
            version for version in memories.predecessors(tx, slot, _MOST_PAST) if _in_scope(tx, version, occasion)
        ]:
            found.append(Correction(lines.former(old[0], None), frozenset(positions)))
    return found


def _past(tx: Tx, bearing: Sequence[Version], lines: FactLines, occasion: Occasion) -> list[Item]:
    """What the facts used to be, for a question that asks just that."""
    corrected = [version for version in bearing if version.supersedes and version.status is Status.ACTIVE][:_MOST_PAST]
    if not corrected or not relevance.asks_about_the_past(occasion.question[-300:], [v.claim for v in corrected]):
        return []
    items = []
    for latest in corrected:
        until = latest.said
        for version in memories.predecessors(tx, latest.slot, _MOST_PAST):
            if _in_scope(tx, version, occasion) and not version.claim.ends:
                items.append(lines.former(version, until))
            until = version.said
    return items


def _why_not(version: Version, now: int) -> Reason:
    status = standing.status_at(version.status, version.claim, now)
    unasked = Reason.SENSITIVE if standing.is_sensitive(version.claim) else Reason.NOT_RELEVANT
    faded = strength_of(version, now) < standing.FADED
    return standing.exclusion(status, version.claim) or (Reason.FADED if faded else unasked)
