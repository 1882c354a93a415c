"""How tests start the command line, and other processes."""

import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

from turnkeeper import cli

COMMAND = [sys.executable, "-m", "turnkeeper"]
PROCESSES = multiprocessing.get_context("forkserver")
"""Each is forked from one that has done the imports and nothing else, which saves about a second a process."""
PROCESSES.set_forkserver_preload(
    ["tests.support.basics", "openai", "turnkeeper.recall.ranker", "turnkeeper.store.dialects.postgres"]
)


def run_command(arguments, folder, variables, piped):
    """(status, output, errors) of the command in a process of its own."""
    with tempfile.TemporaryDirectory() as streams:
        paths = [Path(streams, name) for name in ("input", "output", "errors")]
        paths[0].write_bytes(piped)
        process = PROCESSES.Process(target=_main, args=(list(map(str, arguments)), folder, variables, paths))
        process.start()
        process.join()
        return process.exitcode, *(path.read_bytes().decode() for path in paths[1:])


def _main(arguments, folder, variables, paths):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    for number, path in enumerate(paths):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT), number)
    sys.stdin, sys.argv = open(0, closefd=False), ["turnkeeper", *arguments]  # noqa: SIM115
    cli.main()
