"""AUROC against the dissimilarities that a new object needs, beside tuned kNN and SVC on the same folds."""

import numpy as np
from matplotlib.figure import Figure
from protolvq import AutoLVQ, MedianROCLVQ
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, make_moons
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from benchmarks.common import EIGHT, RESULTS, in_parallel, splits, table

# The gap to the SVC varies by about 0.005 from one repeat to the next.
REPEATS = 10
INNER = StratifiedKFold(5, shuffle=True, random_state=0)
SMALL_BUDGETS = (4, 8)


def tuned_knn(known, labels, scoring):
    model = KNeighborsClassifier(metric="precomputed", weights="distance")
    return GridSearchCV(model, {"n_neighbors": [3, 7, 15, 31]}, scoring=scoring, cv=INNER).fit(known, labels)


def tuned_svc(known, labels, new):
    def kernel(values, width):
        return np.exp(-width * (values / np.median(known)) ** 2)

    search = {
        width: GridSearchCV(SVC(kernel="precomputed"), {"C": [0.3, 3, 30]}, scoring="roc_auc", cv=INNER).fit(
            kernel(known, width), labels
        )
        for width in (0.1, 0.5, 2, 8)
    }
    width = max(search, key=lambda each: search[each].best_score_)
    return search[width].decision_function(kernel(new, width)), len(search[width].best_estimator_.support_)


def one_fold(matrix, labels, train, test, budgets):
    known, new = matrix[np.ix_(train, train)], matrix[np.ix_(test, train)]
    models = {"mroc-lvq": MedianROCLVQ()} | {f"auto {size}": AutoLVQ(size) for size in budgets}
    found = {}
    for name, model in models.items():
        model.set_params(metric="precomputed", n_jobs=1).fit(known, labels[train])
        found[name] = model.predict_proba(new)[:, 1], len(model.prototype_indices_)
    found["kNN"] = tuned_knn(known, labels[train], "roc_auc").predict_proba(new)[:, 1], len(train)
    found["SVC"] = tuned_svc(known, labels[train], new)
    return {name: (roc_auc_score(labels[test], scores), needed) for name, (scores, needed) in found.items()}


def compare(sets, budgets, repeats):
    """Prints a table, and returns each model's mean AUROC and dissimilarities."""
    by_set = {}
    for name, (matrix, labels) in sets.items():
        folds = in_parallel(one_fold, [(matrix, labels, *split, budgets) for split in splits(labels, repeats)])
        by_set[name] = np.array([list(fold.values()) for fold in folds])
    names, means = list(folds[0]), np.mean([each.mean(axis=0) for each in by_set.values()], axis=0)
    rows = [[name, *each.mean(axis=0)[:, 0]] for name, each in by_set.items()]
    rows += [
        ["mean", *(f"{value:.4f}" for value in means[:, 0])],
        ["dissimilarities", *(f"{value:.0f}" for value in means[:, 1])],
    ]
    table(["Set", *names], rows)
    gaps = np.array([each[:, names.index("auto 16"), 0] - each[:, -1, 0] for each in by_set.values()])
    print("\nauto 16 less SVC, by repeat:", gaps.reshape(len(sets), repeats, -1).mean(axis=(0, 2)).round(4))
    return dict(zip(names, means, strict=True))


def plot(means):
    axes = Figure(figsize=(6.4, 3.6), layout="constrained").add_subplot()
    area, needed = np.transpose([point for name, point in means.items() if name.startswith("auto")])
    axes.plot(needed, area, color="#d55e00")
    for name, (area, needed) in means.items():
        axes.plot(needed, area, "o", color="#555555" if name in ("kNN", "SVC") else "#d55e00")
        axes.annotate(name, (needed, area), xytext=(6, -11), textcoords="offset points")
    axes.set(xscale="log", xlabel="Dissimilarities measured for a new object", ylabel="Mean AUROC over eight sets")
    axes.set_xticks(ticks := [2, 4, 8, 16, 32, 64, 128, 256], map(str, ticks))
    axes.minorticks_off()
    axes.margins(0.12)
    axes.spines[["top", "right"]].set_visible(False)
    axes.figure.savefig(RESULTS / "auroc.png", dpi=130)


def other_sets(bench):
    digits, numbers = load_digits(return_X_y=True)
    board = np.random.default_rng(1).uniform(0, 3, (400, 2))
    made = {
        "digits, odd or even": (digits[-400:], numbers[-400:] % 2),
        "moons": make_moons(300, noise=0.25, random_state=0),
        "3 x 3 checkerboard": (board, board.astype(int).sum(axis=1) % 2),
    }
    public = {name: bench.matrix(name) for name in ("heart_cleveland", "ecg200")}
    return public | {name: (cdist(vectors, vectors), labels) for name, (vectors, labels) in made.items()}


def chromosomes_fold(matrix, labels, train, test):
    known, new = matrix[np.ix_(train, train)], matrix[np.ix_(test, train)]
    models = (
        AutoLVQ(66, metric="precomputed", n_jobs=1).fit(known, labels[train]),
        tuned_knn(known, labels[train], "accuracy"),
    )
    return [model.score(new, labels[test]) for model in models]


def run(bench):
    plot(compare({name: bench.matrix(name) for name in EIGHT}, (*SMALL_BUDGETS, 16), REPEATS))
    compare(other_sets(bench), (16,), 3)
    matrix, labels = bench.matrix("chromosomes_1100_edit")
    accuracy = np.mean(in_parallel(chromosomes_fold, [(matrix, labels, *split) for split in splits(labels, 2)]), axis=0)
    table(["Accuracy", "auto 66", "kNN"], [["chromosomes_1100_edit", *accuracy]])
