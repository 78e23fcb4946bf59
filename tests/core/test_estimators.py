import subprocess
import sys

import joblib
import numpy as np
import protolvq
import pytest
from protolvq import (
    FSNPC,
    SNPC,
    AutoLVQ,
    InvalidInputError,
    MedianGLVQ,
    MedianROCLVQ,
    SoftMedianLVQ,
)
from protolvq.runtime.threads import thread_count
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import make_moons
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.support import literal
from tests.support.data import blobs

MEDIAN = [
    MedianROCLVQ(2, sigma=0.1),
    MedianROCLVQ(sigma=0.1, solver="gem"),
    MedianGLVQ(2),
    SoftMedianLVQ(),
    AutoLVQ(),
]
PRECOMPUTED = [clone(model).set_params(metric="precomputed") for model in MEDIAN]
ALL = [
    *MEDIAN,
    MedianROCLVQ(),
    SNPC(epochs=30),
    FSNPC(epochs=30),
    FSNPC(relevance="local"),
]


@parametrize_with_checks([*ALL, *PRECOMPUTED])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_public_names():
    names = {"MedianROCLVQ", "MedianGLVQ", "SoftMedianLVQ", "SNPC", "FSNPC", "AutoLVQ"}
    assert set(protolvq.__all__) >= names | {
        "InvalidInputError",
        "ProtoLVQError",
        "load",
    }
    assert all(getattr(protolvq, name).__name__ == name for name in protolvq.__all__)


def test_serving_a_model_imports_neither_numba_nor_scikit_learn():
    code = (
        "import sys, protolvq_service.app; "
        "print({'numba', 'sklearn', 'matplotlib'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True).strip()
        == "set()"
    )


@pytest.mark.parametrize(
    ("module", "unneeded"),
    [
        ("protolvq.workflows.intake", "sklearn"),
        ("protolvq_service.cli", "scipy.spatial"),
    ],
)
def test_a_process_does_not_wait_for_libraries_that_it_may_never_use(module, unneeded):
    code = f"import sys, {module}; print({unneeded!r} in sys.modules)"
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True).strip()
        == "False"
    )


def test_model_selection_tools_take_a_precomputed_matrix():
    vectors, labels = blobs(90, gap=3)
    matrix, model = (
        cdist(vectors, vectors),
        MedianROCLVQ(sigma=0.1, metric="precomputed"),
    )
    on_matrix = cross_val_score(model, matrix, labels, scoring="roc_auc")
    np.testing.assert_array_equal(
        on_matrix,
        cross_val_score(MedianROCLVQ(sigma=0.1), vectors, labels, scoring="roc_auc"),
    )
    grid = {"prototypes_per_class": np.array([1, 2]), "sigma": np.array([0.03, 0.3])}
    assert (
        GridSearchCV(model, grid, error_score="raise").fit(matrix, labels).best_score_
        > 0.9
    )


@pytest.mark.parametrize("model", PRECOMPUTED)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("factor", [1e-200, 0.37, 1e200])
def test_rescaling_the_matrix_changes_nothing(model, classes, factor):
    vectors, labels = blobs(60, classes)
    matrix = np.round(2 * cdist(vectors, vectors))
    plain, scaled = (
        clone(model).fit(matrix, labels),
        clone(model).fit(matrix * factor, labels),
    )
    np.testing.assert_array_equal(scaled.prototype_indices_, plain.prototype_indices_)
    np.testing.assert_allclose(
        scaled.predict_proba(matrix * factor), plain.predict_proba(matrix), atol=1e-7
    )
    np.testing.assert_array_equal(
        scaled.unclassified(3 * matrix * factor), plain.unclassified(3 * matrix)
    )


@pytest.mark.parametrize(
    ("model", "size"),
    [*((model, 150) for model in ALL), (MedianROCLVQ(3, sigma=0.1), 6000)],
)
def test_one_seed_gives_one_model_on_any_number_of_threads(model, size):
    vectors, labels = blobs(size)
    first, second = (
        clone(model).set_params(n_jobs=n, random_state=5).fit(vectors, labels)
        for n in (1, 2)
    )
    np.testing.assert_array_equal(
        first.predict_proba(vectors), second.predict_proba(vectors)
    )


@pytest.mark.parametrize("model", PRECOMPUTED)
def test_prediction_reads_only_the_prototypes_columns_and_scores_by_the_literal_mu(
    model,
):
    vectors, labels = blobs(60, 3)
    matrix = cdist(vectors, vectors) + np.random.default_rng(0).random((60, 60))
    fitted = clone(model).fit(matrix, labels)
    chosen = fitted.prototype_indices_
    assert (labels[chosen] == fitted.prototype_labels_).all()
    sparse = np.full_like(matrix, np.nan)
    sparse[:, chosen] = matrix[:, chosen]
    expected = np.transpose([literal.mu(matrix, labels, chosen, k) for k in range(3)])
    if fitted.model_.scored_by == "responsibility":
        shares = fitted.predict_proba(matrix)
        others = np.transpose(
            [np.delete(shares, k, axis=1).max(axis=1) for k in range(3)]
        )
        expected = (shares - others) / (shares + others)
    np.testing.assert_allclose(fitted.class_scores(sparse), expected, atol=1e-15)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("gap", [0, 1, 8])
def test_with_one_prototype_a_class_responsibilities_rank_exactly_as_mu(seed, gap):
    vectors, labels = blobs(8 + 7 * seed, gap=gap, seed=seed)
    model, new = (
        MedianROCLVQ(sigma=0.1).fit(vectors, labels),
        blobs(200, gap=gap, seed=99)[0],
    )
    order = np.argsort(model.class_scores(new)[:, 1])
    assert (np.diff(model.predict_proba(new)[order, 1]) > 0).all()


@pytest.mark.parametrize("model", ALL)
@pytest.mark.parametrize("size", [2, 3, 12])
def test_objects_that_are_all_alike_give_finite_undecided_answers(model, size):
    vectors, labels = np.ones((size, 3)), np.arange(size) % 2
    model = (
        clone(model).set_params(prototypes_per_class=1)
        if isinstance(model, MedianROCLVQ | MedianGLVQ)
        else model
    )
    fitted = clone(model).fit(vectors, labels)
    np.testing.assert_allclose(fitted.predict_proba(vectors), 0.5, atol=0.2)
    assert fitted.unclassified(vectors + 1e6).all()


@pytest.mark.parametrize("model", ALL)
def test_remote_objects_are_outliers_and_ordinary_ones_are_not(model):
    vectors, labels = blobs(200, features=6)
    fitted, new = (
        clone(model).fit(vectors, labels).model_,
        blobs(3000, features=6, seed=1)[0],
    )
    assert fitted.answer(fitted.space.measure(new), new).outlier.mean() < 0.02
    assert fitted.answer(fitted.space.measure(new + 8), new + 8).outlier.all()


def test_soft_median_keeps_to_its_budget_and_follows_local_structure():
    (vectors, labels), (new, truth) = (
        make_moons(300, noise=0.15, random_state=seed) for seed in (0, 1)
    )
    model = SoftMedianLVQ(max_prototypes=8).fit(vectors, labels)
    assert len(model.prototype_indices_) <= 8
    assert (model.fuzzy_labels_.argmax(axis=1) == model.prototype_labels_).all()
    assert model.score(new, truth) > 0.96
    assert np.bincount(
        SoftMedianLVQ({0: 2, 1: 5}).fit(vectors, labels).prototype_labels_
    ).tolist() == [2, 5]
    assert AutoLVQ().fit(vectors, labels).score(new, truth) > 0.96


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (MedianROCLVQ(sigma=-1), "params.sigma"),
        (MedianROCLVQ(40), "only 30 objects"),
        (MedianGLVQ(metric="cosin"), "'cosin' is unknown"),
        (MedianGLVQ({0: 1}), "a number for each class"),
        (AutoLVQ(1), "each of the 2 classes"),
        (FSNPC(relevance="both"), "params.relevance"),
    ],
)
def test_bad_parameters_are_named(model, message):
    with pytest.raises(InvalidInputError, match=message):
        model.fit(*blobs())


def test_counts_per_class_may_name_float_labels_as_any_equal_number():
    vectors, labels = blobs()
    for counts in ({0: 1, 1: 3}, {0.0: 1, 1.0: 3}, {np.float32(0): 1, "1.0": 3}):
        assert MedianGLVQ(counts).fit(
            vectors, labels.astype(float)
        ).prototype_labels_.tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize("n_jobs", [1, 3, -1, -2, -50])
def test_n_jobs_counts_as_in_scikit_learn(n_jobs, monkeypatch):
    monkeypatch.delenv("NUMBA_NUM_THREADS")
    assert thread_count(n_jobs) == joblib.effective_n_jobs(n_jobs)
