"""How a memory loses strength with age, disuse and failure."""

from turnkeeper.domain.memory import Claim, MemoryType

# Days without new evidence or use in which a memory's strength halves.
_HALF_LIVES = {
    MemoryType.FACT: 730,
    MemoryType.PREFERENCE: 365,
    MemoryType.PROCEDURE: 365,
    MemoryType.DECISION: 180,
    MemoryType.EPISODE: 60,
}
DAY = 86_400_000_000
# Below this strength a memory is demoted: it enters a prompt only when a message is mostly about it.
FADED = 0.3


def strength(claim: Claim, *, idle: int, successes: int, failures: int) -> float:
    """Age counts in whole days, so that the same date gives the same prompt."""
    days = 0 if claim.vouched or claim.standing else max(idle // DAY, 0)
    return float(0.5 ** (days / _HALF_LIVES[claim.type]) * (successes + 1) / (successes + failures + 1))
