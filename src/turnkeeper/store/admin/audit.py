"""Queries that find violations of the invariants. Each covers one owner, and gives the ids of the records at fault."""

from collections.abc import Iterator
from typing import NamedTuple

from turnkeeper.store.database import RawTransaction
from turnkeeper.store.owners import Identity
from turnkeeper.store.transaction import Tx


class Check(NamedTuple):
    invariant: str
    detail: str
    sql: str


_EVENT_AT = "SELECT 1 FROM tk_events e WHERE e.owner = {0}.owner AND e.position = {0}.{1}"
_MEMORY_ID = (
    "SELECT (SELECT id FROM tk_events e WHERE e.owner = m.owner AND e.position = m.position) FROM tk_memories m"
)

CHECKS = (
    Check(
        "exactly_once",
        "A turn has more than one usage record.",
        "SELECT turn FROM tk_events WHERE owner = ? AND kind = 'usage' GROUP BY turn HAVING count(turn) > 1",
    ),
    Check(
        "exactly_once",
        "A finished turn lacks its reply or its usage record.",
        "SELECT t.id FROM tk_turns t WHERE t.owner = ? AND t.status = 'done' AND NOT ("
        f"EXISTS ({_EVENT_AT.format('t', 'reply')} AND e.turn = t.id AND e.kind IN ('message', 'notice')) AND "
        f"EXISTS ({_EVENT_AT.format('t', 'reply + 1')} AND e.turn = t.id AND e.kind = 'usage'))",
    ),
    Check(
        "exactly_once",
        "A turn that has not finished was charged.",
        "SELECT e.turn FROM tk_events e WHERE e.owner = ? AND e.kind = 'usage' AND e.turn IS NOT NULL AND NOT EXISTS "
        "(SELECT 1 FROM tk_turns t WHERE t.owner = e.owner AND t.id = e.turn AND t.status = 'done')",
    ),
    Check(
        "exactly_once",
        "A turn wrote a message after its reply.",
        "SELECT e.turn FROM tk_events e CROSS JOIN tk_turns t WHERE e.owner = ? AND e.kind = 'message' "
        "AND t.owner = e.owner AND t.id = e.turn AND e.position > t.reply",
    ),
    Check(
        "turns_in_order",
        "Another turn's message lies among this turn's.",
        "SELECT turn FROM (SELECT turn, lag(turn) OVER (PARTITION BY conversation ORDER BY position) AS previous "
        "FROM tk_events WHERE owner = ? AND kind = 'message') AS messages "
        "WHERE turn IS DISTINCT FROM previous AND turn IS NOT NULL GROUP BY turn HAVING count(*) > 1",
    ),
    Check(
        "turns_in_order",
        "A running turn is not its conversation's latest, so nothing will ever end it.",
        "SELECT id FROM tk_turns WHERE owner = ? AND status = 'running' "
        "EXCEPT SELECT turn FROM tk_conversations WHERE owner = ?",
    ),
    Check(
        "log_is_whole",
        "The conversation's head is not the last message of its branch.",
        "SELECT c.id FROM tk_conversations c WHERE c.owner = ? AND c.head <> (SELECT coalesce(max(position), 0) "
        "FROM tk_branches b WHERE b.owner = c.owner AND b.conversation = c.number)",
    ),
    Check(
        "log_is_whole",
        "A branch holds a position at which the log has no message.",
        "SELECT 'position ' || b.position FROM tk_branches b WHERE b.owner = ? "
        f"AND NOT EXISTS ({_EVENT_AT.format('b', 'position')} AND e.kind = 'message')",
    ),
    Check(
        "log_is_whole",
        "Events are missing from the user's log, or lie past its end.",
        "SELECT o.name FROM tk_owners o WHERE o.owner = ? AND o.position - o.erased <> "
        "(SELECT count(*) FROM tk_events WHERE owner = o.owner) + "
        "(SELECT count(*) FROM tk_conversations WHERE owner = o.owner)",
    ),
    Check(
        "corrections_replace",
        "A fact is active though a later version replaced it.",
        f"{_MEMORY_ID} WHERE m.owner = ? AND m.status = 'active' AND EXISTS (SELECT 1 FROM tk_memories later "
        "WHERE later.owner = m.owner AND later.slot = m.slot AND later.contends = 1 "
        "AND (later.said, later.position) > (m.said, m.position))",
    ),
    Check(
        "evidence_required",
        "An active fact has no source on a live branch, and nobody vouched for it.",
        f"{_MEMORY_ID} WHERE m.owner = ? AND m.status = 'active' AND NOT EXISTS (SELECT 1 FROM tk_sources s "
        f"WHERE s.owner = m.owner AND s.memory = m.position AND (EXISTS ({_EVENT_AT.format('s', 'source')} "
        "AND e.kind = 'memory') OR "
        "EXISTS (SELECT 1 FROM tk_branches b WHERE b.owner = s.owner AND b.position = s.source)))",
    ),
)


def owners(raw: RawTransaction, after: bytes, limit: int) -> list[Identity]:
    sql = "SELECT owner, tenant, name FROM tk_owners WHERE owner > ? ORDER BY owner LIMIT ?"
    return [Identity(*row) for row in raw.read(sql, after, limit)]


def failures(tx: Tx) -> Iterator[tuple[Check, str]]:
    for check in CHECKS:
        for (record_id,) in tx.raw.read(check.sql, *[tx.identity.key] * check.sql.count("?")):
            yield check, record_id


def plans(tx: Tx, after: str, limit: int) -> list[tuple[str, bytes]]:
    return tx.read("SELECT id, plan FROM tk_turns WHERE owner = ? AND id > ? ORDER BY id LIMIT ?", after, limit)


def owner_with(raw: RawTransaction, key: bytes) -> Identity | None:
    rows = raw.read("SELECT owner, tenant, name FROM tk_owners WHERE owner = ?", key)
    return Identity(*rows[0]) if rows else None
