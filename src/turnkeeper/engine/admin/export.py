"""Writes owners out in the export format, each from one snapshot."""

import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import Any, get_args

import msgspec

from turnkeeper.domain.inputs import from_micros, to_micros
from turnkeeper.domain.messages import Json
from turnkeeper.engine.core.transactions import Transactions
from turnkeeper.engine.memory.read import described
from turnkeeper.formats import archive, files
from turnkeeper.store import memories, turns
from turnkeeper.store.admin.archive import Table, rows, table_of
from turnkeeper.store.database import Row
from turnkeeper.store.owners import Identity
from turnkeeper.store.transaction import Tx

# Each kind of record is a row of one table, with its columns as fields.
TABLES: dict[type[archive.Record], Table] = {
    kind: table_of(kind.__struct_config__.tag, kind.__struct_fields__) for kind in get_args(archive.Row)
}
_SEALED = "state", "overview", "labels"
# By their names in an export, the owner's counters that do not derive from the log.
COUNTERS = {
    "position": "position",
    "said": "last_said_at",
    "noticed": "rules_cursor",
    "unread": "first_unread",
    "imports": "imports_upto",
    "erased": "erased_count",
}


def records(db: Transactions, owners: Iterable[Identity]) -> Generator[Json]:
    yield msgspec.to_builtins(archive.Header("turnkeeper", archive.VERSION))
    for identity in owners:
        with db.read(identity) as tx:
            if not tx.is_new:
                yield from map(msgspec.json.decode, map(msgspec.json.encode, _records_of(tx)))


def write(db: Transactions, owners: Iterable[Identity], path: str | os.PathLike[str]) -> None:
    with files.new_file(path) as partial, partial.open("wb") as file, closing(records(db, owners)) as lines:
        file.writelines(msgspec.json.encode(record) + b"\n" for record in lines)


def row_of(tx: Tx, record: archive.Record) -> Row:
    row = msgspec.structs.asdict(record)
    if isinstance(record, archive.Event):
        row |= {"at": to_micros(record.at), "body": tx.encode(record.body)}
    elif isinstance(record, archive.Conversation):
        row |= {name: tx.encode(row[name]) for name in _SEALED if row[name] is not None}
    elif isinstance(record, archive.Turn):
        # Restore the lease as lapsed, since no worker of this database holds it.
        row |= {"plan": turns.pack_plan(record.plan), "renewed": 0.0}
    return tuple(row.values())


def _records_of(tx: Tx) -> Iterator[archive.Record]:
    identity = tx.identity
    kind: Any = next((each for each in ("project", "org") if identity.group(each, identity.name) == identity), "user")
    yield archive.Owner(
        identity.tenant,
        identity.name,
        kind,
        tx.hash_key,
        **{name: getattr(tx.owner, ours) for name, ours in COUNTERS.items()},
    )
    readable = {"at": from_micros, "plan": turns.unpack_plan, **dict.fromkeys(("body", *_SEALED), tx.decode)}
    count = 0
    for record, table in TABLES.items():
        readers: list[Any] = [readable.get(column) for column in table.columns]
        for row in rows(tx, table):
            count += 1
            yield record(
                *(
                    read(value) if read and value is not None else value
                    for read, value in zip(readers, row, strict=True)
                )
            )
    versions = memories.every_version(tx)
    for version, memory in zip(versions, described(tx, versions), strict=True):
        yield archive.Memory(version.position, version.used, msgspec.to_builtins(memory))
    yield archive.End(count + len(versions))
