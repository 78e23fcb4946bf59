"""The intervals of the calibration slope and intercept."""

import numpy as np
import pytest
from protolvq.evaluation.curves import calibration_estimates
from scipy.special import expit, logit
from scipy.stats import t
from sklearn.linear_model import LogisticRegression


def draw(rng, n_patients, repeats, *, weighted):
    """Risks whose slope is 1 and intercept 0. A patient's repeats are all alike."""
    risks = expit(rng.normal(-0.5, 1.5, n_patients))
    events = rng.random(n_patients) < risks
    patients = np.repeat(np.arange(n_patients), repeats)
    weights = rng.lognormal(0, 0.8, len(patients)) if weighted else None
    groups = patients if weighted or repeats > 1 else None
    return risks[patients], events[patients], groups, weights


@pytest.mark.parametrize(
    ("n_patients", "repeats", "weighted"),
    [(150, 1, False), (60, 4, False), (150, 1, True)],
)
def test_they_cover_the_truth(n_patients, repeats, weighted):
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(400):
        cohort = draw(rng, n_patients, repeats, weighted=weighted)
        slope, intercept = calibration_estimates(*cohort)
        covered.append([slope.low < 1 < slope.high, intercept.low < 0 < intercept.high])
    assert np.mean(covered, axis=0) == pytest.approx([0.955, 0.955], abs=0.03)


def test_the_slopes_is_that_of_really_leaving_each_patient_out():
    risks, events, groups, weights = draw(
        np.random.default_rng(1), 120, 3, weighted=True
    )

    def slope_without(patient):
        kept = groups != patient
        peer = LogisticRegression(C=1e9, tol=1e-10)
        peer.fit(logit(risks[kept, None]), events[kept], weights[kept])
        return peer.coef_[0, 0]

    error = np.std([slope_without(patient) for patient in range(120)]) * 119**0.5
    n_cases = len(set(groups[events]))
    margin = t.ppf(0.975, min(n_cases, 120 - n_cases) - 1) * error
    slope, _ = calibration_estimates(risks, events, groups, weights)
    assert slope.value == pytest.approx(slope_without(None), abs=1e-4)
    # One Newton step falls a little short for the patients who weigh most.
    assert slope.high - slope.value == pytest.approx(margin, rel=0.06)


def test_on_a_large_calibrated_cohort_the_intercepts_is_walds():
    risks, events, _, _ = draw(np.random.default_rng(2), 5000, 1, weighted=False)
    _, intercept = calibration_estimates(risks, events, None, None)
    margin = 1.96 / np.sqrt((risks * (1 - risks)).sum())
    assert intercept.high - intercept.value == pytest.approx(margin, rel=0.03)


def test_one_patients_events_give_no_interval():
    risks = np.array([0.2, 0.7, 0.3, 0.6, 0.4, 0.5])
    events = np.arange(6) < 2
    for estimate in calibration_estimates(risks, events, np.arange(6) // 2, None):
        assert estimate.value is not None
        assert (estimate.low, estimate.high) == (None, None)
