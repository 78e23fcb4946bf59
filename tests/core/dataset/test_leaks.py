import numpy as np
import pandas as pd
import protolvq
import pytest
from protolvq.api import dry_run
from protolvq.errors import InvalidInputError
from protolvq.kinds.matrix.structure import check_training_matrix
from protolvq.screening.leaks import separating_columns
from protolvq.screening.repeats import by_columns
from scipy.spatial.distance import cdist

SIZE = 60
RNG = np.random.default_rng(0)
CODES = RNG.permutation(SIZE) % 2
LABELS = [str(code) for code in CODES]
NOISE = RNG.normal(size=(SIZE, 3))


def read(name, column, kind="vectors", **fields):
    rows = np.column_stack([NOISE, column])
    return dry_run(
        **{kind: rows}, columns=["a", "b", "c", name], labels=LABELS, **fields
    )


@pytest.mark.parametrize("kind", ["vectors", "records"])
@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("x", np.arange(SIZE) * 3),
        ("x", RNG.permutation(SIZE) + 500),
        ("x", 20210000 + 100 * RNG.integers(1, 13, SIZE) + RNG.integers(1, 29, SIZE)),
        ("visit_date", RNG.integers(44000, 44900, SIZE)),
        ("x", 1 - CODES),
        ("x", np.where(CODES, 2, RNG.choice([1, 3], SIZE))),
        ("x", np.where(CODES, RNG.normal(size=SIZE), np.nan)),
        ("Subject", np.arange(SIZE) % 20),
    ],
)
def test_an_id_a_date_or_the_labels_copy_is_left_out_unless_it_is_named(
    kind, name, column
):
    options = {"impute": "median"} if kind == "vectors" else {}
    reading = read(name, column, kind, **options)["reading"]
    assert reading["n_features"] == 3
    assert repr(name) in " ".join(reading["left_out"])
    assert (
        read(name, column, kind, feature_names=["a", name], **options)["reading"][
            "n_features"
        ]
        == 2
    )


def test_a_strong_marker_stays():
    found = read("x", CODES + RNG.normal(0, 0.1, SIZE))
    assert found["reading"]["n_features"] == 4
    assert "'x'" in found["warnings"][0]


@pytest.mark.parametrize("kind", ["vectors", "records"])
@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("x", np.append(1 - CODES[:1], CODES[1:])),
        (
            "x",
            np.linspace(100_000, 999_000, SIZE).astype(int)[RNG.permutation(SIZE)]
            + RNG.integers(0, 999, SIZE),
        ),
        ("PlateID", RNG.integers(0, 4, SIZE)),
        ("x", RNG.integers(44000, 44900, SIZE)),
        ("visit_date", RNG.normal(size=SIZE)),
    ],
)
def test_what_may_be_either_draws_a_question(kind, name, column):
    with pytest.raises(InvalidInputError) as refusal:
        read(name, column, kind)
    (asked,) = refusal.value.questions
    assert asked["column"] == name
    leaving_out, using = asked["choices"][-2:]
    assert (
        read(name, column, kind, **leaving_out["options"])["reading"]["n_features"] == 3
    )
    assert read(name, column, kind, **using["options"])["reading"]["n_features"] == 4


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
    found = dry_run(vectors=pd.DataFrame(columns), labels=LABELS)
    assert (
        found["warnings"],
        found["reading"]["n_features"],
        found["reading"]["grouping"],
    ) == ([], 7, None)


def test_one_of_many_columns_may_separate_few_objects_by_chance():
    values, labels = (
        np.random.default_rng(0).normal(size=(12, 5000)),
        ["a"] * 6 + ["b"] * 6,
    )
    assert (values[:6].max(axis=0) < values[6:].min(axis=0)).any()
    assert separating_columns(values, labels) == []


def test_patients_are_recognised_without_a_telling_name():
    patients = np.repeat(np.arange(20), [2, 4] * 10)
    columns = {"tube": patients.tolist(), "ward": ["a", "b"] * 30}
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(len(patients), 10))
    alike = 2 * rng.normal(size=(20, 10))[patients] + noise
    assert "'tube'" in by_columns(columns, alike, is_matrix=False).evidence
    assert by_columns(columns, noise, is_matrix=False) is None


@pytest.mark.parametrize("sign", ["ids", "values", "duplicates", "column"])
def test_repeats_of_a_patient_with_random_labels_show_no_skill(sign):
    rng, patients = np.random.default_rng(0), np.repeat(np.arange(40), 4)
    noise = {"values": 0.05, "duplicates": 0}.get(sign, 0.5)
    table = pd.DataFrame(
        rng.normal(size=(40, 12))[patients] + noise * rng.normal(size=(160, 12))
    ).add_prefix("m")
    table = table.assign(patient=patients + 100) if sign == "column" else table
    ids = (
        [f"P{patient:02}_v{row % 4}" for row, patient in enumerate(patients)]
        if sign == "ids"
        else None
    )
    fields = {
        "vectors": table,
        "ids": ids,
        "labels": rng.permutation(40)[patients] % 2,
        "algorithm": "soft-median",
    }
    model = protolvq.train(**fields, n_jobs=1)
    assert model.reading["grouping"].startswith("40 subjects")
    assert model.report["auroc"]["value"] < 0.7
    assert dry_run(**fields, groups=np.arange(160))["reading"]["grouping"] is None


@pytest.mark.parametrize(
    "metric", ["euclidean", "sqeuclidean", "cityblock", "cosine", "braycurtis"]
)
@pytest.mark.parametrize("seed", range(5))
def test_similarities_are_told_from_dissimilarities_without_the_diagonal(metric, seed):
    points = np.random.default_rng(seed).uniform(size=(40, 2 + 3 * seed))
    apart = 1 - np.eye(40)
    distances = cdist(points, points, metric) * apart
    assert check_training_matrix(distances) == distances.max()
    with pytest.raises(InvalidInputError, match="similarities without its diagonal"):
        check_training_matrix((100 - distances) * apart)
