"""What is forgotten reaches no model again, in whatever words a reply repeated it."""

import pytest

from tests.support.basics import (
    assistant,
    exported_apart_from_messages,
    facts,
    flat,
    result,
    shown,
    texts,
    traces,
    user,
)
from tests.support.minds import add, answer
from turnkeeper import Keeper, ModelUnavailable
from turnkeeper.testing import tool_call

SALARY, PARAPHRASE = "My salary is 85,000 dollars.", "On eighty-five grand a year you could rent a flat."
ADDRESS = "My address is 12 Zorblax Street, Leeds."


@pytest.fixture(params=["by the application", "in a chat"])
def forget(request, ada):
    def forget(topic):
        if request.param == "in a chat":
            ada.conversation("settings").send(f"Please forget my {topic}.")
        else:
            ada.forget(next(memory.id for memory in ada.memories() if topic in memory.content))

    return forget


def test_it_leaves_its_own_window_and_a_fork_but_not_the_log(ada, chat, model, forget):
    model.replies = ["Ferns like shade."]
    chat.send("What do ferns like?")
    chat.send(ADDRESS)
    fork = chat.fork("fork")
    forget("address")
    for each in (chat, fork):
        assert ("Zorblax" in shown(each, "Where to?"), "Ferns like shade." in shown(each, "Where to?")) == (False, True)
        assert ADDRESS in texts(each)


@pytest.mark.parametrize("where", ["garden", "elsewhere"])
def test_a_paraphrase_by_a_reply_that_saw_it_goes_too(keeper, ada, chat, model, forget, where):
    model.replies = ["Noted.", PARAPHRASE, "As I said, eighty-five grand is enough to rent."]
    chat.send(SALARY)
    other = ada.conversation(where)
    other.send("Can I rent on my salary?")
    other.send("Are you sure?")
    assert "eighty-five" in shown(ada.conversation("new"), "What did you say about renting a flat?")
    forget("salary")
    for _ in range(2):
        assert "eighty-five" not in shown(ada.conversation("new"), "What did you say about renting a flat?")
        assert "eighty-five" not in shown(other, "Go on") + flat([hit.text for hit in ada.recall("rent a flat")])
        keeper.rebuild()
    assert "Are you sure?" in shown(other, "Go on")


def test_an_imported_reply_counts_as_having_seen_what_came_before_it(ada, chat, forget):
    chat.append([user(SALARY), assistant("Noted."), user("Can I rent?"), assistant(PARAPHRASE)])
    forget("salary")
    assert "eighty-five" not in shown(ada.conversation("new"), "What did you say about renting a flat?")


def test_a_reply_that_had_it_only_in_the_profile_stays_in_its_window_unless_it_hints_at_it(ada, chat, model, forget):
    chat.send(ADDRESS)
    model.replies = ["Knead the dough twice.", "Your parcel goes to Zorblax."]
    (baking := ada.conversation("baking")).send("How do I make bread?")
    (post := ada.conversation("post")).send("Where does the parcel go?")
    forget("address")
    assert "Knead" in shown(baking, "And then?")
    assert "Zorblax" not in shown(post, "And then?")
    assert [hit.text for hit in ada.recall("knead dough parcel") if hit.kind == "assistant"] == []


def test_a_reply_that_was_being_written_meanwhile_is_withheld_too(ada, chat, forget):
    chat.send(SALARY)
    with chat.turn("Can I rent?") as turn:
        forget("salary")
        turn.commit(PARAPHRASE)
    assert "eighty-five" not in shown(chat, "Go on") + shown(ada.conversation("new"), "What about renting a flat?")


def test_the_user_may_state_it_anew(ada, chat, model, forget):
    chat.send(ADDRESS)
    forget("address")
    model.replies = ["Zorblax Street it is."]
    chat.send(ADDRESS)
    assert shown(chat, "Go on").count("Zorblax Street it is.") == len(facts(ada)) == 1


def test_a_job_that_was_queued_does_not_show_it_to_the_memory_model_or_the_embedder(open_keeper, mind):
    embedded = []
    keeper = open_keeper(
        memory_model=mind, embedder=lambda texts: embedded.extend(texts) or [[1.0, 2.0]] * len(texts), background=False
    )
    ada = keeper.user("ada")
    ada.conversation("a").append([user(ADDRESS), assistant("Zorblax, got it."), user("I keep bees.")])
    ada.forget(ada.memories()[0].id)
    keeper.settle()
    assert "bees" in flat(mind.prompts) and "bees" in flat(embedded)
    assert "Zorblax" not in flat([mind.prompts, mind.verifications, embedded])


def test_another_mention_goes_but_not_one_of_a_name_that_is_still_known(ada, chat):
    chat.append([user("Send the pizza to 12 Zorblax Street please."), user("Maya plays the oboe on Sundays.")])
    ada.remember("The user's sister is Maya.")
    for content in (ADDRESS, "The user owes money to Maya."):
        ada.forget(ada.remember(content).id)
    assert ada.recall("pizza Zorblax") == []
    assert "Maya plays the oboe" in shown(ada.conversation("new"), "Who plays the oboe?")


def test_no_copy_stays_in_a_handoff_a_search_result_or_another_facts_quote(open_keeper, mind):
    keeper = open_keeper(memory_model=mind, background=False)
    ada, said = keeper.user("ada"), "got a locker at Zorblax gym, and took up fencing"
    chat, target = ada.conversation("a"), ada.conversation("b", agent="coach")
    mind.replies = [answer(add("Has a locker at Zorblax gym", said), add("Took up fencing", said), title="Zorblax")]
    chat.send(said)
    keeper.settle()
    locker = ada.memories()[0]
    chat.handoff(target, facts=[locker], uncertainties=["Perhaps still has a locker at Zorblax gym"])
    call = tool_call("search_memory", {"words": "locker"})
    target.append([user("Look it up"), call, target.search_memory(call["tool_calls"][0])])
    assert "Zorblax" in target.messages()[-1].text
    ada.forget(locker.id)
    assert "Zorblax" not in exported_apart_from_messages(ada) + flat([each.data for each in target.events()])
    assert (facts(ada), keeper.verify()) == (["Took up fencing"], [])


def test_no_copy_stays_in_the_notice_of_a_keeper_with_no_model(database):
    with Keeper(database) as keeper:
        fact = (ada := keeper.user("ada")).remember(ADDRESS)
        assert "Zorblax" in ada.conversation("a").send("Hello").text
        ada.forget(fact.id)
        assert "Zorblax" not in flat(list(ada.export()))


def test_a_tool_calls_arguments_and_its_result_leave_the_window(ada, chat, forget):
    ada.remember(ADDRESS)
    with chat.turn("Order a pizza") as turn:
        turn.add([call := tool_call("order", {"to": "12 Zorblax Street"}), result("sent", call["tool_calls"][0]["id"])])
        turn.commit("Done.")
    forget("address")
    assert "Zorblax" not in shown(chat, "Thanks")
    assert not (ada.erase_forgotten() and "Zorblax" in flat(list(ada.export())))


def test_a_reply_that_saw_an_erased_message_is_quoted_nowhere_else(ada, chat, model):
    model.replies = ["Noted.", PARAPHRASE]
    said = chat.send(SALARY).plan.current_ids[0]
    chat.send("Can I rent?")
    ada.erase_message(said)
    assert "eighty-five" not in shown(ada.conversation("new"), "What did you say about renting a flat?")


def test_erasing_one_source_of_a_replaced_fact_keeps_the_other(ada):
    first = ada.conversation("a").send("I live in Seoul.")
    ada.conversation("b").send("I live in Seoul.")
    ada.conversation("c").send("I moved to Busan.")
    ada.erase_message(first.plan.current_ids[0])
    assert [hit.text for hit in ada.recall("Seoul") if "Seoul" in hit.text] == []
    ada.conversation("c").rewind(None)
    assert facts(ada) == ["I live in Seoul"]
    assert ada.recall("Seoul")


def test_a_part_of_it_in_a_handoff_goes_too(ada, chat, forget):
    chat.send(ADDRESS)
    chat.handoff(courier := ada.conversation("b", agent="courier"), issues=["Parking on Zorblax Street is hard"])
    forget("address")
    assert "Zorblax" not in shown(courier, "Go on")
    ada.erase_forgotten()
    assert "Zorblax" not in exported_apart_from_messages(ada)


def test_another_mention_in_korean_goes_too(ada, chat):
    chat.append([user("저는 부산에 살아요"), user("부산은 요즘 비 많이 와")])
    ada.forget(ada.memories()[0].id)
    assert ada.recall("부산 비") == []


def test_a_regeneration_or_a_retry_does_not_send_it_again(ada, chat, model, forget):
    chat.send(SALARY)
    model.replies = [ModelUnavailable("down")]
    with pytest.raises(ModelUnavailable):
        (other := ada.conversation("other")).send(SALARY, idempotency_key="k")
    forget("salary")
    model.prompts.clear()
    chat.regenerate()
    other.send(SALARY, idempotency_key="k")
    assert (len(model.prompts), "85,000" in flat(model.prompts)) == (2, False)


def test_a_fact_that_was_never_in_a_message_leaves_no_byte_behind(database, ada):
    ada.forget(ada.remember(ADDRESS).id)
    assert traces(database, "Zorblax") == []
