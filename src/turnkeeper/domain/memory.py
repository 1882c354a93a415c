"""Long-term memory's records."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

import msgspec

from turnkeeper.domain.plan import Reason


class Status(StrEnum):
    ACTIVE = "active"
    UNCERTAIN = "uncertain"
    REJECTED = "rejected"
    SUPERSEDED = "superseded"
    EXPIRED = "expired"
    RETRACTED = "retracted"


class Method(StrEnum):
    USER_CONFIRMED = "user-confirmed"
    APPLICATION = "application"
    EXTRACTED = "extracted"


class MemoryType(StrEnum):
    PREFERENCE = "preference"
    FACT = "fact"
    DECISION = "decision"
    PROCEDURE = "procedure"
    EPISODE = "episode"


class Claim(msgspec.Struct, frozen=True, omit_defaults=True):
    """What was put forward as a memory, as the log keeps it."""

    content: str
    method: Method
    type: MemoryType = MemoryType.FACT
    key: str | None = None
    source_ids: tuple[str, ...] = ()
    quote: str | None = None
    confidence: float = 1.0
    importance: float = 0.5
    standing: bool = False
    expires_at: datetime | None = None
    verdict: Status = Status.ACTIVE
    reason: Reason | None = None


class Mark(msgspec.Struct, frozen=True, array_like=True):
    """How to recognise statements of a fact that no longer holds. Terms are keyed hashes, not words."""

    reason: Reason
    before: int
    """Only what was said before this moment is stale: the user may state it anew."""
    terms: frozenset[int]
    value: frozenset[int]
    """The terms that the correction does not repeat."""
    sources: frozenset[int]
    """Log positions of the messages that the fact cited."""


@dataclass(frozen=True, slots=True)
class Memory:
    id: str
    owner_id: str
    scope: str
    type: MemoryType
    key: str | None
    content: str
    source_ids: list[str]
    quote: str | None
    method: Method
    confidence: float
    importance: float
    standing: bool
    """Whether it applies to every turn, as an allergy does, however unrelated the words."""
    status: Status
    reason: Reason | None
    """Why it may not be stated as fact. None if it is active."""
    supersedes: str | None
    created_at: datetime
    updated_at: datetime
    expires_at: datetime | None
