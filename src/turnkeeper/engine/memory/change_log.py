"""Applies logged changes to the tables that memory is read from. Writing and rebuilding both come through here.

The versions of a fact share a `fact_id`. Those that passed verification are eligible, and the eligible version that was
said last is the active one.
"""

from collections.abc import Mapping, Sequence

from turnkeeper.domain import pacing
from turnkeeper.domain.memory import (
    AnyChange,
    Forgotten,
    Hidden,
    Outdated,
    Rejected,
    Repeated,
    Reported,
    Stated,
    Status,
    Tombstone,
    Withdrawn,
)
from turnkeeper.domain.plan import Reason
from turnkeeper.domain.records import Kind
from turnkeeper.engine.memory import supersede
from turnkeeper.engine.search import memory_index
from turnkeeper.memory import eligibility
from turnkeeper.store import branches, hidden, log, memories
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Version
from turnkeeper.store.transaction import Tx


def record(tx: Tx, change: AnyChange, at: int | None = None) -> EventRow:
    """`at` dates a change that was made before now."""
    return record_event(tx, log.new_event(tx, Kind.MEMORY.value, change, at=at), change)


def record_event(tx: Tx, event: EventRow, change: AnyChange) -> EventRow:
    """The change is applied as of its event's time, as a rebuild will apply it."""
    log.add(tx, event)
    now, tx.now = tx.now, event.at
    try:
        _apply(tx, event, change)
    finally:
        tx.now = now
    return event


def rebuild(tx: Tx) -> None:
    """Replay every change. When each memory was last used is in no event, so it is carried over."""
    used, now = memories.clear(tx), tx.now
    changes = [(event, tx.decode(event.body, AnyChange | None)) for event in log.of_kinds(tx, [Kind.MEMORY])]
    withdrawn = {change.memory for _, change in changes if isinstance(change, Withdrawn)}
    for event, change in changes:
        pacing.give_way()
        # A forgotten version's event is empty.
        if change and not (isinstance(change, Hidden) and event.position in withdrawn):
            tx.now = event.at
            _apply(tx, event, change)
            if isinstance(change, Stated | Repeated):
                # A repeat revives a version whose earlier sources are all abandoned.
                sources = list(change.sources)
                reconsider(tx, sources if isinstance(change, Repeated) else branches.abandoned(tx, sources))
    tx.now = now
    for position, moment in used:
        memories.set_last_used(tx, position, moment)


def reconsider(tx: Tx, messages: Sequence[int]) -> None:
    """Update the versions that cite these messages, which left every live branch or came back.

    A version is retracted when none of its sources is live, and returns when one is.
    """
    versions = memories.citing(tx, messages) if messages else []
    sources = memories.sources(tx, [version.position for version in versions])
    returning: list[Version] = []
    for version in versions:
        claim, live = version.claim, [source.said_at for source in sources[version.position] if source.live]
        if version.withdrawn or version.status is Status.HIDDEN:
            continue
        if version.status is Status.REJECTED:
            memories.change(tx, version.position, eligible=int(bool(live) and claim.verdict is Status.ACTIVE))
            continue
        if not live:
            memories.change(tx, version.position, eligible=0)
            memories.deactivate(tx, version.position, Status.RETRACTED.value, None)
            continue
        if not claim.vouched:
            memories.change(tx, version.position, said_at=max(live))
        if version.status is Status.RETRACTED:
            eligible = claim.verdict is Status.ACTIVE
            status = Status.SUPERSEDED if eligible else claim.verdict
            memories.change(tx, version.position, eligible=int(eligible), status=status.value)
            returning += [version] if eligible else []
            if status is Status.UNCERTAIN:
                memory_index.make_findable(tx, version)
    for fact_id in dict.fromkeys(version.fact_id for version in versions):
        supersede.activate_latest(tx, fact_id, [version for version in returning if version.fact_id == fact_id])


def _apply(tx: Tx, event: EventRow, change: AnyChange) -> None:
    if isinstance(change, Stated):
        _add_version(tx, event, change)
    elif isinstance(change, Forgotten):
        for position, tombstone in change.tombstones.items():
            memories.delete_text(tx, position, tombstone)
    elif isinstance(change, Outdated):
        for version in memories.at_positions(tx, list(change.tombstones)):
            memories.change(tx, version.position, eligible=0)
            memories.deactivate(tx, version.position, Status.SUPERSEDED.value, change.tombstones[version.position])
    elif isinstance(change, Hidden):
        if _record_request(tx, event, change.request):
            reasons = dict.fromkeys(change.exposed, Reason.EXPOSED)
            reasons |= dict.fromkeys((*change.messages, *change.withheld), change.reason)
            hidden.add(tx, reasons, event.position, event.said_at)
            _deactivate_all(tx, change.tombstones, Status.HIDDEN.value)
    elif isinstance(change, Withdrawn):
        if _record_request(tx, event, change.request):
            _deactivate_all(tx, {change.memory: change.tombstone}, memories.WITHDRAWN)
    elif found := memories.at_positions(tx, [change.memory]):
        _amend(tx, event, found[0], change)


def _record_request(tx: Tx, decision: EventRow, request: int) -> bool:
    """Record which message asked for a decision, and return whether the decision still applies.

    It is undone if that message is edited away, but not if the message is erased.
    """
    holds = not (request and branches.abandoned(tx, [request]))
    if request:
        hidden.add_request(tx, request, decision.position, holds=holds)
    return holds


def _deactivate_all(tx: Tx, tombstones: Mapping[int, Tombstone | None], status: str) -> None:
    versions = memories.at_positions(tx, list(tombstones))
    for version in versions:
        memories.change(tx, version.position, eligible=0)
        memories.deactivate(tx, version.position, status, tombstones[version.position])
    for fact_id in dict.fromkeys(version.fact_id for version in versions):
        supersede.activate_latest(tx, fact_id, [])


def _add_version(tx: Tx, event: EventRow, change: Stated) -> None:
    """A verified version is stored as superseded until it is activated, so a fact never has two active versions."""
    claim, eligible = change.claim, change.claim.verdict is Status.ACTIVE
    status, said_at = (
        Status.SUPERSEDED if eligible else claim.verdict,
        event.said_at if change.said_at is None else change.said_at,
    )
    updated = max(tx.now, said_at) if event.imported else tx.now
    version = Version(
        event.position, change.fact_id, status, eligible, said_at, None, updated, 0, 0, 0, event.id, event.at, claim
    )
    memories.add(tx, version, eligibility.profile_rank(claim))
    memories.add_sources(tx, version.position, change.sources or [event.position])
    if status is Status.UNCERTAIN:
        memory_index.make_findable(tx, version)
    displaced = memories.of_facts(tx, change.merges)
    for active in displaced:
        memories.change(tx, active.position, status=Status.SUPERSEDED.value)
    memories.move(tx, change.merges, change.fact_id)
    if claim.verdict is not Status.REJECTED:
        supersede.activate_latest(tx, change.fact_id, displaced + [version] * eligible)


def _amend(tx: Tx, event: EventRow, version: Version, change: Repeated | Rejected | Reported) -> None:
    if isinstance(change, Repeated):
        memories.change(
            tx,
            version.position,
            said_at=max(version.said_at, event.said_at if change.said_at is None else change.said_at),
        )
        memories.add_sources(tx, version.position, change.sources or [event.position])
        supersede.activate_latest(tx, version.fact_id, [])
    elif isinstance(change, Rejected):
        # A rejected version stays eligible, so the older one that it replaced is not reactivated.
        tombstone = (
            supersede.tombstone_for(tx, version, Reason.REJECTED, event.said_at)
            if version.claim.verdict is Status.ACTIVE
            else None
        )
        memories.deactivate(tx, version.position, Status.REJECTED.value, tombstone)
    else:
        outcomes = {
            "successes": version.successes + change.success,
            "failures": version.failures + (not change.success),
        }
        memories.change(tx, version.position, used=event.at, **outcomes)
