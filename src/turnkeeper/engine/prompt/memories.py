"""Gathers what memory and recall offer one prompt. Corrections are resolved here, before assembly."""

from collections.abc import Collection, Sequence
from itertools import chain, zip_longest

from turnkeeper.context.blocks import Item
from turnkeeper.context.request import Correction, Knowledge
from turnkeeper.domain.memory import Status
from turnkeeper.domain.plan import Exclusion, Reason
from turnkeeper.engine import stale_filter
from turnkeeper.engine.memory import sharing
from turnkeeper.engine.prompt import excerpts, stale_window, unread
from turnkeeper.engine.prompt.fact_lines import FactLines
from turnkeeper.engine.prompt.retrieval_context import RetrievalContext
from turnkeeper.engine.prompt.runtime import PromptRuntime
from turnkeeper.engine.search.memory_index import strength_of
from turnkeeper.engine.search.query import Search
from turnkeeper.memory import decay, eligibility, relevance, tombstones
from turnkeeper.store import branches, memories
from turnkeeper.store.memories import Version
from turnkeeper.store.transaction import Tx
from turnkeeper.text.wording import normalise

# No profile has room for more facts than this.
_MOST_CURRENT = 120
_MOST_AHEAD = 12
_MOST_MATCHING, _MOST_NEWEST, _MESSAGE_CANDIDATES = 32, 16, 72
_MOST_RELEVANT, _MOST_PAST, _MOST_UNMATCHED = 24, 3, 3


def gather(runtime: PromptRuntime, tx: Tx, retrieval: RetrievalContext) -> Knowledge:
    if not (tx.owner.last_memory_position or tx.owner.first_unread or runtime.search.recall or retrieval.shared):
        return Knowledge()
    search = Search(runtime.search, tx, retrieval.question, retrieval.now, retrieval.zone, retrieval.embedded)
    excluded: list[Exclusion] = []
    newest_said = unread.statements(tx, retrieval, excluded)
    volunteer = not runtime.search.has_memory_model
    if not (tx.owner.last_memory_position or retrieval.shared):
        _rank(runtime, search, [], retrieval)
        quoted = excerpts.choose(search, retrieval, excluded, volunteer=volunteer)
        return Knowledge(unread=newest_said, excerpts=quoted, excluded=excluded, today=retrieval.today())

    similar: dict[str, float] = {}
    stale = stale_window.corrected_history(tx, retrieval.history)
    current, matching = _candidates(search, tx, retrieval.scopes, retrieval.memory_cutoff, similar)
    newest = (
        memories.newest(tx, retrieval.scopes, retrieval.memory_cutoff, _MOST_NEWEST)
        if tx.owner.last_memory_position
        else []
    )
    correcting = memories.of_facts(tx, list(stale))
    own = _usable(tx, [*current, *matching, *newest, *correcting], retrieval, excluded)
    shared: dict[str, Version] = {}
    for group in retrieval.shared:
        group_retrieval = retrieval._replace(memory_cutoff=branches.END, scopes=sharing.scopes_in(group))
        group_current, group_matching = _candidates(search, group, group_retrieval.scopes, 0, similar)
        shared |= _usable(group, group_current + group_matching, group_retrieval, excluded)
        current, matching = current + group_current, matching + group_matching
    usable = own | shared
    for identity in relevance.overridden({v.id: v.claim for v in usable.values() if v.status is Status.ACTIVE}):
        excluded.append(Exclusion(usable.pop(identity).id, Reason.OVERRIDDEN))

    _rank(runtime, search, [(v, similar.get(v.id, 0.0)) for v in matching if v.id in usable], retrieval)
    ranked = _relevant(search, list(usable.values()), retrieval)
    active_ids = {
        v.id for v in usable.values() if eligibility.status_at(v.status, v.claim, retrieval.now) is Status.ACTIVE
    }
    profile = _profile([version for version in current if version.id in active_ids], retrieval)
    relevant = [version for version in ranked if version.id in active_ids][:_MOST_RELEVANT]
    expired = [version for version in ranked if version.status is Status.ACTIVE and version.id not in active_ids][
        :_MOST_PAST
    ]
    corrections = {version.fact_id: version for version in correcting if version.id in usable}
    facts = list({v.id: v for v in (*profile, *corrections.values(), *relevant)}.values())

    # An uncertain claim that disputes a fact is shown wherever the fact is.
    disputed = memories.of_facts(tx, [version.fact_id for version in facts if version.id in own], Status.UNCERTAIN)
    disputes = _usable(tx, disputed, retrieval, [])
    lines = FactLines(retrieval, list(disputes.values()), {v.id for v in relevant}, shared.keys())
    uncertain = [version for version in _uncertain(ranked, newest, facts, usable) if version.id not in disputes]

    offered = {version.id for version in (*facts, *expired, *uncertain)} | set(disputes)
    unused = [version for version in usable.values() if version.id not in offered]
    excluded += [Exclusion(version.id, _why_not(version, retrieval.now)) for version in unused]
    excluded += [Exclusion(version.supersedes, Reason.SUPERSEDED) for version in facts if version.supersedes]
    private = {
        source for version in unused if eligibility.is_sensitive(version.claim) for source in version.claim.source_ids
    }
    stated = {normalise(version.claim.quote or "") for version in facts if version.claim.by_rule}
    search.add_sources([version for version in relevant if version.id in own])
    return Knowledge(
        safety=[lines.fact(version) for version in profile if eligibility.is_safety(version.claim)],
        profile=[lines.fact(version) for version in profile if not eligibility.is_safety(version.claim)],
        corrections=_corrections(tx, stale, corrections, lines, retrieval),
        memories=[
            *_past(tx, [version for version in ranked if version.id in own], lines, retrieval),
            *map(lines.fact, relevant),
            *{version.claim.content: lines.fact(version) for version in expired}.values(),
        ],
        uncertain=[lines.uncertain(version) for version in uncertain],
        unread=newest_said,
        excerpts=excerpts.choose(search, retrieval, excluded, private=private, stated=stated, volunteer=volunteer),
        excluded=excluded,
        today=retrieval.today(),
    )


def _rank(
    runtime: PromptRuntime, search: Search, versions: Sequence[tuple[Version, float]], retrieval: RetrievalContext
) -> None:
    upto = retrieval.boundary if runtime.search.recall else 0
    in_history = [entry.position for entry in retrieval.history]
    search.rank(versions, upto=upto, recall_scope=retrieval.recall_scope, size=_MESSAGE_CANDIDATES, history=in_history)


def _candidates(
    search: Search, tx: Tx, scopes: Sequence[int], upto: int, similar: dict[str, float]
) -> tuple[list[Version], list[Version]]:
    """The candidates for the profile, and those that match the query.

    The similarity of each candidate that was found by its embedding is added to `similar`, by id.
    """
    if not tx.owner.last_memory_position:
        return [], []
    terms, synonyms = search.terms(tx)
    close = search.similar(tx, upto or tx.owner.position)
    current = memories.current(tx, scopes, _MOST_CURRENT)
    if (
        len(current) == _MOST_CURRENT
        and eligibility.profile_rank(current[_MOST_CURRENT // 2].claim) not in eligibility.ORDINARY
    ):
        current += memories.current(tx, scopes, _MOST_CURRENT // 2, eligibility.ORDINARY)
    found = {version.position: version for version in current}
    current = list(found.values())
    matching = list(dict.fromkeys([*memories.matching(tx, terms, scopes, _MOST_MATCHING, synonyms), *close]))
    found |= {
        version.position: version for version in memories.at_positions(tx, [at for at in matching if at not in found])
    }
    similar |= {found[at].id: similarity for at, similarity in close.items() if at in found}
    return current, [found[at] for at in matching if at in found]


def _usable(
    tx: Tx, versions: Sequence[Version], retrieval: RetrievalContext, excluded: list[Exclusion]
) -> dict[str, Version]:
    """By id, the versions that this turn may see: active, uncertain, or expired ones that may be shown as past."""
    sources = memories.sources(tx, [version.position for version in versions if version.status is Status.UNCERTAIN])
    question, usable = normalise(retrieval.question), {}
    for version in {version.id: version for version in versions}.values():
        if version.merged or version.claim.unreviewed or not _in_scope(tx, version, retrieval):
            continue
        if version.position > retrieval.memory_cutoff and not version.supersedes:
            continue
        claim, uncertain = version.claim, version.status is Status.UNCERTAIN
        status = eligibility.status_at(version.status, claim, retrieval.now)
        past = version.status is Status.ACTIVE and (claim.ends or claim.until)
        shown, reason = normalise(claim.quote or "" if uncertain else claim.content), None
        if status not in (Status.ACTIVE, Status.UNCERTAIN) and not past:
            reason = eligibility.exclusion(status, claim)
        elif (
            shown == question
            or (claim.by_rule and shown in question)
            or (claim.source_ids and retrieval.current_ids.issuperset(claim.source_ids))
        ):
            reason = Reason.DUPLICATE
        elif uncertain:
            source = sources[version.position][0].position
            quote = stale_filter.statement(tx, claim.quote or "", version.said_at, source)
            against = (
                tombstone
                for _, tombstone in stale_filter.tombstones_of(tx).against(quote)
                if tombstones.stale_parts(quote, tombstone)
            )
            reason = stale_filter.hidden_of(tx).get(source) or next((tombstone.reason for tombstone in against), None)
        if reason:
            excluded.append(Exclusion(version.id, reason))
        else:
            usable[version.id] = version
    return usable


def _in_scope(tx: Tx, version: Version, retrieval: RetrievalContext) -> bool:
    """A fact's versions may lie in different scopes, so each version that was found by `fact_id` needs this check."""
    return memories.scope_of(tx, version.claim) in (0, *retrieval.scopes)


def _relevant(search: Search, usable: Sequence[Version], retrieval: RetrievalContext) -> list[Version]:
    """The versions that bear on the message, best first. A sensitive one needs more than a stray word in common."""
    question_stems = relevance.stems(retrieval.question[-4000:])
    asked_for = [version for version in usable if relevance.is_asked_for(version.claim, question_stems)]
    ids = {version.id for version in asked_for}
    ranked = [
        fact.version
        for fact in search.facts
        if fact.ranked.relevant or fact.version.id in ids or not eligibility.is_sensitive(fact.version.claim)
    ]
    # Someone who asks about one of their medicines should be answered with the others in view.
    topics = {(v.claim.subject, v.claim.category) for v in asked_for if eligibility.is_sensitive(v.claim)}
    same_topic = (
        [v for v in usable if v.claim.sensitive and (v.claim.subject, v.claim.category) in topics] if topics else []
    )
    found = list({version.id: version for version in (*ranked, *asked_for, *same_topic)}.values())
    # Sensitive facts that were asked for go first: the profile leaves them out, so this is their only way in.
    return sorted(found, key=lambda version: not (version.id in ids and eligibility.is_sensitive(version.claim)))


def _profile(best_first: Sequence[Version], retrieval: RetrievalContext) -> list[Version]:
    today, higher, ordinary = retrieval.today(), list[Version](), list[Version]()
    for version in best_first:
        rank = eligibility.profile_rank(version.claim)
        if rank and not eligibility.is_sensitive(version.claim) and strength_of(version, retrieval.now) >= decay.FADED:
            (ordinary if rank in eligibility.ORDINARY else higher).append(version)
    # Hundreds of facts from an application must not shut out what the user has said, so after the first few the
    # higher-ranked and the ordinary facts alternate.
    ahead = sum(version.claim.standing for version in higher) + _MOST_AHEAD
    kept = [*higher[:ahead], *filter(None, chain.from_iterable(zip_longest(higher[ahead:], ordinary)))]
    return sorted(kept, key=lambda version: (not version.claim.standing, eligibility.has_passed(version.claim, today)))


def _uncertain(
    ranked: Sequence[Version], newest: Sequence[Version], facts: Sequence[Version], usable: Collection[str]
) -> list[Version]:
    """The relevant uncertain claims, plus the newest few that a rule read as a change but could not match to a fact."""
    oldest = min((fact.said_at for fact in facts), default=branches.END)
    unmatched = [
        v
        for v in newest
        if v.claim.by_rule and v.id in usable and v.said_at > oldest and not eligibility.is_sensitive(v.claim)
    ]
    uncertain = [[version for version in each if version.status is Status.UNCERTAIN] for each in (ranked, unmatched)]
    return list({version.id: version for version in uncertain[0] + uncertain[1][:_MOST_UNMATCHED]}.values())


def _corrections(
    tx: Tx,
    stale: dict[int, set[int]],
    active_versions: dict[int, Version],
    lines: FactLines,
    retrieval: RetrievalContext,
) -> list[Correction]:
    """A correction for each fact whose old value is still in the history.

    If the active version has expired or may not be shown here, the old value is listed as no longer true instead.
    """
    found = []
    for fact_id, positions in stale.items():
        if fact_id in active_versions:
            found.append(Correction(lines.fact(active_versions[fact_id]), frozenset(positions)))
        elif old := [
            version for version in memories.predecessors(tx, fact_id, _MOST_PAST) if _in_scope(tx, version, retrieval)
        ]:
            found.append(Correction(lines.former(old[0], None), frozenset(positions)))
    return found


def _past(tx: Tx, ranked: Sequence[Version], lines: FactLines, retrieval: RetrievalContext) -> list[Item]:
    """The earlier versions of corrected facts, if the question asks about the past."""
    corrected = [version for version in ranked if version.supersedes and version.status is Status.ACTIVE][:_MOST_PAST]
    if not corrected or not relevance.asks_about_the_past(retrieval.question[-300:], [v.claim for v in corrected]):
        return []
    items = []
    for latest in corrected:
        until = latest.said_at
        for version in memories.predecessors(tx, latest.fact_id, _MOST_PAST):
            if _in_scope(tx, version, retrieval) and not version.claim.ends:
                items.append(lines.former(version, until))
            until = version.said_at
    return items


def _why_not(version: Version, now: int) -> Reason:
    status = eligibility.status_at(version.status, version.claim, now)
    otherwise = Reason.SENSITIVE if eligibility.is_sensitive(version.claim) else Reason.NOT_RELEVANT
    faded = strength_of(version, now) < decay.FADED
    return eligibility.exclusion(status, version.claim) or (Reason.FADED if faded else otherwise)
