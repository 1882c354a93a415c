"""Holds the master keys of an encrypted database, and unwraps each owner's keys with them.

An owner's `secret` is the key of their keyed hashes. In an encrypted database it is that key and their data key, both
encrypted ("wrapped") with a master key.
"""

import os
from collections.abc import Sequence

from turnkeeper.domain.cache import OwnerCache
from turnkeeper.domain.errors import WrongKey
from turnkeeper.privacy.cipher import KEY_BYTES, Cipher
from turnkeeper.store.admin import encryption
from turnkeeper.store.database import RawTransaction

# A wrapped secret starts with the name of its master key, which is this many bytes long.
_NAME_BYTES = 8
MISSING = (
    "This database is encrypted. Give its key as encryption_key, or in TURNKEEPER_ENCRYPTION_KEY for the command line."
)
WRONG = "The encryption key is not this database's. If the key was rotated, give the new one."
UNENCRYPTED = "An encryption key was given, but this database is not wholly encrypted. Run `turnkeeper encrypt` first."


class Keyring:
    def __init__(self) -> None:
        self.masters: dict[bytes, Cipher] = {}
        self.admits_plain = True
        self._keys: OwnerCache[tuple[bytes, Cipher]] = OwnerCache(20_000)

    def learn(self, secrets: Sequence[str], salt: bytes) -> Cipher:
        """Derive a master key from each secret and keep them all. Returns the first one."""
        masters = [Cipher.from_secret(secret, salt) for secret in secrets]
        self.masters |= {master.name: master for master in masters}
        return masters[0]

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

    def _unwrapped(self, owner: bytes, secret: bytes) -> bytes:
        return self.master(secret[:_NAME_BYTES]).open(secret[_NAME_BYTES:], owner)
