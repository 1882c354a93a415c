"""Works out what a client means by the transcript that it sends, given the conversation as it is stored.

Clients trim, summarise and shorten old messages, so a difference is read as a continuation unless the transcript
plainly goes back to an earlier point.
"""

from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple

import msgspec

from turnkeeper.domain.messages import Json, attachments_of, calls_of, text_of

# Agreement over this many messages settles where a transcript ends.
ENOUGH = 24
# A message with fewer characters, such as "yes", is known only together with its place.
_DISTINCTIVE = 16
# In messages: the longest run that counts as deleted, and the longest opening that a trimming client keeps.
LONGEST_GAP, _OPENING = 64, 4


class Reading(NamedTuple):
    keep: int
    """How many of the stored messages stay on the branch."""
    known: int
    """How many of the client's earlier messages are already stored, perhaps in shortened form. The rest are added."""
    agreement: int


def signature(message: Json) -> bytes:
    """A hash of the parts that clients leave unchanged. They may add null fields, drop others and trim white space."""
    calls = [(call.get("function") or call["custom"])["name"] for call in calls_of(message)]
    parts = message["role"], text_of(message).strip(), calls, attachments_of(message)
    return blake2b(msgspec.json.encode(parts, order="sorted"), digest_size=12).digest()


def marks(message: Json, before: Json | None, conversation: str) -> list[bytes]:
    """What an erased or forgotten message is known by, when a client sends it again."""
    own = signature(message)
    if len(text_of(message)) >= _DISTINCTIVE or attachments_of(message):
        return [own]
    return [own + b"after" + (signature(before) if before else b""), own + b"in" + conversation.encode()]


def split(messages: Sequence[Json]) -> tuple[list[Json], list[Json]]:
    """The earlier messages, which end with the assistant's, and the new input."""
    cut = next((at + 1 for at in reversed(range(len(messages))) if messages[at]["role"] == "assistant"), 0)
    return list(messages[:cut]), list(messages[cut:])


def read(earlier: Sequence[bytes], stored: Sequence[bytes], answered: int) -> Reading:
    """Align the signatures of the client's `earlier` messages with those of the `stored` ones.

    The first `answered` stored messages belong to finished turns. Any after those still await their reply.
    """
    if not stored:
        return Reading(0, 0, 0)
    ends_by_signature: dict[bytes, list[int]] = {}
    for at, each in enumerate(stored, 1):
        ends_by_signature.setdefault(each, []).append(at)
    for known in range(len(earlier), max(len(earlier) - 4 * ENOUGH, 0), -1):
        ends = ends_by_signature.get(earlier[known - 1], ())
        agreement, keep = max(((_agreement(earlier, known, stored, end), end) for end in ends), default=(0, 0))
        unknown, whole = len(earlier) - known, agreement >= min(known, keep, 2)
        if agreement and keep >= answered:
            return Reading(len(stored) if not unknown else keep, known, agreement)
        # The client went back: its transcript stops before the stored end, or has the same number of messages after
        # this point but different ones, as when a reply is edited.
        if (
            agreement
            and whole
            and unknown in (0, answered - keep)
            and not (unknown and stored[answered - 1] in earlier)
        ):
            return Reading(keep, known, agreement)
    return Reading(len(stored), len(earlier), 0)


def edited(earlier: Sequence[Json], stored: Sequence[Json], reading: Reading) -> Reading | None:
    """A reading that branches at the first edited message, if the two transcripts otherwise line up one to one."""
    if reading.agreement >= len(earlier) or [each["role"] for each in earlier] != [each["role"] for each in stored]:
        return None
    changed = [at for at, pair in enumerate(zip(earlier, stored, strict=True)) if _is_reworded(*pair)]
    return Reading(changed[0], changed[0], reading.agreement) if changed else None


def deleted(earlier: Sequence[bytes], stored: Sequence[Json], supplied: int) -> dict[int, bool]:
    """By index, whether the client has deleted each stored message. Those that it trimmed off the front are left out.

    The first `supplied` messages came from the client as history. Leaving out tool steps is trimming, and so is leaving
    out more than one exchange just after the opening.
    """
    signatures, found = list(map(signature, stored)), dict[int, bool]()
    end, is_a_stand_in = len(stored), False
    for given in reversed(earlier):
        at = next((at for at in reversed(range(max(end - LONGEST_GAP, 0), end)) if signatures[at] == given), None)
        if at is None and (not found or not end):
            break
        # A message that is not found was reworded, or stands for what the client summarised.
        at = end - 1 if at is None else at
        gap = stored[at + 1 : end] if found and not is_a_stand_in else ()
        asked = sum(each["role"] == "user" for each in gap)
        spoken = asked or any(each["role"] == "assistant" and not calls_of(each) for each in gap)
        trimmed = asked > 1 and at < supplied + _OPENING
        found |= dict.fromkeys(range(at + 1, end), bool(spoken) and not trimmed) | {at: False}
        end, is_a_stand_in = at, signatures[at] != given
    return found


def _is_reworded(given: Json, stored: Json) -> bool:
    """Shortening is not an edit: clients trim old messages, and drop the retrieved text that they once added."""
    new, old = (text_of(each).strip() for each in (given, stored))
    shortened = len(new) < len(old) and (
        new in old or (("…" in new or "..." in new or "[" in new) and new[:20] == old[:20])
    )
    return given["role"] != "tool" and new != old and not shortened


def _agreement(earlier: Sequence[bytes], known: int, stored: Sequence[bytes], end: int) -> int:
    most = min(known, end, ENOUGH)
    return next((back for back in range(most) if earlier[known - 1 - back] != stored[end - 1 - back]), most)
