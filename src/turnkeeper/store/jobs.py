"""The outbox. A claim moves `due` to the end of its lease, so a dead worker's job simply comes due again."""

import msgspec

from turnkeeper.domain.records import Job
from turnkeeper.store.database import Session
from turnkeeper.store.owners import Identity, Tx

_WITH_OWNER = "FROM tk_jobs j JOIN tk_owners o ON o.owner = j.owner"
_RESTED = "due IS NULL AND deadline <= {now}"


class Claim(msgspec.Struct, frozen=True):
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
        tx.guard.trace(),
    )
    tx.queued = True


def queue_when_idle(tx: Tx, kind: str, idle: float, longest: float) -> None:
    """Each call puts the job off by `idle` seconds, up to `longest` from the first. It wakes a parked job."""
    tx.write("DELETE FROM tk_jobs WHERE owner = ? AND kind = ? AND due IS NULL AND deadline IS NULL", kind)
    tx.write(
        "INSERT INTO tk_jobs VALUES (?, ?, {now} + ?, NULL, 0, NULL, ?, {now} + ?) ON CONFLICT (owner, kind) DO UPDATE "
        "SET due = CASE WHEN excluded.due < tk_jobs.deadline THEN excluded.due ELSE tk_jobs.deadline END, "
        "deadline = CASE WHEN excluded.deadline < tk_jobs.deadline THEN excluded.deadline ELSE tk_jobs.deadline END "
        "WHERE tk_jobs.attempts = 0 AND tk_jobs.deadline IS NOT NULL",
        *(kind, float(idle), tx.guard.trace(), float(longest)),
    )
    tx.queued = True


def restart(tx: Tx) -> None:
    """Take this owner's running jobs from their workers. What those have read, they can then no longer write."""
    tx.write(
        "UPDATE tk_jobs SET lease = NULL, due = {now}, deadline = NULL, attempts = 0 "
        "WHERE owner = ? AND lease IS NOT NULL"
    )


def hasten(session: Session) -> None:
    """End the wait of jobs that were only gathering work. One that failed still backs off."""
    session.write("UPDATE tk_jobs SET due = {now} WHERE attempts = 0 AND due > {now}")


def due(session: Session, kinds: list[str], limit: int) -> list[tuple[Identity, str, float]]:
    """The jobs that come due first, each with the seconds until it does."""
    rows = session.read(
        f"SELECT o.owner, o.tenant, o.name, j.kind, j.due - {{now}} {_WITH_OWNER} "
        "WHERE j.due IS NOT NULL AND j.kind IN [?] ORDER BY j.due LIMIT ?",
        kinds,
        limit,
    )
    return [(Identity(*row[:3]), row[3], row[4]) for row in rows]


def claim(session: Session, identity: Identity, kind: str, lease: int, lasts: float) -> Claim | None:
    """The attempt is counted now, so that a job which kills its worker is parked too."""
    rows = session.read(
        "UPDATE tk_jobs SET due = {now} + ?, lease = ?, attempts = attempts + 1 "
        "WHERE owner = ? AND kind = ? AND due <= {now} RETURNING attempts, trace",
        *(lasts, lease, identity.key, kind),
    )
    return Claim(identity, kind, lease, *rows[0]) if rows else None


def renew(session: Session, held: Claim, lasts: float) -> bool:
    """Whether the claim still holds. If it does, its row stays locked until the transaction ends."""
    sql = "UPDATE tk_jobs SET due = {now} + ? WHERE owner = ? AND kind = ? AND lease = ? RETURNING 1"
    return bool(session.read(sql, lasts, held.identity.key, held.kind, held.lease))


def finish(tx: Tx, kind: str, *, more: bool) -> None:
    """A job with more to do goes to the back of the line, so that one user's import delays no other's."""
    tx.write("DELETE FROM tk_jobs WHERE owner = ? AND kind = ?", kind)
    if more:
        queue(tx, kind)


def fail(session: Session, held: Claim, error: str, delay: float | None, rest: float | None = None) -> None:
    """With no `delay`, the job is parked: for `rest` seconds, or else until someone sees to it."""
    session.write(
        "UPDATE tk_jobs SET due = {now} + ?, deadline = {now} + ?, lease = NULL, error = ? "
        "WHERE owner = ? AND kind = ? AND lease = ?",
        *(delay, rest, error, held.identity.key, held.kind, held.lease),
    )


def any_rested(session: Session) -> bool:
    return bool(session.read(f"SELECT 1 FROM tk_jobs WHERE {_RESTED} LIMIT 1"))


def wake_rested(session: Session, attempts: int) -> None:
    session.write(f"UPDATE tk_jobs SET due = {{now}}, deadline = NULL, attempts = ? WHERE {_RESTED}", attempts)


def listed(session: Session) -> list[Job]:
    status = (
        "CASE WHEN due IS NULL THEN 'parked' WHEN lease IS NOT NULL AND due > {now} THEN 'running' ELSE 'pending' END"
    )
    sql = f"SELECT o.tenant, o.name, j.kind, {status}, j.attempts, j.error {_WITH_OWNER} ORDER BY 1, 2, 3"
    return [Job(*row) for row in session.read(sql)]


def unpark(session: Session) -> int:
    return len(
        session.read("UPDATE tk_jobs SET due = {now}, deadline = NULL, attempts = 0 WHERE due IS NULL RETURNING 1")
    )
