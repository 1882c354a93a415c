"""Encryption at rest."""

from contextlib import contextmanager
from hashlib import scrypt

import pytest

from tests.support.basics import flat, sql, texts, traces
from tests.support.scenes import live_a_little
from turnkeeper import InvalidInput, WrongKey
from turnkeeper.engine.admin import encrypt
from turnkeeper.engine.core import keyring
from turnkeeper.engine.core.transactions import Transactions
from turnkeeper.privacy import cipher

FIRST, SECOND = "the first secret", "the second secret"
WORDS = "Juniperus", "fern", "question", "repot"


def works(keeper, name="ada"):
    ada = keeper.user(name)
    chat = ada.conversation("garden")
    found = ada.recall("fern")[0].text, flat(chat.preview("Hi", budget=600).messages), chat.state.goal, texts(chat)[0]
    return all("Juniperus" in each for each in found) and keeper.verify() == []


def test_no_text_is_stored_and_everything_works(open_keeper, database):
    keeper = open_keeper(encryption_key=FIRST, embedder=lambda given: [[1.0, len(text)] for text in given])
    live_a_little(keeper.user("ada"), "garden", "Juniperus")
    keeper.settle()
    assert (traces(database, *WORDS), works(open_keeper(encryption_key=FIRST))) == ([], True)


def test_a_wrong_or_missing_key_is_an_error(open_keeper):
    open_keeper(encryption_key=FIRST)
    for key, cause in ((None, "is encrypted"), (SECOND, "not this database's")):
        with pytest.raises(WrongKey, match=cause):
            open_keeper(encryption_key=key)
    with pytest.raises(InvalidInput):
        open_keeper(encryption_key="")


def test_content_that_was_altered_or_moved_to_another_user_is_refused(open_keeper, database):
    keeper = open_keeper(encryption_key=FIRST)
    for name in ("ada", "bob"):
        keeper.user(name).conversation("c").send("Hello")
    of = "position = 2 AND owner = (SELECT owner FROM tk_owners WHERE name = '{}')".format
    sql(database, f"UPDATE tk_events SET body = (SELECT body FROM tk_events WHERE {of('ada')}) WHERE {of('bob')}")
    with pytest.raises(WrongKey, match="altered"):
        keeper.user("bob").conversation("c").messages()


def test_a_used_database_is_encrypted_on_request_even_after_an_interruption(open_keeper, database, monkeypatch):
    plain = open_keeper(background=False)
    for name in ("ada", "bob"):
        live_a_little(plain.user(name), "garden", "Juniperus")
    with pytest.raises(WrongKey, match="turnkeeper encrypt"):
        open_keeper(encryption_key=FIRST)
    sealed, seal = [], encrypt.encryption.seal_everything
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(encrypt.encryption, "seal_everything", lambda tx: 1 / 0 if sealed else sealed.append(seal(tx)))
        open_keeper(encryption_key=FIRST, encrypt=True)
    with pytest.raises(WrongKey, match="turnkeeper encrypt"):
        open_keeper(encryption_key=FIRST)

    keeper = open_keeper(encryption_key=FIRST, encrypt=True)
    assert (traces(database, *WORDS), works(keeper), works(keeper, "bob")) == ([], True, True)
    for name in ("ada", "newcomer"):
        with pytest.raises(WrongKey):
            plain.user(name).remember("In the clear")


def test_after_rotation_only_the_new_key_opens_it_and_workers_with_both_carry_on(open_keeper):
    old, both = open_keeper(encryption_key=FIRST, background=False), open_keeper(encryption_key=[SECOND, FIRST])
    live_a_little(old.user("ada"), "garden", "Juniperus")
    open_keeper(encryption_key=FIRST).rotate_key(SECOND)
    assert works(both) and works(open_keeper(encryption_key=SECOND))
    for refused in (
        lambda: open_keeper(encryption_key=FIRST),
        lambda: works(old),
        lambda: old.user("new").remember("x"),
    ):
        with pytest.raises(WrongKey):
            refused()


def test_a_short_key_never_becomes_the_databases(open_keeper, database):
    def refused(attempt):
        before = sql(database, "SELECT * FROM tk_encryption")
        with pytest.raises(InvalidInput, match="16 characters"):
            attempt()
        assert sql(database, "SELECT * FROM tk_encryption") == before

    plain, short = open_keeper(background=False), FIRST[:15]
    refused(lambda: open_keeper(encryption_key=[short, FIRST]))
    plain.user("ada").remember("A fact")
    refused(lambda: open_keeper(encryption_key=short, encrypt=True))
    keeper = open_keeper(encryption_key=FIRST, encrypt=True)
    refused(lambda: keeper.rotate_key(short))


@pytest.fixture
def derived(monkeypatch):
    """The cost of each derivation. None may happen in a transaction."""
    costs, inside, raw = [], [], Transactions.raw

    @contextmanager
    def watched(*arguments):
        with raw(*arguments) as transaction:
            before = len(costs)
            yield transaction
            inside.extend(costs[before:])

    monkeypatch.setattr(Transactions, "raw", watched)
    monkeypatch.setattr(cipher, "scrypt", lambda secret, **given: costs.append(given["n"]) or scrypt(secret, **given))
    yield costs
    assert inside == []


@pytest.mark.parametrize(("old", "new"), [("short", SECOND), (FIRST, FIRST)])
def test_a_key_of_the_first_cost_opens_and_rotation_raises_the_cost(open_keeper, monkeypatch, derived, old, new):
    with monkeypatch.context() as patch:
        patch.setattr(keyring.Keyring, "new_master", lambda self, *given: self._derived(*given, 2**14))
        open_keeper(encryption_key=old, background=False).user("ada").remember("A fact")
    derived.clear()
    worker = open_keeper(encryption_key=[old, new], background=False)
    assert derived == [keyring.COST, 2**14]
    open_keeper(encryption_key=old, background=False).rotate_key(new)
    derived.clear()
    worker.user("newcomer").remember("Another")
    for keeper in (worker, open_keeper(encryption_key=new, background=False)):
        assert [memory.content for memory in keeper.user("ada").memories()] == ["A fact"]
    assert derived == [keyring.COST]


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_new_database_takes_one_derivation_at_the_real_cost(open_keeper, monkeypatch, derived):
    monkeypatch.setattr(keyring, "COST", cipher.COST)
    open_keeper(encryption_key=FIRST, background=False)
    assert derived == [2**17]
