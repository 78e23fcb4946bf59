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
    from protolvq.workflows.spec import TrainingSpec


def _question(request: TrainRequest, spec: "TrainingSpec") -> Question | None:
    positive = spec.classes[spec.positive] if len(spec.classes) == 2 else None
    return None if request.redefine else Question(spec.kind, spec.classes, positive)


def submit(payload: Payload, job_id: str) -> Submission:
    """Check a request, and store its data for a job."""
    from protolvq.workflows.intake import read_training

    from protolvq_service.jobs.spec import save_spec

    request, files = open_payload(TrainRequest, payload)
    spec, values = read_training(request, files, own_store().settings.training_limits)
    save_spec(own_store().storage, job_id, spec, values)
    asked = [request.name, spec.data_sha256, spec.positive, spec.options.model_dump()]
    fingerprint = hashlib.sha256(
        orjson.dumps(asked, option=orjson.OPT_SORT_KEYS)
    ).hexdigest()
    return Submission(
        job_id,
        request.name or f"model-{job_id[:12]}",
        fingerprint,
        spec.warnings,
        spec.reading,
        _question(request, spec),
    )


def dry_run(payload: Payload) -> DryRun:
    """Check a request, and store nothing."""
    from protolvq.workflows.intake import read_training

    request, files = open_payload(TrainRequest, payload)
    spec, _ = read_training(request, files, own_store().settings.training_limits)
    if request.name and (question := _question(request, spec)):
        own_store().registry.check_question(request.name, question)
    assert spec.reading is not None
    return DryRun(reading=spec.reading, warnings=spec.warnings)
