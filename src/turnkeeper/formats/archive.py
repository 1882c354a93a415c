"""The records of Turnkeeper's own export, one to a line. docs/export.md describes them."""

import os
from datetime import datetime
from itertools import islice
from typing import Annotated, Any, Literal

import msgspec

from turnkeeper.domain.plan import PromptPlan
from turnkeeper.formats import files

VERSION = 2
Position = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
Number = Annotated[int, msgspec.Meta(ge=-(2**62), le=2**62)]
Flag = Literal[0, 1]
Id = Annotated[str, msgspec.Meta(min_length=1, pattern=r"^[^\x00]*$")]
Moment = Annotated[datetime, msgspec.Meta(tz=True)]


class Record(msgspec.Struct, frozen=True, tag_field="record", tag=str.lower):
    pass


class Header(Record, frozen=True):
    format: Literal["turnkeeper"]
    version: int


class Owner(Record, frozen=True):
    tenant: Id
    id: Id
    kind: Literal["user", "project", "org"]
    hash_key: Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)]
    position: Position
    said: Number
    noticed: Position
    unread: Position
    imports: Position
    erased: Position


class Conversation(Record, frozen=True):
    id: Id
    number: Position
    project: Id | None
    agent: Id | None
    memory: Literal[0, 1, 2]
    head: Position
    preamble: Position
    answered: Position
    turn: Id | None
    anchor: Position | None
    frame: bytes | None
    noted: Position
    annotated: Flag
    state: Any
    model_cursor: Position = 0
    overview: Any = None
    private_from: Position = 0
    labels: Any = None
    archived: Flag = 0


class Event(Record, frozen=True):
    position: Position
    id: Id
    conversation: Position | None
    turn: Id | None
    kind: Id
    role: Id | None
    realm: Number | None
    parent: Position | None
    cancelled: Flag
    imported: Flag
    at: Moment
    zone: Annotated[int, msgspec.Meta(ge=-1440, le=1440)]
    said: Number
    body: Any


class Branch(Record, frozen=True):
    conversation: Position
    position: Position


class Abandoned(Record, frozen=True):
    position: Position


class Anchor(Record, frozen=True):
    conversation: Position
    kind: Id
    anchor: Position
    event: Position


class Turn(Record, frozen=True):
    id: Id
    conversation: Position
    fingerprint: Number
    status: Literal["running", "failed", "done"]
    lease: Number
    renewed: float
    lasts: float
    streaming: Flag
    cancelling: Flag
    reply: Position | None
    opening: bytes
    plan: PromptPlan
    recipe: bytes | None = None


class ErasedTurn(Record, frozen=True, tag="erased_turn"):
    turn: Id


class Secret(Record, frozen=True):
    position: Position
    word: Number


class Reply(Record, frozen=True):
    digest: Number
    position: Position


class Grant(Record, frozen=True):
    scope: Literal["project", "org"]
    name: Id
    role: Literal["reader", "writer"]


class Author(Record, frozen=True):
    position: Position
    author: bytes


class UsageTotal(Record, frozen=True, tag="usage"):
    day: Position
    model: str
    purpose: Id
    calls: Number
    input_tokens: Number
    output_tokens: Number
    cached_tokens: Number
    reasoning_tokens: Number


class Memory(Record, frozen=True):
    """A memory, exported for people to read. A restore rebuilds memories from the events, and takes only `used`."""

    position: Position
    used: Number
    memory: dict[str, Any]


class End(Record, frozen=True):
    records: int
    """The number of records between the owner's record and this one."""


Row = (
    Conversation
    | Event
    | Branch
    | Abandoned
    | Anchor
    | Turn
    | ErasedTurn
    | Secret
    | Reply
    | Grant
    | Author
    | UsageTotal
)
AnyRecord = Header | Owner | Row | Memory | End


def is_an_export(path: str | os.PathLike[str]) -> bool:
    return any(
        isinstance(each.data, dict) and each.data.get("format") == "turnkeeper"
        for each in islice(files.values(path), 1)
    )
