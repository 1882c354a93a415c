"""Each conversation's live branch: the messages that its prompts are made from."""

from collections.abc import Sequence

from turnkeeper.domain.messages import INSTRUCTION_ROLES
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.database import Row
from turnkeeper.store.log import COLUMNS, IS_LIVE, EventRow
from turnkeeper.store.owners import Tx

END = 2**62

# CROSS JOIN fixes SQLite's join order, and the inner LIMIT PostgreSQL's.
_PAGE = (
    "SELECT {columns} FROM (SELECT owner, position FROM tk_branches WHERE owner = ? AND conversation = ? "
    "AND position > ? AND position <= ? ORDER BY position {order} LIMIT ?) AS b "
    "CROSS JOIN tk_events e WHERE e.owner = b.owner AND e.position = b.position ORDER BY b.position {order}"
)
_NEWEST = _PAGE.format(columns="e.position, e.id, e.body, e.said", order="DESC")
_OLDEST = _PAGE.format(columns=COLUMNS, order="ASC")


def extend(tx: Tx, conversation: ConversationRow, messages: Sequence[EventRow]) -> None:
    tx.insert("tk_branches", [(conversation.number, message.position) for message in messages])
    for message in messages:
        if conversation.head == conversation.preamble and message.role in INSTRUCTION_ROLES:
            conversation.preamble = message.position
        conversation.head = message.position


def newest(tx: Tx, conversation: int, after: int, upto: int, limit: int) -> list[Row]:
    """(position, id, body, said), newest first."""
    return tx.read(_NEWEST, conversation, after, upto, limit)


def oldest(tx: Tx, conversation: int, after: int, limit: int, upto: int = END) -> list[EventRow]:
    return [EventRow(*row) for row in tx.read(_OLDEST, conversation, after, upto, limit)]


def last_question(tx: Tx, conversation: int, upto: int) -> list[Row]:
    """(position, id, body, said) of the user's last message up to a position, if there is one."""
    return tx.read(
        "SELECT e.position, e.id, e.body, e.said FROM tk_branches b CROSS JOIN tk_events e WHERE b.owner = ? "
        "AND b.conversation = ? AND b.position <= ? AND e.owner = b.owner AND e.position = b.position "
        "AND e.role = 'user' ORDER BY b.position DESC LIMIT 1",
        conversation,
        upto,
    )


def holds(tx: Tx, conversation: int, position: int) -> bool:
    sql = "SELECT 1 FROM tk_branches WHERE owner = ? AND conversation = ? AND position = ?"
    return bool(tx.read(sql, conversation, position))


def last_position(tx: Tx, conversation: int, upto: int) -> int:
    rows = tx.read(
        "SELECT position FROM tk_branches WHERE owner = ? AND conversation = ? AND position <= ? "
        "ORDER BY position DESC LIMIT 1",
        conversation,
        upto,
    )
    return int(rows[0][0]) if rows else 0


def cut(tx: Tx, conversation: ConversationRow, after: int) -> list[int]:
    """Take the messages after a position off the branch. Returns those that no branch holds any more."""
    sql = "DELETE FROM tk_branches WHERE owner = ? AND conversation = ? AND position > ? RETURNING position"
    removed = [position for (position,) in tx.read(sql, conversation.number, after)]
    conversation.head = last_position(tx, conversation.number, after)
    conversation.preamble = min(conversation.preamble, conversation.head)
    conversation.answered = min(conversation.answered, conversation.head)
    sql = f"SELECT e.position FROM tk_events e WHERE e.owner = ? AND e.position IN [?] AND NOT {IS_LIVE}"
    return [position for (position,) in tx.read(sql, removed)]


def copy(tx: Tx, source: ConversationRow, target: ConversationRow, upto: int) -> None:
    tx.write(
        "INSERT INTO tk_branches SELECT ?, ?, position FROM tk_branches "
        "WHERE owner = ? AND conversation = ? AND position <= ?",
        target.number,
        tx.identity.key,
        source.number,
        upto,
    )
    target.head = upto
    target.preamble = min(source.preamble, upto)
    target.answered = min(source.answered, upto)
