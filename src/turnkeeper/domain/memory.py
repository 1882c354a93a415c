"""The records of long-term memory, and the changes to memory that are stored in the event log.

A `field(name=...)` is the name under which a value is stored. It is part of the format, and cannot change.
"""

import dataclasses
from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum

import msgspec
from msgspec import field

from turnkeeper.domain.metadata import Metadata
from turnkeeper.domain.plan import Reason

IMPORT = "import"
"""The evidence of a memory that came from another product, and so cites no message."""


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
    """A proposed memory, and the verdict that verification gave it."""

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
    """Maps each relative date, such as "tomorrow", to the ISO date that it meant when it was said."""
    found_by: str = ""
    """Extra search words, for queries that share no word with `content`."""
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
    """Whether the claim only says that a fact no longer holds, and gives no new value."""
    project: str | None = None
    """For an agent's memory, the project that it was learnt in."""
    rests_on: tuple[int, ...] = ()
    """Log positions of the other messages and the facts that its text draws on."""
    corrects: tuple[int, ...] = ()
    """Log positions of the messages, and of the versions of other facts, that it makes out of date."""
    past_words: tuple[str, ...] = ()
    """Words in the user's language, such as "before", that signal a question about the value that it replaced."""
    metadata: Metadata | None = None
    """None takes that of the version which it replaces."""

    @property
    def vouched(self) -> bool:
        """Whether the user confirmed it or the application stated it, so that it needs no verification."""
        return self.method in (Method.USER_CONFIRMED, Method.APPLICATION)

    @property
    def unreviewed(self) -> bool:
        """Whether it is another product's memory, as it was imported. Nobody's words stand behind it."""
        return self.evidence == IMPORT


class Tombstone(msgspec.Struct, frozen=True, array_like=True):
    """How to recognise statements of a fact that no longer holds. Terms are keyed hashes, not words."""

    reason: Reason
    before: int
    """The user's statements are stale only if made before this time, since the user may state the fact again."""
    terms: frozenset[int]
    value: frozenset[int]
    """The old value: the fact's terms that the correction does not repeat."""
    sources: frozenset[int]
    """Log positions of the messages that the fact cited."""
    quoted: frozenset[int] = frozenset()
    """The terms of the fact's quote, which may have none in common with the fact's own text."""
    hints: frozenset[int] = frozenset()
    """If the user asked to forget the fact: the words that a reply which drew on it is likely to have."""
    phrases: tuple[frozenset[int], ...] = ()
    """The names and numbers that give it away in any sentence."""


class Change(msgspec.Struct, frozen=True, tag_field="change", tag=str.lower):
    """A logged decision about memory. Replaying it repeats no check and calls no model."""


class Stated(Change, frozen=True):
    claim: Claim
    fact_id: int = field(name="slot")
    sources: tuple[int, ...]
    said_at: int | None = field(default=None, name="said")
    """None for a claim that is vouched for, which counts as said at the time of this event."""
    merges: tuple[int, ...] = ()
    """The ids of other facts that turned out to be this same fact."""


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
    """The versions that replaced these ones were erased. These stay superseded, and are not reactivated."""

    tombstones: dict[int, Tombstone | None] = field(name="marks")


class Hidden(Change, frozen=True):
    """Hides messages and versions that the `request` message asked to forget, or made out of date.

    Editing that message away undoes the change.
    """

    request: int
    reason: Reason
    messages: tuple[int, ...]
    tombstones: dict[int, Tombstone | None] = field(default_factory=dict, name="marks")
    """Keyed by the position of each version that is hidden."""
    by_rule: bool = False
    withheld: tuple[int, ...] = ()
    """Replies that saw what is hidden, and so are hidden too. A negative position means the replies to that message."""
    exposed: tuple[int, ...] = ()
    """Replies that may have drawn on it. They stay in their own conversation's window, and go nowhere else."""


class Withdrawn(Change, frozen=True):
    """A version was never true, or has lost its evidence. The version that it replaced becomes active again."""

    memory: int
    request: int = 0
    """The position of the message that retracted it, or 0. Editing that message away undoes the withdrawal."""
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
    """Whose word it rests on: `"user"`, `"tool"`, `"assistant"`, `"application"` or `"import"`."""
    method: Method
    confidence: float
    importance: float
    strength: float
    """From 0 to 1. It falls with age, with disuse and, for a procedure, with reported failures."""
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
    """Whether it enters a prompt only when it is relevant to the message."""
    metadata: Metadata = dataclasses.field(default_factory=dict)
    """The application's own. No model sees it."""
    conflict_ids: list[str] = dataclasses.field(default_factory=list)
    """The active or uncertain memories that it disputes, that dispute it, or that plainly give another value."""


@dataclass(frozen=True, slots=True)
class MemoryCounts:
    status: dict[str, int]
    """How many memories have each status."""
    category: dict[str, int]
    """How many active memories each category has, by its name in lower case. Those with none are left out."""


@dataclass(frozen=True, slots=True)
class ForgetRequest:
    """Something that the user asked, in a chat, to have forgotten. It is hidden from every model, but still stored."""

    id: str
    at: datetime
    memory_ids: list[str]
    message_ids: list[str]
    """The hidden messages, including the request itself. The replies to them are hidden too."""


@dataclass(frozen=True, slots=True)
class ExtractionCost:
    """What it would take for the memory model to read all of a user's messages."""

    messages: int
    calls: int
    input_tokens: int
