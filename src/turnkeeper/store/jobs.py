"""The queue of background jobs, with one row for each owner and kind of job.

Taking a lease moves `due` to the end of the lease, so a dead worker's job simply comes due again. A job whose `due` is
NULL is parked: it has failed for good, or until its `deadline`.
"""

import msgspec

from turnkeeper.domain.records import Job
from turnkeeper.store.database import RawTransaction
from turnkeeper.store.owners import Identity
from turnkeeper.store.transaction import Tx

_WITH_OWNER = "FROM tk_jobs j JOIN tk_owners o ON o.owner = j.owner"
_OF_TENANT = "(? = '' OR o.tenant = ?)"
_STATUS = "CASE WHEN due IS NULL THEN 'parked' WHEN lease IS NOT NULL AND due > {now} THEN 'running' ELSE 'pending' END"
_PARKED_AND_READY = "due IS NULL AND deadline <= {now}"


class JobLease(msgspec.Struct, frozen=True):
    identity: Identity
    kind: str
    lease: int
    attempts: int
    trace: str | None


def queue(tx: Tx, kind: str, delay: float = 0) -> None:
    tx.write(
        "INSERT INTO tk_jobs VALUES (?, ?, {now} + ?, NULL, 0, NULL, ?, NULL) ON CONFLICT DO NOTHING",
        kind,
        delay,
        tx.trace(),
    )
    tx.queued = True


def queue_when_idle(tx: Tx, kind: str, idle: float, longest: float) -> None:
    """Each call postpones the job to `idle` seconds from now, but not past `longest` seconds after the first call.

    A job that was parked with no deadline is queued afresh.
    """
    tx.write("DELETE FROM tk_jobs WHERE owner = ? AND kind = ? AND due IS NULL AND deadline IS NULL", kind)
    tx.write(
        "INSERT INTO tk_jobs VALUES (?, ?, {now} + ?, NULL, 0, NULL, ?, {now} + ?) ON CONFLICT (owner, kind) DO UPDATE "
        "SET due = CASE WHEN excluded.due < tk_jobs.deadline THEN excluded.due ELSE tk_jobs.deadline END, "
        "deadline = CASE WHEN excluded.deadline < tk_jobs.deadline THEN excluded.deadline ELSE tk_jobs.deadline END "
        "WHERE tk_jobs.attempts = 0 AND tk_jobs.deadline IS NOT NULL",
        *(kind, float(idle), tx.trace(), float(longest)),
    )
    tx.queued = True


def revoke_leases(tx: Tx) -> None:
    """Revoke the leases of this owner's running jobs and queue them again, so they cannot write from stale reads."""
    tx.write(
        "UPDATE tk_jobs SET lease = NULL, due = {now}, deadline = NULL, attempts = 0 "
        "WHERE owner = ? AND lease IS NOT NULL"
    )


def make_due_now(raw: RawTransaction) -> None:
    """Make jobs that are waiting for more work due now. A job that has failed keeps its backoff."""
    raw.write("UPDATE tk_jobs SET due = {now} WHERE attempts = 0 AND due > {now}")


def due(raw: RawTransaction, kinds: list[str], limit: int) -> list[tuple[Identity, str, float]]:
    """The jobs that come due first, each with the seconds until it does."""
    rows = raw.read(
        f"SELECT o.owner, o.tenant, o.name, j.kind, j.due - {{now}} {_WITH_OWNER} "
        "WHERE j.due IS NOT NULL AND j.kind IN [?] ORDER BY j.due LIMIT ?",
        kinds,
        limit,
    )
    return [(Identity(*row[:3]), row[3], row[4]) for row in rows]


def take_lease(raw: RawTransaction, identity: Identity, kind: str, lease: int, lasts: float) -> JobLease | None:
    """The attempt is counted now, so that a job which kills its worker is parked too."""
    rows = raw.read(
        "UPDATE tk_jobs SET due = {now} + ?, lease = ?, attempts = attempts + 1 "
        "WHERE owner = ? AND kind = ? AND due <= {now} RETURNING attempts, trace",
        *(lasts, lease, identity.key, kind),
    )
    return JobLease(identity, kind, lease, *rows[0]) if rows else None


def renew(raw: RawTransaction, held: JobLease, lasts: float) -> bool:
    """Extend the lease, and return whether it is still held. If so, the row stays locked until the transaction ends."""
    sql = "UPDATE tk_jobs SET due = {now} + ? WHERE owner = ? AND kind = ? AND lease = ? RETURNING 1"
    return bool(raw.read(sql, lasts, held.identity.key, held.kind, held.lease))


def finish(tx: Tx, kind: str, *, more: bool) -> None:
    """A job with more to do goes to the back of the queue, so that one user's import delays no other user's jobs."""
    tx.write("DELETE FROM tk_jobs WHERE owner = ? AND kind = ?", kind)
    if more:
        queue(tx, kind)


def fail(raw: RawTransaction, held: JobLease, error: str, delay: float | None, rest: float | None = None) -> None:
    """Retry the job in `delay` seconds. With no `delay`, park it for `rest` seconds or, with neither, indefinitely."""
    raw.write(
        "UPDATE tk_jobs SET due = {now} + ?, deadline = {now} + ?, lease = NULL, error = ? "
        "WHERE owner = ? AND kind = ? AND lease = ?",
        *(delay, rest, error, held.identity.key, held.kind, held.lease),
    )


def any_retry_due(raw: RawTransaction) -> bool:
    return bool(raw.read(f"SELECT 1 FROM tk_jobs WHERE {_PARKED_AND_READY} LIMIT 1"))


def unpark_due(raw: RawTransaction, attempts: int) -> None:
    raw.write(f"UPDATE tk_jobs SET due = {{now}}, deadline = NULL, attempts = ? WHERE {_PARKED_AND_READY}", attempts)


def listed(raw: RawTransaction, tenant: str | None) -> list[Job]:
    sql = f"SELECT o.tenant, o.name, j.kind, {_STATUS}, j.attempts, j.error {_WITH_OWNER} WHERE {_OF_TENANT}"
    return [Job(*row) for row in raw.read(f"{sql} ORDER BY 1, 2, 3", tenant or "", tenant or "")]


def backlog(raw: RawTransaction) -> list[tuple[str, str, int, float]]:
    """For each kind and status: how many jobs there are, and the seconds for which the oldest has been due."""
    # A migration's jobs are due at time 0.
    lag = "coalesce(max(CASE WHEN due > 0 AND due < {now} THEN {now} - due END), 0)"
    return raw.read(f"SELECT kind, {_STATUS}, count(*), {lag} FROM tk_jobs GROUP BY 1, 2")


def unpark(raw: RawTransaction, tenant: str | None) -> int:
    sql = "UPDATE tk_jobs SET due = {now}, deadline = NULL, attempts = 0 WHERE due IS NULL AND EXISTS "
    sql += f"(SELECT 1 FROM tk_owners o WHERE o.owner = tk_jobs.owner AND {_OF_TENANT}) RETURNING 1"
    return len(raw.read(sql, tenant or "", tenant or ""))
