"""Soft median LVQ: a few training objects that all vote, each with a weight.

The votes are fitted to imitate a teacher, a larger model that sees many more objects.
A stepwise regression on the teacher's scores picks the prototypes and their votes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints, normalised, softmax
from protolvq.measures.cohort import MeasuredCohort, as_if_new
from protolvq.model.assignment import Vote
from protolvq.model.rule import Calibration
from protolvq.prototypes.assembly import assemble
from protolvq.prototypes.budget import PerClass, prototype_counts, total_budget
from protolvq.prototypes.calibration import fit_calibration
from protolvq.prototypes.candidates import FittedModel, ModelFamily
from protolvq.prototypes.median.sampling import Sample, evenly_spaced
from protolvq.prototypes.median.shrinkage import leading_factors, steadied_problem
from protolvq.prototypes.median.stepwise import Aim
from protolvq.prototypes.median.subset import Quota, Regressions, choose_columns
from protolvq.prototypes.median.teacher import KERNELS, Kernel, teach
from protolvq.prototypes.table import SoftMedianParams
from protolvq.runtime.context import Runtime

_MOST_OBJECTS = 3000
# Landmarks are the columns that the teacher reads. Its cost is their number's cube.
_LANDMARKS_PER_CLASS = 10
_OBJECTS_PER_LANDMARK = 8
_FEWEST_LANDMARKS = 112
_MOST_LANDMARKS = 256
# A small cohort has no column to spare, and reading all costs little.
_FEW_COLUMNS = 200
# With more, the teacher has too few landmarks per class to beat the discriminant, and
# takes many times as long.
_MOST_TAUGHT_CLASSES = 30
# Every object keeps this weight; those that the teacher finds hard get up to 1 more.
_EASY_WEIGHT = 0.5
# Beside the teacher's scores, the labels count by this weight times that power of the
# correlation between the two.
_LABEL_WEIGHT = 1.0
_AGREEMENT_POWER = 4


@dataclass(frozen=True)
class Style:
    """The kernels on offer, and the ridge penalty of the regression on them.

    Without `taught`, the votes are a discriminant of the labels alone.
    """

    name: str
    kernels: tuple[Kernel, ...]
    ridge: float
    taught: bool = True


_SMOOTH = Style(
    "smooth",
    kernels=(
        Kernel(width=2.0, power=0.5),
        Kernel(width=0.25, power=0.5),
        Kernel(width=2.0, power=1),
    ),
    ridge=0.001,
)
_LOCAL = Style(
    "local",
    kernels=tuple(kernel for kernel in KERNELS if kernel.width < 1),
    ridge=0.002,
)
_DISCRIMINANT = Style(
    "discriminant",
    kernels=(Kernel(width=2.0, power=1),),
    ridge=0.01,
    taught=False,
)


@dataclass(frozen=True)
class Setting:
    """The size and the style of one model."""

    max_prototypes: int
    prototypes_per_class: PerClass | None
    style: Style


def candidates(
    params: SoftMedianParams, cohort: MeasuredCohort, *, local: bool = True
) -> ModelFamily:
    """List a setting for each style that suits the number of classes.

    `local` says whether to offer the local style.
    """
    n_classes = len(cohort.classes)
    per_class = params.prototypes_per_class
    budget = total_budget(params.max_prototypes, n_classes, cohort.default_budget)
    if per_class is not None:
        budget = int(prototype_counts(per_class, cohort.classes).sum())

    styles = []
    if n_classes > 2:
        styles.append(_DISCRIMINANT)
    if n_classes <= _MOST_TAUGHT_CLASSES:
        styles.append(_SMOOTH)
        if local:
            styles.append(_LOCAL)
    return ModelFamily(fit, [Setting(budget, per_class, style) for style in styles])


def fit(
    cohort: MeasuredCohort, settings: Sequence[Setting], runtime: Runtime
) -> list[FittedModel]:
    """Train a model for each setting.

    The settings differ only in style, so they share one sample and one teacher.
    """
    trainer = _Trainer(cohort, settings[0], runtime)
    return [trainer.fit(setting) for setting in settings]


class _Voters(NamedTuple):
    """The chosen prototypes.

    Attributes
    ----------
    columns : ndarray of shape (n_prototypes,)
        Their columns in the sample, in class order.
    votes : ndarray of shape (n_prototypes, n_classes)
        What closeness to a prototype adds to each class's evidence.
    kernel : Kernel
        What turns a dissimilarity into that closeness.
    """

    columns: Ints
    votes: Floats
    kernel: Kernel


class _Trainer:
    """Trains models of one size, and holds what their styles share.

    Attributes
    ----------
    sample : Sample
        The objects, and the candidate prototypes.
    values : ndarray of shape (n_objects, n_candidates)
        The sample's dissimilarities, with each patient's own cells as a new object's.
    masses : ndarray of shape (n_objects, n_classes)
        What each of the sample's objects counts for each class.
    landmarks : ndarray
        The columns that the teacher reads.
    """

    def __init__(
        self, cohort: MeasuredCohort, setting: Setting, runtime: Runtime
    ) -> None:
        self.cohort = cohort
        self.runtime = runtime
        self.sample = Sample(
            cohort,
            most_objects=_MOST_OBJECTS,
            budget=setting.max_prototypes,
            per_class=setting.prototypes_per_class,
            rng=runtime.rng(),
        )
        self.masses = cohort.masses[self.sample.objects]
        related = cohort.related(self.sample.objects, self.sample.candidates)
        self.values = as_if_new(self.sample.values, related)
        self.landmarks = _landmarks(self.sample, n_classes=len(cohort.classes))

    def fit(self, setting: Setting) -> FittedModel:
        """Choose the prototypes in the setting's style, and make them a model."""
        cohort = self.cohort
        unit = self.sample.unit
        columns, votes, kernel = self._choose_voters(setting.style)
        prototypes = self.sample.candidates[columns]

        # Only the differences between a prototype's votes count. From 0 upwards, they
        # are a weight times a fuzzy label.
        votes -= votes.min(axis=1, keepdims=True)
        weights = votes.sum(axis=1, keepdims=True)
        crisp = np.eye(len(cohort.classes))[cohort.labels[prototypes]]
        fuzzy_labels = np.divide(votes, weights, out=crisp, where=weights > 0)

        measured = self._measured(columns)
        closeness = kernel(measured / unit)
        typical = closeness.mean(axis=0)
        tally = (closeness - typical) @ votes
        # A discriminant's tally can be far steeper than log odds, and offsets for a
        # slope of 1 then converge slowly.
        gamma = 1.0 if setting.style.taught else None
        calibration = fit_calibration(tally, cohort.masses, gamma=gamma).calibration
        bias = calibration.log_pi / calibration.gamma
        # With a free slope, that was the model's calibration too.
        is_calibrated = gamma is None
        after_bias = Calibration(calibration.gamma, np.zeros_like(bias))

        vote = Vote(
            width=kernel.width * unit,
            power=kernel.power,
            weights=weights[:, 0],
            typical=typical,
            bias=bias,
        )
        return assemble(
            cohort,
            prototypes,
            tally + bias,
            cohort.masses,
            measured,
            algorithm="soft-median",
            assignment=vote,
            calibration=after_bias if is_calibrated else None,
            fuzzy_labels=fuzzy_labels,
            params=_params(setting),
        )

    def _choose_voters(self, style: Style) -> _Voters:
        if style.taught:
            regressions = self._imitation(style)
        else:
            regressions = self._discriminant(style)
        quota = self.sample.quota
        chosen = choose_columns(regressions, quota)
        best = regressions.best_kernel(chosen)
        votes = _votes_for_own_class(regressions, best, chosen, quota.classes)
        kept = _worth_measuring(votes, chosen, quota)
        return _Voters(chosen[kept], votes[kept], style.kernels[best])

    def _measured(self, columns: Ints) -> Floats:
        """Give all the cohort's objects x some candidates, in the data's units.

        The sample's objects get the values that the votes were fitted on.
        """
        sample = self.sample
        measured = sample.measured(columns)
        as_fitted = self.values[:, columns].astype(np.float64) * sample.unit
        measured[sample.objects] = as_fitted
        return measured

    @cached_property
    def _teacher_logits(self) -> Floats:
        """Objects x classes. Only the taught styles need them."""
        to_landmarks = self.values[:, self.landmarks]
        return teach(to_landmarks, self.sample.left_out(), self.runtime.part(0, 0.8))

    def _imitation(self, style: Style) -> Regressions:
        """Set up the weighted regressions of the teacher's logits on each kernel."""
        taught = self._teacher_logits - self._teacher_logits.mean(axis=0)
        blended = _blend_with_labels(taught, self.masses)

        uncertainty = 1 - softmax(self._teacher_logits).max(axis=1)
        weights = (_EASY_WEIGHT + 2 * uncertainty) * self.masses.sum(axis=1)
        weights /= weights.sum()
        targets = _centre_and_weigh(blended, weights)
        signal = _centre_and_weigh(taught, weights)

        # A style's kernels differ too little to need factors of their own.
        to_landmarks = style.kernels[0](self.values[:, self.landmarks])
        factors = leading_factors(_centre_and_weigh(to_landmarks, weights), signal)

        def problem(kernel: Kernel) -> tuple[Floats, Floats]:
            features = _centre_and_weigh(kernel(self.values), weights)
            return steadied_problem(features, targets, factors)

        problems = self.runtime.map(problem, style.kernels)
        return Regressions.with_ridge(problems, style.ridge, Aim.VOTE)

    def _discriminant(self, style: Style) -> Regressions:
        """Set up a linear discriminant analysis on the style's one kernel."""
        features = style.kernels[0](self.values)
        shares_of_class = self.masses / self.masses.sum(axis=0)
        class_means = shares_of_class.T.astype(features.dtype) @ features
        features -= class_means[self.sample.labels]
        within_classes = features.T @ features / len(features)
        centred_means = class_means - class_means.mean(axis=0)
        problem = (within_classes, centred_means.T)
        return Regressions.with_ridge([problem], style.ridge, Aim.SEPARATE)


def _landmarks(sample: Sample, n_classes: int) -> Ints:
    """Choose the columns that the teacher reads."""
    n_columns = len(sample.candidates)
    if n_columns <= _FEW_COLUMNS:
        return np.arange(n_columns)
    for_classes = _LANDMARKS_PER_CLASS * n_classes
    for_objects = len(sample.objects) // _OBJECTS_PER_LANDMARK
    wanted = np.clip(max(for_classes, for_objects), _FEWEST_LANDMARKS, _MOST_LANDMARKS)
    return evenly_spaced(n_columns, int(wanted))


def _blend_with_labels(taught: Floats, masses: Floats) -> Floats:
    """Add the labels to the teacher's centred logits, as far as the two agree.

    Labels that the teacher predicts well are nearly free of noise, and add detail that
    it smooths away.
    """
    labels = normalised(masses.copy())
    labels = labels - labels.mean(axis=0)
    norms = np.linalg.norm(labels) * np.linalg.norm(taught)
    agreement = (labels * taught).sum() / (norms + 1e-300)
    weight = _LABEL_WEIGHT * max(agreement, 0) ** _AGREEMENT_POWER
    blended: Floats = taught + weight * labels * taught.std() / labels.std()
    return blended


def _centre_and_weigh(values: Floats, weights: Floats) -> Floats:
    """Prepare rows for weighted least squares, in place. The weights add up to 1."""
    weights = weights.astype(values.dtype)
    values -= weights @ values
    values *= np.sqrt(weights)[:, None]
    return values


def _votes_for_own_class(
    regressions: Regressions, kernel: int, chosen: Ints, classes: Ints
) -> Floats:
    """Give chosen x classes: the regression's coefficients, as votes.

    A prototype that would vote against its own class is silenced, and the rest are
    refitted. `classes` holds every column's class.
    """
    inverse = np.linalg.inv(regressions.gram_among(kernel, chosen).astype(np.float64))
    votes: Floats = inverse @ regressions.moments[kernel, chosen]
    own_class = (np.arange(len(chosen)), classes[chosen])
    is_silent = np.zeros(len(chosen), bool)
    own_votes = votes[own_class]
    while own_votes.min() <= 0:
        worst = own_votes.argmin()
        # Taking one column out of a regression changes it by rank one.
        shift = inverse[:, worst, None] / inverse[worst, worst]
        votes -= shift * votes[worst]
        inverse -= shift * inverse[worst]
        is_silent[worst] = True
        own_votes = np.where(is_silent, np.inf, votes[own_class])
    votes[is_silent] = 0
    return votes


def _worth_measuring(votes: Floats, chosen: Ints, quota: Quota) -> Ints:
    """Give the places in `chosen` of the prototypes to keep, in class order.

    A silent prototype costs a measurement for nothing, so it stays only to fill its
    class's quota.
    """
    classes = quota.classes[chosen]
    has_vote = np.asarray(votes.any(axis=1))
    # `classes` is sorted already, so this only moves the silent to their class's end.
    order = np.lexsort((~has_vote, classes))
    rank_in_class = np.arange(len(chosen)) - np.searchsorted(classes, classes)
    fills_quota = rank_in_class < quota.fewest[classes]
    kept: Ints = order[has_vote[order] | fills_quota]
    return kept


def _params(setting: Setting) -> dict[str, Any]:
    """Give what a model says of how it was trained."""
    params = {name: value for name, value in vars(setting).items() if value}
    params["style"] = setting.style.name
    return params
