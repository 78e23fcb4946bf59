"""The limit on the size of one request's answers, in a batch or in a reply."""

import math

import orjson
from protolvq.answering.answers import Answers
from protolvq.errors import LimitExceededError

from protolvq_service.settings import Settings

_MOST_ROWS_SAMPLED = 8


class ResultSize:
    """Counts a request's answers as JSON, and refuses them once they will be too large.

    `explained` is how many entries an explanation lists, or 0 for none.
    """

    def __init__(self, settings: Settings, *, explained: int) -> None:
        self._limit = settings.max_result_bytes
        self._explained = explained
        self._n_bytes = 0

    def foresee(self, answers: Answers, n_remaining: int) -> None:
        """Refuse a result that `n_remaining` more answers like these make too large.

        It goes by the shortest of a few, so as not to refuse a result that would fit.
        """
        n_objects = len(answers.dissimilarities)
        step = math.ceil(n_objects / _MOST_ROWS_SAMPLED)
        sizes = []
        for row in range(0, n_objects, step):
            (answer,) = answers.rows(row, row + 1, explained=self._explained)
            # Outliers may stand together, and later answers then lack their details.
            sizes.append(len(orjson.dumps(answer | {"reason_detail": None})))
        self._check(self._n_bytes + min(sizes) * n_remaining)

    def add(self, content: bytes) -> None:
        """Count a piece of the result. This comes before it is stored or logged."""
        self._n_bytes += len(content)
        self._check(self._n_bytes)

    def _check(self, n_bytes: int) -> None:
        if n_bytes <= self._limit:
            return
        remedy = "Send fewer objects at a time"
        if self._explained:
            remedy += ", ask explain for fewer entries"
        raise LimitExceededError(
            f"The answers would take about {n_bytes:,} bytes or more, and the limit is "
            f"{self._limit:,}. {remedy}, or raise PROTOLVQ_MAX_RESULT_BYTES."
        )
