"""Processes new messages: they are summarised, indexed, read by the rules, and queued for the memory model."""

from collections.abc import Callable, Sequence

from turnkeeper.engine.core.telemetry import logger
from turnkeeper.engine.ingest import extract_by_model, extract_by_rules
from turnkeeper.engine.ingest.runtime import IngestRuntime
from turnkeeper.engine.search import indexer
from turnkeeper.engine.session import summary_writer
from turnkeeper.store import conversations, jobs, log
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.log import EventRow
from turnkeeper.store.owners import Identity
from turnkeeper.store.transaction import Tx, Undone

JOB = "notice"
_BATCH = 64
# An append runs the rules inline on up to this many messages, and leaves more to a job. A turn must stay quick, so its
# limit is _BATCH.
FOR_AN_APPEND = 256


def after_messages(runtime: IngestRuntime, tx: Tx, conversation: ConversationRow, most: int = _BATCH) -> None:
    """Process the conversation's new messages, and save the conversation."""
    update_summary(runtime, tx, conversation)
    conversations.save(tx, conversation)
    indexer.catch_up(runtime.search, tx)
    messages = log.from_the_user(tx, tx.owner.rules_cursor, most + 1) if runtime.rules or runtime.memory.model else []
    if len(messages) > most:
        jobs.queue(tx, JOB)
        return
    try:
        with tx.savepoint():
            _extract(runtime, tx, messages, tx.owner.position)
    except Undone as fault:
        # A bug in the rules must not lose the reply. The job will hit it again, and a job's failures are retried and
        # reported.
        logger.warning("The rules failed on a message, and it is left to a job: %s", fault)
        jobs.queue(tx, JOB)


def update_summary(runtime: IngestRuntime, tx: Tx, conversation: ConversationRow) -> None:
    if runtime.summary:
        summary_writer.catch_up(tx, conversation)


def run(runtime: IngestRuntime, identity: Identity, finish: Callable[[Tx, bool], None]) -> None:
    # Index first, since the rules search earlier messages.
    while runtime.search.recall and indexer.index_batch(runtime.search, identity):
        pass
    with runtime.db.write(identity, existing=True) as tx:
        messages = log.from_the_user(tx, tx.owner.rules_cursor, _BATCH)
        _extract(runtime, tx, messages, messages[-1].position if len(messages) == _BATCH else tx.owner.position)
        finish(tx, len(messages) == _BATCH)


def _extract(runtime: IngestRuntime, tx: Tx, messages: Sequence[EventRow], upto: int) -> None:
    tx.owner.rules_cursor = upto
    for message in messages if runtime.rules else ():
        extract_by_rules.extract(runtime, tx, message)
    if runtime.memory.model and (live := [message for message in messages if not message.imported]):
        # A user who starts a new conversation has left the last one, so its messages need not wait for a pause.
        moved_on = bool(tx.owner.first_unread) and not live[0].parent
        extract_by_model.queue(runtime, tx, live[0].position, now=moved_on)
