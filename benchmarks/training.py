"""Training speed and memory.

Times are CPU seconds on one thread, as the median over three seeds.
"""

import multiprocessing
import re
import time
from pathlib import Path

import numpy as np
from protolvq import FSNPC, MedianROCLVQ
from protolvq.evaluation.plan import plan_folds
from protolvq.kinds.matrix.space import matrix_cohort
from protolvq.kinds.vectors.space import vector_cohort
from protolvq.learn.recipe import Recipe
from protolvq.prototypes.table import MedianROCParams
from protolvq.runtime.context import Runtime
from sklearn.svm import SVC

from benchmarks import auto_speed
from benchmarks.common import gaussian_matrix, table
from tests.support.models import fit_and_validate


def seconds(work, repeats=3):
    def once(seed):
        started = time.process_time()
        work(seed)
        return time.process_time() - started

    return float(np.median([once(seed) for seed in range(repeats)]))


def fit(matrix, labels, per_class, seed=0, n_jobs=1, sigma=0.1):
    return MedianROCLVQ(
        per_class, sigma=sigma, metric="precomputed", random_state=seed, n_jobs=n_jobs
    ).fit(matrix, labels)


def numpy_fsnpc_r(vectors, labels, epochs):
    """The paper's updates, one object at a time."""
    rng = np.random.default_rng(0)
    prototypes, fuzzy, relevances = (
        vectors[:88].copy(),
        np.full((88, 4), 0.25),
        np.full((88, 130), 1 / 130),
    )
    for row in np.concatenate([rng.permutation(len(labels)) for _ in range(epochs)]):
        gaps = vectors[row] - prototypes
        squares = gaps * gaps
        distances = (relevances * squares).sum(axis=1)
        shares = np.exp((distances.min() - distances) / 0.05)
        shares /= shares.sum()
        losses = 1 - fuzzy[:, labels[row]]
        pulls = (shares * (losses - shares @ losses))[:, None]
        prototypes -= 2 * pulls * relevances * gaps
        relevances = np.maximum(relevances + 1e-4 * pulls * squares, 0)
        relevances /= relevances.sum(axis=1, keepdims=True)
        fuzzy[:, labels[row]] += 0.05 * shares
        fuzzy /= fuzzy.sum(axis=1, keepdims=True)


def status_bytes(field):
    return 1024 * int(
        re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]
    )


def peak_memory(kind):
    """In a fresh process: a validated job's peak above the warmed-up level, and its
    whole peak.
    """

    def job(size):
        if kind == "matrix":
            cohort = matrix_cohort(*gaussian_matrix(size), "ab")
        else:
            labels = np.arange(size) % 2
            cohort = vector_cohort(
                np.random.default_rng(0).normal(size=(size, 20))
                + 0.4 * labels[:, None],
                labels,
                "ab",
                standardize=True,
            )
        fit_and_validate(
            cohort,
            Recipe("mroc-lvq", MedianROCParams(sigma=0.1)),
            plan_folds(cohort, None, 0)[0],
            Runtime(),
        )

    job(1600)
    warm = status_bytes("VmRSS")
    job(10_000 if kind == "matrix" else 100_000)
    return status_bytes("VmHWM") - warm, status_bytes("VmHWM")


def against_peers(bench, matrix, labels, ours):
    small = gaussian_matrix(2000)
    for per_class, (values, classes), own, target in (
        (1, (matrix, labels), ours[1], 10),
        (5, small, seconds(lambda seed: fit(*small, 5, seed)), 30),
    ):
        peer = bench.peer("mglvq", matrix=values, labels=classes, per_class=per_class)
        yield (
            f"MGLVQ, N = {len(classes):,}, {per_class} per class",
            f"{peer / own:.0f} times faster",
            f"at least {target}",
        )
    kernel = np.exp(-((matrix / np.median(matrix[:100])) ** 2), dtype=np.float64)
    svc = seconds(lambda _: SVC(kernel="precomputed").fit(kernel, labels), repeats=1)
    for per_class, own in ours.items():
        pam = bench.peer("fasterpam", matrix=matrix, per_class=per_class)
        yield (
            f"SVC and FasterPAM, {per_class} per class",
            f"{svc / own:.1f} and {pam / own:.1f} times faster",
            "above 1",
        )


def with_two_threads(matrix, labels):
    for per_class, sigma, rounds in ((1, 0.1, 11), (5, 0.1, 11), (1, "auto", 5)):

        def work(seed, n_jobs, per_class=per_class, sigma=sigma):
            return fit(matrix, labels, per_class, seed, n_jobs, sigma)

        alone, shared = (work(0, count).predict_proba(matrix[:50]) for count in (1, 2))
        assert np.array_equal(alone, shared), "threads changed the model"
        name = f"two threads, {per_class} per class, sigma {sigma}"
        yield name, *auto_speed.with_two_threads(work, rounds)


def measurements(bench):
    matrix, labels = gaussian_matrix(10_000)
    skewed = matrix * np.random.default_rng(0).uniform(1, 1.2, matrix.shape).astype(
        np.float32
    )
    fit(matrix, labels, 1)
    read, ours = seconds(lambda _: matrix.max(), repeats=9), {}
    for per_class, target in ((1, 15), (5, 50)):
        ours[per_class], asymmetric = (
            seconds(lambda seed, each=each, n=per_class: fit(each, labels, n, seed))
            for each in (matrix, skewed)
        )
        measured = (
            f"{ours[per_class] / read:.0f} reads ({ours[per_class]:.2f} s); "
            f"asymmetric {asymmetric / read:.0f}"
        )
        yield (
            f"mroc-lvq, {per_class} per class",
            measured,
            f"at most {target}; {2 * target}",
        )
    del skewed
    yield from with_two_threads(matrix, labels)
    tenth = gaussian_matrix(1000)
    yield (
        "ten times the objects",
        f"{ours[1] / seconds(lambda seed: fit(*tenth, 1, seed)):.1f} times the time",
        "at most 120",
    )
    yield from against_peers(bench, matrix, labels, ours)

    classes = np.arange(222) % 4
    vectors = (
        np.random.default_rng(0).normal(size=(222, 130))
        + 0.3 * np.random.default_rng(1).normal(size=(4, 130))[classes]
    )
    model = FSNPC(22, relevance="local", epochs=3000, relevance_rate=0.01, n_jobs=1)
    # Every NumPy epoch costs the same, so a tenth of them is timed.
    FSNPC(epochs=1).fit(vectors, classes)
    own, peer = (
        seconds(work, repeats=1)
        for work in (
            lambda _: model.fit(vectors, classes),
            lambda _: numpy_fsnpc_r(vectors, classes, 300),
        )
    )
    yield (
        "fsnpc-r at the paper's size, whole fit",
        f"{10 * peer / own:.0f} times NumPy ({own:.1f} s)",
        "at least 15",
    )

    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        yield (
            "memory, matrix and folds included",
            f"{pool.apply(peak_memory, ['matrix'])[0] / matrix.nbytes:.2f} matrices",
            "at most 1.3",
        )
        yield (
            "100,000 vectors, with folds",
            f"{pool.apply(peak_memory, ['vectors'])[1] / 1e6:.0f} MB",
            "under 1,000",
        )


def run(bench):
    table(["Work", "Measured", "Target"], measurements(bench))
    table(["Work", "Measured", "Target"], auto_speed.measurements(bench))
