"""Options that several commands take. Each also comes from a `TURNKEEPER_*` variable."""

from typing import Annotated, Literal

import typer

DEFAULT_DATABASE = "turnkeeper.db"
DEFAULT_NAME = "default"

Database = Annotated[str, typer.Option("--db", envvar="TURNKEEPER_DB", help="A SQLite file or a postgresql:// URL.")]
UserId = Annotated[str, typer.Option("--user", envvar="TURNKEEPER_USER", help="Whose conversations and memories.")]
Tenant = Annotated[str, typer.Option("--tenant", envvar="TURNKEEPER_TENANT", help="The user's tenant.")]
ConversationId = Annotated[
    str | None,
    typer.Option("--conversation", envvar="TURNKEEPER_CONVERSATION", help="By default, the user's most recent."),
]
Model = Annotated[str | None, typer.Option("--model", envvar="TURNKEEPER_MODEL", help="openai:NAME or anthropic:NAME.")]
MemoryModel = Annotated[
    str | None,
    typer.Option(
        "--memory-model", envvar="TURNKEEPER_MEMORY_MODEL", help="Extracts memories. By default the model; or 'none'."
    ),
]
Embedder = Annotated[
    str | None, typer.Option("--embedder", envvar="TURNKEEPER_EMBEDDER", help="openai:NAME or onnx:FOLDER.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def memory_model(name: str | None) -> str | Literal[False] | None:
    return False if name == "none" else name or None
