"""Limits how many turns one process runs at once, and can end them all."""

import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from turnkeeper.domain.errors import Overloaded


@dataclass(eq=False)
class Slot:
    owner: bytes
    stop: Callable[[BaseException], None] | None = None
    """Fails the turn. It is set once the turn has begun."""


class Capacity:
    """A turn that waits for its conversation counts too, since it holds a thread."""

    def __init__(self, most: int) -> None:
        self._most = most
        self.reset()

    @property
    def is_full(self) -> bool:
        return len(self._slots) >= self._most

    def take(self, owner: bytes) -> Slot:
        with self._lock:
            if self.is_full:
                raise Overloaded(f"This process is running its limit of {self._most:,} turns. Retry.")
            if 2 * self._by_owner[owner] >= self._most:
                raise Overloaded(f"This user is running half of this process's {self._most:,} turns. Retry.")
            self._by_owner[owner] += 1
            self._slots.add(slot := Slot(owner))
            return slot

    def free(self, slot: Slot) -> None:
        with self._lock:
            self._slots.remove(slot)
            self._by_owner[slot.owner] -= 1
            if not self._by_owner[slot.owner]:
                del self._by_owner[slot.owner]

    def stop_all(self, error: Callable[[], BaseException]) -> None:
        for slot in self._slots.copy():
            if slot.stop:
                slot.stop(error())

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._slots: set[Slot] = set()
        self._by_owner: Counter[bytes] = Counter()
