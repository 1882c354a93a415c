"""What erasure does to memories: those that rest on erased messages go, and nothing older comes back for it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from turnkeeper.domain.memory import Claim, Method, Outdated, Scope, Stated, Status
from turnkeeper.domain.plan import Reason
from turnkeeper.engine import stale_filter
from turnkeeper.engine.ingest.runtime import IngestRuntime
from turnkeeper.engine.memory import change_log, edit, propose, rederive, supersede, write
from turnkeeper.engine.search import memory_index
from turnkeeper.memory.rules.statements import trimmed
from turnkeeper.session.transcripts import signature
from turnkeeper.store import log, memories
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Version
from turnkeeper.store.transaction import Tx
from turnkeeper.text.terms import terms


@dataclass
class ErasedMessages:
    """The messages that are being erased."""

    positions: set[int] = field(default_factory=set)
    ids: set[str] = field(default_factory=set)
    terms: set[str] = field(default_factory=set)
    parents: dict[int, int] = field(default_factory=dict)
    signatures: set[int] = field(default_factory=set)
    others: dict[int, list[int]] = field(default_factory=dict)
    """By the position of a doomed version, the live messages that also said it."""
    dependents: dict[int, list[int]] = field(default_factory=dict)
    """By the position of a version that only drew on what is going, its own messages."""

    def add(self, tx: Tx, message: EventRow) -> None:
        self.positions.add(message.position)
        self.ids.add(message.id)
        self.parents[message.position] = message.parent or 0
        self.signatures.add(tx.keyed_hash(signature(tx.decode(message.body))))
        if tx.owner.last_memory_position:
            self.terms.update(terms(tx.text(message.body)))


def resting_on(tx: Tx, gone: ErasedMessages, conversation_id: str | None) -> list[Version]:
    """The versions that have their words from these messages, or belong to a conversation that is going."""
    versions = memories.every_version(tx) if tx.owner.last_memory_position else []
    sources = memories.sources(tx, [version.position for version in versions])
    spoken = {version.claim.quote for version in versions if not gone.ids.isdisjoint(version.claim.source_ids)}
    doomed: list[Version] = []
    # By slot, the words of its versions that are going for good.
    lent: dict[int, set[str]] = {}
    for version in versions:
        claim, others = version.claim, [s for s in sources[version.position] if s.position not in gone.positions]
        its_own = claim.scope is Scope.SESSION and claim.scope_id == conversation_id
        if (
            its_own
            or not others
            or not gone.ids.isdisjoint(claim.source_ids)
            or (claim.vouched and claim.quote and claim.quote in spoken)
        ):
            doomed.append(version)
            alive = [s.position for s in others if s.is_message and s.live]
            gone.others[version.position] = alive if version.status is Status.ACTIVE and not its_own else []
            if not alive:
                lent.setdefault(version.fact_id, set()).update(terms(claim.content))
        elif any(at in gone.positions or at in gone.others for at in claim.rests_on):
            doomed.append(version)
            gone.others[version.position] = []
            gone.dependents[version.position] = [s.position for s in others if version.status is Status.ACTIVE]
    for version in versions:
        if version.position not in gone.others:
            _drop_borrowed_words(tx, version, lent.get(version.fact_id, set()), gone)
    return doomed


def _drop_borrowed_words(tx: Tx, version: Version, lent: set[str], gone: ErasedMessages) -> None:
    """A correction takes words from what it corrects: "she is 8" becomes "my daughter Ada is 8"."""
    claim = version.claim
    if claim.category and claim.found_by and not claim.by_rule:
        claim = replace(
            claim, found_by=" ".join(word for word in claim.found_by.split() if lent.isdisjoint(terms(word)))
        )
    elif claim.found_by and (lent or (claim.verdict is Status.UNCERTAIN and _mostly_in(claim.found_by, gone.terms))):
        claim = replace(claim, found_by="")
    if claim.quote and lent.intersection(terms(claim.content)) - set(terms(f"user {claim.quote}")):
        claim = replace(claim, content=trimmed(claim.quote))
    if claim != version.claim:
        (event,) = log.at_positions(tx, [version.position])
        log.rewrite(tx, event.position, replace(tx.decode(event.body, Stated), claim=claim))
        if version.status in (Status.ACTIVE, Status.UNCERTAIN):
            memory_index.make_findable(tx, replace(version, claim=claim))


def erase(tx: Tx, versions: Sequence[Version], restated: frozenset[int] = frozenset()) -> None:
    """Their marks keep echoes out of recall, except of those that are `restated` in a message that stays."""
    if not versions:
        return
    going, before = {version.position for version in versions}, max(tx.now, tx.owner.last_said_at + 1)
    outdated = {
        older.position: memories.tombstone_at(tx, older.position)
        for version in versions
        if version.eligible
        for older in memories.versions_of(tx, version.fact_id)
        if older.status is Status.SUPERSEDED and older.said_at <= version.said_at and older.position not in going
    }
    tombstones = {
        version.position: supersede.tombstone_for(tx, version, Reason.FORGOTTEN, before)
        if version.status is Status.ACTIVE and version.position not in restated
        else memories.tombstone_at(tx, version.position)
        for version in versions
    }
    if outdated:
        change_log.record(tx, Outdated(outdated))
    edit.delete_text(tx, tombstones)


def restate(runtime: IngestRuntime, tx: Tx, doomed: Sequence[Version], gone: ErasedMessages) -> None:
    """A fact that the user also stated in a message which stays is made again, from that message."""
    for version in doomed:
        cited = tuple(message.id for message in log.at_positions(tx, gone.others[version.position]))
        claim = replace(version.claim, source_ids=cited, quote=None, found_by="", rests_on=(), corrects=())
        if cited and claim.vouched:
            write.remember(tx, claim, version.fact_id)
        elif cited and propose.judge(runtime.memory, tx, claim)[0].verdict is Status.ACTIVE:
            propose.judged_and_stored(runtime.memory, tx, claim)
        elif cited and runtime.memory.model:
            rederive.read_again(tx, gone.others[version.position])
    rederive.read_again(tx, [at for sources in gone.dependents.values() for at in sources])


def without_source(tx: Tx, version: Version) -> Claim:
    """Its claim as it can stand once its message is erased: as the user's own word, with what is left of its quote."""
    quote = stale_filter.without_hidden_facts(tx, version.claim.quote or "", version.said_at, 0, "assistant")
    claim = replace(version.claim, source_ids=(), quote=quote or None, rests_on=(), corrects=(), by_rule=False)
    return claim if claim.vouched else replace(claim, method=Method.USER_CONFIRMED)


def _mostly_in(text: str, known: set[str]) -> bool:
    """A correction keeps the statements that it may be about, to be found by."""
    its = set(terms(text))
    return 4 * len(its & known) >= len(its)
