"""Locks and wake-ups between the threads of one process. Correctness rests on the database's locks, not on these."""

import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary

from turnkeeper.domain.errors import DatabaseUnavailable

_LOCK_WAIT = 60.0


class Locks:
    """A lock for each key, kept only while some thread holds it or waits for it."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._locks: WeakValueDictionary[Hashable, threading.RLock] = WeakValueDictionary()

    @contextmanager
    def hold(self, key: Hashable) -> Iterator[None]:
        with self._guard:
            lock = self._locks.setdefault(key, threading.RLock())
        if not lock.acquire(timeout=_LOCK_WAIT):
            raise DatabaseUnavailable(f"This user's earlier writes did not finish within {_LOCK_WAIT:g} s. Retry.")
        try:
            yield
        finally:
            lock.release()


class Signals:
    """Wakes callers who wait on a key, so that they need not sit out their polling interval."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: dict[Hashable, set[threading.Event]] = {}

    @contextmanager
    def watch(self, key: Hashable) -> Iterator[threading.Event]:
        event = threading.Event()
        with self._lock:
            self._waiting.setdefault(key, set()).add(event)
        try:
            yield event
        finally:
            with self._lock:
                self._waiting[key].discard(event)
                if not self._waiting[key]:
                    del self._waiting[key]

    def send(self, key: Hashable) -> None:
        with self._lock:
            for event in self._waiting.get(key, ()):
                event.set()
