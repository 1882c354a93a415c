"""Whether a version may be stated as fact, and whether it belongs in every prompt."""

from turnkeeper.domain.inputs import to_micros
from turnkeeper.domain.memory import Claim, Method, Status
from turnkeeper.domain.plan import Reason

_REASONS = {
    Status.SUPERSEDED: Reason.SUPERSEDED,
    Status.EXPIRED: Reason.EXPIRED,
    Status.RETRACTED: Reason.RETRACTED,
}


def status_at(stored: Status, claim: Claim, now: int) -> Status:
    """Expiry is worked out on reading, so an expired version keeps its slot and revives no older one."""
    lapsed = claim.expires_at is not None and to_micros(claim.expires_at) <= now
    return Status.EXPIRED if lapsed and stored in (Status.ACTIVE, Status.UNCERTAIN) else stored


def exclusion(status: Status, claim: Claim) -> Reason | None:
    """Why a version may not be stated as fact, or None if it may."""
    return _REASONS.get(status, claim.reason)


def profile_rank(claim: Claim) -> int:
    """Standing constraints come first, then what someone vouched for. The rest enter only when relevant."""
    if not claim.standing and claim.method is Method.EXTRACTED:
        return 0
    return 1 + round(claim.importance * 100) + (1000 if claim.standing else 0)
