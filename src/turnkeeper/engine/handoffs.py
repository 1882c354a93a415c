"""The one way in which an agent's findings reach another agent: typed items, of which only facts need evidence."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from turnkeeper.domain.errors import InvalidInput, LimitExceeded, NotFound
from turnkeeper.domain.inputs import check_text
from turnkeeper.domain.languages import says
from turnkeeper.domain.memory import Claim, Memory, Method, Scope, Status
from turnkeeper.domain.plan import Reason
from turnkeeper.domain.records import Kind
from turnkeeper.domain.session import HandedOver, Note, NoteKind, SummaryItem
from turnkeeper.engine import curation, noting, staleness, states
from turnkeeper.engine.place import day_of, note, scopes_of
from turnkeeper.memory import standing, word_check
from turnkeeper.store import branches, log, memories, notes
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.log import EventRow
from turnkeeper.store.owners import Tx

Given = str | Mapping[str, Any] | Memory | SummaryItem
ITEM_BITS = 8
_MOST_ITEMS, _LONGEST_ITEM = 50, 4000


class _Claimed(msgspec.Struct, forbid_unknown_fields=True):
    content: str
    source_ids: tuple[str, ...] = ()
    quote: str | None = None


def hand_over(
    tx: Tx, source: ConversationRow, target: ConversationRow, given: Mapping[NoteKind, Iterable[Given]]
) -> EventRow:
    """The same items handed over twice are one handoff, so a retry adds nothing."""
    sender = source.agent or source.id
    items = [
        replace(_checked(tx, source, kind, item), sender=sender)
        for kind, group in given.items()
        for item in ([group] if isinstance(group, str | Mapping | Memory | SummaryItem) else group)
    ]
    if not items:
        raise InvalidInput("A handoff needs at least one fact, uncertainty, artefact or issue.")
    if len(items) > _MOST_ITEMS:
        raise LimitExceeded(f"A handoff holds at most {_MOST_ITEMS} items.")
    for _, event in notes.anchored(tx, target.number, Kind.HANDOFF, 0, branches.END)[-1:]:
        if list(map(_gist, tx.decode(event.body, HandedOver).notes)) == list(map(_gist, items)):
            return event
    anchor, position = states.last_input(tx, target), tx.owner.position + 1
    identity = f"handoff_{tx.digest(str(position)):012x}"
    items = [
        replace(item, id=f"{identity}#{number}", position=anchor, number=(position << ITEM_BITS) + number)
        for number, item in enumerate(items)
    ]
    event = note(tx, target.number, Kind.HANDOFF, HandedOver(sender, tuple(items)), identity=identity)
    note(tx, source.number, Kind.HANDOFF, {"id": identity, "to": target.id})
    notes.anchor(tx, target.number, event, anchor)
    noting.keep(tx, target, items)
    return event


def lapsed(tx: Tx, handed: Sequence[Note]) -> dict[str, Reason]:
    """A handed fact lasts no longer than the memory or the messages that it rests on."""
    if not handed:
        return {}
    live = log.with_ids(tx, [source for item in handed for source in item.source_ids], live=True)
    versions = {v.position: v for v in memories.at_positions(tx, [item.memory for item in handed if item.memory])}
    found, gone = {}, staleness.hidden_among(tx, list(live.values()), staleness.hidden_of(tx))
    for item in handed:
        if item.memory and (version := versions.get(item.memory)) is None:
            found[item.id] = Reason.FORGOTTEN
        elif item.memory and version:
            status = standing.status_at(version.status, version.claim, tx.now)
            if status not in (Status.ACTIVE, Status.UNCERTAIN) and not version.merged:
                found[item.id] = standing.exclusion(status, version.claim) or Reason.SUPERSEDED
        elif item.source_ids and live.keys().isdisjoint(item.source_ids):
            found[item.id] = Reason.RETRACTED
        elif hidden := [gone[live[s].position] for s in item.source_ids if s in live and live[s].position in gone]:
            found[item.id] = hidden[0]
    return found


def _checked(tx: Tx, source: ConversationRow, kind: NoteKind, given: Given) -> Note:
    """A fact that is not borne out is handed over as an uncertainty, and nothing ever goes the other way."""
    if isinstance(given, Memory):
        item = _memory(tx, source, given.id)
    elif isinstance(given, SummaryItem):
        item = _held(tx, source, given.id)
    else:
        item = _claim(tx, source, _read(given), check=kind is NoteKind.FACT)
        item = replace(item, text=tx.guard.memorable(tx, tx.guard.loggable(item.text), mask=True))
    return item if kind is NoteKind.FACT else replace(item, kind=kind)


def _read(given: object) -> _Claimed:
    try:
        claimed = msgspec.convert({"content": given} if isinstance(given, str) else given, _Claimed)
    except msgspec.ValidationError:
        raise InvalidInput(
            "An item of a handoff must be a string, a memory, an item that was received, or a dict with 'content' "
            "and optionally 'source_ids' and 'quote'."
        ) from None
    content = check_text(claimed.content, "item of a handoff").strip()
    if not content:
        raise InvalidInput("An item of a handoff is empty.")
    if len(content) > _LONGEST_ITEM:
        raise LimitExceeded(f"An item of a handoff has over {_LONGEST_ITEM:,} characters. Hand over where it is kept.")
    return replace(claimed, content=content)


def _claim(tx: Tx, conversation: ConversationRow, claimed: _Claimed, *, check: bool) -> Note:
    cited = log.with_ids(tx, [source for source in claimed.source_ids if source.isprintable()])
    for identity in claimed.source_ids:
        if identity not in cited or not branches.holds(tx, conversation.number, cited[identity].position):
            raise NotFound(f"The conversation that hands over has no message {identity!r}.")
    item = Note("", 0, 0, NoteKind.UNCERTAINTY, claimed.content, claimed.source_ids, "assistant", tx.now)
    claim = Claim(claimed.content, Method.EXTRACTED, scope=Scope.SESSION, quote=claimed.quote)
    for event in cited.values() if check else ():
        # An agent's own say-so is no evidence, and a tool's word is none about the user.
        if event.role == "user" or (event.role == "tool" and not says("ABOUT_A_PERSON", claimed.content)):
            said = word_check.Source("user", tx.text(event.body), day_of(event))
            if word_check.judge(claim, [said], 0).status is Status.ACTIVE:
                return replace(item, kind=NoteKind.FACT, source_ids=(event.id,), evidence=event.role, said=event.said)
    return item


def _memory(tx: Tx, conversation: ConversationRow, identity: str) -> Note:
    version = curation.find(tx, identity)
    (memory,) = curation.described(tx, [version])
    if memories.scope_of(tx, version.claim) not in scopes_of(tx, conversation):
        raise NotFound(f"The conversation that hands over cannot see the memory {identity!r}.")
    if memory.status not in (Status.ACTIVE, Status.UNCERTAIN):
        raise InvalidInput(f"The memory {identity!r} is {memory.status}, so it cannot be handed over.")
    kind = NoteKind.FACT if memory.status is Status.ACTIVE and memory.evidence != "assistant" else NoteKind.UNCERTAINTY
    sources = tuple(memory.source_ids)
    return Note("", 0, 0, kind, memory.content, sources, memory.evidence, version.said, memory=version.position)


def _held(tx: Tx, conversation: ConversationRow, identity: str) -> Note:
    """Read from the store, so that the caller cannot change an item's standing by changing its copy."""
    item = next((each for each in notes.everything(tx, conversation.number) if each.id == identity), None)
    if item is None:
        raise NotFound(f"The conversation that hands over has no item {identity!r}.")
    verified = item.kind is NoteKind.FACT if item.sender else item.evidence != "assistant"
    item = replace(item, via=(*item.via, identity.rpartition("#")[0])) if item.sender else item
    return replace(item, kind=NoteKind.FACT if verified else NoteKind.UNCERTAINTY, mark=None, replaces=None, brief="")


def _gist(item: Note) -> tuple[object, ...]:
    return item.sender, item.kind, item.text, item.source_ids
