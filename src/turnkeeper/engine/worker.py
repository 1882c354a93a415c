"""Runs the queued background jobs. Any number of workers may run at once, in this process or in others."""

import os
import threading
import time
from collections.abc import Callable
from functools import partial

from turnkeeper.domain.errors import (
    Erased,
    LeaseLost,
    ModelError,
    NotConfigured,
    UnreadableAnswer,
    without_text,
)
from turnkeeper.engine.admin import retention
from turnkeeper.engine.config import Config
from turnkeeper.engine.core import telemetry, usage
from turnkeeper.engine.core.executor import Executor
from turnkeeper.engine.core.heartbeat import new_token
from turnkeeper.engine.core.telemetry import logger
from turnkeeper.engine.ingest import extract_by_model, pipeline, summarise_by_model
from turnkeeper.engine.ingest.runtime import IngestRuntime
from turnkeeper.engine.search import embeddings, indexer, reindex
from turnkeeper.store import jobs
from turnkeeper.store.database import Mode
from turnkeeper.store.jobs import JobLease
from turnkeeper.store.owners import Identity
from turnkeeper.store.transaction import Tx

Handler = Callable[[Identity, Callable[[Tx, bool], None]], object]
"""Does one bounded step outside any transaction, then calls `finish(tx, more)` where it writes its results."""

_POLL = 1.0
_CANDIDATES = 8
_SWEEP_EVERY = 3600.0
# A busy thread slows every turn in its process. So while turns are being served, the worker sleeps after each step for
# this many times the CPU time that the step took.
_SLEEP_RATIO = 9
# Jobs that call a model spend their time waiting, so several run at once.
_THREADS_WITH_A_MODEL = 4
# How long `stop` waits for a model call under way. A job that is left behind runs again when its lease lapses.
_STOP_WAIT = 5.0
# How often a parked job is tried again if the cause of its failure may be temporary, such as an outage.
_OUTAGE_RETRY_SECONDS = 300.0


class Worker:
    def __init__(self, runtime: IngestRuntime, executor: Executor, config: Config) -> None:
        self._runtime, self._executor, self._lease = runtime, executor, config.lease
        self._delays, self._retention, self._next_sweep = config.backoff, config.retention, 0.0
        self._handlers: dict[str, Handler] = {
            indexer.JOB: partial(indexer.index_batch, runtime.search),
            reindex.JOB: partial(reindex.run, runtime.search),
            usage.JOB: partial(usage.run_job, runtime.db),
            pipeline.JOB: partial(pipeline.run, runtime),
        }
        if runtime.memory.model:
            self._handlers[extract_by_model.JOB] = partial(extract_by_model.run, runtime)
            self._handlers[summarise_by_model.JOB] = partial(summarise_by_model.run, runtime)
        if runtime.search.embeddings:
            self._handlers[embeddings.JOB] = runtime.search.embeddings.run_job
        self._thread_count = _THREADS_WITH_A_MODEL if runtime.memory.model or runtime.search.embeddings else 1
        self._stopping = threading.Event()
        self._woken = threading.Event()
        self._threads: list[threading.Thread] = []
        self._process = 0

    @property
    def kinds(self) -> list[str]:
        return list(self._handlers)

    def wake(self) -> None:
        """Look for work now, in the background. A forked child gets threads of its own."""
        if self._process != os.getpid() and not self._stopping.is_set():
            self._process, self._woken, self._threads = os.getpid(), threading.Event(), []
            for _ in range(self._thread_count):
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
                with self._runtime.db.raw(Mode.WRITE) as raw:
                    jobs.make_due_now(raw)

    def _run(self) -> None:
        while not self._stopping.is_set():
            self._woken.clear()
            began = time.thread_time()
            try:
                self._apply_retention_if_due()
                pause = self.step()
            except Exception as error:
                logger.warning("Could not run background jobs, and will try again: %s", without_text(error))
                pause = None
            if pause == 0 and self._executor.seconds_since_a_turn < _POLL:
                self._stopping.wait(min((time.thread_time() - began) * _SLEEP_RATIO, _POLL))
            elif pause != 0 and not self._stopping.is_set():
                self._woken.wait(min(pause or _POLL, _POLL))

    def apply_retention(self) -> dict[str, int]:
        return retention.apply(self._runtime, self._retention)

    def _apply_retention_if_due(self) -> None:
        if self._retention and time.monotonic() >= self._next_sweep:
            self._next_sweep = time.monotonic() + _SWEEP_EVERY
            self.apply_retention()

    def step(self) -> float | None:
        """Run one job if any is due. Returns the seconds until one may be, or None if none is pending."""
        runtime = self._runtime
        with runtime.db.raw(Mode.READ) as raw:
            pending, rested = jobs.due(raw, list(self._handlers), _CANDIDATES), jobs.any_retry_due(raw)
        if rested:
            with runtime.db.raw(Mode.WRITE) as raw:
                jobs.unpark_due(raw, len(self._delays))
            return 0
        for identity, kind, seconds in pending:
            if seconds > 0:
                return seconds
            with runtime.db.raw(Mode.WRITE) as raw:
                job = jobs.take_lease(raw, identity, kind, new_token(), self._lease)
            if job:
                self._execute(job)
                break
        return 0 if pending else None

    def _execute(self, job: JobLease) -> None:
        runtime, lasts = self._runtime, self._lease

        def renew() -> None:
            with runtime.db.raw(Mode.WRITE) as raw:
                jobs.renew(raw, job, lasts)

        def finish(tx: Tx, more: bool) -> None:
            if not jobs.renew(tx.raw, job, lasts):
                raise LeaseLost("Another worker took over this job.")
            jobs.finish(tx, job.kind, more=more)

        if job.attempts > len(self._delays) + 1:
            self._fail(job, "Its worker died on the last attempt.")
            return
        self._executor.heartbeat.keep(job.lease, renew)
        began, outcome = time.perf_counter(), "done"
        try:
            with telemetry.span("job", job.trace, kind=job.kind, attempt=job.attempts):
                self._handle(job, finish)
        except LeaseLost, Erased:
            # Another worker took the job over, or an erasure reset it. Either has already updated the job's row.
            outcome = "lost"
        except Exception as error:
            outcome = "failed"
            detail = without_text(error)
            permanent = isinstance(error, ModelError | NotConfigured) and not error.retryable
            self._fail(
                job, detail, retry=not permanent, temporary=not (permanent or isinstance(error, UnreadableAnswer))
            )
        finally:
            self._executor.heartbeat.drop(job.lease)
            telemetry.measure("job.duration", time.perf_counter() - began, kind=job.kind, outcome=outcome)

    def _handle(self, job: JobLease, finish: Callable[[Tx, bool], None]) -> None:
        try:
            self._handlers[job.kind](job.identity, finish)
        except UnreadableAnswer:
            # Skip the message only on the last attempt, and never on the first: one bad answer may be a fluke.
            if job.kind != extract_by_model.JOB or job.attempts <= max(len(self._delays), 1):
                raise
            extract_by_model.skip_unreadable(self._runtime, job.identity, finish)

    def _fail(self, job: JobLease, error: str, *, retry: bool = False, temporary: bool = False) -> None:
        delay = self._delays[job.attempts - 1] if retry and job.attempts <= len(self._delays) else None
        logger.warning("A background %s job failed on attempt %d: %s", job.kind, job.attempts, error)
        with self._runtime.db.raw(Mode.WRITE) as raw:
            jobs.fail(raw, job, error, delay, _OUTAGE_RETRY_SECONDS if temporary and delay is None else None)
