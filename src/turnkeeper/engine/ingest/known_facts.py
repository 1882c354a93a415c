"""Chooses the stored facts that the memory model sees beside new messages."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

from turnkeeper.domain.memory import MemoryType, Status
from turnkeeper.engine.memory import write
from turnkeeper.memory import dates, eligibility, evidence
from turnkeeper.store import memories
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Version
from turnkeeper.store.transaction import Tx

# An update seldom shares a word with its fact, so the model sees every fact while there are no more than this.
MOST_FACTS = 150
_MOST_LOADED, _HITS_EACH, _LONGEST = 2000, 12, 300


class Known(NamedTuple):
    facts: dict[str, Version]
    """Keyed by the short id that the model sees, such as "f1"."""
    guesses: frozenset[int]
    """Positions of the facts that the rules extracted from the new messages."""
    scopes: Sequence[int]
    complete: bool

    def listed(self, tx: Tx) -> dict[str, dict[str, str]]:
        """The facts' texts for the prompt, by category and then by short id. A rule's guess starts with "?"."""
        found: dict[str, dict[str, str]] = {}
        for name, version in self.facts.items():
            prefix = "? " if version.position in self.guesses else ""
            found.setdefault(version.claim.category or "other", {})[name] = prefix + tx.redactor.for_model(
                fact_text(version)
            )
        return found


def fact_text(version: Version) -> str:
    claim = version.claim
    text = evidence.abridged(dates.annotated(claim.content, claim.dates), _LONGEST)
    return dates.with_days(eligibility.attributed(claim.subject, text), until=claim.until, on=claim.on)


def choose(tx: Tx, scopes: Sequence[int], messages: Sequence[EventRow], most: int) -> Known:
    user_messages = [message for message in messages if message.role == "user"]
    cited = memories.citing(tx, [message.position for message in user_messages])
    ids = {message.id for message in user_messages}
    guesses = [
        v for v in cited if v.claim.by_rule and v.status is Status.ACTIVE and not ids.isdisjoint(v.claim.source_ids)
    ]
    loaded = memories.current(tx, scopes, _MOST_LOADED, memories.ANY_RANK)
    current = [version for version in _active(tx, loaded) if version.claim.type is not MemoryType.EPISODE]
    chosen = current
    if len(current) > most:
        hits = [_active(tx, write.related(tx, tx.text(m)[:2000], scopes, _HITS_EACH)) for m in user_messages]
        chosen = _likeliest(current, _interleaved(hits)[: most // 2], most)
    chosen = sorted({v.position: v for v in (*chosen, *guesses)}.values(), key=lambda version: version.position)
    facts = {f"f{number}": version for number, version in enumerate(chosen, 1)}
    return Known(facts, frozenset(version.position for version in guesses), scopes, len(current) <= most)


def _likeliest(current: Sequence[Version], hits: Sequence[Version], most: int) -> list[Version]:
    """Search hits first, then standing and important facts, then the hits' categories and the newest facts in turn."""
    newest = sorted(current, key=lambda version: (version.claim.vouched, -version.said_at, -version.position))
    core = [v for v in newest if v.claim.standing or v.claim.importance >= eligibility.IMPORTANT][: most // 5]
    hit_categories = [name for name, _ in Counter(hit.claim.category for hit in hits).most_common()]
    by_category = _interleaved([[v for v in newest if v.claim.category == name] for name in hit_categories])
    ordered = chain(hits, core, _interleaved([by_category, newest]))
    return list({version.position: version for version in ordered}.values())[:most]


def _active(tx: Tx, versions: Sequence[Version]) -> list[Version]:
    return [v for v in versions if eligibility.status_at(v.status, v.claim, tx.now) is Status.ACTIVE]


def _interleaved(lists: Sequence[Sequence[Version]]) -> list[Version]:
    return list({version.position: version for row in zip_longest(*lists) for version in row if version}.values())
