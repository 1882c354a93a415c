"""`turnkeeper eval`: with no model, a live one, a recording, and requests that are answered from a file."""

import json

import pytest

from tests.support.basics import flat
from tests.support.minds import Mind, add, answer, facts_of, update
from turnkeeper.testing import MockOpenAIServer

LIFE = {
    "id": "one",
    "language": "en",
    "conversations": [
        {
            "id": "a",
            "at": "2026-02-01T10:00:00Z",
            "messages": [{"role": "user", "content": "my job at Orlane is dull"}],
        },
        {"id": "b", "at": "2026-03-01T10:00:00Z", "messages": [{"role": "user", "content": "signed with Vauban!"}]},
    ],
    "questions": [
        {"text": "where is the job", "kind": "update", "answer": "Vauban", "needs": ["vauban"], "stale": ["orlane"]},
        {"text": "is my job dull", "kind": "forgotten", "answer": "Unknown", "never": ["dull"]},
    ],
}


def reply(messages):
    """Every part that a model plays in an evaluation."""
    system = messages[0]["content"]
    if "You grade" in system:
        shown = json.loads(messages[-1]["content"])
        return "Right." if shown["expected"] in shown["reply"] else "wrong"
    if messages[0]["role"] != "system":
        return "Vauban" if "Vauban" in flat(messages) else "Orlane"
    known = facts_of(json.loads(messages[-1]["content"]))
    found = (
        update("Works at Vauban", "signed with Vauban", "Orlane") if known else add("Works at Orlane", "job at Orlane")
    )
    return Mind(answer(found))(messages)


@pytest.fixture
def evaluate(run, tmp_path):
    (tmp_path / "lives.jsonl").write_text(json.dumps(LIFE))

    def evaluate(*arguments, **variables):
        status, output, error = run("eval", "lives.jsonl", "--json", *arguments, **variables)
        return status, json.loads(output or "null"), error

    return evaluate


def counts(report):
    return {name: (share["count"], share["of"]) for name, share in report["all"].items()}


WITH_A_MODEL = {
    "right": (1, 2),
    "wrong": (1, 2),
    "needed_in_prompt": (1, 1),
    "old_value_alone": (0, 1),
    "forgotten_leaks": (0, 1),
}


def test_with_no_model_it_scores_the_prompts_and_explains_each_miss(evaluate, run):
    status, report, error = evaluate()
    assert (status, "No memory model is set" in error) == (0, True)
    assert counts(report) == {
        "right": (0, 0),
        "wrong": (0, 0),
        "needed_in_prompt": (0, 1),
        "old_value_alone": (1, 1),
        "forgotten_leaks": (1, 1),
    }
    assert (list(report["by_kind"]), list(report["by_language"])) == (["forgotten", "update"], ["en"])
    assert "/vauban/ is in no memory, and its message was left out" in run("eval", "lives.jsonl")[1]


def test_a_live_models_answers_are_recorded_and_replayed_with_no_network(evaluate):
    with MockOpenAIServer(otherwise=reply) as server:
        live = evaluate("--model", "openai:m", "--answers", "answers.jsonl", OPENAI_BASE_URL=server.url)
    assert (live[0], counts(live[1]), live[1]["memory_calls_per_message"]) == (0, WITH_A_MODEL, 2)
    assert evaluate("--answers", "answers.jsonl") == live


def test_with_no_model_at_hand_it_writes_its_requests_and_takes_the_answers_back(evaluate, tmp_path):
    purposes = []
    while (outcome := evaluate("--answers", "answers.jsonl", "--requests", "requests.jsonl"))[0] == 3:
        asked = [json.loads(line) for line in (tmp_path / "requests.jsonl").read_text().splitlines()]
        purposes.append({request["purpose"] for request in asked})
        with (tmp_path / "answers.jsonl").open("a") as file:
            file.writelines(json.dumps({"id": each["id"], "answer": reply(each["messages"])}) + "\n" for each in asked)
    assert (counts(outcome[1]), purposes) == (WITH_A_MODEL, [{"memory"}] * 4 + [{"answer"}, {"grade"}])


@pytest.mark.parametrize(
    ("life", "arguments", "says"),
    [
        (LIFE | {"questions": [{"text": "x", "needs": ["("]}]}, (), "line 1: A regular expression is malformed"),
        (LIFE | {"conversations": [{"id": "a", "at": "3/4/26", "messages": []}]}, (), "ISO 8601"),
        (LIFE | {"questions": [{"text": "x", "need": ["y"]}]}, (), "'need', which should be 'needs'"),
        (LIFE | {"questions": []}, (), "no life with a question"),
        (LIFE | {"timezone": "Mars"}, (), "In the life 'one': The timezone"),
        (LIFE, ("--on", "2026-02-15"), "Pass a later --on"),
        (LIFE, ("--requests", "lives.jsonl"), "must not be one of the files"),
        (LIFE, ("--answers", "missing.jsonl"), "no missing.jsonl to replay"),
    ],
)
def test_bad_input_is_named(evaluate, tmp_path, life, arguments, says):
    (tmp_path / "lives.jsonl").write_text(json.dumps(life))
    status, report, error = evaluate(*arguments)
    assert (status, report, says in error, "Traceback" in error) == (1, None, True, False)
