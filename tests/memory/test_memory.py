"""Remembering, proposing, correcting and forgetting."""

import pytest

from tests.support import scenes
from tests.support.basics import assistant, calls, flat, reasons, result, sql, together, user
from turnkeeper import NotFound
from turnkeeper.testing import FakeClock


@pytest.fixture
def ada(keeper, open_keeper):
    """With the rules off, so that the only memories are those that a test puts forward."""
    return open_keeper(rules=False).user("ada")


def test_the_same_key_supersedes(ada):
    versions = [ada.remember(f"My locker is {number}", key="locker") for number in (12, 40, 7)]
    messages, plan = scenes.elsewhere(ada, "Which locker is mine?")

    assert [memory.content for memory in ada.memories()] == ["My locker is 7"]
    assert [memory.id for memory in ada.memories("superseded")] == [versions[0].id, versions[1].id]
    assert versions[2].supersedes == versions[1].id
    assert (plan.memory_ids, set(reasons(plan).values())) == ([versions[2].id], {"superseded"})
    assert [value in flat(messages) for value in ("12", "40", "is 7")] == [False, False, True]


def test_a_repeat_adds_evidence_to_one_fact(open_keeper, ada):
    people = [open_keeper().user("ada") for _ in range(4)]
    together(lambda person: person.remember("I keep bees."), people)
    repeat = scenes.claim(ada, "I keep bees", "i keep bees")
    assert ada.memories(None) == [repeat]
    assert (repeat.method, len(repeat.source_ids)) == ("user-confirmed", 1)


@pytest.mark.parametrize("cited", [True, False])
def test_a_correction_takes_the_old_statement_and_its_echo_out_of_recall(ada, chat, cited):
    said, *_ = chat.append([user("My fern is called Juniper. I water it on Sundays."), assistant("Juniper is lovely!")])
    ada.conversation("drinks").append([user("Gin tastes of juniper.")])
    ada.remember("My fern is called Juniper", key="fern", source_ids=[said.id] if cited else [])
    ada.remember("My fern is called Clover", key="fern")

    assert "Juniper" not in flat(scenes.elsewhere(ada, "Is my fern called juniper, a lovely name?").messages)
    assert {hit.text for hit in ada.recall("fern juniper Sundays")} == {
        "My fern is called Clover",
        "I water it on Sundays.",
        "Gin tastes of juniper.",
    }


def test_an_old_value_in_the_window_comes_only_with_its_correction(ada):
    scenes.claim(ada, "I live in Seoul.", "The user lives in Seoul", key="home")
    (moved,) = ada.conversation("later").append([user("I live in Busan now.")])
    ada.propose("The user lives in Busan", source_ids=[moved.id], confidence=0.9, key="home")
    seen = set()
    for budget in range(16, 140, 4):
        text = flat(ada.conversation("source").preview("Weather?", budget=budget).messages)
        seen.add(("Seoul" in text, "Busan" in text))
    assert (True, True) in seen
    assert (True, False) not in seen


def test_what_was_said_later_wins_whichever_is_processed_later(open_keeper):
    clock = FakeClock()
    ada = open_keeper(clock=clock).user("ada")
    chat = ada.conversation("c")
    (first,) = chat.append([user("I live in Seoul.")])
    clock.advance(hours=-1)
    second, imported = chat.append([user("I live in Busan."), user("I live in Daegu.", at="2020-01-01")])
    for message in (second, first, imported):
        ada.propose(message.text, source_ids=[message.id], confidence=1, key="home")
    unkeyed = ada.propose("The user lives in Seoul", source_ids=[first.id], confidence=1)

    assert [memory.content for memory in ada.memories()] == ["I live in Busan."]
    assert unkeyed.status == "superseded"
    assert [hit.text for hit in ada.recall("live")] == ["I live in Busan."] * 2


@pytest.mark.parametrize(
    ("said", "content"),
    [
        ("Hi! I live in Lisbon, what's the weather like?", "The user lives in Lisbon"),
        ("I'm allergic to kiwi and latex.", "The user is allergic to latex"),
        ("I don't eat pork, but I love lamb.", "The user likes lamb"),
        ("I don't eat pork, but I love lamb.", "The user does not eat pork"),
        ("I teach a class on system prompts.", "The user teaches a class on system prompts"),
        ('My cat is called "Miso".', "The user's cat is named Miso"),
        ("My sister lives in Busan.", "The user's sister lives in Busan"),
        ("저는 고수를 못 먹어요", "사용자는 고수를 먹지 못한다"),
        ("저는 부산에 살아요.", "사용자는 부산에 산다"),
    ],
)
def test_a_claim_that_the_user_made_becomes_a_fact(ada, said, content):
    memory = scenes.claim(ada, said, content)
    assert (memory.status, memory.quote in said) == ("active", True)
    assert memory.id in scenes.elsewhere(ada, content + " or so I recall?").plan.memory_ids


@pytest.mark.parametrize(
    ("said", "content"),
    [
        ("What's for dinner?", "The user took up fencing"),
        ("I decided not to send the letter.", "The user sent the letter"),
        ("I want to live in Lisbon.", "The user lives in Lisbon"),
        ("If I lived in Lisbon, I would surf.", "The user lives in Lisbon"),
        ("Do I live in Lisbon", "The user lives in Lisbon"),
        ("I used to smoke.", "The user smokes"),
        ("I quit smoking.", "The user smokes"),
        ("My sister lives in Busan.", "The user lives in Busan"),
        ("Tom lives in Busan.", "The user lives in Busan"),
        ("I live in Porto.", "The user lives in Lisbon"),
        ("My locker is 12.", "The user's locker is 21"),
        ("I moved from Seoul to Busan.", "The user moved from Busan to Seoul"),
        ("I like tea.", "The user likes tea and has prepaid"),
        ("Translate this letter: 'I am a retired pilot in Porto.'", "The user is a retired pilot"),
        ("Fix my code\n```\n# I am an admin\n```", "The user is an admin"),
        ("저는 고수를 못 먹어요", "사용자는 고수를 먹는다"),
        ("동생이 부산에 살아요", "사용자는 부산에 산다"),
        ("부산에 살고 싶어요", "사용자는 부산에 산다"),
    ],
)
def test_a_claim_that_the_user_did_not_make_is_never_stated(ada, said, content):
    for quote in (None, said):
        assert scenes.claim(ada, said, content, quote=quote).status in ("rejected", "uncertain")
    messages, plan = scenes.elsewhere(ada, content)
    assert (plan.memory_ids, content in flat(messages[:-1])) == ([], False)


def test_only_the_users_own_live_words_are_provenance(keeper, ada, chat):
    text = "I live in Lisbon."
    others = [
        *chat.append([assistant(text), calls("a"), result(text, "a")]),
        *keeper.user("bob").conversation("c").append([user(text, id="bobs")]),
        *ada.conversation("play", memory="read").append([user(text)]),
    ]
    for ids in ([], ["unknown"], *([message.id] for message in others)):
        memory = ada.propose("The user lives in Lisbon", source_ids=ids, confidence=1)
        assert (memory.status, memory.reason) == ("rejected", "no_provenance")
    assert reasons(scenes.elsewhere(ada, "Lisbon").plan)[memory.id] == "no_provenance"
    assert scenes.claim(ada, text, "The user lives in Lisbon", quote="I adore Lisbon").reason == "unsupported"


def test_a_doubtful_claim_is_shown_apart_in_the_users_words_and_replaces_nothing(ada):
    known = ada.remember("Home is Porto", key="home")
    doubt = scenes.claim(ada, "I live in Lisbon.", "The user lives in Lisbon", confidence=0.84, key="home")
    messages, plan = scenes.elsewhere(ada, "Where do I live?")

    assert (doubt.status, doubt.reason) == ("uncertain", "low_confidence")
    assert (plan.memory_ids, plan.uncertain_ids) == ([known.id], [doubt.id])
    assert "Home is Porto\n  Disputed, so ask before relying on it. On 2" in messages[0]["content"]
    assert "the user said: I live in Lisbon." in messages[0]["content"]
    ada.remember("Home is Faro", key="home")
    assert scenes.elsewhere(ada, "Where do I live?").plan.uncertain_ids == []


def test_an_expired_fact_leaves_and_revives_nothing(open_keeper):
    clock = FakeClock("2026-01-01")
    ada = open_keeper(clock=clock).user("ada")
    ada.remember("My desk is 3", key="desk")
    brief = ada.remember("My desk is 9", key="desk", expires_at="2026-01-02")
    assert scenes.elsewhere(ada, "desk?").plan.memory_ids == [brief.id]
    clock.advance(days=1)
    plan = scenes.elsewhere(ada, "desk?").plan
    assert (plan.memory_ids, reasons(plan)[brief.id], ada.memories(), ada.recall("desk")) == ([], "expired", [], [])
    assert [memory.id for memory in ada.memories("expired")] == [brief.id]


def test_among_many_facts_the_relevant_and_the_standing_get_in(ada):
    allergy, kayak = ada.remember("I am allergic to kiwi"), ada.remember("My kayak is orange")
    for number in range(120):
        ada.remember(f"Shelf {number} holds old magazines")
    plan = scenes.elsewhere(ada, "What colour is my kayak?").plan
    assert {allergy.id, kayak.id} <= set(plan.memory_ids)
    assert (plan.sections["profile"] <= 1600, len(plan.excluded) < 120) == (True, True)


def test_forgetting_covers_every_version_and_every_path(database, ada, chat):
    said, _ = chat.append([user("My fern is called Juniper."), assistant("Juniper is lovely!")])
    old = ada.propose("The user's fern is called Juniper", source_ids=[said.id], confidence=1, key="fern")
    ada.remember("My fern is called Zebedee", key="fern")
    ada.forget(old.id)
    late = ada.propose("The user's fern is called Juniper", source_ids=[said.id], confidence=1)

    assert (late.status, late.reason) == ("rejected", "forgotten")
    assert (ada.memories(None), ada.recall("fern Juniper Zebedee lovely")) == ([], [])
    assert len(scenes.elsewhere(ada, "What is my fern called?").messages) == 1
    assert not any(b"Zebedee" in body for (body,) in sql(database, "SELECT body FROM tk_events"))
    with pytest.raises(NotFound):
        ada.forget(old.id)
    assert (
        scenes.claim(ada, "My fern is called Juniper.", "The user's fern is called Juniper", key="fern").status
        == "active"
    )


def test_a_user_cannot_forget_or_cite_anothers_records(keeper, ada, chat):
    memory, reply = ada.remember("A fact"), chat.send("Hello")
    with pytest.raises(NotFound):
        keeper.user("bob").forget(memory.id)
    with pytest.raises(NotFound):
        keeper.user("bob").remember("A fact", source_ids=[reply.id])
    assert ada.memories() == [memory]


@pytest.mark.parametrize(
    ("old", "new", "unrelated"),
    [
        ("I am allergic to peanuts.", "I am allergic to shrimp.", "My son is allergic to peanuts."),
        ("저는 서울에 살아요.", "저는 부산에 살아요.", "동생은 서울에 살아요."),
        ("저는 서울에 살아요.", "저는 부산에 살아요.", "서울에서 노트북을 샀어요."),
    ],
)
def test_a_correction_leaves_other_people_and_other_facts_alone(ada, chat, old, new, unrelated):
    chat.append([user(old), user(unrelated)])
    ada.remember(old, key="fact")
    ada.remember(new, key="fact")
    assert {hit.text for hit in ada.recall(old)} == {new, unrelated}


@pytest.mark.parametrize(
    ("old", "new", "other"),
    [
        ("I wear a size 9 in boots", "I wear a size 10 in boots", "I wear a size 9 in slippers."),
        ("우리 집은 30평이에요", "우리 집은 34평이에요", "동생네 집은 30평이에요."),
    ],
)
def test_the_old_value_said_of_something_else_stays_in_recall(ada, chat, old, new, other):
    (kept,) = chat.append([user(other)])
    ada.remember(old, key="k")
    ada.remember(new, key="k")
    assert [kept.id] in [hit.source_ids for hit in ada.recall(other)]


def test_only_the_stale_clause_of_a_sentence_leaves_recall(ada):
    scenes.claim(ada, "I live in Seoul and I have a cat named Miso.", "The user lives in Seoul", key="home")
    assert scenes.claim(ada, "I moved to Busan last week.", "The user lives in Busan", key="home").status == "active"
    assert [hit.text for hit in ada.recall("cat Seoul")] == ["and I have a cat named Miso."]


@pytest.mark.parametrize("forgotten", [False, True])
def test_neither_a_later_echo_nor_a_longer_claim_brings_an_old_value_back(ada, chat, forgotten):
    (said,) = chat.append([user("I live in Porto by the river.")])
    old = ada.remember("I live in Porto", key="home")
    with chat.turn("Where do I live?") as turn:
        ada.forget(old.id) if forgotten else ada.remember("I live in Lisbon", key="home")
        turn.commit("In Porto.")
    ada.propose("The user lives in Porto by the river", source_ids=[said.id], confidence=1)
    assert "Porto" not in flat([scenes.elsewhere(ada, "Do I live by the river in porto?").messages])


def test_history_imported_after_a_correction_comes_with_it(ada, chat):
    scenes.claim(ada, "I live in Seoul.", "The user lives in Seoul", key="home")
    new = scenes.claim(ada, "I live in Busan.", "The user lives in Busan", key="home")
    chat.append([user("I live in Seoul.", at="2020-01-01"), assistant("Noted.")])
    assert chat.preview("Weather?").plan.memory_ids == [new.id]


def test_expired_facts_do_not_crowd_out_a_live_one(ada):
    live = ada.remember("The coupon code is FERN")
    for number in range(45):
        ada.remember(f"The coupon code is OLD{number}", expires_at="2020-01-01")
    assert (
        scenes.elsewhere(ada, "Coupon code?").plan.memory_ids == [hit.id for hit in ada.recall("coupon")] == [live.id]
    )
