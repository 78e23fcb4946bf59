"""Evidence about models."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from protolvq.evaluation.prevalence import with_prevalence
from protolvq.evaluation.report_types import Report

from protolvq_service.api.context import Reader, RefPath, Visit, allow
from protolvq_service.api.models import publish
from protolvq_service.api.openapi import takes
from protolvq_service.api.threads import in_thread
from protolvq_service.errors import NotFoundError
from protolvq_service.intake.payload import parse_json
from protolvq_service.schemas.replies import ModelInfo
from protolvq_service.schemas.requests import DeriveRequest, EvaluateRequest
from protolvq_service.store.keys import Role
from protolvq_service.tasks import evidence as tasks

router = APIRouter(tags=["reports"])
PrevalenceQuery = Annotated[float | None, Query(gt=0, lt=1, description="Adds PPV and NPV at this prevalence")]


@router.get("/models/{ref}/report")
async def read_report(visit: Reader, ref: RefPath, prevalence: PrevalenceQuery = None) -> Report:
    """Figures from out-of-fold predictions."""
    if (report := await in_thread(visit.services.store.registry.report, ref)) is None:
        raise NotFoundError(
            f"{ref} was trained without validation, so it has no report. POST a cohort to /models/{ref}/evaluate."
        )
    return with_prevalence(report, prevalence)


@router.post("/models/{ref}/evaluate", openapi_extra=takes(EvaluateRequest, files=True))
async def evaluate(visit: Annotated[Visit, allow(Role.PREDICT, "evaluate")], ref: RefPath, request: Request) -> Report:
    """The same report for a frozen model on a cohort that it never saw."""
    async with visit.services.bodies.spooled(request) as payload:
        report = await visit.services.helpers.run(tasks.evaluate, payload, ref)
    await visit.record(str(report.model), f"{report.n} objects")
    return report


@router.post("/models/{ref}/derive", status_code=201, openapi_extra=takes(DeriveRequest))
async def derive_model(
    visit: Annotated[Visit, allow(Role.TRAIN, "derive")], ref: RefPath, request: Request, response: Response
) -> ModelInfo:
    """A new version with the same prototypes and another operating point or `unclassified_below`."""
    changes = parse_json(DeriveRequest, await visit.services.bodies.small(request))
    return await publish(visit, ref.name, await visit.services.helpers.run(tasks.derive, changes, ref), response)
