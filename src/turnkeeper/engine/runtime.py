"""What all of a keeper's handles share: its database, settings, caches and threads."""

import math
import os
import secrets
import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from contextvars import copy_context
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from turnkeeper.context.entries import Entry
from turnkeeper.context.request import Settings
from turnkeeper.domain.errors import Closed, Erased, InvalidInput
from turnkeeper.domain.inputs import to_micros
from turnkeeper.domain.memo import Memo, forget_everything
from turnkeeper.domain.memory import MemoryType
from turnkeeper.engine import telemetry
from turnkeeper.engine.guard import Guard
from turnkeeper.engine.signals import Heartbeat, Locks, Signals
from turnkeeper.memory.extraction_prompt import Domain
from turnkeeper.memory.marks import Part, Words
from turnkeeper.providers.callables import is_waiting_for_this_thread
from turnkeeper.providers.embedders import Embedder
from turnkeeper.providers.model import Client, Model
from turnkeeper.store import jobs
from turnkeeper.store.database import Database, Mode, Session
from turnkeeper.store.owners import Identity, Tx

if TYPE_CHECKING:
    from turnkeeper.engine.embedding import Space
    from turnkeeper.engine.shelf import Shelf
    from turnkeeper.recall.vectors import Embedded

EMBED, _GATHER_TO_EMBED = "embed", 1.0

Result = TypeVar("Result")

# Threads start only when needed. A low cap would let callers who wait for a conversation take every
# thread, and leave none for the turn that they are waiting for.
_MOST_THREADS = 10_000
_LIMIT_LASTS = 3600.0


class Config(NamedTuple):
    settings: Settings
    model: Model | None
    recall: bool
    lease: float
    wait: float
    confidence: Mapping[MemoryType, float]
    rules: bool
    summary: bool
    memory_model: Model | None
    verifier: Model | None
    domain: Domain
    memory_delay: float
    second_opinion: Callable[[str, str | None], object] | None
    clock: Callable[[], datetime]
    embedder: Embedder | None
    retention: Mapping[str, timedelta]
    models: tuple[Client, ...]
    """Every model that the keeper calls."""


class Runtime:
    _shelf: "Shelf | None"

    def __init__(self, database: Database, config: Config, guard: Guard) -> None:
        self.guard = guard
        self.next_sweep = 0.0
        self.database = database
        self.config = config
        self.entries: Memo[Entry] = Memo(32_000_000)
        self.clauses: Memo[tuple[Words, list[Part]]] = Memo(2_000_000)
        self.queries: Memo[Embedded] = Memo(4_000_000)
        self.space: Space | None = None
        self.embedder_rests = 0.0
        self.on_queued: Callable[[], None] = lambda: None
        self.last_turn = -math.inf
        """When a turn last began here, on the monotonic clock."""
        self._limits: dict[object, tuple[int, float]] = {}
        self._prepare_threads()
        _open.add(self)

    @property
    def shelf(self) -> "Shelf":
        """Made on first use, since NumPy is slow to import."""
        if self._shelf is None:
            from turnkeeper.engine.shelf import Shelf

            self._shelf = Shelf()
        return self._shelf

    def now(self) -> datetime:
        if not isinstance(moment := self.config.clock(), datetime):
            raise InvalidInput("The clock must return a datetime.")
        return moment.astimezone(UTC)

    def transaction(self, mode: Mode) -> AbstractContextManager[Session]:
        return self._traced(mode) if telemetry.trace_id() else self.database.transaction(mode)

    @contextmanager
    def read(self, identity: Identity) -> Iterator[Tx]:
        with self.transaction(Mode.READ) as session:
            yield Tx(session, identity, to_micros(self.now()), self.guard, lock=False)

    @contextmanager
    def write(
        self, identity: Identity, mode: Mode = Mode.DURABLE, *, existing: bool = False, since: Tx | None = None
    ) -> Iterator[Tx]:
        """Holds the user's lock, so what the block reads cannot change before it commits.

        Work that began earlier must not bring an erased user back. It asks for one that is `existing` or, if it
        carries what it read in another transaction, for the same one `since` then.
        """
        # Queueing here first means that a busy user ties up one connection, not the whole pool.
        with self._writers.hold(identity.key), self.transaction(mode) as session:
            tx = Tx(session, identity, to_micros(self.now()), self.guard, lock=True)
            if (existing and tx.is_new) or (since and since.hashing != tx.hashing):
                raise Erased("This user was erased meanwhile.")
            yield tx
            if tx.wrote_text and self.config.embedder:
                jobs.queue(tx, EMBED, _GATHER_TO_EMBED)
            tx.save()
        if tx.queued:
            self.on_queued()

    def empty_caches(self) -> None:
        forget_everything()
        self._shelf = None

    def spawn(self, function: Callable[..., Result], *arguments: Any) -> "Future[Result]":
        """Run on a thread that `close`, and the interpreter's exit, wait for."""
        try:
            running = self._threads.submit(copy_context().run, function, *arguments)
        except RuntimeError as error:
            raise Closed(f"The keeper is closed, or cannot start a thread: {error}.") from None
        self._running.add(running)
        running.add_done_callback(self._running.discard)
        return running

    def limit(self, model: object) -> int | None:
        """The budget that `model` was found to hold. It lapses, in case its server has since been raised."""
        tokens, until = self._limits.get(model, (0, 0.0))
        return tokens if time.monotonic() < until else None

    def learn_limit(self, model: object, tokens: int) -> None:
        now = time.monotonic()
        standing = {other: limit for other, limit in self._limits.items() if limit[1] > now}
        self._limits = standing | {model: (min(tokens, self.limit(model) or tokens), now + _LIMIT_LASTS)}

    def drain(self) -> None:
        while wait(self._running.copy(), timeout=0.05).not_done:
            if is_waiting_for_this_thread():
                raise InvalidInput("An async model needs this event loop to finish. Use `await keeper.aclose()`.")
        self._threads.shutdown()

    def close(self) -> None:
        _open.discard(self)
        self.heartbeat.stop()
        self.database.close()
        for model in self.config.models:
            model.close()

    @contextmanager
    def _traced(self, mode: Mode) -> Iterator[Session]:
        span = telemetry.span("transaction", mode=mode.name.lower(), database=self.database.dialect)
        with span, self.database.transaction(mode) as session:
            yield session

    def _prepare_threads(self) -> None:
        self._threads = ThreadPoolExecutor(_MOST_THREADS, "turnkeeper")
        self.heartbeat = Heartbeat(self.config.lease / 4)
        self.freed = Signals()
        self._running: set[Future[Any]] = set()
        self._writers = Locks()
        self._shelf = None


def token() -> int:
    """Random rather than counted: a database that crashes may forget a count and give it out again."""
    return secrets.randbits(62)


_open: weakref.WeakSet[Runtime] = weakref.WeakSet()
_forking: list[Runtime] = []


def _before_fork() -> None:
    _forking[:] = _open
    for runtime in _forking:
        runtime.database.before_fork()


def _after_fork(*, child: bool) -> None:
    """Servers such as gunicorn fork after the application has made its keeper. Threads do not come along."""
    while _forking:
        runtime = _forking.pop()
        runtime.database.after_fork(child=child)
        if child:
            runtime._prepare_threads()
            for model in runtime.config.models:
                model.forget_connections()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _after_fork(child=False),
        after_in_child=lambda: _after_fork(child=True),
    )
