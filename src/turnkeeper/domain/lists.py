"""The records of lists: users, conversations and totals of usage."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from turnkeeper.domain.messages import Json


@dataclass(frozen=True, slots=True)
class Page[Item]:
    data: list[Item]
    next: str | None
    """Pass it as `after` for the next page. None on the last."""

    def __iter__(self) -> Iterator[Item]:
        return iter(self.data)


@dataclass(frozen=True, slots=True)
class UserInfo:
    id: str
    tenant: str
    last_active_at: datetime | None
    conversations: int


@dataclass(frozen=True, slots=True)
class ConversationInfo:
    id: str
    title: str
    """The one that was set, or else the memory model's, or else its first words."""
    preview: str
    """The start of its last message."""
    created_at: datetime | None
    updated_at: datetime | None
    """When its last message was said. None if it has none, or only undated ones."""
    archived: bool
    metadata: Json
    project: str | None
    agent: str | None
    last_turn: Literal["running", "failed", "done"] | None


@dataclass(frozen=True, slots=True)
class UsageTotal:
    """Of `user_id`, `model`, `day` and `purpose`, those that it is not grouped by are None."""

    user_id: str | None
    model: str | None
    day: date | None
    purpose: str | None
    calls: int
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    reasoning_tokens: int
