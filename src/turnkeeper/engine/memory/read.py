"""Looks up memories, their versions, and what held at a past moment."""

from collections.abc import Sequence
from copy import deepcopy

from turnkeeper.domain.errors import NotFound
from turnkeeper.domain.inputs import from_micros
from turnkeeper.domain.memory import Memory, MemoryType, Status
from turnkeeper.engine.memory import conflicts
from turnkeeper.engine.search import memory_index
from turnkeeper.memory import dates, eligibility
from turnkeeper.store import log, memories
from turnkeeper.store.memories import Version
from turnkeeper.store.transaction import Tx


def find(tx: Tx, identity: str) -> Version:
    event = log.with_ids(tx, [identity]).get(identity)
    if not (versions := memories.at_positions(tx, [event.position]) if event else []):
        raise NotFound(f"This user has no memory {identity!r}.")
    return versions[0]


def described(tx: Tx, versions: Sequence[Version]) -> list[Memory]:
    sources = memories.sources(tx, [version.position for version in versions])
    copied_fields = "scope key quote evidence method confidence importance standing expires_at since until on".split()
    conflict_ids = conflicts.of(tx, versions)
    today = from_micros(tx.now).date()
    return [
        Memory(
            id=version.id,
            owner_id=tx.identity.name,
            scope_id=claim.scope_id or tx.identity.name,
            content=dates.annotated(claim.content, claim.dates),
            type=MemoryType.EPISODE if eligibility.has_passed(claim, today) else claim.type,
            subject=claim.subject or None,
            category=claim.category or None,
            sensitive=eligibility.is_sensitive(claim),
            source_ids=list(
                dict.fromkeys([*claim.source_ids, *(s.id for s in sources[version.position] if s.is_message)])
            ),
            strength=memory_index.strength_of(version, tx.now),
            status=status,
            reason=eligibility.exclusion(status, claim),
            supersedes=version.supersedes,
            created_at=from_micros(version.created),
            updated_at=from_micros(version.updated),
            metadata=deepcopy(claim.metadata) if claim.metadata else {},
            conflict_ids=conflict_ids.get(version.position, []),
            **{field: getattr(claim, field) for field in copied_fields},
        )
        for version in versions
        for claim, status in [(version.claim, eligibility.status_at(version.status, version.claim, tx.now))]
    ]


def as_of(tx: Tx, moment: int) -> list[Version]:
    """The version of each fact that was active at that moment, going by when things were said."""
    versions = [v for v in memories.everything(tx, [Status.ACTIVE.value, Status.SUPERSEDED.value]) if v.eligible]
    sources = memories.sources(tx, [version.position for version in versions])
    latest: dict[int, tuple[int, int, Version]] = {}
    for version in versions:
        # A repeat moves `said_at` forward, so use the last time that the version was said up to `moment`.
        times = [version.created] if version.claim.vouched else [source.said_at for source in sources[version.position]]
        if (said_at := max((time for time in times if time <= moment), default=None)) is not None:
            candidate = said_at, version.position, version
            latest[version.fact_id] = max(candidate, latest.get(version.fact_id, candidate), key=lambda each: each[:2])
    ordered = (version for *_, version in sorted(latest.values(), key=lambda each: each[1]))
    return [
        version for version in ordered if eligibility.status_at(Status.ACTIVE, version.claim, moment) is Status.ACTIVE
    ]


def lineage(tx: Tx, version: Version) -> list[Version]:
    return sorted(
        (v for v in memories.versions_of(tx, version.fact_id) if not v.merged), key=lambda v: (v.said_at, v.position)
    )
