"""Each conversation's live branch: the messages that its prompts are made from."""

from collections.abc import Sequence

from turnkeeper.domain.messages import INSTRUCTION_ROLES
from turnkeeper.store.conversations import ALWAYS, ConversationRow
from turnkeeper.store.database import Row
from turnkeeper.store.log import COLUMNS, IS_LIVE, EventRow
from turnkeeper.store.transaction import Tx

END = 2**62

# CROSS JOIN fixes SQLite's join order, and the inner LIMIT PostgreSQL's.
_PAGE = (
    "SELECT {columns} FROM (SELECT owner, position FROM tk_branches WHERE owner = ? AND conversation = ? "
    "AND position > ? AND position <= ? ORDER BY position {order} LIMIT ?) AS b "
    "CROSS JOIN tk_events e WHERE e.owner = b.owner AND e.position = b.position ORDER BY b.position {order}"
)
_ON_BRANCH = (
    "(SELECT 1 FROM tk_branches b WHERE b.owner = path.owner AND b.conversation = ? AND b.position = path.position)"
)
_NEWEST = _PAGE.format(columns="e.position, e.id, e.body, e.said", order="DESC")
_OLDEST = _PAGE.format(columns=COLUMNS, order="ASC")


def advance(conversation: ConversationRow, message: EventRow) -> None:
    if conversation.head == conversation.preamble and message.role in INSTRUCTION_ROLES:
        conversation.preamble = message.position
    # A greeting that a client puts before every transcript tells nothing about the user.
    if message.recall_scope is None and not (message.imported and message.role == "assistant"):
        conversation.private_from = conversation.private_from or message.position
    conversation.head = message.position


def add(tx: Tx, conversation: ConversationRow, messages: Sequence[EventRow]) -> None:
    tx.insert("tk_branches", [(conversation.number, message.position) for message in messages])


def newest(tx: Tx, conversation: int, after: int, upto: int, limit: int) -> list[Row]:
    """(position, id, body, said_at) of the branch's last messages, newest first."""
    return tx.read(_NEWEST, conversation, after, upto, limit)


def oldest(tx: Tx, conversation: int, after: int, limit: int) -> list[EventRow]:
    return [EventRow(*row) for row in tx.read(_OLDEST, conversation, after, END, limit)]


def spoken(tx: Tx, conversation: int, after: int, upto: int, imports: int, limit: int) -> list[EventRow]:
    """Messages for the memory model, oldest first. Imported ones count only up to the position `imports`."""
    rows = tx.read(
        f"SELECT {COLUMNS} FROM tk_branches b CROSS JOIN tk_events e WHERE b.owner = ? AND b.conversation = ? "
        "AND b.position > ? AND b.position <= ? AND e.owner = b.owner AND e.position = b.position "
        "AND e.role IN ('user', 'assistant', 'tool') AND e.realm IS NOT NULL "
        "AND (e.imported = 0 OR e.position <= ?) ORDER BY b.position LIMIT ?",
        *(conversation, after, upto, imports, limit),
    )
    return [EventRow(*row) for row in rows]


def last_question(tx: Tx, conversation: int, upto: int) -> list[Row]:
    """(position, id, body, said_at) of the user's last message up to a position, if there is one."""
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


def path_to(tx: Tx, conversation: int, position: int) -> tuple[int, list[int]]:
    """The message's nearest ancestor on the live branch (or itself), and the positions after that which lead to it."""
    rows = tx.read(
        "WITH RECURSIVE path (owner, position, parent) AS ("
        "SELECT owner, position, parent FROM tk_events WHERE owner = ? AND position = ? UNION ALL "
        "SELECT e.owner, e.position, e.parent FROM path CROSS JOIN tk_events e "
        f"WHERE e.owner = path.owner AND e.position = path.parent AND {_ON_BRANCH} IS NULL) "
        f"SELECT position, {_ON_BRANCH} FROM path",
        *(position, conversation, conversation),
    )
    return next((at for at, on_branch in rows if on_branch), 0), sorted(at for at, on_branch in rows if not on_branch)


def cut(tx: Tx, conversation: ConversationRow, head: int) -> list[int]:
    """Take the messages after `head` off the branch, and return their positions."""
    conversation.head = head
    conversation.preamble = min(conversation.preamble, head)
    conversation.answered = min(conversation.answered, head)
    conversation.private_from *= conversation.private_from <= (kept := max(head, ALWAYS))
    tx.update("tk_conversations", "number = ? AND private_from > ?", conversation.number, kept, private_from=0)
    sql = "DELETE FROM tk_branches WHERE owner = ? AND conversation = ? AND position > ? RETURNING position"
    return [position for (position,) in tx.read(sql, conversation.number, head)]


def abandoned(tx: Tx, positions: list[int]) -> list[int]:
    """The positions, among these, of messages that are on no live branch."""
    dead = f"e.role IS NOT NULL AND NOT {IS_LIVE}"
    sql = f"SELECT e.position FROM tk_events e WHERE e.owner = ? AND e.position IN [?] AND {dead}"
    return [position for (position,) in tx.read(sql, positions)] if positions else []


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
    target.private_from = source.private_from * (source.private_from <= max(upto, ALWAYS))
