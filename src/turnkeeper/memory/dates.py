"""Resolves "yesterday" and "내일" against the day on which they were said."""

import re
from collections.abc import Mapping
from datetime import date, timedelta

from turnkeeper.text.dates import offsets


def resolve(text: str, today: date) -> dict[str, str]:
    """Each relative date in `text`, as written, with its ISO date."""
    return {phrase: (today + timedelta(days)).isoformat() for phrase, days in offsets(text, today)}


def annotated(text: str, dates: Mapping[str, str]) -> str:
    """`text`, followed by each resolved date that it does not already contain, as in "(tomorrow: 2026-03-02)"."""
    missing = [f"{phrase}: {day}" for phrase, day in dates.items() if day not in text]
    return f"{text} ({'; '.join(missing)})" if missing else text


def with_days(text: str, **days: object) -> str:
    """`text`, followed by each of these days that it does not already contain, as in "(until 2026-03-02)"."""
    return text + "".join(f" ({name} {day})" for name, day in days.items() if day and str(day) not in text)


def as_spoken(claim: str, dates: Mapping[str, str]) -> str:
    """The claim with its ISO dates turned back into the source's relative words, so that the two can be compared."""
    for phrase, day in dates.items():
        claim = re.sub(rf"(?:on )?{day}(?:에)?", phrase, claim)
    return claim
