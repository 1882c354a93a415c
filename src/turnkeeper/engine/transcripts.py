"""Turns a Chat Completions request into a turn: its conversation, what in it is new, and whether it is a retry."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cache
from hashlib import blake2b
from typing import Any

import msgspec

from turnkeeper.domain.errors import Erased, InvalidInput
from turnkeeper.domain.messages import INSTRUCTION_ROLES, Draft, check_messages, is_blank, text_of
from turnkeeper.engine import appending, branching
from turnkeeper.engine.asking import Ask, check_ask, turn_id
from turnkeeper.engine.line import when_free
from turnkeeper.engine.place import Place
from turnkeeper.engine.runtime import Runtime
from turnkeeper.providers.model import read_messages
from turnkeeper.session import transcripts
from turnkeeper.session.transcripts import Reading, signature
from turnkeeper.store import branches, conversations, log, threads, turns
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.database import Row
from turnkeeper.store.owners import Tx
from turnkeeper.store.turns import TurnRow, TurnStatus

_MOST_STORED = 5000
# Microseconds. SDKs give up on a call after ten minutes, and retry at once.
_RETRY_OF_THE_LATEST, _RETRY_OF_ANY = 1_800_000_000, 60_000_000


def ask_for(runtime: Runtime, place: Place, messages: object, *, key: str | None, retry: bool, **arguments: Any) -> Ask:
    """With no `place.id`, the conversation is found by the transcript. `retry` is the client's word that it is one."""
    given = ({f: v for f, v in each.items() if f not in ("id", "at")} for each in read_messages(messages))
    checked = [draft.body for draft in check_messages(given, runtime.now())]
    system = "\n\n".join(text_of(each) for each in checked if each["role"] in INSTRUCTION_ROLES) or None
    spoken = runtime.guard.loggable([each for each in checked if each["role"] not in INSTRUCTION_ROLES])
    earlier, new = transcripts.split(spoken)
    if not (system or spoken) or (new and all(map(is_blank, new))):
        raise InvalidInput("The request has no message to answer.")
    known = list(map(signature, earlier))
    digest = blake2b(msgspec.json.encode([place.id, known, new], order="sorted"), digest_size=16).digest()

    with runtime.read(place.identity) as tx:
        key = key or _key_for(tx, place, digest.hex(), retry)
        turn = turns.find(tx, turn_id(place, key))
        conversation = _conversation(tx, place, turn, known)
        reading, stored = _read(tx, conversation, known) if conversation else (Reading(0, 0, 0), [])
        branch = (
            _abandoned(tx, conversation, known)
            if conversation and (reading.known < len(known) or not reading.agreement)
            else 0
        )
    place = place._replace(id=conversation.id if conversation else place.id or f"chat_{turn_id(place, key)[5:17]}")
    changes: dict[str, Any] = {}
    # A turn that is running or done has seen to the history already.
    if turn is None or turn.status is TurnStatus.FAILED:
        dropped = [tx.decode(row[2]) for row in stored[reading.keep :]]
        if branch:
            _realign(runtime, place, branch, [])
        elif reading.known < len(known) or (dropped and not (new and dropped[0]["role"] == "user")):
            head = stored[reading.keep - 1][0] if dropped and reading.keep else None
            drafts = [
                Draft(body, f"msg_{turn_id(place, key)[5:]}{at:x}", imported=len(known) > 50)
                for at, body in enumerate(earlier)
            ]
            _realign(runtime, place, head, drafts[reading.known :])
        elif dropped and list(map(signature, dropped[:-1])) == list(map(signature, new)):
            changes, new = {"regenerate": True}, []
        elif dropped:
            changes = {"replaces": stored[reading.keep][1]}
    ask = check_ask(runtime, place, new or None, idempotency_key=key, system=system, **changes, **arguments)
    return ask._replace(transcript=digest)


def _key_for(tx: Tx, place: Place, digest: str, retry: bool) -> str:
    """Requests with one body are numbered. A retry takes the last number, and anything else the next."""

    @cache
    def found(number: int) -> TurnRow | bool:
        try:
            return turns.find(tx, turn_id(place, f"{digest}-{number}")) or False
        except Erased:
            return True

    unused = 0
    while found(unused):
        unused = 2 * unused + 1
    unused = bisect_left(range(unused), True, unused // 2, key=lambda number: not found(number))
    last = found(unused - 1) if retry and unused else False
    if isinstance(last, TurnRow):
        latest = conversations.numbered(tx, last.conversation).turn == last.id
        retry = tx.now - last.opening.now < (_RETRY_OF_THE_LATEST if latest else _RETRY_OF_ANY)
    return f"{digest}-{unused - (retry and bool(last))}"


def _conversation(tx: Tx, place: Place, turn: TurnRow | None, known: Sequence[bytes]) -> ConversationRow | None:
    if place.id:
        return row if (row := place.find(tx)[0]).number else None
    if turn:
        return conversations.numbered(tx, turn.conversation)
    best, most = None, (min(len(known), 2) - 1, True)
    # Of two chats that began alike, the one that has not moved on is meant.
    for number in dict.fromkeys(number for _, number in threads.saying(tx, tx.digest(known[-1]))) if known else ():
        row = conversations.numbered(tx, number)
        reading, stored = _read(tx, row, known)
        if reading.known == len(known) and (fit := (reading.agreement, reading.keep == len(stored))) > most:
            best, most = row, fit
    return best


def _read(tx: Tx, conversation: ConversationRow, known: Sequence[bytes]) -> tuple[Reading, list[Row]]:
    """The last few messages nearly always settle it."""
    for limit in (2 * transcripts.ENOUGH if known else 1, _MOST_STORED):
        stored = branches.newest(tx, conversation.number, conversation.preamble, conversation.head, limit)[::-1]
        bodies = [tx.decode(row[2]) for row in stored]
        reading = transcripts.read(known, list(map(signature, bodies)), len(transcripts.split(bodies)[0]))
        if len(stored) < limit or reading.agreement == min(len(known), transcripts.ENOUGH):
            break
    return reading, stored


def _abandoned(tx: Tx, conversation: ConversationRow, known: Sequence[bytes]) -> int:
    """The position of the transcript's last reply, if the client has gone back to a branch that was left."""
    said = threads.saying(tx, tx.digest(known[-1])) if len(known) > 1 else []
    for reply in log.at_positions(
        tx, branches.abandoned(tx, [at for at, number in said if number == conversation.number])
    )[::-1]:
        if any(signature(tx.decode(parent.body)) == known[-2] for parent in log.at_positions(tx, [reply.parent or 0])):
            return reply.position
    return 0


def _realign(runtime: Runtime, place: Place, head: int | None, drafts: list[Draft]) -> None:
    """The drafts' ids come from the request, so a second worker with the same request changes nothing."""

    def realign(tx: Tx, conversation: ConversationRow) -> bool:
        if not log.with_ids(tx, [draft.id or "" for draft in drafts[:1]]):
            if head is not None:
                branching.move(tx, conversation, head)
                conversation.turn = None
                conversations.save(tx, conversation)
            for event in appending.append(runtime, tx, place, conversation, drafts)[-1:]:
                threads.add(tx, event.position, tx.digest(signature(drafts[-1].body)))
        return True

    when_free(runtime, place, realign)
