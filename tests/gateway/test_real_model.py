"""Each protocol's client before a real model server. Opt in with `-m real_model`; docs/testing.md has the steps."""

import openai
import pytest

from tests.providers.test_real_model import SETTINGS
from tests.support.gateway import BOTH_WAYS, EACH_CLIENT, Gateway
from tests.support.upstream import Upstream
from turnkeeper import OpenAIModel

pytestmark = pytest.mark.real_model
LIMITS = {"chat": "max_tokens", "responses": "max_output_tokens", "messages": "max_tokens"}


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    with openai.OpenAI(base_url=SETTINGS["OPENAI_BASE_URL"], api_key="none") as client, Upstream() as unused:
        model = OpenAIModel(SETTINGS["TURNKEEPER_MODEL"].removeprefix("openai:"), client=client)
        database, system = str(tmp_path_factory.mktemp("real") / "chat.db"), SETTINGS["TURNKEEPER_SYSTEM"]
        with Gateway(database, unused, model=model, models=[], system=system) as gateway:
            yield gateway
            assert gateway.keeper.verify() == []


@EACH_CLIENT
@BOTH_WAYS
def test_a_real_model_holds_a_chat_and_answers_from_memory_in_the_next(gateway, name, client, stream):
    chats, stored = [["My fern is called Juniper.", "Thanks."], ["What is my fern called?"]], []
    for turns in chats:
        chat = gateway.chat(client, "default", name, stream)
        stored.insert(0, [text for turn in turns for text in (turn, chat.say(turn, **{LIMITS[client]: 24}).text)])
    print(stored)
    assert (gateway.stored(name), all(stored[1])) == (stored, True)
    assert "Juniper" in stored[0][1]
