"""Finds the days that a text speaks of: "yesterday", "지난달", "3 May 2024"."""

import calendar
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from turnkeeper.text import english, korean
from turnkeeper.text.patterns import pattern

_COUNTS = {"a": 1, "an": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "한": 1, "두": 2, "세": 3, "네": 4}
_COUNTS |= english.NUMBERS | korean.NUMBERS
_DAYS_IN = {"hour": 1 / 24, "day": 1, "week": 7, "month": 31, "year": 366}
_BARE_DAY = r"(\d\d?)(?:st|nd|rd|th|일)?"
_DAYS = english.DAYS | korean.DAYS
_WEEKDAYS = {name: number for names in (english.WEEKDAYS, korean.WEEKDAYS) for number, name in enumerate(names)}
_NAMED_DAY = rf"(?i)(?<![\w])(?:{'|'.join(_DAYS)})(?![a-z])"
_WEEKDAY = rf"(?i)(?P<which>\blast |\bnext |\bthis |지난 ?주 ?|다음 ?주 ?|이번 ?주 ?)(?P<day>{'|'.join(_WEEKDAYS)})"
_ANY_WEEKDAY = rf"(?:{'|'.join(_WEEKDAYS)})(?![a-z])"
_PERIODS = {phrase.replace(" ", ""): period for phrase, period in (english.PERIODS | korean.PERIODS).items()}
_PERIOD = rf"(?<!\w)(?<!the )(?:{'|'.join(english.PERIODS | korean.PERIODS).replace(' ', ' ?')})(?![a-z])"
# A date with no year, such as "in May", is tried in the current year and in this many before it.
_YEARS = 12


class Span(NamedTuple):
    """A range of days as ordinals, with both ends included."""

    first: int
    last: int


class _Written(NamedTuple):
    """A date in a text. A part that it leaves out is 0."""

    start: int
    end: int
    year: int
    month: int
    day: int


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


def recent(text: str, today: date) -> list[Span]:
    """Periods that end today, such as "the past 3 days". `text` is in lower case."""
    spans = []
    for found in (each for form in (english.RECENT, korean.RECENT) for each in pattern(form).finditer(text)):
        parts = _groups(found)
        unit = korean.UNITS.get(parts.get("unit", "일"), parts.get("unit", ""))
        days = math.ceil(_count(parts.get("count", "1")) * _DAYS_IN[unit])
        spans.append(Span(today.toordinal() - days, today.toordinal()))
    return spans


def latest_weekdays(text: str, today: date) -> list[Span]:
    """For a text about the past: the day meant by each bare weekday, as in "on Monday". `text` is in lower case."""
    names = pattern(_ANY_WEEKDAY).findall(pattern(_WEEKDAY).sub(" ", text))
    days = (today.toordinal() - ((today.weekday() - _WEEKDAYS[name]) % 7 or 7) for name in names)
    return [Span(day, day) for day in days]


def before(spans: list[Span], today: date) -> list[Span]:
    """All the days before the latest of these that has begun."""
    first = max((span.first for span in spans if span.first <= today.toordinal()), default=today.toordinal() + 1)
    return [Span(first - 366 * _YEARS, first - 1)]


def absolute(text: str, today: date) -> list[Span]:
    """Dates, and ranges such as "between March 10 and 20". `text` is in lower case."""
    spans, dates = [], _calendar_dates(text)
    while dates:
        first, last = _range(text, dates)
        year_given = first.year or (last.year if last else 0)
        for year in [year_given] if year_given else range(today.year - _YEARS, today.year + 1):
            with suppress(ValueError):  # There is no such day.
                start = _span(year, first.month, first.day)
                if last is None:
                    # "Since March" means the latest March.
                    if year_given or 0 <= today.toordinal() - start.first < 366:
                        spans.append(Span(start.first, today.toordinal()))
                elif (last.month, last.day) >= (first.month, first.day) or (first.year and last.year):
                    spans.append(Span(start.first, _span(last.year or year, last.month, last.day).last))
                else:
                    # It runs over a new year.
                    year -= not first.year and bool(last.year)
                    spans.append(
                        Span(_span(year, first.month, first.day).first, _span(year + 1, last.month, last.day).last)
                    )
    return spans


def without_dates(text: str) -> str:
    for form in (
        english.RECENT,
        korean.RECENT,
        english.COUNTED_DAYS,
        korean.COUNTED_DAYS + "에?",
        english.COUNTED_MONTHS,
        korean.COUNTED_MONTHS + "에?",
        _WEEKDAY,
        _ANY_WEEKDAY + "에?",
        korean.CALENDAR,
        english.CALENDAR,
        r"\b\d\d?(?:st|nd|rd|th|일)?(?![a-z\d])",
    ):
        text = pattern(form).sub(" ", text)
    return without_relative(text)


def without_relative(text: str) -> str:
    return pattern(_PERIOD).sub(" ", pattern(_NAMED_DAY).sub(" ", text))


def offsets(text: str, today: date) -> Iterator[tuple[str, int]]:
    """Each phrase that means one day, and how many days from `today` that is."""
    for found in pattern(_NAMED_DAY).finditer(text):
        yield found[0], _DAYS[found[0].lower()]
    for counted in (english.COUNTED_DAYS, korean.COUNTED_DAYS):
        for found in pattern(f"(?i){counted}").finditer(text):
            parts = {name: value.lower() for name, value in _groups(found).items()}
            days = _count(parts["count"]) * (7 if parts["unit"] in ("week", "주") else 1)
            yield found[0], -days if "back" in parts else days
    for found in pattern(_WEEKDAY).finditer(text):
        ahead = _WEEKDAYS[found["day"].lower()] - today.weekday()
        # English counts from the day, and Korean from the week, which starts on Monday.
        by_word = {"last": -(-ahead % 7 or 7), "this": ahead % 7, "next": ahead % 7 or 7}
        by_word |= {"지난주": ahead - 7, "이번주": ahead, "다음주": ahead + 7}
        yield found[0], by_word[found["which"].lower().replace(" ", "")]


def _groups(found: re.Match[str]) -> dict[str, str]:
    """A pattern that has a part in several places numbers its groups, as in `unit` and `unit2`."""
    return {name.rstrip("23"): value for name, value in found.groupdict().items() if value}


def _calendar_dates(text: str) -> list[_Written]:
    dates, taken = [], set[int]()
    for found in (each for form in (korean.CALENDAR, english.CALENDAR) for each in pattern(form).finditer(text)):
        if found.start() not in taken:
            taken.update(range(*found.span()))
            parts = _groups(found)
            month = parts.get("month", "0")
            number = int(month) if month.isdecimal() else english.MONTHS.index(month) + 1
            dates.append(_Written(*found.span(), int(parts.get("year", 0)), number, int(parts.get("day", 0))))
    return sorted(dates)


def _range(text: str, dates: list[_Written]) -> tuple[_Written, _Written | None]:
    """Takes the next date or two off the list, and gives the ends of what they mean. None is today."""
    first = dates.pop(0)
    before = text[max(first.start - 24, 0) : first.start]
    joins = f"(?:{english.RANGE_JOINS}|{korean.RANGE_JOINS})"
    joiner = pattern(f"{joins}| and (?:the )?" if pattern(english.RANGE_OPENS).search(before) else joins)
    if joined := joiner.match(text, first.end):
        if dates and dates[0].start == joined.end():
            return first, dates.pop(0)
        if first.day and (day := pattern(rf"{_BARE_DAY}(?![a-z\d:])(?:,? (\d{{4}}))?").match(text, joined.end())):
            return first, first._replace(day=int(day[1]), year=int(day[2] or first.year))
    # "From 10 to 20 March"
    if first.day and (day := pattern(rf"\b{_BARE_DAY}(?:{joins}| and )$").search(before)):
        return first._replace(day=int(day[1])), first
    open_ended = pattern(english.SINCE).search(before) or pattern(korean.SINCE).match(text, first.end)
    return first, None if open_ended else first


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
