"""The panel with many classes, and what it costs to train, beside a forest of 500
trees.
"""

import numpy as np
import pandas as pd
import protolvq
from sklearn.datasets import load_digits, make_classification
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from benchmarks.auto_speed import ratio
from benchmarks.common import in_parallel, table
from benchmarks.tables import forest


def many_classes(name, algorithm):
    if name == "digits":
        rows, labels = load_digits(return_X_y=True)
    else:
        rows, labels = make_classification(
            1200,
            100,
            n_informative=20,
            n_classes=20,
            n_clusters_per_class=1,
            class_sep=1.5,
            random_state=2015,
        )
    model = protolvq.train(
        vectors=rows, labels=labels, algorithm=algorithm, seed=2015, n_jobs=1
    )
    folds, report = (
        PredefinedSplit(model.target.bundle.evidence.validation.fold_of),
        model.report,
    )
    peer = float(np.mean(cross_val_predict(forest(), rows, labels, cv=folds) == labels))
    return [
        name,
        algorithm,
        report["accuracy"]["value"],
        peer,
        len(model.prototype_ids),
        f"{report['calibration']['slope']:.2f}",
    ]


def more_samples(bench, size):
    """Each is a sample of the cirrhosis table, with three tenths of its taxa from each
    of two others of its class.
    """
    folder, rng = bench.data.parent / "samples/abundances", np.random.default_rng(2015)
    counts = pd.read_csv(folder / "qin2014_cirrhosis.tsv.gz", sep="\t", index_col=0).T
    labels = (
        pd.read_csv(folder / "qin2014_cirrhosis.metadata.tsv", sep="\t", index_col=0)[
            "label"
        ]
        .loc[counts.index]
        .to_numpy()
    )
    chosen = labels[rng.integers(len(labels), size=size)]
    parents = np.array(
        [rng.choice(np.flatnonzero(labels == each), 3) for each in chosen]
    )
    sources = np.take_along_axis(
        parents, rng.choice(3, (size, counts.shape[1]), p=[0.4, 0.3, 0.3]), 1
    )
    shares = counts.div(counts.sum(axis=1), axis=0).to_numpy()[
        sources, np.arange(counts.shape[1])
    ]
    # Wrong labels keep the task as hard as a real one.
    return pd.DataFrame(shares, columns=counts.columns), (chosen == chosen[0]) ^ (
        rng.random(size) < 0.1
    )


def training_cost(bench, size, rounds=1):
    shares, labels = more_samples(bench, size)
    times, own = ratio(
        lambda: protolvq.train(abundances=shares, labels=labels, n_jobs=1).report,
        lambda: cross_val_predict(forest(), shares.to_numpy(), labels, cv=5),
        rounds=rounds,
    )
    return [f"{size:,}", f"{own:.1f}", f"{times:.2f}"]


def run(bench):
    rows = in_parallel(
        many_classes,
        [
            (name, each)
            for name in ("digits", "20 made-up classes")
            for each in ("panel", "auto")
        ],
    )
    table(
        [
            "Set",
            "Algorithm",
            "Accuracy",
            "Random forest",
            "Prototypes",
            "Calibration slope",
        ],
        rows,
    )
    training_cost(bench, 40)
    table(
        ["Samples", "CPU seconds, with the report", "Times the forest's validation"],
        [training_cost(bench, 200, rounds=5), training_cost(bench, 2000)],
    )
