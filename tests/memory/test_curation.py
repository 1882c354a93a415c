"""Scopes, types, ageing, dates, user control and rebuilding."""

from datetime import date

import pytest

from tests.support.basics import flat, reasons, sql, user
from tests.support.scenes import claim, contents, elsewhere, say
from turnkeeper import InvalidInput, NotFound
from turnkeeper.memory import dates
from turnkeeper.testing import FakeClock


@pytest.fixture
def clock():
    return FakeClock("2026-01-01")


@pytest.fixture
def keeper(open_keeper, clock):
    keeper = open_keeper(clock=clock, rules=False, recall=False)
    yield keeper
    assert keeper.verify() == []


def test_each_scope_reaches_its_own_conversations_and_the_narrowest_wins(keeper):
    ada = keeper.user("ada", org="acme")
    ada.grant("writer", org="acme")
    scopes = {"org": None, "user": None, "project": "p", "agent": "a", "session": "s"}
    ids = {
        scope: ada.remember(f"Tone: {scope}", key="tone", scope=scope, scope_id=id).id for scope, id in scopes.items()
    }
    places = {
        "session": ada.conversation("s", agent="a", project="p"),
        "agent": ada.conversation("t", agent="a", project="p"),
        "project": ada.conversation("t", project="p"),
        "user": ada.conversation("t"),
        "org": keeper.user("bob", org="acme").conversation("s", agent="a", project="p"),
    }
    assert {scope: chat.preview("Hi").plan.memory_ids for scope, chat in places.items()} == {
        s: [id] for s, id in ids.items()
    }
    assert reasons(places["user"].preview("Hi").plan) == {ids["org"]: "overridden"}
    for outsider in (
        keeper.user("bob"),
        keeper.user("bob", org="other"),
        keeper.user("acme"),
        keeper.user("bob", tenant="t", org="acme"),
    ):
        assert (elsewhere(outsider, "Tone?").plan.memory_ids, outsider.memories(), outsider.recall("tone")) == (
            [],
            [],
            [],
        )
    ada.forget(ids["org"])
    assert len(ada.memories()) == 4


def test_a_claim_cannot_share_itself(keeper, ada):
    with pytest.raises(InvalidInput, match="remember"):
        ada.propose("x", source_ids=[], confidence=1, scope="project", scope_id="p")
    with pytest.raises(InvalidInput, match="member"):
        ada.remember("x", scope="org")


def test_memories_fade_by_type_unless_used_confirmed_or_standing(ada, clock):
    episode = claim(ada, "I visited the aquarium.", "The user visited the aquarium", type="episode")
    used, idle = (claim(ada, f"I chose {name}.", f"The user chose {name}", type="decision") for name in ("Rust", "oak"))
    kept = [ada.remember("I chose brass", type="decision"), claim(ada, "I'm vegan.", "The user is vegan")]
    assert "[2026-01-01, episode] The user visited" in flat(elsewhere(ada, "The aquarium?").messages)
    for _ in range(4):
        clock.advance(days=90)
        elsewhere(ada, "Oak?")
        ada.conversation("work").send("Rust?")

    strengths = {memory.id: memory.strength for memory in ada.memories()}
    assert [strengths[memory.id] for memory in (used, idle, *kept)] == pytest.approx([1, 0.25, 1, 1], rel=0.02)
    assert strengths[episode.id] == pytest.approx(0.5**6, rel=0.02)
    assert reasons(elsewhere(ada, "Are oak shelves sturdy enough for books?").plan)[idle.id] == "faded"
    assert idle.id in elsewhere(ada, "Oak?").plan.memory_ids


def test_a_procedure_gains_and_loses_standing_with_its_outcomes(ada):
    first, second = (ada.remember(f"To deploy, run {name}", type="procedure") for name in ("make", "ship"))
    ada.report_outcome(second.id, success=False)
    assert elsewhere(ada, "How do I deploy?").plan.memory_ids == [first.id, second.id]
    for _ in range(2):
        ada.report_outcome(first.id, success=False)
        ada.report_outcome(second.id, success=True)
    messages, plan = elsewhere(ada, "How do I deploy?")
    assert (plan.memory_ids, "worked 2 of 3 times]" in flat(messages)) == ([second.id, first.id], True)


def test_episodes_never_replace_each_other(ada, clock):
    for _ in range(2):
        ada.remember("I went swimming today", type="episode", key="swim")
        clock.advance(days=1)
    assert contents(ada) == [f"I went swimming today (today: 2026-01-0{day})" for day in (1, 2)]


def test_a_preference_keeps_its_condition(ada):
    assert claim(ada, "I prefer tea in the morning.", "The user prefers tea").status == "uncertain"
    for text in ("tea in the morning", "coffee at work"):
        claim(ada, f"I prefer {text}.", f"The user prefers {text}", key="drink", type="preference")
    assert len(ada.memories()) == 2


def test_the_threshold_can_differ_by_type(open_keeper):
    ada = open_keeper(confidence={"preference": 0.5}, rules=False).user("ada")
    verdicts = [
        claim(ada, f"I like {kind}s.", f"The user likes {kind}s", confidence=0.6, type=kind)
        for kind in ("preference", "fact")
    ]
    assert [memory.status for memory in verdicts] == ["active", "uncertain"]


@pytest.mark.parametrize(
    ("opinion", "status"),
    [
        (lambda claim, quote: True, "active"),
        (lambda claim, quote: None, "uncertain"),
        (lambda claim, quote: False, "rejected"),
    ],
)
def test_a_second_opinion_settles_only_what_the_check_could_not_tell(open_keeper, opinion, status):
    ada = open_keeper(second_opinion=opinion, rules=False).user("ada")
    assert claim(ada, "I tend hives of bees.", "The user keeps bees").status == status
    assert claim(ada, "I don't keep goats.", "The user keeps goats").status == "rejected"


def test_relative_dates_are_resolved_in_the_users_time_zone(keeper, clock):
    clock.advance(days=366)
    for zone, at, said, content, day in (
        (None, "2024-03-01", "I saw the dentist yesterday.", "The user saw the dentist yesterday", "2024-02-29"),
        (None, "2024-03-01", "I saw the vet yesterday.", "The user saw the vet on 2024-02-29", "2024-02-29"),
        ("Asia/Seoul", "2026-12-31T16:30:00Z", "내일 치과에 가요", "사용자는 내일 치과에 간다", "2027-01-02"),
    ):
        ada = keeper.user("ada", timezone=zone)
        (source,) = ada.conversation("c").append([user(said, at=at)])
        memory = keeper.user("ada").propose(content, source_ids=[source.id], confidence=1)
        assert (memory.status, memory.content.count(day)) == ("active", 1)


@pytest.mark.parametrize(
    ("text", "day"),
    [
        ("3 days ago", 4),
        ("in two weeks", 21),
        ("last Wednesday", 0),
        ("next Monday", 12),
        ("다음 주 금요일", 16),
        ("그저께", 5),
    ],
)
def test_other_ways_to_name_a_day(text, day):
    wednesday = date(2026, 1, 7)
    assert dates.resolve(f"On {text}.", wednesday) == {
        text: date.fromordinal(wednesday.toordinal() - 7 + day).isoformat()
    }


def test_the_past_is_there_when_asked_for_and_marked_as_past(ada, clock):
    for city in ("Seoul", "Busan"):
        claim(ada, f"I live in {city}.", f"The user lives in {city}")
        clock.advance(days=10)

    assert [[m.content for m in ada.memories(as_of=day)] for day in ("2025-12-31", "2026-01-05", "2026-01-12")] == [
        [],
        ["The user lives in Seoul"],
        ["The user lives in Busan"],
    ]
    assert "[no longer true, since 2026-01-11] The user lives in Seoul" in flat(
        elsewhere(ada, "Where did I live before?").messages
    )
    assert "Seoul" not in flat(elsewhere(ada, "Where do I live? Tell me before noon.").messages)


def test_the_user_can_confirm_edit_and_reject(keeper, ada):
    doubt = claim(ada, "I live in Porto.", "The user lives in Porto", confidence=0.5)
    confirmed = ada.confirm(doubt.id)
    edited = ada.edit(confirmed.id, "The user lives in Faro")
    assert (confirmed.method, confirmed.source_ids, edited.supersedes) == (
        "user-confirmed",
        doubt.source_ids,
        confirmed.id,
    )
    assert (ada.memories(), [v.id for v in ada.versions(doubt.id)]) == ([edited], [doubt.id, confirmed.id, edited.id])

    assert ada.reject(edited.id).reason == "rejected"
    assert (ada.memories(), len(elsewhere(ada, "Where do I live?").messages)) == ([], 1)
    with pytest.raises(NotFound):
        keeper.user("bob").confirm(edited.id)


def test_a_rebuild_gives_the_same_memory_and_what_was_forgotten_stays_forgotten(database, open_keeper, clock):
    keeper = open_keeper(clock=clock)
    ada = keeper.user("ada")
    say(ada, "My locker is 12", "it is 40 now", "I live in Seoul", "My fern is called Juniper", "I live in Seoul")
    say(ada, "I moved to Busan", "I love jazz", where="abandoned")
    ada.conversation("abandoned").rewind(None)
    ada.forget(ada.recall("fern")[0].id)
    ada.reject(ada.remember("I keep bees").id)
    ada.report_outcome(ada.remember("To deploy, run make", type="procedure").id, success=False)

    def state():
        question = "Locker, fern, bees, jazz, deploy: where do I live?"
        return [(m.id, m.status, m.source_ids, m.strength) for m in ada.memories(None)], elsewhere(ada, question)

    before = state()
    sql(database, "DELETE FROM tk_memories")
    keeper.rebuild()
    assert (state(), keeper.verify()) == (before, [])
    assert contents(ada) == ["My locker is 40", "I live in Seoul", "To deploy, run make"]
    assert (ada.recall("fern Juniper"), "Juniper" in flat(before[1].messages)) == ([], False)
