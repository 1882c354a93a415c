"""Runs a search of memories and messages that a user or an agent asked for directly, outside any prompt."""

from datetime import date, tzinfo

from turnkeeper.domain.inputs import check_count, check_text, from_micros
from turnkeeper.domain.memory import Status
from turnkeeper.domain.records import Hit
from turnkeeper.engine.core.conversation_ref import ConversationRef, recall_scope_of, scopes_of
from turnkeeper.engine.core.events import day_of, is_undated, speaker_of
from turnkeeper.engine.memory import sharing
from turnkeeper.engine.memory.read import described
from turnkeeper.engine.search import embeddings, indexer
from turnkeeper.engine.search.query import FoundMemory, FoundMessage, Search
from turnkeeper.engine.search.runtime import SearchRuntime
from turnkeeper.memory import eligibility
from turnkeeper.recall.filters import Filters
from turnkeeper.store import branches, jobs, log, memories, search
from turnkeeper.store.conversations import Access
from turnkeeper.store.database import Mode
from turnkeeper.store.memories import Version
from turnkeeper.store.transaction import Tx
from turnkeeper.text.wording import normalise

SHORTLIST = 128
_MOST_SHORTLISTED = 4000


def recall(runtime: SearchRuntime, ref: ConversationRef, query: str, limit: int, filters: Filters) -> list[Hit]:
    """Search all the user's data or, if `ref` names a conversation, only its project, agent and scopes.

    With filters and no words, it lists what passes them, newest first.
    """
    query, limit = check_text(query, "query"), check_count(limit, "limit")
    embedded = runtime.embeddings.query(ref.identity, query) if runtime.embeddings else None
    while True:
        with runtime.db.read(ref.identity) as tx:
            if not indexer.is_behind(tx):
                found = _hits(Search(runtime, tx, query, tx.now, ref.zone, embedded), ref, limit, filters)
                unembedded = embedded and log.embeddable(tx, search.embedded(tx, embedded.space), 1)
                break
        indexer.index_batch(runtime, ref.identity)
    if unembedded:
        with runtime.db.write(ref.identity, Mode.WRITE, existing=True) as tx:
            jobs.queue(tx, embeddings.JOB)
    return found


def for_a_model(runtime: SearchRuntime, ref: ConversationRef, words: str, limit: int, filters: Filters) -> list[Hit]:
    """Without the question that the model is answering, which its prompt already holds."""
    with runtime.db.read(ref.identity) as tx:
        rows = branches.last_question(tx, ref.find(tx)[0].number, branches.END) if ref.id else []
    asked = [identity for _, identity, *_ in rows]
    return [hit for hit in recall(runtime, ref, words, limit + 2, filters) if not asked or hit.source_ids != asked][
        :limit
    ]


def _hits(search: Search, ref: ConversationRef, limit: int, filters: Filters) -> list[Hit]:
    tx, recall_scope, scopes, conversation = search.tx, None, None, None
    if ref.id:
        if not ref.may(conversation := ref.find(tx)[0], Access.READ):
            return []
        recall_scope, scopes = recall_scope_of(tx, conversation), scopes_of(tx, conversation)
    owners = [tx, *sharing.readable(tx, ref.org, conversation).values()]
    candidates = [
        (owner, _memories(search, owner, scopes if owner is tx else None, limit, filters, ref.zone)) for owner in owners
    ]
    listing = not search.query.keys and filters != Filters()
    search.rank(
        [] if listing else [pair for _, pairs in candidates for pair in pairs],
        upto=0 if filters.only_memories else tx.owner.position,
        recall_scope=recall_scope,
        size=min(SHORTLIST + 4 * max(limit - 10, 0), _MOST_SHORTLISTED),
        days=filters.days,
    )
    if listing:
        search.list_newest([version for _, pairs in candidates for version, _ in pairs], 2 * limit)
    else:
        own = {version.id for version, _ in candidates[0][1]}
        search.add_sources([fact.version for fact in search.facts if fact.version.id in own])

    messages: dict[str, FoundMessage] = {}
    step = limit + 2
    for start in range(0, len(search.messages), step):
        messages |= {each.message.id: each for each in search.read(search.messages[start : start + step]) if each.text}
        if len(messages) >= limit:
            break
    found = []
    for owner, pairs in candidates:
        ids = {version.id for version, _ in pairs}
        facts = [fact for fact in search.facts[:limit] if fact.version.id in ids]
        for fact, memory in zip(facts, described(owner, [fact.version for fact in facts]), strict=True):
            signals = fact.ranked.signals() | {name: value for name, value in fact.memory_signals.items() if value}
            # A memory that a rule extracted only repeats its source message, so the two are merged into one hit.
            for duplicate in _repeated(fact, memory.source_ids, messages):
                del messages[duplicate.message.id]
                signals = max(signals, duplicate.ranked.signals(), key=lambda each: sum(each.values()))
            score, day = round(sum(signals.values()), 6), _day_of(fact.version, ref.zone)
            found.append(
                Hit(
                    memory.id,
                    "memory",
                    memory.content,
                    memory.source_ids,
                    score,
                    memory.created_at,
                    signals,
                    day,
                    memory.subject,
                )
            )
    for message, text, ranked, _ in messages.values():
        at, day = from_micros(message.at), None if is_undated(message.said_at) else day_of(message)
        speaker = speaker_of(tx, message) or None
        found.append(
            Hit(message.id, message.role or "", text, [message.id], ranked.score, at, ranked.signals(), day, speaker)
        )
    return sorted(found, key=lambda hit: -(hit.day or date.min).toordinal() if listing else -hit.score)[:limit]


def _memories(
    search: Search, owner: Tx, scopes: list[int] | None, limit: int, filters: Filters, zone: tzinfo
) -> list[tuple[Version, float]]:
    """The active memories that may be hits, each with its similarity to the query."""
    if not owner.owner.last_memory_position:
        return []
    similar = search.similar(owner, owner.owner.position)
    if filters == Filters():
        terms, synonyms = search.terms(owner)
        matching = memories.matching(owner, terms, scopes, min(limit + 20, _MOST_SHORTLISTED), synonyms)
        versions = memories.at_positions(owner, [*matching, *similar])
    else:
        # The best matches may all fail the filters, so those come first.
        versions = [
            version
            for version in memories.everything(owner, [Status.ACTIVE.value])
            if filters.admit(_day_of(version, zone), version.claim)
        ][-_MOST_SHORTLISTED:]
    return [
        (version, similar.get(version.position, 0.0))
        for version in versions
        if eligibility.status_at(version.status, version.claim, owner.now) is Status.ACTIVE
        and (scopes is None or memories.scope_of(owner, version.claim) in scopes)
    ]


def _day_of(version: Version, zone: tzinfo) -> date | None:
    return version.claim.on or (
        None if is_undated(version.said_at) else from_micros(version.said_at).astimezone(zone).date()
    )


def _repeated(fact: FoundMemory, source_ids: list[str], messages: dict[str, FoundMessage]) -> list[FoundMessage]:
    cited = [messages[source] for source in source_ids if source in messages and fact.version.claim.by_rule]
    content = normalise(fact.version.claim.content)
    return [each for each in cited if normalise(each.text) == content]
