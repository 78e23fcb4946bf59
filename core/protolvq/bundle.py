"""A model with its names and its evidence: the unit that is stored, exported and served."""

from dataclasses import dataclass, replace
from typing import Any, Self

from protolvq.errors import InvalidInputError
from protolvq.evaluation.evidence import Evidence
from protolvq.evaluation.operating_point import OperatingPoint, choose_threshold
from protolvq.model import Model


def check_operating_point(point: OperatingPoint | None, n_classes: int, *, can_hold_out: bool) -> None:
    if point is not None and n_classes != 2:
        raise InvalidInputError(f"operating_point: it needs two classes, and there are {n_classes}. Leave it out.")
    if point is not None and point.threshold is None and not can_hold_out:
        raise InvalidInputError(
            "operating_point: a class is too small to leave any of it out, so no sensitivity or specificity "
            "can be estimated. Give a threshold, or train on more objects."
        )


@dataclass(frozen=True, eq=False)
class Bundle:
    """With `ids_generated`, the same prototype id means another object in another version."""

    model: Model
    prototype_ids: list[str]
    ids_generated: bool
    feature_names: list[str] | None
    evidence: Evidence
    provenance: dict[str, Any]
    warnings: list[str]
    operating_point: OperatingPoint | None = None
    prevalence: float | None = None

    @property
    def positive_class(self) -> str | None:
        return None if self.model.positive is None else self.model.classes[self.model.positive]

    @property
    def threshold(self) -> float | None:
        return None if self.model.positive is None else self.model.threshold

    def at(self, point: OperatingPoint | None) -> Self:
        """The same prototypes, cut at another operating point; None is the largest responsibility."""
        scores = self.evidence.scores
        check_operating_point(point, len(self.model.classes), can_hold_out=scores is not None)
        threshold = point.threshold if point and point.threshold else 0.5
        if scores is not None:
            threshold = choose_threshold(point, scores, self.evidence.labels == self.model.positive)
        return replace(self, model=replace(self.model, threshold=threshold), operating_point=point)
