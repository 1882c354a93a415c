"""Keyword recall, by itself and on its way into a prompt."""

import unicodedata

import pytest

from tests.support import assistant, exchanges, flat, user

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

    assert (plan.recalled_ids, "[2026-01-01 user] My fern is called Juniper." in flat(messages)) == ([said.id], True)
    assert len(ada.conversation("new").preview("How do volcanoes form?").messages) == 1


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


def test_search_reaches_across_a_long_log(ada, chat):
    stored = chat.append([user("quince"), *exchanges(4500), user("quince again")])
    assert {hit.id for hit in ada.recall("quince")} == {stored[0].id, stored[-1].id}
    assert stored[-2].id in [hit.id for hit in ada.recall("answer", limit=3)]
