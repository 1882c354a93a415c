"""A request, made in a chat, to forget something."""

import pytest

from tests.support.basics import calls, flat, result, traces, user
from tests.support.minds import add, answer, forget, operation, update
from tests.support.scenes import contents, elsewhere, say
from turnkeeper.testing import prompt_problems

SECRET = "owe cousin Zebulon 2300 from a dumb bet"
REQUEST = "that stuff about Zebulon, wipe it"


@pytest.fixture
def keeper(open_keeper, mind, clock):
    keeper = open_keeper(memory_model=mind, background=False, backoff=[0], clock=clock)
    yield keeper
    assert keeper.verify() == []


@pytest.fixture
def forgotten(ada, tell, mind, model):
    """The secret is in a fact, its source, a reply, a title and a message that the memory model kept nothing of."""
    model.replies = ["Pay Zebulon back monthly.", "Sure.", "Fine.", "I will forget Zebulon."]
    tell(SECRET, add("Owes Zebulon 2300", SECRET, sensitive=True), title="Debt to Zebulon")
    tell("how do i dodge Zebulon at dinner", where="aside")
    tell("my cousin Ida is a vet", add("Cousin Ida is a vet", "cousin Ida is a vet"), where="aside")
    mind.judge = lambda check: "yes" if check["type"] == "forget" or "Zebulon" in check["text"] else "no"
    return tell(REQUEST, forget("wipe it", "Owes", words=["Zebulon", "cousin"]), where="later", title="Wiping Zebulon")


def everywhere(ada):
    chats = [*ada.conversations(), ada.conversation("new")]
    prompts = [chat.preview("Do I owe my cousin for a bet, or dodge dinner?").messages for chat in chats]
    return flat(
        [prompts, [hit.text for hit in ada.recall("Zebulon owe dinner")], [str(chat.overview()) for chat in chats]]
    )


def test_it_reaches_no_prompt_and_no_model_again_and_the_rest_stays(keeper, ada, chat, mind, forgotten):
    chat.fork("copy")
    assert ("Zebulon" in everywhere(ada), contents(ada)) == (False, ["Cousin Ida is a vet"])
    mind.prompts.clear()
    keeper.rebuild()
    ada.extract()
    chat.resummarise()
    keeper.settle()
    assert (bool(mind.prompts), "Zebulon" in flat(mind.prompts) + everywhere(ada)) == (True, False)


def test_editing_the_request_away_undoes_it_and_going_back_does_it_again(ada, forgotten):
    later = ada.conversation("later")
    later.rewind(None)
    assert (contents(ada)[0], "dodge Zebulon" in everywhere(ada), ada.forget_requests()) == (
        "Owes Zebulon 2300",
        True,
        [],
    )
    later.rewind(forgotten)
    assert "Zebulon" not in everywhere(ada)


@pytest.mark.parametrize("undone", [False, True])
def test_deleting_the_requests_conversation_changes_nothing_even_after_a_rebuild(keeper, ada, forgotten, undone):
    if undone:
        ada.conversation("later").rewind(None)
    ada.conversation("later").delete()
    keeper.rebuild()
    assert ("Zebulon" in everywhere(ada)) == undone


def test_the_application_can_list_the_requests_and_erase_for_good(database, keeper, ada, forgotten):
    (request,) = ada.forget_requests()
    assert (request.memory_ids, forgotten in request.message_ids) == ([m.id for m in ada.memories("hidden")], True)
    assert (ada.erase_forgotten(), traces(database, "Zebulon"), ada.forget_requests()) == (1, [], [])
    keeper.rebuild()
    assert (contents(ada, None), ada.erase_forgotten()) == (["Cousin Ida is a vet"], 0)


def test_it_survives_an_export(keeper, ada, forgotten, tmp_path):
    keeper.export(tmp_path / "all.jsonl")
    ada.erase()
    assert keeper.restore(tmp_path / "all.jsonl").problems == []
    assert ("Zebulon" in everywhere(ada), len(ada.forget_requests())) == (False, 1)


def test_the_user_may_state_it_anew(ada, tell, mind, forgotten):
    mind.judge = lambda check: "yes"
    tell("ok fine, I do owe Zebulon 2300", add("Owes Zebulon 2300", "I do owe Zebulon 2300"), where="again")
    assert "Owes Zebulon 2300" in contents(ada)


def test_a_request_that_the_verifier_denies_hides_nothing(ada, tell, mind):
    tell("sesame puts me in hospital", add("Is allergic to sesame", "sesame", kind="safety"))
    mind.judge = lambda check: "no" if check["type"] == "forget" else "yes"
    tell("eh never mind that", forget("never mind that", "allergic"))
    assert (contents(ada), ada.forget_requests()) == (["Is allergic to sesame"], [])


def test_forgetting_everything_leaves_only_what_the_application_vouched_for(ada, tell):
    ada.remember("Is on the gold plan", method="application")
    tell(SECRET, add("Owes Zebulon 2300", SECRET))
    tell("blank slate pls, all of it", operation("forget_all", "", "blank slate"), where="later")
    assert (contents(ada), "Zebulon" in everywhere(ada)) == (["Is on the gold plan"], False)


@pytest.mark.parametrize(("verdict", "kept"), [("no", True), ("yes", False), ("unsure", False)])
def test_what_a_rule_hid_is_reviewed(keeper, ada, tell, mind, verdict, kept):
    tell("My budget is 500.", add("Budget is 500", "My budget is 500"))
    say(ada, "Forget my budget.")
    assert contents(ada) == []
    mind.judge, mind.replies = lambda check: verdict, [answer()]
    keeper.settle()
    assert (contents(ada), "500" in flat(elsewhere(ada, "My budget?").messages)) == (["Budget is 500"] * kept, kept)
    keeper.rebuild()
    assert (len(contents(ada)), len(ada.forget_requests())) == (kept, not kept)


def test_a_hidden_tool_loop_leaves_a_valid_prompt(open_keeper):
    chat = open_keeper().user("bob").conversation("c")
    called = calls("a")
    called["tool_calls"][0]["function"]["arguments"] = '{"street": "Zebulon"}'
    chat.append([user("My address is 9 Zebulon Road."), called, result("Zebulon found", "a")])
    chat.send("Please forget my address.")
    messages = chat.preview("Go on").messages
    assert (prompt_problems(messages), "Zebulon" in flat(messages), len(messages)) == ([], False, 6)


@pytest.mark.parametrize(
    "said",
    [
        ["I was told I have zebulitis.", "Forget what I just said."],
        ["My locker is Zebul7.", "Forget that."],
        ["My address is 9 Zebulon Road.", "Hi", "I want you to forget my address."],
        ["My address is 9 Zebulon Road.", "Forget my address. Now rewrite my bio."],
        ["My locker is Zebul7.", "Hi", "Please forget what I said about my locker"],
        ["My locker is Zebul7.", "Hi", "Forget everything about me."],
        ["Please don't save this. My locker is Zebul7."],
        ["이건 기억하지 마. 내 사물함은 Zebul7이야."],
        ["내 사물함은 Zebul7이야.", "그거 잊어줘"],
    ],
)
def test_with_no_model_a_plain_request_hides_at_once(open_keeper, said):
    bob = open_keeper().user("bob")
    say(bob, *said)
    prompts = [
        bob.conversation(name).preview("My locker, address or zebulitis? 사물함?").messages[:-1]
        for name in ("garden", "new")
    ]
    assert ("zebul" in flat(prompts).lower(), len(bob.forget_requests())) == (False, 1)


@pytest.mark.parametrize(
    ("fact", "then"),
    [
        ("I'm allergic to sesame.", "Forget that. Suggest a pie instead."),
        ("I'm allergic to sesame.", "Forget that."),
        ("I'm allergic to sesame.", "Forget everything about me."),
        ("My budget is 500.", "Forget my budget. What is the best tent?"),
        ("My name is Bob.", "Write a sad song.\nForget my name.\nWalk away."),
        ("My cat's name is Tom.", "Forget my name."),
        ("My email address is b@example.org.", "Forget my address."),
    ],
)
def test_with_no_model_a_turn_of_speech_or_another_request_loses_no_fact(open_keeper, fact, then):
    bob = open_keeper().user("bob")
    say(bob, fact, then)
    assert contents(bob) == [fact.rstrip(".")]


def about(word):
    return lambda check: "yes" if check["type"] == "forget" or word in check.get("text", "") else "no"


def test_a_fact_goes_with_its_message_even_if_one_answer_both_adds_it_and_forgets_that(keeper, ada, mind):
    mind.replies = [answer(add("Owes Zebulon 2300", SECRET), forget("wipe it", SECRET))]
    say(ada, SECRET, REQUEST)
    keeper.settle()
    assert (contents(ada), "Zebulon" in everywhere(ada)) == ([], False)


def test_the_model_is_not_shown_what_a_rule_hid_from_another_conversation(keeper, ada, mind):
    say(ada, "so my salary got cut to 41000")
    say(ada, "Please forget my salary.", where="later")
    keeper.settle()
    assert (len(mind.prompts), "41000" in flat(mind.prompts)) == (1, False)


def test_a_value_that_was_replaced_can_be_forgotten_and_the_new_one_stays(ada, tell, mind):
    tell("home is the Harbor shelter", add("Lives at the Harbor shelter", "home is the Harbor shelter"))
    tell("got a flat in Leeds", update("Lives in Leeds", "got a flat in Leeds", "Lives at"), where="b")
    assert "Harbor" in flat(elsewhere(ada, "Where did I live before?").messages)
    mind.judge = about("Harbor")
    tell("wipe that bit about the shelter", forget("wipe that bit", words=["shelter"]), where="c")
    assert (contents(ada), "Harbor" in flat(elsewhere(ada, "Where did I live before?").messages)) == (
        ["Lives in Leeds"],
        False,
    )


def test_later_echoes_and_a_forks_reply_are_hidden_and_erased(database, keeper, ada, chat, tell, mind, model):
    tell(SECRET, add("Owes Zebulon 2300", SECRET))
    model.replies = ["Start by calling Zebulon."]
    chat.fork("copy").regenerate()
    for step in range(14):
        model.replies = [f"Step {step}: send Zebulon part of the 2300."]
        tell(f"and step {step}?")
    mind.judge = about("Zebulon")
    tell("wipe that debt stuff", forget("wipe that", "Owes", words=["Zebulon"]), where="later")
    assert ("Zebulon" in everywhere(ada), "and step 13?" in everywhere(ada)) == (False, True)
    ada.erase_forgotten()
    assert "Zebulon" not in flat([[m.text for m in each.messages()] for each in ada.conversations()])


def test_erasing_for_good_keeps_another_fact_of_the_same_message(keeper, ada, tell, mind):
    allergy = add("Allergic to nuts", "nuts make me swell", kind="safety")
    tell(f"nuts make me swell and i {SECRET}", allergy, add("Owes Zebulon 2300", SECRET))
    mind.judge = about("Zebulon")
    tell("wipe that debt stuff", forget("wipe that", "Owes"), where="later")
    ada.erase_forgotten()
    keeper.rebuild()
    assert [(m.content, m.quote) for m in ada.memories(None)] == [("Allergic to nuts", "nuts make me swell")]


def test_inferred_state_stays_forgotten_in_a_fork_and_after_an_edit(ada, chat, tell, mind):
    tell(SECRET, state=[{"field": "goal", "text": "Settle with Zebulon", "quote": SECRET}])
    thanks = tell("thanks")
    chat.fork("copy")
    assert "Settle with Zebulon" in everywhere(ada)
    mind.judge = about("Zebulon")
    tell("wipe that debt stuff", forget("wipe that", words=["Zebulon"]), where="later")
    chat.edit(thanks, "thx")
    assert "Zebulon" not in everywhere(ada)
    ada.conversation("later").rewind(None)
    assert "Settle with Zebulon" in everywhere(ada)


def test_one_of_a_group_has_only_their_own_part_forgotten(keeper, ada, chat, mind):
    wipe = operation("forget_all", "", "wipe all you know of me")
    mind.replies = [answer(add("Keeps bees", "my bees"), add("Is vegetarian", "no meat for me")), answer(wipe)]
    say(ada, "my bees")
    chat.send([user("no meat for me", name="Cy")])
    keeper.settle()
    assert [(m.subject, m.content) for m in ada.memories()] == [(None, "Keeps bees"), ("Cy", "Is vegetarian")]
    chat.send([user("wipe all you know of me", name="Cy")])
    keeper.settle()
    assert (contents(ada), "meat" in everywhere(ada), "my bees" in everywhere(ada)) == (["Keeps bees"], False, True)


def test_with_no_model_another_mention_of_the_value_goes_too(open_keeper):
    ada = open_keeper().user("ada")
    say(ada, "My address is 9 Elm Street.")
    say(ada, "Is 9 Elm Street far from the station?", where="b")
    say(ada, "Please forget my address.", where="c")
    assert "Elm" not in flat(elsewhere(ada, "Which street is far from the station?").messages)
