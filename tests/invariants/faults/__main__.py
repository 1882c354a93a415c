"""The long form of the fault test: `make faults`."""

import argparse
import sys
import tempfile
import time
from contextlib import nullcontext

from tests.invariants.faults.trial import Trial
from tests.support import postgres

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--turns", type=int, default=10_000)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--only", choices=["sqlite", "postgres"])
parser.add_argument("--folder", help="Where the SQLite file goes. A file system of 1 GiB or less is really filled.")
arguments = parser.parse_args()

failed = False
for name in [arguments.only] if arguments.only else ["sqlite", "postgres"]:
    with (
        tempfile.TemporaryDirectory(dir=arguments.folder) as folder,
        postgres.Server() if name == "postgres" else nullcontext() as server,
    ):
        started = time.monotonic()
        database = server.url if server else f"{folder}/chat.db"
        trial = Trial(database, server, turns=arguments.turns, seed=arguments.seed).run()
    print(f"{name}: {len(trial.problems)} problems in {time.monotonic() - started:.0f} s")
    print(*(f"  {count:>7,}  {what}" for what, count in sorted(trial.counts.items())), *trial.problems[:20], sep="\n")
    failed = failed or bool(trial.problems)
sys.exit(failed)
