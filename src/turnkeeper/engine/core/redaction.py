"""Takes sensitive values out of text on its way to memory, to the log or to a model."""

import re
from collections.abc import Callable
from typing import Any

from turnkeeper.privacy import detectors
from turnkeeper.privacy.screens import Action, Finding, Screens, without
from turnkeeper.store import erasure, search
from turnkeeper.store.transaction import Tx

_CREDENTIAL = "credential"
_WORD = re.compile(r"[A-Za-z0-9](?:[!#-&*+\--9<-Z^_a-z~]*[A-Za-z0-9])")
# A secret shorter than the first limit would match unrelated words by chance. Only a text shorter than the second is
# compared, as a whole, with the recorded secrets.
_SHORTEST_SECRET, _LONGEST_ANSWER = 6, 200


class Redactor:
    def __init__(self, screens: Screens) -> None:
        self.screens = screens

    def for_memory(self, tx: Tx, text: str, *, mask: bool = False) -> str:
        found = self._sensitive_in(tx, text)
        return (
            without(text, [each._replace(action=Action.MASK) for each in found] if mask else found) if found else text
        )

    def _sensitive_in(self, tx: Tx, text: str) -> list[Finding]:
        found = self.screens.memory.find(text)
        if tx.owner.has_secrets and (action := self.screens.memory.actions.get(_CREDENTIAL)):
            known = erasure.secrets(tx)
            if len(text) < _LONGEST_ANSWER and tx.keyed_hash(text.strip()) in known:
                return [Finding(0, len(text), _CREDENTIAL, action)]
            words = (word for word in set(_WORD.findall(text)) if len(word) >= _SHORTEST_SECRET)
            if secrets := {word for word in words if tx.keyed_hash(word) in known}:
                return found + [
                    Finding(*w.span(), _CREDENTIAL, action) for w in _WORD.finditer(text) if w[0] in secrets
                ]
        return found

    def record_secrets(self, tx: Tx, position: int, text: str, previous: Callable[[], str]) -> None:
        """Store keyed hashes of the credentials in a user's message, so that they are redacted wherever they recur.

        The detectors rely on nearby words such as "password". Those are missing when a password is the bare answer to a
        question, or when a reply repeats it.
        """
        typed = [text[start:end] for start, end, name, _ in self.screens.memory.find(text) if name == _CREDENTIAL]
        answers = detectors.answers(previous(), text) if detectors.may_answer(text) else []
        words = [word for each in typed + answers for word in _WORD.findall(each)[:4] if len(word) >= _SHORTEST_SECRET]
        if hashes := [tx.keyed_hash(word) for word in words + answers if detectors.looks_secret(word)]:
            erasure.add_secrets(tx, position, hashes)
            search.invalidate_caches(tx)

    def mask_detected(self, text: str) -> str:
        """Masks what the detectors find. Unlike `for_memory`, the result depends on the text alone."""
        return self.screens.memory.masked(text)

    def for_log(self, data: Any) -> Any:
        return self.screens.log.data(data)

    def for_model(self, text: str) -> str:
        return self.screens.model.text(text)
