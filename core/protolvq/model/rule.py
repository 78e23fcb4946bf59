"""The frozen model and the one prediction rule. Needs neither numba nor scikit-learn.

`single.py` repeats the rule for one object, and a test holds the two together.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from protolvq.dataset import stored
from protolvq.dataset.arrays import Bools, Floats, Ints, normalised, softmax
from protolvq.dataset.stored import LARGEST_FLOAT, SMALLEST_FLOAT, Document
from protolvq.dataset.values import Names
from protolvq.kinds.matrix.space import MATRIX
from protolvq.kinds.vectors.checks import Ranges
from protolvq.measures.space import Space
from protolvq.model.covariates import CovariateTerm
from protolvq.model.joint import JointVote
from protolvq.model.mixture import Mixtures
from protolvq.model.profile import Profile

DEFAULT_UNCLASSIFIED_BELOW = 0.6
# A prototype is undecided when its leading class has less than this share against the runner-up (the paper's 60%).
UNDECIDED_BELOW = 0.6
SMALLEST_EVIDENCE = 1e-300
# A plain float would become 0 beside float32.
_FLOOR = np.float64(SMALLEST_FLOAT)


def class_mu(by_class: Floats, ranked: Floats | None = None) -> Floats:
    """mu(k|x) = (d_other - d_k) / (d_other + d_k), from the n x classes nearest dissimilarities.

    Here and below, `ranked` is `by_class` with each row sorted.
    """
    ranked = np.sort(by_class, axis=1) if ranked is None else ranked
    first, second = ranked[:, :1], ranked[:, 1:2]
    other = np.where(by_class == first, second, first)
    return (other - by_class) / np.maximum(other + by_class, _FLOOR)


def _tally(shares: Floats, fuzzy_labels: Floats) -> Floats:
    # einsum, unlike BLAS, rounds the same for any batch size.
    tally: Floats = np.einsum("np,pc->nc", shares, fuzzy_labels)
    return tally


@dataclass(frozen=True, eq=False)
class Assignment:
    """How an object is shared among the prototypes: u = softmax(-d / width), where width is 2 tau^2.

    With `relative`, d is first divided by the sum of the two smallest class dissimilarities.
    """

    width: float
    relative: bool = False

    def shares(self, dissimilarities: Floats, ranked: Floats) -> Floats:
        first = ranked[:, :1]
        width: float | Floats = self.width
        if self.relative:
            # Where the sum is 0, the prototypes at 0 share u and all others get none.
            width = np.maximum((first + ranked[:, 1:2]) * self.width, _FLOOR)
        with np.errstate(over="ignore"):
            return normalised(np.exp((first - dissimilarities) / width))

    def log_evidence(self, shares: Floats, fuzzy_labels: Floats) -> Floats:
        """ln e_c, where e_c = sum_r u_r alpha_rc."""
        return np.log(np.maximum(_tally(shares, fuzzy_labels), SMALLEST_EVIDENCE))

    def write(self) -> Document:
        """Give the stored form."""
        return {"width": self.width, "relative": self.relative}

    @classmethod
    def read(cls, source: Document, n_prototypes: int, n_classes: int) -> Self:
        """Check and open the stored form."""
        return cls(
            stored.number(source, "width", SMALLEST_FLOAT, LARGEST_FLOAT), stored.typed(source, "relative", bool)
        )


@dataclass(frozen=True, eq=False)
class Vote:
    """soft-median's assignment: u_r = weight_r * (exp(-(d_r / width) ^ power) - typical_r).

    `typical` is that closeness for the average training object, so u_r says what is particular to this one.
    """

    width: float
    power: float
    weights: Floats
    typical: Floats
    bias: Floats

    def shares(self, dissimilarities: Floats, ranked: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return self.weights * (np.exp(-((dissimilarities / self.width) ** self.power)) - self.typical)

    def log_evidence(self, shares: Floats, fuzzy_labels: Floats) -> Floats:
        """ln e_c = bias_c + sum_r u_r alpha_rc."""
        return self.bias + _tally(shares, fuzzy_labels)

    def write(self) -> Document:
        """Give the stored form."""
        return {
            "width": self.width,
            "power": self.power,
            "weights": self.weights,
            "typical": self.typical,
            "bias": self.bias,
        }

    @classmethod
    def read(cls, source: Document, n_prototypes: int, n_classes: int) -> Self:
        """Check and open the stored form."""
        return cls(
            stored.number(source, "width", SMALLEST_FLOAT, LARGEST_FLOAT),
            stored.number(source, "power", 0.1, 10),
            stored.floats(source, "weights", (n_prototypes,), 0),
            stored.floats(source, "typical", (n_prototypes,), 0, 1),
            stored.floats(source, "bias", (n_classes,)),
        )


@dataclass(frozen=True, eq=False)
class Calibration:
    """Responsibilities are proportional to pi_c * e_c ^ gamma."""

    gamma: float
    log_pi: Floats

    def responsibilities(self, log_evidences: Floats) -> Floats:
        return softmax(self.gamma * log_evidences + self.log_pi)


def decide(responsibilities: Floats, positive: int | None, threshold: float | Floats) -> tuple[Ints, Floats]:
    """Each row's label and the confidence in it."""
    if positive is None:
        return responsibilities.argmax(axis=1), responsibilities.max(axis=1)
    share = responsibilities[:, positive]
    is_positive = share >= threshold
    for_positive, against = share * (1 - threshold), responsibilities[:, 1 - positive] * threshold
    # Without an operating point it is the larger responsibility itself, not that within rounding.
    confidence = np.maximum(for_positive, against) / np.where(threshold == 0.5, 0.5, for_positive + against)
    return np.where(is_positive, positive, 1 - positive), confidence


@dataclass(frozen=True, eq=False)
class Predictions:
    """One row per object. `labels` index the model's classes, `nearest` its prototypes."""

    scores: Floats
    responsibilities: Floats
    labels: Ints
    confidence: Floats
    ambiguous: Bools
    outlier: Bools
    nearest: Ints

    def doubting(self, rows: Iterable[int]) -> Self:
        """Mark these rows as outliers too."""
        return replace(self, outlier=self.outlier | np.isin(np.arange(len(self.outlier)), list(rows)))


@dataclass(frozen=True, eq=False)
class Model:
    """Prototypes are sorted by class, and every class owns at least one.

    `prototype_indices` are rows of the training data, for median models. `positive` is set exactly when
    there are two classes. `space` is None where the caller measures. `params` records every value that training used.
    `profile` and `ranges` check new objects, and models of the first release have neither.
    """

    algorithm: str
    classes: tuple[str, ...]
    prototype_classes: Ints
    fuzzy_labels: Floats
    assignment: Assignment | Vote | JointVote | Mixtures
    calibration: Calibration
    outlier_above: float
    prototype_indices: Ints | None = None
    space: Space | None = None
    positive: int | None = None
    threshold: float = 0.5
    unclassified_below: float = DEFAULT_UNCLASSIFIED_BELOW
    params: dict[str, Any] = field(default_factory=dict)
    profile: Profile | None = None
    ranges: Ranges | None = None
    covariates: CovariateTerm | None = None

    @property
    def input_space(self) -> Space:
        """What measures the model's own kind of input."""
        return self.space or MATRIX

    @cached_property
    def _class_starts(self) -> Ints:
        return np.searchsorted(self.prototype_classes, np.arange(len(self.classes)))

    @cached_property
    def class_slices(self) -> list[slice]:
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
        return np.asarray(ranked[:, -1] < UNDECIDED_BELOW * (1 - ranked[:, :-2].sum(axis=1)))

    def nearest_by_class(self, dissimilarities: Floats) -> Floats:
        """Give the dissimilarity to each class's nearest prototype."""
        if isinstance(self.assignment, Mixtures):
            return self.assignment.nearest_by_class(dissimilarities)
        return np.minimum.reduceat(dissimilarities, self._class_starts, axis=1)

    def shares(self, dissimilarities: Floats) -> Floats:
        """Give each prototype's part u in each object's answer."""
        return self.assignment.shares(dissimilarities, np.sort(self.nearest_by_class(dissimilarities), axis=1))

    def log_evidence(self, dissimilarities: Floats) -> Floats:
        """Give the evidence for each class, before calibration."""
        return self.assignment.log_evidence(self.shares(dissimilarities), self.fuzzy_labels)

    def responsibilities(self, dissimilarities: Floats, covariates: np.ndarray | None = None) -> Floats:
        """Give each class's probability. `covariates` are admitted values, which a model trained with them needs."""
        found = self.calibration.responsibilities(self.log_evidence(dissimilarities))
        if self.covariates is None:
            return found
        assert covariates is not None
        return self.covariates.combine(found, covariates)

    def outliers(self, dissimilarities: Floats) -> Bools:
        """Tell which rows are far from every prototype, or unlike any that a real object gave."""
        remote = np.asarray(dissimilarities.min(axis=1) > self.outlier_above)
        return remote if self.profile is None else remote | (self.profile.faults(dissimilarities) > 0)

    def doubts(self, values: np.ndarray, features: Names) -> dict[int, str]:
        """Say, by row, why admitted objects of the model's own kind have implausible features."""
        return {} if self.ranges is None else self.ranges.doubts(values, features)

    def predict(
        self, dissimilarities: Floats, unclassified_below: float | None = None, covariates: np.ndarray | None = None
    ) -> Predictions:
        """Answer checked float64 dissimilarities, objects x prototypes."""
        dissimilarities = np.ascontiguousarray(dissimilarities)
        responsibilities = self.responsibilities(dissimilarities, covariates)
        labels, confidence = decide(responsibilities, self.positive, self.threshold)
        below = self.unclassified_below if unclassified_below is None else unclassified_below
        return Predictions(
            scores=class_mu(self.nearest_by_class(dissimilarities)),
            responsibilities=responsibilities,
            labels=labels,
            confidence=confidence,
            ambiguous=confidence < below,
            outlier=self.outliers(dissimilarities),
            nearest=dissimilarities.argmin(axis=1),
        )
