"""A turn whose caller runs the model elsewhere. All that it needs is in the database, so any worker can end it."""

from turnkeeper.context.request import Prompt
from turnkeeper.domain.errors import Closed, LeaseLost, NotFound
from turnkeeper.domain.inputs import check_id, check_number
from turnkeeper.domain.records import Begun, Reply
from turnkeeper.engine.core.conversation_ref import ConversationRef
from turnkeeper.engine.prompt.compiler import Compiled, Frame
from turnkeeper.engine.turns import lease, run
from turnkeeper.engine.turns.attempt import Attempt
from turnkeeper.engine.turns.request import TurnRequest, check_request
from turnkeeper.engine.turns.runtime import TurnRuntime
from turnkeeper.engine.turns.turn_log import TurnLog
from turnkeeper.store import turns
from turnkeeper.store.conversations import Access
from turnkeeper.store.turns import TurnStatus


def start(runtime: TurnRuntime, request: TurnRequest, lasts: float) -> Begun:
    begun = run.start(runtime, request, remote_lease=check_number(lasts, "lease", 0.05, 86_400))
    if isinstance(begun, Reply):
        return Begun(request.turn_id, None, [], begun.plan, begun)
    return Begun(request.turn_id, begun.turn.token, begun.prompt.messages, begun.prompt.plan, None)


def rejoin(runtime: TurnRuntime, ref: ConversationRef, token: str) -> Attempt:
    """Rebuild the attempt that `token` names from the database, so that this process can end or renew it."""
    with runtime.db.read(ref.identity) as tx:
        conversation, turn = ref.find(tx)[0], turns.find(tx, check_id(token, "token").partition(".")[0])
    if turn is None or turn.conversation != conversation.number or turn.streaming:
        raise NotFound("This conversation has no turn with that token.")
    if turn.token != token or turn.status is TurnStatus.FAILED:
        raise LeaseLost(
            "The turn has failed, or its lease lapsed and another took over. Begin it again with the same key."
        )
    ref = ref._replace(access=Access.FEED if turn.opening.feeds else Access.NONE)
    request = check_request(runtime, ref, None, own_model=True)._replace(turn_id=turn.id)
    prompt = Prompt(b"[]", turns.unpack_plan(turn.plan), conversation.window_start)
    # This frame has no digest, so it matches no prompt and a tool loop's next step is compiled afresh.
    return Attempt(
        runtime,
        request,
        conversation,
        turn,
        Compiled(prompt, Frame(turn.opening, turn.opening.last, 0, None), b""),
        TurnLog(request),
    )


def renew(runtime: TurnRuntime, ref: ConversationRef, token: str) -> None:
    turn = rejoin(runtime, ref, token).turn
    if turn.status is TurnStatus.DONE:
        raise Closed("The turn has ended, or was cancelled.")
    lease.renew(runtime, ref, turn)
