"""Sums up a model's outer folds as the evidence that is stored with it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from protolvq.dataset.arrays import Floats, Ints
from protolvq.evaluation.agreement import FoldModel, stability
from protolvq.evaluation.cross_validation import FoldResult, Study
from protolvq.evaluation.findings import findings
from protolvq.evaluation.measuring import stopping
from protolvq.evaluation.projection import data_map
from protolvq.learn.selection import Trained
from protolvq.measures.cohort import MeasuredCohort
from protolvq.model.evidence.findings import Findings
from protolvq.model.evidence.held_out import DataMap, Evidence, Validation
from protolvq.model.rule import Model


class FinalModel(NamedTuple):
    """The model that is stored, with what its training objects show of it.

    Attributes
    ----------
    held_out : ndarray or None
        Their responsibilities from its inner folds.
    nearest : ndarray
        Each one's nearest prototype.
    candidate_markers : int or None
        How many markers they offered, where they are a table.
    """

    model: Model
    held_out: Floats | None
    nearest: Ints
    data_map: DataMap
    findings: Findings
    candidate_markers: int | None


def described(study: Study, cohort: MeasuredCohort, trained: Trained) -> FinalModel:
    """Describe the final model by the cohort that it was trained on."""
    model = trained.model
    feature_names = study.feature_names
    if not feature_names and cohort.encoding is not None:
        feature_names = cohort.encoding.names
    covariates = study.recipe.covariates_of(cohort)
    return FinalModel(
        model=replace(model, space=cohort.raw_space(model)),
        held_out=trained.held_out,
        nearest=cohort.measure(model).argmin(axis=1),
        data_map=data_map(cohort, model),
        findings=findings(trained, cohort, covariates, feature_names),
        candidate_markers=_count_candidates(study, cohort),
    )


def _count_candidates(study: Study, cohort: MeasuredCohort) -> int | None:
    """Count the markers that a table and its covariates offer."""
    if cohort.encoding is None:
        return None
    columns, _ = cohort.encoding.candidate_markers(cohort.values[cohort.rows])
    covariates = study.recipe.covariates
    if covariates is None:
        return len(columns)
    rows = covariates.values[cohort.rows]
    of_covariates, _ = covariates.schema.candidate_markers(rows)
    return len(columns) + len(of_covariates)


def validate(study: Study, final: FinalModel, folds: Sequence[FoldResult]) -> Evidence:
    """Gather the final model's evidence from the `folds` of all repeats, in order."""
    cohort = study.cohort
    evidence = Evidence(
        labels=cohort.labels,
        groups=cohort.groups,
        scores=_positive_scores(study, final.held_out),
        validation=None,
        data_map=final.data_map,
        masses=None if cohort.masses_of_all is None else cohort.masses,
        follow_up=cohort.follow_up,
        findings=final.findings,
        candidate_markers=final.candidate_markers,
    )
    if not folds:
        return evidence

    starts = range(0, len(folds), study.n_folds)
    first, *further = [_joined(folds[at : at + study.n_folds]) for at in starts]
    fold_models = [_with_final_names(fold.model, final.model) for fold in folds]
    if final.model.picks_markers:
        _note_how_often_chosen(final.findings, fold_models)
    agreement = stability(
        final.model, final.nearest, cohort.rows, fold_models, study.feature_names
    )
    return replace(
        evidence,
        scores=_positive_scores(study, first.responsibilities),
        validation=first,
        repeats=tuple(further),
        stability=agreement,
        stopping=stopping([fold.walks for fold in folds], study.point),
    )


def _positive_scores(study: Study, responsibilities: Floats | None) -> Floats | None:
    if responsibilities is None or not study.is_binary:
        return None
    return responsibilities[:, study.recipe.positive].copy()


def _joined(folds: Sequence[FoldResult]) -> Validation:
    """Put one repeat's folds together, with the objects in the cohort's order."""
    left_out = [fold.model.left_out for fold in folds]
    order = np.argsort(np.concatenate(left_out))

    def in_order(by_fold: Sequence[np.ndarray]) -> np.ndarray:
        return np.concatenate(by_fold)[order]

    numbers = [np.full(len(test), number) for number, test in enumerate(left_out)]
    predictions = [fold.predictions for fold in folds]
    neighbours = [fold.neighbours for fold in folds if fold.neighbours]
    baseline = [answers.responsibilities for answers in neighbours]
    inner_scores = [fold.inner_scores for fold in folds]
    alone = [fold.covariates_alone for fold in folds]
    known_alone = [answers for answers in alone if answers is not None]
    n_twins = sum(answers.has_twin.sum() for answers in neighbours)
    # A comparator that some fold lacks would be judged on other objects than the model.
    comparators = {
        name: in_order([fold.comparators[name] for fold in folds])
        for name in folds[0].comparators
        if all(name in fold.comparators for fold in folds)
    }
    return Validation(
        fold_of=in_order(numbers),
        responsibilities=in_order([part.responsibilities for part in predictions]),
        outlier=in_order([part.outlier for part in predictions]),
        inner_scores=[scores for scores in inner_scores if scores is not None],
        baseline=in_order(baseline) if baseline else None,
        twins=int(n_twins),
        covariates_alone=in_order(known_alone) if known_alone else None,
        comparators=comparators,
    )


def _with_final_names(fold_model: FoldModel, final: Model) -> FoldModel:
    """Call a fold's markers what the final model calls them, such as its peaks."""
    relevances = final.input_space.same_markers(fold_model.relevances)
    return fold_model._replace(relevances=relevances)


def _note_how_often_chosen(found: Findings, fold_models: Sequence[FoldModel]) -> None:
    """Give each chosen marker the share of the folds' models that hold it."""
    for marker in found.markers:
        is_chosen = [model.relevances.get(marker.name, 0) > 0 for model in fold_models]
        marker.chosen = float(np.mean(is_chosen))
