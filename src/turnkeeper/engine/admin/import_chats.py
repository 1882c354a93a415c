"""Imports other products' chats. Each is imported by itself, so a broken chat does not stop the rest."""

import os
from collections.abc import Callable, Iterator

from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.inputs import check_id
from turnkeeper.domain.messages import Draft, check_messages, text_of
from turnkeeper.domain.records import ImportReport
from turnkeeper.engine.core.conversation_ref import ConversationRef
from turnkeeper.engine.turns import append
from turnkeeper.engine.turns.runtime import TurnRuntime
from turnkeeper.formats import chats as formats
from turnkeeper.formats import files
from turnkeeper.store.conversations import Access

# A transaction of this many messages, or of this many characters, takes a few milliseconds.
_AT_ONCE, _CHARACTERS = 64, 200_000


def chats(
    runtime: TurnRuntime,
    user: ConversationRef,
    path: str | os.PathLike[str],
    progress: Callable[[float], object] | None,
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


def _add(runtime: TurnRuntime, user: ConversationRef, chat: formats.Chat, report: ImportReport) -> None:
    ref = user._replace(id=check_id(chat.id, "conversation id"), access=Access.FEED if chat.remembered else Access.NONE)
    drafts = [
        Draft(runtime.db.redactor.for_log(draft.body), draft.id, draft.at, imported=True, undated=draft.at is None)
        for draft in check_messages(chat.messages, runtime.db.now(), limited=False)
    ]
    added = 0
    for batch in _batches(drafts):
        with append.appending(runtime, ref, batch) as (tx, conversation):
            stored = append.append(runtime, tx, ref, conversation, batch)
        added += len({each.id for each in stored if each.position > tx.committed})
    report.conversations += bool(added)
    report.messages += added
    report.known += len(drafts) - added


def _batches(drafts: list[Draft]) -> Iterator[list[Draft]]:
    start = size = 0
    for end, draft in enumerate(drafts, 1):
        size += len(text_of(draft.body))
        if end - start == _AT_ONCE or size >= _CHARACTERS or end == len(drafts):
            yield drafts[start:end]
            start, size = end, 0
