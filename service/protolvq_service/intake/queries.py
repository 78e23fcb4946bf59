"""Requests about new objects, answered within the service's limits."""

from protolvq.io.source import Files
from protolvq.model.answers import Answers
from protolvq.model.prediction import answer
from protolvq.model.query import NewObjects, Target

from protolvq_service.settings import Settings


def answered(request: NewObjects, files: Files, target: Target, settings: Settings) -> Answers:
    """Read and score a cohort. Its labels and groups are in the result's `objects.text`."""
    settings.check_limit("max_batch_rows", request.count_rows(), "rows")
    objects = request.read(target, files, settings.file_limits(settings.max_batch_rows))
    return answer(objects, target, request.unclassified_below)
