"""A reply as it is written, in a form that every protocol is read into and written from."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

import msgspec

from turnkeeper.domain.messages import Json, calls_of, reasoning_of, text_of
from turnkeeper.domain.records import Reply

Kind = Literal["reasoning", "text", "refusal", "call"]


class Fragment(NamedTuple):
    kind: Kind
    text: str
    """More of the text, or of a call's arguments."""
    number: int = 0
    """Which of the reply's calls it belongs to."""
    call: Json | None = None
    """The call as far as it is known, in the Chat Completions form. Only its id and name count."""
    logprobs: Sequence[Json] = ()


class Piece(NamedTuple):
    """One event of a provider's stream. With nothing in it, it is a sign of life."""

    fragments: Sequence[Fragment] = ()
    model: str | None = None
    event: Json | None = None
    """The event itself, for a client that speaks the provider's protocol."""

    @property
    def text(self) -> str:
        return "".join(each.text for each in self.fragments if each.kind in ("text", "refusal"))


def arguments_of(call: Json) -> str:
    return str(call["function"]["arguments"] if "function" in call else call["custom"]["input"])


def fragments_of(message: Json) -> list[Fragment]:
    spoken: Kind = "refusal" if message.get("refusal") and not message.get("content") else "text"
    said = Fragment("reasoning", reasoning_of(message)), Fragment(spoken, text_of(message))
    calls = (Fragment("call", arguments_of(call), index, call) for index, call in enumerate(calls_of(message)))
    return [*(each for each in said if each.text), *calls]


class Writer(ABC):
    """Writes one reply in a client's protocol: whole, or as events by `feed` and then `finish`.

    With `native`, the provider speaks that protocol too, and its own events are passed on.
    """

    def __init__(self, identity: str, model: str, *, native: bool = False) -> None:
        self.id, self.model, self._native = identity, model, native
        self._begun = False
        self.relayed = False
        """Whether the provider's own events were passed on."""
        self.sent: set[Kind] = set()
        self._characters = 0

    def feed(self, piece: Piece) -> Iterator[Json]:
        event = piece.event if self._native else None
        if not self._begun:
            self._begun, self.model = True, piece.model or self.model
            yield from self._begin(event)
        if event is not None:
            self.relayed = True
            yield from self._relay(event)
            return
        self._characters += len(piece.text)
        for fragment in piece.fragments:
            self.sent.add(fragment.kind)
            yield from self._write(fragment)

    def finish(self, reply: Reply) -> Iterator[Json]:
        """The last events. They carry whatever was not streamed, which for a replay is all of the reply."""
        rest = reply.text[self._characters :] if self._characters and not self.relayed else ""
        kind: Kind = "refusal" if "refusal" in self.sent else "text"
        yield from self.feed(Piece([Fragment(kind, rest)] if rest else (), reply.model))
        yield from self._end(reply)

    @abstractmethod
    def whole(self, reply: Reply) -> Json: ...

    @abstractmethod
    def fail(self, error: Json) -> Iterator[Json]:
        """The events that end a stream with this error, which has a `type`, a `code` and a `message`."""

    @abstractmethod
    def _begin(self, event: Json | None) -> Iterator[Json]: ...

    @abstractmethod
    def _relay(self, event: Json) -> Iterator[Json]: ...

    @abstractmethod
    def _write(self, fragment: Fragment) -> Iterator[Json]: ...

    @abstractmethod
    def _end(self, reply: Reply) -> Iterator[Json]: ...


class BlockWriter(Writer):
    """For a protocol that opens and closes one block at a time.

    Parallel calls may arrive interleaved, so other fragments wait until the open call's arguments are whole.
    """

    def __init__(self, identity: str, model: str, *, native: bool = False) -> None:
        super().__init__(identity, model, native=native)
        self._first: Fragment | None = None
        self._texts: list[str] = []
        self._waiting: list[Fragment] = []
        self._closed_calls: set[int] = set()

    def _write(self, fragment: Fragment) -> Iterator[Json]:
        if self._is_open(fragment):
            yield from self._extend(fragment)
        elif not (fragment.kind == "call" and fragment.number in self._closed_calls):
            self._waiting.append(fragment)
        while self._waiting and self._may_close():
            yield from self._next()

    def _flush(self) -> Iterator[Json]:
        while self._waiting or self._first:
            yield from self._next()

    def _next(self) -> Iterator[Json]:
        if self._first:
            self._closed_calls |= {self._first.number} if self._first.kind == "call" else set()
            yield from self._close(self._first, "".join(self._texts))
        self._first, self._texts = next(iter(self._waiting), None), []
        if self._first:
            yield from self._open(self._first)
            for fragment in filter(self._is_open, self._waiting):
                yield from self._extend(fragment)
            self._waiting = [each for each in self._waiting if not self._is_open(each)]

    def _extend(self, fragment: Fragment) -> Iterator[Json]:
        if fragment.text:
            self._texts.append(fragment.text)
            yield self._delta(fragment)

    def _is_open(self, fragment: Fragment) -> bool:
        return self._first is not None and (self._first.kind, self._first.number) == (fragment.kind, fragment.number)

    def _may_close(self) -> bool:
        if self._first is None or self._first.kind != "call":
            return True
        if "function" in (self._first.call or ()) and self._texts and self._texts[-1].rstrip().endswith("}"):
            with suppress(msgspec.DecodeError):
                return msgspec.json.decode("".join(self._texts)) is not None
        return False

    @abstractmethod
    def _open(self, first: Fragment) -> Iterator[Json]: ...

    @abstractmethod
    def _delta(self, fragment: Fragment) -> Json: ...

    @abstractmethod
    def _close(self, first: Fragment, text: str) -> Iterator[Json]: ...
