"""The worker: takes jobs from the queue, runs them in a child process, and adopts the jobs of dead workers."""

import asyncio
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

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

Result = TypeVar("Result")
_STORAGE_PATIENCE_SECONDS = 30


class AbandonedError(Exception):
    """The job was cancelled, or this worker is stopping."""


class Run:
    """One start of one job. It blocks, so it gets a thread."""

    def __init__(
        self, store: Store, jobs_queue: queue.Queue, trainer: Child, job_id: str
    ) -> None:
        self._store, self._queue, self._trainer, self._job_id = (
            store,
            jobs_queue,
            trainer,
            job_id,
        )
        self.abandoned = threading.Event()

    def _pause(self) -> None:
        if self.abandoned.wait(1):
            raise AbandonedError

    def _despite_outages(self, action: Callable[[], Result]) -> Result:
        """The database is waited for without end, since not even a failure could be recorded without it."""
        deadline = None
        while True:
            try:
                return action()
            except StorageError:
                deadline = deadline or time.monotonic() + _STORAGE_PATIENCE_SECONDS
                if time.monotonic() > deadline:
                    raise
            except UnavailableError:
                deadline = None
            self._pause()

    def _advance(self, fraction: float, stage: str) -> None:
        with suppress(UnavailableError):
            if self.abandoned.is_set() or not self._store.jobs.advance(
                self._job_id, fraction, stage
            ):
                raise AbandonedError

    def _in_child(self, task: Callable[[Settings, str], Result]) -> Result:
        settings = self._store.settings
        for _ in range(settings.max_job_starts):
            # One death proves nothing: an operator's kill reaches the child a moment before the worker.
            with suppress(ChildDiedError):
                work = partial(task, settings, self._job_id)
                return self._trainer.call(
                    work, seconds=settings.max_job_seconds, on_progress=self._advance
                )
            self._pause()
        raise ProtoLVQError(
            f"The job's process was killed {settings.max_job_starts} times, most likely because it ran out of "
            "memory. Use fewer objects or float32 values, or give the worker more memory."
        )

    def _publish(self, artefact: Artefact) -> None:
        with self._store.registry.staged(artefact) as folder:
            self._store.jobs.succeed(self._job_id, folder, artefact)

    def _fail(self, reason: str) -> None:
        """A worker that was cut off may have lost the job to another, whose run then decides."""
        while not self._store.jobs.get(self._job_id).ended:
            if self._queue.running().get(self._job_id) == self._store.process:
                self._store.jobs.fail(self._job_id, reason)
            else:
                self._pause()

    def _failure(self) -> str | None:
        try:
            if (
                self._despite_outages(lambda: self._store.jobs.get(self._job_id)).kind
                == "batch"
            ):
                warnings = self._despite_outages(
                    lambda: self._in_child(running.predict)
                )
                self._despite_outages(
                    lambda: self._store.jobs.finish_batch(self._job_id, warnings)
                )
            else:
                artefact = self._despite_outages(lambda: self._in_child(running.train))
                self._despite_outages(lambda: self._publish(artefact))
        except MemoryError:
            return "The job ran out of memory. Use fewer objects or float32 values, or raise PROTOLVQ_MAX_MEMORY_BYTES."
        except TimeoutError:
            limit = self._store.settings.max_job_seconds
            return f"The job passed the time limit of {limit:g} seconds. Ask for less, or raise PROTOLVQ_MAX_JOB_SECONDS."
        except ChildFaultError as error:
            return f"The job stopped on a fault in protolvq ({error}). The worker's log shows where."
        except ProtoLVQError as error:
            return str(error)
        return None

    def __call__(self) -> None:
        jobs = self._store.jobs
        with suppress(AbandonedError):
            if not self._despite_outages(lambda: jobs.start(self._job_id)):
                return
            log("job started", job=self._job_id)
            if (reason := self._failure()) is not None:
                self._despite_outages(lambda: self._fail(reason))
            log("job ended", job=self._job_id, failed=reason is not None)


class Worker:
    def __init__(self, store: Store) -> None:
        self._store, self._queue = store, queue.Queue(store.database)
        self._trainer = Child(store.settings, running.__name__)
        self._current: Run | None = None
        self.stopping = threading.Event()

    async def _run_job(self, job_id: str) -> None:
        run = self._current = Run(self._store, self._queue, self._trainer, job_id)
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
        if self._current is not None:
            self._current.abandoned.set()
        self._trainer.kill()

    def _reap(self) -> None:
        store = self._store
        if store.heartbeats.may_judge_others:
            started, living = self._queue.running(), store.heartbeats.living_workers()
            if orphans := {
                job: owner
                for job, owner in started.items()
                if owner and owner not in living
            }:
                log("recovering jobs of dead workers", "warning", jobs=list(orphans))
                for job_id in orphans:
                    store.jobs.requeue(job_id)
                queue.recover(list(set(orphans.values())))
        for job_id in self._queue.given_up(active := store.jobs.active_ids()):
            store.jobs.fail(
                job_id,
                f"The worker died each of the {store.settings.max_job_starts} times that it ran this job, so the job "
                "was given up. It most likely needs more memory than the worker has.",
            )
        # Not at once: the worker of a cancelled job learns of that from its workflow.
        self._queue.prune(set(active), store.heartbeats.timeout)
        store.tidy()

    def _hand_back(self) -> None:
        """If the database is away, another worker recovers the job instead."""
        with suppress(UnavailableError):
            if own := [
                job
                for job, owner in self._queue.running().items()
                if owner == self._store.process
            ]:
                for job_id in own:
                    self._store.jobs.requeue(job_id)
                self._queue.hand_back(own)
            self._store.heartbeats.leave()

    def run(self) -> None:
        # A job taken while the trainer still loads would be blamed for any death in those seconds.
        loading = threading.Thread(target=self._trainer.wait_until_ready, daemon=True)
        loading.start()
        while loading.is_alive():
            if self.stopping.wait(0.05):
                self._trainer.kill()
                return
        start_routines(
            self._store, "worker", self.stopping, self._reap, DriftWatch(self._store)
        )
        queue.start_consuming(self._store, self._run_job)
        log("worker started", worker=self._store.process)
        self.stopping.wait()
        self._abandon()
        queue.stop_consuming()
        self._hand_back()
        log("worker stopped", worker=self._store.process)


def run_worker(settings: Settings) -> None:
    set_up_logs(settings.log_level)
    store = Store(settings)
    queue.migrate(store.database)
    store.storage.check_settings()
    worker = Worker(store)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: worker.stopping.set())
    worker.run()
