"""What the client raises."""

from collections.abc import Iterable
from typing import Self

from protolvq.errors import ProtoLVQError, Question

from protolvq_service.schemas.replies import Job


class ServiceError(ProtoLVQError):
    """The service refused a request, or could not be reached.

    Attributes
    ----------
    detail : str
        The service's own message.
    status : int or None
        The HTTP status, or None where the service could not be reached.
    questions : list of dict
        What the caller must decide, as in `InvalidInputError`.
    """

    def __init__(
        self, detail: str, status: int | None = None, questions: Iterable[Question] = ()
    ) -> None:
        super().__init__(detail)
        self.detail = detail
        self.status = status
        self.questions = list(questions)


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
