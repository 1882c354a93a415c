"""Reads what a conversation's state, notes and handoffs offer a prompt, without what has been corrected since."""

from bisect import bisect_left
from collections.abc import Sequence

from msgspec.structs import replace

from turnkeeper.context.blocks import Item
from turnkeeper.context.briefing import ENDS, MOST_DIGESTS, Briefing, Lane
from turnkeeper.domain.plan import Exclusion, Reason
from turnkeeper.domain.session import Note, NoteKind, Summary, SummaryItem, Workbench
from turnkeeper.engine import handoffs, notebook, staleness, states
from turnkeeper.engine.notebook import Page
from turnkeeper.engine.runtime import Runtime
from turnkeeper.memory.wording import gist
from turnkeeper.session import state
from turnkeeper.store import log, notes
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.owners import Tx


def gather(
    runtime: Runtime, tx: Tx, conversation: ConversationRow, first: int, upto: int, question: str
) -> tuple[Briefing, list[Exclusion]]:
    """`first` and `upto` are the positions of the oldest and newest messages that the window could hold."""
    bench = workbench(runtime, tx, conversation, upto)
    values = [Item(f"state:{name}", text, name, order) for order, (name, text) in enumerate(state.lines(bench))]
    if not conversation.annotated:
        return Briefing(state=values), []
    lanes = [
        _within_reach(lane, Lane(at), first) if runtime.config.summary or at == Lane.HANDOFFS else ()
        for at, lane in enumerate(notebook.lanes(tx, conversation.number))
    ]
    excluded: list[Exclusion] = []
    if tx.owner.retired or lanes[Lane.HANDOFFS]:
        held = {
            note.id: note for note in holding(runtime, tx, [page.note for lane in lanes for page in lane], excluded)
        }
        lanes = [
            [p if held[p.note.id] is p.note else notebook.page_of(held[p.note.id]) for p in lane if p.note.id in held]
            for lane in lanes
        ]
    asked = gist(question)
    repeated = [
        p.note.id for lane in lanes[: Lane.HANDOFFS] for p in lane if p.gist in asked and p.note.position <= upto
    ]
    excluded += [Exclusion(identity, Reason.DUPLICATE) for identity in repeated]
    *items, handed = ([p.item for p in lane if p.note.position <= upto and p.note.id not in repeated] for lane in lanes)
    doubtful = {page.note.id for page in lanes[Lane.HANDOFFS] if page.note.kind is NoteKind.UNCERTAINTY}
    handed.sort(key=_newest_first)
    return Briefing(
        items, values, [i for i in handed if i.id not in doubtful], [i for i in handed if i.id in doubtful]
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
        claimed = [Note("", 0, 0, NoteKind.DETAIL, text, said=said) for text in entries or () if text]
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


def _within_reach(pages: Sequence[Page], lane: Lane, first: int) -> Sequence[Page]:
    """A prompt takes from the two ends of what has left the window."""
    ends = ENDS if lane < Lane.DIGESTS else MOST_DIGESTS
    newest = bisect_left(pages, first, key=lambda page: page.note.position) - ends
    return pages if newest <= ends else [*pages[:ends], *pages[newest:]]


def _newest_first(item: Item) -> tuple[int, int]:
    """The latest handoff first, and each one's items in their own order."""
    return -(item.order >> handoffs.ITEM_BITS), item.order
