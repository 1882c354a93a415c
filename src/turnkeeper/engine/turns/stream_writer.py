"""Produces a streamed reply. It runs apart from its reader, so it commits whether or not anyone listens."""

import re
import threading
from bisect import bisect_right
from contextvars import copy_context

from turnkeeper.domain.errors import DatabaseUnavailable
from turnkeeper.domain.inputs import MAX_TEXT_BYTES, check_text, well_formed
from turnkeeper.domain.records import Reply
from turnkeeper.engine.core.telemetry import logger
from turnkeeper.engine.turns import lease, run
from turnkeeper.engine.turns.attempt import Answer, Attempt
from turnkeeper.engine.turns.commit import commit, fail
from turnkeeper.engine.turns.generate import generate
from turnkeeper.engine.turns.request import TurnRequest
from turnkeeper.engine.turns.runtime import TurnRuntime
from turnkeeper.engine.turns.stream_reader import Source
from turnkeeper.providers.model import Connection
from turnkeeper.store import turns
from turnkeeper.store.database import Mode
from turnkeeper.store.turns import TurnStatus

# How often the text so far is stored for other workers, and a request to cancel is looked for.
_FLUSH_EVERY = 0.15


def start(runtime: TurnRuntime, request: TurnRequest) -> Source:
    """Begin a turn, and have its reply written in the background."""
    begun = run.start(runtime, request, streaming=True)
    if isinstance(begun, Reply):
        reply = begun
        return Source(reply.turn_id, lambda offset: reply.text[offset:] or reply)
    writer = StreamWriter(begun)
    writer.start()
    return Source(begun.turn.token, writer.read)


class _Stopped(BaseException):
    """Unwinds the model call. It is a BaseException, so that a callable model's `except Exception` lets it pass."""


class StreamWriter:
    """Passes text from the thread that calls the model to any reader, and to the thread that stores it."""

    def __init__(self, attempt: Attempt) -> None:
        self.length = 0
        self._attempt = attempt
        self._changed = threading.Condition()
        self._pieces: list[str] = []
        self._ends: list[int] = []
        self._held_back = ""
        self._connection: Connection | None = None
        self._wanted = True
        self._generated = threading.Event()
        self._answer: Answer | BaseException = _Stopped()
        self._outcome: Reply | BaseException | None = None

    def start(self) -> None:
        try:
            self._attempt.runtime.executor.spawn(self._supervise)
        except BaseException as error:
            fail(self._attempt, error)
            raise

    def emit(self, text: str) -> None:
        text, self._held_back = self._held_back + text, ""
        # A provider may split an emoji's surrogate pair between two chunks.
        if text and "\ud800" <= text[-1] <= "\udbff":
            text, self._held_back = text[:-1], text[-1]
        if screen := self._attempt.runtime.db.redactor.screens.log:
            text, self._held_back = _split_at_last_sentence(text, self._held_back)
            text = screen.text(text)
        with self._changed:
            if not self._wanted:
                raise _Stopped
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
                raise _Stopped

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
            outcome = commit(self._attempt, self._await_answer())
        except BaseException as error:
            self._stop()
            fail(self._attempt, error)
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
                logger.warning("Could not store a stream's text, and will try again: %s", error)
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
        runtime, identity = attempt.runtime, attempt.ref.identity
        with runtime.db.write(identity, Mode.WRITE) if text else runtime.db.read(identity) as tx:
            turn = lease.check(tx, attempt.turn)
            if text and turn.status is TurnStatus.RUNNING:
                turns.add_chunk(tx, turn.id, start, text)
        return turn.cancelling or turn.status is TurnStatus.DONE

    def _text(self, start: int) -> str:
        """The text from offset `start` on. `start` must be the start of a piece."""
        with self._changed:
            return "".join(self._pieces[bisect_right(self._ends, start) :])

    def _stop(self) -> None:
        with self._changed:
            self._wanted = False
            if self._connection:
                self._connection.interrupt()


def _split_at_last_sentence(text: str, rest: str) -> tuple[str, str]:
    """(whole sentences to redact now, text to hold back). A sensitive value may be split between two chunks."""
    ends = [0, *(found.end() for found in re.finditer(r"[.!?。\n]\s+(?=\S)", text.partition("-----BEGIN")[0]))]
    return text[: ends[-1]], text[ends[-1] :] + rest
