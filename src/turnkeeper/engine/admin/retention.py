"""Erases conversations and memories that have outlived their retention periods."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from functools import partial

from turnkeeper.domain.errors import Erased, InvalidInput
from turnkeeper.domain.inputs import check_number, to_micros
from turnkeeper.engine.admin import erase
from turnkeeper.engine.ingest.runtime import IngestRuntime
from turnkeeper.store import conversations, erasure, memories
from turnkeeper.store.database import Mode
from turnkeeper.store.transaction import Tx

_KINDS = "conversations", "memories"


def check_periods(given: Mapping[str, float | timedelta] | None) -> dict[str, timedelta]:
    if not isinstance(given, Mapping | None) or not set(given or ()) <= set(_KINDS):
        raise InvalidInput("The retention must be a dict of days, for 'conversations' and 'memories'.")
    days = {kind: each / timedelta(1) if isinstance(each, timedelta) else each for kind, each in (given or {}).items()}
    return {kind: timedelta(check_number(each, "retention in days", 0.001, 36_500)) for kind, each in days.items()}


def apply(runtime: IngestRuntime, periods: Mapping[str, timedelta]) -> dict[str, int]:
    """Erase what has expired, and count each kind. Every candidate is checked again under its owner's lock."""
    before = {kind: to_micros(runtime.db.now() - period) for kind, period in periods.items()}
    with runtime.db.raw(Mode.READ) as raw:
        idle = erasure.idle_conversations(raw, before["conversations"]) if "conversations" in before else []
        owners = erasure.with_old_memories(raw, before["memories"]) if "memories" in before else []
    erased = dict.fromkeys(_KINDS, 0)
    for identity, name in idle:
        with suppress(Erased):
            step = partial(_if_idle, runtime, name, before["conversations"])
            erased["conversations"] += runtime.db.long_write(identity, step, existing=True)
    for identity in owners:
        with suppress(Erased):
            step = partial(_old_memories, before["memories"])
            erased["memories"] += runtime.db.long_write(identity, step, existing=True)
    if any(erased.values()):
        erase.finish(runtime.db, [*(identity for identity, _ in idle), *owners])
    return erased


def _if_idle(runtime: IngestRuntime, name: str, before: int, tx: Tx) -> int:
    if found := erasure.is_idle(tx, name, before) and conversations.find(tx, name):
        erase.conversation_in(runtime, tx, found[0])
    return bool(found)


def _old_memories(before: int, tx: Tx) -> int:
    # An undated import has a log position as its `said_at`, which looks ancient. Count its age from its creation.
    old = [v for v in memories.said_before(tx, before) if v.said_at > tx.owner.position or v.created < before]
    erase.facts(tx, old)
    return len(old)
