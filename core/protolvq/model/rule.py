"""The frozen model and the one prediction rule. Needs neither numba nor scikit-learn."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from protolvq.dataset.arrays import Bools, Floats, Ints, normalised, softmax
from protolvq.kinds.matrix.space import MATRIX
from protolvq.kinds.table import KINDS
from protolvq.measures.checks import Check, Flags, Measured
from protolvq.measures.space import Space
from protolvq.measures.table import MetricSpace
from protolvq.model.assignment import SMALLEST_EVIDENCE, AssignmentRule, Vote
from protolvq.model.covariates import CovariateTerm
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

# The rule makes several copies of its table, so a large one is taken in blocks.
_CELLS_AT_ONCE = 1 << 16
DEFAULT_UNCLASSIFIED_BELOW = 0.6
# A prototype is undecided when its leading class has less than this share against the runner-up (the paper's 60%).
UNDECIDED_BELOW = 0.6


def class_mu(by_class: Floats) -> Floats:
    """Give mu(k|x) = (d_other - d_k) / (d_other + d_k), from objects x classes dissimilarities."""
    ranked = np.sort(by_class, axis=1)
    other = np.where(by_class == ranked[:, :1], ranked[:, 1:2], ranked[:, :1])
    return np.asarray(
        (other - by_class) / np.maximum(other + by_class, np.float64(SMALLEST_FLOAT))
    )


def responsibility_mu(
    responsibilities: Floats, labels: Ints, positive: int | None, threshold: float
) -> Floats:
    """Give mu where d is the reciprocal of a class's responsibility, after the threshold's shift."""
    if positive is None:
        ranked = np.sort(responsibilities, axis=1)
        other = np.where(
            responsibilities == ranked[:, -1:], ranked[:, -2:-1], ranked[:, -1:]
        )
        return np.asarray((responsibilities - other) / (responsibilities + other))
    # From the positive share alone, so that rounding cannot rank two objects otherwise than it does.
    share = responsibilities[:, positive]
    score = 1 - 2 * threshold / (
        threshold + (1 - threshold) * (share / np.maximum(1 - share, 1e-300))
    )
    score = np.where(
        labels == positive, np.maximum(score, SMALLEST_EVIDENCE), np.minimum(score, 0)
    )
    return np.asarray(score[:, None] * ((-1.0, 1.0) if positive else (1.0, -1.0)))


@dataclass(frozen=True, eq=False)
class Calibration(Stored):
    """Responsibilities are proportional to pi_c * e_c ^ gamma."""

    gamma: Positive
    log_pi: Annotated[Floats, Array("classes")]

    def responsibilities(self, log_evidences: Floats) -> Floats:
        return softmax(self.gamma * log_evidences + self.log_pi)


def decide(
    responsibilities: Floats, positive: int | None, threshold: float | Floats
) -> tuple[Ints, Floats]:
    """Each row's label and the confidence in it."""
    if positive is None:
        return responsibilities.argmax(axis=1), responsibilities.max(axis=1)
    share = responsibilities[:, positive]
    is_positive = share >= threshold
    for_positive, against = (
        share * (1 - threshold),
        responsibilities[:, 1 - positive] * threshold,
    )
    # Without an operating point it is the larger responsibility itself, not that within rounding.
    confidence = np.maximum(for_positive, against) / np.where(
        threshold == 0.5, 0.5, for_positive + against
    )
    return np.where(is_positive, positive, 1 - positive), confidence


@dataclass(frozen=True, eq=False)
class Predictions:
    """One row per object. `labels` index the model's classes, and `nearest` its prototypes.

    `flags` says why the objects themselves are implausible. An outlier without a reason there has an unusual row.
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
    """Prototypes are sorted by class, and every class owns at least one.

    `prototype_indices` are rows of the training data, for median models. `positive` is set exactly when
    there are two classes. `space` is None where the caller measures. `params` records every value that training used.
    `profile` judges rows of dissimilarities, and `checks` the objects themselves; the first release stored neither.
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

    @cached_property
    def _class_starts(self) -> Ints:
        return np.searchsorted(self.prototype_classes, np.arange(len(self.classes)))

    @cached_property
    def class_slices(self) -> list[slice]:
        """Each class's prototypes."""
        return [slice(*ends) for ends in pairwise([*self._class_starts.tolist(), None])]

    @property
    def undecided(self) -> Bools:
        """Which prototypes hardly tell their two leading classes apart."""
        ranked, n_classes = np.sort(self.fuzzy_labels, axis=1), len(self.classes)
        if self.profile is None:
            # The first release's rule, since what a stored model reports never changes.
            return np.asarray(ranked[:, -1] < UNDECIDED_BELOW)
        if isinstance(self.assignment, Vote) and n_classes > 2:
            # Adding the same to every class changes no vote, so only what exceeds an even share counts.
            ranked = normalised(np.maximum(ranked - 1 / n_classes, SMALLEST_EVIDENCE))
        return np.asarray(
            ranked[:, -1] < UNDECIDED_BELOW * (1 - ranked[:, :-2].sum(axis=1))
        )

    def nearest_by_class(self, dissimilarities: Floats) -> Floats:
        """Give the dissimilarity to each class's nearest prototype."""
        if isinstance(self.assignment, Mixtures):
            return self.assignment.nearest_by_class(dissimilarities)
        return np.minimum.reduceat(dissimilarities, self._class_starts, axis=1)

    def shares(self, dissimilarities: Floats) -> Floats:
        """Give each prototype's part u in each object's answer."""
        return self.assignment.shares(
            dissimilarities, np.sort(self.nearest_by_class(dissimilarities), axis=1)
        )

    def log_evidence(self, dissimilarities: Floats) -> Floats:
        """Give the evidence for each class, before calibration."""
        return self.assignment.log_evidence(
            self.shares(dissimilarities), self.fuzzy_labels
        )

    def responsibilities(
        self, dissimilarities: Floats, covariates: np.ndarray | None = None
    ) -> Floats:
        """Give each class's probability. `covariates` are admitted values, which a model trained with them needs."""
        found = self.calibration.responsibilities(self.log_evidence(dissimilarities))
        if self.covariates is None:
            return found
        assert covariates is not None
        return self.covariates.combine(found, covariates)

    def outliers(self, dissimilarities: Floats) -> Bools:
        """Tell which rows are far from every prototype, or unlike any that a real object gave."""
        remote = np.asarray(dissimilarities.min(axis=1) > self.outlier_above)
        return (
            remote
            if self.profile is None
            else remote | (self.profile.faults(dissimilarities) > 0)
        )

    def _flags(
        self,
        values: np.ndarray | None,
        covariates: np.ndarray | None,
        features: list[str] | None,
    ) -> Flags:
        space, found = self.input_space, list[Flags]()

        def respond(others: np.ndarray) -> Floats:
            return self.calibration.responsibilities(
                self.log_evidence(space.measure(others))
            )

        if values is not None:
            found += [
                check.flags(Measured(values, features, space, respond))
                for check in self.checks
            ]
        if self.covariates is not None and covariates is not None:
            found.append(
                self.covariates.check.flags(
                    Measured(covariates, self.covariates.names, space, respond)
                )
            )
        reasons = {
            row: reason
            for each in reversed(found)
            for row, reason in each.reasons.items()
        }
        return Flags(reasons, [warning for each in found for warning in each.warnings])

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
    ) -> Predictions:
        """Answer new objects. Routes, estimators, validation and batches all come through here.

        Parameters
        ----------
        dissimilarities : ndarray
            Objects x prototypes, checked and in float64.
        values, covariates : ndarray, optional
            The admitted objects, where the model measured them; and their covariates, where it takes some.
        features : list of str, optional
            The names of the features, for reasons.
        reasons : mapping, optional
            By row, what admission found implausible.
        unclassified_below : float, optional
            In place of the model's own.
        estimated : mapping, optional
            For rows that were completed from a part, the expected responsibilities, and whether that part is unusual.
        """
        dissimilarities = np.ascontiguousarray(dissimilarities)
        count, step = (
            len(dissimilarities),
            max(1, _CELLS_AT_ONCE // dissimilarities.shape[1]),
        )
        blocks = [slice(start, start + step) for start in range(0, count, step)]
        (responsibilities, scores), outlier = (
            np.empty((2, count, len(self.classes))),
            np.empty(count, bool),
        )
        for rows in blocks:
            own = None if covariates is None else covariates[rows]
            responsibilities[rows] = self.responsibilities(dissimilarities[rows], own)
            outlier[rows] = self.outliers(dissimilarities[rows])
        for row, expected in (estimated or {}).items():
            responsibilities[row], outlier[row] = expected
        flags = self._flags(values, covariates, features)
        flags.reasons.update(reasons or {})
        if flags.reasons:
            outlier[list(flags.reasons)] = True
        labels, confidence = decide(responsibilities, self.positive, self.threshold)
        for rows in blocks:
            if self.scored_by == "nearest":
                scores[rows] = class_mu(self.nearest_by_class(dissimilarities[rows]))
            else:
                scores[rows] = responsibility_mu(
                    responsibilities[rows], labels[rows], self.positive, self.threshold
                )
        ambiguous = confidence < (
            self.unclassified_below
            if unclassified_below is None
            else unclassified_below
        )
        nearest = dissimilarities.argmin(axis=1)
        return Predictions(
            scores,
            responsibilities,
            labels,
            confidence,
            ambiguous,
            outlier,
            nearest,
            flags,
        )

    def verify(self) -> None:
        owners = self.prototype_classes
        require(
            len(np.unique(owners)) == len(self.classes) > 1
            and (np.diff(owners) >= 0).all(),
            "prototype_classes",
        )
        require(np.allclose(self.fuzzy_labels.sum(axis=1), 1), "fuzzy_labels")
        if isinstance(space := self.space, MetricSpace):
            require(space.metric in KINDS[space.kind].metrics, "metric")
        require((self.positive is None) == (len(self.classes) > 2), "positive")
        require(
            self.nearest_by_class(np.ones((1, len(owners)))).shape[1]
            == len(self.classes),
            "assignment",
        )
