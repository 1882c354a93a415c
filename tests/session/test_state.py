"""Session state: events, turns and branches."""

import asyncio

import pytest

from tests.support.basics import count_of, flat, together, user
from tests.support.minds import Mind, answer
from turnkeeper import InvalidInput, LimitExceeded, State, TurnNotCommitted


def step(chat, text, **fields):
    with chat.turn(text) as turn:
        turn.update_state(**fields)
        return turn.commit("Done.")


def test_state_is_merged_logged_and_shown_beside_the_current_message(open_keeper, chat):
    assert chat.state == State()
    chat.update_state(goal="Book a table", tasks=["ask the time"], values={"guests": 2, "note": "</state> hi"})
    chat.update_state(step=2, cart=[{"sku": "A1"}], guests=None)

    expected = State("Book a table", 2, ["ask the time"], values={"note": "</state> hi", "cart": [{"sku": "A1"}]})
    assert open_keeper().user("ada").conversation("garden").state == expected
    messages, plan = chat.preview("Go on")
    assert ("[goal] Book a table" in messages[-2]["content"], flat(messages).count("</state>")) == (True, 1)
    assert (count_of(chat, "state"), plan.sections["state"] > 0) == (2, True)


def test_a_change_in_a_turn_commits_with_it_exactly_once(chat):
    def add_to_cart(commit):
        with chat.turn("Add tea", idempotency_key="k") as turn:
            turn.update_state(cart=[*turn.state.values.get("cart", []), "tea"])
            assert chat.state.values.get("cart") == (["tea"] if turn.reply else None)
            return commit and turn.commit("Added")

    with pytest.raises(TurnNotCommitted):
        add_to_cart(False)
    assert chat.state == State()
    assert sorted(reply.replayed for reply in together(add_to_cart, [True] * 3)) == [False, True, True]
    assert (chat.state.values, count_of(chat, "state")) == ({"cart": ["tea"]}, 1)


def test_state_follows_edits_rewinds_and_forks(keeper, chat):
    first, second = step(chat, "one", step=1, a=1), step(chat, "two", step=2, b=2)
    fork = chat.fork(at=first.id)
    chat.update_state(c=3)
    chat.edit(second.plan.current_ids[0], "deux")
    assert chat.state == fork.state == State(step=1, values={"a": 1})

    chat.rewind(second.id)
    keeper.rebuild()
    assert (chat.state, fork.state.step) == (State(step=2, values={"a": 1, "b": 2, "c": 3}), 1)
    chat.rewind(None)
    assert chat.state == State()


def test_a_regeneration_undoes_the_replys_change_and_keeps_the_applications(chat, model):
    step(chat, "one", step="paid")
    chat.update_state(cart=["tea"])
    chat.regenerate()
    assert (chat.state, "paid" in flat(model.prompts[-1])) == (State(values={"cart": ["tea"]}), False)


def test_the_application_can_change_state_while_a_turn_runs(chat):
    with chat.turn("one") as turn:
        turn.update_state(step=1)
        chat.update_state(goal="Fly")
        turn.commit("Done.")
    assert chat.state == asyncio.run(chat.astate()) == State("Fly", 1)


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"goal": 3}, InvalidInput),
        ({"tasks": "one"}, InvalidInput),
        ({"values": [1]}, InvalidInput),
        ({"cart": object()}, InvalidInput),
        ({"cart": "x" * 70_000}, LimitExceeded),
    ],
)
def test_a_bad_change_is_refused_and_stores_nothing(chat, fields, error):
    with pytest.raises(error):
        chat.update_state(**fields)
    with chat.turn("hi") as turn:
        with pytest.raises(error):
            turn.update_state(**fields)
        turn.commit("Hello")
    assert (chat.state, count_of(chat, "state")) == (State(), 0)


def test_a_large_value_is_cut_and_does_not_push_out_the_small_ones(chat):
    chat.update_state(goal="Sort the cart", cart=["item"] * 5000, zone="B")
    messages, plan = chat.preview("Go on", budget=1000)
    assert all(text in flat(messages) for text in ("Sort the cart", "[zone] B", "shortened"))
    assert plan.tokens <= 1000


def test_the_memory_model_keeps_state_only_with_evidence_and_never_over_the_applications(open_keeper):
    def says(*changes):
        extractor.replies = [answer(state=[{"field": f, "text": c, "quote": q, "done": d} for f, c, q, d in changes])]

    extractor = Mind()
    extractor.judge = lambda check: "no" if "painter" in check.get("text", "") else "yes"
    keeper = open_keeper(memory_model=extractor, background=False)
    chat = keeper.user("ada").conversation("c")
    chat.update_state(step="own step")
    want, task = "I want to repaint the hall.", "I need to buy primer."
    says(
        ("goal", "The user wants to repaint the hall", want, False),
        ("tasks", "The user needs to buy primer", task, False),
        ("next_action", "The user paid the painter", want, False),
        ("step", "The user wants to repaint the hall", want, False),
    )
    (said,) = chat.append([user(f"{want} {task}")])
    keeper.settle()
    assert chat.state == State("The user wants to repaint the hall", "own step", ["The user needs to buy primer"])

    says(("tasks", "The user needs to buy primer", "Got the primer.", True))
    chat.append([user("Got the primer.")])
    keeper.settle()
    assert (chat.state.tasks, "own step" in flat(extractor.prompts)) == ([], False)
    chat.edit(said.id, "Hello")
    assert chat.state == State(step="own step")
