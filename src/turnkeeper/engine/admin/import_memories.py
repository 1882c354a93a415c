"""Imports mem0's memories. They cite no message, so each is stored as unverified, and no prompt holds it."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, tzinfo
from itertools import batched

import msgspec
from msgspec.structs import replace

from turnkeeper.domain import pacing
from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.inputs import to_micros
from turnkeeper.domain.memory import IMPORT, Claim, Method, Outdated, Scope, Stated, Status
from turnkeeper.domain.plan import Reason
from turnkeeper.domain.records import ImportReport, Kind
from turnkeeper.engine import stale_filter
from turnkeeper.engine.core.transactions import Transactions
from turnkeeper.engine.memory import change_log, write
from turnkeeper.formats import mem0
from turnkeeper.memory import compare, dates, eligibility, tombstones
from turnkeeper.memory.claims import check_claim, check_said_at
from turnkeeper.store import log, memories
from turnkeeper.store.owners import Identity
from turnkeeper.store.transaction import Tx

# A transaction of this many memories takes some tens of milliseconds.
_AT_ONCE = 32


def for_everyone(db: Transactions, tenant: str, source: mem0.Source) -> ImportReport:
    """Each memory goes to the user whom it names."""
    report, by_user = ImportReport(), defaultdict(list)
    for entry in mem0.entries(source, report.problems):
        by_user[entry.user_id].append(entry)
    report.problems += [f"{entry.where}: It names no user." for entry in by_user.get(None, ())]
    for name in filter(None, by_user):
        _add_all(db, Identity.of(tenant, name), UTC, by_user[name], report)
    return report


def for_one_user(db: Transactions, user: Identity, zone: tzinfo, source: mem0.Source, named: str) -> ImportReport:
    """Only the memories of the user whom mem0 calls `named`. One with no user is theirs if nobody else is there."""
    report = ImportReport()
    entries = mem0.entries(source, report.problems)
    others = sum(entry.user_id not in (None, named) for entry in entries)
    own = []
    for entry in entries:
        if entry.user_id is None and (others or mem0.is_an_agents_own(entry)):
            report.problems.append(f"{entry.where}: It names no user.")
        elif entry.user_id in (None, named):
            own.append(entry)
    if others:
        report.problems.append(f"{others:,} of {len(entries):,} memories: Their user_id is not {named!r}.")
    _add_all(db, user, zone, own, report)
    return report


def _add_all(
    db: Transactions, user: Identity, zone: tzinfo, entries: Sequence[mem0.Entry], report: ImportReport
) -> None:
    first: Tx | None = None
    for batch in batched(entries, _AT_ONCE, strict=False):
        checked = []
        for entry in pacing.paced(batch):
            try:
                checked.append((entry, *_checked(db, zone, entry)))
            except InvalidInput as error:
                report.problems.append(f"{entry.where}: {error}")
        if not checked:
            continue
        with db.write(user, since=first) as tx:
            first = first or tx
            for entry, record, claim in checked:
                try:
                    added = _add(tx, record, claim)
                except InvalidInput as error:
                    report.problems.append(f"{entry.where}: {error}")
                else:
                    report.memories += added
                    report.known += not added


def _checked(db: Transactions, zone: tzinfo, entry: mem0.Entry) -> tuple[mem0.Record, Claim]:
    record, now = mem0.read(entry.data), db.now()
    created, updated = (at and check_said_at(at, now, zone, "date") for at in (record.created_at, record.updated_at))
    claim = check_claim(
        record.text,
        Method.IMPORTED,
        source_ids=(),
        confidence=1.0,
        quote=None,
        org=None,
        scope=Scope.AGENT if record.agent else Scope.USER,
        scope_id=record.agent,
        expires_at=record.expires_at,
        category=record.category,
        metadata=record.metadata,
    )
    return record._replace(created_at=created, updated_at=updated), replace(
        claim,
        evidence=IMPORT,
        verdict=Status.UNCERTAIN,
        reason=Reason.UNVERIFIED,
        subject="" if record.speaker == entry.user_id else record.speaker or "",
        dates=dates.resolve(claim.content, updated.astimezone(zone).date()) if updated else {},
    )


def _add(tx: Tx, record: mem0.Record, claim: Claim) -> bool:
    """Returns False if it is here already. Every text that mem0 has had under one id is a version of one fact."""
    fact_id = tx.keyed_hash(f"mem0\0{record.id}") if record.id else write.fact_id_of(tx, claim)
    # A memory's event stays when its text is forgotten, so this id also keeps a second import from bringing it back.
    identity = f"mem_{fact_id:012x}{tx.keyed_hash(compare.normalised(claim.content)):012x}"
    if log.with_ids(tx, [identity]):
        return False
    claim = write.safe(tx, _without_secret_metadata(tx, claim))
    said_at = to_micros(record.updated_at) if record.updated_at else None
    if _was_forgotten(tx, claim, said_at or 0):
        raise InvalidInput("It repeats something that has been forgotten.")
    earlier = memories.of_facts(tx, [fact_id], Status.UNCERTAIN)
    if _is_active(tx, claim) or any(said_at and version.said_at > said_at for version in earlier):
        return False
    if outdated := [version.position for version in earlier if version.claim.unreviewed]:
        change_log.record(tx, Outdated(dict.fromkeys(outdated)))
    change, at = Stated(claim, fact_id, (), said_at), to_micros(record.created_at) if record.created_at else None
    event = log.new_event(tx, Kind.MEMORY.value, change, identity=identity, imported=True, at=at, undated=at is None)
    change_log.record_event(tx, event, change)
    return True


def _without_secret_metadata(tx: Tx, claim: Claim) -> Claim:
    """Each value is screened with its key: "hunter2" looks like a password only under the key "password"."""
    pairs = {key: msgspec.json.encode({key: value}).decode() for key, value in (claim.metadata or {}).items()}
    secret = {key for key, pair in pairs.items() if tx.redactor.for_memory(tx, pair, mask=True) != pair}
    return replace(claim, metadata={key: value for key, value in (claim.metadata or {}).items() if key not in secret})


def _was_forgotten(tx: Tx, claim: Claim, said_at: int) -> bool:
    if not tx.owner.last_retired_at:
        return False
    statement = stale_filter.statement(tx, claim.content, said_at)
    against = stale_filter.tombstones_of(tx).against(statement)
    return any(each.reason is Reason.FORGOTTEN and tombstones.stale_parts(statement, each) for _, each in against)


def _is_active(tx: Tx, claim: Claim) -> bool:
    return any(
        compare.same_fact(version.claim, claim)
        and eligibility.status_at(version.status, version.claim, tx.now) is Status.ACTIVE
        for version in write.related(tx, claim.content, [memories.scope_of(tx, claim)])
    )
