"""`turnkeeper erase`, `grant`, `encrypt` and `rotate-key`."""

import os
from typing import Annotated

import typer

from turnkeeper import InvalidInput, NotConfigured, NotFound
from turnkeeper.cli import options
from turnkeeper.cli.memories import note_unread
from turnkeeper.cli.output import say


def erase(
    user: Annotated[str | None, typer.Option(help="Whose data. It is never taken from a variable.")] = None,
    conversation: Annotated[str | None, typer.Option(help="Only this conversation.")] = None,
    message: Annotated[str | None, typer.Option(help="Only this message.")] = None,
    forgotten: Annotated[bool, typer.Option("--forgotten", help="Only what they asked to have forgotten.")] = False,
    expired: Annotated[bool, typer.Option("--expired", help="Instead, all that is past TURNKEEPER_RETENTION.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    db: options.Database = options.DEFAULT_DATABASE,
    tenant: options.Tenant = options.DEFAULT_NAME,
) -> None:
    """Erase a user, a conversation or a message for good, with all that derives from it."""
    parts = [
        part for part in (conversation, message, "what was to be forgotten" if forgotten else None) if part is not None
    ]
    if expired == (user is not None) or len(parts) > (not expired):
        raise InvalidInput(
            "Give --user, with at most one of --conversation, --message and --forgotten, or else --expired."
        )
    with options.existing(db) as keeper:
        if user is None:
            if not os.environ.get("TURNKEEPER_RETENTION"):
                raise NotConfigured('Set TURNKEEPER_RETENTION to the periods in days, as in {"conversations": 90}.')
            return say(
                "Erased {conversations:,} conversations and {memories:,} memories.".format_map(keeper.apply_retention())
            )
        owner = keeper.user(user, tenant=tenant)
        chat = None if conversation is None else owner.conversation(conversation)
        if not yes:
            typer.confirm(f"Erase {f'{parts[0]!r} of ' if parts else 'all of '}the user {user!r}?", abort=True)
        if forgotten:
            note_unread(keeper, owner)
            return say(f"Requests erased: {owner.erase_forgotten():,}.")
        existed = chat.delete() if chat else owner.erase() if message is None else owner.erase_message(message)
    if not existed:
        raise NotFound(
            "There is no such user, conversation or message, so nothing was erased. Check the ids and the tenant."
        )
    return say("Erased.")


def grant(
    role: Annotated[str, typer.Argument(help="reader, writer or none.")],
    user: Annotated[str, typer.Option(help="Who gets it.")],
    project: Annotated[str | None, typer.Option(help="The project that it is in.")] = None,
    org: Annotated[str | None, typer.Option(help="Or the org.")] = None,
    db: options.Database = options.DEFAULT_DATABASE,
    tenant: options.Tenant = options.DEFAULT_NAME,
) -> None:
    """Give a user a role in a project's or an org's shared memories, or take it back."""
    with options.existing(db) as keeper:
        keeper.user(user, tenant=tenant).grant(None if role == "none" else role, project=project, org=org)
    say("Done.")


def encrypt(db: options.Database = options.DEFAULT_DATABASE) -> None:
    """Encrypt a database under TURNKEEPER_ENCRYPTION_KEY. Stop its workers first."""
    options.existing(db, encryption_key=_key(options.KEY), encrypt=True).close()
    say("Encrypted. Backups from before now are not.")


def rotate_key(db: options.Database = options.DEFAULT_DATABASE) -> None:
    """Replace TURNKEEPER_ENCRYPTION_KEY with TURNKEEPER_NEW_ENCRYPTION_KEY."""
    with options.existing(db) as keeper:
        keeper.rotate_key(_key(options.NEW_KEY))
    say("Only the new key opens the database now.")


def _key(variable: str) -> str:
    if not (key := os.environ.get(variable)):
        raise NotConfigured(f"Set {variable} to a secret string.")
    return key
