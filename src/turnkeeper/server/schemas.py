"""The bodies of requests and responses. The engine checks values; these give their shape."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, FailFast, Field, model_validator

from turnkeeper.domain.memory import MemoryType, Scope
from turnkeeper.domain.messages import Json
from turnkeeper.domain.plan import PromptPlan
from turnkeeper.domain.records import Message, Reply

_Item = TypeVar("_Item")
# A request's list. Pydantic would otherwise build an error for every bad item, each hundreds of times the item's size.
# A `type` statement would put this name in the OpenAPI document.
Items = Annotated[list[_Item], FailFast()]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _keep_one_unknown_field(cls, data: Any) -> Any:
        """One is enough to refuse the body, and pydantic would build an error for each."""
        if not isinstance(data, dict):
            return data
        known = cls.model_fields
        unknown = next((name for name in data if name not in known), None)
        return data if unknown is None else {name: data[name] for name in (*known, unknown) if name in data}

    def given(self, *without: str) -> dict[str, Any]:
        """The fields that the client sent, as keyword arguments. The library's defaults then apply to the rest."""
        return {name: getattr(self, name) for name in self.model_fields_set if name not in without}


class Asked(Body):
    content: Any = Field(
        description="A string, OpenAI-format messages, or null to let the assistant speak.", examples=["Hello"]
    )
    system: str | None = None
    tools: Items[Json] | None = None
    budget: int | None = None
    context: Items[str | Json] | None = Field(None, description="Retrieved documents, best first.")


class Turned(Asked):
    wait: float | None = Field(None, le=600, description="Seconds to wait for a running turn.")
    replaces: str | None = Field(None, description="The id of the user's message that this edits.")
    regenerate: bool = False


class Sent(Turned):
    model: str | None = Field(None, description="The model that is to answer, if not the server's own.")
    options: Json | None = Field(None, description="Chat Completions parameters for the model.")
    stream: bool = False


class Beginning(Turned):
    lease: float = Field(120, description="Seconds until the turn lapses, unless it is renewed.")


class Held(Body):
    token: str


class Committed(Held):
    reply: Any = Field(description="A string, an assistant message, or a provider's whole response.", examples=["Hi"])
    usage: Json | None = None
    state: Json | None = None


class Appended(Body):
    messages: Items[Json] = Field(examples=[[{"role": "user", "content": "Hello"}]])


class Recorded(Body):
    kind: str
    data: Any = None


class Labelled(Body):
    title: str | None = Field(None, description="An empty one brings back the automatic title.")
    archived: bool | None = None
    metadata: Json | None = Field(None, description="It is merged in, and null removes a key.")


class Rewound(Body):
    message_id: str | None


class Forked(Body):
    id: str | None = None
    at: str | None = None


class HandedOver(Body):
    to: str = Field(description="Another conversation of this user.")
    agent: str | None = Field(None, description="That conversation's agent, if it is new.")
    project: str | None = None
    facts: Items[str | Json] = []
    uncertainties: Items[str | Json] = []
    artefacts: Items[str | Json] = []
    issues: Items[str | Json] = []


class Query(Body):
    query: Any = Field("", examples=["fern"])
    limit: int = Field(10, le=1000)
    since: str | None = Field(None, examples=["2026-03-01"])
    until: str | None = Field(None, examples=["2026-03-31"])
    category: str | None = None
    metadata: Json | None = Field(None, description="Leaves only the memories that have these pairs.")


class ToolCall(Body):
    call: dict[str, Any] = Field(description="One item of a reply's tool_calls.")


class Edited(Body):
    content: Any = Field(examples=["I live in Busan."])


class Stated(Edited):
    key: str | None = None
    type: MemoryType = MemoryType.FACT
    scope: Scope = Scope.USER
    scope_id: str | None = None
    importance: float = 0.5
    standing: bool | None = None
    expires_at: str | None = None
    category: str | None = None
    metadata: Json | None = None


class Remembered(Stated):
    method: Literal["user-confirmed", "application"] = "user-confirmed"
    source_ids: Items[str] = []
    at: str | None = Field(None, description="When it was said, if that was before now.")


class Proposed(Stated):
    source_ids: Items[str]
    confidence: float
    quote: str | None = None
    replaces: str | None = None


class Outcome(Body):
    success: bool


class Shared(Body):
    project: str | None = Field(None, description="With none, it goes to the org.")


class Granted(Body):
    role: Literal["reader", "writer"] | None
    project: str | None = None
    org: str | None = None


class Ids(Body):
    ids: Items[str] = Field(max_length=5000)


class Page[Item](BaseModel):
    data: list[Item]
    next: str | None = Field(description="Pass it as `after` for the next page.")


class Named(BaseModel):
    id: str


class Erasure(BaseModel):
    existed: bool


class Prompted(BaseModel):
    messages: list[Json]
    plan: PromptPlan


@dataclass(frozen=True, slots=True)
class ReplyWithText(Reply):
    text: str = ""
    model: str | None = None


@dataclass(frozen=True, slots=True)
class PlacedMessage(Message):
    conversation_id: str = ""


class Problem(BaseModel):
    title: str
    status: int
    code: str
    detail: str
    retryable: bool
