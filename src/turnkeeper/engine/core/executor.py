"""A keeper's threads: those that run async calls and streams, and the one that renews leases."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from typing import Any

from turnkeeper.domain.errors import Closed, InvalidInput
from turnkeeper.engine.core.heartbeat import Heartbeat
from turnkeeper.engine.core.locks import Signals
from turnkeeper.providers.callables import is_waiting_for_this_thread

# Threads start only when needed. A low cap would let callers who wait for a conversation take every
# thread, and leave none for the turn that they are waiting for.
_MOST_THREADS = 10_000


class Executor:
    def __init__(self, lease: float) -> None:
        self._lease = lease
        self._last_turn = -math.inf
        self.reset()

    def spawn[Result](self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        """Run on a thread that `drain`, and the interpreter's exit, wait for."""
        try:
            running = self._threads.submit(copy_context().run, function, *arguments)
        except RuntimeError as error:
            raise Closed(f"The keeper is closed, or cannot start a thread: {error}.") from None
        self._running.add(running)
        running.add_done_callback(self._running.discard)
        return running

    def drain(self) -> None:
        while wait(self._running.copy(), timeout=0.05).not_done:
            if is_waiting_for_this_thread():
                raise InvalidInput("An async model needs this event loop to finish. Use `await keeper.aclose()`.")
        self._threads.shutdown()

    def turn_began(self) -> None:
        self._last_turn = time.monotonic()

    @property
    def seconds_since_a_turn(self) -> float:
        """Background jobs slow down while this process is serving turns."""
        return time.monotonic() - self._last_turn

    def reset(self) -> None:
        """Start with no threads. A forked child calls this too, since it has none of its parent's threads."""
        self._threads = ThreadPoolExecutor(_MOST_THREADS, "turnkeeper")
        self._running: set[Future[Any]] = set()
        self.heartbeat = Heartbeat(self._lease / 4)
        self.freed = Signals()
        """Wakes the callers who wait for a conversation, when its turn ends."""
