"""Dictionaries as people save them, and REDCap's own."""

import csv
import gzip
import io
import json
from typing import get_args

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from protolvq.dataset.dictionary import FIELDS, Column, Role, Value
from protolvq.errors import InvalidInputError
from protolvq.io.dictionaries import dictionary_as_csv, read_dictionary
from protolvq.io.source import NO_LIMITS

ROWS = [
    list(FIELDS),
    ["mrn", "id", "", "", "", "", "", ""],
    ["dx", "label", "", "", "", "", "", "99"],
    ["ferritin", "feature", "number", "µg/L", "0.5", "2000", "", ""],
    ["smoker", "feature", "category", "", "", "", "1=no|2=yes, often", "9"],
    ["nyha", "feature", "number", "", "1", "4", "", "-999|-888"],
]
COLUMNS = [
    Column(name="mrn", role="id"),
    Column(name="dx", role="label", missing=("99",)),
    Column(
        name="ferritin",
        role="feature",
        type="number",
        unit="µg/L",
        minimum=0.5,
        maximum=2000,
    ),
    Column(
        name="smoker",
        role="feature",
        type="category",
        values=(Value("1", "no"), Value("2", "yes, often")),
        missing=("9",),
    ),
    Column(
        name="nyha",
        role="feature",
        type="number",
        minimum=1,
        maximum=4,
        missing=("-999", "-888"),
    ),
]


def delimited(rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue()


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append([int(cell) if cell.isdecimal() else cell for cell in row])
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "upload"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_dictionary(path, NO_LIMITS)

    return read


AS_JSON = [column.model_dump() | {"gaps": 3} for column in COLUMNS]
SAVED = {
    "commas": delimited(ROWS),
    "tabs": delimited(ROWS, "\t"),
    "bars": delimited(ROWS, "|"),
    "decimal commas": delimited(ROWS, ";").replace("0.5", "0,5"),
    "windows": delimited(ROWS).encode("cp1252"),
    "utf-16": delimited(ROWS, "\t").encode("utf-16"),
    "gzip": gzip.compress(delimited(ROWS).encode()),
    "xlsx": workbook([["Codebook"], [], *ROWS]),
    "capitals": delimited([map(str.title, ROWS[0]), *ROWS[1:]]).replace("fea", "FEA"),
    "reversed": delimited(row[::-1] for row in ROWS),
    "titles": delimited([["Name", "My study"], [], *ROWS[:3], [""] * 8, *ROWS[3:]]),
    "comments": delimited([["# by Ann"], *ROWS[:3], ["# labs"], *ROWS[3:]]),
    "short rows": "\n".join(line.rstrip(",") for line in delimited(ROWS).splitlines()),
    "free text": delimited([*row, "Description", "note"] for row in ROWS),
    "row numbers": delimited([place or "", *row] for place, row in enumerate(ROWS)),
    "R's gaps": delimited([*(c or "NA" for c in row[:-1]), row[-1]] for row in ROWS),
    "json": json.dumps(AS_JSON),
    "a reply": json.dumps({"reading": {}, "dictionary": AS_JSON}).encode("utf-8-sig"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_dictionary_reads_the_same_however_it_is_saved(read, form):
    found = read(SAVED[form])
    assert list(found.dictionary) == COLUMNS
    assert not found.is_foreign


def test_bars_between_codes_are_not_taken_for_the_separator(read):
    rows = [f"q{number},97|98|99" for number in range(60)]
    found = read("\n".join(["One|two|three", "name,missing,unit", *rows])).dictionary
    assert {column.missing for column in found} == {("97", "98", "99")}


def test_rows_about_one_column_add_up(read):
    found = read("name,role,missing\nx,feature,98\nx,,99=refused\nNA,,NA\n").dictionary
    assert list(found) == [
        Column(name="x", role="feature", missing=("98", "99")),
        Column(name="NA", missing=("NA",)),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\nname,mising\nx,9", "line 2: the heading 'mising'"),
        ("name,role,Role\nx,id,label", "line 1: the heading 'role' is repeated"),
        ("name,role\n\nx,outcome", "line 3: the role is 'outcome'.*'label'"),
        ("name,type\nx,text", "line 2: the type is 'text'.*'category'"),
        ("name,role\nx,id\ny,\nx,label", "line 4: the role of 'x' is given both"),
        ("name,role\n,id", "line 2: the name is missing"),
        ("name,minimum,maximum\nx,5,1", "line 2: the minimum of 'x' is above"),
        ("name,maximum\nx,high", "line 2: the maximum is 'high'"),
        ("name;maximum\nx;2.000", "line 2: .* fraction or a number of thousands"),
        ("name,missing\nx,98,99", "line 2: a cell stands under no heading"),
        ("name;missing\nx;98,99", "line 2: .* looks like several"),
        ("name,missing\nx,97-99", "line 2: .* looks like several"),
        ("name,values\nx,1=no; 2=yes", "line 2: .* looks like several"),
        ("name,role\n# age,ignore", "line 2: it begins with #"),
        ("name|values|missing|unit\nx|1|2", "line 2: it has too few cells"),
        ("id,age\n1,50", "needs the heading 'name'"),
        ("", "needs the heading 'name'"),
        ('[{"name": "x"}, {"name": "y", "max": 1}]', "entry 2: 'max' is not one of"),
        ('[{"name": "x"},\n]', "not valid JSON"),
        ('{"x": {"role": "id"}}', "a list with one object for each column"),
    ],
)
def test_what_cannot_be_understood_is_refused_with_its_place(read, content, message):
    with pytest.raises(InvalidInputError, match=message):
        read(content)


AWKWARD = st.sampled_from(
    ["-", "+", "-999", "NA", "name", "=1+1", "'-", "# n", "98,99", "<=40", "a\\"]
)
TEXTS = AWKWARD | st.text("ab19 '\"#=+-@|\\,;<>!.µ\t", max_size=8).map(
    str.strip
).filter(bool)
LIMITS = st.none() | st.floats(allow_nan=False, allow_infinity=False)


@st.composite
def columns(draw):
    codes = draw(st.lists(TEXTS, unique=True, max_size=5))
    n_values = draw(st.integers(0, len(codes)))
    kind = draw(st.sampled_from([None, "number", "category"]))
    ends = [None, None] if kind == "category" else [draw(LIMITS), draw(LIMITS)]
    if None not in ends:
        ends.sort()
    return Column(
        name=draw(TEXTS),
        role=draw(st.sampled_from([None, *get_args(Role)])),
        type=kind,
        unit=draw(st.none() | TEXTS),
        minimum=ends[0],
        maximum=ends[1],
        values=tuple(Value(code, draw(st.none() | TEXTS)) for code in codes[:n_values]),
        missing=tuple(codes[n_values:]),
        range=[-1.5, 2],
        categories={draw(TEXTS): 2},
        gaps=0,
        note=draw(TEXTS),
    )


@settings(
    max_examples=300,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
@given(st.lists(columns(), max_size=4, unique_by=lambda column: column.name))
def test_what_is_written_is_read_back_and_holds_no_formula(read, written):
    text = dictionary_as_csv(written)
    found = read(text).dictionary
    assert [column.stated() for column in found] == [
        column.stated() for column in written
    ]
    for row in csv.reader(io.StringIO(text), quoting=csv.QUOTE_NONNUMERIC):
        assert not any(str(cell).startswith(tuple("=+@")) for cell in row)
        assert not any(cell.startswith("-") for cell in row if isinstance(cell, str))


def test_the_written_file_shows_what_was_observed():
    column = Column(name="x", maximum=9, range=[1, 2.5], categories={"a": 2}, gaps=1)
    assert list(csv.reader(io.StringIO(dictionary_as_csv([column])))) == [
        [*FIELDS, "usual_gaps", "range", "categories", "gaps", "note"],
        ["x", "", "", "", "", "9", "", "", "", "1 to 2.5", "a (2)", "1", ""],
    ]


DOWNLOAD_HEADINGS = [
    "Variable / Field Name",
    "Field Type",
    "Choices, Calculations, OR Slider Labels",
    "Text Validation Type OR Show Slider Number",
    "Text Validation Min",
    "Text Validation Max",
    "Identifier?",
    "Form Name",
    "Field Label",
]
API_HEADINGS = [
    "field_name",
    "field_type",
    "select_choices_or_calculations",
    "text_validation_type_or_show_slider_number",
    "text_validation_min",
    "text_validation_max",
    "identifier",
    "form_name",
    "field_label",
]
SMOKING = '1, No | 2, <b style="color:red">Yes</b>, often|3, <5 &amp; >1 | -9, ?'
PROJECT = [
    [*field, "visit", 'A "label",\nin two lines']
    for field in [
        ["study_no", "text", "", "integer", "1", "", "y"],
        ["surname", "text", "", "", "", "", "y"],
        ["seen", "text", "", "date_dmy", "", "today", ""],
        ["remarks", "notes", "", "", "", "", ""],
        ["scan", "file", "", "", "", "", ""],
        ["intro", "descriptive", "", "", "", "", ""],
        ["ward", "text", "", "", "", "", ""],
        ["crp", "text", "", "number_1dp_comma_decimal", "0,5", "500", ""],
        ["dbp", "text", "", "integer", "20", "[sbp]", ""],
        ["bmi", "calc", "round([kg]/[m]^2, 1)", "", "", "", ""],
        ["pain", "slider", "none | some | worst", "number", "", "10", ""],
        ["smoker", "radio", SMOKING, "", "", "", ""],
        ["births", "dropdown", "1, 0 | 2, 1 | 3, more", "autocomplete", "", "", ""],
        ["died", "yesno", "", "", "", "", ""],
        ["fasting", "truefalse", "", "", "", "", ""],
        ["race", "checkbox", "1, White | B, Black | -99, Unknown", "", "", "", ""],
    ]
]
BOX = {"type": "category", "values": "0=Unchecked|1=Checked"}
EXPORTED = {
    "study_no": {"role": "id"},
    "surname": {"role": "ignore"},
    "seen": {"role": "ignore"},
    "remarks": {"role": "ignore"},
    "scan": {"role": "ignore"},
    "intro": {"role": "ignore"},
    "ward": {},
    "crp": {"type": "number", "minimum": 0.5, "maximum": 500},
    "dbp": {"type": "number", "minimum": 20},
    "bmi": {"type": "number"},
    "pain": {"type": "number", "minimum": 0, "maximum": 10},
    "smoker": {"type": "category", "values": "1=No|2=Yes, often|3=<5 & >1|-9=?"},
    "births": {"type": "category", "values": "1=0|2=1|3=more"},
    "died": {"type": "category", "values": "0=No|1=Yes"},
    "fasting": {"type": "category", "values": "0=False|1=True"},
    "race___1": BOX,
    "race___b": BOX,
    "race____99": BOX,
    "visit_complete": {"role": "ignore"},
    "visit_timestamp": {"role": "ignore"},
}
REDCAP = {
    "download": delimited([DOWNLOAD_HEADINGS, *PROJECT]).encode("utf-8-sig"),
    "semicolons": delimited([DOWNLOAD_HEADINGS, *PROJECT], ";"),
    "xlsx": workbook([DOWNLOAD_HEADINGS, *PROJECT]),
    "api": delimited([API_HEADINGS, *PROJECT]),
    "from R": delimited([API_HEADINGS, *([c or "NA" for c in row] for row in PROJECT)]),
    "json": json.dumps([dict(zip(API_HEADINGS, row, strict=True)) for row in PROJECT]),
}


@pytest.mark.parametrize("form", REDCAP)
def test_redcaps_dictionary_describes_the_columns_of_its_export(read, form):
    found = read(REDCAP[form])
    assert found.is_foreign
    assert list(found.dictionary) == [
        Column(name=name, usual_gaps=True, **fields)
        for name, fields in EXPORTED.items()
    ]


def test_redcaps_limits_are_read_as_a_spreadsheet_rewrote_them(read):
    def limits(low, high):
        field = ["be", "text", "", "number", low, high]
        column = read(delimited([API_HEADINGS, PROJECT[0], field])).dictionary.get("be")
        return column.minimum, column.maximum

    assert limits("\u221230.5", "2,000") == (-30.5, 2000)
    assert limits("today", "2E+3") == (None, 2000)
    with pytest.raises(InvalidInputError, match="line 4: the maximum is '2,000'"):
        limits("1", "2,000")


def test_a_part_of_redcaps_dictionary_gives_no_id_to_a_first_choice(read):
    found = read(delimited([API_HEADINGS, *PROJECT[11:]])).dictionary
    assert found.named("id") == []


def test_redcaps_dictionary_is_refused_without_its_choices_or_with_a_new_type(read):
    with pytest.raises(InvalidInputError, match="lacks the column 'choices"):
        read("field_name,field_type\nsex,radio")
    with pytest.raises(InvalidInputError, match="line 2: 'radoi' is not one of"):
        read(delimited([API_HEADINGS, ["sex", "radoi"]]))
