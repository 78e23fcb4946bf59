"""Evidence about models, and the pages that show it."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse
from protolvq.evaluation.prevalence import with_prevalence
from protolvq.evaluation.report_types import Report

from protolvq_service.api.context import Offset, Reader, RefPath, Visit, allow
from protolvq_service.api.openapi import takes
from protolvq_service.api.threads import in_thread
from protolvq_service.errors import NotFoundError
from protolvq_service.pages.render import render
from protolvq_service.schemas.requests import EvaluateRequest
from protolvq_service.store.keys import Role
from protolvq_service.store.registry import Ref

router = APIRouter(tags=["reports"])
PrevalenceQuery = Annotated[float | None, Query(gt=0, lt=1, description="Adds PPV and NPV at this prevalence")]
_MODELS_A_PAGE = 100
_NO_SCRIPTS = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:"}


@router.get("/models/{ref}/report")
async def read_report(visit: Reader, ref: RefPath, prevalence: PrevalenceQuery = None) -> Report:
    """Figures from out-of-fold predictions."""
    if (report := await in_thread(visit.services.store.registry.report, ref)) is None:
        raise NotFoundError(
            f"{ref} was trained without validation, so it has no report. POST a cohort to /models/{ref}/evaluate."
        )
    return with_prevalence(report, prevalence)


@router.get("/models/{ref}/report.html", response_class=HTMLResponse)
async def read_report_page(visit: Reader, ref: RefPath, prevalence: PrevalenceQuery = None) -> HTMLResponse:
    """The report as one self-contained, printable page."""
    registry = visit.services.store.registry
    pinned = Ref.parse((await in_thread(registry.resolve, ref)).ref)
    report = await in_thread(registry.report, pinned)
    page = await visit.services.helpers.run("report_page", pinned, report and with_prevalence(report, prevalence))
    return HTMLResponse(page, headers=_NO_SCRIPTS)


@router.post("/models/{ref}/evaluate", openapi_extra=takes(EvaluateRequest, files=True))
async def evaluate(visit: Annotated[Visit, allow(Role.PREDICT, "evaluate")], ref: RefPath, request: Request) -> Report:
    """The same report for a frozen model on a cohort that it never saw."""
    async with visit.services.bodies.spooled(request) as payload:
        report: Report = await visit.services.helpers.run("evaluate", payload, ref)
    await visit.record(str(report.model), f"{report.n} objects")
    return report


@router.get("/", response_class=HTMLResponse, include_in_schema=False)
async def home(visit: Reader, offset: Offset = 0) -> HTMLResponse:
    store = visit.services.store
    models = await in_thread(store.registry.page, _MODELS_A_PAGE, offset)
    jobs = None
    if visit.role and visit.role.includes(Role.TRAIN):
        active = await in_thread(store.jobs.page, 50, 0, ["running", "queued"])
        jobs = active.jobs + (await in_thread(store.jobs.page, 5, 0, ["failed"])).jobs
    return HTMLResponse(render("home.html", page=models, jobs=jobs), headers=_NO_SCRIPTS)
