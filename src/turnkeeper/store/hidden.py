"""Stores decisions that a message asked for, such as to forget something, and the messages that they hide.

A decision is in force ("holds") only while the message that asked for it is on a live branch. Both tables are rebuilt
from the log.
"""

from collections.abc import Mapping, Sequence

from turnkeeper.domain.plan import Reason
from turnkeeper.store import memories
from turnkeeper.store.transaction import Tx

_STRENGTHS: dict[Reason | None, int] = {None: 0, Reason.EXPOSED: 2, Reason.DELETED: 3, Reason.FORGOTTEN: 4}


def strength(reason: Reason | None) -> int:
    """Of several reasons to hide a message, the strongest counts."""
    return _STRENGTHS.get(reason, 1)


def add_request(tx: Tx, message: int, decision: int, *, holds: bool) -> None:
    tx.insert("tk_requests", [(message, decision, int(holds))])


def decisions_of(tx: Tx, messages: Sequence[int]) -> dict[int, bool]:
    """For each decision that these messages asked for, by its log position, whether it is in force."""
    sql = "SELECT decision, holds FROM tk_requests WHERE owner = ? AND message IN [?] ORDER BY decision"
    return {decision: bool(holds) for decision, holds in tx.read(sql, list(messages))} if messages else {}


def decisions_in_force(tx: Tx) -> list[int]:
    return [at for (at,) in tx.read("SELECT decision FROM tk_requests WHERE owner = ? AND holds = 1 ORDER BY decision")]


def add(tx: Tx, reasons: Mapping[int, Reason], decision: int, said_at: int) -> None:
    tx.insert("tk_hidden", [(position, decision, reason.value) for position, reason in reasons.items()])
    tx.owner.last_retired_at = max(tx.owner.last_retired_at, said_at)
    memories.tombstones_changed(tx)


def last_forgetting(tx: Tx, conversation: int) -> int:
    """The position of the latest decision to forget a message on this conversation's branch, or 0."""
    sql = (
        "SELECT max(h.decision) FROM tk_hidden h CROSS JOIN tk_branches b WHERE h.owner = ? AND h.reason = ? "
        "AND b.owner = h.owner AND b.conversation = ? AND b.position = h.position"
    )
    return int(tx.read(sql, Reason.FORGOTTEN.value, conversation)[0][0] or 0)


def messages(tx: Tx, but_for: Sequence[int] = ()) -> dict[int, Reason]:
    """Why each message is hidden, by position, ignoring the decisions in `but_for`."""
    rows = tx.read("SELECT position, decision, reason FROM tk_hidden WHERE owner = ?")
    rows.sort(key=lambda row: strength(row[2]))
    return {position: Reason(reason) for position, decision, reason in rows if decision not in but_for}


def deletions(tx: Tx) -> dict[int, int]:
    """For each message that a client deleted from its transcript, the decision that hides it."""
    return dict(
        tx.read("SELECT position, decision FROM tk_hidden WHERE owner = ? AND reason = ?", Reason.DELETED.value)
    )
