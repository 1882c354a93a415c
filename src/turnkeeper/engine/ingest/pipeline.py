"""Processes new messages: they are summarised, indexed, read by the rules, and queued for the memory model.

A turn's few messages are processed in the transaction that stores them. The rest of a bulk write follows in short
steps, in the caller's thread or, if that dies, in a job.
"""

import time
from collections.abc import Callable, Iterable

from turnkeeper.domain import pacing
from turnkeeper.domain.errors import Erased, without_text
from turnkeeper.domain.messages import Json, text_of
from turnkeeper.engine.core.telemetry import logger
from turnkeeper.engine.ingest import extract_by_model, extract_by_rules
from turnkeeper.engine.ingest.runtime import IngestRuntime
from turnkeeper.engine.search import indexer
from turnkeeper.engine.session import summary_writer
from turnkeeper.memory.rules import requests
from turnkeeper.session import summary_rules, tool_digests
from turnkeeper.store import conversations, jobs, log
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.database import Mode
from turnkeeper.store.owners import Identity
from turnkeeper.store.transaction import Tx, Undone

JOB = "notice"
# A transaction processes this many messages whatever that takes, and then more for this many seconds.
_ALWAYS, _STEP_SECONDS = 4, 0.003
_PAGE = 32
# In characters.
_WORTH_PREPARING = 1000
# After a write, its caller waits for the rules to read up to this many messages. More are left to the job.
_MOST_AWAITED = 256


def prepare(runtime: IngestRuntime, messages: Iterable[Json]) -> None:
    """Do the slow reading of messages before they are stored. The transaction finds the results in caches."""
    screens = runtime.db.redactor.screens
    for message in pacing.paced(messages):
        screens.memory.find(text := text_of(message))
        if len(text) < _WORTH_PREPARING:
            continue
        if len(text) > pacing.LONG_TEXT:
            runtime.count(screens.model.text(text))
        if message["role"] == "tool":
            tool_digests.outline_of(text, runtime.db.redactor.mask_detected)
        elif message["role"] == "user":
            requests.to_forget(ends := screens.memory.text(pacing.ends(text)))
            for opening in (False, True):
                summary_rules.items_in(ends, opening=opening)


def after_messages(runtime: IngestRuntime, tx: Tx, conversation: ConversationRow) -> None:
    """Process as many new messages as a quick transaction can, and save the conversation. Then call `after_commit`."""
    if runtime.summary:
        summary_writer.catch_up(tx, conversation, enough=_deadline())
    conversations.save(tx, conversation)
    indexer.queue_if_behind(runtime.search, tx)
    try:
        with tx.savepoint():
            more = _extract(runtime, tx)
    except Undone as fault:
        # A bug in the rules must not lose the reply. The job will hit it again, and a job's failures are retried and
        # reported.
        logger.warning("The rules failed on a message, and it is left to a job: %s", fault)
        jobs.queue(tx, JOB)
        return
    if more or (runtime.summary and conversation.summary_cursor < conversation.head):
        tx.unfinished = True
        jobs.queue(tx, JOB)


def after_commit(runtime: IngestRuntime, committed: Tx, conversation: int) -> None:
    """Finish what `after_messages` left, outside its lock. The messages are safe, so a failure here is only logged."""
    try:
        indexer.catch_up(runtime.search, committed)
        if committed.unfinished:
            _finish(runtime, committed, conversation)
    except Erased:
        pass
    except Exception as error:
        logger.warning("New messages could not be processed at once, and are left for later: %s", without_text(error))


def run(runtime: IngestRuntime, identity: Identity, finish: Callable[[Tx, bool], None]) -> None:
    # Index first, since the rules search earlier messages.
    while runtime.search.recall and indexer.index_batch(runtime.search, identity):
        pass
    for steps_left in reversed(range(_PAGE)):
        with runtime.db.write(identity, Mode.WRITE, existing=True) as tx:
            more = _extract(runtime, tx) or (runtime.summary and _summarise(tx, conversations.unsummarised(tx)))
            if not (more and steps_left):
                finish(tx, more)
                break
        pacing.give_way()


def _finish(runtime: IngestRuntime, committed: Tx, conversation: int) -> None:
    def steps(step: Callable[[Tx], bool]) -> None:
        more = True
        while more:
            with runtime.db.write(committed.identity, Mode.WRITE, since=committed) as tx:
                more = step(tx)
            pacing.give_way()

    def read_by_the_rules(tx: Tx) -> bool:
        if log.count_from_the_user(tx, tx.owner.rules_cursor, _MOST_AWAITED + 1) > _MOST_AWAITED:
            return False
        if not (more := _extract(runtime, tx)) and not (runtime.summary and conversations.unsummarised(tx)):
            jobs.finish(tx, JOB, more=False)
        return more

    steps(lambda tx: runtime.summary and _summarise(tx, conversations.unsummarised(tx, conversation)))
    steps(read_by_the_rules)


def _summarise(tx: Tx, conversation: ConversationRow | None) -> bool:
    """Take one step, and return whether there may be more to do."""
    if conversation:
        summary_writer.catch_up(tx, conversation, enough=_deadline())
        conversations.save(tx, conversation)
    return conversation is not None


def _extract(runtime: IngestRuntime, tx: Tx) -> bool:
    """Take one step, and return whether there is more to do."""
    messages = log.from_the_user(tx, tx.owner.rules_cursor, _PAGE) if runtime.rules or runtime.memory.model else []
    read, enough = [], _deadline()
    for message in messages:
        if runtime.rules:
            extract_by_rules.extract(runtime, tx, message)
        read.append(message)
        if enough(len(read)):
            break
    more = len(read) < len(messages) or len(messages) == _PAGE
    tx.owner.rules_cursor = read[-1].position if more else tx.owner.position
    if runtime.memory.model and (live := [message for message in read if not message.imported]):
        # A user who starts a new conversation has left the last one, so its messages need not wait for a pause.
        moved_on = bool(tx.owner.first_unread) and not live[0].parent
        extract_by_model.queue(runtime, tx, live[0].position, now=moved_on)
    return more


def _deadline() -> Callable[[int], bool]:
    """A function that says whether a step which has processed so many messages should end."""
    end = time.perf_counter() + _STEP_SECONDS
    return lambda done: done >= _ALWAYS and time.perf_counter() > end
