"""A first object never passes for the header because one of its values was named."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from protolvq.errors import InvalidInputError, answered
from protolvq.io.source import NO_LIMITS
from protolvq.workflows.intake import read_training
from protolvq.workflows.requests import Training

SIZE = 24
CLASSES = ["case", "control"] * (SIZE // 2)
IDS = {
    "coded": [f"P{row:03}" for row in range(SIZE)],
    "named": [f"{letter}anna" for letter in "ABCDEFGHIJKLMNOPQRSTUVWX"],
}


def measurements(seed=0, width=4):
    values = np.random.default_rng(seed).uniform(1, 99, (width, SIZE))
    return [[f"{value:.4f}" for value in column] for column in values]


def below(first_row, columns):
    return [[cell, *cells] for cell, cells in zip(first_row, columns, strict=True)]


def read(folder, tables, **options):
    """Train's reading of tables, which are given as lists of columns."""
    files = {}
    for part, columns in tables.items():
        files[part] = folder / f"{part}.csv"
        rows = zip(*columns, strict=True)
        files[part].write_text("".join(",".join(row) + "\n" for row in rows))
    request = Training(**{"positive_class": "case"} | options)
    return read_training(request, files, NO_LIMITS)[0].reading


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 99),
    ids=st.sampled_from([None, *IDS]),
    place=st.integers(0, 4),
    has_own_file=st.booleans(),
)
def test_naming_a_class_asks_and_the_answer_keeps_every_object(
    tmp_path_factory, seed, ids, place, has_own_file
):
    folder = tmp_path_factory.mktemp("bare")
    columns = measurements(seed)
    id_columns = [IDS[ids]] if ids else []
    tables = {"vectors": [*id_columns, *columns[:place], CLASSES, *columns[place:]]}
    if has_own_file and ids:
        tables = {"vectors": id_columns + columns, "labels": [*id_columns, CLASSES]}
    options = {"label_column": "case", "unlabelled": "skip"}
    with pytest.raises(InvalidInputError, match="looks like an object") as refusal:
        read(folder, tables, **options)
    (asked,) = refusal.value.questions
    reading = read(folder, tables, **answered(options, asked["choices"][0]))
    assert reading.classes == {"case": 12, "control": 12}


@pytest.mark.parametrize("kind", ["vectors", "records", "series"])
@pytest.mark.parametrize("option", [{"label_column": "case"}, {"id_column": "P000"}])
def test_no_kind_of_table_loses_its_first_object(tmp_path, kind, option):
    tables = {kind: [IDS["coded"], CLASSES, *measurements()]}
    with pytest.raises(InvalidInputError, match="looks like an object"):
        read(tmp_path, tables, **option)


@pytest.mark.parametrize(
    "header",
    [
        ["case", "a", "b", "c", "d"],
        ["case", "x1", "x2", "x3", "x4"],
        ["case", "7157", "672", "1956", "25"],
        ["dx", "7157", "672", "1956", "25"],
    ],
)
def test_a_header_may_hold_a_class_or_numbers(tmp_path, header):
    tables = {"vectors": below(header, [CLASSES, *measurements()])}
    reading = read(tmp_path, tables, label_column=header[0])
    assert reading.classes == {"case": 12, "control": 12}


@pytest.mark.parametrize(
    "first",
    [
        ["pilot", "7.1", "50.2", "9", "31"],
        ["P999", "<0.5", "50.2", "9", "31"],
        ["P999", "1", "2", "3", "4"],
        ["P999", "10.5", "20.5", "30.5", "40.5"],
    ],
)
@pytest.mark.parametrize("kind", ["vectors", "records"])
def test_an_odd_first_row_is_asked_about_and_may_be_the_header(tmp_path, kind, first):
    columns = [IDS["coded"], *measurements(), CLASSES]
    tables = {kind: below([*first, "case"], columns)}
    options = {"label_column": "case"}
    with pytest.raises(InvalidInputError, match="looks like an object") as refusal:
        read(tmp_path, tables, **options)
    _, is_header = refusal.value.questions[0]["choices"]
    reading = read(tmp_path, tables, **answered(options, is_header))
    assert reading.classes == {"case": 12, "control": 12}


def test_a_header_above_categories_is_not_asked_about(tmp_path):
    genotypes = ["AA", "AB", "BB"] * (SIZE // 3)
    columns = [["rs1", *genotypes], ["rs2", *sorted(genotypes)], ["case", *CLASSES]]
    assert read(tmp_path, {"records": columns}, label_column="case").n_objects == SIZE


def test_the_labels_file_tells_that_a_first_cell_is_no_id(tmp_path):
    columns = [IDS["named"], *measurements(width=3)]
    tables = {
        "vectors": below(["who", "45", "62", "53"], columns),
        "labels": [["who", *IDS["named"]], ["label", *CLASSES]],
    }
    assert read(tmp_path, tables, id_column="who").n_objects == SIZE
