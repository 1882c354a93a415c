"""Secrets and private text stay in their conversation, whoever repeats them."""

import pytest

from tests.support.basics import assistant, calls, facts, flat, result, shown, sql, user
from tests.support.minds import add, answer
from turnkeeper import InvalidInput

QUESTION = "What did you say about my bank?"
ECHOES = [
    ("My PIN is 4821.", "4821"),
    ("My PIN is 4821.", "4-8-2-1"),
    ("My password is sunshine.", "Sunshine"),
    ("My SSN is 536-22-1234.", "536221234"),
    ("My password is hunter2x.", "hunter2x"),
    ("My password is S3cr3t!pass", "http://router/?u=admin&p=S3cr3t!pass&go=1"),
    ("내 비밀번호는 9157이야.", "9157"),
]


@pytest.mark.parametrize(("said", "echo"), ECHOES)
def test_an_echo_of_a_secret_stays_even_after_the_original_is_erased(open_keeper, model, mind, said, echo):
    keeper = open_keeper(memory_model=mind, background=False)
    ada, model.replies = keeper.user("ada"), ["Okay.", f"Your bank is open. I have {echo} for your bank."]
    first = ada.conversation("a").send(said)
    ada.conversation("a").fork("b").send("Say it again.")
    keeper.settle()
    assert "bank is open" in shown(ada.conversation("new"), QUESTION)
    assert echo not in shown(ada.conversation("new"), QUESTION) + flat(mind.prompts)
    ada.erase_message(first.plan.current_ids[0])
    keeper.rebuild()
    ada.conversation("b").append(f"So {echo} is what my bank has.")
    assert echo not in shown(ada.conversation("new"), QUESTION)


def test_a_plain_secret_takes_its_word_from_no_other_conversation(ada):
    ada.conversation("a").send("My password is sunshine.")
    ada.conversation("b").send("The tomatoes need more sunshine.")
    assert [hit.text for hit in ada.recall("sunshine")] == ["The tomatoes need more sunshine."]


def test_a_secrets_hash_goes_with_its_last_message(database, ada, chat):
    said = chat.append([user("My password is hunter2x."), assistant("Okay, hunter2x.")])
    for message, left in zip(said, (1, 0), strict=True):
        ada.erase_message(message.id)
        assert len(sql(database, "SELECT 1 FROM tk_secrets")) == left


def test_a_secret_in_a_tools_output_is_known_when_the_assistant_repeats_it(ada, chat):
    echo = assistant("The database is up. The value is s3cr3tZ9 for the database.")
    chat.append([user("Fetch it"), calls("call_1"), result('{"db_password":"s3cr3tZ9"}'), echo])
    assert [hit.text for hit in ada.recall("database value")] == ["The database is up."]


def test_a_code_that_only_the_memory_model_calls_sensitive_is_a_secret_too(open_keeper, mind):
    keeper = open_keeper(memory_model=mind, background=False)
    ada, said = keeper.user("ada"), "The thing for the bank is Xk29fj41q. Taking 1000mg of B12 now."
    mind.replies = [
        answer(
            add("The thing for the bank is Xk29fj41q", "The thing for the bank is Xk29fj41q", sensitive=True),
            add("Takes 1000mg of B12", "Taking 1000mg of B12 now", sensitive=True),
        )
    ]
    ada.conversation("a").send(said)
    keeper.settle()
    assert facts(ada) == ["Takes 1000mg of B12"]
    assert "Xk29" not in shown(ada.conversation("new"), "What is the thing for the bank?")


def test_replies_after_a_turn_without_memory_stay_until_it_is_rewound(ada, chat, model):
    model.replies = [
        "Hello.",
        "Okay.",
        "Your alias is Zorblax.",
        "Your alias is Zorblax, as I said.",
        "Bees like clover.",
    ]
    start = chat.send("Hi")
    ada.conversation(chat.id, memory=False).send("My nickname is Zorblax.")
    chat.send("What is my alias?")
    chat.fork("fork").send("Once more?")
    assert "Zorblax" not in shown(ada.conversation("new"), "What did you say my alias is?")
    assert ada.recall("alias")[0].text == "What is my alias?"
    chat.rewind(start.id)
    chat.send("And bees?")
    assert ada.recall("clover")[0].text == "Bees like clover."


def test_a_conversations_own_memory_does_not_leave_it_by_an_echo(ada, chat, model):
    ada.remember("The user's table is Zorblax.", scope="session", scope_id=chat.id)
    model.replies = ["Your table is Zorblax."]
    chat.send("Which table is mine?")
    assert "Zorblax" not in shown(ada.conversation("new"), "What did you say about my table?")


def test_a_proposal_stays_with_the_agent_whose_message_it_cites(ada):
    doctor, shop = ada.conversation("x", agent="doctor"), ada.conversation("y", agent="shop")
    (said,), (other,) = doctor.append("I keep Zorblax bees."), shop.append("Hello")
    assert ada.propose("The user keeps Zorblax bees", source_ids=[said.id], confidence=0.99).scope_id == "doctor"
    assert "Zorblax" not in shown(shop, "bees?") + shown(ada.conversation("z"), "bees?")
    with pytest.raises(InvalidInput, match="one agent"):
        ada.propose("The user keeps Zorblax bees", source_ids=[said.id, other.id], confidence=0.99)


def test_a_correction_does_not_carry_the_rest_of_an_agents_fact_out_of_it(ada):
    ada.conversation("x", agent="doctor").send("My appointment with Zorblax is on Tuesday.")
    ada.conversation("plain").send("Actually my appointment is on Friday, not Tuesday.")
    assert "Zorblax" not in shown(ada.conversation("y", agent="shop"), "When is my appointment?")
    assert "Friday" in shown(ada.conversation("z", agent="doctor"), "When is my appointment?")


@pytest.mark.parametrize("source", [{"memory": False}, {"agent": "doctor"}])
def test_what_was_handed_to_one_conversation_does_not_leave_it_by_an_echo(ada, chat, model, source):
    ada.conversation("source", **source).handoff(chat, uncertainties=["The therapist is Zorblax"])
    model.replies = ["Hello.", "Your therapist is Zorblax."]
    chat.edit(chat.send("Hi").plan.current_ids[0], "Who is my therapist?")
    assert "Zorblax" not in shown(ada.conversation("new"), "What did you say about my therapist?")


def test_a_password_is_known_as_the_answer_to_a_message_that_was_sent_with_it(ada, chat):
    chat.send("Hello")
    chat.send([user("Here comes my wifi password:"), user("Zebra7Quartz")])
    assert "Zebra7Quartz" not in flat([hit.text for hit in ada.recall("Zebra7Quartz wifi")])
