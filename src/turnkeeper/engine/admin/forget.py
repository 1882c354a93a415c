"""Forgets a memory for good. Messages stay in the log, but every copy goes, and no model sees the fact again."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from turnkeeper.domain.memory import Hidden, Method, Status, Tombstone
from turnkeeper.domain.plan import Reason
from turnkeeper.domain.records import Kind
from turnkeeper.engine import stale_filter
from turnkeeper.engine.admin import copies, erase_memories
from turnkeeper.engine.memory import change_log, edit, exposure, supersede
from turnkeeper.engine.session import stored_state
from turnkeeper.store import conversations, jobs, log, memories
from turnkeeper.store.memories import Version
from turnkeeper.store.transaction import Tx
from turnkeeper.text import wording

_CURRENT = Status.ACTIVE, Status.UNCERTAIN


class Reach(NamedTuple):
    """What forgetting a memory deletes, what it leaves, and the tombstones that text is checked against."""

    versions: dict[int, Version]
    spared: list[Version]
    tombstones: dict[int, Tombstone | None]
    against: list[Tombstone]


def reach(tx: Tx, version: Version) -> Reach:
    versions = {each.position: each for each in edit.versions_to_forget(tx, version)}
    others = [each for each in memories.every_version(tx) if each.position not in versions]
    before = max(tx.now, tx.owner.last_said_at + 1)
    tombstones = supersede.tombstones_on_request(tx, list(versions.values()), before)
    against = list(filter(None, tombstones.values()))
    # Claims that were refused, withdrawn or imported may hold the same words under another fact's id.
    for other in others:
        unheld = other.claim.unreviewed or other.status not in (*_CURRENT, Status.SUPERSEDED)
        if unheld and stale_filter.says_any(tx, other.claim.content, 0, 0, against):
            versions[other.position], tombstones[other.position] = other, memories.tombstone_at(tx, other.position)
    return Reach(versions, [each for each in others if each.position not in versions], tombstones, against)


def forget(tx: Tx, version: Version) -> None:
    versions, spared, tombstones, against = reach(tx, version)

    def is_said_in(text: str, said_at: int, position: int = 0) -> bool:
        return stale_filter.says_any(tx, text, said_at, position, against)

    mentions = {
        message.position
        for message in (log.of_kinds(tx, [Kind.MESSAGE]) if against else ())
        if message.role in ("user", "tool") and is_said_in(tx.text(message), message.said_at, message.position)
    }
    replies = exposure.replies_that_saw(tx, list(versions.values()), mentions)
    if any(replies):
        change_log.record(tx, Hidden(0, Reason.FORGOTTEN, (), {}, False, *replies))
    edit.delete_text(tx, tombstones)

    touched = [*mentions, *replies.withheld]
    hints = frozenset().union(*(tombstone.hints for tombstone in against))
    for other in spared:
        _unquote(tx, other, against, hints)
    message_ids = {message.id for message in log.at_positions(tx, touched)}
    copies.remove(tx, copies.Going(versions.values(), message_ids, is_said_in=is_said_in))
    hinting = (
        row.number
        for row in conversations.newest_first(tx)
        if row.overview and not hints.isdisjoint(stale_filter.words_of(tx, " ".join(tx.decode(row.overview).values())))
    )
    conversations.set_overview(tx, [*log.conversations_of(tx, touched), *hinting], None)
    stored_state.realign_all(tx)
    jobs.revoke_leases(tx)


def _unquote(tx: Tx, version: Version, against: Sequence[Tombstone], hints: frozenset[int]) -> None:
    """Another fact's quote may be the very sentence, and its search words may have been taken from it."""
    claim = version.claim

    def hints_at_it(word: str) -> bool:
        return not hints.isdisjoint(stale_filter.words_of(tx, word))

    if claim.quote and stale_filter.says_any(tx, claim.quote, 0, 0, against):
        own = set(wording.content_stems(claim.content))
        runs = (
            "".join(run).strip() for gone, run in groupby(re.findall(r"\S+\s*", claim.quote), hints_at_it) if not gone
        )
        quote = max(runs, key=lambda run: len(own.intersection(wording.content_stems(run))), default=None)
        # With nothing left to quote, it stands as a fact that the user has chosen to keep.
        claim = replace(claim, quote=quote, method=claim.method if quote or claim.vouched else Method.USER_CONFIRMED)
    found_by = [word for word in claim.found_by.split() if not hints_at_it(word)]
    if len(found_by) < len(claim.found_by.split()):
        claim = replace(claim, found_by=" ".join(found_by))
    erase_memories.reword(tx, version, claim)
