"""Builds the FastAPI application, with one check of API keys and body sizes in front of the routes."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib import metadata
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from turnkeeper import Keeper
from turnkeeper.api.completions import Completions
from turnkeeper.api.metrics import Metrics
from turnkeeper.domain.errors import Overloaded, TurnkeeperError
from turnkeeper.domain.inputs import MAX_REQUEST_BYTES, check_size
from turnkeeper.server import conversations, markdown, memories, operations, problems, turns, users
from turnkeeper.server.callers import Authenticator
from turnkeeper.server.encoding import as_json
from turnkeeper.server.gateway import chat, messages, models, responses
from turnkeeper.server.gateway import conversations as items
from turnkeeper.server.schemas import Problem
from turnkeeper.server.value_limit import ValueLimitMiddleware

_INSPECTOR = Path(__file__).with_name("inspector")
# Seconds for which streams whose readers have left may still finish, once the server has stopped taking requests.
_CLOSING = 10
_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


def create_app(
    keeper: Keeper,
    *,
    api_key: str | None = None,
    allow_origins: Sequence[str] = (),
    user_rate: int = 300,
    tenant_rate: int = 60_000,
) -> FastAPI:
    """An ASGI application. It takes `api_key` and the keys in `keeper.keys`, and closes the keeper when it stops."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        await keeper.aclose(_CLOSING)
        app.state.completions.close()

    app = FastAPI(
        title="Turnkeeper",
        version=metadata.version("turnkeeper"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        lifespan=lifespan,
        # FastAPI's log records hold exceptions' messages, which may quote a conversation.
        telemetry={"logs": False},
        responses={
            status: {
                "description": "A problem",
                "content": {problems.MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
            }
            for status in ("4XX", "5XX")
        },
    )
    app.state.authenticator = Authenticator(keeper, api_key, allow_origins, user_rate, tenant_rate)
    app.state.completions = Completions(keeper)
    app.state.metrics = Metrics(keeper)
    gateway = chat, responses, items, messages, models
    for module in (*gateway, turns, conversations, memories, users, operations, markdown):
        app.include_router(module.router)
    app.mount("/inspector", StaticFiles(directory=_INSPECTOR))
    problems.handle(app)
    app.add_middleware(ValueLimitMiddleware)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_REQUEST_BYTES)
    app.add_middleware(_AuthMiddleware, authenticator=app.state.authenticator)
    if allow_origins:
        app.add_middleware(
            CORSMiddleware, allow_origins=allow_origins, allow_methods=["*"], allow_headers=["*"], expose_headers=["*"]
        )

    @app.get("/", include_in_schema=False)
    async def inspector() -> Response:
        return FileResponse(_INSPECTOR / "index.html")

    @app.get("/healthz", tags=["Server"])
    async def alive() -> Response:
        """The process is up. It needs no key."""
        return as_json({"status": "ok"})

    @app.get("/readyz", tags=["Server"])
    async def ready() -> Response:
        """The database answers, and there is room for another turn. It needs no key, and so gives no details."""
        if app.state.completions.is_overloaded:
            return as_json({"status": Overloaded.code}, 503)
        try:
            await keeper.keys.acheck("")
        except TurnkeeperError as error:
            return as_json({"status": error.code}, 503)
        return as_json({"status": "ok"})

    return app


class _AuthMiddleware:
    """Checks the API key of every request for /v1 or /metrics, and adds security headers to responses.

    It is middleware so that the key is checked before any body is read, and so that no new route can skip the check.
    """

    def __init__(self, app: ASGIApp, authenticator: Authenticator) -> None:
        self._app, self._authenticator = app, authenticator

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if scope["path"].removeprefix(scope.get("root_path", "")).startswith(("/v1", "/metrics")):
            scope["path"], request = scope["raw_path"].decode("latin-1"), Request(scope)
            scheme, _, secret = request.headers.get("authorization", "").partition(" ")
            try:
                secret = secret if scheme.lower() == "bearer" else request.headers.get("x-api-key", "")
                request.state.key = await self._authenticator.admit(request, secret.strip())
                check_size(int(request.headers.get("content-length") or 0))
            except TurnkeeperError as error:
                return await problems.respond_to(request, problems.problem(error))(scope, receive, with_headers)
        return await self._app(scope, receive, with_headers)
