"""A conversation's oldest and newest open notes, kept in memory until one of its owner's notes changes."""

from collections.abc import Sequence
from typing import NamedTuple

from turnkeeper.context.blocks import Item
from turnkeeper.context.briefing import MOST_DIGESTS, Lane
from turnkeeper.domain.memo import Memo
from turnkeeper.domain.session import Note, NoteKind
from turnkeeper.memory.wording import gist
from turnkeeper.store import notes
from turnkeeper.store.owners import Tx

OLDEST = MOST_DIGESTS
# So many more of the newest are read, since some are on messages that are still in the window.
_NEWEST = MOST_DIGESTS + 40
_ATTRIBUTED = {"tool": ", from a tool", "application": ", from the application", "user": ", from the user"}


class Page(NamedTuple):
    note: Note
    item: Item
    gist: str


_pages: Memo[Page] = Memo(8_000_000)
_lanes: Memo[tuple[object, list[list[Page]]]] = Memo(16_000_000)


def lanes(tx: Tx, conversation: int) -> Sequence[Sequence[Page]]:
    """By lane, each oldest first."""
    key, version = (tx.identity.key, conversation), (tx.hashing, tx.owner.noted)
    if (kept := _lanes.get(key)) and kept[0] == version:
        return kept[1]
    found: list[list[Page]] = [[] for _ in Lane]
    size = 500
    for lane, _, _, body in notes.at_the_ends(tx, conversation, len(Lane), OLDEST, _NEWEST):
        found[lane].append(_pages.get(body) or _pages.put(body, page_of(tx.decode(body, Note)), 4 * len(body)))
        size += len(body)
    _lanes.put(key, (version, found), size)
    return found


def page_of(note: Note) -> Page:
    if note.sender:
        backing = _ATTRIBUTED.get(note.evidence, "") if note.kind is NoteKind.FACT else ""
        return Page(note, Item(note.id, note.text, f"{note.sender}: {note.kind}{backing}", note.number), "")
    label = f"changed {note.kind}" if note.replaces else note.kind.value
    label = f"result {note.position}" if note.kind is NoteKind.TOOL else label
    item = Item(note.id, note.text, label, (note.position << 20) + note.number, note.position, brief=note.brief)
    return Page(note, item, gist(note.text))
