"""Whether thresholds, probabilities and flags hold on unseen objects."""

import numpy as np
from protolvq.evaluation.curves import calibration_line
from protolvq.evaluation.plan import plan_folds
from protolvq.kinds.matrix.space import matrix_cohort
from protolvq.learn.recipe import Recipe
from protolvq.model.evidence.operating_point import OperatingPoint, choose_threshold
from protolvq.prototypes.table import MedianROCParams
from protolvq.runtime.context import Runtime

from benchmarks.common import EIGHT, in_parallel, splits, table
from tests.support.models import fit_and_validate


def one_fold(matrix, labels, train, test, per_class):
    """As a job would: the threshold comes from the training part's own validation."""
    cohort = matrix_cohort(matrix, labels, "ab")
    known, recipe = (
        cohort.subset(train),
        Recipe("mroc-lvq", MedianROCParams(prototypes_per_class=per_class)),
    )
    model, evidence = fit_and_validate(
        known, recipe, plan_folds(known, None, 0)[0], Runtime()
    )
    threshold = choose_threshold(
        OperatingPoint(min_sensitivity=0.9), evidence.scores, known.labels == 1
    )
    found = model.answer(cohort.subset(test).measure(model))
    risks = found.responsibilities[:, 1]
    return (
        risks,
        labels[test] == 1,
        risks >= threshold,
        found.labels != labels[test],
        found.ambiguous,
        found.outlier,
    )


def figures(matrix, labels, per_class):
    folds = in_parallel(
        one_fold, [(matrix, labels, *split, per_class) for split in splits(labels, 1)]
    )
    risks, is_case, called, wrong, ambiguous, outlier = map(
        np.concatenate, zip(*folds, strict=True)
    )
    shares = [
        each.mean()
        for each in (outlier, ambiguous, wrong & ambiguous, wrong & ~ambiguous)
    ]
    return called[is_case].mean(), calibration_line(risks, is_case)[0], *shares


def run(bench):
    rows = []
    for per_class in (1, 4):
        by_set = [figures(*bench.matrix(name), per_class) for name in EIGHT]
        sensitivity, slope, outlier, ambiguous, wrong_ambiguous, wrong_rest = np.mean(
            by_set, axis=0
        )
        rows.append(
            [
                per_class,
                sensitivity,
                slope,
                ambiguous,
                wrong_ambiguous / ambiguous,
                wrong_rest / (1 - ambiguous),
                outlier,
            ]
        )
    header = [
        "Prototypes per class",
        "Sensitivity, asking 0.90",
        "Calibration slope",
        "Ambiguous",
        "Their error",
        "Others' error",
        "Outliers",
    ]
    table(header, rows)
