"""A model with its names and its evidence: what is stored, exported and served."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import JsonValue

from protolvq.dataset.dictionary import NO_DICTIONARY, Column, Dictionary
from protolvq.dataset.follow_up import Endpoint
from protolvq.dataset.reading import Reading
from protolvq.errors import InvalidInputError
from protolvq.measures.space import ModelNames
from protolvq.model.evidence.held_out import Evidence
from protolvq.model.evidence.operating_point import OperatingPoint
from protolvq.model.rule import Model
from protolvq.screening.overlap import Fingerprint
from protolvq.stored import Each, Probability, Stored, require


def check_operating_point(
    point: OperatingPoint | None, n_classes: int, *, can_hold_out: bool
) -> None:
    """Refuse an operating point for which no threshold can be chosen."""
    if point is None:
        return
    if n_classes != 2:
        raise InvalidInputError(
            f"operating_point: it needs two classes, and there are {n_classes}. "
            "Leave it out."
        )
    if point.threshold is None and not can_hold_out:
        raise InvalidInputError(
            "operating_point: a class is too small to leave any of it out, so no "
            "sensitivity or specificity can be estimated. Give a threshold, or train "
            "on more objects."
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Bundle(Stored):
    """A model, and all that is kept with it.

    Attributes
    ----------
    ids_generated : bool
        Whether the ids were made up in training. The same prototype id then means
        another object in another version.
    id_column, missing_values
        Those of the training files, which apply to new files too.
    unused_places : tuple of int
        The columns that training left out, which rows without names still hold.
    fingerprint : Fingerprint or None
        Recognises the training objects later.
    allows_for_folds : bool
        Whether a guaranteed threshold was chosen with a margin for cross-validation.
        The report judges each fold by the rule that the model's threshold came from.
    dictionary : Dictionary
        The columns that the model uses. It is empty before format version 4.
    label : Column or None
        How the labels of another cohort are read. None before format version 4.
    endpoint : Endpoint or None
        The event and the horizon, where the model was trained with times.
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
    dictionary: Dictionary = NO_DICTIONARY
    label: Column | None = None
    endpoint: Endpoint | None = None

    def names(self, ref: str = "the model", *, pinned: bool = True) -> ModelNames:
        """Give the names by which new objects are matched to this model."""
        return ModelNames(
            ref, self.prototype_ids, self.feature_names, pinned, self.ids_generated
        )

    @property
    def holds_cases(self) -> bool:
        """Whether the prototypes are real objects that the model itself compares."""
        return self.model.prototype_indices is not None and self.model.space is not None

    @cached_property
    def case_numbers(self) -> list[str]:
        """The prototypes' names for a caller who may not know their ids."""
        return [f"case-{number + 1}" for number in range(len(self.prototype_ids))]

    @property
    def positive_class(self) -> str | None:
        """The positive class's name. None with more than two classes."""
        if self.model.positive is None:
            return None
        return self.model.classes[self.model.positive]

    @property
    def known_labels(self) -> Sequence[str]:
        """What the label of a patient in another cohort may say."""
        return self.endpoint.labels if self.endpoint else self.model.classes

    @property
    def threshold(self) -> float | None:
        """The cut on the positive responsibility. None with more than two classes."""
        return None if self.model.positive is None else self.model.threshold

    def with_operating_point(self, point: OperatingPoint | None) -> Self:
        """Give the same prototypes, cut at another operating point.

        With None, the label is the class with the largest responsibility.
        """
        positive = self.model.positive
        can_hold_out = self.evidence.held_out(positive) is not None
        check_operating_point(point, len(self.model.classes), can_hold_out=can_hold_out)
        threshold = self.evidence.threshold(point, positive)
        return replace(
            self,
            model=replace(self.model, threshold=threshold),
            operating_point=point,
            allows_for_folds=self.evidence.recalibration is None,
        )

    def verify(self) -> None:
        """Answer one prototype, to show that the parts also fit together."""
        require(
            (self.endpoint is None) == (self.evidence.follow_up is None), "endpoint"
        )
        if self.endpoint is not None:
            require(self.endpoint.classes == list(self.model.classes), "endpoint")
        space = self.model.input_space
        cases = space.cases()
        # Measuring a series would compile its kernels, which loading must not wait for.
        if cases is None or cases.dtype == object:
            case = None
            row: np.ndarray = np.ones((1, len(self.prototype_ids)))
        else:
            # A panel keeps only some cells of its cases.
            case = np.nan_to_num(cases[:1], nan=1)
            row = space.measure(case)

        covariates = None
        if self.model.covariates is not None:
            covariates = np.full((1, len(self.model.covariates.names)), np.nan)

        self.model.answer(row, case, covariates, features=self.feature_names)
        if self.evidence.reference is not None:
            self.evidence.reference.bins(space, case, covariates, row)
