"""What becomes of each class of sensitive value on its way into memory, the log and a model."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

import msgspec

from turnkeeper.domain import pacing
from turnkeeper.domain.cache import UNKNOWN_OWNER, OwnerCache, once_for_long_texts
from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.fields import without as without_fields
from turnkeeper.domain.inputs import check_choice, check_id
from turnkeeper.domain.messages import ORIGINAL_BLOCKS, ORIGINAL_ITEMS, reasoning_of
from turnkeeper.privacy.detectors import BUILT_IN, NEVER_REMEMBERED, Detector, Span

Rules = Mapping[str, str | Mapping[str, str]]
Detectors = Mapping[str, Detector | str | re.Pattern[str]]

_SENTENCE_END = re.compile(r"[.!?]\s+|[。！？\n]\s*")
# In characters: the context that a detector needs of a value, and the longest private key.
_AROUND, _LONGEST_KEY = 400, 16_000
_REMOVED = "[removed]"
# Fields that hold none of the user's words. Redacting them would break the message.
_OPAQUE = frozenset(
    [
        "role",
        "type",
        "id",
        "tool_call_id",
        "data",
        "file_data",
        "signature",
        "source_id",
        "call_id",
        "encrypted_content",
    ]
)


class Action(StrEnum):
    ALLOW = "allow"
    MASK = "mask"
    DROP = "drop"


class Target(StrEnum):
    MEMORY = "memory"
    LOG = "log"
    MODEL = "model"


class Finding(msgspec.Struct, frozen=True, gc=False):
    """One message may have 50,000, and they are cached. The garbage collector would visit each in every full pass."""

    start: int
    end: int
    name: str
    action: Action


class Screen:
    """Redacts text. Masking replaces a value with its class, as in [card]. Dropping removes its whole sentence."""

    def __init__(self, rules: Sequence[tuple[str, Detector, Action]] = ()) -> None:
        self.actions = {name: action for name, _, action in rules}
        self.rules = rules
        self._found: OwnerCache[list[Finding]] = OwnerCache(2_000_000)

    def __bool__(self) -> bool:
        return bool(self.rules)

    def find(self, text: str) -> Sequence[Finding]:
        if len(text) > pacing.LONG_TEXT:
            return _find_in_pieces(text, self)
        if (found := self._found.get(UNKNOWN_OWNER, text)) is None:
            found = [Finding(*span, name, action) for name, detect, action in self.rules for span in detect(text)]
            self._found.put(UNKNOWN_OWNER, text, found, len(text) + 100)
        return found

    def text(self, text: str) -> str:
        return without(text, self.find(text)) if self.rules else text

    def masked(self, text: str) -> str:
        """For text that has no sentences to drop, such as JSON."""
        return without(text, self.find(text), mask=True)

    def data(self, value: Any, field: str = "") -> Any:
        """JSON data with each string redacted. A string that would be left empty becomes "[removed]"."""
        if not self.rules or (isinstance(value, str) and (field in _OPAQUE or value.startswith("data:"))):
            return value
        if field == "logprobs" and isinstance(value, dict | list):
            # They spell a reply one token at a time, so no value could be found among them.
            return None if isinstance(value, dict) else []
        if isinstance(value, dict):
            return self._object(value)
        if isinstance(value, list):
            return [self.data(item) for item in value]
        if isinstance(value, str):
            return self._document(value) if value.startswith(("{", "[")) else self.text(value) or (value and _REMOVED)
        return self._field(value, field) if type(value) is int else value

    def _object(self, value: dict[str, Any]) -> dict[str, Any]:
        # The `data` of a source of type "text" is not base64.
        found = {
            name: self.data(item, "" if value.get("type") == "text" and name == "data" else name)
            for name, item in value.items()
        }
        if "role" in value and found.get("content") != value.get("content"):
            # Its original blocks or items may hold the same value in pieces.
            thought = ORIGINAL_ITEMS in found and reasoning_of(found)
            return without_fields(found, ORIGINAL_BLOCKS, ORIGINAL_ITEMS) | (
                {"reasoning_content": thought} if thought else {}
            )
        return found

    def _document(self, text: str) -> str:
        """Mask JSON text, such as a tool's arguments. A masked number is quoted, so that the JSON stays valid."""
        if (masked := self.masked(text)) == text:
            return text
        for name in self.actions:
            masked = re.sub(rf"(?<=[:,\[])(\s*)(\[{re.escape(name)}\])(?=\s*[,\]}}])", r'\1"\2"', masked)
        return masked

    def _field(self, value: int, field: str) -> int | str:
        found = self.find(f"{field}: {value}")
        return f"[{found[0].name}]" if found else value


@once_for_long_texts
def _find_in_pieces(text: str, screen: Screen) -> Sequence[Finding]:
    """Our own detectors read each piece with the text around it. An application's may need the whole."""
    ours = [rule for rule in screen.rules if rule[1] in BUILT_IN.values()]
    found = [Finding(*span, *rule[::2]) for rule in screen.rules if rule not in ours for span in rule[1](text)]
    for start, end in pacing.spans(text):
        first = max(start - _AROUND, 0)
        around = text[first : end + (_LONGEST_KEY if "-----BEGIN" in text[start : end + _AROUND] else _AROUND)]
        for name, detect, action in ours:
            found += [
                Finding(first + a, first + b, name, action) for a, b in detect(around) if start <= first + a < end
            ]
    return tuple(found)


class Screens(NamedTuple):
    memory: Screen
    log: Screen
    model: Screen


def screens(rules: Rules | None, detectors: Detectors | None) -> Screens:
    """Build each target's screen. Values of a custom class are kept out of memory, unless a rule says otherwise."""
    if not isinstance(rules, Mapping | None) or not isinstance(detectors, Mapping | None):
        raise InvalidInput("privacy and detectors must be dicts, by the name of a class.")
    custom = {check_id(name, "class's name"): _detector(name, given) for name, given in (detectors or {}).items()}
    known = BUILT_IN | custom
    actions = {(name, Target.MEMORY): Action.DROP for name in NEVER_REMEMBERED | custom}
    for name, rule in (rules or {}).items():
        if name not in known:
            raise InvalidInput(f"The privacy class {name!r} is unknown. The classes are: {', '.join(known)}.")
        for target, action in (rule if isinstance(rule, Mapping) else dict.fromkeys(Target, rule)).items():
            actions[name, check_choice(target, Target, "target")] = check_choice(action, Action, "action")
    chosen = [(target, name, action) for (name, target), action in actions.items() if action is not Action.ALLOW]
    return Screens(
        *(Screen([(name, known[name], action) for to, name, action in chosen if to is target]) for target in Target)
    )


def without(text: str, findings: Sequence[Finding], *, mask: bool = False) -> str:
    if not findings:
        return text
    dropping = pacing.spans(text) if not mask and any(each.action is Action.DROP for each in findings) else ()
    ends = [0, *(found.end() for span in dropping for found in _SENTENCE_END.finditer(text, *span)), len(text)]
    cuts = sorted(
        (ends[bisect_right(ends, each.start) - 1], -ends[bisect_left(ends, each.end)], "")
        if each.action is Action.DROP and not mask
        else (each.start, -each.end, f"[{each.name}]")
        for each in pacing.paced(findings)
    )
    pieces, at = [], 0
    for start, end, replacement in pacing.paced(cuts):
        pieces += [text[at:start], replacement] if start >= at else []
        at = max(at, -end)
    return "".join(pieces) + text[at:] if at < len(text) else "".join(pieces).rstrip()


def _detector(name: str, given: Detector | str | re.Pattern[str]) -> Detector:
    if callable(given):
        return given
    try:
        compiled = re.compile(given)
    except (re.error, TypeError) as error:
        raise InvalidInput(f"The detector {name!r} must be a function or a regular expression: {error}.") from None

    def detect(text: str) -> list[Span]:
        return [found.span() for found in compiled.finditer(text) if found[0]]

    return detect
