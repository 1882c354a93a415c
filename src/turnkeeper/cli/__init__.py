"""The `turnkeeper` command. It only parses and prints; the library does the work."""

import io
import sys
from typing import Annotated

import typer

from turnkeeper.cli import (
    chat,
    checking,
    evaluating,
    lists,
    memories,
    operations,
    plans,
    privacy,
    search,
    serving,
    transfers,
)
from turnkeeper.cli.output import complain, say
from turnkeeper.domain.errors import TurnkeeperError

app = typer.Typer(
    help="The stateful backend and memory of an AI chat product.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    serving.serve,
    serving.mcp,
    chat.chat,
    lists.users,
    lists.conversations,
    lists.label,
    lists.usage,
    plans.plan,
    plans.prompt,
    plans.explain,
    search.search,
    memories.memories,
    memories.rebuild,
    transfers.export,
    transfers.import_,
    privacy.erase,
    privacy.grant,
    privacy.encrypt,
    privacy.rotate_key,
    operations.worker,
    operations.jobs,
    operations.verify,
    operations.backup,
    checking.check,
    evaluating.eval_,
):
    app.command(command.__name__.strip("_").replace("_", "-"))(command)
app.add_typer(serving.keys, name="keys")


@app.callback(invoke_without_command=True)
def _options(version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False) -> None:
    if version:
        from importlib import metadata

        say(f"turnkeeper {metadata.version('turnkeeper')}")
        raise typer.Exit


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    try:
        app(prog_name="turnkeeper")
    except TurnkeeperError as error:
        complain(error)
        sys.exit(1)
