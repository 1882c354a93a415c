"""Reads what a prompt needs in one transaction, and hands it to the assembler."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from hashlib import blake2b
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from turnkeeper.context.assembler import assemble, extend
from turnkeeper.context.entries import Entry
from turnkeeper.context.fitting import Level, fitted
from turnkeeper.context.request import Excerpts, Knowledge, Prompt, Request, Settings
from turnkeeper.domain import pacing
from turnkeeper.domain.errors import BudgetExceeded
from turnkeeper.domain.messages import text_of
from turnkeeper.domain.plan import Exclusion, Reason
from turnkeeper.engine.core.conversation_ref import ConversationRef, recall_scope_of, scopes_of
from turnkeeper.engine.memory import sharing
from turnkeeper.engine.prompt import history, session_context, stale_window
from turnkeeper.engine.prompt.memories import gather
from turnkeeper.engine.prompt.retrieval_context import RetrievalContext
from turnkeeper.engine.prompt.runtime import PromptRuntime
from turnkeeper.store.conversations import Access, ConversationRow
from turnkeeper.store.transaction import Tx
from turnkeeper.store.turns import Opening

if TYPE_CHECKING:
    from turnkeeper.recall.vectors import Embedded


class Frame(msgspec.Struct, frozen=True, array_like=True):
    """What it takes to compile one prompt again. It holds positions, never text."""

    opening: Opening
    upto: int
    memory_cutoff: int
    window_start: int | None
    digest: bytes = b""
    budget: int = 0
    """Set if it depended on what a client sent, which differs at each step."""


class Compiled(NamedTuple):
    prompt: Prompt
    frame: Frame
    base: bytes
    """The encoded messages that `frame` compiles to. A tool loop's later steps are appended to them."""

    def frame_with_hash(self) -> Frame:
        """The frame with a hash of `base`, by which a later step can tell whether it still compiles the same."""
        return msgspec.structs.replace(self.frame, digest=_hash(self.base))


class Compiler(NamedTuple):
    runtime: PromptRuntime
    ref: ConversationRef
    settings: Settings
    requested_budget: int
    embedded: Embedded | None = None
    """The question's vector. It takes a model call, so it is fetched before any transaction."""

    def compile(
        self,
        tx: Tx,
        conversation: ConversationRow,
        opening: Opening,
        upto: int,
        loop: Frame | None = None,
        unsaved: Sequence[Entry] = (),
    ) -> Compiled:
        """The prompt for the branch up to `upto`, followed by the `unsaved` messages that cannot be read from it.

        Within a tool `loop` the last prompt is compiled again and only added to. If it no longer comes out
        the same, as after a correction, or the steps do not fit, the prompt is compiled afresh.
        """
        prompt = base = None
        settings = self.settings
        stretch = bool(settings.own_budget) and settings.budget == self.requested_budget
        if loop and (base := self._again(tx, conversation, loop, stretch)):
            steps = [*history.between(self.runtime, tx, conversation.number, loop.upto, upto), *unsaved]
            steps = fitted(steps, settings.reader, settings.count, opening.boundary, steps=True)
            prompt = extend(base, steps, opening.boundary, settings.count, stretch=stretch)
        if loop is None or base is None or prompt is None:
            loop = Frame(opening, upto, tx.owner.position, conversation.window_start, budget=settings.budget * stretch)
            try:
                prompt = base = self._assemble(tx, conversation, loop, unsaved)
            except BudgetExceeded as error:
                if self.settings.budget == self.requested_budget:
                    raise
                raise BudgetExceeded(f"{error} This budget is the most that the model was found to hold.") from None
        if self.settings.budget != self.requested_budget:
            prompt = msgspec.structs.replace(prompt, plan=replace(prompt.plan, requested_budget=self.requested_budget))
        return Compiled(prompt, loop, base.encoded)

    def within(self, budget: int | None) -> Compiler:
        if budget is None or budget >= self.settings.budget:
            return self
        return self.changed(budget=budget)

    def changed(self, **settings: object) -> Compiler:
        return self._replace(settings=msgspec.structs.replace(self.settings, **settings))

    def _again(self, tx: Tx, conversation: ConversationRow, loop: Frame, stretch: bool) -> Prompt | None:
        """The prompt that a tool loop began with, if it still compiles the same."""
        compiler = self.changed(budget=loop.budget) if stretch and loop.budget else self
        with suppress(BudgetExceeded):
            base = compiler._assemble(tx, conversation, loop, ())
            return base if _hash(base.encoded) == loop.digest else None
        return None

    def _assemble(self, tx: Tx, conversation: ConversationRow, frame: Frame, unsaved: Sequence[Entry]) -> Prompt:
        runtime, opening = self.runtime, frame.opening
        entries = history.recent(runtime, tx, conversation, opening, frame.upto, self.settings.budget, unsaved)
        entries, deleted = stale_window.without_forgotten(runtime, tx, conversation.number, entries, opening.boundary)
        reader = self.settings.reader
        entries = fitted(entries, reader, self.settings.count, opening.boundary, tx.owner.last_retired_at)
        last_input = max(opening.inputs, default=opening.boundary)
        from_user = [entry for entry in entries if entry.role == "user" and entry.position <= last_input]
        questions = [entry for entry in from_user if entry.position > opening.boundary] or from_user[-1:]
        question = pacing.ends("\n".join(text_of(entry.message) for entry in questions))
        session, excluded = session_context.gather(
            runtime, tx, conversation, entries[0].position if entries else 0, frame.upto, question
        )
        knowledge = Knowledge()
        if self.ref.may(conversation, Access.READ):
            retrieval = RetrievalContext(
                question=question,
                conversation=conversation.number,
                current_ids=frozenset(entry.id for entry in questions),
                history=[entry for entry in entries if entry.position <= opening.boundary],
                boundary=opening.boundary,
                memory_cutoff=frame.memory_cutoff,
                now=opening.now,
                recall_scope=recall_scope_of(tx, conversation),
                scopes=scopes_of(tx, conversation) if tx.owner.last_memory_position else (),
                shared=list(sharing.readable(tx, self.ref.org, conversation).values()),
                zone=self.ref.zone,
                embedded=self.embedded,
            )
            knowledge = gather(runtime, tx, retrieval)
            if reader.repair.level >= Level.QUOTES:
                knowledge = _without_refused(knowledge, reader.repair.level)
        instructions = history.instructions(runtime, tx, conversation, opening.boundary)
        inputs = frozenset(opening.inputs)
        if excluded := [*excluded, *deleted]:
            knowledge = msgspec.structs.replace(knowledge, excluded=[*knowledge.excluded, *excluded])
        return assemble(
            Request(
                self.settings, entries, opening.boundary, inputs, instructions, knowledge, frame.window_start, session
            )
        )


def open_loop(conversation: ConversationRow, inputs: Sequence[Entry]) -> Frame | None:
    """The frame of the tool loop that these inputs continue, if they are all results."""
    if conversation.frame and inputs and all(entry.role == "tool" for entry in inputs):
        return msgspec.msgpack.decode(conversation.frame, type=Frame)
    return None


def _without_refused(knowledge: Knowledge, level: Level) -> Knowledge:
    """A message that a content filter refused may come back as a quote, or as a fact that was drawn from it."""
    gone, changes = [*knowledge.unread, *knowledge.excerpts.items], dict[str, object](unread=(), excerpts=Excerpts())
    if level >= Level.FACTS:
        gone += [*knowledge.profile, *knowledge.memories, *knowledge.uncertain]
        changes |= dict.fromkeys(("profile", "memories", "uncertain"), ())
    excluded = [*knowledge.excluded, *(Exclusion(item.id, Reason.REFUSED) for item in gone)]
    return msgspec.structs.replace(knowledge, **changes, excluded=excluded)


def _hash(encoded: bytes) -> bytes:
    return blake2b(encoded, digest_size=8).digest()
