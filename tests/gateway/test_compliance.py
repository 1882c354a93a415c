"""A third party's suite for each protocol, before each protocol's provider."""

from importlib.resources import files

import pytest
from llm_comply import runner
from llm_comply.config import ComplianceConfig
from llm_comply.http import close_client
from llm_comply.schema import SpecLoader
from llm_comply.tests import get_tests

from tests.support.gateway import EACH_PROVIDER, Gateway
from tests.support.serving import KEY
from tests.support.upstream import PROTOCOLS, Upstream

# Its schema, and how many tests it has.
SUITES = {
    "open-responses": ("openresponses.json", 13),
    "openai-chat": ("openai_chat.json", 9),
    "anthropic": ("anthropic.json", 9),
}
# The suites skip their tests of reasoning unless the model's name has these in it.
REASONS = "gpt-5-claude-3-5"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    # One test sends this to Chat Completions. Some compatible servers take it, and OpenAI's schema lacks it.
    with Upstream(chat=["reasoning"]) as upstream:
        own, *others = (upstream.model(protocol, f"{protocol}-{REASONS}") for protocol in PROTOCOLS)
        with Gateway(str(tmp_path_factory.mktemp("comply") / "chat.db"), upstream, model=own, models=others) as gateway:
            yield gateway
            close_client()
            assert gateway.keeper.verify() == []


@pytest.mark.filterwarnings("ignore:.*RefResolver:DeprecationWarning")
@EACH_PROVIDER
@pytest.mark.parametrize("suite", SUITES)
@pytest.mark.parametrize("named", [True, False], ids=["with a user", "with none"])
def test_the_suite_passes(served, name, suite, provider, named):
    schema, count = SUITES[suite]
    headers = {"X-User-Id": name} if named else {}
    config = ComplianceConfig(f"{served.url}/v1", KEY, f"{provider}-{REASONS}", extra_headers=headers)
    spec = SpecLoader(str(files("llm_comply") / "specs" / schema))
    ran = runner.TestRunner(config, get_tests(suite), spec).run_all()
    assert {each.id: each.errors for each in ran.results if each.errors} == {}
    # The suite takes compaction to be optional, and warns of a server that lacks it.
    warned = [each.id for each in ran.results if each.warnings]
    assert (ran.passed, warned) == (count, ["compact-response"] * (suite == "open-responses"))
