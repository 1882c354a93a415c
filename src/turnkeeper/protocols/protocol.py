"""What the rest of Turnkeeper knows of a protocol, and the translation of a request's parameters between two."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple, NoReturn

from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.messages import Json


class Protocol(NamedTuple):
    name: str
    originals: str | None
    """The field in which a message keeps what it was translated from, if the translation lost something."""
    longest_call_id: int
    part: Callable[[Json], Json | None]
    """A content part of any protocol in this one's form, or None if it has none."""
    to_chat: Callable[[Json], Json]
    """Its parameters, `tools` among them, as those of Chat Completions."""
    from_chat: Callable[[Json], Json]
    """The reverse. It may leave `tools` in the Chat Completions form, which every model takes."""


def translate(parameters: Json, source: Protocol, target: Protocol) -> Json:
    """A request's parameters for a model that speaks `target`. Those that neither protocol defines pass through."""
    if source is target:
        return parameters
    with shaped("request"):
        return target.from_chat(source.to_chat(parameters))


def refuse(what: str, protocol: str) -> NoReturn:
    raise InvalidInput(f"{what} cannot be translated for this model. Leave it out, or use a model that {protocol}.")


def refuse_any(parameters: Json, names: Collection[str], protocol: str) -> None:
    for name in names:
        if parameters.get(name):
            refuse(f"The parameter '{name}'", protocol)


@contextmanager
def shaped(what: str) -> Iterator[None]:
    """Around code that takes apart a caller's JSON, so that a missing field or a wrong type is the caller's error."""
    try:
        yield
    except InvalidInput:
        raise
    except KeyError as error:
        raise InvalidInput(f"A part of the {what} lacks the field {error}.") from None
    except TypeError, AttributeError, IndexError, ValueError:
        raise InvalidInput(f"A part of the {what} has a value of the wrong type.") from None
