"""The last step of a turn: it ends with its one reply, or as failed."""

import time
from copy import copy
from dataclasses import replace

import msgspec

from turnkeeper.domain.errors import DatabaseUnavailable, TurnkeeperError, cause_of
from turnkeeper.domain.fields import without
from turnkeeper.domain.messages import NOTE, Json, calls_of, check_messages, text_of
from turnkeeper.domain.plan import Reason
from turnkeeper.domain.records import Kind, Reply, Usage
from turnkeeper.domain.session import StateChange
from turnkeeper.engine.core import telemetry
from turnkeeper.engine.core.events import append_event
from turnkeeper.engine.core.telemetry import logger
from turnkeeper.engine.ingest import pipeline, summarise_by_model
from turnkeeper.engine.ingest.runtime import IngestRuntime
from turnkeeper.engine.prompt import sent
from turnkeeper.engine.session import stored_state
from turnkeeper.engine.turns import branching, lease, replies
from turnkeeper.engine.turns.attempt import Answer, Attempt
from turnkeeper.providers.choose import short_name
from turnkeeper.providers.model import Model
from turnkeeper.session.transcripts import signature
from turnkeeper.store import conversations, memories, reply_hashes, turns
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.database import Mode
from turnkeeper.store.transaction import Tx
from turnkeeper.store.turns import TurnRow, TurnStatus

# The model call has been paid for, so the commit is retried for this many seconds in case the database is restarting.
_COMMIT_RETRY_SECONDS = 10.0


def commit(attempt: Attempt, answer: Answer) -> Reply:
    runtime, reply = attempt.runtime, _reply_of(attempt, answer)
    pipeline.prepare(runtime.ingest, [reply.message])
    deadline = time.monotonic() + min(_COMMIT_RETRY_SECONDS, runtime.lease)
    while True:
        try:
            with telemetry.within(attempt.log.span), runtime.db.write(attempt.ref.identity) as tx:
                committed = _write(attempt, tx, reply)
            break
        except DatabaseUnavailable:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.1)
    lease.release(runtime, attempt.ref, attempt.turn)
    pipeline.after_commit(runtime.ingest, tx, attempt.turn.conversation)
    attempt.log.end(committed, attempt.prompt)
    return committed


def fail(attempt: Attempt, error: BaseException) -> None:
    """Fail the turn, freeing its conversation and key. If the database is down, the lease lapses instead."""
    runtime, held = attempt.runtime, attempt.turn
    try:
        with runtime.db.write(attempt.ref.identity, Mode.WRITE, existing=True) as tx:
            if turn := lease.still_running(tx, held):
                abandon(runtime.ingest, tx, attempt.ref.find(tx)[0], turn, cause_of(error))
    except TurnkeeperError as write_error:
        logger.info("Could not mark %s as failed, so its lease will lapse: %s", held.id, write_error)
    finally:
        lease.release(runtime, attempt.ref, held)
        attempt.log.end(cause_of(error), attempt.prompt)


def abandon(runtime: IngestRuntime, tx: Tx, conversation: ConversationRow, turn: TurnRow, cause: str) -> None:
    """End an attempt with no reply. Its key may be retried, and a branch that it was to replace is restored."""
    tx.need_the_lock()
    turns.end(tx, turn, TurnStatus.FAILED)
    append_event(tx, turn.conversation, Kind.FAILURE, {"cause": cause}, turn=turn.id)
    # Process the input before the branch moves. A retry may put it back, and the rules never revisit a position.
    pipeline.after_messages(runtime, tx, conversation)
    if turn.opening.replaced:
        branching.move(tx, conversation, turn.opening.replaced, turn.id)
        conversations.save(tx, conversation)


def _reply_of(attempt: Attempt, answer: Answer) -> Reply:
    """The checked message with its usage, which is estimated if the model gave none. It has no id yet."""
    db, usage, plan = attempt.runtime.db, answer.usage, attempt.prompt.plan
    # A provider's own id for the message would clash with ours, and is refused when sent back.
    (draft,) = check_messages([{k: v for k, v in answer.message.items() if k not in ("id", "at")}], db.now())
    message = db.redactor.for_log(draft.body)
    request, details = attempt.request, dict[str, object]()
    if limit := attempt.truncated_to(usage):
        attempt.runtime.limits.learn(request.limit_key, limit)
        plan = replace(plan, truncated=True)
    if usage is None or ((usage.cut_off or usage.model) and not (usage.input_tokens or usage.output_tokens)):
        written = attempt.compiler.settings.count(text_of(message) + "".join(map(str, calls_of(message))))
        usage = replace(usage or Usage(), input_tokens=plan.tokens, output_tokens=written, estimated=True)
    usage += answer.wasted or Usage()
    usage = replace(usage, model=usage.model or (short_name(request.model) if request.model else None))
    if request.note is not None:
        details = db.redactor.for_log((answer.details or {}) | request.note)
    flags = {"cancelled": answer.cancelled, "notice": answer.notice}
    return Reply("", attempt.turn.id, message, usage, plan, **flags, details=details)


def _with_note(reply: Reply, model: Model | None) -> Json:
    """The message as it is stored. One that is only text suits every model, and need not name its writer."""
    message = reply.message
    is_text = isinstance(message.get("content"), str) and not any(without(message, "role", "content").values())
    note = {"writer": None if is_text or not (model and model.protocol) else model.name, "details": reply.details}
    return message | {NOTE: kept} if (kept := {name: value for name, value in note.items() if value}) else message


def _write(attempt: Attempt, tx: Tx, reply: Reply) -> Reply:
    turn = lease.check(tx, attempt.turn)
    # Either the turn was cancelled, or our last try did commit and the database's acknowledgement was lost.
    if turn.status is TurnStatus.DONE:
        return replies.stored(tx, turn, replayed=False)
    memories.touch(tx, [item.order for item in attempt.prompt.reminders if item.renews])
    conversation = copy(attempt.conversation)
    conversation.window_start = attempt.prompt.window_start
    reply_id = replies.write(
        attempt.runtime,
        tx,
        attempt.ref,
        conversation,
        turn,
        after=attempt.last,
        message=_with_note(reply, attempt.request.model),
        usage=reply.usage,
        plan=None if reply.plan is attempt.stored_plan else reply.plan,
        recipe=sent.recipe_of(tx, attempt.prompt) if attempt.prompt.layout else None,
        frame=msgspec.msgpack.encode(attempt.compiled.frame_with_hash()) if reply.tool_calls else None,
        cancelled=reply.cancelled,
        notice=reply.notice,
    )
    if attempt.change != StateChange():
        stored_state.change(tx, conversation.number, attempt.change, attached_to=conversation.head, turn=turn.id)
    if attempt.request.transcript:
        reply_hashes.add(tx, conversation.head, tx.keyed_hash(signature(reply.message)))
    if attempt.request.aside and turn.opening.replaced:
        branching.rewind(tx, conversation, turn.opening.replaced)
    else:
        _queue_summary(attempt, tx)
    return replace(reply, id=reply_id)


def _queue_summary(attempt: Attempt, tx: Tx) -> None:
    """If the window has moved on and left messages behind, the memory model is to summarise them."""
    ingest, start = attempt.runtime.ingest, attempt.prompt.window_start
    if not (ingest.summary and ingest.memory.model and start and start != attempt.conversation.window_start):
        return
    if any(left.reason in (Reason.OVER_BUDGET, Reason.OUTSIDE_WINDOW) for left in attempt.prompt.plan.excluded):
        summarise_by_model.queue(ingest, tx, attempt.turn.conversation, start - 1)
