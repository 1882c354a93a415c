"""A keeper's threads: those that run async calls and streams, and the one that renews leases."""

import atexit
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any
from weakref import WeakSet

from turnkeeper.domain.errors import Closed, InvalidInput, Overloaded
from turnkeeper.engine.core.heartbeat import Heartbeat
from turnkeeper.engine.core.locks import Signals
from turnkeeper.providers.callables import is_waiting_for_this_thread

_MOST_IDLE, _IDLE_SECONDS = 32, 5.0

Task = Callable[[], object]


class Executor:
    """Threads start when needed, with no cap, so that callers who wait for a conversation never starve its turn.

    The standard pool would not do: it keeps a burst's threads for ever, and holds up the interpreter's exit for a model
    call that was given up.
    """

    def __init__(self, lease: float) -> None:
        self._lease = lease
        self._last_turn = -math.inf
        self._closed = False
        self.reset()
        _executors.add(self)

    def spawn[Result](self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        """Run on a thread that `drain`, and the interpreter's exit, wait for."""
        future: Future[Result] = Future()

        def run() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function(*arguments))
                except BaseException as error:
                    future.set_exception(error)

        self.start(run)
        self.wait_at_close(future)
        return future

    def start(self, task: Task) -> None:
        """Run on a thread that nothing waits for."""
        task = partial(copy_context().run, task)
        with self._lock:
            if self._closed:
                raise Closed("The keeper is closed.")
            if self._idle:
                return self._idle.pop().put(task)
        inbox = SimpleQueue[Task | None]()
        inbox.put(task)
        try:
            return threading.Thread(target=self._work, args=(inbox,), name="turnkeeper", daemon=True).start()
        except RuntimeError as error:
            raise Overloaded(f"This process cannot start another thread: {error}. Retry.") from None

    def wait_at_close(self, future: Future[Any]) -> None:
        self._running.add(future)
        future.add_done_callback(self._running.discard)

    def drain(self, timeout: float = math.inf) -> bool:
        """Wait for what is running, and return whether all of it ended in time."""
        deadline = time.monotonic() + timeout
        while self._running:
            if is_waiting_for_this_thread():
                raise InvalidInput("An async model needs this event loop to finish. Use `await keeper.aclose()`.")
            if time.monotonic() >= deadline:
                return False
            wait(self._running.copy(), timeout=0.05)
        return True

    def close(self) -> None:
        self.heartbeat.stop()
        _executors.discard(self)
        with self._lock:
            self._closed = True
            while self._idle:
                self._idle.pop().put(None)

    def turn_began(self) -> None:
        self._last_turn = time.monotonic()

    @property
    def seconds_since_a_turn(self) -> float:
        """Background jobs slow down while this process is serving turns."""
        return time.monotonic() - self._last_turn

    def reset(self) -> None:
        """Start with no threads. A forked child calls this too, since it has none of its parent's threads."""
        self._lock = threading.Lock()
        self._idle: list[SimpleQueue[Task | None]] = []
        self._running: set[Future[Any]] = set()
        self.heartbeat = Heartbeat(self._lease / 4)
        self.freed = Signals()
        """Wakes the callers who wait for a conversation, when its turn ends."""

    def _work(self, inbox: SimpleQueue[Task | None]) -> None:
        while task := self._next_in(inbox):
            task()
            del task
            with self._lock:
                if self._closed or len(self._idle) >= _MOST_IDLE:
                    return
                self._idle.append(inbox)

    def _next_in(self, inbox: SimpleQueue[Task | None]) -> Task | None:
        with suppress(Empty):
            return inbox.get(timeout=_IDLE_SECONDS)
        with self._lock:
            # A task may have been handed over just as the wait ended.
            if inbox not in self._idle:
                return inbox.get()
            self._idle.remove(inbox)
            return None


_executors: WeakSet[Executor] = WeakSet()


@atexit.register
def _finish_before_exit() -> None:
    for executor in list(_executors):
        executor.drain()
