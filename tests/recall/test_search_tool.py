"""The filters of `recall`, and the tool with which a model searches."""

import json
from datetime import UTC, date, datetime

import pytest

from tests.support.basics import flat
from tests.support.scenes import drift, said_on
from turnkeeper import SEARCH_MEMORY_TOOL, InvalidInput
from turnkeeper.testing import prompt_problems, tool_call


@pytest.fixture
def keeper(open_keeper, clock):
    return open_keeper(clock=clock)


def search(chat, **arguments):
    called = {"name": "search_memory", "arguments": json.dumps(arguments)}
    content = chat.search_memory({"id": "call_1", "function": called})["content"]
    return json.loads(content) if content.startswith("{") else content


def test_recall_keeps_to_the_days_in_the_users_zone(keeper):
    ada = keeper.user("ada", timezone="Asia/Seoul")
    for hour in (14, 15):
        ada.conversation(str(hour)).append(
            [{"role": "user", "content": f"Paid {hour}", "at": f"2026-01-31T{hour}:00Z"}]
        )
    assert [(hit.text, hit.day) for hit in ada.recall("paid", since="2026-02-01")] == [("Paid 15", date(2026, 2, 1))]
    assert [hit.text for hit in ada.recall("paid", until=date(2026, 1, 31))] == ["Paid 14"]
    assert [hit.text for hit in ada.recall(since="2026-01-01")] == ["Paid 15", "Paid 14"]


def test_a_filter_finds_what_better_matches_would_crowd_out(ada):
    said_on(ada, "2026-01-05", "The old note mentions a receipt among much else, such as the weather and the garden.")
    said_on(ada, "2026-02-05", *(f"Receipt {number}" for number in range(400)))
    for number in range(40):
        ada.remember(f"Receipt {number}", category="money")
    ada.remember("Keeps each receipt from the vet in a drawer", category="pets")
    assert [hit.text[:7] for hit in ada.recall("receipt", until="2026-01-31")] == ["The old"]
    assert [hit.text[:5] for hit in ada.recall("receipt", category="Pets")] == ["Keeps"]
    assert len(ada.recall(category="money", limit=100)) == 40


@pytest.mark.parametrize(
    ("filters", "cause"),
    [
        ({"since": "March"}, "since must be a date"),
        ({"until": 20260301}, "until must be a date"),
        ({"since": datetime(2026, 1, 1, tzinfo=UTC)}, "not a moment"),
        ({"since": "2026-02-01", "until": "2026-01-01"}, "later than until"),
    ],
)
def test_a_bad_filter_is_refused_with_its_cause(ada, filters, cause):
    with pytest.raises(InvalidInput, match=cause):
        ada.recall("receipt", **filters)


@pytest.mark.parametrize("arguments", [{"words": "spent"}, {"since": "2026-01-01", "words": "", "category": ""}])
def test_pages_give_every_result_once(ada, chat, arguments):
    said = [said_on(ada, f"2026-01-{day:02}", *(f"Spent {day}{n} on fuel" for n in range(3))) for day in range(1, 26)]
    found, page = [], 1
    while page:
        answer = search(chat, page=page, **arguments)
        found, page = found + answer["memory_results"], answer["next_page"]
    assert sorted(each["id"] for each in found) == sorted(message.id for each in said for message in each)
    assert {"kind": "user", "date": "2026-01-07", "text": "Spent 70 on fuel"}.items() <= next(
        each for each in found if " 70 " in each["text"]
    ).items()


def test_the_last_page_says_if_there_is_more(ada, chat):
    said_on(ada, "2026-01-05", *(f"Spent {number} on fuel" for number in range(320)))
    last = search(chat, words="fuel", page=15)
    assert (len(last["memory_results"]), last["next_page"], "Narrow" in last["note"]) == (20, None, True)


def test_the_tool_keeps_the_conversations_scope_and_its_corrections(ada):
    said_on(ada, "2026-01-05", "I live in Seoul.", "The rota is in Seoul time.")
    said_on(ada, "2026-01-06", "I moved to Busan.")
    said_on(ada, "2026-01-07", "The rota for the launch is secret.", project="launch")
    everything = str(search(ada.conversation("c"), since="2026-01-01"))
    assert [each in everything for each in ("Busan", "live in Seoul", "launch")] == [True, False, False]
    assert "Seoul time" not in str(search(ada.conversation("p", project="launch"), words="rota"))
    assert search(ada.conversation("off", memory=False), words="rota")["memory_results"] == []


def test_a_model_that_gets_its_arguments_wrong_is_told_how(chat):
    assert "since must be a date" in search(chat, since="last week")
    assert "Give words" in search(chat)
    assert "unknown field `query`" in search(chat, query="fuel")
    with pytest.raises(InvalidInput, match="not a call of search_memory"):
        chat.search_memory({"id": "call_1", "function": {"name": "water", "arguments": "{}"}})


def test_a_tool_loop_does_not_repeat_the_question_or_keep_a_digest(ada, chat, model):
    said_on(ada, "2026-01-05", "Spent 70 on fuel")
    question = "How much fuel money went in total?"
    model.replies = [tool_call("search_memory", {"words": "fuel"})]
    (call,) = chat.send(question, tools=[SEARCH_MEMORY_TOOL]).tool_calls
    chat.send([chat.search_memory(call)], tools=[SEARCH_MEMORY_TOOL])
    assert "Spent 70" in model.prompts[-1][-1]["content"]
    assert (flat(model.prompts[-1]).count(question), prompt_problems(model.prompts[-1])) == (1, [])
    drift(chat)
    assert "Spent 70" not in chat.summary().text


def test_an_old_search_result_cannot_be_fetched_again(ada, chat, model):
    said_on(ada, "2026-01-05", "Spent 70 on fuel")
    model.replies = [tool_call("search_memory", {"words": "fuel"})]
    chat.send([chat.search_memory(call) for call in chat.send("Total?").tool_calls])
    (position,) = [
        event.position for event in chat.events() if event.kind == "message" and event.data["role"] == "tool"
    ]
    fetch = tool_call("fetch_result", {"result": position})["tool_calls"][0]
    assert "Search again" in chat.fetch_result(fetch)["content"]
