"""The card from the files of abundances and records, beside peers on the same folds."""

import numpy as np
from protolvq.evaluation.report import validation_report
from scipy.stats import rankdata
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.svm import l1_min_c

from benchmarks.common import in_parallel, table
from benchmarks.tables import (
    SEEDS,
    abundance_set,
    fold_auroc,
    forest,
    job,
    logistic,
    record_set,
)


def lasso_on_ranks(known, truth, new, count):
    """Scores at the weakest penalty that keeps at most `count` markers."""
    ordered = np.sort(known, axis=0)
    ranks = (rankdata(known, axis=0) - 0.5) / len(known)
    new_ranks = np.column_stack(
        [
            (own.searchsorted(values) + own.searchsorted(values, "right")) / 2
            for own, values in zip(ordered.T, new.T, strict=True)
        ]
    )
    center, spread = ranks.mean(axis=0), ranks.std(axis=0) + 1e-9
    standard = (ranks - center) / spread
    kept = None
    for strength in l1_min_c(standard, truth, loss="log") * np.geomspace(1.05, 100, 60):
        fit = LogisticRegression(
            l1_ratio=1, C=strength, solver="liblinear", random_state=0
        ).fit(standard, truth)
        if kept is not None and np.count_nonzero(fit.coef_) > count:
            break
        kept = fit
    return kept.decision_function((new_ranks / len(known) - center) / spread)


def short_peers(bench, features, truth, fold_of, count):
    """Held-out scores of the lasso and of FasterRisk, each with `count` terms."""
    lasso, faster_risk = np.empty((2, len(truth)))
    for train, test in PredefinedSplit(fold_of).split():
        imputer = SimpleImputer(strategy="median").fit(features[train])
        known, new = (
            imputer.transform(features[train]),
            imputer.transform(features[test]),
        )
        lasso[test] = lasso_on_ranks(known, truth[train], new, count)
        faster_risk[test] = bench.peer(
            "fasterrisk_scores", known=known, labels=truth[train], new=new, count=count
        )
    return lasso, faster_risk


def compared(bench, read, path, seed, count):
    """AUROC of the card and of each peer; then markers, slope and relative time."""
    files, features, options = read(path, seed)
    spec, bundle, seconds = job(
        files, **options, algorithm="card", params={"max_features": count}
    )
    *_, panel_seconds = job(files, **options, algorithm="panel")
    truth, held_out = np.array(spec.labels), bundle.evidence.validation
    features = features.loc[spec.ids].to_numpy(float)
    folds = PredefinedSplit(held_out.fold_of)

    scores = [held_out.responsibilities[:, 1]]
    for peer in (forest, logistic):
        shares = cross_val_predict(
            peer(), features, truth, cv=folds, method="predict_proba"
        )
        scores.append(shares[:, 1])
    scores += short_peers(bench, features, truth, held_out.fold_of, count)
    return [
        *(fold_auroc(truth, each, held_out.fold_of) for each in scores),
        bundle.model.params["features"],
        validation_report(bundle).calibration.slope,
        seconds / panel_seconds,
    ]


def report(bench, read, paths, count):
    means = []
    for path in paths:
        runs = [(bench, read, path, seed, count) for seed in SEEDS]
        means.append(np.mean(in_parallel(compared, runs), axis=0))
    means.append(np.mean(means, axis=0))
    names = [*(path.name.split(".")[0] for path in paths), "mean"]
    table(
        [
            "Set",
            f"Card of {count}",
            "Random forest",
            "Logistic regression",
            "Lasso",
            "FasterRisk",
            "Markers",
            "Calibration slope",
            "Time, in panels",
        ],
        [
            [name, *aurocs, f"{markers:.0f}", f"{slope:.2f}", f"{time:.2f}"]
            for name, (*aurocs, markers, slope, time) in zip(names, means, strict=True)
        ],
    )


def run(bench):
    samples = bench.data.parent / "samples"
    report(bench, abundance_set, sorted(samples.glob("abundances/*.tsv.gz")), 16)
    report(bench, record_set, sorted(samples.glob("records/*.csv")), 10)
