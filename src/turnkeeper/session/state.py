"""Checks changes to a conversation's state, and applies them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import msgspec

from turnkeeper.domain.errors import InvalidInput, LimitExceeded
from turnkeeper.domain.inputs import check_id, check_payload
from turnkeeper.domain.session import State, StateChange, StoredState

MAX_STATE_BYTES = 2**16
LISTS = ("tasks", "questions", "options")
_SHAPES: dict[str, tuple[tuple[type, ...], str]] = {
    "goal": ((str,), "a string"),
    "step": ((str, int), "a string or a whole number"),
    **dict.fromkeys(LISTS, ((list,), "a list")),
    "next_action": ((str,), "a string"),
}


def check_change(given: Mapping[str, Any], screen: Callable[[Any], Any]) -> StateChange:
    """A name that is not one of the state's built-in fields goes into `values`."""
    rest = screen(check_payload(given, "state"))
    values = rest.pop("values", {})
    if not isinstance(values, dict):
        raise InvalidInput("The state's values must be a dict. To remove one, set it to None.")
    fields = {name: rest.pop(name) for name in _SHAPES if name in rest}
    for name, value in fields.items():
        types, wanted = _SHAPES[name]
        if value is not None and type(value) not in types:
            raise InvalidInput(f"The state's {name} must be {wanted}, or None to clear it.")
    return StateChange(fields, {check_id(name, "value's name"): value for name, value in (values | rest).items()})


def combined(first: StateChange, second: StateChange) -> StateChange:
    return StateChange(first.fields | second.fields, first.values | second.values)


def applied(stored: StoredState, change: StateChange) -> StoredState:
    """A cleared field is kept as None, so that the memory model does not refill one that the application cleared."""
    inferred = {name: said_at for name, said_at in stored.inferred.items() if name not in change.fields}
    if change.source_id:
        inferred |= dict.fromkeys(change.fields, change.said_at)
    values = {name: value for name, value in (stored.values | change.values).items() if value is not None}
    return StoredState(stored.fields | change.fields, values, inferred)


def check_fits(stored: StoredState) -> StoredState:
    if len(msgspec.json.encode(stored)) > MAX_STATE_BYTES:
        raise LimitExceeded("The state would be over its limit of 64 KB. Keep large data in your own store.")
    return stored


def inferring(stored: StoredState, name: str, text: str, *, done: bool) -> dict[str, Any]:
    """The fields to change for an entry that the memory model proposes. Those that the application set are left out."""
    if name in stored.fields and name not in stored.inferred:
        return {}
    current = stored.fields.get(name)
    if name in LISTS:
        others = [entry for entry in current or () if entry != text]
        new: Any = others if done else [*others, text][-20:]
        return {name: new} if len(new) != len(current or ()) or (not done and text not in (current or ())) else {}
    if done:
        return {name: None} if current == text else {}
    return {name: text} if current != text else {}


def as_state(stored: StoredState) -> State:
    return State(**{name: value for name, value in stored.fields.items() if value is not None}, values=stored.values)


def lines(stored: StoredState) -> Iterator[tuple[str, str]]:
    """(name, text) of all that is set. The order is fixed, so that the same state gives the same prompt."""
    fields = [(name, stored.fields[name]) for name in _SHAPES if stored.fields.get(name) not in (None, "", [])]
    for name, value in [*fields, *sorted(stored.values.items())]:
        yield name, value if isinstance(value, str) else msgspec.json.encode(value).decode()
