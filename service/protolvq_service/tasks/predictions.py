"""Predictions that are too large or too costly for the API's own process.

Each writes its reply to a file.
"""

from pathlib import Path
from typing import NamedTuple

from protolvq_service.intake.answers import ReplyContext, Tally, write_reply
from protolvq_service.intake.outputs import write_outputs
from protolvq_service.intake.payload import Payload, open_payload
from protolvq_service.intake.tensors import read_inference
from protolvq_service.schemas.requests import PredictOrFhirRequest
from protolvq_service.store.registry import Ref
from protolvq_service.tasks.stores import helper_store, load_target


def prepare() -> None:
    """Set up a helper that only predicts."""
    helper_store()


class Requester(NamedTuple):
    """The request's id, and whether its caller may see the data of real cases."""

    request_id: str
    shows_cases: bool

    def reply_context(self) -> ReplyContext:
        """Give the context for a helper, which commits its own log entries."""
        store = helper_store()
        return ReplyContext(store.settings, self.request_id, commit=store.log.add)


def predict(
    as_fhir: bool, requester: Requester, payload: Payload, reply: Path
) -> Tally:
    """Answer a `/predict` body."""
    request, files = open_payload(PredictOrFhirRequest, payload)
    target = load_target(Ref.parse(request.model), shows_cases=requester.shows_cases)
    context = requester.reply_context()
    with reply.open("wb") as out:
        return write_reply(request, files, target, context, out, as_fhir=as_fhir)


def infer(
    header_length: int | None,
    ref: Ref,
    requester: Requester,
    payload: Payload,
    reply: Path,
) -> Tally:
    """Answer a body of the Open Inference Protocol."""
    inference = read_inference(payload.content.read_bytes(), header_length)
    with reply.open("wb") as out:
        target = load_target(ref, shows_cases=requester.shows_cases)
        return write_outputs(inference, target, requester.reply_context(), out)
