from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from protolvq.kinds.matrix.space import matrix_cohort
from protolvq.prototypes.median import kernels, search
from protolvq.prototypes.median.objectives import (
    GEMObjective,
    GLVQObjective,
    ROCObjective,
)
from protolvq.runtime.context import Runtime
from scipy.spatial.distance import cdist

from tests.support import literal
from tests.support.data import blobs


@st.composite
def problems(draw):
    """Small matrices with ties, duplicates, zeros, asymmetry and a diagonal that need
    not be zero.
    """
    classes, size = draw(st.integers(2, 4)), draw(st.integers(12, 40))
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    vectors, labels = blobs(size, classes, seed=int(rng.integers(10**6)))
    if draw(st.booleans()):
        vectors[: size // 3] = vectors[-(size // 3) :]
    matrix = cdist(vectors, vectors) + draw(st.sampled_from([0, 1.5])) * rng.random(
        (size, size)
    )
    matrix = np.floor(matrix / 2) if draw(st.booleans()) else matrix
    return (
        matrix,
        labels,
        rng.integers(1, 4, classes),
        draw(st.sampled_from([0.001, 0.01, 0.1, 1.0])),
    )


def run(matrix, labels, counts, make_objective):
    cohort = matrix_cohort(matrix, labels, [str(code) for code in range(len(counts))])
    found = search.SwapSearch(
        cohort, np.array(counts), make_objective(cohort.class_sizes), Runtime()
    )
    found.run()
    assert all(before < after for before, after in pairwise(found.history))
    assert np.bincount(labels[found.prototypes]).tolist() == list(counts)
    assert len(set(found.prototypes)) == sum(counts)
    return found


@given(problems())
def test_swap_solver_ends_where_no_single_swap_raises_the_literal_objective(problem):
    matrix, labels, counts, sigma = problem
    found = run(matrix, labels, counts, lambda sizes: ROCObjective(sizes, sigma))
    value = literal.smoothed_auroc(matrix, labels, found.prototypes, sigma)
    assert found.history[-1] == pytest.approx(value, abs=1e-6)
    for swapped in literal.single_swaps(labels, found.prototypes):
        assert literal.smoothed_auroc(matrix, labels, swapped, sigma) <= value + 1e-7


@given(problems())
def test_gem_ends_where_no_single_swap_raises_its_bound(problem):
    matrix, labels, counts, sigma = problem
    found = run(matrix, labels, counts, lambda sizes: GEMObjective(sizes, sigma))
    assert found.history[-1] == pytest.approx(
        literal.smoothed_auroc(matrix, labels, found.prototypes, sigma), abs=1e-6
    )
    bound = literal.gem_bound(matrix, labels, found.prototypes, found.prototypes, sigma)
    for swapped in literal.single_swaps(labels, found.prototypes):
        assert (
            literal.gem_bound(matrix, labels, found.prototypes, swapped, sigma)
            <= bound + 1e-6
        )


@given(problems())
def test_glvq_ends_where_no_single_swap_raises_the_literal_objective(problem):
    matrix, labels, counts, _ = problem
    found = run(matrix, labels, counts, GLVQObjective)
    value = literal.glvq(matrix, labels, found.prototypes)
    assert found.history[-1] == pytest.approx(value, abs=1e-7)
    assert (
        max(
            literal.glvq(matrix, labels, each)
            for each in literal.single_swaps(labels, found.prototypes)
        )
        <= value + 1e-8
    )


@pytest.mark.parametrize("sigma", [0.002, 0.01, 0.1, 1.0])
def test_interpolated_pair_sum_equals_the_direct_one(sigma):
    rng = np.random.default_rng(0)
    inside, outside = (
        np.r_[rng.uniform(-1, 1, 700), -1, 1],
        np.r_[np.round(rng.normal(0, 0.2, 900), 1), -1, 1],
    )
    expected = literal.expit((inside[:, None] - outside) / sigma).mean()
    assert kernels.direct_pair_mean(inside, outside, sigma) == pytest.approx(
        expected, abs=1e-12
    )
    assert kernels.interpolated_pair_mean(inside, outside, sigma) == pytest.approx(
        expected, abs=1e-8
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_sampled_search_on_a_large_asymmetric_matrix_nears_the_exhaustive_one(
    classes, monkeypatch
):
    vectors, labels = blobs(2400, classes, 8)
    matrix = cdist(vectors, vectors) + np.random.default_rng(0).random(len(labels))
    sampled = run(matrix, labels, [1] * classes, lambda sizes: ROCObjective(sizes, 0.1))
    assert sampled.history[-1] == pytest.approx(
        literal.smoothed_auroc(matrix, labels, sampled.prototypes, 0.1), abs=1e-6
    )
    monkeypatch.setattr(search, "_MOST_OBJECTS_WITHOUT_SAMPLING", len(labels))
    monkeypatch.setattr(search, "class_medoids", lambda *_: sampled.prototypes)
    exhaustive = run(
        matrix, labels, [1] * classes, lambda sizes: ROCObjective(sizes, 0.1)
    )
    assert exhaustive.history[0] == pytest.approx(sampled.history[-1])
    assert exhaustive.history[-1] < sampled.history[-1] + 0.001
