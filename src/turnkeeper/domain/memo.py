"""Bounded caches for pure functions. They hold users' text, so an erasure empties them all."""

from collections.abc import Callable, Hashable
from functools import _lru_cache_wrapper, lru_cache
from typing import Any, Generic, TypeVar
from weakref import WeakSet

Value = TypeVar("Value")

_MOST_WORDS, _LONGEST_WORD = 60_000, 64


class Memo(Generic[Value]):
    """Keeps two generations and drops the older one whole, so that a hit is one dict lookup.

    It takes no lock: a race between threads can only lose an entry, which is then computed again.
    """

    def __init__(self, capacity: int) -> None:
        self._half = capacity // 2
        self._used = 0
        self._young: dict[Hashable, tuple[Value, int]] = {}
        self._old: dict[Hashable, tuple[Value, int]] = {}
        _memos.add(self)

    def clear(self) -> None:
        self._young, self._old, self._used = {}, {}, 0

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


class Table(dict[str, Value]):
    """A function of words as a dict, so that mapping it over a text stays in C. It starts again when it is full."""

    def __init__(self, function: Callable[[str], Value]) -> None:
        self._function = function
        _tables.append(self)

    def __missing__(self, word: str) -> Value:
        value = self._function(word)
        if len(self) >= _MOST_WORDS:
            self.clear()
        if len(word) <= _LONGEST_WORD:
            self[word] = value
        return value


def memoised(entries: int) -> "Callable[[Callable[..., Value]], _lru_cache_wrapper[Value]]":
    def decorate(function: Callable[..., Value]) -> "_lru_cache_wrapper[Value]":
        _functions.append(cached := lru_cache(entries)(function))
        return cached

    return decorate


def forget_everything() -> None:
    for memo in list(_memos):
        memo.clear()
    for table in _tables:
        table.clear()
    for function in _functions:
        function.cache_clear()


_memos: WeakSet[Memo[Any]] = WeakSet()
_tables: list[Table[Any]] = []
_functions: "list[_lru_cache_wrapper[Any]]" = []
