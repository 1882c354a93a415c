"""Replaces a fact: of its eligible versions, the one that was said last is active, and the others get tombstones."""

from collections.abc import Sequence

from turnkeeper.domain.memory import Status, Tombstone
from turnkeeper.domain.plan import Reason
from turnkeeper.engine import stale_filter
from turnkeeper.engine.search import memory_index
from turnkeeper.memory import compare, tombstones
from turnkeeper.store import memories
from turnkeeper.store.memories import Version
from turnkeeper.store.transaction import Tx


def tombstone_for(tx: Tx, version: Version, reason: Reason, before: int, successor: str = "") -> Tombstone:
    claim = version.claim
    old, new, quoted = (stale_filter.words_of(tx, text) for text in (claim.content, successor, claim.quote or ""))
    sources = memories.sources(tx, [version.position])[version.position]
    return tombstones.new(reason, old, new, before, [source.position for source in sources], quoted)


def activate_latest(tx: Tx, fact_id: int, newcomers: Sequence[Version]) -> None:
    winner = memories.latest_eligible(tx, fact_id)
    if winner is None:
        return
    replaced = winner.supersedes
    for loser in {version.position: version for version in [*memories.of_facts(tx, [fact_id]), *newcomers]}.values():
        if loser.position == winner.position:
            continue
        reworded = loser.claim.by_rule and not winner.claim.by_rule and loser.said_at == winner.said_at
        same = reworded or compare.same_fact(loser.claim, winner.claim)
        tombstone = None if same else tombstone_for(tx, loser, Reason.SUPERSEDED, winner.said_at, winner.claim.content)
        # What a rule noticed gives way, unseen, to the same fact from a better source.
        absorbed = same and loser.claim.by_rule
        memories.deactivate(tx, loser.position, memories.MERGED if absorbed else Status.SUPERSEDED.value, tombstone)
        if loser.status is Status.ACTIVE:
            replaced = (loser.supersedes or replaced) if absorbed else loser.id
    for uncertain in memories.of_facts(tx, [fact_id], Status.UNCERTAIN):
        if uncertain.said_at < winner.said_at or (
            uncertain.said_at == winner.said_at and newcomers and not winner.claim.by_rule
        ):
            overruled = winner.claim.vouched and not compare.same_fact(uncertain.claim, winner.claim)
            tombstone = (
                tombstone_for(tx, uncertain, Reason.SUPERSEDED, winner.said_at, winner.claim.content)
                if overruled
                else None
            )
            memories.deactivate(tx, uncertain.position, Status.SUPERSEDED.value, tombstone)
    if winner.status not in (Status.ACTIVE, Status.REJECTED):
        memories.change(
            tx, winner.position, status=Status.ACTIVE.value, supersedes=replaced, retired_at=None, tombstone=None
        )
        memory_index.make_findable(tx, winner)
