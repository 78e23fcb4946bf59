"""A model with its names and its evidence: the unit that is stored, exported and served."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from pydantic import JsonValue

from protolvq.dataset.reading import Reading
from protolvq.errors import InvalidInputError
from protolvq.measures.space import ModelNames
from protolvq.model.evidence.held_out import Evidence
from protolvq.model.evidence.operating_point import OperatingPoint
from protolvq.model.rule import Model
from protolvq.screening.overlap import Fingerprint
from protolvq.stored import Each, Probability, Stored


def check_operating_point(
    point: OperatingPoint | None, n_classes: int, *, can_hold_out: bool
) -> None:
    if point is not None and n_classes != 2:
        raise InvalidInputError(
            f"operating_point: it needs two classes, and there are {n_classes}. Leave it out."
        )
    if point is not None and point.threshold is None and not can_hold_out:
        raise InvalidInputError(
            "operating_point: a class is too small to leave any of it out, so no sensitivity or specificity "
            "can be estimated. Give a threshold, or train on more objects."
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Bundle(Stored):
    """A model, and all that is kept with it.

    With `ids_generated`, the same prototype id means another object in another version. `id_column` and
    `missing_values` are those of the training files, and apply to new files too. `unused_places` are the columns that
    training left out, which rows without names still hold. `fingerprint` recognises the training objects later.
    `allows_for_folds` says that a guaranteed threshold was chosen with a margin for cross-validation, so that the
    report judges each fold by the rule that the model's own threshold came from.
    """

    prototype_ids: Annotated[list[str], Each("prototypes")]
    feature_names: Annotated[list[str], Each("features")] | None
    model: Model
    ids_generated: bool
    evidence: Evidence
    provenance: dict[str, JsonValue]
    warnings: list[str]
    operating_point: OperatingPoint | None = None
    prevalence: Probability | None = None
    reading: Reading | None = None
    id_column: str | None = None
    missing_values: tuple[str, ...] = ()
    unused_places: tuple[int, ...] = ()
    intended_use: str | None = None
    fingerprint: Fingerprint | None = None
    allows_for_folds: bool = False

    def names(self, ref: str = "the model", *, pinned: bool = True) -> ModelNames:
        """Give the names by which new objects are matched to this model."""
        return ModelNames(
            ref, self.prototype_ids, self.feature_names, pinned, self.ids_generated
        )

    @property
    def positive_class(self) -> str | None:
        return (
            None
            if self.model.positive is None
            else self.model.classes[self.model.positive]
        )

    @property
    def threshold(self) -> float | None:
        return None if self.model.positive is None else self.model.threshold

    def at(self, point: OperatingPoint | None) -> Self:
        """The same prototypes, cut at another operating point; None is the largest responsibility."""
        positive = self.model.positive
        check_operating_point(
            point,
            len(self.model.classes),
            can_hold_out=self.evidence.held_out(positive) is not None,
        )
        model = replace(self.model, threshold=self.evidence.threshold(point, positive))
        return replace(
            self,
            model=model,
            operating_point=point,
            allows_for_folds=self.evidence.recalibration is None,
        )

    def verify(self) -> None:
        # Parts that are sound by themselves may still not fit together, which answering a prototype shows.
        space, term = self.model.input_space, self.model.covariates
        # Measuring a series would compile its kernels, which loading must not wait for.
        case = (
            None
            if (cases := space.cases()) is None or cases.dtype == object
            else cases[:1]
        )
        row = (
            np.ones((1, len(self.prototype_ids)))
            if case is None
            else space.measure(case)
        )
        covariates = np.full((1, len(term.names)), np.nan) if term else None
        self.model.answer(row, case, covariates, features=self.feature_names)
        if self.evidence.reference:
            self.evidence.reference.bins(space, case, covariates, row)
