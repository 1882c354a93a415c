"""A turn in which the caller makes the model call."""

import threading
from collections.abc import Callable
from types import TracebackType
from typing import Any, Self

from turnkeeper.api.async_calls import delegate, offload
from turnkeeper.domain.errors import Closed, InvalidInput, TurnNotCommitted
from turnkeeper.domain.inputs import check_id
from turnkeeper.domain.messages import Content, Json
from turnkeeper.domain.plan import PromptPlan
from turnkeeper.domain.records import Reply
from turnkeeper.domain.session import State, StateChange, StoredState
from turnkeeper.engine.lifecycle import Engine
from turnkeeper.engine.session import current
from turnkeeper.engine.turns import effects, run
from turnkeeper.engine.turns.attempt import Answer, Attempt
from turnkeeper.engine.turns.commit import commit, fail
from turnkeeper.engine.turns.request import TurnRequest, read_drafts
from turnkeeper.protocols.anthropic.messages import to_anthropic
from turnkeeper.providers.reading import read_completion, read_usage
from turnkeeper.session import state
from turnkeeper.store import branches


class Turn:
    """Use it in `with` or `async with`. Leaving the block without a commit fails the turn."""

    def __init__(self, engine: Engine, request: TurnRequest) -> None:
        self.id = request.turn_id
        self.reply: Reply | None = None
        """Set after `commit`, and from the start if this turn's key has already been answered."""
        self._engine = engine
        self._request = request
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
        return to_anthropic(self.messages, self._request.compiler.settings.tools)

    @property
    def plan(self) -> PromptPlan:
        return self.reply.plan if self.reply else self._begun.prompt.plan

    @property
    def state(self) -> State:
        """The conversation's state, with this turn's changes so far."""
        return state.as_state(
            self._stored_state(self._attempt.change if self._attempt and not self.reply else StateChange())
        )

    def update_state(self, /, **fields: Any) -> None:
        """Change the state, but only if and when this turn commits. On a replay, this does nothing."""
        change = state.check_change(fields, self._engine.db.redactor.for_log)
        with self._writing:
            if not (self.reply and self.reply.replayed):
                change = state.combined(self._running.change, change)
                state.check_fits(self._stored_state(change))
                self._running.change = change

    def add(self, messages: Content) -> None:
        """Store a tool loop's steps, such as a call and its results, and extend `messages` with them."""
        if isinstance(messages, str):
            raise InvalidInput("A step must be a message with a role, or a list of them, not a string.")
        drafts = read_drafts(self._engine.turns, messages)
        with self._writing:
            self._running.add(drafts)

    def once(self, name: str, effect: Callable[..., Any]) -> Any:
        """Call `effect` unless an attempt at this turn already has, and return its result as JSON data.

        A crash between the effect and its record repeats the call, so `effect` is given a key that is the
        same on every attempt. Pass it to the remote side.
        """
        with self._effects.setdefault(check_id(name, "name"), threading.Lock()):
            return effects.once(self._engine.db, self._request, lambda: self._running, name, effect)

    def commit(self, reply: object, usage: object = None) -> Reply:
        """End the turn with a string, an assistant message, or a whole OpenAI or Anthropic response.

        On a replay, this stores nothing and returns the first reply.
        """
        with self._writing:
            if self.reply is None or not self.reply.replayed:
                completion = read_completion(reply)
                self.reply = commit(self._running, Answer(completion.message, read_usage(usage) or completion.usage))
            return self.reply

    aupdate_state = delegate(update_state)
    aadd = delegate(add)
    aonce = delegate(once)
    acommit = delegate(commit)

    def __enter__(self) -> Self:
        if self._open or self._attempt or self.reply:
            raise Closed("A turn can be entered only once. Call chat.turn again, with the same key, to retry it.")
        begun = run.start(self._engine.turns, self._request)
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
            fail(self._attempt, failure)
        if error is None:
            raise failure

    async def __aenter__(self) -> Self:
        return await offload(self._engine, self.__enter__, undo=lambda: self.__exit__(None, InterruptedError(), None))

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self.reply is None:
            await offload(self._engine, lambda: self.__exit__(kind, error, trace))

    def _stored_state(self, change: StateChange) -> StoredState:
        ref = self._request.ref
        upto = self._attempt.last if self._attempt and not self.reply else branches.END
        with self._engine.db.read(ref.identity) as tx:
            return state.applied(current.current_state(tx, ref.find(tx)[0], upto), change)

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
