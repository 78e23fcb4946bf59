"""Files for a trained model, which tells the reader its prototypes, features and
columns.
"""

import gzip
import zipfile

import numpy as np
import pytest
from protolvq.errors import InvalidInputError
from protolvq.formats import read_matrix, read_metadata, read_vectors
from protolvq.io.metadata import with_label_ids
from protolvq.io.source import Source
from protolvq.kinds.inputs import find_kind
from protolvq.kinds.suggest import guess_kind


def read_as(kind, source):
    return find_kind(kind).from_file(with_label_ids(source))


@pytest.fixture
def file(tmp_path):
    def write(content, name="data"):
        (tmp_path / name).write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return tmp_path / name

    return write


@pytest.mark.parametrize("known_ids", [(), ("p1", "p2")])
@pytest.mark.parametrize("header", ["id,p1,p2\n", "query,p1,p2\n", ""])
@pytest.mark.parametrize(
    "cells", ["#DIV/0!,3.5", "0.4,>5", "#REF!,#REF!", "failed,3.5"]
)
def test_a_bad_cell_in_the_first_row_is_named(file, known_ids, header, cells):
    with pytest.raises(InvalidInputError, match=r"row 'newA' is .*not a number"):
        read_matrix(
            file(f"{header}newA,{cells}\nnewB,3.1,0.9\nnewC,1.1,2.9\n"),
            known_ids=known_ids,
        )


def test_a_first_row_with_gaps_is_kept(file):
    assert read_matrix(file("id,p1,p2\nnewA,,\nnewB,3.1,0.9\n")).row_ids == [
        "newA",
        "newB",
    ]
    assert read_vectors(file("a1,1.5,,,\na2,1,2,3,4\na3,5,6,7,8\n")).ids == [
        "a1",
        "a2",
        "a3",
    ]
    assert read_vectors(file(",2.5,3\n1.5,2,3\n5.5,6,7\n")).values.shape == (3, 3)
    assert read_vectors(file(",0\n7,2.5\n9,6\n")).ids == ["7", "9"]
    with pytest.raises(InvalidInputError, match=r"'<0\.5', which is not a number"):
        read_vectors(file("a1,<0.5,2,3\na2,1,2,3\na3,5,6,7\n"))


@pytest.mark.parametrize(
    "content", [",a,b\np1,1,2\nx,9,9\np2,3,4\n", "id,a,b\np2,3,4\np1,1,2\n"]
)
def test_prototypes_in_rows_are_turned_round(file, content):
    found = read_as(
        "dissimilarities",
        Source({"dissimilarities": file(content)}, wanted=["p1", "p2"]),
    )
    assert found.ids == ["a", "b"]
    assert found.values[
        :, [found.columns.index(name) for name in ("p1", "p2")]
    ].tolist() == [[1, 3], [2, 4]]


def test_numeric_ids_and_names_under_an_unusual_corner(file):
    assert read_matrix(
        file("query,p1,p2\n2,0.5,1\n0,3,2\n"), known_ids=["p1", "p2"]
    ).row_ids == ["2", "0"]
    spectra = file(
        "spectrum,10.5,11.5,12.5,13.5,14.5,15.5\na,1,2,3,4,5,6\nb,6,5,4,3,2,1\n"
    )
    assert read_vectors(spectra, known_ids=["a", "b"]).feature_names[:2] == [
        "10.5",
        "11.5",
    ]


def test_the_value_column_of_training_is_used_again(file):
    path = file("a,b,shared,tn93\nn,p1,7,0.1\nn,p2,8,0.2\n")
    source = Source(
        {"dissimilarities": path},
        wanted=["p1", "p2"],
        remembered_value_columns=["tn93"],
    )
    assert read_as("dissimilarities", source).values.tolist() == [[0.1, 0.2]]


def test_the_id_column_of_training_is_used_again(file):
    files = {"vectors": file("x,tube\n1.5,2\n2.5,0\n")}
    assert read_as(
        "vectors", Source(files, wanted=["x"], remembered_id_column="tube")
    ).ids == ["2", "0"]
    by_number = {"wanted": ["0", "1"], "remembered_id_column": "column 1"}
    assert read_as(
        "vectors", Source({"vectors": file("7,1.5,2\n9,3.5,4\n", "a")}, **by_number)
    ).ids == ["7", "9"]
    assert (
        read_as(
            "vectors", Source({"vectors": file("1.5,2,0\n3.5,4,1\n", "b")}, **by_number)
        ).ids
        is None
    )
    unnamed = read_as("vectors", Source(files, wanted=["x"], remembered_id_column="nr"))
    assert (unnamed.ids, "id_column" in unnamed.warnings[0]) == (None, True)


@pytest.mark.parametrize(
    "content",
    [
        "label\tGroup\tnumOtus\tx\tclass\n0.03\ta\t2\t1\t2\n0.03\tb\t2\t3\t4\n",
        "gene,a,b\nclass,2,4\nother,9,9\nx,1,3\n",
        "id,x,class\na,1,2\nb,3,4\nTotal,4,6\n",
    ],
)
def test_features_are_found_in_every_layout(file, content):
    found = read_as(
        "vectors", Source({"vectors": file(content)}, wanted=["x", "class"])
    )
    assert found.ids == ["a", "b"]
    assert found.values[
        :, [found.columns.index(name) for name in ("x", "class")]
    ].tolist() == [[1, 2], [3, 4]]


def test_plinks_ids_are_found_beside_its_gzipped_matrix(file):
    file("f\ta\nf\tb\ng\tc\n", "x.dist.id")
    found = read_matrix(
        file(gzip.compress(b"0\t0\t0\n1\t0\t0\n2\t3\t0\n"), "x.dist.gz"),
        known_ids=["c", "a"],
    )
    assert (found.column_ids, found.values.tolist()) == (
        ["a", "b", "c"],
        [[0, 1, 2], [1, 0, 3], [2, 3, 0]],
    )


def test_a_quoted_line_break_does_not_change_the_separator(file):
    text = (
        'id\tdx\tsite\tday\na\tcase\t"North Clinic\nsecond line"\t1\n'
        "b\tctl\tSouth Clinic\t2\nc\tcase\tEast Ward\t3\n"
    )
    assert read_metadata(file(text), {"label": "dx"}).text == {
        "label": ["case", "ctl", "case"]
    }


@pytest.mark.parametrize("name", ["€", "Zoë", "ÅÄÖ", "µ±°"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_encoding_never_depends_on_how_the_text_looks(file, name, encoding):
    assert read_metadata(file(f"id,label\n{name},a\n".encode(encoding))).ids == [name]


WAVES = np.sin(np.arange(60) / 5 + np.arange(10)[:, None])


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (">a first\nACGT\n>b\nAC\n", "sequences"),
        (gzip.compress(b">a\nMKV\n"), "sequences"),
        ("id,seq,label\n" + f"a,{'ACGT' * 9},x\n" * 3, "sequences"),
        (b"\x89HDF\r\n\x1a\n\0", "abundances"),
        ('{"id": null, "format": "Biological Observation Matrix 1.0.0"}', "abundances"),
        ("label\tGroup\tnumOtus\tA\n0.03\ts\t1\t4\n", "abundances"),
        (
            "#mpa_v30\nclade_name\ta\tb\nk__Bacteria\t100\t100\n"
            "k__Bacteria|p__Firmicutes\t4\t5\n",
            "abundances",
        ),
        ("# Constructed from biom file\n#OTU ID\ta\tb\n4401\t1\t2\n", "abundances"),
        (
            "".join(
                f"{i % 2}\t" + "\t".join(map(str, wave)) + "\n"
                for i, wave in enumerate(WAVES)
            ),
            "series",
        ),
        ("id,crp,alb,label\na,1,2,x\nb,3,4,y\n", None),
        ("", None),
        (b"PK\x03\x04 cut", None),
    ],
    ids=range(12),
)
def test_another_kind_is_recognised(file, content, kind):
    guess = guess_kind(file(content), "vectors")
    assert (guess and guess.kind) == kind


def test_a_qiime_archive_is_recognised(tmp_path):
    with zipfile.ZipFile(tmp_path / "t", "w") as archive:
        archive.writestr("1234/metadata.yaml", "type: FeatureTable[Frequency]\n")
        archive.writestr("1234/data/feature-table.biom", b"\x89HDF")
    assert guess_kind(tmp_path / "t", "dissimilarities").kind == "abundances"
    assert guess_kind(tmp_path / "t", "abundances") is None
