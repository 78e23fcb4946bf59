"""Predictions that are too large or too costly for the API's own process. Each writes its reply to a file."""

from pathlib import Path
from typing import NamedTuple

from protolvq_service.intake.answers import (
    Asker,
    Tally,
    write_bundle,
    write_predictions,
)
from protolvq_service.intake.outputs import write_outputs
from protolvq_service.intake.payload import Payload, open_payload
from protolvq_service.intake.tensors import read_inference
from protolvq_service.schemas.requests import PredictRequest
from protolvq_service.store.registry import Ref
from protolvq_service.tasks.stores import load_target, own_store


def prepare() -> None:
    """Set up a helper that only predicts."""
    own_store()


class Who(NamedTuple):
    """The request's id, and whether its caller may see the data of real cases."""

    request_id: str
    shows_cases: bool

    def asker(self) -> Asker:
        return Asker(own_store().settings, self.request_id, own_store().log.add)


def predict(as_fhir: bool, who: Who, payload: Payload, reply: Path) -> Tally:
    """Answer a `/predict` body."""
    request, files = open_payload(PredictRequest, payload)
    target = load_target(Ref.parse(request.model), shows_cases=who.shows_cases)
    with reply.open("wb") as out:
        return (write_bundle if as_fhir else write_predictions)(
            request, files, target, who.asker(), out
        )


def infer(
    header_length: int | None, ref: Ref, who: Who, payload: Payload, reply: Path
) -> Tally:
    """Answer a body of the Open Inference Protocol."""
    inference = read_inference(payload.content.read_bytes(), header_length)
    with reply.open("wb") as out:
        return write_outputs(inference, load_target(ref), who.asker(), out)
