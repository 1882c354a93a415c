"""Renews the leases of turns and jobs while they run."""

import secrets
import threading
import time
from collections.abc import Callable

from turnkeeper.domain.errors import without_text
from turnkeeper.engine.core import telemetry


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
                except Exception as error:
                    telemetry.logger.warning("Could not renew a lease, and will try again: %s", without_text(error))


def new_token() -> int:
    """An id for a lease or a waiting caller. It is random, since a counter could repeat after a database crash."""
    return secrets.randbits(62)
