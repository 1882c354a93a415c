"""Shortens messages that do not fit a prompt, and says so in their text. The log keeps the originals."""

from collections.abc import Callable, Collection, Sequence

import msgspec

from turnkeeper.context.digests import digest, identifiers, outline
from turnkeeper.context.entries import COUNTED_APART, Entry, message_tokens, reworded
from turnkeeper.context.message_groups import MessageGroup, group_of
from turnkeeper.context.tokens import CountTokens
from turnkeeper.domain.messages import REASONING, Json, attachments_of, calls_of, text_of

# No natural text has more characters than this per token, so a search need not look further.
_CHARACTERS_PER_TOKEN = 8
# A provider-specific field cannot be cut safely, so one of more bytes than this is dropped.
_LARGEST_EXTRA = 200


def clip(text: str, keep: int) -> str:
    """About `keep` characters from the start and the end of `text`, and a note of what is missing."""
    notice = f"\n[… shortened: {len(text) - keep} characters omitted …]\n"
    if len(text) <= keep + len(notice):
        return text
    tail = keep // 4
    return text[: keep - tail] + notice + text[len(text) - tail :]


def clip_to(text: str, tokens: int, count: CountTokens) -> str:
    return clip(text, _most(lambda keep: count(clip(text, keep)), tokens, len(text)))


def shorten(
    groups: Sequence[MessageGroup], tokens: int, count: CountTokens, whole: Collection[int] = ()
) -> list[MessageGroup]:
    """Shorten `groups` to fit in `tokens`, or else as far as possible. Entries at `whole` positions are not cut.

    Each entry gets an even share of the room, and what the small ones leave goes to the large ones.
    """
    entries = [entry for group in groups for entry in group.entries]
    smallest = {
        index: min(entry, _clipped(entry, 0, count), key=lambda form: form.tokens)
        for index, entry in enumerate(entries)
        if entry.id and entry.position not in whole
    }
    spare = tokens - sum(smallest.get(index, entry).tokens for index, entry in enumerate(entries))
    by_need = sorted(smallest, key=lambda index: entries[index].tokens - smallest[index].tokens)
    for done, index in enumerate(by_need):
        least = smallest[index]
        share = max(spare, 0) // (len(by_need) - done)
        entries[index] = _within(entries[index], least.tokens + share, count) if share else least
        spare -= entries[index].tokens - least.tokens
    forms = iter(entries)
    return [group_of(*(next(forms) for _ in group.entries)) for group in groups]


def _within(entry: Entry, tokens: int, count: CountTokens) -> Entry:
    if entry.tokens <= tokens:
        return entry
    keep = _most(lambda keep: message_tokens(clip_message(entry, keep), count), tokens, 2**20)
    return _clipped(entry, keep, count)


def _clipped(entry: Entry, keep: int, count: CountTokens) -> Entry:
    short = reworded(entry, clip_message(entry, keep), count, shortened=True)
    return msgspec.structs.replace(short, clipped=(entry.message, keep))


def _most(cost: Callable[[int], int], tokens: int, length: int) -> int:
    """Nearly the most characters whose cost is within `tokens`. Cost is about linear, so interpolate."""
    low, low_cost = 0, cost(0)
    high = min(length, tokens * _CHARACTERS_PER_TOKEN)
    if (high_cost := cost(high)) <= tokens:
        return high
    for attempt in range(12):
        if high - low <= 1 or low_cost >= tokens * 0.97:
            break
        fraction = (tokens * 0.99 - low_cost) / (high_cost - low_cost) if attempt < 3 else 0.5
        guess = low + max(1, int((high - low) * fraction))
        if (guess_cost := cost(guess)) <= tokens:
            low, low_cost = guess, guess_cost
        else:
            high, high_cost = guess, guess_cost
    return low


def _clip_result(text: str, keep: int, number: int) -> str:
    """Replace a long tool result with its key fields. The heading gives the `number` to pass to `fetch_result`."""
    if len(text) <= keep + 60:
        return text
    heading = f"[result {number}, shortened from {len(text)} characters]\n"
    if (values := digest(result := outline(text), keep)) is not None:
        return heading + values
    named = identifiers(result, keep // 2, len(text) - keep // 5, keep // 5)
    return heading + clip(text, keep - len(named)) + (f"\n[also in it: {named}]" if named else "")


def clip_message(entry: Entry, keep: int) -> Json:
    message = entry.message
    short = {
        field: value
        for field, value in message.items()
        if field in COUNTED_APART or (field not in REASONING and len(msgspec.json.encode(value)) <= _LARGEST_EXTRA)
    }
    if entry.role == "tool":
        short["content"] = _clip_result(text_of(message), keep, entry.position)
    elif message["content"] is not None:
        short["content"] = clip(text_of(message), keep)
    if attachments := attachments_of(message):
        short["content"] += f"\n[… shortened: {len(attachments)} attached omitted …]"
    if calls := calls_of(message):
        short["tool_calls"] = [_clip_call(call, keep) for call in calls]
    return short


def _clip_call(call: Json, keep: int) -> Json:
    if "function" not in call:
        return {**call, "custom": {**call["custom"], "input": clip(call["custom"]["input"], keep)}}
    arguments = call["function"]["arguments"]
    # Providers parse the arguments of past calls, so the short form is JSON too.
    short = msgspec.json.encode({"shortened": clip(arguments, keep)}).decode()
    return {**call, "function": {**call["function"], "arguments": min(arguments, short, key=len)}}
