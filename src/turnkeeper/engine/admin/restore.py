"""Restores an export. Each owner is one transaction, which commits only if their rows pass the audit."""

import os
import secrets
from collections.abc import Callable, Iterator
from itertools import groupby, islice

import msgspec

from turnkeeper.domain import pacing
from turnkeeper.domain.errors import DatabaseError, DatabaseUnavailable, InvalidInput, SchemaTooNew
from turnkeeper.domain.inputs import check_id
from turnkeeper.domain.records import ImportReport
from turnkeeper.engine.admin import export, rebuild, verify
from turnkeeper.engine.core import usage
from turnkeeper.engine.ingest import extract_by_model, pipeline
from turnkeeper.engine.ingest.runtime import IngestRuntime
from turnkeeper.formats import archive, files
from turnkeeper.store import jobs, log, memories
from turnkeeper.store.admin.archive import add
from turnkeeper.store.owners import Identity
from turnkeeper.store.transaction import Tx

_AT_ONCE = 200


def restore(
    runtime: IngestRuntime, path: str | os.PathLike[str], progress: Callable[[float], object] | None
) -> ImportReport:
    if not archive.is_an_export(path):
        raise InvalidInput(f"{path} is not a Turnkeeper export. For another product's, use user.import_chats.")
    report, owners = ImportReport(), 0

    def owner_number(value: files.Value) -> int:
        nonlocal owners
        owners += isinstance(value.data, dict) and value.data.get("record") == "owner"
        return owners

    for number, group in groupby(
        (each for each in files.values(path, progress) if each.data is not files.END), owner_number
    ):
        records = iter(group)
        first = next(records)
        if not number:
            if (version := first.data.get("version")) not in range(1, archive.VERSION + 1):
                raise SchemaTooNew(
                    f"The export has version {version}, and this Turnkeeper reads up to {archive.VERSION}. Upgrade it."
                )
            report.problems += [
                f"{each.where}: It belongs to no user, so it and what follows were left out."
                for each in islice(records, 1)
            ]
            continue
        try:
            _restore(runtime, msgspec.convert(first.data, archive.Owner), map(_record, records), report)
        except DatabaseUnavailable:
            raise
        except (InvalidInput, DatabaseError, msgspec.DecodeError, KeyError, TypeError, IndexError) as error:
            cause = error if isinstance(error, InvalidInput | DatabaseError) else "One of its records is malformed."
            report.problems.append(f"{first.where} ({first.data.get('id')!r:.70}): {cause}")
    return report


def _record(value: files.Value) -> archive.Record:
    pacing.give_way()
    try:
        if value.problem:
            raise InvalidInput(f"Its {value.where} is broken. {value.problem}")
        record: archive.Record = msgspec.convert(value.data, archive.AnyRecord)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"Its {value.where} is malformed: {error}.") from None
    return record


def _restore(
    runtime: IngestRuntime, owner: archive.Owner, records: Iterator[archive.Record], report: ImportReport
) -> None:
    identity = Identity.of(check_id(owner.tenant, "tenant"), check_id(owner.id, "user id"))

    def write(tx: Tx) -> ImportReport:
        if tx.owner.position:
            if tx.hash_key != owner.hash_key or tx.owner.position < owner.position:
                raise InvalidInput(
                    "This database holds another history under that id. Erase it first, or use another database."
                )
            _compare(tx, records, report)
            return ImportReport()
        tx.set_secret(runtime.db.keyring.new_secret(tx.raw, tx.identity.key, owner.hash_key))
        for name, ours in export.COUNTERS.items():
            setattr(tx.owner, ours, getattr(owner, name))
        added, used = _add(tx, records)
        usage.count_old_replies(tx)
        tx.owner.branches_version = secrets.randbits(62)
        rebuild.derive(runtime, tx, None)
        for memory in used:
            memories.set_last_used(tx, memory.position, memory.used)
        tx.save()
        if broken := verify.findings(tx):
            raise InvalidInput(f"Its records break the invariant {broken[0][0]}. {broken[0][2]}")
        if log.from_the_user(tx, tx.owner.rules_cursor, 1):
            jobs.queue(tx, pipeline.JOB)
        if tx.owner.first_unread:
            extract_by_model.queue(runtime, tx, tx.owner.first_unread)
        return added

    identity = identity if owner.kind == "user" else identity.group(owner.kind, owner.id)
    added = runtime.db.long_write(identity, write, repeatable=False)
    report.conversations += added.conversations
    report.messages += added.messages


def _compare(tx: Tx, records: Iterator[archive.Record], report: ImportReport) -> None:
    """For an owner who is already here: count the export's messages as known, and report any that were erased since."""
    ids, missing = (each.id for each in records if isinstance(each, archive.Event) and each.role), 0
    while batch := list(islice(ids, _AT_ONCE)):
        known = len(log.with_ids(tx, batch))
        report.known, missing = report.known + known, missing + len(batch) - known
    if missing:
        raise InvalidInput(f"{missing:,} of its messages have been erased here since, and were not brought back.")


def _add(tx: Tx, records: Iterator[archive.Record]) -> tuple[ImportReport, list[archive.Memory]]:
    added, count = ImportReport(), 0
    used: list[archive.Memory] = []
    for kind, group in groupby(records, type):
        while batch := list(islice(group, _AT_ONCE)):
            if isinstance(batch[0], archive.End):
                if batch[0].records != count:
                    raise InvalidInput(f"It has {count:,} records, and was written with {batch[0].records:,}.")
                return added, used
            count += len(batch)
            used += [each for each in batch if isinstance(each, archive.Memory) and each.used]
            added.conversations += len(batch) * (kind is archive.Conversation)
            added.messages += sum(isinstance(each, archive.Event) and bool(each.role) for each in batch)
            tx.owner.has_secrets |= kind is archive.Secret
            tx.owner.has_grants |= kind is archive.Grant
            if kind is not archive.Memory:
                add(tx, export.TABLES[kind], [export.row_of(tx, each) for each in batch])
    raise InvalidInput("The file is cut off before its last record.")
