"""Evidence about models."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from protolvq.dataset.ids import NAME_PATTERN
from protolvq.evaluation.prevalence import with_prevalence
from protolvq.evaluation.report_types import Comparison, Report

from protolvq_service.api.context import (
    FormatQuery,
    Reader,
    RefPath,
    Trainer,
    Visit,
    allow,
    wants_csv,
)
from protolvq_service.api.models import publish
from protolvq_service.api.openapi import takes
from protolvq_service.api.threads import in_thread
from protolvq_service.errors import NotFoundError
from protolvq_service.intake.payload import Payload, parse_json
from protolvq_service.schemas.evidence import (
    CompareRequest,
    HeldOutPredictions,
    RecalibrateRequest,
    SavedEvaluations,
    SearchRequest,
    SearchResult,
)
from protolvq_service.schemas.replies import ModelInfo
from protolvq_service.schemas.requests import DeriveRequest, EvaluateRequest
from protolvq_service.store.keys import Role
from protolvq_service.store.registry import Ref
from protolvq_service.tasks import evidence as tasks
from protolvq_service.tasks import ids

router = APIRouter(tags=["reports"])
PrevalenceQuery = Annotated[
    float | None, Query(gt=0, lt=1, description="Adds PPV and NPV at this prevalence")
]
EvaluationPath = Annotated[
    str, Path(pattern=f"^{NAME_PATTERN}$", examples=["second-site"])
]


@router.get("/models/{ref}/report")
async def read_report(
    visit: Reader, ref: RefPath, prevalence: PrevalenceQuery = None
) -> Report:
    """Figures from out-of-fold predictions."""
    if (report := await in_thread(visit.services.store.registry.report, ref)) is None:
        raise NotFoundError(
            f"{ref} was trained without validation, so it has no report. POST a cohort to /models/{ref}/evaluate."
        )
    return with_prevalence(report, prevalence)


@router.get(
    "/models/{ref}/predictions",
    response_model=HeldOutPredictions,
    responses={200: {"content": {"text/csv": {}}}},
)
async def read_predictions(
    visit: Annotated[Visit, allow(Role.TRAIN, "predictions")],
    ref: RefPath,
    request: Request,
    form: FormatQuery = None,
) -> Response:
    """The out-of-fold prediction for each training object, of a model that was trained with `keep_ids`."""
    found = await visit.in_helper(ids.held_out_predictions, ref)
    await visit.record(found.model, f"{len(found.predictions)} objects")
    if wants_csv(request, form):
        return Response(await in_thread(found.csv), media_type="text/csv")
    return Response(found.model_dump_json(), media_type="application/json")


async def evaluated(visit: Visit, ref: Ref, payload: Payload) -> Report:
    """Report on a cohort, and keep the report if the request names it."""
    report, name, files = await visit.in_helper(tasks.evaluate, payload, ref)
    if name is not None:
        await in_thread(
            visit.services.store.evaluations.save, name, report, visit.caller, files
        )
    await visit.record(str(report.model), f"{report.n} objects")
    return report


@router.post("/models/{ref}/evaluate", openapi_extra=takes(EvaluateRequest, files=True))
async def evaluate(
    visit: Annotated[Visit, allow(Role.TRAIN, "evaluate")],
    ref: RefPath,
    request: Request,
) -> Report:
    """The same report for a frozen model on a cohort that it never saw."""
    async with visit.services.bodies.spooled(request) as payload:
        return await evaluated(visit, ref, payload)


@router.get("/models/{ref}/evaluations")
async def list_evaluations(visit: Trainer, ref: RefPath) -> SavedEvaluations:
    """The reports that `save_as` kept with this version."""
    return await in_thread(visit.services.store.evaluations.list, ref)


@router.get("/models/{ref}/evaluations/{name}")
async def read_evaluation(
    visit: Trainer,
    ref: RefPath,
    name: EvaluationPath,
    prevalence: PrevalenceQuery = None,
) -> Report:
    """A kept report."""
    _, report = await in_thread(visit.services.store.evaluations.get, ref, name)
    return with_prevalence(report, prevalence)


@router.delete("/models/{ref}/evaluations/{name}", status_code=204)
async def delete_evaluation(
    visit: Annotated[Visit, allow(Role.ADMIN, "delete-evaluation")],
    ref: RefPath,
    name: EvaluationPath,
) -> None:
    """Remove a kept report. Deleting a version removes all of its own."""
    await in_thread(visit.services.store.evaluations.delete, ref, name, visit.caller)


async def compared(visit: Visit, payload: Payload) -> Comparison:
    """Report on several versions with one cohort."""
    comparison = await visit.in_helper(tasks.compare, payload)
    for report in comparison.models:
        await visit.record(str(report.model), f"{report.n} objects")
    return comparison


@router.post("/compare", openapi_extra=takes(CompareRequest, files=True))
async def compare(
    visit: Annotated[Visit, allow(Role.TRAIN, "compare")], request: Request
) -> Comparison:
    """Several versions on one cohort: the report of each, and paired differences."""
    async with visit.services.bodies.spooled(request) as payload:
        return await compared(visit, payload)


@router.post(
    "/models/{ref}/derive", status_code=201, openapi_extra=takes(DeriveRequest)
)
async def derive_model(
    visit: Annotated[Visit, allow(Role.TRAIN, "derive")],
    ref: RefPath,
    request: Request,
    response: Response,
) -> ModelInfo:
    """A new version with the same prototypes and another operating point, `unclassified_below` or `coverage`."""
    changes = parse_json(DeriveRequest, await visit.services.bodies.small(request))
    return await publish(
        visit,
        ref.name,
        await visit.in_helper(tasks.derive, changes, ref),
        response,
        changes.redefine,
    )


@router.post(
    "/models/{ref}/recalibrate",
    status_code=201,
    openapi_extra=takes(RecalibrateRequest, files=True),
)
async def recalibrate_model(
    visit: Annotated[Visit, allow(Role.TRAIN, "recalibrate")],
    ref: RefPath,
    request: Request,
    response: Response,
) -> ModelInfo:
    """A new version with the same prototypes, whose probabilities, threshold and sets are fitted to this cohort."""
    async with visit.services.bodies.spooled(request) as payload:
        artefact, redefine = await visit.in_helper(tasks.recalibrate, payload, ref)
    return await publish(visit, ref.name, artefact, response, redefine)


@router.post("/prototypes/search", tags=["models"], openapi_extra=takes(SearchRequest))
async def search_prototypes(
    visit: Annotated[Visit, allow(Role.PREDICT, "search")], request: Request
) -> SearchResult:
    """The versions that hold these patients as prototypes. It is a POST, so that no id reaches a log."""
    wanted = [
        str(name)
        for name in parse_json(
            SearchRequest, await visit.services.bodies.small(request)
        ).ids
    ]
    found = await visit.in_helper(ids.search, wanted, visit.may_train)
    await visit.services.store.audit.append(
        visit.caller.did("search", None, detail=f"{len(wanted)} ids")
    )
    return found
