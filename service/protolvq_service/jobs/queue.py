"""The job queue, and the only importer of DBOS. A workflow's id is its job's, and carries nothing else."""

import time
from collections.abc import Awaitable, Callable, Collection, Sequence

import sqlalchemy as sa
from dbos import DBOS, DBOSClient
from dbos import error as dbos_error

from protolvq_service.errors import UnavailableError
from protolvq_service.store import Store
from protolvq_service.store.database import Database, outages, starting

# Stored with every queued job. Changing any of these strands the jobs of the release before.
_APPLICATION = "protolvq"
_VERSION = "1"
_QUEUE = "training"
_WORKFLOW = "train"
_STEP = "run-job"

_POLL_SECONDS = 0.2
_MIGRATION_ATTEMPTS = 4
_MOST_PRUNED_AT_ONCE = 500
_GIVEN_UP = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]


def _url(database: Database) -> str:
    return (
        f"sqlite:///{database.url.database}"
        if database.is_sqlite
        else database.url.render_as_string(hide_password=False)
    )


def _shared_engine(database: Database) -> sa.Engine | None:
    """On PostgreSQL the queue uses our pool, with its timeouts. For SQLite it must set up connections its own way."""
    return None if database.is_sqlite else database.engine


def migrate(database: Database) -> None:
    """Tries for a few seconds: processes that start together can find a new SQLite file locked."""
    for attempts_left in reversed(range(_MIGRATION_ATTEMPTS)):
        try:
            database.migrate()
            with starting():
                DBOS.migrate(_url(database))
            return
        except (UnavailableError, dbos_error.DBOSInitializationError) as error:
            if not attempts_left:
                raise UnavailableError(str(error)) from error
            time.sleep(1)


class Queue:
    """What any process can do with the queue."""

    def __init__(self, database: Database) -> None:
        with outages():
            self._client = DBOSClient(
                system_database_url=_url(database),
                system_database_engine=_shared_engine(database),
                application_name=_APPLICATION,
                retry_connection_errors=False,
            )

    def enqueue(self, connection: sa.Connection, job_id: str) -> None:
        self._client.enqueue_in_transaction(
            connection,
            {
                "workflow_name": _WORKFLOW,
                "queue_name": _QUEUE,
                "workflow_id": job_id,
                "app_version": _VERSION,
            },
            job_id,
        )

    def cancel(self, job_id: str) -> None:
        with outages():
            self._client.cancel_workflow(job_id)

    def _owners(
        self, statuses: list[str], job_ids: Sequence[str] | None = None
    ) -> dict[str, str | None]:
        with outages():
            found = self._client.list_workflows(
                status=statuses,
                workflow_ids=None if job_ids is None else list(job_ids),
                load_input=False,
                load_output=False,
            )
        return {workflow.workflow_id: workflow.executor_id for workflow in found}

    def running(self) -> dict[str, str | None]:
        """From each started job to its worker."""
        return self._owners(["PENDING"])

    def given_up(self, job_ids: Sequence[str]) -> list[str]:
        """Those of the jobs that the queue will never run again."""
        return list(self._owners(_GIVEN_UP, job_ids)) if job_ids else []

    def prune(self, keep: Collection[str], seconds: float) -> None:
        """Delete workflows that ended more than `seconds` ago. A job's own row holds all that is known of it."""
        with outages():
            found = self._client.list_workflows(
                status=_GIVEN_UP,
                limit=_MOST_PRUNED_AT_ONCE,
                load_input=False,
                load_output=False,
            )
            latest = 1000 * (time.time() - seconds)
            old = [
                each.workflow_id for each in found if (each.updated_at or 0) < latest
            ]
            if unwanted := [job_id for job_id in old if job_id not in keep]:
                self._client.delete_workflows(unwanted)

    def hand_back(self, job_ids: list[str]) -> None:
        """Unlike recovery, this does not count as a failed start."""
        with outages():
            self._client.resume_workflows(job_ids, queue_name=_QUEUE)


def start_consuming(store: Store, run_job: Callable[[str], Awaitable[None]]) -> None:
    """Makes this process a worker, which runs one job at a time."""
    DBOS(
        config={
            "name": _APPLICATION,
            "application_version": _VERSION,
            "system_database_url": _url(store.database),
            "system_database_engine": _shared_engine(store.database),
            # No workflow waits for a message, and LISTEN does not pass through PgBouncer.
            "use_listen_notify": False,
            "executor_id": store.process,
            "log_level": "WARNING",
        }
    )

    @DBOS.step(name=_STEP, preemptible=True)
    async def step(job_id: str) -> None:
        await run_job(job_id)

    @DBOS.workflow(
        name=_WORKFLOW, max_recovery_attempts=store.settings.max_job_starts - 1
    )
    async def workflow(job_id: str) -> None:
        await step(job_id)

    with outages():
        DBOS.launch()
        DBOS.register_queue(
            _QUEUE,
            worker_concurrency=1,
            polling_interval_sec=_POLL_SECONDS,
            on_conflict="always_update",
        )


def recover(workers: list[str]) -> None:
    with outages():
        DBOS.recover_workflows(workers)


def stop_consuming() -> None:
    DBOS.destroy()
