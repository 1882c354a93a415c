"""Updates memory when messages leave or rejoin a branch, and queues messages for the memory model to read again."""

from collections.abc import Sequence

from turnkeeper.domain.memory import Status, Withdrawn
from turnkeeper.engine.memory import change_log
from turnkeeper.store import conversations, hidden, jobs, log, memories
from turnkeeper.store.transaction import Tx

JOB = "extract"


def follow_branch(tx: Tx, dead: Sequence[int], revived: Sequence[int]) -> bool:
    """Update memory after the `dead` messages left every live branch and the `revived` ones came back.

    Returns whether that undid or redid a logged decision, such as one to forget.
    """
    if replayed := bool(hidden.decisions_of(tx, [*dead, *revived])):
        # This is rare, so replay the whole log instead of working out what the decision affected.
        change_log.rebuild(tx)
    elif tx.owner.last_memory_position:
        change_log.reconsider(tx, [*dead, *revived])
    retracted = memories.citing(tx, dead) if dead and tx.owner.last_memory_position else []
    if lost := {version.position for version in retracted if version.status is Status.RETRACTED}:
        _withdraw_dependents(tx, lost | set(dead))
    returned = [message for message in log.at_positions(tx, revived) if message.role == "user"]
    # The memory model may have skipped these messages while they were off the branch.
    read_again(tx, [m.position for m in returned if conversations.numbered(tx, m.conversation or 0).model_cursor])
    return replayed


def read_again(tx: Tx, positions: Sequence[int]) -> None:
    for message in log.at_positions(tx, positions, live=True):
        conversation = conversations.numbered(tx, message.conversation or 0)
        conversations.set_model_cursor(tx, conversation.number, min(conversation.model_cursor, message.position - 1))
        tx.owner.first_unread = min(tx.owner.first_unread or message.position, message.position)
        jobs.queue(tx, JOB)


def _withdraw_dependents(tx: Tx, lost: set[int]) -> None:
    for version in memories.everything(tx, [Status.ACTIVE.value, Status.SUPERSEDED.value, Status.UNCERTAIN.value]):
        if not lost.isdisjoint(version.claim.rests_on):
            lost.add(version.position)
            change_log.record(tx, Withdrawn(version.position))
            read_again(tx, [source.position for source in memories.sources(tx, [version.position])[version.position]])
