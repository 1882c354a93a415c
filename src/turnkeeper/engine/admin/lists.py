"""Lists and searches a tenant's users and a user's conversations, and keeps a conversation's labels."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import batched, islice
from typing import Any

import msgspec

from turnkeeper.domain import inputs
from turnkeeper.domain.errors import InvalidInput, LimitExceeded, NotFound
from turnkeeper.domain.lists import ConversationInfo, Page, UserInfo
from turnkeeper.domain.messages import Json, text_of
from turnkeeper.engine import recall
from turnkeeper.engine.core.conversation_ref import ConversationRef
from turnkeeper.engine.core.events import is_undated
from turnkeeper.engine.core.transactions import Transactions
from turnkeeper.engine.search.runtime import SearchRuntime
from turnkeeper.engine.session import overviews
from turnkeeper.recall.filters import check_filters
from turnkeeper.store import conversations, log
from turnkeeper.store.admin import lists
from turnkeeper.store.conversations import ConversationRow
from turnkeeper.store.database import Mode
from turnkeeper.store.owners import ANONYMOUS, Identity
from turnkeeper.store.transaction import Tx

_TITLE, _PREVIEW, _LONGEST_TITLE, _MOST_METADATA = 60, 120, 256, 16_384
# Characters of a message that are screened for secrets before its start is shown.
_SCREENED = 1000
_AT_ONCE, _MOST_HITS = 250, 300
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
    runtime: SearchRuntime,
    ref: ConversationRef,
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
    words, wanted = _folded(inputs.check_text(search, "search")).split(), _check_metadata(metadata or {})
    hits = recall.recall(runtime, ref, search, _MOST_HITS, check_filters(None, None, None)) if words else []
    with runtime.db.read(ref.identity) as tx:
        upto = min(int(cursor[1]), tx.owner.position) if cursor else tx.owner.position
        order = sorted(lists.by_activity(tx, upto, [0, 1] if archived is None else [int(archived)]), reverse=True)
        keys = {
            number: said for said, number in order if not cursor or (said, number) < (int(cursor[2]), int(cursor[3]))
        }
        said = log.with_ids(tx, [hit.id for hit in hits if hit.kind != "memory" and _has_all(hit.text, words)])
        matching = _matching(tx, list(keys), words, wanted, {each.conversation for each in said.values()})
        rows = list(islice(matching, limit + 1))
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
    changes = db.redactor.for_log(_check_metadata({} if metadata is None else metadata))
    with db.write(ref.identity) as tx:
        row = ref.open(tx)[0]
        old = _labels(tx, row)
        merged = {name: value for name, value in (old.metadata | changes).items() if value is not None}
        row.labels = tx.encode(
            Labels(old.title if title is None else db.redactor.for_log(title), _check_metadata(merged))
        )
        row.archived = row.archived if archived is None else int(archived)
        conversations.set_labels(tx, row)
        return _described(tx, [row])[0]


def _matching(
    tx: Tx, numbers: Sequence[int], words: Sequence[str], metadata: Json, with_hits: set[int | None]
) -> Iterator[ConversationRow]:
    """Content may be encrypted, so the conversations are read a batch at a time until the page is full."""
    for batch in map(list, batched(numbers, _AT_ONCE, strict=False)):
        rows, openings = conversations.with_numbers(tx, batch), lists.openings(tx, batch) if words else {}
        for row in map(rows.__getitem__, batch):
            labels = _labels(tx, row)
            if any(labels.metadata.get(name) != value for name, value in metadata.items()):
                continue
            if not words or row.number in with_hits:
                yield row
                continue
            overview = overviews.of(tx, row)
            texts = row.id, labels.title, overview.title if overview else "", _start(tx, openings[row.number])
            if _has_all(" ".join(texts), words):
                yield row


def _described(tx: Tx, rows: Sequence[ConversationRow]) -> list[ConversationInfo]:
    numbers = [row.number for row in rows]
    openings, details, found = lists.openings(tx, numbers), lists.details(tx, numbers), []
    for row in rows:
        labels, overview, (began, active, last, turn) = _labels(tx, row), overviews.of(tx, row), details[row.number]
        title = labels.title or (overview and overview.title) or _shown(tx, row, openings[row.number], _TITLE)
        preview, times = _shown(tx, row, last, _PREVIEW), (_moment(began), _moment(active))
        found.append(
            ConversationInfo(
                row.id, title, preview, *times, bool(row.archived), labels.metadata, row.project, row.agent, turn
            )
        )
    return found


def _shown(tx: Tx, row: ConversationRow, body: bytes | None, most: int) -> str:
    """A list is on screen all day, so secrets are masked in it."""
    text = " ".join(tx.redactor.for_memory(tx, _start(tx, body), row.number, mask=True).split())
    return text if len(text) <= most else f"{text[: most - 1].rstrip()}…"


def _start(tx: Tx, body: bytes | None) -> str:
    return text_of(tx.decode(body)).lstrip()[:_SCREENED] if body else ""


def _labels(tx: Tx, row: ConversationRow) -> Labels:
    labels: Labels = tx.decode(row.labels, Labels) if row.labels else Labels()
    return labels


def _check_metadata(metadata: Mapping[str, Any]) -> Json:
    if not isinstance(checked := inputs.check_json(metadata, "metadata"), dict):
        raise InvalidInput("The metadata must be a dict.")
    if len(msgspec.json.encode(checked)) > _MOST_METADATA:
        raise LimitExceeded(f"The metadata is over the limit of {_MOST_METADATA:,} bytes of JSON.")
    return checked


def _has_all(text: str, words: Sequence[str]) -> bool:
    return all(map(_folded(text).__contains__, words))


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _moment(said_at: int | None) -> datetime | None:
    return None if not said_at or is_undated(said_at) else inputs.from_micros(said_at)
