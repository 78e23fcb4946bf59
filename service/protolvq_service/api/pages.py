"""The pages that only show."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from protolvq.answering.listing import list_prototypes

from protolvq_service.api.browser import page, still_page
from protolvq_service.api.context import (
    Offset,
    Reader,
    RefPath,
    Trainer,
    Visit,
    allow,
    visit_of,
)
from protolvq_service.api.evidence import EvaluationPath, PrevalenceQuery
from protolvq_service.api.in_use import Moment, read_monitor
from protolvq_service.api.threads import in_thread
from protolvq_service.errors import NotFoundError
from protolvq_service.schemas.in_use import PeriodName
from protolvq_service.schemas.replies import ModelInfo
from protolvq_service.store.keys import Role
from protolvq_service.store.registry import Ref
from protolvq_service.tasks import pages as tasks

router = APIRouter(tags=["reports"], default_response_class=HTMLResponse)
_MODELS_A_PAGE, _RUNNING_JOBS, _OTHER_JOBS = 100, 50, 10


async def _page_of(
    request: Request, ref: Ref, draw: Callable[[ModelInfo], Awaitable[str]]
) -> HTMLResponse:
    """Draw the version that `ref` means, and start again if the ref moves on and that version goes meanwhile."""
    registry = visit_of(request).services.store.registry
    while True:
        info = await in_thread(registry.info, ref)
        try:
            return still_page(request.scope, await draw(info))
        except NotFoundError:
            if (await in_thread(registry.resolve, ref)).ref == info.model:
                raise


@router.get("/models/{ref}/report.html")
async def read_report_page(
    request: Request, visit: Reader, ref: RefPath, prevalence: PrevalenceQuery = None
) -> HTMLResponse:
    """The report as one self-contained, printable page. The train role also sees cases and evaluations."""

    async def draw(info: ModelInfo) -> str:
        saved = []
        if visit.may_train:
            saved = (
                await in_thread(
                    visit.services.store.evaluations.list, Ref.parse(info.model)
                )
            ).evaluations
        key = (
            "report",
            visit.may_train,
            info.model,
            info.created_at,
            prevalence,
            *((each.name, each.created_at) for each in saved),
        )
        return await visit.rendered_once(
            key, tasks.report_page, info, saved, prevalence, visit.may_train
        )

    return await _page_of(request, ref, draw)


@router.get("/models/{ref}/evaluations/{name}.html")
async def read_evaluation_page(
    request: Request,
    visit: Trainer,
    ref: RefPath,
    name: EvaluationPath,
    prevalence: PrevalenceQuery = None,
) -> HTMLResponse:
    """A kept report as one self-contained, printable page."""

    async def draw(info: ModelInfo) -> str:
        saved, _ = await in_thread(
            visit.services.store.evaluations.get, Ref.parse(info.model), name
        )
        key = "evaluation", info.model, name, saved.created_at, prevalence
        return await visit.rendered_once(
            key, tasks.evaluation_page, info, name, prevalence
        )

    return await _page_of(request, ref, draw)


@router.get("/", include_in_schema=False)
async def home(visit: Reader, request: Request, offset: Offset = 0) -> HTMLResponse:
    """The jobs, for those who may see them, and the models."""
    store, jobs = visit.services.store, None
    # Jobs come first: one that succeeds between the two queries is then among the models.
    if visit.may_train:
        running = await in_thread(store.jobs.page, _RUNNING_JOBS, 0, ["running"])
        queued = await in_thread(store.jobs.page, _OTHER_JOBS, 0, ["queued"])
        ended = await in_thread(
            store.jobs.page, _OTHER_JOBS, 0, ["failed", "cancelled"], by_end=True
        )
        shown = {job.id: job for job in running.jobs + queued.jobs + ended.jobs}
        jobs = {
            "shown": list(shown.values()),
            "running": running.total,
            "queued": queued.total,
        }
    models = await in_thread(store.registry.page, _MODELS_A_PAGE, offset)
    return page(request.scope, "home.html", listed=models, jobs=jobs)


@router.get("/models/{ref}/panel.html")
async def read_panel_page(
    request: Request, visit: Reader, ref: RefPath
) -> HTMLResponse:
    """A panel's scales, cases and weights, with which a person can repeat an answer."""
    target = await visit.services.catalog.target(
        str(ref), fresh=True, shows_cases=visit.may_train
    )
    if "panel" not in (listed := list_prototypes(target)):
        raise NotFoundError(
            f"{target.ref} is not a panel. Its report shows its prototypes."
        )
    return page(request.scope, "panel.html", listed=listed, model=target.bundle.model)


@router.get("/models/{ref}/monitor.html")
async def read_monitor_page(
    request: Request,
    visit: Annotated[Visit, allow(Role.TRAIN, "monitor")],
    ref: RefPath,
    since: Moment = None,
    until: Moment = None,
    period: PeriodName = "month",
) -> HTMLResponse:
    """The monitor as one printable page, with plots over time."""
    found = await read_monitor(visit, ref, since, until, period)
    return still_page(request.scope, await visit.in_helper(tasks.monitor_page, found))
