"""Reads a streamed reply: from this process as it is written, or from the database on any worker."""

from collections.abc import Callable, Generator
from typing import Any, Self

from turnkeeper.api.async_calls import offload
from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.records import Reply
from turnkeeper.engine.lifecycle import Engine
from turnkeeper.engine.turns.stream_reader import Source


class Stream:
    """Iterate over it for the reply's text. The reply finishes and commits even if you stop.

    `id` and `offset`, the characters read so far, are what `chat.resume` needs to carry on.
    """

    def __init__(self, source: Source, offset: int = 0) -> None:
        self.id = source.id
        self.offset = offset
        self._source = source
        self._reply: Reply | None = None
        self._closed = False

    @property
    def reply(self) -> Reply:
        """The committed reply. Waits for it if the stream is still running."""
        offset = self.offset
        while self._reply is None:
            offset += len(self._text_of(self._source.read(offset)))
        return self._reply

    def close(self) -> None:
        """Stop reading. To stop the model, call `chat.cancel`."""
        self._closed = True

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        if self._closed or not (text := self._advance(self._source.read(self.offset))):
            raise StopIteration
        return text

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _text_of(self, piece: str | Reply) -> str:
        """The piece's text, or "" at the end of the stream."""
        if isinstance(piece, str):
            return piece
        self._reply = piece
        return ""

    def _advance(self, piece: str | Reply) -> str:
        self.offset += len(text := self._text_of(piece))
        return text


class AsyncStream:
    """A `Stream` for `async for`. The turn begins when it is first awaited, entered or iterated."""

    def __init__(self, engine: Engine, begin: Callable[[], Stream]) -> None:
        self._engine = engine
        self._begin = begin
        self._stream: Stream | None = None

    @classmethod
    def of(cls, engine: Engine, begun: Stream) -> Self:
        made = cls(engine, lambda: begun)
        made._stream = begun
        return made

    @property
    def id(self) -> str:
        return self._begun.id

    @property
    def offset(self) -> int:
        return self._begun.offset

    @property
    def reply(self) -> Reply:
        """The committed reply, once the stream has been read to its end."""
        if self._begun._reply is None:
            raise InvalidInput("The stream has not ended. Read it to its end, or await stream.areply().")
        return self._begun._reply

    async def areply(self) -> Reply:
        stream = (await self)._begun
        offset = stream.offset
        while stream._reply is None:
            offset += len(stream._text_of(await stream._source.aread(offset)))
        return stream._reply

    async def aclose(self) -> None:
        if self._stream:
            self._stream.close()

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        self._stream = self._stream or await offload(self._engine, self._begin)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> str:
        stream = (await self)._begun
        # The offset moves only once the text is here, so a cancelled wait loses none of it.
        if stream._closed or not (text := stream._advance(await stream._source.aread(stream.offset))):
            raise StopAsyncIteration
        return text

    @property
    def _begun(self) -> Stream:
        if self._stream is None:
            raise InvalidInput("The stream has not begun. Await it, or iterate over it, first.")
        return self._stream
