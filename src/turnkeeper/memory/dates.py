"""Resolves "yesterday" and "내일" against the day on which they were said."""

import re
from collections.abc import Iterator, Mapping
from datetime import date, timedelta

from turnkeeper.domain.languages import english, korean, pattern

_COUNTS = {"a": 1, "an": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
_DAYS = english.DAYS | korean.DAYS
_WEEKDAYS = {name: number for names in (english.WEEKDAYS, korean.WEEKDAYS) for number, name in enumerate(names)}
_NAMED_DAY = rf"(?i)(?<![\w])(?:{'|'.join(_DAYS)})(?![a-z])"
_WEEKDAY = rf"(?i)(?P<which>\blast |\bnext |\bthis |지난 ?주 ?|다음 ?주 ?|이번 ?주 ?)(?P<day>{'|'.join(_WEEKDAYS)})"


def resolve(text: str, today: date) -> dict[str, str]:
    """Each relative date in `text`, as written, with its ISO date."""
    return {phrase: (today + timedelta(days)).isoformat() for phrase, days in _offsets(text, today)}


def annotated(text: str, dates: Mapping[str, str]) -> str:
    """`text`, followed by the dates that it or its evidence means."""
    missing = [f"{phrase}: {day}" for phrase, day in dates.items() if day not in text]
    return f"{text} ({'; '.join(missing)})" if missing else text


def as_spoken(claim: str, dates: Mapping[str, str]) -> str:
    """A claim may spell out a date that its evidence gives in relative words."""
    for phrase, day in dates.items():
        claim = re.sub(rf"(?:on )?{day}(?:에)?", phrase, claim)
    return claim


def _offsets(text: str, today: date) -> Iterator[tuple[str, int]]:
    for found in pattern(_NAMED_DAY).finditer(text):
        yield found[0], _DAYS[found[0].lower()]
    for counted in (english.COUNTED_DAYS, korean.COUNTED_DAYS):
        for found in pattern(f"(?i){counted}").finditer(text):
            parts = {name.rstrip("2"): value.lower() for name, value in found.groupdict().items() if value}
            days = (_COUNTS.get(parts["count"]) or int(parts["count"])) * (7 if parts["unit"] in ("week", "주") else 1)
            yield found[0], -days if "back" in parts else days
    for found in pattern(_WEEKDAY).finditer(text):
        ahead = _WEEKDAYS[found["day"].lower()] - today.weekday()
        # English counts from the day, and Korean from the week, which starts on Monday.
        by_word = {"last": -(-ahead % 7 or 7), "this": ahead % 7, "next": ahead % 7 or 7}
        by_word |= {"지난주": ahead - 7, "이번주": ahead, "다음주": ahead + 7}
        yield found[0], by_word[found["which"].lower().replace(" ", "")]
