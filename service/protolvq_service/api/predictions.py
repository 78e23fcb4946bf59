"""POST /predict, and how any route's predictions are sent."""

import os
from collections.abc import Callable, Iterator
from io import BytesIO
from pathlib import Path
from typing import IO

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from protolvq_service.api.bodies import Start
from protolvq_service.api.context import Visit, admit
from protolvq_service.api.openapi import takes
from protolvq_service.api.sharing import unless_gone
from protolvq_service.intake.answers import Tally, is_quick, write_predictions
from protolvq_service.intake.payload import Payload, parse_json
from protolvq_service.schemas.replies import Predictions
from protolvq_service.schemas.requests import PredictRequest
from protolvq_service.store.keys import Role
from protolvq_service.tasks import predictions as tasks

router = APIRouter(tags=["predictions"])
_JSON = "application/json"
_PIECE_BYTES = 1 << 20


async def _record(visit: Visit, tally: Tally) -> None:
    await visit.record(tally.ref, f"{tally.rows} objects")
    visit.services.metrics.count_predictions(tally.ref, tally.rows, tally.unclassified)


def _pieces(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while piece := file.read(_PIECE_BYTES):
            yield piece


async def answer_here(visit: Visit, write: Callable[[IO[bytes]], Tally]) -> Response:
    """Answer on the event loop. Like every prediction, it is recorded before it is sent."""
    await _record(visit, write(out := BytesIO()))
    return Response(out.getvalue(), media_type=_JSON)


async def answer_in_helper(
    visit: Visit, request: Request, start: Start, task: Callable[[Payload, Path], Tally]
) -> Response:
    """Have a helper write the reply to a file, and send that piece by piece."""
    services = visit.services
    pool = services.predictors if start.is_small else services.helpers
    async with services.bodies.spooled(request, start) as payload:
        reply = payload.content.with_name("reply")
        await _record(visit, await unless_gone(visit.receive, pool.run(task, payload, reply)))
        # An open file outlives its folder.
        file = reply.open("rb")
    size = os.fstat(file.fileno()).st_size
    return StreamingResponse(_pieces(file), headers={"Content-Length": str(size)}, media_type=_JSON)


@router.post("/predict", response_model=Predictions, openapi_extra=takes(PredictRequest, files=True))
async def predict(request: Request) -> Response:
    """Score new objects from their dissimilarities to the prototypes, or from the objects themselves."""
    visit = admit(request, Role.PREDICT, "predict")
    services = visit.services
    if (start := await services.bodies.begin(request)).is_small:
        query = parse_json(PredictRequest, start.content)
        visit.model = query.model
        services.settings.batch_limits.check_count("rows", query.count_rows(), "rows")
        target = await services.catalog.target(query.model)
        visit.model = target.ref
        if is_quick(query, target):
            return await answer_here(visit, lambda out: write_predictions(query, {}, target, services.settings, out))
    return await answer_in_helper(visit, request, start, tasks.predict)
