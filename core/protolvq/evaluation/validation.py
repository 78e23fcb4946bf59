"""Trains a model together with the evidence for it. Everything learned is learned again inside each fold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from protolvq.data.arrays import Floats
from protolvq.data.folds import Split
from protolvq.data.runtime import Runtime
from protolvq.evaluation.agreement import FoldModel, mean_relevances, stability
from protolvq.evaluation.baseline import Neighbours, nearest_neighbours
from protolvq.evaluation.plan import DEFAULT_FOLDS, plan_folds
from protolvq.evaluation.projection import data_map
from protolvq.model.evidence import Evidence, Validation
from protolvq.model.rule import Model, Predictions
from protolvq.spaces.cohort import Cohort
from protolvq.training.recipe import Recipe, train

__all__ = ["DEFAULT_FOLDS", "plan_folds", "train_with_evidence"]


class _Fold(NamedTuple):
    model: FoldModel
    predictions: Predictions
    neighbours: Neighbours | None
    inner_scores: Floats | None


def _run_fold(
    cohort: Cohort, recipe: Recipe, split: Split, runtime: Runtime, names: Sequence[str] | None, *, baseline: bool
) -> _Fold:
    binary = len(cohort.classes) == 2
    training, test = cohort.subset(split[0]).prepared(runtime.part(0, 0.3)), cohort.subset(split[1])
    model, held_out = train(training, recipe, runtime.part(0.3, 1), need_held_out=binary)
    predictions = model.predict(test.measure(model))
    if binary and held_out is None:
        # A fold too small for inner folds has only its training scores to choose from.
        held_out = model.predict(training.measure(model)).responsibilities
    kept = FoldModel(
        split[1],
        predictions.nearest,
        len(model.prototype_classes),
        model.prototype_indices,
        mean_relevances(model, names),
    )
    inner_scores = held_out[:, recipe.positive].copy() if binary and held_out is not None else None
    return _Fold(kept, predictions, nearest_neighbours(training, test) if baseline else None, inner_scores)


def _joined(folds: Sequence[_Fold]) -> Validation:
    back = np.argsort(np.concatenate([fold.model.left_out for fold in folds]))
    neighbours = [fold.neighbours for fold in folds if fold.neighbours]
    return Validation(
        fold_of=np.repeat(np.arange(len(folds)), [len(fold.model.left_out) for fold in folds])[back],
        responsibilities=np.concatenate([fold.predictions.responsibilities for fold in folds])[back],
        outlier=np.concatenate([fold.predictions.outlier for fold in folds])[back],
        inner_scores=[fold.inner_scores for fold in folds if fold.inner_scores is not None],
        baseline=np.concatenate([each.responsibilities for each in neighbours])[back] if neighbours else None,
        twins=sum(int(each.has_twin.sum()) for each in neighbours),
    )


def _validate(
    cohort: Cohort, recipe: Recipe, repeats: Sequence[list[Split]], runtime: Runtime, names: Sequence[str] | None
) -> list[list[_Fold]]:
    count = len(repeats[0])
    total = count * len(repeats)

    def run(number: int) -> _Fold:
        part = runtime.part(number / total, (number + 1) / total, f"validating fold {number + 1} of {total}")
        return _run_fold(cohort, recipe, repeats[number // count][number % count], part, names, baseline=number < count)

    return [[run(start + fold) for fold in range(count)] for start in range(0, total, count)]


def train_with_evidence(
    cohort: Cohort,
    recipe: Recipe,
    splits: list[Split],
    runtime: Runtime,
    *,
    repeats: Sequence[list[Split]] = (),
    feature_names: Sequence[str] | None = None,
) -> tuple[Model, Evidence]:
    """Train on the whole cohort, and validate on `splits`. Further `repeats` add evidence and change nothing else."""
    share, binary = 1 / (len(splits) * (1 + len(repeats)) + 1), len(cohort.classes) == 2
    prepared = cohort.prepared(runtime.part(0, 0.3 * share))
    model, held_out = train(prepared, recipe, runtime.part(0.3 * share, share), need_held_out=binary and not splits)
    plane = data_map(prepared, model)
    if not splits:
        scores = held_out[:, recipe.positive].copy() if binary and held_out is not None else None
        return model, Evidence(cohort.labels, cohort.groups, scores, None, plane)
    runs = _validate(cohort, recipe, [splits, *repeats], runtime.part(share, 1), feature_names)
    first, *further = map(_joined, runs)
    fold_models = [fold.model for folds in runs for fold in folds]
    return model, Evidence(
        cohort.labels,
        cohort.groups,
        first.responsibilities[:, recipe.positive].copy() if binary else None,
        first,
        plane,
        repeats=tuple(further),
        stability=stability(model, prepared.measure(model).argmin(axis=1), cohort.rows, fold_models, feature_names),
    )
