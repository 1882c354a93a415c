"""Importing mem0's memories."""

import json
from datetime import UTC, datetime

import pytest

from tests.support.basics import facts, shown, traces, user
from turnkeeper import InvalidInput, Keeper


def record(text, user_id="ada", **fields):
    return {
        "id": f"id-{text[-5:]}",
        "memory": text,
        "user_id": user_id,
        "created_at": "2024-07-25T23:57:00-07:00",
    } | fields


def unreviewed(owner):
    return [memory.content for memory in owner.memories("uncertain")]


def test_an_import_keeps_its_dates_and_reaches_no_prompt_until_it_is_confirmed(keeper, ada, chat, tmp_path):
    fields = {"updated_at": "2024-09-01T10:00:00Z", "metadata": {"app": "ios"}, "categories": ["health", "food"]}
    saved = {"results": [record("Is allergic to kiwi", run_id="r1", **fields), record("Likes jazz", created_at=None)]}
    assert ada.import_memories(saved).memories == 2
    kiwi, jazz = before = ada.memories("uncertain")
    assert (kiwi.method, kiwi.reason, kiwi.evidence, kiwi.category) == ("imported", "unverified", "import", "health")
    assert (kiwi.created_at, kiwi.updated_at.month) == (datetime(2024, 7, 26, 6, 57, tzinfo=UTC), 9)
    assert kiwi.metadata == {
        "app": "ios",
        "mem0_id": "id- kiwi",
        "mem0_run_id": "r1",
        "mem0_categories": ["health", "food"],
    }
    assert (shown(chat, "Can I eat kiwi to some jazz?"), ada.recall("kiwi")) == (
        shown(keeper.user("new").conversation("c"), "Can I eat kiwi to some jazz?"),
        [],
    )

    keeper.rebuild()
    keeper.export(tmp_path / "all.jsonl")
    with Keeper(":memory:") as restored:
        restored.restore(tmp_path / "all.jsonl")
        assert restored.import_memories(saved).known == 2
        for owner in (ada, restored.user("ada")):
            assert [(m.id, m.updated_at) for m in owner.memories("uncertain")] == [(m.id, m.updated_at) for m in before]

    assert ada.confirm(kiwi.id).metadata == kiwi.metadata
    ada.edit(jazz.id, "Likes blues")
    assert (facts(ada), unreviewed(ada)) == (["Is allergic to kiwi", "Likes blues"], [])
    assert all(part in shown(chat, "Dessert?") for part in ("allergic to kiwi", "2024-09-01"))


def test_importing_again_adds_only_changes_and_undoes_no_review(ada, database):
    saved = [record(text) for text in ("Lives in Seoul", "Owns a yacht", "Keeps a ferret", "Drinks cocoa")]
    ada.import_memories(saved)
    home, yacht, ferret, _ = ada.memories("uncertain")
    home = ada.confirm(home.id)
    ada.reject(yacht.id)
    ada.forget(ferret.id)
    report = ada.import_memories(saved)
    assert (report.memories, report.known, report.problems, traces(database, "ferret")) == (0, 4, [], [])

    for index, text in ((0, "Lives in Busan"), (3, "Drinks mate")):
        saved[index] |= {"memory": text, "updated_at": "2025-01-01T00:00:00Z"}
    assert ada.import_memories(saved).memories == 2
    assert (facts(ada), unreviewed(ada)) == (["Lives in Seoul"], ["Lives in Busan", "Drinks mate"])
    ada.confirm(*ada.memory(home.id).conflict_ids)
    assert facts(ada) == ["Lives in Busan"]


@pytest.mark.sqlite_only
def test_evidence_settles_an_import_and_a_later_statement_outlasts_one(open_keeper):
    ada = open_keeper().user("ada")
    (said,) = ada.conversation("old").append([user("I keep bees.", at="2024-07-01T00:00:00Z")])
    ada.conversation("new").send("I live in Busan.")
    report = ada.import_memories([record("The user keeps bees"), record("I live in Seoul"), record("I live in Busan")])
    bees, seoul = ada.memories("uncertain")
    assert (report.known, seoul.conflict_ids) == (1, [ada.memories(search="Busan")[0].id])
    proven = ada.propose(bees.content, source_ids=[said.id], confidence=1, replaces=bees.id)
    assert (proven.status, proven.quote, proven.metadata) == ("active", "I keep bees.", bees.metadata)
    ada.confirm(seoul.id)
    assert (facts(ada), unreviewed(ada)) == (["I live in Busan", "The user keeps bees"], [])


@pytest.mark.sqlite_only
def test_secrets_and_forgotten_facts_stay_out(ada, chat, database):
    chat.send("My address is 9 Elm Street.")
    ada.import_memories([record("Address is 9 Elm Street"), record("Has a ferret named Zorro")])
    chat.send("Please forget my address.")
    ada.forget(ada.remember("Keeps a ferret named Zorro").id)
    assert (unreviewed(ada), traces(database, "Zorro")) == ([], [])
    secret = {"password": "hunter2-Xy", "login": {"api_key": "sk-abcdefghij0123456789abcdefghij"}, "app": "ios"}
    saved = [
        record("Card is 4111 1111 1111 1111"),
        record("Lives at address 9 Elm Street", id="2"),
        record("Likes tea", metadata=secret),
    ]
    report = ada.import_memories(saved)
    assert (len(report.problems), unreviewed(ada)) == (2, ["Likes tea"])
    assert ada.memories("uncertain")[0].metadata.keys() == {"app", "mem0_id"}
    assert traces(database, "4111 1111", "hunter2", "sk-abc") == []


@pytest.mark.sqlite_only
def test_users_and_agents_are_never_mixed(keeper):
    nobodys = [record("Likes mead", None), record("Is a pirate", None, agent_id="bot")]
    saved = [record("Likes tea"), record("Likes rum", "bob", agent_id="bar"), record("Likes gin", 7), *nobodys]
    assert len(keeper.import_memories(saved, tenant="t").problems) == 2
    moved = [unreviewed(keeper.user(name, tenant="t")) for name in ("ada", "bob", "7")]
    assert moved == [["Likes tea"], ["Likes rum"], ["Likes gin"]]
    cy, dee, eve = map(keeper.user, ("cy", "dee", "eve"))
    reports = cy.import_memories(saved), dee.import_memories(saved, from_user="bob"), eve.import_memories(nobodys)
    assert [unreviewed(each) for each in (cy, dee, eve)] == [[], ["Likes rum"], ["Likes mead"]]
    assert [len(report.problems) for report in reports] == [3, 3, 1]
    rum = dee.confirm(dee.memories("uncertain")[0].id)
    assert (rum.scope, rum.scope_id) == ("agent", "bar")


TEA = record("Likes tea", expiration_date="2999-01-01")
JAZZ = {"id": "2", "memory": "Likes jazz", "userId": "ada", "createdAt": "2024-07-26T06:57:00Z", "metadata": None}
PAGES = [{"count": 2, "next": "/?page=2", "results": [TEA]}, {"count": 2, "next": None, "results": {"results": [JAZZ]}}]
FORMS = {
    "list": json.dumps([TEA, JAZZ]),
    "results": json.dumps({"results": [TEA, JAZZ], "relations": [{"source": "ada"}]}, indent=2),
    "pages": json.dumps(PAGES),
    "a page on each line": "\n".join(map(json.dumps, PAGES)),
    "a memory on each line": "\n".join(map(json.dumps, [TEA, JAZZ])),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_the_file_is_read_alike(form, tmp_path):
    (path := tmp_path / "mem0.json").write_text(FORMS[form])
    with Keeper(":memory:") as keeper:
        assert keeper.import_memories(path).problems == []
        tea, jazz = keeper.user("ada").memories("uncertain")
    assert (tea.created_at, tea.expires_at) == (jazz.created_at, datetime(2999, 1, 2, tzinfo=UTC))


@pytest.mark.sqlite_only
def test_what_is_broken_or_missing_is_named_and_the_rest_goes_in(ada, tmp_path):
    broken = [{"created_at": "25/07/2024"}, {"created_at": "2999-01-01"}, {"memory": None}, {"memory": " "}]
    broken += [{"metadata": [1]}, {"categories": "food"}, {"user_id": ["ada"]}, {"metadata": {"a": "b" * 5000}}]
    results = [*(record("Likes rum") | each for each in broken), "Likes rum", TEA]
    (path := tmp_path / "mem0.json").write_text(json.dumps({"next": "/?page=2", "results": results}))
    report = ada.import_memories(path)
    assert (len(report.problems), unreviewed(ada), "Likes" in str(report.problems)) == (10, ["Likes tea"], False)
    path.write_text("")
    with pytest.raises(InvalidInput, match="empty"):
        ada.import_memories(path)


def test_the_command_imports_and_lists(run, tmp_path):
    (tmp_path / "mem0.json").write_text(json.dumps([TEA, JAZZ, record("Likes rum", "bob")]))
    code, out, _ = run("import", "mem0.json")
    assert (code, out.startswith("Added 3 memories.")) == (0, True)
    _, out, _ = run("memories", "--user", "ada", "--status", "uncertain", "--metadata", '{"mem0_id": "2"}', "--json")
    assert [each["content"] for each in json.loads(out)] == ["Likes jazz"]
