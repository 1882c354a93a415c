"""Produces a streamed reply. It runs apart from its reader, so it commits whether or not anyone listens."""

import re
import threading
import time
from bisect import bisect_right
from contextvars import copy_context

from turnkeeper.domain.errors import DatabaseUnavailable
from turnkeeper.domain.inputs import MAX_TEXT_BYTES, check_text, well_formed
from turnkeeper.domain.records import Reply, Usage
from turnkeeper.engine import replies
from turnkeeper.engine.attempt import Attempt
from turnkeeper.engine.generation import Answer, generate
from turnkeeper.engine.place import Place
from turnkeeper.engine.runtime import Runtime
from turnkeeper.engine.signals import log
from turnkeeper.providers.model import Connection
from turnkeeper.store import turns
from turnkeeper.store.conversations import Access
from turnkeeper.store.database import Mode
from turnkeeper.store.turns import TurnStatus

# How often the text so far is stored for other workers, and a request to cancel is looked for.
_FLUSH_EVERY = 0.15
# How long `cancel` lets a stream's worker commit its newest text, before committing the stored text itself.
_CANCEL_GRACE = 2.0


class _Unwanted(BaseException):
    """Unwinds the model call. It is no Exception, so that a callable's own handlers let it pass."""


class Relay:
    """Passes text from the thread that calls the model to any reader, and to the thread that stores it."""

    def __init__(self, attempt: Attempt) -> None:
        self.length = 0
        self._attempt = attempt
        self._changed = threading.Condition()
        self._pieces: list[str] = []
        self._ends: list[int] = []
        self._half = ""
        self._connection: Connection | None = None
        self._wanted = True
        self._generated = threading.Event()
        self._answer: Answer | BaseException = _Unwanted()
        self._outcome: Reply | BaseException | None = None

    def start(self) -> None:
        try:
            self._attempt.runtime.spawn(self._supervise)
        except BaseException as error:
            self._attempt.fail(error)
            raise

    def emit(self, text: str) -> None:
        text, self._half = self._half + text, ""
        # A provider may split an emoji's surrogate pair between two chunks.
        if text and "\ud800" <= text[-1] <= "\udbff":
            text, self._half = text[:-1], text[-1]
        if screen := self._attempt.runtime.guard.screens.log:
            text, self._half = _whole_sentences(text, self._half)
            text = screen.text(text)
        with self._changed:
            if not self._wanted:
                raise _Unwanted
            if text:
                self._pieces.append(text := well_formed(text))
                self.length += len(text)
                self._ends.append(self.length)
                self._changed.notify_all()
        if self.length > MAX_TEXT_BYTES:
            check_text(self._text(0), "reply")

    def attach(self, connection: Connection | None) -> None:
        with self._changed:
            self._connection = connection
            if connection and not self._wanted:
                raise _Unwanted

    def read(self, offset: int) -> str | Reply:
        """The next piece from `offset` on, or the reply once there is no more."""
        with self._changed:
            self._changed.wait_for(lambda: offset < self.length or self._outcome)
            if offset < self.length:
                index = bisect_right(self._ends, offset)
                return self._pieces[index][offset - self._ends[index] :]
        if isinstance(self._outcome, BaseException):
            raise self._outcome
        assert self._outcome is not None
        return self._outcome.text[offset:] or self._outcome

    def _generate(self) -> None:
        try:
            self._answer = generate(self._attempt, self)
        except BaseException as error:
            self._answer = error
        self._generated.set()

    def _supervise(self) -> None:
        outcome: Reply | BaseException
        try:
            # A daemon: after a cancel, nothing should wait for a callable that never returns.
            threading.Thread(target=copy_context().run, args=(self._generate,), daemon=True).start()
            outcome = self._await_answer().commit(self._attempt)
        except BaseException as error:
            self._stop()
            self._attempt.fail(error)
            outcome = error
        with self._changed:
            self._outcome = outcome
            self._changed.notify_all()

    def _await_answer(self) -> Answer:
        stored = 0
        while not self._generated.wait(_FLUSH_EVERY):
            text = self._text(stored)
            try:
                cancelled = self._flush(stored, text)
            except DatabaseUnavailable as error:
                log.warning("Could not store a stream's text, and will try again: %s", error)
                continue
            if cancelled:
                self._stop()
                return Answer({"role": "assistant", "content": self._text(0)}, cancelled=True)
            stored += len(text)
        if isinstance(self._answer, BaseException):
            raise self._answer
        return self._answer

    def _flush(self, start: int, text: str) -> bool:
        """Store `text`, and say whether the turn is cancelled."""
        attempt = self._attempt
        runtime, identity = attempt.runtime, attempt.place.identity
        with runtime.write(identity, Mode.WRITE) if text else runtime.read(identity) as tx:
            turn = attempt.standing(tx)
            if text and turn.status is TurnStatus.RUNNING:
                turns.add_chunk(tx, turn.id, start, text)
        return turn.cancelling or turn.status is TurnStatus.DONE

    def _text(self, start: int) -> str:
        """`start` is where a piece starts."""
        with self._changed:
            return "".join(self._pieces[bisect_right(self._ends, start) :])

    def _stop(self) -> None:
        with self._changed:
            self._wanted = False
            if self._connection:
                self._connection.interrupt()


def _whole_sentences(text: str, rest: str) -> tuple[str, str]:
    """What can be screened, and what must wait: a value may be split between two chunks."""
    ends = [0, *(found.end() for found in re.finditer(r"[.!?。\n]\s+(?=\S)", text.partition("-----BEGIN")[0]))]
    return text[: ends[-1]], text[ends[-1] :] + rest


def cancel(runtime: Runtime, place: Place) -> Reply | None:
    deadline, identity = time.monotonic() + _CANCEL_GRACE, None
    while True:
        with runtime.write(place.identity) as tx:
            conversation, occupancy = place.find(tx)
            identity = identity or (conversation.turn if occupancy.running else None)
            turn = turns.find(tx, identity) if identity else None
            if turn is None or turn.status is TurnStatus.FAILED:
                return None
            if turn.status is TurnStatus.DONE:
                return replies.stored(tx, turn, replayed=False)
            if turn.streaming and not turn.lapsed and time.monotonic() < deadline:
                if not turn.cancelling:
                    turns.ask_to_cancel(tx, turn.id)
            else:
                text = turns.streamed(tx, turn.id)
                usage = Usage(turns.unpack_plan(turn.plan).tokens, runtime.config.settings.count(text), estimated=True)
                message = {"role": "assistant", "content": text}
                place = place._replace(access=Access.FEED if turn.opening.feeds else Access.NONE)
                replies.write(
                    runtime,
                    tx,
                    place,
                    conversation,
                    turn,
                    after=turn.opening.last,
                    message=message,
                    usage=usage,
                    cancelled=True,
                )
                continue
        time.sleep(0.02)
