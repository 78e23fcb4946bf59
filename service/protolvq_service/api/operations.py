"""Health, metrics and the audit log."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from protolvq_service.api.context import Limit, Reader, Visit, allow, visit_of
from protolvq_service.api.threads import in_thread
from protolvq_service.schemas.replies import AuditPage, Health
from protolvq_service.store.keys import Role

router = APIRouter(tags=["operations"])
Word = Annotated[str | None, Query(pattern="^[A-Za-z0-9._-]{1,64}$")]


@router.get("/v2/health/live", tags=["Open Inference Protocol"])
@router.get("/health/live")
async def live() -> Health:
    """The process answers."""
    return Health(status="live")


@router.get("/v2/health/ready", tags=["Open Inference Protocol"])
@router.get("/health", include_in_schema=False)
@router.get("/health/ready")
async def ready(request: Request) -> Health:
    """The database can be read and the storage written."""
    await in_thread(visit_of(request).services.store.check)
    return Health(status="ready")


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(visit: Reader) -> PlainTextResponse:
    return PlainTextResponse(await in_thread(visit.services.metrics.render), media_type=CONTENT_TYPE_LATEST)


@router.get("/audit")
async def audit(
    visit: Annotated[Visit, allow(Role.ADMIN)],
    limit: Limit = 100,
    before: Annotated[int | None, Query(ge=1, lt=2**63)] = None,
    action: Word = None,
    request_id: Word = None,
) -> AuditPage:
    """Newest first."""
    return await in_thread(visit.services.store.audit.page, limit, before, action, request_id)
