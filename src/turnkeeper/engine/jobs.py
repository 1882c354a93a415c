"""Runs the outbox. Any number of workers may run at once, in this process or apart."""

import os
import threading
import time
from collections.abc import Callable, Sequence

from turnkeeper.domain.errors import Erased, LeaseLost, ModelError, NotConfigured, TurnkeeperError, UnreadableAnswer
from turnkeeper.engine import embedding, indexing, retention, telemetry
from turnkeeper.engine.ingest import extract_by_model, pipeline, summarise_by_model
from turnkeeper.engine.runtime import Runtime, token
from turnkeeper.engine.signals import log
from turnkeeper.store import jobs
from turnkeeper.store.database import Mode
from turnkeeper.store.jobs import Claim
from turnkeeper.store.owners import Identity, Tx

Handler = Callable[[Runtime, Identity, Callable[[Tx, bool], None]], object]
"""Does one bounded step outside any transaction, then calls `finish(tx, more)` where it writes its results."""

_POLL = 1.0
_CANDIDATES = 8
# A busy thread slows every turn in its process, so while there are turns, a job rests this many times what it works.
_REST = 9
# Jobs that call a model spend their time waiting, so several run at once.
_THREADS_WITH_A_MODEL = 4
# How long `stop` waits for a model call under way. A job that is left behind runs again when its lease lapses.
_STOP_WAIT = 5.0
# Seconds between the attempts of a parked job whose cause may pass, as an outage does.
_OUTAGE_REST = 300.0


class Worker:
    def __init__(self, runtime: Runtime, delays: Sequence[float]) -> None:
        """A job that fails waits each of `delays` in turn, and is then parked."""
        self._runtime = runtime
        self._delays = delays
        self._handlers: dict[str, Handler] = {indexing.JOB: indexing.index_batch, pipeline.JOB: pipeline.run}
        if runtime.config.memory_model:
            self._handlers |= {
                extract_by_model.JOB: extract_by_model.run,
                summarise_by_model.JOB: summarise_by_model.run,
            }
        if runtime.config.embedder:
            self._handlers[embedding.JOB] = embedding.run
        self._stopping = threading.Event()
        self._woken = threading.Event()
        self._threads: list[threading.Thread] = []
        self._process = 0

    def wake(self) -> None:
        """Look for work now, in the background. A forked child gets threads of its own."""
        if self._process != os.getpid() and not self._stopping.is_set():
            self._process, self._woken, self._threads = os.getpid(), threading.Event(), []
            for _ in range(
                _THREADS_WITH_A_MODEL if self._runtime.config.memory_model or self._runtime.config.embedder else 1
            ):
                thread = threading.Thread(target=self._run, name="turnkeeper-jobs", daemon=True)
                thread.start()
                self._threads.append(thread)
        self._woken.set()

    def stop(self) -> None:
        """Lets the steps under way commit. The rest stays queued for the next process."""
        self._stopping.set()
        deadline = time.monotonic() + _STOP_WAIT
        while (running := [thread for thread in self._threads if thread.is_alive()]) and time.monotonic() < deadline:
            self._woken.set()
            running[0].join(0.01)

    def settle(self) -> None:
        while (pause := self.step()) is not None:
            if pause:
                time.sleep(min(pause, 0.01))
                with self._runtime.transaction(Mode.WRITE) as session:
                    jobs.hasten(session)

    def _run(self) -> None:
        while not self._stopping.is_set():
            self._woken.clear()
            began = time.thread_time()
            try:
                retention.apply_if_due(self._runtime)
                pause = self.step()
            except TurnkeeperError as error:
                log.warning("Could not run background jobs, and will try again: %s", error)
                pause = None
            if pause == 0 and time.monotonic() - self._runtime.last_turn < _POLL:
                self._stopping.wait(min((time.thread_time() - began) * _REST, _POLL))
            elif pause != 0 and not self._stopping.is_set():
                self._woken.wait(min(pause or _POLL, _POLL))

    def step(self) -> float | None:
        """Run one job if any is due. Returns the seconds until one may be, or None if none is pending."""
        runtime = self._runtime
        with runtime.transaction(Mode.READ) as session:
            pending, rested = jobs.due(session, list(self._handlers), _CANDIDATES), jobs.any_rested(session)
        if rested:
            with runtime.transaction(Mode.WRITE) as session:
                jobs.wake_rested(session, len(self._delays))
            return 0
        for identity, kind, seconds in pending:
            if seconds > 0:
                return seconds
            with runtime.transaction(Mode.WRITE) as session:
                claim = jobs.claim(session, identity, kind, token(), self._runtime.config.lease)
            if claim:
                self._execute(claim)
                break
        return 0 if pending else None

    def _execute(self, claim: Claim) -> None:
        runtime, lasts = self._runtime, self._runtime.config.lease

        def renew() -> None:
            with runtime.transaction(Mode.WRITE) as session:
                jobs.renew(session, claim, lasts)

        def finish(tx: Tx, more: bool) -> None:
            if not jobs.renew(tx.session, claim, lasts):
                raise LeaseLost("Another worker took over this job.")
            jobs.finish(tx, claim.kind, more=more)

        if claim.attempts > len(self._delays) + 1:
            self._fail(claim, "Its worker died on the last attempt.")
            return
        runtime.heartbeat.keep(claim.lease, renew)
        began, outcome = time.perf_counter(), "done"
        try:
            with telemetry.span("job", claim.trace, kind=claim.kind, attempt=claim.attempts):
                self._handle(claim, finish)
        except (LeaseLost, Erased):
            # Whoever took it over, or erased what it had read, has seen to its row.
            outcome = "lost"
        except Exception as error:
            outcome = "failed"
            # Only our own errors are sure to hold none of the user's text.
            said = str(error) if isinstance(error, TurnkeeperError) else type(error).__name__
            permanent = isinstance(error, ModelError | NotConfigured) and not error.retryable
            self._fail(claim, said, retry=not permanent, heals=not (permanent or isinstance(error, UnreadableAnswer)))
        finally:
            runtime.heartbeat.drop(claim.lease)
            telemetry.measure("job.duration", time.perf_counter() - began, kind=claim.kind, outcome=outcome)

    def _handle(self, claim: Claim, finish: Callable[[Tx, bool], None]) -> None:
        try:
            self._handlers[claim.kind](self._runtime, claim.identity, finish)
        except UnreadableAnswer:
            # With no retries, a passing slip cannot be told from a message that the model will never take.
            if claim.kind != extract_by_model.JOB or claim.attempts <= max(len(self._delays), 1):
                raise
            extract_by_model.get_past(self._runtime, claim.identity, finish)

    def _fail(self, claim: Claim, error: str, *, retry: bool = False, heals: bool = False) -> None:
        delay = self._delays[claim.attempts - 1] if retry and claim.attempts <= len(self._delays) else None
        log.warning("A background %s job failed on attempt %d: %s", claim.kind, claim.attempts, error)
        with self._runtime.transaction(Mode.WRITE) as session:
            jobs.fail(session, claim, error, delay, _OUTAGE_REST if heals and delay is None else None)
