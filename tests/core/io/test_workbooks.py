"""Merged cells, and headers of two rows."""

import csv

import openpyxl
import pandas as pd
import pytest
from protolvq.dataset.reading import Notes
from protolvq.errors import InvalidInputError
from protolvq.formats import read_metadata, read_vectors
from protolvq.io.source import NO_LIMITS
from protolvq.io.table import read_table

from tests.support.data import shared


@pytest.fixture
def save(tmp_path):
    """Save lines of cells as a workbook, or as CSV if nothing is said of merges."""

    def save(lines, merged=None, margin=0):
        path = tmp_path / "upload.xlsx"
        rows = [line.split(",") for line in lines]
        if merged is None:
            path.write_text("\n".join(lines))
            return path
        book = openpyxl.Workbook()
        for row in [[]] * margin + rows:
            cells = [int(cell) if cell.isdecimal() else cell or None for cell in row]
            book.active.append([None] * margin + cells)
        for name in merged.split():
            cells = openpyxl.worksheet.cell_range.CellRange(name)
            cells.shift(margin, margin)
            book.active.merge_cells(cells.coord)
        book.save(path)
        return path

    return save


def lines_of(path, expected=()):
    grid, rest = read_table(path, NO_LIMITS, Notes(), expected)
    grid = grid.completed(rest, lambda count: None)
    return [",".join(grid.header), *(",".join(row.cells) for row in grid.rows)]


@pytest.mark.parametrize("margin", [0, 2])
def test_each_row_of_a_merged_cell_gets_its_value(save, margin):
    lines = ["Study", "", "ward,id,age", "ICU,a,50", ",b,", "Gen,c,", ",d,", ",e,7"]
    path = save(lines, "A1:C2 A4:A5 C4:C5 A6:A7", margin)
    assert lines_of(path) == [
        "ward,id,age",
        "ICU,a,50",
        "ICU,b,50",
        "Gen,c,",
        "Gen,d,",
        ",e,7",
    ]


def test_rows_that_are_merged_throughout_are_not_doubled(save):
    path = save(["id,x", ",", "a,1", ",", "b,2"], "A1:A2 B1:B2 A3:A4 B3:B4 A5:A99")
    assert lines_of(path) == ["id,x", "a,1", "b,2"]


@pytest.mark.parametrize("value", ["120", "120/80", "<5"])
def test_a_measurement_across_columns_is_refused_by_its_cell(save, value):
    path = save(["id,sbp,dbp,dx", "a,130,80,x", f"b,{value},,y"], "B3:C3", margin=25)
    with pytest.raises(InvalidInputError, match="merged cell AA28:AB28"):
        lines_of(path)


def test_a_word_across_columns_holds_for_each_and_a_total_stays_one(save):
    lines = ["id,cough,fever,n", "a,yes,no,1", "b,no,,2", "c,no,no,3", "Total,,,6"]
    assert lines_of(save(lines, "B3:C3 A5:C5"))[2:] == ["b,no,no,2", "c,no,no,3"]


BODY = ["P1,42,M,2,40,alive", "P2,53,F,6,42,died", "P3,60,F,7,35,died"]
NAMES = "id,age,sex,crp,albumin,outcome"
HEADERS = {
    "ends above": ("id,Person,,Lab,,outcome", ",age,sex,crp,albumin,", "A1:A2 F1:F2"),
    "ends below": (",Person,,Lab,,", NAMES, ""),
    "all in bands": ("Patient,,,Lab,,Result", NAMES, "A1:C1"),
    "one band": ("id,age,sex,Lab,,outcome", ",,,crp,albumin,", "A1:A2 B1:B2 D1:E1"),
    "units": ("id,age,sex,Lab,,outcome", ",years,,crp,albumin,", "A1:A2 D1:E1"),
    "repeated bands": ("id,Person,Person,Lab,Lab,outcome", ",age,sex,crp,albumin,", ""),
}


@pytest.mark.parametrize("expected", [[], ["outcome"]])
@pytest.mark.parametrize("form", ["merged", "unmerged", "csv", "csv with a title"])
@pytest.mark.parametrize("header", HEADERS)
def test_a_header_of_two_rows_gives_the_fields_names(save, header, form, expected):
    upper, lower, merges = HEADERS[header]
    title = ["Sepsis study"] if "title" in form else []
    merged = {"merged": merges, "unmerged": ""}.get(form)
    path = save([*title, upper, lower, *BODY], merged)
    assert lines_of(path, expected) == [NAMES, *BODY]


@pytest.mark.parametrize("merged", [None, "A1:A2 B1:C1 D1:F1"])
@pytest.mark.parametrize(
    ("upper", "lower", "names"),
    [
        ("id,Day 0,,Day 3,,", ",CRP,Hb,CRP,Hb,pH", "Day 0 CRP,Day 0 Hb,Day 3 CRP"),
        ("id,CRP,,Hb,,", ",0,3,0,3,7", "CRP 0,CRP 3,Hb 0"),
        ("id,2019,,2020,,", ",a,b,a,b,c", "2019 a,2019 b,2020 a"),
    ],
)
def test_a_name_that_comes_twice_gets_its_band(save, merged, upper, lower, names):
    table = read_vectors(save([upper, lower, "P1,1,2,3,4,5", "P2,6,7,8,9,1"], merged))
    assert table.feature_names[:3] == names.split(",")
    assert table.ids == ["P1", "P2"]
    assert table.values.tolist() == [[1, 2, 3, 4, 5], [6, 7, 8, 9, 1]]


def test_a_name_keeps_the_band_that_it_had_in_training(save):
    path = save(["id,Day 0,", ",CRP,Hb", "P1,1,2"])
    assert lines_of(path, ["Day 0 CRP", "Hb"])[0] == "id,Day 0 CRP,Hb"


def test_two_levels_of_columns_from_pandas(tmp_path):
    columns = pd.MultiIndex.from_product([["pre", "post"], ["a", "b"]])
    index = pd.Index(["P1", "P2"], name="id")
    frame = pd.DataFrame([[1, 2, 3, 4], [5, 6, 7, 8]], index, columns)
    frame.to_csv(tmp_path / "t.csv")
    frame.to_excel(tmp_path / "t.xlsx")
    for name in ("t.csv", "t.xlsx"):
        assert lines_of(tmp_path / name) == [
            "id,pre a,pre b,post a,post b",
            "P1,1,2,3,4",
            "P2,5,6,7,8",
        ]


@pytest.mark.parametrize(
    "upper", ["id,,Day 0,,,Day 3,", "Person,,Day 0,,,Day 3,", ",Lab,,,,,Other"]
)
def test_bands_that_do_not_tell_columns_apart_are_refused(save, upper):
    path = save([upper, "id,a,b,c,a,b,c", "P1,1,2,3,4,5,6", "P2,1,2,3,4,5,7"])
    with pytest.raises(InvalidInputError, match="line 1: the header has two rows"):
        lines_of(path)


@pytest.mark.parametrize(
    "lines",
    [
        ["id,dx,,site", "P1,case,late,north", "P2,ctl,,south", "P3,flu,,east"],
        ["id,a,,b", "P1,n.d.,n.d.,n.d.", "P2,1,2,3", "P3,4,5,6"],
        ["id,a,,b", ",1,2,3", "P2,1,2,3", "P3,4,5,6"],
    ],
)
def test_an_object_below_a_header_with_a_gap_stays_an_object(save, lines):
    assert lines_of(save(lines)) == lines


def test_a_title_of_two_cells_names_no_column(save):
    lines = [",a,b,c", "7,1,2,3", "8,4,5,6"]
    assert lines_of(save(["Study:,sepsis", *lines])) == lines


def test_rows_that_describe_assays_are_not_taken_for_bands(save):
    lines = [",,SeqId,1-1,2-1", ",,Target,A,B", "id,plate,,,", "P1,x,,1,2", "P2,x,,3,4"]
    grid, _ = read_table(save(lines), NO_LIMITS, Notes(), ())
    assert grid.header != ["id", "plate", "Target", "A", "B"]


def test_units_beside_a_merged_heading_are_left_out(save):
    table = read_vectors(save(["id,crp", ",mg/L", "P1,1", "P2,2"], "A1:A2"))
    assert (table.ids, table.feature_names) == (["P1", "P2"], ["crp"])


def test_a_labels_file_may_have_two_rows_of_header_and_merged_labels(save):
    lines = ["id,Clinic,", ",dx,ward", "P1,case,A", "P2,,B", "P3,ctl,B"]
    table = read_metadata(save(lines, "A1:A2 B1:C1 B3:B4"), {"label": "dx"})
    assert table.ids == ["P1", "P2", "P3"]
    assert table.text["label"] == ["case", "case", "ctl"]


def test_the_shared_workbooks():
    with shared("cases/merged-cells/unmerged.csv").open() as file:
        wards = {row["patient_id"]: row["ward"] for row in csv.DictReader(file)}
    table = read_metadata(shared("cases/merged-cells/t.xlsx"), {"label": "ward"})
    assert dict(zip(table.ids, table.text["label"], strict=True)) == wards
    lines = lines_of(shared("cases/two-row-header/t.xlsx"), ["outcome"])
    assert lines[:2] == [f"patient_{NAMES}", "P001,42,M,1.8,40,alive"]


def test_bands_above_names_above_units(save):
    lines = ["id,Baseline,,Day 3,", ",CRP,Hb,CRP,Hb", ",mg/L,g/L,mg/L,g/L"]
    path = save([*lines, "P1,1,2,3,4", "P2,5,6,7,8"], "A1:A3 B1:C1 D1:E1")
    table = read_vectors(path)
    assert table.feature_names == [
        "Baseline CRP",
        "Baseline Hb",
        "Day 3 CRP",
        "Day 3 Hb",
    ]
    assert table.values.tolist() == [[1, 2, 3, 4], [5, 6, 7, 8]]


def test_a_merged_heading_of_labels_marks_two_rows_of_header(save):
    lines = ["Nr,CRP,,dx", ",2020,2021,", "1,5,6,a", "2,7,8,b"]
    path = save(lines, "A1:A2 B1:C1 D1:D2")
    assert lines_of(path, ["dx"]) == ["Nr,2020,2021,dx", *lines[2:]]
