"""A turn's lease: the right of one worker to write its steps and its reply. Every such write checks it first."""

from functools import partial

from turnkeeper.domain.errors import LeaseLost, TurnCancelled
from turnkeeper.domain.plan import PromptPlan
from turnkeeper.engine.core.conversation_ref import ConversationRef
from turnkeeper.engine.core.heartbeat import new_token
from turnkeeper.engine.turns.request import TurnRequest
from turnkeeper.engine.turns.runtime import TurnRuntime
from turnkeeper.store import turns
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.database import Mode
from turnkeeper.store.transaction import Tx
from turnkeeper.store.turns import Opening, TurnRow, TurnStatus


def take(
    tx: Tx,
    conversation: ConversationRow,
    request: TurnRequest,
    opening: Opening,
    plan: PromptPlan,
    lasts: float,
    *,
    streaming: bool,
) -> TurnRow:
    """Store the turn as running, for `lasts` seconds unless it is renewed. The caller saves the conversation."""
    identity, fingerprint = request.turn_id, request.fingerprint(tx)
    turn = TurnRow(
        identity, conversation.number, fingerprint, TurnStatus.RUNNING, new_token(), streaming, False, opening
    )
    turns.start(tx, turn, lasts, plan)
    conversation.turn = turn.id
    return turn


def check(tx: Tx, held: TurnRow) -> TurnRow:
    """The turn as it is now stored, if nobody has taken it over. It is done if it was cancelled meanwhile.

    A write holds the user's lock, so the lease cannot change hands between this check and the commit.
    """
    turn = turns.find(tx, held.id)
    if turn is None or turn.lease != held.lease or turn.status is TurnStatus.FAILED:
        raise LeaseLost("This worker lost its lease on the turn, so its reply was not stored. Retry with the same key.")
    return turn


def check_running(tx: Tx, held: TurnRow) -> None:
    if check(tx, held).status is not TurnStatus.RUNNING:
        raise TurnCancelled("The turn was cancelled.")


def still_running(tx: Tx, held: TurnRow) -> TurnRow | None:
    """Like `check_running`, for a caller that has nothing to do if the turn has passed on."""
    turn = turns.find(tx, held.id)
    return turn if turn and turn.lease == held.lease and turn.status is TurnStatus.RUNNING else None


def renew(runtime: TurnRuntime, ref: ConversationRef, held: TurnRow) -> None:
    with runtime.db.raw(Mode.WRITE) as raw:
        turns.renew(raw, ref.identity.key, held.id, held.lease)


def keep_alive(runtime: TurnRuntime, ref: ConversationRef, held: TurnRow) -> None:
    """Renew the lease in the background until `release`."""
    runtime.executor.heartbeat.keep(held.lease, partial(renew, runtime, ref, held))


def release(runtime: TurnRuntime, ref: ConversationRef, held: TurnRow) -> None:
    """Stop renewing the lease, and wake the callers who wait for the conversation."""
    runtime.executor.heartbeat.drop(held.lease)
    runtime.executor.freed.send(ref.key)
