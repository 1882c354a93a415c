"""Shows the memory model a batch of messages, and gets its answer."""

from collections.abc import Sequence
from typing import NamedTuple

from turnkeeper.context.shorten import clip
from turnkeeper.domain.errors import ModelError, PromptTooLong
from turnkeeper.domain.messages import Json, text_of
from turnkeeper.engine import telemetry
from turnkeeper.engine.place import day_of
from turnkeeper.providers.model import Model
from turnkeeper.store.log import EventRow
from turnkeeper.store.owners import Tx

MOST_MESSAGES = 24
# Turns that follow within this many seconds share one call.
GATHER = 10.0
# Only the user's words can support most claims. The others are there to make sense of them.
MOST_CHARACTERS = {"user": 3000, "assistant": 300, "tool": 300}
_BATCH_CHARACTERS = 8000


class Batch(NamedTuple):
    messages: list[EventRow]
    shown: list[Json]
    end: int
    """The position up to which it has read."""

    def source(self, number: int) -> EventRow | None:
        return self.messages[number - 1] if 0 < number <= len(self.messages) else None


def batch_of(tx: Tx, found: Sequence[EventRow], end: int) -> Batch:
    """As many of `found` as one call takes. `end` is how far that has read if it takes them all."""
    batch, size = Batch([], [], end), 0
    for message in found:
        text = clip(tx.guard.for_a_model(tx.text(message.body)), MOST_CHARACTERS[message.role or ""])
        # One call never mixes agents or projects, and stays within a small model's window.
        if batch.messages and (size + len(text) > _BATCH_CHARACTERS or message.realm != found[0].realm):
            return batch._replace(end=batch.messages[-1].position)
        size += len(text)
        batch.messages.append(message)
        batch.shown.append({"role": message.role, "date": day_of(message).isoformat(), "text": text})
    return batch


def ask(model: Model, messages: list[Json], schema: Json) -> str:
    options = model.structured(schema)
    try:
        with telemetry.step("model", model=model.name):
            return text_of(model.generate(messages, (), options, None).message)
    except ModelError as error:
        # Many compatible servers refuse a schema. The instructions describe the format too.
        if error.retryable or isinstance(error, PromptTooLong) or not options:
            raise
    return text_of(model.generate(messages, (), {}, None).message)
