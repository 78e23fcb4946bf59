"""Trains a model together with the evidence for it. Everything learned is learned again inside each fold."""

import numpy as np

from protolvq.data.arrays import Floats
from protolvq.data.folds import Split, exact_folds, folds_up_to, units_per_class
from protolvq.data.runtime import Runtime
from protolvq.errors import InvalidInputError, quoted
from protolvq.evaluation.baseline import nearest_neighbours
from protolvq.evaluation.projection import data_map
from protolvq.model.evidence import Evidence, Validation
from protolvq.model.rule import Model
from protolvq.spaces.cohort import Cohort
from protolvq.training.recipe import Recipe, train

DEFAULT_FOLDS = 5


def plan_folds(cohort: Cohort, wanted: int | None, seed: int) -> tuple[list[Split], list[str]]:
    """The folds, and a warning if the default had to give way. An explicit count is met or refused."""
    if wanted == 0:
        return [], []
    units = units_per_class(cohort.labels, cohort.groups, len(cohort.classes))
    noun = "objects" if cohort.groups is None else "groups"
    reason = f"class {quoted(cohort.classes[units.argmin()])} has only {units.min()} {noun}"
    if units.min() >= (wanted or DEFAULT_FOLDS):
        reason = "the groups cannot be spread so that every fold holds every class"
    if wanted is not None:
        if splits := exact_folds(cohort.labels, cohort.groups, wanted, seed):
            return splits, []
        raise InvalidInputError(
            f"validation.folds: {wanted} folds cannot be formed, since {reason}. "
            "Ask for fewer folds, or for 0 to skip validation."
        )
    splits = folds_up_to(cohort.labels, cohort.groups, DEFAULT_FOLDS, seed)
    if len(splits) == DEFAULT_FOLDS:
        return splits, []
    outcome = f"Validation used {len(splits)} folds, not {DEFAULT_FOLDS}" if splits else "Validation was skipped"
    return splits, [f"{outcome}, since {reason}."]


def _validate(cohort: Cohort, recipe: Recipe, splits: list[Split], runtime: Runtime) -> Validation:
    shape, binary = (len(cohort), len(cohort.classes)), len(cohort.classes) == 2
    fold_of, outlier = np.empty(len(cohort), np.int64), np.empty(len(cohort), bool)
    responsibilities, baseline = np.empty(shape), np.empty(shape)
    inner_scores: list[Floats] = []
    twins = 0
    for fold, (kept, left_out) in enumerate(splits):
        part = runtime.part(
            fold / len(splits), (fold + 1) / len(splits), f"validating fold {fold + 1} of {len(splits)}"
        )
        training, test = cohort.subset(kept).prepared(part.part(0, 0.3)), cohort.subset(left_out)
        model, held_out = train(training, recipe, part.part(0.3, 1), need_held_out=binary)
        predictions = model.predict(test.measure(model))
        neighbours = nearest_neighbours(training, test)
        fold_of[left_out], outlier[left_out] = fold, predictions.outlier
        responsibilities[left_out], baseline[left_out] = (
            predictions.responsibilities,
            neighbours.responsibilities,
        )
        twins += int(neighbours.has_twin.sum())
        if binary:
            # A fold too small for inner folds has only its training scores to choose from.
            scores = model.predict(training.measure(model)).responsibilities if held_out is None else held_out
            inner_scores.append(scores[:, recipe.positive].copy())
    return Validation(fold_of, responsibilities, outlier, inner_scores, baseline, twins)


def train_with_evidence(
    cohort: Cohort, recipe: Recipe, splits: list[Split], runtime: Runtime
) -> tuple[Model, Evidence]:
    share, binary = 1 / (len(splits) + 1), len(cohort.classes) == 2
    prepared = cohort.prepared(runtime.part(0, 0.3 * share))
    model, held_out = train(prepared, recipe, runtime.part(0.3 * share, share), need_held_out=binary and not splits)
    validation = _validate(cohort, recipe, splits, runtime.part(share, 1)) if splits else None
    held_out = validation.responsibilities if validation else held_out
    scores = held_out[:, recipe.positive].copy() if binary and held_out is not None else None
    return model, Evidence(cohort.labels, cohort.groups, scores, validation, data_map(prepared, model))
