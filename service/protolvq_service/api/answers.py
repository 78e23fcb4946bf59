"""Predictions as reply bodies. Built as plain values: validating our own output would triple the cost."""

from typing import Any, NamedTuple

import orjson
from protolvq.explanation import explain
from protolvq.single import predict_rows

from protolvq_service.intake.objects import Objects
from protolvq_service.intake.queries import Target, measure
from protolvq_service.schemas.requests import PredictRequest

Reason = str | None


class Answer(NamedTuple):
    body: bytes
    ref: str
    reasons: list[Reason]


def reason_for(*, outlier: bool, ambiguous: bool) -> Reason:
    return "outlier" if outlier else "ambiguous" if ambiguous else None


def answer(request: PredictRequest, objects: Objects, target: Target) -> Answer:
    bundle, measured = target.bundle, measure(objects, target)
    classes, positive, prototype_ids = bundle.model.classes, bundle.model.positive, bundle.prototype_ids
    rows = predict_rows(bundle.model, measured.dissimilarities, request.unclassified_below)
    predictions: list[dict[str, Any]] = [
        {
            "id": name,
            "label": classes[label],
            "score": None if positive is None else scores[positive],
            "scores": dict(zip(classes, scores)),  # noqa: B905
            "responsibilities": dict(zip(classes, responsibilities)),  # noqa: B905
            "confidence": confidence,
            "unclassified": outlier or ambiguous,
            "reason": reason_for(outlier=outlier, ambiguous=ambiguous),
            "nearest_prototype": prototype_ids[nearest],
        }
        for name, (scores, responsibilities, label, confidence, ambiguous, outlier, nearest) in zip(
            objects.names, rows, strict=True
        )
    ]
    if request.explain:
        found = bundle.model.predict(measured.dissimilarities)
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
    return Answer(orjson.dumps(body), target.ref, [each["reason"] for each in predictions])
