"""The HTML pages."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse
from protolvq.evaluation.prevalence import with_prevalence

from protolvq_service.api.context import Offset, Reader, RefPath
from protolvq_service.api.evidence import PrevalenceQuery
from protolvq_service.api.threads import in_thread
from protolvq_service.pages.render import render
from protolvq_service.store.keys import Role
from protolvq_service.store.registry import Ref
from protolvq_service.tasks import pages as tasks

router = APIRouter(tags=["reports"])
_MODELS_A_PAGE = 100
_NO_SCRIPTS = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:"}


@router.get("/models/{ref}/report.html", response_class=HTMLResponse)
async def read_report_page(visit: Reader, ref: RefPath, prevalence: PrevalenceQuery = None) -> HTMLResponse:
    """The report as one self-contained, printable page."""
    registry = visit.services.store.registry
    pinned = Ref.parse((await in_thread(registry.resolve, ref)).ref)
    report = await in_thread(registry.report, pinned)
    page = await visit.services.helpers.run(tasks.report_page, pinned, report and with_prevalence(report, prevalence))
    return HTMLResponse(page, headers=_NO_SCRIPTS)


@router.get("/", response_class=HTMLResponse, include_in_schema=False)
async def home(visit: Reader, offset: Offset = 0) -> HTMLResponse:
    store = visit.services.store
    models = await in_thread(store.registry.page, _MODELS_A_PAGE, offset)
    jobs = None
    if visit.role and visit.role.includes(Role.TRAIN):
        active = await in_thread(store.jobs.page, 50, 0, ["running", "queued"])
        jobs = active.jobs + (await in_thread(store.jobs.page, 5, 0, ["failed"])).jobs
    return HTMLResponse(render("home.html", page=models, jobs=jobs), headers=_NO_SCRIPTS)
