"""One conversation of one user."""

import os
from collections.abc import Callable, Mapping
from datetime import date
from typing import Any, NamedTuple, Unpack

from turnkeeper.api.async_calls import delegate
from turnkeeper.api.conversation_state import ConversationState
from turnkeeper.api.stream import AsyncStream, Stream
from turnkeeper.api.turn import Turn
from turnkeeper.domain.errors import InvalidInput, NotFound, TurnNotCommitted
from turnkeeper.domain.inputs import check_count, check_id, check_payload, optional_id
from turnkeeper.domain.lists import ConversationInfo
from turnkeeper.domain.messages import Content, Json
from turnkeeper.domain.plan import PromptPlan, SentPrompt
from turnkeeper.domain.records import Begun, Event, Hit, Kind, Message, Reply
from turnkeeper.domain.session import StoredState
from turnkeeper.engine import recall
from turnkeeper.engine.admin import erase, lists
from turnkeeper.engine.core.events import append_event, as_event, as_message
from turnkeeper.engine.prompt import explain, sent
from turnkeeper.engine.turns import append, branching, cancel, remote, run, stream_reader, stream_writer
from turnkeeper.engine.turns.attempt import Answer
from turnkeeper.engine.turns.commit import commit, fail
from turnkeeper.engine.turns.queue import when_free
from turnkeeper.engine.turns.request import (
    ModelArguments,
    PromptArguments,
    TurnArguments,
    TurnRequest,
    check_request,
    read_drafts,
)
from turnkeeper.providers.reading import read_completion, read_usage
from turnkeeper.recall.filters import check_filters
from turnkeeper.session.state import applied, check_change, check_fits
from turnkeeper.store import branches, log
from turnkeeper.store.log import EventRow
from turnkeeper.store.transaction import Tx

_ALL = 2**31 - 1


class Preview(NamedTuple):
    messages: list[Json]
    plan: PromptPlan


class Conversation(ConversationState):
    """A light handle, safe to share between threads. The conversation is created by its first write."""

    def __repr__(self) -> str:
        return f"Conversation({self.id!r})"

    def send(
        self,
        content: Content,
        *,
        replaces: str | None = None,
        regenerate: bool = False,
        **arguments: Unpack[ModelArguments],
    ) -> Reply:
        """Run a turn with the keeper's model.

        `content` is a string, OpenAI-format messages such as tool results, or None to let the assistant speak.
        `replaces` makes it an edit of that message, and `regenerate` a new reply in place of the last.
        """
        request = self._request(content, replaces=replaces, regenerate=regenerate, **arguments)
        return run.send(self._engine.turns, request)

    def stream(
        self,
        content: Content,
        *,
        replaces: str | None = None,
        regenerate: bool = False,
        **arguments: Unpack[ModelArguments],
    ) -> Stream:
        """Like `send`, giving the text as it is written. `replaces` makes it an edit of that message."""
        request = self._request(content, replaces=replaces, regenerate=regenerate, **arguments)
        return Stream(stream_writer.start(self._engine.turns, request))

    def turn(
        self,
        content: Content,
        *,
        replaces: str | None = None,
        regenerate: bool = False,
        **arguments: Unpack[TurnArguments],
    ) -> Turn:
        """A turn in which you call the model. `replaces` makes it an edit of that message."""
        request = self._request(content, replaces=replaces, regenerate=regenerate, own_model=True, **arguments)
        return Turn(self._engine, request)

    def begin(
        self,
        content: Content,
        *,
        lease: float = 120,
        replaces: str | None = None,
        regenerate: bool = False,
        **arguments: Unpack[TurnArguments],
    ) -> Begun:
        """Like `turn`, for a reply that another process will commit. Unless renewed, it lapses in `lease` seconds."""
        request = self._request(content, replaces=replaces, regenerate=regenerate, own_model=True, **arguments)
        return remote.start(self._engine.turns, request, lease)

    def commit(
        self, token: str, reply: object, usage: object = None, *, state: Mapping[str, Any] | None = None
    ) -> Reply:
        """End a turn from `begin`, and change the `state` with it. A second commit gives the first one's reply."""
        completion, attempt = read_completion(reply), remote.rejoin(self._engine.turns, self._ref, token)
        attempt.change = check_change(state or {}, self._engine.db.redactor.for_log)
        check_fits(applied(StoredState(values=self.state.values), attempt.change))
        return commit(attempt, Answer(completion.message, read_usage(usage) or completion.usage))

    def renew(self, token: str) -> None:
        """Start the lease of a turn from `begin` again."""
        remote.renew(self._engine.turns, self._ref, token)

    def fail(self, token: str) -> None:
        """Give up a turn from `begin`. It can then be retried with the same idempotency key."""
        fail(remote.rejoin(self._engine.turns, self._ref, token), TurnNotCommitted())

    def preview(self, content: Content, **arguments: Unpack[PromptArguments]) -> Preview:
        """The prompt and plan that a turn would get now. Writes nothing."""
        prompt = run.preview(
            self._engine.turns, self._request(content, own_model=not self._engine.turns.models.own, **arguments)
        )
        return Preview(prompt.messages, prompt.plan)

    def resume(self, stream_id: str | None = None, *, offset: int = 0) -> Stream:
        """Carry on reading a stream, by default the latest turn's, after its first `offset` characters."""
        identity, offset = optional_id(stream_id, "stream id"), check_count(offset, "offset", 0)
        return Stream(stream_reader.resume(self._engine.turns, self._ref, identity), offset)

    def cancel(self) -> Reply | None:
        """Stop the running turn, on whichever worker, and keep its text so far. None if no turn is running."""
        reply = cancel.cancel(self._engine.turns, self._ref)
        self._engine.executor.freed.send(self._ref.key)
        return reply

    def edit(self, message_id: str, content: Content, **arguments: Unpack[ModelArguments]) -> Reply:
        """Replace a user's message and everything after it, and answer the new one."""
        return self.send(content, replaces=check_id(message_id, "message id"), **arguments)

    def regenerate(self, **arguments: Unpack[ModelArguments]) -> Reply:
        """Replace the last reply with a new one. If the model fails, the old one stays."""
        return self.send(None, regenerate=True, **arguments)

    def rewind(self, message_id: str | None) -> None:
        """Make this message the last on the live branch, even if it was abandoned. None empties the branch."""
        identity = optional_id(message_id, "message id")
        with when_free(self._engine.turns, self._ref) as (tx, conversation):
            branching.rewind(
                tx, conversation, branching.message_in(tx, conversation, identity).position if identity else 0
            )

    def fork(self, id: str | None = None, *, at: str | None = None) -> Conversation:
        """A new conversation that starts with this one's messages, up to the message `at`."""
        identity, at = (
            new_conversation_id() if id is None else check_id(id, "conversation id"),
            optional_id(at, "message id"),
        )
        with when_free(self._engine.turns, self._ref) as (tx, row):
            branching.fork(tx, self._ref, row, identity, at)
        return Conversation(self._engine, self._ref._replace(id=identity))

    def append(self, messages: Content) -> list[Message]:
        """Add history with no model call, all or nothing. A message whose `id` is known adds nothing."""
        drafts = read_drafts(self._engine.turns, messages)
        drafts = [draft._replace(imported=bool(draft.at) or len(drafts) > append.MOST_LIVE) for draft in drafts]
        return append.append_when_free(self._engine.turns, self._ref, drafts)

    def messages(self, *, after: str | None = None, limit: int | None = None) -> list[Message]:
        """The live branch, oldest first. `after` is the id of the last message of the page before."""
        return self._page(branches.oldest, as_message, after, limit)

    def latest(self, count: int, *, before: str | None = None) -> list[Message]:
        """The last messages of the live branch, or those just `before` the one with this id. Oldest first."""
        with self._engine.db.read(self._ref.identity) as tx:
            row, before = self._ref.find(tx)[0], optional_id(before, "message id")
            end = branching.message_in(tx, row, before).position - 1 if before else branches.END
            rows = branches.newest(tx, row.number, 0, end, check_count(count, "count", 0))
            return _as_messages(tx, log.at_positions(tx, [row[0] for row in rows]))

    def info(self) -> ConversationInfo:
        """Its title, preview, times, metadata and the state of its latest turn."""
        with self._engine.db.read(self._ref.identity) as tx:
            return lists.info(tx, self._ref)

    def update(
        self, *, title: str | None = None, archived: bool | None = None, metadata: Mapping[str, Any] | None = None
    ) -> ConversationInfo:
        """An empty `title` brings back the automatic one. `metadata` is merged in, and None removes a key."""
        return lists.update(self._engine.db, self._ref, title, archived, metadata)

    def events(self, *, after: str | None = None, limit: int | None = None) -> list[Event]:
        """Everything that happened here in order, abandoned branches included."""
        return self._page(log.of_conversation, as_event, after, limit)

    def recall(
        self,
        query: str = "",
        *,
        limit: int = 10,
        since: date | str | None = None,
        until: date | str | None = None,
        category: str | None = None,
        metadata: Json | None = None,
    ) -> list[Hit]:
        """Like `user.recall`, but only what this conversation's prompts may hold. Give an agent this one."""
        return recall.recall(
            self._engine.search, self._ref, query, limit, check_filters(since, until, category, metadata)
        )

    def record(self, /, kind: str, data: object = None, **fields: object) -> Event:
        """Log an approval, an error or any event of the application's. It enters no prompt."""
        if check_id(kind, "kind") in set(Kind):
            raise InvalidInput(f"The kind {kind!r} is Turnkeeper's own. Choose another name.")
        if fields and data is not None:
            raise InvalidInput("Give an event's data either as one value or as keywords, not both.")
        payload = self._engine.db.redactor.for_log(check_payload(fields if data is None else data, "event's data"))
        with self._engine.db.write(self._ref.identity) as tx:
            return as_event(tx, append_event(tx, self._ref.open(tx)[0].number, kind, payload))

    def plan(self, reply_id: str | None = None) -> PromptPlan:
        """The stored plan behind a reply, by default this conversation's latest."""
        with self._engine.db.read(self._ref.identity) as tx:
            return explain.plan_behind(tx, self._reply_id(tx, reply_id))

    def prompt(self, reply_id: str | None = None) -> SentPrompt:
        """The messages that the model was sent for a reply, by default this conversation's latest."""
        with self._engine.db.read(self._ref.identity) as tx:
            return sent.rebuild(self._engine.prompt, tx, self._ref.org, self._reply_id(tx, reply_id))

    def delete(self) -> bool:
        """Erase this conversation and all that derives from it, even during a turn. Returns whether it existed."""
        return erase.conversation(self._engine.turns, self._ref)

    adelete = delegate(delete)
    abegin = delegate(begin)
    acommit = delegate(commit)
    arenew = delegate(renew)
    afail = delegate(fail)
    asend = delegate(send)
    apreview = delegate(preview)
    acancel = delegate(cancel)
    aedit = delegate(edit)
    aregenerate = delegate(regenerate)
    arewind = delegate(rewind)
    afork = delegate(fork)
    aappend = delegate(append)
    alatest = delegate(latest)
    amessages = delegate(messages)
    aevents = delegate(events)
    arecall = delegate(recall)
    arecord = delegate(record)
    aprompt = delegate(prompt)
    ainfo = delegate(info)
    aupdate = delegate(update)
    aplan = delegate(plan)

    def astream(
        self,
        content: Content,
        *,
        replaces: str | None = None,
        regenerate: bool = False,
        **arguments: Unpack[ModelArguments],
    ) -> AsyncStream:
        return AsyncStream(
            self._engine, lambda: self.stream(content, replaces=replaces, regenerate=regenerate, **arguments)
        )

    def aresume(self, stream_id: str | None = None, *, offset: int = 0) -> AsyncStream:
        return AsyncStream(self._engine, lambda: self.resume(stream_id, offset=offset))

    def _reply_id(self, tx: Tx, given: str | None) -> str:
        if given is not None:
            return check_id(given, "reply id")
        if (latest := log.last_usage(tx, self._ref.find(tx)[0].number)) is None:
            raise NotFound(f"The conversation {self.id!r} has no reply yet.")
        return latest.id

    def _request(self, content: Content, **arguments: Any) -> TurnRequest:
        return check_request(self._engine.turns, self._ref, content, **arguments)

    def _page[Record](
        self,
        read: Callable[[Tx, int, int, int], list[EventRow]],
        convert: Callable[[Tx, EventRow], Record],
        after: str | None,
        limit: int | None,
    ) -> list[Record]:
        after, limit = optional_id(after, "id"), _ALL if limit is None else check_count(limit, "limit")
        with self._engine.db.read(self._ref.identity) as tx:
            start = log.with_ids(tx, [after]).get(after) if after else None
            if after and start is None:
                raise NotFound(f"This user has no message or event {after!r}.")
            rows = read(tx, self._ref.find(tx)[0].number, start.position if start else 0, limit)
        return [convert(tx, row) for row in rows]


def _as_messages(tx: Tx, events: list[EventRow]) -> list[Message]:
    return [as_message(tx, event) for event in events]


def new_conversation_id() -> str:
    return f"chat_{os.urandom(6).hex()}"
