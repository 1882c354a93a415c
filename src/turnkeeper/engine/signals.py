"""What threads in one process share. None of it is needed for safety; the database holds that."""

import logging
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary

from turnkeeper.domain.errors import DatabaseUnavailable, TurnkeeperError

log = logging.getLogger("turnkeeper")
_LOCK_WAIT = 60.0


class Heartbeat:
    """Renews the leases of work that is taking a while. A quick turn never costs a renewal."""

    def __init__(self, period: float) -> None:
        self._period = period
        self._leases: dict[int, tuple[float, Callable[[], object]]] = {}
        self._stopped = threading.Event()
        self._unstarted = [threading.Thread(target=self._run, name="turnkeeper-leases", daemon=True)]

    def keep(self, lease: int, renew: Callable[[], object]) -> None:
        self._leases[lease] = time.monotonic(), renew
        try:
            thread = self._unstarted.pop()
        except IndexError:
            return
        thread.start()

    def drop(self, lease: int) -> None:
        self._leases.pop(lease, None)

    def stop(self) -> None:
        self._stopped.set()

    def _run(self) -> None:
        while not self._stopped.wait(self._period):
            for since, renew in list(self._leases.values()):
                try:
                    if time.monotonic() - since > self._period / 2:
                        renew()
                except TurnkeeperError as error:
                    log.warning("Could not renew a lease, and will try again: %s", error)


class Locks:
    """A lock for each key, kept only while it is wanted."""

    def __init__(self) -> None:
        self._making = threading.Lock()
        self._locks: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()

    @contextmanager
    def hold(self, key: Hashable) -> Iterator[None]:
        with self._making:
            lock = self._locks.setdefault(key, threading.Lock())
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
