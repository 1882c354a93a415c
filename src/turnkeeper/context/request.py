"""What goes into the assembler, and what comes out."""

from collections.abc import Callable, Sequence
from datetime import date

import msgspec

from turnkeeper.context.blocks import Item, Lines, Section, render
from turnkeeper.context.entries import Entry
from turnkeeper.context.fitting import Reader
from turnkeeper.context.summary_order import SessionContext
from turnkeeper.context.tokens import CountTokens
from turnkeeper.context.window import Policy
from turnkeeper.domain.messages import Json
from turnkeeper.domain.plan import Exclusion, PromptPlan


class Settings(msgspec.Struct, frozen=True):
    """The caller's part of a prompt."""

    budget: int
    count: CountTokens
    policy: Policy = "contiguous"
    system: str = ""
    tools: Sequence[Json] = ()
    documents: Sequence[Item] = ()
    screen: Callable[[str], str] | None = None
    """Redacts from stored text whatever the model may not see."""
    reader: Reader = Reader()
    own_budget: int | None = None
    """If the budget was raised to hold all that a client sent, the part of it for what Turnkeeper adds."""
    preface: str = ""
    """Text that a client put before the user's message for this one call."""


class Correction(msgspec.Struct, frozen=True):
    """A current fact, and the positions of history that still states what it replaced."""

    item: Item
    stale: frozenset[int]


class Excerpts(msgspec.Struct, frozen=True):
    """Quotes from past messages, best first."""

    items: Sequence[Item] = ()
    tokens: int = 0
    """The most that they are worth to this turn."""
    asked_for: bool = False
    """Whether the message asks about the past outright, so that they matter more than older history does."""
    conversations: Sequence[Item] = ()
    """One-line summaries of the conversations that it asks about."""
    weak: frozenset[str] = frozenset()
    """The ids of the items that are worth less than any history."""


class Knowledge(msgspec.Struct, frozen=True):
    """What memory and recall offer a prompt, best first, and what they have already ruled out."""

    safety: Sequence[Item] = ()
    """The part of the profile that nothing may crowd out."""
    profile: Sequence[Item] = ()
    corrections: Sequence[Correction] = ()
    memories: Sequence[Item] = ()
    uncertain: Sequence[Item] = ()
    unread: Sequence[Item] = ()
    """The user's newest messages that the memory model has not read, so the facts do not reflect them yet."""
    excerpts: Excerpts = Excerpts()
    excluded: Sequence[Exclusion] = ()
    today: date | None = None


class Request(msgspec.Struct, frozen=True):
    settings: Settings
    entries: Sequence[Entry]
    """The newest messages of the live branch in order, including this turn's."""
    boundary: int
    """Entries up to this position are history."""
    inputs: frozenset[int]
    """Positions of the turn's input. Entries after these are steps of its tool loop."""
    instructions: Sequence[Entry] = ()
    """System messages that the conversation opened with."""
    knowledge: Knowledge = Knowledge()
    window_start: int | None = None
    session: SessionContext = SessionContext()


class Added(msgspec.Struct, frozen=True):
    """A message of Turnkeeper's own."""

    blocks: Sequence[tuple[Section, Lines]]
    preface: str = ""

    @property
    def text(self) -> str:
        return "".join(render(*block) for block in self.blocks) + self.preface


def message_of(source: str | Added | Entry) -> Json:
    if isinstance(source, Entry):
        return source.message
    return (
        {"role": "system", "content": source} if isinstance(source, str) else {"role": "user", "content": source.text}
    )


class Prompt(msgspec.Struct, frozen=True):
    encoded: bytes
    """The messages as JSON, so that no caller can change what another is given."""
    plan: PromptPlan
    window_start: int | None
    """The position at which the history window starts, so that the next turn can start there too."""
    reminders: Sequence[Item] = ()
    """The memories, uncertain claims and excerpts in the prompt."""
    loaded: Sequence[Entry] = ()
    """All the messages that were loaded for the prompt, including those that did not fit."""
    layout: Sequence[str | Added | Entry] = ()
    """What each of its messages was made from. A string is the system text."""

    @property
    def messages(self) -> list[Json]:
        messages: list[Json] = msgspec.json.decode(self.encoded)
        return messages
