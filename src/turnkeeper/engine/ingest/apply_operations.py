"""Applies the memory model's verified operations. The checks here do not depend on the user's language."""

from collections.abc import Sequence
from datetime import UTC, datetime, time, timedelta

from msgspec.structs import replace

from turnkeeper.domain.memory import Claim, Hidden, MemoryType, Method, Status, Withdrawn
from turnkeeper.domain.plan import Reason
from turnkeeper.engine.ingest import forget
from turnkeeper.engine.ingest.operations import STATING, Proposal, Target
from turnkeeper.engine.ingest.runtime import IngestRuntime
from turnkeeper.engine.memory import change_log, supersede, write
from turnkeeper.memory import eligibility, evidence
from turnkeeper.memory.extraction_prompt import day_in
from turnkeeper.memory.verification import Verdict
from turnkeeper.privacy import echoes
from turnkeeper.store import conversations, memories, secrets
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Version
from turnkeeper.store.transaction import Tx
from turnkeeper.text.terms import terms

_TYPES = {
    "style": MemoryType.PREFERENCE,
    "preference": MemoryType.PREFERENCE,
    "decision": MemoryType.DECISION,
    "procedure": MemoryType.PROCEDURE,
}
# When the profile cannot hold everything, who the user is and where they live and work come before the rest.
_CORE = "identity", "home", "work"
_MOST_WORDS, _LONGEST_NAME = 24, 64


def apply(
    runtime: IngestRuntime,
    tx: Tx,
    proposals: Sequence[Proposal],
    shown: Sequence[EventRow],
    past_words: tuple[str, ...],
) -> list[Version]:
    """Returns the versions that were stored. `shown` are the messages that the model saw."""
    for proposal in proposals:
        if proposal.operation.op == "retract":
            _retract(tx, proposal)
        elif proposal.operation.op in STATING:
            proposal.stored = _store_claim(runtime, tx, proposal, shown, past_words)
    for proposal in filter(forgets, proposals):
        _forget(tx, proposal)
    return [proposal.stored for proposal in proposals if proposal.stored]


def forgets(proposal: Proposal) -> bool:
    """Whether to act on a request to forget.

    Hiding too much can be undone and a leak cannot, so an unsure verdict counts as yes, except for `forget_all`.
    """
    asked = proposal.operation.op.startswith("forget") and proposal.quote is not None
    verdict = proposal.questions[0].verdict if asked and proposal.questions else Verdict.NO
    return verdict.holds or (verdict is Verdict.UNSURE and proposal.operation.op == "forget")


def _store_claim(
    runtime: IngestRuntime, tx: Tx, proposal: Proposal, shown: Sequence[EventRow], past_words: tuple[str, ...]
) -> Version:
    source, questions, last = proposal.source, proposal.questions, shown[-1]
    claim = _claim(runtime, tx, proposal, source or last)
    if claim.sensitive and source and (codes := echoes.codes_in(claim.content)):
        # The detectors missed it, but a code that the model calls sensitive is a secret. The claim is then refused.
        secrets.add(tx, source.position, map(tx.keyed_hash, codes))
    # Whether or not the model says so, it may have drawn on any message that it saw.
    offered = [*proposal.targets, *proposal.needs]
    offered += [each for each in shown if each.role == "user" or each.position < (source or last).position]
    deciding = [each for each in questions if each.target is None] or questions
    if source is None or all(each.verdict is Verdict.NO for each in deciding):
        reason = Reason.UNSUPPORTED if source else Reason.NO_PROVENANCE
        refused = replace(claim, verdict=Status.REJECTED, reason=reason, quote=None, ends=False)
        refused = replace(refused, rests_on=_drawn_on(tx, claim, source or last, offered))
        return write.admit(tx, refused, source or last)
    if proposal.quote and any(each.verdict.holds for each in deciding):
        targets = [each.target for each in questions if each.target and each.verdict is Verdict.YES]
    else:
        targets = [each.target for each in deciding if each.target and each.verdict in (Verdict.YES, Verdict.UNSURE)]
        reason = Reason.UNVERIFIED if proposal.quote else Reason.UNSUPPORTED
        claim = replace(claim, verdict=Status.UNCERTAIN, reason=reason)
    # An earlier operation may have changed the fact, so replace whichever version is active now.
    replaced = memories.of_facts(tx, [target.fact_id for target in targets if isinstance(target, Version)])
    claim = replace(
        claim,
        ends=claim.ends and bool(replaced),
        corrects=tuple(target.position for target in targets if isinstance(target, EventRow)),
        past_words=past_words if replaced else (),
        rests_on=_drawn_on(tx, claim, source, [*replaced, *offered]),
    )
    version = write.admit(tx, claim, source, replaced)
    if version.status is Status.ACTIVE:
        # The new fact is verified, but the verifier is unsure that it replaces these, so each is shown as disputed.
        unsure = [
            each.target for each in deciding if isinstance(each.target, Version) and each.verdict is Verdict.UNSURE
        ]
        for old in memories.of_facts(tx, [each.fact_id for each in unsure if each.fact_id != version.fact_id]):
            uncertain = replace(claim, verdict=Status.UNCERTAIN, reason=Reason.UNVERIFIED, corrects=())
            write.admit(tx, uncertain, source, [old])
    return version


def _claim(runtime: IngestRuntime, tx: Tx, proposal: Proposal, source: EventRow) -> Claim:
    operation, conversation = proposal.operation, conversations.numbered(tx, source.conversation or 0)
    category, until = runtime.memory.domain.category(operation.category), day_in(operation.until)
    ends = operation.op == "end"
    claim = Claim(
        " ".join(operation.text.split()),
        Method.EXTRACTED,
        _TYPES.get(operation.kind, MemoryType.FACT),
        source_ids=(source.id,),
        quote=proposal.quote or evidence.opening(tx.text_at_the_ends(source)),
        importance=eligibility.IMPORTANT if category in _CORE and not operation.subject else 0.5,
        standing=operation.kind in ("safety", "constraint", "style") and not ends,
        found_by=" ".join(word[:_LONGEST_NAME] for word in operation.words[:_MOST_WORDS]),
        subject=operation.subject.strip()[:_LONGEST_NAME],
        category=category,
        since=day_in(operation.since),
        on=day_in(operation.on),
        sensitive=operation.sensitive,
        safety=operation.kind == "safety",
        ends=ends,
    )
    if until and not ends:
        midnight = datetime.combine(until + timedelta(days=1), time(), UTC) - timedelta(minutes=source.zone)
        claim = replace(claim, until=until, expires_at=midnight)
    return write.in_scope_of(conversation, claim)


def _drawn_on(tx: Tx, claim: Claim, source: EventRow, offered: Sequence[Target]) -> tuple[int, ...]:
    """Positions of the `offered` messages and facts that have a word of the claim which its own message lacks."""
    borrowed = set(terms(f"{claim.content} {claim.subject}")) - set(terms(tx.text_at_the_ends(source)))
    return tuple(
        sorted(
            {
                each.position
                for each in offered
                if not (isinstance(each, Version) and source.id in each.claim.source_ids)
                if not borrowed.isdisjoint(
                    terms(each.claim.content if isinstance(each, Version) else tx.text_at_the_ends(each))
                )
            }
        )
    )


def _retract(tx: Tx, proposal: Proposal) -> None:
    source = proposal.source
    named = [each.target for each in proposal.questions if each.target and each.verdict is Verdict.YES]
    if source is None or proposal.quote is None:
        return
    for version in memories.at_positions(tx, [each.position for each in named if isinstance(each, Version)]):
        if version.status is not Status.ACTIVE or version.said_at > source.said_at:
            continue
        if version.claim.method is Method.APPLICATION:
            uncertain = Claim(
                proposal.quote, Method.EXTRACTED, source_ids=(source.id,), quote=proposal.quote, ends=True
            )
            uncertain = write.in_scope_of(conversations.numbered(tx, source.conversation or 0), uncertain)
            write.store(tx, uncertain, [source], source.said_at, version.fact_id)
        elif source.id in version.claim.source_ids:
            change_log.record(tx, Withdrawn(version.position))
        else:
            tombstone = supersede.tombstone_for(tx, version, Reason.RETRACTED, source.said_at)
            change_log.record(tx, Withdrawn(version.position, source.position, tombstone))
    if messages := tuple(each.position for each in named if isinstance(each, EventRow)):
        change_log.record(tx, Hidden(source.position, Reason.RETRACTED, messages))


def _forget(tx: Tx, proposal: Proposal) -> None:
    assert proposal.source is not None
    if proposal.operation.op == "forget_all":
        forget.hide_everything(tx, proposal.source, by_rule=False)
        return
    mentions = [
        (each.sibling.stored if each.sibling else each.target, each.verdict)
        for each in proposal.questions
        if each.verdict is not Verdict.NO
    ]
    facts = [
        target
        for target, verdict in mentions
        if isinstance(target, Version) and (verdict.holds or not eligibility.is_safety(target.claim))
    ]
    messages = [
        target.position
        for target, _ in mentions
        if isinstance(target, EventRow) and target.said_at <= proposal.source.said_at
    ]
    forget.hide(
        tx, proposal.source, memories.at_positions(tx, [fact.position for fact in facts]), messages, by_rule=False
    )
