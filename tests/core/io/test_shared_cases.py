"""Small files that were once misread or wrongly refused.

Each has its expectation in its `case.md`.
"""

import pytest
from protolvq.api import dry_run
from protolvq.errors import InvalidInputError

from tests.support.data import shared
from tests.support.models import loaded

ALTERNATING = [
    ("N1", "case", None),
    ("N2", "ctl", None),
    ("N3", "case", None),
    ("N4", "ctl", None),
]


def fields(case, name, kind="abundances", **more):
    folder = shared(f"cases/{case}")
    labels = {"labels": folder / "meta.csv"} if (folder / "meta.csv").exists() else {}
    return (
        {kind: folder / name, "label_column": "dx", "positive_class": "case"}
        | labels
        | more
    )


def answers(case, name, *new, kind="abundances", **more):
    model = loaded(fields(case, name, kind, **more))
    return [
        model.predict(**{kind: shared(f"cases/{case}/{each}")})["predictions"]
        for each in new
    ]


def brief(found):
    return [(each["id"], each["label"], each["reason"]) for each in found]


@pytest.mark.parametrize(
    ("case", "name", "kind", "expected"),
    [
        ("barplot-metadata", "t.csv", "abundances", {"n_features": 16}),
        ("bracken-combined", "combined.tsv", "abundances", {"n_objects": 30}),
        (
            "hash-space-header",
            "t.tsv",
            "abundances",
            {"n_objects": 30, "n_features": 16},
        ),
        (
            "hash-space-header",
            "otu.tsv",
            "abundances",
            {"n_objects": 30, "n_features": 16},
        ),
        ("rounded-lineage", "t.tsv", "abundances", {"n_features": 16}),
        ("mixed-decimal", "t.csv", "records", {"n_objects": 30}),
        ("redcap-names", "t.csv", "records", {"id_column": "record_id"}),
    ],
)
def test_what_is_read(case, name, kind, expected):
    assert dry_run(**fields(case, name, kind))["reading"].items() >= expected.items()


@pytest.mark.parametrize(
    ("case", "name", "new"),
    [
        ("bracken-combined", "t.tsv", ["new.tsv"]),
        ("dotted-taxa", "t.tsv", ["new.csv"]),
        ("hash-space-header", "plain.tsv", ["new.tsv"]),
        (
            "renamed-marker",
            "t.tsv",
            ["new_same.tsv", "new_phylum.tsv", "new_hyphen.tsv"],
        ),
        ("rounded-lineage", "exact.tsv", ["new.tsv"]),
        ("taxid-and-name", "t.tsv", ["new.tsv"]),
    ],
)
def test_new_samples_get_their_own_labels(case, name, new):
    assert list(map(brief, answers(case, name, *new))) == [ALTERNATING] * len(new)


def test_a_taxon_that_cannot_be_matched_flags_the_samples_that_it_could_change(
    tmp_path,
):
    model = loaded(fields("renamed-marker", "t.tsv"))
    marker = model.prototypes()["panel"][0]["name"]
    (tmp_path / "new.tsv").write_text(
        shared("cases/renamed-marker/new_same.tsv")
        .read_text()
        .replace(marker, "k__Bacteria;g__Novel")
    )
    first = model.predict(abundances=tmp_path / "new.tsv")["predictions"][0]
    assert first["reason"] == "outlier"
    assert marker in first["reason_detail"]


def test_brackens_single_sample_is_one_object():
    assert [
        each["label"]
        for each in answers("bracken-single", "t.tsv", "N1.bracken.tsv")[0]
    ] == ["case"]


def test_ids_on_top_name_the_rows():
    model = loaded(
        fields("ids-on-top-only", "m.csv", "dissimilarities", label_column=None)
    )
    found = model.predict(dissimilarities=shared("cases/ids-on-top-only/all.csv"))[
        "predictions"
    ]
    assert (found[0]["id"], found[-1]["id"]) == ("s00", "caseB")


@pytest.mark.parametrize(
    ("case", "more", "words"),
    [
        ("lod-word", {}, "such as <4"),
        ("redcap-repeat", {"group_column": "record_id"}, "redcap_repeat_instrument"),
    ],
)
def test_a_refusal_names_the_cause(case, more, words):
    with pytest.raises(InvalidInputError, match=words):
        dry_run(**fields(case, "t.csv", "records", **more))


def test_the_other_strand_gets_the_same_label_or_a_flag():
    (found,) = answers(
        "reverse-strand", "t.fa", "new.fa", kind="sequences", metric="kmer"
    )
    assert [
        each["label"] == "case" or each["reason"] == "outlier"
        for each in found
        if each["id"].startswith("rc")
    ] == [True] * 3


def test_long_comments_do_not_hide_a_ts_file():
    assert (
        dry_run(**fields("ts-long-comments", "t.ts", "series", label_column=None))[
            "reading"
        ]["n_objects"]
        == 24
    )


def test_zero_for_not_measured_is_asked_about():
    with pytest.raises(InvalidInputError, match="'sbp' is 91 to 167, and 0") as refusal:
        dry_run(**fields("zero-for-missing", "t.csv", "records"))
    unknown = refusal.value.questions[0]["choices"][0]["options"]
    found = answers("zero-for-missing", "t.csv", "new.csv", kind="records", **unknown)
    second = found[0][1]
    assert second["label"] == "ctl" or second["unclassified"]
