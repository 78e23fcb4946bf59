"""POST /predict."""

from typing import Annotated

from fastapi import APIRouter, Request, Response

from protolvq_service.api.context import Visit, allow
from protolvq_service.api.openapi import takes
from protolvq_service.intake.payload import Payload, parse_json
from protolvq_service.intake.queries import Encoded, predicted
from protolvq_service.schemas.replies import Predictions
from protolvq_service.schemas.requests import PredictRequest
from protolvq_service.store.keys import Role
from protolvq_service.tasks import predictions as tasks

router = APIRouter(tags=["predictions"])

# About 10 ms. A larger batch goes to a helper, so that it does not hold up other callers.
_MOST_ROWS_INLINE = 2000
_ROWS_AN_EXPLANATION = 20


async def send_answer(visit: Visit, result: Encoded) -> Response:
    """Recorded before it is answered."""
    await visit.record(result.ref, f"{len(result.reasons)} objects")
    visit.services.metrics.count_predictions(result.ref, result.reasons)
    return Response(result.body, media_type="application/json")


async def _answer_small(visit: Visit, content: bytes) -> Encoded:
    services, request = visit.services, parse_json(PredictRequest, content)
    visit.model = request.model
    rows = request.count_rows()
    services.settings.check_limit("max_batch_rows", rows, "rows")
    if rows * (_ROWS_AN_EXPLANATION if request.explain else 1) > _MOST_ROWS_INLINE:
        return await services.helpers.run(tasks.predict, Payload(content))
    target = await services.catalog.target(request.model)
    visit.model = target.ref
    return predicted(request, {}, target, services.settings)


@router.post("/predict", response_model=Predictions, openapi_extra=takes(PredictRequest, files=True))
async def predict(request: Request, visit: Annotated[Visit, allow(Role.PREDICT, "predict")]) -> Response:
    """Score new objects from their dissimilarities to the prototypes, or from the objects themselves."""
    content, is_small = await visit.services.bodies.begin(request)
    if is_small:
        return await send_answer(visit, await _answer_small(visit, content))
    async with visit.services.bodies.spooled(request, content) as payload:
        return await send_answer(visit, await visit.services.helpers.run(tasks.predict, payload))
