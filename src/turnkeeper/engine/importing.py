"""Imports other products' chats. Each goes in by itself, so a broken one costs only that one."""

import os
from collections.abc import Callable
from functools import partial

from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.inputs import check_id
from turnkeeper.domain.messages import Draft, check_messages
from turnkeeper.domain.records import ImportReport
from turnkeeper.engine import appending
from turnkeeper.engine.line import when_free
from turnkeeper.engine.place import Place
from turnkeeper.engine.runtime import Runtime
from turnkeeper.formats import chats as formats
from turnkeeper.formats import files
from turnkeeper.store.conversations import Access, ConversationRow
from turnkeeper.store.owners import Tx

# A transaction of this many messages keeps the user's turns waiting for a fraction of a second.
_AT_ONCE = 500


def chats(
    runtime: Runtime, user: Place, path: str | os.PathLike[str], progress: Callable[[float], object] | None
) -> ImportReport:
    report, seen = ImportReport(), False
    for value in formats.gathered(files.values(path, progress)):
        seen = True
        if isinstance(value.data, dict) and value.data.get("format") == "turnkeeper":
            raise InvalidInput("This is Turnkeeper's own export. Read it with keeper.restore.")
        try:
            if value.problem:
                raise InvalidInput(value.problem)
            _add(runtime, user, formats.read(value.data), report)
        except InvalidInput as error:
            report.problems.append(f"{formats.name_of(value)}: {error}")
    if not seen:
        raise InvalidInput(f"{path} holds no chats.")
    return report


def _add(runtime: Runtime, user: Place, chat: formats.Chat, report: ImportReport) -> None:
    place = user._replace(
        id=check_id(chat.id, "conversation id"), access=Access.FEED if chat.remembered else Access.NONE
    )
    drafts = [
        Draft(runtime.guard.loggable(draft.body), draft.id, draft.at, imported=True, undated=draft.at is None)
        for draft in check_messages(chat.messages, runtime.now(), limited=False)
    ]
    added = sum(
        when_free(runtime, place, partial(_append, runtime, place, drafts[start : start + _AT_ONCE]))
        for start in range(0, len(drafts), _AT_ONCE)
    )
    report.conversations += bool(added)
    report.messages += added
    report.known += len(drafts) - added


def _append(runtime: Runtime, place: Place, drafts: list[Draft], tx: Tx, conversation: ConversationRow) -> int:
    return len(
        {each.id for each in appending.append(runtime, tx, place, conversation, drafts) if each.position > tx.committed}
    )
