"""Tool calls in history, and tool loops within a turn and across turns."""

from itertools import pairwise

import pytest

from tests.support.basics import assistant, calls, exchanges, flat, reasons, result, texts, user
from turnkeeper import BudgetExceeded
from turnkeeper.testing import prompt_problems, tool_call

THINKING = [{"type": "thinking", "thinking": "Let me look.", "signature": "c2ln"}]


@pytest.mark.sqlite_only
def test_parallel_calls_are_wholly_in_or_out_at_every_budget(chat):
    group = [calls("a", "b", "c"), *(result(f"result {id} " * 20, id) for id in "abc")]
    ids = {message.id for message in chat.append([user("Look up three"), *group, assistant("Done")])[1:5]}
    seen = set()
    for budget in range(1, 420):
        try:
            messages, plan = chat.preview("Thanks", budget=budget)
        except BudgetExceeded:
            seen.add("refused")
            continue
        assert (prompt_problems(messages), plan.tokens <= budget) == ([], True)
        seen.add(len(ids.intersection(plan.history_ids)))
    assert seen == {"refused", 0, 4}


def test_a_call_that_never_got_its_result_leaves_a_valid_prompt(chat, model):
    model.replies = [calls("a", "b")]
    chat.send("Look up two")
    chat.append([result("only one", "b")])
    chat.send("skip that")
    assert prompt_problems(model.prompts[-1]) == []
    assert "only one" in flat(model.prompts[-1])


def test_results_pair_by_position_when_ids_repeat(chat):
    stored = chat.append(
        [
            *(user("Go"), calls("x", "x"), result("first", "x"), result("second", "x"), result("extra", "x")),
            *(calls("x"), result("third", "x"), assistant("Done"), result("stray", "x")),
        ]
    )
    messages, plan = chat.preview("Next")
    assert prompt_problems(messages) == []
    assert [message["content"] for message in messages if message["role"] == "tool"] == ["first", "second", "third"]
    assert reasons(plan) == {stored[4].id: "orphaned", stored[8].id: "orphaned"}


def test_a_huge_result_is_shortened_and_the_question_stays(chat, model):
    model.replies = [tool_call("read")]
    chat.send("What does the log say?", budget=800)
    reply = chat.send([result("log line. " * 1700)], budget=800)

    question, _, shortened = model.prompts[-1]
    assert (question, "shortened" in shortened["content"]) == (user("What does the log say?"), True)
    assert reply.plan.shortened_ids == reply.plan.current_ids
    assert 400 < reply.plan.tokens <= 800
    assert len(chat.messages()[2].text) == 17_000


def test_a_loop_within_a_turn_only_grows_and_keeps_its_reasoning(ada, chat):
    ada.conversation("old").send("My fern lives in the kitchen.")
    with chat.turn("Water my fern") as turn:
        prompts = [turn.messages]
        for step in range(3):
            ada.remember(f"Fern fact number {step}")
            ada.conversation("old").send(f"Water my fern on day {step}.")
            turn.add([{**tool_call("water"), "thinking_blocks": THINKING}])
            turn.add([result(f"step {step}")])
            prompts.append(turn.messages)
        reply = turn.commit("Watered")

    assert all(later[: len(earlier)] == earlier for earlier, later in pairwise(prompts))
    assert (flat(prompts[-1]).count("c2ln"), "kitchen" in flat(prompts[-1])) == (3, True)
    assert (len(reply.plan.current_ids), chat.plan()) == (7, reply.plan)
    assert "c2ln" not in flat(chat.preview("Thanks").messages)


def test_a_loop_across_turns_and_restarts_only_grows(open_keeper, ada, chat, model):
    ada.conversation("old").append([user("My fern lives in the kitchen.")])
    model.replies = [{**tool_call("water"), "thinking_blocks": THINKING}] * 2
    chat.send("Water my fern")
    for step in range(2):
        ada.remember(f"Fern fact number {step}")
        reply = open_keeper().user("ada").conversation("garden").send([result(f"step {step}")])

    assert all(later[: len(earlier)] == earlier for earlier, later in pairwise(model.prompts))
    assert flat(model.prompts[-1]).count("c2ln") == 2
    ids = [message.id for message in chat.messages()]
    assert (reply.plan.history_ids, reply.plan.current_ids) == (ids[:4], ids[4:5])
    assert sum(reply.plan.sections.values()) == reply.plan.tokens


def test_a_correction_outranks_a_frozen_prompt(ada, chat):
    ada.remember("The fern is in the kitchen", key="fern")
    with chat.turn("Water my fern") as turn:
        ada.remember("The fern is in the attic", key="fern")
        turn.add([{**tool_call("water"), "thinking_blocks": THINKING}, result("ok")])
        assert [word in flat(turn.messages) for word in ("attic", "kitchen", "c2ln")] == [True, False, False]
        turn.commit("Done")


@pytest.mark.parametrize("across_turns", [False, True])
def test_a_long_loop_keeps_its_question_and_its_budget(chat, model, across_turns):
    chat.append(exchanges(20))
    steps = [result(f"step {step} " + "data " * 40) for step in range(60)]
    if across_turns:
        model.replies = [tool_call("next")] * 60
        plans = [chat.send(content, budget=700).plan for content in ("Do the whole job", *([step] for step in steps))]
    else:
        plans = []
        with chat.turn("Do the whole job", budget=700) as turn:
            for step in steps:
                turn.add([tool_call("next"), step])
                model(turn.messages)
                plans.append(turn.plan)
            turn.commit("Done")

    assert all(plan.tokens <= 700 for plan in plans)
    assert all(prompt_problems(p) == [] and p.count(user("Do the whole job")) == 1 for p in model.prompts)
    assert model.prompts[-1][-1] == steps[-1]


def test_a_retry_starts_its_loop_afresh(chat):
    with pytest.raises(TimeoutError), chat.turn("Go", idempotency_key="k") as turn:
        turn.add([tool_call("step"), result("first try")])
        raise TimeoutError
    with chat.turn("Go", idempotency_key="k") as turn:
        assert turn.messages == [user("Go")]
        turn.add([tool_call("step"), result("second try")])
        turn.commit("Done")
    assert texts(chat) == ["Go", "", "second try", "Done"]


def test_a_retry_with_no_key_has_its_question_once_and_sees_what_was_done(chat, model):
    steps = [tool_call("pay"), result("paid")]
    with pytest.raises(TimeoutError), chat.turn("Pay Bob") as turn:
        turn.add(steps)
        raise TimeoutError
    chat.send("Pay Bob")
    assert (model.prompts, texts(chat)) == ([[user("Pay Bob"), *steps]], ["Pay Bob", "", "paid", "Reply 1"])
