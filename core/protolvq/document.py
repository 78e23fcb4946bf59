"""A bundle as a plain dictionary of arrays and built-in values, which outlives refactoring and upgrades.

The field names here are the stored format. To change one, raise FORMAT_VERSION and migrate in `from_document`.
"""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any, get_args

import numpy as np
import orjson
from pydantic import Field, TypeAdapter

from protolvq.bundle import Bundle
from protolvq.checks import LARGEST_FEATURE
from protolvq.errors import DamagedModelError
from protolvq.evaluation.evidence import DataMap, Evidence, Validation
from protolvq.evaluation.operating_point import OperatingPoint
from protolvq.model import Assignment, Calibration, Model, Vote
from protolvq.params import Algorithm
from protolvq.space import Metric, Scaling, VectorSpace

FORMAT_VERSION = 1
EXPORT_FORMAT = "protolvq-model"
_LARGEST = float(np.finfo(np.float64).max)
_SMALLEST = 5e-324

Document = dict[str, Any]
Shape = tuple[int | None, ...]


def to_document(bundle: Bundle) -> Document:
    point = bundle.operating_point
    document = asdict(bundle) | {"operating_point": point.model_dump(exclude_none=True) if point else None}
    return {"format_version": FORMAT_VERSION, **document}


def _require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} is not valid")


def _array(
    source: Document, name: str, shape: Shape, low: float = -1e100, high: float = 1e100, kind: type = float
) -> Any:
    values = np.array(source[name], np.float64, order="C")
    fits = values.ndim == len(shape) and all(
        want in (None, size) for want, size in zip(shape, values.shape, strict=True)
    )
    _require(fits and values.size and low <= values.min() and values.max() <= high, name)
    return values.astype(kind) if shape else kind(values)


def _optional(source: Document, name: str, read: Callable[..., Any], *arguments: Any) -> Any:
    return None if source[name] is None else read(source, name, *arguments)


def _typed(source: Document, name: str, kind: Any) -> Any:
    return TypeAdapter(kind).validate_python(source[name])


def _names(source: Document, name: str, count: int | None) -> list[str]:
    names: list[str] = _typed(source, name, list[str])
    _require(len(set(names)) == len(names) and count in (None, len(names)), name)
    return names


def _space(source: Document, name: str, n_prototypes: int) -> VectorSpace:
    space, scaling = source[name], source[name]["scaling"]
    prototypes = _array(space, "prototypes", (n_prototypes, None))
    features = prototypes.shape[1:]
    return VectorSpace(
        _typed(space, "metric", Metric),
        Scaling(
            _array(scaling, "center", features),
            _array(scaling, "scale", features, 1 / LARGEST_FEATURE),
            _optional(scaling, "fill", _array, features),
        ),
        prototypes,
        _optional(space, "relevances", _array, prototypes.shape, 0, 1),
    )


def _assignment(source: Document, n_prototypes: int, n_classes: int) -> Assignment | Vote:
    width = _array(source, "width", (), _SMALLEST, _LARGEST)
    if "weights" not in source:
        return Assignment(width, _typed(source, "relative", bool))
    return Vote(
        width,
        _array(source, "power", (), 0.1, 10),
        _array(source, "weights", (n_prototypes,), 0),
        _array(source, "typical", (n_prototypes,), 0, 1),
        _array(source, "bias", (n_classes,)),
    )


def _model(source: Document) -> Model:
    classes = tuple(_names(source, "classes", None))
    owners = _array(source, "prototype_classes", (None,), 0, len(classes) - 1, np.int64)
    _require(len(np.unique(owners)) == len(classes) > 1 and (np.diff(owners) >= 0).all(), "prototype_classes")
    fuzzy_labels = _array(source, "fuzzy_labels", (len(owners), len(classes)), 0, 1)
    _require(np.allclose(fuzzy_labels.sum(axis=1), 1), "fuzzy_labels")
    _require(source["algorithm"] in get_args(Algorithm), "algorithm")
    _require((source["positive"] is None) == (len(classes) > 2), "positive")
    return Model(
        algorithm=source["algorithm"],
        classes=classes,
        prototype_classes=owners,
        fuzzy_labels=fuzzy_labels,
        assignment=_assignment(source["assignment"], len(owners), len(classes)),
        calibration=Calibration(
            _array(source["calibration"], "gamma", (), _SMALLEST),
            _array(source["calibration"], "log_pi", (len(classes),)),
        ),
        outlier_above=_array(source, "outlier_above", (), 0, _LARGEST),
        prototype_indices=_optional(source, "prototype_indices", _array, owners.shape, 0, 1e12, np.int64),
        space=_optional(source, "space", _space, len(owners)),
        positive=_optional(source, "positive", _array, (), 0, 1, int),
        threshold=_array(source, "threshold", (), _SMALLEST, 1 - 1e-16),
        unclassified_below=_array(source, "unclassified_below", (), 0, 1),
        params=_typed(source, "params", Document),
    )


def _validation(source: Document, name: str, size: int, n_classes: int) -> Validation:
    source = source[name]
    fold_of = _array(source, "fold_of", (size,), 0, size, np.int64)
    inner = source["inner_scores"]
    _require(len(inner) == (fold_of.max() + 1 if n_classes == 2 else 0), "inner_scores")
    return Validation(
        fold_of=fold_of,
        responsibilities=_array(source, "responsibilities", (size, n_classes), 0, 1),
        outlier=_array(source, "outlier", (size,), 0, 1, bool),
        inner_scores=[
            _array({"inner_scores": scores}, "inner_scores", (int((fold_of != fold).sum()),), 0, 1)
            for fold, scores in enumerate(inner)
        ],
        baseline=_array(source, "baseline", (size, n_classes), 0, 1),
        twins=_array(source, "twins", (), 0, size, int),
    )


def _evidence(source: Document, model: Model) -> Evidence:
    n_classes, plane = len(model.classes), source["data_map"]
    labels = _array(source, "labels", (None,), 0, n_classes - 1, np.int64)
    points = _array(plane, "points", (None, 2))
    return Evidence(
        labels=labels,
        groups=_optional(source, "groups", _array, labels.shape, 0, len(labels), np.int64),
        scores=_optional(source, "scores", _array, labels.shape, 0, 1),
        validation=_optional(source, "validation", _validation, len(labels), n_classes),
        data_map=DataMap(
            points,
            _array(plane, "labels", points.shape[:1], 0, n_classes - 1, np.int64),
            _array(plane, "prototypes", (len(model.prototype_classes), 2)),
        ),
    )


def from_document(document: Document) -> Bundle:
    """Checks every shape and range, since an imported document comes from a client."""
    if (version := document.get("format_version")) != FORMAT_VERSION:
        raise DamagedModelError(
            f"The model has format version {version!r}, and this release reads version {FORMAT_VERSION}. "
            "If a newer release wrote it, upgrade protolvq."
        )
    try:
        model = _model(document["model"])
        return Bundle(
            model=model,
            prototype_ids=_names(document, "prototype_ids", len(model.prototype_classes)),
            ids_generated=_typed(document, "ids_generated", bool),
            feature_names=_names(document, "feature_names", model.space.prototypes.shape[1]) if model.space else None,
            evidence=_evidence(document["evidence"], model),
            provenance=_typed(document, "provenance", Document),
            warnings=_typed(document, "warnings", list[str]),
            operating_point=_typed(document, "operating_point", OperatingPoint | None),
            prevalence=_typed(document, "prevalence", Annotated[float, Field(gt=0, lt=1)] | None),
        )
    except KeyError as error:
        raise DamagedModelError(f"The model is damaged: the field {error} is missing.") from None
    except (TypeError, ValueError, OverflowError) as error:
        raise DamagedModelError(f"The model is damaged: {str(error).splitlines()[0]}.") from None


def _checksum(content: Document) -> str:
    """Of the values, not their spelling, so that reformatting an export does not count as damage."""
    values = json.loads(json.dumps(content), parse_int=float)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def to_export(bundle: Bundle, name: str) -> Document:
    """JSON values only. `name` is outside the checksum, so a user may change it."""
    content = orjson.loads(orjson.dumps(to_document(bundle), default=lambda value: value.tolist()))
    return {"format": EXPORT_FORMAT, "name": name, "sha256": _checksum(content), "content": content}


def from_export(content: Document, sha256: str) -> Bundle:
    if _checksum(content) != sha256:
        raise DamagedModelError("The model is damaged: its content does not match its sha256. Export it again.")
    return from_document(content)
