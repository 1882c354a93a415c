"""Stores conversations, and the queue of callers waiting for a busy one."""

from collections.abc import Iterable
from enum import IntEnum

import msgspec
from msgspec import field

from turnkeeper.store.transaction import Tx

# A waiting caller who has not polled for this many seconds is taken to be gone.
_WAITER_TIMEOUT = 2.0
ALWAYS = 1
"""As a `private_from`, it outlasts every rewind. No message has this position."""


class Access(IntEnum):
    """What a conversation may do with memory and recall."""

    NONE = 0
    READ = 1
    FEED = 2


class ConversationRow(msgspec.Struct):
    id: str
    number: int
    project: str | None
    agent: str | None
    memory: int
    head: int = 0
    """The position of the last message on the live branch."""
    preamble: int = 0
    """The position of the last of the system messages that open the conversation."""
    answered: int = 0
    """Messages up to this position belong to finished turns."""
    turn: str | None = None
    window_start: int | None = field(default=None, name="anchor")
    frame: bytes | None = None
    """While a tool loop is open, what it takes to compile its last prompt again."""
    summary_cursor: int = field(default=0, name="noted")
    has_summary: int = field(default=0, name="annotated")
    state: bytes | None = None
    model_cursor: int = 0
    overview: bytes | None = None
    private_from: int = 0
    """The position from which the branch holds something that must not reach memory or recall, or 0."""
    labels: bytes | None = None
    archived: int = 0


_COLUMNS = ", ".join(ConversationRow.__struct_encode_fields__)


class Occupancy(msgspec.Struct, frozen=True):
    running: bool
    """Whether the conversation's latest turn has not ended."""
    lapsed: bool
    """Whether that turn's worker has stopped renewing its lease."""
    next_caller: int | None


def find(tx: Tx, identity: str) -> tuple[ConversationRow, Occupancy] | None:
    columns = ", ".join(f"c.{column}" for column in _COLUMNS.split(", "))
    # abs(): after the clock is set back, a dead worker's lease would otherwise last until it catches up.
    rows = tx.read(
        f"SELECT {columns}, t.id IS NOT NULL, abs({{now}} - t.renewed) > t.lasts, "
        "(SELECT caller FROM tk_waiters w WHERE w.owner = c.owner AND w.conversation = c.number "
        f"AND abs({{now}} - w.renewed) < {_WAITER_TIMEOUT} ORDER BY ticket LIMIT 1) FROM tk_conversations c "
        "LEFT JOIN tk_turns t ON t.owner = c.owner AND t.id = c.turn AND t.status = 'running' "
        "WHERE c.owner = ? AND c.id = ?",
        identity,
    )
    if not rows:
        return None
    *fields, running, lapsed, next_caller = rows[0]
    return ConversationRow(*fields), Occupancy(bool(running), bool(lapsed), next_caller)


def numbered(tx: Tx, number: int) -> ConversationRow:
    return ConversationRow(
        *tx.read(f"SELECT {_COLUMNS} FROM tk_conversations WHERE owner = ? AND number = ?", number)[0]
    )


def ids_of(tx: Tx, numbers: list[int]) -> set[str]:
    return {
        identity
        for (identity,) in tx.read("SELECT id FROM tk_conversations WHERE owner = ? AND number IN [?]", numbers)
    }


def unsummarised(tx: Tx, number: int | None = None) -> ConversationRow | None:
    """This conversation, or any, if its summary lags. One with a running turn is left to that turn."""
    running = "SELECT 1 FROM tk_turns t WHERE t.owner = c.owner AND t.id = c.turn AND t.status = 'running'"
    which, parameters = ("number = ?", [number]) if number else ("TRUE", [])
    sql = f"SELECT {_COLUMNS} FROM tk_conversations c WHERE owner = ? AND {which} AND noted < head"
    return next((ConversationRow(*row) for row in tx.read(f"{sql} AND ({running}) IS NULL LIMIT 1", *parameters)), None)


def create(tx: Tx, identity: str, project: str | None, agent: str | None, memory: int) -> ConversationRow:
    row = ConversationRow(identity, tx.next_position(), project, agent, int(memory))
    tx.insert("tk_conversations", [msgspec.structs.astuple(row)])
    return row


def save(tx: Tx, row: ConversationRow) -> None:
    """`private_from` is never cleared here, since an erasure may set it while a turn holds a copy of the row."""
    sql = (
        "UPDATE tk_conversations SET head = ?, preamble = ?, answered = ?, turn = ?, anchor = ?, frame = ?, noted = ?, "
        "private_from = CASE WHEN private_from > 0 THEN private_from ELSE ? END WHERE owner = ? AND id = ?"
    )
    values = row.head, row.preamble, row.answered, row.turn, row.window_start, row.frame, row.summary_cursor
    tx.raw.write(sql, *values, row.private_from, tx.identity.key, row.id)


def keep_private(tx: Tx, messages: list[int]) -> None:
    """From these messages on, the replies on every branch that holds one feed neither memory nor recall."""
    sql = "SELECT conversation, position FROM tk_branches WHERE owner = ? AND position IN [?]"
    firsts: dict[int, int] = dict(sorted(tx.read(sql, messages), reverse=True))
    for number, first in firsts.items():
        set_private_from(tx, number, first)


def set_private_from(tx: Tx, number: int, position: int) -> None:
    where = "number = ? AND private_from NOT BETWEEN 1 AND ?"
    tx.update("tk_conversations", where, number, position, private_from=position)


def settle_head(tx: Tx, row: ConversationRow) -> None:
    """After messages were erased, move the row's positions back to the nearest messages still on the branch."""
    sql = "SELECT coalesce(max(position), 0) FROM tk_branches WHERE owner = ? AND conversation = ? AND position <= ?"
    row.head, row.preamble, row.answered = (
        tx.read(sql, row.number, at)[0][0] for at in (row.head, row.preamble, row.answered)
    )
    row.turn = row.frame = None


def set_has_summary(tx: Tx, row: ConversationRow) -> None:
    """Set `has_summary`. `save` skips it and the state, since both may change while a turn holds a copy of the row."""
    row.has_summary = 1
    tx.update("tk_conversations", "id = ?", row.id, annotated=1)


def set_state(tx: Tx, row: ConversationRow, state: bytes | None) -> None:
    row.state = state
    tx.update("tk_conversations", "id = ?", row.id, state=state)


def set_model_cursor(tx: Tx, number: int, position: int) -> None:
    tx.update("tk_conversations", "number = ?", number, model_cursor=position)


def reset_model_cursors(tx: Tx) -> None:
    tx.update("tk_conversations", "TRUE", model_cursor=0)


def set_overview(tx: Tx, numbers: Iterable[int], overview: bytes | None) -> None:
    tx.update("tk_conversations", "number IN [?]", sorted(set(numbers)), overview=overview)


def set_labels(tx: Tx, row: ConversationRow) -> None:
    tx.update("tk_conversations", "id = ?", row.id, labels=row.labels, archived=row.archived)


def with_numbers(tx: Tx, numbers: list[int]) -> dict[int, ConversationRow]:
    rows = tx.read(f"SELECT {_COLUMNS} FROM tk_conversations WHERE owner = ? AND number {{among}}", numbers)
    return {row.number: row for row in (ConversationRow(*fields) for fields in rows)}


def newest_first(tx: Tx) -> list[ConversationRow]:
    order = "CASE WHEN head > number THEN head ELSE number END DESC"
    return [
        ConversationRow(*row)
        for row in tx.read(f"SELECT {_COLUMNS} FROM tk_conversations WHERE owner = ? ORDER BY {order}")
    ]


def join_queue(tx: Tx, conversation: int, caller: int) -> None:
    """Add `caller` to the end of the queue or, if they are in it, record that they are still waiting."""
    tx.write(
        "INSERT INTO tk_waiters SELECT ?, ?, coalesce(max(ticket), 0) + 1, ?, {now} FROM tk_waiters "
        "WHERE owner = ? AND conversation = ? "
        "ON CONFLICT (owner, conversation, caller) DO UPDATE SET renewed = excluded.renewed",
        conversation,
        caller,
        tx.identity.key,
        conversation,
    )


def leave_queue(tx: Tx, conversation: int, caller: int) -> None:
    """Also clears away callers who died while they waited."""
    tx.write(
        "DELETE FROM tk_waiters WHERE owner = ? AND conversation = ? AND (caller = ? OR abs({now} - renewed) > 60)",
        conversation,
        caller,
    )
