"""Extraction by rule: what is remembered, corrected and forgotten with no model."""

import re
from pathlib import Path

import pytest

from benchmarks.workload import lines
from tests.support import scenes
from tests.support.basics import ROOT, assistant, exchanges, flat, reasons, sql, user
from tests.support.scenes import elsewhere
from turnkeeper.memory.rules import statements
from turnkeeper.text import patterns

pytestmark = pytest.mark.sqlite_only


@pytest.mark.parametrize(
    ("said", "remembered"),
    [
        ("Hi! I live in Lisbon, what's the weather like?", ["I live in Lisbon"]),
        ("I write the weekly report every Friday morning", ["I write the weekly report every Friday morning"]),
        ("I teach a class on system prompts.", ["I teach a class on system prompts"]),
        ("I'm allergic to kiwi and I love jazz.", ["I'm allergic to kiwi", "I love jazz"]),
        ("From now on, answer in Korean.", ["From now on, answer in Korean"]),
        ("Please remember that the boiler key hangs in the shed.", ["the boiler key hangs in the shed"]),
        ("저는 고수를 못 먹어요", ["저는 고수를 못 먹어요"]),
        ("I'm tired today.", []),
        ("Translate this letter: 'I am a retired pilot in Porto.'", []),
        ("If I live in Lisbon, do I need a car?", []),
        ("Pretend with me. I am a doctor.", []),
        ("I love that idea!", []),
        ("I like the second one", []),
        ("Remember that time we talked about Rome", []),
        ("Fix the grammar\nMy name is John. I live in Texas.", []),
        ("저는 파리에 살아요. 이거 영어로 번역해줘.", []),
        ("부산에 살고 싶어요", []),
        ("im a nurse, nights mostly", ["im a nurse"]),
        ("I'm vegan, except on holiday", []),
        ("im allergic to mondays lol", []),
        ("나 월요일 알레르기 있어 ㅋㅋ", []),
        ("In my story, I live in Narnia.", []),
        ("How do you say this in Dutch? I live in Ghent.", []),
        ("I am a beekeeper. I live in Lyon.\n\nIs that a scam?", []),
        ("<context>My name is Lucan.</context> Is he a good fit?", []),
        ("I'm vegetarian this week.", []),
        ("I'm living in Osaka for two weeks.", []),
    ],
)
def test_only_what_is_said_outright_is_remembered(ada, said, remembered):
    scenes.say(ada, said)
    assert scenes.contents(ada, None) == remembered


def test_nothing_is_taken_from_the_assistant_a_tool_or_a_private_conversation(ada, chat, model):
    model.replies = ["I love fencing. You could take up fencing."]
    scenes.say(ada, "Any ideas?", "Hm, what's for dinner?")
    scenes.say(ada, "I live in Lisbon.", where="play", memory="read")
    assert ada.memories(None) == []


def test_a_rename_retires_the_name_and_its_echo(ada, model):
    model.replies = ["Juniper is a lovely name!"]
    scenes.say(ada, "My fern is called Juniper.", "Its name is Clover now, so stop saying Juniper.")
    prompt = flat(elsewhere(ada, "What is my fern called? Is it a lovely name?").messages)

    assert scenes.contents(ada) == ["My fern is called Clover"]
    assert [text in prompt for text in ("called Clover", "called Juniper", "Juniper is a lovely")] == [
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(
    ("then", "numbers"),
    [("It's 1043 now.", [1043]), ("It's 1043, not 1042.", [1043]), ("My order number is 2077.", [1042, 2077])],
)
def test_one_of_a_list_is_replaced_by_a_correction_and_not_by_another(ada, then, numbers):
    scenes.say(ada, "My order number is 1042.", then)
    assert scenes.contents(ada) == [f"My order number is {number}" for number in numbers]


def test_a_chain_of_corrections_keeps_its_history(ada):
    scenes.say(ada, "My locker is 12", "it is 40 now", "moved again, it's 7")
    (current,) = ada.memories()
    assert [version.content for version in ada.versions(current.id)] == [f"My locker is {n}" for n in (12, 40, 7)]
    assert [source.text for source in ada.sources(current.id)] == ["moved again, it's 7"]
    assert not any(old in flat(elsewhere(ada, "Which locker is mine?").messages) for old in ("is 12", "is 40"))


@pytest.mark.parametrize(
    ("old", "new", "question", "gone", "kept"),
    [
        ("I live in Seoul.", "I moved to Busan last month.", "Where do I live?", "Seoul", "Busan"),
        ("I love horror films.", "I don't love horror films any more.", "Films?", "I love", "any more"),
        ("My main language is C#.", "Correction: my main language is C++.", "My language?", "C#", "C++"),
        ("The demo is on Tuesday.", "The demo is on Thursday, not Tuesday.", "When is the demo?", "on Tues", "Thurs"),
        ("회의는 화요일이야", "회의는 화요일이 아니라 목요일이야", "회의 언제야?", "화요일이야", "목요일"),
        ("나는 서울에 살아", "부산으로 이사했어", "나 어디 살아?", "서울", "부산"),
    ],
)
def test_a_correction_reaches_other_conversations_by_the_next_turn(ada, old, new, question, gone, kept):
    scenes.say(ada, old, where="first")
    scenes.say(ada, new, where="second")
    prompt = flat(elsewhere(ada, question).messages)
    assert (gone in prompt, kept in prompt) == (False, True)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("I'm allergic to kiwi", "I'm allergic to latex now too"),
        ("I live in Seoul", "My sister moved to Busan"),
        ("My locker is 12", "It's 30 degrees now"),
        ("I speak French", "I speak Spanish now"),
        ("My locker is 12", "Maybe my locker is 40 now"),
        ("My locker is 12", "Is my locker 40 now?"),
        ("I prefer tea in the morning", "I prefer coffee at work"),
        ("I'm allergic to peanuts", "Use almonds, not peanuts."),
        ("I'm allergic to peanuts", "The cafe doesn't serve peanuts anymore."),
        ("I'm allergic to peanuts", "I don't sell peanuts any more."),
        ("I'm allergic to peanuts", "Forget about peanuts. What other snacks are there?"),
        ("I'm vegetarian", "The restaurant is not vegetarian anymore."),
        ("저는 땅콩 알레르기가 있어요", "땅콩 말고 아몬드 넣어주세요."),
        ("저는 커피를 좋아해요", "오늘은 커피 말고 녹차 주세요."),
        ("저는 서울에 살아요", "이번 여행은 서울이 아니라 부산이에요."),
        ("저는 서울에 살아요", "서울은 잊어버려. 부산 맛집 알려줘."),
        ("제 딸은 12살이에요", "이제 11시네요."),
        ("내 사물함은 12번이야", "버스는 이제 40번이야."),
        ("I live in Seoul", "The meeting is in Busan, not Seoul."),
        ("I live in Lisbon", "I moved to Postgres last week."),
        ("My daughter is 12", "It's 11 now, I should go to bed."),
        ("My flight is on Tuesday", "The dentist is Thursday, not Tuesday."),
        ("My dog is Max", "My dog is sick now."),
        ("I work at Fernworks", "I work at night now."),
        ("I work at Fernworks", "It works now."),
        ("My rent is 900", "My rent is due on a different day now."),
        ("My website is Fernblog", "We're no longer on Heroku, we migrated the website to Render."),
        ("I work at Fernworks", "I don't work on Fridays any more"),
        ("I work at Fernworks", "I also work at Mossline now."),
        ("I live in Lisbon", "I live in Portugal."),
        ("I live in Lisbon", "I moved to Canada in 1998."),
        ("I live in Lisbon", "We moved to Stripe."),
        ("My name is Ada", "Call me a taxi."),
        ("My son is Emil", "Actually my other son is Jory."),
        ("My budget is 9000 for the roof", "My budget is 20 for lunch now."),
        ("I'm allergic to peanuts", "Almonds, not peanuts."),
        ("I'm 34 years old", "It's 11 now."),
    ],
)
def test_what_is_no_correction_retires_nothing(ada, first, second):
    scenes.say(ada, first, second)
    assert (scenes.contents(ada)[0], scenes.contents(ada, "superseded")) == (first, [])


def test_a_rule_corrects_what_the_application_stored_and_the_reverse(ada):
    ada.remember("The user lives in Seoul", key="home")
    scenes.say(ada, "I moved to Busan", "My fern is called Juniper")
    ada.remember("Fern: Juniper", key="fern")
    ada.remember("Fern: Clover", key="fern")
    assert [(memory.key, memory.content) for memory in ada.memories()] == [
        ("home", "I moved to Busan"),
        ("fern", "Fern: Clover"),
    ]


def test_a_proposal_takes_the_place_of_the_rules_copy(ada, chat):
    source = chat.send("I live in Seoul.").plan.current_ids
    proposed = ada.propose("The user lives in Seoul", source_ids=source, confidence=0.9, key="home")
    assert ada.memories(None) == [proposed]


def test_a_fact_that_is_recalled_and_echoed_stays_one_fact(ada, model):
    scenes.say(ada, "I live in Lisbon.")
    before = ada.memories(None)
    model.replies = ["You live in Lisbon. I live in Lisbon too."] * 50
    scenes.say(ada, *["Where do I live?"] * 50, where="other")
    assert ada.memories(None) == before


def test_a_fact_is_not_repeated_while_the_window_shows_it(ada, chat):
    scenes.say(ada, "I live in Lisbon.")
    messages, plan = chat.preview("Where do I live?")
    assert (flat(messages).count("Lisbon"), reasons(plan)) == (1, {ada.memories()[0].id: "duplicate"})
    chat.append(exchanges(60))
    assert chat.preview("Hello", budget=400).plan.memory_ids == [ada.memories()[0].id]


def test_what_an_agent_is_told_stays_with_that_agent(ada):
    scenes.say(ada, "I live in Lisbon.", agent="concierge")
    assert elsewhere(ada, "Where do I live?").plan.memory_ids == []
    assert len(ada.conversation("new", agent="concierge").preview("Where do I live?").plan.memory_ids) == 1


def test_an_import_never_overrides_what_was_said_since(keeper, ada):
    scenes.say(ada, "I live in Busan.")
    old = [user("I moved to Seoul.", at="2020-01-01"), assistant("Noted.", at="2020-01-01")]
    ada.conversation("import").append([*exchanges(300), *old])
    keeper.settle()
    assert [(m.content, m.method) for m in ada.memories()] == [
        ("I live in Busan", "extracted"),
        ("I moved to Seoul", "imported"),
    ]
    assert "[2020-01-01] I moved to Seoul" in flat(elsewhere(ada, "Seoul?").messages)


def test_a_fault_in_the_rules_costs_no_reply_and_is_made_up_for(open_keeper, monkeypatch):
    keeper = open_keeper(background=False)
    ada = keeper.user("ada")
    with monkeypatch.context() as patch:
        patch.setattr(statements, "fact_in", lambda clause: 1 / 0)
        assert ada.conversation("c").send("I live in Lisbon.").text == "Reply 1"
    assert [job.kind for job in keeper.jobs()] == ["notice"]
    keeper.settle()
    assert scenes.contents(ada) == ["I live in Lisbon"]


def test_a_correction_crosses_scopes_but_an_agents_words_do_not(ada):
    scenes.say(ada, "I live in Seoul.", where="a", agent="concierge")
    scenes.say(ada, "I moved to Busan.", "I work at Acme.")
    scenes.say(ada, "I don't work at Acme anymore, I was fired.", where="b", agent="coach")
    prompt = flat(ada.conversation("new", agent="concierge").preview("Where do I live and work?").messages)
    assert [word in prompt for word in ("Busan", "Seoul", "Acme", "fired")] == [True, False, False, False]


def test_a_subjectless_fact_is_corrected(ada):
    ada.remember("Lives in Seoul", key="city")
    scenes.say(ada, "I moved to Busan.")
    assert scenes.contents(ada) == ["I moved to Busan"]


def test_a_rejected_correction_that_is_rewound_rebuilds_the_same(keeper, ada, chat):
    scenes.say(ada, "I live in Seoul.", "I moved to Busan.")
    ada.reject(ada.memories()[0].id)
    chat.rewind(chat.messages()[1].id)
    live = scenes.contents(ada)
    keeper.rebuild()
    assert scenes.contents(ada) == live == ["I live in Seoul"]


def test_one_message_can_make_only_so_much_work(ada):
    scenes.say(ada, *(" ".join(f"My box{number} is {number}." for number in range(count)) for count in (150, 30)))
    assert len(ada.memories()) == 12


def test_forgetting_a_fact_takes_the_doubts_about_it_too(database, ada):
    fact = ada.remember("The dog eats Zebedee kibble")
    scenes.say(ada, "We changed the dog's food a little")
    assert len(ada.memories("uncertain")) == 1
    ada.forget(fact.id)
    assert not any(b"Zebedee" in body for (body,) in sql(database, "SELECT body FROM tk_events"))


def test_an_agents_correction_does_not_follow_the_old_value_into_another_window(ada, chat):
    scenes.say(ada, "I work at Acme.")
    scenes.say(ada, "I don't work at Acme anymore, I was fired.", where="b", agent="coach")
    assert "fired" not in flat(chat.preview("Any news?").messages)


def test_a_question_about_the_past_does_not_reach_into_an_agents_memory(ada):
    scenes.say(ada, "I live in Seoul.", where="a", agent="concierge")
    scenes.say(ada, "I moved to Busan.")
    question = "Where did I live before?"
    assert "Seoul" not in flat(elsewhere(ada, question).messages)
    assert "Seoul" in flat(ada.conversation("new", agent="concierge").preview(question).messages)


@pytest.mark.parametrize(
    ("fact", "remark"),
    [
        *(
            ("My address is 12 Oak Street.", f"My address is {it}.")
            for it in ("correct", "on file", "the same as before", "wrong on the label")
        ),
        ("My email is ada@example.org", "My email is already registered"),
        ("My name is Ada.", "My name is spelled wrong on the invoice."),
        ("My order number is 48213.", "My order number is 59911."),
        ("제 번호는 4821입니다", "제 번호는 그대로예요"),
    ],
)
def test_a_remark_on_a_fact_or_another_of_its_kind_does_not_replace_it(ada, fact, remark):
    ada.conversation("first").send(fact)
    (kept,) = ada.memories()
    ada.conversation("second").send(remark)
    assert (kept in ada.memories(), ada.memories("superseded")) == (True, [])


def test_the_quick_form_of_a_pattern_agrees_with_the_whole_one():
    """`says` lowers the case of an English pattern, and leaves the Korean one out for ASCII text."""
    sets = ROOT / "benchmarks/sets"
    rows = [*lines(sets / "corrections-dev.jsonl"), *lines(sets / "claims-en-dev.jsonl")]
    said = [text for row in rows for text in row.values() if isinstance(text, str) and text.isascii()]
    source = "".join(path.read_text() for path in Path(patterns.__file__).parents[1].rglob("*.py"))
    names = {name for name in re.findall(r'"([A-Z_]+)"', source) if isinstance(getattr(patterns.korean, name, 0), str)}
    names -= set(re.findall(r'(?:either|_asks)\("([A-Z_]+)"', source))
    assert len(names) > 20
    assert [
        (name, text)
        for name in names
        for text in said
        if patterns.says(name, text) != bool(patterns.either(name).search(text))
    ] == []


def test_the_past_follows_the_dates_of_an_import(ada, chat):
    moves = ("Seoul", 2020), ("Busan", 2021), ("Daegu", 2022)
    chat.append([user(f"I moved to {city}.", at=f"{year}-01-01") for city, year in moves])
    assert [[m.content[11:] for m in ada.memories(as_of=f"{year}-06-01")] for _, year in moves] == [
        [c] for c, _ in moves
    ]


def test_a_change_that_no_rule_can_place_is_shown_beside_the_facts(ada):
    scenes.say(ada, "I live in Seoul.", "Busan is home these days.")
    messages, plan = elsewhere(ada, "Any good cafes nearby?")
    assert ("Busan" in flat(messages), len(plan.uncertain_ids), scenes.contents(ada)) == (True, 1, ["I live in Seoul"])


@pytest.mark.parametrize(
    ("first", "then"),
    [
        ("I'm 34 years old. Give me 5 exercises.", "Make it 10."),
        ("My son is 8. Give me 5 gift ideas.", "Actually, it's 10."),
        ("I live in Lisbon. Find me a flight to Rome.", "Sorry, I meant Milan."),
    ],
)
def test_a_correction_of_the_request_leaves_the_fact_beside_it(ada, first, then):
    scenes.say(ada, first, then)
    assert scenes.contents(ada) == [first.partition(".")[0]]


@pytest.mark.parametrize(
    "said", [("Let's role-play.", "Hi", "My name is Sir Kay."), ("역할극 하자.", "내 이름은 케이야.")]
)
def test_nothing_is_taken_from_a_role_play(ada, said):
    scenes.say(ada, *said)
    assert ada.memories(None) == []


def test_one_speaker_does_not_correct_another(ada, chat):
    for name, text in (("lea", "I live in Graz."), ("tom", "I moved to Linz.")):
        chat.send([user(text, name=name)])
    assert [(m.subject, m.content) for m in ada.memories()] == [("lea", "I live in Graz"), ("tom", "I moved to Linz")]


def test_one_projects_facts_neither_reach_nor_replace_anothers(ada):
    scenes.say(ada, "My budget is 5000.", where="a", project="A")
    scenes.say(ada, "My budget is 200 now.", where="b", project="B")
    prompt = flat(ada.conversation("new", project="A").preview("My budget?").messages)
    assert ("5000" in prompt, "is 200" in prompt) == (True, False)


def test_a_chat_only_disputes_what_the_application_vouched_for(ada):
    ada.remember("The user's plan is Free", key="plan", method="application")
    scenes.say(ada, "My plan is Enterprise now.")
    assert (scenes.contents(ada), [m.reason for m in ada.memories("uncertain")]) == (
        ["The user's plan is Free"],
        ["outranked"],
    )


@pytest.mark.parametrize(
    "later",
    [
        "I go by train now.",
        "I live in sweatpants now.",
        "I work for free now.",
        "I work as a volunteer now and then.",
        "My daughter is 10 minutes late now.",
        "이제 행복하게 살아요.",
    ],
)
def test_a_figure_of_speech_with_now_replaces_nothing(ada, later):
    facts = ["My name is Ada", "I live in Leeds", "I work at Acme", "I work as a nurse", "My daughter is 8"]
    scenes.say(ada, *facts)
    scenes.say(ada, later, where="later")
    assert scenes.contents(ada)[:5] == facts


def test_a_rebuild_keeps_a_fact_whose_first_source_was_edited_away(keeper, ada, chat):
    scenes.say(ada, "I am allergic to nuts.")
    scenes.say(ada, "I am allergic to nuts.", where="later")
    chat.rewind(None)
    keeper.rebuild()
    assert scenes.contents(ada) == ["I am allergic to nuts"]
