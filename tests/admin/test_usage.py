"""Every model call can be priced."""

from datetime import date

import pytest

from tests.support.minds import answer
from turnkeeper import InvalidInput, UsageTotal
from turnkeeper.testing import MockOpenAIServer


def priced(messages):
    usage = {"prompt_tokens": 10, "completion_tokens": 4, "prompt_tokens_details": {"cached_tokens": 6}}
    usage["completion_tokens_details"] = {"reasoning_tokens": 3}
    return {"model": "big-0101", "choices": [{"message": {"content": "Hi"}}], "usage": usage}


def test_totals_are_by_user_model_and_day_and_a_retry_counts_once(open_keeper, clock):
    keeper = open_keeper(model=priced, models={"small": lambda _: "Hi"}, clock=clock)
    for name in ("ada", "ada", "bob"):
        keeper.user(name).conversation("c").send("Hi", idempotency_key="k")
    keeper.user("ada", tenant="other").conversation("c").send("Hi")
    clock.advance(days=1)
    keeper.user("ada").conversation("d").send("Hi")
    keeper.user("ada").conversation("d").delete()

    assert keeper.usage() == [UsageTotal(None, "big-0101", None, None, 3, 30, 12, 18, 9)]
    rows = [(row.user_id, row.day, row.calls) for row in keeper.usage(by=["user", "day"])]
    assert rows == [("ada", date(2026, 3, 4), 1), ("ada", date(2026, 3, 5), 1), ("bob", date(2026, 3, 4), 1)]
    assert [row.calls for row in keeper.user("ada").usage(by=[], since="2026-03-05")] == [1]
    assert [row.calls for row in keeper.usage(by=[], until=date(2026, 3, 3))] == [0]
    keeper.user("bob").erase()
    assert [row.user_id for row in keeper.usage(by="user")] == ["ada"]
    for arguments in ({"by": "week"}, {"since": "March"}):
        with pytest.raises(InvalidInput):
            keeper.usage(**arguments)


def test_background_calls_are_recorded_with_their_purpose_even_if_their_answer_is_unreadable(open_keeper, mind):
    keeper = open_keeper(memory_model=mind, backoff=[0])
    mind.replies = ["Not JSON", answer({"op": "add", "text": "Keeps bees", "quote": "I keep bees", "message": "m1"})]
    (ada := keeper.user("ada")).conversation("c").send("I keep bees and sell honey.")
    keeper.settle()
    assert {row.purpose: row.calls for row in ada.usage(by="purpose")} == {"reply": 1, "extract": 2, "verify": 1}
    logged = [record["body"]["purpose"] for record in ada.export() if record.get("kind") == "usage"]
    assert logged == ["reply", "extract", "extract", "verify"]


def test_a_providers_embedder_is_counted(open_keeper, monkeypatch):
    with MockOpenAIServer(embedder=lambda texts: [[len(text), 1.0, 2.0] for text in texts]) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        keeper = open_keeper(embedder="openai:small")
        keeper.user("ada").conversation("c").send("I keep bees.")
        keeper.settle()
        (total,) = [row for row in keeper.usage(by=["model", "purpose"]) if row.purpose == "embed"]
    assert (total.model, total.input_tokens > 0) == ("small", True)
