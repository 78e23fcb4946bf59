"""A targeted assay with totals, against the answers for the whole samples."""

import json

import numpy as np
import pandas as pd
import protolvq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from protolvq.answering.identity import Identity
from protolvq.answering.prediction import ask
from protolvq.answering.query import Query
from protolvq.answering.traces import traces
from protolvq.errors import InvalidInputError, answered

from tests.released.test_stored_models import EXPORTS
from tests.support.data import shared, vector_body
from tests.support.models import loaded
from tests.support.tables import TAXA, abundance_body, counts, labels

IDS = pd.Index([f"n{number}" for number in range(30)], name="sample")
WHOLE = pd.DataFrame(counts(30, seed=1), IDS, TAXA)
TOTALS = WHOLE.sum(axis=1)


def panel_of(model):
    return [marker["name"] for marker in model.prototypes()["panel"]]


def details(reply):
    return [each["reason_detail"] for each in reply["predictions"]]


@pytest.fixture(scope="module")
def model():
    return loaded(abundance_body(algorithm="panel", params={"max_features": 4}))


@pytest.fixture(scope="module")
def assay(model):
    return WHOLE[panel_of(model)]


@pytest.fixture(scope="module")
def expected(model):
    return model.predict(abundances=WHOLE)


def test_an_assay_gets_the_whole_samples_reply_and_explanation(model, assay):
    whole = model.predict(abundances=WHOLE, explain="all")
    for totals in (TOTALS.tolist(), TOTALS[::-1], TOTALS[::-1].to_dict()):
        assert model.predict(abundances=assay, totals=totals, explain="all") == whole


@given(
    seed=st.integers(0, 1000),
    unit=st.sampled_from([2.0**-20, 1, 2.0**30]),
    others=st.sets(st.sampled_from(TAXA), max_size=12),
    n_absent=st.integers(0, 4),
)
def test_the_unit_and_further_taxa_change_nothing(model, seed, unit, others, n_absent):
    whole = pd.DataFrame(counts(4, seed), columns=TAXA)
    panel = panel_of(model)
    whole[panel[:n_absent]] = 0
    measured = sorted({*panel, *others})
    reply = model.predict(
        abundances=whole[measured] * unit, totals=(whole.sum(axis=1) * unit).tolist()
    )
    assert reply == model.predict(abundances=whole)


def test_a_sample_without_any_of_the_models_taxa_is_answered(model, assay):
    whole = WHOLE[:1].copy()
    whole[assay.columns] = 0
    reply = model.predict(abundances=whole[assay.columns], totals=whole.sum(axis=1))
    assert reply == model.predict(abundances=whole)


def test_zeros_in_place_of_the_other_taxa_are_not_held_against_it(
    model, assay, expected
):
    padded = assay.reindex(columns=TAXA, fill_value=0).to_numpy()
    assert model.predict(abundances=padded, ids=IDS, totals=TOTALS) == expected


@pytest.mark.parametrize("metric", [None, "braycurtis", "aitchison"])
def test_a_whole_table_with_its_sums_is_judged_as_without_them(model, metric):
    model = loaded(abundance_body(metric=metric)) if metric else model
    table = WHOLE.drop(columns=TAXA[1]).assign(stranger=0, UNKNOWN=500)
    table.loc["n0", "stranger"] = 50_000
    table.loc["n1", TAXA[2:]] = table.loc["n1", TAXA[0]] = 100
    plain = model.predict(abundances=table)
    assert all(details(plain)[:2])
    for sums in (table.sum(axis=1), table.sum(axis=1) - 500):
        for rounding in (1, 0.998, 1.002):
            assert model.predict(abundances=table, totals=sums * rounding) == plain


def test_a_whole_table_that_falls_short_of_its_totals_is_warned_of(model):
    reply = model.predict(abundances=WHOLE.drop(columns=TAXA[-1]), totals=TOTALS * 1.15)
    assert "send it without totals" in reply["warnings"][0]


def test_listed_taxa_that_the_model_does_not_know_still_count(model, assay):
    table = assay.assign(stranger=3 * TOTALS)
    reply = model.predict(abundances=table, totals=4 * TOTALS)
    assert all(detail.startswith("75% of it belongs") for detail in details(reply))


def test_an_assay_without_true_totals_is_flagged_and_pointed_to_them(model, assay):
    for totals in (None, assay.sum(axis=1)):
        reply = model.predict(abundances=assay, totals=totals)
        assert all("in totals" in detail for detail in details(reply))


def test_a_taxon_that_was_not_measured_is_refused_by_name(model, assay):
    lacking = assay.columns[-1]
    rest = assay.drop(columns=lacking)
    for table, totals in [
        (rest, TOTALS),
        (rest, rest.sum(axis=1)),
        (WHOLE.drop(columns=lacking), TOTALS * 1.1),
    ]:
        with pytest.raises(InvalidInputError, match=f"no value for '{lacking}'"):
            model.predict(abundances=table, totals=totals)

    rows = assay.to_dict("records")
    del rows[7][lacking]
    with pytest.raises(InvalidInputError, match=f"'n7' has no value for '{lacking}'"):
        model.predict(abundances=rows, ids=IDS, totals=TOTALS)


@pytest.mark.parametrize(
    ("total", "words"),
    [
        (None, "'n3' is missing"),
        (float("nan"), "'n3' is missing"),
        (float("inf"), "'n3' is infinite"),
        (0, "'n3' is 0, and must be above 0"),
        (-5, "'n3' is -5, and must be above 0"),
        (2, "'n3' is 2, but its values add up to"),
        (True, "totals"),
        ("9000", "totals"),
    ],
)
def test_an_impossible_total_is_refused(model, assay, total, words):
    totals = TOTALS.to_dict() | {"n3": total}
    with pytest.raises(InvalidInputError, match=words):
        model.predict(abundances=assay, totals=totals)


def test_totals_that_do_not_fit_the_request_are_refused(model, assay):
    distances = [[1.0] * len(model.prototype_ids)]
    for fields, words in [
        ({"abundances": assay, "totals": [9000]}, "there are 1 for 30"),
        ({"abundances": assay, "totals": []}, "there are 0 for 30"),
        ({"abundances": assay, "totals": TOTALS[1:]}, "'n0'"),
        ({"abundances": assay, "total_column": "qpcr"}, "column 'qpcr'"),
        ({"abundances": assay, "totals": TOTALS, "total_column": "x"}, "not both"),
        ({"abundances": [{"all": 5}], "total_column": "all"}, "no taxon beside"),
        ({"dissimilarities": distances, "totals": [1]}, "not with dissimilarities"),
    ]:
        with pytest.raises(InvalidInputError, match=words):
            model.predict(**fields)
    with pytest.raises(InvalidInputError, match="only for models of abundances"):
        loaded(vector_body()).predict(vectors=[[1, 2, 3, 4]], totals=[10])
    with pytest.raises(InvalidInputError, match="compares whole communities"):
        loaded(abundance_body(metric="braycurtis")).predict(
            abundances=assay, totals=TOTALS
        )


def test_totals_in_another_unit_are_flagged(model, assay):
    reply = model.predict(abundances=assay, totals=TOTALS * 1000)
    assert all("far smaller than in training" in each for each in details(reply))

    totals = TOTALS.where(IDS != "n3", TOTALS * 1e6)
    reply = model.predict(abundances=assay, totals=totals)
    assert np.flatnonzero(details(reply)).tolist() == [3]


def test_a_clade_that_stood_for_its_unplaced_reads_is_warned_of():
    names = [*TAXA[:-1], f"{TAXA[0]};s__below"]
    body = abundance_body(feature_names=names, params={"max_features": 4})
    model = loaded(body | {"algorithm": "panel"})
    reply = model.predict(abundances=WHOLE[panel_of(model)], totals=TOTALS)
    assert f"'{TAXA[0]}' held only what fitted none" in reply["warnings"][0]


def biom(table):
    document = {
        "format": "Biological Observation Matrix 1.0.0",
        "type": "OTU table",
        "matrix_type": "dense",
        "shape": table.T.shape,
        "rows": [{"id": name} for name in table.columns],
        "columns": [{"id": name} for name in table.index],
        "data": table.T.to_numpy().tolist(),
    }
    return json.dumps(document)


LAYOUTS = {
    "samples in rows": lambda table: table.to_csv(),
    "taxa in rows": lambda table: table.T.rename_axis("taxon").to_csv(sep="\t"),
    "totals first": lambda table: table.T[::-1].rename_axis("taxon").to_csv(),
    "decimal commas": lambda table: (table / 8).to_csv(sep=";", decimal=","),
    "biom": biom,
}


@pytest.mark.parametrize("name", ["total", "Total", "Total (copies)", "total_16S"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_files_totals_are_read_where_named_and_else_asked_about(
    model, assay, expected, tmp_path, layout, name
):
    path = tmp_path / "assay"
    path.write_text(LAYOUTS[layout](assay.assign(**{name: TOTALS})))
    assert model.predict(abundances=path, total_column=name.upper()) == expected

    with pytest.raises(InvalidInputError) as refusal:
        model.predict(abundances=path)
    (asked,) = refusal.value.questions
    assert (
        model.predict(**answered({"abundances": path}, *asked["choices"])) == expected
    )


def test_a_total_among_keyed_taxa_is_no_taxon(model, expected):
    rows = WHOLE.assign(total=TOTALS).to_dict("records")
    with pytest.raises(InvalidInputError, match="Does 'total' hold"):
        model.predict(abundances=rows)
    assert model.predict(abundances=rows, ids=IDS, total_column="total") == expected


@pytest.mark.parametrize("layout", ["samples in rows", "taxa in rows"])
def test_a_whole_file_may_keep_its_totals(model, expected, tmp_path, layout):
    path = tmp_path / "whole"
    path.write_text(LAYOUTS[layout](WHOLE.assign(total=2 * TOTALS)))
    assert model.predict(abundances=path)["predictions"] == expected["predictions"]


def test_totals_are_joined_from_the_labels_file_by_id(model, assay, expected, tmp_path):
    facts = pd.DataFrame({"label": labels(30), "qpcr": TOTALS})[::-1]
    facts.to_csv(path := tmp_path / "facts.csv")
    fields = {"abundances": assay, "labels": path, "total_column": "qpcr"}
    assert model.predict(**fields) == expected
    assert model.evaluate(**fields) == model.evaluate(abundances=WHOLE, labels=path)

    facts.astype(str).replace(str(TOTALS["n3"]), "<100").to_csv(path)
    with pytest.raises(InvalidInputError, match="'n3' is '<100', which is not a"):
        model.predict(**fields)


def test_a_cohort_keeps_its_totals_when_objects_are_left_out(model, assay):
    cohort = {"labels": [None, *labels(30)[1:]], "unlabelled": "skip"}
    totals = [None, *TOTALS[1:].tolist()]
    found = protolvq.compare([model, model], abundances=assay, totals=totals, **cohort)
    assert found == protolvq.compare([model, model], abundances=WHOLE, **cohort)


def test_the_log_sees_the_whole_samples_markers_and_tells_totals_apart(model, assay):
    def logged(table, totals=None):
        rows = table.to_dict("records")
        query = Query(abundances=rows, ids=list(IDS), totals=totals)
        return traces(ask(query, model.target), Identity.COUNTED)

    of_assay = logged(assay, TOTALS.tolist())
    assert [each.bins for each in of_assay] == [each.bins for each in logged(WHOLE)]
    of_diluted = logged(assay, (2 * TOTALS).tolist())
    assert of_assay[0].sample_mark != of_diluted[0].sample_mark


@pytest.mark.parametrize("ref", ["abundances:1", "abundances-3:1"])
def test_a_released_panel_takes_totals(ref):
    model = protolvq.load(EXPORTS[f"83918a5-{ref}"]["export"])
    names = model.target.bundle.feature_names
    cases = [each["object"] for each in model.prototypes()["prototypes"]]
    whole = pd.DataFrame(cases, columns=names).fillna(0)
    totals = whole.sum(axis=1).tolist()
    reply = model.predict(abundances=whole[panel_of(model)], totals=totals)
    plain = model.predict(abundances=whole)
    for found, wanted in zip(reply["predictions"], plain["predictions"], strict=True):
        assert found["responsibilities"] == pytest.approx(wanted["responsibilities"])
        assert found["reason"] == wanted["reason"]


def test_a_released_forest_needs_the_whole_community():
    model = protolvq.load(EXPORTS["79f01b9-abundances:1"]["export"])
    row = dict.fromkeys(model.target.bundle.feature_names[:3], 5)
    assert model.predict(abundances=[row], totals=[15]) == model.predict(
        abundances=[row]
    )
    with pytest.raises(InvalidInputError, match="compares whole communities"):
        model.predict(abundances=[row], totals=[100])


@pytest.mark.parametrize("name", ["qin2014_cirrhosis", "gevers_ileum"])
def test_real_samples_get_the_same_answers_from_their_panels_taxa(name):
    def read(ending):
        path = shared(f"samples/abundances/{name}.{ending}")
        return pd.read_csv(path, sep="\t", index_col=0)

    table = read("tsv").T
    truth = read("metadata.tsv")["label"]
    fields = {"algorithm": "panel", "params": {"max_features": 8}}
    fields |= {"labels": truth, "positive_class": truth.iloc[0]}
    model = loaded({"abundances": table[::2]} | fields)
    new = table[1::2]
    reply = model.predict(abundances=new[panel_of(model)], totals=new.sum(axis=1))
    assert reply["predictions"] == model.predict(abundances=new)["predictions"]
