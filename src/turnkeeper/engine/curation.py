"""What a user can see of their memories, and do to them."""

from collections.abc import Sequence

from msgspec.structs import replace

from turnkeeper.domain.errors import InvalidInput, NotFound
from turnkeeper.domain.inputs import from_micros
from turnkeeper.domain.memory import Forgotten, Mark, Memory, MemoryType, Method, Rejected, Reported, Status
from turnkeeper.domain.plan import Reason
from turnkeeper.engine import ledger
from turnkeeper.engine.memory import write
from turnkeeper.memory import dates, standing
from turnkeeper.store import conversations, log, memories, search
from turnkeeper.store.memories import Version
from turnkeeper.store.owners import Tx

_MOST_COMPARED = 8


def find(tx: Tx, identity: str) -> Version:
    event = log.with_ids(tx, [identity]).get(identity)
    if not (versions := memories.at_positions(tx, [event.position]) if event else []):
        raise NotFound(f"This user has no memory {identity!r}.")
    return versions[0]


def described(tx: Tx, versions: Sequence[Version]) -> list[Memory]:
    sources = memories.sources(tx, [version.position for version in versions])
    shared = "scope key quote evidence method confidence importance standing expires_at since until on".split()
    today = from_micros(tx.now).date()
    return [
        Memory(
            id=version.id,
            owner_id=tx.identity.name,
            scope_id=claim.scope_id or tx.identity.name,
            content=dates.annotated(claim.content, claim.dates),
            type=MemoryType.EPISODE if standing.has_passed(claim, today) else claim.type,
            subject=claim.subject or None,
            category=claim.category or None,
            sensitive=standing.is_sensitive(claim),
            source_ids=list(
                dict.fromkeys([*claim.source_ids, *(s.id for s in sources[version.position] if s.is_message)])
            ),
            strength=ledger.strength_of(version, tx.now),
            status=status,
            reason=standing.exclusion(status, claim),
            supersedes=version.supersedes,
            created_at=from_micros(version.created),
            updated_at=from_micros(version.updated),
            **{field: getattr(claim, field) for field in shared},
        )
        for version in versions
        for claim, status in [(version.claim, standing.status_at(version.status, version.claim, tx.now))]
    ]


def as_of(tx: Tx, moment: int) -> list[Version]:
    """The version that held each slot at that moment, going by when things were said."""
    versions = [v for v in memories.everything(tx, [Status.ACTIVE.value, Status.SUPERSEDED.value]) if v.contends]
    sources = memories.sources(tx, [version.position for version in versions])
    held: dict[int, tuple[int, int, Version]] = {}
    for version in versions:
        # A repeat moves `said` on, so go by the last time that it had been said by then.
        times = [version.created] if version.claim.vouched else [source.said for source in sources[version.position]]
        if (said := max((time for time in times if time <= moment), default=None)) is not None:
            contender = said, version.position, version
            held[version.slot] = max(contender, held.get(version.slot, contender), key=lambda each: each[:2])
    ordered = (version for *_, version in sorted(held.values(), key=lambda each: each[1]))
    return [version for version in ordered if standing.status_at(Status.ACTIVE, version.claim, moment) is Status.ACTIVE]


def lineage(tx: Tx, version: Version) -> list[Version]:
    return sorted((v for v in memories.in_slot(tx, version.slot) if not v.merged), key=lambda v: (v.said, v.position))


def vouch(tx: Tx, version: Version, content: str | None) -> Version:
    """The user confirms a memory as it is, or with other `content`. Either is a new version."""
    claim = replace(
        version.claim,
        method=Method.USER_CONFIRMED,
        confidence=1.0,
        verdict=Status.ACTIVE,
        reason=None,
        by_rule=False,
        source_ids=(),
    )
    if standing.status_at(Status.ACTIVE, claim, tx.now) is Status.EXPIRED:
        claim = replace(claim, expires_at=None, until=None)
    if content is not None:
        claim = replace(claim, content=content, quote=None, dates={}, evidence="user", ends=False, rests_on=())
        claim = replace(claim, since=None, on=None, safety=claim.safety or None, sensitive=claim.sensitive or None)
    elif live := log.with_ids(tx, version.claim.source_ids, live=True):
        claim = replace(claim, source_ids=tuple(live))
    return write.remember(tx, claim, version.slot)


def reject(tx: Tx, version: Version) -> Version:
    if version.status in (Status.ACTIVE, Status.UNCERTAIN):
        for each in (version, *(write.copies(tx, version) if version.status is Status.ACTIVE else ())):
            ledger.record(tx, Rejected(each.position))
    elif version.status is not Status.REJECTED:
        raise InvalidInput(f"The memory is {version.status}. Only an active or uncertain one can be rejected.")
    return memories.at_positions(tx, [version.position])[0]


def report(tx: Tx, version: Version, success: bool) -> Version:
    if version.claim.type is not MemoryType.PROCEDURE:
        raise InvalidInput("Only a procedure has outcomes. Reject or edit a memory of another type.")
    ledger.record(tx, Reported(version.position, success))
    return memories.at_positions(tx, [version.position])[0]


def _doubts_about(tx: Tx, versions: Sequence[Version]) -> list[Version]:
    """Uncertain claims that quote the same sentences, or that keep these versions' words to be found by."""
    quotes, known = {version.claim.quote for version in versions}, [version.position for version in versions]
    contents = [version.claim.content for version in versions[-_MOST_COMPARED:]]
    cited = [source.position for sources in memories.sources(tx, known).values() for source in sources]
    matching = memories.matching(tx, ledger.lookup_terms(tx, " ".join(contents), ""), None, 64)
    return [
        other
        for other in {v.position: v for v in memories.citing(tx, cited) + memories.at_positions(tx, matching)}.values()
        if other.claim.verdict is Status.UNCERTAIN and other.position not in known
        if other.claim.quote in quotes or any(content in other.claim.found_by for content in contents)
    ]


def forget(tx: Tx, version: Version) -> None:
    """Takes the text of every version out of the log, and leaves marks that keep it out of recall."""
    # A claim that never passed the gate is no version of the fact whose key it named.
    versions = memories.in_slot(tx, version.slot) if version.claim.verdict is Status.ACTIVE else [version]
    if version.claim.verdict is Status.ACTIVE:
        slots = {copy.slot for each in versions[-_MOST_COMPARED:] for copy in write.copies(tx, each)}
        versions += [each for slot in sorted(slots) for each in memories.in_slot(tx, slot)]
        versions += _doubts_about(tx, versions)
    before = max(tx.now, tx.owner.said + 1)
    marks = {
        each.position: None
        if each.claim.verdict is Status.REJECTED
        else ledger.mark_of(tx, each, Reason.FORGOTTEN, before)
        for each in versions
    }
    cited = [source for mark in marks.values() if mark for source in mark.sources]
    conversations.set_overview(tx, log.conversations_of(tx, cited), None)
    bury(tx, marks)


def bury(tx: Tx, marks: dict[int, Mark | None]) -> None:
    ledger.record(tx, Forgotten(marks))
    log.empty(tx, list(marks))
    search.empty_vectors(tx, list(marks))
    search.revise(tx)
