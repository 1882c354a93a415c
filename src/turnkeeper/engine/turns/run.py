"""A whole turn, from top to bottom: begin, compile, generate, commit.

Beginning and compiling run on a snapshot, and their writes are applied afterwards in one short transaction. So a
refusal of any kind stores nothing, and nobody else waits for the prompt. The model is called outside any transaction.
The commit is a second write, and succeeds only while this worker still holds the turn's lease.
"""

from contextlib import suppress
from functools import partial

from turnkeeper.context.request import Prompt
from turnkeeper.domain.errors import BudgetExceeded, InvalidInput, cause_of
from turnkeeper.domain.records import Reply
from turnkeeper.engine.core import telemetry
from turnkeeper.engine.ingest import pipeline
from turnkeeper.engine.prompt import sent
from turnkeeper.engine.prompt.compiler import open_loop
from turnkeeper.engine.prompt.history import unwritten
from turnkeeper.engine.turns import begin, lease, replies
from turnkeeper.engine.turns.attempt import Attempt
from turnkeeper.engine.turns.commit import commit, fail
from turnkeeper.engine.turns.generate import generate
from turnkeeper.engine.turns.queue import Waiter
from turnkeeper.engine.turns.request import TurnRequest
from turnkeeper.engine.turns.runtime import TurnRuntime
from turnkeeper.engine.turns.turn_log import TurnLog
from turnkeeper.store import conversations, turns
from turnkeeper.store.database import Mode
from turnkeeper.store.transaction import Tx
from turnkeeper.store.turns import TurnStatus


def send(runtime: TurnRuntime, request: TurnRequest) -> Reply:
    slot = runtime.capacity.take(request.ref.identity.key)
    try:
        attempt = start(runtime, request)
        if isinstance(attempt, Reply):
            return attempt
        slot.stop = partial(fail, attempt)
        try:
            answer = generate(attempt, None)
            return commit(attempt, answer)
        except BaseException as error:
            fail(attempt, error)
            raise
    finally:
        runtime.capacity.free(slot)


def start(
    runtime: TurnRuntime, request: TurnRequest, *, streaming: bool = False, remote_lease: float | None = None
) -> Attempt | Reply:
    """Begin a turn and compile its prompt or, if its idempotency key has been answered, return that reply.

    `remote_lease` is the lease, in seconds, of a turn that another process will commit. This process does not renew it.
    """
    turn_log = TurnLog(request)
    try:
        with telemetry.within(turn_log.span):
            request = begin.with_query_vector(runtime, request)
            started = _begin_and_compile(runtime, request, turn_log, streaming, remote_lease)
    except BaseException as error:
        turn_log.end(cause_of(error))
        raise
    if isinstance(started, Reply):
        turn_log.end(started)
    elif remote_lease:
        telemetry.end(turn_log.span)
    else:
        lease.keep_alive(runtime, request.ref, started.turn)
    return started


def _begin_and_compile(
    runtime: TurnRuntime, request: TurnRequest, turn_log: TurnLog, streaming: bool, remote_lease: float | None
) -> Attempt | Reply:
    def begin_if_free(tx: Tx) -> Attempt | Reply | None:
        earlier = begin.earlier_attempt(tx, request)
        if earlier and earlier.status is TurnStatus.DONE:
            return replies.stored(tx, earlier, replayed=True)
        if (conversation := waiter.try_to_enter(tx)) is None:
            return None
        opening, inputs = begin.store_input(runtime, tx, conversation, request, earlier)

        loop = open_loop(conversation, inputs)
        compiled = request.compiler.compile(tx, conversation, opening, opening.last, loop, unwritten(tx, inputs))

        lasts, plan = remote_lease or runtime.lease, compiled.prompt.plan
        turn = lease.take(tx, conversation, request, opening, plan, lasts, streaming=streaming)
        if any(item.local for item in compiled.prompt.reminders):
            conversation.private_from = conversation.private_from or opening.last
        if remote_lease:
            conversation.window_start = compiled.prompt.window_start
            turns.set_recipe(tx, turn.id, sent.recipe_of(tx, compiled.prompt))
        conversations.save(tx, conversation)
        return Attempt(runtime, request, conversation, turn, compiled, turn_log)

    runtime.executor.turn_began()
    pipeline.prepare(runtime.ingest, [draft.body for draft in request.drafts])
    if request.replaces:
        # An edit moves the branch first, which takes the lock. This leaves the slow parts of its prompt in the caches.
        with suppress(InvalidInput, BudgetExceeded):
            _preview(runtime, request)
    with Waiter(runtime, request.ref, request.wait) as waiter:
        # No fsync: the caller has been promised nothing yet, and the commit's fsync covers this write too.
        while (begun := runtime.db.write_from_a_snapshot(request.ref.identity, Mode.WRITE, begin_if_free)) is None:
            waiter.pause()
    return begun


def preview(runtime: TurnRuntime, request: TurnRequest) -> Prompt:
    """The prompt that `start` would compile now. It writes nothing."""
    return _preview(runtime, begin.with_query_vector(runtime, request))


def _preview(runtime: TurnRuntime, request: TurnRequest) -> Prompt:
    with runtime.db.read(request.ref.identity) as tx:
        conversation, _ = request.ref.find(tx)
        opening, inputs, unsaved = begin.unsaved_input(runtime, tx, conversation, request)
        loop = open_loop(conversation, inputs)
        return request.compiler.compile(tx, conversation, opening, opening.last, loop, unsaved).prompt
