"""Listing, searching, counting and paging memories, and finding the other side of a conflict."""

import pytest

from tests.support.basics import user
from turnkeeper import InvalidInput, LimitExceeded, NotFound
from turnkeeper.engine.memory import listing, read


def texts(found):
    return [memory.content for memory in found]


def test_search_finds_parts_of_words_in_any_language_and_status_when_encrypted(open_keeper):
    ada = open_keeper(encryption_key="k" * 32).user("ada")
    stored = ["Wohnt in der Hauptstraße", "고양이를 키워요", "東京に住んでいます", "Любит ЧАЙ", "Café at 100% off"]
    for content in stored:
        ada.remember(content)
    for search, content in zip(["STRASSE woh", "고양", "東京", "чай", "cafe 0%"], stored, strict=True):
        assert texts(ada.memories(search=search)) == [content]
    assert (ada.memories(search="чай 東京"), ada.memories(search="_"), len(ada.memories(search=" "))) == ([], [], 5)
    ada.edit(ada.memories(search="чай")[0].id, "Любит кофе")
    assert [texts(ada.memories(status, search="люб")) for status in ("superseded", None)] == [
        ["Любит ЧАЙ"],
        ["Любит ЧАЙ", "Любит кофе"],
    ]


@pytest.mark.parametrize("order", ["oldest", "newest"])
def test_pages_neither_repeat_nor_skip_while_memories_change(keeper, order, monkeypatch):
    monkeypatch.setattr(listing, "_FIRST_BATCH", 2)
    ada = keeper.user("ada", org="acme")
    ada.grant("writer", org="acme")
    own = [ada.remember(f"Note {number}").id for number in range(7)]
    shared = [ada.remember(f"Rule {number}", scope="org").id for number in range(3)]
    step = 1 if order == "oldest" else -1
    held = ada.memories(as_of="2999-01-01", order=order, after=own[3], limit=4)
    assert [memory.id for memory in held] == own[::step][4:] + shared[::step][:1]
    seen = []
    while page := ada.memories(order=order, after=seen[-1] if seen else None, limit=3):
        seen += [memory.id for memory in page]
        ada.forget(seen[-1])
        ada.remember(f"Added after {len(seen)}")
    assert len(set(seen)) == len(seen)
    assert [each for each in seen if each in own + shared] == own[::step] + shared[::step]
    with pytest.raises(NotFound):
        keeper.user("bob").memories(after=own[0])


@pytest.mark.sqlite_only
def test_a_page_describes_only_its_own_memories(ada, monkeypatch):
    ids = [ada.remember(f"Note {number}").id for number in range(9)]
    described, describe = [], read.described
    monkeypatch.setattr(read, "described", lambda tx, versions: described.extend(versions) or describe(tx, versions))
    ada.memories(search="note", after=ids[2], limit=2)
    assert [version.id for version in described] == ids[3:5]


def test_counts_agree_with_the_lists(ada):
    ada.remember("Takes insulin", category="Health")
    ada.edit(ada.remember("Runs daily", category="health").id, "Runs weekly")
    ada.remember("Is on a trial", category="money", expires_at="2001-01-01")
    ada.reject(ada.remember("Owns a boat").id)
    ada.forget(ada.remember("Owns a kite", category="belongings").id)
    counts = ada.memory_counts()
    assert counts.status == {status: len(ada.memories(status)) for status in counts.status}
    assert (sum(counts.status.values()), counts.status["expired"], counts.category) == (5, 1, {"health": 2})
    assert texts(ada.memories(category="HEALTH")) == ["Takes insulin", "Runs weekly"]


def test_each_side_of_a_dispute_or_a_conflict_names_the_other(ada, chat):
    plan = ada.remember("The user is on the free plan", key="plan", method="application")
    (said,) = chat.append([user("I am on the gold plan.")])
    claim = ada.propose("The user is on the gold plan", key="plan", source_ids=[said.id], confidence=1)
    assert (claim.status, claim.conflict_ids, ada.memory(plan.id).conflict_ids) == ("uncertain", [plan.id], [claim.id])
    ada.reject(claim.id)
    assert [ada.memory(each.id).conflict_ids for each in (plan, claim)] == [[], []]

    for place, said in (("a", "I live in Seoul."), ("b", "I live in Porto."), ("c", "I love jazz.")):
        ada.conversation(place).send(said)
    ada.remember("I live in Faro", scope="agent", scope_id="travel")
    seoul, porto, jazz, faro = ada.memories(after=claim.id)
    assert [each.conflict_ids for each in (seoul, porto, jazz, faro)] == [[porto.id], [seoul.id], [], []]


@pytest.mark.sqlite_only
def test_bad_filters_are_refused(ada):
    for bad in ({"order": "best"}, {"limit": 0}, {"metadata": ["a"]}, {"search": 3}, {"after": ""}):
        with pytest.raises(InvalidInput):
            ada.memories(**bad)
    with pytest.raises(LimitExceeded):
        ada.memories(search="a" * 1001)
