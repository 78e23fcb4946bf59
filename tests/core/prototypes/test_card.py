"""The card is the model: its sum is the answer, and it holds no patient."""

import json
from bisect import bisect_right

import numpy as np
import pandas as pd
import protolvq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from protolvq.errors import InvalidInputError
from protolvq.prototypes.card.bins import round_cuts
from scipy.special import expit
from sklearn.metrics import average_precision_score, roc_auc_score

from tests.support import cards
from tests.support.card_by_hand import add_up
from tests.support.cards import NO_VALIDATION
from tests.support.data import shared

SMOKER = {"1": "never", "2": "daily"}


def card_of(model):
    return json.loads(json.dumps(model.prototypes()["card"]))


def names_on(model):
    listed = model.prototypes()
    return [each["name"] for each in listed.get("panel") or listed["card"]["markers"]]


def cohort(size, seed=0, width=12):
    """Three markers matter: x0 most, x1 downwards, and x2 at both of its ends."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(size, width))).add_prefix("x")
    log_odds = 2 * table.x0 - table.x1 + 2.5 * (table.x2.abs() > 1) - 0.8
    risks = expit(log_odds.to_numpy())
    return table, (rng.random(size) < risks).astype(int), risks


def train(table, labels, **options):
    options = {"algorithm": "card", **NO_VALIDATION} | options
    return protolvq.train(records=table, labels=labels, n_jobs=1, **options)


@pytest.fixture(scope="module")
def planted():
    table, labels, _ = cohort(800)
    return train(table, labels, params={"max_features": 3}, validation=None)


@pytest.mark.parametrize("kind", ["records", "abundances", "vectors", "spectra"])
def test_the_sum_gives_exactly_the_services_answer(kind):
    model = cards.trained(kind, "card")
    card = card_of(model)
    pairs = cards.asked(model, kind)
    assert len(pairs) >= 6
    for values, answer in pairs:
        if kind == "records":
            values = values | {"smoker": SMOKER[values["smoker"]]}
        assert add_up(card, values) == {
            "total": answer["points"],
            "probability": answer["responsibilities"]["+ill"],
            "label": answer["label"],
            "unclassified": answer["unclassified"],
        }


def test_a_value_on_a_cut_is_in_the_higher_band(planted):
    card = card_of(planted)
    typical = {marker["name"]: 0.1 for marker in card["markers"]}
    rows = [
        typical | {marker["name"]: float(value)}
        for marker in card["markers"]
        for cut in marker["cuts"]
        for value in (cut, np.nextafter(cut, -np.inf))
    ]
    answers = planted.predict(records=rows)["predictions"]
    totals = [add_up(card, row)["total"] for row in rows]
    assert [answer["points"] for answer in answers] == totals


@pytest.mark.parametrize("kind", ["records", "abundances", "vectors", "spectra"])
def test_it_has_few_bands_of_whole_points_and_every_total(kind):
    card = card_of(cards.trained(kind, "card"))
    highest = []
    for marker in card["markers"]:
        known = marker.get("points") or list(marker["categories"].values())
        points = [*known, marker["missing"]]
        assert all(type(each) is int for each in points)
        assert min(points) == 0
        assert len(set(known)) <= 5
        assert len(marker.get("cuts", [])) <= 4
        highest.append(max(points))
    assert len(highest) <= 16
    assert max(highest) <= 10
    assert [each["total"] for each in card["totals"]] == list(range(sum(highest) + 1))
    risks = [each["probability"] for each in card["totals"]]
    assert risks == sorted(risks)


def test_it_finds_planted_markers_with_their_shapes(planted):
    points = {each["name"]: each["points"] for each in card_of(planted)["markers"]}
    assert set(points) == {"x0", "x1", "x2"}
    assert points["x0"] == sorted(points["x0"])
    assert points["x1"] == sorted(points["x1"], reverse=True)
    assert max(points["x0"]) > max(points["x1"])
    assert min(points["x2"][0], points["x2"][-1]) >= 3


def test_its_risks_are_near_the_true_ones(planted):
    table, labels, risks = cohort(4000, seed=1)
    answers = planted.predict(records=table)["predictions"]
    given_risks = np.array([answer["responsibilities"]["1"] for answer in answers])
    assert roc_auc_score(labels, given_risks) > roc_auc_score(labels, risks) - 0.03
    assert given_risks.mean() == pytest.approx(risks.mean(), abs=0.03)
    assert 0.8 <= planted.report["calibration"]["slope"] <= 1.25


def test_a_rare_class_in_a_far_tail_is_found():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.lognormal(size=(8000, 4))).add_prefix("x")
    risks = expit(0.7 * table.x0.to_numpy() - 6.5)
    labels = (rng.random(8000) < risks).astype(int)
    answers = train(table[:4000], labels[:4000]).predict(records=table[4000:])
    given_risks = [each["responsibilities"]["1"] for each in answers["predictions"]]
    best = average_precision_score(labels[4000:], risks[4000:])
    assert average_precision_score(labels[4000:], given_risks) > best - 0.12
    assert max(given_risks) > 0.5


def test_a_gap_of_a_few_patients_gets_few_points():
    table, labels, _ = cohort(300, width=3)
    table.loc[np.flatnonzero(labels)[:6], "x1"] = np.nan
    markers = {each["name"]: each for each in card_of(train(table, labels))["markers"]}
    assert markers["x1"]["missing"] <= max(markers["x1"]["points"])


def test_it_holds_no_patient(tmp_path):
    table, labels, _ = cohort(200, width=4)
    ids = [f"MRN-{number:04}" for number in range(200)]
    train(table, labels, ids=ids, validation=None).save(tmp_path / "card.json")
    loaded = protolvq.load(tmp_path / "card.json")
    assert "MRN-" not in (tmp_path / "card.json").read_text()
    model = loaded.target.bundle.model
    assert model.prototype_indices is None
    assert not np.isin(model.space.rows, table.to_numpy()).any()
    cuts = [cut for marker in card_of(loaded)["markers"] for cut in marker["cuts"]]
    assert all(cut == float(f"{cut:.2g}") for cut in cuts)


def test_an_export_gives_the_same_card_and_answers(planted, tmp_path):
    planted.save(tmp_path / "card.json")
    loaded = protolvq.load(tmp_path / "card.json")
    table, _, _ = cohort(50, seed=2)
    assert card_of(loaded) == card_of(planted)
    before, after = (each.predict(records=table) for each in (planted, loaded))
    assert after["predictions"] == before["predictions"]


def test_an_explanation_adds_up_in_points_and_in_log_odds(planted):
    table, _, _ = cohort(20, seed=2)
    for answer in planted.predict(records=table, explain="all")["predictions"]:
        explanation = answer["explanation"]
        terms = explanation["features"]
        assert sum(term["points"] for term in terms) == answer["points"]
        parts = explanation["baseline"] + sum(term["contribution"] for term in terms)
        assert parts == pytest.approx(explanation["log_odds"])


def test_a_targeted_assay_gets_the_whole_samples_answer():
    model = cards.trained("abundances", "card")
    rows, _ = cards.abundances(40, seed=1)
    own = [{name: row[name] for name in names_on(model)} for row in rows]
    whole = model.predict(abundances=rows)["predictions"]
    assayed = model.predict(abundances=own, totals=[100_000] * 40)["predictions"]
    assert [each["points"] for each in assayed] == [each["points"] for each in whole]
    lacking = [dict(list(row.items())[1:]) for row in own]
    with pytest.raises(InvalidInputError, match="has no value for"):
        model.predict(abundances=lacking, totals=[100_000] * 40)


def test_new_patients_with_a_training_patients_total_are_not_taken_for_them(planted):
    table, labels, _ = cohort(200, seed=3)
    assert planted.evaluate(records=table, labels=labels)["n"] == 200


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": np.arange(90) % 3}, "two classes"),
        ({"covariates": [{"age": age} for age in range(90)]}, "covariates"),
        ({"required_features": ["x0", "nothing"]}, "'nothing' is not among"),
        (
            {"required_features": ["x0", "x1"], "params": {"max_features": 1}},
            "names 2 markers",
        ),
    ],
)
def test_what_a_card_cannot_do_is_refused(change, message):
    table, labels, _ = cohort(90)
    with pytest.raises(InvalidInputError, match=message):
        train(table, **{"labels": labels} | change)


@pytest.mark.parametrize("algorithm", ["card", "panel", "auto"])
def test_a_required_marker_is_held_although_it_tells_nothing(algorithm):
    table, labels, _ = cohort(300)
    options = {"algorithm": algorithm, "params": {"max_features": 3}}
    assert "x9" not in names_on(train(table, labels, **options))
    held = names_on(train(table, labels, required_features=["x9"], **options))
    assert {"x0", "x9"} <= set(held)
    assert len(held) <= 3


def test_auto_takes_the_card_where_it_loses_nothing():
    rng = np.random.default_rng(0)
    flags = pd.DataFrame(rng.integers(2, size=(600, 6))).add_prefix("has_")
    labels = rng.random(600) < expit(flags.to_numpy() @ [3, 2, 1, 0, 0, 0] - 3)
    model = train(flags, labels.astype(int), algorithm="auto")
    assert "card" in model.prototypes()


def test_auto_takes_a_panel_where_markers_interact_and_shows_the_card_beside_it():
    table, _, _ = cohort(400, width=4)
    labels = ((table.x0 > 0) ^ (table.x1 > 0)).astype(int).to_numpy()
    model = train(table, labels, algorithm="auto", validation={"folds": 3})
    assert "panel" in model.prototypes()
    others = {each["name"]: each for each in model.report["comparators"]}
    assert others["card"]["auroc"]["value"] < 0.65
    assert others["card"]["auroc_difference"]["low"] > 0.2


def test_the_estimator_answers_by_its_card():
    table, labels, _ = cohort(300, width=5)
    estimator = protolvq.CardLVQ(required_features=["x4"]).fit(table, labels)
    assert "x4" in [marker["name"] for marker in estimator.card_["markers"]]
    by_hand = [add_up(estimator.card_, row) for row in table.to_dict("records")]
    risks = [each["probability"] for each in by_hand]
    assert estimator.predict_proba(table)[:, 1].tolist() == risks


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e9, 1e9, allow_subnormal=False), min_size=1, max_size=60))
def test_cuts_rise_and_leave_no_bin_empty(values):
    cuts = round_cuts(np.sort(values)).tolist()
    assert cuts == sorted(set(cuts))
    assert {bisect_right(cuts, value) for value in values} == set(range(len(cuts) + 1))


def test_auto_keeps_the_panel_where_a_card_blurs_the_surest_rare_cases():
    table = pd.read_csv(shared("data/mammography.csv"), index_col=0)
    is_case = (table.pop("label") != "other").to_numpy()
    assert "panel" in train(table, is_case, algorithm="auto").prototypes()
