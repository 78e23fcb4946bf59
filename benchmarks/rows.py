"""Checks of implausible rows, and answers from partial ones, on unseen objects of the
eight sets.
"""

import numpy as np
from protolvq import AutoLVQ, MedianROCLVQ, SoftMedianLVQ
from protolvq.answering.diagnosis import batch_warnings
from protolvq.answering.partial import estimate, first_prototype, measure_in_turn
from protolvq.evaluation.curves import calibration_line
from sklearn.metrics import roc_auc_score

from benchmarks.accuracy import fair_svc
from benchmarks.common import EIGHT, in_parallel, splits, table

REPEATS = 2


def fitted(estimator, matrix, labels, train, test):
    """The model, and the unseen objects' rows."""
    estimator.set_params(metric="precomputed", n_jobs=1).fit(
        matrix[np.ix_(train, train)], labels[train]
    )
    return estimator.model_, matrix[np.ix_(test, train[estimator.prototype_indices_])]


def flagged_shares(estimator, matrix, labels, train, test):
    (model, rows), rng = (
        fitted(estimator, matrix, labels, train, test),
        np.random.default_rng(test[0]),
    )
    # Two columns have only one other order.
    shuffled = rng.permuted(rows, axis=1) if rows.shape[1] > 2 else rows[:, ::-1]
    shares = [
        model.outliers(each).mean()
        for each in (rows, 0 * rows, rows / 2, rows**2, shuffled)
    ]
    return shares + [
        bool(batch_warnings(model, each, {}, measured_here=False))
        for each in (rows, shuffled)
    ]


def plausibility(sets):
    header = [
        "Set",
        "True rows",
        "Zeros",
        "Halved",
        "Squared",
        "Shuffled",
        "True batch",
        "Shuffled batch",
    ]
    for name, estimator in (
        ("soft-median", SoftMedianLVQ()),
        ("two prototypes", MedianROCLVQ(sigma=0.1)),
    ):
        shares = [
            np.mean(
                in_parallel(
                    flagged_shares,
                    [(estimator, *data, *split) for split in splits(data[1], REPEATS)],
                ),
                0,
            )
            for data in sets.values()
        ]
        by_objects = np.average(
            shares, axis=0, weights=[len(labels) for _, labels in sets.values()]
        )
        print(f"\nShare flagged, or of batches warned of: {name}")
        table(
            header,
            [
                *([each, *row] for each, row in zip(sets, shares, strict=True)),
                ["mean of sets", *np.mean(shares, axis=0)],
                ["all objects", *by_objects],
            ],
        )


def stopping_fold(matrix, labels, train, test):
    (model, rows), rng = (
        fitted(AutoLVQ(64), matrix, labels, train, test),
        np.random.default_rng(test[0]),
    )
    runs = [list(measure_in_turn(model, row, first_prototype(model))) for row in rows]
    holed = [
        estimate(model, np.where(rng.random(len(row)) < 0.25, np.nan, row))
        for row in rows
    ]
    scores, needed = fair_svc(
        matrix[np.ix_(train, train)], labels[train], matrix[np.ix_(test, train)]
    )
    return {
        "truth": labels[test],
        "whole": model.responsibilities(rows)[:, 1],
        "early": np.array([run[-1].responsibilities[1] for run in runs]),
        "holed": np.array([each.responsibilities[1] for each in holed]),
        "measured": np.array([len(run) for run in runs]),
        "svc": scores,
        "needed": np.full(len(test), needed),
    }


def stopping(sets):
    rows, everything = [], []
    for name, (matrix, labels) in sets.items():
        folds = in_parallel(
            stopping_fold,
            [(matrix, labels, *split) for split in splits(labels, REPEATS)],
        )
        everything += folds
        found = {key: np.concatenate([fold[key] for fold in folds]) for key in folds[0]}
        truth, early, whole = (
            found["truth"],
            found["early"] >= 0.5,
            found["whole"] >= 0.5,
        )
        cost = np.mean(
            [
                roc_auc_score(f["truth"], f["whole"])
                - roc_auc_score(f["truth"], f["holed"])
                for f in folds
            ]
        )
        accuracies = [
            np.mean(calls == truth) for calls in (early, whole, found["svc"] > 0)
        ]
        rows.append(
            [
                name,
                found["measured"].mean(),
                found["needed"].mean(),
                *accuracies,
                np.mean(early == whole),
                cost,
            ]
        )
    header = [
        "Set",
        "Measured",
        "SVC needs",
        "Accuracy",
        "With all 64",
        "SVC",
        "Same label",
        "AUROC lost to a quarter",
    ]
    table(header, [*rows, ["mean", *np.mean([row[1:] for row in rows], axis=0)]])
    pooled = {
        key: np.concatenate([fold[key] for fold in everything]) for key in everything[0]
    }
    slopes = [
        calibration_line(pooled[key], pooled["truth"] == 1)[0]
        for key in ("whole", "holed", "early")
    ]
    table(
        ["Calibration slope", "Whole rows", "A quarter missing", "Stopped early"],
        [["all objects", *slopes]],
    )


def run(bench):
    sets = {name: bench.matrix(name) for name in EIGHT}
    plausibility(sets)
    stopping(sets)
