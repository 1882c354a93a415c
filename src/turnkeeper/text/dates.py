"""Finds the days that a text speaks of: "yesterday", "지난달", "3 May 2024"."""

import calendar
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from turnkeeper.text import english, korean
from turnkeeper.text.patterns import pattern

_COUNTS = {"a": 1, "an": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "한": 1, "두": 2, "세": 3, "네": 4}
_DAYS = english.DAYS | korean.DAYS
_WEEKDAYS = {name: number for names in (english.WEEKDAYS, korean.WEEKDAYS) for number, name in enumerate(names)}
_NAMED_DAY = rf"(?i)(?<![\w])(?:{'|'.join(_DAYS)})(?![a-z])"
_WEEKDAY = rf"(?i)(?P<which>\blast |\bnext |\bthis |지난 ?주 ?|다음 ?주 ?|이번 ?주 ?)(?P<day>{'|'.join(_WEEKDAYS)})"
_PERIODS = {phrase.replace(" ", ""): period for phrase, period in (english.PERIODS | korean.PERIODS).items()}
_PERIOD = rf"(?<!\w)(?<!the )(?:{'|'.join(english.PERIODS | korean.PERIODS).replace(' ', ' ?')})(?![a-z])"
# A date with no year, such as "in May", is tried in the current year and in this many before it.
_YEARS = 12


class Span(NamedTuple):
    """A range of days as ordinals, with both ends included."""

    first: int
    last: int


def relative(text: str, today: date) -> list[Span]:
    """`text` is in lower case."""
    day = today.toordinal()
    spans = [Span(day + days, day + days) for _, days in offsets(text, today)]
    periods = [_PERIODS[found[0].replace(" ", "")] for found in pattern(_PERIOD).finditer(text)]
    for counted in (english.COUNTED_MONTHS, korean.COUNTED_MONTHS):
        periods += [("month", -_count(found["count"])) for found in pattern(counted).finditer(text)]
    for unit, step in periods:
        with suppress(ValueError):  # It lies outside the calendar.
            spans.append(_period(today, unit, step))
    return spans


def absolute(text: str, today: date) -> list[Span]:
    """`text` is in lower case."""
    spans, taken = [], set[int]()
    for form in (korean.CALENDAR, english.CALENDAR):
        for found in pattern(form).finditer(text):
            if found.start() in taken:
                continue
            taken.update(range(*found.span()))
            parts = {name.rstrip("23"): value for name, value in found.groupdict().items() if value}
            month = parts.get("month", "0")
            number = int(month) if month.isdecimal() else english.MONTHS.index(month) + 1
            for year in [int(parts["year"])] if "year" in parts else range(today.year - _YEARS, today.year + 1):
                with suppress(ValueError):  # There is no such day.
                    spans.append(_span(year, number, int(parts.get("day", 0))))
    return spans


def without_relative(text: str) -> str:
    return pattern(_PERIOD).sub(" ", pattern(_NAMED_DAY).sub(" ", text))


def offsets(text: str, today: date) -> Iterator[tuple[str, int]]:
    """Each phrase that means one day, and how many days from `today` that is."""
    for found in pattern(_NAMED_DAY).finditer(text):
        yield found[0], _DAYS[found[0].lower()]
    for counted in (english.COUNTED_DAYS, korean.COUNTED_DAYS):
        for found in pattern(f"(?i){counted}").finditer(text):
            parts = {name.rstrip("2"): value.lower() for name, value in found.groupdict().items() if value}
            days = _count(parts["count"]) * (7 if parts["unit"] in ("week", "주") else 1)
            yield found[0], -days if "back" in parts else days
    for found in pattern(_WEEKDAY).finditer(text):
        ahead = _WEEKDAYS[found["day"].lower()] - today.weekday()
        # English counts from the day, and Korean from the week, which starts on Monday.
        by_word = {"last": -(-ahead % 7 or 7), "this": ahead % 7, "next": ahead % 7 or 7}
        by_word |= {"지난주": ahead - 7, "이번주": ahead, "다음주": ahead + 7}
        yield found[0], by_word[found["which"].lower().replace(" ", "")]


def _count(word: str) -> int:
    return _COUNTS.get(word) or int(word)


def _period(today: date, unit: str, step: int) -> Span:
    if unit == "year":
        return _span(today.year + step, 0, 0)
    if unit == "month":
        year, month = divmod(today.year * 12 + today.month - 1 + step, 12)
        return _span(year, month + 1, 0)
    monday = today.toordinal() - today.weekday() + 7 * step
    return Span(monday + 5 * (unit == "weekend"), monday + 6)


def _span(year: int, month: int, day: int) -> Span:
    last = date(year, month or 12, day or calendar.monthrange(year, month or 12)[1])
    return Span(date(year, month or 1, day or 1).toordinal(), last.toordinal())
