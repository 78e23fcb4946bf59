"""Export and import."""

import orjson
from protolvq.errors import DamagedModelError, InvalidInputError
from protolvq.model.document import from_export, to_export

from protolvq_service.intake.payload import Payload, open_payload
from protolvq_service.schemas.requests import ExportedModel
from protolvq_service.store.artefacts import Artefact, pack
from protolvq_service.store.registry import Ref
from protolvq_service.tasks.stores import load_target


def export(ref: Ref) -> tuple[str, bytes]:
    """Give the pinned ref, and the whole model as JSON."""
    target = load_target(ref)
    version = Ref.parse(target.ref).version
    exported = to_export(target.bundle, ref.name, version)
    return target.ref, orjson.dumps(exported)


def import_(payload: Payload) -> tuple[str, Artefact]:
    """Check an export, and give its name and the model to publish."""
    from protolvq.evaluation.report import validation_report

    exported, _ = open_payload(ExportedModel, payload)
    try:
        bundle = from_export(exported.content, exported.sha256)
    except DamagedModelError as error:
        raise InvalidInputError(str(error)) from None
    return exported.name, pack(bundle, validation_report(bundle))
