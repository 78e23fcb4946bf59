import numpy as np
import pytest
from protolvq.errors import InvalidInputError
from protolvq.kinds.matrix.structure import check_training_matrix
from scipy.spatial.distance import cdist

SIZE = 60
RNG = np.random.default_rng(0)
CODES = RNG.permutation(SIZE) % 2
LABELS = [str(code) for code in CODES]
NOISE = RNG.normal(size=(SIZE, 3))


@pytest.mark.parametrize(
    ("name", "column", "words"),
    [
        ("x", np.arange(SIZE) * 3, "counts upwards"),
        ("x", RNG.permutation(SIZE) + 500, "looks like an id"),
        ("x", RNG.choice(900_000, SIZE, replace=False) + 100_000, "looks like an id"),
        ("PlateID", RNG.integers(0, 4, SIZE), "looks like an id"),
        ("x", 20210000 + 100 * RNG.integers(1, 13, SIZE) + RNG.integers(1, 29, SIZE), "looks like a date"),
        ("x", RNG.integers(44000, 44900, SIZE), "looks like a date"),
        ("visit_date", RNG.normal(size=SIZE), "looks like a date"),
        ("x", 1 - CODES, "gives away the label"),
        ("x", CODES + RNG.normal(0, 0.1, SIZE), "gives away the label"),
        ("x", np.where(CODES, 2, RNG.choice([1, 3], SIZE)), "gives away the label"),
        ("x", np.where(CODES, RNG.normal(size=SIZE), np.nan), "gives away the label"),
        ("Subject", np.arange(SIZE) % 20, "repeats like a patient id"),
        ("x", np.where(np.arange(SIZE) % 9, RNG.normal(50, 5, SIZE), -99), "holds -99"),
    ],
)
def test_a_suspect_column_is_named(name, column, words):
    found = column_warnings(np.column_stack([NOISE, column]), ["a", "b", "c", name], LABELS, grouped=False)
    assert any(words in warning and repr(name) in warning for warning in found), found
    assert not any(repr(other) in warning for warning in found for other in "abc")


@pytest.mark.parametrize("seed", range(20))
def test_ordinary_measurements_raise_no_warning(seed):
    rng = np.random.default_rng(seed)
    columns = {
        "age": rng.integers(20, 90, SIZE),
        "birth_weight": rng.normal(3400, 500, SIZE).round(),
        "platelets": rng.normal(250, 60, SIZE).round(),
        "pulse": rng.integers(60, 100, SIZE),
        "sex": rng.integers(0, 2, SIZE),
        "uric_acid": rng.normal(5, 1, SIZE),
        "marker": CODES * 1.5 + rng.normal(size=SIZE),
    }
    assert column_warnings(np.column_stack(list(columns.values())), list(columns), LABELS, grouped=False) == []


def test_one_of_many_columns_may_separate_few_objects_by_chance():
    values, labels = np.random.default_rng(0).normal(size=(12, 5000)), ["a"] * 6 + ["b"] * 6
    assert (values[:6].max(axis=0) < values[6:].min(axis=0)).any()
    assert giveaway_warnings(values, [f"g{i}" for i in range(5000)], labels) == []


def test_patients_are_recognised_without_a_telling_name():
    patients = np.repeat(np.arange(20), [2, 4] * 10)
    labels = [str(patient % 3 == 0) for patient in patients]
    assert "'tube'" in repeat_warnings({"tube": patients.tolist(), "ward": ["a", "b"] * 30}, labels)[0]
    assert repeat_warnings({"tube": patients.tolist(), "ward": ["a", "b"] * 30}, LABELS) == []


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cityblock", "cosine", "braycurtis"])
@pytest.mark.parametrize("seed", range(5))
def test_similarities_are_told_from_dissimilarities_without_the_diagonal(metric, seed):
    points = np.random.default_rng(seed).uniform(size=(40, 2 + 3 * seed))
    apart = 1 - np.eye(40)
    distances = cdist(points, points, metric) * apart
    assert check_training_matrix(distances) == distances.max()
    with pytest.raises(InvalidInputError, match="similarities without its diagonal"):
        check_training_matrix((100 - distances) * apart)
