"""Turns that belong to nobody. They run in memory, through the same code, and nothing of them is kept."""

import os
from datetime import UTC

from msgspec.structs import replace

from turnkeeper.engine.guard import Guard
from turnkeeper.engine.place import Place
from turnkeeper.engine.runtime import Runtime
from turnkeeper.store import erasure
from turnkeeper.store.connect import open_database
from turnkeeper.store.conversations import Access
from turnkeeper.store.owners import Identity

# With no stored history to fall back on, trimming would only lose what the client sent.
_BUDGET = 2**30


def beside(runtime: Runtime) -> Runtime:
    """It shares the other's models, and leaves closing them to it."""
    settings = replace(runtime.config.settings, budget=_BUDGET)
    config = runtime.config._replace(
        settings=settings,
        recall=False,
        rules=False,
        summary=False,
        memory_model=None,
        verifier=None,
        embedder=None,
        models=(),
    )
    return Runtime(open_database(":memory:", create=True, stall=0), config, Guard(runtime.guard.screens))


def nobody() -> Place:
    return Place(Identity.of("", os.urandom(16).hex()), UTC, "scratch", access=Access.NONE)


def discard(scratch: Runtime, place: Place) -> None:
    with scratch.write(place.identity) as tx:
        erasure.owner(tx)
        erasure.forget_turns(tx)
