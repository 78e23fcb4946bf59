"""The client's methods for training."""

import time
import uuid
from collections.abc import Callable, Iterator
from typing import Unpack

from protolvq_service.client.bodies import build_request
from protolvq_service.client.connection import Connection, segment
from protolvq_service.client.errors import JobFailedError
from protolvq_service.client.options import TrainOptions
from protolvq_service.schemas.replies import DryRun, Job, JobPage


class JobCalls(Connection):
    """Starting, following and cancelling jobs."""

    def dry_run(self, **options: Unpack[TrainOptions]) -> DryRun:
        """Say what training would read, and store nothing.

        Parameters
        ----------
        **options
            The fields of `/train`. Data may be arrays, data frames, series, paths or lists.

        Returns
        -------
        DryRun
            The `reading` and the `warnings`.

        Examples
        --------
        >>> client.dry_run(dissimilarities=matrix, labels=labels, positive_class="target").reading.classes
        {'clutter': 2, 'target': 2}
        """
        body = build_request(options, training=True)
        return DryRun.model_validate_json(
            self._call("POST", "/train", body, dry_run=True).content
        )

    def submit(
        self, *, idempotency_key: str | None = None, **options: Unpack[TrainOptions]
    ) -> Job:
        """Start a training job. However often the request is retried, there is one job.

        Parameters
        ----------
        idempotency_key : str, optional
            A repeat with the same key gives the first job. By default each call makes its own.
        **options
            The fields of `/train`. Data may be arrays, data frames, series, paths or lists.

        Returns
        -------
        Job
            The job, before it has run.

        Examples
        --------
        >>> client.submit(dissimilarities=matrix, labels=labels, positive_class="target").reading.n_objects
        4
        """
        body, key = (
            build_request(options, training=True),
            idempotency_key or uuid.uuid4().hex,
        )
        return Job.model_validate_json(
            self._call("POST", "/train", body, key=key).content
        )

    def train(
        self, *, idempotency_key: str | None = None, **options: Unpack[TrainOptions]
    ) -> Job:
        """Start a training job, and wait for its end.

        Parameters
        ----------
        idempotency_key : str, optional
            A repeat with the same key gives the first job. By default each call makes its own.
        **options
            The fields of `/train`. Data may be arrays, data frames, series, paths or lists.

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
        >>> client.train(name="sonar", dissimilarities=matrix, labels=labels, positive_class="target").model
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
        >>> client.wait(client.submit(dissimilarities=matrix, labels=labels, positive_class="target")).status
        'succeeded'
        """
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while True:
            seconds = max(
                0, min(0.3 if on_progress else 20, deadline - time.monotonic())
            )
            job = self.job(job if isinstance(job, str) else job.id, wait=seconds)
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
        return Job.model_validate_json(
            self._call("GET", f"/jobs/{segment(job_id)}", wait=wait).content
        )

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
        >>> started = client.submit(vectors=[[n % 7 / 2] for n in range(2000)], labels=[0, 1] * 1000, **slow)
        >>> client.cancel(started.id).status
        'cancelled'
        """
        return Job.model_validate_json(
            self._call("POST", f"/jobs/{segment(job_id)}/cancel").content
        )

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
        return (
            job
            for page in self._pages(JobPage, "/jobs", status=status)
            for job in page.jobs
        )
