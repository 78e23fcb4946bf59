"""From a request's fields to its answers. Every route, the command line and `protolvq.load` come through here."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from protolvq.data.arrays import Floats
from protolvq.data.objects import Objects
from protolvq.data.source import NO_LIMITS, FileLimits, Files
from protolvq.model.explanation import explain
from protolvq.model.query import Query, Target
from protolvq.model.reply import Answer, Reply
from protolvq.model.rule import Predictions
from protolvq.model.single import predict_rows

_REMOTE = "It is farther from every prototype than training objects were."


@dataclass
class Answers:
    """New objects, checked and measured against one model.

    Attributes
    ----------
    dissimilarities : ndarray
        Objects x prototypes.
    values : ndarray or None
        The objects themselves, where the model measured them.
    doubts : dict
        By row, why an object is implausible.
    """

    target: Target
    objects: Objects
    dissimilarities: Floats
    values: np.ndarray | None
    doubts: dict[int, str]
    warnings: list[str]
    unclassified_below: float | None

    @cached_property
    def arrays(self) -> Predictions:
        """The answers, with one array for each field."""
        return self.target.bundle.model.predict(self.dissimilarities, self.unclassified_below).doubting(self.doubts)

    def _rows(self) -> list[Answer]:
        bundle, doubts = self.target.bundle, self.doubts
        classes, positive, prototype_ids = bundle.model.classes, bundle.model.positive, bundle.prototype_ids
        rows = predict_rows(bundle.model, self.dissimilarities, self.unclassified_below)
        return [
            {
                "id": name,
                "label": classes[label],
                "score": None if positive is None else scores[positive],
                "scores": dict(zip(classes, scores)),  # noqa: B905
                "responsibilities": dict(zip(classes, responsibilities)),  # noqa: B905
                "confidence": confidence,
                "unclassified": (detail := doubts.get(row, _REMOTE if outlier else None)) is not None or ambiguous,
                "reason": "outlier" if detail else "ambiguous" if ambiguous else None,
                "reason_detail": detail,
                "nearest_prototype": prototype_ids[nearest],
            }
            for row, (name, (scores, responsibilities, label, confidence, ambiguous, outlier, nearest)) in enumerate(
                zip(self.objects.names, rows, strict=True)
            )
        ]

    def reply(self, *, explained: bool = False) -> Reply:
        """Give the answers as plain values: validating our own output would triple a request's cost."""
        bundle, predictions = self.target.bundle, self._rows()
        if explained:
            explanations = explain(bundle, self.dissimilarities, self.arrays, self.values)
            for prediction, explanation in zip(predictions, explanations, strict=True):
                prediction["explanation"] = explanation
        return {
            "model": self.target.ref,
            "classes": list(bundle.model.classes),
            "positive_class": bundle.positive_class,
            "threshold": bundle.threshold,
            "predictions": predictions,
            "warnings": self.warnings,
        }


def answer(objects: Objects, target: Target, unclassified_below: float | None = None) -> Answers:
    """Check objects that have been read, and measure them against a model."""
    space = target.receiver(objects.kind)
    values, doubts, warnings = space.admit(objects, target.names)
    own = values if space is target.bundle.model.space else None
    return Answers(target, objects, space.measure(values), own, doubts, objects.warnings + warnings, unclassified_below)


def predict(query: Query, target: Target, files: Files | None = None, limits: FileLimits = NO_LIMITS) -> Reply:
    """Answer a prediction request, whose objects stand in its fields or in `files`."""
    objects = query.read(target, files or {}, limits)
    return answer(objects, target, query.unclassified_below).reply(explained=query.explain)
