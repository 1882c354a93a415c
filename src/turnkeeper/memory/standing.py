"""Whether a version may be stated as fact, how it ages, and whether it belongs in every prompt."""

from typing import NamedTuple

from turnkeeper.domain.inputs import to_micros
from turnkeeper.domain.languages import says
from turnkeeper.domain.memo import memoised
from turnkeeper.domain.memory import Claim, MemoryType, Scope, Status
from turnkeeper.domain.plan import Reason
from turnkeeper.memory.statements import situation_of


class _Rule(NamedTuple):
    half_life: int
    """Days without new evidence or use in which its strength halves."""
    profile: bool
    """Whether an important one may be in every prompt."""


_RULES = {
    MemoryType.FACT: _Rule(730, profile=True),
    MemoryType.PREFERENCE: _Rule(365, profile=True),
    MemoryType.PROCEDURE: _Rule(365, profile=False),
    MemoryType.DECISION: _Rule(180, profile=False),
    MemoryType.EPISODE: _Rule(60, profile=False),
}
_REASONS = {Status.SUPERSEDED: Reason.SUPERSEDED, Status.EXPIRED: Reason.EXPIRED, Status.RETRACTED: Reason.RETRACTED}
DAY = 86_400_000_000
# Below this strength a memory is demoted: it enters a prompt only when a message is mostly about it.
FADED = 0.3
IMPORTANT = 0.7


def status_at(stored: Status, claim: Claim, now: int) -> Status:
    """Expiry is worked out on reading, so an expired version keeps its slot and revives no older one."""
    lapsed = claim.expires_at is not None and to_micros(claim.expires_at) <= now
    return Status.EXPIRED if lapsed and stored in (Status.ACTIVE, Status.UNCERTAIN) else stored


def exclusion(status: Status, claim: Claim) -> Reason | None:
    """Why a version may not be stated as fact, or None if it may."""
    if status is Status.REJECTED and claim.verdict is not Status.REJECTED:
        return Reason.REJECTED
    return _REASONS.get(status, claim.reason)


def strength(claim: Claim, *, idle: int, successes: int, failures: int) -> float:
    """Age counts in whole days, so that the same date gives the same prompt."""
    days = 0 if claim.vouched or claim.standing else max(idle // DAY, 0)
    return float(0.5 ** (days / _RULES[claim.type].half_life) * (successes + 1) / (successes + failures + 1))


@memoised(4096)
def is_private(text: str) -> bool:
    """Whether it touches on health or the like, and so enters a prompt only where it bears on the question."""
    return says("PRIVATE", text)


def profile_rank(claim: Claim) -> int:
    """Standing constraints come first, then what someone vouched for, then what matters most. 0 is no place."""
    if claim.standing or claim.scope is Scope.SESSION:
        return 2000 + round(claim.importance * 100)
    if not _RULES[claim.type].profile or situation_of(claim.content) or is_private(claim.content):
        return 0
    return (
        round(claim.importance * 100) + 1000
        if claim.vouched
        else round(claim.importance * 100) * (claim.importance >= IMPORTANT)
    )


def signals(claim: Claim, strength: float) -> dict[str, float]:
    """What a memory adds to the score that its text would get as a message. No labelled data sets these weights."""
    return {
        "memory": 2.0 + 0.3 * claim.vouched,
        "importance": claim.importance,
        "confidence": 3 * (claim.confidence - 1),
        "recency": 3 * (strength - 1),
        "scope": 0.0 if claim.scope in (Scope.USER, Scope.ORG) else 0.3,
    }
