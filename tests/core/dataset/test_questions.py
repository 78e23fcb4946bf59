"""What can be read in two ways is asked about, and nothing else is."""

import numpy as np
import pandas as pd
import protolvq
import pytest
from protolvq.errors import InvalidInputError, answered
from scipy.spatial.distance import cdist

from tests.support.clinic import (
    any_questions,
    entries,
    patients,
    questions,
    request,
    settled,
    settled_without_times,
)
from tests.support.data import shared
from tests.support.models import loaded

KINDS = ["records", "vectors"]


def with_codes(make, *codes, rows=6):
    def cells(died, rng):
        values = make(rng, len(died)).astype(float)
        values[:rows] = np.resize(codes, rows)
        return rng.permutation(values)

    return cells


def grades(rng, size):
    return rng.integers(1, 5, size)


def flags(rng, size):
    return rng.integers(0, 2, size)


def ages(rng, size):
    return rng.integers(20, 86, size)


def pressures(rng, size):
    return rng.normal(130, 18, size).round()


def skewed(rng, size):
    return rng.lognormal(6, 1, size).round(1)


def centred(rng, size):
    return rng.normal(0, 3, size).round(1)


CODED = {
    "9 beyond grades": (with_codes(grades, 9), "9"),
    "one 9 beyond grades": (with_codes(grades, 9, rows=1), "9"),
    "8 and 9 beyond grades": (with_codes(grades, 8, 9), "8|9"),
    "7 and 9 beyond a flag": (with_codes(flags, 7, 9), "7|9"),
    "98 and 99 beyond grades": (with_codes(grades, 98, 99), "98|99"),
    "three codes": (with_codes(grades, 77, 88, 99), "77|88|99"),
    "an unusual code": (with_codes(grades, 55), "55"),
    "99 beyond ages": (with_codes(ages, 99), "99"),
    "one 999": (with_codes(pressures, 999, rows=1), "999"),
    "999.9": (with_codes(pressures, 999.9), "999.9"),
    "999 among the values": (with_codes(skewed, 999), "999"),
    "-1": (with_codes(pressures, -1), "-1"),
    "-8 and -9": (with_codes(grades, -8, -9), "-9|-8"),
    "-999 below negative values": (with_codes(centred, -999), "-999"),
    "-4 and -9": (with_codes(grades, -4, -9), "-9|-4"),
    "an unusual heap": (with_codes(pressures, 1000), "1000"),
    "0 in most rows": (with_codes(pressures, 0, rows=80), "0"),
    "0": (with_codes(pressures, 0), "0"),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("case", CODED)
def test_a_possible_code_is_asked_about_and_every_choice_settles_it(
    tmp_path, kind, case
):
    cells, missing = CODED[case]
    table = patients(x=cells)
    fields = request(tmp_path, table, kind)
    (asked,) = questions(fields)
    assert asked["column"] == "x"

    unknown = entries(settled(fields, 0))["x"]
    n_coded = table["x"].isin(map(float, missing.split("|"))).sum()
    assert (unknown["missing"], unknown["gaps"]) == (missing, n_coded)
    real = entries(settled(fields, 1))["x"]
    assert (real["gaps"], real["range"]) == (0, [table["x"].min(), table["x"].max()])


ORDINARY = {
    "sex": flags,
    "nyha": grades,
    "sbp": pressures,
    "ferritin": skewed,
    "base_excess": centred,
    "age_at_index_date": ages,
    "platelets": lambda rng, size: rng.normal(250_000, 60_000, size).round(),
    "parity": lambda rng, size: rng.poisson(1.5, size),
    "nodes": lambda rng, size: rng.negative_binomial(1, 0.25, size),
    "spo2": lambda rng, size: np.minimum(rng.normal(96, 2, size).round(), 99),
    "gcs": lambda rng, size: np.maximum(15 - rng.negative_binomial(1, 0.4, size), 3),
    "rass": lambda rng, size: rng.integers(-5, 5, size),
    "pack_years": lambda rng, size: flags(rng, size) * rng.gamma(2, 10, size).round(),
    "dose": lambda rng, size: rng.choice([0, 25, 50, 125, 500], size),
    "titre": lambda rng, size: 2 ** rng.integers(1, 12, size),
    "pt": lambda rng, size: rng.integers(11, 16, size),
    "family": flags,
    "symptom_days": lambda rng, size: rng.poisson(6, size),
    "tumor_site": grades,
}


@pytest.mark.parametrize("size", [30, 120, 600])
def test_ordinary_columns_are_seldom_asked_about(size):
    n_asked = 0
    n_tables = 20
    for seed in range(n_tables):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame({name: make(rng, size) for name, make in ORDINARY.items()})
        table.index = [f"p{row}" for row in range(size)]
        fields = {"vectors": table, "labels": list(flags(rng, size))}
        asked = any_questions(fields)
        n_asked += len(asked)
        if not asked:
            assert protolvq.dry_run(**fields)["reading"]["n_features"] == len(ORDINARY)
    assert n_asked <= 0.01 * n_tables * len(ORDINARY)


def follow_up(died, rng):
    return np.where(
        died, rng.integers(5, 400, len(died)), rng.integers(200, 900, len(died))
    )


def sites(died, rng):
    return rng.integers(1, 5, len(died))


@pytest.mark.parametrize("kind", KINDS)
def test_all_questions_come_at_once_and_detail_says_them(tmp_path, kind):
    table = patients(nyha=with_codes(grades, 9), futime=follow_up, centre=sites)
    table.loc[3, "outcome"] = None
    fields = request(tmp_path, table, kind, positive_class=None)
    with pytest.raises(InvalidInputError) as refusal:
        protolvq.dry_run(**fields)
    asked = refusal.value.questions
    assert {each["column"] for each in asked} == {
        "outcome",
        "nyha",
        "futime",
        "centre",
        None,
    }
    assert all(each["text"] in str(refusal.value) for each in asked)

    reading = protolvq.dry_run(**settled_without_times(fields))["reading"]
    assert reading["value_columns"] == ["age", "crp", "nyha"]
    assert (reading["n_objects"], reading["site_column"]) == (119, "centre")


@pytest.mark.parametrize(
    "name",
    [
        "days",
        "followup_days",
        "FU months",
        "OS.time",
        "survivalTime",
        "time_to_event",
        "LOS",
        "icu_days",
        "TIMEDTH",
        "t2death",
        "Beobachtungsdauer",
    ],
)
def test_a_time_of_follow_up_is_no_feature_unasked(tmp_path, name):
    fields = request(tmp_path, patients(**{name: follow_up}))
    for pick, role in enumerate(["time", "ignore", "feature"]):
        assert entries(settled(fields, pick))[name]["role"] == role
    assert name in entries(fields | {"feature_names": ["crp", name]})


def test_leaving_out_each_site_shows_what_random_folds_hide(tmp_path):
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(8), 25)
    is_case = rng.random(200) < np.where(site % 2, 0.85, 0.15)
    values = rng.normal(size=(8, 12))[site] + 0.7 * rng.normal(size=(200, 12))
    ids = [f"s{row}" for row in range(200)]
    pd.DataFrame(values, ids).add_prefix("m").to_csv(tmp_path / "x.csv")
    metadata = pd.DataFrame(
        {"label": is_case * 1, "Site": [f"H{code}" for code in site]}, ids
    )
    metadata.to_csv(tmp_path / "y.csv")
    fields = {
        "vectors": tmp_path / "x.csv",
        "labels": tmp_path / "y.csv",
        "algorithm": "fsnpc",
        "validation": {"folds": 3},
    }
    by_site = loaded(settled(fields, 0)).report["auroc"]["value"]
    at_random = loaded(settled(fields, 1)).report["auroc"]["value"]
    assert by_site < at_random - 0.1


def test_a_site_among_rows_in_the_request_can_be_left_out_in_turn():
    table = patients(site=sites)
    fields = {
        "records": table.drop(columns=["mrn", "outcome"]),
        "labels": list(table["outcome"]),
        "positive_class": "died",
    }
    reading = protolvq.dry_run(**settled(fields, 0))["reading"]
    assert (reading["site_column"], reading["n_features"]) == ("site", 2)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("place", "width"), [(0, 60), (30, 60), (59, 60), (250, 500)])
def test_a_copy_of_the_label_is_found_wherever_it_stands(kind, place, width):
    rng = np.random.default_rng(0)
    labels = rng.permutation(40) % 2
    table = pd.DataFrame(rng.normal(size=(40, width))).add_prefix("m")
    table.iloc[:, place] = 1 + labels
    fields = {kind: table, "labels": list(labels)}
    assert entries(fields)[f"m{place}"]["role"] == "ignore"
    table.iloc[7, place] = 3 - table.iloc[7, place]
    assert [each["column"] for each in questions(fields)] == [f"m{place}"]


@pytest.mark.parametrize("code", ["99", "9", "-1", "-4", "n.d.", "unbekannt"])
def test_a_label_that_may_mean_unknown_is_asked_about(tmp_path, code):
    table = patients()
    table["outcome"] = np.where(table["outcome"] == "died", "1", "0")
    table.loc[:4, "outcome"] = code
    fields = request(tmp_path, table, positive_class=None)
    skipped = protolvq.dry_run(**settled(fields, 0))["reading"]
    assert (list(skipped["classes"]), skipped["n_objects"]) == (["0", "1"], 115)
    assert protolvq.dry_run(**settled(fields, 1))["reading"]["classes"][code] == 5


def test_the_word_unknown_can_be_made_a_class(tmp_path):
    table = patients()
    table.loc[:19, "outcome"] = "unknown"
    fields = request(tmp_path, table, positive_class=None)
    assert loaded(settled(fields, 1)).classes == ["alive", "died", "unknown"]


@pytest.mark.parametrize("how", ["blank", "absent"])
def test_a_matrix_loses_the_row_and_the_column_of_an_unlabelled_object(tmp_path, how):
    table = patients(30).set_index("mrn")
    points = table[["age", "crp"]]
    matrix = pd.DataFrame(cdist(points, points), table.index, table.index)
    labels = table["outcome"].mask(np.arange(30) % 7 == 0)
    (labels if how == "blank" else labels.dropna()).to_csv(tmp_path / "labels.csv")
    common = {"positive_class": "died", "algorithm": "mroc-lvq"}
    fields = {"dissimilarities": matrix, "labels": tmp_path / "labels.csv"} | common
    skipping = loaded(settled(fields, 0))

    kept = labels.dropna().index
    plain = loaded(
        {"dissimilarities": matrix.loc[kept, kept], "labels": labels[kept]} | common
    )
    assert skipping.predict(dissimilarities=matrix) == plain.predict(
        dissimilarities=matrix
    )
    assert "5 objects without a label" in skipping.reading["left_out"]


def test_an_id_that_is_only_misspelt_is_not_skipped(tmp_path):
    table = patients(30)
    labels = dict(zip(table["mrn"], table["outcome"], strict=True))
    labels["p003"] = labels.pop("P003")
    fields = request(
        tmp_path, table.drop(columns="outcome"), label_column=None, labels=labels
    )
    with pytest.raises(InvalidInputError, match="'P003' and 'p003'"):
        protolvq.dry_run(**fields, unlabelled="skip")


def test_a_cohort_can_skip_its_unlabelled_objects_too(tmp_path):
    model = loaded(request(tmp_path, patients()))
    cohort = patients(40, seed=1).assign(mrn=lambda table: "N" + table["mrn"])
    cohort.loc[:3, "outcome"] = None
    cohort.to_csv(tmp_path / "cohort.csv", index=False)
    fields = {"records": tmp_path / "cohort.csv", "label_column": "outcome"}
    with pytest.raises(InvalidInputError) as refusal:
        model.evaluate(**fields)
    skipping = answered(fields, refusal.value.questions[0]["choices"][0])
    assert model.evaluate(**skipping)["n"] == 36


def verdicts(words):
    return lambda died, rng: np.array(words)[(died ^ (rng.random(len(died)) < 0.2)) * 1]


@pytest.mark.parametrize(
    ("names", "words", "are_raters"),
    [
        (["reader1", "reader2"], ["0", "1"], True),
        (["dx_a", "dx_b"], ["0", "1"], True),
        (["anna", "bert"], ["benign", "cancer"], True),
        (["death", "relapse"], ["0", "1"], False),
        (["diabetes", "hypertension"], ["absent", "present"], False),
        (["sepsis", "aki"], ["no", "yes"], False),
        (["status_30d", "status_1y"], ["alive", "dead"], False),
    ],
)
def test_two_outcomes_are_not_merged_as_votes(tmp_path, names, words, are_raters):
    table = patients(**dict.fromkeys(names, verdicts(words))).drop(columns="outcome")
    fields = request(tmp_path, table, label_column=names, positive_class=words[1])
    if not are_raters:
        reading = protolvq.dry_run(**settled(fields, 1))["reading"]
        assert (reading["label_column"], reading["votes"]) == (names[1], None)
        assert reading["value_columns"] == ["age", "crp"]
        fields = settled(fields, 2)
    assert "each rater" in protolvq.dry_run(**fields)["reading"]["votes"]


@pytest.mark.parametrize("sign", ["ids", "column"])
def test_one_visit_with_another_label_leaves_the_patients_grouped(tmp_path, sign):
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(40), rng.integers(3, 6, 40))
    values = rng.normal(size=(40, 20))[patient] + rng.normal(size=(len(patient), 20))
    labels = (rng.permutation(40) % 2)[patient]
    labels[0] = 1 - labels[0]
    ids = [
        f"P{code}_v{row}" if sign == "ids" else f"s{row}"
        for row, code in enumerate(patient)
    ]
    metadata = pd.DataFrame({"label": labels, "tube": 1000 + patient}, ids)
    metadata[["label"] if sign == "ids" else ["label", "tube"]].to_csv(
        tmp_path / "y.csv"
    )
    found = protolvq.dry_run(
        vectors=pd.DataFrame(values, ids), labels=tmp_path / "y.csv"
    )
    assert found["reading"]["grouping"].startswith("40 subjects")


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("dx1", ["4019", "4280", "5849", "51881", "25001", "486"]),
        ("icd9", ["4019", "4280", "5849"]),
        ("unit", ["01", "02", "07", "12"]),
    ],
)
def test_numbers_that_may_be_codes_are_asked_about(tmp_path, name, codes):
    table = patients(**{name: lambda died, rng: rng.choice(codes, len(died))})
    fields = request(tmp_path, table)
    assert entries(settled(fields, 0))[name]["values"] == "|".join(sorted(codes))
    assert entries(settled(fields, 1))[name]["type"] == "number"


def test_a_word_among_numbers_can_be_a_gap_or_zero(tmp_path):
    table = patients().astype({"crp": str})
    table.loc[:2, "crp"] = "n.d."
    table.loc[3, "crp"] = "?"
    fields = request(tmp_path, table)
    assert entries(settled(fields, 0))["crp"]["gaps"] == 4
    zero = entries(settled(fields, 1))["crp"]
    assert (zero["gaps"], zero["range"][0]) == (1, 0)


def test_many_columns_with_one_code_get_one_question():
    rng = np.random.default_rng(0)
    values = rng.lognormal(size=(40, 300))
    values[rng.random(values.shape) < 0.02] = -999
    fields = {"vectors": values, "labels": [0, 1] * 20}
    described = protolvq.dry_run(**settled(fields, 0))["dictionary"]
    assert sum(entry["gaps"] or 0 for entry in described) == (values == -999).sum()


def shared_sets():
    vectors = "arcene ecg200 heart_cleveland mammography parkinsons pima wdbc"
    vectors += " prostate_evms_patients prostate_evms_spectra prostate_nci_subset_pca"
    for name in vectors.split():
        yield f"data/{name}.csv", "vectors", None
    for name in ("heart_cleveland", "parkinsons", "pima", "wdbc"):
        yield f"data/{name}.csv", "records", None
    for name in ("births14", "colon", "indo_rct", "pbc"):
        yield f"samples/records/{name}.csv", "records", None
    for name in ("gbsg", "pbc", "rotterdam"):
        yield f"samples/follow_up/{name}.csv", "records", None
    for name in ("gevers_ileum", "kostic_tumour", "qin2014_cirrhosis", "sokol_cd"):
        stem = f"samples/abundances/{name}"
        yield f"{stem}.tsv", "abundances", f"{stem}.metadata.tsv"
    for name in ("aural_sonar", "voting", "crc_baxter_thetayc"):
        yield (
            f"data/{name}.dissimilarity.csv",
            "dissimilarities",
            f"data/{name}.labels.csv",
        )
    for name in ("ArrowHead", "ECG200", "FaceAll"):
        yield f"samples/series/{name}_TRAIN.tsv", "series", None
    yield "data/promoters.sequences.csv", "sequences", None
    yield (
        "samples/spectra/species.tar.gz",
        "spectra",
        "samples/spectra/species.metadata.csv",
    )


@pytest.mark.parametrize(("name", "kind", "labels"), list(shared_sets()))
def test_public_sets_are_asked_about_only_where_the_doubt_is_real(name, kind, labels):
    fields = {kind: shared(name), "labels": labels and shared(labels)}
    expected = set()
    if "pima" in name:
        expected = {"glucose", "pressure", "triceps", "insulin", "mass"}
    elif "indo_rct" in name:
        expected = {"site"}
    elif "follow_up" in name:
        fields["label_column"] = "event"
        expected = {"days"}
    elif kind == "vectors" and "heart" in name:
        fields["impute"] = "median"

    asked = any_questions(fields)
    # The question which class is positive is about no column.
    assert {each["column"] for each in asked} - {None} == expected
    # Taking the times raises questions about pbc's three labels, one after another.
    for _ in range(3):
        if not asked:
            break
        fields = answered(fields, *(each["choices"][0] for each in asked))
        asked = any_questions(fields)
    assert protolvq.dry_run(**fields)["reading"]["n_objects"]


def test_objects_without_ids_keep_their_numbers_when_others_are_skipped():
    points = patients(30)[["age", "crp"]]
    labels = [None] * 20 + [0, 1] * 5
    fields = {"dissimilarities": cdist(points, points), "labels": labels}
    model = loaded(fields | {"unlabelled": "skip", "algorithm": "mroc-lvq"})
    for prototype in model.prototypes()["prototypes"]:
        assert prototype["label"] == str(labels[int(prototype["id"])])


def test_two_sites_that_differ_in_nothing_need_no_question(tmp_path):
    rng = np.random.default_rng(1)
    ids = [f"s{row}" for row in range(120)]
    site = np.arange(120) % 2
    metadata = pd.DataFrame({"label": np.arange(120) // 2 % 2, "site": site}, ids)
    metadata.to_csv(tmp_path / "y.csv")
    table = pd.DataFrame(rng.normal(size=(120, 20)), ids)
    assert any_questions({"vectors": table, "labels": tmp_path / "y.csv"}) == []
    shifted = table.add(0.5 * site, axis=0)
    assert len(questions({"vectors": shifted, "labels": tmp_path / "y.csv"})) == 1


def copy_with_gaps(died, rng):
    return np.where(rng.random(len(died)) < 0.05, "", np.where(died, "yes", "no"))


def cause(died, rng):
    is_filled = died & (rng.random(len(died)) < 0.85)
    return np.where(is_filled, rng.choice(["heart", "lung"], len(died)), "")


@pytest.mark.parametrize("cells", [copy_with_gaps, cause])
def test_gaps_do_not_hide_a_copy_of_the_label(tmp_path, cells):
    assert (
        entries(settled(request(tmp_path, patients(x=cells)), 0))["x"]["role"]
        == "ignore"
    )


def test_a_subtype_of_the_diagnosis_is_a_copy_of_it(tmp_path):
    def subtype(died, rng):
        return [
            f"type {'abcdefghij'[code]}"
            for code in 5 * died + rng.integers(0, 5, len(died))
        ]

    assert entries(request(tmp_path, patients(x=subtype)))["x"]["role"] == "ignore"


@pytest.mark.parametrize("spelling", ["K-{}", "{}"])
@pytest.mark.parametrize("is_shuffled", [False, True])
def test_patients_under_an_unusual_name_are_no_feature(tmp_path, spelling, is_shuffled):
    rng = np.random.default_rng(0)
    numbers = np.repeat(rng.choice(9000, 30, replace=False) + 1000, 4)
    table = patients(Kennung=[spelling.format(number) for number in numbers]).drop(
        columns="mrn"
    )
    if is_shuffled:
        table = table.sample(frac=1, random_state=0)
    reading = protolvq.dry_run(**settled(request(tmp_path, table), 0))["reading"]
    assert (reading["group_column"], reading["value_columns"]) == (
        "Kennung",
        ["age", "crp"],
    )


def test_a_table_that_is_sorted_by_age_needs_no_question(tmp_path):
    table = patients().drop(columns="mrn").sort_values("age")
    assert any_questions(request(tmp_path, table)) == []


def test_of_two_columns_of_sites_only_one_can_be_the_site(tmp_path):
    table = patients(site_id=sites).assign(
        where=lambda table: "Hospital " + table["site_id"].astype(str)
    )
    reading = protolvq.dry_run(**settled(request(tmp_path, table), 0, 0))["reading"]
    assert (reading["site_column"], reading["n_features"]) == ("site_id", 2)


def test_every_choice_about_covariates_can_be_taken(tmp_path):
    table = patients(days=follow_up, site=sites)
    table[["mrn", "days", "site", "age"]].to_csv(
        tmp_path / "covariates.csv", index=False
    )
    fields = request(tmp_path, table[["mrn", "crp", "outcome"]], "vectors")
    fields["covariates"] = tmp_path / "covariates.csv"
    assert any_questions(fields | {"covariate_columns": ["days", "site"]}) == []
    for pick, expected in enumerate([["age"], ["days", "site", "age"]]):
        reading = protolvq.dry_run(**settled(fields, pick, pick))["reading"]
        assert reading["covariate_columns"] == expected


def test_classes_minus_1_and_1_are_not_taken_for_codes(tmp_path):
    table = patients().assign(outcome=np.resize([-1, 1] * 7 + [9], 120))
    fields = settled(request(tmp_path, table, positive_class=1), 0)
    assert list(protolvq.dry_run(**fields)["reading"]["classes"]) == ["-1", "1"]


def test_a_zero_above_another_code_is_asked_about_with_it(tmp_path):
    fields = request(tmp_path, patients(x=with_codes(pressures, 0, -9)))
    assert entries(settled(fields, 0, 0))["x"]["gaps"] == 6
    assert entries(settled(fields, 1, 1))["x"]["gaps"] == 0


def test_a_few_codes_with_letters_can_make_the_column_one_of_codes(tmp_path):
    codes = ["428", "250.01", "414", "786", "410", "486", "427", "V57"]
    fields = request(tmp_path, patients(diag_1=np.resize(codes, 120)))
    assert len(entries(settled(fields, 2))["diag_1"]["categories"]) == 8


def test_codes_and_words_among_vectors_are_asked_about(tmp_path):
    table = patients(race=lambda died, rng: rng.integers(1, 6, len(died)))
    assert (
        entries(settled(request(tmp_path, table, "vectors"), 0))["race"]["role"]
        == "ignore"
    )
    table = patients().astype({"crp": str})
    table.loc[70, "crp"] = "n.d."
    assert entries(settled(request(tmp_path, table, "vectors"), 0))["crp"]["gaps"] == 1


def test_none_among_doses_is_asked_about_and_titres_are_no_times(tmp_path):
    doses = np.resize(["none", "25", "50", "100", "175"], 120)
    table = patients(dose=doses, ana=np.resize(["1:10", "1:20", "1:40"], 120))
    found = entries(settled(request(tmp_path, table), 0))
    assert (found["dose"]["range"], found["ana"]["role"]) == ([0, 175], "feature")


def test_a_further_class_takes_back_the_positive_one(tmp_path):
    table = patients()
    table.loc[:9, "outcome"] = "pending"
    reading = protolvq.dry_run(**settled(request(tmp_path, table), 1))["reading"]
    assert reading["n_classes"] == 3


def test_labels_in_two_spellings_are_not_four_classes(tmp_path):
    table = patients().assign(outcome=np.resize(["1", "0", "Yes", "No"], 120))
    fields = settled(request(tmp_path, table, positive_class="1"), 0)
    assert protolvq.dry_run(**fields)["reading"]["classes"] == {"no": 60, "yes": 60}


@pytest.mark.parametrize("seed", range(3))
def test_strangers_with_the_same_categories_are_not_one_patient(seed):
    rng = np.random.default_rng(seed)
    profiles = rng.random((80, 24)) < 0.15
    table = pd.DataFrame(profiles[rng.integers(0, 80, 300)] * 1).add_prefix("sign")
    table["age"] = rng.normal(60, 12, 300)
    reading = protolvq.dry_run(records=table, labels=[0, 1] * 150)["reading"]
    assert reading["grouping"] is None
