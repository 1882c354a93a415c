"""AES-256-GCM, for owners' content and for the keys to it."""

import os
from hashlib import blake2b, scrypt

from turnkeeper.domain.errors import WrongKey

KEY_BYTES = 32
# scrypt's N for a new master key, as OWASP advises with r=8 and p=1. A derivation takes 128 MB.
COST = 2**17
# What version 0.1.0 used. A database keeps that master key until it is rotated.
FIRST_COST = 2**14
_NONCE = 12


class Cipher:
    def __init__(self, key: bytes) -> None:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        self._aead = AESGCM(key)
        self.name = blake2b(b"name", key=key, digest_size=8).digest()
        """Identifies the key without revealing anything about it."""

    @classmethod
    def from_secret(cls, secret: str, salt: bytes, cost: int) -> Cipher:
        """The secret may be a passphrase, so guessing it is made slow."""
        encoded = secret.encode(errors="surrogatepass")
        return cls(scrypt(encoded, salt=salt, n=cost, r=8, p=1, maxmem=2**28, dklen=KEY_BYTES))

    def seal(self, content: bytes, owner: bytes) -> bytes:
        nonce = os.urandom(_NONCE)
        return nonce + self._aead.encrypt(nonce, content, owner)

    def open(self, sealed: bytes, owner: bytes) -> bytes:
        from cryptography.exceptions import InvalidTag

        try:
            return self._aead.decrypt(sealed[:_NONCE], sealed[_NONCE:], owner)
        except InvalidTag, ValueError:
            raise WrongKey("Stored content does not match its key. It was damaged, altered or moved.") from None
