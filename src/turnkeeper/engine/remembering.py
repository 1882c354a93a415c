"""Writes to long-term memory. Versions of a fact share a slot, and the one that was said last holds it."""

from collections.abc import Sequence

import msgspec

from turnkeeper.domain.errors import NotFound
from turnkeeper.domain.inputs import from_micros
from turnkeeper.domain.memory import Claim, Mark, Memory, Method, Status
from turnkeeper.domain.messages import text_of
from turnkeeper.domain.plan import Reason
from turnkeeper.domain.records import Kind
from turnkeeper.engine import staleness
from turnkeeper.engine.knowledge import searchable_text
from turnkeeper.engine.place import note
from turnkeeper.engine.runtime import Runtime
from turnkeeper.memory import evidence, marks, standing
from turnkeeper.memory.wording import gist
from turnkeeper.recall.terms import terms
from turnkeeper.store import log, memories
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Purpose, Version
from turnkeeper.store.owners import Tx


def remember(tx: Tx, claim: Claim) -> Memory:
    sources = log.with_ids(tx, claim.source_ids, live=True)
    if missing := [identity for identity in claim.source_ids if identity not in sources]:
        raise NotFound(f"This user has no message {missing[0]!r} on a live branch.")
    return _store(tx, claim, list(sources.values()), said=None)


def propose(runtime: Runtime, tx: Tx, claim: Claim) -> Memory:
    cited = log.with_ids(tx, claim.source_ids, live=True)
    own = [event for event in cited.values() if event.role == "user" and event.realm is not None]
    own.sort(key=lambda event: (event.said, event.position))
    texts = [text_of(tx.decode(event.body)) for event in own]
    status, reason, quote, number = evidence.judge(
        claim.content, claim.quote, texts, claim.confidence, runtime.config.confidence
    )
    source = None if number is None else own[number]
    if source and (retired := _restated(runtime, tx, claim, source)):
        status, reason = (
            Status.SUPERSEDED if retired.reason is Reason.SUPERSEDED else Status.REJECTED,
            retired.reason,
        )
    source_ids = tuple(identity for identity in claim.source_ids if identity in cited)
    claim = msgspec.structs.replace(claim, verdict=status, reason=reason, quote=quote, source_ids=source_ids)
    if reason is Reason.FORGOTTEN:
        # Keeping the refused claim would put the forgotten text back.
        return described(tx, [_version(tx, claim, note(tx, None, Kind.MEMORY, None), None)])[0]
    return _store(tx, claim, [source] if source else [], source.said if source else None)


def forget(tx: Tx, identity: str) -> None:
    """Takes the text of every version out of the log, and leaves marks that keep it out of recall."""
    event = log.with_ids(tx, [identity]).get(identity)
    versions = memories.at_positions(tx, [event.position]) if event else []
    if not versions:
        raise NotFound(f"This user has no memory {identity!r}.")
    # A claim that never passed the gate is no version of the fact whose key it named.
    if versions[0].claim.verdict is Status.ACTIVE:
        versions = memories.in_slot(tx, versions[0].slot)
    said = note(tx, None, Kind.FORGET, {"memory_ids": [version.id for version in versions]}).said
    for version in versions:
        was_said = version.claim.verdict is not Status.REJECTED
        mark = _mark(tx, version, Reason.FORGOTTEN, "", said) if was_said else None
        memories.change(tx, version.position, contends=0)
        memories.retire(tx, version.position, memories.FORGOTTEN, mark)
    log.empty(tx, [version.position for version in versions])


def reconsider(tx: Tx, messages: Sequence[int]) -> None:
    """These messages left every live branch, or came back. A version stands while one of its sources is live."""
    versions = memories.citing(tx, messages)
    sources = memories.sources(tx, [version.position for version in versions])
    returning: list[Version] = []
    for version in versions:
        claim, live = version.claim, [source.said for source in sources[version.position] if source.live]
        if not live:
            memories.change(tx, version.position, contends=0)
            memories.retire(tx, version.position, Status.RETRACTED.value, None)
            continue
        if claim.method is Method.EXTRACTED:
            memories.change(tx, version.position, said=max(live))
        if version.status is Status.RETRACTED:
            contends = claim.verdict is Status.ACTIVE
            status = Status.SUPERSEDED if contends else claim.verdict
            memories.change(tx, version.position, contends=int(contends), status=status.value)
            returning += [version] if contends else []
            if status is Status.UNCERTAIN:
                _make_findable(tx, version)
    for slot in dict.fromkeys(version.slot for version in versions):
        _elect(tx, slot, [version for version in returning if version.slot == slot])


def described(tx: Tx, versions: Sequence[Version]) -> list[Memory]:
    sources = memories.sources(tx, [version.position for version in versions])
    described = []
    for version in versions:
        claim = version.claim
        status = standing.status_at(version.status, claim, tx.now)
        repeats = [source.id for source in sources[version.position] if source.is_message]
        shared = (
            "type",
            "key",
            "content",
            "quote",
            "method",
            "confidence",
            "importance",
            "standing",
            "expires_at",
        )
        memory = Memory(
            id=version.id,
            owner_id=tx.identity.name,
            scope="user",
            source_ids=list(dict.fromkeys([*claim.source_ids, *repeats])),
            status=status,
            reason=standing.exclusion(status, claim),
            supersedes=version.supersedes,
            created_at=from_micros(version.created),
            updated_at=from_micros(version.updated),
            **{field: getattr(claim, field) for field in shared},
        )
        described.append(memory)
    return described


def _store(tx: Tx, claim: Claim, sources: Sequence[EventRow], said: int | None) -> Memory:
    """`said` is when the user said it, or None if someone vouches for it now."""
    slot = _slot(tx, claim)
    may_hold = claim.verdict in (Status.ACTIVE, Status.UNCERTAIN)
    held = memories.holders(tx, [slot], claim.verdict) if may_hold else []
    if version := next((version for version in held if _repeats(claim, version, tx.now)), None):
        event = note(tx, None, Kind.MEMORY, {"repeats": version.id, "source_ids": claim.source_ids})
        memories.change(tx, version.position, said=max(version.said, event.said if said is None else said))
    else:
        event = note(tx, None, Kind.MEMORY, claim)
        version = _version(tx, claim, event, said)
        memories.add(tx, version, standing.profile_rank(claim))
        if version.status is Status.UNCERTAIN:
            _make_findable(tx, version)
    memories.add_sources(tx, version.position, [source.position for source in sources] or [event.position])
    if may_hold:
        _elect(tx, slot, [version] if version.contends else [])
    return described(tx, memories.at_positions(tx, [version.position]))[0]


def _version(tx: Tx, claim: Claim, event: EventRow, said: int | None) -> Version:
    """One that passed the gate is not active until it is elected: a slot never has two holders."""
    contends = claim.verdict is Status.ACTIVE
    status = Status.SUPERSEDED if contends else claim.verdict
    said = event.said if said is None else said
    return Version(event.position, _slot(tx, claim), status, contends, said, None, tx.now, event.id, event.at, claim)


def _elect(tx: Tx, slot: int, newcomers: Sequence[Version]) -> None:
    winner = memories.latest_contender(tx, slot)
    if winner is None:
        return
    holders = memories.holders(tx, [slot])
    losers = {version.position: version for version in [*holders, *newcomers]}
    losers.pop(winner.position, None)
    for loser in losers.values():
        changed = gist(loser.claim.content) != gist(winner.claim.content)
        mark = _mark(tx, loser, Reason.SUPERSEDED, winner.claim.content, winner.said) if changed else None
        memories.retire(tx, loser.position, Status.SUPERSEDED.value, mark)
    for doubt in memories.holders(tx, [slot], Status.UNCERTAIN):
        if doubt.said <= winner.said:
            memories.retire(tx, doubt.position, Status.SUPERSEDED.value, None)
    if winner.status is not Status.ACTIVE:
        replaced = holders[0].id if holders else winner.supersedes
        memories.change(tx, winner.position, status=Status.ACTIVE.value, supersedes=replaced, retired=None, mark=None)
        _make_findable(tx, winner)


def _slot(tx: Tx, claim: Claim) -> int:
    return tx.digest(f"key\0{claim.key}" if claim.key else f"content\0{gist(claim.content)}")


def _make_findable(tx: Tx, version: Version) -> None:
    memories.set_terms(
        tx, version.position, Purpose.CURRENT, map(tx.digest, terms(searchable_text(version))), version.expires
    )


def _repeats(claim: Claim, version: Version, now: int) -> bool:
    """A repeat adds evidence. Vouching for a fact anew with other settings makes a new version."""
    held = version.claim
    if gist(claim.content) != gist(held.content) or standing.status_at(version.status, held, now) is Status.EXPIRED:
        return False
    same = msgspec.structs.replace(claim, content=held.content, source_ids=held.source_ids) == held
    return same or claim.method is Method.EXTRACTED


def _mark(tx: Tx, version: Version, reason: Reason, successor: str, before: int) -> Mark:
    old, new = (staleness.words_of(tx, text) for text in (version.claim.content, successor))
    sources = memories.sources(tx, [version.position])[version.position]
    return marks.mark(reason, old, new, before, [source.position for source in sources])


def _restated(runtime: Runtime, tx: Tx, claim: Claim, source: EventRow) -> Mark | None:
    """The mark of a fact that was corrected or forgotten after `source`, if the claim says it again."""
    statement = staleness.statement(runtime, tx, claim.content, source.said)
    for slot, mark in staleness.marks_against(tx, [statement]):
        # Within its own slot, the election settles it.
        settled = mark.reason is Reason.SUPERSEDED and slot == _slot(tx, claim)
        if not settled and marks.stale_parts(statement, mark):
            return mark
    return None
