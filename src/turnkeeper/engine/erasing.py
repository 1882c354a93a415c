"""Erases a message, a conversation or a user, with all that derives from them.

Each is one transaction. It takes the leases of the owner's running jobs, so none can write what it had read.
"""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from turnkeeper.domain.errors import Erased
from turnkeeper.domain.records import Kind
from turnkeeper.domain.session import HandedOver, StateChange, Summarised
from turnkeeper.engine import indexing, ledger, noting, states, unremembering
from turnkeeper.engine.line import abandon
from turnkeeper.engine.runtime import Runtime
from turnkeeper.store import branches, conversations, erasure, jobs, log, memories, search, sharing, turns
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.database import Mode
from turnkeeper.store.log import EventRow
from turnkeeper.store.owners import Identity, Tx
from turnkeeper.store.turns import TurnStatus

_PAGE = 500


def user(runtime: Runtime, identity: Identity) -> bool:
    """What they shared goes first, so that an erasure which is cut off can be run again."""
    with runtime.transaction(Mode.READ) as session:
        groups = sharing.written_to(session, identity)
    for group in groups:
        with runtime.write(group) as tx:
            unremembering.erase(tx, memories.at_positions(tx, sharing.written_by(tx, identity)))
            sharing.unsign(tx, identity)
    with runtime.write(identity) as tx:
        erasure.owner(tx)
    return bool(groups) or not tx.is_new


def conversation(runtime: Runtime, tx: Tx, row: ConversationRow) -> None:
    """A fork keeps the messages that are on its own branch."""
    held = branches.cut(tx, row, 0)
    erasure.conversation(tx, row.number)
    erasure.bequeath(tx, row.number)
    own = erasure.positions_in(tx, row.number)
    inherited = branches.abandoned(tx, sorted(set(held) - set(own)))
    search.abandon(tx, inherited, ())
    ledger.reconsider(tx, inherited)
    _erase(runtime, tx, own, (), row.id)


def message(runtime: Runtime, tx: Tx, event: EventRow) -> None:
    numbers = sorted({event.conversation or 0, *erasure.holders(tx, event.position)})
    for row in (conversations.numbered(tx, number) for number in numbers):
        # Its worker has the message in hand, and the branch as it was.
        if row.turn and (running := turns.find(tx, row.turn)) and running.status is TurnStatus.RUNNING:
            abandon(runtime, tx, row, running, Erased.code)
    if event.turn:
        erasure.turn(tx, event.turn, event.conversation or 0)
    erasure.bridge(tx, event.position, event.parent or 0)
    _erase(runtime, tx, [event.position], numbers, None)


def finish(runtime: Runtime) -> None:
    """After the transaction: what was erased leaves this process's caches and the database's files."""
    runtime.empty_caches()
    runtime.database.scrub()


def _erase(runtime: Runtime, tx: Tx, positions: Sequence[int], numbers: Collection[int], session: str | None) -> None:
    gone, handed = unremembering.Gone(), set[str]()
    for start in range(0, len(positions), _PAGE):
        for event in log.at_positions(tx, positions[start : start + _PAGE]):
            if event.role:
                gone.add(tx, event)
            elif event.kind == Kind.HANDOFF:
                handed.add(tx.decode(event.body).get("id", ""))
    doomed = unremembering.resting_on(tx, gone, session)
    unremembering.erase(tx, doomed, frozenset(at for at, others in gone.others.items() if others))
    erasure.events(tx, positions)
    changed = _strip_notes(tx, gone, {version.position for version in doomed}, handed)
    for row in conversations.newest_first(tx):
        if row.number in numbers:
            conversations.settle_head(tx, row)
        if row.number in changed or row.number in numbers or (changed and row.annotated):
            noting.rebuild(tx, row)
            states.realign(tx, row)
    unremembering.salvage(runtime, tx, doomed, gone)
    indexing.remove(tx, sorted(gone.positions))
    jobs.restart(tx)


def _strip_notes(tx: Tx, gone: unremembering.Gone, memories: set[int], handed: set[str]) -> set[int]:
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
            kept = [n for n in logged.notes if gone.ids.isdisjoint(n.source_ids) and n.memory not in memories]
            if (rest := replace(logged, notes=() if event.id in handed else tuple(kept))) == logged:
                continue
        else:
            continue
        log.rewrite(tx, event.position, rest)
        changed.add(event.conversation or 0)
    return changed
