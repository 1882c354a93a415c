"""A turn whose caller runs the model elsewhere. All that it needs is in the database, so any worker can end it."""

from turnkeeper.context.request import Prompt
from turnkeeper.domain.errors import Closed, LeaseLost, NotFound
from turnkeeper.domain.inputs import check_id, check_number
from turnkeeper.domain.records import Begun, Reply
from turnkeeper.engine import admission
from turnkeeper.engine.asking import Ask, check_ask
from turnkeeper.engine.attempt import Attempt
from turnkeeper.engine.place import Place
from turnkeeper.engine.prompts import Compiled, Frame
from turnkeeper.engine.reporting import Report
from turnkeeper.engine.runtime import Runtime
from turnkeeper.store import turns
from turnkeeper.store.conversations import Access
from turnkeeper.store.database import Mode
from turnkeeper.store.turns import TurnStatus


def begin(runtime: Runtime, ask: Ask, lease: float) -> Begun:
    begun = admission.begin(runtime, ask, detached=check_number(lease, "lease", 0.05, 86_400))
    if isinstance(begun, Reply):
        return Begun(ask.turn_id, None, [], begun.plan, begun)
    return Begun(ask.turn_id, begun.turn.token, begun.prompt.messages, begun.prompt.plan, None)


def rejoin(runtime: Runtime, place: Place, token: str) -> Attempt:
    with runtime.read(place.identity) as tx:
        conversation, turn = place.find(tx)[0], turns.find(tx, check_id(token, "token").partition(".")[0])
    if turn is None or turn.conversation != conversation.number or turn.streaming:
        raise NotFound("This conversation has no turn with that token.")
    if turn.token != token or turn.status is TurnStatus.FAILED:
        raise LeaseLost(
            "The turn has failed, or its lease lapsed and another took over. Begin it again with the same key."
        )
    place = place._replace(access=Access.FEED if turn.opening.feeds else Access.NONE)
    ask = check_ask(runtime, place, None, own_model=True)._replace(turn_id=turn.id)
    prompt = Prompt(b"[]", turns.unpack_plan(turn.plan), conversation.anchor)
    # The frame matches no prompt, so a tool loop's next step is compiled afresh.
    return Attempt(
        runtime,
        ask,
        conversation,
        turn,
        Compiled(prompt, Frame(turn.opening, turn.opening.last, 0, None), b""),
        Report(ask),
    )


def renew(runtime: Runtime, place: Place, token: str) -> None:
    turn = rejoin(runtime, place, token).turn
    if turn.status is TurnStatus.DONE:
        raise Closed("The turn has ended, or was cancelled.")
    with runtime.transaction(Mode.WRITE) as session:
        turns.renew(session, place.identity.key, turn.id, turn.lease)
