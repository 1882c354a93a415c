"""Ties the memory model's operations to real messages and facts, and works out what the verifier must be asked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC

from msgspec.structs import replace

from turnkeeper.domain.memory import Status
from turnkeeper.engine.core.events import speaker_of
from turnkeeper.engine.ingest import guesses
from turnkeeper.engine.ingest.known_facts import Known, fact_text
from turnkeeper.engine.ingest.runtime import IngestRuntime
from turnkeeper.engine.memory import write
from turnkeeper.engine.memory.model_batch import Shown
from turnkeeper.engine.search.query import Search
from turnkeeper.memory import dates, eligibility, evidence
from turnkeeper.memory.extraction_prompt import Operation
from turnkeeper.memory.verification import Check, Verdict
from turnkeeper.store import memories
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Version
from turnkeeper.store.transaction import Tx
from turnkeeper.text.terms import terms

_MOST_MENTIONS, _MOST_SIMILAR, _MOST_KNOWN = 10, 3, 4
_LONGEST_MENTION, _LONGEST_FACT = 500, 1000

STATING = "add", "update", "end"

Target = Version | EventRow


@dataclass
class PendingCheck:
    """One check, and the fact or message that it is about, if it is not about the operation itself."""

    check: Check
    target: Target | None = None
    verdict: Verdict = Verdict.UNSURE
    sibling: Proposal | None = None
    """Instead of a target: another operation of the same answer, whose fact is not stored yet."""


@dataclass
class Proposal:
    operation: Operation
    source: EventRow | None
    """None if the operation cites no message of the user's."""
    quote: str | None
    """None if the source message does not contain the model's quote."""
    targets: list[Target]
    needs: list[Target]
    questions: list[PendingCheck] = field(default_factory=list)
    stored: Version | None = None


def proposals(
    runtime: IngestRuntime, tx: Tx, operations: Sequence[Operation], shown: Shown, known: Known
) -> list[Proposal]:
    """Each usable operation with its checks for the verifier, in the order of their source messages."""
    named: dict[str, Target] = {**shown.events, **known.facts}
    changing = (name for operation in operations if operation.op != "add" for name in operation.targets)
    made, taken = [], {named[name].position for name in changing if name in named}
    for operation in operations:
        source = shown.events.get(operation.message)
        targets, needs = (
            [named[name] for name in dict.fromkeys(names) if name in named]
            for names in (operation.targets, operation.needs)
        )
        source = source if source and source.role == "user" else None
        quote = shown.quote(operation.message, operation.quote)
        if source and not operation.subject.strip():
            operation = replace(operation, subject=speaker_of(tx, source))
        if operation.op == "end" and not operation.text.strip():
            operation = replace(operation, text=quote or "")
        if operation.op in STATING and not 0 < len(operation.text.strip()) <= _LONGEST_FACT:
            continue
        if operation.op == "add":
            same = guesses.reworded_by(known, source, quote, operation.text) if source and quote else ()
            targets, needs = [fact for fact in same if fact.position not in taken], targets + needs
            taken.update(fact.position for fact in targets)
        made.append(Proposal(operation, source, quote, targets, needs))
    made.sort(key=lambda proposal: proposal.source.position if proposal.source else 0)
    rewritten: dict[int, str] = {}
    for each in made:
        if each.source and (each.quote or each.targets):
            if each.operation.op.startswith("forget"):
                each.questions = list(_questions_for_forget(runtime, tx, each, shown, made))
            else:
                each.questions = list(_questions_for_change(tx, each, shown, known, rewritten))
    return made


def _questions_for_change(
    tx: Tx, proposal: Proposal, shown: Shown, known: Known, rewritten: dict[int, str]
) -> Iterator[PendingCheck]:
    """`rewritten` has the new text of each fact that an earlier operation of this answer changes."""
    operation, source, quote = proposal.operation, proposal.source, proposal.quote or ""
    assert source is not None
    lines = {event.position: shown.lines[name].text for name, event in shown.events.items()}
    targets = [t for t in proposal.targets if isinstance(t, Version) or t.position < source.position]
    old_texts = [
        rewritten.get(t.position) or (fact_text(t) if isinstance(t, Version) else lines[t.position]) for t in targets
    ]
    if operation.op == "retract":
        for target, old in zip(targets, old_texts, strict=True):
            yield PendingCheck(Check("retract", operation.message, quote, old=(old,)), target)
        return
    text = dates.with_days(
        eligibility.attributed(operation.subject, operation.text), until=operation.until, on=operation.on
    )
    background = _background(proposal, known, " ".join([*lines.values(), *old_texts]))
    also = tuple(name for name, event in shown.events.items() if event in proposal.needs)
    check = Check("fact", operation.message, quote, text, known=tuple(map(fact_text, background)), also=also)
    proposal.needs += background
    if not targets:
        yield PendingCheck(check)
    for target, old in zip(targets, old_texts, strict=True):
        others = (*check.known, *(other for other in old_texts if other != old))
        yield PendingCheck(replace(check, old=(old,), known=others), target)
    rewritten |= {target.position: operation.text for target in targets if isinstance(target, Version)}
    if not known.complete and not targets:
        # The operation may change a fact that the model was not shown, so search for one with the model's wording.
        seen = {version.position for version in known.facts.values()}
        similar = write.related(tx, " ".join([operation.text, *operation.words]), known.scopes, _MOST_SIMILAR)
        for version in similar:
            if (
                version.position not in seen
                and eligibility.status_at(version.status, version.claim, tx.now) is Status.ACTIVE
            ):
                yield PendingCheck(replace(check, old=(fact_text(version),)), version)


def _background(proposal: Proposal, known: Known, shown_text: str) -> list[Version]:
    """The stored facts that the text draws on: those in `needs`, and those with a name that the messages lack."""
    facts = [each for each in proposal.needs if isinstance(each, Version) and each not in proposal.targets]
    missing = set(terms(" ".join(evidence.missing_from_source(proposal.operation.text, shown_text))))
    if missing:
        facts += [fact for fact in known.facts.values() if not missing.isdisjoint(terms(fact.claim.content))]
    return list({fact.position: fact for fact in facts}.values())[:_MOST_KNOWN]


def _questions_for_forget(
    runtime: IngestRuntime, tx: Tx, proposal: Proposal, shown: Shown, others: Sequence[Proposal]
) -> Iterator[PendingCheck]:
    """What is to be forgotten may have been said in other chats too, which the model cannot see. Search finds those."""
    operation, source = proposal.operation, proposal.source
    assert source is not None
    everything = operation.op == "forget_all"
    yield PendingCheck(
        Check("forget", operation.message, proposal.quote or "", "everything about them" if everything else "")
    )
    if everything:
        return
    facts = [target for target in proposal.targets if isinstance(target, Version)]
    query = " ".join([*operation.words, *(fact.claim.content for fact in facts), proposal.quote or ""])
    mentions: dict[int, tuple[Target, str]] = {
        event.position: (event, shown.lines[name].text)
        for name, event in shown.events.items()
        if event in proposal.targets
    }
    if runtime.search.recall:
        search = Search(runtime.search, tx, query, source.at, UTC)
        search.rank((), upto=tx.owner.position, recall_scope=None, size=9 * _MOST_MENTIONS)
        matching = [pair for pair in search.messages if pair[1].coverage][:_MOST_MENTIONS]
        mentions = {
            each.message.position: (each.message, each.text) for each in search.read(matching) if each.text
        } | mentions
    facts += write.related(tx, query, None, _MOST_MENTIONS // 2) + write.superseded_with(tx, query, _MOST_MENTIONS // 2)
    facts += [version for version in memories.citing(tx, list(mentions)) if version.status is Status.ACTIVE]
    mentions |= {fact.position: (fact, fact_text(fact)) for fact in facts}
    for position, (target, text) in sorted(mentions.items()):
        if position != source.position:
            yield PendingCheck(
                Check("mention", operation.message, text=evidence.abridged(text, _LONGEST_MENTION)), target
            )
    for other in others:
        drawn_on = {each.position for each in (other.source, *other.targets, *other.needs) if each}
        if other.operation.op in STATING and not drawn_on.isdisjoint({source.position, *mentions}):
            yield PendingCheck(Check("mention", operation.message, text=other.operation.text), sibling=other)
