"""POST /predict."""

from typing import Annotated

from fastapi import APIRouter, Request, Response

from protolvq_service.api.answers import Answer, answer
from protolvq_service.api.context import Visit, allow
from protolvq_service.api.openapi import takes
from protolvq_service.intake.objects import kind_of
from protolvq_service.intake.payload import Payload, parse_json
from protolvq_service.intake.queries import inline_objects
from protolvq_service.schemas.replies import Predictions
from protolvq_service.schemas.requests import PredictRequest
from protolvq_service.store.keys import Role

router = APIRouter(tags=["predictions"])

# About 10 ms. A larger batch goes to a helper, so that it does not hold up other callers.
_MOST_ROWS_INLINE = 2000
_ROWS_AN_EXPLANATION = 20


async def send_answer(visit: Visit, result: Answer) -> Response:
    """Recorded before it is answered."""
    await visit.record(result.ref, f"{len(result.reasons)} objects")
    visit.services.metrics.count_predictions(result.ref, result.reasons)
    return Response(result.body, media_type="application/json")


async def _answer_small(visit: Visit, content: bytes) -> Answer:
    services, request = visit.services, parse_json(PredictRequest, content)
    visit.model = request.model
    kind = kind_of(request.dissimilarities, request.vectors, ())
    rows = len(getattr(request, kind))
    services.settings.check_limit("max_batch_rows", rows, "rows")
    if rows * (_ROWS_AN_EXPLANATION if request.explain else 1) > _MOST_ROWS_INLINE:
        result: Answer = await services.helpers.run("predict", Payload(content))
        return result
    target = await services.catalog.target(request.model)
    visit.model = target.ref
    return answer(request, inline_objects(request, kind, target), target)


@router.post("/predict", response_model=Predictions, openapi_extra=takes(PredictRequest, files=True))
async def predict(request: Request, visit: Annotated[Visit, allow(Role.PREDICT, "predict")]) -> Response:
    """Score new objects from their dissimilarities to the prototypes, or from their vectors."""
    content, is_small = await visit.services.bodies.begin(request)
    if is_small:
        return await send_answer(visit, await _answer_small(visit, content))
    async with visit.services.bodies.spooled(request, content) as payload:
        return await send_answer(visit, await visit.services.helpers.run("predict", payload))
