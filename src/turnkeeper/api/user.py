"""One user. Everything reached from here is confined to their rows."""

import os
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from typing import Any, Literal

from turnkeeper.api.async_calls import delegate
from turnkeeper.api.conversation import Conversation, new_conversation_id
from turnkeeper.api.user_memories import UserMemories
from turnkeeper.domain import inputs
from turnkeeper.domain.errors import InvalidInput, NotFound
from turnkeeper.domain.lists import ConversationInfo, Page, UsageTotal, UserInfo
from turnkeeper.domain.memory import Memory, Scope
from turnkeeper.domain.messages import Json
from turnkeeper.domain.plan import PromptPlan, SentPrompt
from turnkeeper.domain.records import Explanation, Hit, ImportReport, Kind, Message
from turnkeeper.engine import recall
from turnkeeper.engine.admin import erase, export, import_chats, lists
from turnkeeper.engine.core.conversation_ref import ConversationRef
from turnkeeper.engine.core.events import as_message
from turnkeeper.engine.core.usage import Days, totals_of
from turnkeeper.engine.memory import sharing
from turnkeeper.engine.prompt import explain, sent
from turnkeeper.privacy.access import Group, Role
from turnkeeper.recall.filters import check_filters
from turnkeeper.store import conversations, log
from turnkeeper.store import sharing as grants
from turnkeeper.store.conversations import Access
from turnkeeper.store.log import EventRow
from turnkeeper.store.transaction import Tx

_ACCESS = {True: Access.FEED, "read": Access.READ, False: Access.NONE}


class User(UserMemories):
    """A light handle, safe to share between threads. The user is created by their first write."""

    def __repr__(self) -> str:
        return f"User({self.id!r}, tenant={self.tenant!r})"

    def conversation(
        self, id: str, *, project: str | None = None, agent: str | None = None, memory: bool | Literal["read"] = True
    ) -> Conversation:
        """`memory=False` neither reads nor feeds memory and recall; `"read"` only reads."""
        if not isinstance(memory, bool) and memory != "read":
            raise InvalidInput("memory must be True, False or 'read'.")
        names = inputs.optional_id(project, "project"), inputs.optional_id(agent, "agent")
        ref = ConversationRef(
            self._identity, self._zone, inputs.check_id(id, "conversation id"), *names, _ACCESS[memory], self.org
        )
        return Conversation(self._engine, ref)

    def new_conversation(self) -> Conversation:
        """A conversation with a random id."""
        return self.conversation(new_conversation_id())

    def conversations(self) -> list[Conversation]:
        """The most recently active first."""
        with self._engine.db.read(self._identity) as tx:
            return [self.conversation(row.id) for row in conversations.newest_first(tx)]

    def list_conversations(
        self,
        *,
        search: str = "",
        archived: bool | None = False,
        metadata: Mapping[str, Any] | None = None,
        after: str | None = None,
        limit: int = 100,
    ) -> Page[ConversationInfo]:
        """A page for a sidebar, the most recently active first. `archived=None` gives both kinds.

        `search` looks in titles, ids and messages. Every pair of `metadata` must match.
        """
        ref, limit = ConversationRef(self._identity, self._zone, ""), inputs.check_count(limit, "limit")
        return lists.page(self._engine.search, ref, search, archived, metadata, after, limit)

    def info(self) -> UserInfo | None:
        """None if nothing is stored of this user."""
        with self._engine.db.read(self._identity) as tx:
            return lists.user(tx)

    def usage(self, *, by: str | Iterable[str] = "model", since: Days = None, until: Days = None) -> list[UsageTotal]:
        """Totals of the model calls made for this user, by any of "model", "day" and "purpose". Days are in UTC."""
        return totals_of(self._engine.db, self._identity.key, by, since, until)

    def prompt(self, reply_id: str) -> SentPrompt:
        """The messages that the model was sent for one of this user's replies."""
        with self._engine.db.read(self._identity) as tx:
            return sent.rebuild(self._engine.prompt, tx, self.org, inputs.check_id(reply_id, "reply id"))

    def conversation_of(self, message_id: str) -> Conversation:
        """The conversation in which a message was written."""
        with self._engine.db.read(self._identity) as tx:
            event = _message(tx, message_id)
            return self.conversation(conversations.numbered(tx, event.conversation or 0).id)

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
        """Active memories and past messages, from every scope, best first.

        `since` and `until` are days, both included. A `category` or `metadata` leaves only the memories that have it.
        With a filter and no words, it lists the newest.
        """
        return recall.recall(
            self._engine.search,
            ConversationRef(self._identity, self._zone, "", org=self.org),
            query,
            limit,
            check_filters(since, until, category, metadata),
        )

    def message(self, id: str) -> Message:
        """One of this user's messages, from any conversation or branch."""
        with self._engine.db.read(self._identity) as tx:
            return as_message(tx, _message(tx, id))

    def plan(self, reply_id: str) -> PromptPlan:
        """The stored plan behind one of this user's replies."""
        with self._engine.db.read(self._identity) as tx:
            return explain.plan_behind(tx, inputs.check_id(reply_id, "reply id"))

    def explain(self, reply_id: str) -> Explanation:
        """The memories and past messages that a reply was reminded of, and the messages behind those memories."""
        with self._engine.db.read(self._identity) as tx:
            shared = list(sharing.readable(tx, self.org).values())
            return explain.explain(tx, shared, inputs.check_id(reply_id, "reply id"))

    def look_up(self, ids: Iterable[str]) -> dict[str, Memory | Message]:
        """The memories and messages that a plan's ids name. Those that are no longer stored are left out."""
        with self._engine.db.read(self._identity) as tx:
            shared = list(sharing.readable(tx, self.org).values())
            return explain.look_up(tx, shared, [inputs.check_id(each, "id") for each in ids])

    def replies_using(self, memory_id: str) -> list[Message]:
        """This user's replies whose prompts held that version of a memory, oldest first."""
        with self._engine.db.read(self._identity) as tx:
            return explain.replies_using(tx, inputs.check_id(memory_id, "memory id"))

    def grant(self, role: str | None, *, project: str | None = None, org: str | None = None) -> None:
        """Make this user a `"reader"` or a `"writer"` of a project's or an org's memories. None takes it back."""
        if (project is None) == (org is None):
            raise InvalidInput("A role is granted in either a project or an org. Name one.")
        scope, name = (Scope.PROJECT, project) if org is None else (Scope.ORG, org)
        granted = None if role is None else inputs.check_choice(role, Role, "role").value
        with self._engine.db.write(self._identity) as tx:
            grants.grant(tx, scope.value, inputs.check_id(name, scope), granted)

    def roles(self) -> dict[Group, Role]:
        """This user's role in each project and in their org, keyed by (scope, name)."""
        with self._engine.db.read(self._identity) as tx:
            return sharing.roles(tx, self.org)

    def export(self) -> list[Json]:
        """All that is stored of this user, as the records of an export. `keeper.export` writes them to a file."""
        return list(export.records(self._engine.db, [self._identity]))

    def import_chats(
        self, path: str | os.PathLike[str], *, progress: Callable[[float], object] | None = None
    ) -> ImportReport:
        """Import a ChatGPT or Claude export, or OpenAI-format JSON Lines. `progress` is given the fraction done."""
        return import_chats.chats(self._engine.turns, ConversationRef(self._identity, self._zone, ""), path, progress)

    def erase_message(self, id: str) -> bool:
        """Erase one message and all that derives from it. Returns whether it was stored."""
        return erase.message(self._engine.ingest, self._identity, inputs.check_id(id, "message id"))

    def erase_forgotten(self) -> int:
        """Erase for good what `forget_requests` lists. Returns how many requests there were."""
        return erase.forgotten(self._engine.ingest, self._identity)

    def erase(self) -> bool:
        """Erase all that is stored of this user, and the memories that they shared. Returns whether there was any."""
        return erase.user(self._engine.ingest, self._identity)

    aconversations = delegate(conversations)
    alist_conversations = delegate(list_conversations)
    ainfo = delegate(info)
    ausage = delegate(usage)
    aprompt = delegate(prompt)
    aconversation_of = delegate(conversation_of)
    arecall = delegate(recall)
    amessage = delegate(message)
    aplan = delegate(plan)
    alook_up = delegate(look_up)
    aexplain = delegate(explain)
    areplies_using = delegate(replies_using)
    agrant = delegate(grant)
    aroles = delegate(roles)
    aexport = delegate(export)
    aimport_chats = delegate(import_chats)
    aerase_message = delegate(erase_message)
    aerase_forgotten = delegate(erase_forgotten)
    aerase = delegate(erase)


def _message(tx: Tx, identity: str) -> EventRow:
    event = log.with_ids(tx, [inputs.check_id(identity, "message id")]).get(identity)
    if event is None or event.kind != Kind.MESSAGE:
        raise NotFound(f"This user has no message {identity!r}.")
    return event
