"""The client's methods for training."""

import math
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Unpack

from protolvq_service.client.bodies import build_request
from protolvq_service.client.connection import Connection, segment
from protolvq_service.client.errors import JobFailedError
from protolvq_service.client.options import TrainOptions
from protolvq_service.schemas.replies import DryRun, Job, JobPage

# The service holds a poll open until the job ends, but at most so long. Polls are short
# where the caller follows the progress.
_POLL_SECONDS = 20
_PROGRESS_POLL_SECONDS = 0.3


class JobCalls(Connection):
    """Starting, following and cancelling jobs."""

    def dry_run(self, **options: Unpack[TrainOptions]) -> DryRun:
        """Say what training would read, and store nothing.

        Parameters
        ----------
        **options
            The fields of `/train`. Data may be arrays, data frames, series, paths or
            lists.

        Returns
        -------
        DryRun
            The `reading`, the `warnings` and the `dictionary` that would be used.

        Examples
        --------
        >>> data = {"dissimilarities": matrix, "labels": labels}
        >>> client.dry_run(positive_class="target", **data).reading.classes
        {'clutter': 2, 'target': 2}
        """
        body = build_request(options, training=True)
        response = self._call("POST", "/train", body, dry_run=True)
        return DryRun.model_validate_json(response.content)

    def submit(
        self, *, idempotency_key: str | None = None, **options: Unpack[TrainOptions]
    ) -> Job:
        """Start a training job.

        However often the request is retried, there is one job.

        Parameters
        ----------
        idempotency_key : str, optional
            A repeat with the same key gives the first job. By default each call makes
            its own.
        **options
            The fields of `/train`. Data may be arrays, data frames, series, paths or
            lists.

        Returns
        -------
        Job
            The job, before it has run.

        Examples
        --------
        >>> data = {"dissimilarities": matrix, "labels": labels}
        >>> client.submit(positive_class="target", **data).reading.n_objects
        4
        """
        body = build_request(options, training=True)
        key = idempotency_key or uuid.uuid4().hex
        response = self._call("POST", "/train", body, key=key)
        return Job.model_validate_json(response.content)

    def train(
        self, *, idempotency_key: str | None = None, **options: Unpack[TrainOptions]
    ) -> Job:
        """Start a training job, and wait for its end.

        Parameters
        ----------
        idempotency_key : str, optional
            A repeat with the same key gives the first job. By default each call makes
            its own.
        **options
            The fields of `/train`. Data may be arrays, data frames, series, paths or
            lists.

        Returns
        -------
        Job
            Its `model` is the new version's pinned ref.

        Raises
        ------
        JobFailedError
            Unless the job succeeds.

        Examples
        --------
        >>> data = {"dissimilarities": matrix, "labels": labels}
        >>> client.train(name="sonar", positive_class="target", **data).model
        'sonar:1'
        """
        return self.wait(self.submit(idempotency_key=idempotency_key, **options))

    def wait(
        self,
        job: Job | str,
        *,
        timeout: float | None = None,
        on_progress: Callable[[Job], object] | None = None,
    ) -> Job:
        """Wait for a job's end.

        Parameters
        ----------
        job : Job or str
            The job, or its id.
        timeout : float, optional
            Seconds to wait. The job goes on after them.
        on_progress : callable, optional
            Receives the job a few times a second.

        Returns
        -------
        Job
            The job, once it has succeeded.

        Raises
        ------
        JobFailedError
            If the job fails or is cancelled.
        TimeoutError
            After `timeout` seconds.

        Examples
        --------
        >>> data = {"dissimilarities": matrix, "labels": labels}
        >>> started = client.submit(positive_class="target", **data)
        >>> client.wait(started).status
        'succeeded'
        """
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        poll_seconds = _PROGRESS_POLL_SECONDS if on_progress else _POLL_SECONDS
        while True:
            job_id = job if isinstance(job, str) else job.id
            seconds = min(poll_seconds, deadline - time.monotonic())
            job = self.job(job_id, wait=max(0, seconds))
            if on_progress:
                on_progress(job)
            if job.status == "succeeded":
                return job
            if job.ended:
                raise JobFailedError(job)
            if time.monotonic() >= deadline:
                raise TimeoutError(f"The job {job.id} is still {job.status}.")

    def job(self, job_id: str, *, wait: float = 0) -> Job:
        """Read a job.

        Parameters
        ----------
        job_id : str
            The job's id.
        wait : float, default=0
            Seconds to wait for its end first.

        Returns
        -------
        Job

        Examples
        --------
        >>> client.job(job.id).model
        'example:1'
        """
        response = self._call("GET", f"/jobs/{segment(job_id)}", wait=wait)
        return Job.model_validate_json(response.content)

    def cancel(self, job_id: str) -> Job:
        """Cancel a queued or running job, which then publishes nothing.

        Parameters
        ----------
        job_id : str
            The job's id.

        Returns
        -------
        Job

        Examples
        --------
        >>> slow = {"algorithm": "snpc", "params": {"epochs": 100_000}}
        >>> vectors = [[n % 7 / 2] for n in range(2000)]
        >>> started = client.submit(vectors=vectors, labels=[0, 1] * 1000, **slow)
        >>> client.cancel(started.id).status
        'cancelled'
        """
        response = self._call("POST", f"/jobs/{segment(job_id)}/cancel")
        return Job.model_validate_json(response.content)

    def jobs(self, status: str | None = None) -> Iterator[Job]:
        """List the jobs, newest first.

        Parameters
        ----------
        status : str, optional
            Only the jobs that are queued, running, succeeded, failed or cancelled.

        Returns
        -------
        iterator of Job

        Examples
        --------
        >>> job.id in [each.id for each in client.jobs("succeeded")]
        True
        """
        pages = self._pages(JobPage, "/jobs", status=status)
        return (job for page in pages for job in page.jobs)
