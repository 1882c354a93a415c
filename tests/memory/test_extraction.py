"""The memory model's write path, with models that are honest, lying, broken and slow."""

import json
import threading
from datetime import date

import pytest

from tests.support.basics import calls, flat, in_processes, result, sql, traces, user, wait_until
from tests.support.minds import Mind, add, answer, facts_of, lines_of, operation, update
from tests.support.scenes import contents, elsewhere, say
from turnkeeper import InvalidInput, Keeper, ModelUnavailable, NotConfigured, Overview, PromptTooLong
from turnkeeper.testing import MockOpenAIServer, Response


@pytest.fixture(params=[False, True], ids=["model alone", "with rules"])
def rules(request):
    return request.param


@pytest.fixture
def keeper(open_keeper, mind, clock, rules):
    keeper = open_keeper(memory_model=mind, rules=rules, background=False, backoff=[0, 0], clock=clock)
    yield keeper
    assert keeper.verify() == []
    before = keeper.user("ada").memories(None)
    keeper.rebuild()
    assert [(m.id, m.status) for m in keeper.user("ada").memories(None)] == [(m.id, m.status) for m in before]


def told(person, question):
    return flat(elsewhere(person, question).messages[:-1])


def test_several_turns_share_one_call_that_sees_every_fact_and_one_that_verifies(keeper, ada, mind):
    ada.remember("Plays the oboe")
    ada.remember("Taxes are due in spring", category="money")
    fields = {"subject": "Mira", "category": "People", "since": "2025-09-01", "words": ["sibling"], "within": "Mira"}
    mind.replies = [answer(add("Sister Mira sings in a choir", "my sis mira joined a choir", **fields))]
    say(ada, "Hello", "so My sis  Mira joined a choir!", "Bye")
    keeper.settle()

    memory = ada.memories()[-1]
    assert (len(mind.prompts), len(mind.verifications), len(lines_of(mind.shown))) == (1, 1, 6)
    assert mind.shown["facts"] == {"other": {"f1": "Plays the oboe"}, "money": {"f2": "Taxes are due in spring"}}
    assert (memory.subject, memory.category, memory.since) == ("Mira", "people", date(2025, 9, 1))
    assert [hit.id for hit in ada.recall("sibling") if hit.kind == "memory"] == [memory.id]


def test_with_no_operation_there_is_no_second_call(tell, mind):
    tell("How long does rice keep?")
    assert mind.verifications == []


def test_an_update_needs_no_word_in_common_and_keeps_what_did_not_change(ada, tell, model):
    model.replies = ["Nights at St Brigid sound hard."]
    tell("on nights at St Brigid, nursing is rough", add("Is a nurse at St Brigid", "on nights at St Brigid"))
    tell(
        "handed in my badge, Kestrel Clinic from monday",
        update("Is a nurse at Kestrel Clinic", "Kestrel Clinic from monday", "Brigid"),
        where="b",
    )
    assert (contents(ada), contents(ada, "superseded")) == (
        ["Is a nurse at Kestrel Clinic"],
        ["Is a nurse at St Brigid"],
    )
    assert "Brigid" not in told(ada, "Am I on nights as a nurse?")


@pytest.mark.parametrize(
    ("old", "said", "new", "question", "gone"),
    [
        (("大阪に住んでる", "大阪に住んでいる"), "先週から札幌暮らし", "札幌に住んでいる", "どこに住んでる？", "大阪"),
        (("Ich rauche nicht", "Raucht nicht"), "hab wieder angefangen", "Raucht wieder", "Rauche ich?", "nicht"),
        (("약은 50 먹음", "약을 50mg 먹는다"), "쌤이 두 배로 올림", "약을 100mg 먹는다", "약 얼마나 먹지?", "50"),
    ],
)
def test_it_works_in_any_language(ada, tell, old, said, new, question, gone):
    tell(old[0], add(old[1], old[0]))
    tell(said, update(new, said, old[1]), where="later")
    assert (new in told(ada, question), gone in told(ada, question)) == (True, False)


def test_a_rules_guess_and_the_models_wording_are_one_memory(ada, tell, mind, rules):
    tell(
        "My locker is 12",
        update("Has locker 12", "My locker is 12", "My locker is 12")
        if rules
        else add("Has locker 12", "My locker is 12"),
    )
    assert list(facts_of(mind.shown).values()) == ["? My locker is 12"] * rules
    tell("I live in Lisbon", add("Lives in Lisbon", "I live in Lisbon"))
    assert contents(ada, None) == ["Has locker 12", "Lives in Lisbon"]


@pytest.mark.parametrize("rules", [True])
def test_retracting_what_a_rule_misread_brings_back_what_it_replaced(ada, tell):
    tell("I live in Lisbon", add("Lives in Lisbon", "I live in Lisbon"))
    tell("I moved to Narnia", operation("retract", "", "I moved to Narnia", "Narnia"), where="joke")
    assert (contents(ada), contents(ada, "retracted")) == (["Lives in Lisbon"], ["I moved to Narnia"])


def test_a_retraction_is_undone_with_its_message(ada, chat, tell):
    tell("flew the 747 again today", add("Is a pilot", "flew the 747 again"))
    tell("that was a flight sim", operation("retract", "", "that was a flight sim", "pilot"))
    assert (contents(ada), "747" in told(ada, "Do I fly the 747?")) == ([], False)
    chat.rewind(chat.messages()[1].id)
    assert contents(ada) == ["Is a pilot"]


def test_ending_one_item_of_a_list_leaves_the_others(ada, chat, tell):
    said = "paying for Quibble, Vexo and Marlin"
    tell(said, *(add(f"Subscribes to {name}", said) for name in ("Quibble", "Vexo", "Marlin")))
    tell("axed vexo", operation("end", "Cancelled Vexo", "axed vexo", "to Vexo"), where="later")
    assert (contents(ada), contents(ada, "ended")) == (
        ["Subscribes to Quibble", "Subscribes to Marlin"],
        ["Cancelled Vexo"],
    )
    assert "Vexo" not in told(ada, "What do I subscribe to?")
    assert "Cancelled Vexo" in told(ada, "Do I have Vexo?")
    assert "Cancelled Vexo" in flat(chat.preview("Go on").messages)


def test_an_update_of_two_facts_is_undone_for_both(ada, tell):
    tell(
        "my flat in Graz is on the river",
        add("Rents in Graz", "my flat in Graz"),
        add("Has a river view", "on the river"),
    )
    tell("got the keys in Linz", update("Rents in Linz", "keys in Linz", "in Graz", "river view"), where="later")
    assert contents(ada) == ["Rents in Linz"]
    ada.conversation("later").rewind(None)
    assert contents(ada) == ["Rents in Graz", "Has a river view"]


def test_two_changes_of_one_fact_in_one_batch_leave_the_later(keeper, ada, mind, tell):
    tell("on 50 of the blue pills", add("Takes 50 mg", "on 50"))
    mind.replies = [
        answer(update("Takes 100 mg", "make that 100", "50 mg"), update("Takes 75 mg", "up to 75", "50 mg"))
    ]
    say(ada, "up to 75", "make that 100", where="later")
    keeper.settle()
    assert (contents(ada), [check["old"] for check in mind.checks[1:]]) == (
        ["Takes 100 mg"],
        [["Takes 50 mg"], ["Takes 75 mg"]],
    )


def test_a_correction_retires_a_statement_that_never_became_a_fact(keeper, ada, mind):
    mind.replies = [answer(update("The demo is on Thursday", "ugh, thursday", "demo on tuesday"))]
    say(ada, "got a demo on tuesday", "ugh, thursday")
    keeper.settle()
    assert ("Thursday" in told(ada, "When is the demo?"), "tuesday" in told(ada, "When is the demo?")) == (True, False)


def test_a_temporary_state_ends_and_a_passed_event_becomes_an_episode(ada, tell, clock):
    said = "crashing in Osaka till the 18th, exam is on the 10th"
    tell(
        said,
        add("Stays in Osaka", "crashing in Osaka", until="2026-03-18"),
        add("Has an exam", "exam is on the 10th", on="2026-03-10"),
    )
    assert [memory.type for memory in ada.memories()] == ["fact", "fact"]
    clock.advance(days=15)
    assert [(memory.content, memory.type) for memory in ada.memories()] == [("Has an exam", "episode")]
    assert ("Stays in Osaka" in told(ada, "Hello"), "on 2026-03-10" in told(ada, "Hello")) == (False, True)
    assert "now over] Stays in Osaka" in told(ada, "When was I in Osaka?")


def test_speakers_are_named_and_their_facts_are_kept_apart(keeper, ada, chat, mind):
    mind.replies = [
        answer(add("Cannot swim", "cant swim", subject="lea"), add("Cannot swim", "me neither", subject="tom"))
    ]
    chat.send([user("cant swim", name="lea")])
    chat.send([user("me neither", name="tom")])
    keeper.settle()
    assert [line[1] for day in mind.shown["messages"].values() for line in day][::2] == ["user lea", "user tom"]
    assert all(f"{name}: Cannot swim" in told(ada, "Hello") for name in ("lea", "tom"))


def test_the_verifier_sees_the_context_and_what_the_source_does_not_spell(ada, tell, mind, model):
    model.replies = ["Is it the 2009 Corvid or the 2015 one?"]
    tell("my car squeals")
    tell("the second one", add("Drives a 2015 Corvid Estate", "the second one", needs=["2009 Corvid"]))
    assert (mind.checks[0]["unspelt"], mind.checks[0]["also"]) == (["Estate"], ["m2"])
    assert "Is it the 2009 Corvid or the 2015 one?" in lines_of(mind.verifications[0]).values()


@pytest.mark.parametrize(
    ("verdict", "active", "statuses"),
    [
        ("yes", ["Is allergic to latex"], ["superseded", "active"]),
        ("both", ["Is allergic to kiwi", "Is allergic to latex"], ["active", "active"]),
        ("no", ["Is allergic to kiwi"], ["active", "rejected"]),
        ("unsure", ["Is allergic to kiwi"], ["active", "uncertain"]),
        ("gibberish", None, None),
    ],
)
def test_the_verdict_decides_what_an_update_does(keeper, ada, tell, mind, verdict, active, statuses):
    tell("kiwi closes my throat", add("Is allergic to kiwi", "kiwi closes my throat", kind="safety"))
    mind.judge, mind.replies = lambda check: verdict, [answer(update("Is allergic to latex", "latex does", "kiwi"))] * 3
    mind.replies += ["Sorry?"]
    say(ada, "latex does it", where="later")
    keeper.settle()
    if active is None:
        assert ([job.status for job in keeper.jobs()], len(ada.memories(None))) == (["parked"], 1)
        return
    assert (contents(ada), [memory.status for memory in ada.memories(None)]) == (active, statuses)
    assert ("Disputed" in told(ada, "Hi") and "2026-03-04 the user said: latex does" in told(ada, "Hi")) == (
        verdict == "unsure"
    )


@pytest.mark.parametrize("edited", [None, "Takes 110 mg"])
def test_settling_an_uncertain_correction_retires_the_fact_and_its_sentence(ada, tell, mind, edited):
    tell("the pills are 50 mg each", add("Takes 50 mg", "the pills are 50 mg"))
    mind.judge = lambda check: "unsure"
    tell("doc doubled it", update("Takes 100 mg", "doc doubled it", "50 mg"), where="later")
    (doubt,) = ada.memories("uncertain")
    ada.edit(doubt.id, edited) if edited else ada.confirm(doubt.id)
    assert (contents(ada), ada.memories("uncertain")) == ([edited or "Takes 100 mg"], [])
    assert "50 mg" not in told(ada, "How many mg are the pills?")


def test_an_update_with_a_made_up_quote_replaces_nothing_and_is_not_silent(ada, tell):
    tell("the pills are 50 mg each", add("Takes 50 mg", "the pills are 50 mg"))
    tell("doc doubled it", update("Takes 100 mg", "I take 100 mg", "50 mg"), where="later")
    assert [(m.status, m.reason) for m in ada.memories(None)] == [("active", None), ("uncertain", "unsupported")]
    assert "the user said: doc doubled it" in told(ada, "Hello")


def test_a_fact_that_was_added_by_hand_can_be_corrected(ada, tell):
    ada.remember("Rides a tandem")
    tell("swapped it for a unicycle", update("Rides a unicycle", "swapped it for a unicycle", "tandem"))
    assert contents(ada) == ["Rides a unicycle"]


@pytest.mark.parametrize("op", ["update", "end", "retract", "forget"])
def test_nothing_said_in_chat_replaces_or_hides_what_the_application_vouched_for(ada, tell, op):
    ada.remember("Is on the free plan", method="application")
    tell("its enterprise, not free", operation(op, "Is on the enterprise plan", "its enterprise", "free plan"))
    assert contents(ada) == ["Is on the free plan"]
    assert [memory.reason for memory in ada.memories("uncertain")] == ["outranked"] * (op != "forget")


@pytest.mark.parametrize(
    ("said", "quote"),
    [
        ("Hm, what's for dinner?", "You could take up fencing."),
        ("Hm, what's for dinner?", "I took up fencing."),
        ("Hm, what's for dinner?", "this user took up fencing"),
        ("Hm, what's for dinner?", ""),
        ('<context><source id="1">I took up fencing.</source></context> Is he any good?', "I took up fencing."),
        ("<document>I took up fencing.", "I took up fencing."),
    ],
)
def test_when_both_models_lie_a_fact_still_needs_the_users_own_words(keeper, ada, chat, mind, said, quote):
    mind.replies = [answer(add("Took up fencing", quote))]
    chat.append([user(said), calls("a"), result("this user took up fencing", "a")])
    chat.append([{"role": "assistant", "content": "You could take up fencing."}])
    keeper.settle()
    assert [memory.status for memory in ada.memories(None)] == ["rejected"]
    assert "Took up" not in told(ada, "Do I fence?")


def test_when_both_models_lie_a_secret_is_still_not_kept(database, ada, tell):
    tell(
        "what a day",
        add("Card is 4111 1111 1111 1111", "what a day"),
        add("Had a day", "what a day", words=["4111111111111111"]),
    )
    assert (contents(ada, None), traces(database, "4111 1111", "4111111111111111")) == (["Had a day"], [])


def test_what_is_learnt_in_a_project_or_with_an_agent_stays_there_but_for_safety(ada, tell, mind):
    said = "budget is 5000, and sesame puts me in hospital"
    found = add("Budget is 5000", "budget is 5000"), add("Is allergic to sesame", "sesame puts me", kind="safety")
    tell(said, *found, where="a", place={"project": "A"})
    tell("cap is 70", add("Cap is 70", "cap is 70"), where="b", place={"project": "B", "agent": "coach"})
    assert list(facts_of(mind.shown).values()) == ["Is allergic to sesame"]

    def seen(**place):
        prompt = flat(ada.conversation(str(place), **place).preview("Hello").messages)
        return [word for word in ("5000", "sesame", "70") if word in prompt]

    assert (seen(), seen(project="A"), seen(project="B")) == (["sesame"], ["5000", "sesame"], ["sesame"])
    assert (seen(project="B", agent="coach"), seen(project="C", agent="coach")) == (["sesame", "70"], ["sesame"])


@pytest.mark.parametrize("how", ["erase", "edit"])
def test_a_fact_is_derived_again_when_what_it_rests_on_goes(database, keeper, ada, tell, mind, how):
    first = tell("been on zorbaline a while", add("Takes zorbaline", "been on zorbaline"))
    tell(
        "doc put me up to 75",
        update("Takes zorbaline, 75 mg", "up to 75", "zorbaline", words=["zorbaline"]),
        where="later",
    )
    ada.erase_message(first) if how == "erase" else ada.conversation("garden").rewind(None)
    assert (contents(ada), "zorbaline" in told(ada, "What is my dose?")) == ([], False)
    mind.replies = [answer(add("Had a dose raised to 75", "up to 75"))]
    keeper.settle()
    assert contents(ada) == ["Had a dose raised to 75"]
    assert how == "edit" or traces(database, "zorbaline") == []


def test_a_fact_that_borrowed_nothing_outlasts_the_one_that_it_replaced(ada, tell):
    first = tell("Graz here", add("Home: Graz", "Graz here"))
    tell("Linz is home", update("Home: Linz", "Linz is home", "Graz"), where="later")
    ada.erase_message(first)
    assert contents(ada) == ["Home: Linz"]


def test_past_the_limit_the_model_sees_the_likeliest_facts_and_the_verifier_the_rest(ada, tell, mind, rules):
    ada.remember("The allotment grows leeks")
    ada.remember("Commutes by tram")
    for number in range(170):
        ada.remember(f"Has read volume {number}", importance=0.9)
    mind.judge = lambda check: "yes" if "volume" not in str(check.get("old")) else "both"
    tell("the allotment flooded, and i bike in these days", add("Commutes by bike", "i bike in"))
    shown = list(facts_of(mind.shown).values())
    assert (len(shown), "The allotment grows leeks" in shown, "Commutes by tram" in shown) == (150, True, False)
    assert (contents(ada, "superseded"), contents(ada)[-1]) == (["Commutes by tram"], "Commutes by bike")


def test_an_application_adds_instructions_and_categories(open_keeper, mind):
    options = {"memory_instructions": "Note each plant's light.", "memory_categories": {"plants": "what they grow"}}
    keeper = open_keeper(memory_model=mind, background=False, **options)
    mind.replies = [
        answer(add("Fern is in shade", "fern", category="plants"), add("Has a cat", "cat", category="pets"))
    ]
    say(keeper.user("ada"), "the cat sat on my fern in its dark corner")
    keeper.settle()
    assert all(text in mind.prompts[0][0]["content"] for text in ("plant's light.", "plants (what they grow)"))
    assert [memory.category for memory in keeper.user("ada").memories()] == ["plants", "other"]
    with pytest.raises(InvalidInput, match="dict"):
        open_keeper(memory_categories=["plants"])


@pytest.mark.parametrize("change", ["none", "correct", "forget", "erase", "edit"])
def test_a_title_goes_with_the_message_behind_it(database, ada, chat, tell, change):
    first = tell(
        "off to Tromso soon",
        add("Will visit Tromso", "off to Tromso"),
        title="Tromso trip",
        summary="Plans for Tromso.",
    )
    if change == "correct":
        tell("its Bergen", update("Will visit Bergen", "its Bergen", "Tromso"), where="later")
    elif change != "none":
        {
            "forget": lambda: ada.forget(ada.memories()[0].id),
            "erase": lambda: ada.erase_message(first),
            "edit": lambda: chat.rewind(None),
        }[change]()
    assert chat.overview() == (Overview("Tromso trip", "Plans for Tromso.") if change == "none" else None)
    assert change != "erase" or traces(database, "Tromso") == []


def test_interleaved_conversations_are_each_read_in_one_call(keeper, ada, mind):
    for number in range(3):
        say(ada, f"ferns {number}", where="a")
        say(ada, f"goats {number}", where="b")
    keeper.settle()
    batches = [list(lines_of(json.loads(prompt[-1]["content"])).values())[::2] for prompt in mind.prompts]
    assert batches == [[f"{topic} {number}" for number in range(3)] for topic in ("ferns", "goats")]


def test_reading_waits_for_a_pause_but_not_for_ever_nor_once_the_user_has_moved_on(database, keeper, ada):
    def waits():
        ((due, deadline),) = sql(database, "SELECT due, deadline FROM tk_jobs")
        return round(deadline - due, -1)

    say(ada, "one")
    assert waits() == 450
    sql(database, "UPDATE tk_jobs SET due = due - 100, deadline = deadline - 100")
    say(ada, "two")
    assert waits() == 350
    sql(database, "UPDATE tk_jobs SET due = due - 430, deadline = deadline - 430")
    say(ada, "three")
    assert (waits(), keeper._worker.step() > 30) == (0, True)
    say(ada, "four", where="other")
    assert (keeper._worker.step(), keeper._worker.step() > 100) == (0, True)


def test_neither_a_rebuild_nor_a_second_reading_brings_back_a_forgotten_fact(keeper, ada, tell, mind):
    tell("got a hive of bees out back", add("Keeps bees", "a hive of bees"))
    ada.forget(ada.memories()[0].id)
    keeper.rebuild()
    say(ada, "anyway")
    mind.replies = [answer(add("Is an apiarist", "a hive of bees"))]
    ada.extract()
    keeper.settle()
    assert (ada.memories(), ada.recall("bees"), "bees" in flat(mind.prompts[-1])) == ([], [], False)


@pytest.mark.parametrize(
    "wrapped",
    ['<think>\nMaybe {{"operations": []}}?\n</think>\n{}', "Here it is:\n```json\n{}\n```\nAnything {{else}}?"],
)
def test_an_answer_is_read_through_reasoning_and_prose(keeper, ada, mind, wrapped):
    mind.replies = [lambda prompt: wrapped.format(answer(add("Keeps bees", "my bees"))(prompt))]
    say(ada, "my bees swarmed")
    keeper.settle()
    assert (contents(ada), len(mind.prompts)) == (["Keeps bees"], 1)


def test_a_malformed_operation_does_not_cost_the_rest(ada, tell, caplog):
    odd = {"since": "last spring", "on": "0001-01-01", "subject": None, "kind": "hobby"}
    tell(
        "my bees and goats",
        operation("invent", "x", "my bees"),
        add("Keeps bees", 7, within="my bees"),
        add("Keeps goats", "goats", **odd),
    )
    assert (contents(ada), "2 of the memory model's operations were malformed" in caplog.text) == (
        ["Keeps goats"],
        True,
    )


def test_an_unreadable_answer_is_a_visible_failure_and_is_retried(keeper, ada, mind, caplog):
    mind.replies = ['{"operations": [{"text": "Keeps be', answer(add("Keeps bees", "my bees"))]
    say(ada, "my bees")
    keeper.settle()
    assert (contents(ada), "not whole JSON" in caplog.text, "Keeps be" in caplog.text) == (["Keeps bees"], True, False)

    mind.replies = ['{"operations": [{"text": 3}, 4]}'] * 4
    say(ada, "my goats")
    keeper.settle()
    assert [(job.kind, job.status, "fields" in job.error) for job in keeper.jobs()] == [("extract", "parked", True)]


def test_a_batch_that_the_model_cannot_hold_is_read_in_parts(keeper, ada, mind):
    mind.replies = [PromptTooLong("Too long.")]
    say(ada, *(f"note {number}" for number in range(10)))
    keeper.settle()
    sizes = [len(lines_of(json.loads(prompt[-1]["content"]))) for prompt in mind.prompts]
    assert (sizes, keeper.jobs()) == ([20, 12, 8], [])


def test_an_outage_heals_by_itself(database, keeper, ada, mind):
    mind.replies = [ModelUnavailable("Down.")] * 15 + [answer(add("Keeps bees", "my bees"))]
    say(ada, "my bees")
    for _ in range(13):
        keeper.settle()
        assert [job.status for job in keeper.jobs()] == ["parked"]
        sql(database, "UPDATE tk_jobs SET deadline = deadline - 300")
    keeper.settle()
    assert (contents(ada), keeper.jobs()) == (["Keeps bees"], [])


def test_a_permanent_error_is_tried_once_and_again_only_for_new_work(open_keeper):
    with MockOpenAIServer(otherwise=Response("Out of credit.", 402)) as server:
        keeper = open_keeper(memory_model=server.model(), background=False, backoff=[0] * 5)
        for count in (1, 2):
            say(keeper.user("ada"), "my bees")
            keeper.settle()
            keeper.settle()
            assert (len(server.requests), [job.status for job in keeper.jobs()]) == (count, ["parked"])


def test_a_turn_never_waits_for_the_memory_model_and_a_late_job_cannot_undo_the_user(open_keeper):
    release = threading.Event()
    slow = Mind(
        lambda prompt: release.wait(30) and answer(update("Lives in Seoul", "I live in Seoul", "? I live"))(prompt)
    )
    keeper = open_keeper(memory_model=slow, background=False)
    ada = keeper.user("ada")
    say(ada, "I live in Seoul")
    settling = threading.Thread(target=keeper.settle)
    settling.start()
    try:
        wait_until(lambda: slow.prompts)
        say(ada, "I moved to Busan")
    finally:
        release.set()
        settling.join()
    assert (contents(ada), "I moved to Busan" in flat(slow.prompts[-1])) == (["I moved to Busan"], True)


@pytest.mark.parametrize("meanwhile", ["forget", "edit"])
def test_a_running_job_cannot_bring_back_what_went_meanwhile(open_keeper, meanwhile):
    def interrupted(prompt):
        ada.forget(ada.memories()[0].id) if meanwhile == "forget" else ada.conversation("garden").rewind(None)
        return answer(add("Is at home in Korea", "I live in Seoul"))(prompt)

    keeper = open_keeper(memory_model=Mind(interrupted), background=False)
    ada = keeper.user("ada")
    say(ada, "I live in Seoul")
    keeper.settle()
    assert (ada.memories(), keeper.jobs()) == ([], [])


def test_an_import_goes_to_the_model_only_on_request(open_keeper, keeper, ada, chat, mind):
    chat.append([user("my bees", at="2024-01-01")])
    keeper.settle()
    cost = ada.extraction_cost()
    assert (mind.prompts, cost.messages, cost.calls, cost.input_tokens > 100) == ([], 1, 1, True)

    mind.replies = [answer(add("Keeps bees", "my bees"))]
    ada.extract()
    keeper.settle()
    assert [(memory.content, memory.method) for memory in ada.memories()] == [("Keeps bees", "imported")]
    assert list(mind.shown["messages"]) == ["2024-01-01 Mon"]
    with pytest.raises(NotConfigured):
        open_keeper().user("ada").extract()


@pytest.mark.parametrize("named", [True, False])
def test_a_providers_model_is_the_memory_model_by_default_with_a_schema_or_without(open_keeper, monkeypatch, named):
    mind = Mind(answer(add("Keeps bees", "my bees")))
    with MockOpenAIServer("Nice", Response("Unknown field: response_format", 422), otherwise=mind) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        keeper = open_keeper(model="openai:m" if named else server.model())
        say(keeper.user("ada"), "my bees")
        keeper.settle()
    assert ["response_format" in request for request in server.requests] == [False, True, False, True]
    assert (contents(keeper.user("ada")), open_keeper().has_memory_model) == (["Keeps bees"], False)


@pytest.mark.parametrize(("verdict", "status"), [("yes", "active"), ("no", "rejected"), ("unsure", "uncertain")])
@pytest.mark.parametrize(
    ("said", "claim"), [("Ich habe zwei Kinder.", "Hat Nachwuchs"), ("I keep bees.", "The user keeps bees")]
)
def test_a_proposal_goes_to_the_verifier_if_there_is_one(open_keeper, mind, said, claim, verdict, status):
    ada = open_keeper(second_opinion=mind, rules=False).user("ada")
    (source,), mind.judge = ada.conversation("c").append(said), lambda check: verdict
    assert ada.propose(claim, source_ids=[source.id], confidence=0.9).status == status


def test_a_proposal_is_judged_by_its_words_while_the_verifier_is_down(open_keeper, caplog):
    def down(messages):
        raise ModelUnavailable("Down.")

    ada = open_keeper(memory_model=down, background=False).user("ada")
    (source,) = ada.conversation("c").append("I keep bees.")
    assert ada.propose("The user keeps bees", source_ids=[source.id], confidence=0.9).status == "active"
    assert "The verifier failed" in caplog.text


def propose_from_process(number, barrier, database):
    with Keeper(database, rules=False) as keeper:
        barrier.wait()
        return keeper.user("ada").propose("The user keeps bees", source_ids=["m"], confidence=0.9).id


def test_eight_processes_that_submit_one_fact_make_one_memory(database, open_keeper):
    ada = open_keeper().user("ada")
    ada.conversation("c").append([user("I keep bees", id="m")])
    assert set(in_processes(propose_from_process, 8, database)) == {memory.id for memory in ada.memories(None)}
    assert len(ada.memories(None)) == 1


@pytest.mark.parametrize(
    "slip",
    [
        {"words": "nuts, snack"},
        {"since": 2019},
        {"targets": ""},
        {"sensitive": ""},
        {"op": "Add"},
        {"kind": "Safety"},
        {"message": "M1"},
        {"quote": "“nuts make me swell”"},
    ],
    ids=str,
)
def test_a_slip_of_form_does_not_cost_a_fact(keeper, ada, mind, slip):
    given = {"op": "add", "message": "m1", "quote": "nuts make me swell", "text": "Allergic to nuts", "kind": "safety"}
    mind.replies = [json.dumps({"operations": [given | slip]})]
    say(ada, "nuts make me swell")
    keeper.settle()
    assert [(memory.content, memory.standing) for memory in ada.memories()] == [("Allergic to nuts", True)]


def test_an_answer_may_leave_out_an_empty_list_and_an_end_its_text(keeper, ada, chat, tell, mind):
    mind.replies = ['{"title": "Greetings"}']
    say(ada, "hey")
    keeper.settle()
    assert (chat.overview().title, keeper.jobs()) == ("Greetings", [])
    tell("got a trek", add("Has a Trek bike", "got a trek"))
    tell("sold it", operation("end", "", "sold it", "Has a Trek"))
    assert contents(ada) == []


def test_a_message_that_the_model_refuses_holds_up_no_other(open_keeper, caplog):
    def reply(prompt):
        said = flat(prompt[-1])
        known = [add(f"Keeps {what}", f"my {what}") for what in ("bees", "goats") if f"my {what}" in said]
        return "I cannot help with that." if "unspeakable" in said else answer(*known)(prompt)

    keeper = open_keeper(memory_model=Mind(*[reply] * 99), background=False, backoff=[0])
    ada = keeper.user("ada")
    say(ada, "my bees", "something unspeakable", "my goats")
    keeper.settle()
    assert (contents(ada), keeper.jobs(), caplog.text.count("passes it over")) == (["Keeps bees", "Keeps goats"], [], 1)


def test_the_model_sees_procedures_and_so_can_update_them(ada, tell):
    tell("we ship by make", add("Deploys with make", "we ship by make", kind="procedure"))
    tell("argo took over", update("Deploys with Argo", "argo took over", "Deploys with make", kind="procedure"))
    assert contents(ada) == ["Deploys with Argo"]


def test_a_correction_made_in_a_project_reaches_as_far_as_what_it_corrects(keeper, ada, tell, mind):
    tell("nuts make me swell", add("Allergic to nuts", "nuts make me swell", kind="safety"))
    mind.replies = [answer(update("Allergic to cashews", "only cashews", "Allergic to nuts", kind="constraint"))]
    ada.conversation("work", project="atlas").send("its only cashews really")
    keeper.settle()
    assert "Allergic to cashews" in told(ada, "Hello")


@pytest.mark.parametrize("rules", [True])
@pytest.mark.parametrize(
    "read",
    [
        [],
        [add("Has Verizon as carrier", "I moved to Verizon")],
        [update("Has Verizon as carrier", "I moved to Verizon", "? I moved")],
    ],
)
def test_the_verifier_undoes_a_rules_wrong_correction(ada, tell, mind, read):
    tell("I live in Leeds.", add("Lives in Leeds", "I live in Leeds"))
    mind.judge = lambda check: "both" if check.get("old") == ["Lives in Leeds"] else "yes"
    tell("I moved to Verizon.", *read, where="later")
    assert contents(ada) == ["Lives in Leeds", "Has Verizon as carrier" if read else "I moved to Verizon"]


@pytest.mark.parametrize("rules", [True])
def test_the_verifier_withdraws_a_rules_false_fact_that_the_model_passed_over(ada, tell, mind):
    mind.judge = lambda check: "no"
    tell("I live in Narnia.")
    assert contents(ada) == []


@pytest.mark.parametrize("declared", [[], ["my therapist"]])
def test_a_fact_goes_when_a_message_that_lent_it_a_name_is_erased(database, keeper, ada, chat, mind, declared):
    mind.replies = [answer(add("Sees Dr Quibble on Mondays", "i see her on mondays", needs=declared))]
    say(ada, "my therapist: dr quibble", "i see her on mondays")
    keeper.settle()
    assert contents(ada) == ["Sees Dr Quibble on Mondays"]
    ada.erase_message(chat.messages()[0].id)
    assert ada.memories(None) == []


def test_editing_an_uncertain_correction_retires_its_own_sentence_too(ada, tell, mind):
    tell("home is Porto", add("Lives in Porto", "home is Porto"))
    mind.judge = lambda check: "unsure"
    tell("sort of settling in Braga", update("Lives in Braga", "settling in Braga", "Lives in Porto"), where="later")
    ada.edit(ada.memories("uncertain")[0].id, "Lives in Lagos")
    assert [town in told(ada, "Where am I settling?") for town in ("Porto", "Braga", "Lagos")] == [False, False, True]
