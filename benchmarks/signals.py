"""Series beside MiniRocket, and sequences beside a model on their edit-distance matrix,
with default options.

The series are in the folder `samples/series`, beside the data folder.
"""

import numpy as np
import pandas as pd
from protolvq import AutoLVQ
from protolvq.answering.prediction import predict
from protolvq.answering.query import Query
from protolvq.answering.target import Target
from protolvq.kinds.series.kernels import dtw_distance
from sklearn.metrics import roc_auc_score

from benchmarks.common import table
from benchmarks.tables import job

SEEDS = (2015, 2016)
SEQUENCE_SETS = {
    "promoters": "promoters",
    "chromosomes_4v5": "chromosomes",
    "chromosomes_1100": "chromosomes",
}


def series_job(path, seed):
    classes = np.unique(np.loadtxt(path, usecols=0).astype(int))
    positive = {"positive_class": str(classes[1])} if len(classes) == 2 else {}
    return job({"series": path}, validation={"folds": 0}, seed=seed, **positive)[1:]


def flagged(bundle, series):
    answers = predict(Query(series=series.tolist()), Target(bundle, "model", True))[
        "predictions"
    ]
    return np.mean([answer["reason"] == "outlier" for answer in answers])


def series_set(bench, path):
    other = path.with_name(path.name.replace("_TRAIN", "_TEST"))
    known, new = np.loadtxt(path), np.loadtxt(other)
    accuracy, seconds, distances = bench.peer(
        "aeon_series", recent=True, known=known, new=new
    )
    np.testing.assert_allclose(
        [dtw_distance(known[:1, 1:], row[None, 1:], 0.1) for row in new[:20]], distances
    )
    runs = []
    for bundle, own_seconds in (series_job(path, seed) for seed in SEEDS):
        answers = predict(Query(), Target(bundle, "model", True), {"series": other})[
            "predictions"
        ]
        right = np.mean([int(answer["label"]) for answer in answers] == new[:, 0])
        outliers = np.mean([answer["reason"] == "outlier" for answer in answers])
        mistaken = [flagged(bundle, series) for series in (-new[:, 1:], new[:, :0:-1])]
        runs.append(
            [
                right,
                accuracy,
                own_seconds,
                seconds,
                len(bundle.prototype_ids),
                outliers,
                *mistaken,
            ]
        )
    return np.mean(runs, axis=0)


def figure(truth, probabilities, fold_of):
    """The mean over folds of the AUROC, or of the accuracy where there are more than
    two classes.
    """
    folds = [
        (truth[fold_of == fold], probabilities[fold_of == fold])
        for fold in set(fold_of)
    ]
    return np.mean(
        [
            roc_auc_score(y, p[:, 1])
            if p.shape[1] == 2
            else np.mean(p.argmax(axis=1) == y)
            for y, p in folds
        ]
    )


def sequence_set(bench, name, seed):
    matrix = bench.matrix(f"{name}_edit")[0]
    ids = pd.read_csv(
        next(bench.data.glob(f"{name}_edit.dissimilarity.*")), usecols=[0]
    ).iloc[:, 0]
    rows = pd.read_csv(
        bench.data / f"{SEQUENCE_SETS[name]}.sequences.csv", index_col=0
    ).loc[ids]
    positive = (
        {"positive_class": rows["label"].max()} if rows["label"].nunique() == 2 else {}
    )
    spec, bundle, _ = job(
        {},
        sequences=list(rows["sequence"]),
        labels=list(rows["label"]),
        seed=seed,
        **positive,
    )
    truth, held_out = np.array(spec.labels), bundle.evidence.validation
    by_matrix = np.empty_like(held_out.responsibilities)
    for out in (held_out.fold_of == fold for fold in set(held_out.fold_of)):
        model = AutoLVQ(metric="precomputed", n_jobs=1).fit(
            matrix[np.ix_(~out, ~out)], truth[~out]
        )
        by_matrix[out] = model.predict_proba(matrix[np.ix_(out, ~out)])
    figures = [
        figure(truth, each, held_out.fold_of)
        for each in (held_out.responsibilities, by_matrix)
    ]
    return [*figures, len(bundle.prototype_ids), held_out.outlier.mean()]


def run(bench):
    paths = sorted((bench.data.parent / "samples" / "series").glob("*_TRAIN.tsv*"))
    series_job(paths[0], 0)  # loads the compiled loops
    rows = np.array([series_set(bench, path) for path in paths])
    names = [path.name.partition("_")[0] for path in paths]
    table(
        [
            "Set",
            "Accuracy",
            "MiniRocket",
            "CPU seconds",
            "MiniRocket's",
            "Prototypes",
            "Flagged",
            "Inverted",
            "Reversed",
        ],
        [
            [name, *row]
            for name, row in zip(
                [*names, "mean"], [*rows, rows.mean(axis=0)], strict=True
            )
        ],
    )
    print(
        f"\nTraining takes {rows[:, 2].sum() / rows[:, 3].sum():.1f} times "
        "MiniRocket's time. DTW agrees with aeon's."
    )
    table(
        ["Set", "From sequences", "`auto` on the edit matrix", "Prototypes", "Flagged"],
        (
            [
                name,
                *np.mean([sequence_set(bench, name, seed) for seed in SEEDS], axis=0),
            ]
            for name in SEQUENCE_SETS
        ),
    )
