"""Versions of facts, their sources, and the terms that find them."""

import secrets
from collections.abc import Iterable, Sequence

import msgspec

from turnkeeper.domain.inputs import to_micros
from turnkeeper.domain.memo import Memo
from turnkeeper.domain.memory import Claim, Mark, Scope, Stated, Status
from turnkeeper.store.database import Row
from turnkeeper.store.log import IS_LIVE
from turnkeeper.store.owners import Tx

# Statuses that callers never see: a version that keeps only its mark, one that another absorbed, and one that is
# retracted whatever becomes of its sources.
FORGOTTEN, MERGED, WITHDRAWN = "forgotten", "merged", "withdrawn"
_SHOWN_AS = {MERGED: Status.SUPERSEDED, WITHDRAWN: Status.RETRACTED, **{status.value: status for status in Status}}
PLACED, ANY_RANK = range(1, 2**30), range(2**30)
_NEVER = 2**62
_SELECT = (
    "SELECT m.position, m.slot, m.status, m.contends, m.said, m.supersedes, m.updated, m.used, m.successes, "
    "m.failures, e.id, e.at, e.body FROM tk_memories m CROSS JOIN tk_events e WHERE m.owner = ? AND e.owner = m.owner "
    f"AND e.position = m.position AND m.status <> '{FORGOTTEN}' AND "
)
# A term counts for more the fewer memories have it, and for less if it only stands in for one of the query's.
_MATCHING = (
    "SELECT 1, memory, sum(worth) FROM (SELECT memory, CASE WHEN term IN [?] THEN 100000 ELSE 500000 END "
    "/ (count(*) OVER (PARTITION BY term) + 4) AS worth FROM tk_memory_terms WHERE owner = ? "
    "AND term IN [?] AND expires > ? AND (? OR scope IN [?])) AS held "
    "GROUP BY memory ORDER BY sum(worth) DESC, memory DESC LIMIT ?"
)

Marked = tuple[int, Mark]
_claims: Memo[Claim] = Memo(8_000_000)


class Version(msgspec.Struct, frozen=True):
    position: int
    slot: int
    status: Status
    contends: bool
    said: int
    supersedes: str | None
    updated: int
    used: int
    successes: int
    failures: int
    id: str
    created: int
    claim: Claim
    merged: bool = False
    withdrawn: bool = False

    @property
    def expires(self) -> int:
        """When it can no longer be found. A state that has run its course still can, as part of the past."""
        return to_micros(self.claim.expires_at) if self.claim.expires_at and not self.claim.until else _NEVER


def scope_key(tx: Tx, scope: Scope, identity: str | None, project: str | None = None) -> int:
    if scope is Scope.USER or scope is Scope.ORG:
        return 0
    return tx.digest(f"{scope}\0{identity}" + (f"\0{project}" if project else "")) + 1


def scope_of(tx: Tx, claim: Claim) -> int:
    return scope_key(tx, claim.scope, claim.scope_id, claim.project)


def select(tx: Tx, condition: str, *parameters: object) -> list[Version]:
    versions = []
    for position, slot, status, contends, *rest, body in tx.read(_SELECT + condition, *parameters):
        flags = status == MERGED, status == WITHDRAWN
        fields: Row = position, slot, _SHOWN_AS[status], bool(contends), *rest, _claim(tx, body), *flags
        versions.append(Version(*fields))
    return versions


def add(tx: Tx, version: Version, profile: int) -> None:
    row = version.position, version.slot, version.status.value, int(version.contends), version.said, profile, None
    tx.insert(
        "tk_memories", [(*row, version.updated, None, None, version.expires, scope_of(tx, version.claim), 0, 0, 0)]
    )
    tx.owner.remembered = version.position


def bury(tx: Tx, position: int, mark: Mark | None) -> None:
    """Leave only a version's mark. In a rebuild it has no row yet, since its text is gone from the log."""
    tx.write("DELETE FROM tk_memories WHERE owner = ? AND position = ?", position)
    tx.insert("tk_memories", [(position, 0, FORGOTTEN, 0, 0, 0, None, tx.now, None, None, 0, 0, 0, 0, 0)])
    retire(tx, position, FORGOTTEN, mark)
    add_sources(tx, position, mark.sources if mark else ())


def mark_at(tx: Tx, position: int) -> Mark | None:
    ((mark,),) = tx.read("SELECT mark FROM tk_memories WHERE owner = ? AND position = ?", position)
    return msgspec.msgpack.decode(mark, type=Mark) if mark else None


def move(tx: Tx, slots: Sequence[int], into: int) -> None:
    for slot in slots:
        tx.update("tk_memories", "slot = ?", slot, slot=into)
        remarked(tx)


def clear(tx: Tx) -> list[tuple[int, int]]:
    """Delete all that derives from the log. Returns the (position, time) of each version's last use."""
    used = tx.read("SELECT position, used FROM tk_memories WHERE owner = ? AND used > 0")
    for table in ("tk_memories", "tk_sources", "tk_memory_terms", "tk_requests", "tk_hidden"):
        tx.write(f"DELETE FROM {table} WHERE owner = ?")
    tx.owner.remembered = tx.owner.retired = 0
    remarked(tx)
    return used


def touch(tx: Tx, positions: list[int]) -> None:
    if positions:
        tx.update("tk_memories", "position IN [?]", positions, used=tx.now)


def change(tx: Tx, position: int, **values: object) -> None:
    tx.update("tk_memories", "position = ?", position, updated=tx.now, **values)
    if "mark" in values:
        remarked(tx)


def set_terms(tx: Tx, position: int, terms: Iterable[int], expires: int = _NEVER, scope: int = 0) -> None:
    tx.write("DELETE FROM tk_memory_terms WHERE owner = ? AND memory = ?", position)
    tx.insert("tk_memory_terms", [(term, position, expires, scope) for term in set(terms)])


def retire(tx: Tx, position: int, status: str, mark: Mark | None) -> None:
    change(tx, position, status=status, retired=mark and mark.before, mark=mark and msgspec.msgpack.encode(mark))
    set_terms(tx, position, ())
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


def predecessors(tx: Tx, slot: int, limit: int) -> list[Version]:
    """Earlier values of a fact, the latest first."""
    condition = "m.slot = ? AND m.contends = 1 AND m.status = 'superseded' AND m.mark IS NOT NULL"
    return select(tx, f"{condition} ORDER BY m.said DESC, m.position DESC LIMIT ?", slot, limit)


def matching(
    tx: Tx, terms: Sequence[int], scopes: Sequence[int] | None, limit: int, kin: Sequence[int] = ()
) -> list[int]:
    """Positions of the versions that hold most of `terms`, in these scopes or in any."""
    parameters = list(kin), tx.identity.key, [*terms, *kin], tx.now, scopes is None, list(scopes or ()), limit
    return [row[1] for row in tx.session.read(_MATCHING, *parameters)]


def current(tx: Tx, scopes: Sequence[int], limit: int, ranks: range = PLACED) -> list[Version]:
    """The active versions in these scopes whose claim to the profile is among `ranks`, best first."""
    # The first test is written out so that the partial index applies.
    placed = "m.profile > 0 AND " if ranks.start else ""
    condition = f"m.status = 'active' AND {placed}m.profile < ? AND m.expires > ? AND m.scope IN [?]"
    order = "ORDER BY m.profile DESC, m.position DESC LIMIT ?"
    return select(tx, f"{condition} {order}", ranks.stop, tx.now, list(scopes), limit)


def newest(tx: Tx, scopes: Sequence[int], upto: int, limit: int) -> list[Version]:
    """Those of the last few versions, of any status, that are in these scopes."""
    latest = "SELECT position FROM tk_memories WHERE owner = ? AND position <= ? ORDER BY position DESC LIMIT ?"
    found = select(tx, f"m.position IN ({latest}) AND m.scope IN [?]", tx.identity.key, upto, limit, list(scopes))
    return sorted(found, key=lambda version: -version.position)


def marks(tx: Tx) -> list[Marked]:
    """(slot, mark) of every version that no longer holds, oldest first."""
    rows = tx.read("SELECT position, slot, mark FROM tk_memories WHERE owner = ? AND retired IS NOT NULL")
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


def _claim(tx: Tx, body: bytes) -> Claim:
    return _claims.get(body) or _claims.put(body, tx.decode(body, Stated).claim, 3 * len(body))


def remarked(tx: Tx) -> None:
    tx.owner.marked = secrets.randbits(62)
