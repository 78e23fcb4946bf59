"""From arrays, options and a seed to a frozen model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from protolvq.arrays import Floats, Ints
from protolvq.budget import check_counts, prototype_counts, total_budget
from protolvq.checks import Names, check_training_matrix, check_vectors, name_of
from protolvq.cohort import Cohort, MatrixCohort, VectorCohort
from protolvq.errors import InvalidInputError, listing
from protolvq.fuzzy import likelihood, snpc
from protolvq.median import lvq, soft
from protolvq.model import DEFAULT_UNCLASSIFIED_BELOW
from protolvq.params import (
    SNPC_FAMILY,
    Algorithm,
    BudgetParams,
    FSNPCRParams,
    MedianGLVQParams,
    Params,
    SNPCParams,
    SoftMedianParams,
)
from protolvq.runtime import Runtime
from protolvq.selection import Candidates, Trained, select
from protolvq.space import Metric, check_measurable


@dataclass(frozen=True)
class Recipe:
    """`positive` indexes the classes, and counts only where there are two."""

    algorithm: Algorithm
    params: Params
    positive: int = 1
    calibrate: bool = True
    unclassified_below: float = DEFAULT_UNCLASSIFIED_BELOW


def matrix_cohort(
    matrix: Floats,
    labels: Ints,
    classes: Sequence[str],
    groups: Ints | None = None,
    ids: Names = None,
    runtime: Runtime | None = None,
) -> MatrixCohort:
    largest = check_training_matrix(matrix, ids, runtime)
    return MatrixCohort(matrix, np.arange(len(matrix)), labels, tuple(classes), groups, largest)


def vector_cohort(
    vectors: Floats,
    labels: Ints,
    classes: Sequence[str],
    groups: Ints | None = None,
    ids: Names = None,
    features: Names = None,
    *,
    metric: Metric = "euclidean",
    standardize: bool = False,
    impute: bool = False,
) -> VectorCohort:
    vectors = np.ascontiguousarray(vectors, np.float64)
    check_vectors(vectors, ids, features, allow_missing=impute)
    if (empty := np.isnan(vectors).all(axis=0)).any():
        raise InvalidInputError(
            f"vectors: column {name_of(features, int(empty.argmax()))} has no values to impute from. Leave it out."
        )
    if standardize and metric == "braycurtis":
        raise InvalidInputError("standardize: Bray-Curtis needs values of 0 or more. Set standardize to false.")
    rows = np.arange(len(vectors))
    cohort = VectorCohort(vectors, rows, labels, tuple(classes), groups, metric, standardize, impute)
    check_measurable(cohort.scaled, metric, ids)
    return cohort


def check_recipe(recipe: Recipe, cohort: Cohort) -> None:
    """Refuse what training could not deliver on these objects."""
    if len(cohort.classes) < 2:
        raise InvalidInputError(
            f"labels: there is only one class, {listing(cohort.classes)}. Training needs at least two."
        )
    if recipe.algorithm in SNPC_FAMILY and not isinstance(cohort, VectorCohort):
        raise InvalidInputError(
            f"algorithm: {recipe.algorithm} moves prototypes among features, so it needs vectors. "
            "For a matrix use mroc-lvq, median-glvq, soft-median or auto."
        )
    wanted = getattr(recipe.params, "prototypes_per_class", None)
    counts = None if wanted in (None, "auto") else prototype_counts(wanted, cohort.classes)
    if counts is not None:
        check_counts(counts, cohort.classes, cohort.class_sizes)
    if isinstance(recipe.params, BudgetParams):
        budget = total_budget(recipe.params.max_prototypes, len(cohort.classes))
        if counts is not None and recipe.params.max_prototypes and counts.sum() > budget:
            raise InvalidInputError(
                f"params: prototypes_per_class adds up to {counts.sum()}, above max_prototypes, {budget}."
            )


def _automatic(params: BudgetParams, cohort: Cohort) -> list[Candidates]:
    budget = total_budget(params.max_prototypes, len(cohort.classes))
    families = [soft.candidates(SoftMedianParams(max_prototypes=budget), cohort)]
    if isinstance(cohort, VectorCohort) and cohort.metric in ("euclidean", "sqeuclidean"):
        free = snpc.candidates(FSNPCRParams(epochs=60), cohort, budget // len(cohort.classes))
        families = [likelihood.candidates(), *families, free]
    # With many classes the swap search costs far more than the rest, and the soft vote wins anyway.
    if len(cohort.classes) <= 4:
        sizes = sorted({1, min(3, budget // len(cohort.classes))})
        families.append(Candidates(lvq.fit, [lvq.Setting(size, lvq.SIGMAS[0]) for size in sizes]))
    return families


def _candidates(params: Params, cohort: Cohort) -> list[Candidates]:
    if isinstance(params, MedianGLVQParams):
        return lvq.candidates(params)
    if isinstance(params, SNPCParams):
        return [snpc.candidates(params, cohort)]
    if isinstance(params, SoftMedianParams):
        return [soft.candidates(params, cohort)]
    assert isinstance(params, BudgetParams)
    return _automatic(params, cohort)


def train(cohort: Cohort, recipe: Recipe, runtime: Runtime, *, need_held_out: bool = False) -> Trained:
    """The recipe must have passed `check_recipe` on the whole cohort; `cohort` may be a fold of it."""
    families = _candidates(recipe.params, cohort)
    model, held_out = select(cohort, families, runtime, calibrate=recipe.calibrate, need_held_out=need_held_out)
    positive = recipe.positive if len(cohort.classes) == 2 else None
    return Trained(replace(model, positive=positive, unclassified_below=recipe.unclassified_below), held_out)
