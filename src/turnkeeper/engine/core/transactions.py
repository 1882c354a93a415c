"""Opens the engine's database transactions, and locks an owner's rows for each write."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime

from turnkeeper.domain.errors import Erased, InvalidInput
from turnkeeper.domain.inputs import to_micros
from turnkeeper.engine.core import telemetry
from turnkeeper.engine.core.keyring import Keyring
from turnkeeper.engine.core.locks import Locks
from turnkeeper.engine.core.redaction import Redactor
from turnkeeper.store.database import Database, Mode, RawTransaction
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
        with self._writers.hold(identity.key), self.raw(mode) as raw:
            tx = Tx(raw, identity, to_micros(self.now()), self._hooks, lock=True)
            if (existing and tx.is_new) or (since and since.hash_key != tx.hash_key):
                raise Erased("This user was erased meanwhile.")
            yield tx
            for step in self._before_commit:
                step(tx)
            tx.save()
        if tx.queued:
            self.announce_jobs()

    def raw(self, mode: Mode) -> AbstractContextManager[RawTransaction]:
        """A transaction that is confined to no owner, and locks none."""
        return self._traced(mode) if telemetry.trace_id() else self.database.transaction(mode)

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

    @contextmanager
    def _traced(self, mode: Mode) -> Iterator[RawTransaction]:
        span = telemetry.span("transaction", mode=mode.name.lower(), database=self.database.dialect)
        with span, self.database.transaction(mode) as raw:
            yield raw
