"""Appends to and queries each owner's event log. An event's `position` is its place in that log, from 1."""

import os
from collections.abc import Iterator, Sequence

import msgspec

from turnkeeper.domain import pacing
from turnkeeper.store.database import Row
from turnkeeper.store.transaction import Tx

_FIELDS = "position id conversation turn kind role realm parent cancelled imported at zone said body"
COLUMNS = ", ".join(f"e.{field}" for field in _FIELDS.split())
# Unlike EXISTS, this is never rewritten as a join, so it stays one lookup for each event.
IS_LIVE = "((SELECT 1 FROM tk_branches b WHERE b.owner = e.owner AND b.position = e.position LIMIT 1) IS NOT NULL)"
_MOST_TEXT, _PER_MESSAGE = 200_000, 100
_FEEDS_RECALL = "e.realm IS NOT NULL AND e.role IN ('user', 'assistant')"
_FROM_THE_USER = f"e.role = 'user' AND e.realm IS NOT NULL AND {IS_LIVE}"
_READABLE = (
    "e.position >= ? AND (e.imported = 0 OR e.position <= ?) AND e.role IN ('user', 'assistant', 'tool') "
    f"AND e.realm IS NOT NULL AND {IS_LIVE}"
)
_UNREAD = (
    f"{_READABLE} AND e.position > "
    "(SELECT c.model_cursor FROM tk_conversations c WHERE c.owner = e.owner AND c.number = e.conversation)"
)
# An event's id is a prefix followed by its position. The prefix is the same for one user in one process, so that plans
# compress well. It differs between users and between processes, so that ids are not reused after a database is restored
# from a backup.
_SALT = os.urandom(8)


class EventRow(msgspec.Struct, frozen=True):
    position: int
    id: str
    conversation: int | None
    turn: str | None
    kind: str
    role: str | None
    recall_scope: int | None
    parent: int | None
    cancelled: int
    imported: int
    at: int
    zone: int
    said_at: int
    body: bytes


def new_event(
    tx: Tx,
    kind: str,
    data: object,
    *,
    conversation: int | None = None,
    turn: str | None = None,
    identity: str | None = None,
    role: str | None = None,
    recall_scope: int | None = None,
    parent: int | None = None,
    cancelled: bool = False,
    imported: bool = False,
    at: int | None = None,
    zone: int = 0,
    undated: bool = False,
) -> EventRow:
    """Build the owner's next event, to be stored with `add`.

    `said_at` orders what was said. For a live event it always increases, even if the clock goes back. An event with its
    own `at` is ordered by that, and an undated import comes before everything that has a date.
    """
    position = tx.next_position()
    if undated:
        at, said_at = tx.now, position
    elif at is None:
        at, said_at = tx.now, max(tx.now, tx.owner.last_said_at + 1)
        tx.owner.last_said_at = said_at
    else:
        said_at = min(at, max(tx.now, tx.owner.last_said_at))
    identity = (
        identity or f"{'msg' if role else 'mem' if kind == 'memory' else 'evt'}_{tx.keyed_hash(_SALT):012x}{position:x}"
    )
    body = tx.encode(data)
    feeds_recall = recall_scope is not None and role in ("user", "assistant")
    tx.owner.unindexed_bytes += feeds_recall * cost_to_index(body)
    tx.wrote_text |= feeds_recall or kind == "memory"
    flags = int(cancelled), int(imported)
    return EventRow(
        position, identity, conversation, turn, kind, role, recall_scope, parent, *flags, at, zone, said_at, body
    )


def cost_to_index(body: bytes) -> int:
    """Roughly how many bytes of text there are to index. It is capped, since a huge body is mostly an attachment."""
    return min(len(body), _MOST_TEXT) + _PER_MESSAGE


def total_cost_to_index(tx: Tx) -> int:
    cost = f"CASE WHEN length(e.body) < {_MOST_TEXT} THEN length(e.body) ELSE {_MOST_TEXT} END + {_PER_MESSAGE}"
    return int(tx.read(f"SELECT coalesce(sum({cost}), 0) FROM tk_events e WHERE e.owner = ? AND {_FEEDS_RECALL}")[0][0])


def add(tx: Tx, *events: EventRow) -> None:
    tx.insert("tk_events", map(msgspec.structs.astuple, events))


def _select(tx: Tx, condition: str, *parameters: object) -> list[EventRow]:
    rows = tx.read(f"SELECT {COLUMNS} FROM tk_events e WHERE e.owner = ? AND {condition}", *parameters)
    return [EventRow(*row) for row in rows]


def with_ids(tx: Tx, identities: Sequence[str], *, live: bool = False) -> dict[str, EventRow]:
    """With `live`, only messages that some conversation's live branch holds."""
    rows = _select(tx, f"e.id IN [?] AND {IS_LIVE if live else 'TRUE'}", list(identities)) if identities else []
    return {row.id: row for row in rows}


def at_positions(tx: Tx, positions: Sequence[int], *, live: bool = False) -> list[EventRow]:
    condition = f"e.position {{among}} AND {IS_LIVE if live else 'TRUE'}"
    # Sorted in Python: with ORDER BY, PostgreSQL 15 would walk the whole index rather than look up each position.
    return sorted(_select(tx, condition, list(positions)) if positions else [], key=lambda event: event.position)


def of_conversation(tx: Tx, conversation: int, after: int, limit: int) -> list[EventRow]:
    return _select(tx, "e.conversation = ? AND e.position > ? ORDER BY e.position LIMIT ?", conversation, after, limit)


def searchable(tx: Tx, after: int, limit: int, upto: int = 2**62) -> list[EventRow]:
    """What the user and the assistant said in conversations that feed recall, on any branch, oldest first."""
    return _select(
        tx, f"e.position > ? AND e.position <= ? AND {_FEEDS_RECALL} ORDER BY e.position LIMIT ?", after, upto, limit
    )


def embeddable(tx: Tx, after: int, limit: int) -> list[EventRow]:
    return _select(
        tx, f"e.position > ? AND ({_FEEDS_RECALL} OR e.kind = 'memory') ORDER BY e.position LIMIT ?", after, limit
    )


def from_the_user(tx: Tx, after: int, limit: int) -> list[EventRow]:
    return _select(tx, f"e.position > ? AND {_FROM_THE_USER} ORDER BY e.position LIMIT ?", after, limit)


def count_from_the_user(tx: Tx, after: int, most: int) -> int:
    sql = f"SELECT 1 FROM tk_events e WHERE e.owner = ? AND e.position > ? AND {_FROM_THE_USER} LIMIT ?"
    return len(tx.read(sql, after, most))


def newest_unread(tx: Tx, last: int, recall_scope: int, limit: int) -> list[EventRow]:
    """What the user said, up to a position, that the memory model has yet to read."""
    condition = f"{_UNREAD} AND e.position <= ? AND e.realm = ? AND e.role = 'user' ORDER BY e.position DESC LIMIT ?"
    return _select(tx, condition, tx.owner.first_unread, 0, last, recall_scope, limit)


def first_unread(tx: Tx) -> EventRow | None:
    condition = f"{_UNREAD} AND e.role = 'user' ORDER BY e.position LIMIT 1"
    return (
        next(iter(_select(tx, condition, tx.owner.first_unread, tx.owner.imports_upto)), None)
        if tx.owner.first_unread
        else None
    )


def for_the_model(tx: Tx, conversation: int, first: int, imports: int, limit: int) -> list[EventRow]:
    """A conversation's messages from `first` on. Imported ones count only up to the position `imports`."""
    return _select(
        tx, f"e.conversation = ? AND {_READABLE} ORDER BY e.position LIMIT ?", conversation, first, imports, limit
    )


def said_by_the_user(tx: Tx, until: int) -> list[int]:
    """Positions of all the user's messages up to a moment, in conversations that feed memory."""
    sql = "SELECT position FROM tk_events WHERE owner = ? AND said <= ? AND role = 'user' AND realm IS NOT NULL"
    return [position for (position,) in tx.read(sql, until)]


def conversations_of(tx: Tx, positions: Sequence[int]) -> list[int]:
    sql = "SELECT DISTINCT conversation FROM tk_events WHERE owner = ? AND position IN [?] AND conversation IS NOT NULL"
    return sorted(number for (number,) in tx.read(sql, list(positions)))


def replies_to(tx: Tx, messages: Sequence[int]) -> list[EventRow]:
    """The assistant and tool messages that answer these user messages, on any branch."""
    found: list[EventRow] = []
    while messages:
        condition = "e.position > ? AND e.parent IN [?] AND e.role IN ('assistant', 'tool')"
        found += (replies := _select(tx, condition, min(messages), list(messages)))
        messages = [reply.position for reply in replies]
    return found


def outline_from(tx: Tx, first: int) -> list[Row]:
    """(position, id, parent, role, turn) of each message from a position on, oldest first."""
    sql = (
        "SELECT position, id, parent, role, turn FROM tk_events WHERE owner = ? AND position >= ? AND role IS NOT NULL"
    )
    return tx.read(f"{sql} ORDER BY position", first)


def last_usage(tx: Tx, conversation: int) -> EventRow | None:
    rows = _select(tx, "e.conversation = ? AND e.kind = 'usage' ORDER BY e.position DESC LIMIT 1", conversation)
    return rows[0] if rows else None


def preceding_user_messages(tx: Tx, events: Sequence[EventRow]) -> dict[int, EventRow]:
    """For each event's position, the last user message before it. In a fork, that may be in the source conversation."""
    pairs = tx.read(
        "SELECT r.position, coalesce((SELECT e.position FROM tk_events e WHERE e.owner = r.owner "
        "AND e.position = r.parent AND e.role = 'user'), (SELECT e.position FROM tk_events e WHERE e.owner = r.owner "
        "AND e.conversation = r.conversation AND e.position < r.position AND e.role = 'user' "
        "ORDER BY e.position DESC LIMIT 1)) "
        "FROM tk_events r WHERE r.owner = ? AND r.position IN [?]",
        [event.position for event in events],
    )
    found = {row.position: row for row in at_positions(tx, [question for _, question in pairs if question])}
    return {position: found[question] for position, question in pairs if question}


def rewrite(tx: Tx, position: int, data: object) -> None:
    tx.update("tk_events", "position = ?", position, body=tx.encode(data))


def of_kinds(tx: Tx, kinds: Sequence[str], after: int = 0) -> Iterator[EventRow]:
    while page := _select(
        tx, "e.position > ? AND e.kind IN [?] ORDER BY e.position LIMIT 500", after, list(map(str, kinds))
    ):
        yield from pacing.paced(page)
        after = page[-1].position


def tool_results(tx: Tx) -> Iterator[EventRow]:
    after = 0
    while page := _select(tx, "e.position > ? AND e.role = 'tool' ORDER BY e.position LIMIT 50", after):
        yield from pacing.paced(page)
        after = page[-1].position


def empty(tx: Tx, positions: Sequence[int]) -> None:
    tx.update("tk_events", "position IN [?]", list(positions), body=tx.encode(None))
