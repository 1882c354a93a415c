"""Keeps a conversation's notes in step with its branch: the extractive summary, tool digests, and logged notes.

They are made in the transaction that stores a message, so nothing leaves the window before it is noted.
"""

from collections.abc import Collection, Iterable
from functools import partial
from operator import attrgetter

from msgspec.structs import replace

from turnkeeper.context.briefing import Lane
from turnkeeper.domain.memory import Mark
from turnkeeper.domain.messages import Json, calls_of, text_of
from turnkeeper.domain.plan import Reason
from turnkeeper.domain.records import Kind
from turnkeeper.domain.session import HandedOver, Note, NoteKind, Summarised
from turnkeeper.engine import notebook, place, staleness
from turnkeeper.memory.values import value_words
from turnkeeper.session import extracts, reversals, tools
from turnkeeper.store import branches, conversations, log, notes
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.log import EventRow
from turnkeeper.store.owners import Tx

SUMMARY_LANES = Lane.CONSTRAINTS, Lane.DECISIONS, Lane.GOALS, Lane.OTHERS
_LANES = {
    NoteKind.CONSTRAINT: Lane.CONSTRAINTS,
    NoteKind.DECISION: Lane.DECISIONS,
    NoteKind.GOAL: Lane.GOALS,
    NoteKind.TOOL: Lane.DIGESTS,
}
_PAGE = 500
# How many of each lane's oldest and newest notes a new sentence is compared with.
_COMPARED = 24
_MOST_PARALLEL_CALLS = 128


def catch_up(tx: Tx, conversation: ConversationRow, upto: int = branches.END) -> None:
    """The caller saves the conversation."""
    reader = _Reader(tx, conversation)
    while conversation.noted < min(conversation.head, upto):
        page = [m for m in branches.oldest(tx, conversation.number, conversation.noted, _PAGE) if m.position <= upto]
        for message in page:
            reader.read(message)
        if len(page) < _PAGE:
            conversation.noted = page[-1].position if page else conversation.noted
            return
        conversation.noted = page[-1].position


def realign(tx: Tx, conversation: ConversationRow, base: int) -> None:
    """The branch has changed after `base`. Its notes from there on are made again, with no model."""
    notes.cut(tx, conversation.number, base)
    conversation.noted = min(conversation.noted, max(base, 0))
    if conversation.head <= base:
        return
    span = conversation.number, max(base + 1, 0), branches.END
    logged = notes.anchored(tx, span[0], Kind.SUMMARY, *span[1:], holding=False)
    logged += notes.anchored(tx, span[0], Kind.HANDOFF, *span[1:])
    for anchor, event in sorted(logged, key=lambda pair: pair[1].position):
        catch_up(tx, conversation, event.position)
        if event.kind == Kind.SUMMARY:
            summarise(tx, conversation, tx.decode(event.body, Summarised))
        else:
            keep(tx, conversation, (replace(each, position=anchor) for each in tx.decode(event.body, HandedOver).notes))
    catch_up(tx, conversation)


def rebuild(tx: Tx, conversation: ConversationRow) -> None:
    realign(tx, conversation, -1)
    conversations.save(tx, conversation)


def summarise(tx: Tx, conversation: ConversationRow, summarised: Summarised) -> None:
    """Only what is still on the branch counts."""
    for note in summarised.notes:
        if branches.holds(tx, conversation.number, note.position):
            notes.remove(tx, conversation.number, note)
            keep(tx, conversation, [note])
    for position, number, until in summarised.closes:
        if branches.holds(tx, conversation.number, until):
            notes.close(tx, conversation.number, position, number, until)


def keep(tx: Tx, conversation: ConversationRow, kept: Iterable[Note]) -> None:
    for note in kept:
        notes.add(tx, conversation.number, Lane.HANDOFFS if note.sender else _LANES.get(note.kind, Lane.OTHERS), note)
        if note.mark:
            tx.owner.reversed = 1
        if not conversation.annotated:
            conversations.annotate(tx, conversation)


def keep_reversed(tx: Tx, conversation: int, erased: Collection[int]) -> None:
    """What these messages took back stays so when they are erased. A note with no text carries each one's mark."""
    for reversal in notes.reversing(tx, conversation):
        if reversal.position in erased and reversal.mark and (old := min(reversal.mark.sources)) not in erased:
            number = int((reversal.replaces or "").rpartition("#")[2])
            bearer = Note("", old, -1 - number, NoteKind.DETAIL, "", mark=reversal.mark)
            closed = Summarised((bearer,), ((old, number, old), (old, bearer.number, old)))
            notes.anchor(tx, conversation, place.note(tx, conversation, Kind.SUMMARY, closed), 0)


def current(tx: Tx, conversation: int, ends: int = _COMPARED) -> list[Note]:
    """The summary's oldest and newest notes, oldest first."""
    lanes = notebook.lanes(tx, conversation)[: Lane.DIGESTS]
    pages = (page for lane in lanes for page in (lane if len(lane) <= 2 * ends else (*lane[:ends], *lane[-ends:])))
    return [page.note for page in sorted(pages, key=attrgetter("item.order"))]


def refiled(extract: Note, kind: NoteKind) -> Note:
    """The user's own sentence says all that a model's paraphrase of it does. The model may only raise its standing."""
    return replace(extract, kind=min(extract.kind, kind, key=lambda each: _LANES.get(each, Lane.OTHERS)))


def replacing(tx: Tx, new: Note, old: Note) -> Note:
    """`new`, with a mark that keeps the old decision and the assistant's echoes of it out of recall."""
    words = staleness.words_of(tx, old.text)
    subject = frozenset(map(tx.digest, reversals.subject_words(old.text))) or words
    named = frozenset(map(tx.digest, value_words(old.text)))
    value = named & subject or subject - staleness.words_of(tx, new.text) or subject
    kind = old.kind if old.kind is not NoteKind.DETAIL else new.kind
    mark = Mark(Reason.SUPERSEDED, new.said, subject, value, frozenset([old.position]))
    return replace(new, kind=kind, replaces=old.id, mark=mark)


class _Reader:
    def __init__(self, tx: Tx, conversation: ConversationRow) -> None:
        self.tx, self.conversation = tx, conversation
        self._calls: list[Json] | None = None
        self._open: list[Note] | None = None
        self._past_opening = False

    def read(self, message: EventRow) -> None:
        if message.role == "assistant":
            self._calls = list(calls_of(self.tx.decode(message.body)))
        elif message.role == "tool":
            self._digest(message, self.tx.decode(message.body))
        elif message.role == "user":
            self._extract(message, self.tx.text(message.body))

    def _digest(self, message: EventRow, body: Json) -> None:
        if self._calls is None:
            earlier = branches.newest(self.tx, self.conversation.number, 0, message.position - 1, _MOST_PARALLEL_CALLS)
            bodies = (self.tx.decode(row[2]) for row in earlier)
            self._calls = list(next((calls_of(each) for each in bodies if each["role"] != "tool"), []))
        if call := next((call for call in self._calls if call["id"] == body["tool_call_id"]), None):
            self._calls.remove(call)
            if tools.name_of(call) != tools.FETCH:
                full, brief = tools.digests(call, text_of(body), partial(self.tx.guard.memorable, self.tx, mask=True))
                note = _note(message, 0, NoteKind.TOOL, full)
                keep(self.tx, self.conversation, [replace(note, brief=brief if len(brief) < len(full) else "")])

    def _extract(self, message: EventRow, text: str) -> None:
        found = [_note(message, *extract) for extract in extracts.extracts(text, opening=self._is_opening(message))]
        said = list(extracts.statements_in(text)) if len(text) <= extracts.BRIEF else []
        fresh = [note for note in found if not any(extracts.repeats(old.text, note.text) for old in self._notes())]
        if found and not fresh:
            return
        unsettled = [note for note in fresh if not self._reverse(message, note)]
        if said and unsettled == fresh:
            # A reason and its conclusion may each be too little: "The quote doubled. We'll use oak."
            whole = _note(message, said[0][0], NoteKind.DECISION, " ".join(sentence for _, sentence in said))
            if [whole.text] != [note.text for note in fresh] and self._reverse(message, whole):
                return
            if all(note.kind is not NoteKind.CONSTRAINT for note in fresh) and reversals.bears_on(
                whole.text, self._notes(), 0 if fresh else self._previous(message)
            ):
                repeated = any(extracts.repeats(old.text, whole.text) for old in self._notes())
                unsettled = [] if repeated else [replace(whole, follows=not fresh)]
        for note in unsettled:
            if note.kind is not NoteKind.DETAIL or not extracts.is_routine(note.text, [n.text for n in self._notes()]):
                self._keep(note)

    def _reverse(self, message: EventRow, note: Note) -> bool:
        if not reversals.may_reverse(note.text):
            return False
        earlier = [old for old in self._notes() if old.position < message.position]
        if (old := reversals.reversed_by(note.text, earlier, self._previous(message))) is None:
            return False
        notes.close(self.tx, self.conversation.number, old.position, old.number, message.position)
        self._notes().remove(old)
        self._keep(replacing(self.tx, note, old))
        return True

    def _previous(self, message: EventRow) -> int:
        """The position of the user's message before this one, if any note could be on it."""
        before = log.before(self.tx, [message]).get(message.position) if self._notes() else None
        return before.position if before else 0

    def _keep(self, note: Note) -> None:
        keep(self.tx, self.conversation, [note])
        held = self._notes()
        held.append(note)
        if len(held) > 3 * len(SUMMARY_LANES) * _COMPARED:
            self._open = None

    def _notes(self) -> list[Note]:
        if self._open is None:
            self._open = current(self.tx, self.conversation.number)
        return self._open

    def _is_opening(self, message: EventRow) -> bool:
        """After the system text, an assistant's greeting or the user's own may come first."""
        number, start = self.conversation.number, self.conversation.preamble
        if self._past_opening:
            return False
        earlier = branches.newest(self.tx, number, start, message.position - 1, 3)
        self._past_opening = len(earlier) > 2
        return not self._past_opening and not self._notes()


def _note(message: EventRow, number: int, kind: NoteKind, text: str) -> Note:
    identity = note_id(message, number)
    return Note(identity, message.position, number, kind, text, (message.id,), message.role or "", message.said)


def note_id(message: EventRow, number: int) -> str:
    return f"{message.id}#{number}"
