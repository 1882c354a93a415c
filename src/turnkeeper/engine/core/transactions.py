"""Opens the engine's database transactions, and locks an owner's rows for each write."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from turnkeeper.domain import pacing
from turnkeeper.domain.errors import Erased, InvalidInput
from turnkeeper.domain.inputs import to_micros
from turnkeeper.engine.core import telemetry
from turnkeeper.engine.core.keyring import Keyring
from turnkeeper.engine.core.locks import Locks
from turnkeeper.engine.core.redaction import Redactor
from turnkeeper.store.database import Database, Deferred, Mode, NeedsTheLock, RawTransaction
from turnkeeper.store.owners import Identity
from turnkeeper.store.transaction import Hooks, Tx


class Transactions:
    def __init__(self, database: Database, redactor: Redactor, clock: Callable[[], datetime]) -> None:
        self.database, self.redactor, self.keyring = database, redactor, Keyring()
        self._clock = clock
        self._hooks = Hooks(self.keyring, redactor, telemetry.traceparent)
        self._writers = Locks()
        self._before_commit: list[Callable[[Tx], None]] = []
        self._on_queued: list[Callable[[], None]] = []

    def now(self) -> datetime:
        if not isinstance(moment := self._clock(), datetime):
            raise InvalidInput("The clock must return a datetime.")
        return moment.astimezone(UTC)

    @contextmanager
    def read(self, identity: Identity) -> Iterator[Tx]:
        """One snapshot of an owner's rows."""
        with self.raw(Mode.READ) as raw:
            yield Tx(raw, identity, to_micros(self.now()), self._hooks, lock=False)

    @contextmanager
    def write(
        self, identity: Identity, mode: Mode = Mode.DURABLE, *, existing: bool = False, since: Tx | None = None
    ) -> Iterator[Tx]:
        """A write transaction. It holds the owner's lock, so what the block reads cannot change before it commits.

        Work that began before a user was erased must not bring them back. With `existing`, this raises `Erased` if the
        user is gone. With `since`, it also raises if the user was erased and created anew after that earlier
        transaction.
        """
        # Queueing here first means that a busy user ties up one connection, not the whole pool.
        with (
            self._writers.hold(identity.key),
            self.raw(mode) as raw,
            self._locked(raw, identity, existing, since) as tx,
        ):
            yield tx
        if tx.queued:
            self.announce_jobs()

    def write_from_a_snapshot[Result](self, identity: Identity, mode: Mode, work: Callable[[Tx], Result]) -> Result:
        """Run `work` on a snapshot with its writes held back, and take the database's lock only to apply those.

        If another worker has written for this owner meanwhile, or `work` needs the lock, it runs again under it.
        """
        with self._writers.hold(identity.key):
            done: list[Result] = []
            with self.raw(Mode.READ) as raw, suppress(NeedsTheLock):
                draft = Tx(deferred := Deferred(raw), identity, to_micros(self.now()), self._hooks, lock=False)
                seen = draft.owner.secret, draft.owner.writes
                # A new owner has no keys yet.
                done += [] if draft.is_new else [work(draft)]
            if done and not deferred.writes:
                return done[0]
            with self.write(identity, mode) as tx:
                if not done or (tx.owner.secret, tx.owner.writes) != seen:
                    return work(tx)
                deferred.replay(tx.raw)
                tx.owner, tx.queued, tx.wrote_text = draft.owner, draft.queued, draft.wrote_text
                return done[0]

    def long_write[Result](
        self, identity: Identity, work: Callable[[Tx], Result], *, existing: bool = False, repeatable: bool = True
    ) -> Result:
        """A durable write that may take as long as the owner's whole history needs. Only that owner waits for it."""

        def locked(raw: RawTransaction) -> tuple[Result, Tx]:
            with self._locked(raw, identity, existing, None) as tx:
                return work(tx), tx

        with self._writers.hold(identity.key):
            result, tx = self.database.long_write(identity.key, locked, repeatable=repeatable)
        if tx.queued:
            self.announce_jobs()
        return result

    @contextmanager
    def raw(self, mode: Mode) -> Iterator[RawTransaction]:
        """A transaction that is confined to no owner, and locks none."""
        with (
            pacing.quick(),
            telemetry.step("transaction", mode=mode.name.lower(), database=self.database.dialect),
            self.database.transaction(mode) as raw,
        ):
            yield raw

    def before_each_commit(self, step: Callable[[Tx], None]) -> None:
        self._before_commit.append(step)

    def when_jobs_are_queued(self, wake: Callable[[], None]) -> None:
        self._on_queued.append(wake)

    def announce_jobs(self) -> None:
        for wake in self._on_queued:
            wake()

    def after_fork(self, *, child: bool) -> None:
        self.database.after_fork(child=child)
        if child:
            self._writers = Locks()
            pacing.quick_threads.clear()

    @contextmanager
    def _locked(self, raw: RawTransaction, identity: Identity, existing: bool, since: Tx | None) -> Iterator[Tx]:
        tx = Tx(raw, identity, to_micros(self.now()), self._hooks, lock=True)
        if (existing and tx.is_new) or (since and since.hash_key != tx.hash_key):
            raise Erased("This user was erased meanwhile.")
        yield tx
        for step in self._before_commit:
            step(tx)
        tx.owner.writes += 1
        tx.save()
