"""Lists and searches a tenant's users and a user's conversations, and keeps a conversation's labels."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import batched, islice
from typing import Any

import msgspec

from turnkeeper.domain import inputs, pacing
from turnkeeper.domain.errors import InvalidInput, LimitExceeded, NotFound
from turnkeeper.domain.lists import ConversationInfo, Page, UserInfo
from turnkeeper.domain.messages import Json, text_of
from turnkeeper.domain.metadata import check_metadata, has_pairs, screened_metadata
from turnkeeper.engine import stale_filter
from turnkeeper.engine.core.conversation_ref import ConversationRef
from turnkeeper.engine.core.events import append_event, is_undated
from turnkeeper.engine.core.transactions import Transactions
from turnkeeper.engine.session import overviews
from turnkeeper.store import conversations, log
from turnkeeper.store.admin import lists
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.database import Mode
from turnkeeper.store.log import EventRow
from turnkeeper.store.owners import ANONYMOUS, Identity
from turnkeeper.store.transaction import Tx
from turnkeeper.text.terms import fold

_TITLE, _PREVIEW, _LONGEST_TITLE, _MOST_METADATA = 60, 120, 256, 16_384
# Characters of a message that are screened for secrets before its start is shown.
_SCREENED = 1000
_AT_ONCE = 250
_CREATED = "created"
_CURSOR = re.compile(r"([0-9]{1,18})\.(-?[0-9]{1,18})\.([0-9]{1,18})")


class Labels(msgspec.Struct):
    title: str = ""
    metadata: Json = {}


def users(db: Transactions, tenant: str, search: str, after: str | None, limit: int) -> Page[UserInfo]:
    """Projects and orgs own rows too, and are passed over."""
    found: list[UserInfo] = []
    search, last = (
        search.strip() and inputs.check_id(search.strip(), "search"),
        inputs.optional_id(after, "cursor") or "",
    )
    with db.raw(Mode.READ) as raw:
        while True:
            # A project may share its name with a user, so this asks for a few more than it needs.
            rows = lists.users(raw, tenant, search, last, ANONYMOUS, limit + 3)
            names = {name for key, name, *_ in rows[: limit + 1]}
            found += [
                UserInfo(name, tenant, _moment(said), count)
                for key, name, said, count in rows
                if name in names and Identity.of(tenant, name).key == key
            ]
            if len(found) > limit or len(rows) <= limit + 1:
                return Page(found[:limit], found[limit - 1].id if len(found) > limit else None)
            last = rows[limit][1]


def user(tx: Tx) -> UserInfo | None:
    identity = tx.identity
    if tx.is_new:
        return None
    return UserInfo(identity.name, identity.tenant, _moment(tx.owner.last_said_at), lists.count_conversations(tx))


def page(
    db: Transactions,
    identity: Identity,
    search: str,
    archived: bool | None,
    metadata: Mapping[str, Any] | None,
    after: str | None,
    limit: int,
) -> Page[ConversationInfo]:
    """The cursor holds the log position of the first page, so later pages keep the order as it stood then."""
    cursor = _CURSOR.fullmatch(after) if isinstance(after, str) else None
    if after is not None and not cursor:
        raise InvalidInput("`after` must be the `next` of an earlier page.")
    words, wanted = fold(inputs.check_text(search, "search")).split(), check_metadata(metadata)
    with db.read(identity) as tx:
        upto = min(int(cursor[1]), tx.owner.position) if cursor else tx.owner.position
        order = sorted(lists.by_activity(tx, upto, [0, 1] if archived is None else [int(archived)]), reverse=True)
        keys = {
            number: said for said, number in order if not cursor or (said, number) < (int(cursor[2]), int(cursor[3]))
        }
        rows = list(islice(_matching(tx, list(keys), words, wanted), limit + 1))
        last = rows[limit - 1].number if len(rows) > limit else None
        return Page(_described(tx, rows[:limit]), f"{upto}.{keys[last]}.{last}" if last else None)


def info(tx: Tx, ref: ConversationRef) -> ConversationInfo:
    if not (row := ref.find(tx)[0]).number:
        raise NotFound(f"This user has no conversation {ref.id!r}.")
    return _described(tx, [row])[0]


def update(
    db: Transactions, ref: ConversationRef, title: str | None, archived: bool | None, metadata: Mapping[str, Any] | None
) -> ConversationInfo:
    if not isinstance(archived, bool | None):
        raise InvalidInput("archived must be True or False.")
    if title is not None and len(title := " ".join(inputs.check_text(title, "title").split())) > _LONGEST_TITLE:
        raise LimitExceeded(f"The title is over the limit of {_LONGEST_TITLE} characters.")
    changes = screened_metadata(check_metadata(metadata, _MOST_METADATA) or {}, db.redactor.for_log)
    with db.write(ref.identity) as tx:
        if not (row := ref.find(tx)[0]).number:
            # Its first event gives it a time, so that a new chat heads the list.
            append_event(tx, (row := ref.open(tx)[0]).number, _CREATED, None)
        old = _labels(tx, row)
        merged = {name: value for name, value in (old.metadata | changes).items() if value is not None}
        row.labels = tx.encode(
            Labels(
                old.title if title is None else db.redactor.for_log(title), check_metadata(merged, _MOST_METADATA) or {}
            )
        )
        row.archived = row.archived if archived is None else int(archived)
        conversations.set_labels(tx, row)
        return _described(tx, [row])[0]


def _matching(tx: Tx, numbers: Sequence[int], words: list[str], metadata: Json | None) -> Iterator[ConversationRow]:
    """Content may be encrypted, so the conversations are read a batch at a time until the page is full."""
    for batch in map(list, batched(numbers, _AT_ONCE, strict=False)):
        stored = conversations.with_numbers(tx, batch)
        rows = [stored[number] for number in batch if has_pairs(_labels(tx, stored[number]).metadata, metadata)]
        missing = _missing_words(tx, rows, words) if words else {}
        yield from (row for row in rows if not missing.get(row.number))


def _missing_words(tx: Tx, rows: Sequence[ConversationRow], words: list[str]) -> dict[int, list[str]]:
    """For each conversation, the words that are in neither its id, its titles nor any message that may be shown."""

    def absent(wanted: list[str], text: str) -> list[str]:
        folded = fold(text)
        return [word for word in wanted if word not in folded]

    missing = {row.number: absent(words, f"{row.id} {_title(tx, row)}") for row in rows}
    places = lists.spoken(tx, [number for number, wanted in missing.items() if wanted])
    for some in pacing.paced(batched(places, _AT_ONCE, strict=False)):
        events = {each.position: each for each in log.at_positions(tx, [at for number, at in some if missing[number]])}
        for number, at in some:
            wanted = missing[number]
            # Screening is slow, so it is only for a message that has one of the words.
            if wanted and absent(wanted, text := text_of(tx.decode(events[at].body))) != wanted:
                missing[number] = absent(wanted, _screened(tx, events[at], text))
    return missing


def _described(tx: Tx, rows: Sequence[ConversationRow]) -> list[ConversationInfo]:
    details, found = lists.details(tx, [row.number for row in rows]), []
    ends = log.at_positions(tx, [at for _, _, *positions, _ in details.values() for at in positions if at])
    starts = {each.position: _screened(tx, each, text_of(tx.decode(each.body)).lstrip()[:_SCREENED]) for each in ends}
    for row in rows:
        began, active, opening, last, turn = details[row.number]
        title = _title(tx, row) or _cut(starts.get(opening, ""), _TITLE)
        shown = title, _cut(starts.get(last, ""), _PREVIEW), _moment(began), _moment(active)
        found.append(
            ConversationInfo(
                row.id, *shown, bool(row.archived), _labels(tx, row).metadata, row.project, row.agent, turn
            )
        )
    return found


def _title(tx: Tx, row: ConversationRow) -> str:
    return _labels(tx, row).title or (overview.title if (overview := overviews.of(tx, row)) else "")


def _screened(tx: Tx, message: EventRow, text: str) -> str:
    """A list is on screen all day, so it holds no secret and nothing that the user asked to have forgotten."""
    if stale_filter.hidden_at(tx, [message.position]):
        return ""
    text = tx.redactor.for_memory(tx, text, message.conversation, mask=True)
    return stale_filter.without_hidden_facts(tx, text, message.said_at, message.position, message.role)


def _cut(text: str, most: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most - 1].rstrip()}…"


def _labels(tx: Tx, row: ConversationRow) -> Labels:
    labels: Labels = tx.decode(row.labels, Labels) if row.labels else Labels()
    return labels


def _moment(said_at: int | None) -> datetime | None:
    return None if not said_at or is_undated(said_at) else inputs.from_micros(said_at)
