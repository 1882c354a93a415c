"""The job in which the memory model summarises messages that have left the window, one bounded batch at a time."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from turnkeeper.domain.records import Kind
from turnkeeper.domain.session import ItemKind, StoredItem, Summarised
from turnkeeper.engine.core.events import append_event
from turnkeeper.engine.ingest.runtime import IngestRuntime
from turnkeeper.engine.memory import model_batch
from turnkeeper.engine.memory.model_batch import Shown
from turnkeeper.engine.session import current, summary_writer
from turnkeeper.memory.verification import Check, Verdict
from turnkeeper.session import reversals, summary_prompt, summary_rules
from turnkeeper.session.summary_prompt import ProposedItem
from turnkeeper.store import branches, conversations, jobs, summary_items
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.log import EventRow
from turnkeeper.store.owners import Identity
from turnkeeper.store.transaction import Tx
from turnkeeper.text.terms import sentences

JOB = "summarise"
# How many of each category's oldest and newest items the model sees. It bounds the cost of a call.
_SHOWN = 6
# A window of N turns drops messages at every turn, so wait for this many before calling the model.
_LEAST_MESSAGES = 16
_CLOSABLE = (ItemKind.REMAINING, ItemKind.ATTEMPT)
_LONGEST_ITEM = 800


class _Item(NamedTuple):
    noted: ProposedItem
    source: EventRow
    quote: str
    old: StoredItem | None
    verdict: Verdict


def queue(runtime: IngestRuntime, tx: Tx, conversation: int, upto: int, *, imports: bool = False) -> None:
    """Imported messages cost money, so they are summarised only on request."""
    summary_items.want_summary(tx, conversation, upto, upto if imports else 0)
    model_batch.queue(runtime.memory, tx, JOB, now=imports)


def start_over(runtime: IngestRuntime, tx: Tx, conversation: ConversationRow) -> None:
    summary_items.drop_summaries(tx, conversation.number)
    summary_writer.rebuild(tx, conversation)
    if runtime.memory.model:
        queue(runtime, tx, conversation.number, conversation.head, imports=True)


def run(runtime: IngestRuntime, identity: Identity, finish: Callable[[Tx, bool], None]) -> None:
    with runtime.db.read(identity) as tx:
        number, upto, imports = wanted = summary_items.wanted_summary(tx) or (0, 0, 0)
        start = summary_items.summarised(tx, number)
        found = branches.spoken(tx, number, start, upto, imports, model_batch.MOST_MESSAGES)
        batch = model_batch.within_a_call(tx, found, model_batch.MOST_CHARACTERS)
        shown, end = model_batch.shown(tx, [], batch), batch[-1].position if batch else 0
        known = current.still_valid(
            tx, [n for n in summary_writer.current(tx, number, _SHOWN) if n.position <= end], []
        )
    model, answer = runtime.memory.model, None
    if model and len(found) >= (1 if imports else _LEAST_MESSAGES):
        screened = [replace(each, text=tx.redactor.for_model(each.text)) for each in known]
        response = model_batch.ask(
            runtime.memory, identity, summary_prompt.prompt(screened, list(shown.lines.values())), "summarise"
        )
        answer = _verified(runtime, identity, summary_prompt.read(response), shown, known)
    with runtime.db.write(identity, since=tx) as tx:
        # This comes first because it raises if an erasure removed the job, and the conversation may then be gone.
        finish(tx, True)
        if answer is None:
            summary_items.summary_done(tx, *wanted)
        # If the branch was edited or the summary reset meanwhile, the answer is discarded and the batch is read again.
        elif summary_items.summarised(tx, number) == start and branches.holds(tx, number, end):
            conversation = conversations.numbered(tx, number)
            summarised = _summarised(tx, number, answer, end)
            summary_items.attach(tx, number, append_event(tx, number, Kind.SUMMARY, summarised), end)
            summary_writer.summarise(tx, conversation, summarised)
        jobs.finish(tx, JOB, more=summary_items.wanted_summary(tx) is not None)


def _verified(
    runtime: IngestRuntime,
    identity: Identity,
    proposed: Sequence[ProposedItem],
    shown: Shown,
    known: Sequence[StoredItem],
) -> list[_Item]:
    items, checks, by_id = [], [], summary_prompt.by_id(known)
    for each in proposed:
        if (quote := shown.quote(each.message, each.quote)) is None or not 0 < len(each.text) <= _LONGEST_ITEM:
            continue
        source, old = shown.events[each.message], by_id.get(each.replaces)
        old = old if old and old.position < source.position and _may_close(old, source, each) else None
        if each.kind == "done" and old:
            checks.append(Check("done", each.message, quote, old=(old.text,)))
        elif each.kind != "done":
            checks.append(Check("note", each.message, quote, each.text, (old.text,) if old else ()))
        else:
            continue
        items.append(_Item(each, source, quote, old, Verdict.UNSURE))
    verdicts = model_batch.verify(runtime.memory, identity, list(shown.lines.values()), checks)
    return [item._replace(verdict=verdict) for item, verdict in zip(items, verdicts, strict=True)]


def _summarised(tx: Tx, conversation: int, items: Sequence[_Item], end: int) -> Summarised:
    """If the verifier is unsure of an item, the speaker's own sentence is kept instead, and it reverses nothing."""
    made: dict[str, StoredItem] = {}
    closes = []
    open_items = {each.id: each for each in summary_writer.current(tx, conversation)}
    for proposed, source, quote, old, verdict in items:
        if verdict is Verdict.NO or tx.redactor.for_memory(tx, proposed.text) != proposed.text:
            continue
        # An item's id comes from its sentence's offset, so the model and the rules never add the same one twice.
        offset, sentence = _sentence_of(tx.text(source), quote)
        text, identity = proposed.text if verdict.holds else sentence, summary_writer.item_id(source, offset)
        old = old if verdict is Verdict.YES else None
        closes += [(old.position, old.number, source.position)] if old else []
        existing = open_items.get(identity)
        # A closed item was reversed since, and must not come back in the model's words.
        closed = existing is None and summary_items.is_closed(tx, conversation, source.position, offset)
        if (
            proposed.kind == "done"
            or closed
            or (existing is None and any(summary_rules.repeats(item.text, text) for item in open_items.values()))
        ):
            continue
        kind = ItemKind(proposed.kind)
        if source.role != "user" and kind not in _CLOSABLE:
            kind = ItemKind.DETAIL
        new = StoredItem(identity, source.position, offset, kind, text, (source.id,), source.role or "", source.said_at)
        if existing:
            new = summary_writer.with_kind(existing, kind)
        made[identity] = summary_writer.replacing(tx, new, old) if old and old.kind not in _CLOSABLE else new
    later = [each for each in open_items.values() if each.position > end and reversals.may_reverse(each.text)]
    for each in later:
        if old := reversals.reversed_by(each.text, [new for new in made.values() if new.id not in open_items], 0):
            closes.append((old.position, old.number, each.position))
    return Summarised(tuple(made.values()), tuple(closes))


def _sentence_of(text: str, quote: str) -> tuple[int, str]:
    """The offset and text of the whole sentences around the quote, since a part of one may leave out a "not"."""
    start = max(text.find(quote), 0)
    spans = [each.span() for each in sentences(text) if each.end() > start and each.start() < start + len(quote)]
    return (spans[0][0], text[spans[0][0] : spans[-1][1]][:_LONGEST_ITEM]) if spans else (start, quote)


def _may_close(old: StoredItem, source: EventRow, proposed: ProposedItem) -> bool:
    """Any message can close a subtask, but only the user can reverse the user's own goal, constraint or decision."""
    return old.kind in _CLOSABLE or old.evidence != "user" or (source.role == "user" and proposed.kind != "done")
