"""One measurement at a time."""

from dataclasses import replace

import numpy as np
import protolvq
import pytest
from protolvq import AutoLVQ, InvalidInputError
from protolvq.answering.partial import (
    _completions,
    _most_informative,
    first_prototype,
    measure_in_turn,
)
from protolvq.learn.profile import learn_profile
from protolvq.model.document import to_export
from protolvq.model.evidence.operating_point import OperatingPoint
from scipy.spatial.distance import cdist
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score

from tests.support.data import blobs
from tests.support.models import built

(KNOWN, LABELS), (NEW, TRUTH) = (blobs(300, features=6, seed=seed) for seed in (0, 1))


@pytest.fixture(scope="module")
def bundle():
    return built(
        {
            "dissimilarities": cdist(KNOWN, KNOWN).tolist(),
            "labels": LABELS.tolist(),
            "algorithm": "soft-median",
        }
    )


@pytest.fixture(scope="module")
def model(bundle):
    return protolvq.load(to_export(bundle, "test", 1))


@pytest.fixture(scope="module")
def rows(bundle):
    return cdist(NEW, KNOWN[bundle.model.prototype_indices])


def risks(model, rows):
    return np.array(
        [
            each["responsibilities"]["1"]
            for each in model.predict(dissimilarities=rows, partial=True)["predictions"]
        ]
    )


def test_a_complete_row_gets_the_same_answer(model, rows):
    extra = {"settled": True, "next_prototype": None, "measured": rows.shape[1]}
    plain = model.predict(dissimilarities=rows[:5], explain=True)["predictions"]
    assert model.predict(dissimilarities=rows[:5], explain=True, partial=True)[
        "predictions"
    ] == [each | extra for each in plain]


def test_absent_keys_absent_columns_and_nulls_are_alike(model, rows):
    ids, given = model.prototype_ids, rows[0, :2].tolist()
    (expected,) = model.predict(
        dissimilarities=[given + [None] * (len(ids) - 2)], partial=True
    )["predictions"]
    assert expected["measured"] == 2
    assert expected["nearest_prototype"] in ids[:2]
    for fields in (
        {"dissimilarities": [dict(zip(ids, given, strict=False))]},
        {"dissimilarities": [given[::-1]], "columns": ids[1::-1]},
    ):
        assert model.predict(partial=True, **fields)["predictions"] == [expected]


def test_the_draws_follow_a_regression_of_the_missing_cells_on_the_known_ones():
    known = np.arange(16) % 5 == 0
    rows = cdist(NEW, KNOWN[:16])
    among, training = np.split(cdist(KNOWN, KNOWN[:16]), [16])
    patients = np.arange(len(training))
    rng = np.random.default_rng(0)
    profile = learn_profile(training, among, patients, rng, checks_order=True)
    expected = (
        LinearRegression()
        .fit(training[:, known], training[:, ~known])
        .predict(rows[:, known])
    )
    draws = np.array([_completions(profile, row, known)[:, ~known] for row in rows])
    np.testing.assert_allclose(draws.mean(axis=1), expected, atol=0.2)
    low, high = np.quantile(draws, [0.05, 0.95], axis=1)
    assert ((low < rows[:, ~known]) & (rows[:, ~known] < high)).mean() == pytest.approx(
        0.9, abs=0.04
    )


def test_narrow_kernels_do_not_settle_on_a_wrong_label():
    known, new = np.random.default_rng(0).uniform(0, 3, (2, 300, 2))
    model = AutoLVQ(32).fit(known, known.astype(int).sum(axis=1) % 2).model_
    rows = model.space.measure(new[:100])
    early = [
        list(measure_in_turn(model, row, first_prototype(model)))[
            -1
        ].responsibilities.argmax()
        for row in rows
    ]
    assert (early == model.answer(rows).labels).mean() >= 0.95


def test_missing_cells_cost_little_and_leave_the_risks_calibrated(model, rows):
    holes = np.random.default_rng(0).random(rows.shape) < 0.25
    whole, holed = risks(model, rows), risks(model, np.where(holes, np.nan, rows))
    assert roc_auc_score(TRUTH, holed) > roc_auc_score(TRUTH, whole) - 0.015
    from_one = risks(model, np.where(np.arange(rows.shape[1]) == 0, rows, np.nan))
    assert from_one.std() < whole.std()
    assert np.polyfit(from_one, whole, 1)[0] == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("threshold", [0.5, 0.1])
def test_stopping_early_keeps_the_label_at_the_models_own_cut(bundle, rows, threshold):
    model = bundle.with_operating_point(OperatingPoint(threshold=threshold)).model
    runs = [list(measure_in_turn(model, row, first_prototype(model))) for row in rows]
    early = np.array([run[-1].responsibilities[1] >= threshold for run in runs])
    assert (early == model.answer(rows).labels).mean() >= 0.97
    assert np.mean([len(run) for run in runs]) < rows.shape[1] / 2


def test_an_unsettled_row_is_incomplete_and_asks_only_for_what_can_be_measured(
    model, rows
):
    ids, row = model.prototype_ids, rows[np.abs(risks(model, rows) - 0.5).argmin()]
    request = {"dissimilarities": [{ids[0]: row[0]}], "partial": True}
    (first,) = model.predict(**request, explain=True)["predictions"]
    assert (first["reason"], first["unclassified"], first["settled"]) == (
        "incomplete",
        True,
        False,
    )
    assert [
        term["id"]
        for term in first["explanation"]["prototypes"]
        if term["dissimilarity"]
    ] == ids[:1]
    (second,) = model.predict(**request, unavailable=[first["next_prototype"]])[
        "predictions"
    ]
    assert second["next_prototype"] in set(ids[1:]) - {first["next_prototype"]}
    (stuck,) = model.predict(**request, unavailable=ids)["predictions"]
    assert (stuck["next_prototype"], stuck["reason"]) == (None, "incomplete")


def test_an_implausible_partial_row_is_an_outlier(model):
    ids = model.prototype_ids
    for row in ({ids[0]: 0, ids[-1]: 0}, {ids[0]: 500}, {ids[0]: 1e300}):
        assert (
            model.predict(dissimilarities=[row], partial=True)["predictions"][0][
                "reason"
            ]
            == "outlier"
        )


def test_mistakes_are_refused_by_name(bundle, model):
    one = [{model.prototype_ids[0]: 1.0}]
    old = protolvq.load(
        to_export(replace(bundle, model=replace(bundle.model, profile=None)), "old", 1)
    )
    for asked, fields, message in (
        (old, {"dissimilarities": one, "partial": True}, "earlier release"),
        (model, {"dissimilarities": one}, "missing from row"),
        (
            model,
            {"dissimilarities": [{"other": 1.0}], "partial": True},
            "holds no dissimilarity",
        ),
        (
            model,
            {"dissimilarities": [{model.prototype_ids[0]: -1.0}], "partial": True},
            "Negative",
        ),
        (
            model,
            {"dissimilarities": one, "partial": True, "unavailable": ["typo"]},
            "'typo' is not among",
        ),
        (
            model,
            {"dissimilarities": one, "unavailable": model.prototype_ids},
            "needs partial",
        ),
    ):
        with pytest.raises(InvalidInputError, match=message):
            asked.predict(**fields)


def test_of_two_prototypes_that_differ_by_rounding_the_first_is_asked_for():
    rng = np.random.default_rng(0)
    telling, idle, noise = rng.normal(size=(3, 100))
    responsibilities = np.column_stack([telling + noise, -telling - noise])
    slightly_better = telling + 1e-13 * noise
    cells = np.column_stack([idle, telling, slightly_better])
    assert _most_informative(cells, responsibilities, np.array([True, True, True])) == 1
    assert (
        _most_informative(cells, responsibilities, np.array([True, False, True])) == 2
    )
