"""The queries behind the lists of users and conversations."""

import re

from turnkeeper.store.database import RawTransaction, Row
from turnkeeper.store.transaction import Tx

_OF_IT = "FROM tk_events e WHERE e.owner = c.owner AND e.conversation = c.number"
_FIRST = f"(SELECT e.said {_OF_IT} ORDER BY e.position LIMIT 1)"
_ACTIVE = (
    f"(SELECT e.said {_OF_IT} AND e.position <= ? AND e.kind IN ('message', 'fork') ORDER BY e.position DESC LIMIT 1)"
)
_SPOKEN = (
    "(SELECT e.position FROM tk_branches b CROSS JOIN tk_events e WHERE b.owner = c.owner "
    "AND b.conversation = c.number AND e.owner = b.owner AND e.position = b.position AND e.role IN ({roles}) "
    "ORDER BY b.position {order} LIMIT 1)"
)
_OPENING, _LATEST = (
    _SPOKEN.format(roles="'user'", order="ASC"),
    _SPOKEN.format(roles="'user', 'assistant'", order="DESC"),
)


def users(raw: RawTransaction, tenant: str, search: str, after: str, hidden: str, limit: int) -> list[Row]:
    """(key, name, when last active, conversations), in order of name. Made-up names begin with `hidden`."""
    return raw.read(
        "SELECT o.owner, o.name, o.said, (SELECT count(*) FROM tk_conversations c WHERE c.owner = o.owner) FROM ("
        "SELECT owner, name, said FROM tk_owners WHERE tenant = ? AND name {bytewise} > ? AND name NOT LIKE ? "
        "AND lower(name {bytewise}) LIKE lower(? {bytewise}) ESCAPE '!' ORDER BY name {bytewise} LIMIT ?"
        ") AS o ORDER BY o.name {bytewise}",
        *(tenant, after, hidden + "_" * 32, f"%{re.sub(r'[!%_]', r'!\g<0>', search)}%", limit),
    )


def count_conversations(tx: Tx) -> int:
    return int(tx.read("SELECT count(*) FROM tk_conversations WHERE owner = ?")[0][0])


def by_activity(tx: Tx, upto: int, archived: list[int]) -> list[Row]:
    """(when last active, number) of the conversations, as they stood at the log position `upto`."""
    sql = (
        f"SELECT coalesce({_ACTIVE}, {_FIRST}, 0), c.number FROM tk_conversations c WHERE c.owner = ? AND c.number <= ?"
    )
    return tx.raw.read(f"{sql} AND c.archived IN [?]", upto, tx.identity.key, upto, archived)


def spoken(tx: Tx, numbers: list[int]) -> list[Row]:
    """(conversation, position) of what the user and the assistant said on these conversations' live branches."""
    role = "(SELECT e.role FROM tk_events e WHERE e.owner = b.owner AND e.position = b.position)"
    sql = "SELECT b.conversation, b.position FROM tk_branches b WHERE b.owner = ? AND b.conversation {among}"
    return tx.read(f"{sql} AND {role} IN ('user', 'assistant')", numbers)


def details(tx: Tx, numbers: list[int]) -> dict[int, Row]:
    """(first time, last time, position of its first question and of its last message, latest turn's status)."""
    turn = (
        "(SELECT CASE WHEN t.status = 'running' AND abs({now} - t.renewed) > t.lasts THEN 'failed' ELSE t.status END "
        "FROM tk_turns t WHERE t.owner = c.owner AND t.id = c.turn)"
    )
    sql = f"SELECT c.number, {_FIRST}, coalesce({_ACTIVE}, {_FIRST}), {_OPENING}, {_LATEST}, {turn} "
    sql += "FROM tk_conversations c"
    rows = tx.raw.read(f"{sql} WHERE c.owner = ? AND c.number {{among}}", tx.owner.position, tx.identity.key, numbers)
    return {row[0]: row[1:] for row in rows}
