"""A model in use: submitting a batch, and summing up the log."""

from datetime import datetime

from protolvq.evaluation.monitor_types import Monitor

from protolvq_service.intake.payload import Payload, open_payload, split
from protolvq_service.jobs import monitoring
from protolvq_service.schemas.in_use import PeriodName
from protolvq_service.schemas.requests import PredictRequest
from protolvq_service.store.job_records import Submission
from protolvq_service.store.registry import Ref
from protolvq_service.tasks.stores import helper_store, load_target


def submit_batch(shows_cases: bool, payload: Payload, job_id: str) -> Submission:
    """Pin a batch's version, refuse what is plainly wrong, and store it for a job."""
    from protolvq_service.jobs.batches import check_batch, save_batch

    store = helper_store()
    payload, _ = split(payload)
    request, _ = open_payload(PredictRequest, payload)
    ref = Ref.parse(request.model)
    target = load_target(ref, shows_cases=shows_cases)
    check_batch(request, target, payload, store.settings)
    fingerprint = save_batch(store.storage, job_id, payload, target)
    return Submission(
        job_id, ref.name, fingerprint, warnings=[], reading=None, model=target.ref
    )


def monitor(
    ref: Ref, since: datetime | None, until: datetime | None, period: PeriodName
) -> Monitor:
    """Sum up a version's log."""
    return monitoring.monitor(helper_store(), ref, since, until, period)
