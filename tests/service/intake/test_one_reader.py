"""Every kind of table goes through one reader, so the same mess has the same outcome in
each.
"""

from dataclasses import FrozenInstanceError, replace

import numpy as np
import pandas as pd
import protolvq
import pytest
from protolvq.answering.query import Query
from protolvq.dataset.objects import Dataset
from protolvq.errors import InvalidInputError
from protolvq.io.source import NO_LIMITS, Source
from protolvq.kinds.inputs import find_kind
from protolvq.workflows.batches import Batch
from pydantic import ValidationError

from tests.support.models import loaded

SIZE = 12
IDS, TUBES, CLASSES = (
    [f"s{row}" for row in range(SIZE)],
    range(101, 101 + 3 * SIZE, 3),
    ["case", "ctl"] * 6,
)
VALUES = pd.DataFrame(
    np.random.default_rng(0).integers(10, 90, (SIZE, 4)) + 0.5,
    IDS,
    [f"Otu{j}" for j in range(4)],
)
TABLES = ["vectors", "records", "series", "abundances"]


def labels(ids=IDS, name="id"):
    """In reverse order, so that a join by position gets every label wrong."""
    return pd.DataFrame({name: ids, "label": CLASSES})[::-1].to_csv(index=False)


def assert_is_whole(found):
    spec, values = found
    assert [spec.classes[code] for code in spec.labels] == CLASSES
    assert [np.ravel(each).tolist() for each in values] == VALUES.to_numpy().tolist()
    return spec


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("title", ["", "Exported,2024-01-02\n"])
def test_rs_header_without_a_corner_loses_no_object(read, kind, title):
    spec = assert_is_whole(
        read(**{kind: title + VALUES.to_csv(index_label=False)}, labels=labels())
    )
    assert spec.ids == IDS


@pytest.mark.parametrize("kind", TABLES)
def test_a_title_is_listed_as_left_out(read, kind):
    spec = assert_is_whole(
        read(**{kind: "Our study\n" + VALUES.to_csv(index_label="id")}, labels=labels())
    )
    assert spec.reading.left_out == ["1 row above the table"]


@pytest.mark.parametrize("kind", ["records", "abundances"])
def test_a_first_object_never_passes_for_the_header(read, kind):
    with pytest.raises(InvalidInputError, match="header"):
        read(
            **{kind: VALUES.assign(Otu0=VALUES.Otu0.round()).to_csv(header=False)},
            labels=labels(),
        )


@pytest.mark.parametrize("kind", TABLES[:3])
@pytest.mark.parametrize(
    "units", [",mg,mg,mg,mg", "Units,mV,mV,mV,mV", "Patient code,years,mg/l,kg,cm"]
)
def test_a_row_of_units_is_left_out_and_a_failed_object_is_not(read, kind, units):
    header, body = VALUES.to_csv(index_label="id").split("\n", 1)
    assert (
        "units"
        in assert_is_whole(
            read(**{kind: f"{header}\n{units}\n{body}"}, labels=labels())
        ).warnings[0]
    )
    with pytest.raises(InvalidInputError, match=r"'n\.d\.'"):
        read(
            **{kind: f"{header}\ns0,n.d.,n.d.,n.d.,n.d.\n{body.split(maxsplit=1)[1]}"},
            labels=labels(),
        )


@pytest.mark.parametrize(
    ("kind", "header"),
    [*((kind, True) for kind in TABLES), ("vectors", False), ("series", False)],
)
def test_numeric_ids_under_an_unusual_name_are_never_joined_by_position(
    read, kind, header
):
    files = {
        kind: VALUES.set_axis(pd.Index(TUBES, name="tube")).to_csv(header=header),
        "labels": labels(TUBES, "tube"),
    }
    with pytest.raises(InvalidInputError, match=r"id_column|ids"):
        read(**files)
    assert_is_whole(read({"id_column": "tube"}, **files))


def test_columns_of_classes_are_votes(read):
    shares = np.tile([[0.75, 0.25], [0.0, 1.0]], (6, 1))
    content = pd.DataFrame(shares, IDS, ["case", "ctl"]).to_csv(index_label="id")
    spec, _ = read(
        {"label_column": ["case", "ctl"]}, vectors=VALUES.to_csv(), labels=content
    )
    assert (spec.masses, spec.reading.votes) == (
        shares.tolist(),
        "one column for each class: 'case', 'ctl'",
    )


def test_peoples_names_serve_to_join_and_are_not_kept(read):
    names = [
        f"{first} {last}"
        for first in ("Ann", "Bob", "Cy")
        for last in ("Ash", "Birch", "Cedar", "Dow")
    ]
    spec = assert_is_whole(
        read(
            vectors=VALUES.set_axis(pd.Index(names, name="name")).to_csv(),
            labels=labels(names, "name"),
        )
    )
    assert "Birch" not in spec.model_dump_json()


def test_feature_names_pick_channels_and_loci(read):
    series = (
        "id,label,"
        + ",".join(f"{lead}_{at}" for lead in "AB" for at in range(3))
        + "\n"
    )
    series += "".join(
        f"{name},{CLASSES[row]},1,2,3,{row},5,7\n" for row, name in enumerate(IDS)
    )
    spec, values = read({"feature_names": ["B"]}, series=series)
    assert (spec.columns, values[2].tolist()) == (["B"], [[2, 5, 7]])
    profiles = [
        {"adk": row + 1, "gyr": -9 if row == 2 else 7, "rec": 1} for row in range(SIZE)
    ]
    spec, values = read(
        {
            "sequences": profiles,
            "labels": CLASSES,
            "feature_names": ["gyr", "adk"],
            "missing_values": [-9],
        }
    )
    assert (spec.columns, values[1], values[2]) == (
        ["gyr", "adk"],
        ("7", "2"),
        ("", "3"),
    )


def test_a_batch_reads_the_first_number_of_bare_series_as_predict_does(tmp_path):
    rows = np.random.default_rng(0).normal(size=(260, 9)).round(2)
    rows[:, 0] = 0
    rows[::2, 4] += 4
    model = loaded(
        {
            "series": rows[:SIZE],
            "labels": CLASSES,
            "positive_class": "case",
            "metric": "dtw",
        }
    )
    np.savetxt(path := tmp_path / "new.csv", rows, "%.17g", ",")
    stretches = Batch(Query(), model.target, {"series": path}, NO_LIMITS, tmp_path)
    found = [answer for each in stretches for answer in each.answers.rows(0, len(rows))]
    assert (
        found
        == model.predict(series=path)["predictions"]
        == model.predict(series=rows)["predictions"]
    )


def test_a_large_array_trains_the_same_model_as_its_list():
    rows = np.random.default_rng(0).normal(size=(SIZE, 2600))
    options = {
        "labels": CLASSES,
        "positive_class": "case",
        "algorithm": "median-glvq",
        "validation": {"folds": 0},
    }
    assert (
        protolvq.train(vectors=rows, **options).prototypes()
        == protolvq.train(vectors=rows.tolist(), **options).prototypes()
    )


def test_a_dataset_never_changes():
    objects = Dataset("vectors", VALUES.to_numpy(), IDS, None)
    noted = objects.with_notes(["a warning"], ["a row"], layout="a table")
    assert (
        objects.warnings,
        objects.reading.left_out,
        noted.warnings,
        noted.reading.left_out,
    ) == (
        (),
        [],
        ["a warning"],
        ["a row"],
    )
    with pytest.raises(FrozenInstanceError):
        objects.ids = None
    with pytest.raises(ValidationError, match="frozen"):
        objects.reading.layout = "another"


@pytest.mark.parametrize("kind", ["vectors", "spectra"])
def test_tables_of_spectra_without_ids_are_guarded_as_vectors_are(tmp_path, kind):
    frame = pd.DataFrame(
        np.random.default_rng(0).uniform(1, 9, (SIZE, 200)),
        columns=map(str, np.arange(2000.5, 2200)),
    )
    frame.to_parquet(path := tmp_path / "table.parquet")
    source, reader = Source({kind: path}, wanted=list(frame)), find_kind(kind).from_file
    numbers = [str(row) for row in range(SIZE)]
    assert reader(replace(source, known_ids=set(numbers))).ids == numbers
    with pytest.raises(InvalidInputError, match="there is no column 'tube'"):
        reader(
            replace(
                source,
                id_column="tube",
                id_column_is_elsewhere=True,
                known_ids=set(IDS),
            )
        )
    frame.assign(tube=TUBES).to_parquet(path)
    assert "No column of ids" in reader(source).warnings[-1]


@pytest.mark.parametrize("n_rows", [SIZE - 2, SIZE + 2])
def test_a_labels_file_without_ids_or_roles_must_be_as_long_as_the_data(read, n_rows):
    vectors = VALUES.assign(label=CLASSES).to_csv(index=False)
    facts = "age,weight\n" + "50.5,70.5\n" * n_rows
    with pytest.raises(
        InvalidInputError, match=f"there are {n_rows} for {SIZE} objects"
    ):
        read({"label_column": "label"}, vectors=vectors, labels=facts)
