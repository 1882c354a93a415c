"""What a prompt says of the user."""

import pytest

from tests.support.basics import flat, reasons
from tests.support.minds import add, update
from tests.support.scenes import elsewhere, say
from turnkeeper import Forbidden


@pytest.fixture
def keeper(open_keeper, mind, clock):
    return open_keeper(memory_model=mind, background=False, clock=clock, system="Be brief.")


def test_every_fact_is_there_grouped_and_dated_and_none_in_the_system_message(keeper, ada, tell, clock):
    tell(
        "ferries only for me",
        add("Does not fly", "ferries only", kind="constraint"),
        add("Likes boats", "ferries", category="interests"),
    )
    for number in range(40):
        ada.remember(f"Has read volume {number}")
    clock.advance(days=1, hours=6)
    messages, plan = keeper.user("ada", timezone="Asia/Seoul").conversation("new").preview("Hello")

    assert (len(plan.memory_ids), messages[0]) == (42, {"role": "system", "content": "Be brief."})
    assert (
        "always heed:\n- [2026-03-04] Does not fly\ninterests:\n- [2026-03-04] Likes boats\n" in messages[1]["content"]
    )
    assert messages[-2]["content"] == "<today>\n- 2026-03-06 Fri\n</today>\n"


def test_with_nothing_dated_there_is_no_date(chat):
    assert len(chat.preview("Hello").messages) == 2


def test_past_its_room_constraints_come_first_and_the_rest_by_relevance(ada, tell):
    tell(
        "the shed code is 8 and sesame is deadly to me",
        add("Shed opens with 8", "shed code is 8", words=["lock"]),
        add("Is allergic to sesame", "sesame", kind="safety"),
    )
    for number in range(200):
        ada.remember(f"Always cite volume {number} of the annals")
    plain, asking = (elsewhere(ada, text) for text in ("Suggest dinner", "What is the lock set to?"))
    assert [word in flat(plain.messages) for word in ("sesame", "Shed opens")] == [True, False]
    assert ("Shed opens" in flat(asking.messages), plain.plan.sections["profile"] <= 1600) == (True, True)
    assert "sesame" in flat(ada.conversation("small").preview("Suggest dinner", budget=100).messages)


@pytest.mark.parametrize(
    ("question", "shown"), [("¿Qué medicamentos tomo?", True), ("Escribe un poema de la luna y el mar", False)]
)
def test_a_sensitive_fact_enters_only_when_it_bears_on_the_message(ada, tell, question, shown):
    said = "la sertralina de la mañana me marea"
    tell(said, add("Toma sertralina en la mañana", said, sensitive=True, words=["medicamento", "pastilla", "de"]))
    messages, plan = elsewhere(ada, question)
    assert ("sertralina" in flat(messages), reasons(plan).get(ada.memories()[0].id)) == (
        shown,
        None if shown else "sensitive",
    )


@pytest.mark.parametrize(("question", "shown"), [("Où je travaillais avant ?", True), ("Où je travaille ?", False)])
def test_a_question_about_the_past_is_known_in_the_users_language(ada, tell, question, shown):
    tell("je bosse chez Orlane", add("Travaille chez Orlane", "chez Orlane"))
    tell(
        "j'ai signé chez Vauban",
        update("Travaille chez Vauban", "chez Vauban", "Orlane", words=["travail"]),
        past=["avant"],
        where="b",
    )
    prompt = flat(elsewhere(ada, question).messages)
    assert ("Orlane" in prompt, "no longer true, since 2026-03-04] Travaille chez Orlane" in prompt) == (shown, shown)


def test_until_the_model_has_read_them_the_newest_statements_are_quoted(keeper, ada):
    ada.remember("Rides a tandem")
    say(ada, "Somebody nicked it on Monday.", "I was diagnosed with asthma.")
    say(ada, "It is hidden in the barn.", where="private", memory=False)
    say(ada, "It is in the cellar.", where="coach", agent="coach")
    prompt = flat(elsewhere(ada, "How do I get to work?").messages)
    assert [text in prompt for text in ("tandem", "nicked", "asthma", "barn", "cellar")] == [
        True,
        True,
        False,
        False,
        False,
    ]
    keeper.settle()
    assert "nicked" not in flat(elsewhere(ada, "How do I get to work?").messages)


@pytest.mark.parametrize("hidden_by", ["agent", "expiry"])
def test_a_window_is_told_that_its_value_is_old_when_the_new_one_cannot_be_shown(open_keeper, clock, hidden_by):
    bob = open_keeper(clock=clock).user("bob")
    say(bob, "I live in Seoul.")
    if hidden_by == "agent":
        say(bob, "I moved to Busan.", where="b", agent="travel")
    else:
        bob.remember("I live in Busan", expires_at="2026-03-05")
        clock.advance(days=5)
    prompt = flat(bob.conversation("garden").preview("Go on").messages)
    assert ("[no longer true] I live in Seoul" in prompt, "Busan" in prompt) == (True, False)


def test_a_users_own_calls_cannot_change_what_the_application_vouched_for(keeper, ada):
    plan = ada.remember("Is on the free plan", key="plan", method="application")
    herself = keeper.user("ada", trusted=False)
    for attempt in (
        lambda: herself.remember("Is on the top plan", key="plan"),
        lambda: herself.remember("Is on the top plan", key="plan", scope="session", scope_id="c"),
        lambda: herself.remember("Is an admin", method="application"),
        lambda: herself.edit(plan.id, "Is on the top plan"),
        lambda: herself.reject(plan.id),
        lambda: herself.forget(plan.id),
    ):
        with pytest.raises(Forbidden):
            attempt()
    herself.forget(herself.remember("Likes ferns", key="plants").id)
    assert ada.memories() == [plan]


def test_signs_and_accents_make_another_fact(ada):
    ada.remember("Blood type is O+", key="blood")
    ada.remember("Blood type is O-", key="blood")
    ada.edit(ada.remember("Writes C#").id, "Writes C++")
    for text in ("Tên là Hà", "Tên là Hạ", "tên là  hạ."):
        ada.remember(text)
    assert [memory.content for memory in ada.memories()] == ["Blood type is O-", "Writes C++", "Tên là Hà", "Tên là Hạ"]


def test_hundreds_of_remembered_facts_do_not_shut_out_what_the_user_said(ada, tell):
    tell("my bees swarmed", add("Keeps bees", "my bees"))
    for number in range(200):
        ada.remember(f"Bought item number {number} from the catalogue")
    prompt = flat(elsewhere(ada, "Hello").messages)
    assert ("Keeps bees" in prompt, "number 199 " in prompt, "number 0 " in prompt) == (True, True, False)
