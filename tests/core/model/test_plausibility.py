"""Mistakes that people make every week are flagged, and true objects are not."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from protolvq.kinds.vectors.checks import RangeCheck
from protolvq.learn.profile import _gaussian
from protolvq.measures.checks import Measured
from protolvq.model.profile import Gaussian
from scipy.spatial.distance import cdist, mahalanobis
from sklearn.covariance import ledoit_wolf

from tests.support.data import blobs
from tests.support.models import loaded


def compositions(size, seed):
    values, labels = blobs(size, features=12, gap=2, seed=seed)
    return np.exp(values) / np.exp(values).sum(axis=1, keepdims=True), labels


KNOWN, LABELS = compositions(200, 0)
MATRIX, NEW = (
    cdist(KNOWN, KNOWN, "braycurtis"),
    cdist(compositions(500, 1)[0], KNOWN, "braycurtis"),
)


@pytest.fixture(scope="module")
def model():
    return loaded(
        {
            "dissimilarities": MATRIX.tolist(),
            "labels": LABELS.tolist(),
            "algorithm": "soft-median",
        }
    )


def columns(model, table):
    return table[:, [int(name) for name in model.prototype_ids]]


def flagged(reply):
    return np.mean([each["reason"] == "outlier" for each in reply["predictions"]])


def test_true_rows_pass_without_a_warning(model):
    reply = model.predict(dissimilarities=columns(model, NEW))
    assert flagged(reply) <= 0.02
    assert reply["warnings"] == []


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (np.zeros_like, "only zeros"),
        (lambda rows: rows / 2, r"about 0\.(49|5|51) times"),
        (lambda rows: 100 * rows, "scale or unit"),
        (np.square, "look squared"),
        (lambda rows: 1 - rows, "similarities"),
        (lambda rows: rows[:, ::-1], "another order"),
    ],
)
def test_a_mistaken_batch_is_flagged_and_its_cause_is_named(model, mistake, cause):
    reply = model.predict(dissimilarities=mistake(columns(model, NEW)))
    assert flagged(reply) >= 0.85
    assert re.search(cause, reply["warnings"][0])
    assert all(
        bool(each["reason_detail"]) == (each["reason"] == "outlier")
        for each in reply["predictions"]
    )


def test_a_row_is_judged_alone_as_in_a_batch(model):
    rows = np.concatenate([columns(model, NEW[:10]), columns(model, NEW[:10]) * 0.8])
    alone = [
        model.predict(dissimilarities=[row], ids=[i])["predictions"][0]
        for i, row in enumerate(rows)
    ]
    assert model.predict(dissimilarities=rows)["predictions"] == alone


def test_a_duplicate_of_a_prototype_passes_even_where_all_other_objects_are_far_apart():
    vectors, labels = blobs(80, features=300, gap=5)
    model = loaded(
        {
            "dissimilarities": cdist(vectors, vectors).tolist(),
            "labels": labels.tolist(),
            "algorithm": "auto",
        }
    )
    own = vectors[[int(name) for name in model.prototype_ids]]
    for repeat in (
        own,
        own + np.random.default_rng(0).normal(scale=0.1, size=own.shape),
    ):
        assert flagged(model.predict(dissimilarities=cdist(repeat, own).round(2))) == 0


def laboratory(size, seed):
    values, labels = blobs(size, features=3, seed=seed)
    return np.c_[
        5.5 * np.exp(0.2 * values[:, 0]),
        0.4 + 0.04 * values[:, 1],
        140 + 3 * values[:, 2],
    ], labels


@pytest.mark.parametrize("algorithm", ["fsnpc-r", "mroc-lvq"])
def test_a_feature_in_other_units_is_flagged_by_name(algorithm):
    (known, labels), new, names = (
        laboratory(120, 0),
        laboratory(300, 1)[0],
        ["glucose", "haematocrit", "sodium"],
    )
    model = loaded(
        {
            "vectors": known.tolist(),
            "labels": labels.tolist(),
            "feature_names": names,
            "algorithm": algorithm,
        }
    )
    assert flagged(model.predict(vectors=new)) <= 0.02
    for name, factors in (
        ("glucose", [18, 1, 1]),
        ("glucose", [1 / 18, 1, 1]),
        ("haematocrit", [1, 100, 1]),
    ):
        reply = model.predict(vectors=new * factors)
        assert all(
            f"'{name}'" in each["reason_detail"] for each in reply["predictions"]
        )
        assert f"'{name}'" in reply["warnings"][0]


@given(st.integers(0, 999), st.integers(2, 40), st.sampled_from([1e-40, 1, 1e40]))
def test_training_values_lie_inside_their_ranges(seed, size, scale):
    rng = np.random.default_rng(seed)
    vectors = (
        scale
        * np.c_[
            rng.normal(size=size),
            rng.lognormal(0, 5, size),
            rng.integers(2, size=size),
            np.ones(size),
        ]
    )
    assert (
        RangeCheck.read(RangeCheck.fit(vectors).write())
        .flags(Measured(vectors, None, None, None))
        .reasons
        == {}
    )


def test_the_profiles_mathematics_agrees_with_scikit_learn_and_scipy():
    rows = blobs(60, features=5)[0] + blobs(60, features=1, seed=1)[0]
    found, expected = _gaussian(rows, ledoit_wolf=True), ledoit_wolf(rows)[0]
    np.testing.assert_allclose(found.covariance, expected, atol=0.005)
    distances = [
        mahalanobis(row, found.mean, np.linalg.inv(expected)) ** 2 for row in rows
    ]
    np.testing.assert_allclose(
        Gaussian(found.mean, expected).squared_distances(rows), distances
    )
