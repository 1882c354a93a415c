"""Keeps a conversation's summary items in step with its branch.

The rules' items and tool digests are made in the transaction that stores a message, so nothing leaves the window before
it is summarised. The memory model's items and handoffs are replayed from the log.
"""

from collections.abc import Callable, Collection, Iterable
from operator import attrgetter

from msgspec.structs import replace

from turnkeeper.context.summary_order import Category
from turnkeeper.domain import pacing
from turnkeeper.domain.memory import Tombstone
from turnkeeper.domain.messages import Json, calls_of, text_of
from turnkeeper.domain.plan import Reason
from turnkeeper.domain.records import Kind
from turnkeeper.domain.session import HandedOver, ItemKind, StoredItem, Summarised
from turnkeeper.engine import stale_filter
from turnkeeper.engine.core import events
from turnkeeper.engine.session import summary_cache
from turnkeeper.memory.values import value_words
from turnkeeper.session import reversals, search_tool, summary_rules, tool_digests
from turnkeeper.store import branches, conversations, log, summary_items
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.log import EventRow
from turnkeeper.store.transaction import Tx

SUMMARY_CATEGORIES = Category.CONSTRAINTS, Category.DECISIONS, Category.GOALS, Category.OTHERS
_CATEGORIES = {
    ItemKind.CONSTRAINT: Category.CONSTRAINTS,
    ItemKind.DECISION: Category.DECISIONS,
    ItemKind.GOAL: Category.GOALS,
    ItemKind.TOOL: Category.DIGESTS,
}
_PAGE = 32
# How many of each category's oldest and newest items a new sentence is compared with.
_COMPARED = 24
_MOST_PARALLEL_CALLS = 128


def catch_up(
    tx: Tx, conversation: ConversationRow, upto: int = branches.END, enough: Callable[[int], bool] = lambda done: False
) -> None:
    """Make summary items for the messages after the summary cursor, or for `enough` of them.

    The caller must save the conversation.
    """
    reader, done = _Reader(tx, conversation), 0
    while conversation.summary_cursor < min(conversation.head, upto):
        if not (page := branches.oldest(tx, conversation.number, conversation.summary_cursor, _PAGE)):
            conversation.summary_cursor = conversation.head
        for message in page:
            if message.position > upto or enough(done):
                return
            reader.read(message)
            conversation.summary_cursor, done = message.position, done + 1
            pacing.give_way()


def realign(tx: Tx, conversation: ConversationRow, base: int) -> None:
    """Remake the summary items after `base`, where the branch has changed. No model is called."""
    summary_items.cut(tx, conversation.number, base)
    conversation.summary_cursor = min(conversation.summary_cursor, max(base, 0))
    if conversation.head <= base:
        return
    span = conversation.number, max(base + 1, 0), branches.END
    logged = summary_items.attached(tx, span[0], Kind.SUMMARY, *span[1:], holding=False)
    logged += summary_items.attached(tx, span[0], Kind.HANDOFF, *span[1:])
    for attached_to, event in sorted(logged, key=lambda pair: pair[1].position):
        catch_up(tx, conversation, event.position)
        if event.kind == Kind.SUMMARY:
            summarise(tx, conversation, tx.decode(event.body, Summarised))
        else:
            keep(
                tx,
                conversation,
                (replace(each, position=attached_to) for each in tx.decode(event.body, HandedOver).items),
            )
    catch_up(tx, conversation)


def rebuild(tx: Tx, conversation: ConversationRow) -> None:
    realign(tx, conversation, -1)
    conversations.save(tx, conversation)


def summarise(tx: Tx, conversation: ConversationRow, summarised: Summarised) -> None:
    """Apply the memory model's summary of a batch, skipping the parts whose messages have left the branch."""
    for item in summarised.items:
        if branches.holds(tx, conversation.number, item.position):
            summary_items.remove(tx, conversation.number, item)
            keep(tx, conversation, [item])
    for position, number, until in summarised.closes:
        if branches.holds(tx, conversation.number, until):
            summary_items.close(tx, conversation.number, position, number, until)


def keep(tx: Tx, conversation: ConversationRow, kept: Iterable[StoredItem]) -> None:
    for item in kept:
        summary_items.add(
            tx,
            conversation.number,
            Category.HANDOFFS if item.sender else _CATEGORIES.get(item.kind, Category.OTHERS),
            item,
        )
        if item.tombstone:
            tx.owner.has_reversals = 1
        if not conversation.has_summary:
            conversations.set_has_summary(tx, conversation)


def keep_reversed(tx: Tx, conversation: int, erased: Collection[int]) -> None:
    """Erasing a reversal must not restore the reversed decision, so log an empty item that carries its tombstone."""
    for reversal in summary_items.reversing(tx, conversation):
        if (
            reversal.position in erased
            and reversal.tombstone
            and (old := min(reversal.tombstone.sources)) not in erased
        ):
            number = int((reversal.replaces or "").rpartition("#")[2])
            carrier = StoredItem("", old, -1 - number, ItemKind.DETAIL, "", tombstone=reversal.tombstone)
            closed = Summarised((carrier,), ((old, number, old), (old, carrier.number, old)))
            summary_items.attach(tx, conversation, events.append_event(tx, conversation, Kind.SUMMARY, closed), 0)


def current(tx: Tx, conversation: int, ends: int = _COMPARED) -> list[StoredItem]:
    """The oldest and newest `ends` items of each summary category, oldest first."""
    categories = summary_cache.by_category(tx, conversation)[: Category.DIGESTS]
    cached_items = (
        cached
        for category in categories
        for cached in (category if len(category) <= 2 * ends else (*category[:ends], *category[-ends:]))
    )
    return [cached.stored for cached in sorted(cached_items, key=attrgetter("item.order"))]


def with_kind(rule_item: StoredItem, kind: ItemKind) -> StoredItem:
    """Keep the user's own sentence over the model's paraphrase, but take the model's `kind` if that ranks higher."""
    return replace(rule_item, kind=min(rule_item.kind, kind, key=lambda each: _CATEGORIES.get(each, Category.OTHERS)))


def replacing(tx: Tx, new: StoredItem, old: StoredItem) -> StoredItem:
    """`new`, with a tombstone that keeps the old decision, and the assistant's repeats of it, out of recall."""
    words = stale_filter.words_of(tx, old.text)
    subject = frozenset(map(tx.keyed_hash, reversals.subject_words(old.text))) or words
    named = frozenset(map(tx.keyed_hash, value_words(old.text)))
    value = named & subject or subject - stale_filter.words_of(tx, new.text) or subject
    kind = old.kind if old.kind is not ItemKind.DETAIL else new.kind
    tombstone = Tombstone(Reason.SUPERSEDED, new.said_at, subject, value, frozenset([old.position]))
    return replace(new, kind=kind, replaces=old.id, tombstone=tombstone)


class _Reader:
    def __init__(self, tx: Tx, conversation: ConversationRow) -> None:
        self.tx, self.conversation = tx, conversation
        self._calls: list[Json] | None = None
        self._open: list[StoredItem] | None = None
        self._past_opening = False

    def read(self, message: EventRow) -> None:
        if message.role == "assistant":
            self._calls = list(calls_of(self.tx.decode(message.body)))
        elif message.role == "tool":
            self._digest(message, self.tx.decode(message.body))
        elif message.role == "user":
            self._extract(message, self.tx.text_at_the_ends(message))

    def _digest(self, message: EventRow, body: Json) -> None:
        if self._calls is None:
            earlier = branches.newest(self.tx, self.conversation.number, 0, message.position - 1, _MOST_PARALLEL_CALLS)
            bodies = (self.tx.decode(row[2]) for row in earlier)
            self._calls = list(next((calls_of(each) for each in bodies if each["role"] != "tool"), []))
        if call := next((call for call in self._calls if call["id"] == body["tool_call_id"]), None):
            self._calls.remove(call)
            # Our own tools only repeat what is stored, which may since have been corrected.
            if tool_digests.name_of(call) not in (tool_digests.FETCH, search_tool.NAME):
                made = tool_digests.digests(call, text_of(body), self.tx.redactor.mask_detected)
                full, brief = (
                    self.tx.redactor.for_memory(self.tx, each, self.conversation.number, mask=True) for each in made
                )
                item = _new_item(message, 0, ItemKind.TOOL, full)
                keep(self.tx, self.conversation, [replace(item, brief=brief if len(brief) < len(full) else "")])

    def _extract(self, message: EventRow, text: str) -> None:
        found = [
            _new_item(message, *rule_item)
            for rule_item in summary_rules.items_in(text, opening=self._is_opening(message))
        ]
        statements = list(summary_rules.statements_in(text)) if len(text) <= summary_rules.BRIEF else []
        fresh = [
            item for item in found if not any(summary_rules.repeats(old.text, item.text) for old in self._open_items())
        ]
        if found and not fresh:
            return
        to_keep = [item for item in fresh if not self._reverse(message, item)]
        if statements and to_keep == fresh:
            # A reversal may show only when the sentences are read together: "The quote doubled. We'll use oak."
            whole = _new_item(
                message, statements[0][0], ItemKind.DECISION, " ".join(sentence for _, sentence in statements)
            )
            if [whole.text] != [item.text for item in fresh] and self._reverse(message, whole):
                return
            if all(item.kind is not ItemKind.CONSTRAINT for item in fresh) and reversals.bears_on(
                whole.text, self._open_items(), 0 if fresh else self._previous(message)
            ):
                repeated = any(summary_rules.repeats(old.text, whole.text) for old in self._open_items())
                to_keep = [] if repeated else [replace(whole, follows=not fresh)]
        for item in to_keep:
            if item.kind is not ItemKind.DETAIL or not summary_rules.is_routine(
                item.text, [each.text for each in self._open_items()]
            ):
                self._keep(item)

    def _reverse(self, message: EventRow, item: StoredItem) -> bool:
        if not reversals.may_reverse(item.text):
            return False
        earlier = [old for old in self._open_items() if old.position < message.position]
        if (old := reversals.reversed_by(item.text, earlier, self._previous(message))) is None:
            return False
        summary_items.close(self.tx, self.conversation.number, old.position, old.number, message.position)
        self._open_items().remove(old)
        self._keep(replacing(self.tx, item, old))
        return True

    def _previous(self, message: EventRow) -> int:
        """The position of the user's message before this one. 0 if there is none, or if the summary is empty."""
        before = log.preceding_user_messages(self.tx, [message]).get(message.position) if self._open_items() else None
        return before.position if before else 0

    def _keep(self, item: StoredItem) -> None:
        keep(self.tx, self.conversation, [item])
        open_items = self._open_items()
        open_items.append(item)
        if len(open_items) > 3 * len(SUMMARY_CATEGORIES) * _COMPARED:
            self._open = None

    def _open_items(self) -> list[StoredItem]:
        if self._open is None:
            self._open = current(self.tx, self.conversation.number)
        return self._open

    def _is_opening(self, message: EventRow) -> bool:
        """Whether it opens the conversation. Only the system text and up to two greetings may come before it."""
        number, start = self.conversation.number, self.conversation.preamble
        if self._past_opening:
            return False
        earlier = branches.newest(self.tx, number, start, message.position - 1, 3)
        self._past_opening = len(earlier) > 2
        return not self._past_opening and not self._open_items()


def _new_item(message: EventRow, number: int, kind: ItemKind, text: str) -> StoredItem:
    identity = item_id(message, number)
    return StoredItem(
        identity, message.position, number, kind, text, (message.id,), message.role or "", message.said_at
    )


def item_id(message: EventRow, number: int) -> str:
    return f"{message.id}#{number}"
