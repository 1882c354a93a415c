"""Derives an owner's memories, summaries and search index from their log again."""

from turnkeeper.engine.ingest.runtime import IngestRuntime
from turnkeeper.engine.memory import change_log
from turnkeeper.engine.search import indexer
from turnkeeper.engine.session import stored_state, summary_writer
from turnkeeper.store import conversations
from turnkeeper.store.owners import Identity
from turnkeeper.store.transaction import Tx


def rebuild(runtime: IngestRuntime, identity: Identity) -> None:
    space = runtime.search.embeddings.space().number if runtime.search.embeddings else None
    runtime.db.long_write(identity, lambda tx: derive(runtime, tx, space))


def derive(runtime: IngestRuntime, tx: Tx, space: int | None) -> None:
    change_log.rebuild(tx)
    for conversation in conversations.newest_first(tx):
        summary_writer.rebuild(tx, conversation)
        stored_state.realign(tx, conversation)
    indexer.start_over(runtime.search, tx, space)
    tx.wrote_text = True
