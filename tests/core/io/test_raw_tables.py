"""Files of abundances and of records."""

import gzip
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest
from biom import Table
from protolvq.api import dry_run
from protolvq.dataset.options import MeasureOptions
from protolvq.errors import InvalidInputError, LimitExceededError
from protolvq.io.metadata import with_label_ids
from protolvq.io.source import FileLimits, Source
from protolvq.kinds.inputs import find_kind
from protolvq.workflows.intake import read_training
from protolvq.workflows.requests import Training

COUNTS, SAMPLES, TAXA = [[1, 0, 5], [2, 7, 0]], ["s1", "s2"], ["Otu1", "Otu2", "Otu3"]


@pytest.fixture
def read(tmp_path):
    def read(content, kind="abundances", labels=None, **options):
        files = {}
        for part, text in ((kind, content), ("labels", labels)):
            if text is not None:
                files[part] = tmp_path / part
                files[part].write_bytes(
                    text.encode() if isinstance(text, str) else text
                )
        return find_kind(kind).from_file(
            with_label_ids(Source(files, training=True, **options))
        )

    return read


def check(objects):
    assert (objects.values.tolist(), objects.ids, objects.columns) == (
        COUNTS,
        SAMPLES,
        TAXA,
    )


@pytest.mark.parametrize(
    "text",
    [
        "sample,Otu1,Otu2,Otu3\ns1,1,0,5\ns2,2,7,0\n",
        "sample,Otu1,Otu2,Otu3,site,Total\ns1,1,0,5,gut,6\ns2,2,7,0,gut,9\n",
        "s1,s2,taxon\n1,2,Otu1\n0,7,Otu2\n5,0,Otu3\n",
        ",taxon,s1,s2\n1,Otu1,1,2\n2,Otu2,0,7\n3,Otu3,5,0\n",
        "Otu1,Otu2,Otu3,sample\n1,0,5,s1\n2,7,0,s2\n",
        '"s1" "s2"\n"Otu1" 1 2\n"Otu2" 0 7\n"Otu3" 5 0\n',
        ";s1;s2;Total\nOtu1;1;2;3\nOtu2;0;7,0;7\nOtu3;5;0;5\nTotal;6;9;15\n",
        "# Constructed from biom file\n#OTU ID\ts1\ts2\ttaxonomy\n"
        "Otu1\t1.0\t2.0\tk__A; p__B\nOtu2\t0\t7\tk__A\n"
        "Otu3\t5\t0\t\n",
        "label\tGroup\tnumOtus\tOtu1\tOtu2\tOtu3\t\n0.03\ts1\t3\t1\t0\t5\t\n"
        "0.03\ts2\t3\t2\t7\t0\t\n",
        "#mpa_v30\nclade_name\tNCBI_tax_id\ts1\ts2\nOtu1\t2\t1\t2\nOtu2\t3\t0\t7\n"
        "Otu3\t4\t5\t0\n",
        "ID\ts1\ts2\n#SampleID\tMetaphlan2_Analysis\tMetaphlan2_Analysis\nOtu1\t1\t2\n"
        "Otu2\t0\t7\nOtu3\t5\t0\n",
    ],
)
def test_text_layouts_give_one_table(read, text):
    check(read(text))


def test_ids_or_the_models_taxa_tell_the_orientation(read):
    text = ",10.10,10.20\nx,1,2\ny,0,7\nz,5,0\n"
    assert read(text, labels="id,label\n10.10,a\n10.20,b\n").ids == ["10.10", "10.20"]
    assert read(text, labels="id,label\nx,a\ny,b\nz,a\n").ids == ["x", "y", "z"]
    assert read(text, wanted=["z", "x", "w"]).values.tolist() == COUNTS
    with pytest.raises(
        InvalidInputError, match="unclear whether the samples are the rows"
    ):
        read(text)


def test_labels_may_be_a_row_or_a_column(read):
    for text in (
        "id,s1,s2\nlabel,a,b\nx,1,2\ny,0,7\n",
        "id,x,y,label\ns1,1,0,a\ns2,2,7,b\n",
    ):
        objects = read(text)
        assert (objects.text, objects.columns, objects.ids) == (
            {"label": ["a", "b"]},
            ["x", "y"],
            SAMPLES,
        )


def test_nameless_and_repeated_taxa_keep_their_reads(read):
    objects = read("#OTU ID\ts1\ts2\nx\t1\t2\n\t3\t4\nx\t5\t6\n")
    objects = find_kind("abundances").for_training(objects, None, MeasureOptions())
    assert (objects.columns, objects.values.tolist()) == (
        ["x", "(no name)"],
        [[6, 3], [8, 4]],
    )


def described(path):
    """What training keeps of a file of three records."""
    spec, values = read_training(
        Training(labels=[0, 0, 1], in_order=True), {"records": path}
    )
    return spec, values.tolist()


def test_one_metaphlan_profile_keeps_its_finest_rank(read):
    objects = read(
        "#mpa_vJan21\n#metaphlan reads.fq -o out.txt\n#SampleID\tP7\n"
        "#clade_name\tNCBI_tax_id\trelative_abundance\tadditional_species\n"
        "UNCLASSIFIED\t-1\t10.0\t\n"
        "k__B\t2\t90.0\t\nk__B|s__x\t2|7\t60.00001\tk__B|s__w\n"
        "k__B|s__y\t2|8\t29.99998\t\n"
    )
    objects = find_kind("abundances").for_training(objects, None, MeasureOptions())
    assert (objects.ids, objects.columns) == (["P7"], ["k__B|s__x", "k__B|s__y"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (">a\nACGT\n>b\nACGG\n", "FASTA.*as sequences"),
        (",a,b\na,0,1\nb,1,0\n", "as dissimilarities"),
        ("1,0.5,0.2\n2,0.1,0.3\n", "vectors or series"),
        ("taxon,s1,s2\nx,1,2\ny,3,lots\nz,1,1\n", "sample 's2', taxon 'y' is 'lots'"),
        ("taxon,s1,s2\nx,1,2\ny,3\nz,1,1\n", "line 3.*ragged"),
        (
            "label\tGroup\tnumOtus\tO1\n0.03\ts1\t1\t4\n0.05\ts1\t1\t4\n",
            "several distances",
        ),
        (
            "taxon\ts1\ts2\nx\t12\t1.459\ny\t3\t980\n",
            "sample 's2', taxon 'x' is 1.459.*thousands",
        ),
        ('{"rows": [1], "columns": [2]}', "not a readable BIOM"),
        (b"\x89HDF\r\n\x1a\n cut short", "not a readable BIOM"),
    ],
)
def test_other_files_are_refused_with_a_remedy(read, text, message):
    with pytest.raises(InvalidInputError, match=message):
        read(text)


@pytest.mark.parametrize(
    "cells",
    [
        (12, 1.5, 3, 980),
        (12, 1.459, 3, 1980),
        (88, 98.541, 12, 1.459),
        (12, 0.459, 3, 9),
    ],
)
def test_fractions_that_are_no_thousands_are_read(read, cells):
    objects = read("taxon\ts1\ts2\nx\t{}\t{}\ny\t{}\t{}\n".format(*cells))
    assert objects.values.T.ravel().tolist() == list(cells)


def test_a_first_sample_is_never_taken_for_the_names_of_taxa(read):
    with pytest.raises(InvalidInputError, match="counts of 's0'"):
        read("s0,s1,s2\n4,1,2\n9,0,7\n", labels="id,label\ns0,a\ns1,b\ns2,a\n")


def hdf5(path, change=lambda file: None):
    with h5py.File(path, "w") as file:
        Table(np.transpose(COUNTS), TAXA, SAMPLES).to_hdf5(file, "test")
        change(file)
    return path.read_bytes()


def artifact(path, kind, member, content):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("0a1b/metadata.yaml", f"uuid: 0a1b\ntype: {kind}\n")
        archive.writestr(f"0a1b/data/{member}", content)
    return path.read_bytes()


def test_biom_in_every_wrapping(read, tmp_path):
    binary, text = (
        hdf5(tmp_path / "t"),
        Table(np.transpose(COUNTS), TAXA, SAMPLES).to_json("test"),
    )
    zipped = artifact(
        tmp_path / "q", "FeatureTable[Frequency]", "feature-table.biom", binary
    )
    for content in (
        binary,
        text,
        gzip.compress(binary),
        gzip.compress(text.encode()),
        zipped,
    ):
        check(read(content))


def test_archives_are_refused_by_type_size_and_links(read, tmp_path):
    with pytest.raises(InvalidInputError, match="'PCoAResults'"):
        read(artifact(tmp_path / "q", "PCoAResults", "ordination.txt", ""))
    large = b"\x89HDF" + bytes(2_000_000)
    empty = hdf5(
        tmp_path / "t",
        lambda file: file.create_dataset("large", (10**9,), "f8", chunks=True),
    )
    for content in (
        artifact(tmp_path / "q", "FeatureTable", "feature-table.biom", large),
        gzip.compress(large),
        empty,
    ):
        with pytest.raises(LimitExceededError, match="1000000 bytes"):
            read(content, limits=FileLimits(bytes=1_000_000))
    with pytest.raises(InvalidInputError, match="refers to other files"):
        read(
            hdf5(
                tmp_path / "t",
                lambda file: file.update(
                    more=h5py.ExternalLink(tmp_path / "other", "/")
                ),
            )
        )


def test_records_follow_the_files_decimal_mark(read):
    objects = read(
        "id;crp;ward;label\n007;1,5;none;a\n008;<0,5;NA;b\n009;;east;a\n", "records"
    )
    assert objects.values.tolist() == [[1.5, "none"], ["<0.5", None], [None, "east"]]
    assert (objects.ids, objects.text) == (
        ["007", "008", "009"],
        {"label": ["a", "b", "a"]},
    )


@pytest.mark.parametrize("day", ["{}.01.2024", "{}.1.24", "2024.01.{}"])
@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ",")])
def test_dates_with_points_are_dates(tmp_path, day, separator, mark):
    rows = [
        ["id", "crp", "seen"],
        *([f"p{i}", f"{i}{mark}5", day.format(10 + i)] for i in range(3)),
    ]
    (tmp_path / "t.csv").write_text("\n".join(map(separator.join, rows)))
    spec, values = described(tmp_path / "t.csv")
    assert values == [[0.5], [1.5], [2.5]]
    assert "'seen' (dates)" in spec.warnings[0]


@pytest.mark.parametrize("units", [",years,mg/l", ",,mg/l", "unit,years,mg/l"])
def test_units_and_totals_are_no_records(read, units):
    objects = read(f"id,age,crp\n{units}\na,50,1\nb,60,2\nTotal,110,3\n", "records")
    assert (objects.ids, len(objects.warnings)) == (["a", "b"], 2)


def test_a_redcap_export_loses_its_bookkeeping(read, tmp_path):
    header = "record_id,redcap_event_name,age,race___1,visit_complete\n"
    objects = read(header + "1,baseline,50,1,2\n2,baseline,61,0,0\n", "records")
    assert (objects.ids, objects.columns) == (["1", "2"], ["age", "race___1"])
    visits = header.replace("\n", ",label\n")
    visits += "".join(
        f"{row // 2},visit{row % 2},{50 + row * 7 % 11},{row % 3 % 2},2,"
        f"{row // 2 % 2}\n"
        for row in range(24)
    )
    (tmp_path / "visits.csv").write_text(visits)
    assert dry_run(records=tmp_path / "visits.csv")["reading"]["grouping"].startswith(
        "12 subjects"
    )


def test_a_workbook_keeps_booleans_and_loses_dates(tmp_path):
    frame = {
        "sex": ["f", "m", "f"],
        "seen": pd.date_range("2020-01-30", periods=3),
        "smoker": [True, False, None],
    }
    pd.DataFrame(frame).to_excel(tmp_path / "book.xlsx", index=False)
    spec, values = described(tmp_path / "book.xlsx")
    assert (spec.ids_generated, values) == (
        True,
        [["f", "true"], ["m", "false"], ["f", None]],
    )


def test_a_missing_column_is_never_taken_for_gaps(read):
    with pytest.raises(InvalidInputError, match="no column 'crp'"):
        read("id,age,c_r_p\na,50,1\n", "records", wanted=["age", "crp"])
