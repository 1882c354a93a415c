"""`turnkeeper memories` and `turnkeeper rebuild`."""

import json
import sys
from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated

import typer

from turnkeeper import InvalidInput, Keeper, Memory, NotFound, User
from turnkeeper.cli import options
from turnkeeper.cli.operations import report_jobs
from turnkeeper.cli.output import say, say_json, say_table
from turnkeeper.domain.metadata import parse_metadata


class Action(StrEnum):
    LIST = "list"
    COUNTS = "counts"
    SHOW = "show"
    EDIT = "edit"
    CONFIRM = "confirm"
    REJECT = "reject"
    FORGET = "forget"
    REQUESTS = "requests"


def memories(
    action: Annotated[Action, typer.Argument()] = Action.LIST,
    memory_id: Annotated[str, typer.Argument(help="The memory to act on.")] = "",
    text: Annotated[str, typer.Argument(help="Its new text, for edit.")] = "",
    db: options.Database = options.DEFAULT_DATABASE,
    user: options.UserId = options.DEFAULT_NAME,
    tenant: options.Tenant = options.DEFAULT_NAME,
    status: Annotated[str, typer.Option(help="Which to list: a status, or 'all'.")] = "active",
    as_of: Annotated[str | None, typer.Option(help="List what held at this ISO time.")] = None,
    search: Annotated[str | None, typer.Option(help="Only those with these words, or parts of words.")] = None,
    category: Annotated[str | None, typer.Option(help="Only those of this category.")] = None,
    metadata: Annotated[str | None, typer.Option(help="Only those with the pairs of this JSON object.")] = None,
    order: Annotated[str, typer.Option(help="Which come first: 'oldest' or 'newest'.")] = "oldest",
    after: Annotated[str | None, typer.Option(help="The last id of the page before.")] = None,
    limit: Annotated[int | None, typer.Option(help="The most to list.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """List or count a user's memories, show one's versions and sources, or edit, confirm, reject or forget it.

    `requests` lists what the user has asked, in chats, to have forgotten.
    """
    if text and action is not Action.EDIT:
        raise InvalidInput("Only edit takes a text.")
    with options.existing(db) as keeper:
        owner = keeper.user(user, tenant=tenant)
        if action is Action.FORGET:
            owner.forget(memory_id)
            return say("Forgotten.")
        if action in (Action.LIST, Action.COUNTS, Action.REQUESTS):
            note_unread(keeper, owner)
        if action is Action.REQUESTS:
            return say_json(owner.forget_requests()) if as_json else _show_requests(owner)
        if action is Action.COUNTS:
            return say_json(owner.memory_counts()) if as_json else _show_counts(owner)
        found = {
            Action.LIST: lambda: owner.memories(
                None if status == "all" else status,
                as_of=as_of,
                search=search,
                category=category,
                metadata=parse_metadata(metadata),
                order=order,
                after=after,
                limit=limit,
            ),
            Action.SHOW: lambda: owner.versions(memory_id),
            Action.EDIT: lambda: [owner.edit(memory_id, text)],
            Action.CONFIRM: lambda: [owner.confirm(memory_id)],
            Action.REJECT: lambda: [owner.reject(memory_id)],
        }[action]()
        if as_json:
            return say_json(found)
        if action is not Action.SHOW:
            return show_memories(found)
        for version in found:
            _show_version(owner, version)
    return None


def rebuild(
    db: options.Database = options.DEFAULT_DATABASE,
    extract: Annotated[bool, typer.Option("--extract", help="Instead, extract a user's memories afresh.")] = False,
    summarise: Annotated[
        bool, typer.Option("--summarise", help="Instead, summarise a user's conversations afresh.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="With a memory model, go ahead at the cost shown.")] = False,
    user: options.UserId = options.DEFAULT_NAME,
    tenant: options.Tenant = options.DEFAULT_NAME,
    conversation: Annotated[str | None, typer.Option(help="With --summarise, only this one.")] = None,
    model: options.Model = None,
    memory_model: options.MemoryModel = None,
    embedder: options.Embedder = None,
) -> None:
    """Derive all memories, summaries and the search index from the log again, with no model."""
    reader = options.memory_model(memory_model) if extract or summarise else False
    with options.existing(db, model=model or None, memory_model=reader, embedder=embedder or None) as keeper:
        owner = keeper.user(user, tenant=tenant)
        if not (extract or summarise):
            keeper.rebuild()
            keeper.settle()
            say("Rebuilt.")
            return
        chats = [chat for chat in owner.conversations() if conversation in (None, chat.id)] if summarise else []
        if summarise and not chats:
            raise NotFound(f"The user {user!r} has no such conversation.")
        if extract or reader or (model and reader is None):
            cost = owner.extraction_cost()
            say(f"{cost.messages:,} messages: {cost.calls:,} calls and about {cost.input_tokens:,} input tokens.")
            if not yes:
                say("Add --yes to go ahead.")
                return
        if extract:
            owner.extract()
        for chat in chats:
            chat.resummarise()
        keeper.settle()
        report_jobs(keeper)


def _show_version(user: User, version: Memory) -> None:
    show_memories([version])
    say(f"  {version.type}, {version.method}, confidence {version.confidence:g}")
    if version.metadata:
        say(f"  metadata {json.dumps(version.metadata, ensure_ascii=False)}")
    for source in user.sources(version.id):
        quote = " ".join((version.quote or source.text)[:200].split())
        say(f"  from {source.id} on {source.at.date()}: {quote}")
    for other in map(user.memory, version.conflict_ids):
        say(f"  conflicts with {other.id} ({other.status}): {' '.join(other.content.split())}")


def _show_counts(user: User) -> None:
    counts = user.memory_counts()
    groups = {"status": counts.status, "category": counts.category}
    say_table((group, name, f"{count:,}") for group, counted in groups.items() for name, count in counted.items())


def _show_requests(user: User) -> None:
    requests = user.forget_requests()
    for request in requests:
        say(f"{request.id}  {request.at.date()}")
        for identity, each in user.look_up([*request.memory_ids, *request.message_ids]).items():
            say(f"  {identity}  {' '.join((each.content if isinstance(each, Memory) else each.text).split())[:100]}")
    if not requests:
        say("Nothing is hidden on request.")


def note_unread(keeper: Keeper, user: User) -> None:
    if any((job.kind, job.tenant, job.user_id) == ("extract", user.tenant, user.id) for job in keeper.jobs()):
        say(
            "The memory model has yet to read some of this user's messages, which may add facts or ask to forget. "
            "`turnkeeper worker --drain --model ...` reads them now.",
            file=sys.stderr,
        )


def show_memories(found: Sequence[Memory]) -> None:
    say_table([(memory.id, memory.status, memory.scope, " ".join(memory.content.split())) for memory in found])
    if not found:
        say("Nothing is remembered.")
