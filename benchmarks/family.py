"""SNG, GLVQ, GMLVQ and relational GLVQ beside sklvq and proto-dist-ml, and the fuzzy
paper's Table 1.
"""

from functools import partial

import numpy as np
import pandas as pd
from protolvq import FSNPC, GLVQ, GMLVQ, SNG, RelationalGLVQ
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.impute import SimpleImputer
from sklearn.metrics import recall_score
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import EIGHT, splits, table
from benchmarks.peer_tasks import cpu_seconds

BUNDLED = {"iris": load_iris, "wine": load_wine, "digits": load_digits}
# On the wider or larger sets, one fit of sklvq's GMLVQ takes from 20 seconds upwards,
# or is not feasible.
SMALL = ("iris", "wine", "wdbc", "pima", "heart_cleveland", "ecg200")
LARGE = ("digits", "prostate_nci_subset_pca", "prostate_evms_patients", "arcene")


def standardised(vectors, labels, train, test):
    prepare = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit(
        vectors[train]
    )
    return (
        prepare.transform(vectors[train]),
        labels[train],
        prepare.transform(vectors[test]),
        labels[test],
    )


def vector_folds(bench, name):
    vectors, labels = (
        BUNDLED[name](return_X_y=True) if name in BUNDLED else bench.vectors(name)
    )
    return [standardised(vectors, labels, *split) for split in splits(labels, 1)]


def matrix_folds(bench, name):
    matrix, labels = bench.matrix(name)
    return [
        (
            matrix[np.ix_(train, train)],
            labels[train],
            matrix[np.ix_(test, train)],
            labels[test],
        )
        for train, test in splits(labels, 3 if len(labels) <= 200 else 1)
    ]


def peer(bench, task, folds, **options):
    """Mean accuracy, and the mean CPU time of a fit."""
    arrays = {
        f"array{number}": array
        for number, array in enumerate(array for fold in folds for array in fold)
    }
    return np.mean(bench.peer(task, **options, **arrays), axis=0)


def ours(model, folds):
    """As `peer`. The first fit loads compiled code, and is not counted."""
    model.set_params(n_jobs=1).fit(*folds[0][:2])
    return np.mean(
        [
            [cpu_seconds(partial(model.fit, *fold[:2])), model.score(*fold[2:])]
            for fold in folds
        ],
        axis=0,
    )[::-1]


def show(names, results):
    """`results` holds, for each set, each model's accuracy and seconds.

    The last column compares the first two.
    """
    rows = [
        [
            name,
            *(f"{accuracy:.3f} ({1000 * seconds:,.0f})" for accuracy, seconds in row),
            f"{row[1][1] / row[0][1]:.1f}",
        ]
        for name, row in results.items()
    ]
    table(
        ["Set", *names, "Times faster"],
        [*rows, ["mean", *np.mean(list(results.values()), axis=0)[:, 0], ""]],
    )


def beside_sklvq(bench, model, others, sets):
    name, results = type(model).__name__, {}
    for each in sets:
        folds = vector_folds(bench, each)
        peers = [
            peer(bench, "sklvq_folds", folds, model=name, solver=solver)
            for solver in ("sgd", "lbfgs")
        ]
        results[each] = [
            ours(model, folds),
            *peers,
            *(ours(other, folds) for other in others.values()),
        ]
    show([f"`{name.lower()}`", f"sklvq {name}", "sklvq, L-BFGS", *others], results)


def beside_proto_dist_ml(bench, per_class):
    results = {}
    for name in (*EIGHT, "crc_baxter_thetayc"):
        folds = matrix_folds(bench, name)
        few, more = (
            RelationalGLVQ(per_class, max_prototypes=most, metric="precomputed")
            for most in (16, 64)
        )
        results[name] = [
            ours(few, folds),
            peer(bench, "rglvq_folds", folds, per_class=per_class),
            ours(more, folds),
        ]
    show(
        [
            f"{per_class} per class, 16 objects",
            "proto-dist-ml, all objects",
            "64 objects",
        ],
        results,
    )


def prostate(bench):
    """Each class's rate of correct answers, as in the paper, on folds that never split
    a patient.
    """
    spectra = pd.read_csv(bench.data / "prostate_evms_spectra.csv.gz", index_col=0)
    groups = (
        pd.read_csv(bench.data / "prostate_evms_spectra.groups.csv", index_col=0)
        .loc[spectra.index]
        .to_numpy()[:, 0]
    )
    classes, labels = np.unique(spectra.pop("label"), return_inverse=True)
    models = {
        "`fsnpc-r`": FSNPC(relevance="local"),
        "`sng`": SNG(),
        "`sng` with global relevances": SNG(relevance="global"),
        "`gmlvq`": GMLVQ(),
        "`fsnpc-r`, 87 prototypes": FSNPC(29, relevance="local", epochs=100),
        "`sng`, 87 prototypes": SNG(29, epochs=100),
    }
    rows = []
    for name, model in models.items():
        found = np.empty_like(labels)
        for train, test in StratifiedGroupKFold(
            5, shuffle=True, random_state=2015
        ).split(labels, labels, groups):
            known, _, new, _ = standardised(
                spectra.to_numpy(float), labels, train, test
            )
            found[test] = (
                model.set_params(n_jobs=1)
                .fit(known, labels[train], groups[train])
                .predict(new)
            )
        rows.append(
            [name, *recall_score(labels, found, average=None), np.mean(found == labels)]
        )
    table(["Model", *classes, "All"], rows)


def run(bench):
    print("\nAccuracy, and in brackets the milliseconds of CPU time for one fit.")
    beside_sklvq(bench, GLVQ(), {"`sng`": SNG()}, SMALL + LARGE)
    beside_sklvq(bench, GMLVQ(), {}, SMALL)
    for per_class in (1, 3):
        beside_proto_dist_ml(bench, per_class)
    prostate(bench)
