"""Begins a turn: claims its key, stores its input, fixes its boundary, takes the lease and compiles.

    the key's turn is    then
    unknown              begin it
    erased               refuse
    done                 replay its reply
    running              wait, and look again
    failed or lapsed     run it again on the same input, unless the conversation has moved on

It is one transaction, so a refusal of any kind stores nothing.
"""

import time
from collections.abc import Sequence

import msgspec

from turnkeeper.context.entries import Entry
from turnkeeper.context.request import Prompt
from turnkeeper.domain.errors import IdempotencyConflict, InvalidInput, TurnOvertaken, cause_of
from turnkeeper.domain.messages import text_of
from turnkeeper.domain.records import Reply
from turnkeeper.engine import branching, embedding, history, indexing, replies, telemetry
from turnkeeper.engine.asking import Ask
from turnkeeper.engine.attempt import Attempt
from turnkeeper.engine.line import when_free
from turnkeeper.engine.prompts import open_loop
from turnkeeper.engine.reporting import Report
from turnkeeper.engine.runtime import Runtime, token
from turnkeeper.store import branches, conversations, turns
from turnkeeper.store.conversations import Access, ConversationRow
from turnkeeper.store.database import Mode
from turnkeeper.store.owners import Tx
from turnkeeper.store.turns import Opening, TurnRow, TurnStatus

# The id that a preview's plan gives to input that was not stored.
_UNSAVED = "preview"


def begin(runtime: Runtime, ask: Ask, *, streaming: bool = False, detached: float | None = None) -> Attempt | Reply:
    """A `detached` turn has a lease of that many seconds, which this process does not renew."""
    report = Report(ask)
    try:
        with telemetry.within(report.span):
            begun = _begin(runtime, _with_vector(runtime, ask), streaming, detached, report)
    except BaseException as error:
        report.end(cause_of(error))
        raise
    if isinstance(begun, Reply):
        report.end(begun)
    elif detached:
        telemetry.end(report.span)
    else:
        begun.keep_alive()
    return begun


def _begin(runtime: Runtime, ask: Ask, streaming: bool, detached: float | None, report: Report) -> Attempt | Reply:
    place = ask.compiler.place
    runtime.last_turn = time.monotonic()
    earlier: TurnRow | None = None
    fingerprint = 0

    def replay(tx: Tx) -> Attempt | Reply | None:
        nonlocal earlier, fingerprint
        if not ask.key:
            return None
        earlier, fingerprint = turns.find(tx, ask.turn_id), tx.digest(ask.fingerprint())
        if earlier and earlier.fingerprint != fingerprint:
            raise IdempotencyConflict(
                "This idempotency key was first used with other content or in another conversation. Use a new key."
            )
        return replies.stored(tx, earlier, replayed=True) if earlier and earlier.status is TurnStatus.DONE else None

    def start(tx: Tx, conversation: ConversationRow) -> Attempt | Reply:
        indexing.catch_up(runtime, tx)
        if earlier is None:
            opening, inputs = _open(runtime, tx, conversation, ask)
        elif conversation.turn == earlier.id:
            opening = earlier.opening
            if ask.replaces:
                branching.move(tx, conversation, opening.last, ask.turn_id)
            inputs = history.between(runtime, tx, conversation.number, opening.boundary, opening.last)
        else:
            raise TurnOvertaken("This turn failed, and the conversation has since moved on. Send it with a new key.")
        compiled = ask.compiler.compile(tx, conversation, opening, opening.last, open_loop(conversation, inputs))
        turn = TurnRow(
            ask.turn_id, conversation.number, fingerprint, TurnStatus.RUNNING, token(), streaming, False, opening
        )
        turns.start(tx, turn, detached or runtime.config.lease, compiled.prompt.plan)
        conversation.turn = turn.id
        if detached:
            conversation.anchor = compiled.prompt.anchor
        conversations.save(tx, conversation)
        return Attempt(runtime, ask, conversation, turn, compiled, report)

    # Not synced: nobody has been told anything yet, and the commit's sync covers this write too.
    return when_free(runtime, place, start, mode=Mode.WRITE, wait=ask.wait, instead=replay)


def preview(runtime: Runtime, ask: Ask) -> Prompt:
    ask, place = _with_vector(runtime, ask), ask.compiler.place
    with runtime.read(place.identity) as tx:
        conversation, _ = place.find(tx)
        inputs = _unanswered(runtime, tx, conversation, ask)
        unsaved = [
            history.new_entry(runtime, tx.owner.position + number, draft.id or f"{_UNSAVED}:{number}", draft.body)
            for number, draft in enumerate(ask.drafts[len(inputs) :], 1)
        ]
        inputs += unsaved
        opening = _opening(tx, conversation.head, inputs)
        return ask.compiler.compile(
            tx, conversation, opening, opening.last, open_loop(conversation, inputs), unsaved
        ).prompt


def _with_vector(runtime: Runtime, ask: Ask) -> Ask:
    if runtime.config.embedder is None:
        return ask
    asked = [draft.body for draft in ask.drafts if draft.body["role"] == "user"]
    with runtime.read(ask.compiler.place.identity) as tx:
        conversation = ask.compiler.place.find(tx)[0]
        if not ask.compiler.place.may(conversation, Access.READ):
            return ask
        asked = asked or [tx.decode(row[2]) for row in branches.last_question(tx, conversation.number, branches.END)]
    embedded = embedding.query_for_a_turn(runtime, "\n".join(map(text_of, asked)))
    return ask._replace(compiler=ask.compiler._replace(embedded=embedded))


def _open(runtime: Runtime, tx: Tx, conversation: ConversationRow, ask: Ask) -> tuple[Opening, list[Entry]]:
    replaced, place = conversation.head, ask.compiler.place
    if ask.regenerate:
        opening, inputs = _regenerating(runtime, tx, conversation)
    else:
        if ask.replaces:
            edited = branching.message_in(tx, conversation, ask.replaces)
            if edited.role != "user":
                raise InvalidInput("Only a user's message can be edited. Regenerate a reply, or rewind past it.")
            branching.move(tx, conversation, edited.parent or 0, ask.turn_id)
        inputs = [] if ask.replaces else _unanswered(runtime, tx, conversation, ask)
        events = place.add_messages(tx, conversation, ask.drafts[len(inputs) :], ask.turn_id)
        inputs += [history.entry_of(runtime, tx, event) for event in events]
        opening = _opening(tx, conversation.head, inputs)
    replaced = replaced if ask.replaces or ask.regenerate else 0
    return msgspec.structs.replace(opening, replaced=replaced, feeds=place.access is Access.FEED), inputs


def _regenerating(runtime: Runtime, tx: Tx, conversation: ConversationRow) -> tuple[Opening, list[Entry]]:
    """The old reply stays on the branch until something is written in its place."""
    newest = history.between(runtime, tx, conversation.number, 0, conversation.head, 2)
    if not newest:
        raise InvalidInput("This conversation has no reply to regenerate.")
    if newest[-1].role == "assistant":
        old = newest.pop().position
        if not newest or newest[-1].role not in ("user", "tool"):
            return Opening(old - 1, (), newest[-1].position if newest else 0, tx.now), []
    return _opening(tx, newest[-1].position, newest[-1:]), newest[-1:]


def _unanswered(runtime: Runtime, tx: Tx, conversation: ConversationRow, ask: Ask) -> list[Entry]:
    """The stored messages that this turn is really about: the same input, or any if it has none."""
    after, number = conversation.answered if ask.drafts else 0, conversation.number
    waiting = history.between(runtime, tx, number, after, conversation.head, len(ask.drafts) or 1)
    if waiting and not _same(waiting, ask) and conversation.turn:
        # A failed loop's steps may stand after its input. They stay, so that the model sees what was done.
        failed = turns.find(tx, conversation.turn)
        if failed and failed.status is TurnStatus.FAILED and not failed.opening.replaced and ask.drafts:
            waiting = history.between(
                runtime, tx, number, failed.opening.boundary, max(failed.opening.inputs, default=0)
            )
    return waiting if waiting and _same(waiting, ask) else []


def _same(waiting: Sequence[Entry], ask: Ask) -> bool:
    if waiting[-1].role not in ("user", "tool") or len(waiting) != (len(ask.drafts) or 1):
        return False
    return all(
        draft.id in (None, entry.id)
        and entry.message == history.new_entry(ask.compiler.runtime, 0, "", draft.body).message
        for entry, draft in zip(waiting, ask.drafts, strict=False)
    )


def _opening(tx: Tx, last: int, inputs: Sequence[Entry]) -> Opening:
    boundary = inputs[0].position - 1 if inputs else tx.owner.position
    return Opening(boundary, tuple(entry.position for entry in inputs), last, tx.now)
