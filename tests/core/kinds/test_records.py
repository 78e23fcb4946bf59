import numpy as np
import pandas as pd
import pytest
from protolvq import AutoLVQ
from protolvq.errors import InvalidInputError
from sklearn.metrics import roc_auc_score

from tests.support.by_hand import position
from tests.support.models import built, loaded
from tests.support.tables import labels, record_body, records, scores

NEW = records(60, seed=1)
USUAL = {"age": 50, "crp": 5, "ward": "north", "smoker": True, "clinic": 10}


@pytest.fixture(scope="module")
def model():
    return loaded(record_body())


def test_new_records_are_told_apart_by_the_field_that_matters(model):
    reply = model.predict(records=NEW, explain=True)
    assert roc_auc_score(np.array(labels(60)) == "case", scores(reply)) > 0.85
    assert (
        reply["predictions"][int(np.argmax(scores(reply)))]["explanation"]["features"][
            0
        ]["name"]
        == "crp"
    )
    assert [scores(model.predict(records=[row]))[0] for row in NEW] == scores(reply)
    assert scores(model.predict(records=pd.DataFrame(NEW).iloc[:, ::-1])) == scores(
        reply
    )


def test_cases_keep_their_patients_positions_in_tenths(model):
    listed = model.prototypes()
    training = records(100)
    for case in listed["prototypes"]:
        patient = training[int(case["id"][1:])]
        assert set(case["object"]) == {entry["name"] for entry in listed["panel"]}
        for entry, tenth in zip(listed["panel"], case["positions"], strict=True):
            own = patient[entry["name"]]
            assert tenth == pytest.approx(position(entry, own), abs=0.0501)
            if "category" in entry:
                assert case["object"][entry["name"]] in (own, None)
    assert listed["categories"] == {
        "ward": ["none", "north", "south"],
        "clinic": [10, 20, 30],
    }


@pytest.mark.parametrize(
    "spelled",
    [
        {"ward": " North"},
        {"smoker": "yes"},
        {"smoker": 1},
        {"crp": "<5"},
        {"clinic": "10.0"},
        {"note": "x"},
    ],
)
def test_a_values_spelling_does_not_matter(model, spelled):
    assert model.predict(records=[USUAL | spelled]) == model.predict(records=[USUAL])


@pytest.mark.parametrize(
    ("odd", "detail"),
    [
        ({"ward": "east"}, "'ward' has a category unseen"),
        ({"clinic": 15}, "'clinic' has a category unseen"),
        ({"age": 600}, "'age' has a value far outside"),
        ({"age": 0.5}, "'age' has a value far outside"),
        ({"crp": -1}, "'crp' has a value far outside"),
        ({"crp": None, "ward": None, "age": None}, "most of what the model goes by"),
    ],
)
def test_odd_records_are_answered_but_flagged(model, odd, detail):
    usual, answer = model.predict(records=[USUAL, USUAL | odd])["predictions"]
    assert usual["reason"] != "outlier"
    assert answer["reason"] == "outlier"
    assert detail in answer["reason_detail"]


def test_an_absent_field_is_a_gap_with_a_warning(model):
    reply = model.predict(
        records=[{name: cell for name, cell in USUAL.items() if name != "age"}]
    )
    assert scores(reply) == scores(model.predict(records=[USUAL | {"age": None}]))
    assert "'age'" in reply["warnings"][0]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (USUAL | {"crp": "pending"}, "row 'x', field 'crp' is 'pending'"),
        (USUAL | {"crp": [1, 2]}, "row 'x', field 'crp' is not a number"),
        (USUAL | {"crp": "1e999"}, "row 'x', field 'crp' .* finite"),
        (
            USUAL | {"ward": "#REF!"},
            "row 'x', field 'ward' is '#REF!', which is a spreadsheet's error",
        ),
        ({"CRP": 5, "age": 50}, "lacks the field 'crp', but has 'CRP'"),
    ],
)
def test_bad_records_are_named(model, row, message):
    with pytest.raises(InvalidInputError, match=message):
        model.predict(records=[row], ids=["x"])


def test_an_empty_record_gets_no_answer(model):
    assert (
        model.predict(records=[dict.fromkeys(USUAL)])["predictions"][0]["reason"]
        == "outlier"
    )


def with_field(name, cells):
    return record_body(
        records=[
            row | {name: cell} for row, cell in zip(records(100), cells, strict=True)
        ]
    )


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["#DIV/0!", *[0, 1, 1] * 33], "row 'p0', field 'extra' is '#DIV/0!'"),
        ([f"{40 + i % 30}%" for i in range(100)], "'40%'.*without a unit"),
        ([f"{60 + i / 4} kg" for i in range(100)], "'60.0 kg'.*without a unit"),
    ],
)
def test_numbers_never_turn_into_categories_unasked(cells, message):
    with pytest.raises(InvalidInputError, match=message):
        built(with_field("extra", cells))


def test_a_few_doses_are_categories():
    model = loaded(with_field("dose", ["10 mg", "20 mg"] * 25 + ["40 mg"] * 50))
    assert model.prototypes()["categories"]["dose"] == ["10 mg", "20 mg", "40 mg"]


def test_a_smaller_unit_is_flagged_by_name_even_where_zero_is_near():
    rng = np.random.default_rng(0)
    model, new = (
        loaded(
            with_field(
                "creatinine", rng.lognormal(np.tile([4.6, 4.2], 50), 0.25).tolist()
            )
        ),
        rng.lognormal(4.4, 0.3, 60),
    )

    def details(values):
        rows = [
            row | {"creatinine": value}
            for row, value in zip(NEW, values.tolist(), strict=True)
        ]
        return [
            "'creatinine'" in str(each["reason_detail"])
            for each in model.predict(records=rows)["predictions"]
        ]

    assert not any(details(new))
    assert all(details(new / 88.4))


def test_what_is_no_measurement_is_named_and_left_out():
    body = record_body(40)
    for number, (row, label) in enumerate(
        zip(body["records"], body["labels"], strict=True)
    ):
        row |= {
            "seen": f"2021-03-{number % 5 + 1:02}",
            "note": f"felt unwell on day {number}",
            "mrn_id": 7 * number,
        }
        row |= {"country": "NL", "stage": "II" if label == "case" else None}
    bundle = built(body)
    assert bundle.feature_names == list(USUAL)
    warnings = " ".join(bundle.warnings)
    for words in (
        "'seen' (dates)",
        "'note' (free text",
        "'mrn_id' (ids)",
        "'country' (constant)",
        "'stage'",
    ):
        assert words in warnings


def test_a_declared_code_is_a_gap_in_training_and_later():
    coded = [
        row | {"crp": -999 if row["crp"] is None else row["crp"]} for row in records(40)
    ]
    declared, plain = (
        loaded(record_body(40, records=coded, missing_values=["-999"])),
        loaded(record_body(40)),
    )
    assert declared.predict(records=[USUAL | {"crp": -999}]) == plain.predict(
        records=[USUAL | {"crp": None}]
    )


def test_unnamed_rows_keep_their_width():
    rows = [["constant", None, *row.values()] for row in records(40)]
    unnamed = loaded(record_body(40, records=rows, categorical=None))
    assert len(unnamed.predict(records=rows)["predictions"]) == 40


def test_an_unknown_name_in_categorical_is_refused():
    with pytest.raises(InvalidInputError, match="categorical: 'klinik' is not among"):
        built(record_body(categorical=["klinik"]))


def test_gower_uses_the_ranges_and_categories_that_the_model_lists():
    gower = loaded(record_body(metric="gower"))
    listed = gower.prototypes()

    def gap(name, a, b):
        return (
            min(abs(a - b) / listed["ranges"][name], 1)
            if name in listed["ranges"]
            else a != b
        )

    def between(a, b):
        return np.mean(
            [
                gap(name, a[name], b[name])
                for name in a
                if None not in (a[name], b[name])
            ]
        )

    measured = [
        [between(row, each["object"]) for each in listed["prototypes"]] for row in NEW
    ]
    expected = scores(gower.predict(dissimilarities=measured))
    assert scores(gower.predict(records=NEW, explain=True)) == pytest.approx(expected)


def test_an_estimator_takes_a_frame_under_gower():
    fitted = AutoLVQ(metric="gower", n_jobs=1).fit(
        pd.DataFrame(records(100)), labels(100)
    )
    assert fitted.score(pd.DataFrame(NEW), labels(60)) > 0.6


@pytest.mark.parametrize("size", [4, 6])
def test_the_smallest_cohorts_train(size):
    rows = [{"level": number % 2 + number / 100} for number in range(size)]
    tiny = loaded(
        {
            "records": rows,
            "labels": labels(size),
            "positive_class": "case",
            "validation": {},
        }
    )
    low, high = scores(tiny.predict(records=[{"level": 0}, {"level": 1}]))
    assert low > high
