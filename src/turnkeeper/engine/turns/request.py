"""Checks the arguments of a turn, before anything is stored."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple, TypedDict

import msgspec

from turnkeeper.context.blocks import Item
from turnkeeper.context.fitting import Reader
from turnkeeper.domain import inputs
from turnkeeper.domain.errors import InvalidInput
from turnkeeper.domain.messages import Content, Draft, Json, check_messages, is_blank
from turnkeeper.engine.core.conversation_ref import ConversationRef
from turnkeeper.engine.prompt.compiler import Compiler
from turnkeeper.engine.turns.runtime import TurnRuntime
from turnkeeper.protocols.pieces import Piece
from turnkeeper.providers.model import Model
from turnkeeper.providers.reading import read_messages
from turnkeeper.store.transaction import Tx

Documents = str | Iterable[str | Mapping[str, Any]] | None
# Servers count the room that a request keeps for its reply against the window, so a limit is learnt for each amount.
_CHANGING_THE_WINDOW = (
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "extra_body",
    "truncation",
    "context_management",
)


class PromptArguments(TypedDict, total=False):
    system: str | None
    """Replaces the keeper's system text for this turn."""
    tools: Sequence[Mapping[str, Any]] | None
    budget: int | None
    context: Documents
    """Retrieved documents, best first: strings, or dicts with `text` and an optional `id`."""


class TurnArguments(PromptArguments, total=False):
    idempotency_key: str | None
    wait: float | None
    """Seconds to wait for a running turn. 0 refuses at once."""


class ModelArguments(TurnArguments, total=False):
    model: str | None
    """The name of the model that is to answer, if not the keeper's own."""
    options: Mapping[str, Any] | None
    """Passed to the model, as in `{"temperature": 0}`."""


class TurnRequest(NamedTuple):
    turn_id: str
    key: str | None
    drafts: list[Draft]
    compiler: Compiler
    wait: float | None
    options: Mapping[str, Any]
    replaces: str | None
    regenerate: bool
    model: Model | None
    limit_key: object
    """The key under which this model's prompt limit is learnt."""
    transcript: bytes = b""
    """A digest of the client's transcript, if the request came as one.

    It serves as the fingerprint, since a retry of the same transcript may yield other drafts once some are stored.
    """
    after: str | None = None
    """The id of the message that the turn follows, if the client named one. The branch moves there."""
    aside: bool = False
    """Whether the branch moves back once the turn has been answered."""
    note: Json | None = None
    """What the gateway wants stored in the reply's details."""
    relay: Callable[[Piece], object] | None = None
    """Gets every piece of a streamed reply, on the model's thread."""

    @property
    def ref(self) -> ConversationRef:
        return self.compiler.ref

    def fingerprint(self, tx: Tx) -> int:
        """A hash of what a retry must repeat. System text, tools and options are left out: they may hold the time."""
        if not self.key:
            return 0
        inputs = [(draft.id, draft.body) for draft in self.drafts]
        content = [self.ref.id, self.replaces, self.regenerate, inputs]
        return tx.keyed_hash(self.transcript or msgspec.json.encode(content, order="sorted"))


def read_drafts(runtime: TurnRuntime, content: Content) -> list[Draft]:
    checked = check_messages(read_messages(content), runtime.db.now())
    return [draft._replace(body=runtime.db.redactor.for_log(draft.body)) for draft in checked]


def check_request(
    runtime: TurnRuntime,
    ref: ConversationRef,
    content: Content,
    *,
    idempotency_key: str | None = None,
    wait: float | None = None,
    model: str | None = None,
    options: Mapping[str, Any] | None = None,
    replaces: str | None = None,
    regenerate: bool = False,
    own_model: bool = False,
    system: str | None = None,
    tools: Sequence[Mapping[str, Any]] | None = None,
    budget: int | None = None,
    context: Documents = None,
) -> TurnRequest:
    drafts = [] if content is None else read_drafts(runtime, content)
    if content is not None and all(is_blank(draft.body) for draft in drafts):
        raise InvalidInput("The message is empty. To let the assistant speak first, pass None.")
    if regenerate and (drafts or replaces is not None):
        raise InvalidInput("A regeneration takes no content and replaces no message. Pass None as the content.")
    if replaces is not None and not drafts:
        raise InvalidInput("An edit needs the new content.")
    if not isinstance(options, Mapping | None):
        raise InvalidInput("The options must be a dict.")

    changes: dict[str, Any] = {}
    if system is not None:
        changes["system"] = inputs.check_text(system, "system text").strip() and inputs.well_formed(system)
    if budget is not None:
        changes["budget"] = inputs.check_count(budget, "budget")
    if tools:
        changes["tools"] = inputs.check_payload(tools, "list of tools")
        if not isinstance(changes["tools"], list) or not all(isinstance(tool, dict) for tool in changes["tools"]):
            raise InvalidInput("The tools must be a list of definitions in OpenAI's format.")
    if context:
        changes["documents"] = _documents(context)
    options = options or {}
    chosen = (
        None if own_model else runtime.models.named(inputs.optional_id(model or options.get("model"), "model's name"))
    )
    if chosen and chosen.protocol:
        repair = runtime.refusals.of((ref.key, chosen.name))
        changes["reader"] = Reader(chosen.protocol, chosen.name, bool(tools), repair=repair)
    settings = msgspec.structs.replace(runtime.prompt.settings, **changes)

    key = inputs.optional_id(idempotency_key, "idempotency key")
    wait = None if wait is None else inputs.check_number(wait, "wait", 0)
    # The caller's own model may differ from one conversation to the next.
    limit_key = (chosen.name, *(str(options.get(name)) for name in _CHANGING_THE_WINDOW)) if chosen else ref.key
    compiler = Compiler(runtime.prompt, ref, settings, settings.budget).within(runtime.limits.of(limit_key))
    replaces = inputs.optional_id(replaces, "message id")
    return TurnRequest(turn_id(ref, key), key, drafts, compiler, wait, options, replaces, regenerate, chosen, limit_key)


def turn_id(ref: ConversationRef, key: str | None) -> str:
    digest = blake2b(key.encode(), key=ref.identity.key, digest_size=12).digest() if key else os.urandom(12)
    return f"turn_{digest.hex()}"


def _documents(context: Documents) -> list[Item]:
    single = isinstance(context, str | Mapping) or not isinstance(context, Iterable)
    items = []
    for number, given in enumerate(inputs.check_payload([context] if single else list(context or ()), "context")):
        document = given if isinstance(given, dict) else {"text": given}
        text = inputs.check_text(document.get("text"), f"text of context document {number + 1}")
        identity = inputs.optional_id(document.get("id"), f"id of context document {number + 1}")
        items.append(Item(identity or f"context:{number}", text, identity or "", number))
    return items
