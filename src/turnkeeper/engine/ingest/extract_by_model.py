"""The memory model's job. One step takes a batch of one conversation's messages: read, ask, verify, apply."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from turnkeeper.domain.errors import PromptTooLong, UnreadableAnswer
from turnkeeper.domain.memory import ExtractionCost, Hidden
from turnkeeper.domain.messages import Json
from turnkeeper.engine import overviews
from turnkeeper.engine.ingest import apply_operations, guesses, infer_state, known_facts, model_batch, operations
from turnkeeper.engine.ingest.guesses import Guess
from turnkeeper.engine.ingest.known_facts import Known
from turnkeeper.engine.ingest.model_batch import Shown
from turnkeeper.engine.ingest.operations import Proposal, Question
from turnkeeper.engine.memory import hide, propose, rederive
from turnkeeper.engine.place import scopes_of
from turnkeeper.engine.runtime import Runtime
from turnkeeper.engine.signals import log as logger
from turnkeeper.memory import evidence, extraction_prompt
from turnkeeper.memory.answers import Line, Request
from turnkeeper.memory.verification import Verdict
from turnkeeper.store import conversations, log, memories
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Version
from turnkeeper.store.owners import Identity, Tx

JOB = rederive.JOB
# If the model cannot hold a batch, it is given these shares of one in turn.
_SHARES = 1, 1 / 4, 1 / 16

Finish = Callable[[Tx, bool], None]


class Batch(NamedTuple):
    earlier: list[EventRow]
    messages: list[EventRow]
    reviewed: list[tuple[EventRow, Hidden]]
    """The rules' decisions to forget that the model has yet to review. It must see what they hide."""
    shown: Shown
    known: Known
    guesses: list[Guess]
    request: Request


def queue(runtime: Runtime, tx: Tx, first: int, *, now: bool = False) -> None:
    """Have the model read from position `first` on, once the user pauses. The window serves until then."""
    tx.owner.unread = min(tx.owner.unread or first, first)
    model_batch.queue(runtime, tx, JOB, now=now)


def start_over(runtime: Runtime, tx: Tx) -> None:
    """Imported messages cost money, so they are read only on this request."""
    tx.owner.imports = tx.owner.position
    conversations.reset_model_cursors(tx)
    queue(runtime, tx, 1, now=True)


def run(runtime: Runtime, identity: Identity, finish: Finish) -> None:
    for share in _SHARES:
        try:
            return _step(runtime, identity, finish, share)
        except PromptTooLong:
            if share == _SHARES[-1]:
                raise
    return None


def get_past(runtime: Runtime, identity: Identity, finish: Finish) -> None:
    """When a batch never gets a readable answer. One message that a model refuses must not hold up all later ones."""
    assert runtime.config.memory_model is not None
    # If it cannot answer this either, the fault is the model's, and every message waits for it.
    greeting = extraction_prompt.prompt(runtime.config.domain, {}, [], [Line("m1", "2020-01-01 Wed", "user", "Hello")])
    extraction_prompt.read(model_batch.ask(runtime.config.memory_model, greeting))
    for share in (*_SHARES[1:], 0):
        with suppress(UnreadableAnswer, PromptTooLong):
            return _step(runtime, identity, finish, share)
    with runtime.write(identity, existing=True) as tx:
        finish(tx, False)
        if message := log.first_unread(tx):
            logger.warning("The memory model gives no readable answer to message %s, and passes it over.", message.id)
            conversations.set_model_cursor(tx, message.conversation or 0, message.position)
        _queue_the_rest(runtime, tx)
    return None


def cost(runtime: Runtime, identity: Identity) -> ExtractionCost:
    """Of the first call for each batch, with no stored facts beside it."""
    messages = calls = tokens = 0
    with runtime.read(identity) as tx:
        numbers = [row.number for row in conversations.newest_first(tx)]
    for number in numbers:
        start = 1
        while start:
            with runtime.read(identity) as tx:
                found = _messages(tx, number, start, tx.owner.position, 1)
                lines = list(model_batch.shown(runtime, tx, [], found).lines.values())
            start = found[-1].position + 1 if found else 0
            if any(message.role == "user" for message in found):
                request = extraction_prompt.prompt(runtime.config.domain, {}, [], lines)
                messages, calls = messages + len(found), calls + 1
                tokens += sum(runtime.config.settings.count(message["content"]) for message in request.messages)
    return ExtractionCost(messages, calls, tokens)


def _step(runtime: Runtime, identity: Identity, finish: Finish, share: float) -> None:
    with runtime.read(identity) as before:
        batch = _read(runtime, before, share)
    answer, proposals, reviews, changes = extraction_prompt.Answer([], [], "", "", (), 0), list[Proposal](), [], []
    if batch and batch.shown.said_by_the_user(batch.messages):
        assert runtime.config.memory_model is not None
        answer = extraction_prompt.read(model_batch.ask(runtime.config.memory_model, batch.request))
        if answer.malformed:
            logger.warning("%d of the memory model's operations were malformed, and were left out.", answer.malformed)
        with runtime.read(identity) as tx:
            proposals = operations.proposals(runtime, tx, answer.operations, batch.shown, batch.known)
        reviews = [(guess, Question(guess.check)) for guess in batch.guesses]
        changes = infer_state.questions(answer.state, batch.shown)
        needed = {each.position for proposal in proposals for each in proposal.needs}
        own = [question for proposal in proposals for question in proposal.questions]
        _verify(runtime, batch.shown, own + [each for _, each in reviews] + [each for *_, each in changes], needed)

    stored: list[Version] = []
    with runtime.write(identity, since=before) as tx:
        # First, since after an erasure the batch's conversation may be gone.
        finish(tx, False)
        if batch and _unchanged(runtime, tx, batch, proposals):
            last, number = batch.messages[-1], batch.messages[-1].conversation or 0
            conversations.set_model_cursor(tx, number, last.position)
            _review(tx, batch, reviews, proposals)
            for progress, source, question in changes:
                infer_state.apply(tx, progress, source, question.verdict)
            if not batch.reviewed:
                overviews.keep(tx, number, answer.title, answer.summary)
            stored = apply_operations.apply(runtime, tx, proposals, list(batch.shown.events.values()), answer.past)
        _queue_the_rest(runtime, tx)
    for version in stored:
        propose.ask_second_opinion(runtime, identity, version)


def _review(tx: Tx, batch: Batch, reviews: list[tuple[Guess, Question]], proposals: list[Proposal]) -> None:
    """An operation that targets a rule's fact follows it, and does not fall on what that had wrongly replaced."""
    guesses.drop_doubts(tx, batch.messages)
    for guess, review in reviews:
        now = guesses.settle(tx, guess, review.verdict)
        if not isinstance(guess.made, tuple):
            for question in (each for proposal in proposals for each in proposal.questions):
                question.target = now if question.target == guess.made else question.target
        elif review.verdict is Verdict.NO:
            # The model may have passed these while they were hidden.
            rederive.read_again(tx, sorted(set(guess.made[1].messages) - {each.position for each in batch.messages}))


def _read(runtime: Runtime, tx: Tx, share: float) -> Batch | None:
    """A `share` of 0 is one message, with none around it."""
    if (first := log.first_unread(tx)) is None:
        return None
    conversation = conversations.numbered(tx, first.conversation or 0)
    messages = _messages(tx, conversation.number, first.position, tx.owner.imports, share)
    positions = {message.position for message in messages}
    reviewed = [pair for pair in hide.decisions(tx) if pair[1].by_rule and pair[1].request in positions]
    earlier = model_batch.context_of(tx, first) if share else []
    shown = model_batch.shown(runtime, tx, earlier, messages, reviewed)
    known = known_facts.choose(tx, scopes_of(tx, conversation), messages, int(known_facts.MOST_FACTS * (share or 1)))
    old = [shown.lines[name] for name, event in shown.events.items() if event.position < first.position]
    overview = overviews.of(tx, conversation)
    state: list[Json] = runtime.guard.screens.model.data(infer_state.entries(runtime, tx, conversation))
    request = extraction_prompt.prompt(
        runtime.config.domain,
        known.listed(tx),
        old,
        list(shown.lines.values())[len(old) :],
        tx.guard.for_a_model(overview.summary) if overview else "",
        state,
    )
    return Batch(earlier, messages, reviewed, shown, known, guesses.to_review(tx, shown, known, reviewed), request)


def _messages(tx: Tx, conversation: int, first: int, imports: int, share: float) -> list[EventRow]:
    found = log.for_the_model(tx, conversation, first, imports, int(model_batch.MOST_MESSAGES * share) or 1)
    return model_batch.within_a_call(tx, found, int(model_batch.MOST_CHARACTERS * share))


def _verify(runtime: Runtime, shown: Shown, questions: list[Question], needed: set[int]) -> None:
    """The verifier sees each source with what it answers, and a glimpse of all else that the user said."""
    names, cited = list(shown.lines), {question.check.message for question in questions}
    lines = []
    for name, following in zip(names, [*names[1:], ""], strict=True):
        line, event = shown.lines[name], shown.events[name]
        if name in cited or following in cited or event.position in needed:
            lines.append(line)
        elif event.role == "user":
            lines.append(line._replace(text=evidence.glimpse(line.text, model_batch.CONTEXT)))
    verdicts = model_batch.verify(runtime, lines, [question.check for question in questions])
    for question, verdict in zip(questions, verdicts, strict=True):
        question.verdict = verdict


def _unchanged(runtime: Runtime, tx: Tx, batch: Batch, proposals: list[Proposal]) -> bool:
    """Whether all that the answer depends on is as it was read. If not, the batch is read again."""
    events = [*batch.earlier, *batch.messages]
    if len(log.at_positions(tx, sorted({e.position for e in events}), live=True)) < len({e.position for e in events}):
        return False
    if (first := log.first_unread(tx)) is None or first.position != batch.messages[0].position:
        return False
    if model_batch.shown(runtime, tx, batch.earlier, batch.messages, batch.reviewed) != batch.shown:
        return False
    touched = [
        each
        for proposal in proposals
        for each in (*proposal.needs, *(question.target for question in proposal.questions))
        if isinstance(each, Version)
    ]
    touched += [guess.made for guess in batch.guesses if isinstance(guess.made, Version)]
    now = {version.position: version.status for version in memories.at_positions(tx, [v.position for v in touched])}
    return all(now.get(version.position) is version.status for version in touched)


def _queue_the_rest(runtime: Runtime, tx: Tx) -> None:
    following = log.first_unread(tx)
    tx.owner.unread = following.position if following else 0
    if following:
        waited = tx.now - following.at >= runtime.config.memory_delay * 1e6
        queue(runtime, tx, following.position, now=waited)
