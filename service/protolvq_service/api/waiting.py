"""Callers who wait for jobs. One poll of the database serves them all."""

import asyncio
import threading
from contextlib import suppress
from functools import partial

from protolvq_service.api.sharing import SingleFlight
from protolvq_service.api.threads import in_thread
from protolvq_service.schemas.replies import Job
from protolvq_service.store.job_records import JobRecords

_POLL_SECONDS = 0.1


class JobWatch:
    """Waiters share a watch on their job, and the watches share the poll."""

    def __init__(self, jobs: JobRecords, stopping: threading.Event) -> None:
        self._jobs = jobs
        self._stopping = stopping
        self._watches: SingleFlight[Job] = SingleFlight()
        self._poll: SingleFlight[set[str]] = SingleFlight()

    async def _next_poll(self) -> set[str]:
        """Wait for a moment, and give the jobs that are then queued or running."""
        await asyncio.sleep(_POLL_SECONDS)
        return set(await in_thread(self._jobs.active_ids))

    async def _wait_while_listed(self, job_id: str) -> None:
        """Return once a poll does not list the job, or this process stops."""
        while True:
            active = await self._poll.join(None, self._next_poll)
            if job_id not in active or self._stopping.is_set():
                return

    async def _watch(self, job_id: str) -> Job:
        """Give the job once it ends or this process stops."""
        while True:
            # A poll that began before the job was accepted does not list it, so the
            # job itself has the last word.
            job = await in_thread(self._jobs.get, job_id)
            if job.ended or self._stopping.is_set():
                return job
            await self._wait_while_listed(job_id)

    async def wait(self, job_id: str, seconds: float) -> Job:
        """Give the job once it ends, the time is up or this process stops."""
        if seconds:
            watch = partial(self._watch, job_id)
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    return await self._watches.join(job_id, watch)
        return await in_thread(self._jobs.get, job_id)
