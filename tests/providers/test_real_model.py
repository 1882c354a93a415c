"""A chat through a real model server. Opt in with `-m real_model`; docs/testing.md has the steps."""

import os
import subprocess

import pytest

from tests.support.commands import COMMAND
from turnkeeper import Keeper

pytestmark = pytest.mark.real_model
SETTINGS = {
    "OPENAI_BASE_URL": os.environ.get("TURNKEEPER_TEST_MODEL_URL", "http://127.0.0.1:8000/v1"),
    "TURNKEEPER_MODEL": "openai:" + os.environ.get("TURNKEEPER_TEST_MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct"),
    "TURNKEEPER_SYSTEM": "Answer in one short sentence.",
}


def test_a_real_model_remembers_across_runs_and_conversations(tmp_path):
    def run(lines):
        command, environment = [*COMMAND, "chat"], os.environ | SETTINGS | {"TURNKEEPER_MEMORY_MODEL": "none"}
        done = subprocess.run(command, input=lines, cwd=tmp_path, env=environment, capture_output=True, text=True)
        print(*(f"> {line}" for line in lines.splitlines()), done.stdout + done.stderr, sep="\n")
        assert done.returncode == 0
        return done.stdout

    run("My fern is called Juniper.\n")
    assert "Juniper" in run("/new\nWhat is my fern called?\n")

    with Keeper(tmp_path / "turnkeeper.db") as keeper:
        chat = keeper.user("default").conversations()[0]
        (usage,) = [event.data for event in chat.events() if event.kind == "usage"]
        print(f"The server counted {usage['input_tokens']} prompt tokens; the plan says {chat.plan().tokens}.")
        assert (usage["estimated"], len(chat.plan().recalled_ids) > 0, keeper.verify()) == (False, True, [])


def test_a_real_memory_model_gets_nothing_unsaid_past_the_gate(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", SETTINGS["OPENAI_BASE_URL"])
    said = "I keep bees on my roof."
    with Keeper(tmp_path / "chat.db", memory_model=SETTINGS["TURNKEEPER_MODEL"], rules=False, backoff=[]) as keeper:
        ada = keeper.user("ada")
        ada.conversation("c").append([{"role": "user", "content": said}])
        keeper.settle()
        print(ada.memories(None), keeper.jobs())
        assert all(memory.quote == said for memory in ada.memories())
        assert all(job.status == "parked" and "memory model's answer" in job.error for job in keeper.jobs())
