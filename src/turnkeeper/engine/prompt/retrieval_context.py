"""The turn that memories and excerpts are chosen for."""

from collections.abc import Sequence
from datetime import date, tzinfo
from typing import TYPE_CHECKING, NamedTuple

from turnkeeper.context.entries import Entry
from turnkeeper.domain.inputs import from_micros
from turnkeeper.engine.core.events import is_undated
from turnkeeper.store.log import EventRow
from turnkeeper.store.transaction import Tx

if TYPE_CHECKING:
    from turnkeeper.recall.vectors import Embedded


class RetrievalContext(NamedTuple):
    """The turn that knowledge is gathered for."""

    question: str
    conversation: int
    current_ids: frozenset[str]
    history: Sequence[Entry]
    boundary: int
    memory_cutoff: int
    """Memories made after this position wait for the next turn, unless they are corrections."""
    now: int
    recall_scope: int
    scopes: Sequence[int]
    shared: Sequence[Tx]
    """Transactions on the project's and the org's shared memories, if the user may read them."""
    zone: tzinfo
    embedded: Embedded | None

    def day(self, moment: int) -> str:
        return "undated" if is_undated(moment) else from_micros(moment).astimezone(self.zone).date().isoformat()

    def day_of(self, message: EventRow) -> str:
        return self.day(message.said_at if message.imported else message.at)

    def today(self) -> date:
        return from_micros(self.now).astimezone(self.zone).date()
