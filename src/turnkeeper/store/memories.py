"""Versions of facts, their sources, and the terms that find them."""

from collections.abc import Iterable, Sequence
from enum import IntEnum

import msgspec

from turnkeeper.domain.inputs import to_micros
from turnkeeper.domain.memory import Claim, Mark, Status
from turnkeeper.store.log import IS_LIVE
from turnkeeper.store.owners import Tx

# The status of a version that keeps only its mark.
FORGOTTEN = "forgotten"
_NEVER = 2**62
_SELECT = (
    "SELECT m.position, m.slot, m.status, m.contends, m.said, m.supersedes, m.updated, e.id, e.at, e.body "
    "FROM tk_memories m CROSS JOIN tk_events e WHERE m.owner = ? AND e.owner = m.owner "
    f"AND e.position = m.position AND m.status <> '{FORGOTTEN}' AND "
)


Marked = tuple[int, Mark]


class Purpose(IntEnum):
    CURRENT = 0
    """Finds versions that may enter a prompt."""
    STALE = 1
    """Finds the marks that a passage may fall under."""


class Version(msgspec.Struct, frozen=True):
    position: int
    slot: int
    status: Status
    contends: bool
    said: int
    supersedes: str | None
    updated: int
    id: str
    created: int
    claim: Claim

    @property
    def expires(self) -> int:
        return to_micros(self.claim.expires_at) if self.claim.expires_at else _NEVER


def select(tx: Tx, condition: str, *parameters: object) -> list[Version]:
    return [
        Version(position, slot, Status(status), bool(contends), *rest, tx.decode(body, Claim))  # type: ignore[call-arg]
        for position, slot, status, contends, *rest, body in tx.read(_SELECT + condition, *parameters)
    ]


def add(tx: Tx, version: Version, profile: int) -> None:
    row = version.position, version.slot, version.status.value, int(version.contends), version.said, profile
    tx.insert("tk_memories", [(*row, None, version.updated, None, None, version.expires)])
    tx.owner.remembered = version.position


def change(tx: Tx, position: int, **values: object) -> None:
    tx.update("tk_memories", "position = ?", position, updated=tx.now, **values)


def set_terms(tx: Tx, position: int, purpose: Purpose, terms: Iterable[int], expires: int = _NEVER) -> None:
    tx.write("DELETE FROM tk_memory_terms WHERE owner = ? AND memory = ?", position)
    tx.insert("tk_memory_terms", [(int(purpose), term, position, expires) for term in set(terms)])


def retire(tx: Tx, position: int, status: str, mark: Mark | None) -> None:
    change(
        tx,
        position,
        status=status,
        retired=mark and mark.before,
        mark=mark and msgspec.msgpack.encode(mark),
    )
    set_terms(tx, position, Purpose.STALE, mark.value if mark else ())
    if mark:
        tx.owner.retired = max(tx.owner.retired, mark.before)


def at_positions(tx: Tx, positions: Sequence[int]) -> list[Version]:
    found = select(tx, "m.position IN [?]", list(positions)) if positions else []
    return sorted(found, key=lambda version: version.position)


def everything(tx: Tx, statuses: Sequence[str]) -> list[Version]:
    return select(tx, "m.status IN [?] ORDER BY m.position", list(statuses))


def in_slot(tx: Tx, slot: int) -> list[Version]:
    return select(tx, "m.slot = ?", slot)


def holders(tx: Tx, slots: Sequence[int], status: Status = Status.ACTIVE) -> list[Version]:
    """The status is written out so that the partial indexes apply."""
    found = select(tx, f"m.status = '{status.value}' AND m.slot IN [?]", list(slots)) if slots else []
    return sorted(found, key=lambda version: version.position)


def latest_contender(tx: Tx, slot: int) -> Version | None:
    found = select(tx, "m.slot = ? AND m.contends = 1 ORDER BY m.said DESC, m.position DESC LIMIT 1", slot)
    return found[0] if found else None


def candidates(tx: Tx, terms: Sequence[int], upto: int, now: int, limit: int) -> tuple[list[int], list[int], list[int]]:
    """Positions of: the best claims to the profile, the best matches for `terms`, and the newest versions."""
    key = tx.identity.key
    rows = tx.read(
        "SELECT * FROM (SELECT 0, position, profile FROM tk_memories WHERE owner = ? AND status = 'active' "
        "AND profile > 0 AND expires > ? ORDER BY profile DESC, position DESC LIMIT ?) AS profile UNION ALL "
        "SELECT * FROM (SELECT 1, memory, count(*) FROM tk_memory_terms WHERE owner = ? AND purpose = 0 "
        "AND term IN [?] AND expires > ? GROUP BY memory "
        "ORDER BY count(*) DESC, memory DESC LIMIT ?) AS matching UNION ALL "
        "SELECT * FROM (SELECT 2, position, 0 FROM tk_memories WHERE owner = ? AND position <= ? "
        "ORDER BY position DESC LIMIT ?) AS newest",
        *(now, limit),
        *(key, list(terms), now, limit),
        *(key, upto, limit // 2),
    )
    lists: tuple[list[int], list[int], list[int]] = [], [], []
    for which, position, _ in sorted(rows, key=lambda row: (-row[2], -row[1])):
        lists[which].append(position)
    return lists


def marks(tx: Tx, *, since: int, terms: Iterable[int], sources: Iterable[int]) -> list[Marked]:
    """(slot, mark) of versions that held until `since` or later, or that these terms or sources may echo."""
    key = tx.identity.key
    rows = tx.read(
        "SELECT position, slot, mark FROM tk_memories WHERE owner = ? AND mark IS NOT NULL AND position IN ("
        "SELECT position FROM tk_memories WHERE owner = ? AND retired >= ? UNION "
        "SELECT memory FROM tk_memory_terms WHERE owner = ? AND purpose = 1 AND term IN [?] UNION "
        "SELECT memory FROM tk_sources WHERE owner = ? AND source IN [?])",
        *(key, since),
        *(key, list(terms)),
        *(key, list(sources)),
    )
    return [(slot, msgspec.msgpack.decode(mark, type=Mark)) for _, slot, mark in sorted(rows)]


def add_sources(tx: Tx, position: int, sources: Iterable[int]) -> None:
    for source in sources:
        tx.write("INSERT INTO tk_sources VALUES (?, ?, ?) ON CONFLICT DO NOTHING", position, source)


class Source(msgspec.Struct, frozen=True):
    """A message that a version cites, or the memory event in which someone vouched for it."""

    position: int
    id: str
    said: int
    is_message: bool
    live: bool


def sources(tx: Tx, positions: Sequence[int]) -> dict[int, list[Source]]:
    found: dict[int, list[Source]] = {position: [] for position in positions}
    sql = (
        f"SELECT s.memory, e.position, e.id, e.said, e.kind = 'message', {IS_LIVE} FROM tk_sources s "
        "CROSS JOIN tk_events e WHERE s.owner = ? AND s.memory IN [?] AND e.owner = s.owner "
        "AND e.position = s.source"
    )
    for memory, position, identity, said, message, live in sorted(tx.read(sql, list(positions))) if positions else ():
        found[memory].append(Source(position, identity, said, bool(message), bool(live) or not message))
    return found


def citing(tx: Tx, messages: Sequence[int]) -> list[Version]:
    rows = tx.read("SELECT memory FROM tk_sources WHERE owner = ? AND source IN [?]", list(messages))
    return at_positions(tx, [memory for (memory,) in rows])
