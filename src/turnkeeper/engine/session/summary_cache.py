"""Caches a conversation's oldest and newest open summary items, until any of its owner's items changes."""

from collections.abc import Sequence
from typing import NamedTuple

from turnkeeper.context.blocks import Item
from turnkeeper.context.summary_order import MOST_DIGESTS, Category
from turnkeeper.domain.cache import OwnerCache
from turnkeeper.domain.session import ItemKind, StoredItem
from turnkeeper.store import summary_items
from turnkeeper.store.transaction import Tx
from turnkeeper.text.wording import normalise

OLDEST = MOST_DIGESTS
# Extra new items are read, since some belong to messages that are still in the window.
_NEWEST = MOST_DIGESTS + 40
_BYTES_OF_AN_ENTRY = 700
_ATTRIBUTED = {"tool": ", from a tool", "application": ", from the application", "user": ", from the user"}


class CachedItem(NamedTuple):
    stored: StoredItem
    item: Item
    normalised: str


_items: OwnerCache[CachedItem] = OwnerCache(8_000_000)
_by_conversation: OwnerCache[tuple[object, Sequence[Sequence[CachedItem]]]] = OwnerCache(16_000_000)


def by_category(tx: Tx, conversation: int) -> Sequence[Sequence[CachedItem]]:
    """One list of items for each category, oldest first."""
    owner, version = tx.identity.key, (tx.hash_key, tx.owner.summary_version)
    if (kept := _by_conversation.get(owner, conversation)) and kept[0] == version:
        return kept[1]
    found: list[list[CachedItem]] = [[] for _ in Category]
    size = _BYTES_OF_AN_ENTRY
    for category, _, _, body in summary_items.at_the_ends(tx, conversation, len(Category), OLDEST, _NEWEST):
        found[category].append(
            _items.get(owner, body) or _items.put(owner, body, prepared(tx.decode(body, StoredItem)), 4 * len(body))
        )
        size += len(body)
    # Most categories are empty, and an empty tuple takes no room.
    return _by_conversation.put(owner, conversation, (version, tuple(map(tuple, found))), size)[1]


def prepared(stored: StoredItem) -> CachedItem:
    if stored.sender:
        backing = _ATTRIBUTED.get(stored.evidence, "") if stored.kind is ItemKind.FACT else ""
        return CachedItem(
            stored, Item(stored.id, stored.text, f"{stored.sender}: {stored.kind}{backing}", stored.number), ""
        )
    label = f"changed {stored.kind}" if stored.replaces else stored.kind.value
    label = f"result {stored.position}" if stored.kind is ItemKind.TOOL else label
    item = Item(
        stored.id, stored.text, label, (stored.position << 20) + stored.number, stored.position, brief=stored.brief
    )
    return CachedItem(stored, item, normalise(stored.text))
