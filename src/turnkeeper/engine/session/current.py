"""A conversation's state and summary as they now stand, without what has since been corrected or forgotten."""

from collections.abc import Sequence

from msgspec.structs import replace

from turnkeeper.domain.plan import Exclusion
from turnkeeper.domain.session import ItemKind, StoredItem, StoredState, Summary, SummaryItem
from turnkeeper.engine import stale_filter
from turnkeeper.engine.session import handoffs, stored_state
from turnkeeper.session import state
from turnkeeper.store import log, summary_items
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.transaction import Tx


def summary(tx: Tx, conversation: ConversationRow) -> Summary:
    found = still_valid(tx, [item for item in summary_items.everything(tx, conversation.number) if not item.sender], [])
    through = log.at_positions(tx, [summary_items.summarised(tx, conversation.number)])
    return Summary([as_item(item) for item in found], through[0].id if through else None)


def as_item(item: StoredItem) -> SummaryItem:
    return SummaryItem(item.id, item.kind, item.text, list(item.source_ids), item.evidence, item.replaces)


def current_state(tx: Tx, conversation: ConversationRow, upto: int) -> StoredState:
    """The state without inferred entries that were since corrected or forgotten. The application's are not filtered."""
    stored = stored_state.current(tx, conversation, upto)
    if not (stored.inferred and tx.owner.last_retired_at):
        return stored
    fields = dict(stored.fields)
    for name, said_at in stored.inferred.items():
        entries = fields[name] if name in state.LISTS else [fields[name]]
        as_items = [StoredItem("", 0, 0, ItemKind.DETAIL, text, said_at=said_at) for text in entries or () if text]
        fresh = [item.text for item in still_valid(tx, as_items, [])]
        fields[name] = fresh if name in state.LISTS else next(iter(fresh), None)
    return replace(stored, fields=fields)


def still_valid(tx: Tx, found: Sequence[StoredItem], excluded: list[Exclusion]) -> list[StoredItem]:
    """The items without clauses that state a corrected or forgotten fact. Dropped items are added to `excluded`."""
    lapsed = handoffs.lapsed(tx, [item for item in found if item.sender])
    excluded += [Exclusion(identity, reason) for identity, reason in lapsed.items()]
    found = [item for item in found if item.id not in lapsed]
    kept = []
    for item, (text, reason) in zip(found, stale_filter.fresh_items(tx, found), strict=True):
        if not reason:
            kept.append(item)
        elif text:
            kept.append(replace(item, text=text, brief=""))
        else:
            excluded.append(Exclusion(item.id, reason))
    return kept
