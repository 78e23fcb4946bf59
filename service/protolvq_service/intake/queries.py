"""Requests about new objects, answered within the service's limits."""

from typing import NamedTuple

import orjson
from protolvq.data.source import Files
from protolvq.model.prediction import Answers, answer, predict
from protolvq.model.query import NewObjects, Query, Target
from protolvq.model.reply import Reason, Reply

from protolvq_service.settings import Settings


class Encoded(NamedTuple):
    """A reply's body, with what the audit log and the metrics need to know of it."""

    body: bytes
    ref: str
    reasons: list[Reason | None]

    @classmethod
    def of(cls, reply: Reply, body: object) -> "Encoded":
        """Encode `body`, which is the reply in the form that its route sends."""
        return cls(orjson.dumps(body), reply["model"], [each["reason"] for each in reply["predictions"]])


def predicted(request: Query, files: Files, target: Target, settings: Settings) -> Encoded:
    """Answer a `/predict` body."""
    settings.check_limit("max_batch_rows", request.count_rows(), "rows")
    reply = predict(request, target, files, settings.file_limits(settings.max_batch_rows))
    return Encoded.of(reply, reply)


def answered(request: NewObjects, files: Files, target: Target, settings: Settings) -> Answers:
    """Read and score a cohort. Its labels and groups are in the result's `objects.text`."""
    settings.check_limit("max_batch_rows", request.count_rows(), "rows")
    objects = request.read(target, files, settings.file_limits(settings.max_batch_rows))
    return answer(objects, target, request.unclassified_below)
