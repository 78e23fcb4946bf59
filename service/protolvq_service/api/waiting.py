"""Callers who wait for jobs. One poll of the database serves them all."""

import asyncio
import threading
from contextlib import suppress
from functools import partial

from protolvq_service.api.sharing import Shared
from protolvq_service.api.threads import in_thread
from protolvq_service.schemas.replies import Job
from protolvq_service.store.job_records import JobRecords

_POLL_SECONDS = 0.1


class JobWatch:
    """Waiters share a watch on their job, and the watches share the poll."""

    def __init__(self, jobs: JobRecords, stopping: threading.Event) -> None:
        self._jobs, self._stopping = jobs, stopping
        self._watches: Shared[Job] = Shared()
        self._poll: Shared[set[str]] = Shared()

    async def _active(self) -> set[str]:
        await asyncio.sleep(_POLL_SECONDS)
        return set(await in_thread(self._jobs.active_ids))

    async def _watch(self, job_id: str) -> Job:
        while (
            not (job := await in_thread(self._jobs.get, job_id)).ended
            and not self._stopping.is_set()
        ):
            # A poll that began before the job was accepted does not list it, so the job itself has the last word.
            while (
                job_id in await self._poll.join(None, self._active)
                and not self._stopping.is_set()
            ):
                pass
        return job

    async def wait(self, job_id: str, seconds: float) -> Job:
        """Give the job once it ends, the time is up or this process stops."""
        if seconds:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    return await self._watches.join(
                        job_id, partial(self._watch, job_id)
                    )
        return await in_thread(self._jobs.get, job_id)
