"""Keeps one thread's long job from slowing the quick ones of the same process.

Python runs one thread at a time. A transaction gives up its turn at each of its hundreds of database calls, and a busy
thread then keeps it for five milliseconds, so a quick turn would take a second. Long jobs therefore work in small
pieces, and call `give_way` between them.
"""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

# In seconds of CPU time: how long a transaction counts as quick, and how long a job then runs between pauses.
_QUICK, _SLICE = 0.02, 0.0005
# While a quick transaction is open, a job pauses for this many times as long as it has just run.
_PAUSE_RATIO, _LONGEST_PAUSE = 6, 0.03
LONG_TEXT = 16_000
_PIECE = 2000
_BREAKS = "\n", ". ", "? ", "! ", "。", " ", ","


class _Pace(threading.local):
    resumed = 0.0
    allowance = _SLICE
    blocking = False


_pace = _Pace()
quick_threads: set[int] = set()


@contextmanager
def quick() -> Iterator[None]:
    """Long jobs give way to this block, until it turns out to be long itself."""
    _pace.resumed, _pace.allowance = time.thread_time(), _QUICK
    quick_threads.add(thread := threading.get_ident())
    try:
        yield
    finally:
        quick_threads.discard(thread)
        _pace.allowance = _SLICE


@contextmanager
def blocking_others() -> Iterator[None]:
    """This block holds a lock that everyone needs, so it must never pause."""
    _pace.blocking = True
    try:
        yield
    finally:
        _pace.blocking = False


def give_way() -> None:
    if (ran := time.thread_time() - _pace.resumed) < _pace.allowance or _pace.blocking:
        return
    quick_threads.discard(threading.get_ident())
    # Even a sleep of no length lets a waiting thread run.
    time.sleep(0)
    if quick_threads:
        time.sleep(min(ran * _PAUSE_RATIO, _LONGEST_PAUSE))
    _pace.resumed, _pace.allowance = time.thread_time(), _SLICE


def spans(text: str) -> Iterator[tuple[int, int]]:
    """Cuts a long text into pieces, at line or sentence ends where it can, and gives way between them.

    One search of a pattern cannot be interrupted, so it must never run over the whole of a long text.
    """
    start = 0
    while len(text) > LONG_TEXT and len(text) - start > _PIECE:
        limit = start + _PIECE
        breaks = (at + len(mark) for mark in _BREAKS if (at := text.rfind(mark, start + _PIECE // 4, limit)) >= 0)
        yield start, (start := next(breaks, limit))
        give_way()
    yield start, len(text)


def pieces(text: str) -> Iterator[str]:
    return (text[start:end] for start, end in spans(text))


def paced[Item](items: Iterable[Item]) -> Iterator[Item]:
    for item in items:
        yield item
        give_way()


def ends(text: str) -> str:
    """The text without its middle, if it is long. That is where people put their own words around a paste."""
    half = LONG_TEXT // 2 - 1
    return f"{text[:half]}\n\n{text[-half:]}" if len(text) > LONG_TEXT else text
