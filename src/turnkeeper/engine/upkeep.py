"""What an operator does to a whole database: audit it, and back it up."""

import os
import unicodedata
import zlib
from collections.abc import Iterator

import msgspec

from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.memory import Status
from turnkeeper.domain.messages import text_of
from turnkeeper.domain.records import Violation
from turnkeeper.engine import embedding, indexing, ledger, noting, reporting, states
from turnkeeper.engine.runtime import Runtime
from turnkeeper.formats.files import new_file
from turnkeeper.memory.wording import own_words
from turnkeeper.store import audit, conversations, log, memories, turns
from turnkeeper.store.database import Mode
from turnkeeper.store.owners import Identity, Tx
from turnkeeper.store.sqlite import SqliteDatabase

_PAGE = 500

Finding = tuple[str, str, str]


def verify(runtime: Runtime) -> list[Violation]:
    """Each user is audited in one snapshot. No promise spans users."""
    with runtime.transaction(Mode.READ) as session:
        violations = [Violation("storage_is_sound", "", "", "", problem) for problem in session.damage()]
    for identity in everyone(runtime):
        with runtime.read(identity) as tx:
            found = findings(tx)
        violations += [Violation(name, identity.tenant, identity.name, *rest) for name, *rest in found]
    for each in violations:
        reporting.violated(each.invariant, each.record_id, each.detail)
    return violations


def findings(tx: Tx) -> list[Finding]:
    found = [(check.invariant, record, check.detail) for check, record in audit.failures(tx)]
    return [*found, *_unsound_plans(tx), *_unsupported_facts(tx)]


def _unsound_plans(tx: Tx) -> Iterator[Finding]:
    after = ""
    while page := audit.plans(tx, after, _PAGE):
        for after, packed in page:
            try:
                plan = turns.unpack_plan(packed)
            except (zlib.error, msgspec.DecodeError):
                yield "log_is_whole", after, "A turn's plan cannot be read."
                continue
            yield from ((invariant, after, detail) for invariant, detail in reporting.broken_promises(plan))


def _unsupported_facts(tx: Tx) -> Iterator[Finding]:
    for version in memories.everything(tx, [Status.ACTIVE.value]):
        claim = version.claim
        if not claim.vouched:
            sources = log.with_ids(tx, claim.source_ids).values()
            said = [text_of(tx.decode(source.body)) for source in sources if source.role == claim.evidence]
            said += [tx.guard.memorable(tx, text) for text in said]
            # The quote is checked, not the verdict: a later release may judge the same words otherwise.
            said += [unicodedata.normalize("NFC", text) for text in said] + [
                tx.guard.for_a_model(text) for text in said
            ]
            quoted = claim.quote and any(claim.quote in text or claim.quote in own_words(text) for text in said)
            if claim.verdict is not Status.ACTIVE or not quoted:
                yield "evidence_required", version.id, "An active fact is not borne out by the user's words."


def rebuild(runtime: Runtime, identity: Identity) -> None:
    """Derive one owner's memories, notes and index from their log again."""
    space = embedding.space_of(runtime).number if runtime.config.embedder else None
    with runtime.write(identity) as tx:
        derive(runtime, tx, space)


def derive(runtime: Runtime, tx: Tx, space: int | None) -> None:
    ledger.rebuild(tx)
    for conversation in conversations.newest_first(tx):
        noting.rebuild(tx, conversation)
        states.realign(tx, conversation)
    indexing.start_over(runtime, tx, space)
    tx.wrote_text = True


def everyone(runtime: Runtime) -> Iterator[Identity]:
    after = b""
    while True:
        with runtime.transaction(Mode.READ) as session:
            owners = audit.owners(session, after, _PAGE)
        if not owners:
            return
        yield from owners
        after = owners[-1].key


def backup(runtime: Runtime, path: str | os.PathLike[str]) -> None:
    if not isinstance(runtime.database, SqliteDatabase) or runtime.database.in_memory:
        raise InvalidInput("Only a SQLite file can be backed up this way. For PostgreSQL, use pg_dump.")
    with new_file(path) as partial:
        runtime.database.backup(partial)
