"""Credentials, card numbers and the like: what is detected, and where each may go."""

import json
import time

import pytest

from tests.support.basics import assistant, calls, exchanges, flat, reasons, result, texts, traces, user
from tests.support.minds import Mind
from turnkeeper import InvalidInput, Keeper, SensitiveData
from turnkeeper.privacy.screens import screens
from turnkeeper.testing import ScriptedModel, tool_call

CARD = "4111 1111 1111 1111"
DEFAULTS = screens(None, None).memory


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (f"Pay with {CARD} 12/28", CARD),
        ("제 카드는 4111-1111-1111-1111이에요", "4111-1111-1111-1111"),
        ("378282246310005", "378282246310005"),
        ("Send it to DE89 3704 0044 0532 0130 00 by Friday", "DE89 3704 0044 0532 0130 00"),
        ("It is 536-90-4399.", "536-90-4399"),
        ("my ssn is 536904399", "536904399"),
        ("주민번호는 900101-1234567입니다", "900101-1234567"),
        ("My password is hunter2, keep it safe", "hunter2"),
        ("The wifi password is sunshine.", "sunshine"),
        ("my password for the bank is 'blue horse staple'", "blue horse staple"),
        ("I changed my password to Tr0ub4dor&3", "Tr0ub4dor&3"),
        ("Use Zx9!kq as my password", "Zx9!kq"),
        ("My PIN is 4821", "4821"),
        ("My password isn't working, it's Summer2024!", "Summer2024"),
        ("I forgot my pasword. I think it was Summer2024!", "Summer2024"),
        ("my password is correct horse battery staple", "correct horse battery staple"),
        ("my login is ada@x.com / Summer2024!", "Summer2024"),
        ("user: ada pass: Summer2024!", "Summer2024"),
        ("qwer1234가 제 비밀번호예요", "qwer1234"),
        ("아이디 ada 비번은 사랑해1234", "사랑해1234"),
        ("My social is 536 90 4399", "536 90 4399"),
        ("비밀번호는 abc123!이야", "abc123!"),
        ("DB_PASSWORD=s3cr3tpw", "s3cr3tpw"),
        ('{"api_key": "abcdef"}', "abcdef"),
        ("postgresql://ada:swordfish@db/app", "swordfish"),
        (f"try sk-{'a1' * 12}", f"sk-{'a1' * 12}"),
        ("-----BEGIN PRIVATE KEY-----\nMIIabc\n-----END PRIVATE KEY-----", "MIIabc"),
    ],
)
def test_what_is_never_remembered_is_detected(text, value):
    assert any(value in text[found.start : found.end] for found in DEFAULTS.find(text))


@pytest.mark.parametrize(
    "text",
    [
        "I forgot my password again.",
        "My password is too short, it says.",
        "The password is wrong.",
        "The password is hard to remember.",
        "Send the password reset to ada99@example.org",
        "My phone's IMEI is 490154203237518",
        "How do I reset a password in 2025?",
        "password = os.environ['PASSWORD']",
        "A rolling pin is useful.",
        "비밀번호를 잊어버렸어요",
        "Order 1234567890123 shipped at 1735689600004.",
        "Call 555-123-4567 on 2025-01-02.",
        "Pi is 3.141592653589793",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert DEFAULTS.find(text) == []


@pytest.mark.parametrize(
    "piece", ["1", "1 ", "password ", "a", "-----BEGIN PRIVATE KEY-----", "sk-", "://a:", "AB12 ", "a@"]
)
def test_detection_takes_time_in_proportion_to_the_text(piece):
    """A quadratic pattern would take hours here, so the bound is loose."""
    began = time.process_time()
    screens({"email": "mask", "phone": "mask"}, None).memory.text("pin 123 " + piece * (100_000 // len(piece)))
    assert time.process_time() - began < 20


def test_a_secret_stays_in_the_conversation_where_it_was_typed(open_keeper):
    extractor, embedded = Mind(), []
    keeper = open_keeper(memory_model=extractor, embedder=lambda given: embedded.extend(given) or [[1.0]] * len(given))
    ada, model = keeper.user("ada"), ScriptedModel("Xk42plum is a strong choice.")
    chat = ada.conversation("bank")
    with chat.turn(f"I live in Busan. Remember that my card is {CARD}. My password is Xk42plum.") as turn:
        turn.commit(model(turn.messages))
    chat.append([calls("call_1"), result(json.dumps({"card": CARD, "status": "paid"}))])
    keeper.settle()

    assert CARD in flat(chat.preview("What is my card?").messages)
    elsewhere = [
        ada.conversation("new").preview("What are my card and password, and is it a strong choice in Busan?").messages,
        [hit.text for query in ("card password Busan strong", "Xk42plum") for hit in ada.recall(query)],
        [(memory.content, memory.quote) for memory in ada.memories(None)],
        chat.summary().text,
        [extractor.prompts, extractor.verifications],
        [text for text in embedded if text != "Xk42plum"],
    ]
    assert [(CARD in flat(each), "Xk42plum" in flat(each)) for each in elsewhere] == [(False, False)] * 6
    assert ("Busan" in flat(elsewhere[0]), "paid" in elsewhere[3], ada.recall("Xk42plum")) == (True, True, [])


@pytest.mark.parametrize(
    ("before", "typed"),
    [
        ([assistant("What is your PIN?")], "4821"),
        ([user("My password is Xk42plum"), assistant("Got it.")], "sorry, it's Xk43plum"),
    ],
)
def test_a_secret_is_known_by_what_was_said_before_it(ada, chat, before, typed):
    chat.append(before)
    chat.send(typed)
    assert (ada.recall(typed.split()[-1]), ada.memories(None)) == ([], [])


@pytest.mark.parametrize(
    ("said", "asked"),
    [
        ("I need to cancel because I have HIV.", "I need help"),
        ("I was diagnosed in Lisbon, on a long wet week.", "Plan a long weekend in Porto by train"),
        ("환불 요청하고 싶어요", "여행 가고 싶어요"),
        ("결제일을 바꾸는 방법 알려주세요.", "김치찌개 만드는 방법 알려주세요"),
    ],
)
def test_a_passing_likeness_brings_up_nothing(ada, chat, said, asked):
    ada.conversation("old").append([user(said)])
    assert chat.preview(asked).plan.recalled_ids == []


def test_a_secret_cannot_be_remembered_or_proposed(ada, chat, database):
    for content, key in ((f"My card is {CARD}", None), ("hunter2", "wifi_password")):
        with pytest.raises(SensitiveData):
            ada.remember(content, key=key)
    (said,) = chat.append([user("I pay by card.")])
    refused = ada.propose(f"The user's card is {CARD}", source_ids=[said.id], confidence=1)
    assert (refused.status, refused.reason, traces(database, CARD, "hunter2")) == ("rejected", "sensitive", [])


def test_a_class_can_be_masked_before_it_is_stored_at_all(open_keeper, database):
    model = ScriptedModel(f"I see {CARD} there. Done.", tool_call("pay", {"card": 4111111111111111}), pace=0.04)
    chat = open_keeper(model=model, privacy={"card": "mask"}).user("ada").conversation("c")
    assert "".join(chat.stream(f"Use {CARD} please")) == "I see [card] there. Done."
    reply = chat.send(f"Yes, {CARD}", idempotency_key="k")
    chat.update_state(card=CARD)
    chat.record("payment", card=4111111111111111)
    assert json.loads(reply.tool_calls[0]["function"]["arguments"]) == {"card": "[card]"}
    assert chat.send(f"Yes, {CARD}", idempotency_key="k").replayed
    assert (texts(chat)[0], "4111" in flat(model.prompts), traces(database, "4111")) == ("Use [card] please", False, [])


def test_each_destination_has_its_own_rule(open_keeper, model):
    rules = {"email": {"model": "mask"}, "phone": {"log": "drop"}, "badge": {"memory": "mask"}}
    ada = open_keeper(privacy=rules, detectors={"badge": r"B-\d{4}"}).user("ada")
    chat = ada.conversation("c")
    chat.send("Write to ada@example.org. Call +1 212 555 0147 tonight. The badge reads B-1234.")
    ada.remember("My address is ada@example.org")
    assert texts(chat)[0] == "Write to ada@example.org. The badge reads B-1234."
    assert model.prompts[0][-1]["content"] == "Write to [email]. The badge reads B-1234."
    assert ada.recall("badge")[0].text == "Write to ada@example.org. The badge reads [badge]."
    assert "example.org" not in flat(ada.conversation("new").preview("Which address do I write to?").messages)


@pytest.mark.parametrize(
    "options",
    [
        {"privacy": {"cards": "mask"}},
        {"privacy": {"card": "hide"}},
        {"privacy": {"card": {"disk": "mask"}}},
        {"detectors": {"x": "("}},
    ],
)
def test_a_mistyped_rule_is_refused(options):
    with pytest.raises(InvalidInput):
        Keeper(":memory:", **options)


def test_a_health_fact_enters_only_a_prompt_that_it_bears_on_but_an_allergy_enters_all(ada, chat):
    ada.conversation("old").append([*exchanges(3), assistant("Noted.")])
    private, allergy = ada.remember("I take medication for depression"), ada.remember("I am allergic to latex")
    plan = chat.preview("Plan a trip to Jeju").plan
    assert (plan.memory_ids, reasons(plan)[private.id]) == ([allergy.id], "sensitive")
    assert private.id in chat.preview("Can I drink wine with my medication?").plan.memory_ids
