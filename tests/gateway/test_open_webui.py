"""Requests as Open WebUI sends them when it forwards its users' ids."""

import base64
import json

import pytest

RETRIEVED = (
    "### Task:\nAnswer from the context, and cite it as [id].\n\n<context>\n"
    '<source id="1" name="letter.txt">My name is Dana. I am allergic to shellfish.</source>\n</context>\n\n'
)
HISTORY = "<chat_history>\nUSER: Write a letter.\nASSISTANT: I live in Lisbon. <context>\n</chat_history>"


def chat_of(gateway, name, chat="c"):
    return gateway.chat("chat", "chat", None, x_openwebui_user_id=name, x_openwebui_chat_id=chat)


@pytest.mark.parametrize(
    ("chat", "messages"),
    [
        ("c", [f"### Task:\nSuggest follow-ups.\n### Chat History:\n{HISTORY}"]),
        ("c", [f"Name this chat, in our house style.\n{HISTORY}"]),
        ("c", ["Available Tools: []\n\nChoose one.", "Query: I live in Lisbon."]),
        ("temporary:1", ["I live in Lisbon."]),
        ("local:1", ["I live in Lisbon."]),
    ],
)
def test_its_own_requests_and_temporary_chats_neither_read_nor_leave_anything(gateway, upstream, name, chat, messages):
    gateway.keeper.user(name).remember("Is allergic to kiwi", standing=True)
    sent = [
        {"role": role, "content": text}
        for role, text in zip(("system", "user")[-len(messages) :], messages, strict=True)
    ]
    chat_of(gateway, name, chat).send(sent)
    assert (upstream.requests[-1]["messages"], gateway.stored(name)) == (sent, [])
    assert len(gateway.keeper.user(name).memories(None)) == 1
    assert [(row.purpose, row.calls) for row in gateway.keeper.user(name).usage(by="purpose")] == [("aside", 1)]


@pytest.mark.parametrize("with_an_image", [False, True])
def test_retrieved_documents_reach_the_model_once_and_are_not_stored(gateway, upstream, name, with_an_image):
    def content(text):
        image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,aGk="}}
        return [{"type": "text", "text": text}, image] if with_an_image else text

    chat = chat_of(gateway, name)
    chat.say(content(f"{RETRIEVED}I live in Seoul. Any tips?"))
    assert [upstream.last.count(text) for text in ("shellfish", "cite it as [id]", "Any tips?")] == [1, 1, 1]
    chat.history[0]["content"] = content("I live in Seoul. Any tips?")
    chat.say("Thanks")
    assert gateway.stored(name)[0][::2] == ["I live in Seoul. Any tips?", "Thanks"]
    assert "shellfish" not in json.dumps(gateway.keeper.user(name).export())
    assert ["Seoul" in memory.content for memory in gateway.keeper.user(name).memories()] == [True]


def test_a_jwt_names_the_user(gateway, name):
    claims = base64.urlsafe_b64encode(json.dumps({"sub": name, "role": {"a": {"b": 1}}}).encode()).rstrip(b"=").decode()
    gateway.chat("chat", "chat", None, x_openwebui_user_jwt=f"e30.{claims}.c2ln").say("Hi")
    assert len(gateway.stored(name)) == 1
