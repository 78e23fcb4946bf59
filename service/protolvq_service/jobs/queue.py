"""The job queue, and the only importer of DBOS.

A workflow's id is its job's, and the workflow carries nothing else.
"""

import time
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from contextlib import contextmanager

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, EnqueueOptions
from dbos import error as dbos_error

from protolvq_service.errors import UnavailableError
from protolvq_service.store import Store
from protolvq_service.store.database import (
    Database,
    explain_startup_errors,
    translate_outages,
)

# These are stored with every queued job. Changing any of them strands the jobs of the
# release before.
_APPLICATION = "protolvq"
_VERSION = "1"
_QUEUE = "training"
_WORKFLOW = "train"
_STEP = "run-job"

_POLL_SECONDS = 0.2
_MIGRATION_ATTEMPTS = 4
_MOST_PRUNED_AT_ONCE = 500
# A workflow in one of these states is never run again.
_FINAL_STATUSES = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]


def _url(database: Database) -> str:
    if database.is_sqlite:
        return f"sqlite:///{database.url.database}"
    return database.url.render_as_string(hide_password=False)


def _shared_engine(database: Database) -> sa.Engine | None:
    """Give our pool, with its timeouts, for the queue to use on PostgreSQL.

    For SQLite the queue must set up connections in its own way.
    """
    return None if database.is_sqlite else database.engine


@contextmanager
def _without_prepared_statements() -> Iterator[None]:
    """Keep new connections to PostgreSQL from preparing statements, as ours do not.

    DBOS migrates on an engine of its own, which takes no options. Behind PgBouncer its
    next transaction would get a connection that does not know the statement.
    """

    def on_connect(
        dialect: sa.Dialect, cparams: dict[str, object], **_: object
    ) -> None:
        if dialect.driver == "psycopg":
            cparams["prepare_threshold"] = None

    sa.event.listen(sa.Engine, "do_connect", on_connect, named=True)
    try:
        yield
    finally:
        sa.event.remove(sa.Engine, "do_connect", on_connect)


def migrate(database: Database) -> None:
    """Bring the registry's tables and the queue's up to this release.

    It tries for a few seconds, since processes that start together can find a new
    SQLite file locked.
    """
    for attempts_left in reversed(range(_MIGRATION_ATTEMPTS)):
        try:
            database.migrate()
            with explain_startup_errors(), _without_prepared_statements():
                DBOS.migrate(_url(database))
            return
        except (UnavailableError, dbos_error.DBOSInitializationError) as error:
            if not attempts_left:
                raise UnavailableError(str(error)) from error
            time.sleep(1)


class Queue:
    """What any process can do with the queue."""

    def __init__(self, database: Database) -> None:
        with translate_outages():
            self._client = DBOSClient(
                system_database_url=_url(database),
                system_database_engine=_shared_engine(database),
                application_name=_APPLICATION,
                retry_connection_errors=False,
            )

    def enqueue(self, connection: sa.Connection, job_id: str) -> None:
        """Add a job, within the caller's transaction."""
        options: EnqueueOptions = {
            "workflow_name": _WORKFLOW,
            "queue_name": _QUEUE,
            "workflow_id": job_id,
            "app_version": _VERSION,
        }
        self._client.enqueue_in_transaction(connection, options, job_id)

    def cancel(self, job_id: str) -> None:
        """Take a job out of the queue, or interrupt the worker that runs it."""
        with translate_outages():
            self._client.cancel_workflow(job_id)

    def _workers_of(
        self, statuses: list[str], job_ids: Sequence[str] | None = None
    ) -> dict[str, str | None]:
        """Map each job whose workflow has one of these statuses to its worker."""
        with translate_outages():
            workflows = self._client.list_workflows(
                status=statuses,
                workflow_ids=None if job_ids is None else list(job_ids),
                load_input=False,
                load_output=False,
            )
        return {workflow.workflow_id: workflow.executor_id for workflow in workflows}

    def running(self) -> dict[str, str | None]:
        """Map each started job to its worker."""
        return self._workers_of(["PENDING"])

    def given_up(self, job_ids: Sequence[str]) -> list[str]:
        """List those of the jobs that the queue will never run again."""
        if not job_ids:
            return []
        return list(self._workers_of(_FINAL_STATUSES, job_ids))

    def prune(self, keep: Collection[str], seconds: float) -> None:
        """Delete workflows that ended more than `seconds` ago, except those in `keep`.

        A job's own row holds all that is known of it.
        """
        with translate_outages():
            ended = self._client.list_workflows(
                status=_FINAL_STATUSES,
                limit=_MOST_PRUNED_AT_ONCE,
                load_input=False,
                load_output=False,
            )
            cutoff_ms = 1000 * (time.time() - seconds)
            unwanted = [
                workflow.workflow_id
                for workflow in ended
                if (workflow.updated_at or 0) < cutoff_ms
                and workflow.workflow_id not in keep
            ]
            if unwanted:
                self._client.delete_workflows(unwanted)

    def hand_back(self, job_ids: list[str]) -> None:
        """Queue started jobs again. Unlike `recover`, this counts no failed start."""
        with translate_outages():
            self._client.resume_workflows(job_ids, queue_name=_QUEUE)


def start_consuming(store: Store, run_job: Callable[[str], Awaitable[None]]) -> None:
    """Make this process a worker, which runs one job at a time."""
    DBOS(
        config={
            "name": _APPLICATION,
            "application_version": _VERSION,
            "system_database_url": _url(store.database),
            "system_database_engine": _shared_engine(store.database),
            # No workflow waits for a message, and LISTEN does not pass through
            # PgBouncer.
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

    with translate_outages():
        DBOS.launch()
        DBOS.register_queue(
            _QUEUE,
            worker_concurrency=1,
            polling_interval_sec=_POLL_SECONDS,
            on_conflict="always_update",
        )


def recover(workers: list[str]) -> None:
    """Queue the jobs of these dead workers again."""
    with translate_outages():
        DBOS.recover_workflows(workers)


def stop_consuming() -> None:
    """Take no more jobs."""
    DBOS.destroy()
