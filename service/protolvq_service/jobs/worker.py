"""The worker: takes jobs from the queue, and runs them in a child process.

It also recovers the jobs of dead workers.
"""

import asyncio
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar, TypeVarTuple

from protolvq.errors import ProtoLVQError

from protolvq_service.errors import StorageError, UnavailableError
from protolvq_service.jobs import queue, running
from protolvq_service.jobs.monitoring import DriftWatch
from protolvq_service.jobs.routines import start_routines
from protolvq_service.logs import log, set_up_logs
from protolvq_service.processes.child import Child, ChildDiedError, ChildFaultError
from protolvq_service.settings import Settings
from protolvq_service.store import Store
from protolvq_service.store.artefacts import Artefact

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")
# A job fails once the storage has been failing for this long.
_STORAGE_TIMEOUT_SECONDS = 30
_SECONDS_BETWEEN_RETRIES = 1
# How soon a worker notices a signal to stop while its trainer loads.
_LOADING_POLL_SECONDS = 0.05


class AbandonedError(Exception):
    """The job was cancelled, or this worker is stopping."""


class Run:
    """One start of one job. Calling it blocks, so it gets a thread.

    Attributes
    ----------
    abandoned : threading.Event
        Set it to end the run at its next pause or report of progress.
    """

    def __init__(
        self, store: Store, jobs_queue: queue.Queue, trainer: Child, job_id: str
    ) -> None:
        self._store = store
        self._queue = jobs_queue
        self._trainer = trainer
        self._job_id = job_id
        self.abandoned = threading.Event()

    def _pause(self) -> None:
        """Wait before a retry, or raise `AbandonedError`."""
        if self.abandoned.wait(_SECONDS_BETWEEN_RETRIES):
            raise AbandonedError

    def _despite_outages(
        self, action: Callable[[*Arguments], Result], *args: *Arguments
    ) -> Result:
        """Call `action(*args)`, and again for as long as an outage makes it fail.

        The storage is waited for only so long. The database is waited for without end,
        since not even a failure could be recorded without it.
        """
        deadline = None
        while True:
            try:
                return action(*args)
            except StorageError:
                if deadline is None:
                    deadline = time.monotonic() + _STORAGE_TIMEOUT_SECONDS
                if time.monotonic() > deadline:
                    raise
            except UnavailableError:
                deadline = None
            self._pause()

    def _advance(self, fraction: float, stage: str) -> None:
        """Note the child's progress, or raise `AbandonedError` to stop the child."""
        if self.abandoned.is_set():
            raise AbandonedError
        with suppress(UnavailableError):
            is_active = self._store.jobs.advance(self._job_id, fraction, stage)
            if not is_active:
                raise AbandonedError

    def _in_child(self, task: Callable[[Settings, str], Result]) -> Result:
        """Run a task in the child process, and start again if that is killed."""
        settings = self._store.settings
        work = partial(task, settings, self._job_id)
        for _ in range(settings.max_job_starts):
            # One death proves nothing: an operator's kill reaches the child a moment
            # before the worker.
            with suppress(ChildDiedError):
                return self._trainer.call(
                    work, seconds=settings.max_job_seconds, on_progress=self._advance
                )
            self._pause()
        raise ProtoLVQError(
            f"The job's process was killed {settings.max_job_starts} times, most "
            "likely because it ran out of memory. Use fewer objects or float32 values, "
            "or give the worker more memory."
        )

    def _publish(self, artefact: Artefact) -> None:
        with self._store.registry.staged(artefact) as folder:
            self._store.jobs.succeed(self._job_id, folder, artefact)

    def _fail(self, reason: str) -> None:
        """Fail the job if it is still this worker's, or else wait for its end.

        A worker that was cut off may have lost the job to another, whose run then
        decides.
        """
        while not self._store.jobs.get(self._job_id).ended:
            if self._queue.running().get(self._job_id) == self._store.process:
                self._store.jobs.fail(self._job_id, reason)
            else:
                self._pause()

    def _complete(self) -> None:
        """Do the job's work, and record its success."""
        jobs = self._store.jobs
        job = self._despite_outages(jobs.get, self._job_id)
        if job.kind == "batch":
            warnings = self._despite_outages(self._in_child, running.predict)
            self._despite_outages(jobs.finish_batch, self._job_id, warnings)
        else:
            artefact = self._despite_outages(self._in_child, running.train)
            self._despite_outages(self._publish, artefact)

    def _attempt(self) -> str | None:
        """Complete the job, or give the reason why it failed."""
        try:
            self._complete()
        except MemoryError:
            return (
                "The job ran out of memory. Use fewer objects or float32 values, or "
                "raise PROTOLVQ_MAX_MEMORY_BYTES."
            )
        except TimeoutError:
            limit = self._store.settings.max_job_seconds
            return (
                f"The job passed the time limit of {limit:g} seconds. "
                "Ask for less, or raise PROTOLVQ_MAX_JOB_SECONDS."
            )
        except ChildFaultError as error:
            return (
                f"The job stopped on a fault in protolvq ({error}). "
                "The worker's log shows where."
            )
        except ProtoLVQError as error:
            return str(error)
        return None

    def __call__(self) -> None:
        with suppress(AbandonedError):
            is_active = self._despite_outages(self._store.jobs.start, self._job_id)
            if not is_active:
                return
            log("job started", job=self._job_id)
            failure = self._attempt()
            if failure is not None:
                self._despite_outages(self._fail, failure)
            log("job ended", job=self._job_id, failed=failure is not None)


class Worker:
    """A worker process, from its start until `stopping` is set."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._queue = queue.Queue(store.database)
        self._trainer = Child(store.settings, running.__name__)
        self._current: Run | None = None
        self.stopping = threading.Event()

    async def _run_job(self, job_id: str) -> None:
        """Run one job. The queue calls this, and cancels it if the job is cancelled."""
        run = Run(self._store, self._queue, self._trainer, job_id)
        self._current = run
        try:
            if not self.stopping.is_set():
                await asyncio.to_thread(run)
        except asyncio.CancelledError:
            self._abandon()
            raise
        finally:
            if not self.stopping.is_set():
                self._trainer.start()
        if self.stopping.is_set():
            # Returning would mark the workflow done, and it is about to be handed back.
            await asyncio.Event().wait()

    def _abandon(self) -> None:
        """Stop the current run, without ending its job."""
        if self._current is not None:
            self._current.abandoned.set()
        self._trainer.kill()

    def _recover_orphans(self) -> None:
        """Queue the jobs of dead workers again."""
        worker_of = self._queue.running()
        living = self._store.heartbeats.living_workers()
        orphans = {
            job_id: worker
            for job_id, worker in worker_of.items()
            if worker and worker not in living
        }
        if not orphans:
            return
        log("recovering jobs of dead workers", "warning", jobs=list(orphans))
        for job_id in orphans:
            self._store.jobs.requeue(job_id)
        dead_workers = set(orphans.values())
        queue.recover(list(dead_workers))

    def _clean_up(self) -> None:
        """Recover or fail the jobs that nobody runs, and delete what is left over."""
        store = self._store
        if store.heartbeats.may_judge_others:
            self._recover_orphans()
        active = store.jobs.active_ids()
        for job_id in self._queue.given_up(active):
            store.jobs.fail(
                job_id,
                f"The worker died each of the {store.settings.max_job_starts} times "
                "that it ran this job, so the job was given up. It most likely needs "
                "more memory than the worker has.",
            )
        # Not at once: the worker of a cancelled job learns of that from its workflow.
        self._queue.prune(keep=set(active), seconds=store.heartbeats.timeout)
        store.tidy()

    def _hand_back(self) -> None:
        """Return this worker's jobs to the queue, and sign off.

        If the database is away, another worker recovers the jobs instead.
        """
        with suppress(UnavailableError):
            job_ids = [
                job_id
                for job_id, worker in self._queue.running().items()
                if worker == self._store.process
            ]
            for job_id in job_ids:
                self._store.jobs.requeue(job_id)
            if job_ids:
                self._queue.hand_back(job_ids)
            self._store.heartbeats.leave()

    def _load_trainer(self) -> bool:
        """Wait until the trainer has loaded. Give False if told to stop meanwhile."""
        loading = threading.Thread(target=self._trainer.wait_until_ready, daemon=True)
        loading.start()
        while loading.is_alive():
            if self.stopping.wait(_LOADING_POLL_SECONDS):
                self._trainer.kill()
                return False
        return True

    def run(self) -> None:
        """Take jobs until `stopping` is set, and then hand back the one under way."""
        store = self._store
        # A job taken while the trainer still loads would be blamed for any death in
        # those seconds.
        if not self._load_trainer():
            return
        drift_watch = DriftWatch(store)
        start_routines(store, "worker", self.stopping, self._clean_up, drift_watch)
        queue.start_consuming(store, self._run_job)
        log("worker started", worker=store.process)

        self.stopping.wait()
        self._abandon()
        queue.stop_consuming()
        self._hand_back()
        log("worker stopped", worker=store.process)


def run_worker(settings: Settings) -> None:
    """Run this process as a worker, until a signal stops it."""
    set_up_logs(settings.log_level)
    store = Store(settings)
    queue.migrate(store.database)
    store.storage.check_settings()
    worker = Worker(store)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: worker.stopping.set())
    worker.run()
