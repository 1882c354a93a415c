"""Builds the engine's features from a keeper's settings, closes them, and carries them across a fork."""

import math
import os
import threading
import weakref
from contextlib import suppress
from importlib import import_module

from turnkeeper.domain.errors import NotConfigured, StreamInterrupted
from turnkeeper.engine.config import Config
from turnkeeper.engine.core.capacity import Capacity
from turnkeeper.engine.core.executor import Executor
from turnkeeper.engine.core.redaction import Redactor
from turnkeeper.engine.core.transactions import Transactions
from turnkeeper.engine.ingest.runtime import IngestRuntime
from turnkeeper.engine.memory.runtime import MemoryRuntime
from turnkeeper.engine.prompt.runtime import PromptRuntime
from turnkeeper.engine.search.embeddings import Embeddings
from turnkeeper.engine.search.runtime import SearchRuntime
from turnkeeper.engine.turns.runtime import TurnRuntime
from turnkeeper.engine.turns.stream_watch import StreamWatch
from turnkeeper.engine.worker import Worker
from turnkeeper.store.database import Database

# In seconds: for commits that were already under way when the keeper stopped waiting.
_LAST_WAIT = 1.0
# They need NumPy, so nothing imports them before the first search or index segment.
_SEARCH_MODULES = "engine.search.index_cache", "recall.browse", "recall.focus", "recall.ranker"


class Engine:
    """All that one keeper's handles share. A feature is given only its own runtime, never this."""

    def __init__(self, database: Database, config: Config, capacity: Capacity | None = None) -> None:
        self.config = config
        self.db = db = Transactions(database, Redactor(config.screens), config.clock)
        self.executor = Executor(config.lease)
        embeddings = Embeddings(db, config.embedder) if config.embedder else None
        self.search = SearchRuntime(db, config.recall, embeddings, config.memory_model is not None)
        self.memory = MemoryRuntime(
            db=db,
            confidence=config.confidence,
            model=config.memory_model,
            verifier=config.verifier,
            second_opinion=config.second_opinion,
            domain=config.domain,
            delay=config.memory_delay,
        )
        self.ingest = IngestRuntime(db, self.search, self.memory, config.rules, config.summary, config.prompt.count)
        self.prompt = PromptRuntime(db, self.search, config.prompt, config.summary)
        self.turns = TurnRuntime(
            db,
            self.executor,
            self.prompt,
            self.ingest,
            config.models,
            config.lease,
            config.wait,
            capacity or Capacity(config.max_turns),
            StreamWatch(db, self.executor),
        )
        self.worker = Worker(self.ingest, self.executor, config)
        _open.add(self)

    def warm_up(self) -> None:
        if self.config.recall:
            for module in _SEARCH_MODULES:
                import_module(f"turnkeeper.{module}")
        for client in self.config.clients:
            # A missing key is reported to the turn that needs it.
            with suppress(NotConfigured):
                client.warm_up()

    def close(self, timeout: float = math.inf) -> None:
        """Wait for streams, async calls and the current job step, then release the database and the models."""
        if not self.executor.drain(timeout):
            self.turns.capacity.stop_all(lambda: StreamInterrupted("The keeper closed first. Retry with the same key."))
            self.executor.drain(_LAST_WAIT)
        self.worker.stop()
        _open.discard(self)
        self.executor.close()
        self.db.database.close()
        for client in self.config.clients:
            client.close()


_open: weakref.WeakSet[Engine] = weakref.WeakSet()
_forking: list[Engine] = []
_one_fork = threading.Lock()
"""Held from before a fork until after it, since threads that fork at once would share `_forking`."""


def _before_fork() -> None:
    _one_fork.acquire()
    _forking[:] = _open
    for engine in _forking:
        engine.db.database.before_fork()


def _after_fork(*, child: bool) -> None:
    """Servers such as gunicorn fork after the application has made its keeper. Threads do not come along."""
    while _forking:
        engine = _forking.pop()
        engine.db.after_fork(child=child)
        if child:
            for part in (engine.executor, engine.turns.capacity, engine.turns.streams):
                part.reset()
            for client in engine.config.clients:
                client.forget_connections()
    _one_fork.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _after_fork(child=False),
        after_in_child=lambda: _after_fork(child=True),
    )
