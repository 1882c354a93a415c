"""Stores a claim that has been judged: as a repeat, as a new fact, or as the next version of a fact."""

from collections.abc import Sequence

from msgspec.structs import replace

from turnkeeper.domain.errors import NotFound, SensitiveData
from turnkeeper.domain.memory import Claim, Hidden, MemoryType, Method, Repeated, Scope, Stated, Status, Tombstone
from turnkeeper.domain.metadata import screened_metadata
from turnkeeper.domain.plan import Reason
from turnkeeper.domain.records import Kind
from turnkeeper.engine import stale_filter
from turnkeeper.engine.core import telemetry
from turnkeeper.engine.core.events import append_event
from turnkeeper.engine.memory import change_log, supersede
from turnkeeper.engine.search import memory_index
from turnkeeper.memory import compare, decay, eligibility, tombstones
from turnkeeper.store import log, memories
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Version
from turnkeeper.store.transaction import Tx

_RELATED = 16


def remember(tx: Tx, claim: Claim, fact_id: int | None = None, at: int | None = None) -> Version:
    """Store a claim that the user or the application vouches for.

    `fact_id` names the fact that it replaces, and `at` is when it was said, if that was before now.
    """
    sources = log.with_ids(tx, claim.source_ids, live=True)
    if missing := [identity for identity in claim.source_ids if identity not in sources]:
        raise NotFound(f"This user has no message {missing[0]!r} on a live branch.")
    claim = safe(tx, claim)
    if at is not None:
        own_fact_id = fact_id or fact_id_of(tx, claim, at)
        # The same call again adds nothing, even if its version is no longer the active one.
        for version in memories.versions_of(tx, own_fact_id):
            again = replace(claim, metadata=version.claim.metadata) if claim.metadata is None else claim
            if version.status is Status.SUPERSEDED and (version.created, version.claim) == (at, again):
                return version
        fact_id = own_fact_id if claim.type is MemoryType.EPISODE else fact_id
    return store(tx, claim, list(sources.values()), None, fact_id, at=at)


def admit(tx: Tx, claim: Claim, source: EventRow | None, replaced: Sequence[Version] = ()) -> Version:
    """Store a claim extracted from `source`, in place of the `replaced` facts. Every extractor comes through here."""
    if (masked := screened(tx, claim)) is None:
        return _unrecorded(tx, replace(claim, verdict=Status.REJECTED, reason=Reason.SENSITIVE))
    if source is None:
        return store(tx, masked, [], None)
    claim = replace(masked, method=Method.IMPORTED if source.imported else Method.EXTRACTED)
    replaced = [old for old in replaced if compare.may_replace(old.claim, claim)]
    # The claim becomes a version of the first of these. The application's facts sort first, so that a conflict with one
    # is shown as a dispute.
    replaced.sort(key=lambda old: (old.claim.method is not Method.APPLICATION, old.said_at == source.said_at))
    fact_id = replaced[0].fact_id if replaced else None
    if tombstone := _restated(tx, claim, source, fact_id):
        status = Status.SUPERSEDED if tombstone.reason is Reason.SUPERSEDED else Status.REJECTED
        claim = replace(claim, verdict=status, reason=tombstone.reason)
        return (
            _unrecorded(tx, claim)
            if tombstone.reason is Reason.FORGOTTEN
            else store(tx, claim, [source], source.said_at)
        )
    guesses = [old for old in replaced[1:] if old.claim.by_rule and old.said_at == source.said_at]
    if replaced:
        others = (old.position for old in replaced[1:] if old not in guesses)
        claim = replace(compare.inheriting(claim, replaced[0].claim), corrects=(*claim.corrects, *others))
    return store(tx, claim, [source], source.said_at, fact_id, guesses)


def store(
    tx: Tx,
    claim: Claim,
    sources: Sequence[EventRow],
    said_at: int | None,
    fact_id: int | None = None,
    absorbed: Sequence[Version] = (),
    *,
    at: int | None = None,
) -> Version:
    """Log the claim as a repeat or as a new version, and return the version that holds it.

    `said_at` is when the user said it, or None if someone vouches for it, now or as of `at`. `absorbed` are versions of
    other facts that turned out to be this one.
    """
    positions, merges = tuple(source.position for source in sources), list[int]()
    keyless = (
        [active for active in memories.of_facts(tx, [fact_id]) if not active.claim.key] if fact_id and claim.key else []
    )
    if keyless and claim.verdict is Status.ACTIVE:
        # A key determines its `fact_id`, so a fact that had no key is merged into the key's fact.
        fact_id, absorbed = fact_id_of(tx, claim), [*absorbed, *keyless]
    if claim.verdict in (Status.ACTIVE, Status.UNCERTAIN):
        active_versions = memories.of_facts(tx, [fact_id or fact_id_of(tx, claim)])
        if claim.metadata is None and (before := [*active_versions, *absorbed]):
            claim = replace(claim, metadata=before[0].claim.metadata)
        if any(compare.outranks(active.claim, claim) for active in active_versions):
            claim = replace(claim, verdict=Status.UNCERTAIN, reason=Reason.OUTRANKED)
        if claim.verdict is Status.ACTIVE:
            candidates = [*active_versions, *absorbed, *_duplicates(tx, claim)]
        else:
            candidates = memories.of_facts(tx, [fact_id or fact_id_of(tx, claim)], Status.UNCERTAIN)
        duplicates = [version for version in candidates if compare.same_fact(version.claim, claim)]
        if duplicate := next(
            (v for v in duplicates if fact_id in (None, v.fact_id) and _adds_nothing(claim, v, tx.now)), None
        ):
            change_log.record(tx, Repeated(duplicate.position, positions, said_at), at)
            return memories.at_positions(tx, [duplicate.position])[0]
        if fact_id is None and not claim.key and (first := next(iter(duplicates or candidates), None)):
            claim, fact_id = compare.inheriting(claim, first.claim), first.fact_id
        fact_id = fact_id or fact_id_of(tx, claim)
        # The memory model names every fact that it changes. A key or an edit names only one, so look for its copies.
        for active in active_versions if claim.verdict is Status.ACTIVE and (claim.key or claim.vouched) else ():
            replaces = active not in duplicates and (at is None or at >= active.said_at)
            candidates += copies(tx, active, claim.content) if replaces else []
        merges = [version.fact_id for version in candidates if version.fact_id != fact_id and not version.claim.key]
        if said_at is not None and duplicates:
            # The claim replaces a duplicate, so it inherits the duplicate's sources and importance.
            claim = replace(claim, importance=max(claim.importance, duplicates[0].claim.importance))
            inherited = memories.sources(tx, [duplicates[0].position])[duplicates[0].position]
            said_at, positions = (
                max(said_at, duplicates[0].said_at),
                tuple({*positions, *(s.position for s in inherited)}),
            )
        elif at is not None and duplicates:
            # The fact was said again after `at`, so this better version of it holds from then too.
            said_at = max(at, duplicates[0].said_at)
    telemetry.measure("claims", 1, verdict=str(claim.verdict))
    event = change_log.record(
        tx, Stated(claim, fact_id or fact_id_of(tx, claim), positions, said_at, tuple(dict.fromkeys(merges))), at
    )
    if claim.verdict is Status.ACTIVE and claim.corrects:
        _supersede_others(tx, claim, positions, said_at)
    return memories.at_positions(tx, [event.position])[0]


def related(tx: Tx, text: str, scopes: Sequence[int] | None, limit: int = _RELATED) -> list[Version]:
    """The active versions that share most words, or a topic, with `text`. The best match comes first."""
    if not tx.owner.last_memory_position:
        return []
    matching = memories.matching(tx, memory_index.lookup_terms(tx, text, text), scopes, limit)
    found = {version.position: version for version in memories.at_positions(tx, matching)}
    return [found[at] for at in matching if at in found and found[at].status is Status.ACTIVE]


def superseded_with(tx: Tx, text: str, limit: int) -> list[Version]:
    """The newest superseded versions whose old value is in `text`. They are not indexed, so tombstones find them."""
    words = stale_filter.words_of(tx, text)
    fact_ids = {
        fact_id
        for fact_id, tombstone in stale_filter.tombstones_of(tx).all
        if fact_id and not tombstone.value.isdisjoint(words)
    }
    found = [old for fact_id in fact_ids for old in memories.predecessors(tx, fact_id, limit)]
    found = [old for old in found if not words.isdisjoint(stale_filter.words_of(tx, old.claim.content))]
    return sorted(found, key=lambda version: -version.position)[:limit]


def copies(tx: Tx, version: Version, successor: str = "") -> list[Version]:
    """Other extracted facts that say the same as `version` in other words. They must be deactivated along with it."""
    tombstone = supersede.tombstone_for(tx, version, Reason.SUPERSEDED, 1, successor)
    return [
        other
        for other in related(tx, version.claim.content, None)
        if other.fact_id != version.fact_id and not other.claim.vouched and other.claim.type is not MemoryType.EPISODE
        if other.claim.subject == version.claim.subject and stale_filter.restates(tx, other.claim.content, tombstone)
    ]


def in_scope_of(conversation: ConversationRow, claim: Claim) -> Claim:
    """Scope a claim to the conversation's agent or project. A safety fact is never confined to a project."""
    project = None if eligibility.is_safety(claim) else conversation.project
    if conversation.agent:
        return replace(claim, scope=Scope.AGENT, scope_id=conversation.agent, project=project)
    return replace(claim, scope=Scope.PROJECT, scope_id=project) if project else claim


def screened(tx: Tx, claim: Claim) -> Claim | None:
    """The claim with its sensitive values masked, or None if one of them may not be remembered at all."""
    redactor, content = tx.redactor, claim.content
    # Screen the key together with the content: "hunter2" looks like a password only under the key "password".
    masked = redactor.for_memory(tx, content, mask=True)
    keyed = f"{claim.key.replace('_', ' ')}: {masked}" if claim.key else ""
    if redactor.for_memory(tx, content) != masked or redactor.for_memory(tx, keyed) != keyed:
        return None
    quote, found_by, subject = (
        text and redactor.for_memory(tx, redactor.for_log(text), mask=True)
        for text in (claim.quote, claim.found_by, claim.subject)
    )
    claim = replace(claim, metadata=screened_metadata(claim.metadata, redactor.for_log))
    return replace(claim, content=redactor.for_log(masked), quote=quote, found_by=found_by, subject=subject)


def safe(tx: Tx, claim: Claim) -> Claim:
    if (masked := screened(tx, claim)) is None:
        raise SensitiveData("The memory holds a credential, a card number or the like, which is never remembered.")
    return masked


def fact_id_of(tx: Tx, claim: Claim, at: int | None = None) -> int:
    """A hash of the scope and the key or text. An episode's includes the day, so it can recur as a separate fact."""
    day = f"{(at or tx.now) // decay.DAY} {sorted(claim.dates.values())}" if claim.type is MemoryType.EPISODE else ""
    content = f"content\0{compare.normalised(claim.content)}\0{day}{claim.on or ''}{claim.subject.casefold()}"
    return tx.keyed_hash(
        f"{memories.scope_of(tx, claim)}\0" + (f"key\0{claim.key}" if claim.key and not day else content)
    )


def _supersede_others(tx: Tx, claim: Claim, sources: tuple[int, ...], said_at: int | None) -> None:
    """End the other facts and hide the messages that the claim corrects.

    Each fact gets its own ending version, so that each comes back if the correction is edited away.
    """
    versions = memories.at_positions(tx, claim.corrects)
    for old in versions:
        if old.status is Status.ACTIVE and not compare.outranks(old.claim, claim):
            change_log.record(
                tx, Stated(replace(claim, ends=True, corrects=(), key=old.claim.key), old.fact_id, sources, said_at)
            )
    if messages := [event.position for event in log.at_positions(tx, claim.corrects) if event.role]:
        change_log.record(tx, Hidden(max(sources, default=0), Reason.SUPERSEDED, tuple(messages)))


def _unrecorded(tx: Tx, claim: Claim) -> Version:
    """A rejected version to return to the caller. Its event is empty, since the claim's text must not be stored."""
    event = append_event(tx, None, Kind.MEMORY, None)
    return Version(event.position, 0, Status.REJECTED, False, 0, None, tx.now, 0, 0, 0, event.id, event.at, claim)


def _duplicates(tx: Tx, claim: Claim) -> list[Version]:
    """Active versions that state the same fact as the claim.

    Two claims that both have keys, or are both vouched for, are the same fact only if their keys match.
    """
    if claim.type is MemoryType.EPISODE or claim.ends or not tx.owner.last_memory_position:
        return []
    found = related(tx, claim.content, [memories.scope_of(tx, claim)])
    return [
        version
        for version in found
        for existing in [version.claim]
        if not (
            (existing.key and claim.key) or (existing.vouched and claim.vouched) or existing.type is MemoryType.EPISODE
        )
        if compare.same_fact(existing, claim)
        or compare.rewords(existing, claim)
        or (claim.vouched and existing.by_rule and compare.contradicts(existing, claim))
    ]


def _adds_nothing(claim: Claim, duplicate: Version, now: int) -> bool:
    """Whether the claim is only more evidence for `duplicate`, and not a better version or one with other settings."""
    existing = duplicate.claim
    if eligibility.status_at(duplicate.status, existing, now) is Status.EXPIRED or claim.dates != existing.dates:
        return False
    if claim.vouched:
        return replace(claim, content=existing.content, source_ids=existing.source_ids) == existing
    # Only someone who vouches for a fact can change the metadata of one that was vouched for.
    if claim.metadata not in (None, existing.metadata) and not existing.vouched:
        return False
    same_days = (claim.until, claim.on) == (existing.until, existing.on) or existing.method is Method.APPLICATION
    return claim.by_rule or (not existing.by_rule and same_days and claim.key in (None, existing.key))


def _restated(tx: Tx, claim: Claim, source: EventRow, fact_id: int | None) -> Tombstone | None:
    """The tombstone of a fact that was corrected or forgotten after `source`, if the claim says it again."""
    # An uncertain claim is shown by its quote, so the quote is what must not be stale.
    shown = claim.quote if claim.verdict is Status.UNCERTAIN and claim.quote else claim.content
    statement = stale_filter.statement(tx, shown, source.said_at)
    for tombstone_fact_id, tombstone in stale_filter.tombstones_of(tx).against(statement):
        # Among the versions of one fact, `activate_latest` already picks the one that was said last.
        if tombstone.reason is Reason.SUPERSEDED and tombstone_fact_id in (fact_id, fact_id_of(tx, claim)):
            continue
        reworded = (
            source.position in tombstone.sources
            and source.said_at < tombstone.before
            and tombstone.value <= statement.words
        )
        if reworded or tombstones.stale_parts(statement, tombstone):
            return tombstone
    return None
