"""What landmarks cost in accuracy and save in comparisons, and the memory that 20,000
series need.
"""

import math
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from operator import sub

import numpy as np
from protolvq import AutoLVQ
from protolvq.runtime.context import Runtime
from protolvq.runtime.threads import threads
from protolvq.workflows.intake import read_training
from protolvq.workflows.training import build
from protolvq_service.schemas.requests import TrainRequest
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

from benchmarks.common import table

SIZE = 6000


def gaussians(rng):
    labels = rng.integers(2, size=10_000)
    return rng.normal(size=(len(labels), 10)) + 0.5 * labels[:, None], labels


def clusters(rng, count, features=6, gap=1.5):
    cluster = rng.integers(count, size=10_000)
    return gap * rng.normal(size=(count, features))[cluster] + rng.normal(
        size=(len(cluster), features)
    ), cluster % 2


def by_function(vectors, labels, metric="euclidean"):
    order = np.random.default_rng(0).permutation(len(labels))
    known, new, calls = order[:SIZE], order[SIZE:], 0

    def distance(first, second):
        nonlocal calls
        calls += 1
        return (
            math.dist(first, second)
            if metric == "euclidean"
            else sum(map(abs, map(sub, first, second)))
        )

    model = AutoLVQ(metric=distance).fit(vectors[known].tolist(), labels[known])
    share = calls / (SIZE * (SIZE - 1) / 2)
    scores = model.predict_proba(vectors[new].tolist())
    full = AutoLVQ(metric="precomputed", n_jobs=1).fit(
        cdist(vectors[known], vectors[known], metric), labels[known]
    )
    both = scores, full.predict_proba(cdist(vectors[new], vectors[known], metric))
    return [share, *(float(roc_auc_score(labels[new], each[:, 1])) for each in both)]


def many_series(metric):
    """A whole job with five folds, on two threads."""
    rng, points = np.random.default_rng(0), np.linspace(0, 1, 140)
    labels, places = (
        rng.integers(2, size=(20_000, 1)),
        rng.uniform(0.3, 0.7, (20_000, 1)),
    )
    series = np.sin(9 * points) + 0.8 * labels * np.exp(
        -(((points - places) / 0.03) ** 2)
    )
    series += 0.4 * rng.normal(size=series.shape)
    request = TrainRequest(
        series=series.tolist(), labels=labels.ravel().tolist(), metric=metric
    )
    start = time.process_time()
    with threads(2) as pool:
        bundle = build(*read_training(request, {}), Runtime(0, pool))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return [
        bundle.model.space.metric.name,
        peak,
        time.process_time() - start,
        roc_auc_score(labels, bundle.evidence.scores),
    ]


def run(bench):
    rng = np.random.default_rng(2015)
    sets = {
        "two Gaussians": gaussians(rng),
        "12 clusters": clusters(rng, 12),
        "40 clusters": clusters(rng, 40),
        # Prototypes cannot pin down a point here, so it matters which they are.
        "12 clusters, 30 features, Manhattan": (
            *clusters(rng, 12, 30, 0.6),
            "cityblock",
        ),
        "mammography": bench.vectors("mammography"),
    }
    table(
        ["Set", "Share of pairs compared", "AUROC", "AUROC from the full matrix"],
        ([name, *by_function(*data)] for name, data in sets.items()),
    )
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as fresh:
        table(
            ["Measure", "Peak GB", "CPU seconds", "AUROC"],
            fresh.map(many_series, (None, "dtw")),
        )
