"""A bundle as a plain dictionary of arrays and built-in values, which outlives refactoring and upgrades.

The names written here, and by the `write` methods called here, are the stored format. Version 2 only adds fields to
version 1, so one reader opens both. To change a field, raise FORMAT_VERSION and migrate in `from_document`.
"""

import hashlib
import json

import numpy as np
import orjson

from protolvq.dataset import stored
from protolvq.dataset.overlap import Fingerprint
from protolvq.dataset.reading import Reading
from protolvq.dataset.stored import LARGEST_FLOAT, SMALLEST_FLOAT, Document
from protolvq.errors import DamagedModelError
from protolvq.kinds.table import STORED_SPACES, space_class, stored_name
from protolvq.kinds.vectors.checks import Ranges
from protolvq.measures.space import Space
from protolvq.model.bundle import Bundle
from protolvq.model.covariates import CovariateTerm
from protolvq.model.evidence import Evidence
from protolvq.model.joint import JointVote
from protolvq.model.mixture import Mixtures
from protolvq.model.operating_point import OperatingPoint
from protolvq.model.profile import Profile
from protolvq.model.rule import Assignment, Calibration, Model, Vote

FORMAT_VERSION = 2
EXPORT_FORMAT = "protolvq-model"
# The only space that version 1 stored, and so did not name.
_FIRST_SPACE = "vectors"


def _read_assignment(source: Document, n_prototypes: int, n_classes: int) -> Assignment | Vote | JointVote | Mixtures:
    """Version 1 did not name the assignment, so each is told by a field that is its own."""
    if "anchors" in source:
        return JointVote.read(source, n_prototypes, n_classes)
    if "coefficients" in source:
        return Mixtures.read(source, n_prototypes, n_classes)
    return (Vote if "weights" in source else Assignment).read(source, n_prototypes, n_classes)


def _read_space(source: Document, n_prototypes: int, features: list[str] | None) -> Space:
    name = dict(source).get("name", _FIRST_SPACE)
    stored.require(name in STORED_SPACES, "the space's name")
    return space_class(name).read(source, n_prototypes, features)


def _write_model(model: Model) -> Document:
    return {
        "algorithm": model.algorithm,
        "classes": list(model.classes),
        "prototype_classes": model.prototype_classes,
        "fuzzy_labels": model.fuzzy_labels,
        "assignment": model.assignment.write(),
        "calibration": {"gamma": model.calibration.gamma, "log_pi": model.calibration.log_pi},
        "outlier_above": model.outlier_above,
        "prototype_indices": model.prototype_indices,
        "space": model.space and model.space.write() | {"name": stored_name(model.space)},
        "positive": model.positive,
        "threshold": model.threshold,
        "unclassified_below": model.unclassified_below,
        "params": model.params,
        "profile": model.profile and model.profile.write(),
        "ranges": model.ranges and model.ranges.write(),
        "covariates": model.covariates and model.covariates.write(),
    }


def _read_model(source: Document, features: list[str] | None) -> Model:
    classes = tuple(stored.names(source, "classes"))
    owners = stored.integers(source, "prototype_classes", (None,), 0, len(classes) - 1)
    stored.require(len(np.unique(owners)) == len(classes) > 1 and (np.diff(owners) >= 0).all(), "prototype_classes")
    fuzzy_labels = stored.floats(source, "fuzzy_labels", (len(owners), len(classes)), 0, 1)
    stored.require(np.allclose(fuzzy_labels.sum(axis=1), 1), "fuzzy_labels")
    stored.require((source["positive"] is None) == (len(classes) > 2), "positive")
    is_median = source["prototype_indices"] is not None
    return Model(
        algorithm=stored.typed(source, "algorithm", str),
        classes=classes,
        prototype_classes=owners,
        fuzzy_labels=fuzzy_labels,
        assignment=_read_assignment(source["assignment"], len(owners), len(classes)),
        calibration=Calibration(
            stored.number(source["calibration"], "gamma", SMALLEST_FLOAT),
            stored.floats(source["calibration"], "log_pi", (len(classes),)),
        ),
        outlier_above=stored.number(source, "outlier_above", 0, LARGEST_FLOAT),
        prototype_indices=stored.integers(source, "prototype_indices", owners.shape, 0, 1e12) if is_median else None,
        space=None if source["space"] is None else _read_space(source["space"], len(owners), features),
        positive=None if len(classes) > 2 else int(stored.number(source, "positive", 0, 1)),
        threshold=stored.number(source, "threshold", SMALLEST_FLOAT, 1 - 1e-16),
        unclassified_below=stored.number(source, "unclassified_below", 0, 1),
        params=stored.typed(source, "params", Document),
        profile=Profile.read(source["profile"], len(owners)) if stored.has(source, "profile") else None,
        ranges=Ranges.read(source["ranges"], len(features or ())) if stored.has(source, "ranges") else None,
        covariates=CovariateTerm.read(source["covariates"], len(classes)) if stored.has(source, "covariates") else None,
    )


def to_document(bundle: Bundle) -> Document:
    """Write a bundle in the present format."""
    return {
        "format_version": FORMAT_VERSION,
        "model": _write_model(bundle.model),
        "prototype_ids": bundle.prototype_ids,
        "ids_generated": bundle.ids_generated,
        "feature_names": bundle.feature_names,
        "evidence": bundle.evidence.write(),
        "provenance": bundle.provenance,
        "warnings": bundle.warnings,
        "operating_point": bundle.operating_point and bundle.operating_point.model_dump(exclude_none=True),
        "prevalence": bundle.prevalence,
        "reading": bundle.reading and bundle.reading.model_dump(),
        "id_column": bundle.id_column,
        "missing_values": list(bundle.missing_values),
        "intended_use": bundle.intended_use,
        "fingerprint": bundle.fingerprint and bundle.fingerprint.write(),
    }


def _read_bundle(source: Document) -> Bundle:
    features = None if source["feature_names"] is None else stored.names(source, "feature_names")
    model = _read_model(source["model"], features)
    has_point, has_prevalence = source["operating_point"] is not None, source["prevalence"] is not None
    return Bundle(
        model=model,
        prototype_ids=stored.names(source, "prototype_ids", len(model.prototype_classes)),
        ids_generated=stored.typed(source, "ids_generated", bool),
        feature_names=features,
        evidence=Evidence.read(source["evidence"], len(model.prototype_classes), len(model.classes)),
        provenance=stored.typed(source, "provenance", Document),
        warnings=stored.typed(source, "warnings", list[str]),
        operating_point=stored.typed(source, "operating_point", OperatingPoint) if has_point else None,
        prevalence=stored.number(source, "prevalence", SMALLEST_FLOAT, 1 - 1e-16) if has_prevalence else None,
        reading=stored.typed(source, "reading", Reading) if stored.has(source, "reading") else None,
        id_column=stored.typed(source, "id_column", str) if stored.has(source, "id_column") else None,
        missing_values=tuple(stored.names(source, "missing_values")) if stored.has(source, "missing_values") else (),
        intended_use=stored.typed(source, "intended_use", str) if stored.has(source, "intended_use") else None,
        fingerprint=Fingerprint.read(source["fingerprint"]) if stored.has(source, "fingerprint") else None,
    )


def from_document(document: Document) -> Bundle:
    """Open any released format. Every shape and range is checked, since an imported document comes from a client."""
    if (version := document.get("format_version")) not in range(1, FORMAT_VERSION + 1):
        raise DamagedModelError(
            f"The model has format version {version!r}, and this release reads up to version {FORMAT_VERSION}. "
            "If a newer release wrote it, upgrade protolvq."
        )
    try:
        return _read_bundle(document)
    except KeyError as error:
        raise DamagedModelError(f"The model is damaged: the field {error} is missing.") from None
    except (TypeError, ValueError, OverflowError, AttributeError, IndexError) as error:
        raise DamagedModelError(f"The model is damaged: {str(error).splitlines()[0]}.") from None


def _checksum(content: Document) -> str:
    """Of the values, not their spelling, so that reformatting an export does not count as damage."""
    values = json.loads(json.dumps(content), parse_int=float)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def to_export(bundle: Bundle, name: str, version: int | None = None) -> Document:
    """Give JSON values only. `name` and `version` are outside the checksum, so a user may change them."""
    content = orjson.loads(orjson.dumps(to_document(bundle), default=lambda value: value.tolist()))
    return {"format": EXPORT_FORMAT, "name": name, "version": version, "sha256": _checksum(content), "content": content}


def from_export(content: Document, sha256: str) -> Bundle:
    """Open an export's content, if it matches its checksum."""
    if _checksum(content) != sha256:
        raise DamagedModelError("The model is damaged: its content does not match its sha256. Export it again.")
    return from_document(content)
