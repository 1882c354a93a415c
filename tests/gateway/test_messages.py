"""What only Anthropic's Messages API has."""

from tests.support.gateway import BOTH_WAYS
from tests.support.upstream import Says

MARK = {"cache_control": {"type": "ephemeral"}}
CITED = {"type": "web_search_result_location", "url": "https://example.com", "encrypted_index": "e", "cited_text": "9"}
SEARCHED = [
    {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "q"}},
    {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []},
    {"type": "text", "text": "It opens at "},
    {"type": "text", "text": "nine.", "citations": [CITED]},
]


def marked(text):
    return [{"type": "text", "text": text, **MARK}]


def test_cache_marks_and_betas_reach_anthropic_and_do_not_pile_up(gateway, upstream, name):
    chat, system = gateway.chat("messages", "messages", name, anthropic_beta="some-beta"), marked("A") + marked("B")
    tools = [chat.TOOLS["tools"][0] | MARK]
    for text in ("one", "two", "three"):
        chat.say(marked(text), system=system, tools=tools)
        chat.history[-2]["content"] = text
    sent = upstream.requests[-1]
    assert (sent["system"], sent["tools"], sent["messages"][-1]["content"]) == (system, tools, marked("three"))
    assert (len(upstream.requests), upstream.headers[-1]["anthropic-beta"]) == (3, "some-beta")
    assert [chat[::2] for chat in gateway.stored(name)] == [["one", "two", "three"]]


@BOTH_WAYS
def test_server_tools_and_citations_make_the_round_trip(gateway, upstream, name, stream):
    upstream.script = [Says(raw=SEARCHED, extra={"stop_reason": "stop_sequence", "stop_sequence": "END"})]
    chat, tools = (
        gateway.chat("messages", "messages", name, stream),
        [{"type": "web_search_20250305", "name": "web_search"}],
    )
    chat.say("When?", tools=tools)
    assert [block.model_dump(exclude_none=True, warnings=False) for block in chat.last.content] == SEARCHED
    assert (chat.last.stop_reason, chat.last.stop_sequence) == ("stop_sequence", "END")
    chat.say("Thanks", tools=tools)
    assert upstream.requests[-1]["messages"][1]["content"] == SEARCHED
    chat.model = "chat-model"
    chat.say("Again?")
    assert upstream.requests[-1]["messages"][1] == {"role": "assistant", "content": "It opens at nine."}
    assert len(gateway.stored(name)) == 1


def test_a_last_message_from_the_assistant_is_continued(gateway, upstream, name):
    gateway.chat("messages", "messages", name).send(
        [{"role": "user", "content": "A or B?"}, {"role": "assistant", "content": "("}]
    )
    assert upstream.requests[-1]["messages"][-1] == {"role": "assistant", "content": [{"type": "text", "text": "("}]}


def test_counting_tokens_includes_memory_and_stores_nothing(gateway, upstream, name):
    def count(model, **headers):
        messages = [{"role": "user", "content": "What should I cook?"}]
        return gateway.anthropic(**headers).messages.count_tokens(model=model, messages=messages).input_tokens

    gateway.keeper.user(name).remember("Is allergic to kiwi", standing=True)
    assert (count("messages-model"), count("chat-model") < 20, len(upstream.requests)) == (1000, True, 1)
    added = count("messages-model", x_user_id=name) - 1000
    assert (20 < added < 200, count("chat-model", x_user_id=name) - count("chat-model")) == (True, added)
    assert gateway.stored(name) == []


def test_the_message_before_a_prefill_is_a_new_statement(gateway, name):
    gateway.chat("messages", "messages", name).send(
        [{"role": "user", "content": "I live in Seoul."}, {"role": "assistant", "content": "("}]
    )
    assert len(gateway.keeper.user(name).memories()) == 1


def test_blocks_of_an_unknown_type_are_gathered_from_a_stream(gateway, upstream, name):
    block = {"type": "mcp_tool_use", "id": "m1", "name": "find", "server_name": "s", "input": {"q": "fern"}}
    upstream.script = [Says(raw=[block, {"type": "text", "text": "Found."}])]
    chat = gateway.keeper.user(name).conversation("c")
    assert chat.stream("Go", model="messages-model").reply.message["original_blocks"][0] == block
