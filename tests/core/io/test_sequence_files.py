"""FASTA, tables of sequences and tables of allele profiles."""

import gzip

import pytest
from protolvq.dataset.options import MeasureOptions
from protolvq.errors import InvalidInputError
from protolvq.io.source import Source
from protolvq.kinds.sequences.files import read_file

HAMMING = MeasureOptions("hamming")


@pytest.fixture
def read(tmp_path):
    def reader(content, **options):
        (path := tmp_path / "sequences").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        return read_file(Source({"sequences": path}, **{"training": True} | options))

    return reader


@pytest.mark.parametrize(
    "content",
    [
        ">a label=x\nACGT\nTT\n>b [class=y] E. coli, strain 5\nGGCA\n",
        '\ufeff; made by hand\r\n\r\n>a label=x "5 prime\r\nACG TTT\r\n\r\n'
        ">b label=y\r\nGGCA",
        gzip.compress(b">a label=x\nACGTTT\n>b label=y\nGGCA\n", mtime=0),
        ">a label=x\nACGTTT\n>b label=y\nGGCA\n".encode("utf-16"),
        "id,sequence,label\na,ACGTTT,x\nb,GGCA,y\n",
        "Class;Seq;note;Sample ID\nx;ACGTTT;fine;a\ny; GGCA ;;b\n",
        "id\tamplicon\tlabel\na\tACGTTT\tx\nb\tGGCA\ty\n",
    ],
    ids=range(7),
)
def test_sequences(read, content):
    objects = read(content)
    assert (list(objects.values), objects.ids, objects.text) == (
        ["ACGTTT", "GGCA"],
        ["a", "b"],
        {"label": ["x", "y"]},
    )


def test_a_note_is_no_locus(read):
    objects = read(
        "id,a,b,c,d,ward\nx,1,2,3,LNF,north\ny,1,2,4,LNF,south\n", options=HAMMING
    )
    assert objects.columns == list("abcd")
    assert "'ward'" in objects.reading.left_out[0]


def test_one_sequence_per_line_and_a_named_column(read):
    assert list(read("ACGT\nGGCA\n").values) == ["ACGT", "GGCA"]
    assert list(
        read("id,alpha,beta\na,CAV,CASS\nb,CAL,CSAR\n", wanted=["beta"]).values
    ) == ["CASS", "CSAR"]


@pytest.mark.parametrize(
    "content",
    [
        "FILE\tadk\tfumC\tgyrB\na\t1\tLNF\tINF-12\nb\tPLOT3\t4\t*7\n",
        "id,adk,fumC,gyrB\na,1e+00,NA,1.2E+01\nb,-1,4,7\n",
        "id,ST,adk,fumC,gyrB,clonal_complex\na,131,1,,12.0,CC1\nb,73,-,4,7,CC2\n",
    ],
)
def test_allele_profiles(read, content):
    objects = read(content, options=HAMMING)
    assert (objects.ids, objects.columns) == (["a", "b"], ["adk", "fumC", "gyrB"])
    assert list(objects.values) == [("1", "", "12"), ("", "4", "7")]


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (">a\nACGT\n>b\n>c\nAC\n", {}, "'b' is empty"),
        ("id,sequence\na,ACGT\nb,\n", {}, "'b' is empty"),
        ("@r1\nACGT\n+\nIIII\n", {}, "FASTQ"),
        ("id,adk,fumC\na,1,2\nb,3,4\n", {}, "set metric to hamming"),
        ("1\t0.5\t1.5\n2\t0.25\t1.5\n", {}, "series or vectors"),
        (
            "id,crp,bmi\na,1.5,22\nb,3,24\n",
            {"options": HAMMING},
            "'a' has '1.5' at locus 'crp'",
        ),
        (
            "id,a,b\nx,1,2\ny,#REF!,2\n",
            {"options": HAMMING},
            "'y' has '#REF!' at locus 'a'",
        ),
        ("id,a,b,c\nx,1,2,3\ny,1,2\n", {"options": HAMMING}, "line 3"),
    ],
)
def test_a_bad_file_is_refused(read, content, options, words):
    with pytest.raises(InvalidInputError, match=words):
        read(content, **options)
