"""Builds the engine's features from a keeper's settings, closes them, and carries them across a fork."""

import os
import weakref

from turnkeeper.engine.config import Config
from turnkeeper.engine.core.executor import Executor
from turnkeeper.engine.core.redaction import Redactor
from turnkeeper.engine.core.transactions import Transactions
from turnkeeper.engine.ingest.runtime import IngestRuntime
from turnkeeper.engine.memory.runtime import MemoryRuntime
from turnkeeper.engine.prompt.runtime import PromptRuntime
from turnkeeper.engine.search.embeddings import Embeddings
from turnkeeper.engine.search.runtime import SearchRuntime
from turnkeeper.engine.turns.runtime import TurnRuntime
from turnkeeper.engine.worker import Worker
from turnkeeper.store.database import Database


class Engine:
    """All that one keeper's handles share. A feature is given only its own runtime, never this."""

    def __init__(self, database: Database, config: Config) -> None:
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
        self.turns = TurnRuntime(db, self.executor, self.prompt, self.ingest, config.model, config.lease, config.wait)
        self.worker = Worker(self.ingest, self.executor, config)
        _open.add(self)

    def close(self) -> None:
        """Wait for streams, async calls and the current job step, then release the database and the models."""
        self.executor.drain()
        self.worker.stop()
        _open.discard(self)
        self.executor.heartbeat.stop()
        self.db.database.close()
        for client in self.config.clients:
            client.close()


_open: weakref.WeakSet[Engine] = weakref.WeakSet()
_forking: list[Engine] = []


def _before_fork() -> None:
    _forking[:] = _open
    for engine in _forking:
        engine.db.database.before_fork()


def _after_fork(*, child: bool) -> None:
    """Servers such as gunicorn fork after the application has made its keeper. Threads do not come along."""
    while _forking:
        engine = _forking.pop()
        engine.db.after_fork(child=child)
        if child:
            engine.executor.reset()
            for client in engine.config.clients:
                client.forget_connections()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _after_fork(child=False),
        after_in_child=lambda: _after_fork(child=True),
    )
