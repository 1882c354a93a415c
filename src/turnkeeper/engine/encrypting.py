"""Checks a keeper's key against its database, encrypts a database that was not, and replaces its master key."""

import os
from collections.abc import Sequence

from turnkeeper.domain.errors import InvalidInput, WrongKey
from turnkeeper.engine import upkeep
from turnkeeper.engine.guard import MISSING, UNENCRYPTED
from turnkeeper.engine.runtime import Runtime
from turnkeeper.store import encryption, search
from turnkeeper.store.database import Mode
from turnkeeper.store.encryption import Setting


def check_keys(given: str | Sequence[str] | None) -> list[str]:
    """An empty key is more likely a variable that was never set than a wish for no encryption."""
    keys = [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
    if given is not None and not (keys and all(isinstance(key, str) and key.strip() for key in keys)):
        raise InvalidInput("The encryption key must be a secret string that is not empty.")
    return [str(key) for key in keys]


def unlock(runtime: Runtime, keys: Sequence[str], *, encrypt: bool) -> None:
    with runtime.transaction(Mode.READ) as session:
        setting = encryption.setting(session)
    if not keys:
        if setting.master:
            raise WrongKey(MISSING)
        if encrypt:
            raise InvalidInput("Encrypting a database needs a key.")
        return
    if setting.master is None:
        setting = _begin(runtime, keys, encrypt)
    runtime.guard.learn(keys, setting.salt or b"")
    runtime.guard.master(setting.master or b"")
    if not setting.complete:
        if not encrypt:
            raise WrongKey(UNENCRYPTED)
        _encrypt_owners(runtime)
    runtime.guard.admits_plain = False


def rotate(runtime: Runtime, key: str) -> None:
    """In one transaction, so that exactly one key opens the database at any time."""
    with runtime.transaction(Mode.DURABLE) as session:
        setting = encryption.setting(session, "lock")
        if setting.salt is None or not setting.complete:
            raise InvalidInput("This database is not encrypted, so it has no key to replace.")
        master = runtime.guard.learn(check_keys(key or ""), setting.salt)
        encryption.rewrap(session, lambda owner, secret: runtime.guard.rewrapped(owner, secret, master))
        encryption.set_setting(session, setting._replace(master=master.name))
    runtime.database.scrub()


def _begin(runtime: Runtime, keys: Sequence[str], encrypt: bool) -> Setting:
    """An empty database is encrypted from here on."""
    with runtime.transaction(Mode.DURABLE) as session:
        if (setting := encryption.setting(session, "lock")).master is None:
            if (used := encryption.has_owners(session)) and not encrypt:
                raise WrongKey(UNENCRYPTED)
            salt = os.urandom(16)
            encryption.set_setting(
                session, setting := Setting(salt, runtime.guard.learn(keys, salt).name, int(not used))
            )
    return setting


def _encrypt_owners(runtime: Runtime) -> None:
    """One owner at a time, so that a run which is cut off can be taken up again."""
    for identity in upkeep.everyone(runtime):
        with runtime.write(identity) as tx:
            if tx.cipher is None:
                tx.set_secret(runtime.guard.new_secret(tx.session, identity.key, tx.hashing))
                encryption.seal_everything(tx)
                search.revise(tx)
    runtime.database.scrub(rewrite=True)
    with runtime.transaction(Mode.DURABLE) as session:
        encryption.set_setting(session, encryption.setting(session, "lock")._replace(complete=1))
