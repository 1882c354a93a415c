"""Loads a conversation's state, summary items and handoffs for a prompt, without what has been corrected since."""

from bisect import bisect_left
from collections.abc import Sequence

from turnkeeper.context.blocks import Item
from turnkeeper.context.summary_order import ENDS, MOST_DIGESTS, Category, SessionContext
from turnkeeper.domain.plan import Exclusion, Reason
from turnkeeper.domain.session import ItemKind
from turnkeeper.engine.prompt.runtime import PromptRuntime
from turnkeeper.engine.session import current, handoffs, summary_cache
from turnkeeper.engine.session.summary_cache import CachedItem
from turnkeeper.session import state
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.transaction import Tx
from turnkeeper.text.wording import normalise


def gather(
    runtime: PromptRuntime, tx: Tx, conversation: ConversationRow, first: int, upto: int, question: str
) -> tuple[SessionContext, list[Exclusion]]:
    """`first` and `upto` are the positions of the oldest and newest messages that the window could hold."""
    stored = current.current_state(tx, conversation, upto)
    values = [Item(f"state:{name}", text, name, order) for order, (name, text) in enumerate(state.lines(stored))]
    if not conversation.has_summary:
        return SessionContext(state=values), []
    categories = [
        _oldest_and_newest(category, Category(at), first) if runtime.summary or at == Category.HANDOFFS else ()
        for at, category in enumerate(summary_cache.by_category(tx, conversation.number))
    ]
    excluded: list[Exclusion] = []
    if tx.owner.last_retired_at or categories[Category.HANDOFFS]:
        valid = {
            item.id: item
            for item in current.still_valid(
                tx, [cached.stored for category in categories for cached in category], excluded
            )
        }
        categories = [
            [
                each if valid[each.stored.id] is each.stored else summary_cache.prepared(valid[each.stored.id])
                for each in category
                if each.stored.id in valid
            ]
            for category in categories
        ]
    normalised_question = normalise(question)
    repeated = [
        each.stored.id
        for category in categories[: Category.HANDOFFS]
        for each in category
        if each.normalised in normalised_question and each.stored.position <= upto
    ]
    excluded += [Exclusion(identity, Reason.DUPLICATE) for identity in repeated]
    *items, handed = (
        [each.item for each in category if each.stored.position <= upto and each.stored.id not in repeated]
        for category in categories
    )
    uncertain_ids = {
        cached.stored.id for cached in categories[Category.HANDOFFS] if cached.stored.kind is ItemKind.UNCERTAINTY
    }
    handed.sort(key=_newest_first)
    return SessionContext(
        items, values, [i for i in handed if i.id not in uncertain_ids], [i for i in handed if i.id in uncertain_ids]
    ), excluded


def _oldest_and_newest(cached_items: Sequence[CachedItem], category: Category, first: int) -> Sequence[CachedItem]:
    """Drop the middle of a long category. A prompt uses only the oldest and newest items from before the window."""
    ends = ENDS if category < Category.DIGESTS else MOST_DIGESTS
    newest = bisect_left(cached_items, first, key=lambda cached: cached.stored.position) - ends
    return cached_items if newest <= ends else [*cached_items[:ends], *cached_items[newest:]]


def _newest_first(item: Item) -> tuple[int, int]:
    """The latest handoff first, and each one's items in their own order."""
    return -(item.order >> handoffs.ITEM_BITS), item.order
