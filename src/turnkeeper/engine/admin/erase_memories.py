"""Erases the memories that came from erased messages, without reactivating the versions that they had replaced."""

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
from turnkeeper.store import log, memories
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Version
from turnkeeper.store.transaction import Tx
from turnkeeper.text.terms import terms

_HELD = Status.ACTIVE, Status.SUPERSEDED


@dataclass
class ErasedMessages:
    """The messages that are being erased."""

    positions: set[int] = field(default_factory=set)
    ids: set[str] = field(default_factory=set)
    terms: set[str] = field(default_factory=set)
    parents: dict[int, int] = field(default_factory=dict)
    others: dict[int, list[int]] = field(default_factory=dict)
    """For each version that is being erased, by position, the surviving live messages that also stated it."""
    dependents: dict[int, list[int]] = field(default_factory=dict)
    """For each version that is erased only because it drew on erased text, by position, its own source messages."""

    def add(self, tx: Tx, message: EventRow) -> None:
        self.positions.add(message.position)
        self.ids.add(message.id)
        self.parents[message.position] = message.parent or 0
        if tx.owner.last_memory_position:
            self.terms.update(terms(tx.text(message)))


def derived_from(tx: Tx, gone: ErasedMessages, conversation_id: str | None) -> list[Version]:
    """The versions to erase: those that came from these messages or draw on them, or are scoped to this conversation.

    It also fills in `gone.others` and `gone.dependents`, and removes the erased words from the versions that stay.
    """
    versions = memories.every_version(tx) if tx.owner.last_memory_position else []
    sources = memories.sources(tx, [version.position for version in versions])
    erased_quotes = {version.claim.quote for version in versions if not gone.ids.isdisjoint(version.claim.source_ids)}
    to_erase: list[Version] = []
    # By fact id, the terms of its erased versions that no surviving message states.
    erased_terms: dict[int, set[str]] = {}
    for version in versions:
        claim, others = version.claim, [s for s in sources[version.position] if s.position not in gone.positions]
        in_conversation = claim.scope is Scope.SESSION and claim.scope_id == conversation_id
        if (
            in_conversation
            or not others
            or not gone.ids.isdisjoint(claim.source_ids)
            or (claim.vouched and claim.quote and claim.quote in erased_quotes)
        ):
            to_erase.append(version)
            alive = [s.position for s in others if s.is_message and s.live]
            gone.others[version.position] = (
                alive if version.eligible and version.status in _HELD and not in_conversation else []
            )
            if not alive:
                erased_terms.setdefault(version.fact_id, set()).update(terms(claim.content))
        elif any(at in gone.positions or at in gone.others for at in claim.rests_on):
            to_erase.append(version)
            gone.others[version.position] = []
            gone.dependents[version.position] = [s.position for s in others if version.status is Status.ACTIVE]
    for version in versions:
        if version.position not in gone.others:
            _drop_borrowed_words(tx, version, erased_terms.get(version.fact_id, set()), gone)
    return to_erase


def _drop_borrowed_words(tx: Tx, version: Version, erased_terms: set[str], gone: ErasedMessages) -> None:
    """Remove from a surviving version the words that it took from an erased one.

    A correction borrows from what it corrects: "she is 8" is stored as "my daughter Ada is 8".
    """
    claim = version.claim
    if claim.category and claim.found_by and not claim.by_rule:
        claim = replace(
            claim, found_by=" ".join(word for word in claim.found_by.split() if erased_terms.isdisjoint(terms(word)))
        )
    elif claim.found_by and (
        erased_terms or (claim.verdict is Status.UNCERTAIN and _overlaps(claim.found_by, gone.terms))
    ):
        claim = replace(claim, found_by="")
    if claim.quote and erased_terms.intersection(terms(claim.content)) - set(terms(f"user {claim.quote}")):
        claim = replace(claim, content=trimmed(claim.quote))
    reword(tx, version, claim)


def reword(tx: Tx, version: Version, claim: Claim) -> None:
    """Change a version's claim in the log itself, so that the old words are gone."""
    if claim != version.claim:
        (event,) = log.at_positions(tx, [version.position])
        log.rewrite(tx, event.position, replace(tx.decode(event.body, Stated), claim=claim))
        if version.status in (Status.ACTIVE, Status.UNCERTAIN):
            memory_index.make_findable(tx, replace(version, claim=claim))


def erase(tx: Tx, versions: Sequence[Version], restated: frozenset[int] = frozenset()) -> None:
    """Erase these versions, leaving tombstones that keep repeats of them out of recall.

    A `restated` version gets no new tombstone, since a surviving message still states it.
    """
    if not versions:
        return
    going, before = {version.position for version in versions}, max(tx.now, tx.owner.last_said_at + 1)
    outdated = {
        older.position: memories.tombstone_at(tx, older.position)
        for version in versions
        if version.eligible and not (version.status is Status.SUPERSEDED and version.position in restated)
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


def restate(runtime: IngestRuntime, tx: Tx, erased: Sequence[Version], gone: ErasedMessages) -> None:
    """Store an erased fact again if the user also stated it in a surviving message, citing that message."""
    for version in erased:
        cited = tuple(message.id for message in log.at_positions(tx, gone.others[version.position]))
        claim = replace(version.claim, source_ids=cited, quote=None, found_by="", rests_on=(), corrects=())
        if cited and version.status is Status.SUPERSEDED:
            _restate_as_past(runtime, tx, version, claim)
        elif cited and claim.vouched:
            write.remember(tx, claim, version.fact_id)
        elif cited and propose.judge(runtime.memory, tx, claim)[0].verdict is Status.ACTIVE:
            propose.judged_and_stored(runtime.memory, tx, claim)
        elif cited and runtime.memory.model:
            rederive.read_again(tx, gone.others[version.position])
    rederive.read_again(tx, [at for sources in gone.dependents.values() for at in sources])


def _restate_as_past(runtime: IngestRuntime, tx: Tx, version: Version, claim: Claim) -> None:
    """It keeps its place among the fact's versions, so that it returns if its correction is edited away."""
    judged, source, _ = propose.judge(runtime.memory, tx, claim)
    if source and judged.verdict is Status.ACTIVE:
        # The new version gets a tombstone of its own, which goes if it returns.
        edit.delete_text(tx, {version.position: None})
        write.store(tx, judged, [source], min(source.said_at, version.said_at), version.fact_id)


def without_source(tx: Tx, version: Version) -> Claim:
    """The version's claim, made fit to outlive its message: confirmed by the user, and with hidden facts unquoted."""
    quote = stale_filter.without_hidden_facts(tx, version.claim.quote or "", version.said_at, 0, "assistant")
    claim = replace(version.claim, source_ids=(), quote=quote or None, rests_on=(), corrects=(), by_rule=False)
    return claim if claim.vouched else replace(claim, method=Method.USER_CONFIRMED)


def _overlaps(text: str, known: set[str]) -> bool:
    """Whether at least a quarter of the text's terms are in `known`.

    An uncertain correction's `found_by` holds the statements that it may be about, which may be the erased ones.
    """
    text_terms = set(terms(text))
    return 4 * len(text_terms & known) >= len(text_terms)
