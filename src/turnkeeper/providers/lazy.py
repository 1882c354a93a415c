"""Makes a provider's costly parts, such as an SDK client, when they are first needed."""

import os
import threading
from collections.abc import Callable
from typing import Any


class made_once[Value]:
    """A `cached_property` for which threads wait. With that one, each of a burst of first turns would make its own."""

    def __init__(self, make: Callable[[Any], Value]) -> None:
        self._make = make
        self._unlock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._unlock)

    def __get__(self, instance: object, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        name, kept = self._make.__name__, vars(instance)
        with self._lock:
            value: Value = kept[name] if name in kept else kept.setdefault(name, self._make(instance))
        return value

    def _unlock(self) -> None:
        self._lock = threading.Lock()
