"""Produces a streamed reply. It runs apart from its reader, so it commits whether or not anyone listens."""

import threading
import time
from bisect import bisect_right
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from turnkeeper.domain.errors import DatabaseUnavailable, ModelUnavailable
from turnkeeper.domain.inputs import MAX_TEXT_BYTES, check_text, well_formed
from turnkeeper.domain.records import Reply
from turnkeeper.engine.core.capacity import Slot
from turnkeeper.engine.core.telemetry import logger
from turnkeeper.engine.turns import lease, run
from turnkeeper.engine.turns.attempt import Answer, Attempt
from turnkeeper.engine.turns.commit import commit, fail
from turnkeeper.engine.turns.generate import generate
from turnkeeper.engine.turns.request import TurnRequest
from turnkeeper.engine.turns.runtime import TurnRuntime
from turnkeeper.engine.turns.stream_reader import Finished, Source
from turnkeeper.privacy.streaming import StreamScreen
from turnkeeper.protocols.pieces import Fragment, Piece
from turnkeeper.providers.model import Connection
from turnkeeper.store import turns
from turnkeeper.store.database import Mode
from turnkeeper.store.turns import TurnStatus


def start(runtime: TurnRuntime, request: TurnRequest) -> Source:
    """Begin a turn, and have its reply written in the background."""
    slot = runtime.capacity.take(request.ref.identity.key)
    try:
        begun = run.start(runtime, request, streaming=True)
    except BaseException:
        runtime.capacity.free(slot)
        raise
    if isinstance(begun, Reply):
        runtime.capacity.free(slot)
        return Finished(begun)
    writer = StreamWriter(begun, slot)
    writer.start()
    return writer


def _with_text(event: Any, old: str, new: str) -> Any:
    if isinstance(event, dict):
        return {name: _with_text(value, old, new) for name, value in event.items()}
    return new if old and event == old else event


class _Stopped(BaseException):
    """Unwinds the model call. It is a BaseException, so that a callable model's `except Exception` lets it pass."""


class StreamWriter:
    """Passes text from the one thread that calls the model to any reader, and to the `StreamWatch` that stores it."""

    def __init__(self, attempt: Attempt, slot: Slot) -> None:
        self.id, self.owner, self.length = attempt.turn.token, slot.owner, 0
        self.has_begun = False
        self._attempt, self._slot = attempt, slot
        self._lock = threading.Lock()
        self._readers: set[Callable[[], object]] = set()
        self._pieces: list[str] = []
        self._ends: list[int] = []
        self._stored = 0
        self._half_a_pair = ""
        self._screen = StreamScreen(screen) if (screen := attempt.runtime.db.redactor.screens.log) else None
        self._heard = time.monotonic()
        self._connection: Connection | None = None
        self._wanted = True
        self._outcome: Future[Reply | BaseException] = Future()

    def start(self) -> None:
        runtime, self._slot.stop = self._attempt.runtime, self._end
        runtime.executor.wait_at_close(self._outcome)
        try:
            runtime.streams.add(self._attempt.turn.lease, self)
            runtime.executor.start(self._generate)
        except BaseException as error:
            self._end(error)
            raise

    def emit(self, piece: str | Piece) -> None:
        self._heard = time.monotonic()
        given = piece if isinstance(piece, str) else piece.text
        text, self._half_a_pair = self._half_a_pair + given, ""
        # A provider may split an emoji's surrogate pair between two chunks.
        if text and "\ud800" <= text[-1] <= "\udbff":
            text, self._half_a_pair = text[:-1], text[-1]
        text = well_formed(self._screen.feed(text) if self._screen else text)
        with self._lock:
            if not self._wanted:
                raise _Stopped
            if text:
                self._pieces.append(text)
                self.length += len(text)
                self._ends.append(self.length)
                self._wake_readers()
        self.has_begun |= bool(text)
        if relay := self._attempt.request.relay:
            relay(passed := self._passed_on(piece, text))
            self.has_begun |= bool(
                passed.fragments or "item" in (passed.event or ()) or "index" in (passed.event or ())
            )
        if self.length > MAX_TEXT_BYTES:
            check_text(self._text(0), "reply")

    def attach(self, connection: Connection | None) -> None:
        with self._lock:
            self._connection = connection
            if connection and not self._wanted:
                raise _Stopped

    def read(self, offset: int) -> str | Reply:
        changed = threading.Event()
        if self._wake_at_next_piece(offset, changed.set):
            changed.wait()
        return self._piece(offset)

    async def aread(self, offset: int) -> str | Reply:
        """It waits on the event loop, and takes no thread."""
        import asyncio

        changed, loop = asyncio.Event(), asyncio.get_running_loop()

        def wake() -> None:
            with suppress(RuntimeError):  # The reader's loop has closed.
                loop.call_soon_threadsafe(changed.set)

        try:
            await (changed.wait() if self._wake_at_next_piece(offset, wake) else asyncio.sleep(0))
        finally:
            with self._lock:
                self._readers.discard(wake)
        return self._piece(offset)

    def when_ended(self, call: Callable[[], object]) -> None:
        self._outcome.add_done_callback(lambda _: call())

    def needs_care(self) -> bool:
        return self._stored < self.length or self._is_silent()

    def tend(self) -> None:
        text = self._text(self._stored)
        try:
            if self._is_silent():
                self._end(ModelUnavailable("The model went silent for longer than its timeout. Retry the turn."))
            elif self._wanted and self._store(text):
                self._end(None)
        except DatabaseUnavailable as error:
            logger.warning("Could not store a stream's text, and will try again: %s", error)
        except Exception as error:
            self._end(error)

    def _passed_on(self, piece: str | Piece, text: str) -> Piece:
        """Under a `log` rule only screened text is passed on. The rest of the reply follows from the stored message."""
        if isinstance(piece, str) or self._screen:
            return Piece([Fragment("text", text)] if text else (), None if isinstance(piece, str) else piece.model)
        if text == piece.text:
            return piece
        # The text began or ended with half of a surrogate pair.
        said = [Fragment("text", text)] if text else []
        fragments = [each for each in piece.fragments if each.kind in ("reasoning", "call")] + said
        return Piece(fragments, piece.model, _with_text(piece.event, piece.text, text))

    def _generate(self) -> None:
        answer: Answer | BaseException
        try:
            answer = generate(self._attempt, self)
        except BaseException as error:
            answer = error
        self._end(answer)

    def _end(self, answer: Answer | BaseException | None) -> None:
        """Commit or fail the turn, or with None commit its text so far as cancelled. Only the first call counts."""
        with self._lock:
            if not self._wanted:
                return
            self._wanted = False
            if self._connection:
                self._connection.interrupt()
        attempt = self._attempt
        attempt.runtime.streams.remove(attempt.turn.lease)
        outcome: Reply | BaseException
        try:
            if isinstance(answer, BaseException):
                raise answer
            outcome = commit(attempt, answer or Answer({"role": "assistant", "content": self._text(0)}, cancelled=True))
        except BaseException as error:
            outcome = error
            fail(attempt, error)
        finally:
            attempt.runtime.capacity.free(self._slot)
            self._slot.stop = None
            with self._lock:
                self._outcome.set_result(outcome)
                self._wake_readers()

    def _store(self, text: str) -> bool:
        """Store the next text for other workers, and say whether the turn is cancelled."""
        attempt = self._attempt
        db, identity = attempt.runtime.db, attempt.ref.identity
        with db.write(identity, Mode.WRITE) if text else db.read(identity) as tx:
            turn = lease.check(tx, attempt.turn)
            if text and turn.status is TurnStatus.RUNNING:
                turns.add_chunk(tx, turn.id, self._stored, text)
        self._stored += len(text)
        return turn.cancelling or turn.status is TurnStatus.DONE

    def _is_silent(self) -> bool:
        model = self._attempt.request.model
        return bool(model and model.timeout and time.monotonic() - self._heard > model.timeout)

    def _wake_at_next_piece(self, offset: int, wake: Callable[[], object]) -> bool:
        """False if there is no need to wait."""
        with self._lock:
            if waiting := offset >= self.length and not self._outcome.done():
                self._readers.add(wake)
            return waiting

    def _wake_readers(self) -> None:
        while self._readers:
            self._readers.pop()()

    def _piece(self, offset: int) -> str | Reply:
        with self._lock:
            if offset < self.length:
                index = bisect_right(self._ends, offset)
                return self._pieces[index][offset - self._ends[index] :]
        if isinstance(outcome := self._outcome.result(), BaseException):
            raise outcome
        return Finished(outcome).read(offset)

    def _text(self, start: int) -> str:
        """The text from offset `start` on. `start` must be the start of a piece."""
        with self._lock:
            return "".join(self._pieces[bisect_right(self._ends, start) :])
