"""One worker's attempt at a turn: its prompt, and what it has added to the conversation so far."""

from copy import copy
from typing import NamedTuple

from turnkeeper.context.entries import MESSAGE_TOKENS
from turnkeeper.context.request import Prompt
from turnkeeper.context.tokens import fewest_tokens
from turnkeeper.domain.messages import Draft, Json, text_of
from turnkeeper.domain.records import Usage
from turnkeeper.domain.session import StateChange
from turnkeeper.engine.core import telemetry
from turnkeeper.engine.ingest import pipeline
from turnkeeper.engine.prompt.compiler import Compiled
from turnkeeper.engine.turns import branching, lease
from turnkeeper.engine.turns.request import TurnRequest
from turnkeeper.engine.turns.runtime import TurnRuntime
from turnkeeper.engine.turns.turn_log import TurnLog
from turnkeeper.store import conversations
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.turns import TurnRow

# No model's context window is smaller. A provider that reports fewer input tokens is giving a placeholder.
_SMALLEST_WINDOW = 500


class Answer(NamedTuple):
    """The model's reply and its usage, ready to be committed."""

    message: Json
    usage: Usage | None = None
    wasted: Usage | None = None
    """The usage of calls whose replies were thrown away."""
    notice: bool = False
    """Whether it only says that no model is set."""
    cancelled: bool = False


class Attempt:
    def __init__(
        self,
        runtime: TurnRuntime,
        request: TurnRequest,
        conversation: ConversationRow,
        turn: TurnRow,
        compiled: Compiled,
        turn_log: TurnLog,
    ) -> None:
        self.runtime, self.request, self.ref, self.turn, self.log = runtime, request, request.ref, turn, turn_log
        # While the lease holds, nobody else changes the conversation, so this copy stays true.
        self.conversation = conversation
        self.compiler, self.compiled = request.compiler, compiled
        self.stored_plan = compiled.prompt.plan
        self.last = turn.opening.last
        """The position of the message that the reply will follow."""
        self.change = StateChange()
        """What the turn does to the state, if it commits."""

    @property
    def prompt(self) -> Prompt:
        return self.compiled.prompt

    def add(self, drafts: list[Draft]) -> None:
        """Store the steps of a tool loop, and extend the prompt with them."""
        conversation, opening = copy(self.conversation), self.turn.opening
        # A durable write, or a database crash could lose these steps and the reply would then commit without them.
        with telemetry.within(self.log.span), self.runtime.db.write(self.ref.identity) as tx:
            lease.check_running(tx, self.turn)
            # Take an earlier attempt's steps, or the reply that is being regenerated, off the branch.
            branching.move(tx, conversation, self.last, self.turn.id)
            self.ref.add_messages(tx, conversation, drafts, self.turn.id)
            pipeline.update_summary(self.runtime.ingest, tx, conversation)
            conversation.window_start = self.prompt.window_start
            compiled = self.compiler.compile(
                tx, conversation, opening, conversation.head, self.compiled.frame_with_hash()
            )
            conversations.save(tx, conversation)
        self.conversation, self.compiled, self.last = conversation, compiled, conversation.head

    def shrink(self, budget: int) -> None:
        compiler = self.compiler.within(max(budget, 1))
        with self.runtime.db.read(self.ref.identity) as tx:
            self.compiled = compiler.compile(tx, self.conversation, self.turn.opening, self.last)
        self.compiler = compiler

    def truncated_to(self, usage: Usage | None) -> int | None:
        """A smaller budget if the model silently truncated the prompt, or else None.

        The sign of truncation is that it reports fewer input tokens than any tokenizer could count in the prompt.
        """
        read = usage.input_tokens if usage and not usage.estimated else 0
        if not _SMALLEST_WINDOW <= read < self.prompt.plan.tokens * 0.7:
            return None
        sent = sum(fewest_tokens(text_of(message)) + MESSAGE_TOKENS // 2 for message in self.prompt.messages)
        return int(read * 0.9) if read < sent else None
