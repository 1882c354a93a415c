"""Every Python example in the docs runs, page by page, against the mock server."""

import re

import pytest

import turnkeeper
from tests.support.basics import ROOT
from turnkeeper.testing import MockOpenAIServer, tool_call

PAGES = {page.name: page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def model(messages):
    return tool_call("water") if str(messages[-1]["content"]).startswith("Water ") else "A few words in reply."


# tests/gateway/test_clients.py runs those of server.md, which need the server.
@pytest.mark.parametrize("name", [name for name, text in PAGES.items() if "```python" in text and name != "server.md"])
def test_the_examples_run(name, tmp_path, monkeypatch):
    with MockOpenAIServer(otherwise=model) as server:
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "mock")
        exec(compile("\n".join(re.findall(r"```python\n(.*?)```", PAGES[name], re.DOTALL)), name, "exec"), {})


def test_every_error_is_documented_and_its_code_follows_its_name():
    for name in turnkeeper.__all__:
        error = getattr(turnkeeper, name)
        if isinstance(error, type) and issubclass(error, turnkeeper.TurnkeeperError):
            assert f"`{name}`" in PAGES["reference.md"]
            assert error.code == re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()
