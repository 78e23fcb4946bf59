"""Nothing in a file of spectra is dropped without a word."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st
from protolvq.errors import InvalidInputError

from tests.support.instruments import as_tar, as_zip, read, write

POINTS = "2000.5\t7\n2001.5\t8\n2002.5\t9\n"
READ = [[2000.5, 2001.5, 2002.5], [7, 8, 9]]


def file(folder, content, name="a.txt", **options):
    return read(write(folder, {name: content}) / name, **options)


@pytest.mark.parametrize("pack", [as_zip, as_tar])
@pytest.mark.parametrize(
    "name", ["s2", "s2.raw", "notes.txt", ".s2.txt", "pdata/s2.txt", "more.zip"]
)
def test_a_member_that_is_not_read_is_named(tmp_path, pack, name):
    clutter = {".DS_Store": "x", "__MACOSX/._a.txt": "x"}
    found = file(tmp_path, pack({"a.txt": POINTS, name: "words"} | clutter), "z")
    note = f"1 file not read as a spectrum: {name!r}"
    assert found.ids == ["a"]
    assert (found.warnings, found.reading.left_out) == ([f"Left out {note}."], [note])


def test_a_link_is_named_and_not_followed(tmp_path):
    folder = write(tmp_path / "in", {"a.txt": POINTS})
    (folder / "b.txt").symlink_to(folder / "a.txt")
    (folder / "c").symlink_to(write(tmp_path / "out", {"d.txt": POINTS}))
    found = read(folder)
    assert found.ids == ["a"]
    assert "'b.txt', 'c'" in found.warnings[0]


@pytest.mark.parametrize("packing", [bytes, gzip.compress])
@pytest.mark.parametrize("damage", ["cut", "cut in a header", "spoilt"])
def test_a_tar_that_breaks_off_between_members_is_refused(tmp_path, damage, packing):
    whole = as_tar({"a.txt": POINTS, "b.txt": POINTS})
    assert file(tmp_path, packing(whole), "z").ids == ["a", "b"]
    damaged = {
        "cut": whole[:1024],
        "cut in a header": whole[:1100],
        "spoilt": whole[:1024] + b"?" + whole[1025:],
    }[damage]
    with pytest.raises(InvalidInputError, match=r"damaged or cut short, at 'a\.txt'"):
        file(tmp_path, packing(damaged), "z")


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8"])
def test_a_tars_names_are_read_in_either_encoding(tmp_path, encoding):
    content = as_tar({"Müller/é.txt": POINTS}, encoding=encoding)
    assert file(tmp_path, content, "z").ids == ["Müller/é"]


def test_a_zip_with_names_that_are_not_the_utf8_it_declares_is_refused(tmp_path):
    content = as_zip({"é.txt": POINTS}).replace("é".encode(), b"\xe9x")
    with pytest.raises(InvalidInputError, match="archive is damaged"):
        file(tmp_path, content, "z")


def test_a_table_in_a_collection_loses_no_row(tmp_path):
    header = "id," + ",".join(str(100 + 2 * number) for number in range(8))
    rows = "".join(f"\n{name}{',1.5' * 8}" for name in ("x", "y", "x"))
    with pytest.raises(InvalidInputError, match="'x' is there twice"):
        file(tmp_path, as_zip({"t.csv": header + rows}), "z")


@pytest.mark.parametrize("separator", ["\t", ",", " ", ";"])
@pytest.mark.parametrize("header", ["", "mz\tintensity\n"])
@pytest.mark.parametrize(
    "line",
    [
        "1999.5\tabc",
        "1999.5\t",
        "1999.5",
        "1999.5x\t6",
        "l999.5\t6",
        "19O9.5\t6",
        "NaN\t6",
        "inf\t6",
        "#VALUE!\t6",
        "1999.5\t#N/A",
    ],
)
def test_a_damaged_first_point_is_no_title(tmp_path, line, header, separator):
    content = f"{header}{line}\n{POINTS}".replace("\t", separator)
    with pytest.raises(InvalidInputError, match="damaged point"):
        file(tmp_path, content)


@given(place=st.integers(0, 7), letter=st.sampled_from("xO?*"), line=st.integers(0, 2))
def test_a_stray_letter_in_any_point_is_refused(tmp_path, place, letter, line):
    place += 9 * line
    with pytest.raises(InvalidInputError):
        file(tmp_path, POINTS[:place] + letter + POINTS[place + 1 :])


def test_a_word_and_a_number_below_the_header_are_a_damaged_point(tmp_path):
    with pytest.raises(InvalidInputError, match="'unknown 6', which looks like"):
        file(tmp_path, f"mz\tintensity\nunknown\t6\n{POINTS}")


def test_lines_of_different_lengths_do_not_make_up_for_each_other(tmp_path):
    with pytest.raises(InvalidInputError, match=r"lengths, such as '2003\.5'"):
        file(tmp_path, f"{POINTS}2003.5\n2004.5\t1\t2\n")


def table(headings, separator=";"):
    rows = [["id", *headings], *([name, *["5"] * len(headings)] for name in "ab")]
    return "".join(separator.join(row) + "\n" for row in rows)


@pytest.mark.parametrize("place", [0, 4])
@pytest.mark.parametrize("heading", ["2O00.5", "#REF!", "NaN", "about 2000.50"])
def test_a_column_with_a_damaged_mass_gets_a_warning(tmp_path, heading, place):
    headings = [f"{2001 + number}.5" for number in range(9)]
    assert not file(tmp_path, table([*headings, "age"])).warnings
    headings[place] = heading
    (warning,) = file(tmp_path, table(headings)).warnings
    assert f"{heading!r} was not read" in warning


@pytest.mark.parametrize("form", ["2,00{}.5", "2.00{},5", "2\u00a000{},5"])
def test_masses_in_a_header_may_have_their_thousands_grouped(tmp_path, form):
    found = file(tmp_path, table([form.format(number) for number in range(9)]))
    assert found.values[0][0].tolist() == [2000.5 + number for number in range(9)]


def test_a_spreadsheets_error_is_no_comment(tmp_path):
    with pytest.raises(InvalidInputError, match="point 4 is '#REF!'"):
        file(tmp_path, f"{POINTS}#REF!\t5\n2004.5\t1\n")


@pytest.mark.parametrize(
    "title", ["Serum of 2024", "# 1999.5\t6", "2024-01-05", "3", "Points\t3", "Da\tmV"]
)
def test_a_title_is_passed_over(tmp_path, title):
    found = file(tmp_path, f"{title}\n{POINTS}")
    assert (found.values[0].tolist(), found.warnings) == (READ, [])


def test_a_line_that_could_be_either_gets_a_warning(tmp_path):
    found = file(tmp_path, f"shots\t200\n{POINTS}")
    assert found.values[0].tolist() == READ
    assert "taken for a title" in found.warnings[0]


def test_a_header_without_points_is_an_empty_spectrum(tmp_path):
    found = file(tmp_path, as_zip({"a.txt": POINTS, "b.csv": "mass,intensity\n"}), "z")
    assert (found.ids, list(found.unusable)) == (["a", "b"], [1])


def lines(pattern):
    points = enumerate(zip(*READ, strict=True), start=1)
    return "".join(pattern.format(n=n, x=x, y=y) + "\n" for n, (x, y) in points)


@pytest.mark.parametrize(
    "content",
    [
        "intensity,mass\nmV,Da\n" + lines("{y},{x}"),
        "```csv\nmz,intensity\n" + lines("{x},{y}") + "```\n",
        ",mz,intensity\n" + lines("{n},{x},{y}"),
        "m/z,time,Intens.,SN,Quality,Res.,Area,Rel. Intens.,FWHM\n"
        + lines("{x},31000.5,{y},4,5,6,7,8,9"),
    ],
    ids=["a row of units", "Markdown", "row numbers", "many columns"],
)
def test_the_header_says_which_columns_hold_the_points(tmp_path, content):
    assert file(tmp_path, content).values[0].tolist() == READ


def test_row_numbers_without_a_heading_are_not_taken_for_masses(tmp_path):
    with pytest.raises(InvalidInputError, match="counts its lines"):
        file(tmp_path, '"mass" "intensity"\n' + lines('"{n}" {x} {y}'))


@pytest.mark.parametrize("title", ["2024\tserum", "2O00.5\t6"])
def test_a_model_of_an_earlier_release_warns_of_a_doubtful_title(tmp_path, title):
    found = file(tmp_path, f"{title}\n{POINTS}", is_for_old_model=True)
    assert found.values[0].tolist() == READ
    assert "taken for a title" in found.warnings[0]
