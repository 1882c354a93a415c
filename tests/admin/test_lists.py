"""Lists of users and conversations, as a sidebar or a support tool reads them."""

from datetime import UTC, datetime

import pytest

from tests.support.basics import assistant, flat, user
from turnkeeper import InvalidInput, LimitExceeded, NotFound


def ids(page):
    return [each.id for each in page]


def test_users_are_paged_and_searched_within_their_tenant(keeper):
    names = ["Ada", "a%b", "a_b", "axb", "team", "zoë", "민수"]
    for name in [*names, f"anonymous:{'0' * 32}"]:
        keeper.user(name).conversation("c").append([user("Hi")])
    keeper.user("bob", tenant="other").conversation("c").append([user("Hi")])
    for project in ("a1", "a2", "a3", "team"):
        keeper.user("Ada").grant("writer", project=project)
        keeper.user("Ada").remember("The launch is in May", scope="project", scope_id=project)
    for limit in (1, 2, 7):
        seen, after = [], None
        while (page := keeper.users(after=after, limit=limit)).next:
            seen, after = seen + ids(page), page.next
        assert seen + ids(page) == names
    found = [ids(keeper.users(search=text)) for text in ("ADA", "%", "a_", "민", "bob")]
    assert found == [["Ada"], ["a%b"], ["a_b"], ["민수"], []]
    assert (keeper.users(tenant="other").data, keeper.user("nobody").info()) == (
        [keeper.user("bob", tenant="other").info()],
        None,
    )


def test_a_title_is_the_one_set_or_the_memory_models_or_the_first_words(open_keeper, mind):
    keeper = open_keeper(memory_model=mind)
    chat = keeper.user("ada").conversation("c")
    chat.append([assistant("Welcome"), user("My password is hunter2!x. " + "How do I water a fern? " * 9)])
    assert (chat.info().title[:24], len(chat.info().title) <= 60) == ("My password is [credenti", True)
    mind.replies = ['{"operations": [], "title": "Watering ferns", "summary": ""}']
    keeper.settle()
    assert [chat.info().title, chat.update(title="Mine").title, chat.update(title="").title] == [
        "Watering ferns",
        "Mine",
        "Watering ferns",
    ]


def test_a_conversation_has_times_a_preview_and_the_state_of_its_turn(ada, chat, model):
    chat.append([user("Old", at="2024-03-01T09:00:00Z")])
    ada.conversation("older").append([user("Older", at="2023-01-01T00:00:00Z")])
    assert ids(ada.list_conversations()) == ["garden", "older"]
    with chat.turn("New") as turn:
        assert (chat.info().last_turn, chat.info().preview) == ("running", "New")
        turn.commit("A\n\nreply")
    info = chat.info()
    assert (info.created_at, info.updated_at.year > 2024) == (datetime(2024, 3, 1, 9, tzinfo=UTC), True)
    assert (info.last_turn, info.preview, info.title) == ("done", "A reply", "Old")
    assert [message.text for message in chat.latest(5, before=chat.messages()[-1].id)] == ["Old", "New"]
    with pytest.raises(NotFound):
        ada.conversation("none").info()


def test_paging_neither_repeats_nor_skips_while_chats_are_active(ada):
    for number in range(9):
        ada.conversation(f"c{number}").append([user("Hi")])
    seen, after = [], None
    for bumped in ("c6", "c0", "c4"):
        page = ada.list_conversations(after=after, limit=3)
        seen, after = seen + ids(page), page.next
        for each in (bumped, f"new-{bumped}"):
            ada.conversation(each).append([user("More")])
    assert (seen, after) == ([f"c{number}" for number in reversed(range(9))], None)
    with pytest.raises(InvalidInput, match="`next`"):
        ada.list_conversations(after="c3")


def test_conversations_are_found_by_title_message_metadata_and_archive(ada):
    for name, text in (("a", "Plan a trip"), ("b", "고사리 물주기"), ("c", "Hello")):
        ada.conversation(name).append([user(text), assistant("Sure."), user(f"And the passport for {name}?")])
    ada.conversation("c").append([user("The quokka escaped.")])
    ada.conversation("a").update(metadata={"plan": "pro", "seats": 3})
    ada.conversation("b").update(title="Ferns", metadata={"plan": "pro"}, archived=True)

    def found(**filters):
        return ids(ada.list_conversations(**filters))

    assert [found(search=text, archived=None) for text in ("TRIP pl", "fern", "고사리", "quokka", "zebra")] == [
        ["a"],
        ["b"],
        ["b"],
        ["c"],
        [],
    ]
    assert (found(), found(archived=True), found(metadata={"plan": "pro"}, archived=None)) == (
        ["c", "a"],
        ["b"],
        ["b", "a"],
    )
    assert ada.conversation("a").update(metadata={"seats": None, "x": [1]}).metadata == {"plan": "pro", "x": [1]}
    with pytest.raises(LimitExceeded):
        ada.conversation("a").update(title="Lost", metadata={"x": "y" * 20_000})
    assert ada.conversation("a").info().title == "Plan a trip"


def test_labels_survive_an_export_and_go_with_their_conversation(keeper, ada, chat, tmp_path):
    chat.send("Hi")
    info, prompt = chat.update(title="Xanthoma", metadata={"a": 1}, archived=True), chat.prompt()
    totals = ada.usage()
    keeper.export(path := tmp_path / "all.jsonl")
    ada.erase()
    assert (keeper.restore(path).problems, chat.info(), ada.usage(), chat.prompt()) == ([], info, totals, prompt)
    chat.delete()
    assert "Xanthoma" not in flat(ada.export())


def test_search_reads_every_live_message_and_a_new_chat_comes_first(ada):
    ada.conversation("quiet", memory=False).append(
        [user("Hello"), assistant("About the invoice"), user("It is overdué")]
    )
    ada.conversation("quiet").fork("fork")
    ada.conversation("new").update(title="New chat")
    assert (ids(ada.list_conversations(search="overdue invoi")), ids(ada.list_conversations())[0]) == (
        ["fork", "quiet"],
        "new",
    )


def test_a_list_shows_and_finds_no_secret_and_nothing_forgotten(open_keeper, model):
    ada = open_keeper(privacy={"email": {"log": "mask"}}).user("ada")
    model.replies = ["Noted: you are allergic to zucchini."]
    ada.conversation("a").send("I am allergic to zucchini.")
    ada.conversation("b").send("My password is hunter2!x")
    ada.conversation("b").update(metadata={"id": "ada@example.com"})
    ada.forget(ada.memories()[0].id)
    assert not any(word in repr(ada.list_conversations()) for word in ("zucchini", "hunter", "ada@"))
    assert [ids(ada.list_conversations(search=word)) for word in ("zucchini", "hunter")] == [[], []]
