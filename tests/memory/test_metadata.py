"""What an application adds to a memory: its own metadata, and the fact's original date."""

from datetime import UTC, datetime

import pytest

from tests.support.basics import facts, flat, shown, traces, user
from tests.support.minds import update
from turnkeeper import Forbidden, InvalidInput, Keeper, LimitExceeded

CRM = {"source": "crm-zq", "tags": ["a", 1], "paid": True}


@pytest.fixture
def keeper(open_keeper, clock, mind):
    keeper = open_keeper(clock=clock, memory_model=mind, background=False)
    yield keeper
    assert keeper.verify() == []


def test_metadata_follows_a_fact_reaches_no_model_and_goes_with_it(keeper, ada, tell, model, mind, database, tmp_path):
    first = ada.remember("I live in Seoul", key="home", metadata=CRM)
    ada.edit(first.id, "I live in Daegu")
    tell("unpacking in Faro", update("Lives in Faro", "unpacking in Faro", "Daegu"))
    ada.confirm(ada.memories()[0].id)
    last = ada.remember("I live in Porto", key="home")
    assert [version.metadata for version in ada.versions(last.id)] == [CRM] * 5
    last.metadata["tags"].clear()
    ada.conversation("other").send("Where do I live?")
    assert "crm-zq" not in "".join(map(flat, [*model.prompts, *mind.prompts]))

    before = ada.memories(None)
    keeper.rebuild()
    keeper.export(tmp_path / "all.jsonl")
    with Keeper(":memory:", clock=lambda: last.created_at) as restored:
        restored.restore(tmp_path / "all.jsonl")
        assert restored.user("ada").memories(None, metadata=CRM) == ada.memories(None) == before
    assert ada.remember("I live in Porto", key="home", metadata={}).metadata == {}
    ada.forget(last.id)
    assert traces(database, "crm-zq") == []


def test_a_proposals_metadata_is_erased_with_its_message(open_keeper, database):
    ada = open_keeper(rules=False).user("ada")
    (said,) = ada.conversation("c").append([user("I keep bees.")])
    proposed = [
        ada.propose("The user keeps bees", source_ids=[said.id], confidence=1, metadata=metadata)
        for metadata in ({"run": 1}, CRM, None)
    ]
    assert [(each.status, each.metadata) for each in proposed] == [("active", {"run": 1})] + [("active", CRM)] * 2
    ada.erase_message(said.id)
    assert traces(database, "crm-zq") == []


@pytest.mark.sqlite_only
def test_a_filter_needs_every_pair_and_leaves_only_memories(ada, chat):
    (said,) = chat.append([user("The tea was cold.")])
    tea = ada.remember("Likes tea", metadata=CRM, source_ids=[said.id])
    ada.remember("Likes green tea", metadata={"source": "crm-zq", "paid": 1})
    ada.remember("Likes iced tea", metadata=CRM, scope="agent", scope_id="cafe")
    for wanted in ({"paid": True}, {"source": "crm-zq", "tags": ["a", 1.0]}):
        assert [hit.id for words in ("tea", "") for hit in chat.recall(words, metadata=wanted)] == [tea.id] * 2
        assert len(ada.memories(metadata=wanted)) == len(ada.recall("tea", metadata=wanted)) == 2
    for wanted in ({"tags": ["a", True]}, {"missing": None}, {"source": "crm-zq", "paid": False}):
        assert ada.memories(metadata=wanted) == ada.recall("tea", metadata=wanted) == []
    assert ada.recall("tea", metadata={}) == ada.recall("tea")


@pytest.mark.sqlite_only
def test_metadata_is_limited_and_passes_the_log_rules(open_keeper, database):
    ada = open_keeper(privacy={"email": {"log": "mask"}, "card": "mask"}).user("ada")
    given = {"id": "ada@example.org", "to": [{"ada@example.org": None}], "card": 4111111111111111}
    assert ada.remember("Likes tea", metadata=given).metadata == {
        "id": "[email]",
        "to": [{"[email]": None}],
        "card": "[card]",
    }
    for bad, error in (({"a": "é" * 2048}, LimitExceeded), ("a", InvalidInput), ({"a": object()}, InvalidInput)):
        with pytest.raises(error):
            ada.remember("Likes coffee", metadata=bad)
    assert (facts(ada), traces(database, "example.org", "41111111")) == (["Likes tea"], [])


@pytest.mark.sqlite_only
def test_a_users_key_cannot_change_the_applications_metadata(keeper, ada):
    ada.remember("Is on the free plan", method="application", metadata=CRM)
    with pytest.raises(Forbidden):
        keeper.user("ada", trusted=False).remember("Is on the free plan", metadata={"paid": "twice"})


def test_a_dated_fact_takes_its_place_among_what_was_said(keeper, ada, chat):
    years = {"Porto": 2022, "Seoul": 2020, "Faro": 2024}
    for _ in range(2):
        stored = [ada.remember(f"I live in {city}", key="home", at=f"{year}-01-01") for city, year in years.items()]
    assert [(each.status, each.created_at.year) for each in stored] == [
        ("superseded", 2022),
        ("superseded", 2020),
        ("active", 2024),
    ]
    assert [each.content[10:] for each in ada.versions(stored[0].id)] == ["Seoul", "Porto", "Faro"]
    assert [each.content for each in ada.memories(as_of="2021-06-01")] == ["I live in Seoul"]
    assert "2024-01-01" in shown(chat, "Hello")
    before = ada.memories(None)
    keeper.rebuild()
    assert ada.memories(None) == before


@pytest.mark.sqlite_only
def test_a_dated_fact_never_overrides_a_later_message(open_keeper):
    ada = open_keeper().user("ada")
    ada.conversation("c").send("I live in Busan.")
    assert ada.remember("I live in Seoul", at="2020-01-01").status == "superseded"
    again = ada.remember("I live in Busan", at="2019-01-01", metadata=CRM)
    assert (ada.memories(), again.method) == ([again], "user-confirmed")


@pytest.mark.sqlite_only
def test_relative_dates_and_episodes_go_by_the_original_day(keeper):
    ada = keeper.user("ada", timezone="America/Los_Angeles")
    for at in ("2024-03-01", datetime(2024, 3, 2, 3, tzinfo=UTC)):
        assert ada.remember("I saw the vet yesterday", at=at).content.endswith("(yesterday: 2024-02-29)")
    runs = {ada.remember("Went for a run", type="episode", at=f"2024-03-0{day}").id for day in (1, 2, 1)}
    assert len(runs) == 2
    for bad in ("2999-01-01", "1969-07-20", "last week", 5):
        with pytest.raises(InvalidInput):
            ada.remember("Likes tea", at=bad)
