"""Reads what a conversation's state, notes and handoffs offer a prompt, without what has been corrected since."""

from collections.abc import Sequence

from msgspec.structs import replace

from turnkeeper.context.blocks import Item
from turnkeeper.context.briefing import ENDS, MOST_DIGESTS, Briefing, Lane
from turnkeeper.domain.plan import Exclusion, Reason
from turnkeeper.domain.session import Note, NoteKind, Summary, SummaryItem, Workbench
from turnkeeper.engine import handoffs, staleness, states
from turnkeeper.engine.runtime import Runtime
from turnkeeper.memory.wording import gist
from turnkeeper.session import state
from turnkeeper.store import log, notes
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.owners import Tx

# Of the notes on messages that may still be in the window, this many of each lane are read.
_MOST_RECENT = 64
_ATTRIBUTED = {"tool": ", from a tool", "application": ", from the application", "user": ", from the user"}


def gather(
    runtime: Runtime, tx: Tx, conversation: ConversationRow, first: int, upto: int, question: str
) -> tuple[Briefing, list[Exclusion]]:
    """`first` and `upto` are the positions of the oldest and newest messages that the window could hold."""
    bench = workbench(runtime, tx, conversation, upto)
    values = [Item(f"state:{name}", text, name, order) for order, (name, text) in enumerate(state.lines(bench))]
    if not conversation.annotated:
        return Briefing(state=values), []
    lanes = list(Lane) if runtime.config.summary else [Lane.HANDOFFS]
    rows = notes.at_the_ends(tx, conversation.number, lanes, first, upto, max(ENDS, MOST_DIGESTS), _MOST_RECENT)
    excluded: list[Exclusion] = []
    found = {note.id: (lane, note) for lane, body in rows for note in [tx.decode(body, Note)]}
    items: list[list[Item]] = [[] for _ in Lane]
    doubtful: list[Item] = []
    asked = gist(question)
    for note in holding(runtime, tx, [note for _, note in found.values()], excluded):
        if not note.sender and asked and gist(note.text) in asked:
            excluded.append(Exclusion(note.id, Reason.DUPLICATE))
        else:
            (doubtful if note.kind is NoteKind.UNCERTAINTY else items[found[note.id][0]]).append(_item(note))
    return Briefing(
        items[: Lane.HANDOFFS], values, _newest_first(items[Lane.HANDOFFS]), _newest_first(doubtful)
    ), excluded


def summary(runtime: Runtime, tx: Tx, conversation: ConversationRow) -> Summary:
    found = holding(runtime, tx, [note for note in notes.everything(tx, conversation.number) if not note.sender], [])
    through = log.at_positions(tx, [notes.summarised(tx, conversation.number)])
    return Summary([as_item(note) for note in found], through[0].id if through else None)


def as_item(note: Note) -> SummaryItem:
    return SummaryItem(note.id, note.kind, note.text, list(note.source_ids), note.evidence, note.replaces)


def workbench(runtime: Runtime, tx: Tx, conversation: ConversationRow, upto: int) -> Workbench:
    """What the application set is its own affair. What the memory model inferred gives way to corrections."""
    bench = states.current(tx, conversation, upto)
    if not (bench.inferred and tx.owner.retired):
        return bench
    fields = dict(bench.fields)
    for name, said in bench.inferred.items():
        entries = fields[name] if name in state.LISTS else [fields[name]]
        claimed = [Note("", 0, 0, NoteKind.DETAIL, text, said=said) for text in entries if text]
        fresh = [note.text for note in holding(runtime, tx, claimed, [])]
        fields[name] = fresh if name in state.LISTS else next(iter(fresh), None)
    return replace(bench, fields=fields)


def holding(runtime: Runtime, tx: Tx, found: Sequence[Note], excluded: list[Exclusion]) -> list[Note]:
    """The notes as they now stand: without the clauses that state a corrected or forgotten fact."""
    lapsed = handoffs.lapsed(tx, [note for note in found if note.sender])
    excluded += [Exclusion(identity, reason) for identity, reason in lapsed.items()]
    found = [note for note in found if note.id not in lapsed]
    kept = []
    for note, (text, reason) in zip(found, staleness.noted(runtime, tx, found), strict=True):
        if not reason:
            kept.append(note)
        elif text:
            kept.append(replace(note, text=text, brief=""))
        else:
            excluded.append(Exclusion(note.id, reason))
    return kept


def _item(note: Note) -> Item:
    if note.sender:
        backing = _ATTRIBUTED.get(note.evidence, "") if note.kind is NoteKind.FACT else ""
        return Item(note.id, note.text, f"{note.sender}: {note.kind}{backing}", note.number)
    label = (
        f"result {note.position}"
        if note.kind is NoteKind.TOOL
        else f"changed {note.kind}"
        if note.replaces
        else note.kind
    )
    return Item(note.id, note.text, label, (note.position << 20) + note.number, note.position, brief=note.brief)


def _newest_first(items: list[Item]) -> list[Item]:
    """The latest handoff first, and each one's items in their own order."""
    return sorted(items, key=lambda item: (-(item.order >> handoffs.ITEM_BITS), item.order))
