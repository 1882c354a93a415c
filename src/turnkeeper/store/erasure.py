"""Deletes rows for good. It keeps the ids of erased turns, so that a retry cannot bring one back."""

from collections.abc import Mapping, Sequence

from turnkeeper.store import search
from turnkeeper.store.database import RawTransaction
from turnkeeper.store.log import IS_LIVE
from turnkeeper.store.owners import Identity
from turnkeeper.store.summary_items import ON_BRANCH
from turnkeeper.store.transaction import Tx

_BY_CONVERSATION = "tk_branches", "tk_anchors", "tk_notes", "tk_unsummarised", "tk_waiters"
OWNED = (
    *_BY_CONVERSATION,
    *("tk_events", "tk_conversations", "tk_turns", "tk_chunks", "tk_memories", "tk_sources", "tk_memory_terms"),
    *("tk_segments", "tk_abandoned", "tk_vectors", "tk_secrets", "tk_grants", "tk_authors", "tk_jobs", "tk_owners"),
    *("tk_replies", "tk_keys", "tk_requests", "tk_hidden", "tk_usage"),
)


def owner(tx: Tx) -> None:
    _record_erased_turns(tx, "TRUE")
    for table in OWNED:
        tx.write(f"DELETE FROM {table} WHERE owner = ?")


def drop_erased_turns(tx: Tx) -> None:
    """Delete the record of which turns were erased, so that nothing at all is left of the owner."""
    tx.write("DELETE FROM tk_erased WHERE owner = ?")


def turn(tx: Tx, identity: str, conversation: int) -> None:
    """Delete a turn, its notices and the results of its side effects. Its usage stays, since it was paid for."""
    _delete_turns(tx, "id = ?", identity)
    sql = "SELECT position FROM tk_events WHERE owner = ? AND conversation = ? AND turn = ? AND kind IN [?]"
    events(tx, [at for (at,) in tx.read(sql, conversation, identity, ["once", "notice"])])
    tx.update("tk_events", "conversation = ? AND turn = ? AND kind = 'usage'", conversation, identity, turn=None)


def conversation(tx: Tx, number: int) -> None:
    """Delete a conversation's rows, except its events in the log."""
    _delete_turns(tx, "conversation = ?", number)
    for table in _BY_CONVERSATION:
        tx.write(f"DELETE FROM {table} WHERE owner = ? AND conversation = ?", number)
    tx.write("DELETE FROM tk_conversations WHERE owner = ? AND number = ?", number)
    tx.owner.erased_count += 1


def give_events_to_forks(tx: Tx, number: int) -> None:
    """Give a deleted conversation's events to the forks that still hold them."""
    by_message = "SELECT min(b.conversation) FROM tk_branches b WHERE b.owner = e.owner AND b.position = e.position"
    tx.write(
        f"UPDATE tk_events AS e SET conversation = ({by_message}), turn = NULL "
        f"WHERE e.owner = ? AND e.conversation = ? AND {IS_LIVE}",
        number,
    )
    attached = tx.read(
        "SELECT a.event, a.conversation FROM tk_anchors a CROSS JOIN tk_events e WHERE a.owner = ? "
        f"AND e.owner = a.owner AND e.position = a.event AND e.conversation = ? AND {ON_BRANCH}",
        number,
    )
    for position, fork in sorted(attached, reverse=True):
        tx.update("tk_events", "position = ?", position, conversation=fork, turn=None)


def positions_in(tx: Tx, number: int) -> list[int]:
    return [at for (at,) in tx.read("SELECT position FROM tk_events WHERE owner = ? AND conversation = ?", number)]


def conversations_with(tx: Tx, position: int) -> list[int]:
    """The conversations that have this message on their branch."""
    return [at for (at,) in tx.read("SELECT conversation FROM tk_branches WHERE owner = ? AND position = ?", position)]


def reparent(tx: Tx, parents: Mapping[int, int]) -> None:
    """Close the gaps that erased messages leave. `parents` maps each erased position to its parent's.

    The children of an erased message, and the events attached to it, move to its nearest surviving ancestor.
    """
    ancestors: dict[int, int] = {}
    for position in sorted(parents):
        ancestors[position] = ancestors.get(parents[position], parents[position])
    sql = "SELECT position, parent FROM tk_events WHERE owner = ? AND position > ? AND parent IN [?]"
    for position, parent in tx.read(sql, min(ancestors, default=0), list(ancestors)) if ancestors else ():
        if position not in ancestors:
            tx.update("tk_events", "position = ?", position, parent=ancestors[parent])
    for (attached_to,) in (
        tx.read("SELECT DISTINCT anchor FROM tk_anchors WHERE owner = ? AND anchor IN [?]", list(ancestors))
        if ancestors
        else ()
    ):
        tx.update("tk_anchors", "anchor = ?", attached_to, anchor=ancestors[attached_to])


def events(tx: Tx, positions: Sequence[int]) -> None:
    if positions:
        columns = {"tk_anchors": "event", "tk_sources": "source"}
        for table in ("tk_events", "tk_branches", "tk_vectors", "tk_abandoned", "tk_secrets", "tk_replies", *columns):
            tx.write(
                f"DELETE FROM {table} WHERE owner = ? AND {columns.get(table, 'position')} IN [?]", list(positions)
            )
        tx.owner.erased_count += len(positions)
        search.invalidate_caches(tx)


def idle_conversations(raw: RawTransaction, before: int) -> list[tuple[Identity, str]]:
    rows = raw.read(
        "SELECT o.owner, o.tenant, o.name, c.id FROM tk_owners o CROSS JOIN tk_conversations c "
        f"WHERE c.owner = o.owner AND {_IDLE}",
        before,
    )
    return [(Identity(*row[:3]), row[3]) for row in rows]


def is_idle(tx: Tx, conversation: str, before: int) -> bool:
    return bool(
        tx.read(f"SELECT 1 FROM tk_conversations c WHERE c.owner = ? AND c.id = ? AND {_IDLE}", conversation, before)
    )


def with_old_memories(raw: RawTransaction, before: int) -> list[Identity]:
    old = "SELECT 1 FROM tk_memories m WHERE m.owner = o.owner AND m.said < ? AND m.status <> 'forgotten' LIMIT 1"
    sql = f"SELECT owner, tenant, name FROM tk_owners o WHERE o.remembered > 0 AND ({old}) IS NOT NULL"
    return [Identity(*row) for row in raw.read(sql, before)]


_IDLE = (
    "(SELECT e.at FROM tk_events e WHERE e.owner = c.owner AND e.conversation = c.number "
    "ORDER BY e.position DESC LIMIT 1) < ?"
)


def _record_erased_turns(tx: Tx, which: str, *parameters: object) -> None:
    """Record the ids of turns that could run again: those with an idempotency key, and those still running."""
    wanted = f"owner = ? AND {which} AND (fingerprint <> 0 OR status = 'running')"
    tx.write(f"INSERT INTO tk_erased SELECT owner, id FROM tk_turns WHERE {wanted} ON CONFLICT DO NOTHING", *parameters)


def _delete_turns(tx: Tx, which: str, *parameters: object) -> None:
    _record_erased_turns(tx, which, *parameters)
    turns = f"SELECT id FROM tk_turns WHERE owner = ? AND {which}"
    tx.write(f"DELETE FROM tk_chunks WHERE owner = ? AND turn IN ({turns})", tx.identity.key, *parameters)
    tx.write(f"DELETE FROM tk_turns WHERE owner = ? AND {which}", *parameters)
