"""The cohort by class, against pandas, and what it must not give away."""

import json

import numpy as np
import pandas as pd
import pytest
from protolvq.errors import DamagedModelError
from protolvq.evaluation.cohort_table import Labelled, cohort_table
from protolvq.model.document import from_document, to_document

from tests.support.data import blobs
from tests.support.models import built, loaded
from tests.support.tables import (
    TAXA,
    abundance_body,
    counts,
    labels,
    record_body,
    records,
)

FOLDS = {"validation": {"folds": 2}}
QUICK = FOLDS | {"algorithm": "median-glvq"}


def by_name(variables):
    return {variable["name"]: variable for variable in variables}


def assert_describes(variable, cells, classes):
    for name, own in cells.groupby(np.array(classes)):
        summary = variable["by_class"][name]
        assert summary["gaps"] == own.isna().sum()
        if variable["is_category"]:
            found = {each["category"]: each["n"] for each in summary["counts"]}
            assert found == own.value_counts().to_dict()
            continue
        for share, figure in zip(
            (0.25, 0.5, 0.75), summary["quartiles"].values(), strict=True
        ):
            assert own.quantile(share - 0.1) <= figure <= own.quantile(share + 0.1)


@pytest.fixture(scope="module")
def panel():
    dictionary = [{"name": "crp", "unit": "mg/L"}]
    fields = {"dictionary": dictionary, "params": {"max_features": 1}}
    return loaded(record_body(200, **FOLDS, **fields))


def test_records_list_every_candidate_field_and_the_models_first(panel):
    table = panel.report["cohort"]
    assert table["classes"]["case"] == {"n": 100, "groups": None}
    assert (table["markers"][0]["name"], table["markers"][0]["unit"]) == ("crp", "mg/L")
    frame = pd.DataFrame(records(200))
    markers = by_name(table["markers"])
    assert set(markers) == set(frame)
    for name in ("age", "crp", "ward"):
        assert_describes(markers[name], frame[name], labels(200))


def test_another_cohort_lists_only_the_fields_that_were_read(panel):
    new = records(120, seed=1)
    (crp,) = panel.evaluate(records=new, labels=labels(120))["cohort"]["markers"]
    assert_describes(crp, pd.DataFrame(new)["crp"], labels(120))


def test_events_are_patients_of_the_smaller_class_and_markers_are_parameters():
    vectors, _ = blobs(120, features=6)
    covariates = [{"ward": "xyz"[row % 3], "age": row % 17} for row in range(120)]
    body = {
        "vectors": vectors,
        "labels": ["a"] * 80 + ["b"] * 40,
        "positive_class": "a",
        "groups": [f"p{row // 2}" for row in range(120)],
        "covariates": covariates,
    }
    report = loaded(body | QUICK).report
    expected = {"value": 2, "events": 20, "smallest_class": "b", "candidates": 10}
    assert report["events_per_marker"] == expected
    assert report["cohort"]["classes"]["b"] == {"n": 40, "groups": 20}
    ward = by_name(report["cohort"]["covariates"])["ward"]
    assert_describes(ward, pd.DataFrame(covariates)["ward"], body["labels"])


def test_taxa_are_shares_and_a_wide_table_is_cut_short():
    table = loaded(abundance_body(120, **QUICK)).report["cohort"]
    shares = counts(120)[:, 0] / counts(120).sum(axis=1)
    assert_describes(by_name(table["markers"])[TAXA[0]], pd.Series(shares), labels(120))

    vectors, _ = blobs(40, features=100)
    body = {"vectors": vectors, "labels": labels(40), "positive_class": "case"}
    table = loaded(body | QUICK).report["cohort"]
    assert (len(table["markers"]), table["unlisted"]) == (40, 60)


@pytest.fixture(scope="module")
def bundle():
    return built(record_body(60, algorithm="median-glvq"))


def summed_up(bundle, name, cells, groups=None):
    """Give one field's summary, where all objects are cases with these cells."""
    names = bundle.model.space.encoding.names
    values = np.full((len(cells), len(names)), np.nan)
    values[:, names.index(name)] = cells
    objects = Labelled(np.zeros(len(cells), int), groups, values, None)
    table = cohort_table(bundle, objects).model_dump()
    return by_name(table["markers"])[name]["by_class"]["case"]


def test_no_quartile_is_a_patients_own_value(bundle):
    # With 13 values, each plain quartile is one of them, and all are round already.
    cells = np.array([10, 20, 30, 40, 200, 210, 300, 700, 710, 800, 2000, 3000, 4000])
    quartiles = summed_up(bundle, "crp", cells)["quartiles"]
    # They are (30 + 40 + 200) / 3 and so on, rounded.
    assert quartiles == {"lower": 90, "median": 400, "upper": 1200}

    rng = np.random.default_rng(0)
    for size in range(10, 60):
        cells = rng.lognormal(size=size)
        figures = list(summed_up(bundle, "crp", cells)["quartiles"].values())
        assert figures == sorted(figures)
        assert not np.isin(figures, cells).any()


def test_a_number_that_is_only_ever_0_or_1_is_counted(bundle):
    summary = summed_up(bundle, "age", np.repeat([1, 0, np.nan], [8, 20, 3]))
    found = {each["category"]: each["n"] for each in summary["counts"]}
    assert (found, summary["gaps"]) == ({"0": 20, "1": 8}, 3)


def test_few_patients_get_no_summary_however_many_their_samples(bundle):
    cells = np.arange(90.0)
    assert summed_up(bundle, "crp", cells, np.arange(90) // 9)["quartiles"]
    assert summed_up(bundle, "crp", cells, np.arange(90) // 10)["quartiles"] is None
    cells[9:] = np.nan
    withheld = {"gaps": 81, "quartiles": None, "counts": None}
    assert summed_up(bundle, "crp", cells) == withheld


def test_a_rare_category_has_no_name_and_no_count_even_by_subtraction(bundle):
    summary = summed_up(bundle, "ward", np.repeat([0, 1, 2], [30, 12, 2]))
    assert summary["counts"] == [
        {"category": "none", "n": None, "is_rest": True},
        {"category": "north", "n": 12, "is_rest": False},
        {"category": None, "n": None, "is_rest": False},
    ]
    assert "south" not in json.dumps(summary)


def test_a_stored_table_that_lacks_a_class_is_refused(bundle):
    document = to_document(bundle)
    del document["evidence"]["cohort"]["markers"][0]["by_class"]["case"]
    with pytest.raises(DamagedModelError, match="by_class"):
        from_document(document)
