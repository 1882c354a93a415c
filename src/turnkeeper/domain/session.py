"""The short-term layer's records: a conversation's state, its summary, and what one agent hands to another."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import msgspec

from turnkeeper.domain.memory import Tombstone


@dataclass(frozen=True, slots=True)
class State:
    goal: str | None = None
    step: str | int | None = None
    tasks: list[Any] = field(default_factory=list)
    questions: list[Any] = field(default_factory=list)
    options: list[Any] = field(default_factory=list)
    next_action: str | None = None
    values: dict[str, Any] = field(default_factory=dict)


class StateChange(msgspec.Struct, frozen=True, omit_defaults=True):
    fields: dict[str, Any] = {}
    values: dict[str, Any] = {}
    """A value of None removes that name."""
    source_id: str | None = None
    """If the memory model made the change, the id of the message that supports it."""
    said_at: int = msgspec.field(default=0, name="said")


class StoredState(msgspec.Struct, frozen=True, omit_defaults=True):
    """The state that results from applying a conversation's changes in order."""

    fields: dict[str, Any] = {}
    values: dict[str, Any] = {}
    inferred: dict[str, int] = {}
    """The fields that the memory model set, each with when its evidence was said."""


class ItemKind(StrEnum):
    GOAL = "goal"
    CONSTRAINT = "constraint"
    DECISION = "decision"
    ATTEMPT = "attempt"
    REMAINING = "remaining"
    DETAIL = "detail"
    TOOL = "tool"
    FACT = "fact"
    UNCERTAINTY = "uncertainty"
    ARTEFACT = "artefact"
    ISSUE = "issue"


class StoredItem(msgspec.Struct, frozen=True, omit_defaults=True):
    """One line of a summary, one tool call's digest, or one item of a handoff."""

    id: str
    position: int
    """The position of the message that it comes from or, for a handoff, is attached to."""
    number: int
    kind: ItemKind
    text: str
    source_ids: tuple[str, ...] = ()
    evidence: str = "user"
    said_at: int = msgspec.field(default=0, name="said")
    replaces: str | None = None
    tombstone: Tombstone | None = msgspec.field(default=None, name="mark")
    """How to recognise statements of what it replaces."""
    brief: str = ""
    """A shorter form, for when room is scarce."""
    sender: str = ""
    memory: int = 0
    """The position of the memory that it hands over, if any."""
    via: tuple[str, ...] = ()
    """The ids of the earlier handoffs that passed this item on."""
    follows: bool = False
    """Whether the item was kept only because it may amend an earlier decision."""


class Summarised(msgspec.Struct, frozen=True, omit_defaults=True):
    """The verified summary items that the memory model wrote for one batch. Replaying them calls no model."""

    items: tuple[StoredItem, ...] = msgspec.field(default=(), name="notes")
    closes: tuple[tuple[int, int, int], ...] = ()
    """For each item that no longer holds: its position, its number, and the position of the message that says so."""


@dataclass(frozen=True, slots=True)
class Overview:
    """A conversation's title and one-line summary, written by the memory model."""

    title: str
    summary: str


class HandedOver(msgspec.Struct, frozen=True):
    sender: str
    items: tuple[StoredItem, ...] = msgspec.field(name="notes")


@dataclass(frozen=True, slots=True)
class SummaryItem:
    id: str
    kind: ItemKind
    text: str
    source_ids: list[str]
    evidence: str
    """Whose word it rests on: `"user"`, `"tool"`, `"assistant"` or `"application"`."""
    replaces: str | None = None
    """The id of the item that it reversed."""


@dataclass(frozen=True, slots=True)
class Summary:
    items: list[SummaryItem]
    """Oldest first. A prompt holds only those whose messages have left its window."""
    through: str | None
    """The id of the last message that the memory model has summarised."""

    @property
    def text(self) -> str:
        return "\n".join(f"{item.kind}: {item.text}" for item in self.items)


@dataclass(frozen=True, slots=True)
class Handoff:
    id: str
    sender: str
    """The agent that sent it or, if it has none, its conversation."""
    facts: list[SummaryItem]
    uncertainties: list[SummaryItem]
    artefacts: list[SummaryItem]
    issues: list[SummaryItem]
