"""The HTML pages."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from protolvq_service.api.browser import page, still_page
from protolvq_service.api.context import Offset, Reader, RefPath, Visit, allow
from protolvq_service.api.evidence import EvaluationPath, PrevalenceQuery, compare
from protolvq_service.api.openapi import takes
from protolvq_service.api.threads import in_thread
from protolvq_service.errors import NotFoundError
from protolvq_service.schemas.evidence import CompareRequest
from protolvq_service.schemas.replies import ModelInfo
from protolvq_service.store.keys import Role
from protolvq_service.store.registry import Ref
from protolvq_service.tasks import pages as tasks

router = APIRouter(tags=["reports"], default_response_class=HTMLResponse)
_MODELS_A_PAGE, _ACTIVE_JOBS, _ENDED_JOBS = 100, 50, 10


def _may_train(visit: Visit) -> bool:
    return visit.role is not None and visit.role.includes(Role.TRAIN)


async def _page_of(visit: Visit, ref: Ref, draw: Callable[[ModelInfo], Awaitable[str]]) -> HTMLResponse:
    """Draw the version that `ref` means, and start again if the ref moves on and that version goes meanwhile."""
    registry = visit.services.store.registry
    while True:
        info = await in_thread(registry.info, ref)
        try:
            return still_page(await draw(info))
        except NotFoundError:
            if (await in_thread(registry.resolve, ref)).ref == info.model:
                raise


@router.get("/models/{ref}/report.html")
async def read_report_page(visit: Reader, ref: RefPath, prevalence: PrevalenceQuery = None) -> HTMLResponse:
    """The report as one self-contained, printable page. For the train role it links the saved evaluations."""

    async def draw(info: ModelInfo) -> str:
        saved = []
        if _may_train(visit):
            saved = (await in_thread(visit.services.store.evaluations.list, Ref.parse(info.model))).evaluations
        key = "report", info.model, info.created_at, prevalence, *((each.name, each.created_at) for each in saved)
        return await visit.rendered_once(key, tasks.report_page, info, saved, prevalence)

    return await _page_of(visit, ref, draw)


@router.get("/models/{ref}/evaluations/{name}.html")
async def read_evaluation_page(
    visit: Annotated[Visit, allow(Role.TRAIN)], ref: RefPath, name: EvaluationPath, prevalence: PrevalenceQuery = None
) -> HTMLResponse:
    """A kept report as one self-contained, printable page."""

    async def draw(info: ModelInfo) -> str:
        saved, _ = await in_thread(visit.services.store.evaluations.get, Ref.parse(info.model), name)
        key = "evaluation", info.model, name, saved.created_at, prevalence
        return await visit.rendered_once(key, tasks.evaluation_page, info, name, prevalence)

    return await _page_of(visit, ref, draw)


@router.post("/compare.html", openapi_extra=takes(CompareRequest, files=True))
async def compare_page(visit: Annotated[Visit, allow(Role.PREDICT, "compare")], request: Request) -> HTMLResponse:
    """What `/compare` gives, as one self-contained, printable page."""
    return still_page(await visit.in_helper(tasks.comparison_page, await compare(visit, request)))


@router.get("/", include_in_schema=False)
async def home(visit: Reader, request: Request, offset: Offset = 0) -> HTMLResponse:
    """The jobs, for those who may see them, and the models."""
    store, jobs = visit.services.store, None
    # Jobs come first: one that succeeds between the two queries is then among the models.
    if _may_train(visit):
        active = await in_thread(store.jobs.page, _ACTIVE_JOBS, 0, ["running", "queued"])
        ended = await in_thread(store.jobs.page, _ENDED_JOBS, 0, ["failed", "cancelled"])
        jobs = list({job.id: job for job in active.jobs + ended.jobs}.values())
    models = await in_thread(store.registry.page, _MODELS_A_PAGE, offset)
    return page(request.scope, "home.html", listed=models, jobs=jobs)
