"""`auto`'s training time beside a grid search of an SVC, and a whole job's beside one
fit.
"""

import multiprocessing
import time
from functools import partial
from itertools import pairwise

import numpy as np
from protolvq import AutoLVQ
from protolvq.evaluation.plan import plan_folds
from protolvq.kinds.matrix.space import matrix_cohort
from protolvq.learn.recipe import Recipe, train
from protolvq.prototypes.table import parse_params
from protolvq.runtime.context import Runtime
from protolvq.runtime.threads import threads
from scipy.spatial.distance import cdist
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from benchmarks.common import gaussian_matrix
from tests.support.models import fit_and_validate

ROUNDS = 3


def timed(work, clock=time.process_time):
    started = clock()
    work()
    return clock() - started


def ratio(first, second, clock=time.process_time, rounds=ROUNDS):
    """The median ratio of times, and the first's median time.

    They take turns, since the machine's speed drifts.
    """
    times = np.array(
        [[timed(work, clock) for work in (first, second)] for _ in range(rounds)]
    )
    return np.median(times[:, 0] / times[:, 1]), np.median(times[:, 0])


def side_by_side(work):
    """The wall time of the slower of two processes that share no work."""
    forking = multiprocessing.get_context("fork")
    ready, times = forking.Barrier(2), forking.SimpleQueue()

    def in_process():
        work()
        ready.wait()
        times.put(timed(work, time.perf_counter))

    processes = [forking.Process(target=in_process) for _ in range(2)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return max(times.get(), times.get())


def with_two_threads(work, rounds):
    """What a second thread gains, and what the machine's second core is worth.

    `work` takes a seed and a number of threads.
    """
    gains, ceilings = [], []
    for seed in range(rounds):
        one = timed(partial(work, seed, 1), time.perf_counter)
        gains.append(one / timed(partial(work, seed, 2), time.perf_counter))
        ceilings.append(2 * one / side_by_side(partial(work, seed, 1)))
        # After a fork, the first write to each page faults.
        work(seed, 2)
    return (
        f"{np.median(gains):.2f} times faster; two processes {np.median(ceilings):.2f}",
        "at least 1.6, or 85% of two processes",
    )


def grid_search(matrix, labels):
    """Twelve settings on five folds."""
    squares = (matrix / np.median(matrix)) ** 2
    for width in (0.1, 0.5, 2, 8):
        GridSearchCV(SVC(kernel="precomputed"), {"C": [0.3, 3, 30]}, cv=5).fit(
            np.exp(-width * squares), labels
        )


def cohort_and_recipe(matrix, labels, algorithm):
    cohort = matrix_cohort(
        matrix, labels, [str(code) for code in range(labels.max() + 1)]
    )
    return cohort, Recipe(algorithm, parse_params(algorithm, {}))


def job(cohort, recipe, count=1):
    with threads(count) as pool:
        fit_and_validate(
            cohort, recipe, plan_folds(cohort, None, 0)[0], Runtime(pool=pool)
        )


def against_grid_search(name, matrix, labels, rounds=ROUNDS):
    model = AutoLVQ(metric="precomputed", n_jobs=1)
    with threads(1):
        times, own = ratio(
            lambda: model.fit(matrix, labels),
            lambda: grid_search(matrix, labels),
            rounds=rounds,
        )
    return (
        f"`auto` fit, {name}",
        f"{times:.2f} grid searches ({own:.2f} s)",
        "at most 1" if len(labels) in (500, 10_000) else "at most 1.5",
    )


def whole_job(name, matrix, labels, algorithm):
    cohort, recipe = cohort_and_recipe(matrix, labels, algorithm)
    with threads(1):
        fits, own = ratio(
            lambda: job(cohort, recipe), lambda: train(cohort, recipe, Runtime())
        )
    yield f"`{algorithm}` job, {name}", f"{fits:.1f} fits ({own:.2f} s)", "at most 4"
    gain = with_two_threads(lambda _, count: job(cohort, recipe, count), ROUNDS)
    yield "the same on two threads", *gain


def many_classes(n_classes):
    """Fifteen objects per class, around centres in thirty dimensions."""
    rng = np.random.default_rng(0)
    labels = np.arange(15 * n_classes) % n_classes
    vectors = rng.normal(size=(n_classes, 30))[labels] + rng.normal(
        size=(len(labels), 30)
    )
    cohort, recipe = cohort_and_recipe(cdist(vectors, vectors), labels, "auto")
    reports = [time.process_time()]
    with threads(1):
        train(
            cohort,
            recipe,
            Runtime(progress=lambda *_: reports.append(time.process_time())),
        )
    reports.append(time.process_time())
    total, silence = (
        reports[-1] - reports[0],
        max(later - earlier for earlier, later in pairwise(reports)),
    )
    return total / n_classes, silence


def cost_per_class():
    few, many = np.transpose(
        [[many_classes(count) for count in (50, 200)] for _ in range(ROUNDS)], (1, 2, 0)
    )
    times = np.median(many[0] / few[0])
    measured = (
        f"{times:.1f} times ({1000 * np.median(many[0]):.0f} ms); "
        f"progress every {many[1].max():.1f} s or less"
    )
    return "`auto` fit per class, 200 classes against 50", measured, "at most 1.5"


def measurements(bench):
    sets = {f"{size:,} objects": gaussian_matrix(size) for size in (500, 2000)}
    sets["1,100 objects in 22 classes"] = bench.matrix("chromosomes_1100_edit")
    for algorithm in ("auto", "mroc-lvq"):
        job(
            *cohort_and_recipe(
                *gaussian_matrix(1600 if algorithm == "mroc-lvq" else 100), algorithm
            )
        )
    for name, (matrix, labels) in sets.items():
        rounds = 15 if len(labels) == 500 else ROUNDS
        yield against_grid_search(name, matrix, labels, rounds)
    yield against_grid_search("10,000 objects", *gaussian_matrix(10_000), rounds=1)
    for algorithm in ("auto", "mroc-lvq"):
        for name in list(sets)[:2]:
            yield from whole_job(name, *sets[name], algorithm)
    yield cost_per_class()
