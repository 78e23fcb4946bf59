"""POST /predict, and how any route's predictions are sent."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import IO

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from protolvq.answering.reply import Predictions

from protolvq_service.api.bodies import Start
from protolvq_service.api.context import Visit, admit
from protolvq_service.api.openapi import takes
from protolvq_service.api.problems import wants_fhir
from protolvq_service.api.sharing import unless_gone
from protolvq_service.intake import fhir
from protolvq_service.intake.answers import (
    Asker,
    Tally,
    is_quick,
    write_bundle,
    write_predictions,
)
from protolvq_service.intake.payload import Payload, parse_json
from protolvq_service.schemas.requests import PredictRequest
from protolvq_service.store.keys import Role
from protolvq_service.tasks import predictions as tasks

router = APIRouter(tags=["predictions"])
_JSON = "application/json"
_PIECE_BYTES = 1 << 20


async def record_tally(visit: Visit, tally: Tally) -> None:
    """Every prediction is recorded before it is sent."""
    await visit.record(tally.ref, f"{tally.rows} objects", tally.entries)
    visit.services.metrics.count_predictions(tally.ref, tally.rows, tally.unclassified)


def _pieces(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while piece := file.read(_PIECE_BYTES):
            yield piece


async def answer_here(
    visit: Visit, write: Callable[[Asker, IO[bytes]], Tally], media_type: str = _JSON
) -> Response:
    """Answer on the event loop."""
    await record_tally(
        visit, write(Asker(visit.services.settings, visit.request_id), out := BytesIO())
    )
    return Response(out.getvalue(), media_type=media_type)


async def answer_in_helper(
    visit: Visit,
    request: Request,
    start: Start,
    task: Callable[[tasks.Who, Payload, Path], Tally],
    media_type: str = _JSON,
) -> Response:
    """Have a helper write the reply to a file, and send that piece by piece."""
    services = visit.services
    pool = services.predictors if start.is_small else services.helpers
    async with services.bodies.spooled(request, start) as payload:
        reply, who = (
            payload.content.with_name("reply"),
            tasks.Who(visit.request_id, visit.may_train),
        )
        await record_tally(
            visit, await unless_gone(visit.receive, pool.run(task, who, payload, reply))
        )
        # An open file outlives its folder.
        file = reply.open("rb")
    size = os.fstat(file.fileno()).st_size
    return StreamingResponse(
        _pieces(file), headers={"Content-Length": str(size)}, media_type=media_type
    )


@router.post(
    "/predict",
    response_model=Predictions,
    responses={200: {"content": {fhir.MEDIA_TYPE: {}}}},
    openapi_extra=takes(PredictRequest, files=True),
)
async def predict(request: Request) -> Response:
    """Score new objects from their dissimilarities to the prototypes, or from the objects themselves.

    With `Accept: application/fhir+json` the reply is a FHIR R4 Bundle of one RiskAssessment for each object.
    """
    visit = admit(request, Role.PREDICT, "predict")
    services, as_fhir = visit.services, wants_fhir(request.scope)
    write, media_type = (
        (write_bundle, fhir.MEDIA_TYPE) if as_fhir else (write_predictions, _JSON)
    )
    if (start := await services.bodies.begin(request)).is_small:
        query = parse_json(PredictRequest, start.content)
        visit.model = query.model
        services.settings.batch_limits.check_count("rows", len(query.rows()), "rows")
        target = await services.catalog.target(query.model, shows_cases=visit.may_train)
        visit.model = target.ref
        if is_quick(query, target):
            return await answer_here(
                visit, partial(write, query, {}, target), media_type
            )
    return await answer_in_helper(
        visit, request, start, partial(tasks.predict, as_fhir), media_type
    )
