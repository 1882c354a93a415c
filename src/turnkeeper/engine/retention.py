"""Erases conversations and memories that have outlived their retention periods."""

import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta

from turnkeeper.domain.errors import Erased, InvalidInput
from turnkeeper.domain.inputs import check_number, to_micros
from turnkeeper.engine import erasing
from turnkeeper.engine.runtime import Runtime
from turnkeeper.store import conversations, erasure, memories
from turnkeeper.store.database import Mode

_KINDS = "conversations", "memories"
_EVERY = 3600.0


def check_periods(given: Mapping[str, float | timedelta] | None) -> dict[str, timedelta]:
    if not isinstance(given, Mapping | None) or not set(given or ()) <= set(_KINDS):
        raise InvalidInput("The retention must be a dict of days, for 'conversations' and 'memories'.")
    days = {kind: each / timedelta(1) if isinstance(each, timedelta) else each for kind, each in (given or {}).items()}
    return {kind: timedelta(check_number(each, "retention in days", 0.001, 36_500)) for kind, each in days.items()}


def apply_if_due(runtime: Runtime) -> None:
    if runtime.config.retention and time.monotonic() >= runtime.next_sweep:
        runtime.next_sweep = time.monotonic() + _EVERY
        apply(runtime)


def apply(runtime: Runtime) -> dict[str, int]:
    """How many of each kind were erased. Each is checked again under its owner's lock."""
    before = {kind: to_micros(runtime.now() - period) for kind, period in runtime.config.retention.items()}
    with runtime.transaction(Mode.READ) as session:
        idle = erasure.idle_conversations(session, before["conversations"]) if "conversations" in before else []
        owners = erasure.with_old_memories(session, before["memories"]) if "memories" in before else []
    erased = dict.fromkeys(_KINDS, 0)
    for identity, name in idle:
        with suppress(Erased), runtime.write(identity, existing=True) as tx:
            if erasure.is_idle(tx, name, before["conversations"]) and (found := conversations.find(tx, name)):
                erasing.conversation(runtime, tx, found[0])
                erased["conversations"] += 1
    for identity in owners:
        with suppress(Erased), runtime.write(identity, existing=True) as tx:
            # An undated import was said before everything, but is kept from the day that it came in.
            old = [
                v
                for v in memories.select(tx, "m.said < ?", before["memories"])
                if v.said > tx.owner.position or v.created < before["memories"]
            ]
            erasing.facts(tx, old)
            erased["memories"] += len(old)
    if any(erased.values()):
        erasing.finish(runtime)
    return erased
