"""What clients know of jobs.

These rows, not the queue, decide a job's outcome, and an end is final.
"""

import math
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from protolvq.dataset.reading import Reading
from protolvq.errors import InvalidInputError, quoted

from protolvq_service.errors import ConflictError, NotFoundError, QueueFullError
from protolvq_service.schemas.replies import Job, JobPage, JobProgress, JobStatus
from protolvq_service.settings import Settings
from protolvq_service.store import folders
from protolvq_service.store.artefacts import Artefact
from protolvq_service.store.audit import Caller, record
from protolvq_service.store.database import Database
from protolvq_service.store.entries import Entry, erase_all, insert_entries
from protolvq_service.store.marks import Marks
from protolvq_service.store.mentions import without_mentions
from protolvq_service.store.prediction_log import DAY, Window
from protolvq_service.store.questions import Question, check_question
from protolvq_service.store.registry import add_version
from protolvq_service.store.tables import entries, jobs
from protolvq_service.store.webhooks import announce

_ACTIVE_STATUSES = ("queued", "running")
_IS_ACTIVE = jobs.c.status.in_(_ACTIVE_STATUSES)
# The work that belongs to a job's end. It runs in the transaction that ends the job,
# and gives further values for the job's row.
_OnEnd = Callable[[sa.Connection, sa.Row[Any]], dict[str, object]]


class Submission(NamedTuple):
    """A job whose input has been checked and stored.

    Attributes
    ----------
    fingerprint : str
        A digest of the data and the options, however they were sent.
    question : Question or None
        Set for a training job, unless it may redefine the name's question.
    model : str or None
        Set for a batch: the pinned ref of the version that answers.
    """

    job_id: str
    name: str
    fingerprint: str
    warnings: list[str]
    reading: Reading | None
    question: Question | None = None
    model: str | None = None

    @property
    def kind(self) -> str:
        """The kind of job."""
        return "batch" if self.model else "train"


class JobStatistics(NamedTuple):
    """The number of jobs by status, and a histogram of the finished ones' durations."""

    by_status: dict[str, int]
    within_bounds: list[int]
    total_seconds: float


def input_folder(job_id: str) -> str:
    """Give the stored folder in which a job's input waits."""
    return f"inputs/{job_id}"


def result_folder(job_id: str) -> str:
    """Give the stored folder of a batch's answers."""
    return f"results/{job_id}"


def _as_job(row: sa.Row[Any]) -> Job:
    progress = JobProgress(fraction=row.fraction, stage=row.stage)
    return Job(progress=progress, **row._asdict())


def _marks_of(row: sa.Row[Any]) -> Marks:
    """Give an active job's marks."""
    return Marks.parse(row.id, row.forgotten)


def mark_active_jobs(connection: sa.Connection, ids: Collection[str]) -> None:
    """Tell all jobs that have not ended to leave these forgotten objects out."""
    for job_id in connection.scalars(sa.select(jobs.c.id).where(_IS_ACTIVE)).all():
        marks = _marks_of(_find_row(connection, job_id)).with_ids(ids)
        update = jobs.update().where(jobs.c.id == job_id).values(forgotten=str(marks))
        connection.execute(update)


def _last_messages(row: sa.Row[Any], values: Mapping[str, Any]) -> dict[str, object]:
    """Give a job's last error and warnings, cleared of forgotten objects."""
    marks = _marks_of(row)
    error = values.get("error")
    if error is not None:
        (error,) = without_mentions([error], marks)
    warnings = without_mentions(values.get("warnings", row.warnings), marks)
    return {"error": error, "warnings": warnings}


def _find_row(connection: sa.Connection, job_id: str) -> sa.Row[Any]:
    if job_id.isalnum():
        row = connection.execute(jobs.select().where(jobs.c.id == job_id)).first()
        if row is not None:
            return row
    raise NotFoundError(f"There is no job {quoted(job_id)}. GET /jobs lists the jobs.")


def _find_by_key(
    connection: sa.Connection, idempotency_hash: str | None
) -> sa.Row[Any] | None:
    """Give the job that was submitted with this idempotency key, if there is one."""
    if not idempotency_hash:
        return None
    query = jobs.select().where(jobs.c.idempotency_hash == idempotency_hash)
    return connection.execute(query).first()


def _insert_job(
    connection: sa.Connection,
    submission: Submission,
    idempotency_hash: str | None,
    caller: Caller,
) -> None:
    insert = jobs.insert().values(
        id=submission.job_id,
        name=submission.name,
        kind=submission.kind,
        model=submission.model,
        redefine=submission.question is None,
        parts=0,
        status="queued",
        fraction=0,
        stage="queued",
        warnings=submission.warnings,
        reading=submission.reading.model_dump() if submission.reading else None,
        idempotency_hash=idempotency_hash,
        fingerprint=submission.fingerprint,
        created_at=time.time(),
        actor=caller.actor,
        request_id=caller.request_id,
    )
    connection.execute(insert)


def _report_end(
    connection: sa.Connection, row: sa.Row[Any], status: JobStatus, model: object
) -> None:
    """Record a job's end in the audit log and, unless it was cancelled, announce it."""
    submitter = Caller(row.actor, row.request_id)
    subject = str(model or row.name)
    record(connection, submitter.event(row.kind, subject, status, f"job {row.id}"))
    if status == "cancelled":
        return
    # Without the error, which may quote the data.
    data = {
        "id": row.id,
        "kind": row.kind,
        "name": row.name,
        "model": model,
        "status": status,
    }
    if status == "succeeded":
        announce(connection, "job.succeeded", data)
    else:
        announce(connection, "job.failed", data)


class JobRecords:
    """The rows of all jobs, from their acceptance to the expiry of their results."""

    def __init__(
        self, database: Database, loose: folders.Folders, settings: Settings
    ) -> None:
        self._database = database
        self._folders = loose
        self._settings = settings

    def _refuse_if_full(self, connection: sa.Connection) -> None:
        limit = self._settings.max_queued_jobs
        count_queued = sa.select(sa.func.count()).where(jobs.c.status == "queued")
        if connection.execute(count_queued).scalar_one() >= limit:
            raise QueueFullError(
                f"The queue is full: {limit} jobs are waiting "
                "(PROTOLVQ_MAX_QUEUED_JOBS). Try again later."
            )

    def check_room(self, idempotency_hash: str | None) -> None:
        """Refuse a new job if the queue is full, before its upload is parsed."""
        with self._database.read() as connection:
            if _find_by_key(connection, idempotency_hash) is None:
                self._refuse_if_full(connection)

    def accept(
        self,
        submission: Submission,
        idempotency_hash: str | None,
        caller: Caller,
        enqueue: Callable[[sa.Connection, str], None],
    ) -> Job:
        """Queue a job, or give the earlier one that has the same idempotency key.

        The row and the queue's entry commit together, so a job that was answered 202
        exists in both.
        """
        job_id = submission.job_id
        with self._database.write() as connection:
            earlier = _find_by_key(connection, idempotency_hash)
            if earlier is not None:
                if earlier.fingerprint != submission.fingerprint:
                    raise InvalidInputError(
                        "Idempotency-Key: it was used before, with other data or "
                        "options. Use a new key."
                    )
                return _as_job(earlier)
            self._refuse_if_full(connection)
            if submission.question:
                check_question(connection, submission.name, submission.question)

            folders.keep(connection, input_folder(job_id))
            _insert_job(connection, submission, idempotency_hash, caller)
            enqueue(connection, job_id)
            subject = submission.model or submission.name
            event = caller.event(submission.kind, subject, "accepted", f"job {job_id}")
            record(connection, event)
            return _as_job(_find_row(connection, job_id))

    def get(self, job_id: str) -> Job:
        """Give one job."""
        with self._database.read() as connection:
            return _as_job(_find_row(connection, job_id))

    def page(
        self,
        limit: int,
        offset: int,
        statuses: Sequence[JobStatus] = (),
        *,
        by_end: bool = False,
    ) -> JobPage:
        """List jobs: the newest first, or with `by_end` those that ended last."""
        matches = jobs.c.status.in_(statuses) if statuses else sa.true()
        time_column = jobs.c.finished_at if by_end else jobs.c.created_at
        count = sa.select(sa.func.count()).select_from(jobs).where(matches)
        query = (
            jobs.select()
            .where(matches)
            .order_by(time_column.desc(), jobs.c.id)
            .limit(limit)
            .offset(offset)
        )
        with self._database.read() as connection:
            total = connection.execute(count).scalar_one()
            listed = [_as_job(row) for row in connection.execute(query)]
            return JobPage(jobs=listed, total=total, limit=limit, offset=offset)

    def active_ids(self, kind: str | None = None) -> list[str]:
        """List the jobs that are queued or running: all, or those of one kind."""
        query = sa.select(jobs.c.id).where(_IS_ACTIVE)
        if kind is not None:
            query = query.where(jobs.c.kind == kind)
        with self._database.read() as connection:
            return list(connection.scalars(query))

    def _update_active(self, job_id: str, **values: object) -> bool:
        """Change a job's row. Give False, and change nothing, if the job has ended."""
        update = jobs.update().where(jobs.c.id == job_id, _IS_ACTIVE).values(**values)
        with self._database.write(durable=False) as connection:
            return bool(connection.execute(update).rowcount)

    def start(self, job_id: str) -> bool:
        """Mark a job as running. Give False if it has ended."""
        return self._update_active(
            job_id, status="running", stage="starting", started_at=time.time()
        )

    def advance(self, job_id: str, fraction: float, stage: str) -> bool:
        """Note a job's progress. Give False if it has ended.

        The fraction never falls, even when a job starts again.
        """
        furthest = sa.case(
            (jobs.c.fraction > fraction, jobs.c.fraction), else_=fraction
        )
        return self._update_active(
            job_id, status="running", fraction=furthest, stage=stage
        )

    def requeue(self, job_id: str) -> None:
        """Mark a job as waiting again, unless it has ended."""
        self._update_active(job_id, status="queued", stage="queued again")

    def _seconds_to_keep_result(self, status: JobStatus) -> float:
        if status == "succeeded":
            return self._settings.max_result_seconds
        # What a batch wrote before it was stopped goes once its worker has surely
        # noticed.
        return self._settings.worker_timeout_seconds

    def _end(self, job_id: str, status: JobStatus, on_end: _OnEnd) -> Job:
        """End a job in one transaction, unless it has ended. Give it as it is then."""
        with self._database.write() as connection:
            row = _find_row(connection, job_id)
            if not _as_job(row).ended:
                now = time.time()
                values = on_end(connection, row)
                values |= _last_messages(row, values)
                values["forgotten"] = None
                if row.kind == "batch":
                    values["expires_at"] = now + self._seconds_to_keep_result(status)
                update = (
                    jobs.update()
                    .where(jobs.c.id == job_id)
                    .values(status=status, stage=status, finished_at=now, **values)
                )
                connection.execute(update)
                folders.release(connection, input_folder(job_id))
                _report_end(connection, row, status, values.get("model", row.model))
            job = _as_job(_find_row(connection, job_id))
        self._folders.sweep()
        return job

    def succeed(self, job_id: str, folder: str, artefact: Artefact) -> Job:
        """End a training job, and publish its staged model.

        However often a job runs, only the first run to get here publishes.
        """

        def publish(connection: sa.Connection, row: sa.Row[Any]) -> dict[str, object]:
            # A job from an earlier release has None here, and is held to the rules of
            # that release.
            redefine = row.redefine is not False
            ref = add_version(connection, row.name, folder, artefact, redefine=redefine)
            return {"model": ref, "fraction": 1, "warnings": artefact.summary.warnings}

        return self._end(job_id, "succeeded", publish)

    def finish_batch(self, job_id: str, warnings: list[str]) -> Job:
        """End a batch whose answers are all stored."""
        return self._end(
            job_id, "succeeded", lambda *_: {"fraction": 1, "warnings": warnings}
        )

    def fail(self, job_id: str, reason: str) -> Job:
        """End a job with an error."""
        return self._end(job_id, "failed", lambda *_: {"error": reason})

    def cancel(self, job_id: str, caller: Caller) -> Job:
        """End a job at a caller's wish."""

        def note(connection: sa.Connection, row: sa.Row[Any]) -> dict[str, object]:
            record(connection, caller.event("cancel", row.name, detail=f"job {job_id}"))
            return {}

        return self._end(job_id, "cancelled", note)

    def parts_done(self, job_id: str) -> tuple[int, str]:
        """Give how many parts of a batch are committed, and the id of its request."""
        with self._database.read() as connection:
            row = _find_row(connection, job_id)
        return row.parts, row.request_id

    def marks(self, job_id: str) -> Marks:
        """Give whom a job must leave out. A job that has ended may store nothing."""
        with self._database.read() as connection:
            row = _find_row(connection, job_id)
        if row.status not in _ACTIVE_STATUSES:
            raise ConflictError("The job has ended.")
        return _marks_of(row)

    def commit_part(
        self, job_id: str, number: int, logged: Sequence[Entry], heeded: Marks
    ) -> bool:
        """Count one part of a batch as done, and add its entries to the log.

        However often a batch runs, only the first run to get here logs this part. If
        the job has other marks by now than those `heeded`, it gives False instead.
        """
        is_next = (jobs.c.id == job_id) & _IS_ACTIVE & (jobs.c.parts == number)
        advance = jobs.update().where(is_next).values(parts=number + 1)
        with self._database.write() as connection:
            if _marks_of(_find_row(connection, job_id)) != heeded:
                return False
            if connection.execute(advance).rowcount:
                insert_entries(connection, logged)
        return True

    def _erase_entries_of(self, batch: sa.Row[Any]) -> None:
        version = int(batch.model.partition(":")[2])
        since = batch.created_at - DAY
        window = Window(batch.name, version, since, until=math.inf)
        erase_all(self._database, window.condition() & (entries.c.batch == batch.id))

    def expire(self) -> None:
        """Delete the batches' results whose time is up."""
        with self._database.read() as connection:
            query = jobs.select().where(jobs.c.expires_at < time.time())
            expired = connection.execute(query).all()
        for row in expired:
            if row.status != "succeeded":
                # Nobody got its answers, so they leave the log too.
                self._erase_entries_of(row)
            mark_expired = (
                jobs.update()
                .where(jobs.c.id == row.id, jobs.c.expires_at.is_not(None))
                .values(expires_at=None, warnings=[])
            )
            with self._database.write() as connection:
                if folders.is_erasing(connection):
                    # It could write a part again after its folder was deleted.
                    return
                if connection.execute(mark_expired).rowcount:
                    folders.release(connection, result_folder(row.id))

    def statistics(self, bounds: Sequence[float]) -> JobStatistics:
        """Count jobs by status, and those that ran within each bound in seconds."""
        by_status = sa.select(jobs.c.status, sa.func.count()).group_by(jobs.c.status)
        seconds = jobs.c.finished_at - jobs.c.started_at
        within = [sa.func.count().filter(seconds <= bound) for bound in bounds]
        histogram = sa.select(sa.func.sum(seconds), *within)
        with self._database.read() as connection:
            rows = connection.execute(by_status)
            counts = {status: count for status, count in rows}  # noqa: C416
            total, *buckets = connection.execute(histogram).one()
        return JobStatistics(counts, buckets, total or 0.0)
