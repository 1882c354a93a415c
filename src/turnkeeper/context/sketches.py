"""A sketch stands for a text without holding it: it has the lengths and keyed hashes of the text's stretches.

Given the sources that the text was cut from, each stretch is found again by its hash. Once they are erased, it is not.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

Hash = Callable[[str], int]
Sketch = list[str | tuple[int, int]]
"""Each step is some of our own wording, or the length and hash of a stretch."""

# What Turnkeeper puts between the stretches of a text, and in a line's label.
_JOINS = (
    r" ?\[…\] ?| ?… ?|\[document\]|\(the same words as now\)| ?\[Removed: the user asked for this to be forgotten\.\]"
    r"|\nDisputed, so ask before relying on it\.| On \d{4}-\d\d-\d\d the user said: "
    r"|\n\[… shortened: \d+ characters omitted …\]\n"
)
IN_TEXT = re.compile(f"({_JOINS})")
IN_CUT_TEXT = re.compile(rf"({_JOINS}|(?<=[.!?;,])\s+|[。！？\n]+)")
"""Stale clauses leave no mark when they are taken out, so each clause of a cut text is a stretch."""
IN_LABEL = re.compile(r"(^\d{4}-\d\d-\d\d(?: [A-Z][a-z]{2})?|, |: |^result \d+$|worked \d+ of \d+ times)")
_WORD_START = re.compile(r"(?<![A-Za-z0-9])\S")
# In characters: a longer source is searched only at the starts of words.
_SEARCHED_THROUGHOUT = 50_000
_MASK = 2**32 - 1


def sketch(text: str, joins: re.Pattern[str], hashed: Hash) -> Sketch:
    steps = enumerate(joins.split(text))
    return [step if at % 2 else (len(step), hashed(step) & _MASK) for at, step in steps if step]


def restore(steps: Sequence[Any], sources: Sequence[str], hashed: Hash) -> str | None:
    """The text, or None if a stretch of it is in none of the sources."""
    found = []
    for step in steps:
        if (text := step if isinstance(step, str) else _find(step[0], step[1], sources, hashed)) is None:
            return None
        found.append(text)
    return "".join(found)


def difference(new: Any, old: Any, hashed: Hash) -> Any:
    """How to make the JSON value `new` from `old`, with no text of either. True means that they are the same."""
    if new == old:
        return True
    if isinstance(new, dict):
        before = old if isinstance(old, dict) else {}
        return {"fields": {name: difference(value, before.get(name), hashed) for name, value in new.items()}}
    if isinstance(new, list):
        items = old if isinstance(old, list) else []
        beside = [*items, *[None] * len(new)]
        steps = (
            items.index(each) if each in items else difference(each, beside[at], hashed) for at, each in enumerate(new)
        )
        return {"items": list(steps)}
    return {"text": sketch(new, IN_CUT_TEXT, hashed)} if isinstance(new, str) else None


def applied(change: Any, old: Any, sources: Sequence[str], hashed: Hash) -> Any:
    match change:
        case True:
            return old
        case {"fields": fields}:
            before = old if isinstance(old, dict) else {}
            return {name: applied(each, before.get(name), sources, hashed) for name, each in fields.items()}
        case {"items": steps}:
            items = [*(old if isinstance(old, list) else ()), *[None] * len(steps)]
            return [
                items[each] if type(each) is int else applied(each, items[at], sources, hashed)
                for at, each in enumerate(steps)
            ]
        case {"text": steps}:
            return restore(steps, sources, hashed)
    return None


def _find(length: int, wanted: int, sources: Sequence[str], hashed: Hash) -> str | None:
    for source in sources:
        if len(source) == length and hashed(source) & _MASK == wanted:
            return source
    for source in sources:
        is_short = len(source) <= _SEARCHED_THROUGHOUT
        for start in range(len(source) - length + 1) if is_short else map(re.Match.start, _WORD_START.finditer(source)):
            if hashed(stretch := source[start : start + length]) & _MASK == wanted:
                return stretch
    return None
