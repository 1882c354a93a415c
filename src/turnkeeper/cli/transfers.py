"""`turnkeeper export` and `turnkeeper import`."""

from pathlib import Path
from typing import Annotated

import typer

from turnkeeper import InvalidInput, NotFound
from turnkeeper.cli import options
from turnkeeper.cli.output import say
from turnkeeper.formats.archive import is_an_export


def export(
    target: Annotated[Path, typer.Argument(help="The file to write. It must not exist.")],
    db: options.Database = options.DEFAULT_DATABASE,
    user: Annotated[str | None, typer.Option(envvar="TURNKEEPER_USER", help="By default, everyone.")] = None,
    tenant: Annotated[
        str | None, typer.Option(envvar="TURNKEEPER_TENANT", help="Only this one, or the user's.")
    ] = None,
) -> None:
    """Write all that is stored, of one user or of all, as JSON Lines."""
    with options.existing(db) as keeper:
        owners = (
            None if user is None else [keeper.user(user, tenant=options.DEFAULT_NAME if tenant is None else tenant)]
        )
        if owners and not (owners[0].conversations() or owners[0].memories(None)):
            raise NotFound(f"Nothing is stored of the user {user!r}.")
        keeper.export(target, owners, tenant=None if owners else tenant)
    say(f"Wrote {target}.")


def import_(
    source: Annotated[
        Path, typer.Argument(help="A Turnkeeper, ChatGPT or Claude export, or OpenAI-format JSON Lines.")
    ],
    db: options.Database = options.DEFAULT_DATABASE,
    user: options.UserId = options.DEFAULT_NAME,
    tenant: options.Tenant = options.DEFAULT_NAME,
    timezone: Annotated[str | None, typer.Option(help="The user's, such as Asia/Seoul.")] = None,
) -> None:
    """Add chats to a user, or restore the users of an export. Exits with 1 if any was left out."""
    from rich.console import Console
    from rich.progress import Progress

    own, console = is_an_export(source), Console(stderr=True)
    if own and (user, tenant) != (options.DEFAULT_NAME,) * 2:
        raise InvalidInput("Turnkeeper's own export names its users and tenants. Leave out --user and --tenant.")
    with (
        options.keeper(db, background=False) as keeper,
        Progress(console=console, transient=True, disable=not console.is_terminal) as bar,
    ):
        task = bar.add_task("Reading", total=1)
        read = keeper.restore if own else keeper.user(user, tenant=tenant, timezone=timezone).import_chats
        report = read(source, progress=lambda share: bar.update(task, completed=share))
        bar.remove_task(task)
        bar.add_task("Indexing", total=None)
        keeper.settle()
    for problem in report.problems:
        say(f"Left out {problem}")
    known = f" {report.known:,} were there already." if report.known else ""
    say(f"Added {report.messages:,} messages in {report.conversations:,} conversations.{known}")
    raise typer.Exit(bool(report.problems))
