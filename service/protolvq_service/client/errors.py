"""What the client raises."""

from typing import Self

from protolvq.errors import ProtoLVQError

from protolvq_service.schemas.replies import Job


class ServiceError(ProtoLVQError):
    """The service refused a request, or could not be reached.

    Attributes
    ----------
    detail : str
        The service's own message.
    status : int or None
        The HTTP status, or None where the service could not be reached.
    """

    def __init__(self, detail: str, status: int | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.status = status


class JobFailedError(ServiceError):
    """A job failed or was cancelled.

    Attributes
    ----------
    job : Job
        The job as it ended.
    """

    def __init__(self, job: Job) -> None:
        super().__init__(job.error or f"The job was {job.status}.")
        self.job = job

    def __reduce__(self) -> tuple[type[Self], tuple[Job]]:
        # An exception is rebuilt from its message by default, and this one is made from
        # a job.
        return type(self), (self.job,)
