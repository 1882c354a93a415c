"""The part of a user's interface that is their long-term memory."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import date, datetime, tzinfo
from typing import Unpack

from msgspec.structs import replace

from turnkeeper.api.async_calls import delegate
from turnkeeper.domain import inputs
from turnkeeper.domain.errors import Forbidden, InvalidInput, NotConfigured
from turnkeeper.domain.memory import ExtractionCost, ForgetRequest, Memory, MemoryCounts, Method, Scope, Status
from turnkeeper.domain.metadata import Metadata
from turnkeeper.domain.records import ImportReport, Message
from turnkeeper.engine.admin import erase, forget, import_memories
from turnkeeper.engine.ingest import extract_by_model
from turnkeeper.engine.lifecycle import Engine
from turnkeeper.engine.memory import edit, forget_requests, listing, propose, read, sharing, write
from turnkeeper.engine.prompt import explain
from turnkeeper.formats import mem0
from turnkeeper.memory import dates
from turnkeeper.memory.claims import MemoryArguments, check_claim, check_content, check_said_at
from turnkeeper.memory.selection import Order, check_selection
from turnkeeper.privacy.access import Group
from turnkeeper.store import log, memories
from turnkeeper.store.memories import Version
from turnkeeper.store.owners import Identity
from turnkeeper.store.transaction import Tx

_SHARED = Scope.PROJECT, Scope.ORG


class UserMemories:
    def __init__(
        self, engine: Engine, identity: Identity, zone: tzinfo, org: str | None, *, trusted: bool = True
    ) -> None:
        self.id = identity.name
        self.tenant = identity.tenant
        self.org = org
        self._engine = engine
        self._identity = identity
        self._zone = zone
        self._trusted = trusted

    def remember(
        self,
        content: str,
        *,
        method: str = Method.USER_CONFIRMED,
        source_ids: Iterable[str] = (),
        at: date | str | None = None,
        **arguments: Unpack[MemoryArguments],
    ) -> Memory:
        """Store a fact that the user confirmed or, with `method="application"`, that you vouch for.

        `at` is when it was said, if that was before now. It then replaces only what was said earlier.
        """
        if method not in (Method.USER_CONFIRMED, Method.APPLICATION):
            raise InvalidInput("The method must be 'user-confirmed' or 'application'. Other claims go to propose.")
        claim = check_claim(content, Method(method), source_ids, 1.0, None, self.org, **arguments)
        if not self._trusted and claim.method is Method.APPLICATION:
            raise Forbidden("Only the application can vouch for a memory. Use a tenant's key.")
        if not self._trusted and claim.key:
            with self._readable() as owners:
                self._check_unvouched(each.method for each in listing.active_claims(owners) if each.key == claim.key)
        now = self._engine.db.now()
        said = None if at is None else check_said_at(at, now, self._zone, "time in `at`")
        claim = replace(claim, dates=dates.resolve(claim.content, (said or now).astimezone(self._zone).date()))
        moment = inputs.to_micros(said) if said and said < now else None
        with self._writing(Group(claim.scope, claim.scope_id or "") if claim.scope in _SHARED else None) as tx:
            if claim.source_ids and tx.identity != self._identity:
                raise InvalidInput("A shared memory cites no messages, since those stay private.")
            if not self._trusted:
                self._check_unvouched(v.claim.method for v in memories.of_facts(tx, [write.fact_id_of(tx, claim)]))
            return read.described(tx, [write.remember(tx, claim, at=moment)])[0]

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
        """Have a claim verified against the messages that it cites. Its `status` is the verdict."""
        claim = check_claim(content, Method.EXTRACTED, source_ids, confidence, quote, self.org, **arguments)
        if claim.scope in _SHARED:
            raise InvalidInput("A claim cannot share itself with a project or an org. Use remember for that.")
        version = propose.propose(self._engine.memory, self._identity, claim, inputs.optional_id(replaces, "memory id"))
        with self._engine.db.read(self._identity) as tx:
            return read.described(tx, [version])[0]

    def import_memories(self, source: mem0.Source, *, from_user: str | None = None) -> ImportReport:
        """Import what mem0's `get_all` returned, or a file of it. Each memory is `uncertain` until it is confirmed.

        It takes only those whose `user_id` is this user's id, or else `from_user`.
        """
        named = inputs.optional_id(from_user, "from_user") or self.id
        return import_memories.for_one_user(self._engine.db, self._identity, self._zone, source, named)

    def memories(
        self,
        status: str | None = Status.ACTIVE,
        *,
        as_of: datetime | str | None = None,
        search: str | None = None,
        category: str | None = None,
        metadata: Metadata | None = None,
        order: str = Order.OLDEST,
        after: str | None = None,
        limit: int | None = None,
    ) -> list[Memory]:
        """In the order that they were stored, or `order="newest"` first. Shared ones come last.

        `status=None` gives every version, and `as_of` those that held at that time. Each word of `search` must be
        somewhere in the content, and each pair of `metadata` must match. `after` is the last id of the page before.
        """
        selection = check_selection(status, as_of, search, category, metadata, order)
        after, limit = inputs.optional_id(after, "after"), None if limit is None else inputs.check_count(limit, "limit")
        with self._readable() as owners:
            return listing.page(owners, selection, after, limit)

    def memory_counts(self) -> MemoryCounts:
        """How many memories there are of each status, and how many active ones of each category."""
        with self._readable() as owners:
            return listing.counts(owners)

    def memory(self, id: str) -> Memory:
        """One memory, whatever its status."""
        with self._owner_of(id) as (_, tx):
            return read.described(tx, [read.find(tx, id)])[0]

    def versions(self, id: str) -> list[Memory]:
        """Every version of the fact that this memory is one of, in the order that they were said."""
        with self._owner_of(id) as (_, tx):
            return read.described(tx, read.lineage(tx, read.find(tx, id)))

    def sources(self, id: str) -> list[Message]:
        """The messages that a memory cites."""
        with self._owner_of(id) as (_, tx):
            (memory,) = read.described(tx, [read.find(tx, id)])
            return explain.messages(tx, memory.source_ids)

    def edit(self, id: str, content: str) -> Memory:
        """Replace a memory's text with the user's own. The result is a new, confirmed version."""
        checked = check_content(content)
        return self._amend(id, lambda tx, version: edit.vouch(tx, version, checked))

    def confirm(self, id: str) -> Memory:
        """The user says that this memory is right, whatever its status. The result is a new, confirmed version."""
        return self._amend(id, lambda tx, version: edit.vouch(tx, version, None))

    def reject(self, id: str) -> Memory:
        """The user says that this memory is wrong. It stays on record, and what it replaced does not return."""
        return self._amend(id, edit.reject)

    def report_outcome(self, id: str, *, success: bool) -> Memory:
        """Say whether following a procedure worked. It gains or loses strength."""
        return self._amend(id, lambda tx, version: edit.report(tx, version, bool(success)))

    def would_forget(self, id: str) -> list[Memory]:
        """The memories that `forget` would delete now, in the order that they were stored. It changes nothing."""
        with self._owner_of(id) as (_, tx):
            versions = forget.reach(tx, read.find(tx, id)).versions
            return read.described(tx, [versions[position] for position in sorted(versions)])

    def forget(self, id: str) -> None:
        """Delete every version and copy of a fact. Messages stay in the log, but no model is shown it again."""
        with self._owner_of(id) as (group, _):
            pass
        if group:
            with self._writing(group) as tx:
                forget.forget(tx, self._changeable(tx, id))
            erase.finish(self._engine.db, [tx.identity])
        else:
            self._engine.db.long_write(self._identity, lambda tx: forget.forget(tx, self._changeable(tx, id)))
            erase.finish(self._engine.db, [self._identity])

    def forget_requests(self) -> list[ForgetRequest]:
        """What the user has asked, in chats, to have forgotten. It is hidden from models until you erase it."""
        with self._engine.db.read(self._identity) as tx:
            return forget_requests.requests(tx)

    def extraction_cost(self) -> ExtractionCost:
        """What `extract` would send to the memory model, not counting the memories shown beside each batch."""
        return extract_by_model.cost(self._engine.ingest, self._identity)

    def extract(self) -> None:
        """Have the memory model read all of this user's messages afresh, imports included, in the background."""
        if self._engine.memory.model is None:
            raise NotConfigured("No memory model is set.")
        with self._engine.db.write(self._identity) as tx:
            extract_by_model.start_over(self._engine.ingest, tx)

    def share(self, id: str, *, project: str | None = None) -> Memory:
        """Copy a memory to a project or, with none named, to the org. Its quote and sources stay private."""
        with self._engine.db.read(self._identity) as tx:
            (memory,) = read.described(tx, [read.find(tx, inputs.check_id(id, "memory id"))])
        if memory.status is not Status.ACTIVE:
            raise InvalidInput(f"The memory is {memory.status}. Only an active one can be shared.")
        kept = {name: getattr(memory, name) for name in ("key", "type", "importance", "standing", "expires_at")}
        return self.remember(
            memory.content, scope=Scope.ORG if project is None else Scope.PROJECT, scope_id=project, **kept
        )

    def _writing(self, group: Group | None) -> AbstractContextManager[Tx]:
        return sharing.writing(self._engine.db, self._identity, self.org, group)

    @contextmanager
    def _readable(self) -> Iterator[list[Tx]]:
        """One snapshot of the user's rows, and then of each group's that they may read."""
        with self._engine.db.read(self._identity) as own:
            yield [own, *sharing.readable(own, self.org).values()]

    @contextmanager
    def _owner_of(self, memory_id: str) -> Iterator[tuple[Group | None, Tx]]:
        """The group that has this memory (None for the user), and a transaction that reads that owner's rows."""
        inputs.check_id(memory_id, "memory id")
        with self._engine.db.read(self._identity) as tx:
            shared = sharing.readable(tx, self.org).items()
            yield next((pair for pair in shared if log.with_ids(pair[1], [memory_id])), (None, tx))

    def _writing_to_owner(self, memory_id: str) -> AbstractContextManager[Tx]:
        with self._owner_of(memory_id) as (group, _):
            return self._writing(group)

    def _amend(self, memory_id: str, change: Callable[[Tx, Version], Version]) -> Memory:
        with self._writing_to_owner(memory_id) as tx:
            return read.described(tx, [change(tx, self._changeable(tx, memory_id))])[0]

    def _changeable(self, tx: Tx, memory_id: str) -> Version:
        """A memory that this handle may change."""
        version = read.find(tx, memory_id)
        if not self._trusted:
            self._check_unvouched(each.claim.method for each in memories.of_facts(tx, [version.fact_id]))
        return version

    @staticmethod
    def _check_unvouched(methods: Iterable[Method]) -> None:
        if Method.APPLICATION in methods:
            raise Forbidden("The application vouched for this fact, so only the application can change it.")

    ashare = delegate(share)
    aremember = delegate(remember)
    apropose = delegate(propose)
    aimport_memories = delegate(import_memories)
    amemories = delegate(memories)
    amemory_counts = delegate(memory_counts)
    amemory = delegate(memory)
    aversions = delegate(versions)
    asources = delegate(sources)
    aedit = delegate(edit)
    aconfirm = delegate(confirm)
    areject = delegate(reject)
    areport_outcome = delegate(report_outcome)
    aextraction_cost = delegate(extraction_cost)
    aextract = delegate(extract)
    aforget_requests = delegate(forget_requests)
    awould_forget = delegate(would_forget)
    aforget = delegate(forget)
