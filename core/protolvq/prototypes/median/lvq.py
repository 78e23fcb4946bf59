"""Median ROC-LVQ and median GLVQ.

The swap search places the prototypes. They then get fuzzy labels, and the width with
which an object is shared among them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from protolvq.dataset.arrays import Bools, Floats, Ints
from protolvq.measures.cohort import MeasuredCohort
from protolvq.model.assignment import SoftNearest
from protolvq.prototypes.assembly import assemble, best_assignment
from protolvq.prototypes.budget import PerClass, prototype_counts
from protolvq.prototypes.candidates import FittedModel, ModelFamily
from protolvq.prototypes.median.objectives import (
    GEMObjective,
    GLVQObjective,
    Objective,
    ROCObjective,
)
from protolvq.prototypes.median.search import SwapSearch
from protolvq.prototypes.table import MedianGLVQParams, MedianROCParams
from protolvq.runtime.context import Runtime

# The paper's grid, from the safest choice outwards.
SIGMAS = (0.1, 0.03, 0.3, 0.01, 1.0)
# The widths that calibration chooses among, per root mean square of mu.
_WIDTHS_IN_SPREADS = (0.5, 1.0, 2.0, 8.0)
_NARROWEST = 1e-6
# Narrower, u would round to 0 or 1 and tie objects that mu tells apart.
_NARROWEST_FOR_TWO_PROTOTYPES = 1 / 12
# A label is fuzzy only where its own class leads every other by this factor.
_SMALLEST_LEAD = 1.001
_FEWEST_CALIBRATED_PER_CLASS = 2


@dataclass(frozen=True)
class Setting:
    """One swap search. Without a `sigma` it trains median GLVQ."""

    prototypes_per_class: PerClass
    sigma: float | None = None
    solver: str = "swap"

    def objective(self, class_sizes: Ints) -> Objective:
        """Give what the search maximises."""
        if self.sigma is None:
            return GLVQObjective(class_sizes)
        if self.solver == "gem":
            return GEMObjective(class_sizes, self.sigma)
        return ROCObjective(class_sizes, self.sigma)


def candidates(params: MedianGLVQParams, cohort: MeasuredCohort) -> list[ModelFamily]:
    """List the settings to try. Sigmas share no work, so each is a family by itself."""
    per_class = params.prototypes_per_class
    if not isinstance(params, MedianROCParams):
        return [ModelFamily(fit, [Setting(per_class)])]
    sigmas = SIGMAS if params.sigma == "auto" else (params.sigma,)
    settings = [Setting(per_class, sigma, params.solver) for sigma in sigmas]
    return [ModelFamily(fit, [setting]) for setting in settings]


def fit(
    cohort: MeasuredCohort, settings: Sequence[Setting], runtime: Runtime
) -> list[FittedModel]:
    """Train a model for each setting."""
    return [_fit_one(cohort, setting, runtime) for setting in settings]


def _fit_one(cohort: MeasuredCohort, setting: Setting, runtime: Runtime) -> FittedModel:
    # A fold can hold fewer objects of a class than were asked for as prototypes.
    available = [len(members) for members in cohort.eligible_members]
    wanted = prototype_counts(setting.prototypes_per_class, cohort.classes)
    counts = np.minimum(wanted, available)
    search = SwapSearch(cohort, counts, setting.objective(cohort.class_sizes), runtime)
    prototypes = search.run()

    usable = _usable_for_calibration(cohort, search)
    labels = search.labels[usable]
    masses = np.eye(len(counts))[labels]
    # Objects x prototypes; and objects x classes, with each object's nearest first.
    measured = np.asfortranarray(search.columns.T[usable], np.float64)
    ranked = np.asfortranarray(np.sort(search.by_class.T[usable], axis=1), np.float64)

    fuzzy_labels = _cell_labels(measured, labels, search.slot_classes)
    rules = _assignment_rules(ranked, n_prototypes=len(prototypes))
    evidence, parts = best_assignment(
        rules, measured, ranked, fuzzy_labels, masses, runtime
    )
    algorithm, params = _algorithm_and_params(setting)
    return assemble(
        cohort,
        prototypes,
        evidence,
        masses,
        measured * cohort.unit,
        algorithm=algorithm,
        params=params,
        **parts,
    )


def _usable_for_calibration(cohort: MeasuredCohort, search: SwapSearch) -> Bools:
    """Tell which objects to calibrate on, in the search's order.

    A prototype's own patient flatters the calibration, so those objects are left out if
    every class can spare them.
    """
    related = cohort.related(search.order, search.prototypes)
    usable = np.asarray(~related.any(axis=1))
    class_sizes = np.bincount(search.labels[usable], minlength=len(cohort.classes))
    if class_sizes.min() < _FEWEST_CALIBRATED_PER_CLASS:
        usable[:] = True
    return usable


def _cell_labels(measured: Floats, labels: Ints, prototype_classes: Ints) -> Floats:
    """Give prototypes x classes: the class frequencies in each prototype's cell.

    A cell holds the objects nearest to the prototype, which itself counts once. A cell
    that is no richer in its own class than the data is would tie or reverse mu, so its
    label is crisp.
    """
    identity = np.eye(prototype_classes[-1] + 1)
    crisp = identity[prototype_classes]
    membership = identity[labels]

    # An object that is equally near to several prototypes is divided among them.
    is_nearest = measured == measured.min(axis=1, keepdims=True)
    cell_shares = is_nearest / is_nearest.sum(axis=1, keepdims=True)
    counts = cell_shares.T @ membership + crisp
    frequencies = counts / counts.sum(axis=1, keepdims=True)

    enrichment = frequencies / membership.mean(axis=0)
    in_own_class = (enrichment * crisp).max(axis=1)
    in_other_classes = (enrichment * (1 - crisp)).max(axis=1)
    favours_own_class = in_own_class > _SMALLEST_LEAD * in_other_classes
    return np.where(favours_own_class[:, None], frequencies, crisp)


def _assignment_rules(ranked: Floats, n_prototypes: int) -> list[SoftNearest]:
    """List the rules to calibrate, with widths in proportion to the spread of mu."""
    first, second = ranked[:, :2].T
    mu = (second - first) / np.maximum(first + second, 1e-300)
    spread = float(np.sqrt(np.mean(mu**2)))
    narrowest = _NARROWEST_FOR_TWO_PROTOTYPES if n_prototypes == 2 else _NARROWEST
    widths = {max(narrowest, factor * spread) for factor in _WIDTHS_IN_SPREADS}
    return [SoftNearest(width, relative=True) for width in sorted(widths)]


def _algorithm_and_params(setting: Setting) -> tuple[str, dict[str, Any]]:
    """Give what a model says of how it was trained."""
    if setting.sigma is None:
        return "median-glvq", {"prototypes_per_class": setting.prototypes_per_class}
    return "mroc-lvq", vars(setting).copy()
