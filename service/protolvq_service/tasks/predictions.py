"""Predictions that are too large or too costly for the API's own process. Each writes its reply to a file."""

from pathlib import Path

from protolvq_service.intake.answers import Tally, write_predictions
from protolvq_service.intake.outputs import write_outputs
from protolvq_service.intake.payload import Payload, open_payload
from protolvq_service.intake.tensors import read_inference
from protolvq_service.schemas.requests import PredictRequest
from protolvq_service.store.registry import Ref
from protolvq_service.tasks.stores import load_target, own_store


def prepare() -> None:
    """Set up a helper that only predicts."""
    own_store()


def predict(payload: Payload, reply: Path) -> Tally:
    """Answer a `/predict` body."""
    request, files = open_payload(PredictRequest, payload)
    with reply.open("wb") as out:
        return write_predictions(request, files, load_target(Ref.parse(request.model)), own_store().settings, out)


def infer(header_length: int | None, ref: Ref, payload: Payload, reply: Path) -> Tally:
    """Answer a body of the Open Inference Protocol."""
    inference = read_inference(payload.content.read_bytes(), header_length)
    with reply.open("wb") as out:
        return write_outputs(inference, load_target(ref), own_store().settings, out)
