"""The audit names what is broken, and a backup is whole."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.basics import sql, texts, user, wait_until
from turnkeeper import InvalidInput, Keeper
from turnkeeper.testing import ScriptedModel

COPY_OF_USAGE = (
    "INSERT INTO tk_events SELECT owner, 99, 'copy', conversation, turn, kind, role, realm, parent, cancelled, "
    "imported, at, zone, said, body FROM tk_events WHERE position = 4"
)


@pytest.mark.parametrize(
    ("damage", "invariant", "detail"),
    [
        (COPY_OF_USAGE, "exactly_once", "more than one usage"),
        ("DELETE FROM tk_events WHERE position = 3", "exactly_once", "lacks its reply"),
        ("UPDATE tk_turns SET status = 'failed'", "exactly_once", "was charged"),
        ("UPDATE tk_turns SET reply = 2", "exactly_once", "after its reply"),
        (
            "UPDATE tk_events SET turn = (SELECT turn FROM tk_events WHERE position = 2) WHERE position = 6",
            "turns_in_order",
            "lies among",
        ),
        ("UPDATE tk_turns SET status = 'running' WHERE reply = 3", "turns_in_order", "nothing will ever end it"),
        ("UPDATE tk_conversations SET head = 2", "log_is_whole", "head"),
        ("DELETE FROM tk_events WHERE position = 2", "log_is_whole", "no message"),
        ("DELETE FROM tk_events WHERE kind = 'approval'", "log_is_whole", "missing"),
        ("UPDATE tk_turns SET plan = opening", "log_is_whole", "plan"),
        ("UPDATE tk_memories SET said = said * 2 WHERE status = 'superseded'", "corrections_replace", "later version"),
        ("DELETE FROM tk_sources", "evidence_required", "no source"),
        ("UPDATE tk_events SET role = 'assistant' WHERE position = 5", "evidence_required", "not borne out"),
    ],
)
def test_verify_names_the_broken_invariant(database, open_keeper, damage, invariant, detail):
    keeper = open_keeper(rules=False)
    ada = keeper.user("ada")
    for text in ("I live in Seoul.", "I live in Busan."):
        ada.conversation("c").send([user(text, id=text)])
    for text in ("I live in Seoul.", "I live in Busan."):
        ada.propose(text, source_ids=[text], confidence=1, key="home")
    ada.conversation("c").record("approval")
    assert keeper.verify() == []

    sql(database, damage)
    assert any((v.invariant, v.user_id) == (invariant, "ada") and detail in v.detail for v in keeper.verify())


def test_a_backup_taken_during_writes_is_whole_and_usable(tmp_path):
    stop, acknowledged = threading.Event(), []

    def write(chat):
        while not stop.is_set():
            acknowledged.append(chat.send(f"Fern note {len(acknowledged)}").id)

    with Keeper(tmp_path / "live.db", model=ScriptedModel()) as keeper, ThreadPoolExecutor() as threads:
        writing = threads.submit(write, keeper.user("ada").conversation("c"))
        try:
            wait_until(lambda: len(acknowledged) > 30)
            before = list(acknowledged)
            keeper.backup(tmp_path / "copy.db")
        finally:
            stop.set()
        writing.result()
        with pytest.raises(InvalidInput, match="never overwrites"):
            keeper.backup(tmp_path / "live.db")

    assert sorted(path.name for path in tmp_path.iterdir()) == ["copy.db", "live.db"]
    assert (tmp_path / "copy.db").stat().st_mode & 0o777 == 0o600
    with Keeper(tmp_path / "copy.db", create=False) as copy:
        chat = copy.user("ada").conversation("c")
        assert set(before) <= {message.id for message in chat.messages()}
        assert (copy.verify(), copy.user("ada").recall("note 7")[0].text) == ([], texts(chat)[14])
