"""Drift: silent without it, and naming the marker with it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from protolvq.evaluation.drift import share_test
from scipy.stats import fisher_exact

from tests.support.models import drift_of, loaded

NAMES = [f"m{number}" for number in range(8)]


def cohort(size, seed, share=0.5):
    rng = np.random.default_rng(seed)
    truth = (rng.random(size) < share).astype(int)
    return rng.normal(size=(size, 8)) + np.outer(
        truth, [2, 1.5, 1, 1, 0.5, 0.5, 0, 0]
    ), truth


@pytest.fixture(scope="module", params=["panel", "fsnpc-r"])
def model(request):
    rows, truth = cohort(200, 0)
    return loaded(
        {
            "vectors": rows,
            "labels": truth,
            "columns": NAMES,
            "algorithm": request.param,
            "validation": {"folds": 2},
        }
    )


def test_like_objects_raise_no_alarm_at_any_volume(model):
    sizes = [10, 30, 30, 30, 100, 100, 300, 1000, 3000, 20_000]
    assert [
        drift_of(model, vectors=cohort(size, seed)[0]).features
        for seed, size in enumerate(sizes, 1)
    ] == [[]] * 10


@pytest.mark.parametrize("column", [0, 3])
def test_a_shifted_marker_is_named_first_with_its_size(model, column):
    rows = cohort(200, 5)[0]
    rows[:, column] -= 0.8 * rows[:, column].std()
    found = drift_of(model, vectors=rows)
    assert (found.features[0], found.explained_by_class_shares) == (
        NAMES[column],
        False,
    )
    assert found.shifts[0].size == pytest.approx(-0.8, abs=0.3)


def test_a_wider_spread_is_drift_too(model):
    rows = cohort(500, 5)[0]
    rows[:, 2] = 3 * rows[:, 2] - 1
    assert drift_of(model, vectors=rows).features[0] == "m2"


def test_another_mix_of_classes_is_called_that(model):
    found = drift_of(model, vectors=cohort(1000, 5, share=0.9)[0])
    assert found.detected
    assert found.explained_by_class_shares
    assert found.class_shares["1"] == pytest.approx(0.9, abs=0.1)


@given(st.integers(1, 60), st.integers(1, 60), st.randoms())
def test_the_share_test_is_fishers(first, second, random):
    hits = random.randint(0, first), random.randint(0, second)
    table = [[hits[0], first - hits[0]], [hits[1], second - hits[1]]]
    expected = min(
        1, 2 * min(fisher_exact(table, side).pvalue for side in ("less", "greater"))
    )
    assert share_test(
        *map(np.array, (hits[0] / first, first, hits[1] / second, second))
    )[1] == pytest.approx(expected)
