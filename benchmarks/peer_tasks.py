"""Calls into the peers. Runs in their environment, and imports nothing of protolvq."""

import json
import sys
import time
from functools import partial

import numpy as np


def cpu_seconds(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def mglvq(matrix, labels, per_class):
    from proto_dist_ml.mglvq import MGLVQ

    np.random.seed(0)
    return cpu_seconds(lambda: MGLVQ(int(per_class)).fit(matrix, labels))


def fasterpam(matrix, per_class):
    import kmedoids

    runs = (
        lambda seed=seed: kmedoids.fasterpam(
            matrix, 2 * int(per_class), random_state=seed, n_cpu=1
        )
        for seed in range(3)
    )
    return float(np.median([cpu_seconds(run) for run in runs]))


def sklvq_accuracy(known, labels, new, truth):
    from sklvq import GLVQ

    # sklvq 0.1.2 still uses this alias.
    np.int = int
    return (
        GLVQ(activation_type="swish", random_state=0)
        .fit(known, labels)
        .score(new, truth)
    )


def _on_folds(make, folds):
    """Each fold's accuracy and the CPU time of its fit.

    `folds` holds four arrays per fold, in order.
    """
    arrays, results = list(folds.values()), []
    for known, labels, new, truth in zip(
        *(arrays[start::4] for start in range(4)), strict=True
    ):
        np.random.seed(0)
        model = make()
        seconds = cpu_seconds(partial(model.fit, known, labels))
        results.append([float(np.mean(model.predict(new) == truth)), seconds])
    return results


def sklvq_folds(model, solver, **folds):
    import sklvq

    np.int = int
    # Swish is the activation of sklvq's own examples.
    options = {
        "activation_type": "swish",
        "activation_params": {"beta": 2},
        "solver_type": str(solver),
    }
    return _on_folds(
        partial(getattr(sklvq, str(model)), random_state=0, **options), folds
    )


def rglvq_folds(per_class, **folds):
    from proto_dist_ml.rglvq import RGLVQ

    return _on_folds(partial(RGLVQ, int(per_class)), folds)


def fasterrisk_scores(known, labels, new, count):
    """Its best score of `count` terms, from each marker's quartiles as cuts."""
    from fasterrisk.fasterrisk import RiskScoreOptimizer

    cuts = np.quantile(known, [0.25, 0.5, 0.75], axis=0)
    above, new_above = (
        np.hstack([rows > cut for cut in cuts]) for rows in (known, new)
    )
    _, distinct = np.unique(above, axis=1, return_index=True)
    kept = [column for column in np.sort(distinct) if above[:, column].std() > 0]
    optimizer = RiskScoreOptimizer(
        above[:, kept].astype(float),
        np.where(labels, 1.0, -1.0),
        k=min(int(count), len(kept) - 1),
        parent_size=3,
    )
    optimizer.optimize()
    _, _, points = optimizer.get_models(0)
    return (new_above[:, kept] @ points).tolist()


def maldiamrkit_seconds(paths):
    """Reading, and its default preprocessing."""
    from maldiamrkit import MaldiSpectrum
    from maldiamrkit.io import read_spectrum

    def work():
        for path in map(str, paths):
            MaldiSpectrum(
                read_spectrum(
                    path, **({} if path.endswith(".csv") else {"bruker_source": "fid"})
                )
            ).preprocess()

    work()
    return min(cpu_seconds(work) for _ in range(3))


def evidently_drift(reference, **periods):
    """For each period: whether its default preset sees drift in the data set, and the
    columns in which it does.
    """
    import pandas as pd
    from evidently.legacy.metrics import DataDriftTable
    from evidently.legacy.report import Report

    def judged(rows):
        report = Report([DataDriftTable()])
        report.run(
            reference_data=pd.DataFrame(reference).add_prefix("m"),
            current_data=pd.DataFrame(rows).add_prefix("m"),
        )
        found = report.as_dict()["metrics"][0]["result"]
        columns = [
            each
            for each in found["drift_by_columns"].values()
            if each["drift_detected"]
        ]
        columns.sort(
            key=lambda each: (
                each["drift_score"] * (1 if "p_value" in each["stattest_name"] else -1)
            )
        )
        return bool(found["dataset_drift"]), [each["column_name"] for each in columns]

    return [judged(rows) for rows in periods.values()]


def aeon_series(known, new):
    """MiniRocket's accuracy and seconds of training, and some warped distances.

    The first column holds the labels.
    """
    from aeon.classification.convolution_based import MiniRocketClassifier
    from aeon.distances import dtw_distance

    series, labels = known[:, None, 1:], known[:, 0].astype(int)
    # A first fit compiles its kernels.
    MiniRocketClassifier(random_state=0).fit(series[:12], np.arange(12) % 2)
    model = MiniRocketClassifier(random_state=0)
    seconds = cpu_seconds(lambda: model.fit(series, labels))
    accuracy = model.score(new[:, None, 1:], new[:, 0].astype(int))
    squares = [dtw_distance(known[0, 1:], row[1:], window=0.1) for row in new[:20]]
    return accuracy, seconds, np.sqrt(squares).tolist()


def save_logistic_regression(vectors, labels, path):
    import joblib
    from sklearn.linear_model import LogisticRegression

    joblib.dump(LogisticRegression(max_iter=10_000).fit(vectors, labels), str(path))


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**np.load(sys.argv[2]))))
