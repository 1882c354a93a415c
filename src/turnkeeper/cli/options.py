"""Options that several commands take. Each also comes from a `TURNKEEPER_*` variable."""

import os
import sys
from typing import Annotated, Any, Literal

import msgspec
import typer

from turnkeeper import InvalidInput, Keeper
from turnkeeper.cli.output import say

DEFAULT_DATABASE = "turnkeeper.db"
DEFAULT_NAME = "default"
KEY, NEW_KEY = "TURNKEEPER_ENCRYPTION_KEY", "TURNKEEPER_NEW_ENCRYPTION_KEY"
NO_MEMORY_MODEL = (
    "No memory model is set, so only the plainest statements in English and Korean become facts, and most "
    "corrections are missed. Set one with --model or --memory-model."
)

Database = Annotated[str, typer.Option("--db", envvar="TURNKEEPER_DB", help="A SQLite file or a postgresql:// URL.")]
UserId = Annotated[str, typer.Option("--user", envvar="TURNKEEPER_USER", help="Whose conversations and memories.")]
Tenant = Annotated[str, typer.Option("--tenant", envvar="TURNKEEPER_TENANT", help="The user's tenant.")]
ConversationId = Annotated[
    str | None,
    typer.Option("--conversation", envvar="TURNKEEPER_CONVERSATION", help="By default, the user's most recent."),
]
Model = Annotated[
    str | None,
    typer.Option("--model", envvar="TURNKEEPER_MODEL", help="openai:NAME, responses:NAME or anthropic:NAME."),
]
MemoryModel = Annotated[
    str | None,
    typer.Option(
        "--memory-model", envvar="TURNKEEPER_MEMORY_MODEL", help="Extracts memories. By default the model; or 'none'."
    ),
]
Embedder = Annotated[
    str | None, typer.Option("--embedder", envvar="TURNKEEPER_EMBEDDER", help="openai:NAME or onnx:FOLDER.")
]
System = Annotated[str | None, typer.Option(envvar="TURNKEEPER_SYSTEM", help="The system text.")]
Budget = Annotated[int, typer.Option(envvar="TURNKEEPER_BUDGET", help="The most tokens in a prompt.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def keeper(db: str, **settings: Any) -> Keeper:
    """Keys and privacy rules come from variables alone: a command line is seen by everyone on the machine."""
    keys = [os.environ[name] for name in (KEY, NEW_KEY) if name in os.environ]
    given: dict[str, Any] = from_variables() | {
        "retention": _json("TURNKEEPER_RETENTION"),
        "encryption_key": keys or None,
    }
    for name in ("model_timeout", "max_turns"):
        if (limit := _json(f"TURNKEEPER_{name.upper()}")) is not None:
            given[name] = limit
    return Keeper(db, **(given | settings))


def note_if_forgetful(opened: Keeper) -> None:
    if not opened.has_memory_model:
        say(NO_MEMORY_MODEL, file=sys.stderr)


def from_variables() -> dict[str, Any]:
    """The settings that decide what is remembered."""
    given = {name: _json(f"TURNKEEPER_{name.upper()}") for name in ("privacy", "detectors", "memory_categories")}
    if (delay := _json("TURNKEEPER_MEMORY_DELAY")) is not None:
        given["memory_delay"] = delay
    return given | {"memory_instructions": os.environ.get("TURNKEEPER_MEMORY_INSTRUCTIONS")}


def existing(db: str, **settings: Any) -> Keeper:
    """For a command that neither creates a database nor runs its jobs unasked."""
    return keeper(db, **({"create": False, "background": False} | settings))


def _json(variable: str) -> Any:
    try:
        return msgspec.json.decode(os.environ.get(variable) or "null")
    except msgspec.DecodeError as error:
        raise InvalidInput(f"{variable} must be JSON: {error}.") from None


def memory_model(name: str | None) -> str | Literal[False] | None:
    return False if name == "none" else name or None
