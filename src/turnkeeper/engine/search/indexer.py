"""Writes the search index. New messages are searched straight from the log until they fill a segment."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from datetime import date
from typing import TYPE_CHECKING

from turnkeeper.domain import pacing
from turnkeeper.domain.messages import text_of
from turnkeeper.engine.core.events import day_of, is_undated
from turnkeeper.engine.search.runtime import SearchRuntime
from turnkeeper.recall import documents, tiers
from turnkeeper.store import jobs, log, search
from turnkeeper.store.database import Mode
from turnkeeper.store.log import EventRow
from turnkeeper.store.owners import Identity
from turnkeeper.store.transaction import Tx

if TYPE_CHECKING:
    from turnkeeper.recall.postings import Postings

JOB = "index"
# In bytes: how much new text makes a segment, and the most that is indexed outside a job. The second is also the most
# unindexed text that a search reads from the log.
_SEGMENT, MOST_AT_ONCE = 12_000, 400_000
_BATCH = 2048
# In bytes. A few huge messages make a huge segment, which would take long to write again at every merge.
_MOST_MERGED = 2_000_000
_LONG_AGO = date(1970, 1, 1)


def queue_if_behind(runtime: SearchRuntime, tx: Tx) -> None:
    if runtime.recall and is_behind(tx):
        jobs.queue(tx, JOB)


def catch_up(runtime: SearchRuntime, committed: Tx) -> None:
    """After a write, make a segment if it filled one. More than that is a job's work."""
    if runtime.recall and _SEGMENT <= committed.owner.unindexed_bytes <= MOST_AT_ONCE:
        index_batch(runtime, committed.identity)


def index_batch(runtime: SearchRuntime, identity: Identity, finish: Callable[[Tx, bool], None] | None = None) -> bool:
    """Index the next batch, and return whether more is left. `finish` gets that answer inside the write transaction."""
    with runtime.db.read(identity) as before:
        messages = _next_batch(before)
        merged = _to_merge(before, len(messages))
    segment = _segment(merged, postings_of(before, messages))
    with runtime.db.write(identity, Mode.WRITE, since=before) as tx:
        # Skip the write if another worker did this batch meanwhile, or some of it was erased.
        if (tx.owner.index_cursor, tx.owner.index_version) == (before.owner.index_cursor, before.owner.index_version):
            _put(tx, segment, messages)
        more = bool(log.searchable(tx, tx.owner.index_cursor, 1))
        tx.owner.unindexed_bytes = max(tx.owner.unindexed_bytes, 1) if more else 0
        if finish:
            finish(tx, more)
    return more


def is_behind(tx: Tx) -> bool:
    """Whether a search must leave out the messages that are in no segment yet."""
    return tx.owner.unindexed_bytes > MOST_AT_ONCE


def start_over(runtime: SearchRuntime, tx: Tx, space: int | None) -> None:
    search.clear(tx, space)
    tx.owner.index_cursor, tx.owner.unindexed_bytes = 0, log.total_cost_to_index(tx)
    queue_if_behind(runtime, tx)
    if runtime.recall and _SEGMENT <= tx.owner.unindexed_bytes <= MOST_AT_ONCE:
        messages = log.searchable(tx, 0, tiers.MOST_DOCUMENTS)
        _put(tx, _segment([], postings_of(tx, messages)), messages)


def remove(tx: Tx, positions: Sequence[int]) -> None:
    """Leave no trace of these messages in the segments."""
    from turnkeeper.recall.postings import Postings

    ends = [end for end, _ in search.sizes(tx)]
    for end in {ends[at] for position in positions if (at := bisect_left(ends, position)) < len(ends)}:
        rest = Postings.unpacked(search.segments(tx, end, end)[0][1]).without(positions)
        search.put_segment(tx, end, end, rest.size, rest.packed())
    search.invalidate_caches(tx)


def postings_of(tx: Tx, messages: Sequence[EventRow]) -> Postings:
    from turnkeeper.recall.postings import Postings

    found = []
    for message in messages:
        pacing.give_way()
        body = tx.decode(message.body)
        day = _LONG_AGO if is_undated(message.said_at) else day_of(message)
        origin = documents.Origin(
            message.position, message.conversation or 0, message.parent or 0, message.recall_scope or 0
        )
        found.append(
            documents.read(
                tx.redactor.for_memory(tx, text_of(body), message.conversation),
                origin,
                day,
                body["role"],
                body.get("name"),
            )
        )
    return Postings.of(found)


def _next_batch(tx: Tx) -> list[EventRow]:
    messages: list[EventRow] = []
    size = 0
    while size < 2 * MOST_AT_ONCE and len(messages) < _BATCH:
        if not (page := log.searchable(tx, messages[-1].position if messages else tx.owner.index_cursor, 16)):
            break
        messages += page
        size += sum(len(message.body) for message in page)
    return messages


def _to_merge(tx: Tx, new: int) -> list[tuple[int, bytes]]:
    """The stored segments that a new one of this many messages takes in."""
    stored = search.sizes(tx)
    taken = tiers.mergeable([*(size for _, size in stored), new]) - 1
    found = search.segments(tx, stored[-taken][0]) if new and taken else []
    while sum(len(content) for _, content in found) > _MOST_MERGED:
        del found[0]
    return found


def _segment(merged: Sequence[tuple[int, bytes]], new: Postings) -> tuple[int, int, int, bytes] | None:
    """The arguments of `put_segment`."""
    if not new.size:
        return None
    last, whole = int(new.positions[-1]), new.joined([*(new.unpacked(content) for _, content in merged), new])
    return merged[0][0] if merged else last, last, whole.size, whole.packed()


def _put(tx: Tx, segment: tuple[int, int, int, bytes] | None, messages: Sequence[EventRow]) -> None:
    if segment:
        search.put_segment(tx, *segment)
        tx.owner.index_cursor = messages[-1].position
        tx.owner.unindexed_bytes -= sum(log.cost_to_index(message.body) for message in messages)
