"""Splits entries into message groups, which enter a prompt whole or not at all.

A group is one message, or a tool call with its results. Results belong to the call just before them,
because real logs reuse call ids.
"""

from collections.abc import Sequence

import msgspec

from turnkeeper.context.entries import Entry, entry_for, reworded
from turnkeeper.context.tokens import CountTokens
from turnkeeper.domain.plan import Exclusion, Reason

NO_RESULT = "[No result was recorded for this call.]"


class MessageGroup(msgspec.Struct, frozen=True):
    entries: tuple[Entry, ...]
    position: int
    role: str
    tokens: int


def group_of(*entries: Entry) -> MessageGroup:
    return MessageGroup(entries, entries[0].position, entries[0].role, sum(entry.tokens for entry in entries))


def group(entries: Sequence[Entry], count: CountTokens) -> tuple[list[MessageGroup], list[Exclusion]]:
    """Message groups in a form that every provider accepts, and the blank or orphaned entries that were left out."""
    groups: list[MessageGroup] = []
    excluded: list[Exclusion] = []
    index = 0
    while index < len(entries):
        entry = entries[index]
        index += 1
        if entry.blank:
            excluded.append(Exclusion(entry.id, Reason.BLANK))
        elif entry.role == "tool":
            excluded.append(Exclusion(entry.id, Reason.ORPHANED))
        elif "tool_calls" in entry.message:
            first = index
            while index < len(entries) and entries[index].role == "tool":
                index += 1
            groups.append(_answered(entry, entries[first:index], count, excluded))
        else:
            groups.append(MessageGroup((entry,), entry.position, entry.role, entry.tokens))
    return groups, excluded


def _answered(caller: Entry, results: Sequence[Entry], count: CountTokens, excluded: list[Exclusion]) -> MessageGroup:
    """The calling message and exactly one result for each call. Calls get new ids if any is repeated or empty."""
    calls = caller.message["tool_calls"]
    given = [call["id"] for call in calls]
    distinct = given if len(set(given)) == len(given) and all(given) else [f"call{n:05}" for n in range(len(given))]
    if distinct is not given:
        renamed = [{**call, "id": new} for call, new in zip(calls, distinct, strict=True)]
        caller = reworded(caller, {**caller.message, "tool_calls": renamed}, count)
    waiting: dict[str, list[str]] = {}
    for old, new in zip(given, distinct, strict=True):
        waiting.setdefault(old, []).append(new)

    entries = [caller]
    for result in results:
        if not (unanswered := waiting.get(result.message["tool_call_id"])):
            excluded.append(Exclusion(result.id, Reason.ORPHANED))
        elif (new := unanswered.pop(0)) == result.message["tool_call_id"]:
            entries.append(result)
        else:
            entries.append(reworded(result, {**result.message, "tool_call_id": new}, count))
    for unanswered in waiting.values():
        for new in unanswered:
            stand_in = {"role": "tool", "tool_call_id": new, "content": NO_RESULT}
            entries.append(entry_for(caller.position, "", stand_in, count))
    return group_of(*entries)
