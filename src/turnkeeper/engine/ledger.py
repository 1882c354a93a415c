"""Applies logged changes to the tables that memory is read from. Writing and rebuilding both come through here.

Versions of a fact share a slot, and of those that passed the gate, the one that was said last holds it.
"""

from collections.abc import Mapping, Sequence

from turnkeeper.domain.memory import (
    AnyChange,
    Forgotten,
    Hidden,
    Mark,
    Outdated,
    Rejected,
    Repeated,
    Reported,
    Stated,
    Status,
    Withdrawn,
)
from turnkeeper.domain.plan import Reason
from turnkeeper.domain.records import Kind
from turnkeeper.engine import staleness
from turnkeeper.engine.place import note
from turnkeeper.memory import consolidate, marks, standing
from turnkeeper.memory.rules.statements import fact_in
from turnkeeper.recall.terms import key_of, terms
from turnkeeper.store import branches, hidden, log, memories
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Version
from turnkeeper.store.owners import Tx


def record(tx: Tx, change: AnyChange) -> EventRow:
    event = note(tx, None, Kind.MEMORY, change)
    _apply(tx, event, change)
    return event


def rebuild(tx: Tx) -> None:
    """Replay every change. When each memory was last used is in no event, so it is carried over."""
    used, now = memories.clear(tx), tx.now
    changes = [(event, tx.decode(event.body, AnyChange | None)) for event in log.of_kinds(tx, [Kind.MEMORY])]
    lifted = {change.memory for _, change in changes if isinstance(change, Withdrawn)}
    for event, change in changes:
        # A forgotten version's event is empty.
        if change and not (isinstance(change, Hidden) and event.position in lifted):
            tx.now = event.at
            _apply(tx, event, change)
            if isinstance(change, Stated | Repeated):
                # A repeat revives a version whose earlier sources are all abandoned.
                sources = list(change.sources)
                reconsider(tx, sources if isinstance(change, Repeated) else branches.abandoned(tx, sources))
    tx.now = now
    for position, moment in used:
        tx.update("tk_memories", "position = ?", position, used=moment)


def reconsider(tx: Tx, messages: Sequence[int]) -> None:
    """These messages left every live branch, or came back. A version stands while one of its sources is live."""
    versions = memories.citing(tx, messages) if messages else []
    sources = memories.sources(tx, [version.position for version in versions])
    returning: list[Version] = []
    for version in versions:
        claim, live = version.claim, [source.said for source in sources[version.position] if source.live]
        if version.withdrawn or version.status is Status.HIDDEN:
            continue
        if version.status is Status.REJECTED:
            memories.change(tx, version.position, contends=int(bool(live) and claim.verdict is Status.ACTIVE))
            continue
        if not live:
            memories.change(tx, version.position, contends=0)
            memories.retire(tx, version.position, Status.RETRACTED.value, None)
            continue
        if not claim.vouched:
            memories.change(tx, version.position, said=max(live))
        if version.status is Status.RETRACTED:
            contends = claim.verdict is Status.ACTIVE
            status = Status.SUPERSEDED if contends else claim.verdict
            memories.change(tx, version.position, contends=int(contends), status=status.value)
            returning += [version] if contends else []
            if status is Status.UNCERTAIN:
                make_findable(tx, version)
    for slot in dict.fromkeys(version.slot for version in versions):
        _elect(tx, slot, [version for version in returning if version.slot == slot])


def mark_of(tx: Tx, version: Version, reason: Reason, before: int, successor: str = "") -> Mark:
    claim = version.claim
    old, new, quoted = (staleness.words_of(tx, text) for text in (claim.content, successor, claim.quote or ""))
    sources = memories.sources(tx, [version.position])[version.position]
    return marks.mark(reason, old, new, before, [source.position for source in sources], quoted)


def strength_of(version: Version, now: int) -> float:
    idle = now - max(version.said, version.used)
    return standing.strength(version.claim, idle=idle, successes=version.successes, failures=version.failures)


def term_in(tx: Tx, key: int) -> int:
    return tx.digest(key.to_bytes(4))


def searchable_text(version: Version) -> str:
    claim = version.claim
    return f"{claim.content} {claim.key or ''} {claim.found_by} {claim.subject}"


def lookup_terms(tx: Tx, text: str, statement: str) -> list[int]:
    """The words of `text`, and the topic of `statement`: "I moved to Busan" must find "I live in Seoul"."""
    topic = [f"topic\0{fact.topic}"] if (fact := fact_in(statement)) else []
    return [term_in(tx, key_of(term)) for term in (*terms(text), *topic)]


def _apply(tx: Tx, event: EventRow, change: AnyChange) -> None:
    if isinstance(change, Stated):
        _state(tx, event, change)
    elif isinstance(change, Forgotten):
        for position, mark in change.marks.items():
            memories.bury(tx, position, mark)
    elif isinstance(change, Outdated):
        for version in memories.at_positions(tx, list(change.marks)):
            memories.change(tx, version.position, contends=0)
            memories.retire(tx, version.position, Status.SUPERSEDED.value, change.marks[version.position])
    elif isinstance(change, Hidden):
        if _holds(tx, event, change.request):
            hidden.add(tx, change.messages, event.position, change.reason, event.said)
            _take_out(tx, change.marks, Status.HIDDEN.value)
    elif isinstance(change, Withdrawn):
        if _holds(tx, event, change.request):
            _take_out(tx, {change.memory: change.mark}, memories.WITHDRAWN)
    elif found := memories.at_positions(tx, [change.memory]):
        _amend(tx, event, found[0], change)


def _holds(tx: Tx, decision: EventRow, request: int) -> bool:
    """A decision lapses if the message that asked for it is edited away. If that is erased, the decision stands."""
    holds = not (request and branches.abandoned(tx, [request]))
    if request:
        hidden.add_request(tx, request, decision.position, holds=holds)
    return holds


def _take_out(tx: Tx, marked: Mapping[int, Mark | None], status: str) -> None:
    versions = memories.at_positions(tx, list(marked))
    for version in versions:
        memories.change(tx, version.position, contends=0)
        memories.retire(tx, version.position, status, marked[version.position])
    for slot in dict.fromkeys(version.slot for version in versions):
        _elect(tx, slot, [])


def _state(tx: Tx, event: EventRow, change: Stated) -> None:
    """One that passed the gate is not active until it is elected, so a slot never has two holders."""
    claim, contends = change.claim, change.claim.verdict is Status.ACTIVE
    status, said = Status.SUPERSEDED if contends else claim.verdict, event.said if change.said is None else change.said
    version = Version(
        event.position, change.slot, status, contends, said, None, tx.now, 0, 0, 0, event.id, event.at, claim
    )
    memories.add(tx, version, standing.profile_rank(claim))
    memories.add_sources(tx, version.position, change.sources or [event.position])
    if status is Status.UNCERTAIN:
        make_findable(tx, version)
    displaced = memories.holders(tx, change.merges)
    for holder in displaced:
        memories.change(tx, holder.position, status=Status.SUPERSEDED.value)
    memories.move(tx, change.merges, change.slot)
    if claim.verdict is not Status.REJECTED:
        _elect(tx, change.slot, displaced + [version] * contends)


def _amend(tx: Tx, event: EventRow, version: Version, change: Repeated | Rejected | Reported) -> None:
    if isinstance(change, Repeated):
        memories.change(
            tx, version.position, said=max(version.said, event.said if change.said is None else change.said)
        )
        memories.add_sources(tx, version.position, change.sources or [event.position])
        _elect(tx, version.slot, [])
    elif isinstance(change, Rejected):
        # It goes on contending, so that what it replaced stays replaced.
        mark = mark_of(tx, version, Reason.REJECTED, event.said) if version.claim.verdict is Status.ACTIVE else None
        memories.retire(tx, version.position, Status.REJECTED.value, mark)
    else:
        outcomes = {
            "successes": version.successes + change.success,
            "failures": version.failures + (not change.success),
        }
        memories.change(tx, version.position, used=event.at, **outcomes)


def _elect(tx: Tx, slot: int, newcomers: Sequence[Version]) -> None:
    winner = memories.latest_contender(tx, slot)
    if winner is None:
        return
    replaced = winner.supersedes
    for loser in {version.position: version for version in [*memories.holders(tx, [slot]), *newcomers]}.values():
        if loser.position == winner.position:
            continue
        reworded = loser.claim.by_rule and not winner.claim.by_rule and loser.said == winner.said
        same = reworded or consolidate.same_fact(loser.claim, winner.claim)
        mark = None if same else mark_of(tx, loser, Reason.SUPERSEDED, winner.said, winner.claim.content)
        # What a rule noticed gives way, unseen, to the same fact from a better source.
        absorbed = same and loser.claim.by_rule
        memories.retire(tx, loser.position, memories.MERGED if absorbed else Status.SUPERSEDED.value, mark)
        if loser.status is Status.ACTIVE:
            replaced = (loser.supersedes or replaced) if absorbed else loser.id
    for doubt in memories.holders(tx, [slot], Status.UNCERTAIN):
        if doubt.said < winner.said or (doubt.said == winner.said and newcomers and not winner.claim.by_rule):
            overruled = winner.claim.vouched and not consolidate.same_fact(doubt.claim, winner.claim)
            mark = mark_of(tx, doubt, Reason.SUPERSEDED, winner.said, winner.claim.content) if overruled else None
            memories.retire(tx, doubt.position, Status.SUPERSEDED.value, mark)
    if winner.status not in (Status.ACTIVE, Status.REJECTED):
        memories.change(tx, winner.position, status=Status.ACTIVE.value, supersedes=replaced, retired=None, mark=None)
        make_findable(tx, winner)


def make_findable(tx: Tx, version: Version) -> None:
    found_by = lookup_terms(tx, searchable_text(version), version.claim.content)
    memories.set_terms(tx, version.position, found_by, version.expires, memories.scope_of(tx, version.claim))
