"""Lists, searches and counts memories.

Content may be encrypted, so the database filters only by status and position, and the rest is decided here. A page
begins after a log position. No version ever moves, so a change between two pages cannot shift the others.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from turnkeeper.domain.errors import NotFound
from turnkeeper.domain.memory import Claim, Memory, MemoryCounts, Status
from turnkeeper.domain.records import Kind
from turnkeeper.engine.memory import read
from turnkeeper.memory import eligibility
from turnkeeper.memory.selection import Selection
from turnkeeper.store import log, memories
from turnkeeper.store.transaction import Tx

_STORED_AS = {
    Status.EXPIRED: (Status.ACTIVE.value, Status.UNCERTAIN.value),
    Status.ENDED: (Status.ACTIVE.value,),
    Status.RETRACTED: (Status.RETRACTED.value, memories.WITHDRAWN),
}
# Rows in one query. The first batch fills a usual page, and later ones grow for a search that matches little.
_FIRST_BATCH, _LARGEST_BATCH = 128, 1024


def page(owners: Sequence[Tx], selection: Selection, after: str | None, limit: int | None) -> list[Memory]:
    """The memories of one owner after another's. Only those that are returned are described."""
    first, start = _place_of(owners, after)
    found: list[Memory] = []
    for tx in owners[first:]:
        positions = list(islice(_positions(tx, selection, start), None if limit is None else limit - len(found)))
        described = read.described(tx, memories.at_positions(tx, positions))
        found += reversed(described) if selection.newest_first else described
        start = None
    return found


def counts(owners: Sequence[Tx]) -> MemoryCounts:
    statuses, categories = dict.fromkeys(map(str, Status), 0), Counter[str]()
    for tx in owners:
        for _, status, claim in _scan(tx, set(Status), None, newest_first=False):
            statuses[status] += 1
            if status is Status.ACTIVE and claim.category:
                categories[claim.category.casefold()] += 1
    return MemoryCounts(statuses, dict(sorted(categories.items())))


def active_claims(owners: Sequence[Tx]) -> Iterator[Claim]:
    return (claim for tx in owners for *_, claim in _scan(tx, [Status.ACTIVE], None, newest_first=False))


def _place_of(owners: Sequence[Tx], after: str | None) -> tuple[int, int | None]:
    """Which owner has that memory, and at which position. A forgotten memory's empty event still marks its place."""
    if after is None:
        return 0, None
    for index, tx in enumerate(owners):
        if (event := log.with_ids(tx, [after]).get(after)) and event.kind == Kind.MEMORY:
            return index, event.position
    raise NotFound("The list has no item with the id in `after`. Start again from its beginning.")


def _positions(tx: Tx, selection: Selection, after: int | None) -> Iterator[int]:
    if selection.as_of is None:
        rows = _scan(tx, selection.statuses, after, newest_first=selection.newest_first)
        return (position for position, _, claim in rows if selection.admits(claim))
    held = [version.position for version in read.as_of(tx, selection.as_of) if selection.admits(version.claim)]
    if selection.newest_first:
        return (position for position in reversed(held) if after is None or position < after)
    return (position for position in held if after is None or position > after)


def _scan(
    tx: Tx, wanted: Collection[Status], after: int | None, *, newest_first: bool
) -> Iterator[tuple[int, Status, Claim]]:
    stored = sorted({name for status in wanted for name in _STORED_AS.get(status, [status.value])})
    size = _FIRST_BATCH
    while True:
        rows = memories.claims_after(tx, stored, after, size, newest_first=newest_first)
        for position, stored_status, claim in rows:
            if (status := eligibility.status_at(stored_status, claim, tx.now)) in wanted:
                yield position, status, claim
        if len(rows) < size:
            return
        after, size = rows[-1][0], min(4 * size, _LARGEST_BATCH)
