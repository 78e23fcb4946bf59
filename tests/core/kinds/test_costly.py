"""Costly comparisons: a function as the metric, landmarks, and a rectangular matrix."""

import math
import pickle
from collections import Counter

import numpy as np
import pytest
from protolvq import AutoLVQ, MedianROCLVQ
from protolvq.errors import InvalidInputError
from protolvq.kinds.sequences.measures import Edit
from protolvq.measures import costly
from protolvq.runtime.context import Runtime
from protolvq.runtime.threads import threads
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score

from tests.support.data import blobs
from tests.support.signals import labels_of, loaded, mutants, trained


def test_a_tenth_of_the_pairs_at_6000_and_one_call_per_prototype():
    vectors, labels = blobs(6500)
    points, calls = vectors.tolist(), 0

    def distance(first, second):
        nonlocal calls
        calls += 1
        return math.dist(first, second)

    model = AutoLVQ(metric=distance).fit(points[:6000], labels[:6000])
    assert calls <= 0.1 * 6000 * 5999 / 2
    calls, best = 0, roc_auc_score(labels[6000:], vectors[6000:, 1] - vectors[6000:, 0])
    assert (
        roc_auc_score(labels[6000:], model.predict_proba(points[6000:])[:, 1])
        > best - 0.01
    )
    assert calls == 500 * len(model.prototype_indices_) <= 500 * 16


def test_a_small_cohort_gets_the_full_matrixs_model():
    vectors, labels = blobs(50)
    matrix = cdist(vectors, vectors)
    by_function = MedianROCLVQ(2, metric=math.dist).fit(vectors, labels)
    by_matrix = MedianROCLVQ(2, metric="precomputed").fit(matrix, labels)
    assert np.allclose(
        pickle.loads(pickle.dumps(by_function)).predict_proba(vectors),
        by_matrix.predict_proba(matrix),
    )


def test_any_objects_pass_through_scikit_learn():
    sets = [{row % 2, row % 2 + 2, 10 + row % 7} for row in range(30)]
    model = MedianROCLVQ(sigma=0.1, metric=lambda first, second: len(first ^ second))
    assert cross_val_score(model, sets, np.arange(30) % 2, cv=3).min() == 1


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda a, b: -abs(a - b), "0 or more"),
        (lambda a, b: math.nan, "finite"),
        (lambda a, b: None, "gave 'None'"),
        (lambda a, b: 1 / (1 + abs(a - b)), "similarity"),
    ],
)
def test_a_function_that_is_no_dissimilarity_is_refused(function, words):
    with pytest.raises(InvalidInputError, match=words):
        AutoLVQ(metric=function).fit(range(10), [0, 1] * 5)


def test_folds_on_threads_compare_no_pair_twice(monkeypatch):
    texts, labels = mutants(60)
    pairs, between = [], Edit.between

    def counted(self, rows, columns):
        # Measuring against a finished model takes all of its prototypes at once.
        pairs.extend(frozenset((row, columns[0])) for row in rows if len(columns) == 1)
        return between(self, rows, columns)

    monkeypatch.setattr(Edit, "between", counted)
    monkeypatch.setattr(costly, "landmark_count", lambda size, cost: 20)
    with threads(3) as pool:
        bundle = trained(
            sequences=texts,
            labels=labels,
            metric="edit",
            validation={"folds": 3},
            runtime=Runtime(0, pool),
        )
    assert set(Counter(pairs).values()) == {1}
    assert len(pairs) < 60 * 59 / 2
    assert roc_auc_score(labels, bundle.evidence.scores) > 0.95


def test_cached_columns_are_the_matrixs_own():
    texts, rng = np.array(mutants(30)[0], object), np.random.default_rng(0)
    columns, matrix = (
        costly.Columns(Edit("exact"), texts),
        Edit("exact").between(texts, texts),
    )
    for landmarks in (rng.choice(30, 9, replace=False) for _ in range(6)):
        assert np.array_equal(columns.table(landmarks, Runtime()), matrix[:, landmarks])


def test_measuring_reports_progress_and_stops_when_that_raises():
    texts, labels = mutants(40)
    fractions = []

    def progress(fraction, stage):
        if "measuring" in stage:
            fractions.append(fraction)
        if len(fractions) == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trained(
            sequences=texts,
            labels=labels,
            metric="edit",
            runtime=Runtime(progress=progress),
        )
    assert (np.diff(fractions) > 0).all()


def rectangular(landmarks, size=90):
    vectors, labels = blobs(size, gap=2.5)
    table, ids = (
        cdist(vectors, vectors[landmarks]).tolist(),
        [f"s{row}" for row in range(size)],
    )
    return {
        "dissimilarities": table,
        "labels": labels.tolist(),
        "ids": ids,
        "columns": [ids[row] for row in landmarks],
    }


@pytest.mark.parametrize(
    "algorithm", ["auto", "mroc-lvq", "soft-median", "median-glvq"]
)
def test_prototypes_come_from_a_rectangular_matrixs_landmarks(algorithm):
    body = rectangular([71, 4, 9, 30, 55, 12, 83, 40])
    model = loaded(**body, algorithm=algorithm, validation={"folds": 5})
    assert set(model.prototype_ids) <= set(body["columns"])
    reply = model.predict(
        dissimilarities=body["dissimilarities"], columns=body["columns"]
    )
    assert np.mean(np.array(labels_of(reply)) == body["labels"]) > 0.85


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"columns": ["s0", "s1", "s2", "stranger"]}, "stranger"),
        ({"columns": None}, "not square"),
        ({"labels": [0] * 4 + [1] * 86}, "class '1' has no landmark"),
        ({"columns": ["s3", "s2", "s1", "s0"]}, "itself"),
    ],
)
def test_a_bad_rectangular_matrix_is_refused(change, words):
    with pytest.raises(InvalidInputError, match=words):
        trained(**rectangular([0, 1, 2, 3]) | change)
