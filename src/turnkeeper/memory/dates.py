"""Resolves "yesterday" and "내일" against the day on which they were said."""

import re
from collections.abc import Mapping
from datetime import date, timedelta

from turnkeeper.text.dates import offsets


def resolve(text: str, today: date) -> dict[str, str]:
    """Each relative date in `text`, as written, with its ISO date."""
    return {phrase: (today + timedelta(days)).isoformat() for phrase, days in offsets(text, today)}


def annotated(text: str, dates: Mapping[str, str]) -> str:
    """`text`, followed by the dates that it or its evidence means."""
    missing = [f"{phrase}: {day}" for phrase, day in dates.items() if day not in text]
    return f"{text} ({'; '.join(missing)})" if missing else text


def with_days(text: str, **days: object) -> str:
    """`text`, followed by those of these days that it does not give."""
    return text + "".join(f" ({name} {day})" for name, day in days.items() if day and str(day) not in text)


def as_spoken(claim: str, dates: Mapping[str, str]) -> str:
    """A claim may spell out a date that its evidence gives in relative words."""
    for phrase, day in dates.items():
        claim = re.sub(rf"(?:on )?{day}(?:에)?", phrase, claim)
    return claim
