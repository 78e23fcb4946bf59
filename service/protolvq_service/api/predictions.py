"""POST /predict, and how any route's predictions are sent."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import IO, Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from fastapi.routing import APIRoute
from protolvq.answering.reply import Predictions

from protolvq_service.api.bodies import BodyStart
from protolvq_service.api.context import RequestContext, admit
from protolvq_service.api.openapi import request_body
from protolvq_service.api.problems import wants_fhir
from protolvq_service.api.sharing import cancel_on_disconnect
from protolvq_service.intake import fhir
from protolvq_service.intake.answers import ReplyContext, Tally, is_quick, write_reply
from protolvq_service.intake.payload import Payload, parse_json
from protolvq_service.schemas.requests import PredictOrFhirRequest
from protolvq_service.store.keys import Role
from protolvq_service.tasks import predictions as tasks

_JSON = "application/json"
_PIECE_BYTES = 1 << 20


class _RouteWithoutArguments(APIRoute):
    """Spares FastAPI the search for arguments, where the request is the only one.

    No dependency runs on such a route, so its function must call `admit` itself.
    """

    def get_route_handler(self) -> Callable[..., Any]:
        return self.endpoint


router = APIRouter(tags=["predictions"], route_class=_RouteWithoutArguments)


async def record_tally(context: RequestContext, tally: Tally) -> None:
    """Record and count predictions. This comes before any of them is sent."""
    await context.record(tally.ref, f"{tally.rows} objects", tally.entries)
    context.services.metrics.count_predictions(
        tally.ref, tally.rows, tally.unclassified
    )


def _pieces(file: IO[bytes]) -> Iterator[bytes]:
    """Read a file piece by piece, and close it."""
    with file:
        while piece := file.read(_PIECE_BYTES):
            yield piece


async def answer_here(
    context: RequestContext,
    write: Callable[[ReplyContext, IO[bytes]], Tally],
    media_type: str = _JSON,
) -> Response:
    """Have `write` write the reply in this process, on the event loop."""
    out = BytesIO()
    tally = write(ReplyContext(context.services.settings, context.request_id), out)
    await record_tally(context, tally)
    return Response(out.getvalue(), media_type=media_type)


async def answer_in_helper(
    context: RequestContext,
    request: Request,
    start: BodyStart,
    task: Callable[[tasks.Requester, Payload, Path], Tally],
    media_type: str = _JSON,
) -> Response:
    """Have a helper write the reply to a file, and send that piece by piece."""
    services = context.services
    pool = services.predictors if start.is_small else services.helpers
    requester = tasks.Requester(context.request_id, shows_cases=context.may_train)
    async with services.bodies.spooled(request, start) as payload:
        reply = payload.content.with_name("reply")
        work = pool.run(task, requester, payload, reply)
        tally = await cancel_on_disconnect(context.receive, work)
        await record_tally(context, tally)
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
    openapi_extra=request_body(PredictOrFhirRequest, files=True),
)
async def predict(request: Request) -> Response:
    """Score new objects.

    Send their dissimilarities to the prototypes, or the objects themselves.

    With `Accept: application/fhir+json` the reply is a FHIR R4 transaction, with one
    RiskAssessment for each patient.
    """
    context = admit(request, Role.PREDICT, "predict")
    services = context.services
    as_fhir = wants_fhir(request.scope)
    media_type = fhir.MEDIA_TYPE if as_fhir else _JSON
    start = await services.bodies.begin(request)
    if start.is_small:
        query = parse_json(PredictOrFhirRequest, start.content)
        context.model = query.model
        services.settings.batch_limits.check_count("rows", len(query.rows()), "rows")
        shows_cases = context.may_train
        target = await services.catalog.target(query.model, shows_cases=shows_cases)
        context.model = target.ref
        if is_quick(query, target):
            write = partial(write_reply, query, {}, target, as_fhir=as_fhir)
            return await answer_here(context, write, media_type)
    task = partial(tasks.predict, as_fhir)
    return await answer_in_helper(context, request, start, task, media_type)
