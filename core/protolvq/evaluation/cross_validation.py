"""The outer folds: each trains a model of its own, and answers the objects left out.

Everything that is learned from data is learned again inside each fold: the measure,
the choice among candidates, the calibration, the checks and the threshold.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, sample
from protolvq.dataset.folds import Split
from protolvq.dataset.follow_up import weights_of
from protolvq.evaluation import regression
from protolvq.evaluation.agreement import FoldModel, mean_relevances
from protolvq.evaluation.baseline import Neighbours, nearest_neighbours
from protolvq.evaluation.measuring import Walk, walks
from protolvq.learn.nested import NestedFolds
from protolvq.learn.recipe import Recipe, train
from protolvq.learn.selection import Trained
from protolvq.measures.cohort import Cohort, MeasuredCohort
from protolvq.model.evidence.operating_point import OperatingPoint, choose_threshold
from protolvq.model.rule import Model, PredictionArrays
from protolvq.runtime.context import Runtime

# So many held-out objects are also measured one prototype at a time, which is slow.
_MOST_WALKS = 100
# The share of a fit's progress that learning the measure takes.
_MEASURING = 0.3


class Study:
    """A cohort, the recipe for its model, and the folds that validate that model.

    Parameters
    ----------
    cohort : Cohort
        All training objects.
    recipe : Recipe
        How the final model and each fold's are trained.
    repeats : sequence of list of Split
        The outer folds of each repeat. Without validation it holds one empty list.
        Repeats after the first add evidence, and change nothing else.
    seed : int
        Draws the objects that are measured one prototype at a time.
    feature_names : list of str, optional
        The names under which relevances are reported.
    point : OperatingPoint, optional
        What each fold chooses its threshold for.
    """

    def __init__(
        self,
        cohort: Cohort,
        recipe: Recipe,
        repeats: Sequence[list[Split]],
        *,
        seed: int = 0,
        feature_names: list[str] | None = None,
        point: OperatingPoint | None = None,
    ) -> None:
        self.cohort = cohort
        self.recipe = recipe
        self.repeats = repeats
        self.feature_names = feature_names
        self.point = point
        self.is_binary = len(cohort.classes) == 2
        self.n_folds = len(repeats[0])
        self.nested = [NestedFolds(cohort, splits) for splits in repeats]
        # Their figures are plain shares, which censoring would bias.
        n_walks = min(_MOST_WALKS, len(cohort) // 2) if cohort.is_known.all() else 0
        self.walked = sample(len(cohort), n_walks, np.random.default_rng(seed))

    def train_on(
        self, cohort: Cohort, repeat: int, runtime: Runtime, *, need_held_out: bool
    ) -> tuple[MeasuredCohort, Trained]:
        """Learn the measure and then the model, on all objects or on one fold's."""
        measured = cohort.prepared(runtime.part(0, _MEASURING))
        trained = train(
            measured,
            self.recipe,
            runtime.part(_MEASURING, 1),
            need_held_out=need_held_out,
            nested=self.nested[repeat],
        )
        return measured, trained


class FoldResult(NamedTuple):
    """What is kept of one outer fold.

    Attributes
    ----------
    model : FoldModel
        What the report on stability needs of the fold's model.
    predictions : PredictionArrays
        For the objects that the fold left out.
    inner_scores : ndarray or None
        With two classes, the scores that the fold chose its threshold from.
    covariates_alone : ndarray or None
        The responsibilities of a model without the samples.
    neighbours : Neighbours or None
        The answers of k nearest neighbours, as a yardstick. In the first repeat only.
    comparators : dict
        By name, the responsibilities of other models that were fitted to the same
        objects. In the first repeat only.
    walks : list of Walk
        Some objects, measured one prototype at a time. In the first repeat only.
    """

    model: FoldModel
    predictions: PredictionArrays
    inner_scores: Floats | None
    covariates_alone: Floats | None
    neighbours: Neighbours | None
    comparators: dict[str, Floats]
    walks: list[Walk]


def run_fold(study: Study, repeat: int, fold: int, runtime: Runtime) -> FoldResult:
    """Train one outer fold's model, and answer the objects that it left out."""
    training, trained = study.train_on(
        study.nested[repeat].training(fold),
        repeat,
        runtime,
        need_held_out=study.is_binary,
    )
    model, inner_scores = _with_threshold(study, training, trained)
    model = replace(model, space=training.raw_space(model))

    _, left_out = study.repeats[repeat][fold]
    test = study.cohort.subset(left_out)
    measured = test.measure(model)
    covariates = study.recipe.covariates_of(test)
    values = None if model.space is None else test.values[test.rows]
    predictions = model.answer(
        measured, values, covariates, features=study.feature_names
    )

    covariates_alone = None
    if model.covariates is not None and covariates is not None:
        covariates_alone = model.covariates.alone(covariates)

    neighbours = None
    comparators: dict[str, Floats] = {}
    fold_walks = []
    if repeat == 0:
        neighbours = nearest_neighbours(training, test)
        if training.encoding is not None:
            comparators[regression.NAME] = regression.logistic_regression(
                training, test, study.recipe.covariates, runtime.seed
            )
        if trained.yardstick is not None:
            comparators["card"] = _answers_of_card(trained.yardstick, training, test)
        walked = np.isin(left_out, study.walked)
        theirs = None if covariates is None else covariates[walked]
        fold_walks = walks(model, measured[walked], test.labels[walked], theirs)

    summary = FoldModel(
        left_out=left_out,
        nearest=predictions.nearest,
        n_prototypes=len(model.prototype_classes),
        prototype_indices=model.prototype_indices,
        relevances=mean_relevances(model, study.feature_names),
    )
    return FoldResult(
        model=summary,
        predictions=predictions,
        inner_scores=inner_scores,
        covariates_alone=covariates_alone,
        neighbours=neighbours,
        comparators=comparators,
        walks=fold_walks,
    )


def _answers_of_card(card: Model, training: MeasuredCohort, test: Cohort) -> Floats:
    """Give the responsibilities of the card that a fold tried beside its model."""
    card = replace(card, space=training.raw_space(card))
    return card.responsibilities(test.measure(card))


def _with_threshold(
    study: Study, training: MeasuredCohort, trained: Trained
) -> tuple[Model, Floats | None]:
    """Give a fold's model at its own threshold, and the scores that chose it."""
    model = trained.model
    if model.positive is None:
        return model, None
    responsibilities = trained.held_out
    if responsibilities is None:
        # A fold too small for inner folds has only its training scores to choose from.
        covariates = study.recipe.covariates_of(training)
        responsibilities = model.responsibilities(training.measure(model), covariates)
    scores = responsibilities[:, model.positive].copy()
    is_case = training.labels == model.positive
    weights = weights_of(training.follow_up)
    threshold = choose_threshold(
        study.point, scores, is_case, training.groups, weights=weights
    )
    return replace(model, threshold=threshold), scores
