"""Small files that were once misread or wrongly refused.

Each has its expectation in its `case.md`.
"""

import pandas as pd
import pytest
from protolvq.api import dry_run
from protolvq.errors import InvalidInputError

from tests.support.clinic import questions, settled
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


@pytest.mark.parametrize("algorithm", ["card", "panel"])
def test_a_taxon_that_cannot_be_matched_flags_the_samples_that_it_could_change(
    tmp_path, algorithm
):
    model = loaded(fields("renamed-marker", "t.tsv") | {"algorithm": algorithm})
    listed = model.prototypes()
    marker = (listed.get("panel") or listed["card"]["markers"])[0]["name"]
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


def clinical(case, name="t.csv", **more):
    path = shared(f"cases/{case}/{name}")
    return {"records": path, "label_column": "outcome", "positive_class": "died"} | more


def predicted(body, case, name="new.csv"):
    return loaded(body).predict(records=shared(f"cases/{case}/{name}"))["predictions"]


@pytest.mark.parametrize(
    ("case", "column"),
    [
        ("followup-time", "followup_days"),
        ("label-missing-code", "outcome"),
        ("nine-for-missing", "nyha"),
        ("two-missing-codes", "nyha"),
    ],
)
def test_a_doubt_is_asked_about(case, column):
    assert [each["column"] for each in questions(clinical(case))] == [column]


@pytest.mark.parametrize(
    "case", ["nine-for-missing", "two-missing-codes", "stata-missing"]
)
def test_a_code_for_unknown_is_answered_as_a_gap(case):
    body = clinical(case) if case == "stata-missing" else settled(clinical(case), 0)
    new = pd.read_csv(shared(f"cases/{case}/new.csv"), index_col=0).assign(nyha=None)
    assert predicted(body, case) == loaded(body).predict(records=new)["predictions"]


def test_a_negative_dipstick_is_no_gap():
    found = predicted(clinical("minus-is-negative"), "minus-is-negative")
    assert [(each["label"], each["reason"]) for each in found[:2]] == [
        ("alive", None)
    ] * 2


def test_an_unseen_diagnosis_code_is_flagged():
    case = "icd9-as-number"
    known = set(pd.read_csv(shared(f"cases/{case}/t.csv"), dtype=str)["icd9_code"])
    new = pd.read_csv(shared(f"cases/{case}/new.csv"), dtype=str)["icd9_code"]
    flagged = [each["reason"] == "outlier" for each in predicted(clinical(case), case)]
    assert flagged == [code not in known for code in new]


def test_a_true_zero_and_an_unknown_dose_get_different_answers():
    body = settled(fields("true-zero", "t.csv", "records"), 1)
    untreated, unknown = predicted(body, "true-zero")
    assert untreated["label"] == "case"
    assert untreated["responsibilities"] != unknown["responsibilities"]


def test_a_yes_among_codes_and_a_repeated_id_are_refused():
    with pytest.raises(InvalidInputError, match="coded 1 and 2"):
        predicted(clinical("yes-for-code"), "yes-for-code")
    with pytest.raises(InvalidInputError, match="duplicate 'N7'"):
        predicted(fields("repeated-id", "t.csv", "records"), "repeated-id")


def test_platelets_an_age_and_spsss_gaps_are_read_as_features():
    found = dry_run(**fields("measurement-like-an-id", "t.csv", "records"))
    assert found["reading"]["value_columns"] == [
        "age_at_index_date",
        "crp",
        "platelets",
    ]
    assert dry_run(**clinical("spss-null", "t.xlsx"))["reading"]["n_features"] == 4


def test_random_labels_show_no_skill_though_one_visit_differs():
    model = loaded(fields("one-visit-differs", "t.csv", "vectors", validation={}))
    assert model.report["auroc"]["low"] < 0.5


def test_dates_with_the_day_first_give_the_same_series_as_iso_dates():
    case = "day-first-stamps"
    names = ("t.csv", "iso.csv")
    by_local_model = answers(case, "t.csv", *names, kind="series")
    by_iso_model = answers(case, "iso.csv", *names, kind="series")
    assert by_local_model == by_iso_model
    assert by_local_model[0] == by_local_model[1]
