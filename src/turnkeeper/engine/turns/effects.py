"""Side effects that a retry of a turn must not repeat, such as a payment."""

from collections.abc import Callable
from hashlib import blake2b
from typing import Any

from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.inputs import check_payload
from turnkeeper.domain.messages import Json
from turnkeeper.domain.records import Kind
from turnkeeper.engine.core.events import append_event
from turnkeeper.engine.core.transactions import Transactions
from turnkeeper.engine.turns import lease
from turnkeeper.engine.turns.attempt import Attempt
from turnkeeper.engine.turns.request import TurnRequest
from turnkeeper.providers.callables import accepts, resolve
from turnkeeper.store import log, turns


def once(
    db: Transactions, request: TurnRequest, running: Callable[[], Attempt], name: str, effect: Callable[..., Any]
) -> Any:
    """Run the effect unless its result is already stored, and return the result.

    `running` gives the current attempt, or raises if the turn has ended. It is called only if the effect has to run.
    """
    identity, turn_id = request.ref.identity, request.turn_id
    key = blake2b(f"{turn_id}\0{name}".encode(), key=identity.key, digest_size=16).hexdigest()
    event_id = f"once_{key}"
    with db.read(identity) as tx:
        if not (done := log.with_ids(tx, [event_id]).get(event_id)):
            lease.check_running(tx, turn := running().turn)
    if not done:
        outcome = _outcome(resolve(effect(key) if accepts(effect, key) else effect()))
        record = {"name": name, **db.redactor.for_log(outcome)}
        # The effect has happened, so it is recorded even if the lease was lost: the next attempt must not repeat it.
        with db.write(identity) as tx:
            # This raises if the turn was erased meanwhile.
            turns.find(tx, turn_id)
            done = log.with_ids(tx, [event_id]).get(event_id) or append_event(
                tx, turn.conversation, Kind.ONCE, record, turn=turn_id, identity=event_id
            )
    if "result" not in (outcome := tx.decode(done.body)):
        raise InvalidInput(f"The effect {name!r} ran, and will not run again. {outcome['error']}")
    return outcome["result"]


def _outcome(result: object) -> Json:
    """Even a result that cannot be stored must leave a record that its effect happened."""
    try:
        return {"result": check_payload(result, "result")}
    except InvalidInput as error:
        return {"error": str(error)}
