"""A model in use: its log, its outcomes and its monitor."""

import asyncio
import math
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from protolvq.evaluation.monitor_types import Monitor

from protolvq_service.api.access import STALE_SECONDS
from protolvq_service.api.context import (
    Admin,
    FormatQuery,
    NamePath,
    RefPath,
    RequestContext,
    allow,
    read_json,
    wants_csv,
)
from protolvq_service.api.openapi import request_body
from protolvq_service.api.threads import in_thread
from protolvq_service.api.times import TimeQuery, check_order
from protolvq_service.schemas.in_use import (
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
from protolvq_service.tasks import outcomes

router = APIRouter(tags=["a model in use"])


async def switch_logging(
    context: RequestContext, name: str, keep_days: int | None
) -> Logging:
    """Turn a name's log on or off, for every API process."""
    context.model = name
    # This refuses a name that does not exist.
    await in_thread(context.store.registry.resolve, Ref(name))
    state = await in_thread(context.store.log.switch, name, keep_days, context.caller)
    # Each process remembers for this long whether a log is on. Once the caller has this
    # reply, all agree.
    await asyncio.sleep(STALE_SECONDS)
    return state


@router.put("/models/{name}/logging", openapi_extra=request_body(LoggingRequest))
async def start_logging(
    context: Annotated[RequestContext, allow(Role.ADMIN, "logging")],
    name: NamePath,
    request: Request,
) -> Logging:
    """Keep the answers of all versions of this name, each for `keep_days`."""
    body = await read_json(request, LoggingRequest)
    return await switch_logging(context, name, body.keep_days)


@router.get("/models/{name}/logging")
async def read_logging(context: Admin, name: NamePath) -> Logging:
    # This refuses a name that does not exist.
    await in_thread(context.store.registry.resolve, Ref(name))
    return await in_thread(context.store.log.state, name)


@router.delete("/models/{name}/logging", status_code=204)
async def stop_logging(
    context: Annotated[RequestContext, allow(Role.ADMIN, "logging")], name: NamePath
) -> None:
    """Keep no more answers. Those in the log stay until they expire."""
    await switch_logging(context, name, None)


@router.get(
    "/models/{ref}/log",
    response_model=LogPage,
    responses={200: {"content": {"text/csv": {}}}},
)
async def read_log(
    context: Annotated[RequestContext, allow(Role.TRAIN, "log")],
    ref: RefPath,
    request: Request,
    id: Annotated[
        str | None, Query(max_length=1000, description="Only this object's entries")
    ] = None,
    since: TimeQuery = None,
    until: TimeQuery = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
    before: Annotated[int | None, Query(ge=1, lt=2**63)] = None,
    reply_format: FormatQuery = None,
) -> Response:
    """What was answered, newest first.

    A bare name gives the entries of all its versions.
    """
    check_order(since, until)
    version = await in_thread(context.store.registry.resolve, ref)
    is_bare_name = ref == Ref(ref.name)
    log_page = await in_thread(
        context.store.log.page,
        ref if is_bare_name else Ref.parse(version.ref),
        object_id=id,
        since=since.timestamp() if since else 0,
        until=until.timestamp() if until else math.inf,
        limit=limit,
        before=before,
    )
    await context.record(str(ref), f"{len(log_page.entries)} entries")
    if wants_csv(request, reply_format):
        return Response(await in_thread(log_page.csv), media_type="text/csv")
    return Response(log_page.model_dump_json(), media_type="application/json")


@router.post(
    "/models/{name}/outcomes", openapi_extra=request_body(OutcomesRequest, files=True)
)
async def add_outcomes(
    context: Annotated[RequestContext, allow(Role.TRAIN, "outcomes")],
    name: NamePath,
    request: Request,
) -> OutcomesReceipt:
    """Join each true class to the last answer for its id.

    They may come late, in part, and again with corrections.
    """
    context.model = name
    async with context.services.bodies.spooled(request) as payload:
        return await context.in_helper(
            outcomes.add_outcomes, payload, name, context.caller
        )


@router.get("/models/{ref}/monitor")
async def read_monitor(
    context: Annotated[RequestContext, allow(Role.TRAIN, "monitor")],
    ref: RefPath,
    since: TimeQuery = None,
    until: TimeQuery = None,
    period: PeriodName = "month",
) -> Monitor:
    """One version's answers, drift and outcomes.

    They are given in all and by period, beside what validation showed.
    """
    check_order(since, until)
    monitor = await context.in_helper(tasks.monitor, ref, since, until, period)
    await context.record(monitor.model, f"{monitor.predictions} entries")
    return monitor
