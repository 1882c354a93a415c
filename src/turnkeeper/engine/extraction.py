"""Extraction by model: a job that reads a batch of messages, and proposes what the model finds in them."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from turnkeeper.domain.errors import InvalidInput, ModelError
from turnkeeper.domain.inputs import check_moment, optional_id
from turnkeeper.domain.memory import Claim, ExtractionCost, MemoryType, Method, Rejected, Status
from turnkeeper.domain.messages import text_of
from turnkeeper.domain.plan import Reason
from turnkeeper.engine import consulting, inferring, ledger, remembering
from turnkeeper.engine.consulting import Batch
from turnkeeper.engine.place import scopes_of
from turnkeeper.engine.runtime import Runtime
from turnkeeper.memory import extractor, wording
from turnkeeper.memory.extractor import Extracted
from turnkeeper.providers.callables import resolve
from turnkeeper.providers.model import Model
from turnkeeper.store import conversations, jobs, log, memories
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Version
from turnkeeper.store.owners import Identity, Tx

JOB = "extract"
_KNOWN = 24


def queue(tx: Tx, first: int, *, imports: bool = False) -> None:
    """Have the model read from position `first` on. Imported messages cost money, so only on request."""
    tx.owner.unread = min(tx.owner.unread or first, first)
    tx.owner.imports = tx.owner.position if imports else tx.owner.imports
    jobs.queue(tx, JOB, 0 if imports else consulting.GATHER)


def run(runtime: Runtime, identity: Identity, finish: Callable[[Tx, bool], None]) -> None:
    with runtime.read(identity) as tx:
        start = tx.owner.unread
        batch = _next_batch(tx, start, tx.owner.imports)
        known = _known(tx, batch.messages)
        standing = inferring.entries(tx, batch.messages)
    answer = extractor.Answer([])
    if runtime.config.memory_model and any(message.role == "user" for message in batch.messages):
        asked = extractor.prompt(
            *runtime.guard.screens.model.data([[v.claim.content for v in known], batch.shown, standing])
        )
        answer = extractor.read(consulting.ask(runtime.config.memory_model, asked, extractor.SCHEMA), extractor.Answer)
    with runtime.write(identity, since=tx) as tx:
        # First, since after an erasure the batch's conversation may be gone.
        finish(tx, True)
        proposed = [_propose(runtime, tx, claim, batch, known) for claim in answer.claims]
        for progress in answer.state:
            inferring.apply(tx, progress, batch.source(progress.source))
        # A request to read everything again may have moved the start meanwhile.
        if tx.owner.unread == start:
            following = log.unread(tx, batch.end + 1, tx.owner.imports, 1)
            tx.owner.unread = following[0].position if following else 0
        jobs.finish(tx, JOB, more=bool(tx.owner.unread))
    for version in proposed:
        ask_second_opinion(runtime, identity, version)


def cost(runtime: Runtime, identity: Identity) -> ExtractionCost:
    messages = calls = tokens = 0
    start, count = 1, runtime.config.settings.count
    while True:
        with runtime.read(identity) as tx:
            batch = _next_batch(tx, start, tx.owner.position)
        if not batch.messages:
            return ExtractionCost(messages, calls, tokens)
        start = batch.end + 1
        if any(message.role == "user" for message in batch.messages):
            messages, calls = messages + len(batch.messages), calls + 1
            tokens += sum(count(message["content"]) for message in extractor.prompt([], batch.shown))


def ask_second_opinion(runtime: Runtime, identity: Identity, version: Version) -> Version:
    """Settle a claim that the check could not tell. It is stored as uncertain first, so a failure here is safe."""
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
        sources = log.at_positions(
            tx, [source.position for source in memories.sources(tx, [now.position])[now.position]]
        )
        return remembering.store(tx, replace(claim, verdict=Status.ACTIVE, reason=None), sources, now.said, now.slot)


def opinion_of(model: Model) -> Callable[[str, str | None], bool | None]:
    def opinion(claim: str, quote: str | None) -> bool | None:
        return extractor.read_opinion(
            text_of(model.generate(extractor.opinion_prompt(claim, quote), (), {}, None).message)
        )

    return opinion


def _next_batch(tx: Tx, start: int, imports: int) -> Batch:
    found = log.unread(tx, start, imports, consulting.MOST_MESSAGES) if start else []
    return consulting.batch_of(tx, found, found[-1].position if found else tx.owner.position)


def _known(tx: Tx, messages: Sequence[EventRow]) -> list[Version]:
    """The memories that these messages may repeat or correct."""
    found: dict[int, Version] = {}
    for message in (message for message in messages if message.role == "user"):
        text = tx.text(message.body)[: consulting.MOST_CHARACTERS["user"]]
        scopes = scopes_of(tx, conversations.numbered(tx, message.conversation or 0))
        recent = memories.citing(tx, remembering.nearby(tx, message))
        found |= {
            v.position: v
            for v in (*recent, *remembering.related(tx, text, text, scopes, 6))
            if v.status is Status.ACTIVE
        }
    return list(found.values())[:_KNOWN]


def _propose(runtime: Runtime, tx: Tx, found: Extracted, batch: Batch, known: Sequence[Version]) -> Version:
    source = batch.source(found.source)
    conversation = conversations.numbered(tx, (source or batch.messages[0]).conversation or 0)
    scope, scope_id = remembering.reach_of(conversation, lasting=found.scope != "session")
    try:
        key, expires = (
            optional_id(found.key or None, "key"),
            check_moment(found.expires, "expiry") if found.expires else None,
        )
    except InvalidInput as error:
        raise ModelError(f"The memory model's answer is malformed. {error}") from None
    claim = Claim(
        found.content,
        Method.EXTRACTED,
        found.type,
        scope=scope,
        scope_id=scope_id,
        key=key,
        source_ids=(source.id,) if source else (),
        quote=found.quote.strip() or None,
        confidence=found.confidence,
        importance=found.importance,
        standing=found.type in (MemoryType.FACT, MemoryType.PREFERENCE) and wording.is_standing(found.content),
        expires_at=expires,
    )
    # The fact may have changed since the model saw it. Whatever holds its slot now is the one to compare with.
    named = [known[found.replaces - 1].position] if found.replaces and 0 < found.replaces <= len(known) else []
    holders = memories.holders(tx, [version.slot for version in memories.at_positions(tx, named)])
    return remembering.propose(runtime, tx, claim, next(iter(holders), None), trusted=False)
