"""A turn in which the caller makes the model call."""

import threading
from collections.abc import Callable
from hashlib import blake2b
from types import TracebackType
from typing import Any, Self

from turnkeeper.domain.errors import Closed, InvalidInput, TurnNotCommitted
from turnkeeper.domain.inputs import check_id, check_payload
from turnkeeper.domain.messages import Content, Json
from turnkeeper.domain.plan import PromptPlan
from turnkeeper.domain.records import Kind, Reply
from turnkeeper.domain.session import State, StateChange, Workbench
from turnkeeper.engine import admission, briefings
from turnkeeper.engine.asking import Ask, read_drafts
from turnkeeper.engine.asynchrony import delegate, offload
from turnkeeper.engine.attempt import Attempt
from turnkeeper.engine.place import note
from turnkeeper.engine.runtime import Runtime
from turnkeeper.providers.anthropic_format import to_anthropic
from turnkeeper.providers.callables import accepts, resolve
from turnkeeper.providers.model import read_completion, read_usage
from turnkeeper.session import state
from turnkeeper.store import branches, log, turns


class Turn:
    """Use it in `with` or `async with`. Leaving the block without a commit fails the turn."""

    def __init__(self, runtime: Runtime, ask: Ask) -> None:
        self.id = ask.turn_id
        self.reply: Reply | None = None
        """Set after `commit`, and from the start if this turn's key has already been answered."""
        self._runtime = runtime
        self._ask = ask
        self._attempt: Attempt | None = None
        self._open = False
        self._writing = threading.Lock()
        self._effects: dict[str, threading.Lock] = {}

    @property
    def messages(self) -> list[Json]:
        """The prompt in OpenAI's format. Empty on a replay, when there is no model call to make."""
        return [] if self.reply and not self._attempt else self._begun.prompt.messages

    @property
    def anthropic(self) -> Json:
        """The prompt as the `system`, `messages` and `tools` arguments of Anthropic's `messages.create`."""
        return to_anthropic(self.messages, self._ask.compiler.settings.tools)

    @property
    def plan(self) -> PromptPlan:
        return self.reply.plan if self.reply else self._begun.prompt.plan

    @property
    def state(self) -> State:
        """The conversation's state, with this turn's changes so far."""
        return state.as_state(
            self._workbench(self._attempt.change if self._attempt and not self.reply else StateChange())
        )

    def update_state(self, /, **fields: Any) -> None:
        """Change the state when this turn commits, and not unless. On a replay, this does nothing."""
        change = state.check_change(fields, self._runtime.guard.loggable)
        with self._writing:
            if not (self.reply and self.reply.replayed):
                change = state.combined(self._running.change, change)
                state.check_fits(self._workbench(change))
                self._running.change = change

    def add(self, messages: Content) -> None:
        """Store a tool loop's steps, such as a call and its results, and extend `messages` with them."""
        if isinstance(messages, str):
            raise InvalidInput("A step must be a message with a role, or a list of them, not a string.")
        drafts = read_drafts(self._runtime, messages)
        with self._writing:
            self._running.add(drafts)

    def once(self, name: str, effect: Callable[..., Any]) -> Any:
        """Call `effect` unless an attempt at this turn already has, and return its result as JSON data.

        A crash between the effect and its record repeats the call, so `effect` is given a key that is the
        same on every attempt. Pass it to the remote side.
        """
        identity = self._ask.compiler.place.identity
        key = blake2b(f"{self.id}\0{check_id(name, 'name')}".encode(), key=identity.key, digest_size=16).hexdigest()
        event_id = f"once_{key}"
        with self._effects.setdefault(name, threading.Lock()):
            with self._runtime.read(identity) as tx:
                if not (done := log.with_ids(tx, [event_id]).get(event_id)):
                    self._running.hold(tx)
            if not done:
                outcome = _outcome(resolve(effect(key) if accepts(effect, key) else effect()))
                record = {"name": name, **self._runtime.guard.loggable(outcome)}
                # No lease is needed to record what has happened, and whoever took over will want to know.
                # Only an erasure stops it, and looking for the turn then raises.
                with self._runtime.write(identity) as tx:
                    turns.find(tx, self.id)
                    done = log.with_ids(tx, [event_id]).get(event_id) or note(
                        tx, self._begun.turn.conversation, Kind.ONCE, record, turn=self.id, identity=event_id
                    )
        if "result" not in (outcome := tx.decode(done.body)):
            raise InvalidInput(f"The effect {name!r} ran, and will not run again. {outcome['error']}")
        return outcome["result"]

    def commit(self, reply: object, usage: object = None) -> Reply:
        """End the turn with a string, an assistant message, or a whole OpenAI or Anthropic response.

        On a replay, this stores nothing and returns the first reply.
        """
        with self._writing:
            if self.reply is None or not self.reply.replayed:
                completion = read_completion(reply)
                self.reply = self._running.commit(completion.message, read_usage(usage) or completion.usage)
            return self.reply

    aupdate_state = delegate(update_state)
    aadd = delegate(add)
    aonce = delegate(once)
    acommit = delegate(commit)

    def __enter__(self) -> Self:
        if self._open or self._attempt or self.reply:
            raise Closed("A turn can be entered only once. Call chat.turn again, with the same key, to retry it.")
        begun = admission.begin(self._runtime, self._ask)
        self._attempt, self.reply = (None, begun) if isinstance(begun, Reply) else (begun, None)
        self._open = True
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        with self._writing:
            self._open = False
            if self._attempt is None or self.reply:
                return
            failure = error or TurnNotCommitted("The block ended without turn.commit(...), so the turn has failed.")
            self._attempt.fail(failure)
        if error is None:
            raise failure

    async def __aenter__(self) -> Self:
        return await offload(self._runtime, self.__enter__, undo=lambda: self.__exit__(None, InterruptedError(), None))

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self.reply is None:
            await offload(self._runtime, lambda: self.__exit__(kind, error, trace))

    def _workbench(self, change: StateChange) -> Workbench:
        place = self._ask.compiler.place
        upto = self._attempt.last if self._attempt and not self.reply else branches.END
        with self._runtime.read(place.identity) as tx:
            return state.applied(briefings.workbench(self._runtime, tx, place.find(tx)[0], upto), change)

    @property
    def _begun(self) -> Attempt:
        if self._attempt is None:
            raise Closed("The turn has not begun. Use it as `with chat.turn(...) as turn:`.")
        return self._attempt

    @property
    def _running(self) -> Attempt:
        if self.reply or (self._attempt and not self._open):
            raise Closed("The turn has ended. Call add and once before commit, and only if turn.reply is None.")
        return self._begun


def _outcome(result: object) -> Json:
    """Even a result that cannot be stored must leave a record that its effect happened."""
    try:
        return {"result": check_payload(result, "result")}
    except InvalidInput as error:
        return {"error": str(error)}
