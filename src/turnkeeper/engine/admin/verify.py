"""Audits a whole database against the invariants."""

import unicodedata
import zlib
from collections.abc import Iterator

import msgspec

from turnkeeper.domain.memory import Status
from turnkeeper.domain.messages import text_of
from turnkeeper.domain.records import Violation
from turnkeeper.engine.admin import owners
from turnkeeper.engine.core.transactions import Transactions
from turnkeeper.engine.turns import turn_log
from turnkeeper.store import log, memories, turns
from turnkeeper.store.admin import audit
from turnkeeper.store.database import Mode
from turnkeeper.store.transaction import Tx
from turnkeeper.text.wording import own_words

_PAGE = 500

Finding = tuple[str, str, str]


def verify(db: Transactions) -> list[Violation]:
    """Audit each user in a snapshot of their own. That is enough, since no invariant spans users."""
    with db.raw(Mode.READ) as raw:
        violations = [Violation("storage_is_sound", "", "", "", problem) for problem in raw.damage()]
    for identity in owners.everyone(db):
        with db.read(identity) as tx:
            found = findings(tx)
        violations += [Violation(name, identity.tenant, identity.name, *rest) for name, *rest in found]
    for each in violations:
        turn_log.violated(each.invariant, each.record_id, each.detail)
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
            except zlib.error, msgspec.DecodeError:
                yield "log_is_whole", after, "A turn's plan cannot be read."
                continue
            yield from ((invariant, after, detail) for invariant, detail in turn_log.broken_invariants(plan))


def _unsupported_facts(tx: Tx) -> Iterator[Finding]:
    for version in memories.everything(tx, [Status.ACTIVE.value]):
        claim = version.claim
        if not claim.vouched:
            sources = log.with_ids(tx, claim.source_ids).values()
            texts = [text_of(tx.decode(source.body)) for source in sources if source.role == claim.evidence]
            texts += [tx.redactor.for_memory(tx, text) for text in texts]
            # Check that the quote is there, but do not verify the claim again: a later release may judge it otherwise.
            texts += [unicodedata.normalize("NFC", text) for text in texts] + [
                tx.redactor.for_model(text) for text in texts
            ]
            quoted = claim.quote and any(claim.quote in text or claim.quote in own_words(text) for text in texts)
            if claim.verdict is not Status.ACTIVE or not quoted:
                yield "evidence_required", version.id, "An active fact is not borne out by the user's words."
