"""Trains a model together with the evidence for it. Everything learned is learned again inside each fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints, sample
from protolvq.dataset.folds import Split
from protolvq.evaluation.agreement import FoldModel, mean_relevances, stability
from protolvq.evaluation.baseline import Neighbours, nearest_neighbours
from protolvq.evaluation.findings import findings
from protolvq.evaluation.measuring import Walk, stopping, walks
from protolvq.evaluation.projection import data_map
from protolvq.learn.nested import NestedFolds
from protolvq.learn.recipe import Recipe, train
from protolvq.measures.cohort import Cohort, MeasuredCohort
from protolvq.model.evidence.findings import Findings
from protolvq.model.evidence.held_out import DataMap, Evidence, Validation
from protolvq.model.evidence.operating_point import OperatingPoint, choose_threshold
from protolvq.model.rule import Model, Predictions
from protolvq.runtime.context import Runtime

_MOST_WALKS = 100


class _Final(NamedTuple):
    model: Model
    held_out: Floats | None
    data_map: DataMap
    nearest: Ints
    findings: Findings


class _Fold(NamedTuple):
    """`neighbours` and `walks` are filled in the first repeat only."""

    model: FoldModel
    predictions: Predictions
    inner_scores: Floats | None
    covariates_alone: Floats | None
    neighbours: Neighbours | None
    walks: list[Walk]


@dataclass(frozen=True)
class _Study:
    cohort: Cohort
    recipe: Recipe
    repeats: list[list[Split]]
    nested: list[NestedFolds]
    feature_names: list[str] | None
    point: OperatingPoint | None
    walked: Ints

    @property
    def is_binary(self) -> bool:
        return len(self.cohort.classes) == 2

    def final(self, runtime: Runtime) -> _Final:
        prepared, need_held_out = (
            self.cohort.prepared(runtime.part(0, 0.3)),
            self.is_binary and not self.repeats[0],
        )
        trained = train(
            prepared,
            self.recipe,
            runtime.part(0.3, 1),
            need_held_out=need_held_out,
            nested=self.nested[0],
        )
        model = trained.model
        found = findings(
            trained,
            prepared,
            self.recipe.covariates_of(prepared),
            self.feature_names
            or (prepared.encoding.names if prepared.encoding else None),
        )
        return _Final(
            replace(model, space=prepared.raw_space(model)),
            trained.held_out,
            data_map(prepared, model),
            prepared.measure(model).argmin(axis=1),
            found,
        )

    def _train(
        self, training: MeasuredCohort, nested: NestedFolds, runtime: Runtime
    ) -> tuple[Model, Floats | None]:
        """A fold's model at its own threshold, and the scores that this was chosen from."""
        model, held_out, _ = train(
            training, self.recipe, runtime, need_held_out=self.is_binary, nested=nested
        )
        if model.positive is None:
            return model, None
        if held_out is None:
            # A fold too small for inner folds has only its training scores to choose from.
            held_out = model.responsibilities(
                training.measure(model), self.recipe.covariates_of(training)
            )
        scores = held_out[:, model.positive].copy()
        threshold = choose_threshold(
            self.point, scores, training.labels == model.positive, training.groups
        )
        return replace(model, threshold=threshold), scores

    def fold(self, repeat: int, fold: int, runtime: Runtime) -> _Fold:
        nested, left_out = self.nested[repeat], self.repeats[repeat][fold][1]
        training, test = (
            nested.training(fold).prepared(runtime.part(0, 0.3)),
            self.cohort.subset(left_out),
        )
        model, inner_scores = self._train(training, nested, runtime.part(0.3, 1))
        model = replace(model, space=training.raw_space(model))
        measured, covariates = test.measure(model), self.recipe.covariates_of(test)
        values = None if model.space is None else test.values[test.rows]
        predictions = model.answer(
            measured, values, covariates, features=self.feature_names
        )
        relevances = mean_relevances(model, self.feature_names)
        walked = np.isin(left_out, self.walked) & (repeat == 0)
        return _Fold(
            FoldModel(
                left_out,
                predictions.nearest,
                len(model.prototype_classes),
                model.prototype_indices,
                relevances,
            ),
            predictions,
            inner_scores,
            None
            if model.covariates is None or covariates is None
            else model.covariates.alone(covariates),
            None if repeat else nearest_neighbours(training, test),
            walks(
                model,
                measured[walked],
                test.labels[walked],
                None if covariates is None else covariates[walked],
            ),
        )


def _joined(folds: Sequence[_Fold]) -> Validation:
    back = np.argsort(np.concatenate([fold.model.left_out for fold in folds]))
    neighbours = [fold.neighbours for fold in folds if fold.neighbours]
    alone = [
        fold.covariates_alone for fold in folds if fold.covariates_alone is not None
    ]
    return Validation(
        fold_of=np.repeat(
            np.arange(len(folds)), [len(fold.model.left_out) for fold in folds]
        )[back],
        responsibilities=np.concatenate(
            [fold.predictions.responsibilities for fold in folds]
        )[back],
        outlier=np.concatenate([fold.predictions.outlier for fold in folds])[back],
        inner_scores=[
            fold.inner_scores for fold in folds if fold.inner_scores is not None
        ],
        baseline=np.concatenate([each.responsibilities for each in neighbours])[back]
        if neighbours
        else None,
        twins=sum(int(each.has_twin.sum()) for each in neighbours),
        covariates_alone=np.concatenate(alone)[back] if alone else None,
    )


def _run(study: _Study, runtime: Runtime) -> tuple[_Final, list[_Fold]]:
    places = [
        (repeat, fold)
        for repeat, splits in enumerate(study.repeats)
        for fold in range(len(splits))
    ]
    stages = [
        f"validating fold {number + 1} of {len(places)}"
        for number in range(len(places))
    ]

    def work(place: tuple[int, int] | None, part: Runtime) -> _Final | _Fold:
        return study.final(part) if place is None else study.fold(*place, part)

    final, *folds = runtime.map_parts(work, [None, *places], ["", *stages])
    assert isinstance(final, _Final)
    return final, [fold for fold in folds if isinstance(fold, _Fold)]


def train_with_evidence(
    cohort: Cohort,
    recipe: Recipe,
    splits: list[Split],
    runtime: Runtime,
    *,
    repeats: Sequence[list[Split]] = (),
    feature_names: list[str] | None = None,
    point: OperatingPoint | None = None,
) -> tuple[Model, Evidence]:
    """Train on the whole cohort, and validate on `splits`.

    Further `repeats` add evidence and change nothing else. Early stopping is tried at the operating point `point`.
    """
    every, walked = (
        [splits, *repeats],
        sample(len(cohort), min(_MOST_WALKS, len(cohort) // 2), runtime.rng()),
    )
    study = _Study(
        cohort,
        recipe,
        every,
        [NestedFolds(cohort, each) for each in every],
        feature_names,
        point,
        walked,
    )
    (model, held_out, plane, nearest, found), folds = _run(study, runtime)
    runs = [
        _joined(folds[start : start + len(splits)])
        for start in range(0, len(folds), len(splits) or 1)
    ]
    held_out = runs[0].responsibilities if runs else held_out
    scores = (
        held_out[:, recipe.positive].copy()
        if study.is_binary and held_out is not None
        else None
    )
    masses = None if cohort.masses_of_all is None else cohort.masses
    evidence = Evidence(
        cohort.labels, cohort.groups, scores, None, plane, masses=masses, findings=found
    )
    if not runs:
        return model, evidence
    models = [
        fold.model._replace(
            relevances=model.input_space.same_markers(fold.model.relevances)
        )
        for fold in folds
    ]
    for marker in found.markers if model.algorithm == "panel" else ():
        marker.chosen = float(
            np.mean([each.relevances.get(marker.name, 0) > 0 for each in models])
        )
    return model, replace(
        evidence,
        validation=runs[0],
        repeats=tuple(runs[1:]),
        stability=stability(model, nearest, cohort.rows, models, feature_names),
        stopping=stopping([fold.walks for fold in folds], point),
    )
