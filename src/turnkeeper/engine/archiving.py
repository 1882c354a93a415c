"""Writes owners out in the export format, each from one snapshot."""

import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import Any

import msgspec

from turnkeeper.domain.inputs import from_micros, to_micros
from turnkeeper.domain.messages import Json
from turnkeeper.engine import curation
from turnkeeper.engine.runtime import Runtime
from turnkeeper.formats import archive, files
from turnkeeper.store import archive as stored
from turnkeeper.store import memories, turns
from turnkeeper.store.database import Row
from turnkeeper.store.owners import Identity, Tx

# Each kind of record is a row of one table, with its columns as fields.
TABLES: dict[type[archive.Record], stored.Table] = {
    kind: stored.Table(name, kind.__struct_fields__, key)
    for kind, name, key in (
        (archive.Conversation, "tk_conversations", 1),
        (archive.Event, "tk_events", 1),
        (archive.Branch, "tk_branches", 2),
        (archive.Abandoned, "tk_abandoned", 1),
        (archive.Anchor, "tk_anchors", 4),
        (archive.Turn, "tk_turns", 1),
        (archive.ErasedTurn, "tk_erased", 1),
        (archive.Secret, "tk_secrets", 2),
        (archive.Reply, "tk_replies", 2),
        (archive.Grant, "tk_grants", 2),
        (archive.Author, "tk_authors", 1),
    )
}
COUNTERS = "position", "said", "noticed", "unread", "imports", "erased"


def records(runtime: Runtime, owners: Iterable[Identity]) -> Generator[Json, None, None]:
    yield msgspec.to_builtins(archive.Header("turnkeeper", archive.VERSION))
    for identity in owners:
        with runtime.read(identity) as tx:
            if not tx.is_new:
                yield from map(msgspec.json.decode, map(msgspec.json.encode, _of(tx)))


def write(runtime: Runtime, owners: Iterable[Identity], path: str | os.PathLike[str]) -> None:
    with files.new_file(path) as partial, partial.open("wb") as file, closing(records(runtime, owners)) as lines:
        file.writelines(msgspec.json.encode(record) + b"\n" for record in lines)


def row_of(tx: Tx, record: archive.Record) -> Row:
    row = msgspec.structs.asdict(record)
    if isinstance(record, archive.Event):
        row |= {"at": to_micros(record.at), "body": tx.encode(record.body)}
    elif isinstance(record, archive.Conversation):
        row |= {name: tx.encode(row[name]) for name in ("state", "overview") if row[name] is not None}
    elif isinstance(record, archive.Turn):
        # No worker here holds its lease.
        row |= {"plan": turns.pack_plan(record.plan), "renewed": 0.0}
    return tuple(row.values())


def _of(tx: Tx) -> Iterator[archive.Record]:
    identity = tx.identity
    kind: Any = next((each for each in ("project", "org") if identity.group(each, identity.name) == identity), "user")
    yield archive.Owner(
        identity.tenant, identity.name, kind, tx.hashing, *(getattr(tx.owner, name) for name in COUNTERS)
    )
    readable = {"at": from_micros, "plan": turns.unpack_plan, **dict.fromkeys(("body", "state", "overview"), tx.decode)}
    count = 0
    for record, table in TABLES.items():
        readers: list[Any] = [readable.get(column) for column in table.columns]
        for row in stored.rows(tx, table):
            count += 1
            yield record(
                *(
                    read(value) if read and value is not None else value
                    for read, value in zip(readers, row, strict=True)
                )
            )
    versions = memories.select(tx, "TRUE ORDER BY m.position")
    for version, memory in zip(versions, curation.described(tx, versions), strict=True):
        yield archive.Memory(version.position, version.used, msgspec.to_builtins(memory))
    yield archive.End(count + len(versions))
