"""Intervals, paired tests and guarantees, against their literal equations and against
cohorts of known truth.
"""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from protolvq.dataset.arrays import softmax
from protolvq.errors import InvalidInputError
from protolvq.evaluation import intervals
from protolvq.evaluation.outcomes import Outcomes
from protolvq.evaluation.paired import (
    auroc_difference,
    mean_difference,
    share_difference,
)
from protolvq.evaluation.recalibration import fit_adjustment
from protolvq.evaluation.roc import Ranking
from protolvq.model.evidence.conformal import PredictionSets
from protolvq.model.evidence.held_out import HeldOut
from protolvq.model.evidence.operating_point import (
    BinaryScores,
    OperatingPoint,
    check_guarantee,
    choose_threshold,
    why_unreachable,
)
from scipy.special import expit, logit
from scipy.stats import binom, binomtest, norm, ttest_rel
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from benchmarks import guarantees


def outcomes(risks, truth, groups=None):
    return Outcomes.decided(
        HeldOut(truth, groups, np.c_[1 - risks, risks]),
        np.zeros(len(truth), bool),
        1,
        0.5,
    )


def scored(size, seed=0):
    rng, truth = np.random.default_rng(seed), np.arange(size) % 2
    first = rng.normal(size=size) + truth - 0.5
    return truth, expit(first).round(2), expit(first + rng.normal(size=size)).round(2)


def test_intervals_cover_with_few_cases_and_few_groups():
    rng = np.random.default_rng(0)
    ours, _, plain = guarantees.auroc_coverage(rng, 0.95, 15, 100, draws=400)
    assert plain < 0.9 < 0.92 < ours
    assert (
        guarantees.auroc_coverage(rng, 0.9, 8, 8, most_samples=8, draws=200)[0] > 0.92
    )
    assert guarantees.proportion_coverage(rng, 0.8, 8, 20, 0.5, draws=600)[0] > 0.92


def test_with_many_cases_the_interval_is_delongs_on_the_logit_scale():
    truth, risks, _ = scored(400)
    wins = np.sign(risks[truth == 1, None] - risks[truth == 0]) / 2 + 0.5
    area, sd = (
        wins.mean(),
        np.sqrt((wins.mean(axis=0).var(ddof=1) + wins.mean(axis=1).var(ddof=1)) / 200),
    )
    expected = expit(
        logit(area) + norm.ppf([0.5, 0.025, 0.975]) * sd / (area * (1 - area))
    )
    assert intervals.auroc([Ranking(risks, truth == 1)], None) == pytest.approx(
        tuple(expected)
    )


@given(st.integers(0, 10**6), st.integers(2, 60))
def test_pr_auc_is_the_average_precision(seed, size):
    truth, risks, _ = scored(size, seed)
    found = intervals.pr_auc(Ranking(risks.round(1), truth == 1), None)
    assert found.value == pytest.approx(average_precision_score(truth, risks.round(1)))


def test_paired_tests_are_delongs_mcnemars_and_students():
    truth, a, b = scored(120)
    wins = np.array(
        [
            np.sign(each[truth == 1, None] - each[truth == 0]) / 2 + 0.5
            for each in (a, b)
        ]
    )
    covariance = (np.cov(wins.mean(axis=2)) + np.cov(wins.mean(axis=1))) / 60
    gap, sd = (
        wins[0].mean() - wins[1].mean(),
        np.sqrt(np.array([1, -1]) @ covariance @ [1, -1]),
    )
    found = auroc_difference(outcomes(a, truth), outcomes(b, truth))
    assert (found.value, found.low, found.p_value) == pytest.approx(
        (gap, gap - norm.ppf(0.975) * sd, 2 * norm.sf(abs(gap) / sd))
    )

    first, second = (a >= 0.5) == truth, (b >= 0.5) == truth
    gained, lost = int((first & ~second).sum()), int((second & ~first).sum())
    up, down = (gained + 1) / 122, (lost + 1) / 122
    found = share_difference(first, second, None)
    assert found.p_value == pytest.approx(binomtest(gained, gained + lost).pvalue)
    assert found.high == pytest.approx(
        up - down + norm.ppf(0.975) * np.sqrt((up + down - (up - down) ** 2) / 122)
    )
    found, peer = mean_difference(a - b, None), ttest_rel(a, b)
    assert (found.low, found.high, found.p_value) == pytest.approx(
        (*peer.confidence_interval(), peer.pvalue)
    )


def test_repeating_each_patient_adds_nothing_to_a_paired_test():
    (truth, a, b), groups = scored(120), np.repeat(np.arange(120), 4)
    once = auroc_difference(outcomes(a, truth), outcomes(b, truth))
    repeated = auroc_difference(
        *(outcomes(each[groups], truth[groups], groups) for each in (a, b))
    )
    assert dict(repeated) == pytest.approx(dict(once), abs=0.004)
    assert dict(auroc_difference(outcomes(a, truth), outcomes(a, truth))) == {
        "value": 0,
        "low": 0,
        "high": 0,
        "p_value": 1,
    }


@given(
    st.integers(1, 300), st.floats(0.5, 0.99), st.floats(0.5, 0.99), st.integers(1, 3)
)
def test_a_guaranteed_cut_is_the_binomial_order_statistic_of_patients(
    size, target, confidence, copies
):
    tails = binom.sf(np.arange(size), size, 1 - target)
    # Rounding decides an exact tie.
    assume(np.abs(tails - confidence).min() > 1e-9)
    ranks = (np.flatnonzero(tails >= confidence) + 1).tolist()
    groups = np.repeat(np.arange(size + 1), copies)
    scores, is_case = (groups + 1) / (size + 2), groups < size
    point = OperatingPoint(min_sensitivity=target, confidence=confidence)
    if not ranks:
        with pytest.raises(InvalidInputError, match=f"there are {size}"):
            check_guarantee(point, is_case, groups)
        return
    check_guarantee(point, is_case, groups)
    assert choose_threshold(
        point, scores, is_case, groups, cross_validated=False
    ) == ranks[-1] / (size + 2)
    mirrored = OperatingPoint(min_specificity=target, confidence=confidence)
    assert choose_threshold(
        mirrored, 1 - scores, ~is_case, groups, cross_validated=False
    ) == np.nextafter(1 - ranks[-1] / (size + 2), 1)


def test_guarantees_hold_on_cohorts_of_known_truth():
    rng = np.random.default_rng(0)
    sure, plain = guarantees.separate_cohort(rng, 61, draws=1000)
    assert plain < 0.7 < 0.935 < sure < 0.98
    assert guarantees.set_coverage(rng, 400, draws=200)[:3] == pytest.approx(
        [0.9] * 3, abs=0.015
    )


def test_an_unreachable_target_says_why():
    scores, is_case = np.linspace(0.01, 0.99, 38), np.arange(38) % 2 == 0
    held_out = BinaryScores(scores, is_case, None)
    assert why_unreachable(OperatingPoint(min_sensitivity=0.95), held_out) is None
    assert "at least 24" in why_unreachable(
        OperatingPoint(min_specificity=0.96), held_out
    )
    scores[0] = 0
    assert "probability of 0" in why_unreachable(
        OperatingPoint(min_sensitivity=0.95), held_out
    )


def test_a_class_too_small_for_the_coverage_is_in_every_set():
    labels = np.repeat([0, 1], [19, 8])
    risks = np.arange(1, 28) / 100
    sets = PredictionSets.fit(0.9, np.c_[risks, 1 - risks], labels, None)
    assert sets.floors.tolist() == [0.02, 0]
    assert (sets.of({"a": 0.01, "b": 0.99}), sets.of({"a": 1.0, "b": 0.0})) == (
        ["b"],
        ["a", "b"],
    )
    assert (
        "'b': a coverage of 0.9 can rule out a class only if it has at least 9"
        in sets.shortfall("ab", labels, None)
    )


def test_recalibration_is_logistic_regression_on_the_log_odds():
    rng = np.random.default_rng(0)
    odds = rng.normal(size=20_000) * 3
    truth = (rng.random(20_000) < expit(0.5 * odds - 2)).astype(int)
    slope, shifts = fit_adjustment(np.c_[expit(-odds), expit(odds)], truth)
    peer = LogisticRegression(C=1e9, tol=1e-10).fit(odds[:, None], truth)
    assert (slope, shifts[1] - shifts[0]) == pytest.approx(
        (peer.coef_[0, 0], peer.intercept_[0]), abs=0.003
    )


@given(
    st.integers(0, 10**6),
    st.integers(2, 5),
    st.sampled_from([0.01, 1, 30, 1000]),
    st.sampled_from([-3, 0, 3, 50]),
)
def test_recalibrated_risks_add_up_to_each_class_share(seed, n_classes, sharpness, gap):
    rng = np.random.default_rng(seed)
    labels = np.append(
        np.arange(n_classes), np.minimum(rng.geometric(0.7, 60) - 1, n_classes - 1)
    )
    before = softmax(
        sharpness
        * (rng.normal(size=(len(labels), n_classes)) + gap * np.eye(n_classes)[labels])
    )
    after = fit_adjustment(before, labels).responsibilities(before)
    assert after.mean(axis=0) == pytest.approx(
        np.bincount(labels) / len(labels), abs=1e-4
    )
