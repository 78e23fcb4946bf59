"""The HTML pages."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from protolvq.evaluation.prevalence import with_prevalence

from protolvq_service.api.browser import page, still_page
from protolvq_service.api.context import Offset, Reader, RefPath
from protolvq_service.api.evidence import PrevalenceQuery
from protolvq_service.api.threads import in_thread
from protolvq_service.store.keys import Role
from protolvq_service.store.registry import Ref
from protolvq_service.tasks import pages as tasks

router = APIRouter(tags=["reports"])
_MODELS_A_PAGE = 100


@router.get("/models/{ref}/report.html", response_class=HTMLResponse)
async def read_report_page(visit: Reader, ref: RefPath, prevalence: PrevalenceQuery = None) -> HTMLResponse:
    """The report as one self-contained, printable page."""
    registry = visit.services.store.registry
    pinned = Ref.parse((await in_thread(registry.resolve, ref)).ref)
    report = await in_thread(registry.report, pinned)
    content = await visit.services.helpers.run(
        tasks.report_page, pinned, report and with_prevalence(report, prevalence)
    )
    return still_page(content)


@router.get("/", response_class=HTMLResponse, include_in_schema=False)
async def home(visit: Reader, request: Request, offset: Offset = 0) -> HTMLResponse:
    store = visit.services.store
    models = await in_thread(store.registry.page, _MODELS_A_PAGE, offset)
    jobs = None
    if visit.role and visit.role.includes(Role.TRAIN):
        active = await in_thread(store.jobs.page, 50, 0, ["running", "queued"])
        jobs = active.jobs + (await in_thread(store.jobs.page, 10, 0, ["failed", "cancelled"])).jobs
    return page(request.scope, "home.html", listed=models, jobs=jobs)
