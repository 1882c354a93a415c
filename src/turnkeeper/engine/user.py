"""One user. Everything reached from here is confined to their rows."""

from collections.abc import Iterable
from datetime import datetime, tzinfo
from typing import Literal, TypedDict, Unpack

from turnkeeper.domain import inputs
from turnkeeper.domain.errors import InvalidInput, LimitExceeded, NotFound
from turnkeeper.domain.memory import Claim, Memory, MemoryType, Method, Status
from turnkeeper.domain.plan import PromptPlan
from turnkeeper.domain.records import Hit, Kind, Message
from turnkeeper.engine import indexing, knowledge, remembering, replies
from turnkeeper.engine.asynchrony import delegate
from turnkeeper.engine.conversation import Conversation, new_conversation_id
from turnkeeper.engine.place import Place, as_message
from turnkeeper.engine.runtime import Runtime
from turnkeeper.engine.search import search
from turnkeeper.memory import standing, wording
from turnkeeper.recall.ranker import query_terms
from turnkeeper.store import conversations, log, memories
from turnkeeper.store.conversations import Access
from turnkeeper.store.owners import Identity

_ACCESS = {True: Access.FEED, "read": Access.READ, False: Access.NONE}
_MOST_MEMORY_CHARACTERS = 4000
_MOST_SOURCES = 100


class MemoryArguments(TypedDict, total=False):
    key: str | None
    """Names the fact. A later memory with the same key replaces this one."""
    type: str
    importance: float
    standing: bool | None
    """Whether it applies to every turn. By default, allergies, names and standing instructions do."""
    expires_at: datetime | str | None


class User:
    """A light handle, safe to share between threads. The user is created by their first write."""

    def __init__(self, runtime: Runtime, identity: Identity, zone: tzinfo) -> None:
        self.id = identity.name
        self.tenant = identity.tenant
        self._runtime = runtime
        self._identity = identity
        self._zone = zone

    def __repr__(self) -> str:
        return f"User({self.id!r}, tenant={self.tenant!r})"

    def conversation(
        self,
        id: str,
        *,
        project: str | None = None,
        agent: str | None = None,
        memory: bool | Literal["read"] = True,
    ) -> Conversation:
        """`memory=False` neither reads nor feeds memory and recall; `"read"` only reads."""
        if not isinstance(memory, bool) and memory != "read":
            raise InvalidInput("memory must be True, False or 'read'.")
        names = inputs.optional_id(project, "project"), inputs.optional_id(agent, "agent")
        place = Place(self._identity, self._zone, inputs.check_id(id, "conversation id"), *names, _ACCESS[memory])
        return Conversation(self._runtime, place)

    def new_conversation(self) -> Conversation:
        """A conversation with a random id."""
        return self.conversation(new_conversation_id())

    def conversations(self) -> list[Conversation]:
        """The most recently active first."""
        with self._runtime.read(self._identity) as tx:
            return [self.conversation(row.id) for row in conversations.newest_first(tx)]

    def remember(
        self,
        content: str,
        *,
        method: str = Method.USER_CONFIRMED,
        source_ids: Iterable[str] = (),
        **arguments: Unpack[MemoryArguments],
    ) -> Memory:
        """Store a fact that the user confirmed or, with `method="application"`, that you vouch for."""
        if method not in (Method.USER_CONFIRMED, Method.APPLICATION):
            raise InvalidInput("The method must be 'user-confirmed' or 'application'. Other claims go to propose.")
        claim = _claim(content, Method(method), source_ids, 1.0, None, **arguments)
        with self._runtime.write(self._identity) as tx:
            return remembering.remember(tx, claim)

    def propose(
        self,
        content: str,
        *,
        source_ids: Iterable[str],
        confidence: float,
        quote: str | None = None,
        **arguments: Unpack[MemoryArguments],
    ) -> Memory:
        """Put a claim through the evidence check. The memory's `status` and `reason` are the verdict."""
        claim = _claim(content, Method.EXTRACTED, source_ids, confidence, quote, **arguments)
        with self._runtime.write(self._identity) as tx:
            return remembering.propose(self._runtime, tx, claim)

    def memories(self, status: str | None = Status.ACTIVE) -> list[Memory]:
        """Oldest first. With `status=None`, every version and claim that has not been forgotten."""
        wanted = set(Status) if status is None else {inputs.check_choice(status, Status, "status")}
        stored = wanted | {Status.ACTIVE, Status.UNCERTAIN} if Status.EXPIRED in wanted else wanted
        with self._runtime.read(self._identity) as tx:
            found = remembering.described(tx, memories.everything(tx, [status.value for status in stored]))
        return [memory for memory in found if memory.status in wanted]

    def forget(self, id: str) -> None:
        """Delete every version of a fact, and keep the messages that stated it out of recall."""
        identity = inputs.check_id(id, "memory id")
        with self._runtime.write(self._identity) as tx:
            remembering.forget(tx, identity)

    def recall(self, query: str, *, limit: int = 10) -> list[Hit]:
        """Active memories and past messages, from every project and agent, best first."""
        terms, limit = query_terms(inputs.check_text(query, "query")), inputs.check_count(limit, "limit")
        while indexing.index_batch(self._runtime, self._identity):
            pass
        candidates = 2 * limit + 20
        with self._runtime.read(self._identity) as tx:
            results = search(self._runtime, tx, terms, (0, indexing.ANY_REALM), tx.owner.position, candidates)
            matching = (
                memories.candidates(tx, [*map(tx.digest, terms)], 0, tx.now, candidates)[1]
                if tx.owner.remembered
                else []
            )
            versions = memories.at_positions(tx, matching)
            current = [v for v in versions if standing.status_at(v.status, v.claim, tx.now) is Status.ACTIVE]
            ranked = knowledge.ranked(current, results.weights)[:limit]
            facts = remembering.described(tx, [version for version, _ in ranked])
        hits = [
            Hit(fact.id, "memory", fact.content, fact.source_ids, score, fact.created_at)
            for fact, (_, score) in zip(facts, ranked, strict=True)
        ]
        hits += [
            Hit(
                message.id,
                message.role or "",
                match.text,
                [message.id],
                match.score,
                inputs.from_micros(message.at),
            )
            for message, match in results.found
        ]
        return sorted(hits, key=lambda hit: -hit.score)[:limit]

    def message(self, id: str) -> Message:
        """One of this user's messages, from any conversation or branch."""
        with self._runtime.read(self._identity) as tx:
            event = log.with_ids(tx, [inputs.check_id(id, "message id")]).get(id)
            if event is None or event.kind != Kind.MESSAGE:
                raise NotFound(f"This user has no message {id!r}.")
            return as_message(tx, event)

    def plan(self, reply_id: str) -> PromptPlan:
        """The stored plan behind one of this user's replies."""
        with self._runtime.read(self._identity) as tx:
            return replies.plan_behind(tx, inputs.check_id(reply_id, "reply id"))

    aconversations = delegate(conversations)
    aremember = delegate(remember)
    apropose = delegate(propose)
    amemories = delegate(memories)
    aforget = delegate(forget)
    arecall = delegate(recall)
    amessage = delegate(message)
    aplan = delegate(plan)


def _claim(
    content: str,
    method: Method,
    source_ids: Iterable[str],
    confidence: float,
    quote: str | None,
    *,
    key: str | None = None,
    type: str = MemoryType.FACT,
    importance: float = 0.5,
    standing: bool | None = None,
    expires_at: datetime | str | None = None,
) -> Claim:
    content = inputs.check_text(content, "memory").strip()
    if not content:
        raise InvalidInput("The memory is empty.")
    if len(content) > _MOST_MEMORY_CHARACTERS:
        raise LimitExceeded(f"A memory may have {_MOST_MEMORY_CHARACTERS:,} characters. Store each fact by itself.")
    if isinstance(source_ids, str) or not isinstance(source_ids, Iterable):
        raise InvalidInput("source_ids must be a list of message ids.")
    sources = tuple(dict.fromkeys(inputs.check_id(source, "source id") for source in source_ids))
    if len(sources) > _MOST_SOURCES:
        raise LimitExceeded(f"A memory may cite {_MOST_SOURCES} messages.")
    return Claim(
        content=content,
        method=method,
        type=inputs.check_choice(type, MemoryType, "type"),
        key=inputs.optional_id(key, "key"),
        source_ids=sources,
        quote=None if quote is None else inputs.check_text(quote, "quote").strip() or None,
        confidence=float(inputs.check_number(confidence, "confidence", 0, 1)),
        importance=float(inputs.check_number(importance, "importance", 0, 1)),
        standing=wording.is_standing(content) if standing is None else bool(standing),
        expires_at=None if expires_at is None else inputs.check_moment(expires_at, "expiry"),
    )
