"""Writes a turn's one reply and one usage record, and reads them back."""

from turnkeeper.domain.fields import without
from turnkeeper.domain.messages import NOTE, Draft, Json, is_blank
from turnkeeper.domain.plan import PromptPlan
from turnkeeper.domain.records import Kind, Reply, Usage
from turnkeeper.engine.core import usage as totals
from turnkeeper.engine.core.conversation_ref import ConversationRef, record_secrets
from turnkeeper.engine.ingest import pipeline
from turnkeeper.engine.turns import branching
from turnkeeper.engine.turns.runtime import TurnRuntime
from turnkeeper.store import branches, log, turns
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.transaction import Tx
from turnkeeper.store.turns import TurnRow, TurnStatus


def write(
    runtime: TurnRuntime,
    tx: Tx,
    ref: ConversationRef,
    conversation: ConversationRow,
    turn: TurnRow,
    *,
    after: int,
    message: Json,
    usage: Usage,
    plan: PromptPlan | None = None,
    recipe: bytes | None = None,
    frame: bytes | None = None,
    cancelled: bool = False,
    notice: bool = False,
) -> str:
    """End the turn with `message`, in place of whatever follows `after`. Returns the reply's id."""
    joins_branch = not notice and not (cancelled and is_blank(message))
    if joins_branch:
        branching.move(tx, conversation, after, turn.id)
    if notice:
        reply = log.new_event(tx, Kind.NOTICE.value, message, conversation=conversation.number, turn=turn.id)
    else:
        reply = ref.new_message(tx, conversation, Draft(message), turn.id, cancelled=cancelled)
    # The id comes from the turn's, and ids are unique in the log, so the database refuses to charge a turn twice.
    charge = log.new_event(
        tx, Kind.USAGE.value, usage, conversation=conversation.number, turn=turn.id, identity=f"{turn.id}:usage"
    )
    log.add(tx, reply, charge)
    if not notice:
        totals.add(tx, usage)
    if joins_branch:
        branches.add(tx, conversation, [reply])
        branches.advance(conversation, reply)
        record_secrets(tx, reply, message)
    turns.end(tx, turn, TurnStatus.DONE, reply.position, plan, recipe)
    conversation.answered, conversation.frame = conversation.head, frame
    pipeline.after_messages(runtime.ingest, tx, conversation)
    return reply.id


def stored(tx: Tx, turn: TurnRow, *, replayed: bool) -> Reply:
    reply, charge = log.at_positions(tx, [turn.reply or 0, (turn.reply or 0) + 1])
    message, usage = tx.decode(reply.body), tx.decode(charge.body, Usage)
    flags = bool(reply.cancelled), reply.kind == Kind.NOTICE
    plan, details = turns.unpack_plan(turn.plan), message.get(NOTE, {}).get("details", {})
    return Reply(reply.id, turn.id, without(message, NOTE), usage, plan, replayed, *flags, details)
