import numpy as np
import pytest
from protolvq import GLVQ, GMLVQ, SNG, InvalidInputError, RelationalGLVQ
from protolvq.prototypes.glvq import free, kernels
from protolvq.prototypes.glvq.start import Span
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import make_moons
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.support.data import blobs

OWNERS, STARTS, STEEPNESS = np.array([0, 0, 0, 1, 2, 2]), np.array([0, 3, 4, 6]), 3.0
FREE = [
    GLVQ(),
    GLVQ(2, relevance="global"),
    SNG(3, relevance="local"),
    GMLVQ(2),
    GMLVQ(rank=1),
]
RELATIONAL = RelationalGLVQ(metric="precomputed")


@parametrize_with_checks(
    [
        model.set_params(n_jobs=1)
        for model in (GLVQ(), SNG(), GMLVQ(), RelationalGLVQ(), RELATIONAL)
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def literal_cost(distances, labels, reach, bounded=False):
    """From objects x prototypes distances, one term at a time."""
    total = 0
    for row, label in zip(distances, labels, strict=True):
        own, minus = np.sort(row[label == OWNERS]), row[label != OWNERS].min()
        weights = np.exp(-np.arange(len(own)) / reach) if reach else np.eye(len(own))[0]
        mu = (own - minus) / (abs(own) + abs(minus))
        terms = (
            1 / (1 + np.exp(-STEEPNESS * mu))
            if bounded
            else np.log(1 + np.exp(STEEPNESS * mu))
        )
        total += weights @ terms / weights.sum()
    return total


def differences(cost, at):
    return approx_fprime(
        at.ravel(), lambda flat: cost(flat.reshape(at.shape)), 1e-7
    ).reshape(at.shape)


def single(*arrays):
    """Training runs in float32, so the tests do too."""
    return [np.ascontiguousarray(each, np.float32) for each in arrays]


@pytest.mark.parametrize("bounded", [False, True])
@pytest.mark.parametrize("reach", [0.0, 1.5])
@pytest.mark.parametrize("metric", ["global", "local", "matrix"])
def test_gradients_match_finite_differences(metric, reach, bounded):
    rng = np.random.default_rng(0)
    data, labels = blobs(15, 3)
    vectors, weights = (
        rng.normal(size=(6, 4)),
        rng.normal(size=({"global": 1, "local": 6, "matrix": 3}[metric], 4)),
    )

    def cost(vectors, weights):
        gaps = data[:, None] - vectors
        return literal_cost(
            ((gaps @ weights.T if metric == "matrix" else gaps * weights) ** 2).sum(
                axis=2
            ),
            labels,
            reach,
            bounded,
        )

    gradients = (
        kernels.projected_gradients
        if metric == "matrix"
        else kernels.weighted_gradients
    )
    by_vectors, by_weights = gradients(
        *single(data),
        labels,
        *single(vectors, weights),
        kernels.Cost(STARTS, STEEPNESS, reach, bounded),
    )
    np.testing.assert_allclose(
        by_vectors, differences(lambda each: cost(each, weights), vectors), atol=1e-3
    )
    np.testing.assert_allclose(
        by_weights, differences(lambda each: cost(vectors, each), weights), atol=1e-3
    )


@pytest.mark.parametrize("power", [2, 5])
def test_the_relational_gradient_matches_finite_differences_also_at_negative_distances(
    power,
):
    data, labels = blobs(18, 3, features=2)
    squares = cdist(data, data) ** power
    squares /= squares.mean()
    mixing = np.random.default_rng(0).dirichlet(np.ones(10), 6)

    def distances(mixing):
        return (
            squares[:, :10] @ mixing.T
            - np.diag(mixing @ squares[:10, :10] @ mixing.T) / 2
        )

    assert (distances(mixing).min() < 0) == (power > 2)
    found = kernels.relational_gradient(
        *single(squares[:10], squares[:10, :10]),
        labels,
        *single(mixing),
        kernels.Cost(STARTS, STEEPNESS, 0.0),
    )
    expected = differences(
        lambda each: literal_cost(distances(each), labels, 0), mixing
    )
    np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())


def test_relational_scores_are_those_of_the_mixed_vectors():
    data, labels = blobs(90, 3)
    new = blobs(20, 3, seed=1)[0]
    model = RelationalGLVQ(2, max_prototypes=14, metric="precomputed").fit(
        cdist(data, data), labels
    )
    assert len(model.prototype_indices_) == 14
    assert model.coefficients_.min() >= 0
    np.testing.assert_allclose(model.coefficients_.sum(axis=1), 1)
    nearest = (
        cdist(new, model.coefficients_ @ data[model.prototype_indices_], "sqeuclidean")
        .reshape(-1, 3, 2)
        .min(2)
    )
    other = nearest[:, 1:].min(axis=1)
    rows = np.full((20, 90), np.nan)
    rows[:, model.prototype_indices_] = cdist(new, data[model.prototype_indices_])
    np.testing.assert_allclose(
        model.class_scores(rows)[:, 0],
        1 - 2 * nearest[:, 0] / (other + nearest[:, 0]),
        atol=1e-5,
    )
    squared = clone(model).set_params(squared=True).fit(cdist(data, data) ** 2, labels)
    np.testing.assert_allclose(
        squared.predict_proba(rows**2), model.predict_proba(rows), atol=1e-3
    )


def test_negative_relational_distances_keep_scores_in_range_and_in_step_with_labels():
    data, labels = blobs(120, features=2, gap=2.5)
    matrix = cdist(data, data) ** 3
    model = clone(RELATIONAL).fit(matrix, labels)
    rows, mixtures = matrix[:, model.prototype_indices_], model.model_.assignment
    assert (
        (rows / mixtures.unit) ** 2 @ mixtures.coefficients.T < mixtures.spreads
    ).any()
    scores, shares = model.class_scores(matrix), model.predict_proba(matrix)
    assert np.abs(scores).max() <= 1
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert np.mean(scores.argmax(axis=1) == labels) > 0.85 < model.score(matrix, labels)


@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_rescaling_the_matrix_changes_nothing(factor):
    data, labels = blobs()
    matrix = cdist(data, data)
    plain, scaled = (
        clone(RELATIONAL).fit(matrix, labels),
        clone(RELATIONAL).fit(matrix * factor, labels),
    )
    np.testing.assert_allclose(
        scaled.predict_proba(matrix * factor), plain.predict_proba(matrix), atol=1e-5
    )
    assert plain.unclassified(matrix[:1] * 1e250).all()


def test_more_mixtures_than_the_budget_are_refused():
    with pytest.raises(
        InvalidInputError, match="adds up to 6, above max_prototypes, 4"
    ):
        RelationalGLVQ(3, max_prototypes=4).fit(*blobs())


@pytest.mark.parametrize("model", [*FREE, RelationalGLVQ(2)])
def test_neither_threads_nor_units_nor_other_rows_change_an_answer(model):
    data, labels = blobs(90, 3)
    first, second = (
        clone(model).set_params(n_jobs=n).fit(data, labels) for n in (1, 2)
    )
    expected = first.predict_proba(data)
    np.testing.assert_array_equal(second.predict_proba(data), expected)
    np.testing.assert_array_equal(first.predict_proba(data[3:4]), expected[3:4])
    moved = data * 2.0**-40
    np.testing.assert_allclose(
        clone(model).fit(moved, labels).predict_proba(moved), expected, atol=1e-4
    )


@pytest.mark.parametrize("model", [*FREE, RelationalGLVQ(2)])
@pytest.mark.parametrize("shape", [(12, 3), (12, 40)])
def test_identical_objects_give_even_odds(model, shape):
    data = np.ones(shape)
    np.testing.assert_allclose(
        clone(model).fit(data, np.arange(12) % 2).predict_proba(data), 0.5, atol=0.01
    )


@pytest.mark.parametrize(
    "model", [GLVQ("auto", epochs="auto"), SNG(), GMLVQ("auto"), RelationalGLVQ(4)]
)
def test_several_prototypes_follow_a_curved_border(model):
    known, new = (
        make_moons(200, noise=0.1, random_state=0),
        make_moons(200, noise=0.1, random_state=1),
    )
    assert clone(model).fit(*known).score(*new) > 0.95


def test_the_neighbourhood_moves_a_prototype_that_glvq_leaves_stranded():
    data, labels = blobs(40, features=2)
    vectors = np.array([[1.5, 0], [9, 9], [0, 1.5]])
    for reach in (0.0, 1.0):
        cost = kernels.Cost(np.array([0, 2, 3]), 1.0, reach)
        moves = kernels.weighted_gradients(
            *single(data), labels, *single(vectors, np.ones((1, 2))), cost
        )[0]
        assert (moves[1] > 0).all() if reach else not moves[1].any()


@pytest.mark.parametrize(
    "model", [GLVQ(relevance="global"), SNG(2, relevance="global")]
)
@pytest.mark.parametrize("gap", [0.8, 2])
def test_relevances_find_the_features_that_matter_also_where_classes_overlap(
    model, gap
):
    relevances = clone(model).fit(*blobs(600, features=20, gap=gap)).relevances_
    np.testing.assert_allclose(relevances.sum(axis=1), 1)
    assert set(np.argsort(relevances[0])[-2:]) == {0, 1}


def test_gmlvq_finds_a_direction_that_no_single_feature_shows():
    rng, labels = np.random.default_rng(0), np.arange(300) % 2
    data = (
        rng.normal(size=(300, 1)) * [3, 3, 0]
        + rng.normal(size=(300, 3)) * 0.3
        + labels[:, None] * [1.5, 0, 0]
    )
    model = GMLVQ().fit(data, labels)
    lengths = model.omega_ @ model.omega_.T
    np.testing.assert_allclose(
        lengths, np.diag(np.sort(np.diag(lengths))[::-1]), atol=1e-6
    )
    assert np.trace(lengths) == pytest.approx(1)
    assert abs(model.omega_[0] @ [1, -1, 0]) / np.sqrt(2) > 0.9
    assert model.score(data, labels) > 0.93
    nearest = cdist(
        model.transform(data), model.transform(model.prototypes_), "sqeuclidean"
    )
    np.testing.assert_allclose(
        model.class_scores(data)[:, 1],
        (nearest[:, 0] - nearest[:, 1]) / nearest.sum(axis=1),
    )


def test_training_in_the_span_of_the_objects_changes_nothing(monkeypatch):
    data, labels = blobs(30, features=100, gap=4)
    short = GLVQ().fit(data, labels)
    monkeypatch.setattr(free, "Span", lambda data, shorten: Span(data, shorten=False))
    whole = GLVQ().fit(data, labels)
    np.testing.assert_allclose(short.prototypes_, whole.prototypes_, atol=1e-3)
    np.testing.assert_allclose(
        short.predict_proba(data), whole.predict_proba(data), atol=1e-3
    )
