"""Predictions as reply bodies. Built as plain values: validating our own output would triple the cost."""

from typing import Any, NamedTuple

import orjson
from protolvq.explanation import explain
from protolvq.model import Predictions

from protolvq_service.intake.objects import Objects
from protolvq_service.intake.queries import Target, measure
from protolvq_service.schemas.requests import PredictRequest

Reason = str | None


class Answer(NamedTuple):
    body: bytes
    ref: str
    reasons: list[Reason]


def reasons_for(found: Predictions) -> list[Reason]:
    flags = zip(found.outlier.tolist(), found.ambiguous.tolist(), strict=True)
    return ["outlier" if outlier else "ambiguous" if ambiguous else None for outlier, ambiguous in flags]


def answer(request: PredictRequest, objects: Objects, target: Target) -> Answer:
    bundle, measured = target.bundle, measure(objects, target)
    classes, positive, prototype_ids = bundle.model.classes, bundle.model.positive, bundle.prototype_ids
    found = bundle.model.predict(measured.dissimilarities, request.unclassified_below)
    reasons = reasons_for(found)
    columns = (found.labels, found.scores, found.responsibilities, found.confidence, found.nearest)
    predictions: list[dict[str, Any]] = [
        {
            "id": name,
            "label": classes[label],
            "score": None if positive is None else scores[positive],
            "scores": dict(zip(classes, scores)),  # noqa: B905
            "responsibilities": dict(zip(classes, responsibilities)),  # noqa: B905
            "confidence": confidence,
            "unclassified": reason is not None,
            "reason": reason,
            "nearest_prototype": prototype_ids[nearest],
        }
        for name, reason, label, scores, responsibilities, confidence, nearest in zip(
            objects.names, reasons, *(column.tolist() for column in columns), strict=True
        )
    ]
    if request.explain:
        explanations = explain(bundle, measured.dissimilarities, found, measured.vectors)
        for prediction, explanation in zip(predictions, explanations, strict=True):
            prediction["explanation"] = explanation
    body = {
        "model": target.ref,
        "classes": classes,
        "positive_class": bundle.positive_class,
        "threshold": bundle.threshold,
        "predictions": predictions,
    }
    return Answer(orjson.dumps(body), target.ref, reasons)
