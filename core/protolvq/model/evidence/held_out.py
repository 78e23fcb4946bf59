"""Out-of-fold predictions, kept with a model so that its cut can move without retraining."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.dataset.folds import units_per_class
from protolvq.errors import InvalidInputError
from protolvq.model.evidence.conformal import PredictionSets
from protolvq.model.evidence.findings import Findings
from protolvq.model.evidence.operating_point import (
    OperatingPoint,
    check_guarantee,
    choose_threshold,
    unreachable,
)
from protolvq.model.evidence.reference import Reference
from protolvq.model.evidence.stability import Stability
from protolvq.model.evidence.stopping import Stopping
from protolvq.model.rule import Model
from protolvq.screening.overlap import Fingerprint
from protolvq.stored import Array, Each, Stored, require

NO_SETS = (
    "coverage: prediction sets are learned from held-out objects, and without validation there are none. "
    "Train with validation, or send coverage to /recalibrate with a labelled cohort."
)


@dataclass(frozen=True, eq=False)
class Validation(Stored):
    """A row for each training object, predicted by the fold that left it out.

    `inner_scores[f]` holds, for two classes, the positive responsibilities of fold f's training objects
    from its own inner folds: what that fold chooses its threshold from. `baseline` holds the responsibilities of
    nearest neighbours, and `covariates_alone` those of a model without the samples.
    """

    fold_of: Annotated[Ints, Array("objects", below="objects")]
    responsibilities: Annotated[Floats, Array("objects classes", 0, 1)]
    outlier: Annotated[Bools, Array("objects", 0, 1, bool)]
    inner_scores: list[Annotated[Floats, Array("_", 0, 1)]]
    baseline: Annotated[Floats, Array("objects classes", 0, 1)] | None
    twins: Annotated[int, Field(ge=0)]
    covariates_alone: Annotated[Floats, Array("objects classes", 0, 1)] | None = None

    @property
    def folds(self) -> int:
        return int(self.fold_of.max()) + 1

    def thresholds(
        self,
        point: OperatingPoint | None,
        is_case: Bools,
        groups: Ints | None = None,
        *,
        crossed: bool = True,
    ) -> Floats:
        """Each object's threshold, from a fold that never saw it."""
        by_fold = []
        for fold, scores in enumerate(self.inner_scores):
            kept = self.fold_of != fold
            by_fold.append(
                choose_threshold(
                    point,
                    scores,
                    is_case[kept],
                    None if groups is None else groups[kept],
                    crossed=crossed,
                )
            )
        return np.array(by_fold)[self.fold_of]

    def require_of(self, labels: Ints) -> None:
        """Refuse a stored validation that is not of objects with these labels."""
        folds = units_per_class(labels, self.fold_of, self.responsibilities.shape[1])
        require(len(labels) == len(self.fold_of) and folds.min() > 1, "fold_of")

    def verify(self) -> None:
        sizes = np.bincount(self.fold_of)
        kept = (
            (len(self.fold_of) - sizes).tolist()
            if self.responsibilities.shape[1] == 2
            else []
        )
        require(
            sizes.all() and [len(each) for each in self.inner_scores] == kept,
            "inner_scores",
        )


@dataclass(frozen=True, eq=False)
class DataMap(Stored):
    """A sample of training objects and all prototypes, placed in a plane."""

    points: Annotated[Floats, Array("points 2")]
    labels: Annotated[Ints, Array("points", below="classes")]
    prototypes: Annotated[Floats, Array("prototypes 2")]


@dataclass(frozen=True, eq=False)
class HeldOut(Stored):
    """Labelled objects, with the responsibilities that a model gave them without having trained on them."""

    labels: Annotated[Ints, Array("objects", below="classes")]
    groups: Annotated[Ints, Array("objects", below="objects")] | None
    responsibilities: Annotated[Floats, Array("objects classes", 0, 1)]

    def scored(self, positive: int) -> tuple[Floats, Bools, Ints | None]:
        """Give the positive class's scores, which objects are cases, and the groups."""
        return self.responsibilities[:, positive], self.labels == positive, self.groups


@dataclass(frozen=True, eq=False)
class Recalibration(HeldOut):
    """The cohort of another site, to which the calibration was fitted. It holds no ids.

    In `validation`, each fold is predicted with a calibration from the other folds. `is_separate` says that no
    overlap with the training objects was found.
    """

    validation: Validation
    subgroups: Annotated[list[str], Each("objects", distinct=False)] | None
    fingerprint: Fingerprint
    is_separate: bool
    warnings: list[str]

    def verify(self) -> None:
        self.validation.require_of(self.labels)


@dataclass(frozen=True, eq=False)
class Evidence(Stored):
    """What is known of a model's performance, and what is set from that.

    Attributes
    ----------
    labels, groups : ndarray
        Of the training objects.
    scores : ndarray or None
        Out-of-fold positive responsibilities, where there are two classes and enough objects.
    repeats : tuple of Validation
        The repeats after the first, which is `validation`.
    sites : list of str or None
        The folds' names, where each fold is a site.
    ids : list of str or None
        The training objects' ids, where the request asked to keep them.
    masses : ndarray or None
        The training objects' votes times their weights, where labels were uncertain or weighted.
    findings : Findings or None
        What matters to the model, as seen on its training objects.
    reference : Reference or None
        What drift is measured from.
    """

    labels: Annotated[Ints, Array("objects", below="classes")]
    groups: Annotated[Ints, Array("objects", below="objects")] | None
    scores: Annotated[Floats, Array("objects", 0, 1)] | None
    validation: Validation | None
    data_map: DataMap
    repeats: tuple[Validation, ...] = ()
    sites: list[str] | None = None
    ids: Annotated[list[str], Each("objects")] | None = None
    stability: Stability | None = None
    stopping: Stopping | None = None
    sets: PredictionSets | None = None
    recalibration: Recalibration | None = None
    masses: Annotated[Floats, Array("objects classes", 0)] | None = None
    findings: Findings | None = None
    reference: Reference | None = None

    def held_out(self, positive: int | None) -> HeldOut | None:
        """Give the objects that the threshold and the prediction sets are chosen on."""
        if self.recalibration:
            return self.recalibration
        if self.validation:
            return HeldOut(self.labels, self.groups, self.validation.responsibilities)
        if self.scores is None or positive is None:
            return None
        columns = (
            (1 - self.scores, self.scores)
            if positive
            else (self.scores, 1 - self.scores)
        )
        return HeldOut(self.labels, self.groups, np.column_stack(columns))

    def threshold(self, point: OperatingPoint | None, positive: int | None) -> float:
        """Give the threshold for an operating point that has passed `check_operating_point`."""
        if positive is None or (known := self.held_out(positive)) is None:
            return point.threshold if point and point.threshold else 0.5
        scores, is_case, groups = known.scored(positive)
        check_guarantee(point, is_case, groups)
        if (
            point
            and point.confidence
            and (reason := unreachable(point, scores, is_case, groups))
        ):
            raise InvalidInputError(
                f"operating_point: {reason} Lower the target, or leave out confidence."
            )
        return choose_threshold(
            point, scores, is_case, groups, crossed=self.recalibration is None
        )

    def covering(self, coverage: float | None, positive: int | None) -> Self:
        """Give this evidence with prediction sets of that coverage; None is without sets."""
        if coverage is None:
            return replace(self, sets=None)
        if (known := self.held_out(positive)) is None:
            raise InvalidInputError(NO_SETS)
        return replace(
            self,
            sets=PredictionSets.fit(
                coverage, known.responsibilities, known.labels, known.groups
            ),
        )

    def shortfalls(self, point: OperatingPoint | None, model: Model) -> list[str]:
        """Warn of a target or a coverage that the held-out objects are too few for."""
        if (known := self.held_out(model.positive)) is None:
            return []
        of_target = (
            None
            if model.positive is None
            else unreachable(point, *known.scored(model.positive))
        )
        of_sets = (
            self.sets.shortfall(model.classes, known.labels, known.groups)
            if self.sets
            else None
        )
        return [each for each in (of_target, of_sets) if each]

    def verify(self) -> None:
        for each in filter(None, (self.validation, *self.repeats)):
            each.require_of(self.labels)
        require(
            self.sites is None
            or len(self.sites) == (self.validation and self.validation.folds),
            "sites",
        )
        recurrence = self.stability.recurrence if self.stability else None
        require(
            recurrence is None or len(recurrence) == len(self.data_map.prototypes),
            "stability",
        )
