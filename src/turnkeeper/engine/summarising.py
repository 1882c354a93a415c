"""The summary by model: a job that reads what has left the window, one bounded batch at a time."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from turnkeeper.domain.memory import Claim, MemoryType, Method, Scope, Status
from turnkeeper.domain.records import Kind
from turnkeeper.domain.session import Note, NoteKind, Summarised
from turnkeeper.engine import consulting, noting
from turnkeeper.engine.place import day_of, note
from turnkeeper.engine.runtime import Runtime
from turnkeeper.memory import evidence, extractor
from turnkeeper.session import extracts, reversals, summariser
from turnkeeper.session.summariser import Noted
from turnkeeper.store import branches, conversations, jobs, notes
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.log import EventRow
from turnkeeper.store.owners import Identity, Tx

JOB = "summarise"
# How many of each lane's oldest and newest notes the model sees. It bounds the cost of a call.
_SHOWN = 6
# A window of N turns moves at every turn, and the messages that it drops are gathered into fewer calls.
_LEAST_MESSAGES = 6
_CLOSABLE = (NoteKind.REMAINING, NoteKind.ATTEMPT)


def queue(tx: Tx, conversation: int, upto: int, *, imports: bool = False) -> None:
    """Imported messages cost money, so they are summarised only on request."""
    notes.want_summary(tx, conversation, upto, upto if imports else 0)
    jobs.queue(tx, JOB, 0 if imports else consulting.GATHER)


def start_over(runtime: Runtime, tx: Tx, conversation: ConversationRow) -> None:
    notes.drop_summaries(tx, conversation.number)
    noting.rebuild(tx, conversation)
    if runtime.config.memory_model:
        queue(tx, conversation.number, conversation.head, imports=True)


def run(runtime: Runtime, identity: Identity, finish: Callable[[Tx, bool], None]) -> None:
    with runtime.read(identity) as tx:
        number, upto, imports = wanted = notes.wanted_summary(tx) or (0, 0, 0)
        start = notes.summarised(tx, number)
        found = branches.spoken(tx, number, start, upto, imports, consulting.MOST_MESSAGES)
        batch = consulting.batch_of(tx, found, found[-1].position if found else 0)
        known = [each for each in noting.current(tx, number, _SHOWN) if each.position <= batch.end]
    model, answer = runtime.config.memory_model, None
    if model and len(found) >= (1 if imports else _LEAST_MESSAGES):
        said = consulting.ask(
            model,
            summariser.prompt([replace(n, text=tx.guard.for_a_model(n.text)) for n in known], batch.shown),
            summariser.SCHEMA,
        )
        answer = extractor.read(said, summariser.Answer)
    with runtime.write(identity, since=tx) as tx:
        # First, since after an erasure the conversation may be gone.
        finish(tx, True)
        if answer is None:
            notes.summary_done(tx, *wanted)
        # After an edit or a fresh start meanwhile, the batch is read again as it now stands.
        elif notes.summarised(tx, number) == start and branches.holds(tx, number, batch.end):
            conversation = conversations.numbered(tx, number)
            summarised = _checked(tx, number, answer.claims, batch, known)
            notes.anchor(tx, number, note(tx, number, Kind.SUMMARY, summarised), batch.end)
            noting.summarise(tx, conversation, summarised)
        jobs.finish(tx, JOB, more=notes.wanted_summary(tx) is not None)


def borne_out(tx: Tx, content: str, quote: str, source: EventRow) -> tuple[str, str] | None:
    """(what may be noted, the sentence that says so), by the same check as a memory.

    Where the check cannot tell, the user's own sentence stands in for the model's.
    """
    claim = Claim(content, Method.EXTRACTED, MemoryType.EPISODE, Scope.SESSION, quote=quote.strip() or None)
    said = evidence.Source(source.role or "", tx.text(source.body), day_of(source))
    verdict = evidence.judge(claim, [said], 0)
    if verdict.status is Status.REJECTED or not verdict.quote or tx.guard.memorable(tx, content) != content:
        return None
    return (verdict.content or content) if verdict.status is Status.ACTIVE else verdict.quote, verdict.quote


def _checked(
    tx: Tx, conversation: int, claims: Sequence[Noted], batch: consulting.Batch, known: list[Note]
) -> Summarised:
    made: dict[str, Note] = {}
    closes = []
    held = {each.id: each for each in noting.current(tx, conversation)}
    for claim in claims:
        source = batch.source(claim.source)
        if source is None or (supported := borne_out(tx, claim.content, claim.quote, source)) is None:
            continue
        text, quote = supported
        # A note is named after its sentence, so the model and the rules never note one twice.
        offset = max(tx.text(source.body).find(quote), 0)
        identity = noting.note_id(source, offset)
        old = known[claim.replaces - 1] if claim.replaces and 0 < claim.replaces <= len(known) else None
        if old and not (old.position < source.position and _may_close(old, source, quote, claim)):
            old = None
        closes += [(old.position, old.number, source.position)] if old else []
        extract = held.get(identity)
        # An extract that is no longer held was reversed since, and must not come back in the model's words.
        gone = extract is None and notes.is_closed(tx, conversation, source.position, offset)
        if (
            claim.kind == "done"
            or gone
            or (extract is None and any(extracts.repeats(n.text, text) for n in held.values()))
        ):
            continue
        kind = NoteKind(claim.kind)
        if source.role != "user" and kind not in _CLOSABLE:
            kind = NoteKind.DETAIL
        new = Note(identity, source.position, offset, kind, text, (source.id,), source.role or "", source.said)
        if extract:
            new = noting.refiled(extract, kind)
        made[identity] = noting.replacing(tx, new, old) if old and old.kind not in _CLOSABLE else new
    later = [each for each in held.values() if each.position > batch.end and reversals.may_reverse(each.text)]
    for each in later:
        if old := reversals.reversed_by(each.text, [new for new in made.values() if new.id not in held], 0):
            closes.append((old.position, old.number, each.position))
    return Summarised(tuple(made.values()), tuple(closes))


def _may_close(old: Note, source: EventRow, quote: str, claim: Noted) -> bool:
    """Anyone's word can finish a subtask. Only the user takes back what the user laid down."""
    if old.kind in _CLOSABLE or old.evidence != "user":
        return True
    return source.role == "user" and claim.kind != "done" and reversals.has_grounds(old, quote)
