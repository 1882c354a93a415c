"""Orders the summary items and tool digests that stand in for the messages outside a prompt's window."""

from collections.abc import Collection, Iterable, Sequence
from enum import IntEnum
from itertools import zip_longest

import msgspec

from turnkeeper.context.blocks import Item

# How many of a category's oldest summary items, and how many of its newest, can reach a prompt.
ENDS = 12
MOST_DIGESTS = 24


class Category(IntEnum):
    """Summary items are picked from each category separately, so that many of one kind cannot push out the others."""

    CONSTRAINTS = 0
    DECISIONS = 1
    GOALS = 2
    OTHERS = 3
    DIGESTS = 4
    HANDOFFS = 5


class SessionContext(msgspec.Struct, frozen=True):
    """What the session offers a prompt."""

    categories: Sequence[Sequence[Item]] = ()
    """The items of each `Category` up to `DIGESTS`, oldest first."""
    state: Sequence[Item] = ()
    handed: Sequence[Item] = ()
    unverified: Sequence[Item] = ()


def summary(categories: Sequence[Sequence[Item]], hidden: Collection[int]) -> list[Item]:
    """The summary items for the messages at the `hidden` positions, best first.

    What was agreed at the start and what was settled last both matter, so the oldest and the newest alternate.
    """
    constraints, decisions, goals, others = (
        [i for i in category if i.position in hidden] for category in categories[: Category.DIGESTS]
    )
    leading = _interleaved(constraints[:ENDS], constraints[::-1][:ENDS], decisions[::-1][:ENDS], decisions[:ENDS])
    lesser = _interleaved(others[:ENDS], others[::-1][:ENDS], goals[::-1][:3])
    return _interleaved([*leading[:1], *goals[-1:], *goals[:1], *leading[1:6], *lesser[:2], *leading[6:], *lesser[2:]])


def digests(categories: Sequence[Sequence[Item]], hidden: Collection[int]) -> list[Item]:
    """The first two digests and the newest. Early calls tend to look up what the whole task needs."""
    found = [item for item in categories[Category.DIGESTS] if item.position in hidden]
    return _interleaved(found[:2], found[::-1][:MOST_DIGESTS])


def _interleaved(*lists: Iterable[Item]) -> list[Item]:
    return list({item.id: item for row in zip_longest(*lists) for item in row if item}.values())
