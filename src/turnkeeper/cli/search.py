"""`turnkeeper search`."""

from typing import Annotated

import typer

from turnkeeper import InvalidInput
from turnkeeper.cli import options
from turnkeeper.cli.output import say, say_json
from turnkeeper.domain.metadata import parse_metadata


def search(
    query: Annotated[list[str] | None, typer.Argument(help="What to look for. A filter needs no words.")] = None,
    db: options.Database = options.DEFAULT_DATABASE,
    user: options.UserId = options.DEFAULT_NAME,
    tenant: options.Tenant = options.DEFAULT_NAME,
    limit: Annotated[int, typer.Option(help="The most hits.")] = 10,
    since: Annotated[str | None, typer.Option(help="The first day, such as 2026-03-01.")] = None,
    until: Annotated[str | None, typer.Option(help="The last day.")] = None,
    category: Annotated[str | None, typer.Option(help="Only memories of this category.")] = None,
    metadata: Annotated[str | None, typer.Option(help="Only memories with the pairs of this JSON object.")] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Show what each signal added to a score.")] = False,
    embedder: options.Embedder = None,
    as_json: options.AsJson = False,
) -> None:
    """Search a user's memories and past messages, as a turn does."""
    if not (query or since or until or category or metadata):
        raise InvalidInput("Give words to look for, or --since, --until, --category or --metadata.")
    with options.existing(db, embedder=embedder or None) as keeper:
        hits = keeper.user(user, tenant=tenant).recall(
            " ".join(query or ()),
            limit=limit,
            since=since,
            until=until,
            category=category,
            metadata=parse_metadata(metadata),
        )
    if as_json:
        return say_json(hits)
    for hit in hits:
        say(f"{hit.score:6.2f}  {hit.day or 'undated   '}  {hit.kind:9}  {hit.id}  {' '.join(hit.text.split())}")
        if explain:
            largest = sorted(hit.signals.items(), key=lambda signal: -abs(signal[1]))
            say("        " + ", ".join(f"{name} {value:+.2f}" for name, value in largest))
    return None if hits else say("Nothing was found.")
