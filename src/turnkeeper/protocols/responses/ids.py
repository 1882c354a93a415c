"""The ids that the server gives to responses and their items.

Clients name a response or an item by its id alone, with no user. So an id holds a locator of both its turn and that
turn's owner, and an item's id then ends with its number among the reply's items of that type.
"""

import re
from collections import Counter
from typing import NamedTuple

from turnkeeper.domain.messages import Json

_PREFIXES = {"message": "msg", "reasoning": "rs", "function_call": "fc", "custom_tool_call": "ctc"}
_OURS = re.compile(r"(?:resp|conv|msg|rs|fc|ctc)_([0-9a-f]{24})t([0-9a-f]{32})?[0-9]{0,6}")
# An item that no response holds is listed under its message's id.
_LISTED = re.compile(r"msg_[0-9a-f]+_[0-9]+")


class Locator(NamedTuple):
    turn_id: str
    owner: bytes | None
    """None for a response that is not kept for retrieval."""

    def __str__(self) -> str:
        return self.turn_id.removeprefix("turn_") + "t" + (self.owner or b"").hex()


def locate(identity: object) -> Locator | None:
    found = _OURS.fullmatch(identity) if isinstance(identity, str) else None
    return Locator(f"turn_{found[1]}", bytes.fromhex(found[2])) if found and found[2] else None


def is_ours(identity: object) -> bool:
    return isinstance(identity, str) and bool(_OURS.fullmatch(identity) or _LISTED.fullmatch(identity))


class ItemIds:
    """Names a reply's items in order."""

    def __init__(self, locator: Locator) -> None:
        self._locator, self._counts = locator, Counter[str]()

    def next(self, item: Json) -> str:
        """An item keeps the provider's id if nobody can refer to it through us, or if it is a hosted tool's."""
        kind = item.get("type", "message")
        if item.get("id") and not (self._locator.owner and kind in _PREFIXES):
            return str(item["id"])
        self._counts[kind] += 1
        return f"{_PREFIXES.get(kind, 'item')}_{self._locator}{self._counts[kind] - 1}"
