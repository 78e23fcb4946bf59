"""Outer folds share the fits of their inner folds, and none of them learns from its own
test objects.
"""

from dataclasses import replace

import numpy as np
import pytest
from protolvq.dataset.folds import exact_folds
from protolvq.kinds.matrix.space import matrix_cohort
from protolvq.learn.nested import NestedFolds
from protolvq.learn.recipe import Recipe, train
from protolvq.learn.selection import select
from protolvq.prototypes.candidates import ModelFamily
from protolvq.prototypes.median import lvq
from protolvq.prototypes.table import parse_params
from protolvq.runtime.context import Runtime
from protolvq.runtime.threads import threads
from scipy.spatial.distance import cdist

from tests.support.data import blobs

AUTO = Recipe("auto", parse_params("auto", {}))
VECTORS, LABELS = blobs(100)
SPLITS = exact_folds(LABELS, None, 5, 0)


def cohort_of(vectors=VECTORS, labels=LABELS):
    # The unit is fixed, since the largest cell of a matrix would change the rounding.
    return replace(matrix_cohort(cdist(vectors, vectors), labels, "ab"), largest=64.0)


def rows_trained_on(splits, prepare=lambda cohort: cohort):
    """For each fit of a whole job, the rows that it read."""
    seen = []

    def fit(cohort, settings, runtime):
        seen.append(frozenset(cohort.rows.tolist()))
        return lvq.fit(cohort, settings, runtime)

    families, nested = (
        [ModelFamily(fit, [lvq.Setting(1), lvq.Setting(2)])],
        NestedFolds(cohort_of(), splits),
    )
    for cohort in (nested.cohort, *map(nested.training, range(len(splits)))):
        select(
            prepare(cohort),
            families,
            Runtime(),
            calibrate=True,
            need_held_out=True,
            nested=nested,
        )
    return seen


def test_a_job_makes_sixteen_fits_all_different():
    seen = rows_trained_on(SPLITS)
    assert len(set(seen)) == len(seen)
    assert sorted(map(len, seen)) == [60] * 10 + [80] * 5 + [100]


def test_a_measure_that_was_learned_in_a_fold_shares_nothing():
    assert len(rows_trained_on(SPLITS, prepare=replace)) == 6 + 5 * 4


def test_splits_that_are_no_partition_share_nothing():
    assert len(rows_trained_on([SPLITS[1], *SPLITS[1:]])) == 6 + 5 * 4


def test_a_large_outer_fold_chooses_on_one_half_and_still_scores_every_object():
    tried = []

    def fit(cohort, settings, runtime):
        tried.append((len(cohort), len(settings)))
        return lvq.fit(cohort, settings, runtime)

    vectors, labels = blobs(3000, gap=2.5)
    nested = NestedFolds(cohort_of(vectors, labels), exact_folds(labels, None, 5, 0))
    training, families = (
        nested.training(2),
        [ModelFamily(fit, [lvq.Setting(1), lvq.Setting(2)])],
    )
    held_out = select(
        training, families, Runtime(), calibrate=True, need_held_out=True, nested=nested
    ).held_out
    assert tried == [(1200, 2), (1200, 1), (2400, 1)]
    assert (held_out.argmax(axis=1) == training.labels).mean() > 0.93


def whole_job(cohort, runtime):
    nested = NestedFolds(cohort, SPLITS)
    parts = [cohort, *map(nested.training, range(5))]
    return runtime.map_parts(
        lambda part, own: train(part, AUTO, own, need_held_out=True, nested=nested),
        parts,
    )


def answers(trained):
    measured = cdist(VECTORS, VECTORS[trained.model.prototype_indices])
    return np.vstack(
        [trained.model.answer(measured).responsibilities, trained.held_out]
    )


@pytest.fixture(scope="module")
def job():
    with threads(1):
        return whole_job(cohort_of(), Runtime())


@pytest.mark.parametrize("fold", [0, 3])
def test_a_folds_model_does_not_depend_on_its_test_objects(job, fold):
    test, vectors, labels = SPLITS[fold][1], VECTORS.copy(), LABELS.copy()
    vectors[test], labels[test] = 2 - vectors[test], 1 - labels[test]
    with threads(1):
        changed = whole_job(cohort_of(vectors, labels), Runtime())
    same = [
        np.array_equal(answers(before), answers(after))
        for before, after in zip(job, changed, strict=True)
    ]
    assert same == [position == 1 + fold for position in range(6)]


def test_neither_validation_nor_threads_change_a_model(job):
    with threads(3) as pool:
        threaded, alone = (
            whole_job(cohort_of(), Runtime(pool=pool)),
            train(cohort_of(), AUTO, Runtime()),
        )
    np.testing.assert_array_equal(answers(alone), answers(job[0]))
    for first, second in zip(job, threaded, strict=True):
        np.testing.assert_array_equal(answers(first), answers(second))
