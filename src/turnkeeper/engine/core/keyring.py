"""Holds the master keys of an encrypted database, and unwraps each owner's keys with them.

An owner's `secret` is the key of their keyed hashes. In an encrypted database it is that key and their data key, both
encrypted ("wrapped") with a master key.
"""

import os
from collections.abc import Sequence

from turnkeeper.domain.cache import OwnerCache
from turnkeeper.domain.errors import InvalidInput, WrongKey
from turnkeeper.privacy.cipher import COST, FIRST_COST, KEY_BYTES, Cipher
from turnkeeper.store.admin import encryption
from turnkeeper.store.database import RawTransaction

# A wrapped secret starts with the name of its master key, which is this many bytes long.
_NAME_BYTES = 8
_SHORTEST_SECRET = 16
MISSING = (
    "This database is encrypted. Give its key as encryption_key, or in TURNKEEPER_ENCRYPTION_KEY for the command line."
)
WRONG = "The encryption key is not this database's. If the key was rotated, give the new one."
UNENCRYPTED = "An encryption key was given, but this database is not wholly encrypted. Run `turnkeeper encrypt` first."


class Keyring:
    def __init__(self) -> None:
        self.masters: dict[bytes, Cipher] = {}
        self.admits_plain = True
        self._derivations: dict[tuple[str, bytes, int], Cipher] = {}
        self._keys: OwnerCache[tuple[bytes, Cipher]] = OwnerCache(20_000)

    def new_master(self, secret: str, salt: bytes) -> Cipher:
        """The master key for a secret that is to become the database's. It is slow: call it outside transactions."""
        if len(secret) < _SHORTEST_SECRET:
            raise InvalidInput(
                f"A new encryption key must have at least {_SHORTEST_SECRET} characters. "
                "Make one with `openssl rand -base64 32`."
            )
        return self._derived(secret, salt, COST)

    def learn(self, secrets: Sequence[str], salt: bytes, name: bytes) -> None:
        """Derive the master key called `name`, or raise. Also derive each that a rotation could put in its place.

        A worker meets a rotated key inside a transaction, where deriving it would hold up other writers.
        """
        for secret in secrets:
            if len(secret) >= _SHORTEST_SECRET:
                self.new_master(secret, salt)
        for secret in secrets:
            if name not in self.masters:
                self._derived(secret, salt, FIRST_COST)
        self.master(name)

    def master(self, name: bytes) -> Cipher:
        if (master := self.masters.get(name)) is None:
            raise WrongKey(WRONG if self.masters else MISSING)
        return master

    def new_secret(self, raw: RawTransaction, owner: bytes, hash_key: bytes | None = None) -> bytes:
        hash_key, name = hash_key or os.urandom(KEY_BYTES), encryption.setting(raw, "share").master
        return name + self.master(name).seal(hash_key + os.urandom(KEY_BYTES), owner) if name else hash_key

    def rewrapped(self, owner: bytes, secret: bytes, master: Cipher) -> bytes:
        return master.name + master.seal(self._unwrapped(owner, secret), owner)

    def keys(self, owner: bytes, secret: bytes) -> tuple[bytes, Cipher | None]:
        if len(secret) == KEY_BYTES:
            if not self.admits_plain:
                raise WrongKey(UNENCRYPTED)
            return secret, None
        if (found := self._keys.get(owner, secret)) is None:
            both = self._unwrapped(owner, secret)
            found = self._keys.put(owner, secret, (both[:KEY_BYTES], Cipher(both[KEY_BYTES:])), 1)
        return found

    def _derived(self, secret: str, salt: bytes, cost: int) -> Cipher:
        if (master := self._derivations.get((secret, salt, cost))) is None:
            master = Cipher.from_secret(secret, salt, cost)
            self.masters[master.name] = self._derivations[secret, salt, cost] = master
        return master

    def _unwrapped(self, owner: bytes, secret: bytes) -> bytes:
        return self.master(secret[:_NAME_BYTES]).open(secret[_NAME_BYTES:], owner)
