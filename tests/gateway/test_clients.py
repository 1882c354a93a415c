"""Frameworks, given only a URL, a key and a user, and the snippets in docs/server.md."""

import asyncio
import json
import re
import subprocess
from functools import partial

import openai
import pytest

from tests.support.basics import ROOT
from tests.support.gateway import EACH_PROVIDER
from tests.support.serving import KEY
from tests.support.upstream import Says

NODE = ROOT / "tests/gateway/node"
CHATS = [["I am allergic to kiwi.", "How is the weather?", "Thanks"], ["What should I cook?"]]
SNIPPETS = re.findall(r"### ([^\n]+)\n[^#`]*```(python|js)\n(.*?)```", (ROOT / "docs/server.md").read_text(), re.DOTALL)


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch, no_outside_models):
    """Which is why the frameworks are imported inside the tests."""
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")


def weather(location: str) -> str:
    """The weather at a place."""
    return "Sunny"


def through_agents(url, user, model, *, history):
    import agents

    async def chat(client, turns):
        agent = agents.Agent("cook", instructions="Be brief.", model=model, tools=[agents.function_tool(weather)])
        config = agents.RunConfig(model_provider=agents.OpenAIProvider(openai_client=client))
        earlier, options, replies = [], {}, []
        if history == "conversation_id":
            options = {history: (await client.conversations.create()).id}
        elif history == "session":
            options = {history: agents.OpenAIConversationsSession(openai_client=client)}
        for text in turns:
            given = [*earlier, {"role": "user", "content": text}] if earlier else text
            run = agents.Runner.run_streamed(agent, given, run_config=config, **options)
            events = [event.data async for event in run.stream_events() if event.type == "raw_response_event"]
            replies.append("".join(event.delta for event in events if event.type == "response.output_text.delta"))
            if history == "previous_response_id":
                options = {history: run.last_response_id}
            elif history == "input":
                earlier = run.to_input_list()
        return replies

    async def chats():
        async with openai.AsyncOpenAI(base_url=f"{url}/v1", api_key=KEY, default_headers={"X-User-Id": user}) as client:
            return [reply for turns in CHATS for reply in await chat(client, turns)]

    return asyncio.run(chats())


def through_langchain(url, user, model, **settings):
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model=model, base_url=f"{url}/v1", api_key=KEY, default_headers={"X-User-Id": user}, **settings)
    bound, replies = model.bind_tools([looking := tool(weather)]), []
    for turns in CHATS:
        messages = []
        for text in turns:
            new, said = [("user", text)], ""
            while new:
                first, *rest = bound.stream(messages + new)
                messages += [*new, reply := sum(rest, first)]
                new, said = [looking.invoke(call) for call in reply.tool_calls], said + reply.text
            replies.append(said)
    return replies


def through_vercel(url, user, model, *, client):
    given = {"client": client, "url": url, "key": KEY, "user": user, "model": model, "chats": CHATS}
    return json.loads(node("chat.js", json.dumps(given)))


def node(*arguments):
    done = subprocess.run(["node", *arguments], cwd=NODE, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout


FRAMEWORKS = [
    *(
        pytest.param(partial(through_agents, history=history), id=f"agents-{history}")
        for history in ("input", "previous_response_id", "conversation_id", "session")
    ),
    pytest.param(through_langchain, id="langchain"),
    *(
        pytest.param(partial(through_langchain, **{setting: True}), id=f"langchain-{setting}")
        for setting in ("use_responses_api", "use_previous_response_id")
    ),
    *(
        pytest.param(partial(through_vercel, client=client), id=f"vercel-{client}", marks=pytest.mark.node)
        for client in ("openai", "anthropic")
    ),
]


@EACH_PROVIDER
@pytest.mark.parametrize("thought", ["", "Hmm."], ids=["plain", "reasoning"])
@pytest.mark.parametrize("through", FRAMEWORKS)
def test_a_streamed_chat_with_a_tool_is_stored_once_and_remembered(gateway, upstream, name, through, thought, provider):
    calling = Says("Let me look. " * bool(thought), thought, [("weather", '{"location": "Seoul"}')])
    upstream.script = [Says("Noted.", thought), calling, *(Says(text, thought) for text in ("Fine.", "Bye.", "Soup."))]
    replies = through(gateway.url, name, f"{provider}-model")

    assert replies == ["Noted.", f"{calling.text}Fine.", "Bye.", "Soup."]
    (fact, question, thanks), (new,) = CHATS
    first = [fact, "Noted.", question, calling.text, "Sunny", "Fine.", thanks, "Bye."]
    assert gateway.stored(name) == [[new, "Soup."], first]
    assert [request["stream"] for request in upstream.requests] == [True] * 5
    assert [json.dumps(upstream.requests[3]).count(text) for text in ("Noted.", question, "Sunny", "Fine.")] == [1] * 4
    assert "kiwi" in upstream.last
    # Going back would leave the live branch as it should be, and a copy beside it.
    for chat in gateway.keeper.user(name).conversations():
        assert [event.kind for event in chat.events()].count("message") == len(chat.messages())


@pytest.mark.parametrize("content", ["How is the weather?", [{"type": "input_text", "text": "How is the weather?"}]])
def test_two_agents_sessions_with_their_default_model_and_no_streaming_keep_apart(gateway, upstream, name, content):
    import agents

    async def chats():
        settings = {"base_url": f"{gateway.url}/v1", "api_key": KEY, "default_headers": {"X-User-Id": name}}
        async with openai.AsyncOpenAI(**settings) as client:
            agent = agents.Agent("cook", tools=[agents.function_tool(weather)])
            config = agents.RunConfig(model_provider=agents.OpenAIProvider(openai_client=client))
            sessions = [agents.OpenAIConversationsSession(openai_client=client) for _ in range(2)]
            for given in ([{"role": "user", "content": content}], "Thanks"):
                for session in sessions:
                    await agents.Runner.run(agent, given, session=session, run_config=config)
            return [session.session_id for session in sessions]

    ids = asyncio.run(chats())
    assert [chat.id for chat in gateway.keeper.user(name).conversations()] == ids[::-1]
    assert gateway.stored(name) == [
        ["How is the weather?", "", "Sunny", f"Reply number {first}.", "Thanks", f"Reply number {second}."]
        for first, second in ((4, 6), (2, 5))
    ]


@pytest.mark.parametrize(
    ("language", "code"),
    [pytest.param(*each, id=title, marks=[pytest.mark.node] * (each[0] == "js")) for title, *each in SNIPPETS],
)
def test_a_snippet_in_the_docs_prints_a_reply_that_is_stored_for_its_user(
    gateway, name, monkeypatch, capsys, language, code
):
    monkeypatch.setenv("TURNKEEPER_API_KEY", KEY)
    assert "http://127.0.0.1:8000" in code
    code = code.replace("http://127.0.0.1:8000", gateway.url).replace('"ada"', f'"{name}"')
    if language == "js":
        print(node("--input-type=module", "--eval", code), end="")
    else:
        exec(code, {})
    assert (capsys.readouterr().out, gateway.stored(name)) == ("Reply number 1.\n", [["Hello", "Reply number 1."]])


def test_no_snippet_on_that_page_is_left_out():
    assert len(SNIPPETS) == len(re.findall("```(?:python|js)", (ROOT / "docs/server.md").read_text())) == 6
