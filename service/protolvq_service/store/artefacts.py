"""A model as a joblib file, with what the registry lists about it."""

import hashlib
import io
from typing import NamedTuple

import joblib
from protolvq.errors import DamagedModelError
from protolvq.evaluation.report_types import Report
from protolvq.model.bundle import Bundle
from protolvq.model.document import from_document, to_document

from protolvq_service.schemas.replies import ModelSummary


class Artefact(NamedTuple):
    content: bytes
    summary: ModelSummary
    report: str | None

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


def pack(bundle: Bundle, report: Report | None) -> Artefact:
    model, point, file = bundle.model, bundle.operating_point, io.BytesIO()
    document = to_document(bundle)
    # A model that could not be read back must never be published.
    from_document(document)
    joblib.dump(document, file)
    description = model.input_space.describe()
    summary = ModelSummary(
        algorithm=model.algorithm,
        input=model.input_space.kind,
        classes=list(model.classes),
        positive_class=bundle.positive_class,
        n_objects=len(bundle.evidence.labels),
        n_prototypes=len(bundle.prototype_ids),
        n_features=len(bundle.feature_names) if bundle.feature_names else None,
        params=model.params,
        operating_point=point.model_dump(exclude_none=True) if point else None,
        threshold=bundle.threshold,
        unclassified_below=model.unclassified_below,
        auroc=report.auroc if report else None,
        provenance=bundle.provenance,
        warnings=report.warnings
        if report
        else bundle.warnings + bundle.evidence.shortfalls(point, model),
        covariates=model.covariates.names if model.covariates else None,
        coverage=bundle.evidence.sets.coverage if bundle.evidence.sets else None,
        metric=description.metric,
        measure=description.measure,
        reading=bundle.reading,
        intended_use=bundle.intended_use,
    )
    return Artefact(
        file.getvalue(), summary, report.model_dump_json() if report else None
    )


def unpack(content: bytes, sha256: str, ref: str) -> Bundle:
    """joblib is pickle, so nothing is loaded that is not exactly what was written."""
    if hashlib.sha256(content).hexdigest() != sha256:
        raise DamagedModelError(
            f"The stored file of {ref} was altered or truncated: its SHA-256 checksum does not match the "
            "registry's. It was not loaded. Restore it from a backup."
        )
    return from_document(joblib.load(io.BytesIO(content)))
