"""Stores summary items, the events attached to a branch's messages, and which conversations await a summary.

An item is open until a later message closes it. Its `until` is then that message's position.
"""

import secrets
from collections.abc import Sequence
from functools import cache

from turnkeeper.domain.memory import Tombstone
from turnkeeper.domain.session import StoredItem
from turnkeeper.store.database import Row
from turnkeeper.store.log import COLUMNS, EventRow
from turnkeeper.store.transaction import Tx

_OPEN = "SELECT lane, position, number, body FROM tk_notes WHERE owner = ? AND conversation = ? AND until = 0 AND "
ON_BRANCH = (
    "(a.anchor = 0 OR (SELECT 1 FROM tk_branches b WHERE b.owner = a.owner AND b.conversation = a.conversation "
    "AND b.position = a.anchor) IS NOT NULL)"
)
_ATTACHED = (
    f"SELECT a.anchor, {COLUMNS} FROM tk_anchors a CROSS JOIN tk_events e WHERE a.owner = ? AND a.conversation = ? "
    "AND a.kind = ? AND a.anchor >= ? AND a.anchor <= ? AND e.owner = a.owner AND e.position = a.event"
)


def add(tx: Tx, conversation: int, category: int, item: StoredItem) -> None:
    _changed(tx)
    tx.write(
        "INSERT INTO tk_notes VALUES (?, ?, ?, ?, ?, 0, ?, ?) ON CONFLICT DO NOTHING",
        *(conversation, item.position, item.number, int(category), int(item.tombstone is not None), tx.encode(item)),
    )


def close(tx: Tx, conversation: int, position: int, number: int, until: int) -> None:
    _changed(tx)
    where = "conversation = ? AND position = ? AND number = ? AND until = 0"
    tx.update("tk_notes", where, conversation, position, number, until=until)


def is_closed(tx: Tx, conversation: int, position: int, number: int) -> bool:
    sql = "SELECT until FROM tk_notes WHERE owner = ? AND conversation = ? AND position = ? AND number = ?"
    return any(until for (until,) in tx.read(sql, conversation, position, number))


def remove(tx: Tx, conversation: int, item: StoredItem) -> None:
    _changed(tx)
    sql = "DELETE FROM tk_notes WHERE owner = ? AND conversation = ? AND position = ? AND number = ? AND until = 0"
    tx.write(sql, conversation, item.position, item.number)


def at_the_ends(tx: Tx, conversation: int, categories: int, oldest: int, newest: int) -> list[Row]:
    """(category, position, number, body) of the oldest and newest open items of each category, in order."""
    return sorted(
        set(tx.raw.read(_ends(categories, oldest, newest), *(tx.identity.key, conversation) * 2 * categories))
    )


@cache
def _ends(categories: int, oldest: int, newest: int) -> str:
    parts = (
        f"{_OPEN}lane = {category:d} ORDER BY position {order}, number {order} LIMIT {limit:d}"
        for category in range(categories)
        for order, limit in (("ASC", oldest), ("DESC", newest))
    )
    return " UNION ALL ".join(f"SELECT * FROM ({part}) AS part{number}" for number, part in enumerate(parts))


def everything(tx: Tx, conversation: int) -> list[StoredItem]:
    return [tx.decode(row[3], StoredItem) for row in tx.read(f"{_OPEN}TRUE ORDER BY position, number", conversation)]


def open_or_closed(tx: Tx, conversation: int) -> list[StoredItem]:
    rows = tx.read("SELECT body FROM tk_notes WHERE owner = ? AND conversation = ?", conversation)
    return [tx.decode(body, StoredItem) for (body,) in rows]


def reversals(tx: Tx, conversations: Sequence[int]) -> list[tuple[int, Tombstone]]:
    """(conversation, tombstone) of each decision that was made in these conversations and then reversed."""
    sql = "SELECT conversation, body FROM tk_notes WHERE owner = ? AND conversation IN [?] AND reverses = 1"
    return [
        (conversation, tx.decode(body, StoredItem).tombstone)
        for conversation, body in tx.read(sql, list(conversations))
    ]


def reversing(tx: Tx, conversation: int) -> list[StoredItem]:
    sql = "SELECT body FROM tk_notes WHERE owner = ? AND conversation = ? AND reverses = 1"
    return [tx.decode(body, StoredItem) for (body,) in tx.read(sql, conversation)]


def cut(tx: Tx, conversation: int, head: int) -> None:
    """Delete the items that came from messages after `head`, and reopen the items that those messages closed."""
    _changed(tx)
    tx.write("DELETE FROM tk_notes WHERE owner = ? AND conversation = ? AND position > ?", conversation, head)
    tx.update("tk_notes", "conversation = ? AND until > ? AND until > 0", conversation, head, until=0)


def copy(tx: Tx, source: int, target: int) -> None:
    _changed(tx)
    for table, columns in (
        ("tk_notes", "position, number, lane, until, reverses, body"),
        ("tk_anchors", "kind, anchor, event"),
    ):
        sql = f"INSERT INTO {table} SELECT ?, ?, {columns} FROM {table} WHERE owner = ? AND conversation = ?"
        tx.write(sql, target, tx.identity.key, source)


def attach(tx: Tx, conversation: int, event: EventRow, position: int) -> None:
    """Make the event apply while the message at `position` is on this conversation's branch. With 0, it always does."""
    tx.insert("tk_anchors", [(conversation, event.kind, position, event.position)])


def attached(
    tx: Tx, conversation: int, kind: str, first: int, last: int, *, holding: bool = True
) -> list[tuple[int, EventRow]]:
    """(position of its message, event) in log order. With `holding`, only events that apply on the live branch."""
    rows = tx.read(f"{_ATTACHED} AND {ON_BRANCH if holding else 'TRUE'}", conversation, str(kind), first, last)
    return sorted(((row[0], EventRow(*row[1:])) for row in rows), key=lambda pair: pair[1].position)


def summarised(tx: Tx, conversation: int) -> int:
    """The position on the branch up to which the memory model has summarised it."""
    sql = "SELECT a.anchor FROM tk_anchors a WHERE a.owner = ? AND a.conversation = ? AND a.kind = 'summary'"
    sql += f" AND {ON_BRANCH}"
    return next((position for (position,) in tx.read(f"{sql} ORDER BY a.anchor DESC LIMIT 1", conversation)), 0)


def drop_summaries(tx: Tx, conversation: int) -> None:
    """Detach the conversation's logged summaries. One attached to no message was written by an erasure, and stays."""
    sql = "DELETE FROM tk_anchors WHERE owner = ? AND conversation = ? AND kind = 'summary' AND anchor > 0"
    tx.write(sql, conversation)


def want_summary(tx: Tx, conversation: int, upto: int, imports: int) -> None:
    tx.write(
        "INSERT INTO tk_unsummarised VALUES (?, ?, ?, ?) ON CONFLICT (owner, conversation) DO UPDATE SET "
        "upto = CASE WHEN excluded.upto > tk_unsummarised.upto THEN excluded.upto ELSE tk_unsummarised.upto END, "
        "imports = CASE WHEN excluded.imports > 0 THEN excluded.imports ELSE tk_unsummarised.imports END",
        *(conversation, upto, imports),
    )


def wanted_summary(tx: Tx) -> tuple[int, int, int] | None:
    """(conversation, upto, imports) of the next conversation that awaits a summary."""
    sql = "SELECT conversation, upto, imports FROM tk_unsummarised WHERE owner = ? ORDER BY conversation LIMIT 1"
    return next(iter(tx.read(sql)), None)


def summary_done(tx: Tx, conversation: int, upto: int, imports: int) -> None:
    """Remove the request for a summary, unless it was extended while the summary was being made."""
    sql = "DELETE FROM tk_unsummarised WHERE owner = ? AND conversation = ? AND upto = ? AND imports = ?"
    tx.write(sql, conversation, upto, imports)


def _changed(tx: Tx) -> None:
    tx.owner.summary_version = secrets.randbits(62)
