"""Limits a search to some days, or to the memories of one category or with some metadata."""

from datetime import date, datetime
from typing import NamedTuple

from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.inputs import optional_id
from turnkeeper.domain.memory import Claim
from turnkeeper.domain.metadata import Metadata, check_metadata, has_pairs
from turnkeeper.text.dates import Span

# The index has imports with no date on the day before this one, and they lie in no range.
_EARLIEST = date(1970, 1, 2)


class Filters(NamedTuple):
    days: Span | None = None
    category: str | None = None
    metadata: Metadata | None = None

    @property
    def only_memories(self) -> bool:
        return bool(self.category or self.metadata)

    def admit(self, day: date | None, claim: Claim) -> bool:
        if self.category and self.category.casefold() != claim.category.casefold():
            return False
        if self.metadata and not has_pairs(claim.metadata, self.metadata):
            return False
        return self.days is None or (day is not None and self.days.first <= day.toordinal() <= self.days.last)


def check_filters(
    since: date | str | None, until: date | str | None, category: str | None, metadata: Metadata | None = None
) -> Filters:
    first, last = _day(since, "since", _EARLIEST), _day(until, "until", date.max)
    if since is not None and first > last:
        raise InvalidInput(f"since ({first}) is later than until ({last}).")
    days = None if since is None and until is None else Span(first.toordinal(), last.toordinal())
    return Filters(days, optional_id(category, "category"), check_metadata(metadata) or None)


def _day(given: date | str | None, name: str, default: date) -> date:
    if isinstance(given, datetime):
        raise InvalidInput(f"{name} is a day in the user's time zone, not a moment. Pass a date.")
    try:
        return default if given is None else given if isinstance(given, date) else date.fromisoformat(given)
    except TypeError, ValueError:
        raise InvalidInput(f"{name} must be a date such as 2026-03-01.") from None
