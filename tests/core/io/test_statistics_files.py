"""SPSS's and Stata's files, and the dictionaries that they bring."""

import struct
import subprocess
import sys
from datetime import date, datetime

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from protolvq.dataset.dictionary import Column
from protolvq.errors import InvalidInputError, LimitExceededError
from protolvq.formats import read_metadata, read_vectors
from protolvq.io.dictionaries import brought_dictionary
from protolvq.io.pieces import pieces
from protolvq.io.sheet import first_rows, read_sheet
from protolvq.io.source import NO_LIMITS, FileLimits
from protolvq.kinds.suggest import guess_kind

# Where a .sav file notes its number of rows.
SAV_ROW_COUNT = slice(80, 84)


def columns_of(path, limits=NO_LIMITS):
    header, *rows = read_sheet(path, limits).rows
    padded = [row.cells + [""] * (row.width - len(row.cells)) for row in rows]
    return dict(zip(header.cells, map(list, zip(*padded, strict=True)), strict=True))


def write_study(path, **options):
    frame = pd.DataFrame(
        {
            "id": ["p1", "p2", "p3", "p4"],
            "smoker": [1, 2, 9, np.nan],
            "nyha": [1, 2, 2, 3],
            "pain": [0, 4, 10, 7],
            "crp": [0.1, 995, -1, 12.5],
            "ward": ["A", "X", "", "Ö"],
        }
    )
    pyreadstat.write_sav(
        frame,
        str(path),
        variable_value_labels={
            "smoker": {1: "no", 2: "yes", 9: "unknown"},
            "nyha": {1: "I", 2: "II", 3: "III", 4: "IV"},
            "pain": {0: "none", 10: "worst"},
            "crp": {998: "haemolysed"},
        },
        missing_ranges={
            "smoker": [9],
            "crp": [{"lo": 990, "hi": float("inf")}, -1],
            "ward": ["X"],
        },
        variable_measure={"nyha": "ordinal", "pain": "ordinal"},
        **options,
    )
    return path


@pytest.mark.parametrize("options", [{}, {"compress": True}, {"row_compress": True}])
def test_spss_cells_are_codes_and_declared_gaps_are_empty(tmp_path, options):
    assert columns_of(write_study(tmp_path / "upload", **options)) == {
        "id": ["p1", "p2", "p3", "p4"],
        "smoker": ["1", "2", "", ""],
        "nyha": ["1", "2", "2", "3"],
        "pain": ["0", "4", "10", "7"],
        "crp": ["0.1", "", "", "12.5"],
        "ward": ["A", "", "", "Ö"],
    }


def test_spss_brings_its_labels_and_its_codes_for_a_gap(tmp_path):
    expected = {
        "smoker": {"type": "category", "values": "1=no|2=yes", "missing": "9"},
        "nyha": {"type": "number", "values": "1=I|2=II|3=III|4=IV"},
        "pain": {"values": "0=none|10=worst"},
        "crp": {"missing": "-1|990|995|998"},
        "ward": {"missing": "X"},
    }
    assert list(brought_dictionary(write_study(tmp_path / "upload"), NO_LIMITS)) == [
        Column(name=name, usual_gaps=True, **fields)
        for name, fields in expected.items()
    ]


def test_other_files_and_folders_bring_no_dictionary(tmp_path):
    (tmp_path / "text.sav").write_text("id,x\na,1\n")
    assert not brought_dictionary(tmp_path / "text.sav", NO_LIMITS)
    assert not brought_dictionary(tmp_path, NO_LIMITS)


@pytest.mark.parametrize("version", [114, 117, 118, 119])
def test_stata_files_of_each_version_are_read_by_the_table_readers(tmp_path, version):
    frame = pd.DataFrame(
        {
            "id": ["a", "b", "é"],
            "single": np.array([0.1, np.nan, 123456792], np.float32),
            "label": pd.Categorical(["ill", "well", "ill"]),
        }
    )
    path = tmp_path / "upload"
    frame.to_stata(path, write_index=False, version=version)
    table = read_vectors(path)
    assert table.ids == ["a", "b", "é"]
    np.testing.assert_array_equal(table.values[:, 0], [0.1, np.nan, 123456792])
    assert read_metadata(path).text["label"] == ["0", "1", "0"]
    assert list(brought_dictionary(path, NO_LIMITS)) == [
        Column(name="label", type="category", values="0=ill|1=well", usual_gaps=True)
    ]


def test_statas_lettered_gaps_are_empty_but_letters_in_text_are_not(tmp_path):
    path = tmp_path / "upload"
    pyreadstat.write_dta(
        pd.DataFrame({"arm": ["a", "b", "a"], "smoker": [1, "a", "z"]}),
        str(path),
        missing_user_values={"smoker": ["a", "z"]},
        variable_value_labels={"smoker": {1: "yes", "a": "refused"}},
    )
    assert columns_of(path) == {"arm": ["a", "b", "a"], "smoker": ["1", "", ""]}
    smoker = brought_dictionary(path, NO_LIMITS).get("smoker")
    assert smoker.missing == (".a", ".z")
    assert smoker.values == (("1", "yes"),)


def test_dates_in_any_format_are_iso_text(tmp_path):
    path = tmp_path / "upload"
    moment = datetime(2021, 7, 2, 3, 4, 5)
    frame = pd.DataFrame({"day": [date(2021, 7, 2)], "at": [moment], "stay": [93_784]})
    pyreadstat.write_sav(frame, str(path), variable_format={"stay": "TIME8"})
    assert columns_of(path) == {
        "day": ["2021-07-02"],
        "at": ["2021-07-02 03:04:05"],
        "stay": ["26:03:04"],
    }

    periods = {"tw": "2021-07-02", "tm": "2021-07-01", "tq": "2021-07-01"}
    periods |= {"th": "2021-07-01", "td": "2021-07-02", "tc": "2021-07-02 03:04:05"}
    frame = pd.DataFrame({unit: [moment] for unit in periods})
    frame.to_stata(path, write_index=False, convert_dates={u: u for u in periods})
    assert columns_of(path) == {unit: [text] for unit, text in periods.items()}

    frame = pd.DataFrame({"day": [366.0]})
    pyreadstat.write_dta(frame, str(path), variable_format={"day": "%tdDD/NN/CCYY"})
    assert columns_of(path) == {"day": ["1961-01-01"]}


@pytest.mark.parametrize("noted_rows", [4, -1])
def test_limits_hold_whether_or_not_the_file_notes_its_rows(tmp_path, noted_rows):
    path = write_study(tmp_path / "upload")
    content = bytearray(path.read_bytes())
    content[SAV_ROW_COUNT] = struct.pack("<i", noted_rows)
    path.write_bytes(content)
    assert columns_of(path, FileLimits(rows=4))["id"] == ["p1", "p2", "p3", "p4"]
    for limits in (FileLimits(rows=3), FileLimits(columns=1), FileLimits(bytes=50)):
        with pytest.raises(LimitExceededError):
            columns_of(path, limits)


@pytest.mark.parametrize("program", ["SPSS", "Stata"])
@pytest.mark.parametrize("share", [0.01, 0.1, 0.5, 0.9])
def test_a_file_that_is_cut_short_is_refused(tmp_path, program, share):
    path = tmp_path / "upload"
    write = pyreadstat.write_sav if program == "SPSS" else pyreadstat.write_dta
    write(pd.DataFrame({"x": np.arange(500.0)}), str(path))
    content = path.read_bytes()
    path.write_bytes(content[: int(share * len(content))])
    for read in (columns_of, brought_dictionary):
        with pytest.raises(InvalidInputError, match=f"the {program} file is damaged"):
            read(path, NO_LIMITS)


def test_a_variable_without_a_name_is_refused_and_crashes_nothing(tmp_path):
    path = tmp_path / "upload"
    pyreadstat.write_sav(pd.DataFrame({"AGE": [1.0], "CRP": [2.0]}), str(path))
    path.write_bytes(path.read_bytes().replace(b"AGE", b"\0\0\0"))
    with pytest.raises(InvalidInputError, match="the SPSS file is damaged"):
        columns_of(path)


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta])
def test_a_large_file_is_never_taken_for_text(tmp_path, write):
    path = tmp_path / "upload"
    write(pd.DataFrame({"note": ["otu1,otu2\n" * 20] * 12_000}), str(path))
    assert list(pieces(path, NO_LIMITS)) == []
    assert first_rows(path.read_bytes()[:100_000], 5) == []
    assert guess_kind(path, "vectors", refused=True) is None


def test_pandas_is_not_needed(tmp_path):
    script = (
        "import sys; sys.modules['pandas'] = None\n"
        "from protolvq.formats import read_metadata\n"
        "print(read_metadata(sys.argv[1], {'label': 'nyha'}).text['label'])"
    )
    command = [sys.executable, "-c", script, write_study(tmp_path / "upload")]
    assert subprocess.check_output(command, text=True) == "['1', '2', '2', '3']\n"
