"""Finds the current memories that a memory disagrees with, so that a reader can be shown both sides."""

from collections import defaultdict
from collections.abc import Sequence

from turnkeeper.domain.memory import Status
from turnkeeper.engine.search import memory_index
from turnkeeper.memory import compare, eligibility
from turnkeeper.memory.rules.statements import fact_in
from turnkeeper.store import memories
from turnkeeper.store.memories import Version
from turnkeeper.store.transaction import Tx

# Of the versions that give a value to one topic, only the newest are compared.
_MOST_COMPARED = 16


def of(tx: Tx, versions: Sequence[Version]) -> dict[int, list[str]]:
    """By position, the ids of the other sides, oldest first. Only active and uncertain versions are in a conflict."""
    current = [version for version in versions if _is_current(tx, version)]
    found: dict[int, dict[int, str]] = defaultdict(dict)
    for version, other in (*_disputes(tx, current), *_differing_values(tx, current)):
        if _is_current(tx, other) and not compare.same_fact(version.claim, other.claim):
            found[version.position][other.position] = other.id
    return {position: [others[at] for at in sorted(others)] for position, others in found.items()}


def _is_current(tx: Tx, version: Version) -> bool:
    return eligibility.status_at(version.status, version.claim, tx.now) in (Status.ACTIVE, Status.UNCERTAIN)


def _disputes(tx: Tx, versions: Sequence[Version]) -> list[tuple[Version, Version]]:
    """A fact's active version and its uncertain ones."""
    pairs = []
    for own, opposite in ((Status.ACTIVE, Status.UNCERTAIN), (Status.UNCERTAIN, Status.ACTIVE)):
        by_fact = defaultdict(list)
        for version in versions:
            if version.status is own:
                by_fact[version.fact_id].append(version)
        others = memories.of_facts(tx, list(by_fact), opposite)
        pairs += [(version, other) for other in others for version in by_fact[other.fact_id]]
    return pairs


def _differing_values(tx: Tx, versions: Sequence[Version]) -> list[tuple[Version, Version]]:
    """Separate facts of one scope that give different values to something that has only one, such as a home town."""
    topics = [
        (version, memory_index.topic_term(tx, fact.topic), memories.scope_of(tx, version.claim))
        for version in versions
        if (fact := fact_in(version.claim.content)) and fact.exclusive
    ]
    holders = defaultdict(list)
    for term, scope, position in memories.holding(tx, list({term for _, term, _ in topics})):
        holders[term, scope].append(position)
    rivals = [
        (version, position)
        for version, term, scope in topics
        for position in holders[term, scope][-_MOST_COMPARED:]
        if position != version.position
    ]
    others = {other.position: other for other in memories.at_positions(tx, list({at for _, at in rivals}))}
    pairs = [(version, others[position]) for version, position in rivals if position in others]
    return [
        (version, other)
        for version, other in pairs
        if not (version.claim.key and other.claim.key) and compare.contradicts(version.claim, other.claim)
    ]
