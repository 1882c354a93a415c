"""Long-term memory's records, and the changes to it that the log keeps.

A `field(name=...)` is the name under which a value is stored. It is part of the format, and cannot change.
"""

from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum

import msgspec
from msgspec import field

from turnkeeper.domain.plan import Reason


class Status(StrEnum):
    ACTIVE = "active"
    UNCERTAIN = "uncertain"
    REJECTED = "rejected"
    SUPERSEDED = "superseded"
    EXPIRED = "expired"
    RETRACTED = "retracted"
    ENDED = "ended"
    HIDDEN = "hidden"


class Method(StrEnum):
    USER_CONFIRMED = "user-confirmed"
    APPLICATION = "application"
    EXTRACTED = "extracted"
    IMPORTED = "imported"


class MemoryType(StrEnum):
    PREFERENCE = "preference"
    FACT = "fact"
    DECISION = "decision"
    PROCEDURE = "procedure"
    EPISODE = "episode"


class Scope(StrEnum):
    """From the narrowest to the widest."""

    SESSION = "session"
    AGENT = "agent"
    PROJECT = "project"
    USER = "user"
    ORG = "org"


class Claim(msgspec.Struct, frozen=True, omit_defaults=True):
    """What was put forward as a memory, and the gate's verdict on it."""

    content: str
    method: Method
    type: MemoryType = MemoryType.FACT
    scope: Scope = Scope.USER
    scope_id: str | None = None
    key: str | None = None
    source_ids: tuple[str, ...] = ()
    quote: str | None = None
    evidence: str = "user"
    confidence: float = 1.0
    importance: float = 0.5
    standing: bool = False
    expires_at: datetime | None = None
    dates: dict[str, str] = {}
    """What its relative dates meant when they were said."""
    found_by: str = ""
    """More words to find it by: a correction may not repeat what it is about."""
    by_rule: bool = False
    verdict: Status = Status.ACTIVE
    reason: Reason | None = None
    subject: str = ""
    """Whom or what it is about. Empty for the user."""
    category: str = ""
    since: date | None = None
    until: date | None = None
    on: date | None = None
    sensitive: bool | None = None
    safety: bool | None = None
    """Whether it is dangerous to ignore. For this and `sensitive`, None leaves it to a word list."""
    ends: bool = False
    """Whether it only says that its fact no longer holds."""
    project: str | None = None
    """For an agent's memory, the project that it was learnt in."""
    rests_on: tuple[int, ...] = ()
    """Log positions of the other messages and the facts that its text draws on."""
    corrects: tuple[int, ...] = ()
    """Log positions of the messages, and of the facts in other slots, that it makes out of date."""
    past_words: tuple[str, ...] = ()
    """Words of the user's language that mark a question about what it replaced."""

    @property
    def vouched(self) -> bool:
        return self.method in (Method.USER_CONFIRMED, Method.APPLICATION)


class Tombstone(msgspec.Struct, frozen=True, array_like=True):
    """How to recognise statements of a fact that no longer holds. Terms are keyed hashes, not words."""

    reason: Reason
    before: int
    """Only what the user said before this moment is stale: they may state it anew."""
    terms: frozenset[int]
    value: frozenset[int]
    """The terms that the correction does not repeat."""
    sources: frozenset[int]
    """Log positions of the messages that the fact cited."""
    quoted: frozenset[int] = frozenset()
    """The terms of its quote, which may share none with the fact."""


class Change(msgspec.Struct, frozen=True, tag_field="change", tag=str.lower):
    """A decision that was taken about memory. Replaying one takes no judgement and no model."""


class Stated(Change, frozen=True):
    claim: Claim
    fact_id: int = field(name="slot")
    sources: tuple[int, ...]
    said_at: int | None = field(default=None, name="said")
    """None if someone vouches for it as of this event."""
    merges: tuple[int, ...] = ()
    """Slots that turned out to hold the same fact."""


class Repeated(Change, frozen=True):
    memory: int
    sources: tuple[int, ...]
    said_at: int | None = field(default=None, name="said")


class Rejected(Change, frozen=True):
    memory: int


class Reported(Change, frozen=True):
    memory: int
    success: bool


class Forgotten(Change, frozen=True):
    tombstones: dict[int, Tombstone | None] = field(name="marks")


class Outdated(Change, frozen=True):
    """What replaced these versions was erased. They stay replaced."""

    tombstones: dict[int, Tombstone | None] = field(name="marks")


class Hidden(Change, frozen=True):
    """A message asked for these to be forgotten, or made them out of date. Editing that message away undoes it."""

    request: int
    reason: Reason
    messages: tuple[int, ...]
    tombstones: dict[int, Tombstone | None] = field(default_factory=dict, name="marks")
    """By the position of each version that it hides."""
    by_rule: bool = False


class Withdrawn(Change, frozen=True):
    """A version was never true, or has lost what it rested on. What it had replaced returns."""

    memory: int
    request: int = 0
    """The message that says so, if editing that away should undo it."""
    tombstone: Tombstone | None = field(default=None, name="mark")


AnyChange = Stated | Repeated | Rejected | Reported | Forgotten | Outdated | Hidden | Withdrawn


@dataclass(frozen=True, slots=True)
class Memory:
    id: str
    owner_id: str
    scope: Scope
    scope_id: str
    type: MemoryType
    key: str | None
    content: str
    source_ids: list[str]
    quote: str | None
    evidence: str
    """Whose word it rests on: `"user"`, `"tool"`, `"assistant"` or `"application"`."""
    method: Method
    confidence: float
    importance: float
    strength: float
    """From 0 to 1: what age, disuse and a procedure's failures have left of it."""
    standing: bool
    """Whether it applies to every turn, as an allergy does, however unrelated the words."""
    status: Status
    reason: Reason | None
    """Why it may not be stated as fact. None if it is active."""
    supersedes: str | None
    created_at: datetime
    updated_at: datetime
    expires_at: datetime | None
    subject: str | None = None
    """Whom or what it is about. None for the user."""
    category: str | None = None
    since: date | None = None
    until: date | None = None
    on: date | None = None
    sensitive: bool = False
    """Whether it enters a prompt only when it bears on the message."""


@dataclass(frozen=True, slots=True)
class ForgetRequest:
    """Something that the user asked, in a chat, to have forgotten. It is hidden from every model, but still stored."""

    id: str
    at: datetime
    memory_ids: list[str]
    message_ids: list[str]
    """The request itself is one of them. The replies to these are hidden too."""


@dataclass(frozen=True, slots=True)
class ExtractionCost:
    """What it would take for the memory model to read all of a user's messages."""

    messages: int
    calls: int
    input_tokens: int
