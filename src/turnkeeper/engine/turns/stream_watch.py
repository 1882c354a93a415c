"""Looks after all of a process's streams with one thread and one query, so that a silent stream costs no work."""

import threading
import time
from typing import Protocol

from turnkeeper.domain.errors import DatabaseUnavailable, without_text
from turnkeeper.engine.core.executor import Executor
from turnkeeper.engine.core.telemetry import logger
from turnkeeper.engine.core.transactions import Transactions
from turnkeeper.store import turns
from turnkeeper.store.database import Mode

# How often the text so far is stored for other workers, and a request to cancel is looked for.
_EVERY = 0.15
_MOST_TENDERS = 6


class Watched(Protocol):
    owner: bytes

    def needs_care(self) -> bool:
        """Whether it has text to store, or its model has been silent for too long."""

    def tend(self) -> None:
        """Store its text, and end it if it should not go on."""


class StreamWatch:
    """One owner's streams are tended by one thread at a time, so a user whose writes are held up delays only theirs."""

    _watching: bool

    def __init__(self, db: Transactions, executor: Executor) -> None:
        self._db, self._executor = db, executor
        self.reset()

    def add(self, lease: int, stream: Watched) -> None:
        with self._lock:
            if not self._watching:
                threading.Thread(target=self._run, name="turnkeeper-streams", daemon=True).start()
            self._streams[lease], self._watching = stream, True

    def remove(self, lease: int) -> None:
        with self._lock:
            self._streams.pop(lease, None)

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._streams: dict[int, Watched] = {}
        self._watching = False
        self._due: dict[bytes, set[Watched]] = {}
        self._being_tended: set[bytes] = set()
        self._tenders = 0

    def _run(self) -> None:
        while True:
            time.sleep(_EVERY)
            with self._lock:
                if not (streams := self._streams.copy()):
                    self._watching = False
                    return
            try:
                self._look_over(streams)
            except Exception as error:
                logger.warning("Could not check the running streams, and will try again: %s", without_text(error))

    def _look_over(self, streams: dict[int, Watched]) -> None:
        try:
            with self._db.raw(Mode.READ) as raw:
                wanted = turns.still_wanted(raw, list(streams))
        except DatabaseUnavailable as error:
            logger.warning("Could not look for cancelled streams, and will try again: %s", error)
            wanted = set(streams)
        with self._lock:
            for lease, stream in streams.items():
                if (lease not in wanted or stream.needs_care()) and stream.owner not in self._being_tended:
                    self._due.setdefault(stream.owner, set()).add(stream)
            for _ in range(min(len(self._due), _MOST_TENDERS - self._tenders)):
                self._executor.start(self._tend)
                self._tenders += 1

    def _tend(self) -> None:
        owner = b""
        while True:
            with self._lock:
                self._being_tended.discard(owner)
                if not self._due:
                    self._tenders -= 1
                    return
                streams = self._due.pop(owner := next(iter(self._due)))
                self._being_tended.add(owner)
            for stream in streams:
                try:
                    stream.tend()
                except Exception as error:
                    logger.warning("Could not end a stream: %s", without_text(error))
