"""Health, metrics and the audit log."""

import asyncio
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from protolvq_service.api.context import (
    Limit,
    Reader,
    RequestContext,
    allow,
    context_of,
)
from protolvq_service.api.threads import in_thread
from protolvq_service.errors import UnavailableError
from protolvq_service.schemas.replies import AuditPage, Health
from protolvq_service.store.keys import Role

router = APIRouter(tags=["operations"])
Word = Annotated[str | None, Query(pattern="^[A-Za-z0-9._-]{1,64}$")]
# A service that takes longer to check itself is not ready.
_READY_SECONDS = 5


class Live(Health):
    live: bool = True


class Ready(Health):
    ready: bool = True


@router.head("/v2/health/live", include_in_schema=False)
@router.head("/health/live", include_in_schema=False)
@router.get("/v2/health/live", tags=["Open Inference Protocol"])
@router.get("/health/live")
async def live() -> Live:
    """The process answers."""
    return Live(status="live")


@router.head("/v2/health/ready", include_in_schema=False)
@router.head("/health/ready", include_in_schema=False)
@router.api_route("/health", methods=["GET", "HEAD"], include_in_schema=False)
@router.get("/v2/health/ready", tags=["Open Inference Protocol"])
@router.get("/health/ready")
async def ready(request: Request) -> Ready:
    """The database takes writes, and the storage answers."""
    services = context_of(request).services
    check = partial(in_thread, services.store.check)
    try:
        async with asyncio.timeout(_READY_SECONDS):
            await services.readiness.join(None, check)
    except TimeoutError:
        raise UnavailableError.of(
            "database or the storage", "it is locked, or too slow", is_lasting=False
        ) from None
    return Ready(status="ready")


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(context: Reader) -> PlainTextResponse:
    content = await in_thread(context.services.metrics.render)
    return PlainTextResponse(content, media_type=CONTENT_TYPE_LATEST)


@router.get("/audit")
async def audit(
    context: Annotated[RequestContext, allow(Role.ADMIN)],
    limit: Limit = 100,
    before: Annotated[int | None, Query(ge=1, lt=2**63)] = None,
    action: Word = None,
    request_id: Word = None,
) -> AuditPage:
    """Newest first."""
    return await in_thread(context.store.audit.page, limit, before, action, request_id)
