"""Erases a message, a conversation or a user, with all that derives from them.

Each owner's part is one transaction. It revokes the leases of the owner's running jobs, so that none of them can write
back what it had already read.
"""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from turnkeeper.domain import cache, pacing
from turnkeeper.domain.errors import Erased, InvalidInput
from turnkeeper.domain.memory import Hidden, Status
from turnkeeper.domain.messages import calls_of, text_of
from turnkeeper.domain.plan import Reason
from turnkeeper.domain.records import Kind
from turnkeeper.engine import stale_filter
from turnkeeper.engine.admin import copies, erase_memories
from turnkeeper.engine.core.conversation_ref import ConversationRef
from turnkeeper.engine.core.transactions import Transactions
from turnkeeper.engine.ingest.runtime import IngestRuntime
from turnkeeper.engine.memory import change_log, exposure, forget_requests, write
from turnkeeper.engine.search import indexer
from turnkeeper.engine.session import summary_writer
from turnkeeper.engine.session.marks import marks_of
from turnkeeper.engine.turns.commit import abandon
from turnkeeper.engine.turns.runtime import TurnRuntime
from turnkeeper.memory.values import short_forms, value_words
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
    secrets,
    sharing,
    turns,
)
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.database import Mode
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Version
from turnkeeper.store.owners import Identity
from turnkeeper.store.transaction import Tx
from turnkeeper.text.wording import content_stems

_PAGE = 500


def user(runtime: IngestRuntime, identity: Identity) -> bool:
    """Erase a user. Their shared memories go first, so that an interrupted erasure can be run again."""
    with runtime.db.raw(Mode.READ) as raw:
        groups = sharing.written_to(raw, identity)
    for group in groups:
        with runtime.db.write(group) as tx:
            written = {
                version.position: version for version in memories.citing(tx, sharing.remove_author(tx, identity))
            }
            sources = memories.sources(tx, list(written))
            # A memory that another member also stated is kept.
            erase_memories.erase(
                tx,
                [v for at, v in written.items() if not sharing.any_has_author(tx, [s.position for s in sources[at]])],
            )
    with runtime.db.write(identity) as tx:
        erasure.owner(tx)
    finish(runtime.db, [identity, *groups])
    return bool(groups) or not tx.is_new


def conversation(runtime: TurnRuntime, ref: ConversationRef) -> bool:
    """Returns whether it existed."""

    def erase(tx: Tx) -> bool:
        if existed := (row := ref.find(tx)[0]).number > 0:
            conversation_in(runtime.ingest, tx, row)
        return existed

    existed = _erasing(runtime.db, ref.identity, erase)
    runtime.executor.freed.send(ref.key)
    return bool(existed)


def message(runtime: IngestRuntime, identity: Identity, message_id: str) -> bool:
    """Returns whether it was stored."""

    def erase(tx: Tx) -> bool:
        if event := log.with_ids(tx, [message_id]).get(message_id):
            if event.kind != Kind.MESSAGE:
                raise InvalidInput(f"The id {message_id!r} is not a message's. To delete a memory, use forget.")
            _messages(runtime, tx, [event])
        return event is not None

    return bool(_erasing(runtime.db, identity, erase))


def forgotten(runtime: IngestRuntime, identity: Identity) -> int:
    """Returns the number of requests to forget."""
    return _erasing(runtime.db, identity, partial(_forgotten, runtime))


def _erasing(db: Transactions, identity: Identity, erase: Callable[[Tx], int]) -> int:
    count = 0
    with suppress(Erased):
        count = db.long_write(identity, erase, existing=True)
    finish(db, [identity])
    return count


def conversation_in(runtime: IngestRuntime, tx: Tx, row: ConversationRow) -> None:
    """Erase a conversation. A fork of it keeps the messages that are on the fork's own branch."""
    _stop_turns(runtime, tx, ())
    row = conversations.numbered(tx, row.number)
    held = branches.cut(tx, row, 0)
    erasure.conversation(tx, row.number)
    erasure.give_events_to_forks(tx, row.number)
    own = erasure.positions_in(tx, row.number)
    inherited = branches.abandoned(tx, sorted(set(held) - set(own)))
    search.abandon(tx, inherited, ())
    change_log.reconsider(tx, inherited)
    _erase(runtime, tx, own, (), row.id)


def _messages(runtime: IngestRuntime, tx: Tx, events: Sequence[EventRow], spared: Sequence[int] = ()) -> None:
    """Erase messages. `spared` are versions that the caller will store again, so they get no new tombstone."""
    _stop_turns(runtime, tx, ())
    numbers = sorted({at for e in events for at in (e.conversation or 0, *erasure.conversations_with(tx, e.position))})
    _stop_turns(runtime, tx, numbers)
    for turn, number in dict.fromkeys((event.turn, event.conversation or 0) for event in events):
        if turn:
            erasure.turn(tx, turn, number)
    _erase(runtime, tx, [event.position for event in events], numbers, None, spared)


def _forgotten(runtime: IngestRuntime, tx: Tx) -> int:
    """Erase what the user asked to have forgotten, the replies to it, and assistant messages that repeat it.

    Returns the number of requests to forget.
    """
    count = len(forget_requests.requests(tx))
    versions, hidden_messages = forget_requests.covered(tx, [decision for _, decision in forget_requests.decisions(tx)])
    replies = log.replies_to(tx, [message.position for message in hidden_messages if message.role == "user"])
    echoes = _echoes(tx) if versions else []
    # These messages may also state facts that the user wants kept. Those are stored again below, with no source.
    others = [
        v for v in memories.citing(tx, [message.position for message in hidden_messages]) if v.status is Status.ACTIVE
    ]
    claims = [erase_memories.without_source(tx, version) for version in others]
    facts(tx, versions)
    if hidden_messages:
        events = list({event.position: event for event in (*hidden_messages, *replies, *echoes)}.values())
        _messages(runtime, tx, events, spared=[version.position for version in others])
    for version, claim in zip(others, claims, strict=True):
        if not memories.of_facts(tx, [version.fact_id]):
            write.store(tx, claim, [], version.said_at, version.fact_id)
    return count


def _echoes(tx: Tx) -> list[EventRow]:
    """The replies, calls and results that repeat a hidden fact. A mere name counts only in one that saw the fact."""
    against = [tombstone for fact_id, tombstone in stale_filter.tombstones_of(tx).all if fact_id and tombstone.hints]
    strict, hidden_ones = [replace(each, phrases=()) for each in against], stale_filter.hidden_of(tx)
    found = []
    for event in (each for each in log.of_kinds(tx, [Kind.MESSAGE]) if each.role in ("assistant", "tool")):
        body = tx.decode(event.body)
        text = "\n".join([text_of(body), *map(str, calls_of(body))])
        earlier = [
            each for each in (against if event.position in hidden_ones else strict) if event.said_at < each.before
        ]
        if earlier and stale_filter.says_any(tx, text, event.said_at, event.position, earlier):
            found.append(event)
    return found


def facts(tx: Tx, versions: Sequence[Version]) -> None:
    """Erase these memories, and their copies in handoffs."""
    asked = [each for v in versions if (each := memories.tombstone_at(tx, v.position)) and each.hints]
    erase_memories.erase(tx, versions)
    copies.remove_from_recipes(tx, {each.id for each in versions}, {each.position for each in versions})
    copies.remove(
        tx, copies.Going(versions, is_said_in=lambda text, said_at: stale_filter.says_any(tx, text, said_at, 0, asked))
    )


def finish(db: Transactions, owners: Collection[Identity]) -> None:
    """Call this after the commit. It clears what was erased from this process's caches and the database's files."""
    cache.evict({owner.key for owner in owners})
    db.database.scrub()


def _stop_turns(runtime: IngestRuntime, tx: Tx, numbers: Collection[int]) -> None:
    """Fail the running turns of these conversations, since their prompts may hold what is being erased.

    Edits and regenerations are failed in any conversation, since they would put messages back if they failed later.
    """
    for running in filter(None, (turns.find(tx, identity) for identity in turns.running(tx))):
        if running.conversation in numbers or running.opening.replaced:
            abandon(runtime, tx, conversations.numbered(tx, running.conversation), running, Erased.code)


def _erase(
    runtime: IngestRuntime,
    tx: Tx,
    positions: Sequence[int],
    numbers: Collection[int],
    conversation_id: str | None,
    spared: Sequence[int] = (),
) -> None:
    gone, handoff_ids, resent = erase_memories.ErasedMessages(), set[str](), reply_hashes.in_use(tx)
    for start in range(0, len(positions), _PAGE):
        page = log.at_positions(tx, positions[start : start + _PAGE])
        if resent:
            reply_hashes.add_erased(tx, marks_of(tx, [event for event in page if event.role], conversation_id))
        for event in pacing.paced(page):
            if event.role:
                gone.add(tx, event)
            elif event.kind == Kind.HANDOFF:
                handoff_ids.add(tx.decode(event.body).get("id", ""))
    _keep_secrets_screened(tx, gone.positions)
    for number in numbers:
        summary_writer.keep_reversed(tx, number, gone.positions)
    to_erase = erase_memories.derived_from(tx, gone, conversation_id)
    restated = frozenset(at for at, others in gone.others.items() if others or at in gone.dependents or at in spared)
    _confine_echoes(tx, [version for version in to_erase if version.position not in restated], gone.positions)
    erase_memories.erase(tx, to_erase, restated)
    # A decision is undone only while the log shows that the message which asked for it is off the branch. That message
    # is being erased, so empty the decision's event, or a replay would apply it again.
    log.empty(
        tx, [decision for decision, holds in hidden.decisions_of(tx, sorted(gone.positions)).items() if not holds]
    )
    conversations.set_overview(tx, numbers, None)
    erasure.events(tx, positions)
    erasure.reparent(tx, gone.parents)
    copies.remove(tx, copies.Going(to_erase, gone.ids, handoff_ids), numbers)
    copies.remove_from_recipes(
        tx,
        {*gone.ids, *handoff_ids, *(each.id for each in to_erase)},
        {*positions, *(each.position for each in to_erase)},
    )
    erase_memories.restate(runtime, tx, to_erase, gone)
    indexer.remove(tx, sorted(gone.positions))
    jobs.revoke_leases(tx)


def _confine_echoes(tx: Tx, versions: Sequence[Version], erased: set[int]) -> None:
    """Replies that saw what is erased stay, but only in their own conversations.

    People delete chats all the time, so of the replies that saw a fact only in the profile, this takes just those that
    name one of its values.
    """
    replies = exposure.replies_that_saw(tx, versions, erased)
    wanted = {word for v in versions for word in value_words(v.claim.content) | short_forms(v.claim.content)}
    repeating = [
        reply.position
        for reply in pacing.paced(log.at_positions(tx, replies.exposed) if wanted else ())
        if not wanted.isdisjoint(content_stems(tx.text_at_the_ends(reply)))
    ]
    if exposed := tuple(at for at in (*replies.withheld, *repeating) if abs(at) not in erased):
        change_log.record(tx, Hidden(0, Reason.EXPOSED, (), exposed=exposed))
        conversations.keep_private(tx, list(map(abs, exposed)))


def _keep_secrets_screened(tx: Tx, erased: Collection[int]) -> None:
    """A message that stays and repeats an erased one's secret takes over its hash. If none does, the hash goes too."""
    going = secrets.of_messages(tx, sorted(erased))
    repeats = {
        message.position: going & tx.redactor.secrets_in(tx, text_of(tx.decode(message.body)), message.conversation)
        for message in (log.of_kinds(tx, [Kind.MESSAGE]) if going else ())
        if message.position not in erased
    }
    for position in filter(repeats.get, repeats):
        secrets.add(tx, position, repeats[position])
