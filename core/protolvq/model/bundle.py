"""A model with its names and its evidence: the unit that is stored, exported and served."""

from dataclasses import dataclass, replace
from typing import Self

from pydantic import JsonValue

from protolvq.dataset.overlap import Fingerprint
from protolvq.dataset.reading import Reading
from protolvq.errors import InvalidInputError
from protolvq.measures.space import ModelNames
from protolvq.model.evidence import Evidence
from protolvq.model.operating_point import OperatingPoint
from protolvq.model.rule import Model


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
    """A model, and all that is kept with it.

    With `ids_generated`, the same prototype id means another object in another version. `id_column` and
    `missing_values` are those of the training files, and apply to new files too. `fingerprint` recognises the
    training objects in a later cohort.
    """

    model: Model
    prototype_ids: list[str]
    ids_generated: bool
    feature_names: list[str] | None
    evidence: Evidence
    provenance: dict[str, JsonValue]
    warnings: list[str]
    operating_point: OperatingPoint | None = None
    prevalence: float | None = None
    reading: Reading | None = None
    id_column: str | None = None
    missing_values: tuple[str, ...] = ()
    intended_use: str | None = None
    fingerprint: Fingerprint | None = None

    def names(self, ref: str = "the model", *, pinned: bool = True) -> ModelNames:
        """Give the names by which new objects are matched to this model."""
        return ModelNames(ref, self.prototype_ids, self.feature_names, pinned, self.ids_generated)

    @property
    def positive_class(self) -> str | None:
        return None if self.model.positive is None else self.model.classes[self.model.positive]

    @property
    def threshold(self) -> float | None:
        return None if self.model.positive is None else self.model.threshold

    def at(self, point: OperatingPoint | None) -> Self:
        """The same prototypes, cut at another operating point; None is the largest responsibility."""
        positive = self.model.positive
        check_operating_point(point, len(self.model.classes), can_hold_out=self.evidence.held_out(positive) is not None)
        model = replace(self.model, threshold=self.evidence.threshold(point, positive))
        return replace(self, model=model, operating_point=point)
