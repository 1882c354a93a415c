"""The entry point."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from functools import partial
from typing import Literal, Self

from turnkeeper.context.request import Settings
from turnkeeper.context.tokens import CountTokens, estimate_tokens
from turnkeeper.context.window import Policy
from turnkeeper.domain import inputs
from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.memory import MemoryType
from turnkeeper.domain.records import ImportReport, Job, Violation
from turnkeeper.engine import archiving, encrypting, restoring, upkeep
from turnkeeper.engine.asynchrony import delegate
from turnkeeper.engine.guard import Guard
from turnkeeper.engine.jobs import Worker
from turnkeeper.engine.keys import Keys
from turnkeeper.engine.retention import apply as apply_retention
from turnkeeper.engine.retention import check_periods
from turnkeeper.engine.runtime import Config, Runtime
from turnkeeper.engine.user import User
from turnkeeper.memory.extraction_prompt import check_domain
from turnkeeper.privacy.screens import Detectors, Rules, screens
from turnkeeper.providers.anthropic import AnthropicModel
from turnkeeper.providers.choose import ModelChoice, model_for
from turnkeeper.providers.embedders import EmbedderChoice, embedder_for
from turnkeeper.providers.model import Model
from turnkeeper.providers.openai import OpenAIModel
from turnkeeper.store import jobs
from turnkeeper.store.connect import open_database
from turnkeeper.store.database import Mode
from turnkeeper.store.owners import Identity

_CONFIDENCE = 0.85


class Keeper:
    """Keeps conversations and memories in one database. Make one for the process, and share it between threads.

    Args:
        database: A SQLite file's path, or a `postgresql://` URL.
        model: `"openai:NAME"`, `"anthropic:NAME"`, or a callable from messages to a string or a message.
        memory_model: Extracts and summarises in the background. By default `model`, unless that is a callable.
            False is none.
        memory_instructions: What else the memory model should record, or leave out.
        memory_categories: More categories of fact, each with what belongs in it.
        memory_delay: Seconds for which a user must pause before the memory model reads their new messages.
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
            user's sentence, which settles those that are left in doubt with True, False or None.
        privacy: By class of sensitive value, `"allow"`, `"mask"` or `"drop"`: one action, or one for each of
            `"memory"`, `"log"` and `"model"`.
        detectors: More classes, by name: a regular expression, or a function from text to (start, end) pairs.
        retention: Days after which idle `"conversations"`, and `"memories"` that were not restated, are erased.
        encryption_key: A secret string. While a key is being replaced, a list of the new one and the old.
        encrypt: Whether to encrypt a database that was used without a key. Stop its other workers first.
        lease: Seconds after which the turn or job of a worker that went silent is taken over.
        wait: Seconds that a turn waits for the one before it. 0 refuses at once.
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
        memory_model: ModelChoice | Literal[False] = None,
        memory_instructions: str | None = None,
        memory_categories: Mapping[str, str] | None = None,
        memory_delay: float = 120.0,
        system: str | None = None,
        budget: int = 8000,
        count_tokens: CountTokens | None = None,
        window: Policy = "contiguous",
        recall: bool = True,
        embedder: EmbedderChoice = None,
        rules: bool = True,
        summary: bool = True,
        confidence: float | Mapping[str, float] = _CONFIDENCE,
        second_opinion: ModelChoice = None,
        privacy: Rules | None = None,
        detectors: Detectors | None = None,
        retention: Mapping[str, float | timedelta] | None = None,
        encryption_key: str | Sequence[str] | None = None,
        encrypt: bool = False,
        lease: float = 30.0,
        wait: float = 60.0,
        background: bool = True,
        backoff: Sequence[float] = (0.5, 1, 2, 4, 8),
        create: bool = True,
        clock: Callable[[], datetime] | None = None,
    ) -> None:
        if window not in ("contiguous", "skip") and (type(window) is not int or window < 1):
            raise InvalidInput("The window must be 'contiguous', 'skip' or a number of turns.")
        if not all(given is None or callable(given) for given in (count_tokens, clock)):
            raise InvalidInput("count_tokens and clock must be functions.")
        if count_tokens:
            inputs.check_count(count_tokens("text"), "result of count_tokens", 0)
        system = inputs.check_text(system or "", "system text")
        memory_model = (
            model if memory_model is None and isinstance(model, str | OpenAIModel | AnthropicModel) else memory_model
        )
        chat, extractor = model_for(model), model_for(None if memory_model is False else memory_model)
        judge = (
            model_for(second_opinion)
            if isinstance(second_opinion, str | Model) or not callable(second_opinion)
            else None
        )
        embeds = embedder_for(embedder)
        guard, keys = Guard(screens(privacy, detectors)), encrypting.check_keys(encryption_key)
        config = Config(
            Settings(
                inputs.check_count(budget, "budget"),
                partial(count_tokens) if count_tokens else estimate_tokens,
                window,
                system.strip() and system,
                screen=guard.screens.model.text if guard.screens.model else None,
            ),
            chat,
            recall,
            inputs.check_number(lease, "lease", 0.05, 86_400),
            inputs.check_number(wait, "wait", 0),
            _thresholds(confidence),
            rules,
            summary,
            extractor,
            judge or extractor,
            check_domain(memory_instructions, memory_categories),
            inputs.check_number(memory_delay, "memory_delay", 0, 86_400),
            second_opinion if callable(second_opinion) and not judge else None,
            clock or partial(datetime.now, UTC),
            embeds,
            check_periods(retention),
            tuple(each for each in (chat, extractor, judge, embeds) if each),
        )
        delays = [inputs.check_number(delay, "backoff", 0, 86_400) for delay in backoff]
        self._runtime = Runtime(open_database(database, create=create, stall=max(lease, 2)), config, guard)
        try:
            encrypting.unlock(self._runtime, keys, encrypt=encrypt)
        except BaseException:
            self._runtime.close()
            raise
        self.keys = Keys(self._runtime)
        self._worker = Worker(self._runtime, delays)
        if background:
            self._runtime.on_queued = self._worker.wake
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
        return User(self._runtime, identity, _zone(timezone), inputs.optional_id(org, "org"), trusted=bool(trusted))

    @property
    def has_memory_model(self) -> bool:
        return self._runtime.config.memory_model is not None

    def settle(self) -> None:
        """Return once all background work is done or parked, helping with it meanwhile."""
        self._worker.settle()

    def jobs(self) -> list[Job]:
        """The background work that is not done yet, for all users."""
        with self._runtime.transaction(Mode.READ) as session:
            return jobs.listed(session)

    def retry_jobs(self) -> int:
        """Queue the parked jobs again, and return how many there were."""
        with self._runtime.transaction(Mode.DURABLE) as session:
            count = jobs.unpark(session)
        self._runtime.on_queued()
        return count

    def verify(self) -> list[Violation]:
        """Audit the whole database against the invariants. Safe while others write to it."""
        return upkeep.verify(self._runtime)

    def rebuild(self) -> None:
        """Derive every user's memories, summaries and search index from the log again. It calls no model."""
        for identity in upkeep.everyone(self._runtime):
            upkeep.rebuild(self._runtime, identity)

    def backup(self, path: str | os.PathLike[str]) -> None:
        """Write a consistent copy of a SQLite database to a new file. Safe while others write to it."""
        upkeep.backup(self._runtime, path)

    def export(
        self, path: str | os.PathLike[str], users: Iterable[User] | None = None, *, tenant: str | None = None
    ) -> None:
        """Write these users, one tenant or the whole database to a new JSON Lines file. It is not encrypted."""
        if users is None:
            owners: Iterable[Identity] = (
                each for each in upkeep.everyone(self._runtime) if tenant in (None, each.tenant)
            )
        elif (given := list(users)) and all(isinstance(user, User) for user in given) and tenant is None:
            owners = [user._identity for user in given]
        else:
            raise InvalidInput("Give either a list of users, each from keeper.user(...), or a tenant.")
        archiving.write(self._runtime, owners, path)

    def restore(
        self, path: str | os.PathLike[str], *, progress: Callable[[float], object] | None = None
    ) -> ImportReport:
        """Read an export from either kind of database. Each user goes in whole or not at all."""
        return restoring.restore(self._runtime, path, progress)

    def apply_retention(self) -> dict[str, int]:
        """Erase what is past its retention period, and count it. Background work does this every hour."""
        return apply_retention(self._runtime)

    def rotate_key(self, key: str) -> None:
        """Put every owner's keys under a new master key. Workers that lack it stop with `WrongKey`."""
        encrypting.rotate(self._runtime, key)

    def close(self) -> None:
        """Wait for streams, async calls and the current job step, then release the database."""
        self._runtime.drain()
        self._worker.stop()
        self._runtime.close()

    asettle = delegate(settle)
    ajobs = delegate(jobs)
    aretry_jobs = delegate(retry_jobs)
    averify = delegate(verify)
    arebuild = delegate(rebuild)
    aexport = delegate(export)
    arestore = delegate(restore)
    aapply_retention = delegate(apply_retention)
    arotate_key = delegate(rotate_key)
    abackup = delegate(backup)

    async def aclose(self) -> None:
        import asyncio

        # Not on one of our own threads, since closing waits for those.
        await asyncio.to_thread(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def _thresholds(confidence: float | Mapping[str, float]) -> dict[MemoryType, float]:
    given = confidence if isinstance(confidence, Mapping) else dict.fromkeys(MemoryType, confidence)
    checked = {
        inputs.check_choice(kind, MemoryType, "type"): inputs.check_number(least, "confidence", 0, 1)
        for kind, least in given.items()
    }
    return dict.fromkeys(MemoryType, _CONFIDENCE) | checked


def _zone(timezone: str | tzinfo | None) -> tzinfo:
    if timezone is None or isinstance(timezone, tzinfo):
        return timezone or UTC
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(inputs.check_id(timezone, "timezone"))
    except (KeyError, ValueError, OSError):
        raise InvalidInput(f"The timezone {timezone!r} is unknown. Use a name such as 'Asia/Seoul'.") from None
