"""Soft median LVQ: a few training objects whose weighted votes imitate a model that sees all of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from protolvq.algorithms.budget import PerClass, prototype_counts, total_budget
from protolvq.algorithms.calibration import fit_calibration, outlier_limit
from protolvq.algorithms.candidates import Candidates, Draft
from protolvq.algorithms.median.shrinkage import steadied_problem
from protolvq.algorithms.median.subset import Discriminant, Quota, Regressions, choose_columns
from protolvq.algorithms.median.teacher import KERNELS, Kernel, teach
from protolvq.algorithms.table import SoftMedianParams
from protolvq.data.arrays import Floats, Ints, sample, softmax
from protolvq.data.runtime import Runtime
from protolvq.model.rule import Model, Vote
from protolvq.spaces.cohort import Cohort

_MOST_OBJECTS = 3000
_MOST_CANDIDATES = 1000
# Every object keeps this weight; those that the teacher finds hard get up to 1 more.
_EASY_WEIGHT = 0.5
_LABEL_WEIGHT = 1.0


@dataclass(frozen=True)
class Style:
    """The kernels on offer. Without `taught`, the votes are a discriminant of the labels alone."""

    name: str
    kernels: tuple[Kernel, ...]
    ridge: float
    taught: bool = True


_SMOOTH = Style("smooth", (Kernel(2.0, 0.5), Kernel(0.25, 0.5), Kernel(2.0, 1)), 0.001)
_LOCAL = Style("local", tuple(kernel for kernel in KERNELS if kernel.width < 1), 0.002)
_DISCRIMINANT = Style("discriminant", (Kernel(2.0, 1),), 0.01, taught=False)


@dataclass(frozen=True)
class Setting:
    max_prototypes: int
    prototypes_per_class: PerClass | None
    style: Style


def candidates(params: SoftMedianParams, cohort: Cohort) -> Candidates:
    budget = total_budget(params.max_prototypes, len(cohort.classes))
    if params.prototypes_per_class is not None:
        budget = int(prototype_counts(params.prototypes_per_class, cohort.classes).sum())
    styles = (_SMOOTH, _LOCAL) if len(cohort.classes) == 2 else (_DISCRIMINANT, _SMOOTH, _LOCAL)
    return Candidates(fit, [Setting(budget, params.prototypes_per_class, style) for style in styles])


def fit(cohort: Cohort, settings: Sequence[Setting], runtime: Runtime) -> list[Draft]:
    """The settings differ only in style, so they share one sample and one teacher."""
    search = _Search(cohort, settings[0], runtime)
    return [search.draft(setting) for setting in settings]


def _balanced_sample(members: list[Ints], most: int, fewest: Ints, rng: np.random.Generator) -> list[Ints]:
    """About `most` positions; large classes are thinned first, so that a rare one stays whole."""
    sizes = np.array([len(each) for each in members])
    cap = int(np.searchsorted(np.minimum(sizes, np.arange(most + 1)[:, None]).sum(axis=1), most))
    return [each[sample(len(each), max(cap, n), rng)] for each, n in zip(members, fewest, strict=True)]


def _as_if_new(dissimilarities: Floats, related: np.ndarray) -> Floats:
    """No new object is a prototype's own patient, so those cells take the row's nearest other value."""
    nearest_other = np.where(related, dissimilarities.max(), dissimilarities).min(axis=1, keepdims=True)
    return np.where(related, nearest_other, dissimilarities)


def _faithful_votes(regression: Regressions, chosen: list[int], classes: Ints) -> Floats:
    """chosen x classes. A prototype that would vote against its own class is silenced, and the rest refitted."""
    votes = np.zeros((len(chosen), regression.moments.shape[2]))
    active = list(range(len(chosen)))
    while active:
        fitted = regression.coefficients([chosen[slot] for slot in active])[0]
        own = fitted[np.arange(len(active)), classes[chosen][active]]
        if own.min() > 0:
            votes[active] = fitted
            break
        del active[int(own.argmin())]
    return votes


class _Search:
    """`table` holds sampled objects x candidate prototypes, in units of its own median."""

    def __init__(self, cohort: Cohort, setting: Setting, runtime: Runtime) -> None:
        self.cohort, self.runtime = cohort, runtime
        rng = runtime.rng()
        fewest = np.minimum(prototype_counts(setting.prototypes_per_class or 1, cohort.classes), cohort.class_sizes)
        by_class = _balanced_sample(cohort.members, _MOST_OBJECTS, fewest, rng)
        self.objects = np.concatenate(by_class)
        self.labels = cohort.labels[self.objects]
        self.pool = np.concatenate(_balanced_sample(by_class, _MOST_CANDIDATES, fewest, rng))
        total = fewest.sum() if setting.prototypes_per_class else min(setting.max_prototypes, len(self.pool))
        self.quota = Quota(cohort.labels[self.pool], fewest, int(total))
        table: Floats = cohort.columns(self.objects, self.pool).T.astype(np.float64)
        table = _as_if_new(table, cohort.related(self.objects, self.pool))
        median = float(np.median(table[table > 0])) if table.any() else 1.0
        self.table, self.unit = table / median, median * cohort.unit

    @cached_property
    def teacher(self) -> Floats:
        groups = np.arange(len(self.objects)) if self.cohort.groups is None else self.cohort.groups[self.objects]
        return teach(self.table, self.labels, groups, self.runtime.part(0, 0.8))

    def _imitation(self, style: Style) -> Regressions:
        truth = np.eye(len(self.cohort.classes))[self.labels]
        truth, opinion = truth - truth.mean(axis=0), self.teacher - self.teacher.mean(axis=0)
        # Labels that the teacher predicts well are nearly free of noise, and add detail that it smooths away.
        agreement = (truth * opinion).sum() / (np.linalg.norm(truth) * np.linalg.norm(opinion) + 1e-300)
        logits = opinion + _LABEL_WEIGHT * max(agreement, 0) ** 4 * truth * opinion.std() / truth.std()
        weights = _EASY_WEIGHT + 2 * (1 - softmax(self.teacher).max(axis=1))
        weights /= weights.sum()

        def centred(values: Floats) -> Floats:
            return np.asarray((values - weights @ values) * np.sqrt(weights)[:, None])

        def problem(kernel: Kernel) -> tuple[Floats, Floats]:
            return steadied_problem(centred(kernel(self.table)), centred(logits), centred(opinion))

        return Regressions.with_ridge(self.runtime.map(problem, style.kernels), style.ridge)

    def _discriminant(self, style: Style) -> Discriminant:
        features = style.kernels[0](self.table)
        means = np.array([features[self.labels == code].mean(axis=0) for code in range(len(self.cohort.classes))])
        features -= means[self.labels]
        problem = features.T @ features / len(features), (means - means.mean(axis=0)).T
        return Discriminant.with_ridge([problem], style.ridge)

    def _voters(self, style: Style) -> tuple[Ints, Floats, Kernel]:
        """The prototypes' columns in class order, their votes for each class, and the kernel."""
        classes = self.quota.classes
        regressions = self._imitation(style) if style.taught else self._discriminant(style)
        chosen, best = choose_columns(regressions, self.quota)
        chosen.sort()
        votes = _faithful_votes(regressions.only(best), chosen, classes)
        # A silent prototype costs a measurement for nothing, so it stays only to fill its class's quota.
        order = np.lexsort((~votes.any(axis=1), classes[chosen]))
        rank_in_class = np.arange(len(chosen)) - np.searchsorted(classes[chosen], classes[chosen])
        kept = order[votes[order].any(axis=1) | (rank_in_class < self.quota.fewest[classes[chosen]])]
        return np.array(chosen)[kept], votes[kept], style.kernels[best]

    def draft(self, setting: Setting) -> Draft:
        cohort = self.cohort
        columns, votes, kernel = self._voters(setting.style)
        prototypes = self.pool[columns]
        votes -= votes.min(axis=1, keepdims=True)
        strength = votes.sum(axis=1, keepdims=True)
        crisp = np.eye(len(cohort.classes))[cohort.labels[prototypes]]
        fuzzy_labels = np.divide(votes, strength, out=crisp, where=strength > 0)

        measured = cohort.columns(np.arange(len(cohort)), prototypes).T.astype(np.float64) * cohort.unit
        measured[self.objects] = self.table[:, columns] * self.unit
        closeness = kernel(measured / self.unit)
        typical = closeness.mean(axis=0)
        tally = (closeness - typical) @ votes
        bias = fit_calibration(tally, cohort.labels, gamma=1.0).calibration.log_pi
        used = vars(setting) | {"style": setting.style.name}
        model = Model(
            algorithm="soft-median",
            classes=cohort.classes,
            prototype_classes=cohort.labels[prototypes],
            fuzzy_labels=fuzzy_labels,
            assignment=Vote(kernel.width * self.unit, kernel.power, strength[:, 0], typical, bias),
            calibration=fit_calibration(tally + bias, cohort.labels).calibration,
            outlier_above=outlier_limit(measured),
            prototype_indices=cohort.rows[prototypes],
            space=cohort.space(prototypes),
            params={name: value for name, value in used.items() if value is not None},
        )
        return Draft(model, tally + bias, cohort.labels)
