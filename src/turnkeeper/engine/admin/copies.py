"""Takes erased or forgotten text out of the copies that the log holds: in summaries, handoffs, states and notices."""

from collections.abc import Callable, Collection, Set
from typing import NamedTuple

from msgspec.structs import replace

from turnkeeper.context import recipes
from turnkeeper.domain import pacing
from turnkeeper.domain.messages import text_of
from turnkeeper.domain.records import Kind
from turnkeeper.domain.session import HandedOver, StateChange, Summarised
from turnkeeper.engine.session import stored_state, summary_writer
from turnkeeper.session import search_tool
from turnkeeper.store import conversations, log, turns
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Version
from turnkeeper.store.transaction import Tx


class Going(NamedTuple):
    versions: Collection[Version]
    message_ids: Collection[str] = frozenset()
    handoff_ids: Collection[str] = frozenset()
    is_said_in: Callable[[str, int], bool] = lambda text, said_at: False
    """Whether a text that cites none of them repeats them all the same."""


def remove(tx: Tx, going: Going, shortened: Collection[int] = ()) -> None:
    """`shortened` are the numbers of the conversations that have lost messages."""
    changed = set()
    ids = {*going.message_ids, *(version.id for version in going.versions)}
    positions = {version.position for version in going.versions}
    for event in log.of_kinds(tx, [Kind.SUMMARY, Kind.HANDOFF, Kind.STATE, Kind.NOTICE]):
        if (stripped := _stripped(tx, event, going, ids, positions)) is not None:
            log.rewrite(tx, event.position, stripped)
            changed.add(event.conversation or 0)
    for event in log.tool_results(tx):
        if not ids.isdisjoint(search_tool.ids_in(text_of(body := tx.decode(event.body)))):
            log.rewrite(tx, event.position, body | {"content": search_tool.EMPTIED})
    # Forks share their source's logged summary items, so if any changed, rebuild every conversation with a summary.
    for row in conversations.newest_first(tx) if changed or shortened else ():
        if row.number in shortened:
            conversations.settle_head(tx, row)
        if row.number in changed or row.number in shortened or (changed and row.has_summary):
            summary_writer.rebuild(tx, row)
            stored_state.realign(tx, row)


def _stripped(tx: Tx, event: EventRow, going: Going, ids: set[str], positions: set[int]) -> object:
    """The event's new content, or None if it stays as it is."""
    data = tx.decode(event.body)
    if event.kind == Kind.NOTICE:
        # Its first line says that no model is set, and the rest lists what a model would have been reminded of.
        plans = map(turns.unpack_plan, turns.plans_of(tx, [event.turn or ""]).values())
        held = any(ids.intersection(plan.memory_ids + plan.uncertain_ids + plan.recalled_ids) for plan in plans)
        return data | {"content": data["content"].partition("\n")[0]} if held else None
    if event.kind == Kind.STATE:
        source = data.get("source_id")
        return StateChange() if source and (source in ids or going.is_said_in(str(data), event.said_at)) else None
    if "notes" not in data:
        return None
    logged = tx.decode(event.body, Summarised if event.kind == Kind.SUMMARY else HandedOver)
    kept = tuple(
        item
        for item in logged.items
        if event.id not in going.handoff_ids and not any(each in going.handoff_ids for each in item.via)
        if ids.isdisjoint(item.source_ids) and item.memory not in positions
        if not going.is_said_in(item.text, item.said_at)
    )
    return replace(logged, items=kept) if len(kept) < len(logged.items) else None


def remove_from_recipes(tx: Tx, ids: Set[str], positions: Set[int]) -> None:
    """`ids` and `positions` are those of erased memories, messages or handoffs."""
    for turn, packed in pacing.paced(turns.recipes_since(tx, min(positions)) if positions else ()):
        if changed := recipes.without(packed, ids, positions):
            turns.set_recipe(tx, turn, changed)
