"""The prompt plan: a record of what went into one prompt, what was left out, and why."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal


class Reason(StrEnum):
    OVER_BUDGET = "over_budget"
    OUTSIDE_WINDOW = "outside_window"
    NOT_RELEVANT = "not_relevant"
    DUPLICATE = "duplicate"
    BLANK = "blank"
    ORPHANED = "orphaned"
    SUPERSEDED = "superseded"
    EXPIRED = "expired"
    ENDED = "ended"
    FORGOTTEN = "forgotten"
    EXPOSED = "exposed"
    DELETED = "deleted"
    RETRACTED = "retracted"
    REJECTED = "rejected"
    OVERRIDDEN = "overridden"
    FADED = "faded"
    SENSITIVE = "sensitive"
    TRANSIENT = "transient"
    NO_PROVENANCE = "no_provenance"
    UNSUPPORTED = "unsupported"
    UNVERIFIED = "unverified"
    LOW_CONFIDENCE = "low_confidence"
    OUTRANKED = "outranked"
    REFUSED = "refused"


@dataclass(frozen=True, slots=True)
class Exclusion:
    id: str
    reason: Reason


@dataclass(frozen=True, slots=True)
class PromptPlan:
    """Ids and counts only, never text. Its size is bounded by the budget, not by the conversation."""

    boundary: int
    """The last position in the user's log that history and recall could see."""
    budget: int
    tokens: int
    sections: dict[str, int]
    """Tokens by section. They add up to `tokens`."""
    current_ids: list[str] = field(default_factory=list)
    history_ids: list[str] = field(default_factory=list)
    memory_ids: list[str] = field(default_factory=list)
    uncertain_ids: list[str] = field(default_factory=list)
    recalled_ids: list[str] = field(default_factory=list)
    summary_ids: list[str] = field(default_factory=list)
    """Summary items and tool digests. Each id is that of its message, then `#` and a number."""
    handoff_ids: list[str] = field(default_factory=list)
    shortened_ids: list[str] = field(default_factory=list)
    excluded: list[Exclusion] = field(default_factory=list)
    requested_budget: int | None = None
    """The budget that was asked for, if the model's own limit lowered it."""
    truncated: bool = False
    """Whether the provider reported reading only part of this prompt."""
    conversation_ids: list[str] = field(default_factory=list)
    """The conversations whose one-line summaries it holds."""
    repaired_ids: list[str] = field(default_factory=list)
    """Messages that lost or changed a part which this model could not take."""


Fidelity = Literal["exact", "not_stored", "forgotten", "erased", "unavailable"]
"""Whether a part of a past prompt could be rebuilt, or why not. `unavailable` means that its source has changed."""


@dataclass(frozen=True, slots=True)
class SentPart:
    """One line of a block that Turnkeeper added."""

    section: str
    """As in a plan's `sections`."""
    id: str
    text: str
    status: Fidelity


@dataclass(frozen=True, slots=True)
class SentMessage:
    role: str
    text: str
    raw: dict[str, Any] | None
    """The whole message in OpenAI's format, if it is exact."""
    id: str | None
    section: Literal["system", "history", "current", "context"]
    status: Fidelity
    shortened: bool = False
    repaired: bool = False
    parts: list[SentPart] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class SentPrompt:
    reply_id: str
    exact: bool
    """Whether all of it was rebuilt, and matches the hash that was stored with the turn."""
    messages: list[SentMessage]
