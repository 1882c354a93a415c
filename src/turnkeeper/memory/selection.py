"""The filters of a list of memories."""

from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from turnkeeper.domain import inputs
from turnkeeper.domain.errors import LimitExceeded
from turnkeeper.domain.memory import Claim, Status
from turnkeeper.domain.metadata import Metadata, check_metadata, has_pairs
from turnkeeper.memory import dates
from turnkeeper.text.terms import fold

_LONGEST_SEARCH = 1000


class Order(StrEnum):
    OLDEST = "oldest"
    NEWEST = "newest"


class Selection(NamedTuple):
    statuses: frozenset[Status]
    as_of: int | None
    words: frozenset[str]
    category: str
    metadata: Metadata | None
    newest_first: bool

    def admits(self, claim: Claim) -> bool:
        """Whether the claim has the words, the category and the metadata."""
        if self.category and self.category != claim.category.casefold():
            return False
        if self.metadata and not has_pairs(claim.metadata, self.metadata):
            return False
        content = fold(dates.annotated(claim.content, claim.dates)) if self.words else ""
        return all(word in content for word in self.words)


def check_selection(
    status: str | None,
    as_of: datetime | str | None,
    search: str | None,
    category: str | None,
    metadata: Metadata | None,
    order: str,
) -> Selection:
    text = "" if search is None else inputs.check_text(search, "search")
    if len(text) > _LONGEST_SEARCH:
        raise LimitExceeded(f"A search may have {_LONGEST_SEARCH:,} characters.")
    return Selection(
        frozenset(Status if status is None else [inputs.check_choice(status, Status, "status")]),
        None if as_of is None else inputs.to_micros(inputs.check_moment(as_of, "as_of")),
        frozenset(fold(text).split()),
        (inputs.optional_id(category, "category") or "").casefold(),
        check_metadata(metadata),
        inputs.check_choice(order, Order, "order") is Order.NEWEST,
    )
