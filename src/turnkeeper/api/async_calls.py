"""Makes the async methods. Each only runs the synchronous method on a thread, so no logic is written twice."""

from collections.abc import Callable, Coroutine
from functools import partial, wraps
from typing import Any, Concatenate, Protocol

from turnkeeper.engine.lifecycle import Engine
from turnkeeper.providers.callables import caller_loop


class _Handle(Protocol):
    @property
    def _engine(self) -> Engine: ...


async def offload[Result](
    engine: Engine, call: Callable[[], Result], undo: Callable[[], object] | None = None
) -> Result:
    """Cancelling the wait does not stop `call`. If it then succeeds, `undo` runs after it."""
    import asyncio  # Already loaded by whoever awaits this, and slow to import for those who never do.

    loop = asyncio.get_running_loop()

    def run() -> Result:
        caller_loop.set(loop)
        return call()

    running = engine.executor.spawn(run)
    try:
        return await asyncio.wrap_future(running, loop=loop)
    except asyncio.CancelledError:
        if undo:
            running.add_done_callback(lambda done: done.cancelled() or done.exception() or undo())
        raise


def delegate[Handle: _Handle, **Arguments, Result](
    method: Callable[Concatenate[Handle, Arguments], Result],
) -> Callable[Concatenate[Handle, Arguments], Coroutine[Any, Any, Result]]:
    @wraps(method)
    async def asynchronous(self: Handle, /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        return await offload(self._engine, partial(method, self, *arguments, **keywords))

    return asynchronous
