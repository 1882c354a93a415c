"""Finds the replies that saw what is being forgotten. A reply can repeat it in any words, so this follows plans.

its prompt held                                              the reply is
a message that said it                                       withheld from every model
the fact, which as a sensitive one came only when relevant   withheld
the fact among the rest of the profile                       exposed: kept to its own conversation's window
a quote or summary of another conversation that saw it       exposed

The replies that follow on a branch count as having seen what came before them there. That also covers those with no
plan, as in an import.
"""

from collections.abc import Collection, Sequence
from enum import IntEnum
from typing import NamedTuple

from turnkeeper.domain import pacing
from turnkeeper.domain.messages import text_of
from turnkeeper.domain.records import Kind
from turnkeeper.domain.session import HandedOver
from turnkeeper.memory import eligibility
from turnkeeper.session import search_tool
from turnkeeper.store import branches, conversations, log, turns
from turnkeeper.store.memories import Version
from turnkeeper.store.transaction import Tx


class _Level(IntEnum):
    UNSEEN = 0
    EXPOSED = 1
    WITHHELD = 2


class Replies(NamedTuple):
    """As the fields of `Hidden`."""

    withheld: tuple[int, ...] = ()
    exposed: tuple[int, ...] = ()


def replies_that_saw(tx: Tx, facts: Sequence[Version], messages: Collection[int]) -> Replies:
    if not (first := min([*messages, *(fact.position for fact in facts)], default=0)):
        return Replies()
    rows, seen = log.outline_from(tx, first), _Seen(tx, facts, messages, first)
    plans = turns.plans_of(tx, list({row[4] for row in rows if row[4]}))
    on_the_branch: dict[int, _Level] = {}
    found: dict[int, _Level] = {}
    for position, identity, parent, role, turn in pacing.paced(rows):
        level = on_the_branch.get(parent, _Level.UNSEEN)
        if position in messages or (role == "tool" and seen.is_in_a_search_result(position)):
            level = _Level.WITHHELD
        if role in ("assistant", "tool"):
            if turn in plans and level is not _Level.WITHHELD:
                level = max(level, seen.by(plans[turn]))
            if level:
                found[position] = level
                seen.indirectly.add(identity)
        on_the_branch[position] = level
    for running in filter(None, (turns.find(tx, identity) for identity in turns.running(tx))):
        if seen.by(running.plan) or on_the_branch.get(running.opening.last):
            asked = branches.last_question(tx, running.conversation, running.opening.last)
            found |= {-row[0]: _Level.WITHHELD for row in asked}
    return Replies(*(tuple(at for at in found if found[at] is level) for level in (_Level.WITHHELD, _Level.EXPOSED)))


class _Seen:
    """The ids that stand for what is being forgotten, in plans."""

    def __init__(self, tx: Tx, facts: Sequence[Version], messages: Collection[int], first: int) -> None:
        self._tx, said = tx, log.at_positions(tx, sorted(messages))
        self._directly = {each.id for each in said} | {f.id for f in facts if eligibility.is_sensitive(f.claim)}
        self.indirectly = {fact.id for fact in facts}
        self._own_ids = self._directly | self.indirectly
        self._conversations = conversations.ids_of(tx, sorted({each.conversation or 0 for each in said}))
        versions = {fact.position for fact in facts}
        for event in log.of_kinds(tx, [Kind.HANDOFF], first):
            if "notes" in tx.decode(event.body):
                items = tx.decode(event.body, HandedOver).items
                self._directly |= {i.id for i in items if i.memory in versions or self._own_ids & set(i.source_ids)}

    def by(self, packed: bytes) -> _Level:
        plan = turns.unpack_plan(packed)
        summarised = (identity.rpartition("#")[0] for identity in plan.summary_ids)
        ids = {*plan.current_ids, *plan.history_ids, *plan.recalled_ids, *summarised}
        ids.update(plan.memory_ids, plan.uncertain_ids, plan.handoff_ids)
        if not ids.isdisjoint(self._directly):
            return _Level.WITHHELD
        return _Level(not (ids.isdisjoint(self.indirectly) and self._conversations.isdisjoint(plan.conversation_ids)))

    def is_in_a_search_result(self, position: int) -> bool:
        text = text_of(self._tx.decode(log.at_positions(self._tx, [position])[0].body))
        return not self._own_ids.isdisjoint(search_tool.ids_in(text))
