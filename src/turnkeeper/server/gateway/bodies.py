"""The bodies of the gateway's requests. Parameters that are not named here go to the model."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from turnkeeper.domain.messages import Json
from turnkeeper.server.schemas import Items

_HELLO = [[{"role": "user", "content": "Hello"}]]
ModelName = Annotated[str, Field(description="`any` and `default` are the server's own.", examples=["default"])]


class Open(BaseModel):
    model_config = ConfigDict(extra="allow")

    def parameters(self, *without: str) -> Json:
        return {name: value for name, value in self if name not in without and value is not None}


class Asked(Open):
    tools: Items[Json] | None = None
    stream: bool | None = False


class Completion(Asked):
    messages: Items[Json] = Field(examples=_HELLO)
    model: ModelName
    user: str | None = None
    safety_identifier: str | None = None
    stream_options: Json | None = None
    n: Literal[1] | None = None


class Counted(Asked):
    messages: Items[Json] = Field(examples=_HELLO)
    model: ModelName
    system: str | Items[Json] | None = None
    metadata: dict[str, str | None] | None = None


class Message(Counted):
    max_tokens: int = Field(ge=0, examples=[1024])


class Named(BaseModel):
    id: str


class Response(Asked):
    model: ModelName
    input: str | Items[Json] | None = Field(None, examples=["Hello"])
    instructions: str | None = None
    previous_response_id: str | None = None
    conversation: str | Named | None = None
    store: bool | None = None
    background: bool | None = None
    user: str | None = None
    safety_identifier: str | None = None
    text: Json | None = None
    reasoning: Json | None = None


class Opening(BaseModel):
    items: Items[Json] | None = None
    metadata: Json | None = None


class Added(BaseModel):
    items: Items[Json] = Field(examples=_HELLO)


class Embedding(Open):
    model: ModelName
    input: str | Items[str] | Items[int] | Items[Items[int]] = Field(examples=["Hello"])
