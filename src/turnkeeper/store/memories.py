"""Versions of facts, their sources, and the terms that find them."""

import secrets
from collections.abc import Iterable, Sequence

import msgspec

from turnkeeper.domain import pacing
from turnkeeper.domain.cache import OwnerCache
from turnkeeper.domain.inputs import to_micros
from turnkeeper.domain.memory import Claim, Scope, Stated, Status, Tombstone
from turnkeeper.store.database import Row
from turnkeeper.store.log import IS_LIVE
from turnkeeper.store.transaction import Tx

# Stored statuses that callers never see. A forgotten version has only its tombstone left. A merged one was absorbed by
# another version. A withdrawn one stays retracted even if its sources are live.
FORGOTTEN, MERGED, WITHDRAWN = "forgotten", "merged", "withdrawn"
_SHOWN_AS = {MERGED: Status.SUPERSEDED, WITHDRAWN: Status.RETRACTED, **{status.value: status for status in Status}}
PLACED, ANY_RANK = range(1, 2**30), range(2**30)
_NEVER = 2**62
# Queries use the schema's names. A fact's id is in the column `slot`.
_COLUMN_OF = {"eligible": "contends", "said_at": "said", "tombstone": "mark", "retired_at": "retired"}
_SELECT = (
    "SELECT m.position, m.slot, m.status, m.contends, m.said, m.supersedes, m.updated, m.used, m.successes, "
    "m.failures, e.id, e.at, e.body FROM tk_memories m CROSS JOIN tk_events e WHERE m.owner = ? AND e.owner = m.owner "
    f"AND e.position = m.position AND m.status <> '{FORGOTTEN}' AND "
)
# A term weighs more the fewer memories have it, and less if it is only a synonym of a term in the query.
_MATCHING = (
    "SELECT 1, memory, sum(worth) FROM (SELECT memory, CASE WHEN term IN [?] THEN 100000 ELSE 500000 END "
    "/ (count(*) OVER (PARTITION BY term) + 4) AS worth FROM tk_memory_terms WHERE owner = ? "
    "AND term IN [?] AND expires > ? AND (? OR scope IN [?])) AS held "
    "GROUP BY memory ORDER BY sum(worth) DESC, memory DESC LIMIT ?"
)

FactTombstone = tuple[int, Tombstone]
_claims: OwnerCache[Claim] = OwnerCache(8_000_000)


class Version(msgspec.Struct, frozen=True):
    position: int
    fact_id: int
    status: Status
    eligible: bool
    said_at: int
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
        """When search stops finding it. A fact with an `until` date never expires: it stays findable as history."""
        return to_micros(self.claim.expires_at) if self.claim.expires_at and not self.claim.until else _NEVER


def scope_key(tx: Tx, scope: Scope, identity: str | None, project: str | None = None) -> int:
    if scope is Scope.USER or scope is Scope.ORG:
        return 0
    return tx.keyed_hash(f"{scope}\0{identity}" + (f"\0{project}" if project else "")) + 1


def scope_of(tx: Tx, claim: Claim) -> int:
    return scope_key(tx, claim.scope, claim.scope_id, claim.project)


def _select(tx: Tx, condition: str, *parameters: object) -> list[Version]:
    versions = []
    for position, fact_id, status, eligible, *rest, body in tx.read(_SELECT + condition, *parameters):
        flags = status == MERGED, status == WITHDRAWN
        fields: Row = position, fact_id, _SHOWN_AS[status], bool(eligible), *rest, _claim(tx, body), *flags
        versions.append(Version(*fields))
    return versions


def add(tx: Tx, version: Version, profile: int) -> None:
    row = version.position, version.fact_id, version.status.value, int(version.eligible), version.said_at, profile, None
    tx.insert(
        "tk_memories", [(*row, version.updated, None, None, version.expires, scope_of(tx, version.claim), 0, 0, 0)]
    )
    tx.owner.last_memory_position = version.position


def delete_text(tx: Tx, position: int, tombstone: Tombstone | None) -> None:
    """Replace a version's row with a tombstone. In a rebuild it has no row yet, since its text left the log."""
    tx.write("DELETE FROM tk_memories WHERE owner = ? AND position = ?", position)
    tx.insert("tk_memories", [(position, 0, FORGOTTEN, 0, 0, 0, None, tx.now, None, None, 0, 0, 0, 0, 0)])
    deactivate(tx, position, FORGOTTEN, tombstone)
    add_sources(tx, position, tombstone.sources if tombstone else ())


def tombstone_at(tx: Tx, position: int) -> Tombstone | None:
    ((tombstone,),) = tx.read("SELECT mark FROM tk_memories WHERE owner = ? AND position = ?", position)
    return msgspec.msgpack.decode(tombstone, type=Tombstone) if tombstone else None


def move(tx: Tx, fact_ids: Sequence[int], into: int) -> None:
    for fact_id in fact_ids:
        tx.update("tk_memories", "slot = ?", fact_id, slot=into)
        tombstones_changed(tx)


def clear(tx: Tx) -> list[tuple[int, int]]:
    """Delete the memory rows that a replay of the log rebuilds. Returns (position, time) of each last use."""
    used = tx.read("SELECT position, used FROM tk_memories WHERE owner = ? AND used > 0")
    for table in ("tk_memories", "tk_sources", "tk_memory_terms", "tk_requests", "tk_hidden"):
        tx.write(f"DELETE FROM {table} WHERE owner = ?")
    tx.owner.last_memory_position = tx.owner.last_retired_at = 0
    tombstones_changed(tx)
    return used


def set_last_used(tx: Tx, position: int, moment: int) -> None:
    tx.update("tk_memories", "position = ?", position, used=moment)


def touch(tx: Tx, positions: list[int]) -> None:
    if positions:
        tx.update("tk_memories", "position IN [?]", positions, used=tx.now)


def change(tx: Tx, position: int, **values: object) -> None:
    columns = {_COLUMN_OF.get(name, name): value for name, value in values.items()}
    tx.update("tk_memories", "position = ?", position, updated=tx.now, **columns)
    if "tombstone" in values:
        tombstones_changed(tx)


def set_terms(tx: Tx, position: int, terms: Iterable[int], expires: int = _NEVER, scope: int = 0) -> None:
    # Without the subquery, SQLite walks all of the owner's terms rather than use an index that lacks some columns.
    own = "SELECT term FROM tk_memory_terms WHERE owner = ? AND memory = ?"
    sql = f"DELETE FROM tk_memory_terms WHERE owner = ? AND memory = ? AND term IN ({own})"
    tx.write(sql, position, tx.identity.key, position)
    tx.insert("tk_memory_terms", [(term, position, expires, scope) for term in set(terms)])


def deactivate(tx: Tx, position: int, status: str, tombstone: Tombstone | None) -> None:
    change(
        tx,
        position,
        status=status,
        retired_at=tombstone and tombstone.before,
        tombstone=tombstone and msgspec.msgpack.encode(tombstone),
    )
    set_terms(tx, position, ())
    if tombstone:
        tx.owner.last_retired_at = max(tx.owner.last_retired_at, tombstone.before)


def at_positions(tx: Tx, positions: Sequence[int]) -> list[Version]:
    found = _select(tx, "m.position IN [?]", list(positions)) if positions else []
    return sorted(found, key=lambda version: version.position)


def everything(tx: Tx, statuses: Sequence[str]) -> list[Version]:
    return _select(tx, "m.status IN [?] ORDER BY m.position", list(statuses))


def claims_after(
    tx: Tx, statuses: Sequence[str], after: int | None, limit: int, *, newest_first: bool
) -> list[tuple[int, Status, Claim]]:
    """(position, status, claim) of the next versions. They bypass the cache, which a long scan would only flush."""
    beyond, order, start = ("<", "DESC", _NEVER) if newest_first else (">", "ASC", 0)
    sql = (
        "SELECT m.position, m.status, (SELECT e.body FROM tk_events e WHERE e.owner = m.owner AND e.position = "
        f"m.position) FROM tk_memories m WHERE m.owner = ? AND m.position {beyond} ? AND m.status IN [?] "
        f"ORDER BY m.position {order} LIMIT ?"
    )
    rows = tx.read(sql, start if after is None else after, list(statuses), limit)
    return [(at, _SHOWN_AS[status], tx.decode(body, Stated).claim) for at, status, body in pacing.paced(rows)]


def every_version(tx: Tx) -> list[Version]:
    return _select(tx, "TRUE ORDER BY m.position")


def said_before(tx: Tx, moment: int) -> list[Version]:
    return _select(tx, "m.said < ?", moment)


def versions_of(tx: Tx, fact_id: int) -> list[Version]:
    return _select(tx, "m.slot = ?", fact_id)


def of_facts(tx: Tx, fact_ids: Sequence[int], status: Status = Status.ACTIVE) -> list[Version]:
    """These facts' versions with this status. It is a literal, not a parameter, so that the partial indexes apply."""
    found = _select(tx, f"m.status = '{status.value}' AND m.slot IN [?]", list(fact_ids)) if fact_ids else []
    return sorted(found, key=lambda version: version.position)


def latest_eligible(tx: Tx, fact_id: int) -> Version | None:
    found = _select(tx, "m.slot = ? AND m.contends = 1 ORDER BY m.said DESC, m.position DESC LIMIT 1", fact_id)
    return found[0] if found else None


def predecessors(tx: Tx, fact_id: int, limit: int) -> list[Version]:
    """Earlier values of a fact, the latest first."""
    condition = "m.slot = ? AND m.contends = 1 AND m.status = 'superseded' AND m.mark IS NOT NULL"
    return _select(tx, f"{condition} ORDER BY m.said DESC, m.position DESC LIMIT ?", fact_id, limit)


def matching(
    tx: Tx, terms: Sequence[int], scopes: Sequence[int] | None, limit: int, synonyms: Sequence[int] = ()
) -> list[int]:
    """Positions of the versions that hold most of `terms`, in these scopes or in any."""
    parameters = list(synonyms), tx.identity.key, [*terms, *synonyms], tx.now, scopes is None, list(scopes or ()), limit
    return [row[1] for row in tx.raw.read(_MATCHING, *parameters)]


def holding(tx: Tx, terms: Sequence[int]) -> list[tuple[int, int, int]]:
    """(term, scope, position) for each version that one of these terms finds, in that order."""
    sql = "SELECT term, scope, memory FROM tk_memory_terms WHERE owner = ? AND term IN [?]"
    return sorted(tx.read(sql, list(terms))) if terms else []


def current(tx: Tx, scopes: Sequence[int], limit: int, ranks: range = PLACED) -> list[Version]:
    """The active versions in these scopes, best rank in the profile first. `ranks` limits which ranks are included."""
    # `profile > 0` is a literal, not a parameter, so that the partial index applies.
    ranked = "m.profile > 0 AND " if ranks.start else ""
    condition = f"m.status = 'active' AND {ranked}m.profile < ? AND m.expires > ? AND m.scope IN [?]"
    order = "ORDER BY m.profile DESC, m.position DESC LIMIT ?"
    return _select(tx, f"{condition} {order}", ranks.stop, tx.now, list(scopes), limit)


def newest(tx: Tx, scopes: Sequence[int], upto: int, limit: int) -> list[Version]:
    """Of the last `limit` versions up to a position, whatever their status, those that are in these scopes."""
    latest = "SELECT position FROM tk_memories WHERE owner = ? AND position <= ? ORDER BY position DESC LIMIT ?"
    found = _select(tx, f"m.position IN ({latest}) AND m.scope IN [?]", tx.identity.key, upto, limit, list(scopes))
    return sorted(found, key=lambda version: -version.position)


def all_tombstones(tx: Tx) -> list[FactTombstone]:
    """(fact_id, tombstone) of every deactivated version, oldest first."""
    rows = tx.read("SELECT position, slot, mark FROM tk_memories WHERE owner = ? AND retired IS NOT NULL")
    return [(fact_id, msgspec.msgpack.decode(tombstone, type=Tombstone)) for _, fact_id, tombstone in sorted(rows)]


def add_sources(tx: Tx, position: int, sources: Iterable[int]) -> None:
    for source in sources:
        tx.write("INSERT INTO tk_sources VALUES (?, ?, ?) ON CONFLICT DO NOTHING", position, source)


class Source(msgspec.Struct, frozen=True):
    """A message that a version cites, or the memory event in which someone vouched for it."""

    position: int
    id: str
    said_at: int
    is_message: bool
    live: bool


def sources(tx: Tx, positions: Sequence[int]) -> dict[int, list[Source]]:
    found: dict[int, list[Source]] = {position: [] for position in positions}
    sql = (
        f"SELECT s.memory, e.position, e.id, e.said, e.kind = 'message', {IS_LIVE} FROM tk_sources s "
        "CROSS JOIN tk_events e WHERE s.owner = ? AND s.memory IN [?] AND e.owner = s.owner "
        "AND e.position = s.source"
    )
    for memory, position, identity, said_at, is_message, live in (
        sorted(tx.read(sql, list(positions))) if positions else ()
    ):
        found[memory].append(Source(position, identity, said_at, bool(is_message), bool(live) or not is_message))
    return found


def citing(tx: Tx, messages: Sequence[int]) -> list[Version]:
    rows = tx.read("SELECT memory FROM tk_sources WHERE owner = ? AND source IN [?]", list(messages))
    return at_positions(tx, [memory for (memory,) in rows])


def _claim(tx: Tx, body: bytes) -> Claim:
    return _claims.get(tx.identity.key, body) or _claims.put(
        tx.identity.key, body, tx.decode(body, Stated).claim, 3 * len(body)
    )


def tombstones_changed(tx: Tx) -> None:
    tx.owner.tombstones_version = secrets.randbits(62)
