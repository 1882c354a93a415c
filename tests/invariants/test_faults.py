"""The short form of the fault test. `make faults` runs the long one."""

import sys

import pytest

from tests.invariants.faults.trial import Trial
from tests.support import postgres
from tests.support.basics import require


def assert_survived(trial):
    assert trial.problems == []
    assert trial.counts["turns acknowledged"] >= 150
    assert trial.counts["retried: database_unavailable"] > 0
    assert trial.counts["retried: model_unavailable"] > 0


@pytest.mark.skipif(sys.platform != "linux", reason="Failing another process's writes needs prlimit.")
def test_turns_happen_exactly_once_under_faults_on_sqlite(tmp_path):
    assert_survived(Trial(str(tmp_path / "chat.db"), turns=150, seed=1).run())


def test_turns_happen_exactly_once_under_faults_on_postgres():
    require("initdb")
    with postgres.Server() as server:
        assert_survived(Trial(server.url, server, turns=150, seed=1).run())
