"""Accuracy on feature vectors, beside tuned classifiers and sklvq on the same folds."""

import numpy as np
from protolvq import FSNPC, AutoLVQ
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.common import in_parallel, splits, table

SETS = ("prostate_evms_patients", "arcene", "wdbc", "pima", "heart_cleveland")
# With fewer, chance alone moves the gap between two models by 0.01.
REPEATS = 5
NAMES = (
    "`fsnpc`",
    "`fsnpc-r`",
    "`auto`",
    "SVC",
    "Random forest",
    "Logistic",
    "sklvq GLVQ",
)


def one_fold(bench, vectors, labels, train, test):
    prepare = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit(
        vectors[train]
    )
    known, new = prepare.transform(vectors[train]), prepare.transform(vectors[test])
    models = (
        FSNPC(n_jobs=1),
        FSNPC(relevance="local", n_jobs=1),
        AutoLVQ(n_jobs=1),
        GridSearchCV(
            SVC(),
            {"C": [0.3, 3, 30], "gamma": np.array([0.1, 1]) / known.shape[1]},
            cv=3,
        ),
        GridSearchCV(
            RandomForestClassifier(random_state=0), {"min_samples_leaf": [1, 5]}, cv=3
        ),
        GridSearchCV(
            LogisticRegression(max_iter=1000), {"C": [0.01, 0.1, 1, 10]}, cv=3
        ),
    )
    scores = [
        model.fit(known, labels[train]).score(new, labels[test]) for model in models
    ]
    return [
        *scores,
        bench.peer(
            "sklvq_accuracy",
            known=known,
            labels=labels[train],
            new=new,
            truth=labels[test],
        ),
    ]


def run(bench):
    rows = []
    for name in SETS:
        vectors, labels = bench.vectors(name)
        rows.append(
            np.mean(
                in_parallel(
                    one_fold,
                    [
                        (bench, vectors, labels, *split)
                        for split in splits(labels, REPEATS)
                    ],
                ),
                axis=0,
            )
        )
    table(
        ["Set", *NAMES],
        [
            *([name, *row] for name, row in zip(SETS, rows, strict=True)),
            ["mean", *np.mean(rows, axis=0)],
        ],
    )
    print(
        "\nThe best peer of each set averages "
        f"{np.array(rows)[:, 3:6].max(axis=1).mean():.3f}."
    )
