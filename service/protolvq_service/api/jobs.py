"""POST /train, and the jobs that it starts."""

import uuid
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response

from protolvq_service.api.browser import page, wants_page
from protolvq_service.api.context import Limit, Offset, Visit, allow
from protolvq_service.api.openapi import takes
from protolvq_service.api.sharing import unless_gone
from protolvq_service.api.threads import in_thread
from protolvq_service.errors import ConflictError, UnavailableError
from protolvq_service.schemas.replies import DryRun, Job, JobPage, JobStatus
from protolvq_service.schemas.requests import TrainRequest
from protolvq_service.store.job_records import input_folder
from protolvq_service.store.keys import Role, digest
from protolvq_service.tasks import training as tasks

router = APIRouter(tags=["jobs"])
Trainer = Annotated[Visit, allow(Role.TRAIN)]
_LONGEST_WAIT_SECONDS = 3600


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
    idempotency_key: Annotated[str | None, Header(max_length=255, description="A repeat gives the first job")] = None,
    dry_run: Annotated[bool, Query(description="Only say what would be read, and store nothing")] = False,
) -> Job | Response:
    """Check the data, store it, and queue a job that trains and validates a model."""
    if dry_run:
        async with visit.services.bodies.spooled(request) as payload:
            found = await visit.in_helper(tasks.rehearse, payload)
        return Response(found.model_dump_json(), media_type="application/json")
    services, store, job_id = visit.services, visit.services.store, uuid.uuid4().hex
    key = digest(f"{visit.actor}\n{idempotency_key}") if idempotency_key else None
    await in_thread(store.jobs.check_room, key)
    async with services.bodies.spooled(request) as payload:
        try:
            await in_thread(store.folders.begin, input_folder(job_id))
            submission = await visit.in_helper(tasks.submit, payload, job_id)
            job = await in_thread(store.jobs.accept, submission, key, visit.caller, services.queue.enqueue)
        finally:
            with suppress(UnavailableError):
                await in_thread(store.folders.finish, input_folder(job_id))
    response.headers["Location"] = f"/jobs/{job.id}"
    return job


@router.get("/jobs")
async def list_jobs(visit: Trainer, status: JobStatus | None = None, limit: Limit = 100, offset: Offset = 0) -> JobPage:
    """Newest first."""
    listed = await in_thread(visit.services.store.jobs.page, limit, offset, [status] if status else [])
    visit.services.catalog.note_published(job.model for job in listed.jobs)
    return listed


@router.get("/jobs/{id}", response_model=Job)
async def read_job(
    request: Request,
    visit: Trainer,
    id: str,
    wait: Annotated[float, Query(ge=0, le=_LONGEST_WAIT_SECONDS, description="Seconds to wait for the end")] = 0,
) -> Job | Response:
    job = await unless_gone(visit.receive, visit.services.job_watch.wait(id, wait))
    visit.services.catalog.note_published([job.model])
    return page(request.scope, "job.html", job=job) if wants_page(request.scope) else job


@router.post("/jobs/{id}/cancel")
async def cancel_job(visit: Annotated[Visit, allow(Role.TRAIN, "cancel")], id: str) -> Job:
    """A cancelled job publishes nothing."""
    job = await in_thread(visit.services.store.jobs.cancel, id, visit.caller)
    if job.status != "cancelled":
        raise ConflictError(f"The job has already {job.status}, so it cannot be cancelled.")
    # The row is what counts: a worker that misses this stops at its next progress report.
    with suppress(UnavailableError):
        await in_thread(visit.services.queue.cancel, id)
    return job
