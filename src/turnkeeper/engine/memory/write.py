"""Stores a claim that has its verdict: as a repeat, as a new fact, or as the next version of one."""

from collections.abc import Sequence

from msgspec.structs import replace

from turnkeeper.domain.errors import NotFound, SensitiveData
from turnkeeper.domain.memory import Claim, Hidden, Mark, MemoryType, Method, Repeated, Scope, Stated, Status
from turnkeeper.domain.plan import Reason
from turnkeeper.domain.records import Kind
from turnkeeper.engine import ledger, staleness
from turnkeeper.engine.place import note
from turnkeeper.engine.runtime import Runtime
from turnkeeper.memory import consolidate, marks, standing
from turnkeeper.store import log, memories
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Version
from turnkeeper.store.owners import Tx

_RELATED = 16


def remember(tx: Tx, claim: Claim, slot: int | None = None) -> Version:
    """Store what someone vouches for. `slot` is that of the fact that it replaces."""
    sources = log.with_ids(tx, claim.source_ids, live=True)
    if missing := [identity for identity in claim.source_ids if identity not in sources]:
        raise NotFound(f"This user has no message {missing[0]!r} on a live branch.")
    if (safe := screened(tx, claim)) is None:
        raise SensitiveData("The memory holds a credential, a card number or the like, which is never remembered.")
    return store(tx, safe, list(sources.values()), None, slot)


def admit(runtime: Runtime, tx: Tx, claim: Claim, source: EventRow | None, replaced: Sequence[Version] = ()) -> Version:
    """Store what was drawn from `source`, in place of the `replaced` facts. Every extractor comes through here."""
    if (safe := screened(tx, claim)) is None:
        return _unrecorded(tx, replace(claim, verdict=Status.REJECTED, reason=Reason.SENSITIVE))
    if source is None:
        return store(tx, safe, [], None)
    claim = replace(safe, method=Method.IMPORTED if source.imported else Method.EXTRACTED)
    replaced = [old for old in replaced if consolidate.may_replace(old.claim, claim)]
    # The fact to carry on is one that the application vouches for, since that must be shown as disputed.
    replaced.sort(key=lambda old: (old.claim.method is not Method.APPLICATION, old.said == source.said))
    slot = replaced[0].slot if replaced else None
    if retired := _restated(runtime, tx, claim, source, slot):
        status = Status.SUPERSEDED if retired.reason is Reason.SUPERSEDED else Status.REJECTED
        claim = replace(claim, verdict=status, reason=retired.reason)
        return _unrecorded(tx, claim) if retired.reason is Reason.FORGOTTEN else store(tx, claim, [source], source.said)
    guesses = [old for old in replaced[1:] if old.claim.by_rule and old.said == source.said]
    if replaced:
        others = (old.position for old in replaced[1:] if old not in guesses)
        claim = replace(consolidate.inheriting(claim, replaced[0].claim), corrects=(*claim.corrects, *others))
    return store(tx, claim, [source], source.said, slot, guesses)


def store(
    tx: Tx,
    claim: Claim,
    sources: Sequence[EventRow],
    said: int | None,
    slot: int | None = None,
    absorbed: Sequence[Version] = (),
) -> Version:
    """`said` is when the user said it, or None if someone vouches for it now. `absorbed` are the same fact."""
    positions, merges = tuple(source.position for source in sources), list[int]()
    unnamed = [holder for holder in memories.holders(tx, [slot]) if not holder.claim.key] if slot and claim.key else []
    if unnamed and claim.verdict is Status.ACTIVE:
        # A key has one slot, so a fact that had none moves there.
        slot, absorbed = slot_of(tx, claim), [*absorbed, *unnamed]
    if claim.verdict in (Status.ACTIVE, Status.UNCERTAIN):
        holders = memories.holders(tx, [slot or slot_of(tx, claim)])
        if any(consolidate.outranks(holder.claim, claim) for holder in holders):
            claim = replace(claim, verdict=Status.UNCERTAIN, reason=Reason.OUTRANKED)
        if claim.verdict is Status.ACTIVE:
            akin = [*holders, *absorbed, *_akin(tx, claim)]
        else:
            akin = memories.holders(tx, [slot or slot_of(tx, claim)], Status.UNCERTAIN)
        twins = [version for version in akin if consolidate.same_fact(version.claim, claim)]
        if twin := next((v for v in twins if slot in (None, v.slot) and _adds_nothing(claim, v, tx.now)), None):
            ledger.record(tx, Repeated(twin.position, positions, said))
            return memories.at_positions(tx, [twin.position])[0]
        if slot is None and not claim.key and (first := next(iter(twins or akin), None)):
            claim, slot = consolidate.inheriting(claim, first.claim), first.slot
        slot = slot or slot_of(tx, claim)
        # The memory model names every fact that it changes. A key or an edit names only one of them.
        for holder in holders if claim.verdict is Status.ACTIVE and (claim.key or claim.vouched) else ():
            akin += [] if holder in twins else copies(tx, holder, claim.content)
        merges = [version.slot for version in akin if version.slot != slot and not version.claim.key]
        if said is not None and twins:
            # It takes a twin's place, so it takes its evidence too, and its place in the profile.
            claim = replace(claim, importance=max(claim.importance, twins[0].claim.importance))
            inherited = memories.sources(tx, [twins[0].position])[twins[0].position]
            said, positions = max(said, twins[0].said), tuple({*positions, *(s.position for s in inherited)})
    event = ledger.record(tx, Stated(claim, slot or slot_of(tx, claim), positions, said, tuple(dict.fromkeys(merges))))
    if claim.verdict is Status.ACTIVE and claim.corrects:
        _retire_others(tx, claim, positions, said)
    return memories.at_positions(tx, [event.position])[0]


def related(tx: Tx, text: str, scopes: Sequence[int] | None, limit: int = _RELATED) -> list[Version]:
    """The active versions that share most words, or a topic, with `text`. The best match comes first."""
    if not tx.owner.remembered:
        return []
    matching = memories.matching(tx, ledger.lookup_terms(tx, text, text), scopes, limit)
    found = {version.position: version for version in memories.at_positions(tx, matching)}
    return [found[at] for at in matching if at in found and found[at].status is Status.ACTIVE]


def former(tx: Tx, text: str, limit: int) -> list[Version]:
    """The latest of the superseded versions whose old value is in `text`. Only their marks can find them."""
    words = staleness.words_of(tx, text)
    slots = {slot for slot, mark in staleness.marks_of(tx).marked if slot and not mark.value.isdisjoint(words)}
    found = [old for slot in slots for old in memories.predecessors(tx, slot, limit)]
    found = [old for old in found if not words.isdisjoint(staleness.words_of(tx, old.claim.content))]
    return sorted(found, key=lambda version: -version.position)[:limit]


def copies(tx: Tx, version: Version, successor: str = "") -> list[Version]:
    """Extracted memories in other slots that say what `version` does in other words. They must go when it goes."""
    mark = ledger.mark_of(tx, version, Reason.SUPERSEDED, 1, successor)
    return [
        other
        for other in related(tx, version.claim.content, None)
        if other.slot != version.slot and not other.claim.vouched and other.claim.type is not MemoryType.EPISODE
        if other.claim.subject == version.claim.subject and staleness.restates(tx, other.claim.content, mark)
    ]


def within(conversation: ConversationRow, claim: Claim) -> Claim:
    """What an agent is told stays with it. What is learnt in a project stays there, unless it is about safety."""
    project = None if standing.is_safety(claim) else conversation.project
    if conversation.agent:
        return replace(claim, scope=Scope.AGENT, scope_id=conversation.agent, project=project)
    return replace(claim, scope=Scope.PROJECT, scope_id=project) if project else claim


def screened(tx: Tx, claim: Claim) -> Claim | None:
    """The claim with its sensitive values masked, or None if one of them may not be remembered at all."""
    guard, content = tx.guard, claim.content
    # "hunter2" is a password if that is its key.
    masked = guard.memorable(tx, content, mask=True)
    keyed = f"{claim.key.replace('_', ' ')}: {masked}" if claim.key else ""
    if guard.memorable(tx, content) != masked or guard.memorable(tx, keyed) != keyed:
        return None
    quote, found_by, subject = (
        text and guard.memorable(tx, guard.loggable(text), mask=True)
        for text in (claim.quote, claim.found_by, claim.subject)
    )
    return replace(claim, content=guard.loggable(masked), quote=quote, found_by=found_by, subject=subject)


def slot_of(tx: Tx, claim: Claim) -> int:
    """Episodes are never versions of one another, so the same words on another day are another one."""
    day = f"{tx.now // standing.DAY} {sorted(claim.dates.values())}" if claim.type is MemoryType.EPISODE else ""
    content = f"content\0{consolidate.normalised(claim.content)}\0{day}{claim.on or ''}{claim.subject.casefold()}"
    return tx.digest(f"{memories.scope_of(tx, claim)}\0" + (f"key\0{claim.key}" if claim.key and not day else content))


def _retire_others(tx: Tx, claim: Claim, sources: tuple[int, ...], said: int | None) -> None:
    """Each further fact ends in its own slot, so that each returns if the correction is edited away."""
    versions = memories.at_positions(tx, claim.corrects)
    for old in versions:
        if old.status is Status.ACTIVE and not consolidate.outranks(old.claim, claim):
            ledger.record(
                tx, Stated(replace(claim, ends=True, corrects=(), key=old.claim.key), old.slot, sources, said)
            )
    if messages := [event.position for event in log.at_positions(tx, claim.corrects) if event.role]:
        ledger.record(tx, Hidden(max(sources, default=0), Reason.SUPERSEDED, tuple(messages)))


def _unrecorded(tx: Tx, claim: Claim) -> Version:
    """Keeping a claim that was refused for its text would store that text."""
    event = note(tx, None, Kind.MEMORY, None)
    return Version(event.position, 0, Status.REJECTED, False, 0, None, tx.now, 0, 0, 0, event.id, event.at, claim)


def _akin(tx: Tx, claim: Claim) -> list[Version]:
    """Versions in other slots that are this same fact. Two that people vouched for are so only if their keys match."""
    if claim.type is MemoryType.EPISODE or claim.ends or not tx.owner.remembered:
        return []
    found = related(tx, claim.content, [memories.scope_of(tx, claim)])
    return [
        version
        for version in found
        for held in [version.claim]
        if not ((held.key and claim.key) or (held.vouched and claim.vouched) or held.type is MemoryType.EPISODE)
        if consolidate.same_fact(held, claim)
        or consolidate.rewords(held, claim)
        or (claim.vouched and held.by_rule and consolidate.contradicts(held, claim))
    ]


def _adds_nothing(claim: Claim, twin: Version, now: int) -> bool:
    """Whether the claim is only more evidence for `twin`, rather than a better or differently set version."""
    held = twin.claim
    if standing.status_at(twin.status, held, now) is Status.EXPIRED or claim.dates != held.dates:
        return False
    if claim.vouched:
        return replace(claim, content=held.content, source_ids=held.source_ids) == held
    same_days = (claim.until, claim.on) == (held.until, held.on) or held.method is Method.APPLICATION
    return claim.by_rule or (not held.by_rule and same_days and claim.key in (None, held.key))


def _restated(runtime: Runtime, tx: Tx, claim: Claim, source: EventRow, slot: int | None) -> Mark | None:
    """The mark of a fact that was corrected or forgotten after `source`, if the claim says it again."""
    # A doubtful claim is shown by its quote, so that is what must not be stale.
    shown = claim.quote if claim.verdict is Status.UNCERTAIN and claim.quote else claim.content
    statement = staleness.statement(runtime, tx, shown, source.said)
    for marked, mark in staleness.marks_of(tx).against(statement):
        # Within its own slot, the election settles it.
        if mark.reason is Reason.SUPERSEDED and marked in (slot, slot_of(tx, claim)):
            continue
        reworded = source.position in mark.sources and source.said < mark.before and mark.value <= statement.words
        if reworded or marks.stale_parts(statement, mark):
            return mark
    return None
