"""Bounded caches. They hold users' text, so an erasure must reach them: see `evict`."""

import os
import threading
from collections.abc import Callable, Collection, Hashable
from functools import _lru_cache_wrapper, lru_cache, wraps
from operator import itemgetter
from typing import Any
from weakref import WeakSet

from cachetools import FIFOCache

from turnkeeper.domain.pacing import LONG_TEXT

UNKNOWN_OWNER = b""
"""The owner to use in pure code, which does not know whose text it is reading."""
_MOST_WORDS, _LONGEST_WORD = 60_000, 64
_MOST_LONG_TEXTS = 128


class OwnerCache[Value]:
    """Values by owner and key, up to a total size. The oldest entry is evicted first.

    A turn looks up hundreds of values. Unlike with LRU eviction, a lookup changes nothing, and so needs no lock.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.clear()
        _caches.add(self)

    def get(self, owner: bytes, key: Hashable) -> Value | None:
        try:
            return self._values[owner, key][0]
        except KeyError:
            return None

    def put(self, owner: bytes, key: Hashable, value: Value, size: int) -> Value:
        """A value that is larger than the whole cache is not kept."""
        if size <= self.capacity:
            with self._lock:
                self._values[owner, key] = value, size
        return value

    def evict(self, owners: Collection[bytes]) -> None:
        with self._lock:
            for key in [key for key in self._values if key[0] in owners]:
                del self._values[key]

    def clear(self) -> None:
        self._lock = threading.Lock()
        self._values: FIFOCache[tuple[bytes, Hashable], tuple[Value, int]] = FIFOCache(self.capacity, itemgetter(1))


class WordTable[Value](dict[str, Value]):
    """Caches a function of one word as a dict, so that mapping it over a text stays in C. It empties when full."""

    def __init__(self, function: Callable[[str], Value]) -> None:
        self._function = function
        _clear_unowned.append(self.clear)

    def __missing__(self, word: str) -> Value:
        value = self._function(word)
        if len(self) >= _MOST_WORDS:
            self.clear()
        if len(word) <= _LONGEST_WORD:
            self[word] = value
        return value


def per_word[Value](function: Callable[[str], Value]) -> Callable[[str], Value]:
    """Caches in a `WordTable`. The garbage collector passes over a full one much faster than over an `lru_cache`."""
    return WordTable(function).__getitem__


def memoised[Value](entries: int) -> Callable[[Callable[..., Value]], _lru_cache_wrapper[Value]]:
    """An `lru_cache` that `evict` clears. Use it for any function of users' text."""

    def decorate(function: Callable[..., Value]) -> _lru_cache_wrapper[Value]:
        cached = lru_cache(entries)(function)
        _clear_unowned.append(cached.cache_clear)
        return cached

    return decorate


def once_for_long_texts[Value](function: Callable[..., Value]) -> Callable[..., Value]:
    """Caches a function whose first argument is a text and whose result is small, without keeping the text.

    A write calls such functions before it takes its lock, so that they cost nothing under it.
    """
    results: OwnerCache[tuple[Value]] = OwnerCache(_MOST_LONG_TEXTS)

    @wraps(function)
    def cached(text: str, *rest: Hashable) -> Value:
        if len(text) <= LONG_TEXT:
            return function(text, *rest)
        key = hash(text), len(text), rest
        return (results.get(UNKNOWN_OWNER, key) or results.put(UNKNOWN_OWNER, key, (function(text, *rest),), 1))[0]

    return cached


def evict(owners: Collection[bytes]) -> None:
    """Drop everything that is cached for these owners. Other owners keep their entries.

    Caches that do not record an owner, such as those of single words and sentences, are cleared too, since their text
    may be anyone's.
    """
    for cache in list(_caches):
        cache.evict({UNKNOWN_OWNER, *owners})
    for clear in _clear_unowned:
        clear()


def _after_fork() -> None:
    """Threads do not survive a fork, so one that was changing a cache would leave it locked and half changed."""
    for cache in list(_caches):
        cache.clear()


_caches: WeakSet[OwnerCache[Any]] = WeakSet()
_clear_unowned: list[Callable[[], None]] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
