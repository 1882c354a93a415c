"""A cache for pure functions, bounded by the size of what it holds."""

from collections.abc import Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Memo(Generic[Value]):
    """Keeps two generations and drops the older one whole, so that a hit is one dict lookup.

    It takes no lock: a race between threads can only lose an entry, which is then computed again.
    """

    def __init__(self, capacity: int) -> None:
        self._half = capacity // 2
        self._used = 0
        self._young: dict[Hashable, tuple[Value, int]] = {}
        self._old: dict[Hashable, tuple[Value, int]] = {}

    def get(self, key: Hashable) -> Value | None:
        if found := self._young.get(key):
            return found[0]
        found = self._old.get(key)
        return self.put(key, *found) if found else None

    def put(self, key: Hashable, value: Value, size: int) -> Value:
        if size <= self._half:
            if self._used + size > self._half:
                self._old, self._young, self._used = self._young, {}, 0
            self._young[key] = value, size
            self._used += size
        return value
