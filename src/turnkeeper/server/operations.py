"""Routes for whoever runs the product: usage, background jobs and metrics."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from turnkeeper import Forbidden, Job, UsageTotal
from turnkeeper.api.metrics import CONTENT_TYPE
from turnkeeper.server.callers import Caller, Calling, TheUser
from turnkeeper.server.encoding import as_json

router = APIRouter(tags=["Operations"])
Grouping = Annotated[list[Literal["user", "model", "day", "purpose"]] | None, Query(description="By default, `model`.")]
Day = Annotated[str | None, Query(description="A day in UTC, which is included.", examples=["2026-03-01"])]


@router.get("/v1/usage", response_model=list[UsageTotal])
async def usage(caller: Calling, by: Grouping = None, since: Day = None, until: Day = None) -> Response:
    """Totals of the tenant's model calls."""
    caller.require_tenant()
    return as_json(await caller.keeper.ausage(tenant=caller.tenant, by=by or "model", since=since, until=until))


@router.get("/v1/users/{user_id}/usage", response_model=list[UsageTotal])
async def usage_of_a_user(user: TheUser, by: Grouping = None, since: Day = None, until: Day = None) -> Response:
    """Totals of the model calls made for one user."""
    return as_json(await user.ausage(by=by or "model", since=since, until=until))


@router.get("/v1/jobs", response_model=list[Job])
async def jobs(caller: Calling, status: Literal["pending", "running", "parked"] | None = None) -> Response:
    """The background work that is not done yet."""
    return as_json([job for job in await caller.keeper.ajobs(tenant=_whose(caller)) if status in (None, job.status)])


@router.post("/v1/jobs/retry", response_model=dict[str, int])
async def retry_jobs(caller: Calling) -> Response:
    """Queue the parked jobs again."""
    return as_json({"queued": await caller.keeper.aretry_jobs(tenant=_whose(caller))})


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(caller: Calling) -> Response:
    """For Prometheus. They cover every tenant."""
    caller.require_tenant()
    if caller.key.tenant != "default":
        raise Forbidden("Metrics need TURNKEEPER_API_KEY, or a key of the default tenant.")
    return Response(await caller.request.app.state.metrics.arender(), media_type=CONTENT_TYPE)


def _whose(caller: Caller) -> str | None:
    """The operator reaches every tenant's jobs, unless they name one."""
    caller.require_tenant()
    return None if caller.is_the_operator and not caller.header("x-tenant-id") else caller.tenant
