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


def handle(app: FastAPI) -> None:
    @app.exception_handler(TurnkeeperError)
    async def ours(request: Request, error: TurnkeeperError) -> Response:
        body, cause = problem(error), error.__cause__
        upstream = getattr(cause, "response", None) if isinstance(error, errors.ModelError) else None
        if upstream is None:
            return respond(body)
        if upstream.status_code == 429 and "/v1/users/" not in request.url.path:
            # A provider's own client expects the provider's status and code, to raise its own class of error.
            body = _problem(429, error.code, str(error), error.retryable)
            body["error"]["code"] = getattr(cause, "code", None) or error.code
        return respond(body, {name: upstream.headers[name] for name in _WAITS if name in upstream.headers})

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> Response:
        faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5])
        return respond(problem(errors.InvalidInput(well_formed(f"{'; '.join(faults)}."))))

    @app.exception_handler(HTTPException)
    async def other(_: Request, error: HTTPException) -> Response:
        code = _CODES.get(error.status_code, HTTPStatus(error.status_code).name.lower())
        return respond(_problem(error.status_code, code, error.detail, False), dict(error.headers or {}))

    @app.exception_handler(Exception)
    async def unforeseen(_: Request, error: Exception) -> Response:
        return respond(problem_of(error))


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
