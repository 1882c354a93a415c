"""Lists, usage, prompts, jobs and metrics, over HTTP and on the command line."""

import json

import pytest
from prometheus_client.parser import text_string_to_metric_families
from starlette.testclient import TestClient

from tests.support.basics import user
from tests.support.serving import Served
from turnkeeper import Keeper
from turnkeeper.server import create_app


@pytest.fixture
def http(open_keeper, mind):
    keeper = open_keeper(memory_model=mind, backoff=[], background=False)
    with TestClient(create_app(keeper, api_key="k"), headers={"x-api-key": "k"}) as client:
        client.keeper = keeper
        for name in ("ada", "bob"):
            client.post(f"/v1/users/{name}/conversations/c/turns", json={"content": "I live in Seoul."})
        yield client


def samples(text):
    return {
        (s.name, *s.labels.values()): s.value for family in text_string_to_metric_families(text) for s in family.samples
    }


def test_a_sidebar_can_be_drawn(http):
    chats = "/v1/users/ada/conversations"
    changed = http.patch(f"{chats}/c", json={"title": "Home", "metadata": {"a": 1}, "archived": True}).json()
    assert (http.get(chats).json()["data"], http.get(f"{chats}/c").json()) == ([], changed)
    assert http.get(chats, params={"archived": "all", "search": "home", "metadata": '{"a": 1}'}).json()["data"] == [
        changed
    ]
    assert http.get(chats, params={"metadata": "a=1"}).status_code == 400
    question, reply = http.get(f"{chats}/c/messages").json()["data"]
    assert http.get(f"{chats}/c/messages", params={"before": reply["id"]}).json() == {"data": [question], "next": None}
    assert http.get(f"/v1/users/ada/messages/{reply['id']}").json() == reply | {"conversation_id": "c"}
    assert http.get(f"/v1/users/ada/messages/{reply['id']}/prompt").json()["exact"]


def test_a_key_sees_no_more_than_is_its_own(http):
    own, other = ({"x-api-key": http.keeper.keys.issue(**scope)[0]} for scope in ({"user": "bob"}, {"tenant": "other"}))

    def listed(headers, **params):
        return [each["id"] for each in http.get("/v1/users", headers=headers, params=params).json()["data"]]

    assert [listed({}), listed(own), listed(own, search="ada"), listed(other)] == [["ada", "bob"], ["bob"], [], []]
    paths = "/v1/usage", "/v1/jobs", "/metrics", "/v1/users/ada/usage", "/v1/users/bob/messages/any/prompt"
    assert {http.get(path, headers=own).status_code for path in paths} == {403}
    assert [http.get(path, headers=other).json() for path in paths[:2]] == [[], []]
    assert [http.get("/metrics", headers=headers).status_code for headers in (other, {"x-api-key": ""})] == [403, 401]
    assert [(row["user_id"], row["calls"]) for row in http.get("/v1/usage?by=user").json()] == [("ada", 1), ("bob", 1)]


def test_parked_jobs_are_listed_measured_and_retried(http, mind):
    before = samples(http.get("/metrics").text)
    http.post("/v1/users/cy/conversations/c/turns", json={"content": "I am allergic to kiwi."})
    mind.replies = [RuntimeError("down")] * 3
    http.keeper.settle()
    after = samples(http.get("/metrics").text)
    rises = [
        after[key] - before[key]
        for key in (("turnkeeper_claims_total", "active"), ("turnkeeper_turn_duration_seconds_count", "committed"))
    ]
    assert (rises, after["turnkeeper_jobs", "extract", "parked"]) == ([1, 1], 3)
    assert len(http.get("/v1/jobs?status=parked").json()) == 3
    other = {"x-tenant-id": "other"}
    assert [http.post("/v1/jobs/retry", headers=headers).json()["queued"] for headers in (other, {})] == [0, 3]
    assert samples(http.get("/metrics").text)["turnkeeper_job_lag_seconds", "extract"] > 0


def test_metrics_add_up_across_worker_processes(tmp_path):
    with Served(str(tmp_path / "chat.db"), None, "--workers", "2") as served:
        for number in range(8):
            url = f"/v1/users/u{number}/conversations/c/turns"
            served.http.post(url, json={"content": "Hi"}, headers={"connection": "close"})
        assert samples(served.http.get("/metrics").text)["turnkeeper_turn_duration_seconds_count", "committed"] == 8


def test_the_command_line_lists_labels_prices_and_shows_a_prompt(run, tmp_path):
    with Keeper(tmp_path / "turnkeeper.db", model=lambda _: "Hello") as keeper:
        keeper.user("default").conversation("old").append([user("I am allergic to kiwi.")])
        keeper.user("default").conversation("c").send("What can I eat?")
    assert json.loads(run("label", "c", "--title", "Dinner")[1])["title"] == "Dinner"
    assert ["Dinner" in (shown := run("conversations", "--limit", "1")[1]), "--after" in shown] == [True, True]
    assert run("users", "def")[1].splitlines()[1].split()[:2] == ["default", "2"]
    assert run("usage", "--by", "user,purpose")[1].splitlines()[1].split()[:3] == ["default", "reply", "1"]
    assert ("kiwi" in (shown := run("prompt")[1]), "matches the stored hash" in shown) == (True, True)
