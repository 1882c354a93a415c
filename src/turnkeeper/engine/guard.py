"""Stands between a transaction and what it stores: it holds the keys, and screens sensitive values."""

import os
import re
from collections.abc import Callable, Sequence
from typing import Any

from turnkeeper.domain.errors import WrongKey
from turnkeeper.domain.memo import Memo
from turnkeeper.engine import telemetry
from turnkeeper.privacy import detectors
from turnkeeper.privacy.cipher import KEY_BYTES, Cipher
from turnkeeper.privacy.screens import Action, Finding, Screens, without
from turnkeeper.store import encryption, erasure, search
from turnkeeper.store.database import Session
from turnkeeper.store.owners import Tx

_NAME = 8
_CREDENTIAL = "credential"
_WORD = re.compile(r"[A-Za-z0-9](?:[!#-&*+\--9<-Z^_a-z~]*[A-Za-z0-9])")
# A shorter word, or a short number, would be met again by chance.
_SHORTEST_SECRET, _LONGEST_ANSWER = 6, 200
MISSING = (
    "This database is encrypted. Give its key as encryption_key, or in TURNKEEPER_ENCRYPTION_KEY for the command line."
)
WRONG = "The encryption key is not this database's. If the key was rotated, give the new one."
UNENCRYPTED = "An encryption key was given, but this database is not wholly encrypted. Run `turnkeeper encrypt` first."


class Guard:
    def __init__(self, screens: Screens) -> None:
        self.screens = screens
        self.masters: dict[bytes, Cipher] = {}
        self.admits_plain = True
        self._keys: Memo[tuple[bytes, Cipher]] = Memo(20_000)

    def learn(self, secrets: Sequence[str], salt: bytes) -> Cipher:
        """Returns the first."""
        masters = [Cipher.from_secret(secret, salt) for secret in secrets]
        self.masters |= {master.name: master for master in masters}
        return masters[0]

    def master(self, name: bytes) -> Cipher:
        if (master := self.masters.get(name)) is None:
            raise WrongKey(WRONG if self.masters else MISSING)
        return master

    def new_secret(self, session: Session, owner: bytes, hashing: bytes | None = None) -> bytes:
        hashing, name = hashing or os.urandom(KEY_BYTES), encryption.setting(session, "share").master
        return name + self.master(name).seal(hashing + os.urandom(KEY_BYTES), owner) if name else hashing

    def rewrapped(self, owner: bytes, secret: bytes, master: Cipher) -> bytes:
        return master.name + master.seal(self._unwrapped(owner, secret), owner)

    def keys(self, owner: bytes, secret: bytes) -> tuple[bytes, Cipher | None]:
        if len(secret) == KEY_BYTES:
            if not self.admits_plain:
                raise WrongKey(UNENCRYPTED)
            return secret, None
        if (found := self._keys.get((owner, secret))) is None:
            both = self._unwrapped(owner, secret)
            found = self._keys.put((owner, secret), (both[:KEY_BYTES], Cipher(both[KEY_BYTES:])), 1)
        return found

    def memorable(self, tx: Tx, text: str, *, mask: bool = False) -> str:
        found = self.unmemorable(tx, text)
        return (
            without(text, [each._replace(action=Action.MASK) for each in found] if mask else found) if found else text
        )

    def unmemorable(self, tx: Tx, text: str) -> list[Finding]:
        found = self.screens.memory.find(text)
        if tx.owner.secrets and (action := self.screens.memory.actions.get(_CREDENTIAL)):
            known = erasure.secrets(tx)
            if len(text) < _LONGEST_ANSWER and tx.digest(text.strip()) in known:
                return [Finding(0, len(text), _CREDENTIAL, action)]
            words = (word for word in _WORD.finditer(text) if len(word[0]) >= _SHORTEST_SECRET)
            return found + [Finding(*w.span(), _CREDENTIAL, action) for w in words if tx.digest(w[0]) in known]
        return found

    def notice_secrets(self, tx: Tx, position: int, text: str, previous: Callable[[], str]) -> None:
        """A password may be the bare answer to a question, and a reply may repeat one with no word of what it is."""
        typed = [text[start:end] for start, end, name, _ in self.screens.memory.find(text) if name == _CREDENTIAL]
        answers = detectors.answers(previous(), text) if detectors.may_answer(text) else []
        words = [word for each in typed + answers for word in _WORD.findall(each)[:4] if len(word) >= _SHORTEST_SECRET]
        if hashes := [tx.digest(word) for word in words + answers if detectors.looks_secret(word)]:
            erasure.add_secrets(tx, position, hashes)
            search.revise(tx)

    def loggable(self, data: Any) -> Any:
        return self.screens.log.data(data)

    def for_a_model(self, text: str) -> str:
        return self.screens.model.text(text)

    def trace(self) -> str | None:
        return telemetry.traceparent()

    def _unwrapped(self, owner: bytes, secret: bytes) -> bytes:
        return self.master(secret[:_NAME]).open(secret[_NAME:], owner)
