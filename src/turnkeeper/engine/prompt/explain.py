"""Finds the memories and messages behind a reply, and the replies whose prompts held a given memory."""

from collections.abc import Sequence

from turnkeeper.domain.errors import NotFound
from turnkeeper.domain.memory import Memory
from turnkeeper.domain.plan import PromptPlan
from turnkeeper.domain.records import Explanation, Message
from turnkeeper.engine.core.events import as_message
from turnkeeper.engine.memory import read
from turnkeeper.store import log, memories, turns
from turnkeeper.store.admin import audit
from turnkeeper.store.transaction import Tx
from turnkeeper.store.turns import TurnRow

_PAGE = 500


def explain(tx: Tx, shared: Sequence[Tx], reply_id: str) -> Explanation:
    plan = plan_behind(tx, reply_id)
    wanted = [*plan.memory_ids, *plan.uncertain_ids]
    found = _memories([tx, *shared], wanted)
    used = [found[identity] for identity in wanted if identity in found]
    sources = {memory.id: messages(tx, memory.source_ids) for memory in used}
    summarised = list(dict.fromkeys(identity.rpartition("#")[0] for identity in plan.summary_ids))
    return Explanation(reply_id, plan, used, sources, messages(tx, plan.recalled_ids), messages(tx, summarised))


def look_up(tx: Tx, shared: Sequence[Tx], identities: Sequence[str]) -> dict[str, Memory | Message]:
    found_messages = {event.id: as_message(tx, event) for event in log.with_ids(tx, identities).values() if event.role}
    return {**found_messages, **_memories([tx, *shared], identities)}


def replies_using(tx: Tx, memory_id: str) -> list[Message]:
    positions, after = [], ""
    while page := audit.plans(tx, after, _PAGE):
        for after, packed in page:
            plan = turns.unpack_plan(packed)
            if memory_id in plan.memory_ids + plan.uncertain_ids and (turn := turns.find(tx, after)) and turn.reply:
                positions.append(turn.reply)
    return [as_message(tx, reply) for reply in log.at_positions(tx, positions)]


def messages(tx: Tx, identities: Sequence[str]) -> list[Message]:
    stored = log.with_ids(tx, identities)
    return [as_message(tx, stored[identity]) for identity in identities if identity in stored]


def _memories(owners: Sequence[Tx], identities: Sequence[str]) -> dict[str, Memory]:
    found: dict[str, Memory] = {}
    for tx in owners:
        versions = memories.at_positions(tx, [event.position for event in log.with_ids(tx, identities).values()])
        found |= {memory.id: memory for memory in read.described(tx, versions)}
    return found


def plan_behind(tx: Tx, identity: str) -> PromptPlan:
    return turns.unpack_plan(turn_behind(tx, identity).plan)


def turn_behind(tx: Tx, identity: str) -> TurnRow:
    """The turn with this id, or the turn that wrote this message."""
    event = log.with_ids(tx, [identity]).get(identity)
    turn = turns.find(tx, event.turn or "" if event else identity)
    if turn is None:
        raise NotFound(f"This user has no reply or turn {identity!r}.")
    return turn
