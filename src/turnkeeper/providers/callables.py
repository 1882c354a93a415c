"""Any function as a model: plain, async, or a generator of either kind."""

import inspect
from annotationlib import Format
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from turnkeeper.domain.errors import InvalidInput, ModelError
from turnkeeper.domain.messages import Json, text_of
from turnkeeper.providers.model import Completion, Listener, Model
from turnkeeper.providers.reading import read_completion

if TYPE_CHECKING:
    import asyncio

caller_loop: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("caller_loop", default=None)
"""The event loop of the async caller that a worker thread is serving."""
_needed_loops: list[asyncio.AbstractEventLoop] = []


class CallableModel(Model):
    """Calls `function(messages)`, adding `tools` and each option as a keyword if its signature takes it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = getattr(function, "__name__", type(function).__name__)
        self._function = function

    def generate(
        self, messages: list[Json], tools: Sequence[Json], options: Mapping[str, Any], listener: Listener | None
    ) -> Completion:
        offered = {**options, "tools": list(tools)} if tools else options
        keywords = {name: value for name, value in offered.items() if accepts(self._function, messages, **{name: 0})}
        answer = self._function(messages, **keywords)
        if isinstance(answer, AsyncIterator):
            answer = resolve(self._drain_async(answer, listener))
        elif isinstance(answer := resolve(answer), Iterator):
            try:
                answer = _joined([_emitted(piece, listener) for piece in answer])
            finally:
                if inspect.isgenerator(answer):
                    answer.close()
        else:
            completion = self._read(answer)
            _emitted(text_of(completion.message), listener)
            return completion
        return self._read(answer)

    async def _drain_async(self, pieces: AsyncIterator[Any], listener: Listener | None) -> Any:
        try:
            return _joined([_emitted(piece, listener) async for piece in pieces])
        finally:
            if inspect.isasyncgen(pieces):
                await pieces.aclose()

    def _read(self, answer: object) -> Completion:
        try:
            return read_completion(answer)
        except InvalidInput as error:
            raise ModelError(f"The model {self.name} did not return a reply. {error}") from None


def accepts(function: Callable[..., Any], /, *arguments: object, **keywords: object) -> bool:
    try:
        # Evaluating its annotations would fail if they name what is imported only for a type checker.
        inspect.signature(function, annotation_format=Format.STRING).bind(*arguments, **keywords)
    except TypeError, ValueError:
        return False
    return True


def resolve(value: Any) -> Any:
    """`value`, awaited if need be: on the async caller's loop, where its clients live, or on a new one."""
    if not isinstance(value, Awaitable):
        return value
    import asyncio

    async def awaited() -> Any:
        return await value

    if (loop := caller_loop.get()) is None:
        return asyncio.run(awaited())
    _needed_loops.append(loop)
    try:
        return asyncio.run_coroutine_threadsafe(awaited(), loop).result()
    finally:
        _needed_loops.remove(loop)


def is_waiting_for_this_thread() -> bool:
    """Whether a worker thread is waiting on the event loop that this thread runs."""
    if not _needed_loops:
        return False
    import asyncio

    try:
        return asyncio.get_running_loop() in _needed_loops
    except RuntimeError:
        return False


def _emitted(piece: Any, listener: Listener | None) -> Any:
    if listener and isinstance(piece, str):
        listener.emit(piece)
    return piece


def _joined(pieces: list[Any]) -> Any:
    """A generator yields text, and may end with a dict that adds `tool_calls`, `usage` or other fields."""
    extra = pieces.pop() if pieces and isinstance(pieces[-1], Mapping) else {}
    if not all(isinstance(piece, str) for piece in pieces):
        return None
    return {"role": "assistant", **extra, "content": "".join(pieces) or extra.get("content")}
