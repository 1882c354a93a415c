"""Judges a claim from the application's own extractor: by the verifier or, with none, by comparing words."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from turnkeeper.domain.errors import ModelError
from turnkeeper.domain.languages import says
from turnkeeper.domain.memory import Claim, Rejected, Scope, Status
from turnkeeper.domain.plan import Reason
from turnkeeper.engine import curation, ledger
from turnkeeper.engine.ingest import model_batch
from turnkeeper.engine.memory import write
from turnkeeper.engine.place import day_of
from turnkeeper.engine.runtime import Runtime
from turnkeeper.engine.signals import log as logger
from turnkeeper.memory import consolidate, dates, evidence, word_check
from turnkeeper.memory.verification import Check, Verdict
from turnkeeper.providers.callables import resolve
from turnkeeper.store import conversations, log, memories
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Version
from turnkeeper.store.owners import Identity, Tx

_MOST_VERIFIED = 8


class Verified(NamedTuple):
    verdicts: Mapping[int, Verdict]
    """By the position of each cited message."""
    rival: Version | None


def propose(runtime: Runtime, identity: Identity, claim: Claim, replaces: str | None) -> Version:
    verified = _verify(runtime, identity, claim, replaces)
    with runtime.write(identity) as tx:
        version = judged_and_stored(runtime, tx, claim, _rival(tx, claim, replaces), verified)
    return ask_second_opinion(runtime, identity, version)


def judged_and_stored(
    runtime: Runtime, tx: Tx, claim: Claim, rival: Version | None = None, verified: Verified | None = None
) -> Version:
    claim, source, verdict = judge(runtime, tx, claim, rival, verified)
    if rival and not consolidate.same_fact(rival.claim, claim):
        # The verdict is on the fact as it stood. If that has changed since, only words can judge.
        by_model = verdict and verified and verified.rival and verified.rival.position == rival.position
        both = verdict is Verdict.BOTH if by_model else consolidate.coexists(rival.claim, claim)
        if both or not consolidate.may_replace(rival.claim, claim):
            claim, rival = replace(claim, key=None), None
    return write.admit(runtime, tx, claim, source, [rival] if rival else [])


def judge(
    runtime: Runtime, tx: Tx, claim: Claim, rival: Version | None = None, verified: Verified | None = None
) -> tuple[Claim, EventRow | None, Verdict | None]:
    """The claim with its status, the message that supports it, and what the verifier said of that one."""
    cited = log.with_ids(tx, claim.source_ids, live=True)
    claim = replace(claim, source_ids=tuple(identity for identity in claim.source_ids if identity in cited))
    usable, threshold = _usable(list(cited.values())), runtime.config.confidence[claim.type]
    # A rule may have made this very correction already. The claim is then checked against what that replaced.
    if rival and consolidate.same_fact(rival.claim, claim):
        rival = next(iter(memories.predecessors(tx, rival.slot, 1)), rival)
    sources = [
        word_check.Source(e.role or "", tx.text(e.body), day_of(e), bool(rival and _follows(tx, e, rival)))
        for e in usable
    ]
    found, verdict = word_check.judge(claim, sources, threshold, rival.claim.content if rival else None), None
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


def ask_second_opinion(runtime: Runtime, identity: Identity, version: Version) -> Version:
    """Have the application's function settle a doubt. It is stored as uncertain first, so a failure here is safe."""
    claim, opinion = version.claim, runtime.config.second_opinion
    doubtful = version.status is Status.UNCERTAIN and claim.reason is Reason.UNVERIFIED
    if not (opinion and doubtful and claim.confidence >= runtime.config.confidence[claim.type]):
        return version
    verdict = resolve(opinion(*runtime.guard.screens.model.data([claim.content, claim.quote])))
    with runtime.write(identity, existing=True) as tx:
        now = next(iter(memories.at_positions(tx, [version.position])), version)
        if verdict is None or now is version or now.id != version.id or now.status is not Status.UNCERTAIN:
            return now
        if not verdict:
            ledger.record(tx, Rejected(version.position))
            return memories.at_positions(tx, [version.position])[0]
        cited = [source.position for source in memories.sources(tx, [now.position])[now.position]]
        settled = replace(claim, verdict=Status.ACTIVE, reason=None)
        return write.store(tx, settled, log.at_positions(tx, cited), now.said, now.slot)


def _verify(runtime: Runtime, identity: Identity, claim: Claim, replaces: str | None) -> Verified | None:
    if runtime.config.verifier is None:
        return None
    with runtime.read(identity) as tx:
        rival, cited = (
            _rival(tx, claim, replaces),
            _usable(list(log.with_ids(tx, claim.source_ids, live=True).values())),
        )
        said = [event for event in cited if event.role == "user"][-_MOST_VERIFIED:]
        context = [before for event in said for before in model_batch.context_of(tx, event)]
        shown = model_batch.shown(runtime, tx, context, said)
        if write.screened(tx, claim) is None:
            return None
    quotes = {each: shown.quote(each, claim.quote) if claim.quote else "" for each in shown.said_by_the_user(said)}
    asked = {each: quote for each, quote in quotes.items() if quote is not None}
    old = (rival.claim.content,) if rival else ()
    checks = [Check("fact", each, quote, claim.content, old) for each, quote in asked.items()]
    try:
        verdicts = model_batch.verify(runtime, list(shown.lines.values()), checks)
    except ModelError as error:
        logger.warning("The verifier failed, so a proposed claim is judged by its words alone: %s", error)
        return None
    return Verified(
        {shown.events[each].position: verdict for each, verdict in zip(asked, verdicts, strict=True)}, rival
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


def _rival(tx: Tx, claim: Claim, replaces: str | None) -> Version | None:
    """The fact that the claim names, by id or by key, as it now stands, or else one that it contradicts."""
    named = curation.find(tx, replaces) if replaces is not None else None
    slots = [named.slot] if named else [write.slot_of(tx, claim)] if claim.key else []
    if found := next(iter(memories.holders(tx, slots)), named):
        return found
    related = write.related(tx, claim.content, [memories.scope_of(tx, claim)])
    return next(
        (v for v in related if not (v.claim.key and claim.key) and consolidate.contradicts(v.claim, claim)), None
    )


def _usable(cited: Sequence[EventRow]) -> list[EventRow]:
    return sorted((event for event in cited if event.realm is not None), key=lambda event: (event.said, event.position))


def _follows(tx: Tx, message: EventRow, version: Version) -> bool:
    before = log.before(tx, [message]).get(message.position)
    return before is not None and before.id in version.claim.source_ids
