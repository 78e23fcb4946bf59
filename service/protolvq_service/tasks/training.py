"""Reading a training request."""

import hashlib
from typing import TYPE_CHECKING

import orjson

from protolvq_service.intake.payload import Payload, open_payload
from protolvq_service.schemas.replies import DryRun
from protolvq_service.schemas.requests import TrainRequest
from protolvq_service.store.job_records import Submission
from protolvq_service.store.questions import Question
from protolvq_service.tasks.stores import helper_store

if TYPE_CHECKING:
    from protolvq.workflows.spec import TrainingSpec

# A model without a name is called after this many characters of its job's id.
_ID_LENGTH_IN_NAME = 12


def _question(request: TrainRequest, spec: "TrainingSpec") -> Question | None:
    """Give the question that the name must already answer, unless it is redefined."""
    if request.redefine:
        return None
    positive = spec.classes[spec.positive] if len(spec.classes) == 2 else None
    return Question(spec.kind, spec.classes, positive)


def _fingerprint(request: TrainRequest, spec: "TrainingSpec") -> str:
    """Give a digest of the data and the options, however they were sent."""
    options = spec.options.model_dump()
    dictionary = [column.stated() for column in spec.dictionary]
    asked = [request.name, spec.data_sha256, spec.positive, options, dictionary]
    canonical = orjson.dumps(asked, default=list, option=orjson.OPT_SORT_KEYS)
    return hashlib.sha256(canonical).hexdigest()


def submit(payload: Payload, job_id: str) -> Submission:
    """Check a request, and store its data for a job."""
    from protolvq.workflows.intake import read_training

    from protolvq_service.jobs.spec import save_spec

    request, files = open_payload(TrainRequest, payload)
    spec, values = read_training(
        request, files, helper_store().settings.training_limits
    )
    save_spec(helper_store().storage, job_id, spec, values)
    return Submission(
        job_id,
        name=request.name or f"model-{job_id[:_ID_LENGTH_IN_NAME]}",
        fingerprint=_fingerprint(request, spec),
        warnings=spec.warnings,
        reading=spec.reading,
        question=_question(request, spec),
    )


def dry_run(payload: Payload) -> DryRun:
    """Check a request, and store nothing."""
    from protolvq.workflows.intake import read_training

    request, files = open_payload(TrainRequest, payload)
    spec, _ = read_training(request, files, helper_store().settings.training_limits)
    question = _question(request, spec)
    if request.name and question:
        helper_store().registry.check_question(request.name, question)
    assert spec.reading is not None
    return DryRun(
        reading=spec.reading, warnings=spec.warnings, dictionary=spec.dictionary
    )
