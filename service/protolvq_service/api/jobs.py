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
    Trainer,
    Visit,
    allow,
    visit_of,
    wants_csv,
)
from protolvq_service.api.openapi import takes
from protolvq_service.api.sharing import unless_gone
from protolvq_service.api.threads import in_thread
from protolvq_service.errors import (
    ConflictError,
    ForbiddenError,
    GoneError,
    NotFoundError,
    UnavailableError,
)
from protolvq_service.intake.payload import Payload
from protolvq_service.jobs.batches import result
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


async def queued(
    visit: Visit,
    submit: Callable[[Payload, str], Submission],
    payload: Payload,
    key: str | None = None,
) -> Job:
    """Have a helper check and store a job's input, and queue the job."""
    store, job_id = visit.services.store, uuid.uuid4().hex
    try:
        await in_thread(store.folders.begin, input_folder(job_id))
        submission = await visit.in_helper(submit, payload, job_id)
        return await in_thread(
            store.jobs.accept,
            submission,
            key,
            visit.caller,
            visit.services.queue.enqueue,
        )
    finally:
        with suppress(UnavailableError):
            await in_thread(store.folders.finish, input_folder(job_id))


async def _accepted(
    request: Request,
    response: Response,
    submit: Callable[[Payload, str], Submission],
    idempotency_key: str | None,
) -> Job:
    visit = visit_of(request)
    key = digest(f"{visit.actor}\n{idempotency_key}") if idempotency_key else None
    await in_thread(visit.services.store.jobs.check_room, key)
    async with visit.services.bodies.spooled(request) as payload:
        job = await queued(visit, submit, payload, key)
    response.headers["Location"] = f"/jobs/{job.id}"
    return job


async def _check_access(visit: Visit, job_id: str) -> None:
    """Below the train role a key has its own batches, and learns nothing of other jobs."""
    if not visit.may_train:
        with suppress(NotFoundError):
            job = await in_thread(visit.services.store.jobs.get, job_id)
            if job.kind == "batch" and job.actor == visit.actor:
                return
        raise ForbiddenError(
            f"This needs a key with the role train, or the batch's own key; this key's role is {visit.role}."
        )


@router.post(
    "/train",
    status_code=202,
    responses={200: {"model": DryRun}},
    response_model=Job,
    openapi_extra=takes(TrainRequest, files=True),
)
async def train(
    request: Request,
    response: Response,
    visit: Annotated[Visit, allow(Role.TRAIN, "train")],
    idempotency_key: IdempotencyKey = None,
    dry_run: Annotated[
        bool, Query(description="Only say what would be read, and store nothing")
    ] = False,
) -> Job | Response:
    """Check the data, store it, and queue a job that trains and validates a model."""
    if dry_run:
        async with visit.services.bodies.spooled(request) as payload:
            found = await visit.in_helper(tasks.dry_run, payload)
        return Response(found.model_dump_json(), media_type="application/json")
    return await _accepted(request, response, tasks.submit, idempotency_key)


@router.post(
    "/batches", status_code=202, openapi_extra=takes(PredictRequest, files=True)
)
async def submit_batch(
    request: Request,
    response: Response,
    visit: Annotated[Visit, allow(Role.PREDICT, "batch")],
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """Queue a `/predict` body or upload as a job. Its version is pinned now."""
    return await _accepted(
        request,
        response,
        partial(in_use.submit_batch, visit.may_train),
        idempotency_key,
    )


@router.get("/jobs", response_model=JobPage)
async def list_jobs(
    request: Request,
    visit: Trainer,
    status: JobStatus | None = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> JobPage | Response:
    """Newest first."""
    listed = await in_thread(
        visit.services.store.jobs.page, limit, offset, [status] if status else []
    )
    visit.services.catalog.note_published(
        job.model for job in listed.jobs if job.kind == "train"
    )
    return (
        page(request.scope, "jobs.html", listed=listed, status=status)
        if wants_page(request.scope)
        else listed
    )


@router.get("/jobs/{id}", response_model=Job)
async def read_job(
    request: Request,
    visit: Reader,
    id: str,
    wait: Annotated[
        float,
        Query(
            ge=0, le=_LONGEST_WAIT_SECONDS, description="Seconds to wait for the end"
        ),
    ] = 0,
) -> Job | Response:
    await _check_access(visit, id)
    job = await unless_gone(visit.receive, visit.services.job_watch.wait(id, wait))
    visit.services.catalog.note_published([job.model] * (job.kind == "train"))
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
    visit: Annotated[Visit, allow(Role.PREDICT, "result")],
    id: str,
    request: Request,
    form: FormatQuery = None,
) -> Response:
    """A batch's answers, as `/predict` gives them."""
    await _check_access(visit, id)
    store, as_table = visit.services.store, wants_csv(request, form)
    if (job := await in_thread(store.jobs.get, id)).kind != "batch":
        raise NotFoundError(
            "Only a batch has a result. A training job names its model."
        )
    if job.status != "succeeded":
        raise ConflictError(
            f"The batch is {job.status}, so it has no result. {job.error or ''}".strip()
        )
    if job.expires_at is None or job.expires_at < datetime.now(UTC):
        raise GoneError(
            "The result has expired (PROTOLVQ_MAX_RESULT_SECONDS). Submit the batch again."
        )
    pieces = result(store, id, as_table=as_table)
    # The first piece is read now, while a fault of the storage can still be answered as one.
    first = await in_thread(pieces.__next__)
    await visit.record(str(job.model), f"job {id}")
    return StreamingResponse(
        chain([first], pieces),
        media_type="text/csv" if as_table else "application/json",
    )


@router.post("/jobs/{id}/cancel", response_model=Job)
async def cancel_job(
    visit: Annotated[Visit, allow(Role.PREDICT, "cancel")], id: str, request: Request
) -> Job | Response:
    """A cancelled job publishes nothing."""
    await _check_access(visit, id)
    job = await in_thread(visit.services.store.jobs.cancel, id, visit.caller)
    if job.status != "cancelled":
        raise ConflictError(
            f"The job has already {job.status}, so it cannot be cancelled."
        )
    # The row is what counts: a worker that misses this stops at its next progress report.
    with suppress(UnavailableError):
        await in_thread(visit.services.queue.cancel, id)
    return see_other(request.scope, f"jobs/{id}") if wants_page(request.scope) else job
