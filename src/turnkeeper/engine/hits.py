"""A direct search, by a user or by an agent."""

from turnkeeper.domain.inputs import check_count, check_text, from_micros
from turnkeeper.domain.memory import Status
from turnkeeper.domain.records import Hit
from turnkeeper.engine import embedding, indexing, sharing
from turnkeeper.engine.curation import described
from turnkeeper.engine.place import Place, realm_of, scopes_of
from turnkeeper.engine.runtime import Runtime
from turnkeeper.engine.search import Fact, Found, Search
from turnkeeper.memory import standing
from turnkeeper.memory.wording import gist
from turnkeeper.store import jobs, log, memories, search
from turnkeeper.store.conversations import Access
from turnkeeper.store.database import Mode
from turnkeeper.store.memories import Version
from turnkeeper.store.owners import Tx

SHORTLIST = 128
_MOST_SHORTLISTED = 4000


def recall(runtime: Runtime, place: Place, query: str, limit: int) -> list[Hit]:
    """Everywhere or, if `place` names a conversation, within its project, agent and scopes."""
    query, limit = check_text(query, "query"), check_count(limit, "limit")
    embedded = embedding.query(runtime, query)
    while True:
        with runtime.read(place.identity) as tx:
            if not indexing.is_behind(tx):
                found = _hits(Search(runtime, tx, query, tx.now, place.zone, embedded), tx, place, limit)
                waiting = embedded and log.embeddable(tx, search.embedded(tx, embedded.space), 1)
                break
        indexing.index_batch(runtime, place.identity)
    if waiting:
        with runtime.write(place.identity, Mode.WRITE, existing=True) as tx:
            jobs.queue(tx, embedding.JOB)
    return found


def _hits(search: Search, tx: Tx, place: Place, limit: int) -> list[Hit]:
    realm = scopes = conversation = None
    if place.id:
        if not place.may(conversation := place.find(tx)[0], Access.READ):
            return []
        realm, scopes = realm_of(tx, conversation), scopes_of(tx, conversation)
    owners = [tx, *sharing.readable(tx, place.org, conversation).values()]
    versions = {
        pair[0].id: (owner, pair)
        for owner in owners
        for pair in _memories(search, owner, scopes if owner is tx else None, limit)
    }
    size = min(SHORTLIST + 4 * max(limit - 10, 0), _MOST_SHORTLISTED)
    search.rank([pair for _, pair in versions.values()], upto=tx.owner.position, realm=realm, size=size)

    messages: dict[str, Found] = {}
    step = limit + 2
    for start in range(0, len(search.messages), step):
        messages |= {each.message.id: each for each in search.read(search.messages[start : start + step]) if each.text}
        if len(messages) >= limit:
            break
    found = []
    for owner in owners:
        facts = [fact for fact in search.facts[:limit] if versions[fact.version.id][0] is owner]
        for fact, memory in zip(facts, described(owner, [fact.version for fact in facts]), strict=True):
            signals = fact.ranked.signals() | {name: value for name, value in fact.standing.items() if value}
            # A rule only repeats the user's sentence, so the two are one hit.
            for twin in _repeated(fact, memory.source_ids, messages):
                del messages[twin.message.id]
                signals = max(signals, twin.ranked.signals(), key=lambda each: sum(each.values()))
            score = round(sum(signals.values()), 6)
            found.append(Hit(memory.id, "memory", memory.content, memory.source_ids, score, memory.created_at, signals))
    for message, text, ranked, _ in messages.values():
        at = from_micros(message.at)
        found.append(Hit(message.id, message.role or "", text, [message.id], ranked.score, at, ranked.signals()))
    return sorted(found, key=lambda hit: -hit.score)[:limit]


def _memories(search: Search, owner: Tx, scopes: list[int] | None, limit: int) -> list[tuple[Version, float]]:
    if not owner.owner.remembered:
        return []
    terms, kin = search.terms(owner)
    alike = search.alike(owner, owner.owner.position)
    matching = memories.matching(owner, terms, scopes, min(limit + 20, _MOST_SHORTLISTED), kin)
    return [
        (version, alike.get(version.position, 0.0))
        for version in memories.at_positions(owner, [*matching, *alike])
        if standing.status_at(version.status, version.claim, owner.now) is Status.ACTIVE
        and (scopes is None or memories.scope_of(owner, version.claim) in scopes)
    ]


def _repeated(fact: Fact, source_ids: list[str], messages: dict[str, Found]) -> list[Found]:
    cited = [messages[source] for source in source_ids if source in messages and fact.version.claim.by_rule]
    said = gist(fact.version.claim.content)
    return [each for each in cited if gist(each.text) == said]
