"""Agents share typed handoffs, and nothing else."""

import dataclasses
import runpy

import pytest

from tests.support.basics import ROOT, assistant, count_of, flat, result, user
from turnkeeper import InvalidInput, NotFound
from turnkeeper.testing import tool_call


@pytest.fixture
def agents(ada):
    return [ada.conversation(name, project="app", agent=name) for name in ("research", "code", "review")]


@pytest.fixture
def findings(agents):
    return agents[0].append(
        [
            user("I keep the staging key in the zebra drawer. My deadline is Friday."),
            tool_call("read_docs"),
            result("Welcome, giraffe. The API allows 100 requests per minute. Batching is not supported."),
            assistant("The cache lasts an hour."),
        ]
    )


def cite(content, message):
    return {"content": content, "source_ids": [message.id]}


def texts(items):
    return [item.text for item in items]


def test_only_what_its_sources_bear_out_arrives_as_fact(agents, findings):
    research, code, _ = agents
    asked, _, docs, guess = findings
    true = [cite("The API allows 100 requests per minute", docs), cite("The user's deadline is Friday", asked)]
    false = [cite("Batching is supported", docs), cite("The cache lasts an hour", guess), "The API is free"]
    handoff = research.handoff(code, facts=true + false, artefacts=["notes.md"], issues="Pick a client")

    assert [(item.text, item.source_ids, item.evidence) for item in handoff.facts] == [
        (true[0]["content"], [docs.id], "tool"),
        (true[1]["content"], [asked.id], "user"),
    ]
    assert (len(handoff.uncertainties), texts(handoff.artefacts + handoff.issues)) == (3, ["notes.md", "Pick a client"])
    messages, plan = code.preview("Write the client")
    assert (len(plan.handoff_ids), plan.uncertain_ids) == (4, [item.id for item in handoff.uncertainties])
    assert flat(messages).index("100 requests") < flat(messages).index("<unverified>") < flat(messages).index("is free")
    assert code.handoffs() == [handoff]


def test_an_uncertain_item_stays_uncertain_however_it_is_passed_on(ada, agents, findings):
    research, code, review = agents
    doubt = ada.propose("The user's deadline is Friday", source_ids=[findings[0].id], confidence=0.2)
    first = research.handoff(code, facts=[cite("The API allows 100 requests per minute", findings[2]), doubt])
    (echo,) = code.append([assistant("The user's deadline is Friday.")])
    forged = dataclasses.replace(first.uncertainties[0], kind="fact")
    second = code.handoff(review, facts=[*first.facts, forged, cite("The user's deadline is Friday", echo)])
    assert (texts(second.facts), second.facts[0].source_ids) == (texts(first.facts), [findings[2].id])
    assert len(second.uncertainties) == 2


def test_one_agents_messages_reach_no_other_agents_prompt_or_recall(ada, agents, findings):
    research, code, _ = agents
    research.handoff(code, facts=[cite("The API allows 100 requests per minute", findings[2])])
    question = "Which drawer has the staging key? What of the cache, the deadline, batching?"
    for chat in (code, ada.conversation("plain"), ada.conversation("lead", project="app")):
        seen = flat(chat.preview(question).messages) + str(chat.recall(question))
        assert [word for word in ("zebra", "giraffe", "an hour", "Friday") if word in seen] == []
    assert "zebra" in str(ada.conversation("again", project="app", agent="research").recall(question))


def test_an_agent_cannot_hand_over_what_it_cannot_see(keeper, ada, agents, findings):
    research, code, review = agents
    private = ada.remember("The key is blue", scope="agent", scope_id="research")
    for fact in (private, cite("The API allows 100 requests per minute", findings[2])):
        with pytest.raises(NotFound):
            code.handoff(review, facts=[fact])
    for to, items in ((keeper.user("bob").conversation("c"), ["x"]), (research, ["x"]), (code, []), (code, [3])):
        with pytest.raises(InvalidInput):
            research.handoff(to, issues=items)
    assert review.handoffs() == code.handoffs() == []


def test_a_handed_fact_goes_with_its_memory_or_its_source(keeper, ada, agents, findings):
    research, code, _ = agents
    facts = [ada.remember(f"The {thing} is blue", key=thing, scope="agent", scope_id="research") for thing in "AB"]
    facts.append(cite("The API allows 100 requests per minute", findings[2]))
    assert research.handoff(code, facts=facts) == research.handoff(code, facts=facts)
    keeper.rebuild()
    assert (count_of(code, "handoff"), len(code.preview("Go").plan.handoff_ids)) == (1, 3)

    ada.edit(facts[0].id, "The A is red")
    ada.forget(facts[1].id)
    research.rewind(findings[0].id)
    assert (code.handoffs()[0].facts, "<handoff>" in flat(code.preview("Go").messages)) == ([], False)


def test_the_example_runs(capsys):
    runpy.run_path(str(ROOT / "examples/agents.py"), run_name="__main__")
    assert "<unverified>" in capsys.readouterr().out
