"""Writes a turn's one reply and one usage record, and reads them back."""

from turnkeeper.domain.errors import NotFound
from turnkeeper.domain.messages import Draft, Json, is_blank
from turnkeeper.domain.plan import PromptPlan
from turnkeeper.domain.records import Kind, Reply, Usage
from turnkeeper.engine import branching
from turnkeeper.engine.ingest import pipeline
from turnkeeper.engine.place import Place
from turnkeeper.engine.runtime import Runtime
from turnkeeper.store import branches, log, turns
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.owners import Tx
from turnkeeper.store.turns import TurnRow, TurnStatus


def write(
    runtime: Runtime,
    tx: Tx,
    place: Place,
    conversation: ConversationRow,
    turn: TurnRow,
    *,
    after: int,
    message: Json,
    usage: Usage,
    plan: PromptPlan | None = None,
    frame: bytes | None = None,
    cancelled: bool = False,
    notice: bool = False,
) -> str:
    """End the turn with `message`, in place of whatever follows `after`. Returns the reply's id."""
    joins = not notice and not (cancelled and is_blank(message))
    if joins:
        branching.move(tx, conversation, after, turn.id)
    if notice:
        reply = log.new_event(tx, Kind.NOTICE.value, message, conversation=conversation.number, turn=turn.id)
    else:
        reply = place.new_message(tx, conversation, Draft(message), turn.id, cancelled=cancelled)
    # Ids are unique in the log, so whatever else goes wrong, the database refuses a second of these.
    charge = log.new_event(
        tx, Kind.USAGE.value, usage, conversation=conversation.number, turn=turn.id, identity=f"{turn.id}:usage"
    )
    log.add(tx, reply, charge)
    if joins:
        branches.add(tx, conversation, [reply])
        branches.advance(conversation, reply)
    turns.end(tx, turn, TurnStatus.DONE, reply.position, plan)
    conversation.answered, conversation.frame = conversation.head, frame
    pipeline.follow_up(runtime, tx, conversation)
    return reply.id


def stored(tx: Tx, turn: TurnRow, *, replayed: bool) -> Reply:
    reply, charge = log.at_positions(tx, [turn.reply or 0, (turn.reply or 0) + 1])
    message, usage = tx.decode(reply.body), tx.decode(charge.body, Usage)
    flags = bool(reply.cancelled), reply.kind == Kind.NOTICE
    return Reply(reply.id, turn.id, message, usage, turns.unpack_plan(turn.plan), replayed, *flags)


def plan_behind(tx: Tx, identity: str) -> PromptPlan:
    """The plan of the turn with this id, or of the turn that wrote this message."""
    event = log.with_ids(tx, [identity]).get(identity)
    turn = turns.find(tx, event.turn or "" if event else identity)
    if turn is None:
        raise NotFound(f"This user has no reply or turn {identity!r}.")
    return turns.unpack_plan(turn.plan)
