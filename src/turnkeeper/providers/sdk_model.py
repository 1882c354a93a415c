"""A model that is reached through OpenAI's or Anthropic's SDK. Both have the same low-level interface."""

import typing
from abc import abstractmethod
from copy import copy
from importlib import import_module
from typing import Any, ClassVar, Self

from turnkeeper.domain.errors import ModelUnavailable
from turnkeeper.domain.fields import without
from turnkeeper.domain.messages import Json
from turnkeeper.protocols.pieces import Piece
from turnkeeper.protocols.protocol import shaped
from turnkeeper.providers.failures import translated
from turnkeeper.providers.model import Completion, Connection, Listener, Model
from turnkeeper.providers.reading import read_completion


class StreamReader(typing.Protocol):
    def read(self, event: Json, /) -> Piece: ...

    def answer(self) -> Json | None:
        """What the provider would have answered with no stream, or None if the stream ended before the reply did."""


class ProviderModel(Model):
    provider: ClassVar[str]
    _sdk: ClassVar[str]
    _sdk_options: ClassVar[Json] = {}

    def __init__(self, name: str, *, client: Any = None) -> None:
        self.id = name
        """Its name at its provider."""
        self.name = f"{self.provider}:{name}"
        self._given, self._owner = client, self

    def sibling(self, name: str) -> Self:
        """Another model of the same provider. It shares this one's client."""
        other = copy(self)
        other.id, other.name = name, f"{self.provider}:{name}"
        return other

    def set_timeout(self, seconds: float) -> None:
        """A client that the application made keeps its own timeout."""
        self.timeout = None if self._given else seconds

    def warm_up(self) -> None:
        _ = self.client

    @property
    def client(self) -> Any:
        return self._given or self._owner._own_client

    @property
    @abstractmethod
    def _own_client(self) -> Any: ...

    def _reply(
        self, path: str, body: Json, prompt: list[Json], listener: Listener | None, reader: StreamReader
    ) -> Completion:
        with translated(import_module(self._sdk), self.name, self.client.base_url, prompt):
            answer = self._post(path, body, stream=bool(listener))
            if listener is None:
                return read_completion(answer if isinstance(answer, dict) else None)
            with answer:
                listener.attach(Connection(answer.response))
                try:
                    for event in answer:
                        with shaped("stream"):
                            piece = reader.read(event)
                        listener.emit(piece)
                finally:
                    listener.attach(None)
            if (whole := reader.answer()) is None:
                raise ModelUnavailable(f"The model {self.name} ended its stream before its reply. Retry the turn.")
            return read_completion(whole)

    def _post(self, path: str, body: Json, *, stream: bool = False) -> Any:
        """`body` may hold options for the SDK. Plain dicts keep unknown fields, and skip its slow walk over them."""
        body = {**body.get("extra_body", {}), **without(body, "extra_body"), "model": self.id, "stream": stream or None}
        options = self._sdk_options | {"headers": body.pop("extra_headers", {}), "params": body.pop("extra_query", {})}
        options |= {"timeout": body.pop("timeout")} if "timeout" in body else {}
        return self.client.post(
            path,
            body={field: value for field, value in body.items() if value is not None},
            options=options,
            cast_to=object,
            stream=stream,
            stream_cls=import_module(self._sdk).Stream[object],
        )
