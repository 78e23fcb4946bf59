"""Models trained as a job would train them, but in this process."""

import protolvq
from protolvq.dataset.runtime import Runtime
from protolvq.model.document import to_export
from protolvq_service.intake.training import prepare_order
from protolvq_service.jobs.building import build
from protolvq_service.schemas.requests import TrainRequest
from protolvq_service.settings import Settings


def built(body):
    """The bundle for a /train body, by default without validation."""
    return build(*prepare_order(TrainRequest(**{"validation": {"folds": 0}} | body), {}, Settings()), Runtime())


def loaded(body):
    """The model for a /train body, by way of its export."""
    return protolvq.load(to_export(built(body), "test", 1))
