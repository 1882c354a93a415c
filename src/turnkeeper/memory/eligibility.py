"""Whether a version may be stated as fact, whether it is sensitive, and its rank in the profile."""

import re
from datetime import date

from turnkeeper.domain.cache import memoised
from turnkeeper.domain.inputs import to_micros
from turnkeeper.domain.memory import Claim, MemoryType, Scope, Status
from turnkeeper.domain.plan import Reason
from turnkeeper.text import disclosure
from turnkeeper.text.patterns import says
from turnkeeper.text.terms import fold

_REASONS = {
    Status.SUPERSEDED: Reason.SUPERSEDED,
    Status.EXPIRED: Reason.EXPIRED,
    Status.RETRACTED: Reason.RETRACTED,
    Status.ENDED: Reason.ENDED,
    Status.HIDDEN: Reason.FORGOTTEN,
}
_ONLY_WHEN_RELEVANT = MemoryType.PROCEDURE, MemoryType.EPISODE
IMPORTANT = 0.7
# The ranks in the profile of facts that are neither standing, important nor vouched for.
ORDINARY = range(1, 1000)


def status_at(stored: Status, claim: Claim, now: int) -> Status:
    """Expiry is computed on reading. An expired version stays active in the store, so no older one comes back."""
    if claim.ends and stored is Status.ACTIVE:
        return Status.ENDED
    expired = claim.expires_at is not None and to_micros(claim.expires_at) <= now
    return Status.EXPIRED if expired and stored in (Status.ACTIVE, Status.UNCERTAIN) else stored


def exclusion(status: Status, claim: Claim) -> Reason | None:
    """Why a version may not be stated as fact, or None if it may."""
    if status is Status.REJECTED and claim.verdict is not Status.REJECTED:
        return Reason.REJECTED
    return _REASONS.get(status, claim.reason)


@memoised(4096)
def is_private(text: str) -> bool:
    """Whether the text is about health or the like, and so should enter a prompt only when it is relevant."""
    return disclosure.is_private(fold(text))


def is_sensitive(claim: Claim) -> bool:
    """A standing fact never counts as sensitive, since it must apply to every turn however private it is."""
    return not claim.standing and (is_private(claim.content) if claim.sensitive is None else claim.sensitive)


def is_safety(claim: Claim) -> bool:
    return claim.standing and (_names_a_danger(claim.content) if claim.safety is None else claim.safety)


@memoised(4096)
def _names_a_danger(text: str) -> bool:
    return says("SAFETY", text)


def has_passed(claim: Claim, today: date) -> bool:
    """Whether the claim is about an event whose day has passed."""
    return claim.on is not None and claim.on < today and claim.until is None


def attributed(subject: str, text: str) -> str:
    """The text, prefixed with its subject unless it already names them."""
    named = not subject or re.search(rf"(?<![a-z]){re.escape(subject.casefold())}(?![a-z])", text.casefold())
    return text if named else f"{subject}: {text}"


def profile_rank(claim: Claim) -> int:
    """Higher is better: safety facts, other standing or session facts, important or vouched ones, then the rest.

    0 means that the claim is left out of the profile.
    """
    if claim.ends or (claim.type in _ONLY_WHEN_RELEVANT and not claim.standing and claim.scope is not Scope.SESSION):
        return 0
    tier = 2 if claim.standing or claim.scope is Scope.SESSION else int(claim.vouched or claim.importance >= IMPORTANT)
    return ORDINARY.stop * (tier + is_safety(claim)) + max(round(claim.importance * 100), 1)


def signals(claim: Claim, strength: float) -> dict[str, float]:
    """Bonuses to the search score that a memory's text would get as a message. The weights are not fitted to data."""
    return {
        "memory": 2.0 + 0.3 * claim.vouched,
        "importance": claim.importance,
        "confidence": 3 * (claim.confidence - 1),
        "recency": 3 * (strength - 1),
        "scope": 0.0 if claim.scope in (Scope.USER, Scope.ORG) else 0.3,
    }
