"""A patient's page: the patient's own values, and why the answer is what it is."""

import re
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import protolvq
import pytest
from lxml import html
from protolvq.answering.prediction import ask
from protolvq.answering.query import Query
from protolvq.dataset.dictionary import NO_DICTIONARY
from protolvq_service.pages.fields import fields_of
from protolvq_service.pages.patient import render_patient
from protolvq_service.pages.wording import threshold_remark

from tests.support import cards, follow_up, signals
from tests.support.cards import NO_VALIDATION, text
from tests.support.data import keyed_rows, matrix_body
from tests.support.spectra import spectra

ROW = {
    cards.CRP: 12.34567,
    cards.LINK: -0.25,
    "ward": "ab",
    "smoker": "2",
    "stage": 9,
    "fever": 1,
}
AS_GIVEN = {
    cards.CRP: "12.34567 +mg/L",
    cards.LINK: "-0.25",
    "ward": "ab",
    "smoker": "daily",
    "stage": "missing",
    "fever": "1",
}
both_keys = pytest.mark.parametrize("may_train", [True, False])


def content_of(target, may_train=True, **fields):
    query = Query.model_validate(fields | {"explain": "all"})
    answers = ask(query, target._replace(shows_cases=may_train))
    return render_patient(answers, answers.reply(explained=1000), "P1")


def page_of(model, may_train=True, **fields):
    return html.fromstring(content_of(model.target, may_train, **fields))


def values_on(page):
    shown = {}
    for row in page.xpath("//*[@id='markers']/tr"):
        shown[text(row, "th")] = text(row, "td[@data-label='This patient']")
    for pair in page.xpath("//*[@id='values']/div"):
        assert text(pair, "dt") not in shown
        shown[text(pair, "dt")] = text(pair, "dd")
    return shown


def remark(page, subject):
    return " ".join(map(text, page.xpath(f"//*[@id='{subject}']")))


@both_keys
@pytest.mark.parametrize("algorithm", ["soft-median", "median-glvq", "panel"])
def test_a_record_is_shown_as_given_with_its_units(algorithm, may_train):
    page = page_of(cards.trained("records", algorithm), may_train, records=[ROW])
    assert values_on(page) == AS_GIVEN


@pytest.mark.parametrize("algorithm", ["soft-median", "card"])
def test_an_outlier_shows_its_values_and_first_the_one_at_fault(algorithm):
    row = ROW | {"ward": "<b>annex"}
    page = page_of(cards.trained("records", algorithm), records=[row])
    assert "unlike those" in remark(page, "verdict")
    assert values_on(page) == AS_GIVEN | {"ward": "<b>annex"}
    assert next(iter(values_on(page))) == "ward"


@both_keys
@pytest.mark.parametrize(
    "algorithm", ["median-glvq", "relational-glvq", "glvq", "gmlvq", "fsnpc-r", "panel"]
)
def test_a_vector_is_shown_as_given(algorithm, may_train):
    row = {"a": 0.123456, "b": -1.5, "c": 0.0}
    page = page_of(cards.trained("vectors", algorithm), may_train, vectors=[row])
    assert values_on(page) == {"a": "0.123456", "b": "-1.5", "c": "0"}


@both_keys
def test_taxa_are_shown_as_shares_of_the_sample(may_train):
    (row,), _ = cards.abundances(1, seed=1)
    model = cards.trained("abundances", "soft-median")
    shown = values_on(page_of(model, may_train, abundances=[row]))
    assert len(shown) == 10
    for name, value in shown.items():
        (taxon,) = [each for each in row if each.endswith(name.replace(" ", "_"))]
        assert cards.number(value) == pytest.approx(row[taxon] / 100_000, rel=0.005)


def trained_on(kind, objects_and_labels, **fields):
    objects, labels = objects_and_labels
    request = {kind: objects, "labels": labels, "positive_class": 1, **NO_VALIDATION}
    return protolvq.train(algorithm="soft-median", **request, **fields)


@pytest.mark.parametrize("metric", ["hamming", "edit", None])
def test_a_sequence_is_shown_with_its_letters_at_the_markers(metric):
    model = trained_on("sequences", signals.mutants(), metric=metric)
    sequence = signals.mutants(2, seed=1)[0][1]
    for may_train in (True, False):
        page = page_of(model, may_train, sequences=[sequence])
        assert remark(page, "letters") == f"120 letters: {sequence}"
        if metric is not None:
            assert values_on(page)
            for name, value in values_on(page).items():
                assert value == sequence[int(name.split()[1]) - 1]


def test_a_profile_is_shown_by_its_alleles():
    model = trained_on("sequences", signals.profiles())
    (profile,), _ = signals.profiles(1, seed=1)
    for may_train in (True, False):
        shown = values_on(page_of(model, may_train, sequences=[profile]))
        assert len(shown) >= 5
        for name, value in shown.items():
            assert value == str(profile[int(name.split()[1]) - 1] or "missing")


def test_a_series_is_shown_by_the_range_of_each_stretch():
    model = trained_on("series", signals.bumps(), metric="dtw")
    (series,), _ = signals.bumps(1, seed=1)
    shown = values_on(page_of(model, False, series=[series]))
    whole = f"{len(series)} points, {min(series)} to {max(series)}"
    assert shown.pop("the whole series") == whole
    assert len(shown) == 10
    for name, value in shown.items():
        first, last = map(int, re.findall(r"\d+", name))
        stretch = series[first - 1 : last]
        assert value == f"{min(stretch)} to {max(stretch)}"


def test_dissimilarities_are_shown_as_given():
    body = matrix_body(algorithm="median-glvq", **NO_VALIDATION)
    body.pop("name", None)
    row = {name: round(cell, 4) + 1e-5 for name, cell in keyed_rows(body)[0].items()}
    page = page_of(protolvq.train(**body), dissimilarities=[row])
    cases = page.xpath("//*[@id='cases']/tr")
    assert cases
    for case in cases:
        assert float(text(case, "td[2]")) == pytest.approx(row[text(case, "th")], 1e-9)


@cache
def with_covariate():
    _, illness = cards.vectors(240)
    ages = np.random.default_rng(1).integers(30, 80, 240)
    labels = np.where(illness + (ages - 55) / 5 > 0, "+ill", "well").tolist()
    fields = {
        "labels": labels,
        "covariates": [{"age": age} for age in [None, *ages.tolist()[1:]]],
        "dictionary": [{"name": "age", "unit": "years"}],
    }
    return protolvq.train(**cards.body("vectors", "soft-median", **fields))


@both_keys
def test_covariates_are_shown_too(may_train):
    fields = {"vectors": [{"a": 1, "b": 0, "c": 2}], "covariates": [{"age": 61}]}
    shown = values_on(page_of(with_covariate(), may_train, **fields))
    assert shown == {"age": "61 years", "a": "1", "b": "0", "c": "2"}


def test_a_predict_keys_page_does_not_change_with_the_cases_values():
    target = cards.trained("records", "soft-median").target
    model = target.bundle.model
    answers = ask(Query(records=[ROW]), target)

    def shown_with(rows, may_train):
        # The dissimilarities stay, and so does the answer.
        changed = replace(model, space=replace(model.space, rows=rows))
        bundle = replace(target.bundle, model=changed)
        other = target._replace(bundle=bundle, shows_cases=may_train)
        same = replace(answers, target=other)
        content = render_patient(same, same.reply(explained=1000), "P1")
        return content.partition('id="verdict"')[2]

    moved = model.space.rows.copy()
    moved[:, 0] *= 1.001
    assert shown_with(moved, True) != shown_with(model.space.rows, True)
    assert shown_with(moved, False) == shown_with(model.space.rows, False)


def ordinary(model, name):
    """What the public dictionary gives: categories, or a range's ends and middle."""
    (column,) = [c for c in model.dictionary()["dictionary"] if c["name"] == name]
    if column["type"] == "category":
        return cards.WARDS
    low, high = column["typical"]
    return [low, (low + high) // 2, high]


@pytest.mark.parametrize("algorithm", ["card", "panel", "soft-median"])
def test_a_gap_is_named_exactly_where_filling_it_changes_the_answer(algorithm):
    model = cards.trained("records", algorithm)
    rows = [row for row in cards.records(16, 1)[0] if None not in row.values()]
    seen = set()
    for row, name in product(rows, [cards.CRP, "ward", "stage"]):
        asked = [row | {name: value} for value in [None, *ordinary(model, name)]]
        own, *filled = model.predict(records=asked)["predictions"]
        said = remark(page_of(model, False, records=asked[:1]), "gaps")
        if own["reason"] == "outlier":
            changes = [False]
        elif own["unclassified"]:
            changes = [each["confidence"] >= 0.6 for each in filled]
        else:
            changes = [each["label"] != own["label"] for each in filled]
        assert (f"a missing value: {name}." in said) == bool(said) == any(changes)
        assert ("would" in said) == all(changes)
        if said:
            assert ("left open" in said) == own["unclassified"]
            assert f"“{filled[changes.index(True)]['label']}”" in said
        seen.add(bool(said))
    assert seen == {True, False}
    assert not remark(page_of(model, records=rows[:1]), "gaps")


def test_gaps_that_decide_only_together_are_named_together():
    model = cards.trained("vectors", "gmlvq", impute="median")
    low_b, _, high_b = ordinary(model, "b")
    low_c, _, high_c = ordinary(model, "c")
    found = 0
    for a in np.arange(-2, 2, 0.25).tolist():
        fillings = product([None, low_b, high_b], [None, low_c, high_c])
        asked = [{"a": a, "b": b, "c": c} for b, c in fillings]
        own, *others = model.predict(vectors=asked)["predictions"]
        turning = [
            row
            for row, other in zip(asked[1:], others, strict=True)
            if other["label"] != own["label"]
        ]
        is_joint = bool(turning) and all(None not in row.values() for row in turning)
        if not own["unclassified"]:
            said = remark(page_of(model, vectors=asked[:1]), "gaps")
            assert ("b, c. Ordinary values in all their places" in said) == is_joint
            found += is_joint
    assert found


@pytest.mark.parametrize("has_dictionary", [True, False])
def test_a_missing_covariate_or_feature_can_decide(has_dictionary):
    def said(model, **fields):
        target = model.target
        if not has_dictionary:
            # As in a model of an earlier release.
            bundle = replace(target.bundle, dictionary=NO_DICTIONARY)
            target = target._replace(bundle=bundle)
        return remark(html.fromstring(content_of(target, **fields)), "gaps")

    average = {"a": 0, "b": 0, "c": 0}
    lacking = {"covariates": [{"age": None}]}
    assert "value: age." in said(with_covariate(), vectors=[average], **lacking)
    imputing = cards.trained("vectors", "gmlvq", impute="median")
    assert "value: a." in said(imputing, vectors=[average | {"a": None}])


@pytest.mark.parametrize("threshold", [0.15, 0.85])
@pytest.mark.parametrize("algorithm", ["card", "panel", "gmlvq"])
def test_the_less_likely_class_as_the_answer_is_explained(algorithm, threshold):
    target = cards.trained("vectors", algorithm).target
    # Doubtful probabilities, of which many lie between the threshold and one half.
    model = target.bundle.model
    flat = replace(model.calibration, gamma=model.calibration.gamma / 8)
    model = replace(model, threshold=threshold, calibration=flat)
    target = target._replace(bundle=replace(target.bundle, model=model))
    seen = set()
    for row in cards.vectors(40, seed=1)[0]:
        (answer,) = ask(Query(vectors=[row]), target).reply()["predictions"]
        page = html.fromstring(content_of(target, vectors=[row]))
        said = remark(page, "threshold")
        is_less_likely = answer["responsibilities"][answer["label"]] < 0.5
        assert bool(said) == (is_less_likely and not answer["unclassified"])
        if said:
            side = "under" if threshold < 0.5 else "over"
            assert f"“+ill” is {side} one half" in said
            assert f"from {100 * threshold:.0f}" in said
        if answer["reason"] == "ambiguous" and algorithm != "card":
            # The confidence would be a second figure for the same doubt.
            figures = re.findall(r"[\d.]+%", remark(page, "verdict"))
            share = answer["responsibilities"]["+ill"]
            assert figures == [f"{share:.1%}", f"{threshold:.1%}"]
        seen.add(bool(said))
    assert seen == {True, False}


def test_a_risk_by_a_horizon_is_explained_as_one():
    cohort, _ = follow_up.simulated(300)
    rows = cohort.filter(like="x").to_dict("records")
    model = protolvq.train(
        records=rows,
        labels=cohort.event.tolist(),
        times=cohort.days.tolist(),
        horizon=follow_up.HORIZON,
        positive_class="ill",
        algorithm="card",
        operating_point={"threshold": 0.2},
        **NO_VALIDATION,
    )
    reply = model.predict(records=rows)
    row = next(
        row
        for row, answer in zip(rows, reply["predictions"], strict=True)
        if 0.35 < answer["responsibilities"]["ill"] < 0.5
    )
    said = remark(page_of(model, records=[row]), "threshold")
    assert said.startswith("The risk of “ill” by time 1,000 is under one half")
    assert threshold_remark(reply) == (
        "The model says “ill” from a risk by time 1,000 of 20.0%, so it can say so "
        "where that is less likely than not."
    )
    assert threshold_remark(reply | {"threshold": 0.5}) == ""


def crowded(algorithm):
    """Give a page with 40 fields, a long intended use and both remarks."""
    values = np.random.default_rng(0).normal(size=(200, 40)).round(3)
    names = [f"serum marker {number}" for number in range(40)]
    rows = [dict(zip(names, row, strict=True)) for row in values.tolist()]
    model = protolvq.train(
        records=rows,
        labels=np.where(values[:, :16].sum(axis=1) > 0, "ill", "well").tolist(),
        positive_class="ill",
        algorithm=algorithm,
        operating_point={"threshold": 0.2},
        dictionary=[{"name": name, "unit": "mmol/L"} for name in names],
        intended_use="Only for the patients of our own clinic, and never alone. " * 9,
        **NO_VALIDATION,
    )
    for row in rows:
        content = content_of(model.target, records=[row | dict.fromkeys(names[:7])])
        if 'id="gaps"' in content and 'id="threshold"' in content:
            return content
    pytest.fail("No patient has both remarks.")


@pytest.mark.parametrize("algorithm", ["card", "panel", "soft-median", "spectra"])
def test_the_fullest_pages_print_on_one_sheet(page, algorithm):
    if algorithm == "spectra":
        target = cards.trained("spectra", "panel").target
        page.set_content(content_of(target, spectra=spectra(1, seed=1)))
    else:
        page.set_content(crowded(algorithm))
    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=paper))) == 1


def test_a_covariate_does_not_take_the_range_of_a_feature_of_its_name():
    rng = np.random.default_rng(0)
    is_case = np.arange(80) % 2
    model = protolvq.train(
        vectors=rng.normal(is_case[:, None], 1, (80, 2)),
        feature_names=["a", "b"],
        covariates=[{"a": age} for age in rng.normal(50 + 9 * is_case, 5).tolist()],
        labels=is_case.tolist(),
        positive_class="1",
        algorithm="glvq",
        **NO_VALIDATION,
    )
    query = Query(vectors=[{"a": 1.5, "b": 0}], covariates=[{"a": None}])
    covariate, feature, _ = fields_of(ask(query, model.target))
    assert (covariate.column.name, feature.column.name) == ("a", "a")
    assert covariate.column.typical[0] > 30 > feature.column.typical[1]
