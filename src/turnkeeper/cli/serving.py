"""`turnkeeper serve`, `keys` and `mcp`."""

import gc
import logging
import os
import socket
import tempfile
from contextlib import suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from turnkeeper import InvalidInput, NotConfigured
from turnkeeper.cli import options
from turnkeeper.cli.output import say, say_json, say_table

if TYPE_CHECKING:
    from fastapi import FastAPI

# How the command tells its worker processes what it was given.
_SETTINGS = "TURNKEEPER_SERVE_SETTINGS"
_GRACE = 30

keys = typer.Typer(help="Issue, list and revoke the server's keys.", no_args_is_help=True)


def serve(
    db: options.Database = options.DEFAULT_DATABASE,
    host: Annotated[str, typer.Option(envvar="TURNKEEPER_HOST")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(envvar="TURNKEEPER_PORT", min=0, max=65535, help="0 takes any that is free.")
    ] = 8000,
    model: options.Model = None,
    models: Annotated[
        list[str] | None,
        typer.Option(envvar="TURNKEEPER_MODELS", help="Other models that requests may name. Repeat it, or use commas."),
    ] = None,
    memory_model: options.MemoryModel = None,
    embedder: options.Embedder = None,
    system: options.System = None,
    budget: options.Budget = 8000,
    workers: Annotated[int, typer.Option(min=1, help="How many processes.")] = 1,
    allow_origin: Annotated[list[str] | None, typer.Option(help="A site whose pages may call the API.")] = None,
    user_rate: Annotated[int, typer.Option(min=0, help="Requests a minute for a user's key. 0 is no limit.")] = 300,
    tenant_rate: Annotated[int, typer.Option(min=0, help="The same for a tenant's key.")] = 60_000,
    sign_in: Annotated[
        bool, typer.Option("--sign-in", help="Print a link that opens the inspector for a day.")
    ] = False,
    log_turns: Annotated[bool, typer.Option("--log-turns", help="Log a line of JSON for each turn.")] = False,
) -> None:
    """Serve the API, the OpenAI and Anthropic routes and the inspector, until SIGTERM or Ctrl-C."""
    _require("server", "fastapi", "httptools", "prometheus_client", "uvicorn")
    import uvicorn
    from uvicorn.supervisors import Multiprocess

    if db == ":memory:":
        raise InvalidInput("A server needs a file or PostgreSQL, since its keys are kept there.")
    settings = {
        "model": model or None,
        "models": [name for given in models or () for name in given.split(",") if name.strip()],
        "memory_model": options.memory_model(memory_model),
        "embedder": embedder or None,
        "system": system,
        "budget": budget,
    }
    app = {"allow_origins": allow_origin or [], "user_rate": user_rate, "tenant_rate": tenant_rate}
    os.environ[_SETTINGS] = msgspec.json.encode([db, settings, app, log_turns]).decode()
    with options.keeper(db, **settings, background=False) as keeper:
        listener = _listen(host, port)
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        say(f"Serving at {address}. For an OpenAI client, the base URL is {address}/v1.")
        if not (os.environ.get("TURNKEEPER_API_KEY") or any(key.expires_at is None for key in keeper.keys.all())):
            say(f"Your key, which is shown only now: {keeper.keys.issue()[0]}")
        options.note_if_forgetful(keeper)
        if sign_in:
            say(f"Open the inspector: {address}/#key={keeper.keys.issue(days=1)[0]}")
    _raise_open_file_limit()
    config = uvicorn.Config(
        f"{__name__}:application",
        factory=True,
        http="turnkeeper.server.header_limit:HeaderLimitProtocol",
        workers=workers,
        access_log=False,
        log_level="warning",
        server_header=False,
        timeout_graceful_shutdown=_GRACE,
        timeout_keep_alive=75,
    )
    if workers == 1:
        return uvicorn.Server(config).run([listener])
    with tempfile.TemporaryDirectory(prefix="turnkeeper-metrics-") as folder:
        os.environ.setdefault("PROMETHEUS_MULTIPROC_DIR", folder)
        return Multiprocess(config, [listener]).run()


def application() -> FastAPI:
    from turnkeeper.server import create_app

    db, settings, app, log_turns = msgspec.json.decode(os.environ[_SETTINGS])
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("turnkeeper.turns").setLevel(logging.INFO if log_turns else logging.WARNING)
    (keeper := options.keeper(db, **settings)).warm_up()
    served = create_app(keeper, api_key=os.environ.get("TURNKEEPER_API_KEY"), **app)
    # A full collection stops every thread, and most of what it would visit is modules, which are never freed.
    gc.freeze()
    return served


@keys.command()
def issue(
    db: options.Database = options.DEFAULT_DATABASE,
    tenant: options.Tenant = options.DEFAULT_NAME,
    user: Annotated[
        str | None, typer.Option(help="The one user that it reaches. By default, the whole tenant.")
    ] = None,
    org: Annotated[str | None, typer.Option(help="The org that this user is a member of.")] = None,
    days: Annotated[float | None, typer.Option(help="How long it lasts. By default, until it is revoked.")] = None,
) -> None:
    """Print a new key. Only its hash is stored."""
    with options.keeper(db, background=False) as keeper:
        say(keeper.keys.issue(tenant=tenant, user=user, org=org, days=days)[0])


@keys.command("list")
def list_keys(db: options.Database = options.DEFAULT_DATABASE, as_json: options.AsJson = False) -> None:
    """List the keys that work."""
    with options.existing(db) as keeper:
        found = keeper.keys.all()
    rows = [
        (
            k.id,
            k.tenant,
            k.user_id or "(all)",
            str(k.created_at.date()),
            str(k.expires_at.date()) if k.expires_at else "",
        )
        for k in found
    ]
    return say_json(found) if as_json else say_table([("ID", "TENANT", "USER", "ISSUED", "EXPIRES"), *rows])


@keys.command()
def revoke(
    key: Annotated[str, typer.Argument(help="Its id, or the key itself.")],
    db: options.Database = options.DEFAULT_DATABASE,
) -> None:
    """Stop a key from working, on every worker at once."""
    with options.existing(db) as keeper:
        found = keeper.keys.check(key)
        keeper.keys.revoke(found.id if found else key)
    say("Revoked.")


def mcp(
    db: options.Database = options.DEFAULT_DATABASE,
    user: options.UserId = options.DEFAULT_NAME,
    tenant: options.Tenant = options.DEFAULT_NAME,
    project: Annotated[str | None, typer.Option(help="Confine it to this project.")] = None,
    agent: Annotated[str | None, typer.Option(help="Confine it to what this agent may see.")] = None,
    embedder: options.Embedder = None,
) -> None:
    """Serve one user's memory to an MCP client, over standard input and output."""
    _require("mcp", "mcp")
    from turnkeeper.integrations.mcp import create_server

    with options.keeper(db, embedder=embedder or None) as keeper:
        create_server(keeper.user(user, tenant=tenant), project=project, agent=agent).run()


def _require(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise NotConfigured(f"This command needs Turnkeeper's [{extra}] extra.")


def _raise_open_file_limit() -> None:
    """Each stream holds two sockets, and the usual soft limit is 1,024. Worker processes inherit the new one."""
    # Windows has no such limit, and macOS may refuse a hard limit of "unlimited".
    with suppress(ImportError, ValueError, OSError):
        import resource

        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def _listen(host: str, port: int) -> socket.socket:
    """Before any key is shown, so that a busy port does not cost the one sight of it."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise InvalidInput(
            f"Cannot listen on {host}:{port}: {os.strerror(error.errno or 0)}. Choose another with --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
