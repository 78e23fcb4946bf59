"""The routes for evidence about models.

They give reports, evaluate and compare versions, derive new ones, and search for ids.
"""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from protolvq.dataset.ids import NAME_PATTERN
from protolvq.evaluation.prevalence import with_prevalence
from protolvq.evaluation.report_types import Comparison, Report

from protolvq_service.api.context import (
    FormatQuery,
    Reader,
    RefPath,
    RequestContext,
    Trainer,
    allow,
    read_json,
    wants_csv,
)
from protolvq_service.api.models import publish
from protolvq_service.api.openapi import request_body
from protolvq_service.api.threads import in_thread
from protolvq_service.errors import NotFoundError
from protolvq_service.intake.payload import Payload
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
from protolvq_service.store.left_out import anonymous_report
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
    context: Reader, ref: RefPath, prevalence: PrevalenceQuery = None
) -> Report:
    """Figures from out-of-fold predictions."""
    report = await in_thread(context.store.registry.report, ref)
    if report is None:
        raise NotFoundError(
            f"{ref} was trained without validation, so it has no report. "
            f"POST a cohort to /models/{ref}/evaluate."
        )
    if not context.may_train:
        report = anonymous_report(report)
    return with_prevalence(report, prevalence)


@router.get(
    "/models/{ref}/predictions",
    response_model=HeldOutPredictions,
    responses={200: {"content": {"text/csv": {}}}},
)
async def read_predictions(
    context: Annotated[RequestContext, allow(Role.TRAIN, "predictions")],
    ref: RefPath,
    request: Request,
    reply_format: FormatQuery = None,
) -> Response:
    """The out-of-fold prediction for each training object.

    The model must have been trained with `keep_ids`.
    """
    held_out = await context.in_helper(ids.held_out_predictions, ref)
    await context.record(held_out.model, f"{len(held_out.predictions)} objects")
    if wants_csv(request, reply_format):
        return Response(await in_thread(held_out.csv), media_type="text/csv")
    return Response(held_out.model_dump_json(), media_type="application/json")


async def evaluate_cohort(
    context: RequestContext, ref: Ref, payload: Payload
) -> Report:
    """Report on a cohort, and keep the report if the request names it."""
    report, save_as, file_names = await context.in_helper(tasks.evaluate, payload, ref)
    if save_as is not None:
        evaluations = context.store.evaluations
        await in_thread(evaluations.save, save_as, report, context.caller, file_names)
    await context.record(str(report.model), f"{report.n} objects")
    return report


@router.post(
    "/models/{ref}/evaluate", openapi_extra=request_body(EvaluateRequest, files=True)
)
async def evaluate(
    context: Annotated[RequestContext, allow(Role.TRAIN, "evaluate")],
    ref: RefPath,
    request: Request,
) -> Report:
    """The same report for a frozen model on a cohort that it never saw."""
    async with context.services.bodies.spooled(request) as payload:
        return await evaluate_cohort(context, ref, payload)


@router.get("/models/{ref}/evaluations")
async def list_evaluations(context: Trainer, ref: RefPath) -> SavedEvaluations:
    """The reports that `save_as` kept with this version."""
    return await in_thread(context.store.evaluations.list, ref)


@router.get("/models/{ref}/evaluations/{name}")
async def read_evaluation(
    context: Trainer,
    ref: RefPath,
    name: EvaluationPath,
    prevalence: PrevalenceQuery = None,
) -> Report:
    """A kept report."""
    _, report = await in_thread(context.store.evaluations.get, ref, name)
    return with_prevalence(report, prevalence)


@router.delete("/models/{ref}/evaluations/{name}", status_code=204)
async def delete_evaluation(
    context: Annotated[RequestContext, allow(Role.ADMIN, "delete-evaluation")],
    ref: RefPath,
    name: EvaluationPath,
) -> None:
    """Remove a kept report. Deleting a version removes all of its own."""
    await in_thread(context.store.evaluations.delete, ref, name, context.caller)


async def compare_versions(context: RequestContext, payload: Payload) -> Comparison:
    """Report on several versions with one cohort."""
    comparison = await context.in_helper(tasks.compare, payload)
    for report in comparison.models:
        await context.record(str(report.model), f"{report.n} objects")
    return comparison


@router.post("/compare", openapi_extra=request_body(CompareRequest, files=True))
async def compare(
    context: Annotated[RequestContext, allow(Role.TRAIN, "compare")], request: Request
) -> Comparison:
    """Several versions on one cohort: the report of each, and paired differences."""
    async with context.services.bodies.spooled(request) as payload:
        return await compare_versions(context, payload)


@router.post(
    "/models/{ref}/derive", status_code=201, openapi_extra=request_body(DeriveRequest)
)
async def derive_model(
    context: Annotated[RequestContext, allow(Role.TRAIN, "derive")],
    ref: RefPath,
    request: Request,
    response: Response,
) -> ModelInfo:
    """A new version with the same prototypes.

    It has another operating point, `unclassified_below` or `coverage`.
    """
    changes = await read_json(request, DeriveRequest)
    artefact = await context.in_helper(tasks.derive, changes, ref)
    return await publish(context, ref.name, artefact, response, changes.redefine)


@router.post(
    "/models/{ref}/recalibrate",
    status_code=201,
    openapi_extra=request_body(RecalibrateRequest, files=True),
)
async def recalibrate_model(
    context: Annotated[RequestContext, allow(Role.TRAIN, "recalibrate")],
    ref: RefPath,
    request: Request,
    response: Response,
) -> ModelInfo:
    """A new version with the same prototypes.

    Its probabilities, threshold and sets are fitted to this cohort.
    """
    async with context.services.bodies.spooled(request) as payload:
        artefact, redefine = await context.in_helper(tasks.recalibrate, payload, ref)
    return await publish(context, ref.name, artefact, response, redefine)


@router.post(
    "/prototypes/search", tags=["models"], openapi_extra=request_body(SearchRequest)
)
async def search_prototypes(
    context: Annotated[RequestContext, allow(Role.PREDICT, "search")], request: Request
) -> SearchResult:
    """The versions that hold these patients as prototypes.

    It is a POST, so that no id reaches a log.
    """
    body = await read_json(request, SearchRequest)
    wanted = [str(object_id) for object_id in body.ids]
    result = await context.in_helper(ids.search, wanted, context.may_train)
    event = context.caller.event("search", None, detail=f"{len(wanted)} ids")
    await context.store.audit.append(event)
    return result
