"""Commands for whoever runs the database: `worker`, `jobs`, `verify` and `backup`."""

import logging
import signal
import threading
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from turnkeeper import Keeper
from turnkeeper.cli import options
from turnkeeper.cli.output import say, say_json, say_table


def worker(
    db: options.Database = options.DEFAULT_DATABASE,
    model: options.Model = None,
    memory_model: options.MemoryModel = None,
    embedder: options.Embedder = None,
    drain: Annotated[bool, typer.Option("--drain", help="Exit once no job is pending.")] = False,
) -> None:
    """Run background jobs until SIGTERM or Ctrl-C, which let the current step finish."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    with options.keeper(
        db,
        model=model or None,
        memory_model=options.memory_model(memory_model),
        embedder=embedder or None,
        create=False,
        background=not drain,
    ) as keeper:
        options.note_if_forgetful(keeper)
        if drain:
            keeper.settle()
            report_jobs(keeper)
        stopping = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stopping.set())
        say("Running background jobs.")
        while not stopping.wait(0.5):
            pass
    say("Stopped.")


def report_jobs(keeper: Keeper) -> NoReturn:
    left = len(keeper.jobs())
    say(
        f"Not done: {left}, parked or waiting for a memory model. See turnkeeper jobs."
        if left
        else "All jobs are done."
    )
    raise typer.Exit(bool(left))


def jobs(
    db: options.Database = options.DEFAULT_DATABASE,
    retry: Annotated[bool, typer.Option("--retry", help="First queue the parked jobs again.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """List background work that is pending, running, or parked after failing."""
    with options.existing(db) as keeper:
        queued = keeper.retry_jobs() if retry else 0
        found = keeper.jobs()
    if as_json:
        return say_json(found)
    if retry:
        say(f"Queued again: {queued}.")
    rows = [(job.tenant, job.user_id, job.kind, job.status, str(job.attempts), job.error or "") for job in found]
    return say_table(
        [("TENANT", "USER", "KIND", "STATUS", "ATTEMPTS", "LAST ERROR"), *rows] if rows else [("No jobs.",)]
    )


def verify(db: options.Database = options.DEFAULT_DATABASE, as_json: options.AsJson = False) -> None:
    """Audit the database against the invariants. Exits with 1 if any is broken."""
    with options.existing(db) as keeper:
        found = keeper.verify()
    if as_json:
        say_json(found)
    else:
        rows = [(v.invariant, f"{v.tenant}/{v.user_id}", v.record_id, v.detail) for v in found]
        say_table(rows or [("Every invariant holds.",)])
    raise typer.Exit(bool(found))


def backup(
    target: Annotated[Path, typer.Argument(help="The file to write. It must not exist.")],
    db: options.Database = options.DEFAULT_DATABASE,
) -> None:
    """Write a consistent copy of a SQLite database, even while it is in use."""
    with options.existing(db) as keeper:
        keeper.backup(target)
    say(f"Wrote {target}.")
