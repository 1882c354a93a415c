"""Handoffs pass one agent's findings to another as typed items. Only the items that are facts need evidence."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from turnkeeper.domain.errors import InvalidInput, LimitExceeded, NotFound
from turnkeeper.domain.inputs import check_text
from turnkeeper.domain.memory import Claim, Memory, Method, Scope, Status
from turnkeeper.domain.plan import Reason
from turnkeeper.domain.records import Kind
from turnkeeper.domain.session import HandedOver, ItemKind, StoredItem, SummaryItem
from turnkeeper.engine import stale_filter
from turnkeeper.engine.core.conversation_ref import scopes_of
from turnkeeper.engine.core.events import append_event, day_of
from turnkeeper.engine.memory import read
from turnkeeper.engine.session import stored_state, summary_writer
from turnkeeper.memory import eligibility, word_check
from turnkeeper.store import branches, conversations, log, memories, summary_items
from turnkeeper.store.conversations import ALWAYS, Access, ConversationRow
from turnkeeper.store.log import EventRow
from turnkeeper.store.transaction import Tx
from turnkeeper.text.patterns import says

Given = str | Mapping[str, Any] | Memory | SummaryItem
ITEM_BITS = 8
_MOST_ITEMS, _LONGEST_ITEM = 50, 4000


class _Claimed(msgspec.Struct, forbid_unknown_fields=True):
    content: str
    source_ids: tuple[str, ...] = ()
    quote: str | None = None


def hand_over(
    tx: Tx, source: ConversationRow, target: ConversationRow, given: Mapping[ItemKind, Iterable[Given]]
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
    for _, event in summary_items.attached(tx, target.number, Kind.HANDOFF, 0, branches.END)[-1:]:
        if list(map(_content, tx.decode(event.body, HandedOver).items)) == list(map(_content, items)):
            return event
    attached_to, position = stored_state.last_input(tx, target), tx.owner.position + 1
    identity = f"handoff_{tx.keyed_hash(str(position)):012x}"
    items = [
        replace(item, id=f"{identity}#{number}", position=attached_to, number=(position << ITEM_BITS) + number)
        for number, item in enumerate(items)
    ]
    event = append_event(tx, target.number, Kind.HANDOFF, HandedOver(sender, tuple(items)), identity=identity)
    append_event(tx, source.number, Kind.HANDOFF, {"id": identity, "to": target.id})
    summary_items.attach(tx, target.number, event, attached_to)
    summary_writer.keep(tx, target, items)
    if (
        source.private_from
        or source.memory != Access.FEED
        or (source.project, source.agent) != (target.project, target.agent)
    ):
        # The items were given to this one conversation, so its replies must not spread them.
        conversations.set_private_from(tx, target.number, attached_to or ALWAYS)
    return event


def lapsed(tx: Tx, handed: Sequence[StoredItem]) -> dict[str, Reason]:
    """Why each handed item no longer holds, by id. An item lasts only as long as its memory or its source messages."""
    if not handed:
        return {}
    live = log.with_ids(tx, [source for item in handed for source in item.source_ids], live=True)
    versions = {v.position: v for v in memories.at_positions(tx, [item.memory for item in handed if item.memory])}
    found, gone = {}, stale_filter.hidden_among(tx, list(live.values()), stale_filter.hidden_of(tx))
    for item in handed:
        if item.memory and (version := versions.get(item.memory)) is None:
            found[item.id] = Reason.FORGOTTEN
        elif item.memory and version:
            status = eligibility.status_at(version.status, version.claim, tx.now)
            if status not in (Status.ACTIVE, Status.UNCERTAIN) and not version.merged:
                found[item.id] = eligibility.exclusion(status, version.claim) or Reason.SUPERSEDED
        elif item.source_ids and live.keys().isdisjoint(item.source_ids):
            found[item.id] = Reason.RETRACTED
        elif hidden := [gone[live[s].position] for s in item.source_ids if s in live and live[s].position in gone]:
            found[item.id] = hidden[0]
    return found


def _checked(tx: Tx, source: ConversationRow, kind: ItemKind, given: Given) -> StoredItem:
    """A fact without evidence is handed over as an uncertainty. An uncertainty is never promoted to a fact."""
    if isinstance(given, Memory):
        item = _from_memory(tx, source, given.id)
    elif isinstance(given, SummaryItem):
        item = _from_summary_item(tx, source, given.id)
    else:
        item = _from_claim(tx, source, _parse_claim(given), check=kind is ItemKind.FACT)
        item = replace(item, text=tx.redactor.for_memory(tx, tx.redactor.for_log(item.text), source.number, mask=True))
    return item if kind is ItemKind.FACT else replace(item, kind=kind)


def _parse_claim(given: object) -> _Claimed:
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


def _from_claim(tx: Tx, conversation: ConversationRow, claimed: _Claimed, *, check: bool) -> StoredItem:
    cited = log.with_ids(tx, [source for source in claimed.source_ids if source.isprintable()])
    for identity in claimed.source_ids:
        if identity not in cited or not branches.holds(tx, conversation.number, cited[identity].position):
            raise NotFound(f"The conversation that hands over has no message {identity!r}.")
    item = StoredItem("", 0, 0, ItemKind.UNCERTAINTY, claimed.content, claimed.source_ids, "assistant", tx.now)
    claim = Claim(claimed.content, Method.EXTRACTED, scope=Scope.SESSION, quote=claimed.quote)
    for event in cited.values() if check else ():
        # The assistant's own messages are not evidence, and a tool result is not evidence about a person.
        if event.role == "user" or (event.role == "tool" and not says("ABOUT_A_PERSON", claimed.content)):
            passage = word_check.Source("user", tx.text(event), day_of(event))
            if word_check.judge(claim, [passage], 0).status is Status.ACTIVE:
                return replace(
                    item, kind=ItemKind.FACT, source_ids=(event.id,), evidence=event.role, said_at=event.said_at
                )
    return item


def _from_memory(tx: Tx, conversation: ConversationRow, identity: str) -> StoredItem:
    version = read.find(tx, identity)
    (memory,) = read.described(tx, [version])
    if memories.scope_of(tx, version.claim) not in scopes_of(tx, conversation):
        raise NotFound(f"The conversation that hands over cannot see the memory {identity!r}.")
    if memory.status not in (Status.ACTIVE, Status.UNCERTAIN):
        raise InvalidInput(f"The memory {identity!r} is {memory.status}, so it cannot be handed over.")
    kind = ItemKind.FACT if memory.status is Status.ACTIVE and memory.evidence != "assistant" else ItemKind.UNCERTAINTY
    sources = tuple(memory.source_ids)
    return StoredItem(
        "", 0, 0, kind, memory.content, sources, memory.evidence, version.said_at, memory=version.position
    )


def _from_summary_item(tx: Tx, conversation: ConversationRow, identity: str) -> StoredItem:
    """Read the item from the store, so that a caller cannot pass it off as a fact by editing their copy."""
    item = next((each for each in summary_items.everything(tx, conversation.number) if each.id == identity), None)
    if item is None:
        raise NotFound(f"The conversation that hands over has no item {identity!r}.")
    verified = item.kind is ItemKind.FACT if item.sender else item.evidence != "assistant"
    item = replace(item, via=(*item.via, identity.rpartition("#")[0])) if item.sender else item
    return replace(
        item, kind=ItemKind.FACT if verified else ItemKind.UNCERTAINTY, tombstone=None, replaces=None, brief=""
    )


def _content(item: StoredItem) -> tuple[object, ...]:
    return item.sender, item.kind, item.text, item.source_ids
