"""Takes sensitive values out of text on its way to memory, to the log or to a model."""

from collections.abc import Callable, Iterator
from typing import Any

from turnkeeper.domain import pacing
from turnkeeper.privacy import detectors, echoes
from turnkeeper.privacy.screens import Action, Finding, Screens, without
from turnkeeper.store import secrets
from turnkeeper.store.transaction import Tx

_CREDENTIAL = "credential"
# Only a text that is shorter than this is compared, as a whole, with the recorded secrets.
_LONGEST_ANSWER = 200
# Of one message, such as a dump of a table of cards.
_MOST_RECORDED = 64


class Redactor:
    def __init__(self, screens: Screens) -> None:
        self.screens = screens

    def for_memory(self, tx: Tx, text: str, conversation: int | None = None, *, mask: bool = False) -> str:
        """`conversation` is where the text was said. Secrets that are plain words or PINs count only there."""
        found = self.screens.memory.find(text)
        if tx.owner.has_secrets:
            action = self.screens.memory.actions.get(_CREDENTIAL, Action.DROP)
            found = [*found, *(Finding(*span, _CREDENTIAL, action) for _, span in _repeats(tx, text, conversation))]
        return without(text, found, mask=mask)

    def record_secrets(self, tx: Tx, position: int, role: str, text: str, previous: Callable[[], str]) -> None:
        """Store keyed hashes of the secrets in a message, so that they are redacted wherever they recur.

        The detectors rely on nearby words such as "password". Those are missing when a password is the bare answer to a
        question, or when a reply repeats it.
        """
        forms = {
            form
            for found in self.screens.memory.find(text)[:_MOST_RECORDED]
            if found.name in detectors.NEVER_REMEMBERED
            for form in echoes.forms_of(text[found.start : found.end], is_a_number=found.name != _CREDENTIAL)
        }
        if role == "user" and _CREDENTIAL in self.screens.memory.actions and detectors.may_answer(text):
            answers = detectors.answers(previous(), text)
            forms.update(answers, *(echoes.forms_of(answer, is_a_number=False) for answer in answers))
        # The assistant's examples, such as password = "example", would take ordinary words out of its conversation.
        if hashes := [tx.keyed_hash(form) for form in forms if role != "assistant" or echoes.is_distinctive(form)]:
            secrets.add(tx, position, hashes)

    def secrets_in(self, tx: Tx, text: str, conversation: int | None) -> set[int]:
        """The hashes of the recorded secrets that the text repeats."""
        return {word for word, _ in _repeats(tx, text, conversation)}

    def mask_detected(self, text: str) -> str:
        """Masks what the detectors find. Unlike `for_memory`, the result depends on the text alone."""
        return self.screens.memory.masked(text)

    def for_log(self, data: Any) -> Any:
        return self.screens.log.data(data)

    def for_model(self, text: str) -> str:
        return self.screens.model.text(text)


def _repeats(tx: Tx, text: str, conversation: int | None) -> Iterator[tuple[int, detectors.Span]]:
    known = secrets.known(tx)
    here = known.by_conversation.get(conversation, ())

    def is_known(form: str) -> bool:
        among = known.everywhere if echoes.is_distinctive(form) else here
        return bool(among) and tx.keyed_hash(form) in among

    if len(text) < _LONGEST_ANSWER and is_known(text.strip()):
        yield tx.keyed_hash(text.strip()), (0, len(text))
    for piece in pacing.spans(text):
        yield from ((tx.keyed_hash(form), span) for form, span in echoes.forms_in(text, *piece) if is_known(form))
