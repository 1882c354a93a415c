"""Turns a gateway request into a turn: its conversation, what in it is new, and whether it is a retry."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cache
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec

from turnkeeper.domain.errors import Erased, InvalidInput
from turnkeeper.domain.messages import INSTRUCTION_ROLES, Json, check_messages, is_blank, text_of
from turnkeeper.engine.core.conversation_ref import ConversationRef
from turnkeeper.engine.transcripts import supplied
from turnkeeper.engine.transcripts.supplied import Additions, Deletions
from turnkeeper.engine.turns import append, branching
from turnkeeper.engine.turns.queue import when_free
from turnkeeper.engine.turns.request import TurnRequest, check_request, turn_id
from turnkeeper.engine.turns.runtime import TurnRuntime
from turnkeeper.providers.reading import read_messages
from turnkeeper.session import transcripts
from turnkeeper.session.transcripts import Reading, signature
from turnkeeper.store import branches, conversations, log, reply_hashes, turns
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.database import Mode, Row
from turnkeeper.store.transaction import Tx
from turnkeeper.store.turns import TurnRow, TurnStatus

_NOTHING = "The request has no message to answer."
_MOST_STORED = 5000
# In microseconds, how long after a turn began a retry is matched to it: 30 minutes for a conversation's latest turn,
# and one minute for any other. SDKs give up on a call after ten minutes, and retry at once.
_RETRY_OF_THE_LATEST, _RETRY_OF_ANY = 1_800_000_000, 60_000_000


class Sent(NamedTuple):
    """A client's checked messages."""

    system: str | None
    earlier: list[Json]
    new: list[Json]
    """The messages after the last reply."""


def read(runtime: TurnRuntime, messages: object) -> Sent:
    given = ({f: v for f, v in each.items() if f not in ("id", "at")} for each in read_messages(messages))
    checked = [draft.body for draft in check_messages(given, runtime.db.now())]
    system = "\n\n".join(text_of(each) for each in checked if each["role"] in INSTRUCTION_ROLES) or None
    dialogue = runtime.db.redactor.for_log([each for each in checked if each["role"] not in INSTRUCTION_ROLES])
    earlier, new = transcripts.split(dialogue)
    if new and all(map(is_blank, new)):
        raise InvalidInput(_NOTHING)
    return Sent(system, earlier, new)


def continuation(
    runtime: TurnRuntime,
    ref: ConversationRef,
    sent: Sent,
    after: str | None,
    *,
    key: str | None,
    retry: bool,
    **arguments: Any,
) -> TurnRequest:
    """The request of a client that sends only what is new. It follows the message `after`, or else the newest."""
    digest = _digest([ref.id, after, sent.earlier, sent.new])
    key = key or _key_for(runtime, ref, digest + _digest([sent.system, arguments]), retry)
    request = check_request(runtime, ref, sent.new or None, idempotency_key=key, system=sent.system, **arguments)
    with runtime.db.read(ref.identity) as tx:
        added = supplied.additions(tx, ref.id, sent.earlier, 0, [], f"msg_{request.turn_id[5:]}")
    # Supplied history is stored with the input, so that both follow `after`. A copy of what is hidden is left out.
    history = [draft for draft in added.drafts if draft.id not in added.hidden]
    return request._replace(transcript=digest, after=after, drafts=[*history, *request.drafts])


def request_for(
    runtime: TurnRuntime, ref: ConversationRef, sent: Sent, *, key: str | None, retry: bool, **arguments: Any
) -> TurnRequest:
    """Bring the stored conversation in line with the client's transcript, and build the request for its new input.

    If `ref.id` is empty, the conversation is found by the transcript. `retry` is whether the client says that it has
    sent this request before.
    """
    system, earlier, new = sent
    if not any(sent):
        raise InvalidInput(_NOTHING)
    signatures = list(map(signature, earlier))
    digest = _digest([ref.id, ref.project, ref.agent, signatures, new])
    if key is None:
        key = _key_for(runtime, ref, digest + _digest([system, arguments]), retry)

    with runtime.db.read(ref.identity) as tx:
        turn = turns.find(tx, turn_id(ref, key))
        conversation = _find_conversation(tx, ref, turn, earlier, signatures)
        reading, stored = (
            _match_transcript(tx, conversation, earlier, signatures) if conversation else (Reading(0, 0, 0), [])
        )
        diverged = conversation and (reading.known < len(earlier) or not reading.agreement)
        abandoned_reply = _abandoned_reply(tx, conversation, signatures) if conversation and diverged else 0
        ref = ref._replace(id=conversation.id if conversation else ref.id or f"chat_{turn_id(ref, key)[5:17]}")
        replaced, prefix = [row[0] for row in stored[reading.keep :]], f"msg_{turn_id(ref, key)[5:]}"
        added, deletions = supplied.additions(tx, ref.id, earlier, reading.known, replaced, prefix), Deletions()
        if conversation and reading.agreement and reading.keep and not diverged:
            deletions = supplied.deletions(tx, conversation, signatures, stored[reading.keep - 1][0])
    changes: dict[str, Any] = {}
    # A turn that is running or done has already brought the history in line.
    if turn is None or turn.status is TurnStatus.FAILED:
        dropped = [tx.decode(row[2]) for row in stored[reading.keep :]]
        if any(deletions):
            with when_free(runtime, ref) as (tx, _):
                supplied.delete(tx, deletions)
        if abandoned_reply:
            _realign(runtime, ref, abandoned_reply, Additions([]))
        elif added.drafts or (dropped and not (new and dropped[0]["role"] == "user")):
            head = (
                (stored[reading.keep - 1][0] if reading.keep else conversation.preamble if conversation else 0)
                if dropped
                else None
            )
            _realign(runtime, ref, head, added)
        elif dropped and list(map(signature, dropped[:-1])) == list(map(signature, new)):
            changes, new = {"regenerate": True}, []
        elif dropped:
            changes = {"replaces": stored[reading.keep][1]}
    checked_request = check_request(
        runtime, ref, new or None, idempotency_key=key, system=system, **changes, **arguments
    )
    return checked_request._replace(transcript=digest)


def _digest(value: object) -> bytes:
    return blake2b(msgspec.json.encode(value, order="sorted"), digest_size=16).digest()


def _key_for(runtime: TurnRuntime, ref: ConversationRef, request: bytes, retry: bool) -> str:
    """An idempotency key for a request that has none, made from its content.

    The content is hashed under the user's own secret, since a turn's id outlives the erasure of its text. A new user
    has no secret, so an empty write creates them first.
    """
    with runtime.db.read(ref.identity) as tx:
        if not tx.is_new:
            return _numbered_key(
                tx, ref, f"{tx.keyed_hash(request):012x}{tx.keyed_hash(b'again' + request):012x}", retry
            )
    with runtime.db.write(ref.identity, Mode.WRITE):
        pass
    return _key_for(runtime, ref, request, retry)


def _numbered_key(tx: Tx, ref: ConversationRef, digest: str, retry: bool) -> str:
    """Identical requests are numbered. A retry reuses the last number, and any other request takes the next."""

    @cache
    def found(number: int) -> TurnRow | bool:
        try:
            return turns.find(tx, turn_id(ref, f"{digest}-{number}")) or False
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


def _find_conversation(
    tx: Tx, ref: ConversationRef, turn: TurnRow | None, earlier: Sequence[Json], signatures: Sequence[bytes]
) -> ConversationRow | None:
    if ref.id:
        return row if (row := ref.find(tx)[0]).number else None
    if turn:
        return conversations.numbered(tx, turn.conversation)
    best, best_fit = None, (min(len(signatures), 2) - 1, True)
    # Of two conversations that match equally well, prefer the one that ends where the transcript does.
    for number in (
        dict.fromkeys(number for _, number in reply_hashes.find(tx, tx.keyed_hash(signatures[-1])))
        if signatures
        else ()
    ):
        row = conversations.numbered(tx, number)
        if (row.project, row.agent) != (ref.project, ref.agent):
            continue
        reading, stored = _match_transcript(tx, row, earlier, signatures)
        if reading.agreement and (fit := (reading.agreement, reading.keep == len(stored))) > best_fit:
            best, best_fit = row, fit
    return best


def _match_transcript(
    tx: Tx, conversation: ConversationRow, earlier: Sequence[Json], signatures: Sequence[bytes]
) -> tuple[Reading, list[Row]]:
    """Match the transcript to the stored branch. The last few messages are nearly always enough, so try those first."""
    for limit in (2 * transcripts.ENOUGH if signatures else 1, _MOST_STORED):
        stored = branches.newest(tx, conversation.number, conversation.preamble, conversation.head, limit)[::-1]
        bodies = [tx.decode(row[2]) for row in stored]
        reading = transcripts.read(signatures, list(map(signature, bodies)), len(transcripts.split(bodies)[0]))
        if len(stored) < limit or reading.agreement == min(len(signatures), transcripts.ENOUGH):
            break
    if reading.known == len(signatures) and 0 < reading.keep < len(stored):
        # No turn wrote the message that matched, so it is a greeting or an example that the client puts before every
        # request. That is not a request to rewind.
        if not any(each.turn for each in log.at_positions(tx, [stored[reading.keep - 1][0]])):
            reading = Reading(len(stored), len(signatures), 0)
    elif reading.known == len(signatures) and len(stored) < limit:
        reading = transcripts.edited(earlier, bodies, reading) or reading
    return reading, stored


def _abandoned_reply(tx: Tx, conversation: ConversationRow, signatures: Sequence[bytes]) -> int:
    """The position of the transcript's last reply, if the client has gone back to a branch that was left."""
    matches = reply_hashes.find(tx, tx.keyed_hash(signatures[-1])) if len(signatures) > 1 else []
    for reply in log.at_positions(
        tx, branches.abandoned(tx, [at for at, number in matches if number == conversation.number])
    )[::-1]:
        if any(
            signature(tx.decode(parent.body)) == signatures[-2] for parent in log.at_positions(tx, [reply.parent or 0])
        ):
            return reply.position
    return 0


def _realign(runtime: TurnRuntime, ref: ConversationRef, head: int | None, added: Additions) -> None:
    """Rewind to `head` and append the drafts. Their ids derive from the request, so a repeat of it adds nothing."""
    with append.appending(runtime, ref, drafts := added.drafts) as (tx, conversation):
        if not log.with_ids(tx, [draft.id or "" for draft in drafts[:1]]):
            if head is not None:
                branching.rewind(tx, conversation, head)
            stored = append.append(runtime, tx, ref, conversation, drafts)
            supplied.hide_copies(tx, added, stored)
            for event in stored[-1:]:
                reply_hashes.add(tx, event.position, tx.keyed_hash(signature(drafts[-1].body)))
