"""Turns for requests that name no user. They run on an in-memory database, and nothing of them is kept."""

import os
from datetime import UTC

from msgspec.structs import replace

from turnkeeper.engine.core.conversation_ref import ConversationRef
from turnkeeper.engine.lifecycle import Engine
from turnkeeper.store import erasure
from turnkeeper.store.conversations import Access
from turnkeeper.store.dialects.connect import open_database
from turnkeeper.store.owners import Identity

# With no stored history to fall back on, trimming would only lose what the client sent.
_BUDGET = 2**30


def engine_beside(keepers: Engine) -> Engine:
    """An in-memory engine. It shares the keeper's model and limit on turns, and leaves closing the model to that."""
    config = keepers.config
    stateless = config._replace(
        prompt=replace(config.prompt, budget=_BUDGET),
        recall=False,
        rules=False,
        summary=False,
        memory_model=None,
        verifier=None,
        embedder=None,
        clients=(),
    )
    return Engine(open_database(":memory:", create=True, stall=0), stateless, keepers.turns.capacity)


def new_ref() -> ConversationRef:
    return ConversationRef(Identity.of("", os.urandom(16).hex()), UTC, "scratch", access=Access.NONE)


def discard(stateless: Engine, ref: ConversationRef) -> None:
    with stateless.db.write(ref.identity) as tx:
        erasure.owner(tx)
        erasure.drop_erased_turns(tx)
    # No later erasure could reach these, since their owner is random.
    stateless.prompt.entries.evict([ref.identity.key])
