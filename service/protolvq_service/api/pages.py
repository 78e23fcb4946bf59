"""The pages that have no form to send."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse

from protolvq_service.api.browser import page, static_page
from protolvq_service.api.context import (
    Offset,
    Reader,
    RefPath,
    RequestContext,
    Trainer,
    allow,
    context_of,
)
from protolvq_service.api.evidence import EvaluationPath, PrevalenceQuery
from protolvq_service.api.in_use import read_monitor
from protolvq_service.api.threads import in_thread
from protolvq_service.api.times import TimeQuery
from protolvq_service.errors import NotFoundError
from protolvq_service.pages.panel import panel_values
from protolvq_service.schemas.in_use import PeriodName
from protolvq_service.schemas.replies import ModelInfo
from protolvq_service.store.job_records import JobRecords
from protolvq_service.store.keys import Role
from protolvq_service.store.registry import Ref
from protolvq_service.tasks import pages as tasks

router = APIRouter(tags=["reports"], default_response_class=HTMLResponse)
# How much the home page lists.
_MODELS_PER_PAGE = 100
_MOST_RUNNING_JOBS = 50
_MOST_OTHER_JOBS = 10


async def _page_of(
    request: Request, ref: Ref, draw: Callable[[ModelInfo], Awaitable[str]]
) -> HTMLResponse:
    """Draw the version that `ref` means.

    If the ref moves on and that version is deleted meanwhile, this starts again.
    """
    registry = context_of(request).store.registry
    while True:
        info = await in_thread(registry.info, ref)
        try:
            return static_page(request.scope, await draw(info))
        except NotFoundError:
            current = await in_thread(registry.resolve, ref)
            if current.ref == info.model:
                raise


@router.get("/models/{ref}/report.html")
async def read_report_page(
    request: Request, context: Reader, ref: RefPath, prevalence: PrevalenceQuery = None
) -> HTMLResponse:
    """The report as one self-contained, printable page.

    The train role also sees cases and evaluations.
    """

    async def draw(info: ModelInfo) -> str:
        evaluations = []
        if context.may_train:
            pinned = Ref.parse(info.model)
            listed = await in_thread(context.store.evaluations.list, pinned)
            evaluations = listed.evaluations
        key = (
            "report",
            context.may_train,
            info.model,
            info.created_at,
            prevalence,
            *((saved.name, saved.created_at) for saved in evaluations),
        )
        return await context.cached_page(
            key, tasks.report_page, info, evaluations, prevalence, context.may_train
        )

    return await _page_of(request, ref, draw)


@router.get("/models/{ref}/evaluations/{name}.html")
async def read_evaluation_page(
    request: Request,
    context: Trainer,
    ref: RefPath,
    name: EvaluationPath,
    prevalence: PrevalenceQuery = None,
) -> HTMLResponse:
    """A kept report as one self-contained, printable page."""

    async def draw(info: ModelInfo) -> str:
        pinned = Ref.parse(info.model)
        saved, report = await in_thread(context.store.evaluations.get, pinned, name)
        # Forgetting a patient can change these.
        texts = (*saved.files, *report.warnings)
        key = ("evaluation", info.model, name, saved.created_at, prevalence, texts)
        return await context.cached_page(
            key, tasks.evaluation_page, info, name, prevalence
        )

    return await _page_of(request, ref, draw)


async def _jobs_overview(jobs: JobRecords) -> dict[str, object]:
    """Give the running, queued and last unsuccessful jobs, for the home page."""
    running = await in_thread(jobs.page, _MOST_RUNNING_JOBS, 0, ["running"])
    queued = await in_thread(jobs.page, _MOST_OTHER_JOBS, 0, ["queued"])
    ended = await in_thread(
        jobs.page, _MOST_OTHER_JOBS, 0, ["failed", "cancelled"], by_end=True
    )
    # By id, since a job may change its status between the queries.
    shown = {job.id: job for job in running.jobs + queued.jobs + ended.jobs}
    return {
        "shown": list(shown.values()),
        "running": running.total,
        "queued": queued.total,
    }


@router.get("/", include_in_schema=False)
async def home(context: Reader, request: Request, offset: Offset = 0) -> HTMLResponse:
    """The jobs, for those who may see them, and the models."""
    # Jobs come first: one that succeeds between the two queries is then among the
    # models.
    jobs = await _jobs_overview(context.store.jobs) if context.may_train else None
    models = await in_thread(context.store.registry.page, _MODELS_PER_PAGE, offset)
    return page(request.scope, "home.html", listed=models, jobs=jobs)


@router.get("/models/{ref}/panel.html")
async def read_panel_page(
    request: Request, context: Reader, ref: RefPath
) -> HTMLResponse:
    """A panel's scales, cases and weights, with which a person can repeat an answer."""
    target = await context.services.catalog.target(
        str(ref), fresh=True, shows_cases=context.may_train
    )
    values = await in_thread(panel_values, target)
    return page(request.scope, "panel.html", 200, **values)


@router.get("/models/{ref}/card.html")
async def read_card_page(
    request: Request,
    context: Reader,
    ref: RefPath,
    standalone: Annotated[
        bool, Query(description="Without the site's links, to keep as a file")
    ] = False,
) -> HTMLResponse:
    """A card's points, risks and evidence, on one self-contained sheet to print."""

    async def draw(info: ModelInfo) -> str:
        key = ("card", info.model, info.created_at, standalone)
        return await context.cached_page(key, tasks.card_page, info, standalone)

    return await _page_of(request, ref, draw)


@router.get("/models/{ref}/monitor.html")
async def read_monitor_page(
    request: Request,
    context: Annotated[RequestContext, allow(Role.TRAIN, "monitor")],
    ref: RefPath,
    since: TimeQuery = None,
    until: TimeQuery = None,
    period: PeriodName = "month",
) -> HTMLResponse:
    """The monitor as one printable page, with plots over time."""
    monitor = await read_monitor(context, ref, since, until, period)
    content = await context.in_helper(tasks.monitor_page, monitor)
    return static_page(request.scope, content)
