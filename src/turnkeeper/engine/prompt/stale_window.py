"""Checks a conversation's window against what has since been corrected, forgotten or deleted.

Each message is read once for each change to its owner's tombstones, and not on every turn.
"""

from collections.abc import Sequence
from typing import NamedTuple

from turnkeeper.context.entries import Entry, emptied
from turnkeeper.domain.cache import OwnerCache
from turnkeeper.domain.messages import calls_of, text_of
from turnkeeper.domain.plan import Exclusion, Reason
from turnkeeper.engine import stale_filter
from turnkeeper.engine.core.events import is_undated
from turnkeeper.engine.prompt.runtime import PromptRuntime
from turnkeeper.memory import tombstones
from turnkeeper.memory.tombstones import Statement
from turnkeeper.store import branches
from turnkeeper.store.transaction import Tx

FORGOTTEN = "[Removed: the user asked for this to be forgotten.]"


class _Reading(NamedTuple):
    stated_until: int
    """If it states a forgotten fact, when that was forgotten. Otherwise 0."""
    rest: str
    """If so, its text without that."""
    hinted_until: int
    """The same for a fact that it merely shares a word or a number with."""


_readings: OwnerCache[_Reading] = OwnerCache(8_000_000)
_corrected: OwnerCache[list[tuple[int, int]]] = OwnerCache(100_000)


def without_forgotten(
    runtime: PromptRuntime, tx: Tx, conversation: int, entries: list[Entry], boundary: int
) -> tuple[list[Entry], list[Exclusion]]:
    """The entries with a placeholder for what the user asked to have forgotten, and without those that were deleted.

    Once the window has touched on a forgotten fact, any reply until the forgetting may repeat it in other words.
    """
    hidden = stale_filter.hidden_of(tx)
    if not entries or not (hidden or stale_filter.tombstones_of(tx).requested):
        return entries, []
    question_rows = branches.last_question(tx, conversation, entries[0].position) if entries[0].role != "user" else []
    question, question_hints, touched_until = question_rows[0][0] if question_rows else 0, 0, 0
    found, excluded = [], []
    for each in entries:
        # A turn that is retried or regenerated may have input from before the forgetting.
        is_new = each.position > boundary and each.said_at >= tx.owner.last_retired_at
        if is_new or each.role not in ("user", "assistant", "tool"):
            found.append(each)
            continue
        reading, is_reply = _read(tx, each), each.role != "user"
        if not is_reply:
            question, question_hints = each.position, reading.hinted_until
        reason = stale_filter.why_hidden(hidden, each.position, question * is_reply)
        # Nothing says what a reply in a client's old transcript saw.
        if reason is Reason.EXPOSED or (is_reply and is_undated(each.said_at)):
            touched_until = max(touched_until, reading.hinted_until, question_hints)
        touched_until = max(touched_until, reading.stated_until)
        if reason is Reason.DELETED:
            excluded.append(Exclusion(each.id, reason))
        elif reason is Reason.FORGOTTEN or (is_reply and each.said_at < touched_until):
            found.append(emptied(each, FORGOTTEN, runtime.settings.count))
        elif reading.stated_until:
            found.append(emptied(each, f"{reading.rest} {FORGOTTEN}".lstrip(), runtime.settings.count))
        else:
            found.append(each)
    return found, excluded


def corrected_history(tx: Tx, history: Sequence[Entry]) -> dict[int, set[int]]:
    """By `fact_id`, the positions in `history` that still state an old value of a corrected fact."""
    if not tx.owner.last_retired_at or tx.owner.last_retired_at < (
        since := min((entry.said_at for entry in history), default=branches.END)
    ):
        return {}
    stale: dict[int, set[int]] = {}
    asked: Entry | None = None
    for entry in history:
        asked = entry if entry.role == "user" else asked
        key = _key(tx, entry), asked and (asked.position, asked.tokens)
        if (found := _corrected.get(tx.identity.key, key)) is None:
            found = _corrected.put(tx.identity.key, key, _corrections_of(tx, entry, asked), 1)
        for fact_id, corrected_at in found:
            if corrected_at >= since:
                stale.setdefault(fact_id, set()).add(entry.position)
    return dict(sorted(stale.items()))


def _corrections_of(tx: Tx, entry: Entry, asked: Entry | None) -> list[tuple[int, int]]:
    each = _statement(tx, entry)
    suspects = [pair for pair in stale_filter.tombstones_of(tx).against(each) if pair[1].reason is Reason.SUPERSEDED]
    if suspects and asked and asked is not entry:
        each = each._replace(asked=_statement(tx, asked))
    return [(fact_id, tombstone.before) for fact_id, tombstone in suspects if tombstones.stale_parts(each, tombstone)]


def _read(tx: Tx, entry: Entry) -> _Reading:
    requested = stale_filter.tombstones_of(tx).requested
    if not requested or entry.said_at >= requested[-1].before:
        return _Reading(0, "", 0)
    if (reading := _readings.get(tx.identity.key, key := _key(tx, entry))) is None:
        each, later = _statement(tx, entry), [one for one in requested if entry.said_at < one.before]
        stated = max((one.before for one in later if tombstones.stale_parts(each, one)), default=0)
        hinted = max((one.before for one in later if not one.hints.isdisjoint(each.words)), default=0)
        text = text_of(entry.message) if stated else ""
        rest = text and stale_filter.without_hidden_facts(tx, text, entry.said_at, entry.position, entry.role)
        reading = _readings.put(tx.identity.key, key, _Reading(stated, rest, hinted), len(rest) + 100)
    return reading


def _statement(tx: Tx, entry: Entry) -> Statement:
    text = "\n".join([text_of(entry.message), *map(str, calls_of(entry.message))])
    return stale_filter.statement(tx, text, entry.said_at, entry.position, entry.role)


def _key(tx: Tx, entry: Entry) -> tuple[object, ...]:
    """The tokens tell a message from its placeholder."""
    return tx.owner.tombstones_version, entry.id, entry.position, entry.said_at, entry.tokens
