"""One worker's attempt at a turn: its prompt, and what it has added to the conversation so far."""

from copy import copy
from typing import NamedTuple

from turnkeeper.context.entries import MESSAGE_TOKENS
from turnkeeper.context.fitting import Repair
from turnkeeper.context.request import Prompt
from turnkeeper.context.tokens import fewest_tokens
from turnkeeper.domain.messages import Draft, Json, text_of
from turnkeeper.domain.records import Usage
from turnkeeper.domain.session import StateChange
from turnkeeper.engine.core import telemetry
from turnkeeper.engine.ingest import pipeline
from turnkeeper.engine.prompt import history
from turnkeeper.engine.prompt.compiler import Compiled, Compiler
from turnkeeper.engine.session import summary_writer
from turnkeeper.engine.turns import branching, lease
from turnkeeper.engine.turns.request import TurnRequest
from turnkeeper.engine.turns.runtime import TurnRuntime
from turnkeeper.engine.turns.turn_log import TurnLog
from turnkeeper.store import conversations
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.database import Mode
from turnkeeper.store.transaction import Tx
from turnkeeper.store.turns import TurnRow

# No model's context window is smaller. A provider that reports fewer input tokens is giving a placeholder.
_SMALLEST_WINDOW = 500


class Answer(NamedTuple):
    """The model's reply and its usage, ready to be committed."""

    message: Json
    usage: Usage | None = None
    details: Json | None = None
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
        self.spent: Usage | None = None
        """What the keeper's model has reported for this attempt."""
        self.change = StateChange()
        """What the turn does to the state, if it commits."""

    @property
    def prompt(self) -> Prompt:
        return self.compiled.prompt

    def add(self, drafts: list[Draft]) -> None:
        """Store the steps of a tool loop, and extend the prompt with them."""
        runtime, identity = self.runtime, self.ref.identity

        def store(tx: Tx) -> tuple[ConversationRow, Compiled]:
            lease.check_running(tx, self.turn)
            # Take an earlier attempt's steps, or the reply that is being regenerated, off the branch.
            branching.move(tx, conversation := copy(self.conversation), self.last, self.turn.id)
            events = self.ref.add_messages(tx, conversation, drafts, self.turn.id)
            steps = history.unwritten(tx, [history.entry_of(runtime.prompt, tx, event) for event in events])
            conversation.window_start = self.prompt.window_start
            conversations.save(tx, conversation)
            return conversation, self.compiler.compile(
                tx, conversation, self.turn.opening, conversation.head, loop, steps
            )

        loop = self.compiled.frame_with_hash()
        pipeline.prepare(runtime.ingest, [draft.body for draft in drafts])
        with telemetry.within(self.log.span):
            # A durable write, or a database crash could lose these steps and the reply would then commit without them.
            self.conversation, self.compiled = runtime.db.write_from_a_snapshot(identity, Mode.DURABLE, store)
            self.last = self.conversation.head
            if self.compiled.frame is not loop and runtime.ingest.summary:
                self._digest_steps()

    def shrink(self, budget: int) -> None:
        self._recompile(self.compiler.within(max(budget, 1)))

    def repair(self, repair: Repair) -> None:
        reader = self.compiler.settings.reader._replace(repair=repair)
        self._recompile(self.compiler.changed(reader=reader))

    def truncated_to(self, usage: Usage | None) -> int | None:
        """A smaller budget if the model silently truncated the prompt, or else None.

        The sign of truncation is that it reports fewer input tokens than any tokenizer could count in the prompt.
        """
        read = usage.input_tokens if usage and not usage.estimated else 0
        if not _SMALLEST_WINDOW <= read < self.prompt.plan.tokens * 0.7:
            return None
        sent = sum(fewest_tokens(text_of(message)) + MESSAGE_TOKENS // 2 for message in self.prompt.messages)
        return int(read * 0.9) if read < sent else None

    def _digest_steps(self) -> None:
        """The prompt was compiled afresh, so some steps may have left it. Their digests take their place."""
        with self.runtime.db.write(self.ref.identity, Mode.WRITE) as tx:
            lease.check_running(tx, self.turn)
            summary_writer.catch_up(tx, conversation := copy(self.conversation))
            conversations.save(tx, conversation)
        self.conversation = conversation
        self._recompile(self.compiler)

    def _recompile(self, compiler: Compiler) -> None:
        with self.runtime.db.read(self.ref.identity) as tx:
            self.compiled = compiler.compile(tx, self.conversation, self.turn.opening, self.last)
        self.compiler = compiler
