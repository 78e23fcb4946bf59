"""A typed client of a running service.

The examples in this package share these names:

>>> ids = ["s1", "s2", "s3", "s4"]
>>> labels = ["target", "target", "clutter", "clutter"]
>>> matrix = [
...     [0, 0.2, 0.8, 0.9],
...     [0.2, 0, 0.7, 0.8],
...     [0.8, 0.7, 0, 0.1],
...     [0.9, 0.8, 0.1, 0],
... ]
>>> new_rows = [
...     [0.1, 0.15, 0.75, 0.85],
...     [0.15, 0.1, 0.7, 0.8],
...     [0.8, 0.7, 0.05, 0.1],
...     [0.85, 0.75, 0.1, 0.05],
... ]
>>> client = Client()
>>> job = client.train(
...     name="example",
...     dissimilarities=matrix,
...     ids=ids,
...     labels=labels,
...     positive_class="target",
... )
"""

from protolvq_service.client.connection import DEFAULT_URL
from protolvq_service.client.errors import JobFailedError, ServiceError
from protolvq_service.client.evidence import EvidenceCalls
from protolvq_service.client.in_use import InUseCalls
from protolvq_service.client.jobs import JobCalls
from protolvq_service.client.predictions import PredictionCalls

__all__ = ["DEFAULT_URL", "Client", "JobFailedError", "ServiceError"]


class Client(JobCalls, PredictionCalls, EvidenceCalls, InUseCalls):
    """A connection to a running service. A refusal raises `ServiceError`.

    Parameters
    ----------
    url : str, optional
        By default PROTOLVQ_URL, or else http://127.0.0.1:8000.
    api_key : str, optional
        By default PROTOLVQ_API_KEY.
    timeout : float, default=900
        Seconds to wait for each reply.
    retries : int, default=4
        How often to repeat a request that is safe to repeat, while the service is
        unreachable or busy.

    Attributes
    ----------
    url : str
        The service's address.

    Examples
    --------
    >>> with Client() as connected:
    ...     connected.model("example:1").n_prototypes
    2
    """
