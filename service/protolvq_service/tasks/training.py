"""Reading a training request."""

import hashlib
from typing import TYPE_CHECKING

import orjson

from protolvq_service.intake.payload import Payload, open_payload
from protolvq_service.schemas.replies import DryRun
from protolvq_service.schemas.requests import TrainRequest
from protolvq_service.store.job_records import Submission
from protolvq_service.store.registry import Question
from protolvq_service.tasks.stores import own_store

if TYPE_CHECKING:
    from protolvq.workflows.order import Order


def _question(request: TrainRequest, order: "Order") -> Question | None:
    positive = order.classes[order.positive] if len(order.classes) == 2 else None
    return None if request.redefine else Question(order.kind, order.classes, positive)


def submit(payload: Payload, job_id: str) -> Submission:
    """Check a request, and store its data for a job."""
    from protolvq.workflows.intake import prepare_order

    from protolvq_service.jobs.order import save_order

    request, files = open_payload(TrainRequest, payload)
    order, values = prepare_order(request, files, own_store().settings.training_limits)
    save_order(own_store().storage, job_id, order, values)
    asked = [request.name, order.data_sha256, order.positive, order.options.model_dump()]
    fingerprint = hashlib.sha256(orjson.dumps(asked, option=orjson.OPT_SORT_KEYS)).hexdigest()
    return Submission(
        job_id,
        request.name or f"model-{job_id[:12]}",
        fingerprint,
        order.warnings,
        order.reading,
        _question(request, order),
    )


def dry_run(payload: Payload) -> DryRun:
    """Check a request, and store nothing."""
    from protolvq.workflows.intake import prepare_order

    request, files = open_payload(TrainRequest, payload)
    order, _ = prepare_order(request, files, own_store().settings.training_limits)
    if request.name and (question := _question(request, order)):
        own_store().registry.check_question(request.name, question)
    assert order.reading is not None
    return DryRun(reading=order.reading, warnings=order.warnings)
