"""Compiles a prompt and its plan. No I/O, no clock and no randomness.

The token budget is handed out in the first order below. The prompt is laid out in the second, with the parts that
seldom change first, so that the provider's prefix cache hits:

    budget:    system, tools, current | instructions | safety, corrections, date | unread statements, profile, state,
               handoffs, summary, digests, memories, documents, uncertain claims, excerpts | history
    laid out:  system, instructions, [profile, handoffs, summary, digests], history,
               [state, memories, uncertain claims, excerpts, documents, date], current
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import msgspec

from turnkeeper.context import summary_order, window
from turnkeeper.context.blocks import Block, Item, Section
from turnkeeper.context.entries import MESSAGE_TOKENS, Entry, entry_for, json_tokens
from turnkeeper.context.message_groups import MessageGroup, group, group_of
from turnkeeper.context.request import Added, Prompt, Request, message_of
from turnkeeper.context.shorten import shorten
from turnkeeper.context.tokens import CountTokens
from turnkeeper.domain.errors import BudgetExceeded, InvalidInput
from turnkeeper.domain.inputs import with_weekday
from turnkeeper.domain.messages import Json, text_of
from turnkeeper.domain.plan import Exclusion, PromptPlan, Reason

# Every chat template ends with a few tokens that open the assistant's reply.
_REPLY_TOKENS = 4
# Providers refuse a request with no messages.
_OPENING_MESSAGE: Json = {"role": "user", "content": "[Please begin.]"}
_BEFORE_HISTORY = (Section.PROFILE, Section.HANDOFF, Section.UNVERIFIED, Section.SUMMARY, Section.DIGESTS)
_FROM_MEMORY = (Section.PROFILE, Section.MEMORIES, Section.UNCERTAIN, Section.RECALLED)
_BESIDE_CURRENT = (
    Section.STATE,
    Section.MEMORIES,
    Section.UNCERTAIN,
    Section.CONVERSATIONS,
    Section.RECALLED,
    Section.CONTEXT,
    Section.DATE,
)


def assemble(request: Request) -> Prompt:
    return _Assembly(request).prompt()


def extend(
    prompt: Prompt, steps: Sequence[Entry], boundary: int, count: CountTokens, *, stretch: bool
) -> Prompt | None:
    """`prompt` followed by a tool loop's `steps`, or None if they do not fit. With `stretch`, the budget makes room.

    A tool loop may span several turns. The plan then counts the messages up to this turn's `boundary` as history.
    """
    groups, excluded = group(steps, count)
    plan, tokens = prompt.plan, _tokens(groups)
    budget = max(plan.budget, plan.tokens + tokens) if stretch else plan.budget
    if plan.tokens + tokens > budget or any(exclusion.reason is Reason.ORPHANED for exclusion in excluded):
        return None
    added = _entries(groups)
    new = [step for step in added if step.position > boundary]
    ids, current = plan.current_ids + _ids(added), plan.sections["current"] + tokens
    own_ids, own_tokens = (ids, current) if boundary == plan.boundary else (_ids(new), sum(step.tokens for step in new))
    plan = replace(
        plan,
        boundary=boundary,
        budget=budget,
        repaired_ids=plan.repaired_ids + _ids(step for step in added if step.repaired),
        tokens=plan.tokens + tokens,
        sections={**plan.sections, "history": plan.sections["history"] + current - own_tokens, "current": own_tokens},
        history_ids=plan.history_ids + ids[: len(ids) - len(own_ids)],
        current_ids=own_ids,
        excluded=plan.excluded + excluded,
    )
    encoded = msgspec.json.encode(prompt.messages + [step.message for step in added])
    return Prompt(
        encoded, plan, prompt.window_start, prompt.reminders, [*prompt.loaded, *steps], [*prompt.layout, *added]
    )


class _Assembly:
    """The working state of one `assemble` call.

    `room` is the number of tokens still free, and each step subtracts what it uses. `span` leaves out only the parts
    that seldom change between turns, so sizes that are derived from it keep the prompt's prefix stable.
    """

    def __init__(self, request: Request) -> None:
        self.request = request
        self.settings = settings = request.settings
        self.count = settings.count
        self.blocks = {section: Block(section, self.count, settings.screen) for section in Section}
        self.system_tokens = _REPLY_TOKENS + (MESSAGE_TOKENS + self.count(settings.system) if settings.system else 0)
        self.tool_tokens = json_tokens(settings.tools, self.count) if settings.tools else 0
        self.preface_tokens = MESSAGE_TOKENS + self.count(settings.preface) if settings.preface else 0
        self.room = settings.budget - self.system_tokens - self.tool_tokens - self.preface_tokens
        self.own_budget = min(settings.own_budget or settings.budget, settings.budget)
        self.span = min(self.room, self.own_budget)
        groups, self.excluded = group(request.entries, self.count)
        self.excluded += request.knowledge.excluded
        self.required, self.optional = self._split(groups)
        self.instructions = [group_of(entry) for entry in request.instructions if not entry.blank]
        self.window_start = request.window_start
        self.outside_window: set[int] = set()
        """Positions of the messages that have a summary item or digest and are known to be outside the window."""
        self.summary_excluded: list[Exclusion] = []

    def prompt(self) -> Prompt:
        self._fit_required()
        self._fit_instructions()
        self._fit_knowledge()
        kept, left = self._settle_window()
        summarised = {item.text for item in self.blocks[Section.SUMMARY].items}
        self.blocks[Section.RECALLED].discard(_shown(kept), summarised)
        self.blocks[Section.UNCERTAIN].discard((), summarised)
        if not any(self.blocks[section].items for section in (*_FROM_MEMORY, Section.CONVERSATIONS)):
            self.blocks[Section.DATE].discard([0])
        self.excluded += [Exclusion(identity, why) for group, why in left for identity in _ids(group.entries)]
        groups = sorted(self.required + kept, key=lambda group: group.position)
        window_start = kept[0].position if kept else None
        reminders = [item for section in _FROM_MEMORY for item in self.blocks[section].items]
        layout = self._lay_out(groups)
        encoded = msgspec.json.encode(list(map(message_of, layout)))
        return Prompt(encoded, self._plan(groups), window_start, reminders, self.request.entries, layout)

    def _split(self, groups: list[MessageGroup]) -> tuple[list[MessageGroup], list[MessageGroup]]:
        """The required message groups and the optional ones.

        The turn's input, the newest group and the user's message that led to them are required.
        """
        inputs = self.request.inputs
        for exclusion in self.excluded:
            if exclusion.reason is Reason.ORPHANED and exclusion.id in self._current_ids():
                raise InvalidInput("A tool result must directly follow the assistant message that made its call.")
        if not groups:
            return ([] if self.settings.system else [group_of(entry_for(0, "", _OPENING_MESSAGE, self.count))]), []
        first = next((n for n in reversed(range(len(groups))) if groups[n].position <= self.request.boundary), 0)
        required = {group.position for group in groups[first:] if any(e.position in inputs for e in group.entries)}
        required.add(groups[-1].position)
        last_input = max(inputs, default=self.request.boundary)
        questions = (group for group in reversed(groups) if group.role == "user" and group.position <= last_input)
        if question := next(questions, None):
            required.add(question.position)
            groups = self._without_repeats(groups, question)
        return [g for g in groups if g.position in required], [g for g in groups if g.position not in required]

    def _without_repeats(self, groups: list[MessageGroup], question: MessageGroup) -> list[MessageGroup]:
        """Leave out unanswered copies of the question that stand just before it."""
        end = start = next(n for n in reversed(range(len(groups))) if groups[n] is question)
        while start and groups[start - 1].entries[0].message == question.entries[0].message:
            if groups[start - 1].position in self.request.inputs:
                break
            start -= 1
        self.excluded += [Exclusion(group.entries[0].id, Reason.DUPLICATE) for group in groups[start:end]]
        return groups[:start] + groups[end:]

    def _fit_required(self) -> None:
        """Shorten tool results first, and an earlier turn's question only if that is not enough."""
        room = self.room - min(_tokens(self.instructions), max(self.room, 0) // 2)
        entries = _entries(self.required)
        typed = {e.position for e in entries if e.role != "tool" and e.position in self.request.inputs}
        questions = {e.position for e in entries if e.role == "user"}
        unshortened = self.required
        for whole, size in ((typed | questions, room), (typed | questions, self.room), (typed, self.room)):
            if _tokens(unshortened) <= size:
                self.required = unshortened
                break
            # Leave a quarter of the room for the memories and history that the model needs to use a large result.
            self.required = shorten(unshortened, size * 3 // 4 if self.optional else size, self.count, whole)
            if _tokens(self.required) <= size:
                break
        self.room -= _tokens(self.required)
        if self.room < 0:
            budget = self.settings.budget
            raise BudgetExceeded(
                f"The prompt needs at least {budget - self.room:,} tokens, but the budget is {budget:,}: "
                f"{_tokens(self.required):,} for the current message, {self.system_tokens:,} for the system "
                f"text and {self.tool_tokens:,} for tools. Raise the budget or send less."
            )

    def _fit_instructions(self) -> None:
        if _tokens(self.instructions) > self.room:
            # A size that does not depend on this turn's input keeps the prefix stable.
            self.instructions = shorten(self.instructions, min(self.room, self.span * 3 // 4), self.count)
        if _tokens(self.instructions) > self.room:
            self._exclude(self.instructions, Reason.OVER_BUDGET)
            self.instructions = []
        self.room -= _tokens(self.instructions)
        self.span -= _tokens(self.instructions)

    def _fit_knowledge(self) -> None:
        knowledge = self.request.knowledge
        profile = self.blocks[Section.PROFILE]
        unfitted = [item for item in knowledge.safety if not profile.add(item, self.room)]
        self.excluded += [Exclusion(item.id, Reason.OVER_BUDGET) for item in unfitted]
        self.room -= profile.tokens
        corrected = self._fit_corrections()
        self._fit_date()
        reserve = self._reserve()
        settled = corrected | self._already_shown([*knowledge.profile, *knowledge.memories], reserve)
        # Unread messages get room before the facts that they may change, so a tight budget cannot drop only the update.
        self._fill(Section.RECALLED, self._unseen(knowledge.unread), reserve, self.excluded)
        overflow: list[Exclusion] = []
        self._fill(Section.PROFILE, (i for i in knowledge.profile if i.id not in settled), reserve, overflow)
        self.span -= self.blocks[Section.PROFILE].tokens
        self._fit_session(reserve)
        placed = settled | {item.id for item in self.blocks[Section.PROFILE].items}
        relevant = {item.id for item in knowledge.memories}
        self.excluded += [exclusion for exclusion in overflow if exclusion.id not in relevant]
        self._fill(Section.MEMORIES, (i for i in knowledge.memories if i.id not in placed), reserve, self.excluded)
        self._fit_documents(reserve)
        self._fill(Section.UNCERTAIN, knowledge.uncertain, reserve, self.excluded)
        self._fit_excerpts(reserve)

    def _reserve(self) -> int:
        """However much there is to remember, history keeps a part of the room, and all that a client sent."""
        return min(_tokens(self.optional), max(self.room // 3, self.room - self.own_budget))

    def _fit_documents(self, reserve: int) -> None:
        if self.settings.documents:
            asked = (text_of(entry.message) for entry in _entries(self.required) if entry.role == "user")
            block = self.blocks[Section.CONTEXT]
            block.fill(
                self.settings.documents, self.own_budget, self.room - reserve, self.excluded, 0, "\n".join(asked)
            )
            self.room -= block.tokens

    def _fit_excerpts(self, reserve: int) -> None:
        """Beyond their share they take only room that history does not need, unless the user asks about the past."""
        excerpts, block = self.request.knowledge.excerpts, self.blocks[Section.RECALLED]
        self._fill(Section.CONVERSATIONS, excerpts.conversations, reserve, self.excluded, self.room // 2)
        history = _tokens(self.optional)
        spare = self.room if excerpts.asked_for else (self.room - history) // 2
        # However much room there is, they take no more than the message needs.
        floor = self.room - max(excerpts.tokens - self.blocks[Section.CONVERSATIONS].tokens, 0)
        # When history wants the same room, weak matches come last and take none of it. That keeps the window still.
        contested = history > floor and not excerpts.asked_for
        weak = [item for item in excerpts.items if contested and item.id in excerpts.weak]
        rest = [item for item in excerpts.items if not (contested and item.id in excerpts.weak)]
        for offered, kept in ((rest, floor), (self.request.knowledge.unread, 0), (weak, max(floor, history))):
            quoted = {item.id for item in block.items}
            if items := [item for item in offered if item.id not in quoted]:
                self._fill(Section.RECALLED, self._unseen(items), max(kept, reserve), self.excluded, spare)

    def _fit_date(self) -> None:
        """Add today's date, which the model needs to interpret the dates on facts and excerpts."""
        knowledge, block = self.request.knowledge, self.blocks[Section.DATE]
        dated = (
            knowledge.safety,
            knowledge.profile,
            knowledge.corrections,
            knowledge.memories,
            knowledge.uncertain,
            knowledge.unread,
            knowledge.excerpts.items,
            knowledge.excerpts.conversations,
        )
        if knowledge.today and any(dated):
            block.add(Item("", with_weekday(knowledge.today)), self.room // 4)
            self.room -= block.tokens

    def _fit_session(self, reserve: int) -> None:
        session = self.request.session
        for section, items in (
            (Section.STATE, session.state),
            (Section.HANDOFF, session.handed),
            (Section.UNVERIFIED, session.unverified),
        ):
            if items:
                self._fill(section, items, reserve, self.excluded)
        self.span -= self.blocks[Section.HANDOFF].tokens + self.blocks[Section.UNVERIFIED].tokens
        # The window start seldom moves. So summarise what lay before it last turn now, ahead of memories and excerpts.
        start = (self.window_start or 0) if _tokens(self.optional) > self.room else 0
        start = max(start, self.optional[0].position if self.optional else 0)
        self._fit_summary(
            {i.position for category in session.categories for i in category if i.position < start}
            - _shown(self.required),
            reserve,
        )

    def _settle_window(self) -> window.Window:
        """Choose the history window, and summarise the messages that it leaves out.

        Summary items take room from the window, which may then leave out more messages that need summarising. The loop
        ends because the set of summarised positions only grows.
        """
        categories = self.request.session.categories
        while True:
            chosen = self._window()
            if not any(categories):
                return chosen
            groups = self.required + chosen.kept
            # A tool result in the window needs no digest, even if it was shortened.
            seen = _shown(groups) | {entry.position for entry in _entries(groups) if entry.role == "tool"}
            outside = {item.position for category in categories for item in category} - seen
            if outside <= self.outside_window:
                for section in (Section.SUMMARY, Section.DIGESTS):
                    self.blocks[section].discard(seen)
                self.excluded += self.summary_excluded
                return chosen
            self.window_start = chosen.kept[0].position if chosen.kept else None
            self._fit_summary(outside | self.outside_window, self._reserve())

    def _fit_summary(self, outside: set[int], reserve: int) -> None:
        """Refill the summary and digest blocks with the items for the messages at the `outside` positions."""
        self.outside_window, self.summary_excluded, categories = outside, [], self.request.session.categories
        for section, choose in (
            ((Section.SUMMARY, summary_order.summary), (Section.DIGESTS, summary_order.digests)) if outside else ()
        ):
            self.room += self.blocks[section].tokens
            self.blocks[section] = Block(section, self.count, self.settings.screen)
            self._fill(section, choose(categories, outside), reserve, self.summary_excluded)

    def _fit_corrections(self) -> set[str]:
        """Add the facts that correct the history, and return their ids.

        If a fact does not fit, the last message that states its old value is dropped, with all the history before it.
        """
        block, corrected = self.blocks[Section.MEMORIES], set()
        for correction in self.request.knowledge.corrections:
            in_profile = any(item.id == correction.item.id for item in self.blocks[Section.PROFILE].items)
            if in_profile or block.add(correction.item, self.room):
                corrected.add(correction.item.id)
                continue
            newest = max(correction.stale)
            self._exclude([group for group in self.optional if group.position <= newest], Reason.SUPERSEDED)
            self.optional = [group for group in self.optional if group.position > newest]
        self.room -= block.tokens
        return corrected

    def _already_shown(self, items: Sequence[Item], room: int) -> set[str]:
        """The ids of items that only repeat a message which the window shows, even if it gets just `room` tokens."""
        if not any(item.position for item in items):
            return set()
        shown = _shown(window.choose(self.optional, room, self.span, self.settings.policy, None, self.count).kept)
        repeated = dict.fromkeys(item.id for item in items if item.position in shown)
        self.excluded += [Exclusion(identity, Reason.DUPLICATE) for identity in repeated]
        return set(repeated)

    def _fill(
        self, section: Section, items: Iterable[Item], reserve: int, excluded: list[Exclusion], spare: int = 0
    ) -> None:
        block = self.blocks[section]
        self.room += block.tokens
        block.fill(items, self.own_budget, self.room - reserve, excluded, spare)
        self.room -= block.tokens

    def _unseen(self, excerpts: Sequence[Item]) -> list[Item]:
        """Excerpts that the window does not already show."""
        shown = _shown(self.required)
        if self.optional and any(item.position >= self.optional[0].position for item in excerpts):
            shown |= _shown(self._window().kept)
        return [item for item in excerpts if item.position not in shown]

    def _window(self) -> window.Window:
        return window.choose(self.optional, self.room, self.span, self.settings.policy, self.window_start, self.count)

    def _lay_out(self, groups: list[MessageGroup]) -> list[str | Added | Entry]:
        def added(sections: Sequence[Section], preface: str = "") -> list[Added]:
            blocks = [(section, self.blocks[section].lines()) for section in sections if self.blocks[section].items]
            return [Added(blocks, preface)] if blocks or preface else []

        # Nothing may come between a call and its results, so the context stays with the question.
        beside = next((group for group in self.required if group.role == "user"), groups[-1] if groups else None)
        cut = next((n for n, group in enumerate(groups) if group is beside), 0)
        return [
            *filter(None, [self.settings.system]),
            *_entries(self.instructions),
            *added(_BEFORE_HISTORY),
            *_entries(groups[:cut]),
            *added(_BESIDE_CURRENT, self.settings.preface),
            *_entries(groups[cut:]),
        ]

    def _plan(self, groups: list[MessageGroup]) -> PromptPlan:
        boundary, blocks = self.request.boundary, self.blocks
        entries = _entries(self.instructions + groups)
        current = [entry for entry in entries if entry.position > boundary]
        history = [entry for entry in entries if entry.position <= boundary]
        current_tokens = sum(entry.tokens for entry in current)
        sections = {
            "system": self.system_tokens + _tokens(self.instructions),
            "tools": self.tool_tokens,
            "history": _tokens(groups) - current_tokens,
            **{section.name.lower(): block.tokens for section, block in blocks.items()},
            "current": current_tokens,
        }
        sections["context"] += self.preface_tokens
        chosen = {section: [item.id for item in block.items] for section, block in blocks.items()}
        disputes = [
            claim_id for section in _FROM_MEMORY for item in blocks[section].items for claim_id in item.uncertain_ids
        ]
        placed = {identity for ids in (*chosen.values(), disputes) for identity in ids}
        reasons = {exclusion.id: exclusion for exclusion in reversed(self.excluded) if exclusion.id not in placed}
        for identity in _ids(entries):
            reasons.pop(identity, None)
        return PromptPlan(
            boundary=boundary,
            budget=self.settings.budget,
            tokens=sum(sections.values()),
            sections=sections,
            current_ids=_ids(current),
            history_ids=_ids(history),
            memory_ids=chosen[Section.PROFILE] + chosen[Section.MEMORIES],
            uncertain_ids=disputes + chosen[Section.UNCERTAIN] + chosen[Section.UNVERIFIED],
            recalled_ids=chosen[Section.RECALLED],
            summary_ids=chosen[Section.SUMMARY] + chosen[Section.DIGESTS],
            handoff_ids=chosen[Section.HANDOFF],
            conversation_ids=chosen[Section.CONVERSATIONS],
            shortened_ids=_ids(entry for entry in entries if entry.shortened)
            + [item.id for block in blocks.values() for item in block.items if item.cut],
            repaired_ids=_ids(entry for entry in entries if entry.repaired),
            excluded=list(reversed(reasons.values())),
        )

    def _current_ids(self) -> set[str]:
        return {entry.id for entry in self.request.entries if entry.position > self.request.boundary}

    def _exclude(self, groups: Iterable[MessageGroup], reason: Reason) -> None:
        self.excluded += [Exclusion(identity, reason) for identity in _ids(_entries(groups))]


def _entries(groups: Iterable[MessageGroup]) -> list[Entry]:
    return [entry for group in groups for entry in group.entries]


def _ids(entries: Iterable[Entry]) -> list[str]:
    """Placeholders for missing tool results, and `_OPENING_MESSAGE`, are not stored and have no id."""
    return [entry.id for entry in entries if entry.id]


def _shown(groups: Iterable[MessageGroup]) -> set[int]:
    return {entry.position for entry in _entries(groups) if not entry.shortened}


def _tokens(groups: Iterable[MessageGroup]) -> int:
    return sum(group.tokens for group in groups)
