"""`turnkeeper users`, `conversations`, `label` and `usage`."""

import shlex
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Annotated

import typer

from turnkeeper import Page
from turnkeeper.cli import options
from turnkeeper.cli.output import say, say_json, say_table
from turnkeeper.domain.inputs import json_object

Search = Annotated[str, typer.Argument(help="What to look for.")]
After = Annotated[str | None, typer.Option(help="Where the page before ended.")]
Limit = Annotated[int, typer.Option(min=1, help="The most to show.")]
Day = Annotated[str | None, typer.Option(help="A day in UTC, which is included.")]


def users(
    search: Search = "",
    db: options.Database = options.DEFAULT_DATABASE,
    tenant: options.Tenant = options.DEFAULT_NAME,
    after: After = None,
    limit: Limit = 100,
    as_json: options.AsJson = False,
) -> None:
    """List a tenant's users, or those whose ids hold SEARCH."""
    with options.existing(db) as keeper:
        found = keeper.users(tenant=tenant, search=search, after=after, limit=limit)
    heads = "USER", "CONVERSATIONS", "LAST ACTIVE"
    _show(found, heads, lambda each: (each.id, str(each.conversations), _time(each.last_active_at)), as_json)


def conversations(
    search: Search = "",
    db: options.Database = options.DEFAULT_DATABASE,
    user: options.UserId = options.DEFAULT_NAME,
    tenant: options.Tenant = options.DEFAULT_NAME,
    archived: Annotated[bool, typer.Option("--archived", help="List the archived ones instead.")] = False,
    metadata: Annotated[str | None, typer.Option(help="A JSON object. Every pair must match.")] = None,
    after: After = None,
    limit: Limit = 100,
    as_json: options.AsJson = False,
) -> None:
    """List a user's conversations, the most recently active first. SEARCH looks in titles, ids and messages."""
    with options.existing(db) as keeper:
        found = keeper.user(user, tenant=tenant).list_conversations(
            search=search, archived=archived, metadata=json_object(metadata), after=after, limit=limit
        )
    _show(found, ("ID", "UPDATED", "TITLE"), lambda each: (each.id, _time(each.updated_at), each.title), as_json)


def label(
    conversation: Annotated[str, typer.Argument(help="Its id.")],
    db: options.Database = options.DEFAULT_DATABASE,
    user: options.UserId = options.DEFAULT_NAME,
    tenant: options.Tenant = options.DEFAULT_NAME,
    title: Annotated[str | None, typer.Option(help="An empty one brings back the automatic title.")] = None,
    archive: Annotated[bool | None, typer.Option("--archive/--unarchive")] = None,
    metadata: Annotated[str | None, typer.Option(help="A JSON object to merge in. Null removes a key.")] = None,
) -> None:
    """Set a conversation's title or metadata, or archive it."""
    with options.existing(db) as keeper:
        chat = keeper.user(user, tenant=tenant).conversation(conversation)
        chat.info()  # A mistyped id must not make a conversation.
        say_json(chat.update(title=title, archived=archive, metadata=json_object(metadata)))


def usage(
    db: options.Database = options.DEFAULT_DATABASE,
    user: Annotated[str | None, typer.Option(help="By default, the whole tenant.")] = None,
    tenant: options.Tenant = options.DEFAULT_NAME,
    by: Annotated[str, typer.Option(help="Any of user, model, day and purpose, with commas.")] = "model",
    since: Day = None,
    until: Day = None,
    as_json: options.AsJson = False,
) -> None:
    """Show totals of model calls and their tokens."""
    names = [name.strip() for name in by.split(",") if name.strip()]
    with options.existing(db) as keeper:
        if user is None:
            found = keeper.usage(tenant=tenant, by=names, since=since, until=until)
        else:
            found = keeper.user(user, tenant=tenant).usage(by=names, since=since, until=until)
    if as_json:
        return say_json(found)
    keys = ["user_id" if name == "user" else name for name in names]
    counts = "calls", "input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens"
    rows = [[*(str(getattr(row, key)) for key in keys), *(f"{getattr(row, key):,}" for key in counts)] for row in found]
    heads = [name.removesuffix("_tokens").upper() for name in (*names, *counts)]
    return say_table([heads, *rows] if rows else [("No model calls.",)])


def _show[Item](page: Page[Item], heads: Sequence[str], row: Callable[[Item], Sequence[str]], as_json: bool) -> None:
    if as_json:
        return say_json(page)
    say_table([heads, *map(row, page)] if page.data else [("None found.",)])
    return say(f"There are more. Pass --after {shlex.quote(page.next)}") if page.next else None


def _time(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M}" if moment else ""
