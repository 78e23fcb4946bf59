"""Estimates under censoring, against lifelines and against their definitions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lifelines import AalenJohansenFitter, CoxPHFitter, KaplanMeierFitter
from protolvq.dataset.follow_up import CENSORED, COMPETING, EVENT, Endpoint, FollowUp
from protolvq.evaluation.concordance import concordance
from protolvq.evaluation.incidence import follow_up_figures, observed_risk
from protolvq.evaluation.outcomes import Outcomes
from protolvq.evaluation.paired import paired_differences
from protolvq.evaluation.roc import Z95, Ranking
from protolvq.measures.cox import event_probabilities, fit_cox
from protolvq.model.evidence.held_out import HeldOut
from protolvq.model.evidence.operating_point import OperatingPoint, choose_threshold
from sklearn.metrics import average_precision_score

from tests.support.follow_up import HORIZON, simulated

ENDPOINT = Endpoint(
    horizon=HORIZON, unit=None, event="ill", censored=["left"], competing=["died"]
)
PATIENTS = st.lists(
    st.tuples(st.integers(0, 6), st.integers(0, 2), st.integers(0, 4)), max_size=25
)


def follow_up_of(cohort):
    return ENDPOINT.follow_up(cohort.days.to_numpy(), cohort.event.tolist())


def outcomes_of(cohort, risks):
    follow_up = follow_up_of(cohort)
    shares = np.c_[risks, 1 - risks]
    known = HeldOut(ENDPOINT.codes(follow_up), None, shares, follow_up=follow_up)
    return Outcomes.decided(known, np.zeros(len(risks), bool), 0, 0.3)


def small(patients):
    """Patients with many ties, and five who outlast the horizon of 5."""
    times, ends, risks = np.transpose(
        [*patients, (1, EVENT, 3), *[(6, CENSORED, 1)] * 5]
    )
    return FollowUp(times.astype(float), ends, 5.0), risks / 5


def test_the_observed_risk_and_its_curve_are_kaplan_and_meiers():
    cohort, risks = simulated(3000)
    cohort["days"] = np.ceil(cohort.days / 50) * 50
    outcomes = outcomes_of(cohort, risks)
    fit = KaplanMeierFitter().fit(cohort.days, cohort.event == "ill")
    risk = observed_risk(outcomes)
    assert risk.value == pytest.approx(1 - fit.predict(HORIZON), abs=1e-12)

    table = fit.event_table.loc[:HORIZON]
    terms = table.observed / table.at_risk / (table.at_risk - table.observed)
    greenwood = (1 - risk.value) * np.sqrt(terms.sum())
    assert (risk.high - risk.low) / 2 / Z95 == pytest.approx(greenwood, rel=0.005)

    for curve in follow_up_figures(outcomes, ENDPOINT).curves:
        group = cohort[(curve.lowest_risk <= risks) & (risks <= curve.highest_risk)]
        fit = KaplanMeierFitter().fit(group.days, group.event == "ill")
        assert curve.risks == pytest.approx(1 - fit.predict(curve.times).to_numpy())
        assert curve.at_risk == [(group.days >= time).sum() for time in curve.times]


def test_beside_a_competing_event_it_is_aalen_and_johansens():
    cohort, risks = simulated(1000, competes=True)
    # lifelines would move tied times at random.
    cohort["days"] -= np.random.default_rng(0).random(1000)
    outcomes = outcomes_of(cohort, risks)
    fit = AalenJohansenFitter().fit(cohort.days, outcomes.follow_up.ends, EVENT)
    risk = observed_risk(outcomes)
    assert risk.value == pytest.approx(fit.predict(HORIZON), abs=1e-12)
    standard_error = np.sqrt(fit.variance_.loc[:HORIZON].iloc[-1])
    assert (risk.high - risk.low) / 2 / Z95 == pytest.approx(standard_error, rel=0.02)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(PATIENTS)
def test_the_weights_stand_for_everyone_and_give_the_product_limit(patients):
    follow_up, _ = small(patients)
    free, incidence = 1.0, 0.0
    for time in range(6):
        at_risk = (follow_up.times >= time).sum()
        ends = follow_up.ends[follow_up.times == time]
        incidence += free * (ends == EVENT).sum() / at_risk
        free *= 1 - (ends != CENSORED).sum() / at_risk
    assert follow_up.weights.mean() == pytest.approx(1)
    assert np.mean(follow_up.weights * follow_up.has_event) == pytest.approx(incidence)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(PATIENTS)
def test_the_concordance_is_that_of_all_pairs(patients):
    follow_up, risks = small(patients)
    times, ends, weights = follow_up.times, follow_up.ends, follow_up.weights
    concordant = total = 0
    for i in np.flatnonzero(follow_up.has_event):
        for j in range(len(times)):
            if times[j] > times[i] or (times[j] == times[i] and ends[j] == CENSORED):
                weight = weights[i] ** 2
            else:
                weight = weights[i] * weights[j] * (ends[j] == COMPETING)
            concordant += weight * (np.sign(risks[i] - risks[j]) + 1) / 2
            total += weight
    found = concordance(follow_up, risks, None, np.ones(len(risks)))
    assert found.value == pytest.approx(concordant / total)


@pytest.mark.parametrize("competes", [False, True])
def test_censoring_leaves_every_figure_where_it_would_be_without(competes):
    whole, cut = (
        outcomes_of(*simulated(60_000, competes=competes, censors=censors))
        for censors in (False, True)
    )
    assert cut.follow_up.is_lost.mean() > 0.4
    for name in ("auroc", "sensitivity", "specificity", "ppv", "npv", "accuracy"):
        expected, found = (getattr(each.performance(), name) for each in (whole, cut))
        assert found.value == pytest.approx(expected.value, abs=0.012), name
    assert cut.brier == pytest.approx(whole.brier, abs=0.005)
    expected, found = (follow_up_figures(each, ENDPOINT) for each in (whole, cut))
    assert found.concordance.value == pytest.approx(
        expected.concordance.value, abs=0.01
    )
    assert found.observed_over_expected.value == pytest.approx(1, abs=0.02)
    counts = [each.confusion(ENDPOINT.classes, 0.6).counts for each in (whole, cut)]
    assert np.sum(counts[1]) == 60_000
    assert np.abs(np.subtract(*counts)).max() < 600


def test_the_intervals_hold_under_heavy_censoring():
    def figures(outcomes):
        over_time = follow_up_figures(outcomes, ENDPOINT)
        rates = outcomes.performance()
        return [rates.auroc, rates.ppv, over_time.observed_risk, over_time.concordance]

    truth = figures(outcomes_of(*simulated(100_000, 999, censors=False)))
    holds = []
    for seed in range(300):
        found = figures(outcomes_of(*simulated(300, seed)))
        pairs = zip(found, truth, strict=True)
        holds.append([each.low <= true.value <= each.high for each, true in pairs])
    assert np.mean(holds, axis=0).min() >= 0.92


def test_a_paired_difference_is_that_of_the_two_reports():
    cohort, risks = simulated(2000)
    first, second = outcomes_of(cohort, risks**2), outcomes_of(cohort, risks)
    (found,) = paired_differences({"first": first, "second": second})
    for name in ("sensitivity", "specificity", "accuracy"):
        before, after = (getattr(each.performance(), name) for each in (first, second))
        assert getattr(found, name).value == pytest.approx(after.value - before.value)
    assert found.brier.value == pytest.approx(second.brier - first.brier)


@pytest.mark.parametrize("figure", ["sensitivity", "specificity"])
def test_a_threshold_meets_its_target_among_all_patients(figure):
    cohort, risks = simulated(40_000)
    cut = follow_up_of(cohort)
    point = OperatingPoint(**{f"min_{figure}": 0.8})
    threshold = choose_threshold(point, risks, cut.has_event, weights=cut.weights)
    is_case = follow_up_of(simulated(40_000, censors=False)[0]).has_event
    is_right = (risks >= threshold) == is_case
    among = is_case if figure == "sensitivity" else ~is_case
    assert is_right[among].mean() == pytest.approx(0.8, abs=0.01)


def test_coxs_slopes_are_those_of_lifelines():
    cohort, _ = simulated(400)
    cohort["days"] -= np.random.default_rng(0).random(400)
    cohort["event"] = cohort.event == "ill"
    fields = cohort.columns[:6]
    cohort[fields] /= cohort[fields].std()
    slopes = fit_cox(*(cohort[each].to_numpy() for each in (fields, "days", "event")))
    # Its penalty is for each patient, and ours for columns that are 1.25 times as wide.
    peer = CoxPHFitter(penalizer=6 * 1.25**2 / 400).fit(cohort, "days", "event")
    assert slopes == pytest.approx(peer.params_.to_numpy(), abs=2e-3)


@pytest.mark.parametrize("competes", [False, True])
def test_a_lost_patient_gets_the_true_chance_of_what_is_left(competes):
    cohort, _ = simulated(20_000, competes=competes)
    follow_up = follow_up_of(cohort)
    found = event_probabilities(follow_up, cohort.iloc[:, :6].to_numpy())
    of_event = 0.5 * np.exp(0.9 * cohort.x0 - 0.6 * cohort.x1)
    of_any = of_event + 0.35 * np.exp(0.6 * cohort.x2) * competes
    true = of_event / of_any * -np.expm1(-of_any * (1 - cohort.days / HORIZON))
    lost = follow_up.is_lost
    assert np.abs(found - true)[lost].mean() < 0.01
    assert (found[~lost] == follow_up.has_event[~lost]).all()


def test_the_average_precisions_terms_are_its_finite_differences():
    rng = np.random.default_rng(0)
    scores, is_case = rng.integers(0, 12, 40), rng.random(40) < 0.4
    weights = rng.uniform(1, 5, 40)

    def area(weights):
        return average_precision_score(is_case, scores, sample_weight=weights)

    differences = [
        (area(weights * (1 + step)) - area(weights * (1 - step))) / 2e-6
        for step in np.eye(40) * 1e-6
    ]
    terms = Ranking(scores, is_case, weights).precision_terms()
    assert terms == pytest.approx(differences, abs=1e-8)
