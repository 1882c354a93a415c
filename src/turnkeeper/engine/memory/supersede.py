"""Replaces a fact: of its eligible versions, the one that was said last is active, and the others get tombstones."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from turnkeeper.domain.memory import Status, Tombstone
from turnkeeper.domain.plan import Reason
from turnkeeper.engine import stale_filter
from turnkeeper.engine.search import memory_index
from turnkeeper.memory import compare, tombstones, values
from turnkeeper.memory.rules import statements
from turnkeeper.store import memories
from turnkeeper.store.memories import Version
from turnkeeper.store.transaction import Tx
from turnkeeper.text import wording


def tombstone_for(tx: Tx, version: Version, reason: Reason, before: int, successor: str = "") -> Tombstone:
    claim = version.claim
    old, new, quoted = (stale_filter.words_of(tx, text) for text in (claim.content, successor, claim.quote or ""))
    sources = memories.sources(tx, [version.position])[version.position]
    return tombstones.new(reason, old, new, before, [source.position for source in sources], quoted)


def tombstones_on_request(tx: Tx, versions: Sequence[Version], before: int) -> dict[int, Tombstone | None]:
    """By position, for versions that the user asked to forget. Unlike others, these apply to the window too."""
    found: dict[int, Tombstone | None] = {version.position: None for version in versions}
    current = memories.everything(tx, [Status.ACTIVE.value, Status.UNCERTAIN.value]) if versions else []
    others = [each for each in current if each.position not in found]
    kept = [set(wording.content_stems(each.claim.content)) for each in others if not each.claim.unreviewed]
    for version in (each for each in versions if each.claim.verdict is not Status.REJECTED):
        tombstone, content = tombstone_for(tx, version, Reason.FORGOTTEN, before), version.claim.content
        # With no words of its own, it still needs a hint to show that it was asked for.
        hints = tombstone.terms | {tx.keyed_hash(form) for form in ("", *values.short_forms(content))}
        stated = statements.fact_in(content)
        phrases = values.phrases_of(content, stated.value if stated and stated.exclusive else "")
        # A name that a remaining fact holds gives nothing away, and other sentences about it should stay.
        telling = (frozenset(map(tx.keyed_hash, each)) for each in phrases if not any(each <= words for words in kept))
        found[version.position] = replace(tombstone, hints=hints, phrases=tuple(telling))
    return found


def imports_repeating(tx: Tx, against: Mapping[int, Tombstone | None]) -> list[Version]:
    """The unreviewed imports that state one of these facts. Confirming one would bring the fact back."""
    known = list(filter(None, against.values()))
    uncertain = memories.everything(tx, [Status.UNCERTAIN.value]) if known else []
    return [v for v in uncertain if v.claim.unreviewed and stale_filter.says_any(tx, v.claim.content, 0, 0, known)]


def activate_latest(tx: Tx, fact_id: int, newcomers: Sequence[Version]) -> None:
    latest = memories.latest_eligible(tx, fact_id)
    if latest is None:
        return
    replaced = latest.supersedes
    for other in {version.position: version for version in [*memories.of_facts(tx, [fact_id]), *newcomers]}.values():
        if other.position == latest.position:
            continue
        reworded = other.claim.by_rule and not latest.claim.by_rule and other.said_at == latest.said_at
        same = reworded or compare.same_fact(other.claim, latest.claim)
        tombstone = None if same else tombstone_for(tx, other, Reason.SUPERSEDED, latest.said_at, latest.claim.content)
        # A rule's version of the same fact is merged into the better one, and so does not show in its history.
        absorbed = same and other.claim.by_rule
        memories.deactivate(tx, other.position, memories.MERGED if absorbed else Status.SUPERSEDED.value, tombstone)
        if other.status is Status.ACTIVE:
            replaced = (other.supersedes or replaced) if absorbed else other.id
    for uncertain in memories.of_facts(tx, [fact_id], Status.UNCERTAIN):
        decided = uncertain.said_at == latest.said_at and newcomers and not latest.claim.by_rule
        # An import's evidence is older than the import, and settles it all the same.
        reviewed = uncertain.claim.unreviewed and uncertain.position < latest.position
        if uncertain.said_at < latest.said_at or decided or reviewed:
            overruled = latest.claim.vouched and not compare.same_fact(uncertain.claim, latest.claim)
            tombstone = (
                tombstone_for(tx, uncertain, Reason.SUPERSEDED, latest.said_at, latest.claim.content)
                if overruled
                else None
            )
            memories.deactivate(tx, uncertain.position, Status.SUPERSEDED.value, tombstone)
    if latest.status not in (Status.ACTIVE, Status.REJECTED):
        memories.change(
            tx, latest.position, status=Status.ACTIVE.value, supersedes=replaced, retired_at=None, tombstone=None
        )
        memory_index.make_findable(tx, latest)
