import csv
import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from protolvq.errors import InvalidInputError, LimitExceededError
from protolvq.formats import FileLimits, read_matrix, read_metadata, read_vectors
from scipy.spatial.distance import squareform

from tests.support.data import shared

IDS = ["A", "Zoë", "0101", "D#4"]
VALUES = [[0, 1.5, 2.25, 3], [1.5, 0, 4, 5.5], [2.25, 4, 0, 6], [3, 5.5, 6, 0]]
MATRIX = (
    "id,A,Zoë,0101,D#4\nA,0,1.5,2.25,3\nZoë,1.5,0,4,5.5\n0101,2.25,4,0,6\n"
    "D#4,3,5.5,6,0\n"
)
VECTORS = "id,age,size,label\nA,1.5,2,case\nZoë,,4.25,control\n0101,5,6,case\n"
METADATA = "id,site,dx\n0101,x,case\nZoë,y,control\nA,x,case\n"

SPELLINGS = {
    "semicolons and decimal commas": lambda text: (
        text.replace(",", ";").replace(".", ",").encode()
    ),
    "tabs and decimal commas": lambda text: (
        text.replace(",", "\t").replace(".", ",").encode()
    ),
    "semicolons and decimal points": lambda text: text.replace(",", ";").encode(),
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "UTF-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "title": lambda text: f"Study 12, exported 2024-03-01\n\n{text}".encode(),
    "padded title": lambda text: f"Study 12,,,\n,,,\n{text}".encode(),
    "comments": lambda text: (
        "# made by a tool, version 2, today\n" + text.replace("\n", "\n# note\n", 2)
    ).encode(),
    "empty rows and columns": lambda text: (
        text.replace("\n", ",,\n") + ",,,,\n\n"
    ).encode(),
    "empty first column": lambda text: ("," + text.replace("\n", "\n,")).encode(),
    "spaces": lambda text: text.replace(",", " , ").replace("\n", " \n ").encode(),
    "quotes": lambda text: "".join(
        '"' + line.replace(",", '","') + '"\n' for line in text.splitlines()
    ).encode(),
    "sep line": lambda text: ("sep=;\n" + text.replace(",", ";")).encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}
LAYOUTS = {
    "columns in another order": (
        "id,D#4,0101,Zoë,A\nA,3,2.25,1.5,0\nZoë,5.5,4,0,1.5\n0101,6,0,4,2.25\n"
        "D#4,0,6,5.5,3\n"
    ),
    "R write.table": (
        'A Zoë "0101" D#4\nA 0 1.5 2.25 3\nZoë 1.5 0 4 5.5\n"0101" 2.25 4 0 6\n'
        "D#4 3 5.5 6 0\n"
    ),
    "NA diagonal": (
        ",A,Zoë,0101,D#4\nA,NA,1.5,2.25,3\nZoë,1.5,NA,4,5.5\n0101,2.25,4,NA,6\n"
        "D#4,3,5.5,6,NA\n"
    ),
    "header only": "A,Zoë,0101,D#4\n0,1.5,2.25,3\n1.5,0,4,5.5\n2.25,4,0,6\n3,5.5,6,0\n",
    "row ids only": MATRIX.partition("\n")[2],
    "PHYLIP square": "  4\n" + MATRIX.partition("\n")[2].replace(",", "   "),
    "wrapped": (
        "4\nA 0.0 1.5\n 2.25 3.0\nZoë 1.5 0.0\n 4.0 5.5\n0101 2.25 4.0\n 0.0 6.0\n"
        "D#4 3.0 5.5\n 6.0 0.0\n"
    ),
    "PHYLIP lower": "\t4\nA\nZoë\t1.5\n0101\t2.25 4\nD#4\t3\t5.5\t6\n",
    "PHYLIP upper": "4\nA 1.5 2.25 3\nZoë 4 5.5\n0101 6\nD#4\n",
    "lower, no header": "A\nZoë,1.5\n0101,2.25,4\nD#4,3,5.5,6\n",
    "lower with diagonal": (
        "tool,A,Zoë,0101,D#4\nA,0\nZoë,1.5,0\n0101,2.25,4,0\nD#4,3,5.5,6,0\n"
    ),
    "lower, padded": (
        ",A,Zoë,0101,D#4\nA,,,,\nZoë,1.5,,,\n0101,2.25,4,,\nD#4,3,5.5,6,\n"
    ),
    "lower as R prints it": "   A Zoë 0101\nZoë 1.5\n0101 2.25 4\nD#4 3 5.5 6\n",
    "upper, padded": (
        ",A,Zoë,0101,D#4\nA,0,1.5,2.25,3\nZoë,,0,4,5.5\n0101,,,0,6\nD#4,,,,0\n"
    ),
    "upper without diagonal": (
        ",A,Zoë,0101,D#4\nA,,1.5,2.25,3\nZoë,,,4,5.5\n0101,,,,6\nD#4,,,,\n"
    ),
    "upper, ragged": ",A,Zoë,0101,D#4\nA,0,1.5,2.25,3\nZoë,0,4,5.5\n0101,0,6\nD#4,0\n",
    "pairs": (
        "a,b,d\nA,Zoë,1.5\nA,0101,2.25\nA,D#4,3\nZoë,0101,4\nZoë,D#4,5.5\n0101,D#4,6\n"
    ),
    "all pairs": "".join(
        f"{a}\t{b}\t{VALUES[i][j]}\t0\t9/10\n"
        for i, a in enumerate(IDS)
        for j, b in enumerate(IDS)
    ),
}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    def write(content):
        path = tmp_path_factory.mktemp("formats") / "data"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def assert_is_the_matrix(found):
    assert (found.row_ids, found.column_ids, found.values.tolist()) == (
        IDS,
        IDS,
        VALUES,
    )


def assert_is_the_table(found):
    assert (found.ids, found.feature_names, found.text) == (
        IDS[:3],
        ["age", "size"],
        {"label": ["case", "control", "case"]},
    )
    np.testing.assert_array_equal(found.values, [[1.5, 2], [np.nan, 4.25], [5, 6]])


def test_every_tools_own_file():
    with shared("formats/expected.csv").open() as expected:
        for row in csv.DictReader(expected):
            found = read_matrix(shared(f"formats/{row['file']}"))
            assert found.values.shape == (int(row["objects"]),) * 2
            assert not found.values.diagonal().any()
            cell = (
                found.row_ids.index(row["row_id"]),
                found.column_ids.index(row["column_id"]),
            )
            assert (
                found.values[cell]
                == found.values[cell[::-1]]
                == float(row["dissimilarity"])
            )


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_files_as_people_save_them_read_like_clean_ones(file, spelling):
    assert_is_the_matrix(read_matrix(file(SPELLINGS[spelling](MATRIX))))
    assert_is_the_table(read_vectors(file(SPELLINGS[spelling](VECTORS))))
    metadata = read_metadata(file(SPELLINGS[spelling](METADATA)), {"label": "DX"})
    assert (metadata.ids, metadata.text) == (
        ["0101", "Zoë", "A"],
        {"label": ["case", "control", "case"]},
    )


@pytest.mark.parametrize(
    "spelling", [*SPELLINGS, "quoted ids", "bare", "lower", "a missing end"]
)
def test_long_lines_read_like_short_ones(file, spelling):
    values = squareform(np.random.default_rng(0).random(130 * 129 // 2))
    ids = [f"Zoë{i}" for i in range(130)]
    frame = pd.DataFrame(values, ids, ids)
    if spelling == "a missing end":
        frame.iloc[100, -2:] = np.nan
    content = {
        "quoted ids": frame.to_csv(quoting=csv.QUOTE_NONNUMERIC),
        "bare": frame.to_csv(index=False, header=False),
        "lower": frame.where(np.tri(130, dtype=bool)).to_csv(),
        "a missing end": frame.to_csv(),
    }.get(spelling) or SPELLINGS[spelling](frame.to_csv(index_label="id"))
    found = read_matrix(file(content))
    assert found.row_ids == (None if spelling == "bare" else ids)
    np.testing.assert_array_equal(found.values, frame)


def test_a_slip_in_a_long_line_is_named(file):
    frame = pd.DataFrame(
        np.random.default_rng(0).random((300, 300)), dtype=object
    ).rename(index="s{}".format)
    frame.iloc[250, 7] = "O.5"
    with pytest.raises(
        InvalidInputError, match=r"line 252: value 8 of row 's250' is 'O\.5'"
    ):
        read_matrix(file(frame.rename(columns="s{}".format).to_csv()))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_full_matrix(file, layout):
    assert_is_the_matrix(read_matrix(file(LAYOUTS[layout])))


@pytest.mark.parametrize(
    "text",
    [
        "0 1.5 2.25 3\n1.5 0 4 5.5\n2.25 4 0 6\n3 5.5 6 0\n",
        "1.5\n2.25\t4\n3\t5.5\t6\n",
        "0\n1.5,0\n2.25,4,0\n3,5.5,6,0\n",
        "0,1.5,2.25,3\n,0,4,5.5\n,,0,6\n,,,0\n",
    ],
)
def test_bare_numbers_take_their_ids_from_a_second_file(file, text):
    path = file(text)
    assert read_matrix(path).row_ids is None
    path.with_name("data.id").write_text("".join(f"family\t{name}\n" for name in IDS))
    assert_is_the_matrix(read_matrix(path))


@given(
    st.integers(0, 10**6),
    st.integers(2, 7),
    st.sampled_from(["id", "", "dist", None]),
    st.booleans(),
)
def test_numeric_ids_and_small_counts_are_told_apart(
    file, seed, size, corner, from_zero
):
    rng = np.random.default_rng(seed)
    values, ids = (
        rng.integers(1, 4, (size, size)) * (1 - np.eye(size, dtype=int)),
        range(1 - from_zero, size + 1 - from_zero),
    )
    frame = pd.DataFrame(values, ids, ids)
    found = read_matrix(
        file(frame.to_csv(index_label=False if corner is None else corner))
    )
    assert (found.row_ids, found.values.tolist()) == (
        [str(name) for name in ids],
        values.tolist(),
    )
    assert (
        read_matrix(file(frame.to_csv(index=False, header=False))).values.tolist()
        == values.tolist()
    )


@pytest.mark.parametrize(
    "text",
    [
        "id,17,64\nn1,2,3\nn2,2,5\n",
        "patient no,64,17\nn1,3,2\nn2,5,2\n",
        "n1,17,2\nn1,64,3\nn2,17,2\nn2,64,5\n",
        "17,64\n2,3\n2,5\n",
    ],
)
def test_rectangular_tables_for_prediction(file, text):
    found = read_matrix(file(text), known_ids=["17", "64"])
    assert found.values[
        :, [found.column_ids.index(name) for name in ("17", "64")]
    ].tolist() == [[2, 3], [2, 5]]


def test_workbooks_parquet_and_npy(tmp_path):
    matrix = pd.DataFrame(VALUES, IDS, IDS)
    table = pd.DataFrame(
        {
            "age": [1.5, None, 5],
            "size": [2, 4.25, 6],
            "label": ["case", "control", "case"],
        },
        IDS[:3],
    )
    for frame, read, check in (
        (matrix, read_matrix, assert_is_the_matrix),
        (table, read_vectors, assert_is_the_table),
    ):
        frame.to_excel(tmp_path / "a.xlsx", startrow=2, startcol=1)
        frame.to_parquet(tmp_path / "a.parquet")
        check(read(tmp_path / "a.xlsx"))
        check(read(tmp_path / "a.parquet"))
    np.save(tmp_path / "a.npy", np.asfortranarray(np.triu(VALUES), np.float32))
    assert read_matrix(tmp_path / "a.npy").values.tolist() == VALUES
    np.save(tmp_path / "b.npy", np.array([[{}]], object))
    with pytest.raises(InvalidInputError, match="Python objects"):
        read_vectors(tmp_path / "b.npy")


def test_a_table_without_a_header_loses_no_row_to_numbers_that_look_like_names(file):
    assert read_vectors(
        file("5,7\n1,0\n2,1\n"), features=["0", "1"]
    ).values.tolist() == [[5, 7], [1, 0], [2, 1]]


def test_numeric_ids_and_row_numbers_never_become_features(file):
    for text in (
        "PatientID,x,Label\n7,1.5,a\n9,2.5,b\n",
        ",id,x,label\n0,7,1.5,a\n1,9,2.5,b\n",
    ):
        found = read_vectors(file(text))
        assert (found.ids, found.feature_names, found.text) == (
            ["7", "9"],
            ["x"],
            {"label": ["a", "b"]},
        )
    assert read_vectors(
        file("code,x\n7,1.5\n9,2.5\n"), known_ids={"7", "9"}
    ).feature_names == ["x"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('id,x\na,"1,234.5"\nb,"2,000"\n', [1234.5, 2000]),
        ("id;x\na;1.234,5\nb;2.000\n", [1234.5, 2000]),
        ("id;x\na;1,234\nb;2\n", [1.234, 2]),
    ],
)
def test_thousands_are_read_where_the_file_settles_them(file, text, expected):
    assert read_vectors(file(text)).values.ravel().tolist() == expected


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (
            read_vectors,
            "id;x\na;1.234\nb;2\n",
            "line 2.*'1.234'.*fraction or a number of thousands",
        ),
        (read_vectors, 'id,x\na,"1,234"\nb,2\n', "fraction or a number of thousands"),
        (read_vectors, "id;x\na;1,5\nb;2,5\nc;2.5\n", "line 4.*decimal mark"),
        (read_vectors, "id,x,y\na,1,2\nb,<0.5,3\n", "column 'x' of 'b' is '<0.5'"),
        (read_vectors, "id,x,y\na,1,2\nb,3\nc,4,5\n", "line 3.*ragged"),
        (read_vectors, "id,x,x\na,1,2\n", "duplicate 'x'"),
        (read_vectors, 'id,x\n"a,1\nb,2\n', "never closed"),
        (
            read_matrix,
            MATRIX.replace("4,0,6", "4,0"),
            "row '0101' has 3 values where 4",
        ),
        (read_matrix, MATRIX.replace("2.25,3\n", "2.2S,3\n"), "row 'A' is '2.2S'"),
        (read_matrix, MATRIX.replace("D#4", "A"), "duplicate 'A'"),
        (read_matrix, "5\n" + MATRIX.partition("\n")[2], "1 more objects"),
        (read_matrix, LAYOUTS["pairs"] + "A,Zoë,9\n", "appears again"),
        (read_matrix, "A,B,about 1\nA,C,2\nB,C,3\n", "line 1.*'about 1'"),
        (read_matrix, "", "empty"),
        (read_matrix, b"GIF89a\x00\x00\x01", "not text"),
        (read_matrix, gzip.compress(MATRIX.encode())[:-9], "cut short"),
        (read_matrix, b"PK\x03\x04 and no more", "xlsx"),
        (read_metadata, METADATA, "Which column.*'site', 'dx'"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(file, read, content, message):
    with pytest.raises(InvalidInputError, match=message):
        read(file(content))


def test_limits_apply_after_decompression(file):
    with pytest.raises(LimitExceededError, match="unpacked"):
        read_matrix(file(gzip.compress(b"0," * 10**6)), limits=FileLimits(bytes=10**5))
    with pytest.raises(LimitExceededError, match="more rows"):
        read_matrix(file(MATRIX), limits=FileLimits(rows=3))


def test_garbled_files_are_read_or_refused_but_never_crash(file):
    rng, outcomes = np.random.default_rng(0), set()
    samples = [text.encode() for text in (MATRIX, VECTORS, METADATA, *LAYOUTS.values())]
    path = file("")
    for _ in range(2000):
        content = bytearray(samples[rng.integers(len(samples))])
        for _ in range(rng.integers(1, 6)):
            at = rng.integers(len(content) + 1)
            content[at : at + rng.integers(12)] = bytes(
                rng.choice(list(b'\n,,;\t "#0.-eA'), rng.integers(3)).tolist()
            )
        path.write_bytes(content)
        for read in (read_matrix, read_vectors, read_metadata):
            try:
                outcomes.add(type(read(path)).__name__)
            except InvalidInputError:
                outcomes.add("refused")
    assert outcomes == {"Matrix", "Table", "refused"}
