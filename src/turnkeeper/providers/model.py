"""The interface of a chat model."""

import socket
import typing
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple

from turnkeeper.domain.messages import Json
from turnkeeper.domain.records import Usage
from turnkeeper.protocols.pieces import Piece
from turnkeeper.protocols.protocol import Protocol


class Completion(NamedTuple):
    message: Json
    usage: Usage | None = None
    details: Json | None = None
    """The rest of the answer: `logprobs`, and under its protocol's name whatever else it held."""


class Listener(typing.Protocol):
    """Receives a reply as it is written."""

    has_begun: bool
    """Whether any of the reply has been passed on, so that the model cannot be called again."""

    def emit(self, piece: str | Piece) -> None:
        """Take the next text or event. Raises once the reply is no longer wanted."""

    def attach(self, connection: Connection | None) -> None:
        """Keep the provider's connection, to interrupt it if the reply is no longer wanted. None releases it."""


class Connection:
    """The socket under an SDK's streaming response."""

    def __init__(self, response: Any) -> None:
        # An HTTP/2 socket is shared with other requests, and a mock transport has none.
        stream = response.extensions.get("network_stream") if response.http_version == "HTTP/1.1" else None
        self._socket = stream.get_extra_info("socket") if stream else None

    def interrupt(self) -> None:
        """Unlike closing the response, this wakes a thread that is waiting on a silent provider."""
        if self._socket is not None:
            with suppress(OSError):  # The peer closed it first.
                self._socket.shutdown(socket.SHUT_RDWR)


class Client(ABC):
    name: str

    def warm_up(self) -> None:  # noqa: B027
        """Load what the first call would. It sends nothing."""

    def forget_connections(self) -> Any:
        """Drop the SDK client that a subclass made for itself, if any. The next call makes another."""
        return vars(self).pop("_own_client", None)

    def close(self) -> None:
        if client := self.forget_connections():
            client.close()


class Model(Client):
    timeout: float | None = None
    """Seconds for which it may be silent."""
    protocol: ClassVar[Protocol | None] = None
    """With None, it takes plain messages in the Chat Completions form."""

    def set_timeout(self, seconds: float) -> None:
        self.timeout = seconds

    @abstractmethod
    def generate(
        self, messages: list[Json], tools: Sequence[Json], options: Mapping[str, Any], listener: Listener | None
    ) -> Completion:
        """One reply. With a `listener`, it is also emitted as it arrives."""

    def structured(self, schema: Json) -> Json:
        """The options that make the reply JSON of this shape, if the provider has any."""
        return {}
