"""Takes in a claim: gates it unless someone vouches for it, and finds the fact that it is a version of."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from turnkeeper.domain.errors import NotFound, SensitiveData
from turnkeeper.domain.languages import says
from turnkeeper.domain.memory import Claim, Mark, MemoryType, Method, Repeated, Scope, Stated, Status
from turnkeeper.domain.plan import Reason
from turnkeeper.domain.records import Kind
from turnkeeper.engine import ledger, staleness
from turnkeeper.engine.place import day_of, note
from turnkeeper.engine.runtime import Runtime
from turnkeeper.memory import dates, evidence, marks, revision, standing, statements
from turnkeeper.memory.wording import gist
from turnkeeper.store import branches, conversations, log, memories
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Version
from turnkeeper.store.owners import Tx

_RELATED = 16
# A wish that was made in this many conversations is taken to be a preference.
_PROMOTED_AT = 3
# How many messages back "it" may point.
_NEARBY = 4


class Judged(NamedTuple):
    claim: Claim
    source: EventRow | None


def remember(tx: Tx, claim: Claim, slot: int | None = None) -> Version:
    sources = log.with_ids(tx, claim.source_ids, live=True)
    if missing := [identity for identity in claim.source_ids if identity not in sources]:
        raise NotFound(f"This user has no message {missing[0]!r} on a live branch.")
    if (screened := _screened(tx, claim)) is None:
        raise SensitiveData("The memory holds a credential, a card number or the like, which is never remembered.")
    return store(tx, screened, list(sources.values()), None, slot)


def propose(
    runtime: Runtime, tx: Tx, claim: Claim, replaces: Version | None = None, *, trusted: bool = True
) -> Version:
    """`replaces` is the fact that the proposer says it corrects. Unless `trusted`, that needs grounds."""
    if (screened := _screened(tx, claim)) is None:
        return _unrecorded(tx, replace(claim, verdict=Status.REJECTED, reason=Reason.SENSITIVE))
    claim = screened
    rival = replaces or next(
        iter(memories.holders(tx, [_slot(tx, claim)] if claim.key else []) or _akin(tx, claim)), None
    )
    same = bool(rival and statements.repeats(rival.claim.content, claim.content))
    # A rule may have made this very correction already. The claim is then checked against what that replaced.
    earlier = memories.predecessors(tx, rival.slot, 1) if rival and same else []
    claim, source = judge(runtime, tx, claim, earlier[0] if earlier else rival)
    if claim.reason is Reason.FORGOTTEN:
        return _unrecorded(tx, claim)
    slot = None
    if rival and source and not same:
        old, quote, adjacent = rival.claim.content, claim.quote or "", is_adjacent(tx, rival, source)
        if trusted:
            holds = not revision.coexists(old, claim.content, quote, adjacent=adjacent)
        else:
            holds = revision.corrects(old, claim.content, quote, adjacent=adjacent)
        if holds and _same_reach(claim, rival.claim):
            claim, slot = inheriting(claim, rival.claim), rival.slot
        else:
            claim = replace(claim, key=None)
    version = store(tx, claim, [source] if source else [], source.said if source else None, slot)
    _promote(tx, version)
    return version


def judge(runtime: Runtime, tx: Tx, claim: Claim, rival: Version | None) -> Judged:
    """The claim with its verdict, and the message that supports it."""
    cited = log.with_ids(tx, claim.source_ids, live=True)
    claim = replace(claim, source_ids=tuple(identity for identity in claim.source_ids if identity in cited))
    usable = sorted((event for event in cited.values() if event.realm is not None), key=lambda e: (e.said, e.position))
    sources = [
        evidence.Source(
            event.role or "",
            tx.text(event.body),
            day_of(event),
            bool(rival and event.role == "user" and is_adjacent(tx, rival, event)),
        )
        for event in usable
    ]
    verdict = evidence.judge(
        claim, sources, runtime.config.confidence[claim.type], rival.claim.content if rival else None
    )
    claim = replace(claim, verdict=verdict.status, reason=verdict.reason, quote=verdict.quote)
    if verdict.source is None:
        return Judged(claim, None)
    source = usable[verdict.source]
    claim = replace(
        claim,
        content=verdict.content or claim.content,
        evidence=source.role or "",
        method=Method.IMPORTED if source.imported else Method.EXTRACTED,
        standing=claim.standing and source.role == "user",
        dates=dates.resolve(verdict.quote or "", day_of(source)),
    )
    if claim.scope is not Scope.SESSION and says("FOR_NOW", verdict.quote or ""):
        claim = replace(claim, scope=Scope.SESSION, scope_id=conversations.numbered(tx, source.conversation or 0).id)
    if retired := _restated(runtime, tx, claim, source):
        status = Status.SUPERSEDED if retired.reason is Reason.SUPERSEDED else Status.REJECTED
        claim = replace(claim, verdict=status, reason=retired.reason)
    return Judged(claim, source)


def store(tx: Tx, claim: Claim, sources: Sequence[EventRow], said: int | None, slot: int | None = None) -> Version:
    """`said` is when the user said it, or None if someone vouches for it now. `slot` is that of what it replaces."""
    positions, merges = tuple(source.position for source in sources), []
    if claim.verdict in (Status.ACTIVE, Status.UNCERTAIN):
        own = memories.holders(tx, [slot or _slot(tx, claim)], claim.verdict)
        akin = own + _akin(tx, claim) if claim.verdict is Status.ACTIVE else own
        twins = [version for version in akin if statements.repeats(version.claim.content, claim.content)]
        if twin := next((version for version in twins if _adds_nothing(claim, version, tx.now)), None):
            ledger.record(tx, Repeated(twin.position, positions, said))
            return memories.at_positions(tx, [twin.position])[0]
        if slot is None and not claim.key and (first := next(iter(twins or akin), None)):
            claim, slot = inheriting(claim, first.claim), first.slot
        slot = slot or _slot(tx, claim)
        for holder in memories.holders(tx, [slot]) if claim.verdict is Status.ACTIVE else ():
            if not statements.repeats(holder.claim.content, claim.content):
                akin += copies(tx, holder, claim.content)
        merges = [version.slot for version in akin if version.slot != slot and not version.claim.key]
        if said is not None and twins:
            # It takes a twin's place, so it takes its evidence too, and its place in the profile.
            claim = replace(claim, importance=max(claim.importance, twins[0].claim.importance))
            inherited = memories.sources(tx, [twins[0].position])[twins[0].position]
            said, positions = max(said, twins[0].said), tuple({*positions, *(s.position for s in inherited)})
    event = ledger.record(tx, Stated(claim, slot or _slot(tx, claim), positions, said, tuple(dict.fromkeys(merges))))
    return memories.at_positions(tx, [event.position])[0]


def related(tx: Tx, text: str, statement: str, scopes: Sequence[int] | None, limit: int = _RELATED) -> list[Version]:
    """The active versions that share most words with `text`, or the topic of `statement`."""
    if not tx.owner.remembered:
        return []
    found = memories.at_positions(tx, memories.matching(tx, ledger.lookup_terms(tx, text, statement), scopes, limit))
    return [version for version in reversed(found) if version.status is Status.ACTIVE]


def copies(tx: Tx, version: Version, successor: str = "") -> list[Version]:
    """Extracted memories in other slots that say what `version` does in other words. They must go when it goes."""
    mark, content = ledger.mark_of(tx, version, Reason.SUPERSEDED, 1, successor), version.claim.content
    others = related(tx, content, content, None)
    extracted = (
        v for v in others if v.slot != version.slot and not v.claim.vouched and v.claim.type is not MemoryType.EPISODE
    )
    return [other for other in extracted if staleness.restates(tx, other.claim.content, mark)]


def inheriting(claim: Claim, old: Claim) -> Claim:
    """A correction keeps its fact's name, and a scope that was chosen for it. An agent's never widens."""
    claim = replace(claim, key=old.key or claim.key, standing=claim.standing or (old.standing and claim.by_rule))
    chosen = (old.vouched or old.scope is Scope.SESSION) and old.scope is not Scope.USER
    return replace(claim, scope=old.scope, scope_id=old.scope_id) if chosen and claim.scope is Scope.USER else claim


def reach_of(conversation: ConversationRow, *, lasting: bool) -> tuple[Scope, str | None]:
    """The scope of what is extracted from a conversation. What an agent is told stays with that agent."""
    if not lasting:
        return Scope.SESSION, conversation.id
    return (Scope.AGENT, conversation.agent) if conversation.agent else (Scope.USER, None)


def nearby(tx: Tx, message: EventRow) -> list[int]:
    """Positions of the few messages before `message`, newest first."""
    return [row[0] for row in branches.newest(tx, message.conversation or 0, 0, message.position - 1, _NEARBY)]


def is_adjacent(tx: Tx, version: Version, message: EventRow) -> bool:
    sources = memories.sources(tx, [version.position])[version.position]
    return not {source.position for source in sources}.isdisjoint(nearby(tx, message))


def _screened(tx: Tx, claim: Claim) -> Claim | None:
    """The claim with its sensitive values masked, or None if one of them may not be remembered at all."""
    guard, content = tx.guard, claim.content
    # "hunter2" is a password if that is its key.
    masked = guard.memorable(tx, content, mask=True)
    keyed = f"{claim.key.replace('_', ' ')}: {masked}" if claim.key else ""
    if guard.memorable(tx, content) != masked or guard.memorable(tx, keyed) != keyed:
        return None
    quote = claim.quote and guard.memorable(tx, guard.loggable(claim.quote), mask=True)
    return replace(claim, content=guard.loggable(masked), quote=quote)


def _unrecorded(tx: Tx, claim: Claim) -> Version:
    """Keeping a claim that was refused for its text would store that text."""
    event = note(tx, None, Kind.MEMORY, None)
    return Version(event.position, 0, Status.REJECTED, False, 0, None, tx.now, 0, 0, 0, event.id, event.at, claim)


def _slot(tx: Tx, claim: Claim) -> int:
    """Episodes are never versions of one another, so the same words on another day are another one."""
    day = f"{tx.now // standing.DAY} {sorted(claim.dates.values())}" if claim.type is MemoryType.EPISODE else ""
    name = f"key\0{claim.key}" if claim.key and not day else f"content\0{gist(claim.content)}\0{day}"
    return tx.digest(f"{memories.scope_of(tx, claim)}\0{name}")


def _akin(tx: Tx, claim: Claim) -> list[Version]:
    """Versions in other slots that say the same or the opposite. What people vouched for, only keys connect."""
    if claim.type is MemoryType.EPISODE:
        return []
    akin = []
    for version in related(tx, claim.content, claim.content, None):
        held = version.claim
        if (held.key and claim.key) or (held.vouched and claim.vouched) or held.type is MemoryType.EPISODE:
            continue
        together = (held.scope, held.scope_id) == (claim.scope, claim.scope_id)
        # A user has one home, whether they told an agent or everyone.
        across = {held.scope, claim.scope} == {Scope.USER, Scope.AGENT} and not (held.vouched or claim.vouched)
        if (together and statements.repeats(held.content, claim.content)) or (
            (together or across) and statements.contradicts(held.content, claim.content)
        ):
            akin.append(version)
    return akin


def _adds_nothing(claim: Claim, twin: Version, now: int) -> bool:
    """Whether the claim is only more evidence for `twin`, rather than a better or differently set version."""
    held = twin.claim
    if standing.status_at(twin.status, held, now) is Status.EXPIRED or claim.dates != held.dates:
        return False
    if claim.vouched:
        return replace(claim, content=held.content, source_ids=held.source_ids) == held
    return claim.by_rule or (not held.by_rule and claim.key in (None, held.key))


def _same_reach(claim: Claim, old: Claim) -> bool:
    """A wish for one conversation does not replace a lasting preference, and nothing replaces an episode."""
    return (claim.scope is Scope.SESSION) <= (old.scope is Scope.SESSION) and MemoryType.EPISODE not in (
        claim.type,
        old.type,
    )


def _promote(tx: Tx, wish: Version) -> None:
    claim = wish.claim
    if claim.scope is not Scope.SESSION or claim.type is not MemoryType.PREFERENCE or wish.status is not Status.ACTIVE:
        return
    same = [
        v
        for v in related(tx, claim.content, claim.content, None, 64)
        if statements.repeats(v.claim.content, claim.content)
    ]
    if len({v.claim.scope_id for v in same}) >= _PROMOTED_AT and all(v.claim.scope is Scope.SESSION for v in same):
        cited = list(log.with_ids(tx, [source for v in same for source in v.claim.source_ids], live=True).values())
        reaches = {reach_of(conversations.numbered(tx, event.conversation or 0), lasting=True) for event in cited}
        scope, scope_id = reaches.pop() if len(reaches) == 1 else (Scope.USER, None)
        lasting = replace(claim, scope=scope, scope_id=scope_id, standing=True, source_ids=tuple(e.id for e in cited))
        store(tx, lasting, cited, wish.said)


def _restated(runtime: Runtime, tx: Tx, claim: Claim, source: EventRow) -> Mark | None:
    """The mark of a fact that was corrected or forgotten after `source`, if the claim says it again."""
    # A doubtful claim is shown by its quote, so that is what must not be stale.
    shown = claim.quote if claim.verdict is Status.UNCERTAIN and claim.quote else claim.content
    statement = staleness.statement(runtime, tx, shown, source.said)
    for slot, mark in staleness.marks_of(tx).against(statement):
        # Within its own slot, the election settles it.
        settled = mark.reason is Reason.SUPERSEDED and slot == _slot(tx, claim)
        if not settled and marks.stale_parts(statement, mark):
            return mark
    return None
