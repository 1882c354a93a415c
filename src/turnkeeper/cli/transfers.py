"""`turnkeeper export` and `turnkeeper import`."""

from pathlib import Path
from typing import Annotated, NoReturn

import typer

from turnkeeper import ImportReport, InvalidInput, NotFound
from turnkeeper.cli import options
from turnkeeper.cli.output import say
from turnkeeper.formats.archive import is_an_export
from turnkeeper.formats.mem0 import is_mem0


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
        Path,
        typer.Argument(help="A Turnkeeper, ChatGPT or Claude export, OpenAI-format JSON Lines, or mem0's memories."),
    ],
    db: options.Database = options.DEFAULT_DATABASE,
    user: Annotated[
        str | None,
        typer.Option(
            envvar="TURNKEEPER_USER", help="Whose they are. By default, mem0's go to the users that they name."
        ),
    ] = None,
    tenant: options.Tenant = options.DEFAULT_NAME,
    timezone: Annotated[str | None, typer.Option(help="The user's, such as Asia/Seoul.")] = None,
    from_user: Annotated[str | None, typer.Option(help="The user's id in mem0, if it is not --user.")] = None,
) -> None:
    """Add chats or memories to a user, or restore the users of an export. Exits with 1 if any was left out."""
    from rich.console import Console
    from rich.progress import Progress

    if is_mem0(source):
        _import_memories(source, db, user, tenant, timezone, from_user)
    if from_user is not None:
        raise InvalidInput("--from-user is only for mem0's memories, and this file holds none.")
    user = options.DEFAULT_NAME if user is None else user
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
    _finish(report, f"Added {report.messages:,} messages in {report.conversations:,} conversations.")


def _import_memories(
    source: Path, db: str, user: str | None, tenant: str, timezone: str | None, from_user: str | None
) -> NoReturn:
    if user is None and (timezone, from_user) != (None, None):
        raise InvalidInput("--timezone and --from-user are about one user. Name them with --user.")
    with options.keeper(db, background=False) as keeper:
        if user is None:
            report = keeper.import_memories(source, tenant=tenant)
        else:
            report = keeper.user(user, tenant=tenant, timezone=timezone).import_memories(source, from_user=from_user)
    review = " No prompt holds them until they are confirmed: see `turnkeeper memories --status uncertain`."
    _finish(report, f"Added {report.memories:,} memories.{review if report.memories else ''}")


def _finish(report: ImportReport, added: str) -> NoReturn:
    for problem in report.problems:
        say(f"Left out {problem}")
    known = f" {report.known:,} were there already." if report.known else ""
    say(added + known)
    raise typer.Exit(bool(report.problems))
