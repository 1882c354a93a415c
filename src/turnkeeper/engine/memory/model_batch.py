"""Shows messages to the memory model and the verifier, and gets their answers. Neither is called in a transaction."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

import msgspec

from turnkeeper.context.tokens import estimate_tokens
from turnkeeper.domain.errors import ModelError, PromptTooLong, UnreadableAnswer
from turnkeeper.domain.inputs import with_weekday
from turnkeeper.domain.memory import Hidden
from turnkeeper.domain.messages import text_of
from turnkeeper.domain.records import Usage
from turnkeeper.engine import stale_filter
from turnkeeper.engine.core import telemetry, usage
from turnkeeper.engine.core.events import day_of
from turnkeeper.engine.memory.runtime import MemoryRuntime
from turnkeeper.memory import evidence, verification
from turnkeeper.memory.answers import Line, Request
from turnkeeper.memory.verification import Check, Verdict
from turnkeeper.providers.choose import short_name
from turnkeeper.store import branches, jobs, log
from turnkeeper.store.log import EventRow
from turnkeeper.store.owners import Identity
from turnkeeper.store.transaction import Tx

MOST_MESSAGES, MOST_CHARACTERS = 48, 12_000
# How much of a message the model sees. Only the user's new messages can support a fact, so others are cut to about
# CONTEXT bytes. More is kept of a reply before a brief answer, since "the second one" means nothing without it.
_NEW_MESSAGE_CHARACTERS, CONTEXT, _BEFORE_BRIEF_BYTES, _BRIEF_BYTES = 4000, 160, 600, 40
_EARLIER = 4
# If the user never pauses, their messages are read anyway after this many times the configured delay.
_LONGEST_WAIT = 4.75


class Shown(NamedTuple):
    """Messages as a model sees them, each by its short id, oldest first."""

    events: dict[str, EventRow]
    lines: dict[str, Line]

    def said_by_the_user(self, among: Sequence[EventRow]) -> list[str]:
        wanted = {event.position for event in among if event.role == "user"}
        return [name for name, event in self.events.items() if event.position in wanted]

    def quote(self, name: str, quote: str) -> str | None:
        """The quote as the message `name` spells it, or None if it is not in the part that the model was shown."""
        found = evidence.quoted_in(self.lines[name].text, quote) if name in self.lines else None
        return None if found is None or evidence.GAP.search(found) else found


def queue(runtime: MemoryRuntime, tx: Tx, job: str, *, now: bool) -> None:
    """Unless it is wanted `now`, a job waits for the user to pause, so that many messages share its calls."""
    idle = 0 if now else runtime.delay
    jobs.queue_when_idle(tx, job, idle, idle * _LONGEST_WAIT)


def shown(
    tx: Tx,
    earlier: Sequence[EventRow],
    new: Sequence[EventRow],
    reviewed: Sequence[tuple[EventRow, Hidden]] = (),
) -> Shown:
    """The messages as a model may see them: redacted, shortened, and without forgotten text.

    Text that is hidden only by the `reviewed` decisions of the rules stays in, so that the model can review them.
    """
    fresh = {event.position for event in new}
    events = sorted({event.position: event for event in (*earlier, *new)}.values(), key=lambda event: event.position)
    texts = stale_filter.for_the_memory_model(tx, events, reviewed)
    kept = [(event, text) for event, text in zip(events, texts, strict=True) if text.strip()]
    made = Shown({}, {})
    for (event, text), following in zip_longest(kept, kept[1:]):
        name, speaker = f"m{len(made.events) + 1}", tx.decode(event.body).get("name")
        speaker = f"user {speaker[:64]}" if speaker and event.role == "user" else event.role or ""
        text = tx.redactor.for_model(evidence.without_documents(text))
        if event.role == "user":
            text = (
                evidence.abridged(text, _NEW_MESSAGE_CHARACTERS)
                if event.position in fresh
                else evidence.glimpse(text, 2 * CONTEXT)
            )
        else:
            text = evidence.glimpse(
                text, _BEFORE_BRIEF_BYTES if following and len(following[1].encode()) <= _BRIEF_BYTES else CONTEXT
            )
        made.events[name], made.lines[name] = event, Line(name, with_weekday(day_of(event)), speaker, text)
    return made


def within_a_call(tx: Tx, found: Sequence[EventRow], characters: int) -> list[EventRow]:
    """The first messages that fit in `characters`, and at least one, so that a call suits a small model's window."""
    for count, message in enumerate(found):
        characters -= min(
            len(text_of(tx.decode(message.body))), _NEW_MESSAGE_CHARACTERS if message.role == "user" else CONTEXT
        )
        if characters < 0 and count:
            return list(found[:count])
    return list(found)


def context_of(tx: Tx, message: EventRow) -> list[EventRow]:
    """The few messages before this one, and the conversation's opening, which may have set up a role-play."""
    number = message.conversation or 0
    before = [row[0] for row in branches.newest(tx, number, 0, message.position - 1, _EARLIER)]
    opening = [event for event in branches.oldest(tx, number, 0, 3) if event.role == "user"][:1] if before else []
    found = [*opening, *log.at_positions(tx, before)]
    return [
        e
        for e in found
        if e.recall_scope is not None and e.role in ("user", "assistant") and e.position < message.position
    ]


def verify(runtime: MemoryRuntime, identity: Identity, lines: Sequence[Line], checks: Sequence[Check]) -> list[Verdict]:
    if not checks:
        return []
    screened = msgspec.convert(
        runtime.db.redactor.screens.model.data(msgspec.json.decode(msgspec.json.encode(checks))), list[Check]
    )
    return verification.read(ask(runtime, identity, verification.prompt(lines, screened), "verify"), len(checks))


def ask(runtime: MemoryRuntime, identity: Identity, request: Request, purpose: str) -> str:
    """Call the verifier or the memory model, and record the call as this owner's."""
    model = runtime.verifier if purpose == "verify" else runtime.model
    assert model is not None
    options = model.structured(request.schema)
    with telemetry.model_call(model.name):
        try:
            message, used, _ = model.generate(request.messages, (), options, None)
        except ModelError as error:
            if getattr(error.__cause__, "code", None) == "content_filter":
                raise UnreadableAnswer(f"The content filter of {model.name} refused the request.") from error
            # Many compatible servers refuse a schema. The instructions describe the format too.
            status = getattr(error.__cause__, "status_code", 400)
            if error.retryable or isinstance(error, PromptTooLong) or not options or status not in (400, 404, 422):
                raise
            message, used, _ = model.generate(request.messages, (), {}, None)
        telemetry.answered(used)
    used = used or Usage()
    if not (used.input_tokens or used.output_tokens):
        read, written = (
            sum(estimate_tokens(text_of(each)) for each in request.messages),
            estimate_tokens(text_of(message)),
        )
        used = replace(used, input_tokens=read, output_tokens=written, estimated=True)
    usage.record(runtime.db, identity, replace(used, model=used.model or short_name(model), purpose=purpose))
    if used.cut_off == "length":
        raise PromptTooLong(f"The answer of the memory model {model.name} was cut off at its length limit.")
    return text_of(message)
