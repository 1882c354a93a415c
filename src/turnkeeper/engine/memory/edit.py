"""What a user can do to a memory: confirm, edit or reject it, and what forgetting it covers."""

from collections.abc import Sequence

from msgspec.structs import replace

from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.memory import Forgotten, MemoryType, Method, Rejected, Reported, Status, Tombstone
from turnkeeper.engine.core.events import is_undated
from turnkeeper.engine.memory import change_log, write
from turnkeeper.engine.search import memory_index
from turnkeeper.memory import eligibility
from turnkeeper.store import log, memories, search
from turnkeeper.store.memories import Version
from turnkeeper.store.transaction import Tx

_MOST_COMPARED = 8


def vouch(tx: Tx, version: Version, content: str | None) -> Version:
    """Confirm a memory as it is, or with new `content`. Either way it is stored as confirmed by the user."""
    claim = replace(
        version.claim,
        method=Method.USER_CONFIRMED,
        confidence=1.0,
        verdict=Status.ACTIVE,
        reason=None,
        by_rule=False,
        source_ids=(),
        evidence="user" if version.claim.unreviewed else version.claim.evidence,
    )
    if eligibility.status_at(Status.ACTIVE, claim, tx.now) is Status.EXPIRED:
        claim = replace(claim, expires_at=None, until=None)
    if content is not None:
        claim = replace(claim, content=content, quote=None, dates={}, evidence="user", ends=False, rests_on=())
        claim = replace(claim, since=None, on=None, safety=claim.safety or None, sensitive=claim.sensitive or None)
    elif live := log.with_ids(tx, version.claim.source_ids, live=True):
        claim = replace(claim, source_ids=tuple(live))
    # An import keeps its date, so that reviewing old memories does not put them ahead of what was said since.
    reviewed = version.claim.unreviewed and version.status is Status.UNCERTAIN and content is None
    at = version.said_at if reviewed and not is_undated(version.said_at) else None
    return write.remember(tx, claim, version.fact_id, at)


def reject(tx: Tx, version: Version) -> Version:
    if version.status in (Status.ACTIVE, Status.UNCERTAIN):
        for each in (version, *(write.copies(tx, version) if version.status is Status.ACTIVE else ())):
            change_log.record(tx, Rejected(each.position))
    elif version.status is not Status.REJECTED:
        raise InvalidInput(f"The memory is {version.status}. Only an active or uncertain one can be rejected.")
    return memories.at_positions(tx, [version.position])[0]


def report(tx: Tx, version: Version, success: bool) -> Version:
    if version.claim.type is not MemoryType.PROCEDURE:
        raise InvalidInput("Only a procedure has outcomes. Reject or edit a memory of another type.")
    change_log.record(tx, Reported(version.position, success))
    return memories.at_positions(tx, [version.position])[0]


def _uncertain_about(tx: Tx, versions: Sequence[Version]) -> list[Version]:
    """Uncertain claims that quote the same sentences as these versions, or have their text among their search words."""
    quotes, known = {version.claim.quote for version in versions}, [version.position for version in versions]
    contents = [version.claim.content for version in versions[-_MOST_COMPARED:]]
    cited = [source.position for sources in memories.sources(tx, known).values() for source in sources]
    matching = memories.matching(tx, memory_index.lookup_terms(tx, " ".join(contents), ""), None, 64)
    return [
        other
        for other in {v.position: v for v in memories.citing(tx, cited) + memories.at_positions(tx, matching)}.values()
        if other.claim.verdict is Status.UNCERTAIN and other.position not in known
        if other.claim.quote in quotes or any(content in other.claim.found_by for content in contents)
    ]


def versions_to_forget(tx: Tx, version: Version) -> list[Version]:
    """Every version of the fact, and of its copies in other words."""
    # A claim that did not pass verification is not a version of the fact that it named, so it is forgotten alone.
    if version.claim.verdict is not Status.ACTIVE:
        return [version]
    versions = memories.versions_of(tx, version.fact_id)
    fact_ids = {copy.fact_id for each in versions[-_MOST_COMPARED:] for copy in write.copies(tx, each)}
    versions += [each for fact_id in sorted(fact_ids) for each in memories.versions_of(tx, fact_id)]
    return versions + _uncertain_about(tx, versions)


def delete_text(tx: Tx, tombstones: dict[int, Tombstone | None]) -> None:
    change_log.record(tx, Forgotten(tombstones))
    log.empty(tx, list(tombstones))
    search.empty_vectors(tx, list(tombstones))
    search.invalidate_caches(tx)
