"""Soft median LVQ: a few training objects whose weighted votes imitate a model that sees all of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from protolvq.dataset.arrays import Floats, Ints, normalised, softmax
from protolvq.measures.cohort import MeasuredCohort, as_if_new
from protolvq.model.assignment import Vote
from protolvq.prototypes.assembly import assemble
from protolvq.prototypes.budget import PerClass, prototype_counts, total_budget
from protolvq.prototypes.calibration import fit_calibration
from protolvq.prototypes.candidates import Candidates, FittedModel
from protolvq.prototypes.median.sampling import Sample, spaced
from protolvq.prototypes.median.shrinkage import steadied_problem
from protolvq.prototypes.median.stepwise import Aim
from protolvq.prototypes.median.subset import Regressions, choose_columns
from protolvq.prototypes.median.teacher import KERNELS, Kernel, teach
from protolvq.prototypes.table import SoftMedianParams
from protolvq.runtime.context import Runtime

_MOST_OBJECTS = 3000
# The teacher reads ten columns per class, or one for every eight objects, within these limits. Its cost is their cube.
_LANDMARKS = (112, 256)
# A small cohort has no column to spare, and reading all costs little.
_FEW_COLUMNS = 200
# With more, the teacher has too few landmarks per class to beat the discriminant, and takes many times as long.
_MOST_TAUGHT_CLASSES = 30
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


def candidates(
    params: SoftMedianParams, cohort: MeasuredCohort, *, local: bool = True
) -> Candidates:
    budget = total_budget(
        params.max_prototypes, len(cohort.classes), cohort.default_budget
    )
    if params.prototypes_per_class is not None:
        budget = int(
            prototype_counts(params.prototypes_per_class, cohort.classes).sum()
        )
    styles = [_DISCRIMINANT] if len(cohort.classes) > 2 else []
    if len(cohort.classes) <= _MOST_TAUGHT_CLASSES:
        styles += [_SMOOTH, _LOCAL] if local else [_SMOOTH]
    return Candidates(
        fit, [Setting(budget, params.prototypes_per_class, style) for style in styles]
    )


def fit(
    cohort: MeasuredCohort, settings: Sequence[Setting], runtime: Runtime
) -> list[FittedModel]:
    """The settings differ only in style, so they share one sample and one teacher."""
    search = _Search(cohort, settings[0], runtime)
    return [search.draft(setting) for setting in settings]


def _faithful_votes(
    regressions: Regressions, kernel: int, chosen: Ints, classes: Ints
) -> Floats:
    """chosen x classes. A prototype that would vote against its own class is silenced, and the rest refitted."""
    inverse = np.linalg.inv(
        regressions.grams[kernel][np.ix_(chosen, chosen)].astype(np.float64)
    )
    votes: Floats = inverse @ regressions.moments[kernel, chosen]
    is_silent = np.zeros(len(chosen), bool)
    while (
        own := np.where(
            is_silent, np.inf, votes[np.arange(len(chosen)), classes[chosen]]
        )
    ).min() <= 0:
        worst = own.argmin()
        # Taking one column out of a regression changes it by rank one.
        shift = inverse[:, worst, None] / inverse[worst, worst]
        votes -= shift * votes[worst]
        inverse -= shift * inverse[worst]
        is_silent[worst] = True
    votes[is_silent] = 0
    return votes


class _Search:
    def __init__(
        self, cohort: MeasuredCohort, setting: Setting, runtime: Runtime
    ) -> None:
        self.cohort, self.runtime = cohort, runtime
        self.table = table = Sample(
            cohort,
            _MOST_OBJECTS,
            setting.max_prototypes,
            setting.prototypes_per_class,
            runtime.rng(),
        )
        self.labels, self.masses, self.quota = (
            table.labels,
            cohort.masses[table.objects],
            table.quota,
        )
        self.values = as_if_new(table.values, cohort.related(table.objects, table.pool))
        wanted = int(
            np.clip(max(10 * len(cohort.classes), len(table.objects) // 8), *_LANDMARKS)
        )
        self.landmarks = spaced(
            len(table.pool), wanted if len(table.pool) > _FEW_COLUMNS else _FEW_COLUMNS
        )

    @cached_property
    def teacher(self) -> Floats:
        return teach(
            self.values[:, self.landmarks],
            self.table.left_out(),
            self.runtime.part(0, 0.8),
        )

    def _imitation(self, style: Style) -> Regressions:
        truth = normalised(self.masses.copy())
        truth, taught = (
            truth - truth.mean(axis=0),
            self.teacher - self.teacher.mean(axis=0),
        )
        # Labels that the teacher predicts well are nearly free of noise, and add detail that it smooths away.
        agreement = (truth * taught).sum() / (
            np.linalg.norm(truth) * np.linalg.norm(taught) + 1e-300
        )
        logits = (
            taught
            + _LABEL_WEIGHT
            * max(agreement, 0) ** 4
            * truth
            * taught.std()
            / truth.std()
        )
        weights = (
            _EASY_WEIGHT + 2 * (1 - softmax(self.teacher).max(axis=1))
        ) * self.masses.sum(axis=1)
        weights /= weights.sum()

        def centred(values: Floats) -> Floats:
            """In place."""
            shares = weights.astype(values.dtype)
            values -= shares @ values
            values *= np.sqrt(shares)[:, None]
            return values

        targets, signal = centred(logits), centred(taught)

        def problem(kernel: Kernel) -> tuple[Floats, Floats]:
            return steadied_problem(
                centred(kernel(self.values)), targets, signal, self.landmarks
            )

        return Regressions.with_ridge(
            self.runtime.map(problem, style.kernels), style.ridge, Aim.VOTE
        )

    def _discriminant(self, style: Style) -> Regressions:
        features = style.kernels[0](self.values)
        means = (self.masses / self.masses.sum(axis=0)).T.astype(
            features.dtype
        ) @ features
        features -= means[self.labels]
        problem = features.T @ features / len(features), (means - means.mean(axis=0)).T
        return Regressions.with_ridge([problem], style.ridge, Aim.SEPARATE)

    def _voters(self, style: Style) -> tuple[Ints, Floats, Kernel]:
        """The prototypes' columns in class order, their votes for each class, and the kernel."""
        classes = self.quota.classes
        regressions = (
            self._imitation(style) if style.taught else self._discriminant(style)
        )
        chosen = choose_columns(regressions, self.quota)
        best = regressions.best_kernel(chosen)
        votes = _faithful_votes(regressions, best, chosen, classes)
        # A silent prototype costs a measurement for nothing, so it stays only to fill its class's quota.
        order = np.lexsort((~votes.any(axis=1), classes[chosen]))
        rank_in_class = np.arange(len(chosen)) - np.searchsorted(
            classes[chosen], classes[chosen]
        )
        kept = order[
            votes[order].any(axis=1)
            | (rank_in_class < self.quota.fewest[classes[chosen]])
        ]
        return chosen[kept], votes[kept], style.kernels[best]

    def draft(self, setting: Setting) -> FittedModel:
        cohort, table = self.cohort, self.table
        columns, votes, kernel = self._voters(setting.style)
        prototypes = table.pool[columns]
        votes -= votes.min(axis=1, keepdims=True)
        strength = votes.sum(axis=1, keepdims=True)
        crisp = np.eye(len(cohort.classes))[cohort.labels[prototypes]]
        fuzzy_labels = np.divide(votes, strength, out=crisp, where=strength > 0)

        measured = table.measured(columns)
        measured[table.objects] = (
            self.values[:, columns].astype(np.float64) * table.unit
        )
        closeness = kernel(measured / table.unit)
        typical = closeness.mean(axis=0)
        tally = (closeness - typical) @ votes
        # A discriminant's tally can be far steeper than log odds, and offsets for a slope of 1 then converge slowly.
        fitted = fit_calibration(
            tally, cohort.masses, gamma=1.0 if setting.style.taught else None
        ).calibration
        bias = fitted.log_pi / fitted.gamma
        vote = Vote(
            kernel.width * table.unit, kernel.power, strength[:, 0], typical, bias
        )
        used = {name: value for name, value in vars(setting).items() if value} | {
            "style": setting.style.name
        }
        parts = {
            "algorithm": "soft-median",
            "assignment": vote,
            "fuzzy_labels": fuzzy_labels,
            "params": used,
        }
        return assemble(
            cohort, prototypes, tally + bias, cohort.masses, measured, **parts
        )
