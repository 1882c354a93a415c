"""Breaks each invariant in a copy of the source, and checks that its property test then fails."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
# The test, and then the file, the right code and the wrong code of each change.
FAULTS = [
    ("current_message", ("engine/prompt/quoting.py", "sentence and sentence in self._asked", "False")),
    (
        "current_message",
        ("engine/turns/begin.py", "return waiting if waiting", "return [] if waiting"),
        ("context/assembler.py", "groups = self._without_repeats(groups, question)", "pass"),
    ),
    (
        "correction_removes",
        ("memory/tombstones.py", "if statement.said_at >= tombstone.before and not statement.echo:", "if True:"),
    ),
    ("correction_removes", ("store/memories.py", "m.said DESC, m.position DESC", "m.position DESC")),
    (
        "trimming",
        ("context/window.py", "            if not sizes and kept:\n                break", "            continue"),
    ),
    ("trimming", ("context/tokens.py", "_MARGIN = 1.04", "_MARGIN = 0.6")),
    (
        "a_retry",
        ("engine/turns/request.py", ".digest() if key else os.urandom(12)", ".digest() if False else os.urandom(12)"),
    ),
    ("nobody_said", ("memory/word_check.py", 'if source.role == "user"]', "]")),
    ("nobody_said", ("memory/rules/entailment.py", "if negated != wording.is_negated(_text(claimed)):", "if False:")),
    (
        "nobody_said",
        (
            "engine/ingest/apply_operations.py",
            "if proposal.quote and any(each.verdict.holds",
            "if proposal.quote or any(each.verdict.holds",
        ),
    ),
    ("nobody_said", ("engine/ingest/operations.py", 'if source and source.role == "user" else', "if source else")),
    ("no_key", ("engine/memory/write.py", "fact_id = replaced[0].fact_id if replaced else None", "fact_id = None")),
]


def caught(test, *changes):
    with tempfile.TemporaryDirectory() as folder:
        package = Path(shutil.copytree(ROOT / "src/turnkeeper", f"{folder}/turnkeeper"))
        for name, right, wrong in changes:
            source = (package / name).read_text()
            assert right in source, f"{name} no longer holds {right!r}"
            (package / name).write_text(source.replace(right, wrong))
        command = [sys.executable, "-m", "pytest", "tests/invariants/test_invariants.py", "-k", f"{test} and sqlite"]
        run = subprocess.run(command, cwd=ROOT, env=os.environ | {"PYTHONPATH": folder}, capture_output=True, text=True)
    failed = run.returncode == 1 and "AssertionError" in run.stdout
    print(f"{'caught' if failed else 'MISSED'}: {test}, broken in {changes[0][0]}", flush=True)
    return failed


if __name__ == "__main__":
    sys.exit([caught(*fault) for fault in FAULTS].count(False))
