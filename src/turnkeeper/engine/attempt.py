"""One worker's attempt at a turn. Every write first shows its lease, under the user's lock."""

import time
from copy import copy
from dataclasses import replace

import msgspec

from turnkeeper.context.entries import MESSAGE_TOKENS
from turnkeeper.context.request import Prompt
from turnkeeper.context.tokens import fewest_tokens
from turnkeeper.domain.errors import DatabaseUnavailable, LeaseLost, TurnCancelled, TurnkeeperError, cause_of
from turnkeeper.domain.messages import Draft, Json, calls_of, check_messages, text_of
from turnkeeper.domain.plan import Reason
from turnkeeper.domain.records import Reply, Usage
from turnkeeper.domain.session import StateChange
from turnkeeper.engine import branching, replies, states, telemetry
from turnkeeper.engine.asking import Ask
from turnkeeper.engine.ingest import pipeline, summarise_by_model
from turnkeeper.engine.line import abandon
from turnkeeper.engine.prompts import Compiled
from turnkeeper.engine.reporting import Report
from turnkeeper.engine.runtime import Runtime
from turnkeeper.engine.signals import log as logger
from turnkeeper.session.transcripts import signature
from turnkeeper.store import conversations, memories, threads, turns
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.database import Mode
from turnkeeper.store.owners import Tx
from turnkeeper.store.turns import TurnRow, TurnStatus

# A reply has been paid for, so its commit rides out a restart of the database for this long.
_COMMIT_PATIENCE = 10.0
# No model's window is smaller. A lower count is a placeholder, not a sign of truncation.
_SMALLEST_WINDOW = 500


class Attempt:
    def __init__(
        self,
        runtime: Runtime,
        ask: Ask,
        conversation: ConversationRow,
        turn: TurnRow,
        compiled: Compiled,
        report: Report,
    ) -> None:
        self.report = report
        self.runtime = runtime
        self.ask = ask
        self.turn = turn
        self.place = ask.compiler.place
        self._compiler = ask.compiler
        # While the lease holds, nobody else changes the conversation, so this copy stays true.
        self._conversation = conversation
        self._compiled = compiled
        self._stored_plan = compiled.prompt.plan
        self.last = turn.opening.last
        self.change = StateChange()
        """What the turn does to the state, if it commits."""

    @property
    def prompt(self) -> Prompt:
        return self._compiled.prompt

    def keep_alive(self) -> None:
        self.runtime.heartbeat.keep(self.turn.lease, self._renew)

    def standing(self, tx: Tx) -> TurnRow:
        """The turn as stored, if it is still this attempt's. It is done if it was cancelled meanwhile."""
        turn = turns.find(tx, self.turn.id)
        if turn is None or turn.lease != self.turn.lease or turn.status is TurnStatus.FAILED:
            raise LeaseLost(
                "This worker lost its lease on the turn, so its reply was not stored. Retry with the same key."
            )
        return turn

    def hold(self, tx: Tx) -> None:
        if self.standing(tx).status is not TurnStatus.RUNNING:
            raise TurnCancelled("The turn was cancelled.")

    def add(self, drafts: list[Draft]) -> None:
        conversation, opening = copy(self._conversation), self.turn.opening
        # Durable, or a crash of the database could take the steps from under a reply that then commits.
        with telemetry.within(self.report.span), self.runtime.write(self.place.identity) as tx:
            self.hold(tx)
            # An earlier attempt's steps, or the reply that is being regenerated, make way.
            branching.move(tx, conversation, self.last, self.turn.id)
            self.place.add_messages(tx, conversation, drafts, self.turn.id)
            pipeline.take_notes(self.runtime, tx, conversation)
            conversation.anchor = self.prompt.anchor
            compiled = self._compiler.compile(tx, conversation, opening, conversation.head, self._compiled.sealed())
            conversations.save(tx, conversation)
        self._conversation, self._compiled, self.last = conversation, compiled, conversation.head

    def shrink(self, budget: int) -> None:
        compiler = self._compiler.within(max(budget, 1))
        with self.runtime.read(self.place.identity) as tx:
            self._compiled = compiler.compile(tx, self._conversation, self.turn.opening, self.last)
        self._compiler = compiler

    def truncated_to(self, usage: Usage | None) -> int | None:
        """A budget that the model can hold, if it reports having read less than any tokenizer would count."""
        read = usage.input_tokens if usage and not usage.estimated else 0
        if not _SMALLEST_WINDOW <= read < self.prompt.plan.tokens * 0.7:
            return None
        sent = sum(fewest_tokens(text_of(message)) + MESSAGE_TOKENS // 2 for message in self.prompt.messages)
        return int(read * 0.9) if read < sent else None

    def commit(
        self,
        message: Json,
        usage: Usage | None = None,
        *,
        wasted: Usage | None = None,
        cancelled: bool = False,
        notice: bool = False,
    ) -> Reply:
        """`wasted` is the usage of calls whose replies were thrown away."""
        # A provider's own id for the message would clash with ours, and is refused when sent back.
        (draft,) = check_messages([{k: v for k, v in message.items() if k not in ("id", "at")}], self.runtime.now())
        message, plan = self.runtime.guard.loggable(draft.body), self.prompt.plan
        if limit := self.truncated_to(usage):
            self.runtime.learn_limit(self.ask.model, limit)
            plan = replace(plan, truncated=True)
        if usage is None or (usage.cut_off and not usage.input_tokens):
            written = text_of(message) + "".join(map(str, calls_of(message)))
            usage = Usage(
                plan.tokens, self._compiler.settings.count(written), 0, True, usage.cut_off if usage else None
            )
        usage += wasted or Usage()
        reply = Reply("", self.turn.id, message, usage, plan, cancelled=cancelled, notice=notice)
        deadline = time.monotonic() + min(_COMMIT_PATIENCE, self.runtime.config.lease)
        while True:
            try:
                with telemetry.within(self.report.span):
                    reply = self._write(reply)
                break
            except DatabaseUnavailable:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(0.1)
        self._release()
        self.report.end(reply, self.prompt)
        return reply

    def fail(self, error: BaseException) -> None:
        """Free the conversation and the key. If the database is away, the lease lapses and does the same."""
        try:
            with self.runtime.write(self.place.identity, Mode.WRITE, existing=True) as tx:
                turn = turns.find(tx, self.turn.id)
                if turn and turn.lease == self.turn.lease and turn.status is TurnStatus.RUNNING:
                    abandon(self.runtime, tx, self.place.find(tx)[0], turn, cause_of(error))
        except TurnkeeperError as second:
            logger.info("Could not mark %s as failed, so its lease will lapse: %s", self.turn.id, second)
        finally:
            self._release()
            self.report.end(cause_of(error), self.prompt)

    def _write(self, reply: Reply) -> Reply:
        with self.runtime.write(self.place.identity) as tx:
            turn = self.standing(tx)
            # Either it was cancelled, or our last try did commit and only the answer was lost.
            if turn.status is TurnStatus.DONE:
                return replies.stored(tx, turn, replayed=False)
            memories.touch(tx, [item.order for item in self.prompt.reminders if item.renews])
            conversation = copy(self._conversation)
            conversation.anchor = self.prompt.anchor
            identity = replies.write(
                self.runtime,
                tx,
                self.place,
                conversation,
                turn,
                after=self.last,
                message=reply.message,
                usage=reply.usage,
                plan=None if reply.plan is self._stored_plan else reply.plan,
                frame=msgspec.msgpack.encode(self._compiled.sealed()) if reply.tool_calls else None,
                cancelled=reply.cancelled,
                notice=reply.notice,
            )
            if self.change != StateChange():
                states.change(tx, conversation.number, self.change, anchor=conversation.head, turn=turn.id)
            if self.ask.transcript:
                threads.add(tx, conversation.head, tx.digest(signature(reply.message)))
            self._ask_for_summary(tx)
        return replace(reply, id=identity)

    def _ask_for_summary(self, tx: Tx) -> None:
        config, start = self.runtime.config, self.prompt.anchor
        if not (config.summary and config.memory_model and start and start != self._conversation.anchor):
            return
        if any(left.reason in (Reason.OVER_BUDGET, Reason.OUTSIDE_WINDOW) for left in self.prompt.plan.excluded):
            summarise_by_model.queue(self.runtime, tx, self.turn.conversation, start - 1)

    def _renew(self) -> None:
        with self.runtime.transaction(Mode.WRITE) as session:
            turns.renew(session, self.place.identity.key, self.turn.id, self.turn.lease)

    def _release(self) -> None:
        self.runtime.heartbeat.drop(self.turn.lease)
        self.runtime.freed.send(self.place.key)
