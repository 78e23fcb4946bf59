"""Predictions from files and large bodies."""

from pathlib import Path

from protolvq_service.intake import tensors
from protolvq_service.intake.payload import Payload, open_payload
from protolvq_service.intake.queries import Encoded, predicted
from protolvq_service.schemas.requests import PredictRequest
from protolvq_service.store.registry import Ref
from protolvq_service.tasks.stores import load_target, own_store


def predict(payload: Payload) -> Encoded:
    """Answer a `/predict` body."""
    request, files = open_payload(PredictRequest, payload)
    return predicted(request, files, load_target(Ref.parse(request.model)), own_store().settings)


def infer(body: Path, header_length: int | None, ref: Ref) -> Encoded:
    """Answer a body of the Open Inference Protocol."""
    return tensors.infer(body.read_bytes(), header_length, load_target(ref), own_store().settings)
