"""The frozen model and the one prediction rule, which `docs/prediction.md` sets out.

This module needs neither numba nor scikit-learn.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from protolvq.dataset.arrays import Bools, Floats, Ints, in_blocks, normalised, softmax
from protolvq.kinds.matrix.space import MATRIX
from protolvq.kinds.table import KINDS
from protolvq.measures.checks import Check, Flags, Measured
from protolvq.measures.space import Space
from protolvq.measures.table import MetricSpace
from protolvq.model.assignment import SMALLEST_EVIDENCE, AssignmentRule, Vote
from protolvq.model.covariates import SMALLEST_SHARE, CovariateTerm
from protolvq.model.mixture import Mixtures
from protolvq.model.profile import Profile
from protolvq.stored import (
    SMALLEST_FLOAT,
    Array,
    Each,
    Positive,
    Probability,
    Share,
    Stored,
    require,
)

# An object is ambiguous where the confidence in its label is below this.
DEFAULT_UNCLASSIFIED_BELOW = 0.6
# A prototype is undecided when its leading class has less than this share against the
# runner-up. It is the fuzzy paper's 60%.
UNDECIDED_BELOW = 0.6
# The rule makes several copies of its table, so a large one is taken in blocks.
_CELLS_AT_ONCE = 1 << 16
# A float64, since a plain float would become 0 beside float32.
_SMALLEST_TOTAL = np.float64(SMALLEST_FLOAT)


def class_mu(by_class: Floats) -> Floats:
    """Score each class from objects x classes dissimilarities.

        mu(k|x) = (d_other - d_k) / (d_other + d_k)

    Here d_other is the dissimilarity to the nearest class other than k.
    """
    if by_class.shape[1] == 2:
        other = by_class[:, ::-1]
    else:
        ranked = np.sort(by_class, axis=1)
        nearest = ranked[:, :1]
        second_nearest = ranked[:, 1:2]
        other = np.where(by_class == nearest, second_nearest, nearest)
    total = np.maximum(other + by_class, _SMALLEST_TOTAL)
    return np.asarray((other - by_class) / total)


def responsibility_mu(
    responsibilities: Floats, labels: Ints, positive: int | None, threshold: float
) -> Floats:
    """Score each class as `class_mu` does, with d = 1 / responsibility.

    With two classes the odds are first shifted, so that mu is 0 at the threshold t:

        mu(+|x) = 1 - 2 t / (t + (1 - t) * odds)
    """
    if positive is None:
        ranked = np.sort(responsibilities, axis=1)
        largest = ranked[:, -1:]
        second_largest = ranked[:, -2:-1]
        other = np.where(responsibilities == largest, second_largest, largest)
        return np.asarray((responsibilities - other) / (responsibilities + other))

    # From the positive share alone, so that rounding cannot rank two objects otherwise
    # than that share does.
    share = responsibilities[:, positive]
    odds = share / np.maximum(1 - share, SMALLEST_SHARE)
    score = 1 - 2 * threshold / (threshold + (1 - threshold) * odds)
    # The score is positive exactly where the label is.
    score = np.where(
        labels == positive, np.maximum(score, SMALLEST_EVIDENCE), np.minimum(score, 0)
    )
    signs = (-1.0, 1.0) if positive == 1 else (1.0, -1.0)
    return np.asarray(score[:, None] * signs)


def decide(
    responsibilities: Floats, positive: int | None, threshold: float | Floats
) -> tuple[Ints, Floats]:
    """Give each object's label, and the confidence in it.

    With two classes, the label is positive where that class's responsibility reaches
    the threshold t. The confidence is the label's responsibility after the positive
    class's odds are divided by t / (1 - t).
    """
    if positive is None:
        return responsibilities.argmax(axis=1), responsibilities.max(axis=1)

    negative = 1 - positive
    share = responsibilities[:, positive]
    labels = np.where(share >= threshold, positive, negative)
    # Without an operating point the confidence must be the larger responsibility
    # itself, and not that within rounding.
    larger = np.maximum(share, responsibilities[:, negative])
    is_even = threshold == 0.5
    if is_even is True:
        return labels, larger

    for_positive = share * (1 - threshold)
    for_negative = responsibilities[:, negative] * threshold
    shifted = np.maximum(for_positive, for_negative) / (for_positive + for_negative)
    confidence = np.where(is_even, larger, shifted)
    return labels, confidence


@dataclass(frozen=True, eq=False)
class Calibration(Stored):
    """Turns the evidence e for each class into probabilities.

    The responsibility of class c is proportional to pi_c * e_c ^ gamma.
    """

    gamma: Positive
    log_pi: Annotated[Floats, Array("classes")]

    def responsibilities(self, log_evidences: Floats) -> Floats:
        """Give objects x classes probabilities."""
        return softmax(self.gamma * log_evidences + self.log_pi)


@dataclass(frozen=True, eq=False)
class PredictionArrays:
    """A model's answers, as arrays with one row for each object.

    Attributes
    ----------
    scores, responsibilities : ndarray
        Objects x classes.
    labels : ndarray
        Positions among the model's classes.
    nearest : ndarray
        Positions among the model's prototypes.
    flags : Flags
        Why the objects themselves are implausible. An outlier that has no reason here
        has an unusual row of dissimilarities.
    """

    scores: Floats
    responsibilities: Floats
    labels: Ints
    confidence: Floats
    ambiguous: Bools
    outlier: Bools
    nearest: Ints
    flags: Flags


@dataclass(frozen=True, eq=False)
class Model(Stored):
    """Trained prototypes, with all that it takes to answer a new object.

    Methods take `dissimilarities` as objects x prototypes.

    Attributes
    ----------
    prototype_classes : ndarray
        Each prototype's class. They are sorted, and every class owns at least one.
    fuzzy_labels : ndarray
        Prototypes x classes: alpha, whose rows add up to 1.
    outlier_above : float
        An object is an outlier where even its nearest prototype is farther than this.
    prototype_indices : ndarray or None
        The prototypes' rows in the training data, for median models.
    space : Space or None
        What measures new objects. None where the caller measures.
    positive : int or None
        The positive class. It is set exactly when there are two classes.
    params : dict
        Every value that training used.
    profile : Profile or None
        Judges rows of dissimilarities. The first release stored none.
    checks : tuple of Check
        Judge the objects themselves. The first release stored none.
    scored_by : str
        Whether scores are `class_mu` or `responsibility_mu`.
    """

    algorithm: str
    classes: Annotated[tuple[str, ...], Each("classes")]
    prototype_classes: Annotated[Ints, Array("prototypes", below="classes")]
    fuzzy_labels: Annotated[Floats, Array("prototypes classes", 0, 1)]
    assignment: AssignmentRule
    calibration: Calibration
    outlier_above: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    prototype_indices: (
        Annotated[Ints, Array("prototypes", 0, 1e12, np.int64)] | None
    ) = None
    space: Space | None = None
    positive: Annotated[int, Field(ge=0, le=1)] | None = None
    threshold: Probability = 0.5
    unclassified_below: Share = DEFAULT_UNCLASSIFIED_BELOW
    params: dict[str, Any] = field(default_factory=dict)
    profile: Profile | None = None
    checks: tuple[Check, ...] = ()
    covariates: CovariateTerm | None = None
    scored_by: Literal["nearest", "responsibility"] = "nearest"

    @property
    def input_space(self) -> Space:
        """What measures the model's own kind of input."""
        return self.space or MATRIX

    @property
    def picks_markers(self) -> bool:
        """Whether it is a card or a panel, which reads a short list of markers."""
        return self.algorithm in ("panel", "card")

    @cached_property
    def _class_starts(self) -> Ints:
        """The position of each class's first prototype."""
        return np.searchsorted(self.prototype_classes, np.arange(len(self.classes)))

    @cached_property
    def class_slices(self) -> list[slice]:
        """Each class's prototypes."""
        bounds = [*self._class_starts.tolist(), None]
        return [slice(start, stop) for start, stop in pairwise(bounds)]

    @property
    def undecided(self) -> Bools:
        """Which prototypes hardly tell their two leading classes apart."""
        ranked = np.sort(self.fuzzy_labels, axis=1)
        if self.profile is None:
            # The first release's rule, since what a stored model reports never changes.
            return np.asarray(ranked[:, -1] < UNDECIDED_BELOW)

        n_classes = len(self.classes)
        if isinstance(self.assignment, Vote) and n_classes > 2:
            # Adding the same to every class changes no vote, so only what exceeds an
            # even share counts.
            ranked = normalised(np.maximum(ranked - 1 / n_classes, SMALLEST_EVIDENCE))
        leading_two = 1 - ranked[:, :-2].sum(axis=1)
        return np.asarray(ranked[:, -1] < UNDECIDED_BELOW * leading_two)

    def nearest_by_class(self, dissimilarities: Floats) -> Floats:
        """Give the dissimilarity to each class's nearest prototype."""
        if isinstance(self.assignment, Mixtures):
            return self.assignment.nearest_by_class(dissimilarities)
        return np.minimum.reduceat(dissimilarities, self._class_starts, axis=1)

    def _ranked(self, dissimilarities: Floats) -> Floats:
        """Give the dissimilarity to each class's nearest prototype, the least first."""
        ranked = self.nearest_by_class(dissimilarities)
        ranked.sort(axis=1)
        return ranked

    def shares(self, dissimilarities: Floats) -> Floats:
        """Give each prototype's part u in each object's answer."""
        return self.assignment.shares(dissimilarities, self._ranked(dissimilarities))

    def log_evidence(self, dissimilarities: Floats) -> Floats:
        """Give the logarithm of the evidence for each class, before calibration."""
        ranked = self._ranked(dissimilarities)
        return self.assignment.log_evidence_of(
            dissimilarities, ranked, self.fuzzy_labels
        )

    def responsibilities(
        self, dissimilarities: Floats, covariates: np.ndarray | None = None
    ) -> Floats:
        """Give each class's probability.

        A model that was trained with covariates needs their admitted values.
        """
        log_evidence = self.log_evidence(dissimilarities)
        responsibilities = self.calibration.responsibilities(log_evidence)
        if self.covariates is None:
            return responsibilities
        assert covariates is not None
        return self.covariates.combine(responsibilities, covariates)

    def outliers(self, dissimilarities: Floats) -> Bools:
        """Tell which rows are far from every prototype, or unlike any real object's."""
        is_remote: Bools = dissimilarities.min(axis=1) > self.outlier_above
        if self.profile is None:
            return is_remote
        return np.logical_or(is_remote, self.profile.faults(dissimilarities))

    def answer(
        self,
        dissimilarities: Floats,
        values: np.ndarray | None = None,
        covariates: np.ndarray | None = None,
        *,
        features: list[str] | None = None,
        reasons: Mapping[int, str] | None = None,
        unclassified_below: float | None = None,
        estimated: Mapping[int, tuple[Floats, bool]] | None = None,
    ) -> PredictionArrays:
        """Answer new objects.

        Routes, estimators, validation and batches all come through here.

        Parameters
        ----------
        dissimilarities : ndarray
            Objects x prototypes, checked and in float64.
        values : ndarray, optional
            The admitted objects, where the model measured them.
        covariates : ndarray, optional
            Their covariates, where the model takes some.
        features : list of str, optional
            The names of the features, for reasons.
        reasons : mapping, optional
            By row, what admission found implausible.
        unclassified_below : float, optional
            In place of the model's own.
        estimated : mapping, optional
            For each partial row that was completed: the expected responsibilities, and
            whether its measured cells are unusual.
        """
        if unclassified_below is None:
            unclassified_below = self.unclassified_below
        dissimilarities = np.ascontiguousarray(dissimilarities)
        step = _CELLS_AT_ONCE // dissimilarities.shape[1]
        responsibilities = in_blocks(
            self.responsibilities, dissimilarities, step, covariates
        )
        outlier = in_blocks(self.outliers, dissimilarities, step)
        if estimated:
            for row, (expected, is_unusual) in estimated.items():
                responsibilities[row] = expected
                outlier[row] = is_unusual

        flags = self._run_checks(values, covariates, features)
        if reasons:
            flags.reasons.update(reasons)
        if flags.reasons:
            outlier[list(flags.reasons)] = True

        labels, confidence = decide(responsibilities, self.positive, self.threshold)
        scores = in_blocks(
            self._scores, dissimilarities, step, responsibilities, labels
        )
        return PredictionArrays(
            scores=scores,
            responsibilities=responsibilities,
            labels=labels,
            confidence=confidence,
            ambiguous=confidence < unclassified_below,
            outlier=outlier,
            nearest=dissimilarities.argmin(axis=1),
            flags=flags,
        )

    def _scores(
        self, dissimilarities: Floats, responsibilities: Floats, labels: Ints
    ) -> Floats:
        if self.scored_by == "nearest":
            return class_mu(self.nearest_by_class(dissimilarities))
        return responsibility_mu(
            responsibilities, labels, self.positive, self.threshold
        )

    def _run_checks(
        self,
        values: np.ndarray | None,
        covariates: np.ndarray | None,
        features: list[str] | None,
    ) -> Flags:
        """Check the objects themselves, and then their covariates."""
        space = self.input_space
        by_check: list[Flags] = []
        if values is not None:
            measured = Measured(values, features, space, self._respond)
            by_check = [check.flags(measured) for check in self.checks]
        if self.covariates is not None and covariates is not None:
            measured = Measured(covariates, self.covariates.names, space, self._respond)
            by_check.append(self.covariates.check.flags(measured))

        reasons: dict[int, str] = {}
        warnings: list[str] = []
        for flags in by_check:
            # A row keeps the reason of the first check that it fails.
            reasons = flags.reasons | reasons
            warnings += flags.warnings
        return Flags(reasons, warnings)

    def _respond(self, values: np.ndarray) -> Floats:
        """Give the responsibilities for admitted objects, without covariates."""
        log_evidence = self.log_evidence(self.input_space.measure(values))
        return self.calibration.responsibilities(log_evidence)

    def verify(self) -> None:
        n_classes = len(self.classes)
        owners = self.prototype_classes
        require(n_classes > 1, "prototype_classes")
        require(len(np.unique(owners)) == n_classes, "prototype_classes")
        require((np.diff(owners) >= 0).all(), "prototype_classes")
        require(np.allclose(self.fuzzy_labels.sum(axis=1), 1), "fuzzy_labels")
        if isinstance(self.space, MetricSpace):
            require(self.space.metric in KINDS[self.space.kind].metrics, "metric")
        require((self.positive is None) == (n_classes > 2), "positive")
        by_class = self.nearest_by_class(np.ones((1, len(owners))))
        require(by_class.shape[1] == n_classes, "assignment")
