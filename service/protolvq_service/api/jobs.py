"""POST /train and /batches, and the jobs that they start."""

import uuid
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import StreamingResponse
from protolvq.answering.reply import Predictions

from protolvq_service.api.browser import page, see_other, wants_page
from protolvq_service.api.context import (
    FormatQuery,
    Limit,
    Offset,
    Reader,
    RequestContext,
    Trainer,
    allow,
    context_of,
    wants_csv,
)
from protolvq_service.api.openapi import request_body
from protolvq_service.api.sharing import cancel_on_disconnect
from protolvq_service.api.threads import in_thread
from protolvq_service.errors import (
    ConflictError,
    ForbiddenError,
    GoneError,
    NotFoundError,
    UnavailableError,
)
from protolvq_service.intake.payload import Payload
from protolvq_service.jobs.results import read_batch_result
from protolvq_service.schemas.replies import DryRun, Job, JobPage, JobStatus
from protolvq_service.schemas.requests import PredictRequest, TrainRequest
from protolvq_service.store.job_records import Submission, input_folder
from protolvq_service.store.keys import Role, digest
from protolvq_service.tasks import in_use
from protolvq_service.tasks import training as tasks

router = APIRouter(tags=["jobs"])
IdempotencyKey = Annotated[
    str | None, Header(max_length=255, description="A repeat gives the first job")
]
_LONGEST_WAIT_SECONDS = 3600
WaitQuery = Annotated[
    float,
    Query(ge=0, le=_LONGEST_WAIT_SECONDS, description="Seconds to wait for the end"),
]


async def queue_job(
    context: RequestContext,
    submit: Callable[[Payload, str], Submission],
    payload: Payload,
    idempotency_hash: str | None = None,
) -> Job:
    """Have a helper check and store a job's input with `submit`, and queue the job."""
    store = context.store
    job_id = uuid.uuid4().hex
    folder = input_folder(job_id)
    try:
        await in_thread(store.folders.begin, folder)
        submission = await context.in_helper(submit, payload, job_id)
        enqueue = context.services.queue.enqueue
        return await in_thread(
            store.jobs.accept, submission, idempotency_hash, context.caller, enqueue
        )
    finally:
        # This deletes the input, unless a job has taken it.
        with suppress(UnavailableError):
            await in_thread(store.folders.finish, folder)


async def _accept(
    request: Request,
    response: Response,
    submit: Callable[[Payload, str], Submission],
    idempotency_key: str | None,
) -> Job:
    """Receive a body, queue its job, and point the response at that job."""
    context = context_of(request)
    idempotency_hash = None
    if idempotency_key:
        # With the actor, so that two callers' keys never meet.
        idempotency_hash = digest(f"{context.actor}\n{idempotency_key}")
    await in_thread(context.store.jobs.check_room, idempotency_hash)
    async with context.services.bodies.spooled(request) as payload:
        job = await queue_job(context, submit, payload, idempotency_hash)
    response.headers["Location"] = f"/jobs/{job.id}"
    return job


async def _check_access(context: RequestContext, job_id: str) -> None:
    """Refuse a key below the train role, unless the job is its own batch.

    Such a key learns nothing of other jobs, not even whether they exist.
    """
    if context.may_train:
        return
    with suppress(NotFoundError):
        job = await in_thread(context.store.jobs.get, job_id)
        if job.kind == "batch" and job.actor == context.actor:
            return
    raise ForbiddenError(
        "This needs a key with the role train, or the batch's own key; "
        f"this key's role is {context.role}."
    )


def _check_has_result(job: Job) -> None:
    """Refuse all but a batch that has succeeded, and whose result is still kept."""
    if job.kind != "batch":
        raise NotFoundError(
            "Only a batch has a result. A training job names its model."
        )
    if job.status != "succeeded":
        message = f"The batch is {job.status}, so it has no result. {job.error or ''}"
        raise ConflictError(message.strip())
    if job.expires_at is None or job.expires_at < datetime.now(UTC):
        raise GoneError(
            "The result has expired (PROTOLVQ_MAX_RESULT_SECONDS). "
            "Submit the batch again."
        )


@router.post(
    "/train",
    status_code=202,
    responses={200: {"model": DryRun}},
    response_model=Job,
    openapi_extra=request_body(TrainRequest, files=True),
)
async def train(
    request: Request,
    response: Response,
    context: Annotated[RequestContext, allow(Role.TRAIN, "train")],
    idempotency_key: IdempotencyKey = None,
    dry_run: Annotated[
        bool, Query(description="Only say what would be read, and store nothing")
    ] = False,
) -> Job | Response:
    """Check the data, store it, and queue a job that trains and validates a model."""
    if dry_run:
        async with context.services.bodies.spooled(request) as payload:
            reading = await context.in_helper(tasks.dry_run, payload)
        return Response(reading.model_dump_json(), media_type="application/json")
    return await _accept(request, response, tasks.submit, idempotency_key)


@router.post(
    "/batches", status_code=202, openapi_extra=request_body(PredictRequest, files=True)
)
async def submit_batch(
    request: Request,
    response: Response,
    context: Annotated[RequestContext, allow(Role.PREDICT, "batch")],
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """Queue a `/predict` body or upload as a job. Its version is pinned now."""
    submit = partial(in_use.submit_batch, context.may_train)
    return await _accept(request, response, submit, idempotency_key)


@router.get("/jobs", response_model=JobPage)
async def list_jobs(
    request: Request,
    context: Trainer,
    status: JobStatus | None = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> JobPage | Response:
    """Newest first."""
    statuses = [status] if status else []
    listed = await in_thread(context.store.jobs.page, limit, offset, statuses)
    context.services.catalog.note_published(
        job.model for job in listed.jobs if job.kind == "train"
    )
    if wants_page(request.scope):
        return page(request.scope, "jobs.html", listed=listed, status=status)
    return listed


@router.get("/jobs/{id}", response_model=Job)
async def read_job(
    request: Request,
    context: Reader,
    id: str,
    wait: WaitQuery = 0,
) -> Job | Response:
    await _check_access(context, id)
    waiting = context.services.job_watch.wait(id, wait)
    job = await cancel_on_disconnect(context.receive, waiting)
    if job.kind == "train":
        context.services.catalog.note_published([job.model])
    if not wants_page(request.scope):
        return job
    if job.kind == "train" and job.model and "follow" in request.query_params:
        return see_other(request.scope, f"models/{job.model}/report.html")
    return page(request.scope, "job.html", job=job)


@router.get(
    "/jobs/{id}/result",
    response_model=Predictions,
    responses={200: {"content": {"text/csv": {}}}},
)
async def read_result(
    context: Annotated[RequestContext, allow(Role.PREDICT, "result")],
    id: str,
    request: Request,
    reply_format: FormatQuery = None,
) -> Response:
    """A batch's answers, as `/predict` gives them."""
    await _check_access(context, id)
    job = await in_thread(context.store.jobs.get, id)
    _check_has_result(job)
    as_table = wants_csv(request, reply_format)
    pieces = read_batch_result(context.store, id, as_table=as_table)
    # The first piece is read now, while a fault of the storage can still be answered
    # as one.
    first = await in_thread(pieces.__next__)
    await context.record(str(job.model), f"job {id}")
    return StreamingResponse(
        chain([first], pieces),
        media_type="text/csv" if as_table else "application/json",
    )


@router.post("/jobs/{id}/cancel", response_model=Job)
async def cancel_job(
    context: Annotated[RequestContext, allow(Role.PREDICT, "cancel")],
    id: str,
    request: Request,
) -> Job | Response:
    """A cancelled job publishes nothing."""
    await _check_access(context, id)
    job = await in_thread(context.store.jobs.cancel, id, context.caller)
    if job.status != "cancelled":
        raise ConflictError(
            f"The job has already {job.status}, so it cannot be cancelled."
        )
    # The row is what counts: a worker that misses this stops at its next report of
    # progress.
    with suppress(UnavailableError):
        await in_thread(context.services.queue.cancel, id)
    if wants_page(request.scope):
        return see_other(request.scope, f"jobs/{id}")
    return job
