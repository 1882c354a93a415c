"""Stores turns: their idempotency key, lease and plan, and a stream's text so far."""

import zlib
from enum import StrEnum

import msgspec

from turnkeeper.domain.errors import Erased
from turnkeeper.domain.plan import PromptPlan
from turnkeeper.store.database import RawTransaction
from turnkeeper.store.transaction import Tx


class TurnStatus(StrEnum):
    RUNNING = "running"
    FAILED = "failed"
    DONE = "done"


class Opening(msgspec.Struct, frozen=True, array_like=True):
    """What was fixed when the turn began. Every attempt at the turn starts from it."""

    boundary: int
    """The last log position before the turn's input. The prompt's history ends here."""
    inputs: tuple[int, ...]
    last: int
    """The position on the branch that the reply follows."""
    now: int
    replaced: int = 0
    """For an edit or a regeneration, the head of the branch that it replaces."""
    feeds: bool = True
    """Whether its caller lets it feed memory and recall."""


class TurnRow(msgspec.Struct, frozen=True):
    id: str
    conversation: int
    fingerprint: int
    status: TurnStatus
    lease: int
    streaming: bool
    cancelling: bool
    opening: Opening
    reply: int | None = None
    plan: bytes = b""
    lapsed: bool = False

    @property
    def token(self) -> str:
        """Identifies one attempt at the turn."""
        return f"{self.id}.{self.lease:x}"


def find(tx: Tx, identity: str) -> TurnRow | None:
    """Raises if the turn was erased, so that nothing goes on with it."""
    rows = tx.read(
        "SELECT conversation, fingerprint, status, lease, streaming, cancelling, opening, reply, plan, "
        "abs({now} - renewed) > lasts FROM tk_turns WHERE owner = ? AND id = ? UNION ALL "
        "SELECT 0, 0, NULL, 0, 0, 0, NULL, 0, NULL, FALSE FROM tk_erased WHERE owner = ? AND turn = ?",
        *(identity, tx.identity.key, identity),
    )
    if not rows:
        return None
    conversation, fingerprint, status, lease, streaming, cancelling, opening, reply, plan, lapsed = rows[0]
    if status is None:
        raise Erased("This turn was erased, with its message, conversation or user. To send it anew, use a new key.")
    decoded = msgspec.msgpack.decode(opening, type=Opening)
    flags = bool(streaming), bool(cancelling)
    return TurnRow(
        identity, conversation, fingerprint, TurnStatus(status), lease, *flags, decoded, reply, plan, bool(lapsed)
    )


def running(tx: Tx) -> list[str]:
    return [identity for (identity,) in tx.read("SELECT id FROM tk_turns WHERE owner = ? AND status = 'running'")]


def failed_among(tx: Tx, messages: list[int]) -> list[int]:
    """The positions, among these, of messages whose turns failed."""
    sql = (
        "SELECT e.position FROM tk_events e CROSS JOIN tk_turns t WHERE e.owner = ? AND e.position IN [?] "
        "AND t.owner = e.owner AND t.id = e.turn AND t.status = 'failed'"
    )
    return [position for (position,) in tx.read(sql, messages)]


def plans_of(tx: Tx, identities: list[str]) -> dict[str, bytes]:
    return dict(tx.read("SELECT id, plan FROM tk_turns WHERE owner = ? AND id IN [?]", identities))


def start(tx: Tx, turn: TurnRow, lasts: float, plan: PromptPlan) -> None:
    """Claim the turn's id, or take over a failed attempt at it. A finished turn is never touched."""
    tx.write(
        "INSERT INTO tk_turns VALUES (?, ?, ?, ?, 'running', ?, {now}, ?, ?, 0, NULL, ?, ?, NULL) "
        "ON CONFLICT (owner, id) DO UPDATE SET status = 'running', lease = excluded.lease, cancelling = 0, "
        "renewed = excluded.renewed, lasts = excluded.lasts, streaming = excluded.streaming, plan = excluded.plan "
        "WHERE tk_turns.status = 'failed'",
        turn.id,
        turn.conversation,
        turn.fingerprint,
        turn.lease,
        lasts,
        int(turn.streaming),
        msgspec.msgpack.encode(turn.opening),
        pack_plan(plan),
    )


def end(
    tx: Tx,
    turn: TurnRow,
    status: TurnStatus,
    reply: int | None = None,
    plan: PromptPlan | None = None,
    recipe: bytes | None = None,
) -> None:
    """`plan` is given only if it is not the one that the turn started with."""
    changed = ({"plan": pack_plan(plan)} if plan else {}) | ({"recipe": recipe} if recipe else {})
    tx.update("tk_turns", "id = ?", turn.id, status=status.value, reply=reply, **changed)
    if turn.streaming:
        tx.write("DELETE FROM tk_chunks WHERE owner = ? AND turn = ?", turn.id)


def set_recipe(tx: Tx, identity: str, recipe: bytes) -> None:
    tx.update("tk_turns", "id = ?", identity, recipe=recipe)


def recipe_of(tx: Tx, identity: str) -> bytes | None:
    recipe: bytes | None = tx.read("SELECT recipe FROM tk_turns WHERE owner = ? AND id = ?", identity)[0][0]
    return recipe


def renew(raw: RawTransaction, owner: bytes, identity: str, lease: int) -> None:
    """Needs no lock on the owner: a takeover that races with this changes `lease`, and wins."""
    sql = "UPDATE tk_turns SET renewed = {now} WHERE owner = ? AND id = ? AND lease = ? AND status = 'running'"
    raw.write(sql, owner, identity, lease)


def still_wanted(raw: RawTransaction, leases: list[int]) -> set[int]:
    """The leases, among these, of running turns that nobody has asked to cancel."""
    sql = "SELECT lease FROM tk_turns WHERE status = 'running' AND cancelling = 0 AND lease IN [?]"
    return {lease for (lease,) in raw.read(sql, leases)}


def ask_to_cancel(tx: Tx, identity: str) -> None:
    tx.update("tk_turns", "id = ?", identity, cancelling=1)


def pack_plan(plan: PromptPlan) -> bytes:
    """A plan is mostly ids that share a prefix; compressed, it takes about three bytes for each."""
    return zlib.compress(msgspec.json.encode(plan), 1)


def unpack_plan(packed: bytes) -> PromptPlan:
    return msgspec.json.decode(zlib.decompress(packed), type=PromptPlan)


def add_chunk(tx: Tx, identity: str, start: int, text: str) -> None:
    """Writing the same start again replaces it, so a write whose outcome is unknown can be repeated."""
    tx.write(
        "INSERT INTO tk_chunks VALUES (?, ?, ?, ?) ON CONFLICT (owner, turn, start) DO UPDATE SET body = excluded.body",
        identity,
        start,
        tx.encode(text),
    )


def streamed(tx: Tx, identity: str, offset: int = 0) -> str:
    """The stored text from `offset` on. It stops at a gap, which a crash of the database can leave."""
    rows = tx.read(
        "SELECT start, body FROM tk_chunks c WHERE owner = ? AND turn = ? AND start >= (SELECT max(start) "
        "FROM tk_chunks WHERE owner = c.owner AND turn = c.turn AND start <= ?) ORDER BY start",
        identity,
        offset,
    )
    text = ""
    for start, body in rows:
        if start > offset + len(text):
            break
        text += tx.decode(body)[offset + len(text) - start :]
    return text
