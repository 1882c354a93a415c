"""Checks a keeper's key against its database, encrypts an unencrypted database, and replaces the master key."""

import os
from collections.abc import Sequence

from turnkeeper.domain.errors import InvalidInput, WrongKey
from turnkeeper.engine.admin import owners
from turnkeeper.engine.core.keyring import MISSING, UNENCRYPTED
from turnkeeper.engine.core.transactions import Transactions
from turnkeeper.store import search
from turnkeeper.store.admin import encryption
from turnkeeper.store.admin.encryption import Setting
from turnkeeper.store.database import Mode


def check_keys(given: str | Sequence[str] | None) -> list[str]:
    """An empty key is more likely a variable that was never set than a wish for no encryption."""
    keys = [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
    if given is not None and not (keys and all(isinstance(key, str) and key.strip() for key in keys)):
        raise InvalidInput("The encryption key must be a secret string that is not empty.")
    return [str(key) for key in keys]


def unlock(db: Transactions, keys: Sequence[str], *, encrypt: bool) -> None:
    with db.raw(Mode.READ) as raw:
        setting = encryption.setting(raw)
    if not keys:
        if setting.master:
            raise WrongKey(MISSING)
        if encrypt:
            raise InvalidInput("Encrypting a database needs a key.")
        return
    if setting.master is None:
        setting = _begin(db, keys[0], encrypt)
    db.keyring.learn(keys, setting.salt or b"", setting.master or b"")
    if not setting.complete:
        if not encrypt:
            raise WrongKey(UNENCRYPTED)
        _encrypt_owners(db)
    db.keyring.admits_plain = False


def rotate(db: Transactions, key: str) -> None:
    """In one transaction, so that exactly one key opens the database at any time."""
    with db.raw(Mode.READ) as raw:
        setting = encryption.setting(raw)
    if setting.salt is None or not setting.complete:
        raise InvalidInput("This database is not encrypted, so it has no key to replace.")
    # The salt never changes, so the slow derivation needs no lock.
    master = db.keyring.new_master(check_keys(key or "")[0], setting.salt)
    with db.raw(Mode.DURABLE) as raw:
        setting = encryption.setting(raw, "lock")
        encryption.rewrap(raw, lambda owner, secret: db.keyring.rewrapped(owner, secret, master))
        encryption.set_setting(raw, setting._replace(master=master.name))
    db.database.scrub()


def _begin(db: Transactions, key: str, encrypt: bool) -> Setting:
    """Record the first master key. Encryption is then complete only if the database has no owners yet."""
    salt = os.urandom(16)
    master = db.keyring.new_master(key, salt)
    with db.raw(Mode.DURABLE) as raw:
        if (setting := encryption.setting(raw, "lock")).master is None:
            if (used := encryption.has_owners(raw)) and not encrypt:
                raise WrongKey(UNENCRYPTED)
            encryption.set_setting(raw, setting := Setting(salt, master.name, int(not used)))
    return setting


def _encrypt_owners(db: Transactions) -> None:
    """Encrypt one owner at a time, so that an interrupted run can be resumed."""
    for identity in owners.everyone(db):
        with db.write(identity) as tx:
            if tx.cipher is None:
                tx.set_secret(db.keyring.new_secret(tx.raw, identity.key, tx.hash_key))
                encryption.seal_everything(tx)
                search.invalidate_caches(tx)
    db.database.scrub(rewrite=True)
    with db.raw(Mode.DURABLE) as raw:
        encryption.set_setting(raw, encryption.setting(raw, "lock")._replace(complete=1))
