"""Chooses what a prompt says of the messages that its window leaves out."""

from collections.abc import Collection, Iterable, Sequence
from enum import IntEnum
from itertools import zip_longest

import msgspec

from turnkeeper.context.blocks import Item

# How many of a lane's oldest and of its newest notes can reach a prompt.
ENDS = 12
MOST_DIGESTS = 24


class Category(IntEnum):
    """Notes compete for room only within their lane, so that no run of one kind pushes out another."""

    CONSTRAINTS = 0
    DECISIONS = 1
    GOALS = 2
    OTHERS = 3
    DIGESTS = 4
    HANDOFFS = 5


class SessionContext(msgspec.Struct, frozen=True):
    """What the session offers a prompt."""

    categories: Sequence[Sequence[Item]] = ()
    """The summary's lanes and then the digests, each oldest first."""
    state: Sequence[Item] = ()
    handed: Sequence[Item] = ()
    unverified: Sequence[Item] = ()


def summary(categories: Sequence[Sequence[Item]], hidden: Collection[int]) -> list[Item]:
    """Best first. What was laid down at the start and what was settled last both matter, so the two take turns."""
    constraints, decisions, goals, others = (
        [i for i in category if i.position in hidden] for category in categories[: Category.DIGESTS]
    )
    leading = _by_turns(constraints[:ENDS], constraints[::-1][:ENDS], decisions[::-1][:ENDS], decisions[:ENDS])
    lesser = _by_turns(others[:ENDS], others[::-1][:ENDS], goals[::-1][:3])
    return _by_turns([*leading[:1], *goals[-1:], *goals[:1], *leading[1:6], *lesser[:2], *leading[6:], *lesser[2:]])


def digests(categories: Sequence[Sequence[Item]], hidden: Collection[int]) -> list[Item]:
    """The first calls tend to look up what the whole task needs, and the last are being worked with."""
    found = [item for item in categories[Category.DIGESTS] if item.position in hidden]
    return _by_turns(found[:2], found[::-1][:MOST_DIGESTS])


def _by_turns(*queues: Iterable[Item]) -> list[Item]:
    return list({item.id: item for turn in zip_longest(*queues) for item in turn if item}.values())
