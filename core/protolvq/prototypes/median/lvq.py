"""Median ROC-LVQ and median GLVQ: the swap search, then fuzzy labels and a width for the prototypes found."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.measures.cohort import MeasuredCohort
from protolvq.model.assignment import SoftNearest
from protolvq.prototypes.assembly import assemble, best_assignment
from protolvq.prototypes.budget import PerClass, prototype_counts
from protolvq.prototypes.candidates import Candidates, FittedModel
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
_WIDTHS_IN_SPREADS = (0.5, 1.0, 2.0, 8.0)
# Narrower, u would round to 0 or 1 and tie objects that mu tells apart.
_NARROWEST_FOR_TWO_PROTOTYPES = 1 / 12


@dataclass(frozen=True)
class Setting:
    """Median GLVQ has no sigma."""

    prototypes_per_class: PerClass
    sigma: float | None = None
    solver: str = "swap"

    def objective(self, class_sizes: Ints) -> Objective:
        if self.sigma is None:
            return GLVQObjective(class_sizes)
        return (GEMObjective if self.solver == "gem" else ROCObjective)(
            class_sizes, self.sigma
        )


def candidates(params: MedianGLVQParams, cohort: MeasuredCohort) -> list[Candidates]:
    """Sigmas share no work, so each is a family of its own."""
    if not isinstance(params, MedianROCParams):
        return [Candidates(fit, [Setting(params.prototypes_per_class)])]
    sigmas = SIGMAS if params.sigma == "auto" else (params.sigma,)
    return [
        Candidates(fit, [Setting(params.prototypes_per_class, sigma, params.solver)])
        for sigma in sigmas
    ]


def fit(
    cohort: MeasuredCohort, settings: Sequence[Setting], runtime: Runtime
) -> list[FittedModel]:
    return [_fit_one(cohort, setting, runtime) for setting in settings]


def _cell_labels(measured: Floats, labels: Ints, prototype_classes: Ints) -> Floats:
    """Class frequencies among the objects nearest to each prototype, which itself counts once.

    A cell that is no richer in its own class than the data is would tie or reverse mu, so it is crisp.
    """
    identity = np.eye(prototype_classes[-1] + 1)
    nearest = measured == measured.min(axis=1, keepdims=True)
    crisp, membership = identity[prototype_classes], identity[labels]
    counts = (nearest / nearest.sum(axis=1, keepdims=True)).T @ membership + crisp
    frequencies = counts / counts.sum(axis=1, keepdims=True)
    enrichment = frequencies / membership.mean(axis=0)
    faithful = (enrichment * crisp).max(axis=1) > 1.001 * (
        enrichment * (1 - crisp)
    ).max(axis=1)
    return np.where(faithful[:, None], frequencies, crisp)


def _fit_one(cohort: MeasuredCohort, setting: Setting, runtime: Runtime) -> FittedModel:
    # A fold can hold fewer objects of a class than were asked for as prototypes.
    available = [len(members) for members in cohort.eligible_members]
    counts = np.minimum(
        prototype_counts(setting.prototypes_per_class, cohort.classes), available
    )
    search = SwapSearch(cohort, counts, setting.objective(cohort.class_sizes), runtime)
    prototypes = search.run()

    # A prototype's own patient flatters the calibration, so those rows go if every class can spare them.
    usable = np.asarray(~cohort.related(search.order, prototypes).any(axis=1))
    if np.bincount(search.labels[usable], minlength=len(counts)).min() < 2:
        usable[:] = True
    labels = search.labels[usable]
    masses = np.eye(len(counts))[labels]
    measured = np.asfortranarray(search.columns.T[usable], np.float64)
    ranked = np.asfortranarray(np.sort(search.by_class.T[usable], axis=1), np.float64)
    fuzzy_labels = _cell_labels(measured, labels, search.slot_classes)

    first, second = ranked[:, :2].T
    spread = float(
        np.sqrt(np.mean(((second - first) / np.maximum(first + second, 1e-300)) ** 2))
    )
    narrowest = _NARROWEST_FOR_TWO_PROTOTYPES if len(prototypes) == 2 else 1e-6
    widths = sorted({max(narrowest, factor * spread) for factor in _WIDTHS_IN_SPREADS})
    rules = [SoftNearest(width, relative=True) for width in widths]
    evidence, parts = best_assignment(
        rules, measured, ranked, fuzzy_labels, masses, runtime
    )
    algorithm, used = (
        "median-glvq",
        {"prototypes_per_class": setting.prototypes_per_class},
    )
    if setting.sigma is not None:
        algorithm, used = "mroc-lvq", vars(setting).copy()
    return assemble(
        cohort,
        prototypes,
        evidence,
        masses,
        measured * cohort.unit,
        algorithm=algorithm,
        params=used,
        **parts,
    )
