import numpy as np
import pytest
from protolvq import FSNPC, SNPC
from protolvq.kinds.vectors.space import vector_cohort
from protolvq.prototypes.fuzzy import likelihood
from protolvq.prototypes.fuzzy.kernels import Codebook, Rates, descend
from protolvq.runtime.context import Runtime
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from tests.support import literal
from tests.support.data import blobs

WIDTH, STEP = 0.7, 1e-6


def codebook(relevance_rows, crisp=False):
    rng = np.random.default_rng(1)
    labels = np.eye(3)[[0, 1, 2, 1]] if crisp else rng.dirichlet(np.ones(3), 4)
    return Codebook(
        rng.normal(size=(4, 5)), labels, rng.dirichlet(np.full(5, 5), relevance_rows)
    )


def after_one_step(book, vector, rates):
    moved = Codebook(*(part.copy() for part in book))
    descend(vector[None], np.array([1]), np.array([0]), 0, moved, WIDTH, rates)
    return moved


def gradient(book, vector, part):
    def cost(flat):
        return literal.local_cost(
            vector,
            1,
            *book._replace(**{part: flat.reshape(getattr(book, part).shape)}),
            WIDTH,
        )

    return approx_fprime(getattr(book, part).ravel(), cost, 1e-7).reshape(
        getattr(book, part).shape
    )


@pytest.mark.parametrize("crisp", [False, True])
@pytest.mark.parametrize("relevance_rows", [1, 4])
def test_steps_follow_the_finite_difference_gradients(relevance_rows, crisp):
    book, vector = codebook(relevance_rows, crisp), np.linspace(-1, 1, 5)
    moved = after_one_step(
        book, vector, Rates(STEP, 0.0 if crisp else 0.1, STEP, 1e9, 0.0)
    )
    np.testing.assert_allclose(
        (book.vectors - moved.vectors) / STEP,
        gradient(book, vector, "vectors"),
        atol=1e-6,
    )
    expected = book.relevances - STEP * gradient(book, vector, "relevances")
    np.testing.assert_allclose(
        moved.relevances,
        expected / expected.sum(axis=1, keepdims=True),
        rtol=0,
        atol=1e-12,
    )
    assert (moved.labels == book.labels).all() == crisp


def test_the_window_stops_prototypes_but_never_labels():
    book, vector = codebook(1), np.linspace(-1, 1, 5)
    moved = after_one_step(book, vector, Rates(0.1, 0.1, 0.0, 1e9, 0.249))
    expected = book.labels - 0.1 * gradient(book, vector, "labels")
    np.testing.assert_array_equal(moved.vectors, book.vectors)
    np.testing.assert_allclose(
        moved.labels, expected / expected.sum(axis=1, keepdims=True), atol=1e-7
    )


def test_snpc_updates_only_where_lc_times_its_complement_is_above_the_window():
    book, vector = codebook(1, crisp=True), np.linspace(-1, 1, 5)
    cost = literal.local_cost(vector, 1, *book, WIDTH)
    for window, moves in (
        (0.99 * cost * (1 - cost), True),
        (1.01 * cost * (1 - cost), False),
    ):
        assert (
            after_one_step(book, vector, Rates(0.1, 0.0, 0.0, 1e9, window)).vectors
            != book.vectors
        ).any() == moves


def test_two_overlapping_gaussians_as_in_the_papers_first_experiment():
    classes = [
        multivariate_normal([0, 0], 0.8**2),
        multivariate_normal([3.05, 0], 1.2**2),
    ]
    known, new = (
        np.concatenate([each.rvs(900, seed + i) for i, each in enumerate(classes)])
        for seed in (0, 10)
    )
    labels = np.repeat([0, 1], 900)

    def true_confidence(points):
        densities = np.array([each.pdf(points) for each in classes])
        return densities.max(axis=0) / densities.sum(axis=0)

    assert true_confidence(new).mean() == pytest.approx(0.94, abs=0.01)
    model = FSNPC(25).fit(known, labels)
    assert model.score(new, labels) >= 0.92
    purity, overlap = (
        model.fuzzy_labels_.max(axis=1),
        true_confidence(model.prototypes_),
    )
    assert (overlap < 0.8).sum() >= 2
    assert purity[overlap < 0.8].max() < 0.9
    assert np.median(purity[overlap > 0.99]) > 0.95
    ambiguous = model.model_.answer(model.model_.space.measure(new)).ambiguous
    assert ambiguous.sum() >= 20
    assert (true_confidence(new[ambiguous]) < 0.8).mean() > 0.9


@pytest.mark.parametrize("relevance", ["local", "global"])
def test_relevance_moves_from_noise_to_the_real_features(relevance):
    vectors, labels = load_breast_cancer(return_X_y=True)
    noisy = np.c_[
        scale(vectors), np.random.default_rng(0).normal(size=(len(labels), 100))
    ]
    relevances = FSNPC(relevance=relevance).fit(noisy, labels).relevances_
    np.testing.assert_allclose(relevances.sum(axis=1), 1)
    assert relevances[:, :30].mean() > 2 * relevances[:, 30:].mean()


@pytest.mark.parametrize("model", [SNPC(), FSNPC(), FSNPC(relevance="local")])
@pytest.mark.parametrize("factor", [1e-9, 1e12])
def test_defaults_give_the_same_answers_at_any_scale(model, factor):
    vectors, labels = blobs(90, 3)
    expected = model.fit(vectors, labels).predict_proba(vectors)
    moved = (vectors + 100) * factor
    np.testing.assert_allclose(
        model.fit(moved, labels).predict_proba(moved), expected, atol=1e-4
    )


def test_a_rare_class_still_owns_a_prototype_and_is_ranked():
    rng = np.random.default_rng(0)
    labels = (np.arange(2000) < 40).astype(int)
    vectors = rng.normal(size=(2000, 3)) + 1.5 * labels[:, None]
    model = FSNPC(2).fit(vectors, labels)
    assert set(model.prototype_labels_) == {0, 1}
    scores = model.predict_proba(vectors)[:, 1]
    assert (scores[:40, None] > scores[40:]).mean() > 0.9


@pytest.mark.parametrize("features", [5, 200])
def test_the_likelihood_fit_equals_logistic_regression(features):
    vectors, labels = blobs(90, 3, features)
    vectors = scale(vectors)
    model = likelihood.fit(vector_cohort(vectors, labels, "abc"), [3.0], Runtime())[
        0
    ].model
    expected = (
        LogisticRegression(C=1 / 3, tol=1e-9, max_iter=1000)
        .fit(vectors, labels)
        .predict_proba(vectors)
    )
    np.testing.assert_allclose(
        model.shares(model.space.measure(vectors)), expected, atol=2e-3
    )
