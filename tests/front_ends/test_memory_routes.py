"""The routes that list, count and import memories. They run in this process, since the logic is the library's."""

import json

import pytest
from fastapi.testclient import TestClient

from tests.support.serving import KEY
from turnkeeper import Keeper
from turnkeeper.server import create_app

URL = "/v1/users/ada/memories"


@pytest.fixture(scope="module")
def http():
    with Keeper(":memory:") as keeper:
        yield TestClient(
            create_app(keeper, api_key=KEY), "http://127.0.0.1", headers={"Authorization": f"Bearer {KEY}"}
        )


def test_memories_are_filtered_paged_counted_and_fetched(http):
    bodies = [{"content": f"Note {n}", "category": "work", "metadata": {"odd": n % 2 == 1}} for n in range(6)]
    stored = [http.post(URL, json=body).json() for body in bodies]
    filters = {"search": "NOT", "category": "work", "metadata": json.dumps({"odd": True}), "order": "newest"}
    first = http.get(URL, params=filters | {"limit": 2}).json()
    assert first == {"data": [stored[5], stored[3]], "next": stored[3]["id"]}
    assert http.get(URL, params=filters | {"after": first["next"]}).json() == {"data": [stored[1]], "next": None}
    counts = http.get(f"{URL}/counts").json()
    assert (counts["status"]["active"], counts["category"]) == (6, {"work": 6})
    assert http.get(f"{URL}/{stored[0]['id']}").json() == stored[0]
    assert http.get(f"/v1/users/bob/memories/{stored[0]['id']}").status_code == 404
    assert {http.get(URL, params={"metadata": bad}).json()["code"] for bad in ("{", "[1]")} == {"invalid_input"}


def test_a_dated_memory_is_recalled_by_its_metadata(http):
    dated = http.post("/v1/users/cy/memories", json={"content": "Likes gin", "at": "2020-01-01", "metadata": {"a": 1}})
    (hit,) = http.post("/v1/users/cy/recall", json={"metadata": {"a": 1}}).json()
    assert (hit["id"], hit["day"]) == (dated.json()["id"], "2020-01-01")


def test_an_import_takes_only_its_users_memories_and_never_names_a_file(http):
    url = "/v1/users/dee/memories"
    saved = {"results": [{"memory": "Likes tea", "user_id": "d"}, {"memory": "Likes rum", "user_id": "bob"}]}
    report = http.post(f"{url}/import?from_user=d", json=saved).json()
    assert (report["memories"], len(report["problems"])) == (1, 1)
    assert [each["content"] for each in http.get(f"{url}?status=uncertain").json()["data"]] == ["Likes tea"]
    refused = http.post(f"{url}/import", json="mem0.json").json()
    assert (refused["code"], "Cannot read" in refused["detail"]) == ("invalid_input", False)
