"""Encryption at rest."""

import pytest

from tests.support.basics import flat, sql, texts, traces
from tests.support.scenes import live_a_little
from turnkeeper import InvalidInput, WrongKey
from turnkeeper.engine.admin import encrypt

WORDS = "Juniperus", "fern", "question", "repot"


def works(keeper, name="ada"):
    ada = keeper.user(name)
    chat = ada.conversation("garden")
    found = ada.recall("fern")[0].text, flat(chat.preview("Hi", budget=600).messages), chat.state.goal, texts(chat)[0]
    return all("Juniperus" in each for each in found) and keeper.verify() == []


def test_no_text_is_stored_and_everything_works(open_keeper, database):
    keeper = open_keeper(encryption_key="first", embedder=lambda given: [[1.0, len(text)] for text in given])
    live_a_little(keeper.user("ada"), "garden", "Juniperus")
    keeper.settle()
    assert (traces(database, *WORDS), works(open_keeper(encryption_key="first"))) == ([], True)


def test_a_wrong_or_missing_key_is_an_error(open_keeper):
    open_keeper(encryption_key="first")
    for key, cause in ((None, "is encrypted"), ("second", "not this database's")):
        with pytest.raises(WrongKey, match=cause):
            open_keeper(encryption_key=key)
    with pytest.raises(InvalidInput):
        open_keeper(encryption_key="")


def test_content_that_was_altered_or_moved_to_another_user_is_refused(open_keeper, database):
    keeper = open_keeper(encryption_key="first")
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
        open_keeper(encryption_key="first")
    sealed, seal = [], encrypt.encryption.seal_everything
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(encrypt.encryption, "seal_everything", lambda tx: 1 / 0 if sealed else sealed.append(seal(tx)))
        open_keeper(encryption_key="first", encrypt=True)
    with pytest.raises(WrongKey, match="turnkeeper encrypt"):
        open_keeper(encryption_key="first")

    keeper = open_keeper(encryption_key="first", encrypt=True)
    assert (traces(database, *WORDS), works(keeper), works(keeper, "bob")) == ([], True, True)
    for name in ("ada", "newcomer"):
        with pytest.raises(WrongKey):
            plain.user(name).remember("In the clear")


def test_after_rotation_only_the_new_key_opens_it_and_workers_with_both_carry_on(open_keeper):
    old, both = open_keeper(encryption_key="first", background=False), open_keeper(encryption_key=["second", "first"])
    live_a_little(old.user("ada"), "garden", "Juniperus")
    open_keeper(encryption_key="first").rotate_key("second")
    assert works(both) and works(open_keeper(encryption_key="second"))
    for refused in (
        lambda: open_keeper(encryption_key="first"),
        lambda: works(old),
        lambda: old.user("new").remember("x"),
    ):
        with pytest.raises(WrongKey):
            refused()
