"""What follows from new messages: they are noted, indexed, read by the rules, and queued for the memory model."""

from collections.abc import Callable, Sequence

from turnkeeper.engine import indexing, noting
from turnkeeper.engine.ingest import extract_by_model, extract_by_rules
from turnkeeper.engine.runtime import Runtime
from turnkeeper.engine.signals import log as logger
from turnkeeper.store import conversations, jobs, log
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.log import EventRow
from turnkeeper.store.owners import Identity, Tx, Undone

JOB = "notice"
_BATCH = 64
# How many messages an append has the rules read by itself. A turn must stay quick, and takes one batch at most.
FOR_AN_APPEND = 256


def follow_up(runtime: Runtime, tx: Tx, conversation: ConversationRow, most: int = _BATCH) -> None:
    """It also saves the conversation."""
    take_notes(runtime, tx, conversation)
    conversations.save(tx, conversation)
    indexing.catch_up(runtime, tx)
    config = runtime.config
    messages = log.from_the_user(tx, tx.owner.noticed, most + 1) if config.rules or config.memory_model else []
    if len(messages) > most:
        jobs.queue(tx, JOB)
        return
    try:
        with tx.savepoint():
            _take_in(runtime, tx, messages, tx.owner.position)
    except Undone as fault:
        # A fault in the rules must not cost a reply. The job meets it again, where it is retried and shown.
        logger.warning("The rules failed on a message, and it is left to a job: %s", fault)
        jobs.queue(tx, JOB)


def take_notes(runtime: Runtime, tx: Tx, conversation: ConversationRow) -> None:
    if runtime.config.summary:
        noting.catch_up(tx, conversation)


def run(runtime: Runtime, identity: Identity, finish: Callable[[Tx, bool], None]) -> None:
    # The rules look up earlier statements.
    while runtime.config.recall and indexing.index_batch(runtime, identity):
        pass
    with runtime.write(identity, existing=True) as tx:
        messages = log.from_the_user(tx, tx.owner.noticed, _BATCH)
        _take_in(runtime, tx, messages, messages[-1].position if len(messages) == _BATCH else tx.owner.position)
        finish(tx, len(messages) == _BATCH)


def _take_in(runtime: Runtime, tx: Tx, messages: Sequence[EventRow], upto: int) -> None:
    tx.owner.noticed = upto
    for message in messages if runtime.config.rules else ():
        extract_by_rules.notice(runtime, tx, message)
    if runtime.config.memory_model and (live := [message for message in messages if not message.imported]):
        # Someone who opens a new conversation has left the last one, so that need not wait for a pause.
        moved_on = bool(tx.owner.unread) and not live[0].parent
        extract_by_model.queue(runtime, tx, live[0].position, now=moved_on)
