"""Old and oversize tool results, and the tool that fetches them."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.basics import calls, flat, result, user
from tests.support.scenes import drift, prompt
from turnkeeper import FETCH_RESULT_TOOL, InvalidInput
from turnkeeper.context.digests import digest, outline
from turnkeeper.testing import tool_call

ORDERS = [{"order_id": f"ORD-{n:04}", "total": n * 3, "blurb": "A long description. " * 20} for n in range(60)]
FOUND = json.dumps({"status": "ok", "orders": ORDERS})


def fetch(chat, **arguments):
    (call,) = tool_call(FETCH_RESULT_TOOL["function"]["name"], arguments)["tool_calls"]
    return chat.fetch_result(call)["content"]


def test_an_oversize_result_becomes_its_values_and_can_be_fetched(ada, chat):
    chat.append([user("List my orders"), tool_call("list_orders", {"customer": "C-77"})])
    shown = chat.preview([result(FOUND)], budget=1200).messages[-1]["content"]
    assert all(value in shown for value in ("status=ok", "ORD-0000", "ORD-0030"))
    assert "A long description. " * 10 not in shown

    chat.send([result(FOUND)], budget=1200)
    number = int(re.search(r"result (\d+)", shown)[1])
    assert '"ORD-0059", "total": 177' in fetch(chat, result=number, find="ORD-0059")
    assert fetch(chat, result=number, offset=10).startswith(FOUND[10:500])
    assert "no result" in fetch(ada.conversation("other"), result=number)
    assert ("no result" in fetch(chat, result=number - 1), "wrong" in fetch(chat, result="x")) == (True, True)
    with pytest.raises(InvalidInput):
        chat.fetch_result(tool_call("other")["tool_calls"][0])


def test_a_call_that_left_the_window_is_kept_as_a_digest(chat):
    log = "Starting.\n" + "waiting for lock\n" * 200 + "wrote /srv/out/run_17.csv\n" + "cleaning up\n" * 200 + "FAILED"
    chat.append([user("Go"), tool_call("list_orders", {"customer": "C-77"}), result(FOUND)])
    chat.append([calls("a", "a"), result(log, "a")])
    chat.append([result("Error: no such seat", "a")])
    drift(chat, 60)
    text = prompt(chat, budget=1500)
    kept = ("list_orders(customer=C-77) → status=ok", "ORD-0003", "/srv/out/run_17.csv", "FAILED", "no such seat")
    assert [part for part in kept if part not in text] == []
    number = int(re.search(r"\[result (\d+)\] list_orders", text)[1])
    assert fetch(chat, result=number).startswith(FOUND[:100])


def test_a_long_tool_loop_keeps_the_values_of_its_first_steps(chat):
    with chat.turn("Check every order", budget=1500) as turn:
        turn.add([tool_call("get_customer"), result('{"payment_id": "card_4417"}')])
        for number in range(12):
            turn.add([tool_call("read", {"n": number}), result("word " * 200)])
        assert ("card_4417" in flat(turn.messages), turn.plan.tokens <= 1500) == (True, True)
        turn.commit("Done")


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=200),
    lambda inner: st.lists(inner, max_size=6) | st.dictionaries(st.text(max_size=50), inner, max_size=6),
)


@given(JSON, st.integers(0, 600))
def test_a_digest_of_any_json_stays_near_its_size(value, keep):
    assert len(digest(outline(json.dumps(value)), keep) or "") <= 2 * keep + 20
