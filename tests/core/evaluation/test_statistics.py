import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from protolvq.dataset.folds import exact_folds, folds_up_to
from protolvq.evaluation import intervals
from protolvq.evaluation.curves import calibration_line
from protolvq.evaluation.prevalence import at_prevalence
from protolvq.evaluation.roc import Estimate, Ranking
from protolvq.model.evidence.operating_point import OperatingPoint, choose_threshold
from protolvq.prototypes.calibration import fit_calibration
from scipy.special import expit, logit
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score


def test_delong_gives_the_values_of_proc():
    ranking = Ranking(
        np.array([0.1, 0.2, 0.3, 0.5, 0.7, 0.4, 0.5, 0.6, 0.8, 0.9]), np.arange(10) >= 5
    )
    assert (intervals.area_terms([ranking], None) ** 2).sum() == pytest.approx(0.0208)
    assert intervals.auroc([ranking], None).value == pytest.approx(0.82)


@pytest.mark.parametrize("groups", [None, np.arange(20) // 2])
def test_perfect_separation_of_few_cases_leaves_doubt(groups):
    is_case = np.arange(20) >= 10
    value, low, high = intervals.auroc([Ranking(np.arange(20.0), is_case)], groups)
    assert value == high == 1
    assert 0.55 < low < 0.9
    assert intervals.auroc(
        [Ranking(-np.arange(20.0), is_case)], groups
    ) == pytest.approx((0, 0, 1 - low))


def test_delong_with_150_000_scores():
    rng = np.random.default_rng(0)
    is_case = rng.random(150_000) < 0.5
    scores = np.round(rng.normal(size=150_000) + is_case, 2)
    value, low, high = intervals.auroc([Ranking(scores, is_case)], None)
    assert value == pytest.approx(roc_auc_score(is_case, scores), abs=1e-12)
    assert low < 0.76025 < high < low + 0.006


def test_repeating_each_patient_does_not_narrow_grouped_intervals():
    rng = np.random.default_rng(0)
    is_case = np.arange(200) % 2 == 0
    scores, groups = rng.normal(size=200) + is_case, np.repeat(np.arange(200), 5)
    repeated = intervals.auroc([Ranking(scores[groups], is_case[groups])], groups)
    assert repeated == pytest.approx(
        intervals.auroc([Ranking(scores, is_case)], None), abs=0.01
    )
    hits = scores > 0
    assert intervals.proportion(hits[groups], is_case[groups], groups) == pytest.approx(
        intervals.proportion(hits, is_case, None), abs=1e-9
    )


@given(st.integers(1, 200), st.floats(0, 1))
def test_proportions_have_wilsons_interval(size, share):
    hits = np.arange(size) < share * size
    expected = binomtest(int(hits.sum()), size).proportion_ci(method="wilson")
    assert intervals.proportion(hits, np.ones(size, bool), None)[1:] == pytest.approx(
        tuple(expected), abs=1e-9
    )


def test_predictive_values_follow_bayes_rule():
    value, low, high = at_prevalence(
        Estimate(0.9, 0.8, 0.95), Estimate(0.95, 0.9, 0.98), 0.01
    )
    assert value == pytest.approx(0.009 / (0.009 + 0.0495))
    assert 0.008 / (0.008 + 0.099) < low < value < high < 0.0095 / (0.0095 + 0.0198)
    assert at_prevalence(
        Estimate(0.9, 0.8, 0.95), Estimate(1, 0.9, 1), 0.01
    ) == pytest.approx((1, 0.008 / 0.107, 1))


def test_calibration_fits_agree_with_logistic_regression():
    rng = np.random.default_rng(0)
    risks = rng.uniform(0.02, 0.98, 5000)
    events = rng.random(5000) < expit(0.6 * logit(risks) - 0.4)
    peer = LogisticRegression(C=1e9, tol=1e-10).fit(logit(risks)[:, None], events)
    assert calibration_line(risks, events)[0] == pytest.approx(
        peer.coef_[0, 0], abs=1e-4
    )
    calibration = fit_calibration(
        np.log(np.c_[1 - risks, risks]),
        np.c_[~events.astype(bool), events].astype(float),
    ).calibration
    assert (calibration.gamma, np.diff(calibration.log_pi)[0]) == pytest.approx(
        (peer.coef_[0, 0], peer.intercept_[0]), abs=0.003
    )
    assert (
        calibration_line(np.array([0.1, 0.2, 0.8]), np.array([False, False, True]))[0]
        is None
    )


@given(st.integers(0, 10**6), st.floats(0.05, 1), st.integers(2, 80))
def test_a_threshold_meets_its_target_on_the_scores_it_came_from(seed, target, size):
    is_case = np.arange(size) % 2 == 0
    scores = np.round(
        expit(np.random.default_rng(seed).normal(size=size) + is_case), 1
    ).clip(0.01, 0.99)
    assert (
        scores[is_case]
        >= choose_threshold(OperatingPoint(min_sensitivity=target), scores, is_case)
    ).mean() >= target - 1e-9
    assert (
        scores[~is_case]
        < choose_threshold(OperatingPoint(min_specificity=target), scores, is_case)
    ).mean() >= target - 1e-9


@given(st.integers(0, 10**6), st.booleans())
def test_folds_keep_groups_whole_and_every_class_everywhere(seed, mixed):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(24), rng.integers(1, 9, 24))
    labels = rng.integers(3, size=len(groups)) if mixed else np.minimum(groups // 5, 2)
    splits = exact_folds(labels, groups, 5, seed)
    assert sorted(np.concatenate([test for _, test in splits])) == list(
        range(len(labels))
    )
    for train, test in splits:
        assert not set(groups[train]) & set(groups[test])
        assert set(labels[train]) == set(labels[test]) == {0, 1, 2}


def test_folds_give_way_to_the_smallest_class():
    labels = np.array([0] * 20 + [1] * 3)
    assert exact_folds(labels, None, 5, 0) is None
    assert len(folds_up_to(labels, None, 5, 0)) == 3
    assert folds_up_to(labels, labels, 5, 0) == []
