"""What clients know of jobs. These rows, not the queue, decide a job's outcome, and an end is final."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from protolvq.dataset.reading import Reading
from protolvq.errors import InvalidInputError, quoted

from protolvq_service.errors import NotFoundError, QueueFullError
from protolvq_service.schemas.replies import Job, JobPage, JobProgress, JobStatus
from protolvq_service.settings import Settings
from protolvq_service.store import folders
from protolvq_service.store.artefacts import Artefact
from protolvq_service.store.audit import Caller, record
from protolvq_service.store.database import Database
from protolvq_service.store.entries import Entry, erase_all, insert
from protolvq_service.store.prediction_log import DAY, Window
from protolvq_service.store.registry import Question, add_version, check_question
from protolvq_service.store.tables import entries, jobs
from protolvq_service.store.webhooks import announce

_ACTIVE = jobs.c.status.in_(("queued", "running"))


class Submission(NamedTuple):
    """`fingerprint` covers the data and the options, however they were sent.

    A batch has its `model`. A training job has its `question`, unless it may redefine the name's.
    """

    job_id: str
    name: str
    fingerprint: str
    warnings: list[str]
    reading: Reading | None
    question: Question | None = None
    model: str | None = None


def input_folder(job_id: str) -> str:
    return f"inputs/{job_id}"


def result_folder(job_id: str) -> str:
    return f"results/{job_id}"


def _job(row: sa.Row[Any]) -> Job:
    return Job(
        progress=JobProgress(fraction=row.fraction, stage=row.stage), **row._asdict()
    )


def _row(connection: sa.Connection, job_id: str) -> sa.Row[Any]:
    row = (
        connection.execute(jobs.select().where(jobs.c.id == job_id)).first()
        if job_id.isalnum()
        else None
    )
    if row is None:
        raise NotFoundError(
            f"There is no job {quoted(job_id)}. GET /jobs lists the jobs."
        )
    return row


class JobRecords:
    def __init__(
        self, database: Database, loose: folders.Folders, settings: Settings
    ) -> None:
        self._database, self._folders, self._settings = database, loose, settings
        self._most_queued = settings.max_queued_jobs

    def _earlier_or_room(
        self, connection: sa.Connection, idempotency_hash: str | None
    ) -> sa.Row[Any] | None:
        same_key = jobs.select().where(jobs.c.idempotency_hash == idempotency_hash)
        if idempotency_hash and (earlier := connection.execute(same_key).first()):
            return earlier
        if (
            connection.execute(
                sa.select(sa.func.count()).where(jobs.c.status == "queued")
            ).scalar_one()
            >= self._most_queued
        ):
            raise QueueFullError(
                f"The queue is full: {self._most_queued} jobs are waiting (PROTOLVQ_MAX_QUEUED_JOBS). Try again later."
            )
        return None

    def check_room(self, idempotency_hash: str | None) -> None:
        """Lets a full queue refuse before an upload is parsed."""
        with self._database.read() as connection:
            self._earlier_or_room(connection, idempotency_hash)

    def accept(
        self,
        submission: Submission,
        idempotency_hash: str | None,
        caller: Caller,
        enqueue: Callable[[sa.Connection, str], None],
    ) -> Job:
        """The row and the queue's entry commit together, so a job that was answered 202 exists in both."""
        with self._database.write() as connection:
            if earlier := self._earlier_or_room(connection, idempotency_hash):
                if earlier.fingerprint != submission.fingerprint:
                    raise InvalidInputError(
                        "Idempotency-Key: it was used before, with other data or options. Use a new key."
                    )
                return _job(earlier)
            if submission.question:
                check_question(connection, submission.name, submission.question)
            kind = "batch" if submission.model else "train"
            folders.keep(connection, input_folder(submission.job_id))
            connection.execute(
                jobs.insert().values(
                    id=submission.job_id,
                    name=submission.name,
                    kind=kind,
                    model=submission.model,
                    redefine=submission.question is None,
                    parts=0,
                    status="queued",
                    fraction=0,
                    stage="queued",
                    warnings=submission.warnings,
                    reading=submission.reading and submission.reading.model_dump(),
                    idempotency_hash=idempotency_hash,
                    fingerprint=submission.fingerprint,
                    created_at=time.time(),
                    **caller._asdict(),
                )
            )
            enqueue(connection, submission.job_id)
            record(
                connection,
                caller.did(
                    kind,
                    submission.model or submission.name,
                    "accepted",
                    f"job {submission.job_id}",
                ),
            )
            return _job(_row(connection, submission.job_id))

    def get(self, job_id: str) -> Job:
        with self._database.read() as connection:
            return _job(_row(connection, job_id))

    def page(
        self,
        limit: int,
        offset: int,
        statuses: Sequence[JobStatus] = (),
        *,
        by_end: bool = False,
    ) -> JobPage:
        """Newest first, or with `by_end` those that ended last."""
        matches = jobs.c.status.in_(statuses) if statuses else sa.true()
        order = (jobs.c.finished_at if by_end else jobs.c.created_at).desc()
        query = (
            jobs.select()
            .where(matches)
            .order_by(order, jobs.c.id)
            .limit(limit)
            .offset(offset)
        )
        with self._database.read() as connection:
            total = connection.execute(
                sa.select(sa.func.count()).select_from(jobs).where(matches)
            ).scalar_one()
            return JobPage(
                jobs=[_job(row) for row in connection.execute(query)],
                total=total,
                limit=limit,
                offset=offset,
            )

    def active_ids(self) -> list[str]:
        with self._database.read() as connection:
            return list(connection.scalars(sa.select(jobs.c.id).where(_ACTIVE)))

    def _update_active(self, job_id: str, **values: object) -> bool:
        with self._database.write(durable=False) as connection:
            return bool(
                connection.execute(
                    jobs.update().where(jobs.c.id == job_id, _ACTIVE).values(**values)
                ).rowcount
            )

    def start(self, job_id: str) -> bool:
        """False if the job has ended."""
        return self._update_active(
            job_id, status="running", stage="starting", started_at=time.time()
        )

    def advance(self, job_id: str, fraction: float, stage: str) -> bool:
        """False if the job has ended. The fraction never falls, even when a job starts again."""
        furthest = sa.case(
            (jobs.c.fraction > fraction, jobs.c.fraction), else_=fraction
        )
        return self._update_active(
            job_id, status="running", fraction=furthest, stage=stage
        )

    def requeue(self, job_id: str) -> None:
        self._update_active(job_id, status="queued", stage="queued again")

    def _end(
        self,
        job_id: str,
        status: JobStatus,
        outcome: Callable[[sa.Connection, sa.Row[Any]], dict[str, object]],
    ) -> Job:
        with self._database.write() as connection:
            row = _row(connection, job_id)
            if not _job(row).ended:
                now, values = time.time(), outcome(connection, row)
                if row.kind == "batch":
                    # What a batch wrote before it was stopped goes once its worker has surely noticed.
                    keep = (
                        self._settings.max_result_seconds
                        if status == "succeeded"
                        else self._settings.worker_timeout_seconds
                    )
                    values["expires_at"] = now + keep
                connection.execute(
                    jobs.update()
                    .where(jobs.c.id == job_id)
                    .values(status=status, stage=status, finished_at=now, **values)
                )
                folders.release(connection, input_folder(job_id))
                model, caller = (
                    values.get("model", row.model),
                    Caller(row.actor, row.request_id),
                )
                record(
                    connection,
                    caller.did(
                        row.kind, str(model or row.name), status, f"job {job_id}"
                    ),
                )
                if status != "cancelled":
                    # Without the error, which may quote the data.
                    data = {
                        "id": job_id,
                        "kind": row.kind,
                        "name": row.name,
                        "model": model,
                        "status": status,
                    }
                    announce(
                        connection,
                        "job.succeeded" if status == "succeeded" else "job.failed",
                        data,
                    )
            job = _job(_row(connection, job_id))
        self._folders.sweep()
        return job

    def succeed(self, job_id: str, folder: str, artefact: Artefact) -> Job:
        """However often a job runs, only the first run to get here publishes."""

        def publish(connection: sa.Connection, row: sa.Row[Any]) -> dict[str, object]:
            # A job from an earlier release has no such field, and is held to the rules of its own.
            ref = add_version(
                connection,
                row.name,
                folder,
                artefact,
                redefine=row.redefine is not False,
            )
            return {"model": ref, "fraction": 1, "warnings": artefact.summary.warnings}

        return self._end(job_id, "succeeded", publish)

    def parts_done(self, job_id: str) -> tuple[int, str]:
        """Give how many parts of a batch are committed, and the id of its request."""
        with self._database.read() as connection:
            row = _row(connection, job_id)
        return row.parts, row.request_id

    def commit_part(self, job_id: str, number: int, logged: Sequence[Entry]) -> None:
        """However often a batch runs, only the first run to get here logs this part."""
        is_next = (jobs.c.id == job_id) & _ACTIVE & (jobs.c.parts == number)
        with self._database.write() as connection:
            if connection.execute(
                jobs.update().where(is_next).values(parts=number + 1)
            ).rowcount:
                insert(connection, logged)

    def finish_batch(self, job_id: str, warnings: list[str]) -> Job:
        return self._end(
            job_id, "succeeded", lambda *_: {"fraction": 1, "warnings": warnings}
        )

    def expire(self) -> None:
        """Delete old results. Nobody got the answers of a batch that did not succeed, so they leave the log too."""
        with self._database.read() as connection:
            rows = connection.execute(
                jobs.select().where(jobs.c.expires_at < time.time())
            ).all()
        for row in rows:
            if row.status != "succeeded":
                window = Window(
                    row.name,
                    int(row.model.partition(":")[2]),
                    row.created_at - DAY,
                    math.inf,
                )
                erase_all(self._database, window.holds() & (entries.c.batch == row.id))
            unexpired = jobs.update().where(
                jobs.c.id == row.id, jobs.c.expires_at.is_not(None)
            )
            with self._database.write() as connection:
                if connection.execute(
                    unexpired.values(expires_at=None, warnings=[])
                ).rowcount:
                    folders.release(connection, result_folder(row.id))

    def fail(self, job_id: str, reason: str) -> Job:
        return self._end(job_id, "failed", lambda *_: {"error": reason})

    def cancel(self, job_id: str, caller: Caller) -> Job:
        def note(connection: sa.Connection, row: sa.Row[Any]) -> dict[str, object]:
            record(connection, caller.did("cancel", row.name, detail=f"job {job_id}"))
            return {}

        return self._end(job_id, "cancelled", note)

    def statistics(
        self, bounds: Sequence[float]
    ) -> tuple[dict[str, int], list[int], float]:
        """Jobs by status; how many finished jobs ran within each bound; and their total seconds."""
        seconds = jobs.c.finished_at - jobs.c.started_at
        within = [sa.func.count().filter(seconds <= bound) for bound in bounds]
        with self._database.read() as connection:
            by_status = connection.execute(
                sa.select(jobs.c.status, sa.func.count()).group_by(jobs.c.status)
            )
            counts = {status: count for status, count in by_status}  # noqa: C416
            total, *buckets = connection.execute(
                sa.select(sa.func.sum(seconds), *within)
            ).one()
        return counts, buckets, total or 0.0
