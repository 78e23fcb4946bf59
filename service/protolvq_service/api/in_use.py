"""A model in use: its log, its outcomes and its monitor."""

import asyncio
import math
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from protolvq.evaluation.monitor_types import Monitor
from pydantic import AfterValidator, BeforeValidator

from protolvq_service.api.access import STALE_SECONDS
from protolvq_service.api.context import (
    Admin,
    FormatQuery,
    NamePath,
    RefPath,
    Visit,
    allow,
    wants_csv,
)
from protolvq_service.api.openapi import takes
from protolvq_service.api.threads import in_thread
from protolvq_service.intake.payload import parse_json
from protolvq_service.schemas.in_use import (
    ForgetRequest,
    Forgotten,
    Logging,
    LoggingRequest,
    LogPage,
    OutcomesReceipt,
    OutcomesRequest,
    PeriodName,
)
from protolvq_service.store.keys import Role
from protolvq_service.store.registry import Ref
from protolvq_service.tasks import in_use as tasks

router = APIRouter(tags=["a model in use"])


def _in_utc(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


Moment = Annotated[
    Annotated[datetime, AfterValidator(_in_utc)] | None,
    BeforeValidator(lambda text: text or None),
    Query(
        description="A date or a time, in UTC unless it says otherwise; `until` itself is left out"
    ),
]


async def switched(visit: Visit, name: str, keep_days: int | None) -> Logging:
    """Turn a name's log on or off, for every API process."""
    store, visit.model = visit.services.store, name
    await in_thread(store.registry.resolve, Ref(name))
    state = await in_thread(store.log.switch, name, keep_days, visit.caller)
    # Each process remembers for this long whether a log is on. Once the caller has this reply, all agree.
    await asyncio.sleep(STALE_SECONDS)
    return state


@router.put("/models/{name}/logging", openapi_extra=takes(LoggingRequest))
async def start_logging(
    visit: Annotated[Visit, allow(Role.ADMIN, "logging")],
    name: NamePath,
    request: Request,
) -> Logging:
    """Keep the answers of all versions of this name, each for `keep_days`."""
    return await switched(
        visit,
        name,
        parse_json(
            LoggingRequest, await visit.services.bodies.small(request)
        ).keep_days,
    )


@router.get("/models/{name}/logging")
async def read_logging(visit: Admin, name: NamePath) -> Logging:
    await in_thread(visit.services.store.registry.resolve, Ref(name))
    return await in_thread(visit.services.store.log.state, name)


@router.delete("/models/{name}/logging", status_code=204)
async def stop_logging(
    visit: Annotated[Visit, allow(Role.ADMIN, "logging")], name: NamePath
) -> None:
    """Keep no more answers. Those in the log stay until they expire."""
    await switched(visit, name, None)


@router.get(
    "/models/{ref}/log",
    response_model=LogPage,
    responses={200: {"content": {"text/csv": {}}}},
)
async def read_log(
    visit: Annotated[Visit, allow(Role.TRAIN, "log")],
    ref: RefPath,
    request: Request,
    id: Annotated[
        str | None, Query(max_length=1000, description="Only this object's entries")
    ] = None,
    since: Moment = None,
    until: Moment = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
    before: Annotated[int | None, Query(ge=1, lt=2**63)] = None,
    form: FormatQuery = None,
) -> Response:
    """What was answered, newest first. A bare name gives the entries of all its versions."""
    store = visit.services.store
    pinned = Ref.parse((await in_thread(store.registry.resolve, ref)).ref)
    span = since.timestamp() if since else 0, until.timestamp() if until else math.inf
    found = await in_thread(
        store.log.page, ref if ref == Ref(ref.name) else pinned, id, span, limit, before
    )
    await visit.record(str(ref), f"{len(found.entries)} entries")
    if wants_csv(request, form):
        return Response(await in_thread(found.csv), media_type="text/csv")
    return Response(found.model_dump_json(), media_type="application/json")


@router.post(
    "/models/{name}/outcomes", openapi_extra=takes(OutcomesRequest, files=True)
)
async def add_outcomes(
    visit: Annotated[Visit, allow(Role.TRAIN, "outcomes")],
    name: NamePath,
    request: Request,
) -> OutcomesReceipt:
    """Join true classes to the log by id. They may come late, in part, and again with corrections."""
    visit.model = name
    async with visit.services.bodies.spooled(request) as payload:
        return await visit.in_helper(tasks.add_outcomes, payload, name, visit.caller)


@router.get("/models/{ref}/monitor")
async def read_monitor(
    visit: Annotated[Visit, allow(Role.TRAIN, "monitor")],
    ref: RefPath,
    since: Moment = None,
    until: Moment = None,
    period: PeriodName = "month",
) -> Monitor:
    """One version's answers, drift and outcomes, in all and by period, beside what validation showed."""
    found = await visit.in_helper(tasks.monitor, ref, since, until, period)
    await visit.record(found.model, f"{found.predictions} entries")
    return found


@router.post("/log/forget", openapi_extra=takes(ForgetRequest))
async def forget(
    visit: Annotated[Visit, allow(Role.ADMIN, "forget")], request: Request
) -> Forgotten:
    """Erase these objects' entries and outcomes from every log, for good."""
    ids = parse_json(ForgetRequest, await visit.services.bodies.small(request)).ids
    return await in_thread(
        visit.services.store.log.forget, [str(each) for each in ids], visit.caller
    )
