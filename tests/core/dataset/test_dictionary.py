"""A model reads new objects by its dictionary alone."""

import numpy as np
import pandas as pd
import protolvq
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from protolvq.dataset.dictionary import Column, Value
from protolvq.errors import InvalidInputError
from protolvq.io.dictionaries import dictionary_as_csv

from tests.support.clinic import (
    entries,
    patients,
    questions,
    request,
    settled,
    settled_without_times,
)
from tests.support.models import loaded
from tests.support.tables import counts, labels

KINDS = ["records", "vectors"]
USUAL = {"age": 60, "crp": 5}


def telling(for_died, for_alive):
    """A column that mostly has one value for those who died, and another for others."""

    def cells(died, rng):
        agrees = died ^ (rng.random(len(died)) < 0.15)
        return np.where(
            agrees, rng.choice(for_died, len(died)), rng.choice(for_alive, len(died))
        )

    return cells


def answers(model, folder, cells, name="x"):
    """The answers to a file of usual patients with these cells."""
    pd.DataFrame([USUAL | {name: cell} for cell in cells]).to_csv(
        folder / "new.csv", index=False
    )
    return model.predict(**{model.input: folder / "new.csv"})["predictions"]


def risks(found):
    return [each["responsibilities"]["died"] for each in found]


_TEXT = st.text(min_size=1, max_size=6).map(str.strip).filter(bool)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.dictionaries(_TEXT, st.none() | _TEXT, max_size=4), st.sets(_TEXT, max_size=3)
)
def test_any_codes_survive_their_text_form(values, missing):
    column = Column(
        name="x",
        values=tuple(Value(*pair) for pair in values.items()),
        missing=tuple(missing - set(values)),
    )
    assert Column.model_validate(column.model_dump()) == column


def test_minus_beside_plus_is_a_result(tmp_path):
    table = patients(x=telling(["", "++"], ["-"]))
    model = loaded(request(tmp_path, table))
    negative, not_done = answers(model, tmp_path, ["-", ""])
    assert (negative["label"], negative["reason"]) == ("alive", None)
    assert not_done["label"] == "died"


def test_minus_beside_other_gaps_is_asked_about(tmp_path):
    fields = request(tmp_path, patients(x=telling(["", "mild", "severe"], ["-"])))
    assert entries(settled(fields, 0))["x"]["values"] == "-|mild|severe"
    assert entries(settled(fields, 1))["x"]["values"] == "mild|severe"


@pytest.mark.parametrize("kind", KINDS)
def test_a_true_zero_is_not_an_unknown_dose(tmp_path, kind):
    table = patients(x=telling([0], np.arange(50, 70)))
    fields = settled(request(tmp_path, table, kind), 1)
    model = loaded(fields | ({"impute": "median"} if kind == "vectors" else {}))
    untreated, treated, unknown = answers(model, tmp_path, [0, 60, ""])
    assert (untreated["label"], treated["label"]) == ("died", "alive")
    assert unknown["responsibilities"] != untreated["responsibilities"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_columns_own_code_is_a_gap_there_and_nowhere_else(tmp_path, kind):
    table = patients(x=telling([3, 4, 4, 9], [1, 2]))
    model = loaded(settled(request(tmp_path, table, kind), 0))
    coded, empty, worst = risks(answers(model, tmp_path, [9, "", 4]))
    assert coded == empty != worst
    rows = [USUAL | {"x": 9}, USUAL | {"x": 2, "crp": 9}, USUAL | {"x": 2, "crp": None}]
    in_json, nine, gap = risks(model.predict(**{kind: rows})["predictions"])
    assert in_json == coded
    assert nine != gap


@pytest.mark.parametrize("kind", KINDS)
def test_other_programs_signs_for_a_gap_leave_a_number_a_number(tmp_path, kind):
    table = patients(x=telling(["3", "4", "4", ".a", "#NULL!"], ["1", "2", "unknown"]))
    options = {"impute": "median"} if kind == "vectors" else {}
    fields = request(tmp_path, table, kind, **options)
    assert entries(fields)["x"]["range"] == [1, 4]
    found = risks(answers(loaded(fields), tmp_path, ["", ".", ".a", ".c", "#NULL!"]))
    assert len(set(found)) == 1


@pytest.mark.parametrize("kind", KINDS)
def test_a_described_column_has_no_other_gaps(tmp_path, kind):
    dictionary = [{"name": "x", "type": "number", "missing": "99"}]
    options = {"impute": "median"} if kind == "vectors" else {}
    table = patients(x=telling([3, 4, 9], [1, 2]))
    model = loaded(request(tmp_path, table, kind, dictionary=dictionary, **options))
    coded, empty, not_available = risks(answers(model, tmp_path, [99, "", "NA"]))
    assert coded == empty == not_available
    with pytest.raises(InvalidInputError, match="'x' is '-'"):
        answers(model, tmp_path, [2, "-"])


@pytest.mark.parametrize("kind", KINDS)
def test_a_yes_cannot_be_placed_among_codes_without_a_meaning(tmp_path, kind):
    fields = request(tmp_path, patients(x=telling([2], [1])), kind)
    with pytest.raises(InvalidInputError, match="coded 1 and 2 in training"):
        answers(loaded(fields), tmp_path, ["Yes", "No"])

    model = loaded(fields | {"dictionary": [{"name": "x", "values": "1=no|2=yes"}]})
    by_code = answers(model, tmp_path, [2, 1])
    assert [each["label"] for each in by_code] == ["died", "alive"]
    assert answers(model, tmp_path, ["Yes", "no"]) == by_code
    assert answers(model, tmp_path, ["TRUE", "FALSE"]) == by_code


def test_true_beside_1_in_one_request_is_not_taken_for_it(tmp_path):
    model = loaded(request(tmp_path, patients(x=telling([2], [1]))))
    with pytest.raises(InvalidInputError, match="cannot be placed"):
        model.predict(records=[USUAL | {"x": 1}, USUAL | {"x": True}])


def test_a_yes_is_no_code_of_a_category_either(tmp_path):
    model = loaded(request(tmp_path, patients(x=telling([2], [1])), categorical=["x"]))
    assert answers(model, tmp_path, ["Yes"])[0]["reason"] == "outlier"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("training", [[1, 0], ["yes", "no"]])
def test_yes_and_no_are_1_and_0_where_nothing_else_can_be_meant(
    tmp_path, kind, training
):
    model = loaded(
        request(tmp_path, patients(x=telling(training[:1], training[1:])), kind)
    )
    assert answers(model, tmp_path, ["Yes", "No"]) == answers(model, tmp_path, [1, 0])


def test_codes_1_and_2_are_refused_for_a_field_of_yes_and_no(tmp_path):
    model = loaded(request(tmp_path, patients(x=telling(["yes"], ["no"]))))
    with pytest.raises(InvalidInputError, match="was yes or no in training"):
        answers(model, tmp_path, [1, 2])


def test_codes_keep_their_leading_zeros_and_an_unseen_one_is_flagged(tmp_path):
    table = patients(icd9=telling(["0389", "51881"], ["389", "4019"]))
    model = loaded(request(tmp_path, table))
    found = answers(model, tmp_path, ["0389", "389", "0380"], "icd9")
    assert [each["label"] for each in found[:2]] == ["died", "alive"]
    assert found[2]["reason"] == "outlier"


def test_genotypes_that_differ_in_case_stay_apart(tmp_path):
    fields = request(tmp_path, patients(x=telling(["aa"], ["AA", "Aa"])))
    found = answers(loaded(fields), tmp_path, ["aa", "Aa", "AA"])
    assert [each["label"] for each in found] == ["died", "alive", "alive"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_grade_beyond_trainings_is_told_as_one(tmp_path, kind):
    fields = request(tmp_path, patients(x=telling([3], [2])), kind)
    (unseen,) = answers(loaded(fields), tmp_path, [1])
    assert "training did not hold, where it was 2 to 3" in unseen["reason_detail"]

    bounded = loaded(
        fields | {"dictionary": [{"name": "x", "minimum": 1, "maximum": 3}]}
    )
    possible, impossible = answers(bounded, tmp_path, [1, 4])
    assert "'x'" not in str(possible["reason_detail"])
    assert "above 3, the maximum in its dictionary" in impossible["reason_detail"]


@pytest.mark.parametrize("kind", KINDS)
def test_an_impossible_training_value_is_refused_by_row(tmp_path, kind):
    table = patients()
    table.loc[5, "age"] = 150
    fields = request(
        tmp_path, table, kind, dictionary=[{"name": "age", "maximum": 120}]
    )
    (asked,) = questions(fields)
    assert "row 'P005', 'age' is 150" in asked["text"]
    assert entries(settled(fields, 0))["age"]["gaps"] == 1


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("form", ["csv", "json"])
def test_a_dry_runs_dictionary_gives_the_same_model_without_any_option(
    tmp_path, kind, form
):
    table = patients(
        x=telling([3, 4, 4, 9, "?"], [1, 2]),
        seen="2024-01-05",
        days=lambda died, rng: rng.integers(1, 900, len(died)),
    )
    options = {"impute": "median"} if kind == "vectors" else {}
    fields = settled_without_times(request(tmp_path, table, kind, **options))
    dictionary = protolvq.dry_run(**fields)["dictionary"]
    if form == "csv":
        text = dictionary_as_csv(map(Column.model_validate, dictionary))
        dictionary = tmp_path / "dictionary.csv"
        dictionary.write_text(text)
    again = {kind: fields[kind], "dictionary": dictionary, "positive_class": "died"}
    new = {kind: fields[kind]}
    assert loaded(again | options).predict(**new) == loaded(fields).predict(**new)


def test_roles_take_their_columns_from_rows_in_the_request():
    table = patients(family=np.arange(120) // 2, note="x")
    roles = {"mrn": "id", "outcome": "label", "family": "group", "note": "ignore"}
    dictionary = [{"name": name, "role": role} for name, role in roles.items()]
    model = loaded(
        {"records": table, "dictionary": dictionary, "positive_class": "died"}
    )
    assert model.reading["n_features"] == 2
    assert set(model.prototype_ids) <= set(table["mrn"])


def test_a_covariate_can_stand_in_the_table_of_vectors(tmp_path):
    fields = request(tmp_path, patients(x=telling(["m"], ["f"])), "vectors")
    model = loaded(settled(fields, 1))
    assert model.reading["covariate_columns"] == ["x"]
    assert [each["label"] for each in answers(model, tmp_path, "mf")] == [
        "died",
        "alive",
    ]


@pytest.mark.parametrize(
    ("entry", "options", "words"),
    [
        ({"name": "age", "role": "id"}, {"id_column": "mrn"}, "role id is given to"),
        ({"name": "mrn", "role": "ignore"}, {"id_column": "mrn"}, "role of 'mrn'"),
        ({"name": "age", "role": "label"}, {}, "role label is given to"),
        ({"name": "age", "type": "number"}, {"categorical": ["age"]}, "type of 'age'"),
        (
            {"name": "age", "role": "ignore"},
            {"feature_names": ["age"]},
            "role of 'age'",
        ),
        ({"name": "age", "values": "1|9"}, {"missing_values": [9]}, "'9' is a value"),
        ({"name": "age", "minimum": 9, "maximum": 1}, {}, "above its maximum"),
        ({"name": "aeg", "unit": "years"}, {}, "no column 'aeg'. Did you mean 'age'"),
        ({"name": "age", "role": "target"}, {}, r"dictionary\[0\].role"),
    ],
)
def test_a_contradiction_or_a_slip_is_refused(tmp_path, entry, options, words):
    with pytest.raises(InvalidInputError, match=words):
        protolvq.dry_run(**request(tmp_path, patients(), dictionary=[entry], **options))


def test_a_models_dictionary_holds_no_patients_value(tmp_path):
    table = patients().assign(crp=lambda table: table["crp"] + 0.0123)
    dictionary = [{"name": "crp", "unit": "mg/L"}]
    loaded(request(tmp_path, table, dictionary=dictionary)).save(tmp_path / "m.json")
    listed = protolvq.load(tmp_path / "m.json").dictionary()["dictionary"]
    crp = next(entry for entry in listed if entry["name"] == "crp")
    assert (crp["unit"], crp["range"]) == ("mg/L", None)
    assert all(end == round(end) for end in crp["typical"])
    assert table["crp"].between(*crp["typical"]).mean() >= 0.9


def test_a_repeated_id_among_new_records_is_named(tmp_path):
    model = loaded(request(tmp_path, patients()))
    for heading in ("mrn", "id", "Patient"):
        new = patients(6).drop(columns="outcome").rename(columns={"mrn": heading})
        new.loc[4, heading] = "P001"
        new.to_csv(tmp_path / "new.csv", index=False)
        with pytest.raises(InvalidInputError, match="duplicate 'P001'") as refusal:
            model.predict(records=tmp_path / "new.csv")
        grouping = refusal.value.questions[0]["choices"][0]["options"]
        assert (
            len(model.predict(records=tmp_path / "new.csv", **grouping)["groups"]) == 5
        )


def spss_file(path, table, codes):
    """Save `outcome` and `x` as codes with labels, and 9 as declared missing."""
    coded = table.assign(
        outcome=table["outcome"].map({"alive": 1, "died": 2}),
        x=table["x"].map(codes | {"": 9}),
    )
    meanings = {
        "outcome": {1: "alive", 2: "died"},
        "x": {code: meaning for meaning, code in codes.items()},
    }
    pyreadstat.write_sav(
        coded, path, variable_value_labels=meanings, missing_ranges={"x": [9]}
    )
    return path


@pytest.mark.parametrize("kind", KINDS)
def test_an_spss_file_brings_its_dictionary(tmp_path, kind):
    table = patients(x=telling(["yes", "yes", ""], ["no"]))
    training = spss_file(tmp_path / "t.sav", table, {"no": 1, "yes": 2})
    options = {"impute": "median"} if kind == "vectors" else {}
    model = loaded(
        {kind: training, "label_column": "outcome", "positive_class": 2} | options
    )
    assert model.classes == ["alive", "died"]
    by_meaning = answers(model, tmp_path, ["yes", "no", ""])
    assert answers(model, tmp_path, [2, 1, 9]) == by_meaning

    # Another study numbers the same answers the other way round.
    reversed_codes = spss_file(tmp_path / "other.sav", table, {"yes": 1, "no": 2})
    assert model.predict(**{kind: reversed_codes}) == model.predict(**{kind: training})
    cohort = {"label_column": "outcome", "keep_overlap": True}
    assert model.evaluate(**{kind: reversed_codes}, **cohort)["auroc"]["value"] > 0.7


def test_redcaps_dictionary_gives_codes_their_meanings(tmp_path):
    table = patients(x=telling([2], [1]), comment="seen").rename(
        columns={"mrn": "study_no"}
    )
    lines = [
        '"Variable / Field Name","Form Name","Field Type","Field Label",'
        '"Choices, Calculations, OR Slider Labels"',
        "study_no,base,text,Number,",
        'x,base,radio,Smoker,"1, Never | 2, Ever"',
        "comment,base,notes,Comment,",
        "not_exported,base,yesno,Other,",
    ]
    (tmp_path / "redcap.csv").write_text("\n".join(lines))
    model = loaded(request(tmp_path, table, dictionary=tmp_path / "redcap.csv"))
    assert model.reading["id_column"] == "study_no"
    assert answers(model, tmp_path, ["ever", "Never"]) == answers(
        model, tmp_path, [2, 1]
    )


@pytest.mark.parametrize("cells", [["0", "1", "2", "3"], ["1-2", "3", "4", "5+"]])
def test_a_meaning_that_is_also_a_code_is_read_as_the_column_is_written(
    tmp_path, cells
):
    table = patients(x=np.resize(cells, 120))
    own = [{"name": "x", "values": "0=1-2|1=3|2=4|3=5+"}]
    (tmp_path / "redcap.csv").write_text(
        "field_name,field_type,select_choices_or_calculations\n"
        'mrn,text,\nx,radio,"0, 1-2 | 1, 3 | 2, 4 | 3, 5+"\n'
    )
    for dictionary in (own, tmp_path / "redcap.csv"):
        found = entries(request(tmp_path, table, dictionary=dictionary))["x"]
        assert list(found["categories"].values()) == [30] * 4


def test_a_new_file_whose_codes_mean_something_else_is_refused(tmp_path):
    table = patients(x=telling(["current"], ["never"]))
    training = spss_file(tmp_path / "t.sav", table, {"never": 1, "current": 2})
    model = loaded(
        {"records": training, "label_column": "outcome", "positive_class": 2}
    )
    other = table.replace({"current": "former"})
    with pytest.raises(InvalidInputError, match="2 means 'former' in this file"):
        model.predict(
            records=spss_file(tmp_path / "n.sav", other, {"never": 1, "former": 2})
        )


def test_an_answer_adds_to_an_entry_in_another_letter_case(tmp_path):
    table = patients(NYHA=np.resize([1, 2, 3, 4, 1, 2, 3, 4, 5, 9], 120))
    fields = request(tmp_path, table, dictionary=[{"name": "nyha", "missing": "5"}])
    assert entries(settled(fields, 0))["NYHA"]["range"] == [1, 4]


def test_keyed_vectors_take_a_codes_meaning(tmp_path):
    dictionary = [{"name": "x", "values": "1=no|2=yes"}]
    table = patients(x=telling([2], [1]))
    model = loaded(request(tmp_path, table, "vectors", dictionary=dictionary))
    by_code = model.predict(vectors=[USUAL | {"x": 2}, USUAL | {"x": 1}])
    frame = pd.DataFrame([USUAL | {"x": "yes"}, USUAL | {"x": "no"}])
    assert model.predict(vectors=frame) == by_code
    assert (
        model.predict(vectors=[USUAL | {"x": "Yes"}, USUAL | {"x": False}]) == by_code
    )


@pytest.mark.parametrize("as_file", [False, True])
def test_a_column_that_was_no_taxon_in_training_is_none_later(tmp_path, as_file):
    taxa = pd.DataFrame(counts(40), [f"s{row}" for row in range(40)]).add_prefix("Otu")
    table = taxa.assign(yield_ng=np.arange(40) * 500 + 900)
    table.to_csv(tmp_path / "counts.csv", index_label="sample")
    given = tmp_path / "counts.csv" if as_file else table
    fields = {
        "labels": dict(zip(taxa.index, labels(40), strict=True)),
        "positive_class": "case",
    }
    dictionary = [{"name": "yield_ng", "role": "ignore"}]
    model = loaded({"abundances": given, "dictionary": dictionary} | fields)
    expected = model.predict(abundances=taxa)["predictions"]
    assert model.predict(abundances=given)["predictions"] == expected


def test_a_series_model_remembers_the_columns_that_it_ignores(tmp_path):
    rng = np.random.default_rng(0)
    rows = [
        {
            "id": f"s{number}",
            "label": number % 2,
            "time": time,
            "hr": rng.normal(),
            "battery": rng.random(),
        }
        for number in range(12)
        for time in range(10)
    ]
    pd.DataFrame(rows).to_csv(tmp_path / "long.csv", index=False)
    fields = {"series": tmp_path / "long.csv"}
    model = loaded(
        fields
        | {"metric": "dtw", "dictionary": [{"name": "battery", "role": "ignore"}]}
    )
    assert len(model.predict(**fields)["predictions"]) == 12


def with_later_column(kind):
    """Give a table whose column `later` is known only after the outcome."""
    rng = np.random.default_rng(0)
    objects = pd.DataFrame({"id": [f"s{row}" for row in range(40)]})
    objects["dx"] = np.arange(40) % 2
    objects["later"] = 3 + 60 * objects["dx"] + np.arange(40) % 3
    if kind == "series":
        table = objects.merge(pd.DataFrame({"time": range(10)}), how="cross")
        return table.assign(hr=rng.normal(size=len(table)))
    values = pd.DataFrame(rng.integers(1, 5, (40, 6))).add_prefix("Otu")
    return objects.join(values)


@pytest.mark.parametrize("role", ["ignore", "label"])
@pytest.mark.parametrize(
    ("kind", "metric"),
    [("series", "dtw"), ("sequences", "hamming"), ("abundances", "braycurtis")],
)
def test_an_ignored_column_or_another_outcome_is_no_measurement(
    tmp_path, kind, metric, role
):
    table = with_later_column(kind)
    paths = {name: tmp_path / f"{name}.csv" for name in ("whole", "without", "new")}
    table.to_csv(paths["whole"], index=False)
    table.drop(columns="later").to_csv(paths["without"], index=False)
    table.drop(columns="dx").to_csv(paths["new"], index=False)
    fields = {"label_column": "dx", "metric": metric, "validation": {"folds": 0}}
    dictionary = [{"name": "dx", "role": "label"}, {"name": "later", "role": role}]

    told = loaded({kind: paths["whole"], "dictionary": dictionary} | fields)
    plain = loaded({kind: paths["without"]} | fields)
    assert told.reading["value_columns"] == plain.reading["value_columns"]
    answers = told.predict(**{kind: paths["new"]})["predictions"]
    table.drop(columns=["dx", "later"]).to_csv(paths["new"], index=False)
    assert answers == plain.predict(**{kind: paths["new"]})["predictions"]


@pytest.mark.parametrize(
    ("kind", "metric"),
    [("series", "dtw"), ("sequences", "hamming"), ("abundances", "braycurtis")],
)
def test_the_outcome_and_its_time_are_no_measurements(tmp_path, kind, metric):
    table = with_later_column(kind)
    table["later"] = 70 - table["later"]
    table.to_csv(tmp_path / "whole.csv", index=False)
    dictionary = [{"name": "dx", "role": "label"}, {"name": "later", "role": "time"}]
    fields = {"metric": metric, "dictionary": dictionary, "horizon": 30}
    model = loaded({kind: tmp_path / "whole.csv"} | fields)
    assert "later" not in model.reading["value_columns"]

    table.drop(columns=["dx", "later"]).to_csv(tmp_path / "new.csv", index=False)
    whole, new = (
        model.predict(**{kind: tmp_path / name})["predictions"]
        for name in ("whole.csv", "new.csv")
    )
    assert whole == new
    if kind == "abundances":
        rows = table.drop(columns="id").to_dict("records")
        sent = model.predict(abundances=rows, ids=table["id"].tolist())
        assert sent["predictions"] == new


def test_the_role_time_keeps_the_times_of_a_series(tmp_path):
    table = with_later_column("series").drop(columns="later")
    table.to_csv(tmp_path / "old.csv", index=False)
    table.drop(columns="dx")[::-1].to_csv(tmp_path / "new.csv", index=False)
    fields = {"series": tmp_path / "old.csv", "label_column": "dx", "metric": "dtw"}
    told = loaded(fields | {"dictionary": [{"name": "time", "role": "time"}]})
    expected = loaded(fields).predict(series=tmp_path / "new.csv")["predictions"]
    assert told.predict(series=tmp_path / "new.csv")["predictions"] == expected
