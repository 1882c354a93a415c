"""Runs a search of memories and messages that a user or an agent asked for directly, outside any prompt."""

from turnkeeper.domain.inputs import check_count, check_text, from_micros
from turnkeeper.domain.memory import Status
from turnkeeper.domain.records import Hit
from turnkeeper.engine.core.conversation_ref import ConversationRef, recall_scope_of, scopes_of
from turnkeeper.engine.memory import sharing
from turnkeeper.engine.memory.read import described
from turnkeeper.engine.search import embeddings, indexer
from turnkeeper.engine.search.query import FoundMemory, FoundMessage, Search
from turnkeeper.engine.search.runtime import SearchRuntime
from turnkeeper.memory import eligibility
from turnkeeper.store import jobs, log, memories, search
from turnkeeper.store.conversations import Access
from turnkeeper.store.database import Mode
from turnkeeper.store.memories import Version
from turnkeeper.store.transaction import Tx
from turnkeeper.text.wording import normalise

SHORTLIST = 128
_MOST_SHORTLISTED = 4000


def recall(runtime: SearchRuntime, ref: ConversationRef, query: str, limit: int) -> list[Hit]:
    """Search all the user's data or, if `ref` names a conversation, only its project, agent and scopes."""
    query, limit = check_text(query, "query"), check_count(limit, "limit")
    embedded = runtime.embeddings.query(ref.identity, query) if runtime.embeddings else None
    while True:
        with runtime.db.read(ref.identity) as tx:
            if not indexer.is_behind(tx):
                found = _hits(Search(runtime, tx, query, tx.now, ref.zone, embedded), tx, ref, limit)
                unembedded = embedded and log.embeddable(tx, search.embedded(tx, embedded.space), 1)
                break
        indexer.index_batch(runtime, ref.identity)
    if unembedded:
        with runtime.db.write(ref.identity, Mode.WRITE, existing=True) as tx:
            jobs.queue(tx, embeddings.JOB)
    return found


def _hits(search: Search, tx: Tx, ref: ConversationRef, limit: int) -> list[Hit]:
    recall_scope = scopes = conversation = None
    if ref.id:
        if not ref.may(conversation := ref.find(tx)[0], Access.READ):
            return []
        recall_scope, scopes = recall_scope_of(tx, conversation), scopes_of(tx, conversation)
    owners = [tx, *sharing.readable(tx, ref.org, conversation).values()]
    versions = {
        pair[0].id: (owner, pair)
        for owner in owners
        for pair in _memories(search, owner, scopes if owner is tx else None, limit)
    }
    size = min(SHORTLIST + 4 * max(limit - 10, 0), _MOST_SHORTLISTED)
    search.rank([pair for _, pair in versions.values()], upto=tx.owner.position, recall_scope=recall_scope, size=size)

    messages: dict[str, FoundMessage] = {}
    step = limit + 2
    for start in range(0, len(search.messages), step):
        messages |= {each.message.id: each for each in search.read(search.messages[start : start + step]) if each.text}
        if len(messages) >= limit:
            break
    found = []
    for owner in owners:
        facts = [fact for fact in search.facts[:limit] if versions[fact.version.id][0] is owner]
        for fact, memory in zip(facts, described(owner, [fact.version for fact in facts]), strict=True):
            signals = fact.ranked.signals() | {name: value for name, value in fact.memory_signals.items() if value}
            # A memory that a rule extracted only repeats its source message, so the two are merged into one hit.
            for duplicate in _repeated(fact, memory.source_ids, messages):
                del messages[duplicate.message.id]
                signals = max(signals, duplicate.ranked.signals(), key=lambda each: sum(each.values()))
            score = round(sum(signals.values()), 6)
            found.append(Hit(memory.id, "memory", memory.content, memory.source_ids, score, memory.created_at, signals))
    for message, text, ranked, _ in messages.values():
        at = from_micros(message.at)
        found.append(Hit(message.id, message.role or "", text, [message.id], ranked.score, at, ranked.signals()))
    return sorted(found, key=lambda hit: -hit.score)[:limit]


def _memories(search: Search, owner: Tx, scopes: list[int] | None, limit: int) -> list[tuple[Version, float]]:
    if not owner.owner.last_memory_position:
        return []
    terms, synonyms = search.terms(owner)
    similar = search.similar(owner, owner.owner.position)
    matching = memories.matching(owner, terms, scopes, min(limit + 20, _MOST_SHORTLISTED), synonyms)
    return [
        (version, similar.get(version.position, 0.0))
        for version in memories.at_positions(owner, [*matching, *similar])
        if eligibility.status_at(version.status, version.claim, owner.now) is Status.ACTIVE
        and (scopes is None or memories.scope_of(owner, version.claim) in scopes)
    ]


def _repeated(fact: FoundMemory, source_ids: list[str], messages: dict[str, FoundMessage]) -> list[FoundMessage]:
    cited = [messages[source] for source in source_ids if source in messages and fact.version.claim.by_rule]
    content = normalise(fact.version.claim.content)
    return [each for each in cited if normalise(each.text) == content]
