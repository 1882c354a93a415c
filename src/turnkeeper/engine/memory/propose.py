"""Judges a claim from the application's own extractor: by the verifier or, with none, by comparing words."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from turnkeeper.domain.errors import InvalidInput, ModelError
from turnkeeper.domain.memory import Claim, Rejected, Scope, Status
from turnkeeper.domain.plan import Reason
from turnkeeper.engine.core.events import day_of
from turnkeeper.engine.core.telemetry import logger
from turnkeeper.engine.memory import change_log, model_batch, read, write
from turnkeeper.engine.memory.runtime import MemoryRuntime
from turnkeeper.memory import compare, dates, evidence, word_check
from turnkeeper.memory.verification import Check, Verdict
from turnkeeper.providers.callables import resolve
from turnkeeper.store import conversations, log, memories
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Version
from turnkeeper.store.owners import Identity
from turnkeeper.store.transaction import Tx
from turnkeeper.text.patterns import says

_MOST_VERIFIED = 8


class Verified(NamedTuple):
    verdicts: Mapping[int, Verdict]
    """Keyed by the position of each cited message."""
    existing: Version | None


def propose(runtime: MemoryRuntime, identity: Identity, claim: Claim, replaces: str | None) -> Version:
    with runtime.db.read(identity) as tx:
        claim = _in_scope_of_its_sources(tx, claim)
    verified = _verify(runtime, identity, claim, replaces)
    with runtime.db.write(identity) as tx:
        version = judged_and_stored(runtime, tx, claim, _existing(tx, claim, replaces), verified)
    return ask_second_opinion(runtime, identity, version)


def judged_and_stored(
    runtime: MemoryRuntime, tx: Tx, claim: Claim, existing: Version | None = None, verified: Verified | None = None
) -> Version:
    claim, source, verdict = judge(runtime, tx, claim, existing, verified)
    if existing and not compare.same_fact(existing.claim, claim):
        # The verifier judged against the version that was active then. If that has changed since, compare words
        # instead.
        by_model = verdict and verified and verified.existing and verified.existing.position == existing.position
        both = verdict is Verdict.BOTH if by_model else compare.coexists(existing.claim, claim)
        if both or not compare.may_replace(existing.claim, claim):
            claim, existing = replace(claim, key=None), None
    return write.admit(tx, claim, source, [existing] if existing else [])


def judge(
    runtime: MemoryRuntime, tx: Tx, claim: Claim, existing: Version | None = None, verified: Verified | None = None
) -> tuple[Claim, EventRow | None, Verdict | None]:
    """The claim with its status, the message that supports it, and the verifier's verdict on that message."""
    cited = log.with_ids(tx, claim.source_ids, live=True)
    claim = replace(claim, source_ids=tuple(identity for identity in claim.source_ids if identity in cited))
    usable, threshold = _usable(list(cited.values())), runtime.confidence[claim.type]
    # A rule may have made this very correction already. The claim is then checked against what that replaced.
    if existing and compare.same_fact(existing.claim, claim):
        existing = next(iter(memories.predecessors(tx, existing.fact_id, 1)), existing)
    sources = [
        word_check.Source(e.role or "", tx.text(e), day_of(e), bool(existing and _follows(tx, e, existing)))
        for e in usable
    ]
    found, verdict = word_check.judge(claim, sources, threshold, existing.claim.content if existing else None), None
    if verified and found.reason is not Reason.TRANSIENT and not found.content:
        given = [(verified.verdicts[e.position], at) for at, e in enumerate(usable) if e.position in verified.verdicts]
        if given:
            verdict, at = max(given, key=lambda pair: (pair[0].holds, pair[0] is Verdict.UNSURE, pair[1]))
            found = _by_the_verifier(claim, verdict, found, at, sources[at].text, threshold)
    claim = replace(claim, verdict=found.status, reason=found.reason, quote=found.quote)
    if found.source is None:
        return claim, None, verdict
    source = usable[found.source]
    claim = replace(
        claim,
        content=found.content or claim.content,
        evidence=source.role or "",
        standing=claim.standing and source.role == "user",
        dates=dates.resolve(found.quote or "", day_of(source)),
    )
    if claim.scope is not Scope.SESSION and says("FOR_NOW", found.quote or ""):
        claim = replace(claim, scope=Scope.SESSION, scope_id=conversations.numbered(tx, source.conversation or 0).id)
    return claim, source, verdict


def ask_second_opinion(runtime: MemoryRuntime, identity: Identity, version: Version) -> Version:
    """Have the application's function decide an uncertain claim. The claim is already stored, so a failure is safe."""
    claim, opinion = version.claim, runtime.second_opinion
    unverified = version.status is Status.UNCERTAIN and claim.reason is Reason.UNVERIFIED
    if not (opinion and unverified and claim.confidence >= runtime.confidence[claim.type]):
        return version
    verdict = resolve(opinion(*runtime.db.redactor.screens.model.data([claim.content, claim.quote])))
    with runtime.db.write(identity, existing=True) as tx:
        current = next(iter(memories.at_positions(tx, [version.position])), version)
        if verdict is None or current is version or current.id != version.id or current.status is not Status.UNCERTAIN:
            return current
        if not verdict:
            change_log.record(tx, Rejected(version.position))
            return memories.at_positions(tx, [version.position])[0]
        cited = [source.position for source in memories.sources(tx, [current.position])[current.position]]
        settled = replace(claim, verdict=Status.ACTIVE, reason=None)
        return write.store(tx, settled, log.at_positions(tx, cited), current.said_at, current.fact_id)


def _in_scope_of_its_sources(tx: Tx, claim: Claim) -> Claim:
    """What was said to an agent or in a project stays there, as it does when the memory model reads it."""
    cited = [event for event in _usable(list(log.with_ids(tx, claim.source_ids).values())) if event.recall_scope]
    if claim.scope is not Scope.USER or not cited:
        return claim
    rows = [conversations.numbered(tx, event.conversation or 0) for event in cited]
    if len({(row.project, row.agent) for row in rows}) > 1:
        raise InvalidInput("A claim's sources must all be of one agent and project.")
    return write.in_scope_of(rows[0], claim)


def _verify(runtime: MemoryRuntime, identity: Identity, claim: Claim, replaces: str | None) -> Verified | None:
    if runtime.verifier is None:
        return None
    with runtime.db.read(identity) as tx:
        existing, cited = (
            _existing(tx, claim, replaces),
            _usable(list(log.with_ids(tx, claim.source_ids, live=True).values())),
        )
        user_messages = [event for event in cited if event.role == "user"][-_MOST_VERIFIED:]
        context = [before for event in user_messages for before in model_batch.context_of(tx, event)]
        shown = model_batch.shown(tx, context, user_messages)
        if write.screened(tx, claim) is None:
            return None
    quotes = {
        name: shown.quote(name, claim.quote) if claim.quote else "" for name in shown.said_by_the_user(user_messages)
    }
    to_check = {name: quote for name, quote in quotes.items() if quote is not None}
    old = (existing.claim.content,) if existing else ()
    checks = [Check("fact", name, quote, claim.content, old) for name, quote in to_check.items()]
    try:
        verdicts = model_batch.verify(runtime, identity, list(shown.lines.values()), checks)
    except ModelError as error:
        logger.warning("The verifier failed, so a proposed claim is judged by its words alone: %s", error)
        return None
    return Verified(
        {shown.events[name].position: verdict for name, verdict in zip(to_check, verdicts, strict=True)}, existing
    )


def _by_the_verifier(
    claim: Claim, verdict: Verdict, by_words: word_check.Verdict, source: int, text: str, threshold: float
) -> word_check.Verdict:
    if verdict is Verdict.NO:
        return word_check.Verdict(Status.REJECTED, Reason.UNSUPPORTED)
    quote = by_words.quote if by_words.source == source else evidence.quoted_in(text, claim.quote or "")
    reason = Reason.UNVERIFIED if not verdict.holds else Reason.LOW_CONFIDENCE if claim.confidence < threshold else None
    return word_check.Verdict(
        Status.UNCERTAIN if reason else Status.ACTIVE, reason, quote or evidence.opening(text), source
    )


def _existing(tx: Tx, claim: Claim, replaces: str | None) -> Version | None:
    """The current version of the fact that the claim names by id or key, or else of one that it contradicts."""
    named = read.find(tx, replaces) if replaces is not None else None
    fact_ids = [named.fact_id] if named else [write.fact_id_of(tx, claim)] if claim.key else []
    if found := next(iter(memories.of_facts(tx, fact_ids)), named):
        return found
    related = write.related(tx, claim.content, [memories.scope_of(tx, claim)])
    return next((v for v in related if not (v.claim.key and claim.key) and compare.contradicts(v.claim, claim)), None)


def _usable(cited: Sequence[EventRow]) -> list[EventRow]:
    """The cited messages that are allowed to feed memory, oldest first."""
    return sorted(
        (event for event in cited if event.recall_scope is not None), key=lambda event: (event.said_at, event.position)
    )


def _follows(tx: Tx, message: EventRow, version: Version) -> bool:
    before = log.preceding_user_messages(tx, [message]).get(message.position)
    return before is not None and before.id in version.claim.source_ids
