"""Export, and import from Turnkeeper and from other products."""

import json
import tracemalloc
import zipfile

import pytest

from tests.support.basics import assistant, flat, texts, user
from tests.support.scenes import live_a_little
from turnkeeper import InvalidInput, Keeper, LimitExceeded, SchemaTooNew
from turnkeeper.formats import files
from turnkeeper.testing import FakeClock


def node(parent, role, *parts, **fields):
    message = {"author": {"role": role}, "content": {"content_type": "text", "parts": list(parts)}, **fields}
    return {"parent": parent, "message": message}


def chatgpt(identity="one", said="I live in Seoul.", **fields):
    mapping = {
        "root": {"parent": None, "message": None},
        "hidden": node("root", "user", "Context", metadata={"is_visually_hidden_from_conversation": True}),
        "asked": node("hidden", "user", {"asset_pointer": "file"}, said, create_time=1_700_000_000),
        "dropped": node("asked", "assistant", "An old reply"),
        "thought": node("asked", "assistant", content={"content_type": "thoughts"}),
        "call": node("thought", "assistant", "search()", recipient="web"),
        "reply": node("call", "assistant", "좋아요"),
    }
    return {"id": identity, "create_time": 1_699_999_999, "current_node": "reply", "mapping": mapping, **fields}


CLAUDE = {
    "uuid": "one",
    "chat_messages": [
        {
            "uuid": "1",
            "sender": "human",
            "created_at": "2023-11-14T22:13:20Z",
            "text": "I live in Seoul.",
            "attachments": [{"extracted_content": "I am a pilot."}],
        },
        {
            "uuid": "2",
            "sender": "assistant",
            "created_at": "2023-11-14T22:13:21Z",
            "content": [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "좋아요"}],
        },
    ],
}
OPENAI = [user("I live in Seoul."), assistant("좋아요", weight=1)]


def lines(*values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def saved(tmp_path, content):
    path = tmp_path / "export"
    if isinstance(content, dict):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, text in content.items():
                archive.writestr(name, text)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize(
    "content",
    [
        json.dumps([chatgpt()]),
        "\ufeff\r\n" + json.dumps([chatgpt()], indent=2).replace("\n", "\r\n"),
        json.dumps(chatgpt(), indent=2),
        {
            "chat.html": "<p>",
            "export/conversations-000.json": json.dumps([chatgpt()]),
            "export/conversations-001.json": "[]",
        },
        {"conversations.json": json.dumps([CLAUDE]), "users.json": "[{}]"},
        "\ufeff\r\n" + lines({"messages": OPENAI}).replace("\n", "\r\n\r\n"),
        lines(OPENAI),
        lines(*OPENAI),
    ],
    ids=lambda content: str(len(content)),
)
def test_an_import_adds_each_message_once_and_overrides_no_newer_fact(ada, chat, tmp_path, content):
    chat.send("I live in Busan.")
    path, progress = saved(tmp_path, content), []
    first, second = ada.import_chats(path, progress=progress.append), ada.import_chats(path)
    assert [(each.conversations, each.messages, each.known, each.problems) for each in (first, second)] == [
        (1, 2, 0, []),
        (0, 0, 2, []),
    ]
    assert [message.raw for message in ada.conversations()[0].messages()] == [
        user("I live in Seoul."),
        assistant("좋아요"),
    ]
    assert (ada.memories()[0].content, ada.memories("superseded"), progress[-1]) == ("I live in Busan", [], 1)
    assert "1970" not in str(ada.conversation("new").preview("Where do I live?").messages)


def test_an_array_may_hold_halves_of_emoji_raw_tabs_and_huge_numbers(ada, tmp_path):
    said = [user("Cut \ud83dA and \ude00 here"), assistant("a\tb")]
    text = json.dumps([{"messages": said, "size": 10**30}], indent=1).replace("\\t", "\t")
    assert ada.import_chats(saved(tmp_path, text)).problems == []
    assert texts(ada.conversations()[0]) == ["Cut \ufffdA and \ufffd here", "a\tb"]


def test_a_broken_chat_is_named_and_the_rest_goes_in(ada, tmp_path):
    looped, private = chatgpt("looped"), chatgpt("private", "I live in Jeju.", is_do_not_remember=True)
    looped["mapping"]["root"]["parent"] = "reply"
    text = lines(looped) + '{"messages": [\n' + lines({"messages": [{"role": "wizard"}]}, 7, private, chatgpt())
    report = ada.import_chats(saved(tmp_path, text))
    assert [problem.partition(":")[0] for problem in report.problems] == [
        "line 1 (looped)",
        "line 2",
        "line 3",
        "line 4",
    ]
    assert (report.conversations, ada.recall("Jeju")) == (2, [])
    cut = ada.import_chats(saved(tmp_path, json.dumps([chatgpt("two"), chatgpt("three")])[:-40]))
    assert (cut.conversations, "item 2" in cut.problems[0]) == (1, True)


@pytest.mark.parametrize(
    ("content", "error", "cause"),
    [
        ({"conversations.json": " " * 40_000_000}, LimitExceeded, "expands"),
        ({"photo.jpg": "x"}, InvalidInput, "no conversations.json"),
        (b"PK\x03\x04cut", InvalidInput, "damaged"),
        (lines(OPENAI).encode("utf-16"), InvalidInput, "UTF-8"),
    ],
    ids=["bomb", "other", "cut", "utf-16"],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(ada, tmp_path, content, error, cause):
    with pytest.raises(error, match=cause):
        ada.import_chats(saved(tmp_path, content))
    assert ada.conversations() == []


def test_a_large_array_is_never_held_whole(tmp_path):
    path = saved(tmp_path, json.dumps([chatgpt(said="word " * 2000)] * 2000))
    tracemalloc.start()
    count = sum(1 for _ in files.values(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (count, peak < path.stat().st_size / 8) == (2001, True)


def test_an_export_moves_everything_to_another_database_and_back(open_keeper, tmp_path):
    clock = FakeClock()
    with Keeper(tmp_path / "first.db", model=lambda _: "Fine", clock=clock) as first:
        ada = first.user("ada", org="acme")
        live_a_little(ada, "garden", "Juniperus").fork("copy").send("Its name is Clover now. NUL: \x00")
        live_a_little(ada, "gone", "Magenta").delete()
        ada.conversation("keys").send("My password is Xk42plum. I live in Seoul.")
        ada.forget(ada.memories()[-1].id)
        ada.grant("writer", org="acme")
        ada.remember("We ship on Fridays", scope="org")
        first.export(tmp_path / "out.jsonl")
        prompt, memories = ada.conversation("garden").preview("My fern? Seoul?", budget=900), ada.memories(None)

    second = open_keeper(clock=clock, encryption_key="a long enough secret")
    reports = [second.restore(tmp_path / "out.jsonl") for _ in range(2)]
    ada = second.user("ada", org="acme")
    assert [(r.messages > 0, r.known > 0, r.problems) for r in reports] == [(True, False, []), (False, True, [])]
    assert (ada.conversation("garden").preview("My fern? Seoul?", budget=900), ada.memories(None)) == (prompt, memories)
    assert ada.conversation("garden").send("We must always water Juniperus first.", idempotency_key="garden-1").replayed
    second.export(tmp_path / "back.jsonl")
    out, back = (
        [{**json.loads(line), "renewed": 0} for line in (tmp_path / name).open()]
        for name in ("out.jsonl", "back.jsonl")
    )
    assert (set(map(flat, out)) ^ set(map(flat, back)), second.verify()) == (set(), [])


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda records: records[:-1], "cut off"),
        (lambda records: records[:4] + records[5:], "was written with"),
        (lambda records: [{**r, "head": 1} if r["record"] == "conversation" else r for r in records], "log_is_whole"),
        (lambda records: [{**r, "at": "soon"} if r["record"] == "event" else r for r in records], "malformed"),
    ],
)
def test_a_damaged_user_is_left_out_whole(keeper, ada, chat, tmp_path, damage, cause):
    chat.send("Hello")
    records = ada.export()
    ada.erase()
    assert cause in keeper.restore(saved(tmp_path, lines(*damage(records)))).problems[0]
    assert ada.conversations() == []
    assert (keeper.restore(saved(tmp_path, lines(*records))).problems, texts(chat)) == ([], ["Hello", "Reply 1"])


def test_an_export_never_replaces_another_history_and_a_newer_format_is_refused(keeper, ada, chat, tmp_path):
    chat.send("Hello")
    header, *records = ada.export()
    ada.erase()
    chat.send("Anew")
    assert "another history" in keeper.restore(saved(tmp_path, lines(header, *records))).problems[0]
    with pytest.raises(SchemaTooNew):
        keeper.restore(saved(tmp_path, lines({**header, "version": 3}, *records)))
    assert texts(chat)[0] == "Anew"


def test_an_export_of_one_tenant_holds_no_other(keeper, tmp_path):
    for tenant in ("first", "second"):
        keeper.user("ada", tenant=tenant).remember(f"Of the {tenant}")
    keeper.export(path := tmp_path / "out.jsonl", tenant="second")
    assert ("first" in path.read_text(), "Of the second" in path.read_text()) == (False, True)


def claude_message(name, sender, minute, text, parent=None):
    at = f"2024-10-17T03:{minute:02}:00Z"
    return {"uuid": name, "sender": sender, "created_at": at, "text": text, "parent_message_uuid": parent}


def imported(ada, tmp_path, data, **layout):
    (path := tmp_path / "conversations.json").write_text(json.dumps(data, **layout))
    assert ada.import_chats(path).problems == []
    return [message.text for message in ada.conversations()[0].messages()]


def test_claudes_messages_are_put_in_time_order_without_its_thinking(ada, tmp_path):
    messages = [
        claude_message("c", "human", 9, "What does <antThinking> mean?"),
        claude_message("b", "assistant", 1, "<antThinking>They greet me.</antThinking>\nHello!"),
        claude_message("a", "human", 1, "Hi"),
    ]
    expected = ["Hi", "Hello!", "What does <antThinking> mean?"]
    assert imported(ada, tmp_path, [{"uuid": "x", "chat_messages": messages}]) == expected


def test_claudes_branch_is_the_one_that_was_last_seen(ada, tmp_path):
    messages = [
        claude_message("a", "human", 1, "Hi"),
        claude_message("b", "assistant", 2, "First try", "a"),
        claude_message("c", "assistant", 3, "Second try", "a"),
    ]
    chat = {"uuid": "x", "chat_messages": messages, "current_leaf_message_uuid": "b"}
    assert imported(ada, tmp_path, [chat]) == ["Hi", "First try"]


@pytest.mark.parametrize("indent", [None, 2])
def test_chatgpts_wrapped_export_is_read_without_citation_markers(ada, tmp_path, indent):
    text = 'Try \ue200entity\ue202["city","Faro","Portugal"]\ue201. '
    text += "\ue200cite\ue202turn0search0\ue201 Warm【3†source】 【注】"
    node = {"message": {"author": {"role": "assistant"}, "content": {"parts": [text]}}}
    chats = {"conversations": [{"id": "x", "mapping": {"a": node}, "current_node": "a"}]}
    assert imported(ada, tmp_path, chats, indent=indent) == ["Try Faro. Warm 【注】"]
