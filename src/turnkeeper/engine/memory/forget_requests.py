"""Lists what users have asked, in chats, to have forgotten."""

from collections.abc import Sequence
from itertools import groupby

from turnkeeper.domain.inputs import from_micros
from turnkeeper.domain.memory import AnyChange, ForgetRequest, Hidden
from turnkeeper.domain.plan import Reason
from turnkeeper.store import hidden, log, memories
from turnkeeper.store.log import EventRow
from turnkeeper.store.memories import Version
from turnkeeper.store.transaction import Tx


def decisions(tx: Tx) -> list[tuple[EventRow, Hidden]]:
    """The decisions to forget that still apply, oldest first."""
    logged = log.at_positions(tx, hidden.decisions_in_force(tx)) if tx.owner.last_retired_at else []
    changes = ((event, tx.decode(event.body, AnyChange | None)) for event in logged)
    return [(event, each) for event, each in changes if isinstance(each, Hidden) and each.reason is Reason.FORGOTTEN]


def covered(tx: Tx, made: Sequence[Hidden]) -> tuple[list[Version], list[EventRow]]:
    """The versions and messages that these decisions hide, except those that have been erased."""
    versions = memories.at_positions(tx, sorted({at for each in made for at in each.tombstones}))
    return versions, log.at_positions(tx, sorted({at for each in made for at in each.messages}))


def requests(tx: Tx) -> list[ForgetRequest]:
    """One request for each message that asked, even if both a rule and the memory model acted on it."""
    found = []
    for _, group in groupby(sorted(decisions(tx), key=lambda pair: pair[1].request), lambda pair: pair[1].request):
        events, made = zip(*group, strict=True)
        versions, messages = covered(tx, made)
        if versions or messages:
            ids = [version.id for version in versions], [message.id for message in messages]
            found.append(ForgetRequest(events[0].id, from_micros(events[0].at), *ids))
    return found
