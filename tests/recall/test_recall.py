"""Recall, by itself and on its way into a prompt."""

import unicodedata
from unittest.mock import Mock

import pytest

from benchmarks.workload import Talk
from tests.support.basics import assistant, exchanges, flat, user
from turnkeeper.testing import FakeClock

KOREAN = "동생이 춘천에서 차를 Kia로 바꿨다"


@pytest.mark.parametrize(
    ("text", "query"),
    [
        *(
            (KOREAN, query)
            for query in ("춘천", "동생은", "차", "kia", "뭘 바꿨어?", unicodedata.normalize("NFD", "춘천"))
        ),
        ("저는 고수를 못 먹어요", "고수"),
        ("We were hiking near the Café Münster.", "hikes"),
        ("We were hiking near the Café Münster.", "CAFE MUNSTER"),
        ("私の猫は東京に住んでいます", "東京"),
        ("Order A1-992 shipped", 'a1-992" OR * NEAR('),
    ],
)
def test_a_message_is_found_by_any_form_of_its_words(ada, chat, text, query):
    stored = chat.append([user("The weather is mild."), user(text), user("오늘 날씨가 좋네요")])
    assert [(hit.text, hit.source_ids) for hit in ada.recall(query)] == [(text, [stored[1].id])]


def test_rare_words_count_for_more_and_a_long_message_is_quoted_by_passage(ada, chat):
    chat.append([user(f"The garden needs work on day {number}.") for number in range(30)])
    chat.append([user("Filler sentence here. " * 200 + "The garden has a quince tree. " + "More of it. " * 200)])
    hits = ada.recall("garden quince", limit=3)
    assert ("quince" in hits[0].text, len(hits[0].text) < 400, len(hits)) == (True, True, 3)
    assert hits[0].score > hits[1].score


def test_an_old_message_is_found_by_words_that_are_each_common(ada, chat):
    (wanted,) = chat.append([user("apple banana")])
    chat.append([user(f"{fruit} {number}") for number in range(450) for fruit in ("apple", "banana")])
    assert ada.recall("apple banana")[0].id == wanted.id


def test_a_turn_is_reminded_with_the_users_date_and_only_when_it_is_relevant(keeper):
    ada = keeper.user("ada", timezone="Asia/Seoul")
    (said,) = ada.conversation("old").append([user("My fern is called Juniper.", at="2025-12-31T16:30:00Z")])
    messages, plan = ada.conversation("new").preview("What is my fern called?")

    assert (plan.recalled_ids, "2026-01-01:\n- [user] My fern is called Juniper." in messages[-2]["content"]) == (
        [said.id],
        True,
    )
    assert ada.conversation("new").preview("How do volcanoes form?").plan.recalled_ids == []


def test_recall_reaches_past_the_window_and_repeats_nothing_in_it(open_keeper):
    chat = open_keeper(summary=False).user("ada").conversation("garden")
    old, *_, recent = chat.append([user("The fern is Juniper."), *exchanges(60), assistant("The fern needs water.")])
    plan = chat.preview("Tell me about the fern", budget=500).plan
    assert (plan.recalled_ids, recent.id in plan.history_ids) == ([old.id], True)


def test_an_earlier_copy_of_the_question_is_not_recalled(ada, chat):
    ada.conversation("old").send("What is my fern called?")
    assert flat(chat.preview("What is my fern called?").messages).count("my fern called") == 1


def test_recall_stays_within_a_project_and_an_agent(ada):
    places = [{}, {"project": "p"}, {"project": "p", "agent": "a"}, {"agent": "p"}]
    ids = [ada.conversation(f"c{n}", **place).append([user(f"fern {n}")])[0].id for n, place in enumerate(places)]
    for number, place in enumerate(places):
        assert ada.conversation("new", **place).preview("fern?").plan.recalled_ids == [ids[number]]
    assert {hit.id for hit in ada.recall("fern")} == set(ids)


@pytest.mark.parametrize(("memory", "reads"), [(False, False), ("read", True)])
def test_a_private_conversation_feeds_nothing_even_when_reopened(ada, model, memory, reads):
    ada.remember("My fern is Juniper")
    ada.conversation("private", memory=memory).send("The fern hides a key.")
    ada.conversation("private").send("The key opens the fern shed.")
    assert ["Juniper" in flat(prompt) for prompt in model.prompts] == [reads, reads]
    assert ada.recall("key") == []


def test_messages_stored_with_recall_off_are_found_later(open_keeper, ada, model):
    off = open_keeper(recall=False).user("ada")
    off.conversation("old").send("My fern is called Juniper.")
    assert off.conversation("new").send("What is my fern called?").plan.recalled_ids == []
    ada.conversation("newer").send("Tell me about my fern")
    assert "Juniper" in flat(model.prompts[-1])


@pytest.mark.sqlite_only
def test_search_reaches_across_a_long_log(ada, chat):
    stored = chat.append([user("quince"), *exchanges(4500), user("quince again")])
    assert {hit.id for hit in ada.recall("quince")} == {stored[0].id, stored[-1].id}
    assert stored[-2].id in [hit.id for hit in ada.recall("answer", limit=3)]


def said(ada, *messages, where="old"):
    return [message.id for message in ada.conversation(where).append(list(messages))]


def small_talk(ada):
    topics = "weather trains taxes poetry bread chess tides paint".split()
    for topic in topics:
        said(ada, user(f"Tell me something about {topic}."), assistant(f"Here is a note on {topic}."), where=topic)


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ("The physician changed my prescription.", "What did the doctor do?"),
        ("I purchased a sofa.", "Did I buy a couch?"),
    ],
)
def test_a_turn_is_reminded_of_what_says_the_same_in_other_words(ada, chat, text, question):
    small_talk(ada)
    (wanted,) = said(ada, user(text))
    assert chat.preview(question).plan.recalled_ids == [wanted]


def test_a_memory_is_found_by_meaning_and_every_hit_explains_its_score(ada):
    small_talk(ada)
    fact = ada.remember("The user purchased a sofa.")
    said(ada, user("That couch was a bargain."))
    hits = ada.recall("couch")
    assert {hit.kind: "meaning" in hit.signals for hit in hits} == {"memory": True, "user": False}
    assert fact.id in [hit.id for hit in hits]
    assert [sum(hit.signals.values()) for hit in hits] == pytest.approx([hit.score for hit in hits], abs=1e-3)


def test_an_answer_is_found_by_the_question_before_it(ada, chat):
    small_talk(ada)
    _, answer = said(ada, assistant("Which airline do you fly with?"), user("Finnair, mostly."))
    assert answer in chat.preview("Book my usual airline").plan.recalled_ids


def test_a_name_in_the_query_means_the_speaker(ada):
    mine, hers = said(ada, user("I adopted a tortoise.", name="Ada"), user("Ada, I adopted a parrot.", name="Bo"))
    assert [ada.recall(f"What did {name} adopt?")[0].id for name in ("Ada", "Bo")] == [mine, hers]


@pytest.mark.parametrize(
    ("query", "month"),
    [
        ("dinner in March 2025", 3),
        ("dinner on 14 June", 6),
        ("2025년 9월 dinner", 9),
        ("dinner last month", 12),
        ("dinner 2025-06-14", 6),
    ],
)
def test_a_date_in_the_query_picks_the_day(open_keeper, query, month):
    ada = open_keeper(clock=FakeClock("2026-01-10")).user("ada")
    for each in (3, 6, 9, 12):
        said(ada, user("We had dinner out.", at=f"2025-{each:02}-14T12:00:00Z"), where=str(each))
    assert ada.recall(query)[0].at.month == month


def test_a_relative_date_in_a_message_counts_from_when_it_was_said(ada):
    (wanted,) = said(ada, user("I was at the clinic last month.", at="2025-04-25T12:00:00Z"))
    said(ada, user("I was at the clinic.", at="2025-05-25T12:00:00Z"), where="later")
    assert ada.recall("clinic in March 2025")[0].id == wanted


def test_a_question_about_a_day_finds_it_and_a_passing_mention_of_one_does_not(open_keeper):
    ada = open_keeper(clock=FakeClock("2026-01-10T12:00:00Z")).user("ada")
    said(ada, user("The boiler leaks.", at="2025-11-01T12:00:00Z"))
    wanted = said(ada, user("The roof needs tiles.", at="2026-01-09T12:00:00Z"), where="later")
    recalled = [
        ada.conversation("new").preview(text).plan.recalled_ids
        for text in ("What did we discuss yesterday?", "I was tired yesterday")
    ]
    assert recalled == [wanted, []]


def test_long_replies_do_not_crowd_out_what_the_user_said(ada):
    (wanted,) = said(ada, user("My marathon training starts with a slow week."))
    essay = "Marathon training has phases. A marathon needs long runs. " + " ".join(
        f"Tip{n} matters." for n in range(60)
    )
    for number in range(15):
        said(ada, user("Go on."), assistant(essay), where=str(number))
    assert ada.recall("my marathon training")[0].id == wanted


def test_an_update_that_no_extractor_noticed_goes_ahead_of_the_old_statement(open_keeper):
    ada = open_keeper(rules=False).user("ada")
    said(ada, user("My gym is Ironworks."))
    (newer,) = said(ada, user("A friend took me along to the gym Pulse, and I train there."), where="later")
    assert ada.recall("my gym", limit=1)[0].id == newer


def test_what_the_user_said_next_is_quoted_with_a_recalled_statement(open_keeper):
    ada = open_keeper(rules=False, summary=False).user("ada")
    first, _, second = said(ada, user("The hall seats 80 guests."), assistant("Noted."), user("Ninety-two, rather."))
    assert set(ada.conversation("new").preview("How many guests fit in the hall?").plan.recalled_ids) == {first, second}


def test_a_worker_sees_anothers_writes_and_rewinds_at_once(open_keeper):
    mine, theirs = open_keeper().user("ada"), open_keeper().user("ada")
    first = said(theirs, *exchanges(100), user("quince one"))[-1]
    assert [hit.id for hit in mine.recall("quince")] == [first]
    (second,) = said(theirs, user("quince two"))
    assert {hit.id for hit in mine.recall("quince")} == {first, second}
    theirs.conversation("old").rewind(first)
    assert [hit.id for hit in mine.recall("quince")] == [first]
    theirs.conversation("old").rewind(second)
    assert {hit.id for hit in mine.recall("quince")} == {first, second}


def test_a_long_lived_cache_ranks_as_a_new_process_does(open_keeper):
    talk, chat = Talk(3), (keeper := open_keeper(model=Talk(4).answer)).user("ada").conversation("long")
    for _ in range(90):
        chat.send(talk.question())
    chat.regenerate()
    for query in [talk.question() for _ in range(5)]:
        assert keeper.user("ada").recall(query) == open_keeper(background=False).user("ada").recall(query) != []


def test_what_was_rolled_back_is_never_found(ada, monkeypatch):
    said(ada, user("My locker is 12."))
    with monkeypatch.context() as patch, pytest.raises(OSError, match="disk"):
        patch.setattr("turnkeeper.engine.turns.append.pipeline.after_messages", Mock(side_effect=OSError("disk")))
        said(ada, user("quince"), user("My locker is 40 now."))
    (plum,) = said(ada, user("plum"))
    assert ([hit.id for hit in ada.recall("plum")], ada.recall("quince")) == ([plum], [])
