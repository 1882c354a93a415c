"""Puts a past turn's prompt together again, from its recipe and from what is still stored."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import msgspec

from turnkeeper.context import recipes, sketches
from turnkeeper.context.blocks import Item, Lines, Section
from turnkeeper.context.entries import Entry
from turnkeeper.context.message_groups import NO_RESULT
from turnkeeper.context.recipes import AddedStep, Line, MessageStep, SystemStep
from turnkeeper.context.request import Added, Prompt, message_of
from turnkeeper.context.shorten import clip_message
from turnkeeper.domain.messages import INSTRUCTION_ROLES, Json, text_of
from turnkeeper.domain.plan import Fidelity, SentMessage, SentPart, SentPrompt
from turnkeeper.engine.prompt import explain, history, stale_window
from turnkeeper.engine.prompt.runtime import PromptRuntime
from turnkeeper.engine.prompt.sent_sources import Sources, of_a_message
from turnkeeper.store import log, turns
from turnkeeper.store.transaction import Tx
from turnkeeper.store.turns import TurnRow

_MARKS: dict[Fidelity, str] = {
    "not_stored": "[Not stored.]",
    "forgotten": "[Since forgotten.]",
    "erased": "[Since erased.]",
    "unavailable": "[It can no longer be rebuilt.]",
}


def recipe_of(tx: Tx, prompt: Prompt) -> bytes:
    return recipes.pack(prompt, tx.keyed_hash, tx.keyed_hash(prompt.encoded))


def rebuild(runtime: PromptRuntime, tx: Tx, org: str | None, reply_id: str) -> SentPrompt:
    turn = explain.turn_behind(tx, reply_id)
    reply = log.at_positions(tx, [turn.reply] if turn.reply else [])
    rebuilder, reply_id = _Rebuilder(runtime, tx, org, turn), reply[0].id if reply else reply_id
    if (packed := turns.recipe_of(tx, turn.id)) is None:
        return SentPrompt(reply_id, False, rebuilder.from_the_plan())
    recipe = recipes.unpack(packed)
    messages = rebuilder.messages(recipe.steps)
    exact = tx.keyed_hash(msgspec.json.encode([each.raw for each in messages])) == recipe.hash
    return SentPrompt(reply_id, exact, messages)


class _Rebuilder:
    def __init__(self, runtime: PromptRuntime, tx: Tx, org: str | None, turn: TurnRow) -> None:
        self._runtime, self._tx, self._org, self._turn = runtime, tx, org, turn
        self._plan = turns.unpack_plan(turn.plan)
        self._entries: dict[int, Entry] = {}
        self._forgotten: set[int] = set()

    def messages(self, steps: list[AddedStep | MessageStep | SystemStep]) -> list[SentMessage]:
        tx = self._tx
        events = log.at_positions(tx, [step.position for step in steps if isinstance(step, MessageStep)])
        entries = [history.entry_of(self._runtime, tx, event) for event in events]
        now, _ = stale_window.without_forgotten(self._runtime, tx, self._turn.conversation, entries, tx.owner.position)
        self._entries = {entry.position: entry for entry in entries}
        self._forgotten = {entry.position for entry in now if entry.shortened}
        return list(map(self._step, steps))

    def from_the_plan(self) -> list[SentMessage]:
        """For a turn with no recipe, as one from before they were kept: which messages it had, but not in what form."""
        ids = [*self._plan.history_ids, *self._plan.current_ids]
        events = log.with_ids(self._tx, ids)
        found = ((each, events.get(each)) for each in ids)
        return [
            SentMessage(
                (event and event.role) or "", "", None, each, self._section(each), "unavailable" if event else "erased"
            )
            for each, event in found
        ]

    @cached_property
    def _sources(self) -> Sources:
        return Sources(self._tx, self._org, self._turn)

    def _step(self, step: AddedStep | MessageStep | SystemStep) -> SentMessage:
        if isinstance(step, MessageStep):
            return self._message(step)
        if isinstance(step, AddedStep):
            return self._added(step)
        if self._tx.keyed_hash(system := self._runtime.settings.system) == step.hash:
            return SentMessage("system", system, message_of(system), None, "system", "exact")
        return SentMessage("system", "", None, None, "system", "not_stored")

    def _message(self, step: MessageStep) -> SentMessage:
        entry = self._entries.get(step.position)
        identity = entry.id if entry else None
        is_current = step.position > self._plan.boundary
        section: Literal["system", "history", "current"] = "current" if is_current else "history"
        section = "system" if step.role in INSTRUCTION_ROLES else section
        flags = identity in self._plan.shortened_ids, identity in self._plan.repaired_ids
        shown = SentMessage(step.role, "", None, identity, section, "erased", *flags)
        if step.position and entry is None:
            return shown
        message = self._changed(entry, step) if entry else _stand_in(step.change)
        if step.position in self._forgotten and not text_of(message).endswith(stale_window.FORGOTTEN):
            return replace(shown, status="forgotten")
        if recipes.check_of(message) != step.check:
            return replace(shown, status="unavailable")
        return replace(shown, text=text_of(message), raw=message, status="exact")

    def _changed(self, entry: Entry, step: MessageStep) -> Json:
        message: Json = entry.message
        if step.change:
            message = sketches.applied(step.change, entry.original, of_a_message(self._tx, entry), self._tx.keyed_hash)
        try:
            if step.keep is not None:
                message = clip_message(msgspec.structs.replace(entry, message=message), step.keep)
            text_of(message)
        except TypeError, KeyError, AttributeError:
            # A stretch was not found, so the message has a gap.
            return {}
        return message

    def _added(self, step: AddedStep) -> SentMessage:
        parts, blocks = [], []
        for name, given in step.blocks:
            section, lines = Section[name], Lines()
            for line in given:
                status, heading, item = self._line(section, line)
                text = f"[{item.label}] {item.text}" if item.label else item.text
                parts.append(SentPart(name.lower(), line.id, text if status == "exact" else "", status))
                lines.append((heading, item))
            blocks.append((section, lines))
        parts += [SentPart("context", "", "", "not_stored")] * step.has_preface
        added = Added(blocks, _MARKS["not_stored"] * step.has_preface)
        worst: Fidelity = next((part.status for part in parts if part.status != "exact"), "exact")
        raw = message_of(added) if worst == "exact" else None
        return SentMessage("user", added.text, raw, None, "context", worst, parts=parts)

    def _line(self, section: Section, line: Line) -> tuple[Fidelity, str | None, Item]:
        status, texts = self._sources.of(section, line)
        hashed = self._tx.keyed_hash
        heading, label, text = (
            sketches.restore(steps, texts, hashed) for steps in (line.heading or (), line.label, line.text)
        )
        if status == "exact" and (text is None or label is None):
            status = self._sources.why_missing(line)
        elif status == "exact" and self._sources.is_forgotten(line.id, text or ""):
            status = "forgotten"
        if status != "exact":
            return status, None, Item(line.id, _MARKS[status])
        return status, heading, Item(line.id, text or "", label or "")

    def _section(self, identity: str) -> Literal["history", "current"]:
        return "current" if identity in self._plan.current_ids else "history"


def _stand_in(change: Any) -> Json:
    """A message that the assembler made up: an opening, or the result of a call that had none."""
    literal: Json | None = change.get("literal")
    return literal or {"role": "tool", "tool_call_id": change["result_of"], "content": NO_RESULT}
