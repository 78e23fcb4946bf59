"""Out-of-fold predictions, with which a model's cut can move without retraining."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.dataset.folds import units_per_class
from protolvq.dataset.follow_up import FollowUp, weights_of
from protolvq.errors import InvalidInputError
from protolvq.model.evidence.cohort_table import CohortTable
from protolvq.model.evidence.conformal import PredictionSets
from protolvq.model.evidence.findings import Findings
from protolvq.model.evidence.operating_point import (
    BinaryScores,
    OperatingPoint,
    check_guarantee,
    choose_threshold,
    fixed_threshold,
    why_unreachable,
)
from protolvq.model.evidence.reference import Reference
from protolvq.model.evidence.stability import Stability
from protolvq.model.evidence.stopping import Stopping
from protolvq.model.rule import Model
from protolvq.screening.overlap import Fingerprint
from protolvq.stored import Array, Each, Stored, require

NO_SETS = (
    "coverage: prediction sets are learned from held-out objects, and without "
    "validation there are none. Train with validation, or send coverage to "
    "/recalibrate with a labelled cohort."
)


def check_can_promise(
    point: OperatingPoint | None, coverage: float | None, follow_up: FollowUp | None
) -> None:
    """Refuse a guarantee or prediction sets where some outcomes are not known."""
    if follow_up is None or not follow_up.is_lost.any():
        return
    reason = (
        f"rests on every patient's outcome, and {follow_up.is_lost.sum()} were "
        "censored before the horizon"
    )
    if point is not None and point.confidence is not None:
        raise InvalidInputError(
            f"operating_point: a guarantee {reason}. Leave out confidence: the target "
            "is then met on average, and the report gives its interval."
        )
    if coverage is not None:
        raise InvalidInputError(
            f"coverage: the promise of a prediction set {reason}. Leave it out."
        )


@dataclass(frozen=True, eq=False)
class Validation(Stored):
    """One cross-validation: each object, as predicted by the fold that left it out.

    Attributes
    ----------
    inner_scores : list of ndarray
        What each fold chooses its threshold from: the positive responsibilities of its
        training objects, from its own inner folds. Empty with more than two classes.
    baseline : ndarray or None
        The responsibilities that nearest neighbours gave.
    twins : int
        How many objects have a duplicate in another fold.
    covariates_alone : ndarray or None
        The responsibilities that a model without the samples gave.
    comparators : dict
        By name, the responsibilities that other models gave on the same folds.
    """

    fold_of: Annotated[Ints, Array("objects", below="objects")]
    responsibilities: Annotated[Floats, Array("objects classes", 0, 1)]
    outlier: Annotated[Bools, Array("objects", 0, 1, bool)]
    inner_scores: list[Annotated[Floats, Array("_", 0, 1)]]
    baseline: Annotated[Floats, Array("objects classes", 0, 1)] | None
    twins: Annotated[int, Field(ge=0)]
    covariates_alone: Annotated[Floats, Array("objects classes", 0, 1)] | None = None
    comparators: dict[str, Annotated[Floats, Array("objects classes", 0, 1)]] = field(
        default_factory=dict
    )

    @property
    def folds(self) -> int:
        """The number of folds."""
        return int(self.fold_of.max()) + 1

    def thresholds(
        self,
        point: OperatingPoint | None,
        is_case: Bools,
        groups: Ints | None = None,
        *,
        follow_up: FollowUp | None = None,
        cross_validated: bool = True,
    ) -> Floats:
        """Give each object the threshold of the fold that never saw it."""
        by_fold = []
        for fold, scores in enumerate(self.inner_scores):
            training = self._training(fold, groups)
            training_groups = None if groups is None else groups[training]
            threshold = choose_threshold(
                point,
                scores,
                is_case[training],
                training_groups,
                weights=weights_of(follow_up, training),
                cross_validated=cross_validated,
            )
            by_fold.append(threshold)
        return np.array(by_fold)[self.fold_of]

    def _training(self, fold: int, groups: Ints | None) -> Bools:
        """Mark the objects that a fold trained on.

        A site's fold also goes without its subjects' samples at other sites.
        """
        is_tested = self.fold_of == fold
        if groups is None:
            return np.asarray(~is_tested)
        return ~np.isin(groups, groups[is_tested])

    def verify_objects(self, labels: Ints, groups: Ints | None) -> None:
        """Refuse a stored validation that is not of these objects."""
        n_classes = self.responsibilities.shape[1]
        folds_per_class = units_per_class(labels, self.fold_of, n_classes)
        require(len(labels) == len(self.fold_of), "fold_of")
        require(folds_per_class.min() > 1, "fold_of")
        for fold, scores in enumerate(self.inner_scores):
            require(len(scores) == self._training(fold, groups).sum(), "inner_scores")

    def verify(self) -> None:
        fold_sizes = np.bincount(self.fold_of)
        require(fold_sizes.all(), "inner_scores")

        is_binary = self.responsibilities.shape[1] == 2
        n_expected = self.folds if is_binary else 0
        require(len(self.inner_scores) == n_expected, "inner_scores")


@dataclass(frozen=True, eq=False)
class DataMap(Stored):
    """A sample of training objects and all prototypes, placed in a plane."""

    points: Annotated[Floats, Array("points 2")]
    labels: Annotated[Ints, Array("points", below="classes")]
    prototypes: Annotated[Floats, Array("prototypes 2")]


@dataclass(frozen=True, eq=False)
class HeldOut(Stored):
    """Labelled objects, with responsibilities from a model that never saw them.

    With `follow_up`, the label of a patient who was lost counts for nothing.
    """

    labels: Annotated[Ints, Array("objects", below="classes")]
    groups: Annotated[Ints, Array("objects", below="objects")] | None
    responsibilities: Annotated[Floats, Array("objects classes", 0, 1)]
    follow_up: FollowUp | None = field(default=None, kw_only=True)

    def binary_scores(self, positive: int) -> BinaryScores:
        """Give these objects as cases and controls."""
        return BinaryScores(
            scores=self.responsibilities[:, positive],
            is_case=self.labels == positive,
            groups=self.groups,
            weights=weights_of(self.follow_up),
        )


@dataclass(frozen=True, eq=False)
class Recalibration(HeldOut):
    """Another site's cohort, to which the calibration was fitted. It holds no ids.

    Attributes
    ----------
    validation : Validation
        Each fold, as predicted with a calibration from the other folds.
    is_separate : bool
        Whether no overlap with the training objects was found.
    cohort : CohortTable or None
        These objects, summed up by class.
    """

    validation: Validation
    subgroups: Annotated[list[str], Each("objects", distinct=False)] | None
    fingerprint: Fingerprint
    is_separate: bool
    warnings: list[str]
    cohort: CohortTable | None = None

    def verify(self) -> None:
        self.validation.verify_objects(self.labels, self.groups)
        _verify_follow_up(self.follow_up, self.labels)


def _verify_follow_up(follow_up: FollowUp | None, labels: Ints) -> None:
    require(follow_up is None or len(follow_up) == len(labels), "follow_up")


@dataclass(frozen=True, eq=False)
class Evidence(Stored):
    """What is known of a model's performance, and what is set from that.

    Attributes
    ----------
    labels, groups : ndarray
        Of the training objects.
    scores : ndarray or None
        Out-of-fold positive responsibilities, where there are two classes and enough
        objects.
    repeats : tuple of Validation
        The repeats after the first, which is `validation`.
    sites : list of str or None
        The folds' names, where each fold is a site.
    ids : list of str or None
        The training objects' ids, where the request asked to keep them.
    masses : ndarray or None
        The training objects' votes times their weights, where labels were uncertain or
        weighted.
    findings : Findings or None
        What matters to the model, as seen on its training objects.
    reference : Reference or None
        What drift is measured from.
    cohort : CohortTable or None
        The training objects, summed up by class.
    candidate_markers : int or None
        How many markers training was offered, where the objects are a table.
    follow_up : FollowUp or None
        Of the training objects, where they had times.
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
    cohort: CohortTable | None = None
    candidate_markers: Annotated[int, Field(ge=1)] | None = None
    follow_up: FollowUp | None = None

    def held_out(self, positive: int | None) -> HeldOut | None:
        """Give the objects that the threshold and the prediction sets are chosen on."""
        if self.recalibration is not None:
            return self.recalibration
        if self.validation is not None:
            responsibilities = self.validation.responsibilities
        elif self.scores is None or positive is None:
            return None
        elif positive == 1:
            responsibilities = np.column_stack([1 - self.scores, self.scores])
        else:
            responsibilities = np.column_stack([self.scores, 1 - self.scores])
        return HeldOut(
            self.labels, self.groups, responsibilities, follow_up=self.follow_up
        )

    def threshold(self, point: OperatingPoint | None, positive: int | None) -> float:
        """Give the threshold for a point that has passed `check_operating_point`."""
        if positive is None:
            return fixed_threshold(point)
        held_out = self.held_out(positive)
        if held_out is None:
            return fixed_threshold(point)

        check_can_promise(point, None, held_out.follow_up)
        known = held_out.binary_scores(positive)
        scores, is_case, groups, weights = known
        check_guarantee(point, is_case, groups)
        if point is not None and point.confidence is not None:
            reason = why_unreachable(point, known)
            if reason:
                raise InvalidInputError(
                    f"operating_point: {reason} Lower the target, or leave out "
                    "confidence."
                )
        cross_validated = self.recalibration is None
        return choose_threshold(
            point,
            scores,
            is_case,
            groups,
            weights=weights,
            cross_validated=cross_validated,
        )

    def with_coverage(self, coverage: float | None, positive: int | None) -> Self:
        """Give this evidence with prediction sets of that coverage, or without any."""
        if coverage is None:
            return replace(self, sets=None)
        held_out = self.held_out(positive)
        if held_out is None:
            raise InvalidInputError(NO_SETS)
        check_can_promise(None, coverage, held_out.follow_up)
        sets = PredictionSets.fit(
            coverage, held_out.responsibilities, held_out.labels, held_out.groups
        )
        return replace(self, sets=sets)

    def shortfalls(self, point: OperatingPoint | None, model: Model) -> list[str]:
        """Warn of a target or a coverage that the held-out objects are too few for."""
        held_out = self.held_out(model.positive)
        if held_out is None:
            return []
        warnings = []
        if model.positive is not None:
            known = held_out.binary_scores(model.positive)
            warnings.append(why_unreachable(point, known))
        if self.sets is not None:
            warnings.append(
                self.sets.shortfall(model.classes, held_out.labels, held_out.groups)
            )
        return [warning for warning in warnings if warning]

    def verify(self) -> None:
        _verify_follow_up(self.follow_up, self.labels)
        for validation in (self.validation, *self.repeats):
            if validation is not None:
                validation.verify_objects(self.labels, self.groups)
        if self.sites is not None:
            n_folds = None if self.validation is None else self.validation.folds
            require(len(self.sites) == n_folds, "sites")
        if self.stability is not None and self.stability.recurrence is not None:
            n_prototypes = len(self.data_map.prototypes)
            require(len(self.stability.recurrence) == n_prototypes, "stability")
