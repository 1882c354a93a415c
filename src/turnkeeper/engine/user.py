"""One user. Everything reached from here is confined to their rows."""

from collections.abc import Callable, Iterable
from datetime import datetime, tzinfo
from typing import Literal, Unpack

from msgspec.structs import replace

from turnkeeper.domain import inputs
from turnkeeper.domain.errors import InvalidInput, NotConfigured, NotFound
from turnkeeper.domain.memory import ExtractionCost, Memory, Method, Scope, Status
from turnkeeper.domain.plan import PromptPlan
from turnkeeper.domain.records import Hit, Kind, Message
from turnkeeper.engine import curation, extraction, hits, remembering, replies
from turnkeeper.engine.asynchrony import delegate
from turnkeeper.engine.conversation import Conversation, new_conversation_id
from turnkeeper.engine.place import Place, as_message
from turnkeeper.engine.runtime import Runtime
from turnkeeper.memory import dates
from turnkeeper.memory.claims import MemoryArguments, check_claim, check_content
from turnkeeper.store import conversations, log, memories
from turnkeeper.store.conversations import Access
from turnkeeper.store.memories import Version
from turnkeeper.store.owners import Identity, Tx

_ACCESS = {True: Access.FEED, "read": Access.READ, False: Access.NONE}


class User:
    """A light handle, safe to share between threads. The user is created by their first write."""

    def __init__(self, runtime: Runtime, identity: Identity, zone: tzinfo, org: str | None) -> None:
        self.id = identity.name
        self.tenant = identity.tenant
        self._runtime = runtime
        self._identity = identity
        self._zone = zone
        self.org = org
        self._org = identity.org(org) if org else None
        self._owners = [identity, *filter(None, [self._org])]

    def __repr__(self) -> str:
        return f"User({self.id!r}, tenant={self.tenant!r})"

    def conversation(
        self, id: str, *, project: str | None = None, agent: str | None = None, memory: bool | Literal["read"] = True
    ) -> Conversation:
        """`memory=False` neither reads nor feeds memory and recall; `"read"` only reads."""
        if not isinstance(memory, bool) and memory != "read":
            raise InvalidInput("memory must be True, False or 'read'.")
        names = inputs.optional_id(project, "project"), inputs.optional_id(agent, "agent")
        place = Place(
            self._identity, self._zone, inputs.check_id(id, "conversation id"), *names, _ACCESS[memory], self._org
        )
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
        claim = check_claim(content, Method(method), source_ids, 1.0, None, self.org, **arguments)
        today = self._runtime.now().astimezone(self._zone).date()
        claim = replace(claim, dates=dates.resolve(claim.content, today))
        with self._runtime.write(self._org if self._org and claim.scope is Scope.ORG else self._identity) as tx:
            return curation.described(tx, [remembering.remember(tx, claim)])[0]

    def propose(
        self,
        content: str,
        *,
        source_ids: Iterable[str],
        confidence: float,
        quote: str | None = None,
        replaces: str | None = None,
        **arguments: Unpack[MemoryArguments],
    ) -> Memory:
        """Put a claim through the evidence check. The memory's `status` and `reason` are the verdict."""
        claim = check_claim(content, Method.EXTRACTED, source_ids, confidence, quote, self.org, **arguments)
        if claim.scope in (Scope.PROJECT, Scope.ORG):
            raise InvalidInput("A claim cannot share itself with a project or an org. Use remember for that.")
        with self._runtime.write(self._identity) as tx:
            old = curation.find(tx, inputs.check_id(replaces, "memory id")) if replaces is not None else None
            version = remembering.propose(self._runtime, tx, claim, old, trusted=old is None)
            memory = curation.described(tx, [version])[0]
        if (settled := extraction.ask_second_opinion(self._runtime, self._identity, version)) is version:
            return memory
        with self._runtime.read(self._identity) as tx:
            return curation.described(tx, [settled])[0]

    def memories(self, status: str | None = Status.ACTIVE, *, as_of: datetime | str | None = None) -> list[Memory]:
        """Oldest first, the org's last. `status=None` gives every version; `as_of` those that held at that time."""
        wanted = set(Status) if status is None else {inputs.check_choice(status, Status, "status")}
        stored = wanted | {Status.ACTIVE, Status.UNCERTAIN} if Status.EXPIRED in wanted else wanted
        moment = None if as_of is None else inputs.to_micros(inputs.check_moment(as_of, "as_of"))
        found: list[Memory] = []
        for owner in self._owners:
            with self._runtime.read(owner) as tx:
                versions = (
                    memories.everything(tx, [*map(str, stored)]) if moment is None else curation.as_of(tx, moment)
                )
                found += curation.described(tx, versions)
        return [memory for memory in found if moment is not None or memory.status in wanted]

    def versions(self, id: str) -> list[Memory]:
        """Every version of the fact that this memory is one of, in the order that they were said."""
        with self._runtime.read(self._owner_of(id)) as tx:
            return curation.described(tx, curation.lineage(tx, curation.find(tx, id)))

    def sources(self, id: str) -> list[Message]:
        """The messages that a memory cites."""
        with self._runtime.read(self._owner_of(id)) as tx:
            (memory,) = curation.described(tx, [curation.find(tx, id)])
            cited = log.with_ids(tx, memory.source_ids)
            return [as_message(tx, cited[source]) for source in memory.source_ids]

    def edit(self, id: str, content: str) -> Memory:
        """Replace a memory's text with the user's own. The result is a new, confirmed version."""
        checked = check_content(content)
        return self._amend(id, lambda tx, version: curation.vouch(tx, version, checked))

    def confirm(self, id: str) -> Memory:
        """The user says that this memory is right, whatever its status. The result is a new, confirmed version."""
        return self._amend(id, lambda tx, version: curation.vouch(tx, version, None))

    def reject(self, id: str) -> Memory:
        """The user says that this memory is wrong. It stays on record, and what it replaced does not return."""
        return self._amend(id, curation.reject)

    def report_outcome(self, id: str, *, success: bool) -> Memory:
        """Say whether following a procedure worked. It gains or loses strength."""
        return self._amend(id, lambda tx, version: curation.report(tx, version, bool(success)))

    def forget(self, id: str) -> None:
        """Delete every version of a fact, and keep the messages that stated it out of recall."""
        with self._runtime.write(self._owner_of(id)) as tx:
            curation.forget(tx, curation.find(tx, id))

    def extraction_cost(self) -> ExtractionCost:
        """What `extract` would send to the memory model, not counting the memories shown beside each batch."""
        return extraction.cost(self._runtime, self._identity)

    def extract(self) -> None:
        """Have the memory model read all of this user's messages afresh, imports included, in the background."""
        if self._runtime.config.memory_model is None:
            raise NotConfigured("No memory model is set.")
        with self._runtime.write(self._identity) as tx:
            extraction.queue(tx, 1, imports=True)

    def recall(self, query: str, *, limit: int = 10) -> list[Hit]:
        """Active memories and past messages, from every scope, best first."""
        return hits.recall(self._runtime, Place(self._identity, self._zone, "", org=self._org), query, limit)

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

    def _owner_of(self, memory_id: str) -> Identity:
        inputs.check_id(memory_id, "memory id")
        if self._org:
            with self._runtime.read(self._org) as tx:
                return self._org if log.with_ids(tx, [memory_id]) else self._identity
        return self._identity

    def _amend(self, memory_id: str, change: Callable[[Tx, Version], Version]) -> Memory:
        with self._runtime.write(self._owner_of(memory_id)) as tx:
            return curation.described(tx, [change(tx, curation.find(tx, memory_id))])[0]

    aconversations = delegate(conversations)
    aremember = delegate(remember)
    apropose = delegate(propose)
    amemories = delegate(memories)
    aversions = delegate(versions)
    asources = delegate(sources)
    aedit = delegate(edit)
    aconfirm = delegate(confirm)
    areject = delegate(reject)
    areport_outcome = delegate(report_outcome)
    aextraction_cost = delegate(extraction_cost)
    aextract = delegate(extract)
    aforget = delegate(forget)
    arecall = delegate(recall)
    amessage = delegate(message)
    aplan = delegate(plan)
