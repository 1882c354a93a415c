"""Errors as RFC 9457 problems. Each also has OpenAI's `error` object, so that its SDKs show the message."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from turnkeeper.domain import errors
from turnkeeper.domain.errors import TurnkeeperError
from turnkeeper.domain.inputs import well_formed
from turnkeeper.server.encoding import as_json

MEDIA_TYPE = "application/problem+json"
_STATUSES: dict[type, int] = {
    errors.InvalidInput: 400,
    errors.BudgetExceeded: 400,
    errors.PromptTooLong: 400,
    errors.Unauthorized: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Erased: 410,
    errors.LimitExceeded: 413,
    errors.IdempotencyConflict: 422,
    errors.SensitiveData: 422,
    errors.RateLimited: 429,
    errors.DatabaseError: 500,
    errors.NotConfigured: 500,
    errors.ModelError: 502,
    errors.Overloaded: 503,
    errors.ModelUnavailable: 503,
    errors.DatabaseUnavailable: 503,
    TurnkeeperError: 409,
}
_ANTHROPICS = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}
_WAITS = "retry-after", "retry-after-ms"
_CODES = {400: errors.InvalidInput.code, 404: errors.NotFound.code, 413: errors.LimitExceeded.code}


def problem(error: TurnkeeperError, status: int | None = None) -> dict[str, Any]:
    status = status or next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES)
    # The provider found fault with what the client sent, such as a parameter's value.
    if status == 502 and getattr(error.__cause__, "status_code", None) in (400, 422):
        status = 400
    return _problem(status, error.code, str(error), error.retryable)


def respond(body: dict[str, Any], headers: dict[str, str] | None = None) -> Response:
    """Send a problem with `x-should-retry`, since OpenAI's SDKs otherwise retry every 409 and 5xx."""
    headers = {**(headers or {}), "x-should-retry": str(body["retryable"]).lower()}
    headers = {"retry-after": "1"} | headers if body["retryable"] else headers
    headers |= {"www-authenticate": "Bearer"} if body["status"] == 401 else {}
    return as_json(body, body["status"], headers, MEDIA_TYPE)


def respond_to(
    request: Request, body: dict[str, Any], error: Exception | None = None, headers: dict[str, str] | None = None
) -> Response:
    if "/v1/users/" not in (path := request.scope["path"]):
        body = for_the_gateway(body, error, anthropic="/v1/messages" in path or "anthropic-version" in request.headers)
    upstream = getattr(error.__cause__, "response", None) if isinstance(error, errors.ModelError) else None
    waits = {name: upstream.headers[name] for name in _WAITS if name in upstream.headers} if upstream else {}
    return respond(body, (headers or {}) | waits)


def for_the_gateway(body: dict[str, Any], error: Exception | None, *, anthropic: bool) -> dict[str, Any]:
    """A provider's own client expects the provider's status and code, to raise its own class of error.

    A 401 is not passed on, since it is about the server's key and not the client's.
    """
    cause = error.__cause__ if isinstance(error, errors.ModelError) else None
    status = getattr(cause, "status_code", 0)
    if status >= 400 and status != 401:
        body = body | {"status": status, "title": "Error from the provider"}
    if status == 401:
        said = "The model's provider refused the server's own key."
        body = body | {"detail": said, "error": body["error"] | {"message": said}}
    theirs = {name: value for name in ("type", "code", "param") if isinstance(value := getattr(cause, name, 0), str)}
    body = body | {"error": body["error"] | theirs}
    if not anthropic:
        return body
    kind = _ANTHROPICS.get(body["status"], "api_error" if body["status"] >= 500 else "invalid_request_error")
    kind = theirs["type"] if theirs.get("type") in _ANTHROPICS.values() and status != 401 else kind
    return body | {"type": "error", "error": body["error"] | {"type": kind}}


def handle(app: FastAPI) -> None:
    @app.exception_handler(TurnkeeperError)
    async def ours(request: Request, error: TurnkeeperError) -> Response:
        return respond_to(request, problem(error), error)

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> Response:
        faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5])
        return respond_to(request, problem(errors.InvalidInput(well_formed(f"{'; '.join(faults)}."))))

    @app.exception_handler(HTTPException)
    async def other(request: Request, error: HTTPException) -> Response:
        code = _CODES.get(error.status_code, HTTPStatus(error.status_code).name.lower())
        return respond_to(
            request, _problem(error.status_code, code, error.detail, False), None, dict(error.headers or {})
        )

    @app.exception_handler(Exception)
    async def unforeseen(request: Request, error: Exception) -> Response:
        return respond_to(request, problem_of(error))


def problem_of(error: Exception) -> dict[str, Any]:
    if isinstance(error, TurnkeeperError):
        return problem(error)
    return _problem(500, "internal_error", f"The server failed with {type(error).__name__}. See its log.", False)


def _problem(status: int, code: str, detail: str, retryable: bool) -> dict[str, Any]:
    return {
        "type": "about:blank",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "code": code,
        "detail": detail,
        "retryable": retryable,
        "error": {"message": detail, "type": code, "code": code, "param": None},
    }
