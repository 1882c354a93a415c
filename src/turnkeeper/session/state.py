"""Checks changes to a conversation's state, and adds them up."""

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
    """A name that is none of the state's own fields names one of its values."""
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
    """A cleared field stays, as None, to show that the application has taken charge of it."""
    inferred = {name: said for name, said in stored.inferred.items() if name not in change.fields}
    if change.source_id:
        inferred |= dict.fromkeys(change.fields, change.said_at)
    values = {name: value for name, value in (stored.values | change.values).items() if value is not None}
    return StoredState(stored.fields | change.fields, values, inferred)


def check_fits(stored: StoredState) -> StoredState:
    if len(msgspec.json.encode(stored)) > MAX_STATE_BYTES:
        raise LimitExceeded("The state would be over its limit of 64 KB. Keep large data in your own store.")
    return stored


def inferring(stored: StoredState, name: str, text: str, *, done: bool) -> dict[str, Any]:
    """The fields that change if the memory model has its way. What the application set, it never touches."""
    if name in stored.fields and name not in stored.inferred:
        return {}
    held = stored.fields.get(name)
    if name in LISTS:
        others = [entry for entry in held or () if entry != text]
        new: Any = others if done else [*others, text][-20:]
        return {name: new} if len(new) != len(held or ()) or (not done and text not in (held or ())) else {}
    if done:
        return {name: None} if held == text else {}
    return {name: text} if held != text else {}


def as_state(stored: StoredState) -> State:
    return State(**{name: value for name, value in stored.fields.items() if value is not None}, values=stored.values)


def lines(stored: StoredState) -> Iterator[tuple[str, str]]:
    """(name, text) of all that is set. The order is fixed, so that the same state gives the same prompt."""
    fields = [(name, stored.fields[name]) for name in _SHAPES if stored.fields.get(name) not in (None, "", [])]
    for name, value in [*fields, *sorted(stored.values.items())]:
        yield name, value if isinstance(value, str) else msgspec.json.encode(value).decode()
