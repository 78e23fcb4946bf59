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
    """A model that is ready to be published.

    Attributes
    ----------
    content : bytes
        The joblib file.
    summary : ModelSummary
        What the registry lists about it.
    report : str or None
        Its validation report, as JSON.
    """

    content: bytes
    summary: ModelSummary
    report: str | None

    @property
    def sha256(self) -> str:
        """The file's checksum."""
        return hashlib.sha256(self.content).hexdigest()


def pack(bundle: Bundle, report: Report | None) -> Artefact:
    """Turn a model and its report into what the registry stores."""
    document = to_document(bundle)
    # A model that could not be read back must never be published.
    from_document(document)
    file = io.BytesIO()
    joblib.dump(document, file)
    summary = _summary(bundle, report)
    report_json = report.model_dump_json() if report else None
    return Artefact(file.getvalue(), summary, report_json)


def _summary(bundle: Bundle, report: Report | None) -> ModelSummary:
    model = bundle.model
    point = bundle.operating_point
    description = model.input_space.describe()
    if report:
        warnings = report.warnings
    else:
        warnings = bundle.warnings + bundle.evidence.shortfalls(point, model)
    return ModelSummary(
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
        warnings=warnings,
        covariates=model.covariates.names if model.covariates else None,
        coverage=bundle.evidence.sets.coverage if bundle.evidence.sets else None,
        metric=description.metric,
        measure=description.measure,
        reading=bundle.reading,
        intended_use=bundle.intended_use,
        horizon=bundle.endpoint.horizon if bundle.endpoint else None,
        time_unit=bundle.endpoint.unit if bundle.endpoint else None,
    )


def unpack(content: bytes, sha256: str, ref: str) -> Bundle:
    """Load a model from its file, after checking the file's checksum.

    joblib is pickle, so nothing is loaded that is not exactly what was written.
    """
    if hashlib.sha256(content).hexdigest() != sha256:
        raise DamagedModelError(
            f"The stored file of {ref} was altered or truncated: its SHA-256 checksum "
            "does not match the registry's. It was not loaded. "
            "Restore it from a backup."
        )
    return from_document(joblib.load(io.BytesIO(content)))
