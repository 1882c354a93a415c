"""The job in which the memory model extracts facts: read a batch, ask the model, verify, apply.

Each run takes a batch of one conversation's messages. No model is called inside a transaction, so the last step first
checks that what was read has not changed.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from turnkeeper.domain.errors import PromptTooLong, UnreadableAnswer
from turnkeeper.domain.memory import ExtractionCost
from turnkeeper.engine.core.telemetry import logger
from turnkeeper.engine.ingest import apply_operations, guesses, infer_state, operations, read_batch
from turnkeeper.engine.ingest.guesses import Guess
from turnkeeper.engine.ingest.operations import PendingCheck, Proposal
from turnkeeper.engine.ingest.read_batch import Batch
from turnkeeper.engine.ingest.runtime import IngestRuntime
from turnkeeper.engine.memory import model_batch, propose, rederive
from turnkeeper.engine.memory.model_batch import Shown
from turnkeeper.engine.session import overviews
from turnkeeper.memory import evidence, extraction_prompt
from turnkeeper.memory.answers import Line
from turnkeeper.memory.extraction_prompt import Answer, StateOperation
from turnkeeper.memory.verification import Verdict
from turnkeeper.store import conversations, log
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Version
from turnkeeper.store.owners import Identity
from turnkeeper.store.transaction import Tx

JOB = rederive.JOB
# If a batch is too long for the model, it is retried at each of these fractions of the full size.
_SHARES = 1, 1 / 4, 1 / 16

Finish = Callable[[Tx, bool], None]


@dataclass
class Proposed:
    """What the model made of a batch, with a question to the verifier for each part."""

    answer: Answer = field(default_factory=Answer)
    operations: list[Proposal] = field(default_factory=list)
    reviews: list[tuple[Guess, PendingCheck]] = field(default_factory=list)
    """Reviews of what the rules did with the same messages."""
    state_changes: list[tuple[StateOperation, EventRow, PendingCheck]] = field(default_factory=list)


def run(runtime: IngestRuntime, identity: Identity, finish: Finish) -> None:
    for share in _SHARES:
        try:
            return _write_batch(runtime, identity, finish, share)
        except PromptTooLong:
            if share == _SHARES[-1]:
                raise
    return None


def _write_batch(runtime: IngestRuntime, identity: Identity, finish: Finish, share: float) -> None:
    with runtime.db.read(identity) as before:
        batch = read_batch.read(runtime, before, share)

    proposed, stored = Proposed(), list[Version]()
    if batch and batch.shown.said_by_the_user(batch.messages):
        proposed = _ask(runtime, identity, batch)
        _verify(runtime, identity, batch.shown, proposed)

    with runtime.db.write(identity, since=before) as tx:
        # This raises if the job was taken away, as an erasure does. The batch's conversation may then be gone.
        finish(tx, False)
        if batch and read_batch.is_unchanged(tx, batch, proposed.operations):
            stored = _apply(runtime, tx, batch, proposed)
        _queue_the_rest(runtime, tx)
    for version in stored:
        propose.ask_second_opinion(runtime.memory, identity, version)


def _ask(runtime: IngestRuntime, identity: Identity, batch: Batch) -> Proposed:
    answer, malformed = extraction_prompt.read(model_batch.ask(runtime.memory, identity, batch.request, "extract"))
    if malformed:
        logger.warning("%d of the memory model's operations were malformed, and were left out.", malformed)
    with runtime.db.read(identity) as tx:
        proposals = operations.proposals(runtime, tx, answer.operations, batch.shown, batch.known)
    reviews = [(guess, PendingCheck(guess.check)) for guess in batch.guesses]
    return Proposed(answer, proposals, reviews, infer_state.questions(answer.state, batch.shown))


def _verify(runtime: IngestRuntime, identity: Identity, shown: Shown, proposed: Proposed) -> None:
    """The verifier sees each cited message with the one before it, and short excerpts of the user's other messages."""
    questions = [question for proposal in proposed.operations for question in proposal.questions]
    questions += [each for _, each in proposed.reviews] + [each for _, _, each in proposed.state_changes]
    needed = {each.position for proposal in proposed.operations for each in proposal.needs}
    names, cited = list(shown.lines), {question.check.message for question in questions}
    lines = []
    for name, following in zip(names, [*names[1:], ""], strict=True):
        line, event = shown.lines[name], shown.events[name]
        if name in cited or following in cited or event.position in needed:
            lines.append(line)
        elif event.role == "user":
            lines.append(line._replace(text=evidence.glimpse(line.text, model_batch.CONTEXT)))
    verdicts = model_batch.verify(runtime.memory, identity, lines, [question.check for question in questions])
    for question, verdict in zip(questions, verdicts, strict=True):
        question.verdict = verdict


def _apply(runtime: IngestRuntime, tx: Tx, batch: Batch, proposed: Proposed) -> list[Version]:
    """Returns the versions that were stored."""
    answer, conversation = proposed.answer, batch.messages[-1].conversation or 0
    conversations.set_model_cursor(tx, conversation, batch.messages[-1].position)
    _review(tx, batch, proposed.reviews, proposed.operations)
    for progress, source, question in proposed.state_changes:
        infer_state.apply(tx, progress, source, question.verdict)
    if not batch.reviewed:
        overviews.keep(tx, conversation, answer.title, answer.summary)
    return apply_operations.apply(runtime, tx, proposed.operations, list(batch.shown.events.values()), answer.past)


def _review(tx: Tx, batch: Batch, reviews: list[tuple[Guess, PendingCheck]], proposals: list[Proposal]) -> None:
    """Confirm or undo the rules' guesses, and point the operations that target one at what became of it.

    Otherwise an operation could replace the older fact that a wrong guess had displaced.
    """
    guesses.drop_uncertain(tx, batch.messages)
    for guess, review in reviews:
        settled = guesses.settle(tx, guess, review.verdict)
        if not isinstance(guess.made, tuple):
            for question in (each for proposal in proposals for each in proposal.questions):
                question.target = settled if question.target == guess.made else question.target
        elif review.verdict is Verdict.NO:
            # The memory model may have skipped these messages while they were hidden.
            rederive.read_again(tx, sorted(set(guess.made[1].messages) - {each.position for each in batch.messages}))


def _queue_the_rest(runtime: IngestRuntime, tx: Tx) -> None:
    following = log.first_unread(tx)
    tx.owner.first_unread = following.position if following else 0
    if following:
        waited = tx.now - following.at >= runtime.memory.delay * 1e6
        queue(runtime, tx, following.position, now=waited)


def queue(runtime: IngestRuntime, tx: Tx, first: int, *, now: bool = False) -> None:
    """Have the model read from position `first` on, once the user pauses or, if `now`, at once."""
    tx.owner.first_unread = min(tx.owner.first_unread or first, first)
    model_batch.queue(runtime.memory, tx, JOB, now=now)


def start_over(runtime: IngestRuntime, tx: Tx) -> None:
    """Imported messages cost money, so they are read only on this request."""
    tx.owner.imports_upto = tx.owner.position
    conversations.reset_model_cursors(tx)
    queue(runtime, tx, 1, now=True)


def skip_unreadable(runtime: IngestRuntime, identity: Identity, finish: Finish) -> None:
    """Retry an unreadable batch in smaller parts, and skip a message that still fails, so that it blocks no others."""
    # If even a greeting fails, the model is at fault and not the message, so this raises and nothing is skipped.
    greeting = extraction_prompt.prompt(runtime.memory.domain, {}, [], [Line("m1", "2020-01-01 Wed", "user", "Hello")])
    extraction_prompt.read(model_batch.ask(runtime.memory, identity, greeting, "extract"))
    for share in (*_SHARES[1:], 0):
        with suppress(UnreadableAnswer, PromptTooLong):
            return _write_batch(runtime, identity, finish, share)
    with runtime.db.write(identity, existing=True) as tx:
        finish(tx, False)
        if message := log.first_unread(tx):
            logger.warning("The memory model gives no readable answer to message %s, and passes it over.", message.id)
            conversations.set_model_cursor(tx, message.conversation or 0, message.position)
        _queue_the_rest(runtime, tx)
    return None


def cost(runtime: IngestRuntime, identity: Identity) -> ExtractionCost:
    """Estimate the cost of reading all of a user's messages. It leaves out stored facts and the verifier's calls."""
    messages = calls = tokens = 0
    with runtime.db.read(identity) as tx:
        numbers = [row.number for row in conversations.newest_first(tx)]
    for number in numbers:
        start = 1
        while start:
            with runtime.db.read(identity) as tx:
                found = read_batch.messages_of(tx, number, start, tx.owner.position, 1)
                lines = list(model_batch.shown(tx, [], found).lines.values())
            start = found[-1].position + 1 if found else 0
            if any(message.role == "user" for message in found):
                request = extraction_prompt.prompt(runtime.memory.domain, {}, [], lines)
                messages, calls = messages + len(found), calls + 1
                tokens += sum(runtime.count(message["content"]) for message in request.messages)
    return ExtractionCost(messages, calls, tokens)
