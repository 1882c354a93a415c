"""`Keeper`, the library's entry point: it opens the database, gives out users and runs admin operations."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta, tzinfo
from typing import Literal, Self

from turnkeeper.api import config
from turnkeeper.api.api_keys import Keys
from turnkeeper.api.async_calls import delegate
from turnkeeper.api.config import DEFAULT_CONFIDENCE, DEFAULT_MAX_TURNS, DEFAULT_MODEL_TIMEOUT
from turnkeeper.api.user import User
from turnkeeper.context.tokens import CountTokens
from turnkeeper.context.window import Policy
from turnkeeper.domain import inputs
from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.lists import Page, UsageTotal, UserInfo
from turnkeeper.domain.records import ImportReport, Job, Violation
from turnkeeper.engine.admin import backup, export, import_memories, lists, rebuild, restore, verify
from turnkeeper.engine.admin.encrypt import check_keys, rotate, unlock
from turnkeeper.engine.admin.owners import everyone
from turnkeeper.engine.admin.retention import check_periods
from turnkeeper.engine.config import Config
from turnkeeper.engine.core.usage import Days, totals_of
from turnkeeper.engine.lifecycle import Engine
from turnkeeper.formats import mem0
from turnkeeper.memory.extraction_prompt import check_domain
from turnkeeper.privacy.screens import Detectors, Rules, screens
from turnkeeper.providers.choose import ModelChoice, ModelChoices, Models
from turnkeeper.providers.embedders import EmbedderChoice, embedder_for
from turnkeeper.store import jobs
from turnkeeper.store.database import Mode
from turnkeeper.store.dialects.connect import open_database
from turnkeeper.store.owners import Identity


class Keeper:
    """Keeps conversations and memories in one database. Make one for the process, and share it between threads.

    Args:
        database: A SQLite file's path, or a `postgresql://` URL.
        model: `"openai:NAME"`, `"responses:NAME"`, `"anthropic:NAME"`, or a callable from messages to a reply.
        models: Other models that a turn may name: a list, or a dict by the names to use.
        memory_model: Extracts and summarises in the background. By default `model`, unless that is a callable.
            False is none.
        memory_instructions: What else the memory model should record, or leave out.
        memory_categories: More categories of fact, each with what belongs in it.
        memory_delay: Seconds for which a user must pause before the memory model reads their new messages.
        model_timeout: Seconds for which a model may be silent before its call fails.
        system: The system text of every prompt.
        budget: The most tokens in a prompt.
        count_tokens: Counts a text's tokens. The default needs no download and errs high.
        window: `"contiguous"`, `"skip"` for every message that fits, or a number of turns.
        recall: Whether turns are reminded of past messages. Memories reach prompts either way.
        embedder: Adds a model's sense of meaning to recall: `"openai:NAME"`, `"onnx:FOLDER"`, or a callable from
            texts to vectors.
        rules: Whether explicit statements and corrections are remembered with no model.
        summary: Whether prompts hold a summary and tool digests of what has left the window.
        confidence: The least confidence at which a supported claim is stated as fact: one number, or one by type.
        second_opinion: A model that verifies claims in place of the memory model. Or a function of a claim and the
            user's sentence, which settles uncertain claims with True, False or None.
        privacy: By class of sensitive value, `"allow"`, `"mask"` or `"drop"`: one action, or one for each of
            `"memory"`, `"log"` and `"model"`.
        detectors: More classes, by name: a regular expression, or a function from text to (start, end) pairs.
        retention: Days after which idle `"conversations"`, and `"memories"` that were not restated, are erased.
        encryption_key: A secret string. While a key is being replaced, a list of the new one and the old.
        encrypt: Whether to encrypt a database that was used without a key. Stop its other workers first.
        lease: Seconds after which the turn or job of a worker that went silent is taken over.
        wait: Seconds that a turn waits for the one before it. 0 refuses at once.
        max_turns: The most turns that this process sends or streams at once. One user may have half of them.
        background: Whether this process runs background jobs. If not, run `turnkeeper worker`.
        backoff: Seconds between a failing job's attempts. After the last, it is parked.
        create: Whether to create a SQLite file that does not exist.
        clock: Gives the current time. Leases use the database's clock instead.
    """

    def __init__(
        self,
        database: str | os.PathLike[str],
        *,
        model: ModelChoice = None,
        models: ModelChoices = None,
        memory_model: ModelChoice | Literal[False] = None,
        memory_instructions: str | None = None,
        memory_categories: Mapping[str, str] | None = None,
        memory_delay: float = 120.0,
        model_timeout: float = DEFAULT_MODEL_TIMEOUT,
        system: str | None = None,
        budget: int = 8000,
        count_tokens: CountTokens | None = None,
        window: Policy = "contiguous",
        recall: bool = True,
        embedder: EmbedderChoice = None,
        rules: bool = True,
        summary: bool = True,
        confidence: float | Mapping[str, float] = DEFAULT_CONFIDENCE,
        second_opinion: ModelChoice = None,
        privacy: Rules | None = None,
        detectors: Detectors | None = None,
        retention: Mapping[str, float | timedelta] | None = None,
        encryption_key: str | Sequence[str] | None = None,
        encrypt: bool = False,
        lease: float = 30.0,
        wait: float = 60.0,
        max_turns: int = DEFAULT_MAX_TURNS,
        background: bool = True,
        backoff: Sequence[float] = (0.5, 1, 2, 4, 8),
        create: bool = True,
        clock: Callable[[], datetime] | None = None,
    ) -> None:
        screening = screens(privacy, detectors)
        chat, extractor, verifier, opinion = config.choose_models(model, memory_model, second_opinion)
        model_timeout = inputs.check_number(model_timeout, "model_timeout", 0.05, 86_400)
        offered = Models(chat, models)
        called = [each for each in (*offered.listed.values(), extractor, verifier) if each]
        for each in called:
            each.set_timeout(model_timeout)
        embeds = embedder_for(embedder)
        checked = Config(
            prompt=config.check_prompt(budget, count_tokens, window, system, screening),
            models=offered,
            lease=inputs.check_number(lease, "lease", 0.05, 86_400),
            wait=inputs.check_number(wait, "wait", 0),
            max_turns=inputs.check_count(max_turns, "max_turns"),
            recall=recall,
            embedder=embeds,
            rules=rules,
            summary=summary,
            confidence=config.check_confidence(confidence),
            memory_model=extractor,
            verifier=verifier or extractor,
            second_opinion=opinion,
            domain=check_domain(memory_instructions, memory_categories),
            memory_delay=inputs.check_number(memory_delay, "memory_delay", 0, 86_400),
            screens=screening,
            retention=check_periods(retention),
            backoff=[inputs.check_number(delay, "backoff", 0, 86_400) for delay in backoff],
            clock=config.check_clock(clock),
            clients=(*called, embeds) if embeds else tuple(called),
        )
        keys = check_keys(encryption_key)
        self._engine = Engine(open_database(database, create=create, stall=max(lease, 2)), checked)
        try:
            unlock(self._engine.db, keys, encrypt=encrypt)
        except BaseException:
            self._engine.close()
            raise
        self.keys = Keys(self._engine)
        self._worker = self._engine.worker
        if background:
            self._engine.db.when_jobs_are_queued(self._worker.wake)
            self._worker.wake()

    def user(
        self,
        id: str,
        *,
        tenant: str = "default",
        org: str | None = None,
        timezone: str | tzinfo | None = None,
        trusted: bool = True,
    ) -> User:
        """A user is their tenant and id, compared exactly. Members of an `org` share its memories.

        Pass `trusted=False` for calls that the user makes themselves. Those cannot change what you vouched for.
        """
        identity = Identity.of(inputs.check_id(tenant, "tenant"), inputs.check_id(id, "user id"))
        return User(
            self._engine,
            identity,
            config.check_timezone(timezone),
            inputs.optional_id(org, "org"),
            trusted=bool(trusted),
        )

    def users(
        self, *, tenant: str = "default", search: str = "", after: str | None = None, limit: int = 100
    ) -> Page[UserInfo]:
        """A page of the tenant's users, in order of id. `search` is any part of an id."""
        tenant, limit = inputs.check_id(tenant, "tenant"), inputs.check_count(limit, "limit")
        return lists.users(self._engine.db, tenant, inputs.check_text(search, "search"), after, limit)

    def usage(
        self, *, tenant: str = "default", by: str | Iterable[str] = "model", since: Days = None, until: Days = None
    ) -> list[UsageTotal]:
        """Totals of the tenant's model calls, by any of "user", "model", "day" and "purpose". Days are in UTC."""
        return totals_of(self._engine.db, inputs.check_id(tenant, "tenant"), by, since, until)

    @property
    def has_memory_model(self) -> bool:
        return self._engine.memory.model is not None

    def settle(self) -> None:
        """Return once all background work is done or parked, helping with it meanwhile."""
        self._worker.settle()

    def jobs(self, *, tenant: str | None = None) -> list[Job]:
        """The background work that is not done yet, for all users or one tenant's."""
        with self._engine.db.raw(Mode.READ) as raw:
            return jobs.listed(raw, inputs.optional_id(tenant, "tenant"))

    def retry_jobs(self, *, tenant: str | None = None) -> int:
        """Queue the parked jobs again, and return how many there were."""
        with self._engine.db.raw(Mode.DURABLE) as raw:
            count = jobs.unpark(raw, inputs.optional_id(tenant, "tenant"))
        self._engine.db.announce_jobs()
        return count

    def verify(self) -> list[Violation]:
        """Audit the whole database against the invariants. Safe while others write to it."""
        return verify.verify(self._engine.db)

    def rebuild(self) -> None:
        """Derive every user's memories, summaries and search index from the log again. It calls no model."""
        for identity in everyone(self._engine.db):
            rebuild.rebuild(self._engine.ingest, identity)

    def backup(self, path: str | os.PathLike[str]) -> None:
        """Write a consistent copy of a SQLite database to a new file. Safe while others write to it."""
        backup.backup(self._engine.db, path)

    def export(
        self, path: str | os.PathLike[str], users: Iterable[User] | None = None, *, tenant: str | None = None
    ) -> None:
        """Write these users, one tenant or the whole database to a new JSON Lines file. It is not encrypted."""
        if users is None:
            owners: Iterable[Identity] = (each for each in everyone(self._engine.db) if tenant in (None, each.tenant))
        elif (given := list(users)) and all(isinstance(user, User) for user in given) and tenant is None:
            owners = [user._identity for user in given]
        else:
            raise InvalidInput("Give either a list of users, each from keeper.user(...), or a tenant.")
        export.write(self._engine.db, owners, path)

    def restore(
        self, path: str | os.PathLike[str], *, progress: Callable[[float], object] | None = None
    ) -> ImportReport:
        """Read an export from either kind of database. Each user goes in whole or not at all."""
        return restore.restore(self._engine.ingest, path, progress)

    def import_memories(self, source: mem0.Source, *, tenant: str = "default") -> ImportReport:
        """Like `user.import_memories`, but each of mem0's memories goes to the user whom its `user_id` names."""
        return import_memories.for_everyone(self._engine.db, inputs.check_id(tenant, "tenant"), source)

    def apply_retention(self) -> dict[str, int]:
        """Erase what is past its retention period, and count it. Background work does this every hour."""
        return self._worker.apply_retention()

    def rotate_key(self, key: str) -> None:
        """Put every owner's keys under a new master key. Workers that lack it stop with `WrongKey`."""
        rotate(self._engine.db, key)

    def warm_up(self) -> None:
        """Load the models' SDKs and the search code now, so that no turn waits for them. It calls no model."""
        self._engine.warm_up()

    def close(self, timeout: float = math.inf) -> None:
        """Wait for streams, async calls and the current job step, then release the database.

        Turns that are still running after `timeout` seconds fail, and can be retried with the same key.
        """
        self._engine.close(inputs.check_number(timeout, "timeout", 0))

    ausers = delegate(users)
    ausage = delegate(usage)
    asettle = delegate(settle)
    ajobs = delegate(jobs)
    aretry_jobs = delegate(retry_jobs)
    averify = delegate(verify)
    arebuild = delegate(rebuild)
    aexport = delegate(export)
    aimport_memories = delegate(import_memories)
    arestore = delegate(restore)
    aapply_retention = delegate(apply_retention)
    arotate_key = delegate(rotate_key)
    abackup = delegate(backup)

    async def aclose(self, timeout: float = math.inf) -> None:
        import asyncio

        # Not on one of our own threads, since closing waits for those.
        await asyncio.to_thread(self.close, timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
