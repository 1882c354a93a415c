"""The records that the public API returns: events, messages, replies, search hits and reports."""

from dataclasses import dataclass, field
from datetime import date, datetime
from enum import StrEnum
from typing import Any

from turnkeeper.domain.memory import Memory
from turnkeeper.domain.messages import Json, calls_of, text_of
from turnkeeper.domain.plan import PromptPlan


class Kind(StrEnum):
    """The kinds of event that Turnkeeper writes. An application may record any other."""

    MESSAGE = "message"
    NOTICE = "notice"
    USAGE = "usage"
    ONCE = "once"
    FAILURE = "failure"
    MEMORY = "memory"
    REWIND = "rewind"
    FORK = "fork"
    STATE = "state"
    SUMMARY = "summary"
    HANDOFF = "handoff"


@dataclass(frozen=True, slots=True)
class Event:
    id: str
    position: int
    """The event's position in the user's log. Order never depends on `at`."""
    kind: str
    at: datetime
    turn_id: str | None
    data: Any


@dataclass(frozen=True, slots=True)
class Message:
    id: str
    role: str
    text: str
    at: datetime
    raw: Json
    """The message in OpenAI's format, with every field that it came with."""
    cancelled: bool = False
    turn_id: str | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int = 0
    """All prompt tokens, cached ones included."""
    output_tokens: int = 0
    cached_tokens: int = 0
    estimated: bool = False
    """True if the model reported nothing, and these are Turnkeeper's own counts."""
    cut_off: str | None = None
    """`"length"` or `"content_filter"`, if the provider ended the reply early for that reason."""
    reasoning_tokens: int = 0
    """The part of the output tokens that went on reasoning."""
    model: str | None = field(default=None, compare=False)
    """The model that answered, by the name that its provider gave."""
    purpose: str = field(default="reply", compare=False)
    """`"reply"`, or for another call `"extract"`, `"verify"`, `"summarise"`, `"embed"` or `"aside"`."""

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            self.estimated or other.estimated,
            self.cut_off or other.cut_off,
            self.reasoning_tokens + other.reasoning_tokens,
            self.model or other.model,
            self.purpose,
        )


@dataclass(frozen=True, slots=True)
class Reply:
    id: str
    turn_id: str
    message: Json
    usage: Usage
    plan: PromptPlan
    replayed: bool = False
    cancelled: bool = False
    notice: bool = False
    """True if the text is only a notice that no model is configured. A notice is not part of the history."""
    details: Json = field(default_factory=dict)
    """For a request to the gateway, the rest of the provider's answer, such as `logprobs`."""

    @property
    def model(self) -> str | None:
        return self.usage.model

    @property
    def text(self) -> str:
        return text_of(self.message)

    @property
    def tool_calls(self) -> list[Json]:
        return calls_of(self.message)


@dataclass(frozen=True, slots=True)
class Hit:
    id: str
    """The id of the memory or the message."""
    kind: str
    """`"memory"`, or the role of the message."""
    text: str
    source_ids: list[str]
    score: float
    """It orders the hits of one query, and means nothing by itself."""
    at: datetime
    signals: dict[str, float]
    """What each signal added to the score."""
    day: date | None = None
    """In the user's time zone: a memory's `on`, or else when it was said. None for an import with no date."""
    speaker: str | None = None
    """The name of a message's writer, or a memory's subject, if it has one."""


@dataclass(frozen=True, slots=True)
class Job:
    """One user's pending background work of one kind."""

    tenant: str
    user_id: str
    kind: str
    status: str
    """`"pending"`, `"running"`, or `"parked"` after too many failures."""
    attempts: int
    error: str | None


@dataclass(frozen=True, slots=True)
class Violation:
    """A record in the database that breaks one of Turnkeeper's invariants."""

    invariant: str
    tenant: str
    user_id: str
    record_id: str
    detail: str


@dataclass(frozen=True, slots=True)
class Explanation:
    """The memories and past messages in a reply's prompt, without any that were since erased or forgotten."""

    reply_id: str
    plan: PromptPlan
    memories: list[Memory]
    sources: dict[str, list[Message]]
    """Maps each memory's id to the messages that it cites."""
    recalled: list[Message]
    summarised: list[Message]


@dataclass(slots=True)
class ImportReport:
    conversations: int = 0
    messages: int = 0
    """Messages that were added."""
    known: int = 0
    """Messages or memories that were stored already."""
    problems: list[str] = field(default_factory=list)
    """One line for each chat, memory or user that was skipped, with the reason."""
    memories: int = 0
    """Another product's memories that were added."""


@dataclass(frozen=True, slots=True)
class Begun:
    """A turn that has begun. Any worker that has its token can commit it."""

    id: str
    token: str | None
    """Needed to commit, renew or fail the turn. None if a stored reply is being replayed."""
    messages: list[Json]
    plan: PromptPlan
    reply: Reply | None


@dataclass(frozen=True, slots=True)
class ApiKey:
    id: str
    tenant: str
    user_id: str | None
    """If set, the key gives access to this user only."""
    org: str | None
    created_at: datetime
    expires_at: datetime | None
