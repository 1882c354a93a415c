"""Chooses which history a prompt holds, from the newest backwards."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from turnkeeper.context.message_groups import MessageGroup
from turnkeeper.context.shorten import shorten
from turnkeeper.context.tokens import CountTokens
from turnkeeper.domain.plan import Reason

Policy = Literal["contiguous", "skip"] | int
"""A contiguous window, one that skips what does not fit, or the last N turns."""

# When the window overflows, its start jumps by up to this share of the room. The turns that follow then
# only add to the prompt, and the provider's prefix cache hits.
_STEP = 0.25
# The last turn's window start is given up if keeping it would leave more than this share of the room unused.
_MOST_UNUSED = 0.3
# A message is shortened to a half, a quarter or an eighth of the span, so that it keeps its form from turn to turn.
_SHORT_SHARES = (2, 4, 8)


class Window(NamedTuple):
    kept: list[MessageGroup]
    left: list[tuple[MessageGroup, Reason]]


def weight(tokens: int, budget: int) -> int:
    """The tokens to count for a message when deciding whether enough history has been loaded.

    It is capped because a large message may be shortened or skipped, which leaves room for older ones.
    """
    return min(tokens, budget // 16 + 1)


def choose(
    groups: Sequence[MessageGroup], room: int, span: int, policy: Policy, window_start: int | None, count: CountTokens
) -> Window:
    """The newest of `groups` that fit in `room`.

    `span` is the room before this turn's own input took its part, and `window_start` is where the last turn's
    window started.
    """
    first = _last_turns(groups, policy) if isinstance(policy, int) else 0
    if policy == "skip":
        kept = _skipping(groups, room)
    else:
        kept = _contiguous(groups[first:], room, span, count)
        if len(kept) < len(groups) - first:
            whole_turn = next((index for index, group in enumerate(kept) if group.role == "user"), 0)
            kept = kept[_start(kept, room, span, window_start) if policy == "contiguous" else whole_turn :]
    kept_positions = {group.position for group in kept}
    left = [
        (group, Reason.OUTSIDE_WINDOW if index < first else Reason.OVER_BUDGET)
        for index, group in enumerate(groups)
        if group.position not in kept_positions
    ]
    return Window(kept, left)


def _last_turns(groups: Sequence[MessageGroup], turns: int) -> int:
    starts = [index for index, group in enumerate(groups) if group.role == "user"]
    return starts[-turns] if len(starts) >= turns else 0


def _skipping(groups: Sequence[MessageGroup], room: int) -> list[MessageGroup]:
    kept = []
    for group in reversed(groups):
        if group.tokens <= room:
            kept.append(group)
            room -= group.tokens
    return kept[::-1]


def _contiguous(groups: Sequence[MessageGroup], room: int, span: int, count: CountTokens) -> list[MessageGroup]:
    kept: list[MessageGroup] = []
    for group in reversed(groups):
        if group.tokens > room:
            sizes = [size for share in _SHORT_SHARES if (size := span // share) <= room]
            if not sizes and kept:
                break
            (group,) = shorten([group], sizes[0] if sizes else room, count)
            if group.tokens > room:
                break
        kept.append(group)
        room -= group.tokens
    return kept[::-1]


def _start(kept: Sequence[MessageGroup], room: int, span: int, window_start: int | None) -> int:
    """The index in `kept` to start at: the last window start if that wastes little room, or else a user's message."""
    unused = room - sum(group.tokens for group in kept)
    within_step = []
    for index, group in enumerate(kept):
        if unused > span * _MOST_UNUSED:
            break
        if group.position == window_start:
            return index
        if unused <= span * _STEP:
            within_step.append(index)
        unused += group.tokens
    starts = [index for index in within_step if kept[index].role == "user"] or within_step or [0]
    return starts[0 if window_start is None else -1]
