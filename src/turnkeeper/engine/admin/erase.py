"""Erases a message, a conversation or a user, with all that derives from them.

Each is one transaction. It takes the leases of the owner's running jobs, so none can write what it had read.
"""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from turnkeeper.domain import cache
from turnkeeper.domain.errors import Erased
from turnkeeper.domain.memory import Status
from turnkeeper.domain.records import Kind
from turnkeeper.domain.session import HandedOver, StateChange, Summarised
from turnkeeper.engine import stale_filter
from turnkeeper.engine.admin import erase_memories
from turnkeeper.engine.core.transactions import Transactions
from turnkeeper.engine.ingest.runtime import IngestRuntime
from turnkeeper.engine.memory import change_log, forget_requests, write
from turnkeeper.engine.search import indexer
from turnkeeper.engine.session import stored_state, summary_writer
from turnkeeper.engine.turns.commit import abandon
from turnkeeper.store import (
    branches,
    conversations,
    erasure,
    hidden,
    jobs,
    log,
    memories,
    reply_hashes,
    search,
    sharing,
    turns,
)
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.database import Mode
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Version
from turnkeeper.store.owners import Identity
from turnkeeper.store.transaction import Tx

_PAGE = 500


def user(runtime: IngestRuntime, identity: Identity) -> bool:
    """What they shared goes first, so that an erasure which is cut off can be run again."""
    with runtime.db.raw(Mode.READ) as conversation_id:
        groups = sharing.written_to(conversation_id, identity)
    for group in groups:
        with runtime.db.write(group) as tx:
            written = {version.position: version for version in memories.citing(tx, sharing.unsign(tx, identity))}
            sources = memories.sources(tx, list(written))
            # What another writer has said too is theirs as well.
            erase_memories.erase(
                tx, [v for at, v in written.items() if not sharing.any_signed(tx, [s.position for s in sources[at]])]
            )
    with runtime.db.write(identity) as tx:
        erasure.owner(tx)
    finish(runtime.db, [identity, *groups])
    return bool(groups) or not tx.is_new


def conversation(runtime: IngestRuntime, tx: Tx, row: ConversationRow) -> None:
    """A fork keeps the messages that are on its own branch."""
    _stop_turns(runtime, tx, ())
    row = conversations.numbered(tx, row.number)
    held = branches.cut(tx, row, 0)
    erasure.conversation(tx, row.number)
    erasure.bequeath(tx, row.number)
    own = erasure.positions_in(tx, row.number)
    inherited = branches.abandoned(tx, sorted(set(held) - set(own)))
    search.abandon(tx, inherited, ())
    change_log.reconsider(tx, inherited)
    _erase(runtime, tx, own, (), row.id)


def messages(runtime: IngestRuntime, tx: Tx, events: Sequence[EventRow], spared: Sequence[int] = ()) -> None:
    """`spared` are versions that the caller will store again, so their words are not to be kept out of prompts."""
    _stop_turns(runtime, tx, ())
    numbers = sorted({at for e in events for at in (e.conversation or 0, *erasure.holders(tx, e.position))})
    _stop_turns(runtime, tx, numbers)
    for turn, number in dict.fromkeys((event.turn, event.conversation or 0) for event in events):
        if turn:
            erasure.turn(tx, turn, number)
    _erase(runtime, tx, [event.position for event in events], numbers, None, spared)


def forgotten(runtime: IngestRuntime, tx: Tx) -> int:
    """All that the user asked to have forgotten, the replies to it and its echoes. Returns the number of requests."""
    count = len(forget_requests.requests(tx))
    versions, said = forget_requests.covered(tx, [decision for _, decision in forget_requests.decisions(tx)])
    replies = log.replies_to(tx, [message.position for message in said if message.role == "user"])
    echoes = [
        event
        for event in (log.of_kinds(tx, [Kind.MESSAGE]) if versions else ())
        for text in [tx.text(event.body)]
        if event.role == "assistant"
        and stale_filter.without_hidden_facts(tx, text, event.said_at, event.position, event.role) != text
    ]
    # A message may also have said things that the user wants kept. They stay, with their own quotes alone.
    others = [v for v in memories.citing(tx, [message.position for message in said]) if v.status is Status.ACTIVE]
    claims = [erase_memories.without_source(tx, version) for version in others]
    facts(tx, versions)
    if said:
        events = list({event.position: event for event in (*said, *replies, *echoes)}.values())
        messages(runtime, tx, events, spared=[version.position for version in others])
    for version, claim in zip(others, claims, strict=True):
        if not memories.of_facts(tx, [version.fact_id]):
            write.store(tx, claim, [], version.said_at, version.fact_id)
    return count


def facts(tx: Tx, versions: Sequence[Version]) -> None:
    """These memories, and the handoffs of them."""
    erase_memories.erase(tx, versions)
    _rebuild_summaries(
        tx, _strip_summaries(tx, erase_memories.ErasedMessages(), {version.position for version in versions}, set()), ()
    )


def finish(db: Transactions, owners: Collection[Identity]) -> None:
    """After the transaction: what was erased of these owners leaves this process's caches and the database's files."""
    cache.evict({owner.key for owner in owners})
    db.database.scrub()


def _stop_turns(runtime: IngestRuntime, tx: Tx, numbers: Collection[int]) -> None:
    """A running turn of these conversations has their messages in hand. An edit anywhere may have to put some back."""
    for running in filter(None, (turns.find(tx, identity) for identity in turns.running(tx))):
        if running.conversation in numbers or running.opening.replaced:
            abandon(runtime, tx, conversations.numbered(tx, running.conversation), running, Erased.code)


def _rebuild_summaries(tx: Tx, changed: Collection[int], shortened: Collection[int]) -> None:
    """A fork shares its parent's logged notes, so a change to any may reach any conversation that has notes."""
    for row in conversations.newest_first(tx) if changed or shortened else ():
        if row.number in shortened:
            conversations.settle_head(tx, row)
        if row.number in changed or row.number in shortened or (changed and row.has_summary):
            summary_writer.rebuild(tx, row)
            stored_state.realign(tx, row)


def _erase(
    runtime: IngestRuntime,
    tx: Tx,
    positions: Sequence[int],
    numbers: Collection[int],
    conversation_id: str | None,
    spared: Sequence[int] = (),
) -> None:
    gone, handed = erase_memories.ErasedMessages(), set[str]()
    for start in range(0, len(positions), _PAGE):
        for event in log.at_positions(tx, positions[start : start + _PAGE]):
            if event.role:
                gone.add(tx, event)
            elif event.kind == Kind.HANDOFF:
                handed.add(tx.decode(event.body).get("id", ""))
    if reply_hashes.in_use(tx):
        reply_hashes.add_erased(tx, gone.signatures)
    for number in numbers:
        summary_writer.keep_reversed(tx, number, gone.positions)
    doomed = erase_memories.resting_on(tx, gone, conversation_id)
    restated = (at for at, others in gone.others.items() if others or at in gone.dependents or at in spared)
    erase_memories.erase(tx, doomed, frozenset(restated))
    # A request that was edited away is undone only while the log shows that it was.
    log.empty(
        tx, [decision for decision, holds in hidden.decisions_of(tx, sorted(gone.positions)).items() if not holds]
    )
    conversations.set_overview(tx, numbers, None)
    erasure.events(tx, positions)
    erasure.bridge(tx, gone.parents)
    _rebuild_summaries(tx, _strip_summaries(tx, gone, {version.position for version in doomed}, handed), numbers)
    erase_memories.restate(runtime, tx, doomed, gone)
    indexer.remove(tx, sorted(gone.positions))
    jobs.restart(tx)


def _strip_summaries(tx: Tx, gone: erase_memories.ErasedMessages, memories: set[int], handed: set[str]) -> set[int]:
    """Take what rests on erased messages out of logged summaries, handoffs and states. Returns their conversations."""
    changed = set()
    for event in log.of_kinds(tx, [Kind.SUMMARY, Kind.HANDOFF, Kind.STATE]):
        data = tx.decode(event.body)
        rest: object
        if event.kind == Kind.STATE:
            if data.get("source_id") not in gone.ids:
                continue
            rest = StateChange()
        elif "notes" in data:
            logged = tx.decode(event.body, Summarised if event.kind == Kind.SUMMARY else HandedOver)
            kept = [
                n
                for n in logged.items
                if gone.ids.isdisjoint(n.source_ids) and n.memory not in memories and handed.isdisjoint(n.via)
            ]
            if (rest := replace(logged, items=() if event.id in handed else tuple(kept))) == logged:
                continue
        else:
            continue
        log.rewrite(tx, event.position, rest)
        changed.add(event.conversation or 0)
    return changed
